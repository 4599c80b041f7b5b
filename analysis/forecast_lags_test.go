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
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

const secondOrderParams = `{"family": "normal", "pi": [1], "A": [[1]], "mu": 1, "sigma": 2, "ar_1": 1.2, "ar_2": -0.5}`

// assertNormal compares a prediction from 2,000 paths with a normal distribution, within about 4 standard errors.
func assertNormal(t *testing.T, mean, variance float64, p analysis.Prediction, label string) {
	t.Helper()
	exact := distuv.Normal{Mu: mean, Sigma: math.Sqrt(variance)}
	assert.InDelta(t, mean, p.Mean, 0.08*exact.Sigma, label)
	assert.InDelta(t, mean, p.Median, 0.08*exact.Sigma, label)
	assert.InEpsilon(t, exact.Quantile(0.975)-exact.Quantile(0.025), p.Upper-p.Lower, 0.05, label)
}

func TestAutoregressiveForecastHasExactMoments(t *testing.T) {
	sequences := [][]float64{{0, 1, 3, 9}, {5, 2, -4}}
	o := runForecast(t, loadFixedResult(t, secondOrderParams, model.Series(sequences...)), analysis.Horizon{Steps: 8})
	for s, y := range sequences {
		means, impulse, variance := slices.Clone(y[len(y)-2:]), []float64{0, 1}, 0.0
		for h := range 8 {
			means, variance = append(means, 1+1.2*means[h+1]-0.5*means[h]), variance+4*impulse[h+1]*impulse[h+1]
			impulse = append(impulse, 1.2*impulse[h+1]-0.5*impulse[h])
			assertNormal(t, means[h+2], variance, o.Steps[8*s+h].Columns[0], fmt.Sprintf("sequence %d, step %d", s, h+1))
		}
		assert.InDelta(t, distuv.Normal{Mu: means[2], Sigma: 2}.Quantile(0.975), o.Steps[8*s].Columns[0].Upper, 1e-7)
	}
}

// After 3 and 9, the missing value is Normal(10.3, 4) a priori. A later observation updates it by conjugacy.
func TestForecastImputesMissingLags(t *testing.T) {
	nan := math.NaN()
	o := runForecast(t, loadFixedResult(t, secondOrderParams, model.Series([]float64{0, 3, 9, nan}, []float64{0, 3, 9, nan, 12}, []float64{6})), analysis.Horizon{Steps: 1})
	assertNormal(t, 1+1.2*10.3-0.5*9, 4+1.44*4, o.Steps[0].Columns[0], "the last value is missing")
	variance := 4 / (1 + 1.44)
	mean := variance * (10.3 + 1.2*(12-1+0.5*9)) / 4
	assertNormal(t, 1+1.2*12-0.5*mean, 4+0.25*variance, o.Steps[1].Columns[0], "the second lag is missing")
	assertNormal(t, 1+1.2*6, 4, o.Steps[2].Columns[0], "the second lag precedes the sequence")
}

func TestSwitchingForecastMatchesRejectionSampling(t *testing.T) {
	const params, horizon = `{"pi": [0.5, 0.5], "A": [[0.9, 0.1], [0.3, 0.7]], "lambda": [1, 3], "ar_1": [0.3, 0.5]}`, 4
	rng := rand.New(rand.NewPCG(1, 2))
	for _, y := range [][]float64{{2, 4, 3}, {2, 7, math.NaN(), math.NaN()}} {
		var samples, states [horizon][]float64
		for len(samples[0]) < 20_000 {
			state, previous := rng.IntN(2), y[0]
			for i := 1; i < len(y)+horizon; i++ {
				previous = distuv.Poisson{Lambda: []float64{1, 3}[state] * math.Pow(previous+1, []float64{0.3, 0.5}[state]), Src: rng}.Rand()
				if h := i - len(y); h >= 0 {
					samples[h], states[h] = append(samples[h], previous), append(states[h], float64(state))
				} else if !math.IsNaN(y[i]) && previous != y[i] {
					break
				}
				if rng.Float64() < []float64{0.1, 0.3}[state] {
					state = 1 - state
				}
			}
		}
		o := runForecast(t, loadFixedResult(t, params, model.Series(y)), analysis.Horizon{Steps: horizon})
		for h, sample := range samples {
			slices.Sort(sample)
			p := o.Steps[h].Columns[0]
			assert.InDelta(t, stat.Mean(states[h], nil), o.Steps[h].States[1], 0.03)
			assert.InDelta(t, stat.Mean(sample, nil), p.Mean, 0.07*stat.StdDev(sample, nil))
			assert.InDelta(t, stat.CDF(3, stat.Empirical, sample, nil), o.CDF(h, 0, 3), 0.03)
			assert.InDeltaSlice(t, []float64{sample[500], sample[10_000], sample[19_500]}, []float64{p.Lower, p.Median, p.Upper}, 1)
		}
	}
}

// With sigma near 0 and transitions that the covariate decides, the forecast is a deterministic recursion.
func TestForecastWithLagsUsesFutureCovariates(t *testing.T) {
	const params = `{"family": "normal", "pi": [1, 0], "A": [[0.5, 0.5], [0.5, 0.5]], "mu": [0, 10], "sigma": 0.001, "ar_1": [0.5, 0.1],
		"transition_on": ["x"], "eta_x": [[0, 40], [-40, 0]], "emission_on": ["x"], "beta_x": [1, 2], "frame": {"centres": {"x": 0}}}`
	data := model.Series([]float64{6, 2})
	data.Columns = append(data.Columns, model.Column{Name: "x", Values: []float64{1, -1}})
	future := model.Data{Ends: []int{3}, Columns: []model.Column{{Name: "x", Values: []float64{1, -1, 1}}}}
	o := runForecast(t, loadFixedResult(t, params, data), analysis.Horizon{Future: &future})
	for h, expected := range []float64{12.2, 5.1, 12.51} {
		assert.InDelta(t, expected, o.Steps[h].Columns[0].Mean, 1e-3)
	}
}

func TestQuantileInsideAPointMassIsZero(t *testing.T) {
	for _, lags := range []string{"", `, "ar_1": 0`} {
		params := `{"family": "zilognormal", "pi": [1], "A": [[1]], "mu": 1, "sigma": 0.5, "zero": 0.6` + lags + "}"
		for _, step := range runForecast(t, loadFixedResult(t, params, model.Series([]float64{2, 0, 3})), analysis.Horizon{Steps: 2}).Steps {
			p := step.Columns[0]
			assert.Equal(t, []float64{0, 0}, []float64{p.Lower, p.Median})
			tolerance := 1e-9
			if lags != "" && step.Step > 1 { // four standard errors of a quantile of 16,000 simulated values
				tolerance = 4 * math.Sqrt(0.975*0.025/16000)
			}
			assert.InDelta(t, 0.975, 0.6+0.4*distuv.LogNormal{Mu: 1, Sigma: 0.5}.CDF(p.Upper), tolerance)
			assert.InDelta(t, 0.4*math.Exp(1.125), p.Mean, 1e-9)
		}
	}
}

func TestExplosiveForecastIsAnError(t *testing.T) {
	testkit.Long(t)
	data := model.Series([]int{3, 5, 4, 8})
	for _, parameters := range []string{
		`"family": "normal", "mu": 0, "sigma": 1, "ar_1": 1.5`, `"family": "normal", "mu": 0, "sigma": 1, "ar_1": -1.5`, `"lambda": 1, "ar_1": 1.3`,
		`"family": "negbinomial", "lambda": 1, "phi": 5, "ar_1": 1.3`, `"family": "lognormal", "mu": 0, "sigma": 0.3, "ar_1": 1.3`,
	} {
		r := loadFixedResult(t, `{"pi": [1], "A": [[1]], `+parameters+"}", data)
		runForecast(t, r, analysis.Horizon{Steps: 2})
		_, err := analysis.Forecast(t.Context(), r, analysis.Horizon{Steps: 300})
		require.ErrorContains(t, err, `the forecast of "y" diverges from step`, parameters)
	}
	randomWalk := loadFixedResult(t, `{"family": "normal", "pi": [1], "A": [[1]], "mu": 0.5, "sigma": 1, "ar_1": 1}`, data)
	assertNormal(t, 8+0.5*100, 100, runForecast(t, randomWalk, analysis.Horizon{Steps: 100}).Steps[99].Columns[0], "a unit root is not explosive")
}

func TestMeanDominatedByDivergingPathsIsOmitted(t *testing.T) {
	const format = `{"pi": [1], "A": [[1]], "lambda": 2, "ar_1": %v}`
	data := model.Series([]int{3, 5, 4, 8})
	r := loadFixedResult(t, fmt.Sprintf(format, 0.4), data)
	r.Draws[0] = append(slices.Repeat(r.Draws[0], 99), loadFixedResult(t, fmt.Sprintf(format, 1.3), data).ParameterValues)
	o := runForecast(t, r, analysis.Horizon{Steps: 10})
	assert.InDelta(t, 0.99*2*math.Pow(9, 0.4)+0.01*2*math.Pow(9, 1.3), o.Steps[0].Columns[0].Mean, 1e-9)
	assert.True(t, math.IsNaN(o.Steps[9].Columns[0].Mean))
	assert.Less(t, o.Steps[9].Columns[0].Upper, 12.0)
	assert.Contains(t, message.Join(o.Notes, " ").String(), `The mean of "y" is omitted`)
}

func BenchmarkForecastWithLags(b *testing.B) {
	const params = `{"family": "negbinomial", "pi": "stationary", "A": [[0.9, 0.05, 0.05], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]], "lambda": [3, 10, 40], "phi": 8, "ar_1": 0.5}`
	r := loadFixedResult(b, params, testkit.Simulate(b, params, testkit.Steps(1000), 1))
	for _, stepCount := range []int{4, 12} {
		b.Run(fmt.Sprint(stepCount), func(b *testing.B) {
			for b.Loop() {
				runForecast(b, r, analysis.Horizon{Steps: stepCount})
			}
		})
	}
}
