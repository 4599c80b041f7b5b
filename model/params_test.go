package model_test

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

func TestParamsKeepLevelsThatDifferInCase(t *testing.T) {
	data := model.Series([]int{3, 4, 8, 1, 5, 9})
	data.Columns = append(data.Columns, model.Column{Name: "site", Values: []float64{0, 1, 2, 0, 1, 2}, Levels: []string{"a", "B", "b"}})
	m, err := model.New(data, model.Spec{States: 2, EmissionOn: []string{"site"}, TransitionOn: []string{"site"}})
	require.NoError(t, err)
	values := m.NewInitialiser().DrawParameters(rand.New(rand.NewPCG(1, 1)))
	for i, p := range m.Parameters() {
		if p.Covariate != "" && !p.Fixed {
			values[i] = float64(i) / 100
		}
	}
	text, err := m.FormatParams(values)
	require.NoError(t, err)
	require.Contains(t, string(text), `"beta_site_B"`)
	_, loaded := testkit.Load(t, string(text), data)
	assert.InDeltaSlice(t, m.NewInstance(values).ParameterValues, loaded, 1e-12)

	const prefix = `{"pi": [1], "A": [[1]], "LAMBDA": 2, "emission_on": ["site"], `
	data.Columns[1].Levels = []string{"a", "b", "c"}
	_, loaded = testkit.Load(t, prefix+`"Beta_Site_B": 0.25, "beta_site_c": 1}`, data)
	assert.Contains(t, loaded, 0.25, "a key that matches no other block may differ in case")
	data.Columns[1].Levels = []string{"a", "B", "b"}
	var params model.Params
	require.NoError(t, json.Unmarshal([]byte(prefix+`"beta_site_b": 1}`), &params))
	_, _, err = params.Load(data)
	assert.ErrorContains(t, err, "beta_site_B")
}

func TestParamsWithLagsBesideACensoredColumnLoadOnOtherData(t *testing.T) {
	data := model.Series([]int{3, 4, 8, 1, 5, 9})
	data.Columns = append(data.Columns, model.Column{Name: "z", Values: []float64{5, 7, 5, 6, 9, 8}, Censoring: []model.Censoring{2: model.Below, 5: model.Exact}})
	m, err := model.New(data, model.Spec{States: 2, Lags: 1})
	require.NoError(t, err)
	values := m.NewInitialiser().DrawParameters(rand.New(rand.NewPCG(1, 1)))
	text, err := m.FormatParams(values)
	require.NoError(t, err)
	for _, censoring := range [][]model.Censoring{data.Columns[1].Censoring, nil} {
		data.Columns[1].Censoring = censoring
		original, err := m.WithData(data)
		require.NoError(t, err)
		expected, err := original.NewInstance(values).LogLikelihood(model.Kernel)
		require.NoError(t, err)
		loaded, loadedValues := testkit.Load(t, string(text), data)
		actual, err := loaded.NewInstance(loadedValues).LogLikelihood(model.Kernel)
		require.NoError(t, err)
		assert.InDelta(t, expected, actual, 1e-10)
	}
}
