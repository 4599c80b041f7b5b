package fit_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

func TestUpdateAgreesWithFreshFit(t *testing.T) {
	counts := testkit.Read(t, testkit.Path("earthquakes.csv"), "count").Columns[0].Values
	for name, spec := range map[string]model.Spec{"plain": {States: 2, Family: "poisson"}, "lags": {States: 1, Family: "poisson", Lags: 1}} {
		t.Run(name, func(t *testing.T) {
			earlier, err := fit.Run(t.Context(), model.Series(counts), spec, fit.Options{Seed: 1, Draws: 2500})
			require.NoError(t, err)
			data := model.Series(append(slices.Clone(counts), 26))
			updated, err := fit.Update(t.Context(), earlier, data, []int{len(counts)}, fit.Options{Seed: 2, Draws: 2500})
			require.NoError(t, err)
			assert.True(t, updated.OK())
			assert.False(t, updated.Has(fit.PoorPrediction))
			assert.Equal(t, earlier.Model.Snapshot(), updated.Model.Snapshot())
			assert.Zero(t, updated.Warmup)
			assert.Equal(t, earlier.Chains[0].Info[0].StepSize, updated.Chains[0].Info[0].StepSize)

			m, err := model.Restore(data, earlier.Model.Spec(), earlier.Model.Snapshot())
			require.NoError(t, err)
			maximum, err := fit.MaximiseModel(t.Context(), m, fit.Options{Seed: 3, Draws: 2500})
			require.NoError(t, err)
			fresh, err := fit.Sample(t.Context(), maximum)
			require.NoError(t, err)
			assert.InDelta(t, fresh.LogLikelihood, updated.LogLikelihood, 1e-5)
			largestEarlierScore := 0.0
			for i, expected := range fresh.Parameters {
				if actual, before := updated.Parameters[i], earlier.Parameters[i]; expected.MCSE > 0 {
					assert.InDelta(t, expected.Mean, actual.Mean, 4*math.Hypot(expected.MCSE, actual.MCSE), expected.Name)
					assert.InEpsilon(t, expected.SD, actual.SD, 0.08, expected.Name)
					largestEarlierScore = max(largestEarlierScore, math.Abs(expected.Mean-before.Mean)/math.Hypot(expected.MCSE, before.MCSE))
				}
			}
			assert.Greater(t, largestEarlierScore, 4.0, "the tolerance must reject the earlier posterior")
		})
	}
}

func TestUpdateReportsPoorPrediction(t *testing.T) {
	counts := testkit.Read(t, testkit.Path("earthquakes.csv"), "count").Columns[0].Values
	earlier, err := fit.Run(t.Context(), model.Series(counts), model.Spec{States: 2, Family: "poisson"}, fit.Options{Seed: 1, Draws: 300})
	require.NoError(t, err)
	for expected, values := range map[string][]float64{"at 108, which is too high": {60}, "at 109, which is too low": {15, 1}, "too low": {7, 7, 7, 7, 7, 7}} {
		var steps []int
		for i := range values {
			steps = append(steps, len(counts)+i)
		}
		updated, err := fit.Update(t.Context(), earlier, model.Series(slices.Concat(counts, values)), steps, fit.Options{Seed: 2, Draws: 100})
		require.NoError(t, err)
		require.True(t, updated.Has(fit.PoorPrediction), expected)
		assert.Contains(t, updated.Findings[0].Message, expected)
	}

	doubled := slices.Concat(counts, slices.Repeat([]float64{8}, 50))
	updated, err := fit.Update(t.Context(), earlier, model.Series(doubled), nil, fit.Options{Seed: 2, Draws: 300})
	require.NoError(t, err)
	assert.Equal(t, earlier.Warmup, updated.Warmup, "uneven weights require new chains")

	_, err = fit.Update(t.Context(), earlier, model.Series(counts), []int{len(counts)}, fit.Options{})
	require.ErrorContains(t, err, "changedSteps")
	_, err = fit.Update(t.Context(), &fit.Result{Maximum: earlier.Maximum}, model.Series(counts), nil, fit.Options{})
	require.ErrorContains(t, err, "no draws")
}

func TestUpdateKeepsFailureOfEarlierRun(t *testing.T) {
	counts := testkit.Read(t, testkit.Path("earthquakes.csv"), "count").Columns[0].Values
	earlier, err := fit.Run(t.Context(), model.Series(counts), model.Spec{States: 2, Family: "poisson"}, fit.Options{Seed: 1, Draws: 40})
	require.NoError(t, err)
	require.False(t, earlier.OK())
	data, steps := model.Series(append(slices.Clone(counts), 14)), []int{len(counts)}
	updated, err := fit.Update(t.Context(), earlier, data, steps, fit.Options{Seed: 2})
	require.NoError(t, err)
	assert.True(t, updated.Has(fit.NotConverged))

	earlier.Findings = nil
	updated, err = fit.Update(t.Context(), earlier, data, steps, fit.Options{Seed: 2})
	require.NoError(t, err)
	assert.True(t, updated.OK(), "draws that newly fail the checks are replaced by new chains")
}
