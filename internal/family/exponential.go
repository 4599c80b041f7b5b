package family

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
	"github.com/hmmc-dev/hmmc/message"
)

type exponential struct{}

func (exponential) Name() string { return "exponential" }
func (exponential) Kind() Kind   { return Measurements }

func (exponential) Check(y float64) error {
	if y < 0 {
		return message.Errorf("is negative; for such values use {Spec.Family=normal}")
	}
	return nil
}

func (exponential) Parameters(s Sample) []param.Definition {
	mean, _ := numeric.ComputeMoments(s.Y, s.Frequency)
	return []param.Definition{{Name: "rate", Support: param.Positive, CanCollapse: true, Prior: fmt.Sprintf("lognormal(%v, 3)", math.Log(1/numeric.PositiveOr(mean, 1)))}}
}

func (exponential) Mean(theta []float64) float64 { return 1 / theta[0] }

func (exponential) CDF(theta []float64, y float64) float64 { return -math.Expm1(-theta[0] * max(y, 0)) }

func (exponential) Draw(theta []float64, rng *rand.Rand) float64 { return rng.ExpFloat64() / theta[0] }

type exponentialDensity []float64

func (exponential) Density(s Sample) Density { return exponentialDensity(s.Y) }

func (d exponentialDensity) Log(t *ad.Tape, theta []ad.Var) ad.Var {
	return t.AddScaled(t.Log(theta[0]), -1, t.Mul(theta[0], t.Input(d...)))
}

func (d exponentialDensity) Estimate(theta, weights []float64) bool {
	mean, _ := numeric.ComputeMoments(d, weights)
	theta[0] = 1 / max(mean, 1e-100) // a state may emit only zeros
	return true
}
