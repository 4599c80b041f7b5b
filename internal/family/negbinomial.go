package family

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/dataset"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
	"github.com/hmmc-dev/hmmc/internal/special"
)

// negativeBinomial has mean lambda and variance lambda + lambda^2/phi.
type negativeBinomial struct{ countSupport }

func (negativeBinomial) Name() string { return "negbinomial" }

func (negativeBinomial) Parameters(s Sample) []param.Definition {
	return append(poisson{}.Parameters(s), param.Definition{Name: "phi", Support: param.Positive, Prior: "lognormal(2, 2)"})
}

func (negativeBinomial) Mean(theta []float64) float64 { return theta[0] }

func (negativeBinomial) CDF(theta []float64, y float64) float64 {
	lambda, phi := theta[0], theta[1]
	if y < 0 || phi > 1e7*lambda { // the variance is within 1e-7 of the Poisson's, and phi may be infinite
		return poisson{}.CDF(theta, y)
	}
	return special.RegIncBeta(phi, math.Floor(y)+1, phi/(phi+lambda), lambda/(phi+lambda))
}

func (negativeBinomial) Draw(theta []float64, rng *rand.Rand) float64 {
	rate := theta[0] * distuv.Gamma{Alpha: theta[1], Beta: theta[1], Src: rng}.Rand()
	return poisson{}.Draw([]float64{rate}, rng)
}

type negativeBinomialDensity struct {
	poissonDensity
	distinct      []float64 // covariates repeat a count in many rows
	distinctIndex []int32
}

func (negativeBinomial) Density(s Sample) Density {
	codes := dataset.EncodeValues(s.Y)
	return negativeBinomialDensity{poisson{}.Density(s).(poissonDensity), numeric.Gather(s.Y, codes.FirstStep), codes.ByStep}
}

// Log is log(rising(y)/y!) + y log(lambda) - (y+phi) log(1+lambda/phi), which stays accurate as phi grows.
func (d negativeBinomialDensity) Log(t *ad.Tape, theta []ad.Var) ad.Var {
	out, values := t.NewVar(len(d.y))
	lambda, phi := t.Value(theta[0]), t.Scalar(theta[1])
	dLambda, dPhi := t.NewPartials(out, theta[0]), t.NewPartials(out, theta[1])
	logRising, dLogRising := computeLogRisingFactorial(t, d.distinct, phi)
	logLambda, logRatio, stride := t.LogValues(lambda), t.Log1pValues(lambda, 0, 1/phi), ad.BroadcastStride(lambda)
	values, dLambda, dPhi, logFactorial := values[:len(d.y)], dLambda[:len(d.y)], dPhi[:len(d.y)], d.logFactorial[:len(d.y)] // eliminates bounds checks
	for i, j := range d.distinctIndex[:len(d.y)] {
		y, mean, ratio := d.y[i], lambda[i*stride], logRatio[i*stride]
		if mean < 1e-100 {
			values[i], dLambda[i] = logRising[j]-logFactorial[i]+numeric.MultiplyOrZero(y, logLambda[i*stride]), numeric.MultiplyOrZero(y, 1/mean)-(y+phi)/phi
			dPhi[i] = dLogRising[j] - y/phi
			continue
		}
		residual := (y - mean) / (mean * (mean + phi))
		values[i] = logRising[j] - logFactorial[i] + y*logLambda[i*stride] - (y+phi)*ratio
		dLambda[i], dPhi[i] = phi*residual, dLogRising[j]-ratio-mean*residual
	}
	return out
}

// computeLogRisingFactorial returns log(Gamma(y+phi) / Gamma(phi) / phi^y) for each count, and the
// derivative of its first two terms. The first factors are multiplied out, and
// Stirling's series returns the rest.
func computeLogRisingFactorial(t *ad.Tape, counts []float64, phi float64) (values, derivatives []float64) {
	const exactTerms = 12
	var sum, dSum [exactTerms + 1]float64
	for i := range exactTerms {
		sum[i+1], dSum[i+1] = sum[i]+math.Log1p(float64(i)/phi), dSum[i]+1/(phi+float64(i))
	}
	stirling := func(x float64) (correction, derivative float64) {
		r := 1 / x
		s := r * r
		if x > 400 {
			return r * (1.0/12 - s*(1.0/360)), -r/2 - s*(1.0/12-s*(1.0/120))
		}
		return r * (1.0/12 - s*(1.0/360-s*(1.0/1260-s*(1.0/1680-s*(1.0/1188))))), -r/2 - s*(1.0/12-s*(1.0/120-s*(1.0/252-s*(1.0/240-s*(1.0/132)))))
	}
	base, logBase := phi+exactTerms, math.Log1p(exactTerms/phi)
	correction, dCorrection := stirling(base)
	values, derivatives = t.Log1pValues(counts, -exactTerms, 1/base), t.NewScratch(len(counts))
	for i, y := range counts {
		if y <= exactTerms {
			values[i], derivatives[i] = sum[int(y)], dSum[int(y)]
			continue
		}
		c, dc := stirling(phi + y)
		derivatives[i] = dSum[exactTerms] + values[i] + dc - dCorrection
		values[i] = sum[exactTerms] + (phi+y-0.5)*values[i] + (y-exactTerms)*(logBase-1) + c - correction
	}
	return values, derivatives
}

// Estimate matches the mean and the variance.
func (d negativeBinomialDensity) Estimate(theta, weights []float64) bool {
	mean, variance := numeric.ComputeMoments(d.y, weights)
	theta[0], theta[1] = mean, numeric.PositiveOr(mean*mean/max(variance-mean, mean/100), 1)
	return false
}
