package model

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/dataset"
	"github.com/hmmc-dev/hmmc/internal/design"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/message"
)

// conditions numbers the distinct combinations of covariates, exposure and trials.
type conditions struct {
	dataset.Codes
	designRow        []int32   // by condition
	exposure, trials []float64 // by condition
}

// selectObservedColumns returns the observed columns of data, validated against their families.
func (c *emissionComponent) selectObservedColumns(m *Model, data Data) (columns []Column, err error) {
	for _, observed := range c.columns {
		column, err := data.FindColumn(observed.name)
		if m.spec.Exclude != nil && column.Levels == nil {
			column.Values = slices.Clone(column.Values)
			for t, y := range column.Values {
				if slices.Contains(m.spec.Exclude, y) && column.CensoringAt(t) == Exact {
					column.Values[t] = math.NaN()
				}
			}
		}
		if t := slices.IndexFunc(column.Censoring, isCensored); t < 0 {
			column.Censoring = nil
		} else if observed.acceptsLags && m.spec.Lags > 0 || observed.family.Kind() == Symbols {
			return nil, data.NewValueError(t, column, errors.New("is censored, which a categorical column or one with lags cannot be"))
		}
		if err == nil && observed.family.Kind() == Symbols {
			column, err = m.encoding.EncodeLevels(data, column, observed.name)
		} else if err == nil {
			err = validateObservations(data, column, observed.family)
		}
		if err != nil {
			return nil, err
		}
		if observed.family.Kind() == Angles {
			column.Values = numeric.Map(column.Values, numeric.WrapAngle)
		}
		columns = append(columns, column)
	}
	return columns, nil
}

func validateObservations(data Data, c Column, f Family) error {
	for t, y := range c.Values {
		var problem error
		switch {
		case math.IsNaN(y):
		case c.Levels != nil:
			problem = message.Errorf("is not a number; for categorical values use {Spec.Family=categorical}")
		case math.Abs(y) > 1e100:
			problem = message.Errorf("is too large to compute with; rescale the column, or mark the value as missing")
		case c.CensoringAt(t) != Exact:
			_, problem = newCensoredRange(c, t, f).chooseRepresentative(f)
		default:
			problem = f.Check(y)
		}
		if problem != nil {
			return data.NewValueError(t, c, problem)
		}
	}
	return nil
}

// bindData returns a copy for m.data.
func (c emissionComponent) bindData(m *Model, options bindOptions) (*emissionComponent, error) {
	matrix, err := m.encoding.Encode(m.data, m.spec.EmissionOn, options.fitEncoding, options.isObserved)
	if err != nil {
		return nil, message.Errorf("{Spec.EmissionOn}: %w", err)
	}
	shared, err := c.encodeConditions(m, matrix)
	if err != nil {
		return nil, err
	}
	c.columns = slices.Clone(c.columns)
	distinct, modelled := make([]dataset.Codes, len(c.columns)), slices.Clone(m.data.Columns)
	for i := range c.columns {
		column := &c.columns[i]
		if column.predictor.matrix, column.conditions = matrix, shared; m.conditioningLength > 0 {
			column.bindLags(m, i, options)
		}
		if column.lags.byLag != nil {
			column.predictor.matrix = matrix.AppendColumns(column.lags.byLag)
			column.conditions, _ = c.encodeConditions(m, column.predictor.matrix) // the inputs are valid
		}
		modelled[i].Values = column.lags.maskConditioned(modelled[i].Values)
		if distinct[i] = dataset.EncodeValues(modelled[i].Values).Combine(column.conditions.Codes); modelled[i].Censoring != nil {
			distinct[i] = distinct[i].Combine(dataset.EncodeValues(numeric.Map(modelled[i].Censoring, func(c Censoring) float64 { return float64(c) })))
		}
		if i == 0 {
			c.rows = distinct[i]
		} else {
			c.rows = c.rows.Combine(distinct[i])
		}
	}
	if err := c.bindKnownStates(m); err != nil {
		return nil, err
	}
	frequency, isObserved := make([]float64, c.rows.Count()), make([]bool, c.rows.Count())
	for _, row := range c.rows.ByStep {
		frequency[row]++
	}
	c.hasObservation, c.observationCount = isObserved, 0
	for i := range c.columns {
		column := &c.columns[i]
		if err := column.bindSample(m.data, modelled[i], distinct[i], c.rows); err != nil {
			return nil, err
		}
		for row, j := range column.observationIndex {
			if int(j) < len(column.sample.Y) {
				if column.sample.Frequency[j] += frequency[row]; !isObserved[row] {
					isObserved[row], c.observationCount = true, c.observationCount+int(frequency[row])
				}
			}
		}
		column.density = column.family.Density(column.sample)
	}
	return &c, nil
}

func (c *emissionComponent) encodeConditions(m *Model, matrix design.Matrix) (*conditions, error) {
	result := &conditions{Codes: matrix.Patterns}
	inputs := []struct {
		field, name, problem string
		kind                 Kind
		isValid              func(v float64) bool
		byCondition          *[]float64
		byStep               []float64
	}{
		{"{Spec.Exposure}", m.spec.Exposure, "is not an exposure, which must be 0 or more", Counts, func(v float64) bool { return v >= 0 }, &result.exposure, nil},
		{"{Spec.Trials}", m.spec.Trials, "is not a number of trials", Successes, numeric.IsCount, &result.trials, nil},
	}
	for i, input := range inputs {
		if input.name == "" {
			continue
		}
		if !slices.ContainsFunc(c.families, func(f Family) bool { return f.Kind() == input.kind }) {
			return nil, message.Errorf(input.field+" has no meaning for the family %s", c.families[0].Name())
		}
		column, _ := m.data.FindColumn(input.name)
		if t := slices.IndexFunc(column.Values, func(v float64) bool { return column.Levels != nil || !input.isValid(v) }); t >= 0 {
			return nil, m.data.NewValueError(t, column, errors.New(input.problem))
		}
		inputs[i].byStep, result.Codes = column.Values, result.Combine(dataset.EncodeValues(column.Values))
	}
	for _, input := range inputs {
		if *input.byCondition = slices.Repeat([]float64{1}, result.Count()); input.byStep != nil {
			*input.byCondition = numeric.Gather(input.byStep, result.FirstStep)
		}
	}
	result.designRow = numeric.Map(result.FirstStep, func(t int32) int32 { return matrix.Patterns.At(int(t)) })
	return result, nil
}

// bindSample collects the column's distinct observations, and indexes them by row of the emission table.
func (c *observedColumn) bindSample(data Data, column Column, distinct, rows dataset.Codes) error {
	s := Sample{LevelCount: len(column.Levels)}
	c.conditionIndex, c.censored = nil, nil
	sampleIndex := slices.Repeat([]int32{-1}, distinct.Count())
	for code, t := range distinct.FirstStep {
		y, condition := column.Values[t], c.conditions.At(int(t))
		if column.CensoringAt(int(t)) != Exact {
			r := newCensoredRange(column, int(t), c.family)
			if y, _ = r.chooseRepresentative(c.family); r.isLeft && c.family.Kind() == Successes {
				y = min(y, c.conditions.trials[condition])
			} else if r.isLeft && c.conditions.exposure[condition] == 0 {
				y = 0
			}
			c.censored = append(c.censored, censoredObservation{r, len(s.Y)})
		}
		switch kind := c.family.Kind(); {
		case math.IsNaN(y):
			continue
		case kind == Successes && y > c.conditions.trials[condition]:
			return data.NewValueError(int(t), column, message.Errorf("is more than its %v trials; {Spec.Trials} names their column", c.conditions.trials[condition]))
		case kind == Counts && y > 0 && c.conditions.exposure[condition] == 0:
			return data.NewValueError(int(t), column, errors.New("was counted at an exposure of 0"))
		}
		sampleIndex[code] = int32(len(s.Y))
		s.Y, c.conditionIndex = append(s.Y, y), append(c.conditionIndex, condition)
	}
	s.Trials, s.Exposure = numeric.Gather(c.conditions.trials, c.conditionIndex), numeric.Gather(c.conditions.exposure, c.conditionIndex)
	c.hasContiguousConditions = true
	for i, condition := range c.conditionIndex {
		c.hasContiguousConditions = c.hasContiguousConditions && condition == c.conditionIndex[0]+int32(i)
	}
	s.Frequency = make([]float64, len(s.Y))
	c.sample, c.observationIndex, c.isIdentityIndex = s, numeric.Gather(sampleIndex, numeric.Gather(distinct.ByStep, rows.FirstStep)), true
	for row, i := range c.observationIndex {
		if i < 0 {
			c.observationIndex[row] = int32(len(s.Y))
		}
		c.isIdentityIndex = c.isIdentityIndex && int(i) == row
	}
	return nil
}

func (c *emissionComponent) bindKnownStates(m *Model) error {
	if m.spec.KnownState == "" {
		return nil
	}
	column, _ := m.data.FindColumn(m.spec.KnownState)
	for t, v := range column.Values {
		if !math.IsNaN(v) && (column.Levels != nil || !numeric.IsCount(v) || v < 1 || v > float64(m.spec.States)) {
			return m.data.NewValueError(t, column, fmt.Errorf("is not a state from 1 to %d; leave the cell empty where the state is unknown", m.spec.States))
		}
	}
	c.rows = c.rows.Combine(dataset.EncodeValues(column.Values))
	c.knownStates = numeric.Gather(column.Values, c.rows.FirstStep)
	return nil
}
