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
	"github.com/hmmc-dev/hmmc/message"
)

// beta has mean mu and precision phi: shapes mu phi and (1 - mu) phi.
type beta struct{}

func (beta) Name() string { return "beta" }
func (beta) Kind() Kind   { return Measurements }

func (beta) Check(y float64) error {
	if y <= 0 || y >= 1 {
		return message.Errorf("is not strictly between 0 and 1; divide percentages by 100, or use {Spec.Family=betabinomial} for counts out of {Spec.Trials}")
	}
	return nil
}

func (beta) Parameters(s Sample) []param.Definition {
	mean, variance := numeric.ComputeMoments(s.Y, s.Frequency)
	return []param.Definition{
		{Name: "mu", Support: param.Probability, Prior: "beta(1, 1)"},
		{Name: "phi", Support: param.Positive, CanCollapse: true, Prior: fmt.Sprintf("lognormal(%v, 2)", math.Log(4*numeric.PositiveOr(mean*(1-mean), 1)/numeric.PositiveOr(variance, 1)))},
	}
}

// computeBetaShapes returns shapes that are positive even if a link has rounded the mean to 0 or 1.
func computeBetaShapes(mean, phi float64) (a, b float64) {
	return max(mean*phi, 1e-100), max((1-mean)*phi, 1e-100)
}

func (beta) Mean(theta []float64) float64 { return theta[0] }

func (beta) CDF(theta []float64, y float64) float64 {
	a, b := computeBetaShapes(theta[0], theta[1])
	y = min(max(y, 0), 1)
	return special.RegIncBeta(a, b, y, 1-y)
}

func (beta) Survival(theta []float64, y float64) float64 {
	a, b := computeBetaShapes(theta[0], theta[1])
	y = min(max(y, 0), 1)
	return special.RegIncBeta(b, a, 1-y, y)
}

func (beta) Draw(theta []float64, rng *rand.Rand) float64 {
	a, b := computeBetaShapes(theta[0], theta[1])
	y := distuv.Beta{Alpha: a, Beta: b, Src: rng}.Rand()
	if math.IsNaN(y) { // both gamma variates underflowed, so the mass is at the end points
		y = numeric.Indicator(rng.Float64() < theta[0])
	}
	return min(max(y, 1e-300), math.Nextafter(1, 0))
}

type betaDensity struct{ y, logY, logComplement []float64 }

func (beta) Density(s Sample) Density {
	return betaDensity{s.Y, numeric.Map(s.Y, math.Log), numeric.Map(s.Y, func(y float64) float64 { return math.Log1p(-y) })}
}

func (d betaDensity) Log(t *ad.Tape, theta []ad.Var) ad.Var {
	out, values := t.NewVar(len(d.y))
	means, phi := t.Value(theta[0]), t.Scalar(theta[1])
	dMu, dPhi := t.NewPartials(out, theta[0]), t.NewPartials(out, theta[1])
	logGammaPhi, digammaPhi := numeric.LogGamma(phi), mathext.Digamma(phi)
	var mu, a, b, constant, digammaA, digammaB float64
	for i, logY := range d.logY {
		if i < len(means) {
			mu = means[i]
			a, b = computeBetaShapes(mu, phi)
			constant, digammaA, digammaB = logGammaPhi-numeric.LogGamma(a)-numeric.LogGamma(b), mathext.Digamma(a), mathext.Digamma(b)
		}
		dA, dB := logY-digammaA, d.logComplement[i]-digammaB
		values[i], dMu[i], dPhi[i] = constant+(a-1)*logY+(b-1)*d.logComplement[i], phi*(dA-dB), digammaPhi+mu*dA+(1-mu)*dB
	}
	return out
}

// Estimate matches the mean and the variance.
func (d betaDensity) Estimate(theta, weights []float64) bool {
	mean, variance := numeric.ComputeMoments(d.y, weights)
	theta[0], theta[1] = mean, max(1/max(variance/mean/(1-mean), 1e-9)-1, 0.01)
	return false
}
