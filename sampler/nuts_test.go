package sampler

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// hasNoUTurn is the reference U-turn test of a trajectory and all its subtrees, on stored momenta.
func hasNoUTurn(momenta [][]float64, nearGaussian bool) bool {
	n := len(momenta)
	if n == 1 {
		return true
	}
	passesCriterion := func(run [][]float64, lookahead float64) bool {
		sum := make([]float64, len(run[0]))
		for _, m := range run {
			floats.Add(sum, m)
		}
		first, last := run[0], run[len(run)-1]
		return floats.Dot(sum, first) > lookahead*floats.Dot(first, first) && floats.Dot(sum, last) > lookahead*floats.Dot(last, last)
	}
	return passesCriterion(momenta, 0.5*numeric.Indicator(nearGaussian && n > 2)) && passesCriterion(momenta[:n/2+1], 0) && passesCriterion(momenta[n/2-1:], 0) &&
		hasNoUTurn(momenta[:n/2], nearGaussian) && hasNoUTurn(momenta[n/2:], nearGaussian)
}

// A trajectory must stop at the first doubling that contains a U-turn, for any sequence of directions.
func TestTreeStopsAtTheFirstUTurn(t *testing.T) {
	target := newAR1Gaussian(0.6, []float64{0.7, 1, 3})
	rapid.Check(t, func(t *rapid.T) {
		warmup, err := NewWarmup(target, []float64{1, 0, -1}, newRandom(rapid.Uint64().Draw(t, "seed")), Settings{})
		require.NoError(t, err)
		c := warmup.Finish()
		c.nearGaussian = rapid.Bool().Draw(t, "nearGaussian")
		c.setStepSize(rapid.Float64Range(0.1, 0.7).Draw(t, "step"))

		// Each evaluation happens half a kick before the point's momentum is complete.
		var momenta [][]float64
		c.target = funcTarget{3, func(x, gradient []float64) float64 {
			logDensity := target.LogDensity(x, gradient)
			m := floats.AddScaledTo(make([]float64, 3), c.tree.end.momentum, c.tree.coefficients.kick, gradient)
			momenta = slices.Insert(momenta, len(momenta)*int(numeric.Indicator(c.tree.coefficients.stepSize > 0)), m)
			return logDensity
		}}
		for range 10 {
			c.resampleMomentum()
			momenta = [][]float64{slices.Clone(c.current.momentum)}
			var info Info
			c.runNUTS(&info)
			if c.tree.coefficients.stepSize < 0 {
				slices.Reverse(momenta)
			}
			// The last doubling is now at the end. If it terminated early, its last subtree has a U-turn.
			validCount := 1 << info.TreeDepth
			uTurnSpan := momenta
			if added := len(momenta) - validCount; added > 0 {
				uTurnSpan = momenta[len(momenta)-added&-added:]
			} else {
				validCount /= 2
			}
			require.True(t, hasNoUTurn(momenta[:validCount], c.nearGaussian))
			require.False(t, hasNoUTurn(uTurnSpan, c.nearGaussian))
		}
	})
}
