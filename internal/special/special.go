// Package special has the regularised incomplete beta and gamma functions, accurate for
// parameters up to 2^53. gonum's stop after a fixed iteration count, too early for large parameters.
package special

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

// minAsymptoticShape is the shape from which the saddlepoint approximation is within 1e-10.
const minAsymptoticShape = 1e5

// RegIncBeta returns I_x(a, b) for a, b > 0. The caller passes y = 1 - x, so that the smaller of the two keeps its precision.
func RegIncBeta(a, b, x, y float64) float64 {
	if x <= 0 {
		return 0
	} else if y <= 0 {
		return 1
	}
	n := a + b
	offset := math.FMA(n, x, -a) // n*x - a, computed from the smaller of x and y
	if y < x {
		offset = math.FMA(-n, y, b)
	}
	deviance := computeDeviance(a, n*x, offset) + computeDeviance(b, n*y, -offset)
	if min(a, b) >= minAsymptoticShape {
		return approximateCDF(a, b, offset, deviance)
	}
	// x^a y^b / B(a, b), without the cancellation between large log-gamma values.
	factor := math.Sqrt(a/n*b/(2*math.Pi)) * math.Exp(computeStirlingError(n)-computeStirlingError(a)-computeStirlingError(b)-deviance)
	if offset > y-x { // x > (a+1)/(n+2), where the fraction of the complement converges faster
		return max(1-factor/evaluateBetaFraction(b, a, y, -offset), 0)
	}
	return min(factor/evaluateBetaFraction(a, b, x, offset), 1)
}

// RegIncGamma returns P(a, x), the CDF at x of the gamma distribution with shape a > 0 and rate 1.
func RegIncGamma(a, x float64) float64 {
	if a < minAsymptoticShape {
		return mathext.GammaIncReg(a, x)
	}
	return approximateCDF(a, math.Inf(1), x-a, computeDeviance(a, x, x-a))
}

// RegIncGammaComplement returns 1 - P(a, x), with relative precision in the upper tail.
func RegIncGammaComplement(a, x float64) float64 {
	if a < minAsymptoticShape {
		return mathext.GammaIncRegComp(a, x)
	}
	return approximateCDF(math.Inf(1), a, a-x, computeDeviance(a, x, x-a))
}

// computeDeviance returns count*log(count/mean) + mean - count, where offset is mean - count.
func computeDeviance(count, mean, offset float64) float64 {
	if math.IsInf(mean, 1) {
		return mean
	} else if math.Abs(offset) > 0.1*count {
		return offset - count*math.Log(mean/count)
	}
	v := offset / (mean + count) // log(mean/count) = 2 atanh(v)
	sum, power := offset*v, 2*count*v
	for j := 3.0; j < 16; j += 2 {
		power *= v * v
		sum -= power / j
	}
	return sum
}

// computeStirlingError returns log Gamma(x) minus Stirling's approximation of it.
func computeStirlingError(x float64) float64 {
	if s := 1 / (x * x); x > 20 {
		return (1.0/12 - s*(1.0/360-s*(1.0/1260-s*(1.0/1680-s/1188)))) / x
	}
	logGamma, _ := math.Lgamma(x)
	return logGamma - (x-0.5)*math.Log(x) + x - math.Log(2*math.Pi)/2
}

// approximateCDF is the Lugannani-Rice approximation of I_x(a, b). An infinite a or b specifies the gamma limit.
func approximateCDF(a, b, offset, deviance float64) float64 {
	scale := math.Sqrt(1/a + 1/b)
	u, w := offset*scale, math.Copysign(math.Sqrt(2*deviance), offset)
	correction := (1/a - 1/b) / (3 * scale) // the limit of 1/w - 1/u at 0
	if math.Abs(u) > 1e-5 {
		correction = 1/w - 1/u
	}
	return min(max(math.Erfc(-w/math.Sqrt2)/2+math.Exp(-deviance)/math.Sqrt(2*math.Pi)*correction, 0), 1)
}

// evaluateBetaFraction returns x^a (1-x)^b / (B(a, b) I_x(a, b)) by Lentz's method, where offset is (a+b)*x - a.
// It is the even part of the usual continued fraction, whose terms do not cancel for x near 1.
func evaluateBetaFraction(a, b, x, offset float64) float64 {
	value := a * (1 - offset) / (a + 1)
	c, d := value, 0.0
	for m := 1.0; m < 10_000; m++ { // a few hundred terms suffice below minAsymptoticShape
		ratio := m * (b - m) * x / (a + (2*m - 1))
		numerator := ratio * (a + (m - 1)) / (a + (2*m - 1)) * (a + b + (m - 1)) * x
		denominator := m + ratio + (a+m)/(a+2*m+1)*(1-offset+m*(2-x))
		c, d = denominator+numerator/c, 1/(denominator+numerator*d)
		if value *= c * d; math.Abs(c*d-1) < 1e-15 {
			break
		}
	}
	return value
}
