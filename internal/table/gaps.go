package table

import (
	"fmt"
	"math"

	"github.com/hmmc-dev/hmmc/internal/timeaxis"

	"github.com/hmmc-dev/hmmc/message"
)

// gapSummary summarises the steps that have no row.
type gapSummary struct {
	absentCount, maxLength int
	maxIndex               int
}

// describeInterval formats the times and row numbers at indices k-1 and k.
func (l *timeline) describeInterval(s *sheet, k int) string {
	return fmt.Sprintf("from %s in row %d to %s in row %d", l.Axis.FormatTime(l.Axis.Times[k-1]), s.getRowNumber(applyPermutation(l.order, k-1)),
		l.Axis.FormatTime(l.Axis.Times[k]), s.getRowNumber(applyPermutation(l.order, k)))
}

// measureGaps sets the step of the axis and returns the gaps between sorted rows. If step is 0, it is inferred.
func (l *timeline) measureGaps(s *sheet, step float64) (g gapSummary, err error) {
	remedy := message.Format("put each row at the nearest step with {Options.Step=DURATION}, or take each row as one step with {Options.Gaps=ignore}")
	if step == 0 {
		estimate, minIndex, rare := l.EstimateStep()
		switch {
		case rare:
			return g, s.errorf("%s %w: it goes %s, far less than most rows do; %s", quoteText(l.Axis.Name), errIrregular, l.describeInterval(s, minIndex), remedy)
		case estimate == 0 && l.Axis.Unit != timeaxis.Seconds && l.Axis.Unit != timeaxis.TimeOfDay:
			step = 1
		default:
			step = l.RefineStep(estimate)
		}
	}
	for k, difference := range l.IterateDifferences() {
		if difference == step && !math.IsInf(difference, 0) {
			continue
		}
		steps, isInteger := timeaxis.CountSteps(difference, step)
		if !isInteger {
			return g, s.errorf("%s %w: it goes %s, and a step is %s; %s", quoteText(l.Axis.Name), errIrregular, l.describeInterval(s, k), l.Axis.FormatStep(step), remedy)
		}
		if steps-1 > MaxGap {
			return g, s.errorf("%s has a gap of %.0f steps, %s, and the limit is %s; correct it, or take each row as one step with {Options.Gaps=ignore}",
				quoteText(l.Axis.Name), steps-1, l.describeInterval(s, k), formatThousands(MaxGap))
		}
		if g.absentCount += int(steps) - 1; int(steps)-1 > g.maxLength {
			g.maxLength, g.maxIndex = int(steps)-1, k
		}
	}
	l.Axis.Step = step
	return g, nil
}

// Gaps need Options.Gaps = missing if they outnumber the rows, unless they are few, or as short as those of a weekly schedule.
const maxSmallGapTotal, maxScheduleGap = 50, 6

// checkGaps rejects gaps that are too long to fill, or that c and o leave ambiguous.
func (l *timeline) checkGaps(s *sheet, g gapSummary, c timeFormat, o Options) error {
	name := quoteText(l.Axis.Name)
	if o.Gaps == "" && g.absentCount > max(s.rowCount, maxSmallGapTotal) && g.maxLength > maxScheduleGap {
		return s.errorf("%s %w: %s of %s; the longest gap is %s, %s; correct it, take each row as one step with {Options.Gaps=ignore}, or accept the gaps with {Options.Gaps=missing}",
			name, errSparse, formatThousands(g.absentCount), formatCount(s.rowCount+g.absentCount, "step"), formatCount(g.maxLength, "step"), l.describeInterval(s, g.maxIndex))
	}
	if s.rowCount+g.absentCount > MaxRows {
		return s.errorf("with its gaps filled, %s has %s, and the limit is %s; the longest gap goes %s; correct it, or take each row as one step with {Options.Gaps=ignore}",
			name, formatCount(s.rowCount+g.absentCount, "step"), formatThousands(MaxRows), l.describeInterval(s, g.maxIndex))
	}
	if l.Axis.Unit != timeaxis.Weeks || c.sunday || c.isoWeeks || g.absentCount == 0 {
		return nil
	}
	for k, difference := range l.IterateDifferences() {
		if difference == l.Axis.Step {
			continue
		}
		year, week := l.Axis.YearWeek(l.Axis.Times[k-1])
		nextYear, _ := l.Axis.YearWeek(l.Axis.Times[k])
		if iso, us := timeaxis.CountWeeks(year); nextYear > year && week < 53 && iso > us {
			return s.errorf("%s goes %s, and %d has a week 53 in the ISO calendar but not in the US one; use {Options.Dates=mmwr} for US weeks, or {Options.Dates=iso} if week 53 is missing",
				name, l.describeInterval(s, k), year)
		}
	}
	return nil
}

// assignTimeIndices computes the step index of each row, and inserts the times of the absentCount steps that have none.
func (l *timeline) assignTimeIndices(absentCount int) {
	rows := l.countSteps()
	if l.order == nil && absentCount == 0 {
		return
	}
	l.stepIndices = make([]int32, rows)
	if absentCount == 0 {
		for k, i := range l.order {
			l.stepIndices[i] = int32(k)
		}
		l.order = nil
		return
	}
	times, ends := make([]float64, 0, rows+absentCount), make([]int, 0, len(l.Ends))
	for begin, end := range l.IterateRanges() {
		for k := begin; k < end; k++ {
			if k > begin {
				last := l.Axis.Times[k-1]
				for n, steps := 1, int(math.Round((l.Axis.Times[k]-last)/l.Axis.Step)); n < steps; n++ {
					later, _ := l.Axis.AddSteps(last, n)
					times = append(times, later)
				}
			}
			l.stepIndices[applyPermutation(l.order, k)] = int32(len(times))
			times = append(times, l.Axis.Times[k])
		}
		ends = append(ends, len(times))
	}
	l.Axis.Times, l.Ends, l.order = times, ends, nil
}
