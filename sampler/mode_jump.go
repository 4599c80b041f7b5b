package sampler

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// jumpProbability is the probability that an iteration proposes a jump. At 1, a chain would alternate periodically
// between two modes of equal weight, and thinning by 2 would retain only one of them.
const jumpProbability = 0.75

// computeJumpWeights returns the unnormalised proposal probability of each mode: the square root of its relative
// Laplace weight, at least 0.05, so that a mode whose weight is underestimated is still proposed.
func computeJumpWeights(modes []Mode) []float64 {
	if len(modes) < 2 {
		return nil
	}
	maxLogWeight := findHighestWeightMode(modes).LogWeight
	weights := make([]float64, len(modes))
	for i, mode := range modes {
		weights[i] = max(math.Exp((mode.LogWeight-maxLogWeight)/2), 0.05)
	}
	return weights
}

// tryModeJump makes a Metropolis-Hastings proposal from the nearest mode a to another mode b, preserving the
// whitened coordinates: x' = m_b + L_b inv(L_a) (x - m_a). It reports whether the proposal was accepted.
func (c *Chain) tryModeJump() bool {
	if c.jumpWeights == nil || c.rng.Float64() >= jumpProbability {
		return false
	}
	modes, weights, proposal := c.settings.Modes, c.jumpWeights, c.candidate
	total := floats.Sum(weights)
	a := c.unwrapToNearestMode(c.current.position)
	b, u := a, c.rng.Float64()*(total-weights[a])
	for i, w := range weights {
		if i != a && u >= 0 {
			b, u = i, u-w
		}
	}
	modes[a].whiten(proposal.position, c.current.position)
	modes[b].unwhiten(proposal.position)
	isWound := func(i int) bool { return math.Abs(proposal.position[i]-modes[b].mean[i]) > math.Pi }
	if slices.ContainsFunc(c.settings.Periodic, isWound) || c.unwrapToNearestMode(proposal.position) != b {
		return false // the reverse proposal has probability 0
	}
	c.evaluateTarget(proposal)
	forwardProbability, reverseProbability := weights[b]/(total-weights[a]), weights[a]/(total-weights[b])
	logJacobian := modes[b].logDeterminant - modes[a].logDeterminant
	ratio := math.Exp(proposal.logDensity-c.current.logDensity+logJacobian) * reverseProbability / forwardProbability
	if !proposal.isInSupport() || c.rng.Float64() >= ratio {
		return false
	}
	c.acceptCandidate()
	return true
}

// UnwrapAngles adds multiples of 2 pi to x[i] for each i in angles, so that it is within pi of centre[i].
func UnwrapAngles(x, centre []float64, angles []int) {
	for _, i := range angles {
		x[i] = centre[i] + numeric.WrapAngle(x[i]-centre[i])
	}
}

// unwrapToNearestMode returns the index of the mode nearest to x on the torus, and unwraps the periodic coordinates of x to it.
func (c *Chain) unwrapToNearestMode(x []float64) int {
	modes := c.settings.Modes
	nearest := findNearestMode(modes, x, c.scratch, c.settings.Periodic)
	UnwrapAngles(x, modes[nearest].mean, c.settings.Periodic)
	return nearest
}
