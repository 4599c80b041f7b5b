package family

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
	"github.com/hmmc-dev/hmmc/internal/special"
)

// student is Student's t with location mu, scale sigma and nu > 1 degrees of freedom, so that its mean exists.
type student struct{ normal }

func (student) Name() string { return "student_t" }

func (student) Parameters(s Sample) []param.Definition {
	return append(normal{}.Parameters(s), param.Definition{Name: "nu", Support: param.Positive, LowerBound: 1, Prior: "gamma(2, 0.1)"})
}

func (student) CDF(theta []float64, y float64) float64 {
	z, nu := min(max((y-theta[0])/theta[1], -1e150), 1e150), min(theta[2], 1e12)
	tail := special.RegIncBeta(nu/2, 0.5, nu/(nu+z*z), z*z/(nu+z*z)) / 2
	if z > 0 {
		return 1 - tail
	}
	return tail
}

func (student) Draw(theta []float64, rng *rand.Rand) float64 {
	return distuv.StudentsT{Mu: theta[0], Sigma: theta[1], Nu: theta[2], Src: rng}.Rand()
}

type studentDensity []float64

func (student) Density(s Sample) Density { return studentDensity(s.Y) }

// Log is c(nu) - log(sigma) - (nu+1)/2 log(1 + z^2/nu), where z = (y - mu)/sigma.
func (d studentDensity) Log(t *ad.Tape, theta []ad.Var) ad.Var {
	out, values := t.NewVar(len(d))
	mu, precision, nu := t.Value(theta[0]), 1/t.Scalar(theta[1]), t.Scalar(theta[2])
	dMu, dSigma, dNu := t.NewPartials(out, theta[0]), t.NewPartials(out, theta[1]), t.NewPartials(out, theta[2])
	constant := numeric.LogGamma((nu+1)/2) - numeric.LogGamma(nu/2) - math.Log(nu/2)/2
	dConstant := (mathext.Digamma((nu+1)/2) - mathext.Digamma(nu/2) - 1/nu) / 2
	if nu > 100 { // the asymptotic series avoids cancellation
		constant, dConstant = -1/(4*nu)+1/(24*nu*nu*nu), 1/(4*nu*nu)-1/(8*nu*nu*nu*nu)
	}
	constant += math.Log(precision / math.Sqrt(2*math.Pi))
	stride := ad.BroadcastStride(mu)
	for i, y := range d {
		dMu[i] = (y - mu[i*stride]) * precision
		values[i] = dMu[i] * dMu[i]
	}
	for i, logRatio := range t.Log1pValues(values, 0, 1/nu) {
		z := dMu[i]
		weighted := z * (nu + 1) / (nu + z*z)
		values[i], dNu[i] = constant-(nu+1)/2*logRatio, dConstant+(weighted*z/nu-logRatio)/2
		dMu[i], dSigma[i] = weighted*precision, (weighted*z-1)*precision
	}
	return out
}

// Estimate takes three EM steps of the normal scale mixture from the weighted moments, with nu matched to the kurtosis.
func (d studentDensity) Estimate(theta, weights []float64) bool {
	mean, variance := numeric.ComputeMoments(d, weights)
	total, kurtosis, scaled := floats.Sum(weights), 0.0, make([]float64, len(d))
	for i, y := range d {
		kurtosis += weights[i] * (y - mean) * (y - mean) * (y - mean) * (y - mean) / total
	}
	nu := 3 + 6/max(numeric.PositiveOr(kurtosis/variance/variance-3, 0), 0.2)
	for step := 0; step < 3 && variance > 0; step++ {
		for i, y := range d {
			scaled[i] = weights[i] / (nu + (y-mean)*(y-mean)/variance)
		}
		mean, variance = numeric.ComputeMoments(d, scaled)
	}
	theta[0], theta[1], theta[2] = mean, math.Sqrt(variance), nu
	return false
}
