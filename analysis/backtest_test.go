package analysis_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/model"
)

func newBacktestData(values []float64) model.Data {
	return model.Data{Columns: []model.Column{{Name: "y", Values: values}}, Ends: []int{len(values)}}
}

// simulateSeasonalCounts returns autocorrelated counts with a period of 12.
func simulateSeasonalCounts(stepCount int) (values []float64) {
	rng, noise := rand.New(rand.NewPCG(1, 2)), 0.0
	for t := range stepCount {
		noise = 0.8*noise + 0.25*rng.NormFloat64()
		values = append(values, distuv.Poisson{Lambda: math.Exp(4 + math.Sin(2*math.Pi*float64(t)/12) + noise), Src: rng}.Rand())
	}
	return values
}

func TestBacktestIgnoresDataAfterEachOrigin(t *testing.T) {
	const lastOrigin = 83
	original := newBacktestData(simulateSeasonalCounts(110))
	// The later values would change the family, the priors, the centring, the period and whether lags are allowed.
	changed := newBacktestData(slices.Clone(original.Columns[0].Values))
	for step := lastOrigin; step < changed.StepCount(); step++ {
		changed.Columns[0].Values[step] = 1e4*math.Sin(float64(step)) + 0.5
	}
	changed.Columns[0].Censoring = make([]model.Censoring, changed.StepCount())
	changed.Columns[0].Censoring[100] = model.Below
	formatForecasts := func(data model.Data, threadCount int) (lines []string) {
		plan := analysis.BacktestPlan{From: 80, To: new(float64(lastOrigin)), Steps: 3, Refit: 3}
		result, err := analysis.Backtest(t.Context(), data, model.Spec{}, plan, fit.Options{Seed: 1, Threads: threadCount, Draws: 20})
		require.NoError(t, err)
		require.Len(t, result.Forecasts, 12)
		require.Len(t, result.Refits, 2)
		require.Positive(t, result.Refits[0].Spec.Lags)
		for _, f := range result.Forecasts {
			lines = append(lines, fmt.Sprint(f.Origin, f.Step, f.Time, f.Quantiles))
		}
		return lines
	}
	expected := formatForecasts(original, 1)
	assert.Equal(t, expected, formatForecasts(changed, 2))

	truncated := newBacktestData(slices.Clone(original.Columns[0].Values[:lastOrigin]))
	truncated.Columns[0].Values[lastOrigin-2] *= 2 // at the origin 82, which is filtered and not refitted
	actual := formatForecasts(truncated, 2)
	assert.Equal(t, expected[:6], actual[:6])
	assert.NotEqual(t, expected[6], actual[6])
}

func TestBacktestMatchesFitAndForecast(t *testing.T) {
	values, options := simulateSeasonalCounts(70), fit.Options{Seed: 3, Chains: 2, Draws: 100, CostBudget: 1}
	spec := model.Spec{States: 1, Family: "negbinomial", Lags: 1, EmissionOn: []string{"season(12)"}}
	backtest, err := analysis.Backtest(t.Context(), newBacktestData(values), spec, analysis.BacktestPlan{From: 60, To: new(60.0), Steps: 2}, options)
	require.NoError(t, err)
	result, err := fit.Run(t.Context(), newBacktestData(values[:60]), spec, options)
	require.NoError(t, err)
	forecast, err := analysis.Forecast(t.Context(), result, analysis.Horizon{Steps: 2, Quantiles: analysis.ListHubQuantiles()})
	require.NoError(t, err)
	for i, f := range backtest.Forecasts {
		y := values[60+i]
		assert.Equal(t, forecast.Steps[i].Columns[0].Quantiles, f.Quantiles[0])
		assert.Equal(t, y, f.Outcome)
		assert.InDelta(t, math.Log(forecast.CDF(i, 0, y)-forecast.CDF(i, 0, y-1)), f.LogScore, 1e-6)
		assert.Equal(t, values[59], f.Quantiles[1][11], "the naive median")
		var seasonal []float64
		for step := range 60 {
			if distance := 60 + i - step; distance > 2 && (distance+2)%12 <= 4 {
				seasonal = append(seasonal, values[step])
			}
		}
		slices.Sort(seasonal)
		assert.InDelta(t, (seasonal[(len(seasonal)-1)/2]+seasonal[len(seasonal)/2])/2, f.Quantiles[2][11], 1e-9, "the seasonal median")
	}
}

// The WIS is the weighted sum of interval scores of Bracher et al. (2021), equation 1.
func TestScoreBacktestMatchesIntervalScores(t *testing.T) {
	const outcome = 1.5
	levels, f := analysis.ListHubQuantiles(), analysis.BacktestForecast{Step: 1, Outcome: outcome}
	for _, p := range levels {
		f.Quantiles[0] = append(f.Quantiles[0], distuv.UnitNormal.Quantile(p))
	}
	expected := outcome / 2
	for i, p := range levels[:11] {
		lower, upper := f.Quantiles[0][i], f.Quantiles[0][22-i]
		expected += p * (upper - lower + max(outcome-upper, 0)/p)
	}
	scores := analysis.ScoreBacktest([]analysis.BacktestForecast{f, {Step: 1, Outcome: math.NaN(), Quantiles: f.Quantiles}}, true)
	require.Len(t, scores, 1)
	assert.InDelta(t, expected/11.5, scores[0].WIS, 1e-12)
	assert.Equal(t, []float64{1, 0, 1}, []float64{float64(scores[0].Count), scores[0].Coverage50, scores[0].Coverage95})
}

func TestForecastQuantilesAndPathsAgreeWithCDF(t *testing.T) {
	values := simulateSeasonalCounts(80)
	for step := range values {
		values[step] *= 1000
	}
	for _, lags := range []int{0, 1} {
		result, err := fit.Run(t.Context(), newBacktestData(values), model.Spec{States: 2, Family: "negbinomial", Lags: lags}, fit.Options{Seed: 1, Chains: 2, Draws: 100, CostBudget: 1})
		require.NoError(t, err)
		horizon := analysis.Horizon{Steps: 2, Quantiles: analysis.ListHubQuantiles()}
		forecast, err := analysis.Forecast(t.Context(), result, horizon)
		require.NoError(t, err)
		paths, err := analysis.SimulateForecast(t.Context(), result, horizon, 8000)
		require.NoError(t, err)
		var byStep [2][]float64
		for i, step := range forecast.Steps {
			for _, path := range paths.Values {
				byStep[i] = append(byStep[i], path[i])
			}
			for j, q := range step.Columns[0].Quantiles {
				assert.InDelta(t, horizon.Quantiles[j], forecast.CDF(i, 0, q), 1e-4+0.012*float64(lags*i), "lags %d, step %d", lags, i+1)
				assert.InDelta(t, horizon.Quantiles[j], stat.CDF(q, stat.Empirical, slices.Sorted(slices.Values(byStep[i])), nil), 0.04)
			}
		}
		assert.Greater(t, stat.Correlation(byStep[0], byStep[1], nil), 0.1, "a path is a joint draw")
	}
}
