package family

import (
	"math"
	"math/rand/v2"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
)

// maxRho keeps the density finite at rho = 1.
const maxRho = 1 - 1e-12

// wrappedCauchy has density (1 - rho^2) / (2 pi (1 + rho^2 - 2 rho cos(y-mu))).
type wrappedCauchy struct{ angleSupport }

func (wrappedCauchy) Name() string { return "wrappedcauchy" }

func (wrappedCauchy) Parameters(Sample) []param.Definition {
	return []param.Definition{
		{Name: "mu", Support: param.Circle},
		{Name: "rho", Support: param.Probability, CanCollapse: true, Prior: "beta(1, 1)"},
	}
}

func (wrappedCauchy) CDF(theta []float64, y float64) float64 {
	return computeAngleCDF(theta, y, func(x, rho float64) float64 {
		sin, cos := math.Sincos(x / 2)
		return math.Atan2((1+rho)*sin, (1-rho)*cos) / math.Pi
	})
}

func (wrappedCauchy) Draw(theta []float64, rng *rand.Rand) float64 {
	return numeric.WrapAngle(theta[0] + 2*math.Atan((1-theta[1])/(1+theta[1])*math.Tan(math.Pi*(rng.Float64()-0.5))))
}

type wrappedCauchyDensity struct{ angleSample }

func (wrappedCauchy) Density(s Sample) Density { return wrappedCauchyDensity{newAngleSample(s)} }

func (d wrappedCauchyDensity) Log(t *ad.Tape, theta []ad.Var) ad.Var {
	out, values := t.NewVar(len(d.sin))
	dMu, dRho := t.NewPartials(out, theta[0]), t.NewPartials(out, theta[1])
	sin, cos := math.Sincos(t.Scalar(theta[0]))
	rho := min(t.Scalar(theta[1]), maxRho)
	constant, dConstant := math.Log((1-rho)*(1+rho)/(2*math.Pi)), -2*rho/((1-rho)*(1+rho))
	for i := range values {
		versine := max(1-d.cos[i]*cos-d.sin[i]*sin, 0)
		values[i] = (1-rho)*(1-rho) + 2*rho*versine
		dMu[i], dRho[i] = 2*rho*(d.sin[i]*cos-d.cos[i]*sin)/values[i], dConstant+2*(1-rho-versine)/values[i]
	}
	for i, logDenominator := range t.LogValues(values) {
		values[i] = constant - logDenominator
	}
	return out
}

// Estimate matches the first trigonometric moment.
func (d wrappedCauchyDensity) Estimate(theta, weights []float64) bool {
	theta[0], theta[1] = d.computeMeanResultant(weights)
	return false
}
