package fit

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/model"
)

// describeFitAtMLE returns the findings of the goodness-of-fit checks at the MLE.
func describeFitAtMLE(t *testing.T, data model.Data, spec model.Spec) string {
	x, err := Maximise(t.Context(), data, spec, Options{Seed: 1})
	require.NoError(t, err)
	r := &Result{Maximum: x, ModeLocations: [][]float64{x.ParameterValues}, Draws: [][][]float64{{x.ParameterValues}}}
	require.NoError(t, r.checkFit(t.Context()))
	t.Log(r.Findings)
	return fmt.Sprint(r.Findings)
}

func TestPoorFitNamesTheCause(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	simulateCounts := func(n int, axis model.TimeAxis, rate func(t float64) float64) model.Data {
		y := make([]float64, n)
		for t := range y {
			if y[t] = 0; axis.Step > 0 {
				axis.Times = append(axis.Times, 20_000+axis.Step*float64(t))
			}
			if lambda := rate(float64(t)); lambda > 0 {
				y[t] = distuv.Poisson{Lambda: lambda, Src: rng}.Rand()
			}
		}
		data := model.Series(y)
		data.TimeAxis = axis
		return data
	}
	newSeasonalRate := func(period float64) func(float64) float64 {
		return func(t float64) float64 { return 10 * math.Exp(0.3*math.Sin(2*math.Pi*t/period)) }
	}
	computeWeekendRate := func(t float64) float64 { return 10 + 4*numeric.Indicator(int(t)%7 < 2) }
	for _, c := range []struct {
		data           model.Data
		expected, term string
	}{
		{simulateCounts(300, model.TimeAxis{}, func(float64) float64 { return 5 * rng.ExpFloat64() }), `Spec.Family = "negbinomial"`, ""},
		{simulateCounts(400, model.TimeAxis{}, func(float64) float64 { return 9 * float64(min(rng.IntN(20), 1)) }), `Spec.Family = "zipoisson"`, ""},
		{simulateCounts(400, model.TimeAxis{}, func(t float64) float64 { return 10 + 4*numeric.Indicator(t > 150) }), "Spec.States = 2", ""},
		{simulateCounts(500, model.TimeAxis{}, newSeasonalRate(24)), `Spec.EmissionOn = "season(24)"`, "season(24)"},
		{simulateCounts(2000, model.TimeAxis{}, newSeasonalRate(10.3)), `Spec.EmissionOn = "season(10.3)"`, "season(10.3)"},
		{simulateCounts(900, model.TimeAxis{}, func(t float64) float64 { return newSeasonalRate(15)(t) * math.Sqrt(newSeasonalRate(30)(t)/10) }), `Spec.EmissionOn = "season(30,2)"`, "season(30,2)"},
		{simulateCounts(400, model.TimeAxis{Unit: timeaxis.Days, Step: 7}, newSeasonalRate(365.25/7)), `Spec.EmissionOn = "season(52.18)"`, "season(52.18)"},
		{simulateCounts(300, model.TimeAxis{Unit: timeaxis.Days, Step: 1}, computeWeekendRate), `Spec.EmissionOn = "weekday`, "weekday"},
		{simulateCounts(2000, model.TimeAxis{Unit: timeaxis.Seconds, Step: 3600}, func(t float64) float64 {
			return 10 * math.Pow(newSeasonalRate(24)(t)/10, math.Cos(2*math.Pi*math.Floor((t+20_000.0/3600)/24)/7))
		}), `Spec.EmissionOn = "weekday*season(24,`, "weekday*season(24,2)"},
	} {
		spec := model.Spec{States: 1, Family: "poisson"}
		message := describeFitAtMLE(t, c.data, spec)
		assert.Contains(t, message, c.expected)
		if spec.EmissionOn = []string{c.term}; c.term == "" {
			assert.Contains(t, message, "Of the changes tried, "+c.expected, "the best change comes first")
		} else {
			assert.Equal(t, "[]", describeFitAtMLE(t, c.data, spec), "the suggested term removes the finding")
		}
	}
}

func TestEarthquakesNeedMoreThanOneState(t *testing.T) {
	data := testkit.Read(t, testkit.Path("earthquakes.csv"), "count")
	for states, isPoorFit := range map[int]bool{1: true, 3: false} {
		r, err := Run(t.Context(), data, model.Spec{States: states, Family: "poisson"}, Options{Seed: 1})
		require.NoError(t, err)
		t.Log(r.Findings)
		assert.Equal(t, isPoorFit, r.Has(PoorFit))
		assert.Equal(t, isPoorFit, slices.ContainsFunc(r.Goodness.Columns[0].Predictive, func(p PredictiveCheck) bool { return p.Failed }))
	}
}

func TestHospitalArrivalsHaveDailySeason(t *testing.T) {
	data := testkit.ReadWith(t, testkit.Shared(t, "data/hospital_arrivals.csv"), table.Options{Columns: []string{"count"}, Time: []string{"none"}})
	assert.Contains(t, describeFitAtMLE(t, data, model.Spec{States: 2, Family: "poisson"}), `Spec.EmissionOn = "season(24`)
}

func TestPoorFitIsAttributedToPriorsIfMLEFits(t *testing.T) {
	testkit.Long(t)
	describeFit := func(params string, steps int, spec model.Spec) string {
		r, err := Run(t.Context(), testkit.Simulate(t, params, testkit.Steps(steps), 1), spec, Options{Seed: 1, Warmup: 100, Draws: 100})
		require.NoError(t, err)
		require.True(t, r.Has(PoorFit))
		return r.Findings[0].Message
	}
	conflicting := model.Spec{States: 2, Family: "poisson", Priors: []string{"lambda ~ gamma(1000, 1000)"}}
	assert.Contains(t, describeFit(testkit.Sticky(2, `"lambda": [5, 20]`), 300, conflicting), "The priors are the likely cause; Spec.Priors sets them")
	overdispersed := testkit.Sticky(2, `"family": "negbinomial", "lambda": [5, 40], "phi": [1, 1]`)
	assert.Contains(t, describeFit(overdispersed, 1000, conflicting), `Spec.Family = "negbinomial"`, "the MLE fails too")
}
