package analysis_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

func TestProfilePointRaisesTheMaximum(t *testing.T) {
	best, err := fit.Maximise(t.Context(), testkit.Read(t, testkit.Path("earthquakes.csv"), "count"), model.Spec{States: 2, Family: "poisson"}, fit.Options{Seed: 1})
	require.NoError(t, err)
	low, err := fit.NewMaximum(best.Model, best.Model.ProjectToInterior(best.ParameterValues, 0.15), best.Options)
	require.NoError(t, err)
	require.Less(t, low.LogLikelihood, -342.0)
	improved, table, err := analysis.MaximiseByProfiles(t.Context(), low, analysis.IntervalOptions{})
	require.NoError(t, err)
	assert.InDelta(t, -341.8787, improved.LogLikelihood, 1e-4)
	assert.InDelta(t, 15.421, table.Parameter("lambda[1]").MLE, 1e-3)
	assert.Empty(t, table.Notes)
}
