package battery

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/stat/combin"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/internal/family"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/model"
)

// computeReferenceDensity evaluates a family's density with gonum or from its definition.
func computeReferenceDensity(t *testing.T, name string, theta []float64, y float64) float64 {
	switch name {
	case "poisson":
		return distuv.Poisson{Lambda: theta[0]}.Prob(y)
	case "negbinomial":
		p := theta[1] / (theta[0] + theta[1])
		return math.Exp(numeric.LogGamma(y+theta[1])-numeric.LogGamma(theta[1])-numeric.LogGamma(y+1)) * math.Pow(p, theta[1]) * math.Pow(1-p, y)
	case "zipoisson", "zinegbinomial", "zigamma", "zilognormal", "ziweibull":
		zero := theta[len(theta)-1]
		if y == 0 && name != "zipoisson" && name != "zinegbinomial" {
			return zero
		}
		return zero*numeric.Indicator(y == 0) + (1-zero)*computeReferenceDensity(t, name[len("zi"):], theta, y)
	case "binomial":
		return distuv.Binomial{P: theta[0], N: theta[1]}.Prob(y)
	case "categorical":
		return theta[int(y)]
	case "normal":
		return distuv.Normal{Mu: theta[0], Sigma: theta[1]}.Prob(y)
	case "student_t":
		return distuv.StudentsT{Mu: theta[0], Sigma: theta[1], Nu: theta[2]}.Prob(y)
	case "lognormal":
		return distuv.LogNormal{Mu: theta[0], Sigma: theta[1]}.Prob(y)
	case "gamma":
		return distuv.Gamma{Alpha: theta[0] * theta[0] / theta[1] / theta[1], Beta: theta[0] / theta[1] / theta[1]}.Prob(y)
	case "weibull":
		return distuv.Weibull{Lambda: theta[0], K: theta[1]}.Prob(y)
	case "beta":
		return distuv.Beta{Alpha: theta[0] * theta[1], Beta: (1 - theta[0]) * theta[1]}.Prob(y)
	case "betabinomial":
		a, b, n := theta[0]*theta[1], (1-theta[0])*theta[1], theta[2]
		if y > n {
			return 0
		}
		probability := combin.GeneralizedBinomial(n, y)
		for i := 0.0; i < n; i++ { // the Polya urn, with the successes first
			if i < y {
				probability *= (a + i) / (a + b + i)
			} else {
				probability *= (b + i - y) / (a + b + i)
			}
		}
		return probability
	case "wrappedcauchy":
		scale := -math.Log(theta[1])
		return math.Sinh(scale) / (math.Cosh(scale) - math.Cos(y-theta[0])) / (2 * math.Pi)
	case "exponential":
		return distuv.Exponential{Rate: theta[0]}.Prob(y)
	case "vonmises":
		kernel := func(angle float64) float64 { return math.Exp(theta[1] * (math.Cos(angle) - 1)) }
		return kernel(y-theta[0]) / quad.Fixed(kernel, -math.Pi, math.Pi, 400, nil, 0)
	}
	require.FailNow(t, "no reference density", name)
	return 0
}

// computeReferenceRange sums or integrates the reference density over Y < threshold, or takes the complement for AtLeast.
func computeReferenceRange(t *testing.T, f model.Family, theta []float64, threshold float64, censoring model.Censoring) (below float64) {
	density := func(y float64) float64 { return computeReferenceDensity(t, f.Name(), theta, y) }
	switch {
	case f.Kind().IsDiscrete():
		for y := 0.0; y < threshold; y++ {
			below += density(y)
		}
	case f.Check(-1) == nil:
		below = quad.Fixed(density, math.Inf(-1), threshold, 3000, nil, 0)
	default: // on the log scale, where the density has no pole
		for upper := math.Log(threshold); upper > -700; upper-- {
			below += quad.Fixed(func(u float64) float64 { return density(math.Exp(u)) * math.Exp(u) }, upper-1, upper, 100, nil, 0)
		}
		if family.HasPointMass(f) {
			below += density(0)
		}
	}
	if censoring == model.AtLeast {
		return 1 - below
	}
	return below
}

func TestRecursionsMatchEnumeration(t *testing.T) {
	const stepCount = 6
	forEachModel(t, func(t *testing.T, full *model.Model, rng *rand.Rand) {
		parameters, m := drawParameters(full, rng), full.Subset([]model.Window{{Begin: 42, End: 42 + stepCount}})
		in, k := m.NewInstance(parameters), m.States()
		pi := parameters[slices.IndexFunc(m.Parameters(), func(p model.Parameter) bool { return p.Name == "pi[1]" }):][:k]
		density := slices.Repeat([]float64{1}, stepCount*k)
		for i := range density {
			for c, f := range m.Families() {
				if y := m.Data().Columns[c].Values[i/k]; m.Data().Columns[c].CensoringAt(i/k) != model.Exact {
					density[i] *= computeReferenceRange(t, f, in.Theta(c, i%k, i/k), y, m.Data().Columns[c].Censoring[i/k])
				} else if m.HasLikelihoodTerm(c, i/k) {
					density[i] *= computeReferenceDensity(t, f.Name(), in.Theta(c, i%k, i/k), y)
				}
			}
		}
		var likelihood, maxJoint float64
		var bestPath []uint8
		smoothed, predicted := make([]float64, stepCount*k), make([]float64, stepCount*k)
		for code := range int(math.Pow(float64(k), stepCount)) {
			path, joint := make([]uint8, stepCount), 1.0
			for step := range path {
				path[step], code = uint8(code%k), code/k
				if state := int(path[step]); step == 0 {
					joint = pi[state]
				} else {
					joint *= in.TransitionMatrix(step)[int(path[step-1])*k+state]
				}
				predicted[step*k+int(path[step])] += joint
				joint *= density[step*k+int(path[step])]
			}
			for step, state := range path {
				smoothed[step*k+int(state)] += joint
			}
			if likelihood += joint; joint > maxJoint {
				maxJoint, bestPath = joint, path
			}
		}
		normalise := func(row []float64) []float64 {
			total := 0.0
			for _, p := range row {
				total += p
			}
			return numeric.Map(row, func(p float64) float64 { return p / total })
		}
		for _, engine := range []model.Engine{model.Kernel, model.Tape} {
			actual, err := in.LogLikelihood(engine)
			require.NoError(t, err)
			assert.InDelta(t, math.Log(likelihood), actual, 1e-8, engine)
		}
		assert.Equal(t, bestPath, in.FindViterbiPath())
		actualPredicted := in.PredictAllStates()
		in.Smooth(func(step int, _, actual []float64) {
			assert.InDeltaSlice(t, normalise(smoothed[step*k:][:k]), actual, 1e-8)
			assert.InDeltaSlice(t, normalise(predicted[step*k:][:k]), actualPredicted[step*k:][:k], 1e-8)
		})
	})
}
