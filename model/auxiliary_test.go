package model_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/model"
)

// The oracle weights independent draws from the prior by their likelihood, summed over all paths. The move runs
// without trajectories, so any error in its acceptance ratios or its relabelling changes the means.
func TestAuxiliaryMovePreservesPosterior(t *testing.T) {
	counts := []int{0, 1, 0, 5, 6, 0}
	for name, priorMeans := range map[string][3]float64{"exchangeable": {2, 2, 2}, "order without exchangeability": {2, 2, 4}} {
		spec := model.Spec{States: 3, Family: "poisson", Initial: model.Uniform, Order: "lambda", Priors: []string{"lambda ~ exponential(0.5)"}}
		if priorMeans[2] == 4 {
			spec.Priors = append(spec.Priors, "lambda[3] ~ exponential(0.25)")
		}
		m, err := model.New(model.Series(counts), spec)
		require.NoError(t, err)
		rng := rand.New(rand.NewPCG(1, 2))
		expected := estimatePosteriorMeans(counts, priorMeans, rng)

		e, move := m.NewPosterior(model.Tape), m.NewAuxiliaryMove()
		x, batchMeans := make([]float64, e.Dim()), map[string][]float64{}
		const batchCount, batchSize = 40, 500
		for key := range expected {
			batchMeans[key] = make([]float64, batchCount)
		}
		for i := range batchCount * batchSize {
			move.Update(x, rng)
			for j, value := range e.Constrain(x) {
				if means := batchMeans[m.Parameters()[j].Name]; means != nil {
					means[i/batchSize] += value / batchSize
				}
			}
		}
		for key, means := range batchMeans {
			mean, sd := stat.MeanStdDev(means, nil)
			assert.InDelta(t, expected[key], mean, 5*sd/math.Sqrt(batchCount), "%s: %s", name, key)
		}
	}
}

func estimatePosteriorMeans(counts []int, priorMeans [3]float64, rng *rand.Rand) map[string]float64 {
	means, totalWeight := map[string]float64{}, 0.0
	exitPrior := distuv.Gamma{Alpha: 0.375, Beta: 1, Src: rng}
	for drawCount := 0; drawCount < 400_000; {
		rates := []float64{priorMeans[0] * rng.ExpFloat64(), priorMeans[1] * rng.ExpFloat64(), priorMeans[2] * rng.ExpFloat64()}
		if !slices.IsSorted(rates) {
			continue
		}
		var a [3][3]float64
		for i := range a {
			a[i] = [3]float64{exitPrior.Rand(), exitPrior.Rand(), exitPrior.Rand()}
			a[i][i] = rng.ExpFloat64()
			floats.Scale(1/floats.Sum(a[i][:]), a[i][:])
		}
		predicted := [3]float64{1, 1, 1}
		for _, y := range counts {
			var next [3]float64
			for i, p := range predicted {
				floats.AddScaled(next[:], p*math.Pow(rates[i], float64(y))*math.Exp(-rates[i]), a[i][:])
			}
			predicted = next
		}
		weight := floats.Sum(predicted[:])
		for key, value := range map[string]float64{"lambda[1]": rates[0], "lambda[2]": rates[1], "lambda[3]": rates[2], "A[1,1]": a[0][0], "A[1,2]": a[0][1], "A[3,2]": a[2][1]} {
			means[key] += weight * value
		}
		drawCount, totalWeight = drawCount+1, totalWeight+weight
	}
	for key := range means {
		means[key] /= totalWeight
	}
	return means
}
