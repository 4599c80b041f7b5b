package family

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
	"github.com/hmmc-dev/hmmc/internal/special"
)

// gamma has mean mu and standard deviation sigma: shape mu^2/sigma^2 and rate mu/sigma^2.
type gamma struct{ positiveSupport }

func (gamma) Name() string { return "gamma" }

func (gamma) Parameters(s Sample) []param.Definition {
	mean, variance := numeric.ComputeMoments(s.Y, s.Frequency)
	mean = numeric.PositiveOr(mean, 1)
	return []param.Definition{
		{Name: "mu", Support: param.Positive, Prior: fmt.Sprintf("lognormal(%v, 2.5)", math.Log(mean))},
		defineSigma(s, numeric.PositiveOr(math.Sqrt(variance), mean)),
	}
}

func computeShapeAndRate(mu, sigma float64) (shape, rate float64) {
	rate = mu / sigma / sigma
	return mu * rate, rate
}

func (gamma) Mean(theta []float64) float64 { return theta[0] }

func (gamma) CDF(theta []float64, y float64) float64 {
	shape, rate := computeShapeAndRate(theta[0], theta[1])
	return special.RegIncGamma(shape, rate*max(y, 0))
}

func (gamma) Draw(theta []float64, rng *rand.Rand) float64 {
	shape, rate := computeShapeAndRate(theta[0], theta[1])
	return max(distuv.Gamma{Alpha: shape, Beta: rate, Src: rng}.Rand(), 1e-300) // a small shape can underflow to 0
}

type gammaDensity struct{ y, logY []float64 }

func (gamma) Density(s Sample) Density { return gammaDensity{s.Y, numeric.Map(s.Y, math.Log)} }

func (d gammaDensity) Log(t *ad.Tape, theta []ad.Var) ad.Var {
	out, values := t.NewVar(len(d.y))
	means, sigma := t.Value(theta[0]), t.Scalar(theta[1])
	dMu, dSigma := t.NewPartials(out, theta[0]), t.NewPartials(out, theta[1])
	var mu, shape, rate, constant, dConstant float64
	for i, y := range d.y {
		if i < len(means) {
			mu = means[i]
			shape, rate = computeShapeAndRate(mu, sigma)
			constant, dConstant = shape*math.Log(rate)-numeric.LogGamma(shape), math.Log(rate)-mathext.Digamma(shape)
		}
		values[i] = constant + (shape-1)*d.logY[i] - rate*y
		dLogShape, dLogRate := shape*(dConstant+d.logY[i]), shape-rate*y
		dMu[i], dSigma[i] = (2*dLogShape+dLogRate)/mu, -2*(dLogShape+dLogRate)/sigma
	}
	return out
}

// Estimate uses Minka's approximation to the shape.
func (d gammaDensity) Estimate(theta, weights []float64) bool {
	mean, _ := numeric.ComputeMoments(d.y, weights)
	meanLog, _ := numeric.ComputeMoments(d.logY, weights)
	s := max(math.Log(mean)-meanLog, 1e-12)
	theta[0], theta[1] = mean, mean/math.Sqrt((3-s+math.Sqrt((s-3)*(s-3)+24*s))/(12*s))
	return false
}
