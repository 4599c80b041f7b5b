package model

import (
	"errors"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/family"
	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// censoredRange is the event Y <= cutPoint if isLeft, and otherwise Y > cutPoint.
type censoredRange struct {
	isLeft   bool
	cutPoint float64
}

func newCensoredRange(column Column, t int, f Family) censoredRange {
	censoring := column.CensoringAt(t)
	return censoredRange{censoring.IsLeft(), censoring.ComputeCutPoint(column.Values[t], f.Kind().IsDiscrete())}
}

func (r censoredRange) contains(y float64) bool { return y <= r.cutPoint == r.isLeft }

func (r censoredRange) computeProbability(f Family, theta []float64) float64 {
	if r.isLeft {
		return f.CDF(theta, r.cutPoint)
	}
	return family.ComputeSurvival(f, theta, r.cutPoint)
}

// chooseRepresentative returns a value in the range, which stands for it in default priors and starting values.
func (r censoredRange) chooseRepresentative(f Family) (y float64, err error) {
	switch y = r.cutPoint; {
	case f.Kind() == Angles || f.Kind() == Symbols:
		return y, errors.New("is censored, which has no meaning for the family " + f.Name())
	case !r.isLeft && f.Kind().IsDiscrete():
		y = max(math.Floor(y)+1, 0)
	case r.isLeft && f.Kind().IsDiscrete():
		y = math.Floor(y / 2)
	case r.isLeft && f.Check(-1) != nil:
		y /= 2
	}
	if f.Check(y) != nil || r.isLeft && r.cutPoint < 0 && f.Check(-1) != nil {
		return y, errors.New("is a range that the family " + f.Name() + " cannot be censored to")
	}
	return y, nil
}

// censoredObservation is a range at an index of a column's sample.
type censoredObservation struct {
	censoredRange
	index int
}

// recordCensoring replaces the log density of each censored observation by the log probability of its range.
// The partial derivatives are central differences, since a family provides only the value of its CDF.
func (c *observedColumn) recordCensoring(w *workspace, logDensity ad.Var) ad.Var {
	t := &w.tape
	out, values := t.NewVar(logDensity.Len())
	isExact := t.NewPartials(out, logDensity)
	for i, v := range t.Value(logDensity) {
		values[i], isExact[i] = v, 1
	}
	theta := t.NewScratch(len(w.theta) + int(numeric.Indicator(c.family.Kind() == Successes)))
	evaluate := func(o censoredObservation) float64 { return math.Log(o.computeProbability(c.family, theta)) }
	for j, b := range c.familyBlocks {
		partials := t.NewPartials(out, w.theta[j])
		clear(partials)
		for _, o := range c.censored {
			theta[len(theta)-1] = c.sample.Trials[o.index]
			for i, v := range w.theta {
				theta[i] = t.Value(v)[o.index*ad.BroadcastStride(t.Value(v))]
			}
			if j == 0 {
				values[o.index], isExact[o.index] = evaluate(o), 0
			}
			centre, step := theta[j], 1e-6*b.Scale
			switch b.Support {
			case Positive:
				step = 1e-5 * centre
			case Probability:
				step = 1e-5 * min(centre, 1-centre)
			}
			theta[j] = centre + step
			upper := evaluate(o)
			theta[j] = centre - step
			if derivative := (upper - evaluate(o)) / (2 * step); numeric.IsFinite(derivative) {
				partials[o.index] = derivative
			}
		}
	}
	return out
}

// ComputeCDFBounds returns P(Y < y) and P(Y <= y) for the observation y of column c at step t, in state k.
// For a censored observation they are the probabilities below and up to its range.
func (in *Instance) ComputeCDFBounds(c, k, t int) (lower, upper float64) {
	column, f, theta := in.w.data.Columns[c], in.w.emission.families[c], in.Theta(c, k, t)
	if r := newCensoredRange(column, t, f); column.CensoringAt(t) != Exact && r.isLeft {
		return 0, f.CDF(theta, r.cutPoint)
	} else if column.CensoringAt(t) != Exact {
		return f.CDF(theta, r.cutPoint), 1
	}
	y := column.Values[t]
	if upper = f.CDF(theta, y); f.Kind().IsDiscrete() || y == 0 && family.HasPointMass(f) {
		return f.CDF(theta, y-1), upper
	}
	return upper, upper
}

// applyCensoring censors simulated as observed is censored. A step keeps its own limit, and every
// step gets the first left and the first right limit, unless an exact observation lies in that range.
func applyCensoring(simulated *Column, observed Column, f Family) {
	var commonSteps []int
	for _, isLeft := range []bool{true, false} {
		first := slices.IndexFunc(observed.Censoring, func(c Censoring) bool { return c != Exact && c.IsLeft() == isLeft })
		for t := 0; first >= 0 && t < len(observed.Values); t++ {
			if y := observed.Values[t]; !math.IsNaN(y) && observed.Censoring[t] == Exact && newCensoredRange(observed, first, f).contains(y) {
				first = -1
			}
		}
		if first >= 0 {
			commonSteps = append(commonSteps, first)
		}
	}
	simulated.Censoring = make([]Censoring, len(simulated.Values))
	for t, y := range simulated.Values {
		for _, source := range append(commonSteps, t) {
			if !math.IsNaN(y) && observed.CensoringAt(source) != Exact && newCensoredRange(observed, source, f).contains(y) {
				simulated.Values[t], simulated.Censoring[t] = observed.Values[source], observed.Censoring[source]
			}
		}
	}
}

func isCensored(c Censoring) bool { return c != Exact }
