package analysis_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

// simulateAutoregression returns a series with a gap, and its complete pairs of a lag and a value.
func simulateAutoregression(t *testing.T, stepCount int) (data model.Data, lags, values []float64, steps []int) {
	data = testkit.Simulate(t, `{"family": "normal", "pi": [1], "A": [[1]], "mu": 1, "sigma": 2, "ar_1": 0.6}`, testkit.Steps(stepCount), 3)
	y := data.Columns[0].Values
	y[10] = math.NaN()
	for i := 1; i < len(y); i++ {
		if !math.IsNaN(y[i] + y[i-1]) {
			lags, values, steps = append(lags, y[i-1]), append(values, y[i]), append(steps, i)
		}
	}
	return data, lags, values, steps
}

func TestIntervalsOfAnAutoregressionMatchLeastSquares(t *testing.T) {
	data, lags, values, _ := simulateAutoregression(t, 400)
	_, c := runIntervals(t, data, model.Spec{States: 1, Family: "normal", Lags: 1}, analysis.IntervalOptions{Bootstrap: 999})
	n, p := float64(len(lags)), c.Parameter("ar_1[1]")
	_, slope := stat.LinearRegression(lags, values, nil, false)
	ratio := stat.Variance(values, nil)/stat.Variance(lags, nil) - slope*slope // the residual sum of squares over that of the lags
	assert.InDelta(t, slope, p.MLE, 1e-5)
	assert.InEpsilon(t, math.Sqrt(ratio/n), p.StandardError, 1e-3)
	halfWidth := math.Sqrt(ratio * math.Expm1(z95*z95/n))
	assertEndpoints(t, slope-halfWidth, slope+halfWidth, p.Profile, 0.005, "profile")
	// Kendall's bias and the asymptotic variance of a first-order coefficient.
	centre, halfWidth := slope-(1+3*slope)/n, z95*math.Sqrt((1-slope*slope)/n)
	assertEndpoints(t, centre-halfWidth, centre+halfWidth, p.Bootstrap, 0.1, "bootstrap")
}

// The MLE of a right-censored exponential rate is the number of exact values over the total time.
func TestIntervalsOfACensoredRateHaveClosedForms(t *testing.T) {
	const limit, n = 0.5, 400
	data := testkit.Simulate(t, `{"family": "exponential", "pi": [1], "A": [[1]], "rate": 1}`, testkit.Steps(n), 1)
	column, exactCount, totalTime := &data.Columns[0], 0.0, 0.0
	column.Censoring = make([]model.Censoring, n)
	for i, y := range column.Values {
		if totalTime += min(y, limit); y > limit {
			column.Values[i], column.Censoring[i] = limit, model.Above
		} else {
			exactCount++
		}
	}
	_, c := runIntervals(t, data, model.Spec{States: 1, Family: "exponential"}, analysis.IntervalOptions{Bootstrap: 999})
	rate, p := exactCount/totalTime, c.Parameter("rate[1]")
	assert.InEpsilon(t, rate, p.MLE, 1e-5)
	assert.InEpsilon(t, rate/math.Sqrt(exactCount), p.StandardError, 1e-3)
	for _, endpoint := range []float64{p.Profile.Lower, p.Profile.Upper} {
		assert.InDelta(t, z95*z95/2, exactCount*math.Log(rate/endpoint)-(rate-endpoint)*totalTime, 0.01)
	}
	// Replicates without the censoring would give an interval that is narrower by 37%.
	factor := math.Exp(z95 / math.Sqrt(exactCount))
	assertEndpoints(t, rate/factor, rate*factor, p.Bootstrap, 0.1, "bootstrap")
}

// With sigma known and a flat prior, a regression's leave-one-out density is normal, with the variance inflated by the leverage.
func TestLeaveOneOutWithLagsMatchesRegression(t *testing.T) {
	data, lags, values, steps := simulateAutoregression(t, 60)
	spec := model.Spec{States: 1, Family: "normal", Lags: 1, Fix: []string{"sigma = 2"}, Priors: []string{"mu ~ normal(0, 100)", "ar_1 ~ normal(0, 100)"}}
	loo, err := analysis.LeaveOneOut(t.Context(), runFit(t, data, spec, fit.Options{Seed: 1}))
	require.NoError(t, err)
	intercept, slope := stat.LinearRegression(lags, values, nil, false)
	mean, variance := stat.PopMeanVariance(lags, nil)
	expected, total := slices.Repeat([]float64{math.NaN()}, 60), 0.0
	for i, step := range steps {
		complement := 1 - (1+(lags[i]-mean)*(lags[i]-mean)/variance)/float64(len(lags))
		expected[step] = distuv.Normal{Sigma: 2 / math.Sqrt(complement)}.LogProb((values[i] - intercept - slope*lags[i]) / complement)
		total += expected[step]
	}
	assert.InDeltaSlice(t, expected, loo.Pointwise, 0.05)
	assert.InDelta(t, total, loo.ELPD, 0.2)
	assert.Zero(t, loo.UnreliableCount)
}

// With equal rows in A the states are independent, so each step's probabilities follow from Bayes' rule.
func TestDecodingOfNewDataUsesTheirLagsAndBounds(t *testing.T) {
	const chain = `"pi": [0.5, 0.5], "A": [[0.5, 0.5], [0.5, 0.5]], "lambda": [2, 6]`
	decodeSecondStep := func(params string, data model.Data) float64 {
		r, err := analysis.On(loadFixedResult(t, params, model.Series([]int{30, 40, 50})), data)
		require.NoError(t, err)
		return runDecode(t, r).Smoothed(1, 1)
	}
	data := model.Series([]int{3, 5})
	low, high := distuv.Poisson{Lambda: 2 * math.Exp(0.5*(math.Log(4)-1))}.Prob(5), distuv.Poisson{Lambda: 6 * math.Exp(0.2*(math.Log(4)-1))}.Prob(5)
	assert.InDelta(t, high/(low+high), decodeSecondStep(`{`+chain+`, "ar_1": [0.5, 0.2], "frame": {"lags": [{"offset": 1, "centre": 1}]}}`, data), 1e-8)
	data.Columns[0].Censoring = []model.Censoring{model.Exact, model.Below}
	low, high = distuv.Poisson{Lambda: 2}.CDF(4), distuv.Poisson{Lambda: 6}.CDF(4)
	assert.InDelta(t, high/(low+high), decodeSecondStep(`{`+chain+`}`, data), 1e-8)
}
