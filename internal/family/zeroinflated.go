package family

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
)

// zeroInflated is 0 with probability zero, its last parameter, and otherwise follows the base family.
type zeroInflated struct{ base Family }

// HasPointMass reports whether f is a continuous family with an atom at 0.
func HasPointMass(f Family) bool {
	_, ok := f.(zeroInflated)
	return ok && !f.Kind().IsDiscrete()
}

func (z zeroInflated) Name() string { return "zi" + z.base.Name() }
func (z zeroInflated) Kind() Kind   { return z.base.Kind() }

func (z zeroInflated) Check(y float64) error {
	if y == 0 {
		return nil
	}
	return z.base.Check(y)
}

// maskZeros returns s for the base family. If that is continuous, each zero becomes the largest value, with frequency 0.
func (z zeroInflated) maskZeros(s Sample) Sample {
	if i := slices.Index(s.Y, 0); i >= 0 && !z.Kind().IsDiscrete() {
		s.Y, s.Frequency = slices.Clone(s.Y), slices.Clone(s.Frequency)
		for largest := numeric.PositiveOr(slices.Max(s.Y), 1); i < len(s.Y); i++ {
			if s.Y[i] == 0 {
				if s.Y[i] = largest; s.Frequency != nil {
					s.Frequency[i] = 0
				}
			}
		}
	}
	return s
}

func (z zeroInflated) Parameters(s Sample) []param.Definition {
	return append(z.base.Parameters(z.maskZeros(s)), param.Definition{Name: "zero", Support: param.Probability, Prior: "beta(1, 1)"})
}

func (z zeroInflated) Mean(theta []float64) float64 {
	return z.base.Mean(theta) * (1 - theta[len(theta)-1])
}

func (z zeroInflated) CDF(theta []float64, y float64) float64 {
	if y < 0 {
		return 0
	}
	zero := theta[len(theta)-1]
	return zero + (1-zero)*z.base.CDF(theta, y)
}

func (z zeroInflated) Survival(theta []float64, y float64) float64 {
	if y < 0 {
		return 1
	}
	return (1 - theta[len(theta)-1]) * ComputeSurvival(z.base, theta, y)
}

func (z zeroInflated) Draw(theta []float64, rng *rand.Rand) float64 {
	if rng.Float64() < theta[len(theta)-1] {
		return 0
	}
	return z.base.Draw(theta, rng)
}

type zeroInflatedDensity struct {
	family  Family // the base
	density Density
	isZero  []float64
}

func (z zeroInflated) Density(s Sample) Density {
	return zeroInflatedDensity{z.base, z.base.Density(z.maskZeros(s)), numeric.Map(s.Y, func(y float64) float64 { return numeric.Indicator(y == 0) })}
}

func (d zeroInflatedDensity) Log(t *ad.Tape, theta []ad.Var) ad.Var {
	last := len(theta) - 1
	base, zero, isDiscrete := d.density.Log(t, theta[:last]), t.Scalar(theta[last]), d.family.Kind().IsDiscrete()
	out, values := t.NewVar(len(d.isZero))
	dBase, dZero := t.NewPartials(out, base), t.NewPartials(out, theta[last])
	logZero, logComplement := math.Log(zero), math.Log1p(-zero)
	for i, logP := range t.Value(base) {
		switch {
		case d.isZero[i] == 0:
			values[i], dBase[i], dZero[i] = logComplement+logP, 1, -1/(1-zero)
		case isDiscrete:
			p := math.Exp(logP)
			if total := zero + (1-zero)*p; total > 1e-300 {
				values[i], dBase[i], dZero[i] = math.Log(total), (1-zero)*p/total, (1-p)/total
			} else {
				values[i], dBase[i], dZero[i] = logP, 1, 0
			}
		default:
			values[i], dBase[i], dZero[i] = logZero, 0, 1/zero
		}
	}
	return out
}

// Estimate alternates between the base family's estimate and the proportion of zeros that it leaves unexplained.
func (d zeroInflatedDensity) Estimate(theta, weights []float64) (exact bool) {
	last, isDiscrete := len(theta)-1, d.family.Kind().IsDiscrete()
	proportion, baseWeights := floats.Dot(weights, d.isZero)/floats.Sum(weights), make([]float64, len(weights))
	theta[last] = proportion
	for iteration, retained := 0, 0.0; iteration < 10; iteration++ {
		for i, w := range weights {
			baseWeights[i] = w * (1 - d.isZero[i]*(1-retained))
		}
		if floats.Sum(baseWeights) < 1e-30 {
			break
		}
		if exact = d.density.Estimate(theta[:last], baseWeights); !isDiscrete {
			return exact
		}
		p := d.family.CDF(theta, 0)
		theta[last] = min(max(numeric.PositiveOr((proportion-p)/(1-p), 0), 1e-3), 1-1e-9)
		retained = (1 - theta[last]) * p / (theta[last] + (1-theta[last])*p)
	}
	return false
}
