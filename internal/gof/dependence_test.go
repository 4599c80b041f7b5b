package gof

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

func TestResidualsWithLagsAreTheInnovations(t *testing.T) {
	data := model.Series([]float64{1, 4, math.NaN(), 6, 2}, []float64{8, 3})
	m, parameters := testkit.Load(t, `{"family": "normal", "pi": [1], "A": [[1]], "mu": 1, "sigma": 2, "ar_1": 0.5}`, data)
	r := newPredictor(m, parameters).computeResiduals(0, nil)
	assert.Equal(t, []int{1, 4, 6}, r.steps)
	assert.InDeltaSlice(t, []float64{0, 1.25, 0, 0, -1, 0, -1}, r.z, 1e-9)
}

func censorBelow(column *model.Column, limit float64) {
	column.Censoring = make([]model.Censoring, len(column.Values))
	for t, y := range column.Values {
		if y < limit {
			column.Values[t], column.Censoring[t] = limit, model.Below
		}
	}
}

func TestChecksWithLagsCensoringAndPointMasses(t *testing.T) {
	const seedCount = 20
	for _, c := range []struct {
		truth, misfit string
		limit         float64
	}{
		{`"family": "normal", "mu": [0, 2], "sigma": 1, "ar_1": 0.8`, `"family": "normal", "mu": [1, 7], "sigma": 2`, 0},
		{`"family": "negbinomial", "lambda": [2, 5], "phi": 4, "ar_1": 0.5`, `"lambda": [2, 5], "ar_1": 0.5`, 0},
		{`"family": "zigamma", "mu": [1, 5], "sigma": [1, 2], "zero": [0.6, 0.1]`, `"family": "zigamma", "mu": [1, 5], "sigma": [1, 2], "zero": 0.05`, 0},
		{`"family": "zilognormal", "mu": [0, 1], "sigma": 0.5, "zero": 0.3, "ar_1": 0.5`, `"family": "zilognormal", "mu": [0, 1], "sigma": 0.1, "zero": 0.3`, 0},
		{`"lambda": [2, 12]`, `"lambda": [6, 12]`, 5},
		{`"family": "lognormal", "mu": [0, 2], "sigma": 0.5`, `"family": "lognormal", "mu": [1, 2], "sigma": 0.5`, 1.5},
	} {
		truth, falsePositiveCount := fmt.Sprintf("{%s, %s}", persistentChain, c.truth), 0
		for seed := range uint64(seedCount) {
			data := testkit.Simulate(t, truth, model.Data{Ends: []int{100, 400}}, seed)
			if data.Columns[0].Values[50] = math.NaN(); c.limit > 0 {
				censorBelow(&data.Columns[0], c.limit)
			}
			m, parameters := testkit.Load(t, truth, data)
			_, causes := checkAt(t, m, parameters, seed)
			if falsePositiveCount += min(len(causes), 1); seed == 0 {
				m, parameters = testkit.Load(t, fmt.Sprintf("{%s, %s}", persistentChain, c.misfit), data)
				_, causes = checkAt(t, m, parameters, seed)
				assert.NotEmpty(t, causes, c.misfit)
			}
		}
		assert.LessOrEqual(t, falsePositiveCount, 1, c.truth)
	}
}
