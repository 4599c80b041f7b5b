package family

import (
	"math"

	"github.com/hmmc-dev/hmmc/internal/special"
)

// ComputeSurvival returns P(Y > y). If f has a Survival method, a small result keeps its relative accuracy.
func ComputeSurvival(f Family, theta []float64, y float64) float64 {
	if s, ok := f.(interface {
		Survival(theta []float64, y float64) float64
	}); ok {
		return s.Survival(theta, y)
	}
	return 1 - f.CDF(theta, y)
}

func (normal) Survival(theta []float64, y float64) float64 { return normal{}.CDF(theta, 2*theta[0]-y) }

func (student) Survival(theta []float64, y float64) float64 {
	return student{}.CDF(theta, 2*theta[0]-y)
}

func (logNormal) Survival(theta []float64, y float64) float64 {
	return normal{}.Survival(theta, math.Log(max(y, 0)))
}

func (exponential) Survival(theta []float64, y float64) float64 {
	return math.Exp(-theta[0] * max(y, 0))
}

func (gamma) Survival(theta []float64, y float64) float64 {
	shape, rate := computeShapeAndRate(theta[0], theta[1])
	return special.RegIncGammaComplement(shape, rate*max(y, 0))
}

func (poisson) Survival(theta []float64, y float64) float64 {
	if y < 0 {
		return 1
	}
	return special.RegIncGamma(math.Floor(y)+1, theta[0])
}

func (negativeBinomial) Survival(theta []float64, y float64) float64 {
	lambda, phi := theta[0], theta[1]
	if y < 0 || phi > 1e7*lambda {
		return poisson{}.Survival(theta, y)
	}
	return special.RegIncBeta(math.Floor(y)+1, phi, lambda/(phi+lambda), phi/(phi+lambda))
}

func (binomial) Survival(theta []float64, y float64) float64 {
	if y = math.Floor(y); y < 0 || y >= theta[1] {
		return 1 - binomial{}.CDF(theta, y)
	}
	return special.RegIncBeta(y+1, theta[1]-y, theta[0], 1-theta[0])
}
