package param

import (
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// minFreeProbability is added to each free transition probability of the posterior. Under a small
// concentration one could otherwise underflow to 0, where its logarithm has no derivative.
const minFreeProbability = 1e-200

// simplexTransform is the additive log-ratio transform of each distribution's free entries. The reference
// is the diagonal entry if that is free, and otherwise the first. The Jacobian is the product of the probabilities.
type simplexTransform struct {
	distributionSize    int
	logOdds             LogOddsTransform
	entries, references []int     // by coordinate
	tailCoefficients    []float64 // by coordinate, of logOdds
	logitIndex          []int32   // by entry: an index into the coordinates followed by 0 and -Inf
	mass, offset        []float64 // by entry: value = mass*softmax + offset; mass is nil if every offset is 0
	exponent, isFree    []float64 // by entry: its exponent in the prior and in the Jacobian
	logConstant         float64
}

func newSimplexTransform(b *Block, useLogOdds bool) *simplexTransform {
	n := b.Size()
	s := &simplexTransform{distributionSize: n / b.DistributionCount(), mass: make([]float64, n), exponent: make([]float64, n), isFree: make([]float64, n)}
	if useLogOdds {
		s.logOdds = b.LogOdds
	}
	var references []int
	for i := range b.DistributionCount() {
		entries, mass := b.listFreeEntries(i)
		if len(entries) == 0 {
			references = append(references, i) // the softmax is multiplied by 0, but must be finite
			continue
		}
		reference, total := entries[max(slices.IndexFunc(entries, func(e int) bool { return b.GetIndex(e, DestinationAxis) == i }), 0)], 0.0
		references = append(references, reference)
		for _, e := range entries {
			s.mass[e], s.exponent[e], s.isFree[e] = mass, b.concentration[e]-1, 1
			total += b.concentration[e]
			s.logConstant -= numeric.LogGamma(b.concentration[e])
			if e != reference {
				s.entries, s.references = append(s.entries, e), append(s.references, reference)
				s.tailCoefficients = append(s.tailCoefficients, computeTailCoefficient(b.concentration[e]))
			}
		}
		s.logConstant += numeric.LogGamma(total)
	}
	s.logitIndex = slices.Repeat([]int32{int32(len(s.entries) + 1)}, n)
	for _, e := range references {
		s.logitIndex[e] = int32(len(s.entries))
	}
	for i, e := range s.entries {
		s.logitIndex[e] = int32(i)
	}
	if s.offset = numeric.Map(b.Fixed, func(p float64) float64 { return numeric.PositiveOr(p, 0) }); slices.Max(s.offset) == 0 {
		s.mass = nil
	}
	return s
}

func (s *simplexTransform) dimension() int { return len(s.entries) }

func (s *simplexTransform) constrain(t *ad.Tape, x ad.Var, terms *PriorTerms) ad.Var {
	if len(s.entries) == 0 {
		return t.Input(s.offset...)
	}
	if s.logOdds > 0 {
		var logJacobian ad.Var
		x, logJacobian = s.logOdds.record(t, x, s.tailCoefficients)
		terms.addJacobian(logJacobian)
	}
	logs, probabilities := t.LogSoftmax(t.Gather(t.Concat(x, t.Input(0, math.Inf(-1))), s.logitIndex), s.distributionSize)
	if terms != nil {
		terms.LogKernel, terms.LogConstant = append(terms.LogKernel, t.Dot(s.exponent, logs)), terms.LogConstant+s.logConstant
		terms.addJacobian(t.Dot(s.isFree, logs))
	}
	entries := t.Input(probabilities...)
	for e, values := 0, t.Value(entries); s.logOdds > 0 && e < len(values); e++ {
		values[e] += minFreeProbability * s.isFree[e]
	}
	t.SetPartials(entries, logs, probabilities)
	if s.mass != nil {
		entries = t.Add(t.Mul(entries, t.Input(s.mass...)), t.Input(s.offset...))
	}
	return entries
}

func (s *simplexTransform) unconstrain(x, entries []float64, margin float64) {
	for i, e := range s.entries {
		if x[i] = math.Log(max(entries[e], margin) / max(entries[s.references[i]], margin)); s.logOdds > 0 {
			x[i] = s.logOdds.invert(x[i], s.tailCoefficients[i])
		}
	}
}
