package analysis_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

func getError[T any](_ T, err error) error { return err }

func TestGivenRejectsInvalidValues(t *testing.T) {
	m, values := testkit.Load(t, `{"pi": [0.5, 0.5], "A": [[0.9, 0.1], [0.2, 0.8]], "lambda": [1, 6]}`, model.Series([]int{1, 5}))
	assert.ErrorContains(t, getError(analysis.Given(nil, values, fit.Options{})), "model is nil")
	assert.ErrorContains(t, getError(analysis.Given(m, values[:3], fit.Options{})), "3 values for 12 parameters")
	for _, c := range []struct {
		index    int
		value    float64
		expected string
	}{{0, 0.9, "pi sums to 1.4"}, {2, 0.5, "sums to 0.6"}, {6, -1, "lambda"}, {7, math.NaN(), "lambda[2] is NaN"}, {7, math.Inf(1), "lambda[2] is +Inf"}} {
		invalid := slices.Clone(values)
		invalid[c.index] = c.value
		assert.ErrorContains(t, getError(analysis.Given(m, invalid, fit.Options{})), c.expected)
	}
}

func TestInvalidResultsReturnErrors(t *testing.T) {
	ctx, given := t.Context(), loadFixedResult(t, publishedParams, readEarthquakes(t))
	for _, r := range []*fit.Result{nil, {}, {Maximum: given.Maximum}, given} {
		_, _, err := analysis.Evidence(ctx, r)
		errs := []error{err, getError(analysis.Compare(ctx, r, analysis.IntervalOptions{})), getError(analysis.LeaveOneOut(ctx, r))}
		if r != given {
			_, _, err = analysis.Changes(ctx, r)
			errs = append(errs, err, getError(analysis.Decode(ctx, r)), getError(analysis.On(r, readEarthquakes(t))),
				getError(analysis.Forecast(ctx, r, analysis.Horizon{Steps: 1})), analysis.Paths(ctx, r, 1, nil))
		}
		for i, err := range errs {
			assert.ErrorContains(t, err, "the result", "function %d", i)
		}
	}
	assert.ErrorContains(t, analysis.Paths(ctx, given, 1, nil), "visit is nil")
	for _, maximum := range []*fit.Maximum{nil, {}, given.Maximum} {
		assert.ErrorContains(t, getError(analysis.Intervals(ctx, maximum, analysis.IntervalOptions{})), "fit.Maximise")
	}
}

func TestUnknownParameterIsDistinguishable(t *testing.T) {
	r := runFit(t, readEarthquakes(t), model.Spec{States: 2}, fit.Options{Seed: 1, Chains: 2, Draws: 50})
	confidences, err := analysis.Intervals(t.Context(), r.Maximum, analysis.IntervalOptions{})
	require.NoError(t, err)
	for name, expected := range map[string]bool{"lambda[0]": false, "lambda[2]": true} {
		estimate, hasEstimate := r.LookupParameter(name)
		confidence, hasConfidence := confidences.LookupParameter(name)
		assert.Equal(t, []bool{expected, expected, expected, expected, expected, expected},
			[]bool{hasEstimate, hasConfidence, !math.IsNaN(estimate.Mean), !math.IsNaN(r.Parameter(name).Interval[0]), !math.IsNaN(confidence.MLE), confidences.Parameter(name).Wald.Exists()})
	}
	loo, err := analysis.LeaveOneOut(t.Context(), r)
	require.NoError(t, err)
	assert.InDelta(t, 0.5, loo.KHatThreshold, 1e-12, "1 - 1/log10(100)")
}
