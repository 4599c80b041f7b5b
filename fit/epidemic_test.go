package fit_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/model"
)

func generateWeeklyCounts(weekCount int) model.Data {
	data := generateSeries(weekCount, func(rng *rand.Rand, t int, previous float64) float64 {
		logRate := 1.2 + 0.7*math.Log(previous+1) + 0.5*math.Sin(2*math.Pi*float64(t)/52.18) + 0.25*rng.NormFloat64()
		return distuv.Poisson{Lambda: math.Exp(logRate), Src: rng}.Rand()
	})
	data.TimeAxis = model.TimeAxis{Unit: timeaxis.Days, Step: 7}
	for t := range weekCount {
		data.TimeAxis.Times = append(data.TimeAxis.Times, float64(7*t))
	}
	return data
}

func TestSeasonOfShortWeeklyCountsIsShrunk(t *testing.T) {
	testkit.Long(t)
	x, notes := searchModel(t, generateWeeklyCounts(200), model.Spec{})
	assert.Equal(t, []string{"season(52.18,8)"}, x.Model.Spec().EmissionOn)
	assert.Contains(t, notes, "beta ~ normal(0, 0.03)")
	result, err := fit.Sample(t.Context(), x)
	require.NoError(t, err)
	assert.False(t, result.Has(fit.PriorSensitive), "%v", result.Findings)
	firstHarmonic := result.Parameter("beta_season_52_18_8_sin1[1]")
	assert.InDelta(t, 0.5, firstHarmonic.Mean, 3*firstHarmonic.SD)
	assert.Less(t, result.Parameter("beta_season_52_18_8_sin2[1]").SD, 0.03)

	x, _ = searchModel(t, generateWeeklyCounts(200), model.Spec{Priors: []string{"lambda ~ gamma(1, 0.01)"}})
	assert.Equal(t, []string{"season(52.18)"}, x.Model.Spec().EmissionOn, "with a prior of the user's")
	x, _ = searchModel(t, generateWeeklyCounts(400), model.Spec{})
	assert.Equal(t, []string{"season(52.18)"}, x.Model.Spec().EmissionOn, "with many years")
}
