package design

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/hmmc-dev/hmmc/internal/dataset"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/message"
)

// MaxLevels is the largest number of levels of a categorical column or a factor.
const MaxLevels = 1000

// Encoding holds the data-dependent choices under which covariates are encoded.
type Encoding struct {
	// Levels lists the levels of each categorical column and each factor.
	Levels map[string][]string `json:"levels,omitempty"`
	// Centres holds the value of each covariate at which the other parameters apply.
	Centres map[string]float64 `json:"centres,omitempty"`
	// References holds the reference level of each factor whose first level has no observation.
	References map[string]string `json:"references,omitempty"`
	// Dropped names the levels, and the combinations of levels, that have no observation.
	Dropped []string `json:"dropped,omitempty"`
	// Origin is the time of step 1 for trend and season. If nil, it is the earliest time.
	Origin *float64 `json:"origin,omitempty"`
	// Step is the time between the steps that trend and season count. If 0, it is the data's.
	Step float64 `json:"step,omitzero"`
	// Unit and Sunday are those of the time axis of Origin and Step.
	Unit   timeaxis.Unit `json:"unit,omitempty"`
	Sunday bool          `json:"sunday,omitzero"`
	// Time is the name of the fitted data's time column, if they had one.
	Time string `json:"time,omitempty"`
	// CountRows makes trend and season number each sequence's rows from 1, whatever their times.
	CountRows bool `json:"count_rows,omitzero"`
	// Lags holds the transform of each observed column's lags.
	Lags []LagEncoding `json:"lags,omitempty"`
}

// LagEncoding transforms a previous value y to link(y + Offset) - Centre.
type LagEncoding struct {
	Offset float64 `json:"offset"`
	Centre float64 `json:"centre"`
}

// Clone returns a copy of e, or an empty Encoding if e is nil, whose maps can be written to.
func (e *Encoding) Clone() *Encoding {
	e = cmp.Or(e, &Encoding{})
	c := *e
	c.Levels, c.Centres, c.References, c.Dropped = map[string][]string{}, map[string]float64{}, map[string]string{}, slices.Clone(e.Dropped)
	maps.Copy(c.Levels, e.Levels)
	maps.Copy(c.Centres, e.Centres)
	maps.Copy(c.References, e.References)
	return &c
}

// EncodeLevels returns c, which holds strings or numbers, as a categorical column with the levels
// e.Levels[name]. If those are absent, as they are while a model is built, it fits them to c.
func (e *Encoding) EncodeLevels(data dataset.Data, c dataset.Column, name string) (dataset.Column, error) {
	distinct := dataset.EncodeValues(c.Values)
	formatLevel := func(v float64) string {
		if c.Levels != nil {
			return c.Levels[int(v)]
		}
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	values := numeric.Gather(c.Values, distinct.FirstStep)
	levels, known := e.Levels[name]
	if !known {
		observed := slices.DeleteFunc(slices.Sorted(slices.Values(values)), math.IsNaN)
		if len(observed) > MaxLevels {
			return c, fmt.Errorf("column %q has %d different values, and at most %d can be levels", c.Name, len(observed), MaxLevels)
		}
		levels = numeric.Map(observed, formatLevel)
		e.Levels[name] = levels
	}
	for code, v := range values {
		if !math.IsNaN(v) {
			if values[code] = float64(slices.Index(levels, formatLevel(v))); values[code] < 0 {
				return c, data.NewValueError(int(distinct.FirstStep[code]), c, fmt.Errorf("is not among the levels of the fit: %.200s", fmt.Sprintf("%q", levels)))
			}
		}
	}
	return dataset.Column{Name: c.Name, Values: numeric.Gather(values, distinct.ByStep), Levels: levels}, nil
}

// evaluateVariable returns the values, by step, that the covariates of v are functions of.
func (e *Encoding) evaluateVariable(data dataset.Data, v termVariable) (dataset.Column, error) {
	if v.column != "" {
		c, err := data.FindColumn(v.column)
		if _, encoded := e.Levels[v.text]; err != nil || !v.isFactor && !encoded && c.Levels == nil {
			return c, err
		}
		if _, isNumeric := e.Centres[param.JoinName(v.text)]; isNumeric {
			return c, data.NewValueError(0, c, fmt.Errorf("is not a number, as this covariate was in the fit"))
		}
		return e.EncodeLevels(data, c, v.text)
	}
	c := dataset.Column{Values: make([]float64, data.StepCount())}
	for t := range c.Values {
		c.Values[t] = data.TimeAt(t)
	}
	if v.text == "weekday" {
		c.Levels = []string{"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"}
		for t, time := range c.Values {
			date, ok := data.TimeAxis.ToDate(time)
			if !ok {
				return c, message.Errorf("weekday needs dates; name their column with {Options.Time}")
			}
			c.Values[t] = float64((date.Weekday() + 6) % 7)
		}
		return c, nil
	}
	if err := e.numberSteps(data, c.Values); err != nil {
		return c, message.Errorf("%s %w", v.text, err)
	}
	if v.period > 0 {
		c.Values = numeric.Map(c.Values, func(step float64) float64 { return math.Mod(step, v.period) })
	}
	return c, nil
}

// numberSteps replaces times, those of data, by the step numbers that trend and season use.
func (e *Encoding) numberSteps(data dataset.Data, times []float64) error {
	axis := data.TimeAxis
	if axis.Times == nil {
		axis.Step = 1
	}
	if e.Origin == nil && !e.CountRows { // only while a model is built
		if e.CountRows = axis.Step <= 0 && e.Step <= 0; !e.CountRows {
			if e.Origin, e.Time = new(slices.Min(times)), axis.Name; e.Step <= 0 {
				e.Step, e.Unit, e.Sunday = axis.Step, axis.Unit, axis.Sunday
			}
		}
	}
	fitted := timeaxis.Axis{Step: e.Step, Unit: e.Unit, Sunday: e.Sunday}
	if e.Step <= 0 { // PARAMS with no step have their origin in the data's unit, which is Days for any date
		if fitted = axis; axis.Unit == timeaxis.BusinessDays {
			fitted.Unit = timeaxis.Days
		}
	}
	switch {
	case e.CountRows:
		for t := range times {
			times[t] = data.StepNumberAt(t)
		}
		return nil
	case e.Time != "" && axis.Name == "" && axis.Unit == timeaxis.Numbers: // data with no time start at step 1
		return nil
	case fitted.Step <= 0:
		return message.Errorf(`needs the time step of the fit: add "step" to the "frame" of PARAMS, or use {Options.Step}`)
	}
	// Rounding removes jitter. Data with a shorter step than the fit's have fractional step numbers.
	resolution := 1.0
	if axis.Unit == fitted.Unit && 0 < axis.Step && axis.Step < 0.9*fitted.Step {
		resolution = axis.Step / fitted.Step
	}
	for t, time := range times {
		time, ok := axis.ConvertTime(time, fitted)
		if !ok {
			return message.Errorf("was fitted on times in %s, and %q is in %s; name the time with {Options.Time}", cmp.Or(fitted.Unit, "numbers"), axis.Name, cmp.Or(axis.Unit, "numbers"))
		}
		times[t] = math.Round((time-*e.Origin)/fitted.Step/resolution)*resolution + 1
	}
	return nil
}
