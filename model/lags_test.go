package model_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

func TestLagsEnterOnTheScaleOfTheLink(t *testing.T) {
	logistic := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	for parameters, expected := range map[string]float64{
		`"family": "normal", "mu": 1, "sigma": 2`:          distuv.Normal{Mu: 1 + 0.5*3, Sigma: 2}.LogProb(4),
		`"family": "lognormal", "mu": 1, "sigma": 2`:       distuv.LogNormal{Mu: 1 + 0.5*math.Log(3), Sigma: 2}.LogProb(4),
		`"family": "gamma", "mu": 2, "sigma": 1`:           distuv.Gamma{Alpha: 12, Beta: 2 * math.Sqrt(3)}.LogProb(4),
		`"family": "poisson", "lambda": 3`:                 distuv.Poisson{Lambda: 3 * math.Sqrt(3+1)}.LogProb(4),
		`"family": "binomial", "p": 0.5, "trials": "size"`: distuv.Binomial{N: 9, P: logistic(0.5 * math.Log(3.5/2.5))}.LogProb(4),
	} {
		data := model.Series([]int{3, 4})
		data.Columns = append(data.Columns, model.Column{Name: "size", Values: []float64{5, 9}})
		m, values := testkit.Load(t, `{"pi": [1], "A": [[1]], "ar_1": 0.5, `+parameters+`}`, data)
		actual, err := m.NewInstance(values).LogLikelihood(model.Kernel)
		require.NoError(t, err)
		assert.InDelta(t, expected, actual, 1e-12, parameters)
	}
}

// The chain starts after the first lag. The value after a gap only supplies a lag, and the chain steps through the gap.
func TestChainStartsAfterTheLagsAndGapsAreConditionedOn(t *testing.T) {
	data := model.Series([]float64{1, 2, math.NaN(), 5, 3}, []float64{7})
	m, values := testkit.Load(t, `{"family": "normal", "pi": [1, 0], "A": [[0, 1], [1, 0]], "mu": [0, 1], "sigma": 1, "ar_1": [0.5, 0.2]}`, data)
	in := m.NewInstance(values)
	actual, err := in.LogLikelihood(model.Kernel)
	require.NoError(t, err)
	terms := []float64{distuv.UnitNormal.LogProb(2 - 0.5*1), distuv.UnitNormal.LogProb(3 - 1 - 0.2*5)}
	assert.InDelta(t, terms[0]+terms[1], actual, 1e-12)
	assert.Equal(t, 2, m.ObservationCount())
	assert.Equal(t, []uint8{0, 0, 1, 0, 1, 0}, in.FindViterbiPath())
	pointwise, nan := make([]float64, 6), math.NaN()
	in.ComputePointwiseDensities(pointwise)
	assert.InDeltaSlice(t, []float64{nan, terms[0], nan, nan, terms[1], nan}, pointwise, 1e-12)
}

func TestSimulationFeedsItsOwnDrawsBack(t *testing.T) {
	const params = `{"family": "normal", "pi": [1], "A": [[1]], "mu": 1, "sigma": 1, "ar_1": 0.8}`
	observed := testkit.Simulate(t, params, testkit.Steps(20_000), 1)
	m, values := testkit.Load(t, params, observed)
	replicate, _ := m.NewInstance(values).Simulate(rand.New(rand.NewPCG(2, 2)), true)
	y := replicate.Columns[0].Values
	assert.Equal(t, observed.Columns[0].Values[0], y[0])
	assert.InDelta(t, 1/(1-0.8), stat.Mean(y, nil), 0.15)
	assert.InDelta(t, 0.8, stat.Correlation(y[1:], y[:len(y)-1], nil), 0.02)
	assert.InDelta(t, 0, stat.Correlation(y, observed.Columns[0].Values, nil), 0.06)
}

func TestExcludeLeavesCensoredCells(t *testing.T) {
	data := model.Series([]int{5, 5, 8})
	data.Columns[0].Censoring = []model.Censoring{model.Below, model.Exact, model.Exact}
	m, err := model.New(data, model.Spec{States: 1, Exclude: []float64{5}})
	require.NoError(t, err)
	assert.Equal(t, []bool{true, false, true}, []bool{m.IsObserved(0), m.IsObserved(1), m.IsObserved(2)})
}
