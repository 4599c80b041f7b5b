package family

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mathext"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
	"github.com/hmmc-dev/hmmc/internal/special"
)

// maxSummedTerms is the length of the longest tail of a beta-binomial that its CDF sums. Beyond it the CDF is an integral.
const maxSummedTerms = 1000

// betaBinomial is binomial with a probability that follows beta, with mean p and precision phi.
type betaBinomial struct{ binomial }

func (betaBinomial) Name() string { return "betabinomial" }

func (betaBinomial) Parameters(s Sample) []param.Definition {
	return append(binomial{}.Parameters(s), param.Definition{Name: "phi", Support: param.Positive, Prior: "lognormal(2, 2)"})
}

func (betaBinomial) Mean(theta []float64) float64 { return theta[0] * theta[2] }

func (betaBinomial) CDF(theta []float64, y float64) float64 {
	a, b := computeBetaShapes(theta[0], min(theta[1], 1e20))
	return computeBetaBinomialCDF(a, b, theta[2], math.Floor(y))
}

func (betaBinomial) Survival(theta []float64, y float64) float64 {
	a, b := computeBetaShapes(theta[0], min(theta[1], 1e20))
	return computeBetaBinomialCDF(b, a, theta[2], theta[2]-math.Floor(y)-1)
}

func computeBetaBinomialCDF(a, b, n, y float64) (sum float64) {
	switch {
	case y < 0 || y >= n:
		return numeric.Indicator(y >= n)
	case y < maxSummedTerms:
		logP := -computeLogRatioOfRising(n, a, b)
		for k := 0.0; k <= y; k++ {
			sum, logP = sum+math.Exp(logP), logP+math.Log((n-k)*(k+a)/((k+1)*(n-k-1+b)))
		}
		return min(sum, 1)
	case n-y <= maxSummedTerms:
		return 1 - computeBetaBinomialCDF(b, a, n, n-y-1)
	case min(a, b) > maxSummedTerms/4 && a+b > n:
		return computeProbabilityBelow(n-y, y+1, b, a)
	}
	return computeProbabilityBelow(a, b, y+1, n-y) // Y <= y if the probability is below the order statistic y+1 of n uniforms
}

// computeLogRatioOfRising returns log(rising(a+b, n) / rising(b, n)), from whichever of its two equal forms has smaller terms.
func computeLogRatioOfRising(n, a, b float64) float64 {
	upper, _ := computeLogRising(max(n, a)+b, min(n, a))
	lower, _ := computeLogRising(b, min(n, a))
	return upper - lower
}

// computeProbabilityBelow returns P(U < V) for U ~ Beta(a, b) and V ~ Beta(c, d). V must be nearly normal, and the more concentrated.
func computeProbabilityBelow(a, b, c, d float64) float64 {
	const halfWidth, nodeCount = 9, 64
	mean := c / (c + d)
	sd := math.Sqrt(mean * (1 - mean) / (c + d))
	offsets, weights, sum, total := make([]float64, nodeCount), make([]float64, nodeCount), 0.0, 0.0
	quad.Legendre{}.FixedLocations(offsets, weights, -halfWidth*sd, halfWidth*sd)
	for i, offset := range offsets {
		weight := weights[i] * math.Exp((c-1)*math.Log1p(offset/mean)+(d-1)*math.Log1p(-offset/(1-mean)))
		sum, total = sum+weight*special.RegIncBeta(a, b, mean+offset, 1-mean-offset), total+weight
	}
	return sum / total
}

func (betaBinomial) Draw(theta []float64, rng *rand.Rand) float64 {
	return binomial{}.Draw([]float64{beta{}.Draw(theta, rng), theta[2]}, rng)
}

// computeLogRising returns log(Gamma(x+n) / Gamma(x)) and its derivative in x. Stirling's series avoids cancellation at large x.
func computeLogRising(x, n float64) (value, derivative float64) {
	if n == 0 {
		return 0, 0
	} else if x < 1000 {
		return numeric.LogGamma(x+n) - numeric.LogGamma(x), mathext.Digamma(x+n) - mathext.Digamma(x)
	}
	logRatio, difference := math.Log1p(n/x), n/x/(x+n)
	return n*math.Log(x) + (x+n-0.5)*logRatio - n - difference/12, logRatio + difference*(0.5+(1/x+1/(x+n))/12)
}

type betaBinomialDensity struct{ binomialDensity }

func (betaBinomial) Density(s Sample) Density {
	return betaBinomialDensity{binomial{}.Density(s).(binomialDensity)}
}

func (d betaBinomialDensity) Log(t *ad.Tape, theta []ad.Var) ad.Var {
	out, values := t.NewVar(len(d.y))
	means, phi := t.Value(theta[0]), t.Scalar(theta[1])
	dP, dPhi, stride := t.NewPartials(out, theta[0]), t.NewPartials(out, theta[1]), ad.BroadcastStride(means)
	var logTotal, dTotal float64
	for i, y := range d.y {
		p, n := means[i*stride], d.trials[i]
		if i == 0 || n != d.trials[i-1] {
			logTotal, dTotal = computeLogRising(phi, n)
		}
		a, b := computeBetaShapes(p, phi)
		logSuccesses, dA := computeLogRising(a, y)
		logFailures, dB := computeLogRising(b, n-y)
		values[i], dP[i], dPhi[i] = d.logChoose[i]+logSuccesses+logFailures-logTotal, phi*(dA-dB), p*dA+(1-p)*dB-dTotal
	}
	return out
}

// Estimate matches the mean, and the correlation between trials, 1/(phi + 1).
func (d betaBinomialDensity) Estimate(theta, weights []float64) bool {
	d.binomialDensity.Estimate(theta, weights)
	p, excess, pairs := theta[0], 0.0, 0.0
	for i, n := range d.trials {
		excess += weights[i] * ((d.y[i]-n*p)*(d.y[i]-n*p) - n*p*(1-p))
		pairs += weights[i] * n * (n - 1) * p * (1 - p)
	}
	theta[1] = max(numeric.PositiveOr(pairs/max(excess, pairs/1e6), 20)-1, 0.05)
	return false
}
