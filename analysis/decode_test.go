package analysis_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

// publishedParams is Zucchini and MacDonald's stationary three-state model.
const publishedParams = `{"pi": "stationary", "lambda": [13.14573, 19.72101, 29.71437],
	"A": [[0.9546243, 0.0244426, 0.0209331], [0.0497668, 0.8993673, 0.0508659], [0, 0.1966420, 0.8033580]]}`

func readEarthquakes(t testing.TB) model.Data {
	return testkit.Read(t, testkit.Path("earthquakes.csv"), "count")
}

func loadFixedResult(t testing.TB, params string, data model.Data) *fit.Result {
	t.Helper()
	m, values := testkit.Load(t, params, data)
	r, err := analysis.Given(m, values, fit.Options{Seed: 1})
	require.NoError(t, err)
	return r
}

func runFit(t testing.TB, data model.Data, spec model.Spec, options fit.Options) *fit.Result {
	t.Helper()
	r, err := fit.Run(t.Context(), data, spec, options)
	require.NoError(t, err)
	return r
}

func runDecode(t testing.TB, r *fit.Result) *analysis.Decoding {
	t.Helper()
	d, err := analysis.Decode(t.Context(), r)
	require.NoError(t, err)
	return d
}

// twoStateModel has two Poisson states, and is small enough to enumerate.
type twoStateModel struct{ initial, a11, a22, rate1, rate2 float64 }

func (m twoStateModel) String() string {
	return fmt.Sprintf(`{"pi": [%v, %v], "A": [[%v, %v], [%v, %v]], "lambda": [%v, %v]}`, m.initial, 1-m.initial, m.a11, 1-m.a11, 1-m.a22, m.a22, m.rate1, m.rate2)
}

// enumeratePaths returns the probability of each path given y. Bit t of the index is the state at step t.
func (m twoStateModel) enumeratePaths(y []float64) []float64 {
	joint, total := make([]float64, 1<<len(y)), 0.0
	for path := range joint {
		p, first := 1.0, m.initial
		for t, v := range y {
			state := path >> t & 1
			if p *= []float64{first, 1 - first}[state]; !math.IsNaN(v) {
				p *= distuv.Poisson{Lambda: []float64{m.rate1, m.rate2}[state]}.Prob(v)
			}
			first = []float64{m.a11, 1 - m.a22}[state]
		}
		joint[path], total = p, total+p
	}
	for path := range joint {
		joint[path] /= total
	}
	return joint
}

// smoothSecondState returns the probability of the second state at step t, given y.
func (m twoStateModel) smoothSecondState(y []float64, t int) (p float64) {
	for path, proportion := range m.enumeratePaths(y) {
		p += proportion * float64(path>>t&1)
	}
	return p
}

func TestDecodingMatchesEnumeration(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		y := rapid.SliceOfN(rapid.SampledFrom([]float64{0, 1, 3, 9, math.NaN()}), 1, 6).Draw(rt, "y")
		probability, rate := rapid.Float64Range(0.01, 0.99), rapid.Float64Range(0.1, 12)
		var models [2]twoStateModel
		for i := range models {
			models[i] = twoStateModel{probability.Draw(rt, "initial"), probability.Draw(rt, "a11"), probability.Draw(rt, "a22"), rate.Draw(rt, "rate"), rate.Draw(rt, "rate")}
		}
		r := loadFixedResult(t, models[0].String(), model.Series(y, y))
		r.Draws[0] = append(r.Draws[0], loadFixedResult(t, models[1].String(), model.Series(y)).ParameterValues)
		d, path := runDecode(t, r), 0
		for step := range y {
			assert.InDelta(rt, (models[0].smoothSecondState(y, step)+models[1].smoothSecondState(y, step))/2, d.Smoothed(len(y)+step, 1), 1e-9)
			assert.InDelta(rt, (models[0].smoothSecondState(y[:step+1], step)+models[1].smoothSecondState(y[:step+1], step))/2, d.Filtered(step, 1), 1e-9)
			path |= int(d.Viterbi[step]) << step
		}
		assert.InDelta(rt, slices.Max(models[0].enumeratePaths(y)), models[0].enumeratePaths(y)[path], 1e-12)
	})
}

func TestDecodingMatchesPublishedValues(t *testing.T) {
	expected := testkit.Read(t, testkit.Shared(t, "reference/earthquakes_3state_decoding.csv"), "local", "viterbi")
	d := runDecode(t, loadFixedResult(t, publishedParams, readEarthquakes(t)))
	require.Len(t, d.Viterbi, expected.StepCount())
	for step, state := range d.Viterbi {
		smoothed := []float64{d.Smoothed(step, 0), d.Smoothed(step, 1), d.Smoothed(step, 2)}
		assert.EqualValues(t, expected.Columns[0].Values[step], 1+slices.Index(smoothed, slices.Max(smoothed)), step)
		assert.EqualValues(t, expected.Columns[1].Values[step], 1+state, step)
	}
}

func TestDecodingHandlesEdgeCases(t *testing.T) {
	files, err := filepath.Glob(testkit.Path("score/*.json"))
	require.NoError(t, err)
	require.Len(t, files, 10)
	for _, file := range files {
		params, err := os.ReadFile(file)
		require.NoError(t, err)
		options := table.Options{}
		if strings.Contains(file, "short-sequences") {
			options.Sequence = "id"
		}
		r := loadFixedResult(t, string(params), testkit.ReadWith(t, strings.TrimSuffix(file, "json")+"csv", options))
		d := runDecode(t, r)
		for step := range d.Viterbi {
			var filtered, smoothed float64
			for k := range r.Model.States() {
				filtered, smoothed = filtered+d.Filtered(step, k), smoothed+d.Smoothed(step, k)
			}
			require.InDeltaSlice(t, []float64{1, 1}, []float64{filtered, smoothed}, 1e-12, file)
			require.Positive(t, d.Smoothed(step, int(d.Viterbi[step])), file)
		}
	}
}

func TestPathsAndChangesMatchEnumeration(t *testing.T) {
	const n = 20_000
	m, y := twoStateModel{0.8, 0.7, 0.6, 2, 4}, []float64{1, 2, math.NaN(), 5, 3}
	r, expected := loadFixedResult(t, m.String(), model.Series(y)), m.enumeratePaths(y)
	counts := make([]float64, len(expected))
	require.NoError(t, analysis.Paths(t.Context(), r, n, func(_ int, path []uint8) error {
		number := 0
		for step, state := range path {
			number |= int(state) << step
		}
		counts[number]++
		return nil
	}))
	for path, p := range expected {
		assert.InDelta(t, n*p, counts[path], 4*math.Sqrt(n*p)+1, path)
	}

	r.Options.Level = 0.6
	changes, paths, err := analysis.Changes(t.Context(), r)
	require.NoError(t, err)
	quantile := func(p float64) float64 {
		for step, entered := 0, 0.0; ; step++ {
			for path := 1 << step; path < len(expected); path += 2 << step { // its lowest bit is this step's
				entered += expected[path] / (1 - expected[0])
			}
			if entered >= p {
				return float64(step + 1)
			}
		}
	}
	assert.InDelta(t, 1-expected[0], changes[1].Probability, 4*math.Sqrt(expected[0]/float64(paths)))
	assert.Equal(t, []float64{quantile(0.2), quantile(0.5), quantile(0.8)}, []float64{changes[1].Lower, changes[1].Median, changes[1].Upper})
}

func TestAStateThatIsNeverEnteredHasNoTime(t *testing.T) {
	changes, _, err := analysis.Changes(t.Context(), loadFixedResult(t, twoStateModel{1, 1, 1, 2, 4}.String(), model.Series([]int{1, 2}, []int{3})))
	require.NoError(t, err)
	assert.Equal(t, "[{0 0 1 1 1 1} {0 1 0 NaN NaN NaN} {1 0 1 1 1 1} {1 1 0 NaN NaN NaN}]", fmt.Sprint(changes))
}

func TestResultsAreIndependentOfThreadCount(t *testing.T) {
	var answers [2][]any
	for i, threads := range []int{1, 5} {
		r := runFit(t, readEarthquakes(t), model.Spec{States: 2, Family: "poisson"}, fit.Options{Seed: 3, Draws: 100, Threads: threads})
		changes, _, err := analysis.Changes(t.Context(), r)
		require.NoError(t, err)
		loo, err := analysis.LeaveOneOut(t.Context(), r)
		require.NoError(t, err)
		d := runDecode(t, r)
		assert.InDelta(t, r.Current[0][0], d.Filtered(106, 0), 1e-7)
		d.Model = nil
		answers[i] = []any{d, changes, runForecast(t, r, analysis.Horizon{Steps: 3}).Steps, loo, r.Goodness}
	}
	assert.Equal(t, answers[0], answers[1])
}

func TestDecodingErrorsAndCancellation(t *testing.T) {
	r := loadFixedResult(t, `{"pi": [1, 0], "A": [[1, 0], [0, 1]], "lambda": [0, 5]}`, model.Series([]int{0, 0}))
	_, err := analysis.On(r, model.Series([]int{0, 3}))
	assert.ErrorContains(t, err, "step 2 is impossible")
	assert.ErrorContains(t, analysis.Paths(t.Context(), r, analysis.MaxPaths+1, nil), "cannot sample 1000001 paths")
	writeError := errors.New("disk full")
	assert.ErrorIs(t, analysis.Paths(t.Context(), r, 2, func(int, []uint8) error { return writeError }), writeError)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = analysis.Decode(ctx, r)
	assert.ErrorIs(t, err, context.Canceled)
}

func ExampleDecode() {
	ctx, counts := context.Background(), []int{1, 0, 2, 1, 0, 1, 11, 9, 12, 8, 10, 13}
	result, err := fit.Run(ctx, model.Series(counts), model.Spec{States: 2}, fit.Options{Seed: 1})
	if err != nil {
		panic(err)
	}
	states, _ := analysis.Decode(ctx, result)
	changes, _, _ := analysis.Changes(ctx, result)
	fmt.Printf("%v %.1f\n", states.Viterbi, states.Smoothed(6, 1))
	fmt.Println("state 2 began at step", changes[1].Median)
	// Output:
	// [0 0 0 0 0 0 1 1 1 1 1 1] 1.0
	// state 2 began at step 7
}

func BenchmarkDecode(b *testing.B) {
	const params = `{"pi": "stationary", "lambda": [2, 8, 20], "A": [[0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.05, 0.05, 0.9]]}`
	r := loadFixedResult(b, params, testkit.Simulate(b, params, testkit.Steps(100_000), 1))
	r.Draws[0] = slices.Repeat(r.Draws[0], 200)
	for b.Loop() {
		runDecode(b, r)
	}
}
