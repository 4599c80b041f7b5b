package sampler

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

func forEachAlgorithm(t *testing.T, test func(t *testing.T, algorithm Algorithm)) {
	t.Run("NUTS", func(t *testing.T) { test(t, NUTS) })
	t.Run("HMC", func(t *testing.T) { test(t, HMC) })
}

func TestCorrelatedGaussian(t *testing.T) {
	const rho = 0.9
	deviations := newLogGrid(50, 0.01, 10)
	forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
		chain := newAdaptedChain(t, newAR1Gaussian(rho, deviations), slices.Repeat([]float64{1}, 50), 1, Settings{Algorithm: algorithm})
		draws, _ := sampleChain(chain, 4000)
		for i, s := range deviations {
			requireMean(t, 0, 0.03, draws, func(x []float64) float64 { return x[i] / s })
			requireMean(t, 1, 0.06, draws, func(x []float64) float64 { return x[i] * x[i] / (s * s) })
			requireMean(t, math.Pow(rho, float64(i)), 0.06, draws, func(x []float64) float64 { return x[0] / deviations[0] * x[i] / s })
		}
	})
}

func TestDirichlet(t *testing.T) {
	counts := []float64{31, 3, 1.3, 0.7}
	target, mode := newDirichletProduct(counts)
	forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
		chain := newAdaptedChain(t, target, mode, 2, Settings{Algorithm: algorithm, Modes: []Mode{requireLaplace(t, target, mode)}})
		draws, _ := sampleChain(chain, 50_000)
		for i, count := range counts[1:] {
			proportion := func(x []float64) float64 { return math.Exp(x[i]) / (1 + math.Exp(floats.LogSumExp(x))) }
			marginal := distuv.Beta{Alpha: count, Beta: floats.Sum(counts) - count}
			requireMean(t, marginal.Mean(), 0.001, draws, proportion)
			for _, p := range []float64{0.025, 0.5, 0.975} {
				quantile := marginal.Quantile(p)
				requireMean(t, p, 0.005, draws, func(x []float64) float64 { return numeric.Indicator(proportion(x) < quantile) })
			}
		}
	})
}

func TestStudentT(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
		for _, dim := range []int{1, 5} {
			draws, _ := sampleChain(newAdaptedChain(t, newStudentT(dim, 4), make([]float64, dim), 3, Settings{Algorithm: algorithm}), 50_000)
			for _, p := range []float64{0.01, 0.2, 0.5, 0.8, 0.99} {
				quantile := distuv.StudentsT{Sigma: 1, Nu: 4}.Quantile(p)
				requireMean(t, p, 0.005, draws, func(x []float64) float64 { return numeric.Indicator(x[dim-1] < quantile) })
			}
		}
	})
}

func countDivergences(infos []Info) (count int) {
	for _, info := range infos {
		count += int(numeric.Indicator(info.Divergent))
	}
	return count
}

func TestStaticHMCDivergesInFunnel(t *testing.T) {
	count := 0
	for seed := range uint64(4) {
		_, infos := sampleChain(newAdaptedChain(t, newFunnel(10), slices.Repeat([]float64{0.5}, 10), seed, Settings{Algorithm: HMC}), 2000)
		count += countDivergences(infos)
	}
	require.Positive(t, count)
}

// The step size is stable only where x[0] exceeds about -2, so the lower quantiles depend on subdivided steps.
func TestSubdividedStepsSampleFunnelNeck(t *testing.T) {
	chain := newAdaptedChain(t, newFunnel(2), []float64{0.5, 0.5}, 1, Settings{})
	chain.nearGaussian = false
	chain.setMetric(newIsotropicGaussian([]float64{0, 0}, 1))
	chain.setStepSize(0.7)
	draws, infos := sampleChain(chain, 200_000)
	require.Less(t, countDivergences(infos), 100)
	for _, p := range []float64{0.02, 0.1, 0.5} {
		quantile := 3 * distuv.UnitNormal.Quantile(p)
		requireMean(t, p, 0.01, draws, func(x []float64) float64 { return numeric.Indicator(x[0] < quantile) })
	}
}

// Warm-up would not select the Gaussian integrator and U-turn test here, but they must leave the target invariant.
func TestGaussianIntegratorPreservesSkewedTarget(t *testing.T) {
	component := logGammaComponent{weight: 1, scale: 1, shape: 1.5}
	forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
		chain := newAdaptedChain(t, newLogGammaMixture(2, component), []float64{0, 0}, 4, Settings{Algorithm: algorithm})
		chain.nearGaussian = true
		chain.setStepSize(0.8)
		draws, _ := sampleChain(chain, 100_000)
		for _, p := range []float64{0.02, 0.3, 0.7, 0.98} {
			quantile := math.Log(distuv.Gamma{Alpha: component.shape, Beta: component.shape}.Quantile(p))
			requireMean(t, p, 0.003, draws, func(x []float64) float64 { return numeric.Indicator(x[0] < quantile) })
		}
	})
}

func TestDrawsRemainInSupport(t *testing.T) {
	for _, outside := range []float64{math.NaN(), math.Inf(-1)} {
		halfNormal := funcTarget{1, func(x, gradient []float64) float64 {
			if x[0] < 0 {
				return outside
			}
			gradient[0] = -x[0]
			return -x[0] * x[0] / 2
		}}
		forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
			settings := Settings{Algorithm: algorithm, TargetAccept: 0.5, PathLength: 1, MaxDepth: 6}
			draws, infos := sampleChain(newAdaptedChain(t, halfNormal, []float64{1}, 5, settings), 20_000)
			require.Positive(t, countDivergences(infos))
			requireMean(t, math.Sqrt(2/math.Pi), 0.02, draws, func(x []float64) float64 { return x[0] })
		})
	}
}

// recordingTarget stores the point of its latest evaluation, and counts evaluations.
type recordingTarget struct {
	Target
	latest    []float64
	callCount int
}

func (r *recordingTarget) LogDensity(x, gradient []float64) float64 {
	r.latest = append(r.latest[:0], x...)
	r.callCount++
	return r.Target.LogDensity(x, gradient)
}
func (r *recordingTarget) QuantityCount() int            { return r.Dim() }
func (r *recordingTarget) WriteQuantities(dst []float64) { copy(dst, r.latest) }

// newMultimodalChain returns a chain with both generated quantities and mode jumps.
func newMultimodalChain(t *testing.T, algorithm Algorithm, seed uint64) (*Chain, *recordingTarget) {
	baseTarget := newLogGammaMixture(5, unequalComponents...)
	target := &recordingTarget{Target: baseTarget}
	return newAdaptedChain(t, target, make([]float64, 5), seed, Settings{Algorithm: algorithm, Modes: fitComponentModes(t, baseTarget, unequalComponents...)}), target
}

func TestGeneratedQuantitiesMatchDraw(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
		chain, target := newMultimodalChain(t, algorithm, 1)
		for range 1000 {
			info := chain.Step()
			require.Equal(t, chain.Position(), chain.Quantities())
			require.Equal(t, target.Target.LogDensity(chain.Position(), make([]float64, 5)), info.LogDensity)
			require.GreaterOrEqual(t, info.Energy, -info.LogDensity)
		}
		require.Equal(t, target.callCount, chain.GradientCount())
	})
}

func TestStepDoesNotAllocate(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
		chain, _ := newMultimodalChain(t, algorithm, 1)
		require.Zero(t, testing.AllocsPerRun(1, func() {
			for range 200 {
				chain.Step()
			}
		}))
	})
}

func TestSeedDeterminesDraws(t *testing.T) {
	run := func(seed uint64) [][]float64 {
		chain, _ := newMultimodalChain(t, NUTS, seed)
		draws, _ := sampleChain(chain, 50)
		return draws
	}
	first := run(1)
	require.Equal(t, first, run(1))
	require.NotEqual(t, first, run(2))
}

func TestTrajectoryStopsAtMaxDepthOrCancellation(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
		done, calls := make(chan struct{}), 0
		flat := funcTarget{2, func(_, gradient []float64) float64 {
			if calls++; calls == 100 {
				close(done)
			}
			clear(gradient)
			return 0
		}}
		warmup, err := NewWarmup(flat, []float64{0, 0}, newRandom(1), Settings{Algorithm: algorithm, MaxDepth: 6, PathLength: 1e6, Done: done})
		require.NoError(t, err)
		require.Equal(t, 63, warmup.Step().LeapfrogCount)
		sampleChain(runWarmup(warmup), 10)
		require.Equal(t, 100, calls)
	})
}

func TestStaticPathLengthVaries(t *testing.T) {
	_, infos := sampleChain(newAdaptedChain(t, newStudentT(3, 10), make([]float64, 3), 1, Settings{Algorithm: HMC}), 100)
	require.True(t, slices.ContainsFunc(infos, func(info Info) bool { return info.LeapfrogCount != infos[0].LeapfrogCount }))
}

// BenchmarkLeapfrog measures the sampler's overhead with a dense metric, on a target of negligible cost.
func BenchmarkLeapfrog(b *testing.B) {
	for _, dim := range []int{4, 9, 16, 64, 1000} {
		b.Run(strconv.Itoa(dim), func(b *testing.B) {
			target := funcTarget{dim, func(x, gradient []float64) float64 {
				floats.ScaleTo(gradient, -1, x)
				return floats.Dot(x, gradient) / 2
			}}
			start := make([]float64, dim)
			mode := requireLaplace(b, newAR1Gaussian(0.01, slices.Repeat([]float64{1}, dim)), start)
			for i := range dim {
				floats.AddConst(1e-9, mode.factor.Data[i*dim+i:(i+1)*dim])
			}
			chain := newAdaptedChain(b, target, start, 1, Settings{WarmupIterations: 1, Modes: []Mode{mode}})
			chain.setStepSize(0.6)
			before := chain.GradientCount()
			for b.Loop() {
				chain.Step()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(chain.GradientCount()-before), "ns/leapfrog")
		})
	}
}
