package sampler

import (
	"math"
	"math/rand/v2"
)

// Chain is a Markov chain with a fixed metric and step size, as returned by [Warmup.Finish].
type Chain struct {
	target       Target
	generator    GeneratedQuantities // nil if target does not implement it
	rng          *rand.Rand
	settings     Settings
	metric       metric
	coefficients leapfrogCoefficients
	// nearGaussian selects the integrator and the U-turn test. Either choice is exact for any target.
	nearGaussian  bool
	jumpWeights   []float64
	gradientCount int

	current              *phasePoint
	candidate            *phasePoint
	ends                 [2]*phasePoint // the trajectory's forward and backward ends
	stepStart, stepCheck *phasePoint    // the workspace of integrateAdaptively
	tree                 tree
	scratch              []float64
}

func newChain(target Target, start *phasePoint, rng *rand.Rand, settings Settings, inverseMetric Gaussian) *Chain {
	dim, quantityCount := target.Dim(), 0
	generator, ok := target.(GeneratedQuantities)
	if ok {
		quantityCount = generator.QuantityCount()
	}
	c := &Chain{
		target: target, generator: generator, rng: rng, settings: settings,
		nearGaussian: len(settings.Modes) > 0, jumpWeights: computeJumpWeights(settings.Modes), gradientCount: 1,
		current: newPhasePoint(dim, quantityCount), candidate: newPhasePoint(dim, quantityCount),
		ends:      [2]*phasePoint{newPhasePoint(dim, 0), newPhasePoint(dim, 0)},
		stepStart: newPhasePoint(dim, 0), stepCheck: newPhasePoint(dim, 0),
		tree: newTree(dim, settings.MaxDepth), scratch: newPaddedVector(dim),
	}
	c.current.copyFrom(start)
	c.storeQuantities(c.current)
	c.setMetric(inverseMetric)
	return c
}

// Step makes one transition: a mode jump if there are several modes, the Move if there is one, and then a trajectory. Only the Move may allocate.
func (c *Chain) Step() Info {
	info := Info{StepSize: c.coefficients.stepSize, Jumped: c.tryModeJump()}
	c.applyMove()
	c.resampleMomentum()
	if c.settings.Algorithm == HMC {
		c.runStaticHMC(&info)
	} else {
		c.runNUTS(&info)
	}
	if len(c.settings.Periodic) > 0 && len(c.settings.Modes) > 0 {
		c.unwrapToNearestMode(c.current.position) // a winding angle would inflate the estimate of the metric
	}
	info.LogDensity, info.Energy = c.current.logDensity, c.current.energy
	return info
}

func (c *Chain) applyMove() {
	if c.settings.Move == nil {
		return
	}
	copy(c.candidate.position, c.current.position)
	c.gradientCount += c.settings.Move.Update(c.candidate.position, c.rng)
	if c.evaluateTarget(c.candidate); c.candidate.isInSupport() {
		c.acceptCandidate()
	}
}

// acceptCandidate moves the chain to its candidate, which must be the point of the latest evaluation.
func (c *Chain) acceptCandidate() {
	c.storeQuantities(c.candidate)
	c.metric.toForce.apply(c.candidate.force, c.candidate.gradient)
	c.current, c.candidate = c.candidate, c.current
}

// Position returns the latest draw. It is valid until the next Step and must not be modified.
func (c *Chain) Position() []float64 { return c.current.position }

// Quantities returns the [GeneratedQuantities] at Position. They are valid until the next Step.
func (c *Chain) Quantities() []float64 { return c.current.quantities }

// GradientCount returns the number of calls of LogDensity plus the cost of the Move, including warm-up.
func (c *Chain) GradientCount() int { return c.gradientCount }

// StepSize returns the leapfrog step size, in whitened coordinates.
func (c *Chain) StepSize() float64 { return c.coefficients.stepSize }

// Retune starts a new warm-up from the chain's position and metric, with a higher targetAccept to eliminate
// divergences. The step size decreases at least as sqrt(1 - targetAccept): by half from 0.8 to 0.95. A zero
// argument means the default, as in Settings. Unless there is an error, the chain must not be used again.
func (c *Chain) Retune(targetAccept float64, iterations int) (*Warmup, error) {
	settings := c.settings
	settings.TargetAccept, settings.WarmupIterations = targetAccept, iterations
	settings, err := settings.resolve(c.target.Dim())
	if err != nil {
		return nil, err
	}
	// The rejection rate is proportional to the square of the step size.
	c.setStepSize(min(c.coefficients.stepSize*math.Sqrt((1-settings.TargetAccept)/(1-c.settings.TargetAccept)), maxStepSize))
	c.settings = settings
	return newWarmup(c, c.coefficients.stepSize), nil
}

func (c *Chain) setMetric(inverseMetric Gaussian) {
	c.metric = newMetric(inverseMetric)
	c.metric.toForce.apply(c.current.force, c.current.gradient)
}

func (c *Chain) evaluateTarget(p *phasePoint) {
	c.gradientCount++
	p.logDensity = c.target.LogDensity(p.position, p.gradient)
}

// storeQuantities copies the generated quantities of the latest evaluation to p.
func (c *Chain) storeQuantities(p *phasePoint) {
	if c.generator != nil {
		c.generator.WriteQuantities(p.quantities)
	}
}

func (c *Chain) isCancelled() bool {
	select {
	case <-c.settings.Done:
		return true
	default:
		return false
	}
}
