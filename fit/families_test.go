package fit_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

func lookupMLE(x *fit.Maximum, name string) float64 {
	return x.ParameterValues[slices.IndexFunc(x.Model.Parameters(), func(p model.Parameter) bool { return p.Name == name })]
}

func readPublished(t *testing.T, file string, columns ...string) model.Data {
	return testkit.ReadWith(t, testkit.Shared(t, file), table.Options{Columns: columns, Time: []string{"none"}})
}

func TestPublishedEstimatesOfOtherFamilies(t *testing.T) {
	speed := readPublished(t, "data/speed.csv", "rt", "Pacc")
	lagged := speed
	lagged.Columns = []model.Column{speed.Columns[0], {Name: "Pacc", Values: append([]float64{0}, speed.Columns[1].Values[:speed.StepCount()-1]...)}}
	speed.Columns = speed.Columns[:1]
	// The book's sigmas are those of times before rounding to minutes, which adds 1/12 to the variance.
	addRoundingVariance := func(sigma float64) float64 { return math.Sqrt(sigma*sigma + 1.0/12) }
	haggis := testkit.ReadWith(t, testkit.Shared(t, "data/haggis_simulated.csv"), table.Options{Columns: []string{"step", "angle"}, Sequence: "id"})
	for name, c := range map[string]struct {
		data                     model.Data
		spec                     model.Spec
		logLikelihood, tolerance float64
		estimates                map[string]float64
	}{
		"geyser": {readPublished(t, "data/geyser.csv", "waiting"), model.Spec{States: 3, Family: "normal", Initial: model.Stationary}, -1051.138, 1e-3,
			map[string]float64{"mu[1]": 55.30, "mu[2]": 75.30, "mu[3]": 84.93, "sigma[1]": addRoundingVariance(5.809), "sigma[2]": addRoundingVariance(3.808), "sigma[3]": addRoundingVariance(5.433)}},
		"fedfunds": {readPublished(t, "data/fedfunds.csv", "rate"), fedFunds, -508.63592, 1e-5, map[string]float64{"mu[1]": 3.70877, "mu[2]": 9.55679, "sigma[1]": 2.10756}},
		"speed":    {speed, model.Spec{States: 2}, -88.73, 5e-3, map[string]float64{"mu[1]": 5.510, "mu[2]": 6.385}},
		"Pacc":     {lagged, model.Spec{States: 2, TransitionOn: []string{"Pacc"}}, -44.2, 0.05, nil},
		"haggis": {haggis, model.Spec{States: 2, Columns: []model.Observed{{Name: "step", Family: "gamma"}, {Name: "angle", Family: "vonmises"}}}, -3462.487, 1e-3,
			map[string]float64{"mu_step[1]": 0.998, "mu_step[2]": 5.010, "kappa_angle[1]": 1.036, "kappa_angle[2]": 8.768}},
	} {
		x := findMaximum(t, c.data, c.spec, 1)
		t.Logf("%s: %.5f", name, x.LogLikelihood)
		assert.InDelta(t, c.logLikelihood, x.LogLikelihood, c.tolerance, name)
		for parameter, expected := range c.estimates {
			assert.InEpsilon(t, expected, lookupMLE(x, parameter), 6e-4, "%s %s", name, parameter)
		}
	}
}

var fedFunds = model.Spec{States: 2, Initial: model.Stationary, Share: []string{"sigma"}}

func TestStateProbabilitiesMatchStata(t *testing.T) {
	stata := readPublished(t, "reference/fedfunds_stata_state_probs.csv", "filtered1", "smoothed1")
	x := findMaximum(t, readPublished(t, "data/fedfunds.csv", "rate"), fedFunds, 1)
	require.Equal(t, 226, stata.StepCount())
	x.Model.NewInstance(x.ParameterValues).Smooth(func(step int, filtered, smoothed []float64) {
		assert.InDelta(t, stata.Columns[0].Values[step], filtered[0], 1e-4)
		assert.InDelta(t, stata.Columns[1].Values[step], smoothed[0], 1e-4)
	})
}

func TestPosteriorsMatchPosteriorDB(t *testing.T) {
	rows := map[string]string{"theta1[1]": "A[1,1]", "theta1[2]": "A[1,2]", "theta2[1]": "A[2,1]", "theta2[2]": "A[2,2]",
		"phi[1]": "rate_u[1]", "phi[2]": "rate_u[2]", "lambda[1]": "rate_v[1]", "lambda[2]": "rate_v[2]", "mu[1]": "mu[1]", "mu[2]": "mu[2]"}
	for name, c := range map[string]struct {
		columns []string
		spec    model.Spec
	}{
		"hmm_example": {[]string{"y"}, model.Spec{Order: "mu", Fix: []string{"sigma = 1"}, Priors: []string{"mu[1] ~ normal(3, 1)", "mu[2] ~ normal(10, 1)"}}},
		"bball_drive_event_0": {[]string{"u", "v"}, model.Spec{Family: "exponential", Order: "rate_u", Priors: []string{
			"rate[1] ~ normal(0, 1)", "rate[2] ~ normal(3, 1)", "A[1] ~ dirichlet(4, 2)", "A[2] ~ dirichlet(2, 4)"}}},
	} {
		c.spec.States, c.spec.Initial = 2, model.Uniform
		r := runFit(t, readPublished(t, "data/pdb_"+name+".csv", c.columns...), c.spec, seedOne)
		maxError := 0.0
		for referenceName, expected := range readTable(t, testkit.Shared(t, "reference/pdb_"+name+"_posterior.csv")) {
			e := r.Parameter(rows[referenceName])
			require.NotEmpty(t, e.Name, referenceName)
			maxError = max(maxError, math.Abs(e.Mean-expected[0])/math.Hypot(e.MCSE, expected[2]))
			assert.InEpsilon(t, expected[1], e.SD, 0.1, referenceName)
		}
		t.Logf("%s: worst %.1f Monte Carlo errors", name, maxError)
		assert.Less(t, maxError, 4.5, name)
	}
}

func TestTheDefaultFamilyAndStates(t *testing.T) {
	testkit.Long(t)
	selectModel := func(data model.Data) (string, int) {
		x := findMaximum(t, data, model.Spec{Structure: model.Plain}, 1)
		return x.Model.Families()[0].Name(), x.Model.States()
	}
	family, states := selectModel(readSeries(t, "quakes"))
	assert.Equal(t, "poisson", family)
	assert.Equal(t, 2, states, "BIC 707.1 against 708.5 for three")
	family, states = selectModel(testkit.Read(t, testkit.Path("two-regimes.csv")))
	assert.Equal(t, "poisson", family)
	assert.Equal(t, 2, states)
	family, states = selectModel(simulateSeries(t, `{"family": "negbinomial", "pi": [1], "A": [[1]], "lambda": [50], "phi": [2]}`, 500))
	assert.Equal(t, "negbinomial", family)
	assert.Equal(t, 1, states)

	_, err := fit.Maximise(t.Context(), model.Series([]float64{3, 1, 4, 1, 5, 9, 2.5, 6}), model.Spec{}, seedOne)
	assert.ErrorContains(t, err, `step 7, column "y": 2.5 is not a count`)

	family, _ = selectModel(testkit.ReadWith(t, testkit.Shared(t, "data/as-published/france_sentinelles_ili.csv"), table.Options{Columns: []string{"inc"}, Time: []string{"week"}}))
	assert.Equal(t, "negbinomial", family)
}
