package family

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
	"github.com/hmmc-dev/hmmc/internal/special"
)

type binomial struct{ countSupport }

func (binomial) Name() string { return "binomial" }
func (binomial) Kind() Kind   { return Successes }

func (binomial) Parameters(Sample) []param.Definition {
	return []param.Definition{{Name: "p", Support: param.Probability, Prior: "beta(1, 1)"}}
}

func (binomial) Mean(theta []float64) float64 { return theta[0] * theta[1] }

func (binomial) CDF(theta []float64, y float64) float64 {
	switch y = math.Floor(y); {
	case y < 0:
		return 0
	case y >= theta[1]:
		return 1
	}
	return special.RegIncBeta(theta[1]-y, y+1, 1-theta[0], theta[0])
}

func (binomial) Draw(theta []float64, rng *rand.Rand) float64 {
	if p, n := theta[0], theta[1]; n == 0 || p == 0 || p == 1 {
		return p * n
	}
	return distuv.Binomial{N: theta[1], P: theta[0], Src: rng}.Rand()
}

type binomialDensity struct{ y, trials, logChoose []float64 }

func (binomial) Density(s Sample) Density {
	d := binomialDensity{s.Y, s.Trials, make([]float64, len(s.Y))}
	for i, y := range s.Y {
		d.logChoose[i] = numeric.LogFactorial(s.Trials[i]) - numeric.LogFactorial(y) - numeric.LogFactorial(s.Trials[i]-y)
	}
	return d
}

func (d binomialDensity) Log(t *ad.Tape, theta []ad.Var) ad.Var {
	out, values := t.NewVar(len(d.y))
	p, dP := t.Value(theta[0]), t.NewPartials(out, theta[0])
	logP, logQ, stride := t.LogValues(p), t.LogValues(t.Value(t.Affine(theta[0], -1, 1))), ad.BroadcastStride(p)
	for i, y := range d.y {
		failures := d.trials[i] - y
		values[i] = d.logChoose[i] + numeric.MultiplyOrZero(y, logP[i*stride]) + numeric.MultiplyOrZero(failures, logQ[i*stride])
		dP[i] = numeric.MultiplyOrZero(y, 1/p[i*stride]) - numeric.MultiplyOrZero(failures, 1/(1-p[i*stride]))
	}
	return out
}

func (d binomialDensity) Estimate(theta, weights []float64) bool {
	if trials := floats.Dot(weights, d.trials); trials > 0 {
		theta[0] = min(floats.Dot(weights, d.y)/trials, 1)
	}
	return true
}
