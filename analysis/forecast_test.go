package analysis_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/model"
)

func runForecast(t testing.TB, r *fit.Result, horizon analysis.Horizon) *analysis.ForecastResult {
	t.Helper()
	o, err := analysis.Forecast(t.Context(), r, horizon)
	require.NoError(t, err)
	return o
}

func TestForecastMatchesPublishedValues(t *testing.T) {
	o := runForecast(t, loadFixedResult(t, publishedParams, readEarthquakes(t)), analysis.Horizon{Steps: 30})
	for year, expected := range map[int][3]float64{
		2007: {0.951, 0.021, 13.68}, 2008: {0.909, 0.038, 14.13}, 2009: {0.871, 0.052, 14.52}, 2016: {0.674, 0.107, 16.36}, 2036: {0.482, 0.145, 18.00},
	} {
		step := o.Steps[year-2007]
		assert.Equal(t, fmt.Sprint(year), o.Model.Data().TimeAxis.FormatTime(step.Time))
		assert.InDeltaSlice(t, expected[:2], []float64{step.States[0], step.States[2]}, 0.00051, year)
		assert.InDelta(t, expected[2], step.Columns[0].Mean, 0.0051, year)
	}
}

func TestForecastIsTheMixtureOverDrawsAndStates(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		probability, rate := rapid.Float64Range(0.01, 0.99), rapid.Float64Range(0.01, 60)
		y, level := []float64{3, 8, math.NaN(), math.NaN()}, probability.Draw(rt, "level")
		var models [2]twoStateModel
		for i := range models {
			models[i] = twoStateModel{probability.Draw(rt, "initial"), probability.Draw(rt, "a11"), probability.Draw(rt, "a22"), rate.Draw(rt, "rate"), rate.Draw(rt, "rate")}
		}
		r := loadFixedResult(t, models[0].String(), model.Series([]float64{40}, y[:2]))
		r.Draws[0] = append(r.Draws[0], loadFixedResult(t, models[1].String(), model.Series(y)).ParameterValues)
		mixed := func(f func(distuv.Poisson) float64) (sum float64) {
			for _, m := range models {
				sum += ((1-m.smoothSecondState(y, 3))*f(distuv.Poisson{Lambda: m.rate1}) + m.smoothSecondState(y, 3)*f(distuv.Poisson{Lambda: m.rate2})) / 2
			}
			return sum
		}
		actual := runForecast(t, r, analysis.Horizon{Steps: 2, Level: level}).Steps[3].Columns[0]
		assert.InDelta(rt, mixed(distuv.Poisson.Mean), actual.Mean, 1e-9)
		for p, quantile := range map[float64]float64{(1 - level) / 2: actual.Lower, 0.5: actual.Median, (1 + level) / 2: actual.Upper} {
			assert.GreaterOrEqual(rt, mixed(func(d distuv.Poisson) float64 { return d.CDF(quantile) }), p-1e-9)
			assert.Less(rt, mixed(func(d distuv.Poisson) float64 { return d.CDF(quantile - 1) }), p+1e-9)
		}
	})
}

// With equal rows of A the steps are independent, so a long simulation estimates the forecast distribution.
func TestForecastOfEveryFamilyMatchesSimulation(t *testing.T) {
	const n = 40_000
	for _, column := range []string{
		`"lambda": [1e9, 1.0001e9]`, `"lambda": [0, 0.4]`, `"family": "negbinomial", "lambda": [2, 300], "phi": [0.5, 3]`,
		`"family": "zipoisson", "lambda": [2, 9], "zero": [0.5, 0.1]`, `"family": "binomial", "p": [0.02, 0.6]`,
		`"family": "categorical", "symbols": ["a", "b", "c"], "B": [[0.8, 0.1, 0.1], [0.1, 0.3, 0.6]]`,
		`"family": "normal", "mu": [1e6, 1000003], "sigma": [0.001, 2]`, `"family": "lognormal", "mu": [-20, -18], "sigma": [1.5, 1]`,
		`"family": "gamma", "mu": [1, 5], "sigma": [4, 1]`, `"family": "exponential", "rate": [0.1, 3]`,
		`"family": "vonmises", "mu": [2.4, -2.9], "kappa": [1, 8]`, `"family": "vonmises", "mu": [3, -3], "kappa": [900, 9000]`,
	} {
		t.Run(column, func(t *testing.T) {
			params := `{"pi": [0.3, 0.7], "A": [[0.3, 0.7], [0.3, 0.7]], ` + column + `}`
			y := testkit.Simulate(t, params, testkit.Steps(n), 1).Columns[0].Values
			o := runForecast(t, loadFixedResult(t, params, testkit.Simulate(t, params, testkit.Steps(5), 2)), analysis.Horizon{Steps: 2})
			actual := o.Steps[1].Columns[0]
			switch o.Model.Families()[0].Kind() {
			case model.Symbols:
				assert.InDeltaSlice(t, []float64{0.31, 0.24, 0.45}, actual.Symbols, 1e-12)
				assert.Equal(t, 2.0, actual.Median)
				return
			case model.Angles:
				assert.InDelta(t, 0, numeric.WrapAngle(stat.CircularMean(y, nil)-actual.Mean), 0.02)
				for i := range y {
					y[i] = actual.Mean + numeric.WrapAngle(y[i]-actual.Mean)
				}
			default:
				assert.InDelta(t, stat.Mean(y, nil), actual.Mean, 4*stat.StdDev(y, nil)/math.Sqrt(n))
			}
			slices.Sort(y)
			for p, quantile := range map[float64]float64{0.025: actual.Lower, 0.5: actual.Median, 0.975: actual.Upper} {
				tolerance := 4 * math.Sqrt(n*p*(1-p))
				assert.GreaterOrEqual(t, quantile, y[int(n*p-tolerance)], p)
				assert.LessOrEqual(t, quantile, y[int(n*p+tolerance)], p)
			}
		})
	}
}

// newCovariateData has two weekly sequences, with a covariate and an exposure, from the given week on.
func newCovariateData(from, steps int) model.Data {
	data := model.Data{
		Columns: []model.Column{{Name: "y"}, {Name: "x"}, {Name: "people"}}, Ends: []int{steps, 2 * steps}, Sequences: []string{"a", "b"},
		TimeAxis: model.TimeAxis{Name: "date", Unit: timeaxis.Days, Step: 7},
	}
	for s := range 2 {
		for week := from; week < from+steps; week++ {
			data.TimeAxis.Times = append(data.TimeAxis.Times, float64(20_000+7*(week+s)))
			for c, v := range []float64{float64(week % 4), math.Sin(float64(week + 5*s)), float64(1 + (week+s)%3)} {
				data.Columns[c].Values = append(data.Columns[c].Values, v)
			}
		}
	}
	return data
}

const covariateParams = `{"pi": [0.5, 0.5], "A": [[0.9, 0.1], [0.2, 0.8]], "lambda": [1, 3], "exposure": "people", "transition_on": ["x"], "emission_on": ["x", "trend"],
	"eta_x": [[0, 2], [-1, 0]], "beta_x": [0.3, -0.2], "beta_trend": 0.02}`

func TestForecastFollowsCovariatesAndTime(t *testing.T) {
	r, future := loadFixedResult(t, covariateParams, newCovariateData(0, 10)), newCovariateData(8, 5)
	o := runForecast(t, r, analysis.Horizon{Future: &future})
	require.Len(t, o.Steps, 6, "the rows up to the last observation are skipped")
	p := runDecode(t, r).Filtered(19, 1)
	for i, step := range o.Steps[3:] {
		x, people, trend := future.Columns[1].Values[7+i], future.Columns[2].Values[7+i], float64(12+i)
		enter, leave := 0.1*math.Exp(2*x), 0.2*math.Exp(-x)
		p = (1-p)*enter/(0.9+enter) + p*0.8/(0.8+leave)
		assert.InDelta(t, p, step.States[1], 1e-8)
		assert.InDelta(t, people*math.Exp(0.02*trend)*((1-p)*math.Exp(0.3*x)+p*3*math.Exp(-0.2*x)), step.Columns[0].Mean, 1e-7)
		assert.Equal(t, future.TimeAxis.Times[7+i], step.Time)
	}
}

func TestForecastRejectsInvalidHorizon(t *testing.T) {
	r := loadFixedResult(t, covariateParams, newCovariateData(0, 10))
	newHorizon := func(change func(*model.Data)) analysis.Horizon {
		future := newCovariateData(10, 3)
		change(&future)
		return analysis.Horizon{Steps: 3, Future: &future}
	}
	for expected, horizon := range map[string]analysis.Horizon{
		`needs ["people" "x"]`:      {Steps: 1},
		"Horizon.Steps = 0":         {},
		"use 1 to 10000":            {Steps: analysis.MaxHorizon + 1},
		`no column "people"`:        newHorizon(func(d *model.Data) { d.Columns = d.Columns[:2] }),
		`"people": the value is`:    newHorizon(func(d *model.Data) { d.Columns[2].Values[1] = math.NaN() }),
		`the sequence "c"`:          newHorizon(func(d *model.Data) { d.Sequences[1] = "c" }),
		"no row for 2024-12-13":     newHorizon(func(d *model.Data) { *d = newCovariateData(11, 3) }),
		"only 2 steps for sequence": newHorizon(func(d *model.Data) { *d = newCovariateData(10, 2) }),
		"overflows":                 newHorizon(func(d *model.Data) { d.Columns[1].Values[0] = 1e5 }),
	} {
		_, err := analysis.Forecast(t.Context(), r, horizon)
		assert.ErrorContains(t, err, expected)
	}
}

func TestIrregularTimesForecastAsNaN(t *testing.T) {
	data := model.Series([]int{1, 5, 2})
	data.TimeAxis = model.TimeAxis{Name: "t", Times: []float64{1, 2.5, 7}}
	assert.True(t, math.IsNaN(runForecast(t, loadFixedResult(t, publishedParams, data), analysis.Horizon{Steps: 1}).Steps[0].Time))
}

func ExampleForecast() {
	ctx, counts := context.Background(), slices.Repeat([]int{4, 7, 5, 2, 6, 9, 3, 4}, 5)
	result, err := fit.Run(ctx, model.Series(counts), model.Spec{States: 1}, fit.Options{Seed: 1})
	if err != nil {
		panic(err)
	}
	forecast, _ := analysis.Forecast(ctx, result, analysis.Horizon{Steps: 4})
	last := forecast.Steps[3]
	fmt.Printf("step %v: %.0f (%v to %v)\n", last.Time, last.Columns[0].Mean, last.Columns[0].Lower, last.Columns[0].Upper)
	// Output: step 44: 5 (1 to 10)
}
