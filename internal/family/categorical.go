package family

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/param"
)

// categorical is Rabiner's discrete model: theta is the probability of each symbol.
type categorical struct{ countSupport }

func (categorical) Name() string { return "categorical" }
func (categorical) Kind() Kind   { return Symbols }

func (categorical) Parameters(Sample) []param.Definition {
	return []param.Definition{{Name: "B", Support: param.Simplex, Prior: "dirichlet(1)"}}
}

// Mean returns the mean level index.
func (categorical) Mean(theta []float64) (mean float64) {
	for v, p := range theta {
		mean += float64(v) * p
	}
	return mean
}

func (categorical) CDF(theta []float64, y float64) float64 {
	if y < 0 {
		return 0
	}
	return min(floats.Sum(theta[:int(min(y+1, float64(len(theta))))]), 1)
}

func (categorical) Draw(theta []float64, rng *rand.Rand) float64 {
	return float64(hmm.SampleCategorical(theta, rng.Float64()))
}

type categoricalDensity []int32

func (categorical) Density(s Sample) Density {
	symbols := make(categoricalDensity, len(s.Y))
	for i, y := range s.Y {
		symbols[i] = int32(y)
	}
	return symbols
}

func (d categoricalDensity) Log(t *ad.Tape, theta []ad.Var) ad.Var {
	return t.Log(t.Gather(theta[0], d))
}

func (d categoricalDensity) Estimate(theta, weights []float64) bool {
	clear(theta)
	total := floats.Sum(weights)
	for i, symbol := range d {
		theta[symbol] += weights[i] / total
	}
	return true
}
