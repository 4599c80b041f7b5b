package gof

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

const persistentChain = `"pi": [0.5, 0.5], "A": [[0.9, 0.1], [0.2, 0.8]]`

// checkAt checks m at the true parameters, where the tests are not made conservative by fitting.
func checkAt(t testing.TB, m *model.Model, parameters []float64, seed uint64) (g Goodness, causes []Cause) {
	g, err := Check(t.Context(), m, parameters, [][]float64{parameters}, Options{Seed: seed, Threads: 1})
	require.NoError(t, err)
	for _, column := range g.Columns {
		causes = append(causes, column.ListCauses()...)
	}
	return g, causes
}

func TestResidualsMatchDirectRecursion(t *testing.T) {
	y := []float64{0.3, math.NaN(), 2.5, -1, 1.2}
	m, parameters := testkit.Load(t, `{"family": "normal", "mu": [0, 2], "sigma": [1, 0.5], `+persistentChain+`}`, model.Series(y, y))
	z := newPredictor(m, parameters).computeResiduals(0, nil).z
	first, second, p := distuv.Normal{Mu: 0, Sigma: 1}, distuv.Normal{Mu: 2, Sigma: 0.5}, 0.5
	for i, v := range y {
		expected := 0.0
		if !math.IsNaN(v) {
			expected = distuv.UnitNormal.Quantile(p*first.CDF(v) + (1-p)*second.CDF(v))
			p = p * first.Prob(v) / (p*first.Prob(v) + (1-p)*second.Prob(v))
		}
		assert.InDelta(t, expected, z[i], 1e-9)
		assert.InDelta(t, expected, z[len(y)+i], 1e-9, "each sequence starts from the initial distribution")
		p = 0.9*p + 0.2*(1-p)
	}
}

func TestStatisticsOfASeries(t *testing.T) {
	y := []float64{0, 0, 4, math.NaN(), 6, 5, 0, 1}
	actual := newTestStatistics(model.Counts, y).computeAll(y, []int{5, 8})
	mean := 16.0 / 7
	squares := 78 - 16*mean
	products := mean*mean - mean*(4-mean) - mean*(5-mean) - mean*(1-mean)
	assert.InDeltaSlice(t, []float64{squares / 6, 3, products / squares, 2}, actual[:], 1e-12)
}

func TestFalsePositiveRate(t *testing.T) {
	columns := []string{
		`"family": "poisson", "lambda": [0.05, 6]`, `"family": "negbinomial", "lambda": [2, 30], "phi": [0.5, 3]`,
		`"family": "zipoisson", "lambda": [2, 9], "zero": [0.5, 0.01]`, `"family": "binomial", "p": [0.02, 0.7]`,
		`"family": "categorical", "B": [[0.8, 0.1, 0.1], [0.1, 0.3, 0.6]]`, `"family": "normal", "mu": [1e6, 1000003], "sigma": [1, 2]`,
		`"family": "lognormal", "mu": [0, 2], "sigma": [2, 1]`, `"family": "gamma", "mu": [1, 5], "sigma": [2, 1]`,
		`"family": "exponential", "rate": [0.1, 3]`, `"family": "vonmises", "mu": [3.1, 0], "kappa": [1, 8]`,
	}
	all := ""
	for i, column := range columns {
		all += fmt.Sprintf(`, "y%d": {%s}`, i, column)
	}
	falsePositiveCount, trialCount := 0, 0
	for _, column := range append(columns, `"columns": {`+all[1:]+`}`) {
		params := "{" + persistentChain + ", " + column + "}"
		for seed := range uint64(24) {
			design := []model.Data{testkit.Steps(25), testkit.Steps(200), {Ends: []int{1, 4, 40, 150}}}[seed%3]
			m, parameters := testkit.Load(t, params, testkit.Simulate(t, params, design, uint64(trialCount)))
			g, causes := checkAt(t, m, parameters, seed)
			if trialCount++; causes != nil {
				falsePositiveCount++
				t.Log(column, causes)
			}
			require.NotContains(t, fmt.Sprint(g), "NaN")
		}
	}
	assert.LessOrEqual(t, falsePositiveCount, trialCount/40)
}

func TestLongSeriesAreSubsampled(t *testing.T) {
	for _, params := range []string{
		`{"lambda": [1, 6], ` + persistentChain + `}`,
		`{"lambda": [1, 6], "pi": [1, 0], "A": [[0.99999, 0.00001], [0.00001, 0.99999]]}`,
	} {
		data := testkit.Simulate(t, params, testkit.Steps(400_000), 1)
		m, parameters := testkit.Load(t, params, data)
		g, causes := checkAt(t, m, parameters, 1)
		assert.Empty(t, causes)
		assert.Equal(t, maxResidualSteps, g.Steps)
		qq := g.Columns[0].QQ
		assert.LessOrEqual(t, len(qq), maxQQPoints)
		assert.InDelta(t, -qq[0].Expected, qq[len(qq)-1].Expected, 1e-9, "both extremes are kept")
		assert.InDelta(t, qq[len(qq)/3].Expected, qq[len(qq)/3].Observed, 0.03)

		for step := 300_000; step < 400_000; step += 2 { // only the last quarter is misspecified
			data.Columns[0].Values[step] *= 2
		}
		m, parameters = testkit.Load(t, params, data)
		_, causes = checkAt(t, m, parameters, 1)
		assert.NotEmpty(t, causes)
	}
}

func BenchmarkCheck(b *testing.B) {
	const chain = `"pi": "stationary", "A": [[0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.05, 0.05, 0.9]]`
	for name, family := range map[string]string{"poisson": `"lambda": [2, 8, 20]`, "normal": `"family": "normal", "mu": [0, 3, 6], "sigma": 1`} {
		for _, steps := range []int{107, 10_000, 100_000} {
			b.Run(fmt.Sprint(name, steps), func(b *testing.B) {
				params := "{" + chain + ", " + family + "}"
				m, parameters := testkit.Load(b, params, testkit.Simulate(b, params, testkit.Steps(steps), 1))
				for b.Loop() {
					checkAt(b, m, parameters, 1)
				}
			})
		}
	}
}
