package table

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/model"

	"github.com/hmmc-dev/hmmc/message"
)

// maxLateProportion is the proportion of rows that may be off the grid without Options.StepDuration.
const maxLateProportion = 0.05

// errStepOption marks an error that Options.Step causes, and that Options.Gaps = ignore does not resolve.
var errStepOption = message.Errorf("{Options.Step}")

// parseStep parses Options.StepDuration. The result is in seconds if isDuration, and is 0 if text is empty.
func parseStep(text string) (step float64, isDuration bool, err error) {
	if text == "" {
		return 0, false, nil
	}
	number, scale := text, 1.0
	if days, ok := strings.CutSuffix(text, "d"); ok {
		number, scale = days, timeaxis.SecondsPerDay
	} else if weeks, ok := strings.CutSuffix(text, "w"); ok {
		number, scale = weeks, 7*timeaxis.SecondsPerDay
	}
	if step, err = strconv.ParseFloat(number, 64); err != nil {
		duration, _ := time.ParseDuration(strings.Replace(text, "min", "m", 1))
		step, scale = duration.Seconds(), 1
	}
	if step *= scale; !(step >= 1e-9 && step < 1e18) {
		return 0, false, message.Errorf("{Options.Step} is a positive duration such as 10s, 30m, 1h, 7d or 2w, or a number, not %q", text)
	}
	return step, err != nil || scale > 1, nil
}

// convertStep converts the Options.StepDuration in text to the unit of the axis.
func (l *timeline) convertStep(s *sheet, text string) (float64, error) {
	step, isDuration, _ := parseStep(text) // Validate checked it
	unitSeconds := map[timeaxis.Unit]float64{timeaxis.TimeOfDay: 1, timeaxis.Seconds: 1, timeaxis.Days: timeaxis.SecondsPerDay, timeaxis.Weeks: 7 * timeaxis.SecondsPerDay}[l.Axis.Unit]
	if isDuration && unitSeconds > 0 {
		step /= unitSeconds
	}
	var expected string
	switch {
	case unitSeconds == 1 && (!isDuration || step < 1e-6):
		expected = "a duration with its unit, such as 10s, 30m or 1h"
	case l.Axis.Unit == timeaxis.Numbers && isDuration:
		expected = "a number in the column's own unit"
	case l.Axis.Unit != timeaxis.Numbers && unitSeconds != 1 && (isDuration && unitSeconds == 0 || step != math.Floor(step)):
		expected = "an integer number of " + string(l.Axis.Unit)
	default:
		return step, nil
	}
	return 0, s.errorf("%w %s does not fit %s, which starts at %s; give %s", errStepOption, text, quoteText(l.Axis.Name), l.Axis.FormatTime(l.Axis.Times[0]), expected)
}

// findGrid sets the step of sorted rows and returns their gaps. It may round times to the nearest step.
func (l *timeline) findGrid(s *sheet, o Options) (gapSummary, error) {
	if o.StepDuration != "" {
		step, err := l.convertStep(s, o.StepDuration)
		if err != nil {
			return gapSummary{}, err
		}
		times, _, collisionIndex := l.RoundTimes(step, false)
		if collisionIndex > 0 {
			return gapSummary{}, s.errorf("%s goes %s, and with %w %s both are in one step; remove a row, or use a shorter step",
				quoteText(l.Axis.Name), l.describeInterval(s, collisionIndex), errStepOption, o.StepDuration)
		}
		l.Axis.Times = times
		return l.measureGaps(s, step)
	}
	if err := l.useBusinessDays(s, o); err != nil {
		return gapSummary{}, err
	}
	step := 0.0
	if o.Unit == l.Axis.Unit {
		step = o.Step
	}
	g, err := l.measureGaps(s, step)
	if err == nil && g.absentCount == 0 {
		return g, nil
	}
	if step == 0 {
		step = l.FindMedianDifference()
	}
	if err == nil && step < 1.5*l.Axis.Step {
		return g, nil
	}
	times, lateCount, collisionIndex := l.RoundTimes(step, true)
	if collisionIndex > 0 || lateCount == 0 || float64(lateCount) > maxLateProportion*float64(s.rowCount) {
		return g, err
	}
	l.notef("%s is off its step of %s in %s; each is taken at the nearest step.", quoteText(l.Axis.Name), l.Axis.FormatStep(step), formatCount(lateCount, "row"))
	l.Axis.Times = times
	return l.measureGaps(s, step)
}

// isDescending reports whether each sequence's times, in file order, descend strictly.
func (l *timeline) isDescending() bool {
	for begin, end := range l.IterateRanges() {
		for k := begin + 1; k < end; k++ {
			if l.Axis.Times[applyPermutation(l.order, k)] >= l.Axis.Times[applyPermutation(l.order, k-1)] {
				return false
			}
		}
	}
	return len(l.Axis.Times) > len(l.Ends)
}

// useBusinessDays changes the unit of daily times to business days if an earlier file had
// that unit, or if no row is on a weekend and at least two Fridays are followed by a Monday.
func (l *timeline) useBusinessDays(s *sheet, o Options) error {
	day, inherited := map[timeaxis.Unit]float64{timeaxis.Days: 1, timeaxis.Seconds: timeaxis.SecondsPerDay}[l.Axis.Unit], o.Unit == timeaxis.BusinessDays
	if day == 0 || o.LiteralTimes || !inherited && (o.Step > 0 || l.FindMedianDifference() != day) {
		return nil
	}
	weekendCount := 0
	for k, at := range l.Axis.Times {
		date, _ := l.Axis.ToDate(at)
		weekend := date.Weekday() == time.Saturday || date.Weekday() == time.Sunday
		switch {
		case weekend && inherited:
			return s.errorf("row %d is on a %s, and the fit's steps are Monday to Friday; remove it, or count every day with {Options.Step=1d}", s.getRowNumber(applyPermutation(l.order, k)), date.Weekday())
		case weekend || math.Mod(at-l.Axis.Times[0], day) != 0:
			return nil
		case k > 0 && date.Weekday() == time.Monday && at-l.Axis.Times[k-1] == 3*day:
			weekendCount++
		}
	}
	if weekendCount < 2 && !inherited {
		return nil
	}
	business := model.TimeAxis{Name: l.Axis.Name, Unit: timeaxis.BusinessDays, Layout: l.Axis.Layout, Times: l.Axis.Times}
	if i := strings.Index(business.Layout, "%H"); i >= 0 { // the time of day is constant, so it becomes literal text
		l.Axis.Layout = business.Layout[i:]
		business.Layout = business.Layout[:i] + l.Axis.FormatTime(l.Axis.Times[0])
	}
	for k, at := range business.Times {
		business.Times[k], _ = l.Axis.ConvertTime(at, business)
	}
	l.Axis = business
	l.notef("%s has no Saturday or Sunday, so the steps are Monday to Friday. {Options.Step=1d} counts every day instead.", quoteText(l.Axis.Name))
	return nil
}
