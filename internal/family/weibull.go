package family

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
)

// weibull has the survival function exp(-(y/scale)^shape).
type weibull struct{ positiveSupport }

func (weibull) Name() string { return "weibull" }

func (weibull) Parameters(s Sample) []param.Definition {
	mean, _ := numeric.ComputeMoments(s.Y, s.Frequency)
	_, logVariance := numeric.ComputeMoments(numeric.Map(s.Y, math.Log), s.Frequency)
	return []param.Definition{
		{Name: "scale", Support: param.Positive, Prior: fmt.Sprintf("lognormal(%v, 2.5)", math.Log(numeric.PositiveOr(mean, 1)))},
		{Name: "shape", Support: param.Positive, CanCollapse: true, Prior: fmt.Sprintf("lognormal(%v, 1.5)", math.Log(2*matchWeibullShape(numeric.PositiveOr(logVariance, 1))))},
	}
}

// matchWeibullShape returns the shape at which log(Y) has the given variance.
func matchWeibullShape(logVariance float64) float64 { return math.Pi / math.Sqrt(6*logVariance) }

func (weibull) Mean(theta []float64) float64 { return theta[0] * math.Gamma(1+1/theta[1]) }

func (weibull) CDF(theta []float64, y float64) float64 {
	return -math.Expm1(-math.Pow(max(y, 0)/theta[0], theta[1]))
}

func (weibull) Survival(theta []float64, y float64) float64 {
	return math.Exp(-math.Pow(max(y, 0)/theta[0], theta[1]))
}

func (weibull) Draw(theta []float64, rng *rand.Rand) float64 {
	return max(theta[0]*math.Pow(rng.ExpFloat64(), 1/theta[1]), 1e-300) // a small shape can underflow to 0
}

// weibullDensity holds the logarithms of the sample.
type weibullDensity []float64

func (weibull) Density(s Sample) Density { return weibullDensity(numeric.Map(s.Y, math.Log)) }

// Log is log(shape/y) + z - exp(z), where z = shape log(y/scale).
func (d weibullDensity) Log(t *ad.Tape, theta []ad.Var) ad.Var {
	const maxExponent = 600 // keeps the derivatives finite
	out, values := t.NewVar(len(d))
	scale, shape := t.Value(theta[0]), t.Scalar(theta[1])
	dScale, dShape := t.NewPartials(out, theta[0]), t.NewPartials(out, theta[1])
	logScale, logShape, stride, hazard := t.LogValues(scale), math.Log(shape), ad.BroadcastStride(scale), t.NewScratch(len(d))
	for i, logY := range d {
		values[i] = min(shape*(logY-logScale[i*stride]), maxExponent)
	}
	ad.Exp(hazard, values)
	for i, z := range values {
		values[i] = logShape - d[i] + z - hazard[i]
		dScale[i], dShape[i] = shape*(hazard[i]-1)/scale[i*stride], (1+z*(1-hazard[i]))/shape
	}
	return out
}

// Estimate matches the shape to the variance of log(y), and maximises over the scale.
func (d weibullDensity) Estimate(theta, weights []float64) bool {
	mean, variance := numeric.ComputeMoments(d, weights)
	shape, total, terms := matchWeibullShape(max(variance, 1e-12)), floats.Sum(weights), make([]float64, len(d))
	for i, logY := range d {
		terms[i] = math.Log(weights[i]/total) + shape*(logY-mean)
	}
	theta[0], theta[1] = math.Exp(mean+ad.LogSumExp(terms)/shape), shape
	return false
}
