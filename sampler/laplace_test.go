package sampler

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"
	"pgregory.net/rapid"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

func TestGaussianMatchesGonum(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dim := rapid.IntRange(1, 11).Draw(t, "dim")
		drawValues := func(count int, name string) []float64 {
			return rapid.SliceOfN(rapid.Float64Range(-3, 3), count, count).Draw(t, name)
		}
		mean, x := drawValues(dim, "mean"), drawValues(dim, "x")
		var precision mat.SymDense
		precision.SymOuterK(1, mat.NewDense(dim, dim, drawValues(dim*dim, "root")))
		for i := range dim {
			precision.SetSym(i, i, precision.At(i, i)+0.1)
		}
		g, err := NewGaussian(mean, &precision)
		require.NoError(t, err)
		expected, ok := distmv.NewNormalPrecision(mean, &precision, nil)
		require.True(t, ok)
		require.InDelta(t, expected.LogProb(x), g.LogDensity(x), 1e-7)
		require.InDelta(t, 2*(expected.LogProb(mean)-expected.LogProb(x)), math.Pow(g.MahalanobisDistance(x), 2), 1e-7)
		require.InDelta(t, -math.Log(mat.Det(&precision))/2, g.logDeterminant, 1e-9)

		// The metric's two maps multiply to the covariance.
		m, force, velocity := newMetric(g), newPaddedVector(dim), newPaddedVector(dim)
		m.toForce.apply(force, x)
		m.toVelocity.apply(velocity, force)
		var back mat.VecDense
		back.MulVec(&precision, mat.NewVecDense(dim, velocity))
		require.InDeltaSlice(t, x, back.RawVector().Data, 1e-8)
	})
}

func TestGaussianDraws(t *testing.T) {
	g, err := NewGaussian([]float64{1, -2}, mat.NewSymDense(2, []float64{2, 1, 1, 1}))
	require.NoError(t, err)
	rng, draws := newRandom(1), make([][]float64, 20_000)
	for i := range draws {
		draws[i] = make([]float64, 2)
		g.Draw(draws[i], 3, rng)
	}
	requireMean(t, -2, 0.05, draws, func(x []float64) float64 { return x[1] })
	requireMean(t, -9, 0.2, draws, func(x []float64) float64 { return (x[0] - 1) * (x[1] + 2) })
}

func TestGaussianRegularisesIndefinitePrecision(t *testing.T) {
	// The eigenvalues 3 and -1 become 3 and 1.
	g, err := NewGaussian([]float64{0, 0}, mat.NewSymDense(2, []float64{1, 2, 2, 1}))
	require.NoError(t, err)
	requireCovariance(t, mat.NewSymDense(2, []float64{2. / 3, -1. / 3, -1. / 3, 2. / 3}), g, 1e-12)

	g, err = NewGaussian([]float64{0, 0}, mat.NewSymDense(2, nil))
	require.NoError(t, err)
	require.True(t, numeric.IsFinite(g.LogDensity([]float64{1, 1})))

	_, err = NewGaussian([]float64{0}, mat.NewSymDense(1, []float64{math.NaN()}))
	require.ErrorContains(t, err, "not finite")
	_, err = NewGaussian([]float64{0}, mat.NewSymDense(2, nil))
	require.ErrorContains(t, err, "order 2")
}

func TestLaplaceIsExactOnAGaussian(t *testing.T) {
	deviations := newLogGrid(20, 1e-5, 10)
	mode := requireLaplace(t, newAR1Gaussian(0.9, deviations), make([]float64, 20))
	requireCovariance(t, newAR1Covariance(0.9, deviations), mode.Gaussian, 1e-6)
	require.InDelta(t, 0, mode.LogWeight, 1e-6)
}

func TestLaplaceAtAnyScale(t *testing.T) {
	for _, counts := range [][]float64{{1100, 18, 18}, {1e10, 1e9, 0.01}, {1, 1e7, 1e7}, {0.01, 0.02, 0.01}} {
		target, x := newDirichletProduct(counts)
		shared := 1 / counts[0]
		expected := mat.NewSymDense(2, []float64{shared + 1/counts[1], shared, shared, shared + 1/counts[2]})
		mode := requireLaplace(t, target, x)
		requireCovariance(t, expected, mode.Gaussian, 0.01)
		require.InDelta(t, math.Log(mat.Det(expected))/2, mode.logDeterminant, 0.01)
	}
	for _, scale := range []float64{1e-5, 1, 10} {
		component := logGammaComponent{weight: 1, centre: 20, scale: scale, shape: 2}
		requireCovariance(t, mat.NewDiagDense(1, []float64{scale * scale / 2}), fitComponentModes(t, newLogGammaMixture(1, component), component)[0].Gaussian, 0.01)
	}
}

func TestLaplaceGradientCount(t *testing.T) {
	rows, x := newNearGaussianTarget()
	target := &recordingTarget{Target: rows}
	requireLaplace(t, target, x)
	require.Equal(t, len(x)+1, target.callCount)
}

func TestLaplaceAtSupportBoundary(t *testing.T) {
	target := funcTarget{1, func(x, gradient []float64) float64 {
		gradient[0] = -4 * x[0]
		return math.Log(numeric.Indicator(x[0] <= 0)) - 2*x[0]*x[0]
	}}
	require.InDelta(t, math.Log(0.5), requireLaplace(t, target, []float64{0}).logDeterminant, 1e-9)
	_, err := FitLaplace(t.Context(), target, []float64{1})
	require.ErrorContains(t, err, "not finite")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = FitLaplace(ctx, target, []float64{0})
	require.ErrorIs(t, err, context.Canceled)
}

func TestNearestModeUsesMahalanobisDistance(t *testing.T) {
	modes := []Mode{{Gaussian: newIsotropicGaussian([]float64{0}, 0.1)}, {Gaussian: newIsotropicGaussian([]float64{10}, 5)}}
	require.Equal(t, 0, FindNearestMode(modes, []float64{0.1}))
	require.Equal(t, 1, FindNearestMode(modes, []float64{1}))
}
