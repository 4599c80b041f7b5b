package model

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/param"
)

// inflowStepSize is the standard deviation of a proposed change in the log odds of entering one state rather than another.
const inflowStepSize = 3

// AuxiliaryMove is a sweep of Metropolis-Hastings updates that leaves the density of [Model.NewPosterior] invariant.
// A redundant state is empty, rare or a copy of any other state, and a trajectory seldom passes between these
// configurations. The updates connect them. They use the likelihood with the path summed out, so they apply
// to every family and covariate. One goroutine owns an AuxiliaryMove.
type AuxiliaryMove struct {
	evaluator *Evaluator // for its coordinates
	w         workspace
	kernel    *hmm.Kernel
	// isSortable reports that relabelling can restore the ordering. Otherwise a proposal that violates it is rejected.
	isSortable bool

	current, proposal []float64 // parameters
	logDensity        float64   // of current, as computeLogDensity defines it
	evaluationCount   int
}

// NewAuxiliaryMove returns the updates of the posterior of m.
func (m *Model) NewAuxiliaryMove() *AuxiliaryMove {
	return &AuxiliaryMove{
		evaluator: m.NewPosterior(Tape), w: m.newWorkspace(), kernel: hmm.NewKernel(m.series), proposal: make([]float64, m.layout.Size),
		isSortable: !slices.ContainsFunc(m.ordering.Groups, func(group []int) bool {
			return slices.ContainsFunc(group, func(k int) bool { return m.posteriorClasses[k] != m.posteriorClasses[group[0]] })
		}),
	}
}

// Update replaces the coordinates x in place, and returns the number of likelihood evaluations.
//
// After shiftInflow, the updates choose their states uniformly. They therefore commute with
// relabelling, so it is exact to ignore the ordering during the sweep and sort the states after it.
func (a *AuxiliaryMove) Update(x []float64, rng *rand.Rand) int {
	m, k := a.w.Model, a.w.spec.States
	a.current, a.evaluationCount = a.evaluator.Constrain(x), 0
	a.logDensity = a.computeLogDensity(a.current)
	for range k - 1 {
		a.shiftInflow(rng.IntN(k-1), rng)
	}
	for range k {
		a.redrawFromPrior(EmissionComponent, rng.IntN(k), rng)
		a.redrawFromPrior(TransitionComponent, rng.IntN(k), rng)
		a.redrawFromPrior(EmissionComponent, rng.IntN(k), rng)
		a.swapEmissions(rng.IntN(k), rng.IntN(k), rng)
	}
	if m.ordering.Block != nil && a.isSortable {
		a.current = m.Canonicalise(a.current)
	}
	copy(x, a.evaluator.Unconstrain(a.current, 1e-300))
	return a.evaluationCount
}

// computeLogDensity returns the log-likelihood plus the conditional log priors. Each proposal accounts for the other priors.
func (a *AuxiliaryMove) computeLogDensity(parameters []float64) float64 {
	w := &a.w
	a.evaluationCount++
	w.loadParameters(parameters)
	logDensity := a.kernel.LogLikelihood(w.recordTables().Values(&w.tape))
	for _, b := range w.layout.Blocks {
		if b.ConditionalPrior != nil {
			logDensity += w.tape.Scalar(w.tape.Sum(b.ConditionalPrior(&w.tape, w.blocks)))
		}
	}
	return logDensity
}

// tryProposal accepts or rejects the proposal. logRatio is the log of its prior ratio times its Hastings ratio.
func (a *AuxiliaryMove) tryProposal(logRatio float64, rng *rand.Rand) {
	for _, group := range a.w.ordering.Groups {
		if values := a.w.ordering.Block.Slice(a.proposal); !a.isSortable && !slices.Equal(group, sortByKey(group, values)) {
			return
		}
	}
	if logDensity := a.computeLogDensity(a.proposal); math.Log(rng.Float64()) < logDensity-a.logDensity+logRatio {
		a.current, a.proposal, a.logDensity = a.proposal, a.current, logDensity
	}
}

// redrawFromPrior proposes a component's parameters of one state from their prior. An empty state accepts any value.
func (a *AuxiliaryMove) redrawFromPrior(component param.Component, state int, rng *rand.Rand) {
	copy(a.proposal, a.current)
	for _, b := range a.w.layout.Blocks {
		if b.Component == component {
			b.DrawFromPrior(a.proposal, state, rng)
		}
	}
	a.tryProposal(0, rng)
}

// swapEmissions proposes that two exchangeable states swap their emission parameters and keep their
// transitions. In ordered coordinates, that is how one state passes through another.
func (a *AuxiliaryMove) swapEmissions(first, second int, rng *rand.Rand) {
	if first == second || a.w.posteriorClasses[first] != a.w.posteriorClasses[second] {
		return
	}
	copy(a.proposal, a.current)
	for _, b := range a.w.layout.Blocks {
		for values := b.Slice(a.proposal); b.Component == EmissionComponent && len(values) > 0; values = values[a.w.spec.States:] {
			values[first], values[second] = values[second], values[first]
		}
	}
	a.tryProposal(0, rng)
}

// shiftInflow proposes to move probability between the transitions into state and those into state+1. If one copies the other, this can empty it.
func (a *AuxiliaryMove) shiftInflow(state int, rng *rand.Rand) {
	copy(a.proposal, a.current)
	factor, logRatio := math.Exp(inflowStepSize*rng.NormFloat64()), 0.0
	for _, b := range a.w.layout.Blocks {
		if b.Component == TransitionComponent && b.Support == Simplex {
			logRatio += b.ShiftOdds(a.proposal, state, state+1, factor)
		}
	}
	a.tryProposal(logRatio, rng)
}
