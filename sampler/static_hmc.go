package sampler

import "math"

// runStaticHMC integrates one trajectory and applies a Metropolis test to its end point. The integration time is
// uniform on [0.5, 1.5] * PathLength, to avoid resonance with a period of the target.
func (c *Chain) runStaticHMC(info *Info) {
	integrationTime := c.settings.PathLength * (0.5 + c.rng.Float64())
	stepCount := int(min(max(math.Round(integrationTime/c.coefficients.stepSize), 1), float64(int(1)<<c.settings.MaxDepth-1)))
	end := c.candidate
	end.copyFrom(c.current)
	for info.LeapfrogCount < stepCount {
		if c.isCancelled() {
			return
		}
		c.leapfrog(end, c.coefficients)
		info.LeapfrogCount++
		if end.energy-c.current.energy > maxEnergyError {
			info.Divergent = true
			return
		}
	}
	info.AcceptStat = min(1, math.Exp(c.current.energy-end.energy))
	if c.rng.Float64() < info.AcceptStat {
		c.storeQuantities(end)
		c.current, c.candidate = end, c.current
	}
}
