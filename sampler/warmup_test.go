package sampler

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

func computeCovariance(g Gaussian) *mat.SymDense {
	var covariance mat.SymDense
	covariance.SymOuterK(1, mat.NewDense(g.Dim(), g.Dim(), g.factor.Data))
	return &covariance
}

// requireCovariance compares entry by entry, in units of the expected standard deviations.
func requireCovariance(t require.TestingT, expected mat.Symmetric, g Gaussian, tolerance float64) {
	actual := computeCovariance(g)
	for i := range g.Dim() {
		for j := range i + 1 {
			require.InDelta(t, expected.At(i, j), actual.At(i, j), tolerance*math.Sqrt(expected.At(i, i)*expected.At(j, j)))
		}
	}
}

func TestAdaptationIsExactOnAGaussian(t *testing.T) {
	deviations := newLogGrid(12, 1e-5, 10)
	chain := newAdaptedChain(t, newAR1Gaussian(0.95, deviations), deviations, 1, Settings{WarmupIterations: 150})
	requireCovariance(t, newAR1Covariance(0.95, deviations), chain.metric.inverseMetric, 1e-6)
	_, infos := sampleChain(chain, 100)
	for _, info := range infos {
		require.InDelta(t, 1, info.AcceptStat, 1e-6)
		require.InDelta(t, maxStepSize, info.StepSize, 1e-9)
	}
}

func TestScalesAdaptAboveTheDenseLimit(t *testing.T) {
	deviations := newLogGrid(maxDenseDim+1, 0.05, 5)
	chain := newAdaptedChain(t, newAR1Gaussian(0, deviations), deviations, 1, Settings{WarmupIterations: 100})
	requireCovariance(t, newAR1Covariance(0, deviations), chain.metric.inverseMetric, 1e-6)
}

func newNearGaussianTarget() (funcTarget, []float64) {
	return newDirichletProduct(slices.Repeat([][]float64{{1100, 18, 18, 18, 18, 18, 18, 18}}, 8)...)
}

func TestShortWarmupPreservesAccurateMetric(t *testing.T) {
	target, start := newNearGaussianTarget()
	mode := requireLaplace(t, target, start)
	chain := newAdaptedChain(t, target, start, 1, Settings{Modes: []Mode{mode}})
	// The unshrunk sample covariance of these draws would have a maximum error of about 0.3.
	requireCovariance(t, computeCovariance(mode.Gaussian), chain.metric.inverseMetric, 0.05)
	require.True(t, chain.nearGaussian)
	before := chain.GradientCount()
	sampleChain(chain, 500)
	require.Less(t, chain.GradientCount()-before, 4*500)
}

func measureAcceptance(chain *Chain) (mean float64) {
	_, infos := sampleChain(chain, 2000)
	for _, info := range infos {
		mean += info.AcceptStat / float64(len(infos))
	}
	return mean
}

func TestRetuneReducesStepSize(t *testing.T) {
	target, start := newSkewedTarget()
	chain := newAdaptedChain(t, target, start, 1, Settings{WarmupIterations: 1000})
	require.False(t, chain.nearGaussian)
	require.InDelta(t, DefaultTargetAccept, measureAcceptance(chain), 0.05)
	step, gradients, position := chain.StepSize(), chain.GradientCount(), slices.Clone(chain.Position())

	_, err := chain.Retune(1, 0)
	require.ErrorContains(t, err, "TargetAccept")
	warmup, err := chain.Retune(0.95, 100)
	require.NoError(t, err)
	require.Equal(t, 100, warmup.RemainingIterations())
	require.Equal(t, position, warmup.chain.Position())

	chain = runWarmup(warmup)
	require.LessOrEqual(t, chain.StepSize(), step/2+1e-9)
	require.Greater(t, measureAcceptance(chain), 0.93)
	require.Greater(t, chain.GradientCount(), gradients)
}

func TestChainNeverAdapts(t *testing.T) {
	target, start := newSkewedTarget()
	warmup, err := NewWarmup(target, start, newRandom(1), Settings{})
	require.NoError(t, err)
	chain := warmup.Finish()
	factor := slices.Clone(chain.metric.inverseMetric.factor.Data)
	_, infos := sampleChain(chain, 1000)
	require.Equal(t, infos[0].StepSize, infos[999].StepSize)
	require.Equal(t, factor, chain.metric.inverseMetric.factor.Data)
}

func TestWarmupFromDistantInitialPoint(t *testing.T) {
	target, start := newSkewedTarget()
	mode := requireLaplace(t, target, start)
	floats.AddConst(25, start)
	draws, _ := sampleChain(newAdaptedChain(t, target, start, 1, Settings{Modes: []Mode{mode}}), 4000)
	// E log(G3 / G31) = digamma(3) - digamma(31)
	requireMean(t, 0.922784-3.417771, 0.03, draws, func(x []float64) float64 { return x[0] })
}

func TestConstantChainHasFiniteMetric(t *testing.T) {
	pointMass := funcTarget{3, func(x, gradient []float64) float64 {
		copy(gradient, x)
		return math.Log(numeric.Indicator(slices.Equal(x, []float64{0.1, 0.2, 0.3})))
	}}
	chain := newAdaptedChain(t, pointMass, []float64{0.1, 0.2, 0.3}, 1, Settings{WarmupIterations: 200})
	requireCovariance(t, mat.NewDiagDense(3, []float64{1, 1, 1}), chain.metric.inverseMetric, 1e-9)
	info := chain.Step()
	require.True(t, info.Divergent)
	require.True(t, numeric.AllFinite([]float64{info.LogDensity, info.AcceptStat, info.StepSize, info.Energy}))
}

func TestNewWarmupRejectsInvalidInput(t *testing.T) {
	target := newStudentT(2, 4)
	for cause, settings := range map[string]Settings{
		"Algorithm":        {Algorithm: 7},
		"WarmupIterations": {WarmupIterations: -1},
		"TargetAccept":     {TargetAccept: math.NaN()},
		"MaxDepth":         {MaxDepth: 64},
		"PathLength":       {PathLength: -1},
		"mode 0":           {Modes: []Mode{{}}},
	} {
		_, err := NewWarmup(target, []float64{0, 0}, newRandom(1), settings)
		require.ErrorContains(t, err, cause)
	}
	_, err := NewWarmup(target, []float64{0}, newRandom(1), Settings{})
	require.ErrorContains(t, err, "dimension 1")
	_, err = NewWarmup(target, []float64{0, math.Inf(1)}, newRandom(1), Settings{})
	require.ErrorContains(t, err, "starting point")
}
