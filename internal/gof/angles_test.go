package gof

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

// checkWithValue simulates two sequences, sets step 7 of the second to value, and returns the formatted causes.
func checkWithValue(t *testing.T, params string, value float64) string {
	zeros := make([]float64, 1000)
	m, parameters := testkit.Load(t, params, model.Series(zeros, zeros))
	data, _ := m.NewInstance(parameters).Simulate(rand.New(rand.NewPCG(1, 2)), false)
	data.Sequences, data.Columns[0].Values[1006] = []string{"first", "second"}, value
	m, parameters = testkit.Load(t, params, data)
	_, causes := checkAt(t, m, parameters, 1)
	return fmt.Sprint(causes)
}

func TestProbableAngleIsNoOutlier(t *testing.T) {
	for _, emission := range []string{`"mu": [3.1, 0], "kappa": [2, 1]`, `"mu": 0, "kappa": 0.5`, `"mu": -3, "kappa": 1`} {
		for _, angle := range []float64{math.Pi, -math.Pi, 0, 1.5 * math.Pi} {
			assert.Equal(t, "[]", checkWithValue(t, `{"family": "vonmises", `+emission+`, `+persistentChain+`}`, angle), "%s at %v", emission, angle)
		}
	}
}

func TestOutlierMessageNamesItsSequence(t *testing.T) {
	for _, emission := range []string{`"vonmises", "mu": 3.1, "kappa": 30`, `"normal", "mu": 10, "sigma": 1`} {
		assert.Contains(t, checkWithValue(t, `{"family": `+emission+`, `+persistentChain+`}`, 0), `time 7 of sequence "second"`)
	}
}

func TestBillionTrialsPassChecks(t *testing.T) {
	data := model.Series(make([]float64, 300))
	data.Columns = append(data.Columns, model.Column{Name: "n", Values: slices.Repeat([]float64{1e9}, 300)})
	params := `{"family": "binomial", "p": [0.3, 0.3001], "trials": "n", ` + persistentChain + `}`
	m, parameters := testkit.Load(t, params, data)
	data, _ = m.NewInstance(parameters).Simulate(rand.New(rand.NewPCG(1, 2)), false)
	m, parameters = testkit.Load(t, params, data)
	_, causes := checkAt(t, m, parameters, 1)
	assert.Empty(t, causes)
}
