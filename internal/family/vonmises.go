package family

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
)

// vonMises has density exp(kappa cos(y-mu)) / (2 pi I0(kappa)).
type vonMises struct{ angleSupport }

func (vonMises) Name() string { return "vonmises" }

func (vonMises) Parameters(Sample) []param.Definition {
	return []param.Definition{
		{Name: "mu", Support: param.Circle},
		{Name: "kappa", Support: param.Positive, AllowsZero: true, CanCollapse: true, Prior: "lognormal(1, 2)"},
	}
}

func (vonMises) CDF(theta []float64, y float64) float64 {
	return computeAngleCDF(theta, y, integrateVonMises)
}

// integrateVonMises integrates the density from its mean to the offset x.
func integrateVonMises(x, kappa float64) float64 {
	if kappa > 500 { // 2 sqrt(kappa) sin(x/2) is nearly normal; this is its first correction
		z := 2 * math.Sqrt(kappa) * math.Sin(x/2)
		return distuv.UnitNormal.CDF(z) - 0.5 - distuv.UnitNormal.Prob(z)*z/(8*kappa)
	}
	sum, ratio := 0.0, 0.0 // the Fourier series, nested, with I(n)/I(n-1) by backward recurrence
	for n := math.Ceil(12 + 8*math.Sqrt(kappa)); n > 0; n-- {
		ratio = kappa / (2*n + kappa*ratio)
		sum = ratio * (math.Sin(n*x)/n + sum)
	}
	return (x + 2*sum) / (2 * math.Pi)
}

// Draw is the rejection method of Best and Fisher.
func (vonMises) Draw(theta []float64, rng *rand.Rand) float64 {
	kappa := max(theta[1], 1e-8)
	r := 0.5/kappa + math.Sqrt(1+0.25/kappa/kappa)
	for {
		sin, cos := math.Sincos(2 * math.Pi * rng.Float64())
		f := min(max((1+r*cos)/(r+cos), -1), 1)
		if c := kappa * (r - f); !(rng.Float64() > c*math.Exp(1-c)) {
			return numeric.WrapAngle(theta[0] + math.Copysign(math.Acos(f), sin))
		}
	}
}

// computeBessel returns log(I0(x)) - x and I1(x)/I0(x), by the power series or the asymptotic one.
func computeBessel(x float64) (logScaled, ratio float64) {
	i0, i1, term := 1.0, 1.0, 1.0
	if x < 30 {
		for n := 1.0; term > 1e-17*i0; n++ {
			term *= x * x / (4 * n * n)
			i0, i1 = i0+term, i1+term/(n+1)
		}
		return math.Log(i0) - x, x / 2 * i1 / i0
	}
	for n := 1.0; n < 20; n++ {
		term *= (2*n - 1) * (2*n - 1) / (8 * n * x)
		i0, i1 = i0+term, i1-term*(2*n+1)/(2*n-1)
	}
	return math.Log(i0 / math.Sqrt(2*math.Pi*x)), i1 / i0
}

type vonMisesDensity struct{ angleSample }

func (vonMises) Density(s Sample) Density { return vonMisesDensity{newAngleSample(s)} }

func (d vonMisesDensity) Log(t *ad.Tape, theta []ad.Var) ad.Var {
	out, values := t.NewVar(len(d.sin))
	dMu, dKappa := t.NewPartials(out, theta[0]), t.NewPartials(out, theta[1])
	sin, cos := math.Sincos(t.Scalar(theta[0]))
	kappa := t.Scalar(theta[1])
	logScaled, ratio := computeBessel(kappa)
	for i := range values {
		cosine := d.cos[i]*cos + d.sin[i]*sin
		values[i] = kappa*(cosine-1) - logScaled - math.Log(2*math.Pi)
		dMu[i], dKappa[i] = kappa*(d.sin[i]*cos-d.cos[i]*sin), cosine-ratio
	}
	return out
}

// Estimate uses Banerjee's approximation to kappa.
func (d vonMisesDensity) Estimate(theta, weights []float64) bool {
	direction, r := d.computeMeanResultant(weights)
	theta[0], theta[1] = direction, r*(2-r*r)/(1-r*r)
	return false
}
