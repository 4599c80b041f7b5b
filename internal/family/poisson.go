package family

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
	"github.com/hmmc-dev/hmmc/internal/special"
)

type poisson struct{ countSupport }

func (poisson) Name() string { return "poisson" }

// ratePriorScale is the prior mean of a rate, as a multiple of the largest count. A rare state can have a rate above every
// count of the series; with a multiple of 1, the intervals of such a rate exclude it.
const ratePriorScale = 5

// Parameters scales the prior by the largest count. Scaling by the mean would shrink a rare burst.
func (poisson) Parameters(s Sample) []param.Definition {
	largest := 0.0
	for i, y := range s.Y {
		if s.Exposure[i] > 0 {
			largest = max(largest, max(y, 1)/s.Exposure[i])
		}
	}
	return []param.Definition{{Name: "lambda", Support: param.Positive, AllowsZero: true, Prior: fmt.Sprintf("gamma(1, %v)", 1/(ratePriorScale*numeric.PositiveOr(largest, 1)))}}
}

func (poisson) Mean(theta []float64) float64 { return theta[0] }

func (poisson) CDF(theta []float64, y float64) float64 {
	if y < 0 {
		return 0
	}
	return special.RegIncGammaComplement(math.Floor(y)+1, theta[0])
}

func (poisson) Draw(theta []float64, rng *rand.Rand) float64 {
	if theta[0] >= 30 {
		return distuv.Poisson{Lambda: theta[0], Src: rng}.Rand()
	}
	y, p := 0.0, math.Exp(-theta[0]) // inversion takes one random number, where distuv takes one per event
	for u := rng.Float64(); u > p && p > 0; p *= theta[0] / y {
		u -= p
		y++
	}
	return y
}

type poissonDensity struct{ y, logFactorial []float64 }

func (poisson) Density(s Sample) Density {
	return poissonDensity{s.Y, numeric.Map(s.Y, numeric.LogFactorial)}
}

// Log is y log(lambda) - lambda - log(y!).
func (d poissonDensity) Log(t *ad.Tape, theta []ad.Var) ad.Var {
	out, values := t.NewVar(len(d.y))
	lambda, dLambda := t.Value(theta[0]), t.NewPartials(out, theta[0])
	if rate := lambda[0]; len(lambda) == 1 && rate > 0 {
		logRate, inverse := math.Log(rate), 1/rate
		values, dLambda, logFactorial := values[:len(d.y)], dLambda[:len(d.y)], d.logFactorial[:len(d.y)] // eliminates bounds checks
		for i, y := range d.y {
			values[i], dLambda[i] = y*logRate-rate-logFactorial[i], y*inverse-1
		}
		return out
	}
	logLambda, stride := t.LogValues(lambda), ad.BroadcastStride(lambda)
	for i, y := range d.y {
		values[i] = numeric.MultiplyOrZero(y, logLambda[i*stride]) - lambda[i*stride] - d.logFactorial[i]
		dLambda[i] = numeric.MultiplyOrZero(y, 1/lambda[i*stride]) - 1
	}
	return out
}

func (d poissonDensity) Estimate(theta, weights []float64) bool {
	theta[0], _ = numeric.ComputeMoments(d.y, weights)
	return true
}
