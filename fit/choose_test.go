package fit_test

import (
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

// searchModel returns the default maximum, and its notes as one text.
func searchModel(t *testing.T, data model.Data, spec model.Spec) (*fit.Maximum, string) {
	t.Helper()
	x, err := fit.Maximise(t.Context(), data, spec, fit.Options{Seed: 1})
	require.NoError(t, err)
	return x, message.Join(x.Notes, " ").String()
}

func generateSeries(stepCount int, draw func(rng *rand.Rand, t int, previous float64) float64) model.Data {
	rng, y := rand.New(rand.NewPCG(7, 7)), make([]float64, stepCount)
	for t := range y {
		y[t] = draw(rng, t, y[max(t-1, 0)])
	}
	return model.Series(y)
}

func drawAutoregression(rng *rand.Rand, _ int, previous float64) float64 {
	return 0.9*previous + rng.NormFloat64()
}

func TestAnOutlierDoesNotDecideTheModel(t *testing.T) {
	x, notes := searchModel(t, testkit.Read(t, testkit.Path("defaults/outlier.csv")), model.Spec{})
	require.Equal(t, 2, x.Model.States())
	assert.InDeltaSlice(t, []float64{0, 5}, []float64{lookupMLE(x, "mu[1]"), lookupMLE(x, "mu[2]")}, 0.4)
	assert.Contains(t, notes, "The value 999 (outlier.csv row 62")

	counts := testkit.Read(t, testkit.Path("two-regimes.csv"))
	counts.Columns[0].Values[77] = 900
	x, _ = searchModel(t, counts, model.Spec{})
	assert.Equal(t, []float64{900}, x.Model.Spec().Exclude)
	assert.InDelta(t, 6, lookupMLE(x, "lambda[2]"), 0.7)
}

func TestBurstsAndLatestValuesAreNotOutliers(t *testing.T) {
	testkit.Long(t)
	x, _ := searchModel(t, testkit.Read(t, testkit.Path("rare-burst.csv")), model.Spec{})
	assert.Empty(t, x.Model.Spec().Exclude)
	assert.InEpsilon(t, 60.8, lookupMLE(x, "lambda[2]"), 0.05)

	counts := testkit.Read(t, testkit.Path("two-regimes.csv"))
	counts.Columns[0].Values[199] = 900
	x, _ = searchModel(t, counts, model.Spec{})
	assert.Empty(t, x.Model.Spec().Exclude)
}

func TestFamiliesFollowTheData(t *testing.T) {
	testkit.Long(t)
	x, _ := searchModel(t, testkit.Read(t, testkit.Path("defaults/rounded-pressure.csv")), model.Spec{})
	assert.Equal(t, "normal", x.Model.Families()[0].Name())
	assert.InDeltaSlice(t, []float64{1005, 1020}, []float64{lookupMLE(x, "mu[1]"), lookupMLE(x, "mu[2]")}, 1)

	x, _ = searchModel(t, testkit.Read(t, testkit.Path("defaults/rain.csv")), model.Spec{})
	require.Equal(t, 2, x.Model.States())
	assert.Less(t, min(lookupMLE(x, "zero[1]"), lookupMLE(x, "zero[2]")), 0.35)
	assert.Greater(t, max(lookupMLE(x, "zero[1]"), lookupMLE(x, "zero[2]")), 0.85)

	for expected, draw := range map[string]func(rng *rand.Rand, t int, previous float64) float64{
		"binomial":  func(rng *rand.Rand, _ int, _ float64) float64 { return float64(rng.IntN(2)) },
		"poisson":   func(rng *rand.Rand, _ int, _ float64) float64 { return distuv.Poisson{Lambda: 40, Src: rng}.Rand() },
		"lognormal": func(rng *rand.Rand, _ int, _ float64) float64 { return math.Exp(rng.NormFloat64()) },
		"vonmises": func(rng *rand.Rand, _ int, _ float64) float64 {
			return math.Remainder(math.Pi+rng.NormFloat64(), 2*math.Pi)
		},
	} {
		x, notes := searchModel(t, generateSeries(400, draw), model.Spec{})
		assert.Equal(t, expected, x.Model.Families()[0].Name())
		assert.Equal(t, 1, x.Model.States(), notes)
	}
}

func TestRoundedDataGiveOnePosteriorAndNoSpike(t *testing.T) {
	data := testkit.Read(t, testkit.Path("defaults/float-ties.csv"))
	for seed := range uint64(4) {
		r, err := fit.Run(t.Context(), data, model.Spec{States: 2}, fit.Options{Seed: seed + 1})
		require.NoError(t, err)
		assert.InDelta(t, 1001.07, r.LogLikelihood, 0.01)
		assert.InDeltaSlice(t, []float64{0.033, 0.080}, []float64{r.Parameter("sigma[1]").Median, r.Parameter("sigma[2]").Median}, 0.002)
	}
}

func TestAutoregressionIsExplainedWithoutRegimes(t *testing.T) {
	testkit.Long(t)
	data := generateSeries(500, drawAutoregression)
	x, notes := searchModel(t, data, model.Spec{})
	assert.Equal(t, []int{1, 1, 5}, []int{x.Model.States(), x.Model.Spec().Lags, len(x.Candidates)})
	assert.InDelta(t, 0.9, lookupMLE(x, "ar_1[1]"), 0.06)
	assert.Regexp(t, "no evidence of regimes: one state, with dependence on the previous value.* The best model with regimes is Spec.States = 2", notes)

	for _, spec := range []model.Spec{{Structure: model.Plain}, {Lags: model.NoLags, EmissionOn: []string{"trend"}}} {
		x, _ = searchModel(t, data, spec)
		assert.Equal(t, 0, x.Model.Spec().Lags)
		assert.Equal(t, spec.EmissionOn, x.Model.Spec().EmissionOn)
		assert.Greater(t, x.Model.States(), 2)
	}
}

func TestLongSeriesAreSearchedOnASubsample(t *testing.T) {
	testkit.Long(t)
	x, notes := searchModel(t, generateSeries(30_000, drawAutoregression), model.Spec{})
	assert.Equal(t, []int{1, 1}, []int{x.Model.States(), x.Model.Spec().Lags}, notes)
	assert.InDelta(t, 0.9, lookupMLE(x, "ar_1[1]"), 0.01)
}

func TestASeasonWithoutDatesHasItsPeriodEstimated(t *testing.T) {
	x, _ := searchModel(t, generateSeries(900, func(rng *rand.Rand, t int, _ float64) float64 {
		return 3*math.Sin(2*math.Pi*float64(t)/30.5) + rng.NormFloat64()
	}), model.Spec{})
	assert.Equal(t, []string{"season(30.5)"}, x.Model.Spec().EmissionOn)
	assert.Equal(t, 1, x.Model.States())
}

func TestPublishedSeriesThatDoNotDecide(t *testing.T) {
	testkit.Long(t)
	for _, name := range []string{"fetal_lamb", "soap_sales", "coal_disasters"} {
		x, notes := searchModel(t, testkit.Read(t, testkit.Shared(t, "data/"+name+".csv"), "count"), model.Spec{})
		assert.Regexp(t, `do not decide.*\(Spec.States = 1.*\(Spec.States = 2`, notes, name)
		assert.Equal(t, name == "coal_disasters", x.Model.Spec().Transitions == model.Forward, name)
	}
}

func TestNamedStatesAreCheckedForRegimes(t *testing.T) {
	r, err := fit.Run(t.Context(), testkit.Read(t, testkit.Path("earthquakes.csv"), "count"), model.Spec{States: 3}, fit.Options{Seed: 1})
	require.NoError(t, err)
	require.True(t, r.Has(fit.NoRegimes) && r.OK())
	assert.Regexp(t, `Spec.Lags = 1\), explains the data better, by 2\d in BIC`, r.Findings[0].Message)
	assert.Zero(t, r.Model.Spec().Lags)

	x, _ := searchModel(t, testkit.Read(t, testkit.Path("two-regimes.csv")), model.Spec{States: 2})
	assert.Empty(t, x.SearchFindings)
}

func TestRemediesHaveBeenTried(t *testing.T) {
	for expected, c := range map[string]struct {
		data model.Data
		spec model.Spec
	}{
		`Spec.Lags = 1 Spec.Share = "ar" lowers BIC by \d{3}`: {generateSeries(500, drawAutoregression), model.Spec{States: 2}},
		`Spec.Family = "normal" lowers BIC by \d{2,3}`:        {testkit.Read(t, testkit.Path("defaults/rounded-pressure.csv")), model.Spec{States: 2, Family: "poisson"}},
	} {
		r, err := fit.Run(t.Context(), c.data, c.spec, fit.Options{Seed: 1, Draws: 200})
		require.NoError(t, err)
		i := slices.IndexFunc(r.Findings, func(f fit.Finding) bool { return f.Kind == fit.PoorFit })
		require.GreaterOrEqual(t, i, 0, expected)
		assert.Regexp(t, expected, r.Findings[i].Message)
	}
}

func TestSearchDoesNotDependOnSeedOrThreads(t *testing.T) {
	data := testkit.Read(t, testkit.Path("earthquakes.csv"), "count")
	var choices []model.Spec
	for _, options := range []fit.Options{{Seed: 1, Threads: 1}, {Seed: 2, Threads: 3}} {
		x, err := fit.Maximise(t.Context(), data, model.Spec{}, options)
		require.NoError(t, err)
		choices = append(choices, x.Model.Spec())
	}
	assert.Equal(t, choices[0], choices[1])
}

// In each region one more state has the lowest BIC by a small margin, and a posterior that does not converge.
func TestAMarginalStateIsLeftOut(t *testing.T) {
	testkit.Long(t)
	file, err := os.Open(testkit.Shared(t, "data/flusight_admissions.csv"))
	require.NoError(t, err)
	defer file.Close()
	groups, err := table.ReadGroups(t.Context(), file.Name(), file, table.Options{}, "location")
	require.NoError(t, err)
	for region, expectedStates := range map[string]int{"Texas": 2, "Mississippi": 1} {
		group := groups[slices.IndexFunc(groups, func(g table.Group) bool { return g.Name == region })]
		x, _ := searchModel(t, group.Dataset.Data, model.Spec{})
		require.Equal(t, expectedStates, x.Model.States(), region)
		assert.Less(t, x.Candidates[expectedStates].BIC, x.Candidates[expectedStates-1].BIC, region)
	}
}
