package family

import (
	"math"
	"math/rand/v2"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
)

// logNormal is normal on the logarithm of the values.
type logNormal struct{ positiveSupport }

func (logNormal) Name() string { return "lognormal" }

func (logNormal) Parameters(s Sample) []param.Definition {
	s.Y = numeric.Map(s.Y, math.Log)
	return normal{}.Parameters(s)
}

func (logNormal) Mean(theta []float64) float64 { return math.Exp(theta[0] + theta[1]*theta[1]/2) }

func (logNormal) CDF(theta []float64, y float64) float64 {
	return normal{}.CDF(theta, math.Log(max(y, 0)))
}

func (logNormal) Draw(theta []float64, rng *rand.Rand) float64 {
	return math.Exp(normal{}.Draw(theta, rng))
}

type logNormalDensity struct{ normalDensity }

func (logNormal) Density(s Sample) Density { return logNormalDensity{numeric.Map(s.Y, math.Log)} }

func (d logNormalDensity) Log(t *ad.Tape, theta []ad.Var) ad.Var {
	return t.AddScaled(d.normalDensity.Log(t, theta), -1, t.Input(d.normalDensity...))
}
