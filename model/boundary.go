package model

import (
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/param"
)

// ProjectToInterior returns parameters with every free probability and rate at least margin from its boundary.
func (m *Model) ProjectToInterior(parameters []float64, margin float64) []float64 {
	e := m.newEvaluator(m.unordered, Tape)
	return e.Constrain(e.Unconstrain(parameters, margin))
}

// ProjectToBoundary sets a probability or rate within 1e-3 of a bound to that bound if the log-likelihood
// decreases by at most about 1e-7. It also reports which parameters are on a boundary, including infinity.
func (m *Model) ProjectToBoundary(parameters []float64) (projected []float64, onBoundary []bool) {
	in := m.NewInstance(parameters)
	reference := in.kernel.LogLikelihood(in.tables)
	projected, onBoundary = slices.Clone(in.ParameterValues), make([]bool, m.layout.Size)
	tryValue := func(b *param.Block, entry int, value float64) bool {
		trial := slices.Clone(projected)
		for e := range b.Size() {
			if e == entry || b.Shared {
				b.Slice(trial)[e] = value
			}
		}
		if b.Support == Simplex {
			unnormalised := slices.Clone(b.Slice(trial))
			b.NormaliseCounts(trial, func(e int) float64 { return unnormalised[e] })
		}
		in.SetParameters(trial)
		return in.kernel.LogLikelihood(in.tables) >= reference-1e-7-1e-13*math.Abs(reference)
	}
	const small, large = 1e-3, 1e3
	for _, b := range m.layout.Filter(func(b *param.Block) bool { return !b.Derived && !b.Dependent }) {
		for e := range b.Size() {
			switch v := b.Slice(projected)[e]; {
			case !b.IsFree(e):
			case v < small && (b.Support == Probability || b.Support == Simplex || b.AllowsZero) && tryValue(b, e, 0),
				v > 1-small && b.Support == Probability && tryValue(b, e, 1):
				copy(projected, in.ParameterValues)
			case v > large && b.Support == Positive && b != m.emission.columns[b.Column].familyBlocks[0]:
				onBoundary[b.Offset+e] = tryValue(b, e, v*large)
			}
		}
	}
	for i, p := range m.parameters {
		onBoundary[i] = onBoundary[i] || p.IsOnBoundary(projected[i])
	}
	return projected, onBoundary
}

// UnconstrainOptimum is Unconstrain, but ignores margin if that lowers the density. Where a covariate separates
// the transitions, a large coefficient offsets a probability far below any margin.
func (e *Evaluator) UnconstrainOptimum(parameters []float64, margin float64) []float64 {
	x := e.Unconstrain(parameters, margin)
	if len(e.w.spec.TransitionOn) == 0 {
		return x
	}
	exact, gradient := e.Unconstrain(parameters, 1e-300), make([]float64, len(x))
	if e.LogDensity(exact, gradient) > e.LogDensity(x, gradient)+0.01 {
		return exact
	}
	return x
}
