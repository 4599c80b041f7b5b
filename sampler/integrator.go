package sampler

import (
	"errors"
	"fmt"
	"math"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// maxEnergyError is the increase in the Hamiltonian above which a trajectory is divergent.
const maxEnergyError = 1000

// phasePoint is a state of the Hamiltonian system. Momentum and force are in whitened coordinates.
type phasePoint struct {
	position, gradient, force, momentum []float64
	buffer                              []float64 // backing array of the four vectors above
	quantities                          []float64
	logDensity                          float64
	energy                              float64 // |momentum|^2 / 2 - logDensity
}

func newPhasePoint(dim, quantityCount int) *phasePoint {
	buffer := newPaddedVector(4 * dim)
	return &phasePoint{
		position: buffer[:dim:dim], gradient: buffer[dim : 2*dim : 2*dim], momentum: buffer[2*dim : 3*dim], force: buffer[3*dim:],
		buffer: buffer, quantities: make([]float64, quantityCount),
	}
}

// copyFrom copies every field except quantities.
func (p *phasePoint) copyFrom(from *phasePoint) {
	copy(p.buffer, from.buffer)
	p.logDensity, p.energy = from.logDensity, from.energy
}

func (p *phasePoint) isInSupport() bool {
	return numeric.IsFinite(p.logDensity) && numeric.AllFinite(p.gradient)
}

// newInitialPoint evaluates target at x, which must be in its support.
func newInitialPoint(target Target, x []float64) (*phasePoint, error) {
	if len(x) == 0 || len(x) != target.Dim() {
		return nil, fmt.Errorf("sampler: the starting point has dimension %d and target has dimension %d; they must be equal and positive", len(x), target.Dim())
	}
	p := newPhasePoint(len(x), 0)
	copy(p.position, x)
	p.logDensity = target.LogDensity(p.position, p.gradient)
	if !numeric.AllFinite(x) || !p.isInSupport() {
		return nil, errors.New("sampler: the density or its gradient is not finite at the starting point; start inside the support")
	}
	return p, nil
}

// leapfrogCoefficients holds the signed step size and the multipliers of the momentum (kick) and position (drift) updates.
type leapfrogCoefficients struct{ stepSize, kick, drift float64 }

func (s leapfrogCoefficients) reversed() leapfrogCoefficients {
	return leapfrogCoefficients{-s.stepSize, -s.kick, -s.drift}
}

// setStepSize sets the standard leapfrog's kick h/2 and drift h, for h = size, or tan(h/2) and sin(h) if the
// target is nearly Gaussian. The latter is also reversible and volume-preserving, and is an exact rotation by h on
// a standard Gaussian, so the energy error depends only on the target's non-Gaussianity. The standard coefficients
// explore the tails of a skewed target better.
func (c *Chain) setStepSize(size float64) {
	c.coefficients = leapfrogCoefficients{size, size / 2, size}
	if c.nearGaussian {
		c.coefficients = leapfrogCoefficients{size, math.Tan(size / 2), math.Sin(size)}
	}
}

// leapfrog advances p by one step. Outside the support the energy becomes +Inf.
func (c *Chain) leapfrog(p *phasePoint, s leapfrogCoefficients) {
	momentum := p.momentum
	force, position, velocity := p.force[:len(momentum)], p.position[:len(momentum)], c.scratch[:len(momentum)]
	for i, f := range force {
		momentum[i] += s.kick * f
	}
	c.metric.toVelocity.apply(velocity, momentum)
	for i, v := range velocity {
		position[i] += s.drift * v
	}
	c.evaluateTarget(p)
	c.metric.toForce.apply(force, p.gradient)
	var sumOfSquares float64
	for i, f := range force {
		m := momentum[i] + s.kick*f
		momentum[i] = m
		sumOfSquares += m * m
	}
	p.energy = sumOfSquares/2 - p.logDensity
	if !numeric.IsFinite(p.energy) {
		p.energy = math.Inf(1)
	}
}

// resampleMomentum draws a new momentum for the current point.
func (c *Chain) resampleMomentum() {
	var sumOfSquares float64
	for i := range c.current.momentum {
		m := c.rng.NormFloat64()
		c.current.momentum[i] = m
		sumOfSquares += m * m
	}
	c.current.energy = sumOfSquares/2 - c.current.logDensity
}
