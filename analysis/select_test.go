package analysis_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/hmmc-dev/hmmc/internal/numeric"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

func newEvidenceSpec(states int, order string) model.Spec {
	return model.Spec{States: states, Family: "poisson", Initial: model.Uniform, Order: order, Priors: []string{"lambda ~ gamma(1, 0.01)", "A ~ dirichlet(1)"}}
}

func TestEvidenceMatchesImportanceSampling(t *testing.T) {
	testkit.Long(t)
	for _, c := range []struct {
		file     string
		states   int
		expected float64
	}{{"earthquakes.csv", 1, -396.654}, {"earthquakes.csv", 2, -354.019}, {"earthquakes.csv", 3, -350.55}, {"two-modes.csv", 2, -681.722}} {
		for _, order := range []string{"", model.Unordered} {
			r := runFit(t, testkit.Read(t, testkit.Path(c.file)), newEvidenceSpec(c.states, order), fit.Options{Seed: 1})
			actual, standardError, err := analysis.Evidence(t.Context(), r)
			require.NoError(t, err)
			t.Logf("%s, %d states, order %q: %.3f ± %.3f", c.file, c.states, order, actual, standardError)
			assert.InDelta(t, c.expected, actual, 0.1)
		}
	}
}

// The marginal likelihood is the prior mean of the likelihood, which a grid computes for 5 steps.
// The posterior is so diffuse that its symmetric copies overlap.
func TestEvidenceCountsOverlappingCopiesOnce(t *testing.T) {
	y := []float64{3, -2.5, 0.4, 2.8, 1}
	spec := model.Spec{States: 2, Family: "vonmises", Initial: model.Uniform, Fix: []string{"kappa = 1", "A[1,1] = 0.8", "A[2,2] = 0.8"}}
	r := runFit(t, model.Series(y), spec, fit.Options{Seed: 1, Draws: 2000})
	require.Empty(t, r.Model.Order())
	const grid, besselOfOne = 40, 1.2660658777520084
	expected := 0.0
	for i := range grid * grid {
		first, second := 0.5, 0.5
		for _, v := range y {
			first *= math.Exp(math.Cos(v-2*math.Pi*float64(i/grid)/grid)) / (2 * math.Pi * besselOfOne)
			second *= math.Exp(math.Cos(v-2*math.Pi*float64(i%grid)/grid)) / (2 * math.Pi * besselOfOne)
			first, second = 0.8*first+0.2*second, 0.2*first+0.8*second
		}
		expected += (first + second) / grid / grid
	}
	actual, standardError, err := analysis.Evidence(t.Context(), r)
	require.NoError(t, err)
	assert.Less(t, standardError, 0.02)
	assert.InDelta(t, math.Log(expected), actual, 4*standardError)
}

// computeLogMeanRatio returns the log of the posterior mean likelihood ratio, and its Monte Carlo error.
func computeLogMeanRatio(t *testing.T, r *fit.Result, numerator, denominator *model.Model) (value, mcse float64) {
	ratios, numeratorInstance, denominatorInstance := fit.ExtractColumn(r.Draws, 0), numerator.NewInstance(r.ParameterValues), denominator.NewInstance(r.ParameterValues)
	for c, chain := range r.Draws {
		for d, draw := range chain {
			numeratorInstance.SetParameters(draw)
			denominatorInstance.SetParameters(draw)
			a, _ := numeratorInstance.LogLikelihood(model.Kernel)
			b, _ := denominatorInstance.LogLikelihood(model.Kernel)
			ratios[c][d] = math.Exp(a - b)
		}
	}
	s := diagnostics.Summarise(ratios, 0.9)
	require.Positive(t, s.Mean)
	return math.Log(s.Mean), s.MCSE / s.Mean
}

func TestLeaveOneOutMatchesRefits(t *testing.T) {
	testkit.Long(t)
	for _, c := range []struct{ rates, prior string }{{"[2, 9]", "gamma(2, 0.3)"}, {"[100000, 120000]", "gamma(2, 0.00002)"}} {
		data := testkit.Simulate(t, `{"pi": [0.5, 0.5], "A": [[0.8, 0.2], [0.2, 0.8]], "lambda": `+c.rates+`}`, testkit.Steps(20), 3)
		data.Columns[0].Values[7] = math.NaN()
		spec := model.Spec{States: 2, Family: "poisson", Priors: []string{"lambda ~ " + c.prior}}
		r := runFit(t, data, spec, fit.Options{Seed: 1, Draws: 1000})
		loo, err := analysis.LeaveOneOut(t.Context(), r)
		require.NoError(t, err)
		compared, maxError := 0, 0.0
		for step, actual := range loo.Pointwise {
			if assert.Equal(t, step == 7, math.IsNaN(actual)); !(loo.KHats[step] < analysis.LargestKHat) {
				continue
			}
			y := slices.Clone(data.Columns[0].Values)
			y[step] = math.NaN()
			refit := runFit(t, model.Series(y), spec, fit.Options{Seed: uint64(2 + step), Draws: 500})
			expected, refitError := computeLogMeanRatio(t, refit, r.Model, refit.Model)
			_, looError := computeLogMeanRatio(t, r, refit.Model, r.Model)
			compared, maxError = compared+1, max(maxError, math.Abs(actual-expected)/math.Hypot(refitError, looError))
		}
		t.Logf("rates %s: %d steps, at worst %.1f Monte Carlo errors", c.rates, compared, maxError)
		assert.GreaterOrEqual(t, compared, 17)
		assert.Less(t, maxError, 4.0)
	}
}

// One Poisson state has a negative binomial leave-one-out density.
func TestLeaveOneOutOfALongSeriesIsExact(t *testing.T) {
	data := testkit.Simulate(t, `{"pi": [1], "A": [[1]], "lambda": [4]}`, model.Data{Ends: []int{7, 30_000}}, 1)
	loo, err := analysis.LeaveOneOut(t.Context(), runFit(t, data, newEvidenceSpec(1, ""), fit.Options{Seed: 1, Draws: 200}))
	require.NoError(t, err)
	shape, rate, expected := 1.0, 0.01+29_999, 0.0
	for _, y := range data.Columns[0].Values {
		shape += y
	}
	for _, y := range data.Columns[0].Values {
		expected += numeric.LogGamma(shape) - numeric.LogGamma(shape-y) - numeric.LogGamma(y+1) - (shape-y)*math.Log1p(1/rate) - y*math.Log(rate+1)
	}
	assert.InDelta(t, expected, loo.ELPD, 0.3, "without its correction it is 1 too high")
}

func runSelect(t *testing.T, data model.Data, spec model.Spec, states ...int) *analysis.Selection {
	s, err := analysis.Select(t.Context(), data, spec, states, fit.Options{Seed: 1})
	require.NoError(t, err)
	t.Log(s.Recommendation, s.Notes)
	return s
}

func TestSelectRecommendsByBIC(t *testing.T) {
	testkit.Long(t)
	spec := model.Spec{Family: "poisson", Initial: model.Stationary, Structure: model.Plain}
	s := runSelect(t, readEarthquakes(t), spec, 4, 3, 2)
	assert.Equal(t, 3, s.Recommended)
	assert.InDelta(t, 700.98, s.Candidates[1].BIC, 0.01)
	assert.InDelta(t, s.Candidates[0].LOO.ELPD-s.Candidates[1].LOO.ELPD, s.Candidates[0].LOOGain, 1e-9)

	s = runSelect(t, readEarthquakes(t), spec, 1, 2)
	assert.Zero(t, s.Recommended)
	assert.Contains(t, s.Recommendation.String(), "the largest model tried")

	s = runSelect(t, testkit.Read(t, testkit.Path("one-regime.csv")), model.Spec{}, 1, 2)
	assert.Equal(t, 1, s.Recommended)
	assert.True(t, s.OK())

	s = runSelect(t, readEarthquakes(t), model.Spec{Family: "poisson", Fix: []string{"lambda[2] = 26"}}, 1, 2)
	assert.Contains(t, fmt.Sprint(s.Notes), "Left out 1 state")
}

func TestSelectRecommendsTheChoiceOfMaximise(t *testing.T) {
	testkit.Long(t)
	expected, err := fit.Maximise(t.Context(), readEarthquakes(t), model.Spec{}, fit.Options{Seed: 1})
	require.NoError(t, err)
	s := runSelect(t, readEarthquakes(t), model.Spec{}, 1, 2, 3)
	assert.Equal(t, expected.Model.States(), s.Recommended)
	assert.Equal(t, expected.Model.Spec(), s.Best.Model.Spec())
	assert.True(t, s.IsOneStepAhead())
}

func TestSelectSkipsOverfittedModelOnLongSeries(t *testing.T) {
	data := testkit.Simulate(t, `{"pi": [1], "A": [[1]], "lambda": [4]}`, testkit.Steps(40_000), 1)
	s := runSelect(t, data, model.Spec{Family: "poisson"}, 1, 2)
	assert.Equal(t, 1, s.Recommended)
	assert.Empty(t, s.Candidates[0].UnreliableReason)
	assert.Contains(t, s.Candidates[1].UnreliableReason.String(), "not sampled")
	assert.Greater(t, s.Candidates[1].BIC, s.Candidates[0].BIC)
}

func ExampleSelect() {
	counts := slices.Repeat([]int{1, 0, 2, 1, 0, 3, 1, 1, 11, 9, 15, 8, 6, 13}, 4)
	selection, err := analysis.Select(context.Background(), model.Series(counts), model.Spec{Structure: model.Plain}, []int{1, 2, 3}, fit.Options{Seed: 1})
	if err != nil {
		panic(err)
	}
	fmt.Println(selection.Recommended)
	// Output: 2
}
