package diagnostics

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// ParetoSmoother is a reusable workspace for Pareto-smoothed importance sampling (PSIS; Vehtari et al. 2024). The
// zero value is ready to use. It is not safe for concurrent use.
type ParetoSmoother struct {
	sorter                           radixSorter
	exceedances, grid, logLikelihood []float64
}

// Smooth converts log importance ratios, in place, to smoothed log weights whose exponentials sum to 1. It returns
// k-hat, the Pareto shape of their tail: above 0.7 the weights are unreliable.
//
// A tail that is too short, tied or dispersed to fit is not smoothed. Then k-hat is -Inf if the tail spans less
// than a factor of 2, as constant weights do, and +Inf otherwise. A NaN ratio makes all results NaN.
func (s *ParetoSmoother) Smooth(logWeights []float64) (kHat float64) {
	if len(logWeights) == 0 || floats.HasNaN(logWeights) {
		floats.AddConst(math.NaN(), logWeights)
		return math.NaN()
	}
	maximum := floats.Max(logWeights)
	for i, w := range logWeights {
		logWeights[i] = 0 // also where the largest is infinite
		if w != maximum {
			logWeights[i] = w - maximum
		}
	}
	kHat = math.Inf(1)
	if !math.IsInf(maximum, 0) && len(logWeights) > 1 {
		kHat = s.smoothTail(logWeights)
	}
	floats.AddConst(-floats.LogSumExp(logWeights), logWeights)
	return kHat
}

// smoothTail replaces the largest min(S/5, 3 sqrt S) log weights, which are at
// most 0, by the quantiles of a generalised Pareto distribution fitted to them.
func (s *ParetoSmoother) smoothTail(logWeights []float64) float64 {
	drawCount := len(logWeights)
	n := int(math.Ceil(min(float64(drawCount)/5, 3*math.Sqrt(float64(drawCount)))))
	s.sorter.sort(logWeights)
	tail, cutoff := s.sorter.sorted[drawCount-n:], math.Exp(s.sorter.sorted[drawCount-n-1])
	s.exceedances = resize(s.exceedances, n)
	for i, w := range tail {
		s.exceedances[i] = math.Exp(w) - cutoff
	}
	if n < 5 || tail[0] > -1e-10 || math.IsInf(tail[0], -1) || getFirstQuartile(s.exceedances) < 1e-150 {
		if cutoff > 0.5 {
			return math.Inf(-1)
		}
		return math.Inf(1)
	}
	shape, scale := s.fitGeneralisedPareto(s.exceedances)
	// A weakly informative prior: 10 pseudo-observations with shape 0.5.
	shape = (shape*float64(n) + 5) / float64(n+10)
	for i, draw := range s.sorter.order[drawCount-n:] {
		quantile := -math.Log1p(-(float64(i) + 0.5) / float64(n))
		if shape != 0 {
			quantile = math.Expm1(shape*quantile) / shape
		}
		logWeights[draw] = min(0, math.Log(cutoff+scale*quantile))
	}
	return shape
}

func getFirstQuartile(sorted []float64) float64 { return sorted[(len(sorted)+2)/4-1] }

// fitGeneralisedPareto estimates a generalised Pareto distribution from sorted values, by the
// posterior mean of theta = -shape/scale over a grid (Zhang and Stephens 2009).
func (s *ParetoSmoother) fitGeneralisedPareto(x []float64) (shape, scale float64) {
	n := float64(len(x))
	gridSize := 30 + int(math.Sqrt(n))
	s.grid, s.logLikelihood = resize(s.grid, gridSize), resize(s.logLikelihood, gridSize)
	for j := range gridSize {
		theta := 1/x[len(x)-1] + (1-math.Sqrt(float64(gridSize)/(float64(j)+0.5)))/(3*getFirstQuartile(x))
		shape, scale = computeProfileMLE(theta, x)
		s.grid[j], s.logLikelihood[j] = theta, -n*(math.Log(scale)+shape+1)
	}
	var theta float64
	total := floats.LogSumExp(s.logLikelihood)
	for j, l := range s.logLikelihood {
		theta += s.grid[j] * math.Exp(l-total)
	}
	return computeProfileMLE(theta, x)
}

// computeProfileMLE returns the maximum-likelihood shape, mean log(1 - theta x), and scale for fixed theta.
func computeProfileMLE(theta float64, x []float64) (shape, scale float64) {
	n := float64(len(x))
	if math.Abs(theta*x[len(x)-1]) < 1e-8 {
		return 0, floats.Sum(x) / n // the exponential limit
	}
	product := 1.0 // multiply factors to reduce the number of logarithms
	for _, value := range x {
		if product *= 1 - theta*value; product > 1e100 || product < 1e-100 {
			shape, product = shape+math.Log(product), 1
		}
	}
	shape = (shape + math.Log(product)) / n
	return shape, -shape / theta
}
