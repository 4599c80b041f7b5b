package diagnostics

import (
	"encoding/json"
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"
)

// TestMain seeds the property tests; -rapid.seed=0 picks a random seed.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func readCases[T any](t *testing.T, name string) map[string]T {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	var cases map[string]T
	require.NoError(t, json.Unmarshal(text, &cases))
	require.NotEmpty(t, cases)
	return cases
}

func newRandom(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }

func simulateAR1(rng *rand.Rand, chains, length int, phi float64) [][]float64 {
	draws := make([][]float64, chains)
	for c := range draws {
		x := rng.NormFloat64()
		for range length {
			x = phi*x + math.Sqrt(1-phi*phi)*rng.NormFloat64()
			draws[c] = append(draws[c], x)
		}
	}
	return draws
}

func listStatistics(s Summary) []float64 {
	return []float64{s.Mean, s.SD, s.Median, s.Lower, s.Upper, s.MCSE, s.RHat, s.ESSBulk, s.ESSTail}
}

func TestSummaryMatchesR(t *testing.T) {
	var w SummaryWorkspace
	for name, c := range readCases[struct {
		Chains   [][]float64
		Expected []float64
	}](t, "summary.json") {
		actual := append(listStatistics(w.Summarise(c.Chains, 0.9)), ESSMean(c.Chains))
		assert.InDeltaSlice(t, c.Expected, actual, 1e-8, name)
	}
}

func TestSummaryOfDegenerateDraws(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	repeat := func(v float64) []float64 { return slices.Repeat([]float64{v}, 30) }
	for name, c := range map[string]struct {
		chains   [][]float64
		expected Summary
	}{
		"no chains": {nil, Summary{nan, nan, nan, nan, nan, nan, nan, nan, nan}},
		"no draws":  {[][]float64{{}, {}}, Summary{nan, nan, nan, nan, nan, nan, nan, nan, nan}},
		"NaN":       {[][]float64{{1, nan, 2, 3}}, Summary{nan, nan, nan, nan, nan, nan, nan, nan, nan}},
		"one draw":  {[][]float64{{3}}, Summary{3, nan, 3, 3, 3, nan, nan, nan, nan}},
		"few draws": {[][]float64{{1, 3, 2}}, Summary{2, 1, 2, 1.5, 2.5, nan, nan, nan, nan}},
		"constant":  {[][]float64{repeat(0.1), repeat(0.1)}, Summary{0.1, 0, 0.1, 0.1, 0.1, nan, nan, nan, nan}},
		"infinite":  {[][]float64{repeat(inf)}, Summary{inf, nan, inf, inf, inf, nan, nan, nan, nan}},
	} {
		assert.InDeltaSlice(t, listStatistics(c.expected), listStatistics(Summarise(c.chains, 0.5)), 0, name)
	}
	assert.Equal(t, inf, Summarise([][]float64{repeat(0.1), repeat(0.3)}, 0.9).RHat)
}

func TestInfiniteDrawPreservesRankStatistics(t *testing.T) {
	chains := simulateAR1(newRandom(1), 4, 100, 0.3)
	chains[1][7] = 1e6
	expected := Summarise(chains, 0.9)
	expected.Mean, expected.SD, expected.MCSE = math.Inf(1), math.NaN(), math.NaN()
	chains[1][7] = math.Inf(1)
	assert.InDeltaSlice(t, listStatistics(expected), listStatistics(Summarise(chains, 0.9)), 0)
}

func TestSummaryAtAnyScale(t *testing.T) {
	expected := Summarise(simulateAR1(newRandom(2), 2, 100, 0.3), 0.9)
	for _, scale := range []float64{0x1p-900, 0x1p900} {
		chains := simulateAR1(newRandom(2), 2, 100, 0.3)
		for _, chain := range chains {
			for i := range chain {
				chain[i] *= scale
			}
		}
		actual := listStatistics(Summarise(chains, 0.9))
		for i := range 6 {
			actual[i] /= scale
		}
		assert.InEpsilonSlice(t, listStatistics(expected), actual, 1e-12)
	}
}

var edgeCaseFloat = rapid.OneOf(rapid.Float64(), rapid.Float64Range(1, 1+1e-12),
	rapid.SampledFrom([]float64{0, math.Copysign(0, -1), 1, math.Inf(1), math.Inf(-1)}))

func TestSummaryOfUnequalLengthsAndEdgeCases(t *testing.T) {
	var w SummaryWorkspace
	rapid.Check(t, func(t *rapid.T) {
		chains := rapid.SliceOfN(rapid.SliceOfN(edgeCaseFloat, 1, 40), 1, 4).Draw(t, "chains")
		actual := w.Summarise(chains, 0.9)
		assert.InDeltaSlice(t, listStatistics(Summarise(chains, 0.9)), listStatistics(actual), 0, "reuse")
		assert.InDelta(t, Quantile(slices.Sorted(slices.Values(slices.Concat(chains...))), 0.5), actual.Median, 0)
		assert.True(t, slices.IsSorted(w.folded))
	})
}

func TestRadixSorter(t *testing.T) {
	var s radixSorter
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(edgeCaseFloat, rapid.IntRange(0, 300).Draw(t, "n"), 400).Draw(t, "values")
		s.sort(values)
		require.True(t, slices.Equal(slices.Sorted(slices.Values(values)), s.sorted))
		for i, from := range s.order {
			require.Equal(t, values[from], s.sorted[i])
		}
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(s.order))), len(values))
	})
}

func TestReusedSummaryWorkspaceDoesNotAllocate(t *testing.T) {
	for _, phi := range []float64{0.2, 0.999} {
		chains := simulateAR1(newRandom(3), 4, 500, phi)
		var w SummaryWorkspace
		assert.Zero(t, testing.AllocsPerRun(3, func() { w.Summarise(chains, 0.9) }))
	}
}

func TestAutocovarianceMatchesDefinition(t *testing.T) {
	x := simulateAR1(newRandom(4), 1, 256, 0.8)[0]
	var s chainSet
	require.True(t, s.load(slices.Clone(x), len(x)))
	mean, variance := stat.PopMeanVariance(x, nil)
	for lag := range x { // covers both the direct sums and the FFT
		var sum float64
		for i := lag; i < len(x); i++ {
			sum += (x[i] - mean) * (x[i-lag] - mean)
		}
		assert.InDelta(t, sum/256/variance, s.getAutocovariance(lag)/s.getAutocovariance(0), 1e-12)
	}
	assert.Equal(t, (1*3+5*7)/2.0, ComputeAutocovariance([]float64{1, 2, 3, 4, 5, 6, 7}, []int{3, 4, 7}, 2, 2))
	assert.False(t, s.load([]float64{2, 2, 2}, 3))
}

func TestEBFMI(t *testing.T) {
	assert.InDelta(t, (4.0+1+16)/(4+0+1+9), EBFMI([]float64{1, 3, 2, 6}), 1e-15)
	assert.True(t, math.IsNaN(EBFMI(nil)))
}

func TestRankHistograms(t *testing.T) {
	assert.Equal(t, [][]float64{{2, 1, 0}, {0, 1, 2}}, RankHistograms([][]float64{{3, 1, 2}, {6, 4, math.NaN(), 5}}, 3))
	assert.Equal(t, [][]float64{{1, 1}, {1, 1}}, RankHistograms([][]float64{{7, 7}, {7, 7}}, 2))
	assert.Equal(t, [][]float64{{1.5, 0.5}, {0, 1}}, RankHistograms([][]float64{{1, 2}, {3}}, 2))
}

func BenchmarkSummarise(b *testing.B) {
	for name, phi := range map[string]float64{"mixing": 0.3, "slow": 0.99} {
		b.Run(name, func(b *testing.B) {
			// Several columns, so that the branch predictor cannot learn one.
			chains := simulateAR1(newRandom(5), 64, 1000, phi)
			var w SummaryWorkspace
			for i := 0; b.Loop(); i = (i + 4) % len(chains) {
				w.Summarise(chains[i:i+4], 0.9)
			}
		})
	}
}
