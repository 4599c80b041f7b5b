package main

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/model"
)

// lagCentre is the value of log(y + 1) at which lambda applies.
const lagCentre = 2.0

// simulateWithLags draws a first count that is independent of the parameters, since the likelihood conditions on it, and then one for each state.
func simulateWithLags(p trueParameters, states []int, rng *rand.Rand) []float64 {
	y := []float64{distuv.Poisson{Lambda: 10, Src: rng}.Rand()}
	for t, k := range states {
		y = append(y, distuv.Poisson{Lambda: p.lambda[k] * math.Exp(p.ar[k]*(math.Log1p(y[t])-lagCentre)), Src: rng}.Rand())
	}
	return y
}

// fixLagCentre reparameterises x at lagCentre. The default centre is the mean of the data, which would make the prior of lambda depend on them.
func fixLagCentre(x *fit.Maximum) error {
	snapshot := x.Model.Snapshot()
	snapshot.Encoding.Lags = slices.Clone(snapshot.Encoding.Lags)
	shift := lagCentre - snapshot.Encoding.Lags[0].Centre
	snapshot.Encoding.Lags[0].Centre = lagCentre
	m, err := model.Restore(x.Model.Data(), x.Model.Spec(), snapshot)
	if err != nil {
		return err
	}
	findOffset := func(block string) int {
		return slices.IndexFunc(m.Parameters(), func(p model.Parameter) bool { return p.Block == block })
	}
	convertValues := func(values []float64) []float64 {
		values = slices.Clone(values)
		for k := range m.States() {
			values[findOffset("lambda")+k] *= math.Exp(values[findOffset("ar_1")+k] * shift)
		}
		return m.Canonicalise(values)
	}
	x.Model = m
	x.ParameterValues, x.Boundary = m.ProjectToBoundary(convertValues(x.ParameterValues))
	for i, optimum := range x.Optima {
		x.Optima[i].ParameterValues = convertValues(optimum.ParameterValues)
	}
	return nil
}
