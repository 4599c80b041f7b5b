package fit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

func maximiseModel(t *testing.T, data model.Data, spec model.Spec, options fit.Options) *fit.Maximum {
	t.Helper()
	m, err := model.New(data, spec)
	require.NoError(t, err)
	x, err := fit.MaximiseModel(t.Context(), m, options)
	require.NoError(t, err)
	return x
}

func TestElkMaximumIsIndependentOfThreads(t *testing.T) {
	testkit.Long(t)
	data := testkit.ReadWith(t, testkit.Shared(t, "reference/models/elk_steps.csv"),
		table.Options{Columns: []string{"step", "angle"}, Extra: []string{"dist_water"}, Sequence: "ID", Missing: []string{"0.0"}})
	spec := model.Spec{States: 3, Columns: []model.Observed{{Name: "step", Family: "gamma"}, {Name: "angle", Family: "vonmises"}}, TransitionOn: []string{"dist_water"}}
	serial, concurrent := maximiseModel(t, data, spec, fit.Options{Seed: 1, Threads: 1}), maximiseModel(t, data, spec, fit.Options{Seed: 1, Threads: 3})
	assert.GreaterOrEqual(t, serial.LogLikelihood, -1792.05)
	assert.Equal(t, serial.Optima, concurrent.Optima)
}

func TestEmbeddedParametersKeepTheLikelihood(t *testing.T) {
	data := readSeries(t, "quakes")
	covariate := model.Column{Name: "x", Values: make([]float64, data.StepCount())}
	for i := range covariate.Values {
		covariate.Values[i] = float64(i % 7)
	}
	data.Columns = append(data.Columns, covariate)
	for _, c := range []struct {
		spec        model.Spec
		nestedCount int
	}{
		{model.Spec{Family: "poisson"}, 0},
		{model.Spec{Family: "zinegbinomial", TransitionOn: []string{"x"}}, 2},
		{model.Spec{Family: "negbinomial", EmissionOn: []string{"x"}, Share: []string{"phi"}, Fix: []string{"A[1,2] = 0.1"}}, 2},
		{model.Spec{Family: "student_t", Lags: 2, Share: []string{"sigma"}}, 2},
	} {
		c.spec.States, c.spec.Columns = 2, []model.Observed{{Name: "count"}}
		m, err := model.New(data, c.spec)
		require.NoError(t, err)
		x, err := fit.MaximiseModel(t.Context(), m, fit.Options{Seed: 1})
		require.NoError(t, err)
		require.Len(t, m.ListNestedModels(), c.nestedCount)
		for _, nested := range m.ListNestedModels() {
			inner, err := fit.MaximiseModel(t.Context(), nested, fit.Options{Seed: 2})
			require.NoError(t, err)
			embedded, err := m.NewInstance(m.EmbedParameters(nested, inner.ParameterValues)).LogLikelihood(model.Kernel)
			require.NoError(t, err)
			assert.InDelta(t, inner.LogLikelihood, embedded, 1e-3, "%+v", nested.Spec())
			assert.GreaterOrEqual(t, x.LogLikelihood, inner.LogLikelihood-1e-3)
		}
	}
}

func TestRestartReplacesOnlyALowerMaximum(t *testing.T) {
	best := maximiseModel(t, readSeries(t, "quakes"), model.Spec{States: 4, Family: "poisson"}, fit.Options{Seed: 1})
	assert.Empty(t, best.SearchFindings)
	second := best.Optima[1]
	unchanged, err := best.Restart(t.Context(), second.ParameterValues)
	require.NoError(t, err)
	assert.Same(t, best, unchanged)

	local, err := fit.NewMaximum(best.Model, second.ParameterValues, best.Options)
	require.NoError(t, err)
	local.Optima, local.StartCount = []fit.Optimum{second}, 10
	improved, err := local.Restart(t.Context(), best.ParameterValues)
	require.NoError(t, err)
	assert.InDelta(t, -326.2850, improved.LogLikelihood, 1e-4)
	require.Len(t, improved.SearchFindings, 1)
	assert.Equal(t, fit.UnconfirmedMaximum, improved.SearchFindings[0].Kind)
	assert.False(t, improved.SearchFindings[0].IsFatal())

	_, err = best.Restart(t.Context(), []float64{1})
	assert.ErrorContains(t, err, "1 values")
}

func TestPosteriorDrawRaisesTheMaximum(t *testing.T) {
	best := maximiseModel(t, readSeries(t, "quakes"), model.Spec{States: 2, Family: "poisson"}, fit.Options{Seed: 1, Draws: 100})
	low, err := fit.NewMaximum(best.Model, best.Model.ProjectToInterior(best.ParameterValues, 0.3), best.Options)
	require.NoError(t, err)
	require.Less(t, low.LogLikelihood, -344.0)
	r, err := fit.Sample(t.Context(), low)
	require.NoError(t, err)
	assert.InDelta(t, -341.8787, r.LogLikelihood, 1e-4)
	assert.InDelta(t, 15.421, r.Parameter("lambda[1]").MLE, 1e-3)
}
