package family

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// angleSupport is embedded by the families on the circle. Their first parameter is the
// mean direction, their second a concentration, and their CDF and draws are on [-pi, pi].
type angleSupport struct{}

func (angleSupport) Kind() Kind { return Angles }

func (angleSupport) Check(y float64) error {
	if math.Abs(y) > 2*math.Pi+0.01 {
		return errors.New("is not an angle in radians; multiply degrees by pi/180")
	}
	return nil
}

func (angleSupport) Mean(theta []float64) float64 { return numeric.WrapAngle(theta[0]) }

// computeAngleCDF returns P(-pi <= Y <= y), given the integral of the density from its mean to an offset x in [-pi, pi].
func computeAngleCDF(theta []float64, y float64, integrate func(x, concentration float64) float64) float64 {
	integrateUnwrapped := func(x float64) float64 {
		revolutions := math.Round(x / (2 * math.Pi))
		return revolutions + integrate(x-2*math.Pi*revolutions, theta[1])
	}
	return min(max(integrateUnwrapped(min(max(y, -math.Pi), math.Pi)-theta[0])-integrateUnwrapped(-math.Pi-theta[0]), 0), 1)
}

type angleSample struct{ sin, cos []float64 }

func newAngleSample(s Sample) angleSample {
	return angleSample{numeric.Map(s.Y, math.Sin), numeric.Map(s.Y, math.Cos)}
}

// computeMeanResultant returns the direction and the length, below 1, of the weighted mean of the unit vectors.
func (s angleSample) computeMeanResultant(weights []float64) (direction, length float64) {
	sin, cos := floats.Dot(weights, s.sin), floats.Dot(weights, s.cos)
	return math.Atan2(sin, cos), min(math.Hypot(sin, cos)/floats.Sum(weights), 1-1e-9)
}
