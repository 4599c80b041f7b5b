package model

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/dataset"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
	"github.com/hmmc-dev/hmmc/message"
)

// transitionComponent is the distribution of a state given the preceding ones.
type transitionComponent interface {
	component
	// bindData returns a copy for m.data.
	bindData(m *Model, options bindOptions) (transitionComponent, error)
	// getPatterns returns the index of each step's transition matrix.
	getPatterns() dataset.Codes
	// declareDerivedBlocks adds stationary and dwell to m.layout, and recordDerived computes them.
	declareDerivedBlocks(m *Model) error
	recordDerived(w *workspace)
	recordStationary(w *workspace) ad.Var
	// completeConstraints fixes the entries that the user's constraints leave unidentified, and sets the default priors that depend on them.
	completeConstraints(m *Model) error
	// declareAliases sets the Alias of each derived or dependent parameter.
	declareAliases(m *Model)
	// validateIrreducible returns an error unless the chain at parameters has a stationary distribution with full support.
	validateIrreducible(parameters []float64) error
	// randomise sets starting values whose self-transition probabilities exceed selfTransition.
	randomise(parameters []float64, selfTransition float64, rng *rand.Rand)
	hasStructuralZero() bool
	estimateCost() float64
}

// markovTransition is a first-order chain in equal steps. With covariates, each row of A is a multinomial logit.
type markovTransition struct {
	stateCount           int
	a, stationary, dwell *param.Block
	predictor            linearPredictor
}

func (c markovTransition) bindData(m *Model, options bindOptions) (_ transitionComponent, err error) {
	if c.predictor.matrix, err = m.encoding.Encode(m.data, m.spec.TransitionOn, options.fitEncoding, options.isObserved); err != nil {
		return nil, message.Errorf("{Spec.TransitionOn}: %w", err)
	}
	return &c, nil
}

func (c *markovTransition) getPatterns() dataset.Codes { return c.predictor.matrix.Patterns }

func (c *markovTransition) declareBlocks(m *Model) error {
	k, axes := m.spec.States, m.newAxes(param.StateAxis, param.DestinationAxis)
	c.stateCount, c.a = k, &param.Block{
		Name: "A", Support: Simplex, Prior: "dirichlet(1)", Axes: axes, Component: TransitionComponent,
		LogOdds: param.NewLogOddsTransform(float64(m.data.StepCount()) / float64(k)),
	}
	err := m.layout.Add(c.a, "")
	for e := range c.a.Fixed {
		if from, to := e%k, e/k; m.spec.Transitions == Forward && to != from && to != from+1 {
			c.a.Fixed[e] = 0
		}
	}
	return cmp.Or(err, c.predictor.declareCoefficients(m.layout, param.Block{Name: "eta", Axes: axes, Component: TransitionComponent}, 1, ""))
}

func (c *markovTransition) declareDerivedBlocks(m *Model) error {
	axes := m.newAxes(param.StateAxis)
	c.stationary = &param.Block{Name: "stationary", Support: Probability, Axes: axes, Component: TransitionComponent, Derived: true}
	c.dwell = &param.Block{Name: "dwell", Support: Positive, LowerBound: 1, Axes: axes, Component: TransitionComponent, Derived: true, HeavyTailed: true}
	return cmp.Or(m.layout.Add(c.stationary, ""), m.layout.Add(c.dwell, ""))
}

// completeConstraints fixes at 0 the coefficients of each row's reference transition and of its structural zeros.
func (c *markovTransition) completeConstraints(m *Model) error {
	for from := range c.stateCount {
		row := c.a.SelectEntries(from)
		c.setDefaultPrior(row, from)
		possible := slices.DeleteFunc(slices.Clone(row), func(e int) bool { return c.a.Fixed[e] == 0 })
		reference := possible[max(slices.Index(possible, row[from]), 0)]
		for _, b := range c.predictor.coefficients {
			for _, e := range row {
				if e == reference || c.a.Fixed[e] == 0 {
					b.Fixed[e] = 0
				}
			}
		}
	}
	if m.spec.Initial == Stationary {
		return c.validateIrreducible(c.newGenericParameters(m))
	}
	return nil
}

// exitConcentration is the total concentration of a row's free off-diagonal entries, if there are several.
// A larger total lowers the coverage of the intervals of dwell, and a smaller one that of rare transitions.
const exitConcentration = 0.75

// setDefaultPrior divides exitConcentration among the free off-diagonal entries of a row of A; a flat Dirichlet would add
// K-1 departures to the data, and shorten the dwell time. A row with one such entry, or with a fixed diagonal, stays flat.
func (c *markovTransition) setDefaultPrior(row []int, from int) {
	exits := slices.Delete(slices.Clone(row), from, from+1)
	freeCount := floats.Sum(numeric.Map(exits, func(e int) float64 { return numeric.Indicator(c.a.IsFree(e)) }))
	for _, e := range exits {
		if freeCount > 1 && c.a.IsFree(row[from]) {
			c.a.SetDefaultConcentration(e, exitConcentration/freeCount)
		}
	}
}

// newGenericParameters returns parameters in which A has no zeros but the structural ones.
func (c *markovTransition) newGenericParameters(m *Model) []float64 {
	parameters := make([]float64, m.layout.Size)
	copy(c.a.Slice(parameters), c.a.Fixed)
	c.a.NormaliseCounts(parameters, func(int) float64 { return 1 })
	return parameters
}

func (c *markovTransition) validateIrreducible(parameters []float64) error {
	if from, to, found := hmm.FindUnreachable(c.a.Slice(parameters), c.stateCount); found {
		return fmt.Errorf("a stationary initial distribution needs every state to be reachable from every other, but A never leads from state %d to state %d; give pi or estimate it", from+1, to+1)
	}
	return nil
}

// declareAliases uses log(dwell[k] - 1) = logit(A[k,k]). The stationary distribution
// is 0 at transient states, and depends only on the rows of the recurrent ones.
func (c *markovTransition) declareAliases(m *Model) {
	k, pi := c.stateCount, make([]float64, c.stateCount)
	unique := hmm.SolveStationary(pi, c.a.Slice(c.newGenericParameters(m)))
	var recurrent []int
	varies := false
	for i, p := range pi {
		if unique && p > 0 {
			recurrent, varies = append(recurrent, i), varies || slices.ContainsFunc(c.a.SelectEntries(i), c.a.IsFree)
		}
	}
	source := c.stationary
	if m.initial.pi.Dependent {
		source = m.initial.pi
	}
	for i := range k {
		alias := param.Alias{Index: source.Offset + i, Sign: 1}
		if !varies || len(recurrent) < 2 || !slices.Contains(recurrent, i) {
			alias = param.Alias{}
		} else if len(recurrent) == 2 && i == recurrent[1] {
			alias = param.Alias{Index: source.Offset + recurrent[0], Sign: -1}
		}
		m.parameters[source.Offset+i].Alias, m.parameters[c.stationary.Offset+i].Alias = alias, alias
		m.parameters[c.dwell.Offset+i].Alias = m.parameters[c.a.Offset+i*k+i].Alias
	}
}

func (c *markovTransition) recordStationary(w *workspace) ad.Var {
	return hmm.RecordStationary(&w.tape, w.blocks[c.a.ID], c.stateCount)
}

// recordDerived records the stationary distribution, which is NaN unless it is unique, and dwell[k] = 1 / sum(A[k,j], j != k).
func (c *markovTransition) recordDerived(w *workspace) {
	t, k := &w.tape, c.stateCount
	stationary := w.blocks[w.initial.pi.ID]
	if !w.initial.pi.Dependent {
		stationary = c.recordStationary(w)
	}
	if slices.Max(t.Value(stationary)) == 0 {
		stationary = t.Affine(stationary, 1, math.NaN())
	}
	w.parts = w.parts[:0]
	for i := range k {
		isExit := t.NewScratch(k * k)
		clear(isExit)
		for j := range k {
			isExit[j*k+i] = numeric.Indicator(j != i)
		}
		w.parts = append(w.parts, t.Dot(isExit, w.blocks[c.a.ID]))
	}
	w.blocks[c.stationary.ID] = stationary
	w.blocks[c.dwell.ID] = t.Map(t.Concat(w.parts...), func(p float64) (float64, float64) { return 1 / p, -1 / (p * p) })
}

func (c *markovTransition) recordTable(w *workspace) ad.Var {
	t := &w.tape
	logA := t.Log(w.blocks[c.a.ID])
	if len(c.predictor.coefficients) == 0 {
		return logA
	}
	w.parts = w.parts[:0]
	for e := range logA.Len() {
		w.parts = append(w.parts, c.predictor.recordLinear(w, logA.At(e), e, false))
	}
	logs, _ := t.LogSoftmax(t.Concat(w.parts...), c.stateCount)
	return logs
}

func (c *markovTransition) maximise(_ *workspace, parameters, counts []float64) stepQuality {
	patternCount := c.getPatterns().Count()
	c.a.NormaliseCounts(parameters, func(e int) float64 { return floats.Sum(counts[e*patternCount:][:patternCount]) })
	if len(c.predictor.coefficients) > 0 {
		return approximateStep
	}
	return exactStep
}

func (c *markovTransition) randomise(parameters []float64, selfTransition float64, rng *rand.Rand) {
	k := c.stateCount
	weights := make([]float64, k*k)
	for e := range weights {
		weights[e] = rng.ExpFloat64()*(1-selfTransition)/float64(k) + selfTransition*numeric.Indicator(e%k == e/k)
	}
	c.a.NormaliseCounts(parameters, func(e int) float64 { return weights[e] })
}

func (c *markovTransition) hasStructuralZero() bool { return slices.Contains(c.a.Fixed, 0) }

func (c *markovTransition) estimateCost() float64 {
	return float64(c.stateCount*c.stateCount) * float64(c.predictor.matrix.Size()+5*c.getPatterns().Count())
}

// HasStructuralZero reports whether any initial or transition probability is fixed at 0.
func (m *Model) HasStructuralZero() bool {
	return slices.Contains(m.initial.pi.Fixed, 0) || m.transition.hasStructuralZero()
}
