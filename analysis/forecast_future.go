package analysis

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/design"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

// ListFutureInputs returns the names of the columns that a forecast needs from [Horizon.Future].
func ListFutureInputs(m *model.Model) []string { return listSpecInputs(m.Spec()) }

func listSpecInputs(spec model.Spec) []string {
	spec.KnownState = ""
	inputs, _ := spec.ListInputs() // the terms are already validated
	return inputs
}

// buildFutureModel lists the steps to forecast, and applies the model to them.
func (forecast *ForecastResult) buildFutureModel(h Horizon) error {
	data, inputs := forecast.Model.Data(), ListFutureInputs(forecast.Model)
	switch {
	case h.Steps < 0 || h.Steps > MaxHorizon || h.Steps == 0 && h.Future == nil:
		return message.Errorf("{Horizon.Steps=%d}: use 1 to %d steps", h.Steps, MaxHorizon)
	case h.Future == nil && len(inputs) > 0:
		return message.Errorf("this model needs %q at each future step; supply the values with {Horizon.Future}", inputs)
	}
	ranges, err := h.findRanges(data)
	if err != nil {
		return err
	}
	size := 0
	for _, s := range ranges {
		size += s.stepCount * len(forecast.Model.Families()) * forecast.Model.States()
	}
	if size > MaxForecastSize {
		return message.Errorf("steps times sequences times columns times states is %d, and a forecast takes at most %d; shorten {Horizon.Steps}", size, MaxForecastSize)
	}
	futureData := model.Data{TimeAxis: data.TimeAxis}
	if futureData.TimeAxis.Times, futureData.TimeAxis.StepNumbers = nil, nil; data.TimeAxis.Times == nil {
		futureData.TimeAxis.Step = 1
	}
	var weekNote message.Text
	var rows []int32 // of the Future
	for _, s := range ranges {
		for i := range s.stepCount {
			stepTime, regular := futureData.TimeAxis.AddSteps(data.TimeAt(data.Ends[s.sequence]-1), i+1)
			step := ForecastStep{Sequence: s.sequence, Step: i + 1, Time: stepTime}
			if data.TimeAxis.Times != nil && data.TimeAxis.Step == 0 || !regular {
				if step.Time = math.NaN(); h.Future != nil && h.Future.TimeAxis.Times != nil {
					step.Time, stepTime = h.Future.TimeAt(s.firstRow+i), h.Future.TimeAt(s.firstRow+i)
				} else if design.RequiresDates(slices.Concat(forecast.Model.Spec().TransitionOn, forecast.Model.Spec().EmissionOn)) {
					return message.Errorf("the times are not regular, and weekday needs the future times; supply them with {Horizon.Future}")
				}
			}
			if weekNote == nil && regular {
				weekNote = describeWeekCalendar(futureData.TimeAxis, stepTime)
			}
			begin, end := data.SequenceRange(s.sequence)
			futureData.TimeAxis.StepNumbers = append(futureData.TimeAxis.StepNumbers, float64(end-begin+i+1))
			forecast.Steps, futureData.TimeAxis.Times, rows = append(forecast.Steps, step), append(futureData.TimeAxis.Times, stepTime), append(rows, int32(s.firstRow+i))
		}
		futureData.Ends = append(futureData.Ends, len(rows))
	}
	if err := forecast.fillColumns(&futureData, h.Future, rows); err != nil {
		return err
	}
	if forecast.future, err = forecast.Model.WithData(futureData); err != nil {
		return err
	}
	if forecast.Notes = numeric.Map(forecast.future.Notes(), message.Literal); weekNote != nil {
		forecast.Notes = append(forecast.Notes, weekNote)
	}
	return nil
}

// describeWeekCalendar returns a note if the step that ends at time at passes
// week 52 of a year whose length differs between the ISO and US calendars.
func describeWeekCalendar(axis model.TimeAxis, stepTime float64) message.Text {
	if axis.Unit != timeaxis.Weeks {
		return nil
	}
	previousYear, _ := axis.YearWeek(stepTime - axis.Step)
	year, week := axis.YearWeek(stepTime)
	switch iso, us := timeaxis.CountWeeks(previousYear); {
	case iso == us || year == previousYear && week < 53:
		return nil
	case axis.Sunday:
		return message.Format("The forecast uses US (MMWR) weeks, of which %d has %d. It has %d ISO weeks; for those, read the data with {Options.Dates=iso}.", previousYear, us, iso)
	default:
		return message.Format("The forecast uses ISO weeks, of which %d has %d. It has %d US (MMWR) weeks; for those, read the data with {Options.Dates=mmwr}.", previousYear, iso, us)
	}
}

// fillColumns adds to futureData the inputs at rows of future, and observed columns with every value missing.
func (forecast *ForecastResult) fillColumns(futureData, future *model.Data, rows []int32) error {
	spec, missing := forecast.Model.Spec(), slices.Repeat([]float64{math.NaN()}, futureData.StepCount())
	for _, c := range forecast.Model.Data().Columns[:len(spec.Columns)] {
		futureData.Columns = append(futureData.Columns, model.Column{Name: c.Name, Values: missing, Levels: c.Levels})
	}
	for _, name := range ListFutureInputs(forecast.Model) {
		input, err := future.FindColumn(name)
		if err != nil {
			return message.Errorf("{Horizon.Future}: %v", err)
		}
		values := numeric.Gather(input.Values, rows)
		if i := slices.IndexFunc(values, math.IsNaN); i >= 0 && (name == spec.Exposure || name == spec.Trials) {
			return fmt.Errorf("%s, column %q: the value is missing, and the forecast needs it", future.DescribeStep(int(rows[i])), name)
		}
		futureData.Columns = append(futureData.Columns, model.Column{Name: name, Values: values, Levels: input.Levels})
	}
	if future != nil && future.Rows != nil {
		futureData.Source, futureData.Rows = future.Source, numeric.Gather(future.Rows, rows)
	}
	return nil
}

// forecastRange is the number of steps to forecast for a sequence, and their first row in Horizon.Future.
type forecastRange struct{ sequence, stepCount, firstRow int }

// findRanges returns a range for each sequence of data that h continues.
func (h Horizon) findRanges(data model.Data) (ranges []forecastRange, err error) {
	sources := map[string]int{} // the index of each of Future's sequences that is not matched yet
	if h.Future != nil {
		if h.Future.StepCount() == 0 || slices.ContainsFunc(h.Future.Columns, func(c model.Column) bool { return len(c.Values) != h.Future.StepCount() }) {
			return nil, message.Errorf("{Horizon.Future} must have at least one step, and one value per step in each column")
		}
		for source := range h.Future.Ends {
			sources[h.Future.SequenceName(source)] = source
		}
	}
	appliesToAll := h.Future == nil || len(h.Future.Ends) == 1 && h.Future.Sequences == nil
	for s := range data.Ends {
		if source, found := sources[data.SequenceName(s)]; found || appliesToAll {
			delete(sources, data.SequenceName(s))
			span := forecastRange{sequence: s, stepCount: h.Steps}
			if h.Future != nil {
				if span.firstRow, span.stepCount, err = h.findRows(data, s, source); err != nil {
					return nil, err
				}
			}
			ranges = append(ranges, span)
		}
	}
	if len(sources) > 0 && !appliesToAll {
		return nil, message.Errorf("{Horizon.Future} has the sequence %q, which is not in the data", h.Future.SequenceName(slices.Min(slices.Collect(maps.Values(sources)))))
	}
	return ranges, nil
}

// findRows returns the rows of sequence source in h.Future that continue sequence s of data.
func (h Horizon) findRows(data model.Data, s, source int) (first, steps int, err error) {
	first, end := h.Future.SequenceRange(source)
	if axis := data.TimeAxis; axis.Times != nil && axis.Step > 0 && h.Future.TimeAxis.Times != nil {
		last := data.TimeAt(data.Ends[s] - 1)
		for first < end && h.Future.TimeAt(first) < last+axis.Step/2 {
			first++
		}
		for i := 0; i == 0 || first+i < end && (h.Steps == 0 || i < h.Steps); i++ {
			if next, _ := axis.AddSteps(last, i+1); first+i == end || math.Abs(h.Future.TimeAt(first+i)-next) > axis.Step/4 {
				return 0, 0, message.Errorf("{Horizon.Future} has no row for %s, which is step %d after the end of sequence %q", axis.FormatTime(next), i+1, data.SequenceName(s))
			}
		}
	}
	switch steps = end - first; {
	case h.Steps > steps:
		return 0, 0, message.Errorf("{Horizon.Steps} is %d, but {Horizon.Future} has only %d steps for sequence %q", h.Steps, steps, data.SequenceName(s))
	case h.Steps > 0:
		steps = h.Steps
	case steps > MaxHorizon:
		return 0, 0, message.Errorf("{Horizon.Future} has %d steps; use {Horizon.Steps} to take 1 to %d of them", steps, MaxHorizon)
	}
	return first, steps, nil
}
