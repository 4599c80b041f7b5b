package sampler

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"
)

func logGamma(x float64) float64 {
	v, _ := math.Lgamma(x)
	return v
}

func TestBridgeMatchesKnownNormalisingConstants(t *testing.T) {
	skewed, skewedMode := newSkewedTarget()
	wide, wideMode := newNearGaussianTarget()
	mixed, deviations := newLogGammaMixture(4, unequalComponents...), newLogGrid(10, 1e-5, 10)
	for name, c := range map[string]struct {
		target   Target
		modes    []Mode
		expected float64
	}{
		"gaussian": {newAR1Gaussian(0.99, deviations), nil, 0},
		"student":  {newStudentT(3, 5), nil, logGamma(2.5) - logGamma(4) + 1.5*math.Log(5*math.Pi)},
		"skewed":   {skewed, []Mode{requireLaplace(t, skewed, skewedMode)}, 4 * (logGamma(31) + logGamma(3) + logGamma(1.3) - logGamma(35.3))},
		"wide":     {wide, []Mode{requireLaplace(t, wide, wideMode)}, 8 * (logGamma(1100) + 7*logGamma(18) - logGamma(1226))},
		"mixture":  {mixed, fitComponentModes(t, mixed, unequalComponents...), 0},
	} {
		t.Run(name, func(t *testing.T) {
			draws, _ := sampleChain(newAdaptedChain(t, c.target, make([]float64, c.target.Dim()), 1, Settings{Modes: c.modes}), 4000)
			actual, standardError, err := RunBridgeSampling(t.Context(), c.target, draws, c.modes, newRandom(2))
			require.NoError(t, err)
			require.InDelta(t, c.expected, actual, 4.5*standardError)
			require.Less(t, standardError, 0.04)
		})
	}
}

// Each independent draw is repeated 8 times to create autocorrelation. The z-scores must have variance 1.
func TestBridgeStandardErrorIncludesAutocorrelation(t *testing.T) {
	const runCount = 100
	target, rng := newLogGammaMixture(2, logGammaComponent{weight: 1, scale: 1, shape: 1}), newRandom(1)
	scores := make([]float64, runCount)
	for run := range scores {
		var draws [][]float64
		for range 320 {
			draws = append(draws, slices.Repeat([][]float64{{math.Log(rng.ExpFloat64()), math.Log(rng.ExpFloat64())}}, 8)...)
		}
		actual, standardError, err := RunBridgeSampling(t.Context(), target, draws, nil, rng)
		require.NoError(t, err)
		scores[run] = actual / standardError
	}
	mean, standardDeviation := stat.MeanStdDev(scores, nil)
	require.InDelta(t, 0, mean, 4.5/math.Sqrt(runCount))
	require.InDelta(t, 1, standardDeviation, 4.5/math.Sqrt(2*runCount))
}

func TestBridgeRejectsInvalidInput(t *testing.T) {
	target := newStudentT(2, 5)
	draws, _ := sampleChain(newAdaptedChain(t, target, []float64{0, 0}, 1, Settings{}), 100)
	for cause, invalidDraws := range map[string][][]float64{
		"at least":    draws[:5],
		"draw 100":    append(slices.Clone(draws), []float64{1}),
		"do not vary": slices.Repeat([][]float64{{1, 1}}, 100),
	} {
		_, _, err := RunBridgeSampling(t.Context(), target, invalidDraws, nil, newRandom(1))
		require.ErrorContains(t, err, cause)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err := RunBridgeSampling(ctx, target, draws, nil, newRandom(1))
	require.ErrorIs(t, err, context.Canceled)

	_, _, err = solveBridge([]float64{50, 51, 52}, []float64{-50, -51, -52})
	require.ErrorContains(t, err, "no overlap")
}
