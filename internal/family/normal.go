package family

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
)

type normal struct{}

func (normal) Name() string        { return "normal" }
func (normal) Kind() Kind          { return Measurements }
func (normal) Check(float64) error { return nil }

func (normal) Parameters(s Sample) []param.Definition {
	mean, variance := numeric.ComputeMoments(s.Y, s.Frequency)
	sd := numeric.PositiveOr(math.Sqrt(variance), 1)
	maxDeviation := sd
	for _, y := range s.Y {
		maxDeviation = max(maxDeviation, math.Abs(y-mean))
	}
	return []param.Definition{
		{Name: "mu", Support: param.Real, Location: mean, Scale: sd, Prior: fmt.Sprintf("normal(%v, %v)", mean, 2*maxDeviation)},
		defineSigma(s, sd),
	}
}

// defineSigma bounds sigma below by half the resolution of s. A smaller scale cannot be
// measured, and without a bound tied values make the likelihood unbounded.
func defineSigma(s Sample, sd float64) param.Definition {
	return param.Definition{
		Name: "sigma", Support: param.Positive, CanCollapse: true, LowerBound: min(MeasureResolution(s.Y, s.Frequency), sd) / 2,
		Prior: fmt.Sprintf("lognormal(%v, 2)", math.Log(sd/2)),
	}
}

func (normal) Mean(theta []float64) float64 { return theta[0] }

func (normal) CDF(theta []float64, y float64) float64 {
	return distuv.UnitNormal.CDF((y - theta[0]) / theta[1])
}

func (normal) Draw(theta []float64, rng *rand.Rand) float64 {
	return theta[0] + theta[1]*rng.NormFloat64()
}

type normalDensity []float64

func (normal) Density(s Sample) Density { return normalDensity(s.Y) }

func (d normalDensity) Log(t *ad.Tape, theta []ad.Var) ad.Var {
	out, values := t.NewVar(len(d))
	mu, precision := t.Value(theta[0]), 1/t.Scalar(theta[1])
	dMu, dSigma := t.NewPartials(out, theta[0]), t.NewPartials(out, theta[1])
	constant, stride := math.Log(precision/math.Sqrt(2*math.Pi)), ad.BroadcastStride(mu)
	values, dMu, dSigma = values[:len(d)], dMu[:len(d)], dSigma[:len(d)] // eliminates bounds checks
	for i, y := range d {
		z := (y - mu[i*stride]) * precision
		values[i], dMu[i], dSigma[i] = constant-0.5*z*z, z*precision, (z*z-1)*precision
	}
	return out
}

func (d normalDensity) Estimate(theta, weights []float64) bool {
	mean, variance := numeric.ComputeMoments(d, weights)
	theta[0], theta[1] = mean, math.Sqrt(variance)
	return true
}
