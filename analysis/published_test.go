package analysis_test

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

// publishedEstimates has the keys of the reference files.
type publishedEstimates struct {
	Transition, Sigma, C, Location, Scale, DF json.RawMessage
	Phi                                       []float64
	Coefficients                              [][]float64 `json:"coefficients_by_state"`
	Fits                                      []publishedEstimates
	InterceptForm                             *publishedEstimates `json:"intercept_form"`
}

func TestPublishedModelsAreScoredAndFound(t *testing.T) {
	for _, c := range []struct {
		name, column string
		spec         model.Spec
		expected     float64
		formatParams func(publishedEstimates) string
	}{
		{"fedfunds", "fedfunds", model.Spec{States: 2, Family: "normal", Lags: 1, Share: []string{"sigma"}}, -264.71069, func(e publishedEstimates) string {
			f, b := e.Fits[0], e.Fits[0].Coefficients
			return fmt.Sprintf(`"A": %s, "sigma": %s, "mu": [%v, %v], "ar_1": [%v, %v]`, f.Transition, f.Sigma, b[0][0], b[1][0], b[0][1], b[1][1])
		}},
		{"hamilton_gnp", "growth", model.Spec{States: 2, Family: "normal", Lags: 4, Share: []string{"ar", "sigma"}}, -180.18436, func(e publishedEstimates) string {
			f := e.InterceptForm
			return fmt.Sprintf(`"A": %s, "sigma": %s, "mu": %s, "ar_1": %v, "ar_2": %v, "ar_3": %v, "ar_4": %v`, f.Transition, f.Sigma, f.C, f.Phi[0], f.Phi[1], f.Phi[2], f.Phi[3])
		}},
		{"dax_t", "logreturn", model.Spec{States: 3, Family: "student_t"}, 17650.02395, func(e publishedEstimates) string {
			return fmt.Sprintf(`"A": %s, "mu": %s, "sigma": %s, "nu": %s`, e.Transition, e.Location, e.Scale, e.DF)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := testkit.Shared(t, "reference/models/"+c.name)
			text, err := os.ReadFile(path + ".json")
			require.NoError(t, err)
			var estimates publishedEstimates
			require.NoError(t, json.Unmarshal(text, &estimates))
			data := testkit.ReadWith(t, path+".csv", table.Options{Columns: []string{c.column}, Gaps: "ignore"})
			scored := loadFixedResult(t, fmt.Sprintf(`{"family": %q, "pi": "stationary", %s}`, c.spec.Family, c.formatParams(estimates)), data)
			assert.InDelta(t, c.expected, scored.LogLikelihood, 1e-3, "at the published estimates")

			testkit.Long(t)
			c.spec.Initial = model.Stationary
			x, err := fit.Maximise(t.Context(), data, c.spec, fit.Options{Seed: 1})
			require.NoError(t, err)
			t.Logf("log L is %.5f at the published estimates and %.5f by search", scored.LogLikelihood, x.LogLikelihood)
			assert.InDelta(t, c.expected, x.LogLikelihood, 1e-3, "by search")
		})
	}
}
