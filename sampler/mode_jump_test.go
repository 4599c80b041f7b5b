package sampler

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// unequalComponents differ in weight, volume and skewness, and no trajectory crosses between them.
var unequalComponents = []logGammaComponent{
	{weight: 0.6, centre: 0, scale: 1, shape: 3},
	{weight: 0.3, centre: 40, scale: 2, shape: 6},
	{weight: 0.1, centre: -40, scale: 0.7, shape: 2},
}

func TestJumpsRecoverMixtureWeights(t *testing.T) {
	target := newLogGammaMixture(4, unequalComponents...)
	modes := fitComponentModes(t, target, unequalComponents...)
	// The stationary distribution must not depend on the Laplace weights.
	modes[2].LogWeight -= 3
	forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
		chain := newAdaptedChain(t, target, modes[2].Mean(), 1, Settings{Algorithm: algorithm, Modes: modes})
		require.Less(t, computeCovariance(chain.metric.inverseMetric).At(0, 0), 1.0, "the metric spans the modes")
		draws, _ := sampleChain(chain, 30_000)
		for _, component := range unequalComponents {
			requireMean(t, component.weight, 0.005, draws, func(x []float64) float64 { return numeric.Indicator(math.Abs(x[0]-component.centre) < 20) })
		}
	})
}

// Where modes overlap, a proposal is often nearest to its source mode and must be rejected.
func TestJumpsBetweenOverlappingModes(t *testing.T) {
	target := newAR1Gaussian(0, []float64{1})
	modes := []Mode{{Gaussian: newIsotropicGaussian([]float64{-0.5}, 0.3)}, {Gaussian: newIsotropicGaussian([]float64{1}, 1)}}
	draws, _ := sampleChain(newAdaptedChain(t, target, []float64{0}, 1, Settings{Modes: modes}), 50_000)
	requireMean(t, 0, 0.01, draws, func(x []float64) float64 { return x[0] })
	requireMean(t, 1, 0.02, draws, func(x []float64) float64 { return x[0] * x[0] })
}

func TestJumpsBetweenEqualModesAreAperiodic(t *testing.T) {
	equalComponents := []logGammaComponent{{0.5, 0, 1, 5}, {0.5, 40, 1, 5}}
	target := newLogGammaMixture(2, equalComponents...)
	draws, infos := sampleChain(newAdaptedChain(t, target, []float64{0, 0}, 1, Settings{Modes: fitComponentModes(t, target, equalComponents...)}), 4000)
	var even [][]float64
	for i := 2; i < len(draws); i += 2 {
		even = append(even, draws[i])
		require.Equal(t, math.Abs(draws[i][0]-draws[i-1][0]) > 20, infos[i].Jumped)
	}
	requireMean(t, 0.5, 0.03, even, func(x []float64) float64 { return numeric.Indicator(x[0] > 20) })
}

// The target is a von Mises density with concentration 0.5, on which an unwrapped chain is a random walk.
func TestPeriodicCoordinateStaysNearMode(t *testing.T) {
	target := funcTarget{1, func(x, gradient []float64) float64 {
		gradient[0] = -0.5 * math.Sin(x[0]-3)
		return 0.5 * math.Cos(x[0]-3)
	}}
	mode, err := FitLaplace(t.Context(), target, []float64{3})
	require.NoError(t, err)
	draws, _ := sampleChain(newAdaptedChain(t, target, []float64{3}, 1, Settings{Modes: []Mode{mode}, Periodic: []int{0}, MaxPathLength: 4}), 20_000)
	require.False(t, slices.ContainsFunc(draws, func(x []float64) bool { return math.Abs(x[0]-3) > math.Pi+1e-9 }))
	requireMean(t, 0.2425, 0.02, draws, func(x []float64) float64 { return math.Cos(x[0] - 3) }) // I1(0.5) / I0(0.5)
}
