package sampler

import "math"

const (
	minStepSize = 1e-12
	// Three steps of maxStepSize just exceed half the period of a standard Gaussian. Longer steps would only
	// reflect the draw about the mean, which leaves the tails unexplored.
	maxStepSize = 1.1

	// With Stan's gamma of 0.05 the iterates vary so much that a short warm-up ends with too small a step size.
	averagingGamma = 0.25
	averagingKappa = 0.75
	averagingT0    = 10
)

// dualAveraging adapts the log step size to a target mean acceptance statistic (Hoffman and Gelman 2014).
type dualAveraging struct {
	mu              float64
	iteration       float64
	errorSum        float64 // sum of TargetAccept - AcceptStat
	meanLogStepSize float64
}

func newDualAveraging(stepSize float64) dualAveraging {
	return dualAveraging{mu: math.Log(stepSize), meanLogStepSize: math.Log(stepSize)}
}

// update returns the next step size to try, at most limit.
func (d *dualAveraging) update(acceptanceError, limit float64) float64 {
	d.iteration++
	d.errorSum += acceptanceError
	logStep := d.mu - math.Sqrt(d.iteration)/averagingGamma*d.errorSum/(d.iteration+averagingT0)
	logStep = max(min(logStep, math.Log(limit)), math.Log(minStepSize))
	d.meanLogStepSize += (logStep - d.meanLogStepSize) * math.Pow(d.iteration, -averagingKappa)
	return math.Exp(logStep)
}

// searchStepSize halves the step size, starting at limit, until one leapfrog step has acceptance probability above 1/2.
func (c *Chain) searchStepSize(limit float64) {
	c.resampleMomentum()
	for c.setStepSize(limit); c.coefficients.stepSize > 2*minStepSize && !c.isCancelled(); c.setStepSize(c.coefficients.stepSize / 2) {
		c.candidate.copyFrom(c.current)
		c.leapfrog(c.candidate, c.coefficients)
		if c.candidate.energy-c.current.energy < math.Ln2 {
			return
		}
	}
}
