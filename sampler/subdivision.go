package sampler

import "math"

const (
	// maxStepError is the change in the Hamiltonian over one step above which the step is subdivided.
	maxStepError = 5
	// maxHalvings limits a step to 2^maxHalvings substeps.
	maxHalvings = 8
)

// stepOutcome is the result of integrateAdaptively.
type stepOutcome int

const (
	stepWhole        stepOutcome = iota
	stepSubdivided               // accurate and reversible in 2 or more substeps
	stepIrreversible             // the reverse step would use fewer substeps, so the trajectory must not include it
	stepDiverged                 // inaccurate at maxHalvings
)

// integrateAdaptively advances p by one step, in the fewest 2^n substeps that change the energy by at most maxStepError
// (as in WALNUTS, arXiv:2506.18746). A trajectory can therefore enter a region whose curvature
// is too high for the step size. A step is valid only if the reverse step selects the same n, which preserves detailed balance.
func (c *Chain) integrateAdaptively(p *phasePoint, s leapfrogCoefficients) stepOutcome {
	c.stepStart.copyFrom(p)
	if c.integrateSubsteps(p, s, 0) {
		return stepWhole
	}
	for halvings := 1; halvings <= maxHalvings && !c.isCancelled(); halvings++ {
		if p.copyFrom(c.stepStart); !c.integrateSubsteps(p, s, halvings) {
			continue
		}
		for fewer := range halvings {
			if c.stepCheck.copyFrom(p); c.integrateSubsteps(c.stepCheck, s.reversed(), fewer) {
				return stepIrreversible
			}
		}
		return stepSubdivided
	}
	return stepDiverged
}

// integrateSubsteps advances p by one step in 2^halvings substeps, and reports whether the change in energy is within maxStepError.
func (c *Chain) integrateSubsteps(p *phasePoint, s leapfrogCoefficients, halvings int) bool {
	initialEnergy := p.energy
	if halvings > 0 {
		size := math.Ldexp(s.stepSize, -halvings)
		s = leapfrogCoefficients{size, size / 2, size}
	}
	for range 1 << halvings {
		if c.leapfrog(p, s); p.energy-initialEnergy > maxEnergyError || halvings > 0 && c.isCancelled() {
			return false
		}
	}
	return math.Abs(p.energy-initialEnergy) <= maxStepError
}
