package sampler

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

const (
	minWindowEnd     = 12   // iterations before the first estimate of the metric
	maxWindowLength  = 2000 // maximum number of draws per estimate
	restartThreshold = 0.3  // change in the metric's mean log scale above which the step size search restarts
	// A target is nearly Gaussian below maxUnexplainedVariance, the value for the log of a gamma(6) variate.
	maxUnexplainedVariance = 0.08
)

// Warmup is a chain that adapts its metric and step size. Its draws are not distributed as the target.
type Warmup struct {
	chain      *Chain
	base       Gaussian // the initial metric, towards which every estimate is shrunk
	averaging  dualAveraging
	stepLimit  float64
	iteration  int
	windowEnds []int // the remaining iterations at which the metric is estimated

	// The latest draws, centred on their nearest mode, and their gradients, whitened by base.
	positions, gradients []float64
}

// NewWarmup starts a chain at a point inside the target's support.
func NewWarmup(target Target, start []float64, rng *rand.Rand, settings Settings) (*Warmup, error) {
	settings, err := settings.resolve(target.Dim())
	if err != nil {
		return nil, err
	}
	first, err := newInitialPoint(target, start)
	if err != nil {
		return nil, err
	}
	var inverseMetric Gaussian
	if len(settings.Modes) > 0 {
		inverseMetric = findHighestWeightMode(settings.Modes).Gaussian
	} else {
		inverseMetric = newIsotropicGaussian(start, 1)
	}
	chain := newChain(target, first, rng, settings, inverseMetric)
	chain.searchStepSize(maxStepSize)
	return newWarmup(chain, maxStepSize), nil
}

func newWarmup(chain *Chain, stepLimit float64) *Warmup {
	w := &Warmup{chain: chain, base: chain.metric.inverseMetric, stepLimit: stepLimit, averaging: newDualAveraging(chain.coefficients.stepSize)}
	// Adaptation windows double in length; the last fifth of the iterations adapts only the step size.
	for end := chain.settings.WarmupIterations - chain.settings.WarmupIterations/5; end >= minWindowEnd; end /= 2 {
		w.windowEnds = append(w.windowEnds, end)
	}
	slices.Reverse(w.windowEnds)
	return w
}

// RemainingIterations returns the number of planned iterations that have not run.
func (w *Warmup) RemainingIterations() int {
	return max(w.chain.settings.WarmupIterations-w.iteration, 0)
}

// Step runs one iteration and updates the adaptation.
func (w *Warmup) Step() Info {
	c := w.chain
	info := c.Step()
	w.iteration++
	c.setStepSize(w.averaging.update(c.settings.TargetAccept-info.AcceptStat, w.stepLimit))
	if len(w.windowEnds) > 0 && !c.isCancelled() {
		w.storeDraw()
		if w.iteration == w.windowEnds[0] {
			w.updateMetric()
			w.windowEnds = w.windowEnds[1:]
		}
	}
	return info
}

// Finish ends adaptation, normally when no iterations remain. The Warmup must not be used again.
func (w *Warmup) Finish() *Chain {
	chain := w.chain
	chain.setStepSize(math.Exp(w.averaging.meanLogStepSize))
	*w = Warmup{}
	return chain
}

// storeDraw appends the current draw, centred on its nearest mode so that the metric excludes between-mode variance.
func (w *Warmup) storeDraw() {
	c := w.chain
	x := c.scratch
	if modes := c.settings.Modes; len(modes) > 1 {
		floats.SubTo(x, c.Position(), modes[findNearestMode(modes, c.Position(), x, c.settings.Periodic)].mean)
		floats.Add(x, w.base.mean)
	} else {
		copy(x, c.Position())
	}
	w.base.whiten(x, x)
	w.positions = append(w.positions, x...)
	copy(x, c.current.gradient)
	w.base.whitenGradient(x)
	w.gradients = append(w.gradients, x...)
	if len(w.positions) > maxWindowLength*len(x) {
		w.positions, w.gradients = w.positions[len(x):], w.gradients[len(x):]
	}
}

// updateMetric estimates the metric from all but the first quarter of the iterations so far.
func (w *Warmup) updateMetric() {
	c, dim := w.chain, w.base.Dim()
	count := min(w.iteration-w.iteration/4, maxWindowLength)
	window := func(values []float64) *mat.Dense {
		return mat.NewDense(count, dim, slices.Clone(values[len(values)-count*dim:]))
	}
	inverseMetric, unexplained := estimateMetric(w.base, window(w.positions), window(w.gradients))
	var change float64
	for i := 0; i < dim*dim; i += dim + 1 {
		change += math.Abs(math.Log(inverseMetric.factor.Data[i]/c.metric.inverseMetric.factor.Data[i])) / float64(dim)
	}
	c.nearGaussian = unexplained < maxUnexplainedVariance
	c.setMetric(inverseMetric)
	c.setStepSize(math.Exp(w.averaging.meanLogStepSize))
	if change > restartThreshold {
		c.searchStepSize(w.stepLimit)
	}
	w.averaging = newDualAveraging(c.coefficients.stepSize)
}
