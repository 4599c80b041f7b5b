package sampler

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// funcTarget adapts a function to Target.
type funcTarget struct {
	dim int
	f   func(x, gradient []float64) float64
}

func (d funcTarget) Dim() int                                 { return d.dim }
func (d funcTarget) LogDensity(x, gradient []float64) float64 { return d.f(x, gradient) }

func newRandom(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }

// newAR1Gaussian is a normalised Gaussian with mean 0, the given deviations, and correlations rho^|i-j|.
func newAR1Gaussian(rho float64, deviations []float64) funcTarget {
	innovation := 1 - rho*rho
	constant := math.Log(innovation) / 2
	for _, s := range deviations {
		constant -= math.Log(2*math.Pi*innovation*s*s) / 2
	}
	return funcTarget{len(deviations), func(x, gradient []float64) float64 {
		z := x[0] / deviations[0]
		logDensity := constant - z*z/2
		gradient[0] = -z / deviations[0]
		for i := 1; i < len(x); i++ {
			e := x[i]/deviations[i] - rho*x[i-1]/deviations[i-1]
			logDensity -= e * e / innovation / 2
			gradient[i] = -e / innovation / deviations[i]
			gradient[i-1] += e / innovation * rho / deviations[i-1]
		}
		return logDensity
	}}
}

func newAR1Covariance(rho float64, deviations []float64) *mat.SymDense {
	covariance := mat.NewSymDense(len(deviations), nil)
	for i, a := range deviations {
		for j, b := range deviations {
			covariance.SetSym(i, j, a*b*math.Pow(rho, math.Abs(float64(i-j))))
		}
	}
	return covariance
}

func newLogGrid(count int, low, high float64) []float64 {
	return floats.LogSpan(make([]float64, count), low, high)
}

// newDirichletProduct returns a product of unnormalised Dirichlet densities, each in additive log-ratio
// coordinates relative to its first component, and the mode.
func newDirichletProduct(rows ...[]float64) (funcTarget, []float64) {
	var mode []float64
	for _, row := range rows {
		for _, count := range row[1:] {
			mode = append(mode, math.Log(count/row[0]))
		}
	}
	return funcTarget{len(mode), func(x, gradient []float64) float64 {
		var logDensity float64
		for _, row := range rows {
			sum, total := 1.0, floats.Sum(row)
			for i := range row[1:] {
				gradient[i] = math.Exp(x[i])
				sum += gradient[i]
			}
			for i, count := range row[1:] {
				logDensity += count * x[i]
				gradient[i] = count - total*gradient[i]/sum
			}
			logDensity -= total * math.Log(sum)
			x, gradient = x[len(row)-1:], gradient[len(row)-1:]
		}
		return logDensity
	}}, mode
}

// newStudentT returns the unnormalised multivariate t density.
func newStudentT(dim int, degreesOfFreedom float64) funcTarget {
	return funcTarget{dim, func(x, gradient []float64) float64 {
		q, power := degreesOfFreedom+floats.Dot(x, x), degreesOfFreedom+float64(dim)
		floats.ScaleTo(gradient, -power/q, x)
		return -power / 2 * math.Log(q/degreesOfFreedom)
	}}
}

// newFunnel returns Neal's funnel: x[0] ~ normal(0, 3) is the log variance of the other coordinates.
func newFunnel(dim int) funcTarget {
	return funcTarget{dim, func(x, gradient []float64) float64 {
		precision, sumOfSquares, others := math.Exp(-x[0]), floats.Dot(x[1:], x[1:]), float64(dim-1)
		floats.ScaleTo(gradient, -precision, x)
		gradient[0] = -x[0]/9 + (precision*sumOfSquares-others)/2
		return -x[0]*x[0]/18 - (precision*sumOfSquares+others*x[0])/2
	}}
}

// logGammaComponent is a skewed component: each coordinate is centre + scale log(G / shape), for G ~ gamma(shape).
type logGammaComponent struct{ weight, centre, scale, shape float64 }

// newLogGammaMixture returns the normalised mixture of components.
func newLogGammaMixture(dim int, components ...logGammaComponent) funcTarget {
	terms, gradients := make([]float64, len(components)), mat.NewDense(len(components), dim, nil)
	return funcTarget{dim, func(x, gradient []float64) float64 {
		for k, p := range components {
			logGamma, _ := math.Lgamma(p.shape)
			terms[k] = math.Log(p.weight) - float64(dim)*(logGamma+math.Log(p.scale))
			for i := range x {
				u := min((x[i]-p.centre)/p.scale+math.Log(p.shape), 300)
				terms[k] += p.shape*u - math.Exp(u)
				gradients.Set(k, i, (p.shape-math.Exp(u))/p.scale)
			}
		}
		total := floats.LogSumExp(terms)
		clear(gradient)
		for k, term := range terms {
			floats.AddScaled(gradient, math.Exp(term-total), gradients.RawRowView(k))
		}
		return total
	}}
}

func fitComponentModes(t testing.TB, target Target, components ...logGammaComponent) []Mode {
	var modes []Mode
	for _, p := range components {
		modes = append(modes, requireLaplace(t, target, slices.Repeat([]float64{p.centre}, target.Dim())))
	}
	return modes
}

func requireLaplace(t testing.TB, target Target, x []float64) Mode {
	mode, err := FitLaplace(t.Context(), target, x)
	require.NoError(t, err)
	return mode
}

func newAdaptedChain(t testing.TB, target Target, start []float64, seed uint64, settings Settings) *Chain {
	warmup, err := NewWarmup(target, start, newRandom(seed), settings)
	require.NoError(t, err)
	return runWarmup(warmup)
}

func runWarmup(warmup *Warmup) *Chain {
	for warmup.RemainingIterations() > 0 {
		warmup.Step()
	}
	return warmup.Finish()
}

func sampleChain(chain *Chain, count int) (draws [][]float64, infos []Info) {
	for range count {
		infos = append(infos, chain.Step())
		draws = append(draws, slices.Clone(chain.Position()))
	}
	return draws, infos
}

// computeBatchMean is the mean of f over the draws, with its Monte Carlo error from 50 batches.
func computeBatchMean(draws [][]float64, f func(x []float64) float64) (mean, standardError float64) {
	means := make([]float64, 50)
	size := len(draws) / len(means)
	for i, x := range draws[:size*len(means)] {
		means[i/size] += f(x) / float64(size)
	}
	mean, standardDeviation := stat.MeanStdDev(means, nil)
	return mean, standardDeviation / math.Sqrt(float64(len(means)))
}

// requireMean checks the mean of f to 4.5 Monte Carlo standard errors, and that the standard error is below maxError.
func requireMean(t *testing.T, expected, maxError float64, draws [][]float64, f func(x []float64) float64) {
	t.Helper()
	mean, standardError := computeBatchMean(draws, f)
	require.InDelta(t, expected, mean, 4.5*standardError)
	require.Less(t, standardError, maxError)
}

func newSkewedTarget() (funcTarget, []float64) {
	return newDirichletProduct(slices.Repeat([][]float64{{31, 3, 1.3}}, 4)...)
}
