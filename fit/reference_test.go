package fit_test

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

// readSeries reads the earthquakes, or one of the published series.
func readSeries(t *testing.T, name string) model.Data {
	switch name {
	case "lamb":
		return testkit.Read(t, testkit.Shared(t, "data/fetal_lamb.csv"), "count")
	case "tinnitus":
		return testkit.Read(t, testkit.Shared(t, "data/tinnitus_arousal.csv"), "arousal")
	}
	return testkit.Read(t, testkit.Path("earthquakes.csv"), "count")
}

func runFit(t *testing.T, data model.Data, spec model.Spec, options fit.Options) *fit.Result {
	t.Helper()
	r, err := fit.Run(t.Context(), data, spec, options)
	require.NoError(t, err)
	return r
}

func findMaximum(t *testing.T, data model.Data, spec model.Spec, seed uint64) *fit.Maximum {
	t.Helper()
	x, err := fit.Maximise(t.Context(), data, spec, fit.Options{Seed: seed})
	require.NoError(t, err)
	return x
}

func TestDefaultStartsReachThePublishedMaxima(t *testing.T) {
	testkit.Long(t)
	for _, c := range []struct {
		name                  string
		states                int
		stationary, estimated float64
	}{
		{"quakes", 1, 391.9189, 391.9189}, {"quakes", 2, 342.3183, 341.8787}, {"quakes", 3, 329.4603, 328.5275}, {"quakes", 4, 327.8316, 326.2850},
		{"lamb", 2, 177.5188, 177.4833}, {"lamb", 3, 166.4879, 166.2794}, {"tinnitus", 2, 168.5361, 0},
	} {
		for initial, expected := range map[model.Initial]float64{model.Stationary: c.stationary, model.Estimated: c.estimated} {
			if expected == 0 {
				continue
			}
			t.Run(fmt.Sprint(c.name, c.states, initial), func(t *testing.T) {
				data, reached := readSeries(t, c.name), 0
				for seed := range uint64(20) {
					x := findMaximum(t, data, model.Spec{States: c.states, Family: "poisson", Initial: initial}, seed+1)
					if math.Abs(x.LogLikelihood+expected) < 1e-3 {
						reached++
					}
				}
				t.Logf("%d of 20 seeds", reached)
				assert.GreaterOrEqual(t, reached, 19)
			})
		}
	}
}

func TestHospitalArrivalsReachThePublishedAIC(t *testing.T) {
	testkit.Long(t)
	data := testkit.Read(t, testkit.Shared(t, "data/hospital_arrivals.csv"), "count")
	for i, readPublished := range []float64{518598, 494824, 485206, 481627} {
		x := findMaximum(t, data, model.Spec{States: i + 2, Family: "poisson", Initial: model.Stationary}, 1)
		t.Logf("%d states: AIC %.1f", i+2, x.AIC())
		assert.Less(t, x.AIC(), readPublished+0.5)
	}
}

// readTable returns each row's numbers, keyed by its first cell.
func readTable(t *testing.T, path string) map[string][]float64 {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	require.NoError(t, err)
	table := map[string][]float64{}
	for _, row := range rows[1:] {
		for _, cell := range row[1:] {
			x, err := strconv.ParseFloat(cell, 64)
			require.NoError(t, err)
			table[row[0]] = append(table[row[0]], x)
		}
	}
	return table
}

// checkPosterior compares means and quantiles with a long run of an independent Gibbs sampler.
func checkPosterior(t *testing.T, r *fit.Result, reference string) {
	maxError := 0.0
	for name, expected := range readTable(t, testkit.Path("posterior/"+reference+".csv")) {
		mean, mcse, sd, quantiles := expected[0], expected[1], expected[2], expected[3:]
		i := slices.IndexFunc(r.Parameters, func(e fit.Estimate) bool { return e.Name == name })
		e := r.Parameters[i]
		assert.GreaterOrEqual(t, e.ESSBulk, 1000.0, name)
		errors := []float64{(e.Mean - mean) / math.Hypot(e.MCSE, mcse)}
		for q, p := range []float64{0.05, 0.5, 0.95} {
			below := fit.ExtractColumn(r.Draws, i) // compare the proportion of draws below the reference quantile with p
			for _, chain := range below {
				for d, x := range chain {
					chain[d] = max(math.Copysign(1, quantiles[q]-x), 0)
				}
			}
			s := diagnostics.Summarise(below, 0.9)
			errors = append(errors, (s.Mean-p)/math.Sqrt(p*(1-p)*(1/diagnostics.ESSMean(below)+mcse*mcse/sd/sd)))
		}
		for _, z := range errors {
			assert.Less(t, math.Abs(z), 4.5, "%s: %.1f", name, errors)
			maxError = max(maxError, math.Abs(z))
		}
	}
	t.Logf("worst %.1f Monte Carlo errors; %d gradients; %v", maxError, r.GradientCount, r.Findings)
}

func newReferenceSpec(name string, states int) model.Spec {
	prior := "lambda ~ gamma(1, 0.1)"
	if name == "quakes" {
		prior = "lambda ~ gamma(1, 0.01)"
	}
	return model.Spec{States: states, Family: "poisson", Initial: model.Stationary, Priors: []string{prior, "A ~ dirichlet(1)"}}
}

func TestPosteriorsMatchGibbs(t *testing.T) {
	testkit.Long(t)
	for _, c := range []struct {
		name          string
		states, draws int
	}{{"quakes", 2, 2000}, {"quakes", 3, 2000}, {"quakes", 4, 20_000}, {"lamb", 2, 2000}, {"lamb", 3, 4000}, {"tinnitus", 2, 2000}} {
		reference := fmt.Sprint(c.name, c.states)
		t.Run(reference, func(t *testing.T) {
			checkPosterior(t, runFit(t, readSeries(t, c.name), newReferenceSpec(c.name, c.states), fit.Options{Seed: 1, Draws: c.draws}), reference)
		})
	}
}

// bench/peers/reference_posterior.py computed the references. The counts of overlapping-rates.csv
// were simulated with rates 2, 4 and 7, and self-transition probability 0.9.
func TestWeaklyIdentifiedPosteriorsMatchGibbs(t *testing.T) {
	testkit.Long(t)
	for reference, file := range map[string]string{"redundant3": "two-regimes.csv", "overlapping3": "overlapping-rates.csv"} {
		t.Run(reference, func(t *testing.T) {
			r := runFit(t, testkit.Read(t, testkit.Path(file)), newReferenceSpec(reference, 3), fit.Options{Seed: 1, Draws: 16_000})
			assert.True(t, r.OK() && r.Has(fit.SurplusState), r.Findings)
			checkPosterior(t, r, reference)
		})
	}
}

func TestOtherSamplerAndEngineMatchGibbs(t *testing.T) {
	for _, options := range []fit.Options{{Seed: 1, Sampler: fit.HMC}, {Seed: 1, Engine: model.Tape}} {
		checkPosterior(t, runFit(t, readSeries(t, "quakes"), newReferenceSpec("quakes", 2), options), "quakes2")
	}
}

func TestDefaultSettingsConverge(t *testing.T) {
	for name, states := range map[string]int{"quakes": 3, "lamb": 2} {
		t.Run(name, func(t *testing.T) {
			r := runFit(t, readSeries(t, name), newReferenceSpec(name, states), fit.Options{Seed: 1})
			assert.Zero(t, r.CountDivergences())
			assert.Less(t, r.Labels.RawRHat, 1.01)
			assert.True(t, r.OK(), r.Findings)
		})
	}
}
