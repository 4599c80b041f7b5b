package diagnostics

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"
)

func TestParetoSmoothingMatchesR(t *testing.T) {
	var s ParetoSmoother
	for name, c := range readCases[struct {
		Ratios, Weights []float64
		K               float64
	}](t, "pareto.json") {
		assert.InDelta(t, c.K, s.Smooth(c.Ratios), 1e-8, name)
		assert.InDeltaSlice(t, c.Weights, c.Ratios, 1e-8, name)
	}
}

func TestParetoDegenerateTails(t *testing.T) {
	inf := math.Inf(1)
	for name, c := range map[string]struct {
		ratio func(i int) float64
		k     float64
		last  float64 // the weight of the last of 100 draws
	}{
		"constant":       {func(int) float64 { return -3e9 }, -inf, 0.01},
		"rounding noise": {func(i int) float64 { return float64(i) * 1e-16 }, -inf, 0.01},
		"tied but one":   {func(i int) float64 { return float64(i/99) * math.Log(99) }, inf, 0.5},
		"huge range":     {func(i int) float64 { return float64(i) * 1e4 }, inf, 1},
		"infinite":       {func(i int) float64 { return 1 / float64(99-i) }, inf, 1},
		"mostly zero":    {func(i int) float64 { return math.Log(float64(i / 96)) }, inf, 0.25},
	} {
		weights := make([]float64, 100)
		for i := range weights {
			weights[i] = c.ratio(i)
		}
		assert.Equal(t, c.k, new(ParetoSmoother).Smooth(weights), name)
		assert.InDelta(t, c.last, math.Exp(weights[99]), 1e-12, name)
	}
}

func TestParetoWeightsSumToOne(t *testing.T) {
	var s ParetoSmoother
	rapid.Check(t, func(t *rapid.T) {
		scale := math.Pow(10, rapid.Float64Range(-14, 4).Draw(t, "scale"))
		ratios := simulateAR1(newRandom(rapid.Uint64().Draw(t, "seed")), 1, rapid.IntRange(1, 400).Draw(t, "n"), 0)[0]
		floats.Scale(scale, ratios)
		ratios = append(ratios, rapid.SliceOf(edgeCaseFloat).Draw(t, "edgeCases")...)
		weights := slices.Clone(ratios)
		require.False(t, math.IsNaN(s.Smooth(weights)))
		require.InDelta(t, 0, floats.LogSumExp(weights), 1e-9)
	})
}

func normalLogPrior(draws []float64, centre, sd float64) []float64 {
	logPrior := make([]float64, len(draws))
	for i, x := range draws {
		logPrior[i] = -0.5 * (x - centre) * (x - centre) / (sd * sd)
	}
	return logPrior
}

func TestSensitivityMatchesArviZ(t *testing.T) {
	draws := slices.Concat(readCases[struct{ Chains [][]float64 }](t, "summary.json")["mixing"].Chains...)
	for name, c := range readCases[struct{ Centre, SD, Expected float64 }](t, "sensitivity.json") {
		// ArviZ smooths a tail of another length.
		assert.InEpsilon(t, c.Expected, NewPowerScaling(normalLogPrior(draws, c.Centre, c.SD)).Sensitivity(draws), 0.01, name)
	}
}

func TestSensitivityIsRobustToOutliers(t *testing.T) {
	rng := newRandom(6)
	rates := make([]float64, 4000)
	for i := range rates {
		if rates[i] = 30 + 2*rng.NormFloat64(); i%200 == 0 {
			rates[i] = 60 + 90*rng.Float64()
		}
	}
	weak := floats.ScaleTo(make([]float64, len(rates)), -1.0/41, rates)
	assert.Less(t, NewPowerScaling(weak).Sensitivity(rates), 0.04)
	assert.Greater(t, NewPowerScaling(normalLogPrior(rates, 10, 8)).Sensitivity(rates), 0.05)
	assert.Zero(t, NewPowerScaling(weak).Sensitivity(make([]float64, len(rates))))
	assert.InDelta(t, 0, NewPowerScaling(make([]float64, len(rates))).Sensitivity(rates), 1e-9)
}

func TestReusedWeightWorkspacesDoNotAllocate(t *testing.T) {
	draws := simulateAR1(newRandom(7), 1, 1000, 0)[0]
	var smoother ParetoSmoother
	scaling := NewPowerScaling(draws)
	assert.Zero(t, testing.AllocsPerRun(3, func() {
		smoother.Smooth(draws)
		scaling.Sensitivity(draws)
	}))
}

func TestUniformity(t *testing.T) {
	repeat := func(v float64, n int) []float64 { return slices.Repeat([]float64{v}, n) }
	// R: chisq.test(c(10, 20, 15, 5)) and chisq.test(c(12, 3, 5), p = c(3, 2, 2)/7).
	values := slices.Concat(repeat(0, 10), repeat(0.25, 20), repeat(0.7, 15), repeat(1, 5))
	assert.InDelta(t, 0.0185661354630432, UniformityPValue(values, 4), 1e-12)
	assert.InDelta(t, 0.252839595804747, computeChiSquarePValue([]float64{12, 3, 5}, []float64{60.0 / 7, 40.0 / 7, 40.0 / 7}), 1e-12)

	for _, p := range []float64{UniformityPValue(nil, 4), UniformityPValue([]float64{math.NaN()}, 4), UniformityPValue([]float64{1.5}, 3)} {
		assert.True(t, math.IsNaN(p))
	}
}

func BenchmarkParetoSmoother(b *testing.B) {
	columns, weights := simulateAR1(newRandom(8), 16, 4000, 0), make([]float64, 4000)
	var s ParetoSmoother
	for i := 0; b.Loop(); i++ {
		copy(weights, columns[i%16])
		s.Smooth(weights)
	}
}

func BenchmarkSensitivity(b *testing.B) {
	columns := simulateAR1(newRandom(9), 16, 4000, 0)
	s := NewPowerScaling(columns[0])
	for i := 0; b.Loop(); i++ {
		s.Sensitivity(columns[i%16])
	}
}

// The draws are standard normal quantiles. A normal prior with that density has no data
// beside it, so the power 1/2 widens the interval by sqrt(2) and the shift is (sqrt(2) - 1) / 2.
func TestIntervalShiftMatchesNormalTheory(t *testing.T) {
	draws := make([]float64, 20_000)
	for i := range draws {
		draws[i] = distuv.UnitNormal.Quantile((float64(i) + 0.5) / float64(len(draws)))
	}
	assert.InDelta(t, (math.Sqrt2-1)/2, ComputeIntervalShift(draws, normalLogPrior(draws, 0, 1), 0.9), 0.02)
	assert.Less(t, ComputeIntervalShift(draws, normalLogPrior(draws, 0, 10), 0.9), 0.005)
	// A log prior of slope 1/2 moves a standard normal by 1/2 when it is doubled.
	assert.InDelta(t, 0.5/(2*1.645), ComputeIntervalShift(draws, floats.ScaleTo(make([]float64, len(draws)), 0.5, draws), 0.9), 0.005)
	assert.Zero(t, ComputeIntervalShift(make([]float64, len(draws)), draws, 0.9))
}
