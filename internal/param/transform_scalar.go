package param

import (
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// scalarTransform has one coordinate for each free entry. Within an ordered group,
// each coordinate after the first is the logarithm of the increment.
type scalarTransform struct {
	*Block
	entries     []int   // by coordinate, the ordered groups first
	groupSizes  []int   // of the ordered groups
	sourceIndex []int32 // by entry: an index into the coordinates followed by fixedValues; nil for the identity
	fixedValues []float64
	logConstant float64
}

func newScalarTransform(b *Block, orderedGroups [][]int) *scalarTransform {
	s := &scalarTransform{Block: b, entries: slices.Concat(orderedGroups...), sourceIndex: make([]int32, b.Size())}
	for _, group := range orderedGroups {
		s.groupSizes = append(s.groupSizes, len(group))
		s.logConstant -= computeLogOrderProbability(numeric.Map(group, func(k int) prior { return b.priors[k] }), b.Definition)
	}
	ordered := s.entries
	for e := range b.Size() {
		if b.IsFree(e) && !slices.Contains(ordered, e) && (!b.Shared || e == 0) {
			s.entries = append(s.entries, e)
		}
	}
	for i, e := range s.entries {
		if s.sourceIndex[e] = int32(i); b.Prior != "" || b.Support == Circle {
			s.logConstant += b.priors[e].logConstant
		}
		if b.Support == Real {
			s.logConstant += math.Log(b.Scale)
		}
	}
	for e, x := range b.Fixed {
		if !b.IsFree(e) {
			s.sourceIndex[e], s.fixedValues = int32(len(s.entries)+len(s.fixedValues)), append(s.fixedValues, x)
		}
	}
	if len(s.entries) == b.Size() && slices.IsSorted(s.entries) {
		s.sourceIndex = nil
	}
	return s
}

func (s *scalarTransform) dimension() int { return len(s.entries) }

func (s *scalarTransform) constrain(t *ad.Tape, x ad.Var, terms *PriorTerms) ad.Var {
	if len(s.entries) == 0 {
		return t.Input(s.Fixed...)
	}
	if s.Support == Positive {
		terms.addJacobian(x)
		x = t.Exp(x)
	}
	begin := 0
	for _, size := range s.groupSizes {
		group := x.Slice(begin, begin+size)
		if s.Support != Positive {
			terms.addJacobian(group.Slice(1, size))
			group = t.Concat(group.At(0), t.Exp(group.Slice(1, size)))
		}
		if group = t.CumulativeSum(group); size < x.Len() {
			group = t.Concat(x.Slice(0, begin), group, x.Slice(begin+size, x.Len()))
		}
		x, begin = group, begin+size
	}
	switch {
	case s.Support == Real:
		x = t.Affine(x, s.Scale, s.Location)
	case s.Support == Probability:
		terms.addJacobian(t.Map(x, logLogisticJacobian))
		x = t.Map(x, Logistic)
	case s.LowerBound > 0:
		x = t.Affine(x, 1, s.LowerBound)
	}
	if terms != nil {
		logKernel, values := t.NewVar(x.Len())
		partials := t.NewPartials(logKernel, x)
		for i, v := range t.Value(x) {
			values[i], partials[i] = s.priors[s.entries[i]].logKernel(v)
		}
		terms.LogKernel, terms.LogConstant = append(terms.LogKernel, logKernel), terms.LogConstant+s.logConstant
	}
	if s.sourceIndex != nil {
		x = t.Gather(t.Concat(x, t.Input(s.fixedValues...)), s.sourceIndex)
	}
	return x
}

func (s *scalarTransform) unconstrain(x, entries []float64, margin float64) {
	largest := 0.0
	for i, e := range s.entries {
		switch x[i] = entries[e]; s.Support {
		case Real:
			x[i] = (x[i] - s.Location) / s.Scale
		case Positive:
			largest, x[i] = max(largest, x[i]), x[i]-s.LowerBound
		case Probability:
			x[i], _ = Logit(min(max(x[i], margin), 1-margin))
		}
	}
	// Only an increment of 0 is on the boundary, however small it is relative to other entries.
	logIncrement := func(increment, scale float64) float64 {
		return math.Log(min(numeric.PositiveOr(increment, margin*scale), 1e100))
	}
	rest := x
	for _, size := range s.groupSizes {
		slices.Sort(rest[:size])
		for i := size - 1; i > 0; i-- {
			if increment := rest[i] - rest[i-1]; s.Support == Positive {
				rest[i] = max(increment, margin*rest[i])
			} else {
				rest[i] = logIncrement(increment, 1)
			}
		}
		rest = rest[size:]
	}
	scale := min(numeric.PositiveOr(largest, 1), 1)
	for i := 0; s.Support == Positive && i < len(x); i++ {
		if x[i] = logIncrement(x[i], scale); s.AllowsZero {
			x[i] = max(x[i], math.Log(margin*scale))
		}
	}
}

// Logit returns log(p / (1-p)) and its derivative.
func Logit(p float64) (value, derivative float64) { return math.Log(p / (1 - p)), 1 / (p * (1 - p)) }

// Logistic returns the inverse of Logit and its derivative.
func Logistic(x float64) (p, derivative float64) {
	p = 1 / (1 + math.Exp(-x))
	return p, p / (1 + math.Exp(x))
}

// logLogisticJacobian returns log(p (1-p)) at p = Logistic(x), and its derivative.
func logLogisticJacobian(x float64) (value, derivative float64) {
	return -math.Abs(x) - 2*math.Log1p(math.Exp(-math.Abs(x))), -math.Tanh(x / 2)
}
