package model

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/dataset"
	"github.com/hmmc-dev/hmmc/internal/design"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
	"github.com/hmmc-dev/hmmc/message"
)

// Model is a Spec applied to Data. It is immutable, so goroutines may share it.
type Model struct {
	spec       Spec
	encoding   *design.Encoding
	layout     *param.Layout
	parameters []Parameter
	symmetry

	initial    *initialComponent
	transition transitionComponent
	emission   *emissionComponent

	data   Data
	series *hmm.Series
	notes  []string

	// The first conditioningLength steps of a sequence precede its hidden chain.
	conditioningLength int
	precedesChain      []bool  // by step
	chainSteps         []int32 // by step of series: the step of data; nil if they are the same
}

// Snapshot is what a model derives from its data and from defaults. With the Spec it
// reproduces the model under any later defaults.
type Snapshot struct {
	// Encoding, if nil, is fitted to the data.
	Encoding *CovariateEncoding
	// Priors are statements that replace the default priors. Those of the Spec apply after them.
	Priors []string
	// LowerBounds replaces the default lower bound of each block that it names.
	LowerBounds map[string]float64
	// KeepUnobservedLevels makes a fitted Encoding keep the factor levels that have no observation.
	KeepUnobservedLevels bool
	// ConditioningLength, if above Spec.Lags, conditions on as many observations as that number of lags
	// would. Models with equal lengths have likelihoods of the same observations, which can be compared.
	ConditioningLength int
}

// New builds a model. An error means that spec or data is invalid.
func New(data Data, spec Spec) (*Model, error) { return Restore(data, spec, Snapshot{}) }

// Restore is like New, with the defaults replaced by snapshot.
func Restore(data Data, spec Spec, snapshot Snapshot) (*Model, error) {
	m, err := buildModel(data, spec, snapshot)
	if err != nil {
		return nil, err
	}
	for _, column := range m.emission.columns {
		if len(column.sample.Y) == 0 && m.spec.Lags > 0 {
			return nil, message.Errorf("column %q has no observation whose %d previous values are all present; lower {Spec.Lags}", column.name, m.conditioningLength)
		} else if len(column.sample.Y) == 0 {
			return nil, fmt.Errorf("column %q holds no observation: every value is missing", column.name)
		}
	}
	return m, nil
}

// Snapshot returns the model's encoding and every prior and lower bound in effect.
func (m *Model) Snapshot() Snapshot {
	s := Snapshot{Encoding: m.encoding.Clone(), Priors: m.layout.FormatPriors(), LowerBounds: map[string]float64{}}
	for _, b := range m.layout.Filter(func(b *param.Block) bool { return b.LowerBound != 0 && !b.Derived }) {
		s.LowerBounds[b.Name] = b.LowerBound
	}
	return s
}

func buildModel(data Data, spec Spec, snapshot Snapshot) (*Model, error) {
	if spec.States < 1 || spec.States > MaxStates {
		return nil, message.Errorf("{Spec.States=%d}: a model has 1 to %d states", spec.States, MaxStates)
	}
	spec, err := spec.Resolve(data)
	if err != nil {
		return nil, err
	}
	m := &Model{spec: spec, encoding: snapshot.Encoding.Clone(), layout: &param.Layout{LowerBounds: snapshot.LowerBounds}}
	if m.conditioningLength = max(spec.Lags, snapshot.ConditioningLength); spec.Lags > 0 && snapshot.Encoding == nil {
		m.encoding.Lags = make([]design.LagEncoding, len(spec.Columns))
	}
	m.initial, m.transition, m.emission = &initialComponent{}, &markovTransition{}, newEmissionComponent(spec, data)
	binding := bindOptions{fitEncoding: snapshot.Encoding == nil, isObserved: m.IsObserved}
	if snapshot.KeepUnobservedLevels {
		binding.isObserved = nil
	}
	if err := m.bindData(data, binding); err != nil {
		return nil, err
	}
	for _, c := range m.listComponents() {
		err = cmp.Or(err, c.declareBlocks(m))
	}
	if err = cmp.Or(err, m.transition.declareDerivedBlocks(m), m.validateLags()); err != nil {
		return nil, err
	}
	if err := m.applyStatements(snapshot.Priors); err != nil {
		return nil, err
	}
	if err := m.transition.completeConstraints(m); err != nil {
		return nil, err
	}
	m.parameters = m.layout.DescribeParameters()
	m.transition.declareAliases(m)
	return m, m.setOrdering()
}

// applyStatements applies the shared parameters, priors and fixed values.
func (m *Model) applyStatements(defaultPriors []string) error {
	for _, statement := range defaultPriors {
		if _, err := m.layout.SetPrior(statement); err != nil {
			return message.Errorf("the saved prior %q: %w", statement, err)
		}
	}
	for _, name := range m.spec.Share {
		if err := m.layout.Share(name); err != nil {
			return message.Errorf("{Spec.Share=%s}: %w", name, err)
		}
	}
	validate := func(blocks []*param.Block, err error) error {
		if slices.Contains(blocks, m.initial.pi) && m.spec.Initial != Estimated {
			return message.Errorf("{Spec.Initial=%s} already determines pi", m.spec.Initial)
		}
		return err
	}
	for _, statement := range m.spec.Priors {
		if err := validate(m.layout.SetPrior(statement)); err != nil {
			return message.Errorf("{Spec.Priors=%s}: %w", statement, err)
		}
	}
	for _, statement := range m.spec.Fix {
		if err := validate(m.layout.Fix(statement)); err != nil {
			return message.Errorf("{Spec.Fix=%s}: %w", statement, err)
		}
	}
	return m.layout.FixDeterminedEntries()
}

// bindOptions specifies how data are encoded. The zero value applies a fitted encoding to independent data.
type bindOptions struct {
	fitEncoding bool
	isObserved  func(t int) bool
	// parent, if set, is the model whose steps parentSteps are the data.
	parent      *Model
	parentSteps []int32
}

// bindData replaces the model's data.
func (m *Model) bindData(data Data, options bindOptions) (err error) {
	m.data, m.notes = data, nil
	if m.data.Columns, err = m.emission.selectObservedColumns(m, data); err != nil {
		return err
	}
	inputs, _ := m.spec.ListInputs() // Resolve validated the terms
	for _, name := range inputs {
		column, err := data.FindColumn(name)
		if err != nil && name == m.spec.KnownState && !options.fitEncoding { // other data need not have known states
			column, err = dataset.NewMissingColumn(name, data.StepCount()), nil
		}
		if t := slices.IndexFunc(column.Censoring, isCensored); t >= 0 {
			return data.NewValueError(t, column, errors.New("is censored, and only an observed column can be"))
		}
		if err == nil && name != m.spec.KnownState {
			column, err = m.fillForward(column, name == m.spec.Exposure || name == m.spec.Trials)
		}
		if err != nil {
			return err
		}
		m.data.Columns = append(m.data.Columns, column)
	}
	var chainEnds []int
	m.chainSteps, chainEnds = m.bindChain(options)
	if m.transition, err = m.transition.bindData(m, options); err != nil {
		return err
	}
	if m.emission, err = m.emission.bindData(m, options); err != nil {
		return err
	}
	m.series = &hmm.Series{EmissionIndex: m.emission.rows.ByStep, TransitionIndex: m.transition.getPatterns().ByStep, SequenceEnds: chainEnds}
	for _, index := range []*[]int32{&m.series.EmissionIndex, &m.series.TransitionIndex} {
		if m.chainSteps != nil && *index != nil {
			*index = numeric.Gather(*index, m.chainSteps)
		}
	}
	return nil
}

// fillForward replaces each missing value of an input by the previous value, or at the start of
// a sequence by the first. A required input may be missing only where nothing was observed.
func (m *Model) fillForward(c Column, required bool) (Column, error) {
	if !slices.ContainsFunc(c.Values, math.IsNaN) {
		return c, nil
	}
	c.Values = slices.Clone(c.Values)
	filledCount := 0
	for s := range m.data.Ends {
		begin, end := m.data.SequenceRange(s)
		first := slices.IndexFunc(c.Values[begin:end], func(v float64) bool { return !math.IsNaN(v) })
		if first < 0 {
			return c, fmt.Errorf("%s: column %q has no value in this sequence", m.data.DescribeStep(begin), c.Name)
		}
		for t, previous := begin, c.Values[begin+first]; t < end; t++ {
			if math.IsNaN(c.Values[t]) {
				if required && m.IsObserved(t) {
					return c, fmt.Errorf("%s, column %q: the value is missing, and the observation needs it", m.data.DescribeStep(t), c.Name)
				}
				c.Values[t] = previous
				filledCount++
			}
			previous = c.Values[t]
		}
	}
	if !required {
		m.notes = append(m.notes, fmt.Sprintf("%q is missing at %d steps, where its last value is carried forward", c.Name, filledCount))
	}
	return c, nil
}

// WithData applies the model, with its priors and covariate encoding, to other data.
func (m *Model) WithData(data Data) (*Model, error) {
	if err := data.Validate(); err != nil {
		return nil, err
	}
	other := *m
	if err := other.bindData(data, bindOptions{}); err != nil {
		return nil, err
	}
	return &other, nil
}

// Spec returns the resolved Spec, which names every column and family.
func (m *Model) Spec() Spec { return m.spec }

// States returns the number of states.
func (m *Model) States() int { return m.spec.States }

// Families returns the family of each observed column.
func (m *Model) Families() []Family { return m.emission.families }

// Parameters describes each element of a slice of parameters. The caller must not modify it.
func (m *Model) Parameters() []Parameter { return m.parameters }

// Dimension returns the number of free parameters, as AIC and BIC count them.
func (m *Model) Dimension() int { return m.likelihood.Dimension }

// Data returns the data as the model uses them: the observed columns come first,
// categorical ones have the model's levels, and covariates have no missing value.
func (m *Model) Data() Data { return m.data }

// IsObserved reports whether any observed column has a value at step t.
func (m *Model) IsObserved(t int) bool {
	return slices.ContainsFunc(m.data.Columns[:len(m.spec.Columns)], func(c Column) bool { return !math.IsNaN(c.Values[t]) })
}

// ObservationCount returns the number of steps that contribute an observation to the likelihood.
func (m *Model) ObservationCount() int { return m.emission.observationCount }

// DistinctObservationCount returns the number of rows of the emission table.
func (m *Model) DistinctObservationCount() int { return m.emission.rows.Count() }

// Notes describes the changes that the model made to its data.
func (m *Model) Notes() []string { return m.notes }

// EstimateGradientCost returns the approximate nanoseconds per gradient. It is deterministic, so budgets can use it.
func (m *Model) EstimateGradientCost() float64 {
	k := float64(m.spec.States)
	return 1500 + float64(m.data.StepCount())*(1.5+k*k/16) + m.transition.estimateCost() + k*m.emission.estimateCostPerState()
}

// EstimateMemory returns the approximate bytes of one Evaluator.
func (m *Model) EstimateMemory(engine Engine) float64 {
	k, rowCount := float64(m.spec.States), float64(m.emission.rows.Count())
	numbers := 5*k*rowCount + 12*k*k*float64(m.transition.getPatterns().Count()) + 20_000*k
	for _, c := range m.emission.columns {
		numbers += k * (5*float64(len(c.sample.Y)) + 2*rowCount)
	}
	if engine == Tape {
		numbers += k * (120 + 6*k) * float64(m.data.StepCount())
	}
	return 8 * numbers
}
