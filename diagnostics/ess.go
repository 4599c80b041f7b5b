package diagnostics

import (
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/floats"
)

// maxDirectLags is the number of lags at which direct sums cost about as much as an FFT.
const maxDirectLags = 96

// chainSet holds chains of equal length and computes their autocovariances on demand.
type chainSet struct {
	values          []float64 // concatenated chains, each centred on its mean
	length          int
	ends            []int // the end index of each chain in values
	means           []float64
	betweenVariance float64   // the variance of the chains' means
	autocovariances []float64 // the chains' mean autocovariance at the lags computed so far

	fft             *fourier.FFT
	padded          []float64
	spectrum, power []complex128
}

// load centres values in place, as chains of the given length. It reports whether values is non-constant.
func (s *chainSet) load(values []float64, length int) bool {
	if length < 2 || isConstant(values) {
		return false
	}
	s.values, s.length = values, length
	s.ends, s.means, s.autocovariances = s.ends[:0], s.means[:0], s.autocovariances[:0]
	for chain := range slices.Chunk(values, length) {
		mean := chain[0] // exact for a constant chain
		if !isConstant(chain) {
			mean = floats.Sum(chain) / float64(length)
		}
		floats.AddConst(-mean, chain)
		s.means = append(s.means, mean)
		s.ends = append(s.ends, len(s.means)*length)
	}
	s.betweenVariance = 0
	if chainCount := float64(len(s.means)); chainCount > 1 {
		floats.AddConst(-floats.Sum(s.means)/chainCount, s.means)
		s.betweenVariance = floats.Dot(s.means, s.means) / (chainCount - 1)
	}
	return true
}

func isConstant(values []float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return v != values[0] })
}

// getAutocovariance returns the mean over chains of sum_t x[t] x[t+lag] / length.
func (s *chainSet) getAutocovariance(lag int) float64 {
	for next := len(s.autocovariances); next <= lag; next = len(s.autocovariances) {
		if next == maxDirectLags {
			s.computeLagsByFFT()
			break
		}
		sum := ComputeAutocovariance(s.values, s.ends, next, 1)
		s.autocovariances = append(s.autocovariances, sum/float64(len(s.values)))
	}
	return s.autocovariances[lag]
}

// computeLagsByFFT computes the remaining autocovariances from the chains' summed power spectrum.
func (s *chainSet) computeLagsByFFT() {
	size := 1 << bits.Len(uint(2*s.length-1))
	if len(s.padded) != size {
		s.fft, s.padded = fourier.NewFFT(size), make([]float64, size)
		s.spectrum, s.power = make([]complex128, size/2+1), make([]complex128, size/2+1)
	}
	clear(s.power)
	for chain := range slices.Chunk(s.values, s.length) {
		clear(s.padded[copy(s.padded, chain):])
		for i, c := range s.fft.Coefficients(s.spectrum, s.padded) {
			s.power[i] += complex(real(c)*real(c)+imag(c)*imag(c), 0)
		}
	}
	for _, sum := range s.fft.Sequence(s.padded, s.power)[len(s.autocovariances):s.length] {
		s.autocovariances = append(s.autocovariances, sum/float64(size)/float64(len(s.values)))
	}
}

// computeVariances returns the mean variance within chains, W, and the estimate of
// the target's variance, (n-1)/n W + Var(means).
func (s *chainSet) computeVariances() (within, total float64) {
	n := float64(s.length)
	return s.getAutocovariance(0) * n / (n - 1), s.getAutocovariance(0) + s.betweenVariance
}

func (s *chainSet) computeRHat() float64 {
	within, total := s.computeVariances()
	return math.Sqrt(total / within)
}

// computeESS returns the effective sample size S/tau of S draws, at most S log10 S. The autocorrelation time tau
// sums pairs of autocorrelations over Geyer's initial monotone sequence.
func (s *chainSet) computeESS() float64 {
	if s.length < 3 {
		return math.NaN()
	}
	within, total := s.computeVariances()
	correlation := func(lag int) float64 { return 1 - (within-s.getAutocovariance(lag))/total }
	even, odd := 1.0, correlation(1)
	lag, sum, pair := 0, 0.0, math.Inf(1)
	for lag < s.length-5 && even+odd > 0 {
		pair = min(pair, even+odd)
		sum += pair
		lag += 2
		even, odd = correlation(lag), correlation(lag+1)
	}
	if lag == 0 {
		sum = 1 // with no pair to sum, R's posterior counts lag 0 alone
	}
	tau := 2*sum - 1
	if even > 0 || even+odd >= 0 {
		tau += even
	}
	drawCount := float64(len(s.values))
	return drawCount / max(tau, 1/math.Log10(drawCount))
}

// ComputeAutocovariance returns sum_t centred[t] centred[t+lag] / divisor over the pairs that lie within
// one sequence. Sequence i ends before index ends[i]. If centred has unit variance and divisor is the
// number of observations, the result is the autocorrelation.
func ComputeAutocovariance(centred []float64, ends []int, lag int, divisor float64) (sum float64) {
	begin := 0
	for _, end := range ends {
		if begin+lag < end {
			sum += floats.Dot(centred[begin+lag:end], centred[begin:end-lag]) / divisor
		}
		begin = end
	}
	return sum
}

// EBFMI is the energy Bayesian fraction of missing information of one chain,
// sum (E[t] - E[t-1])^2 / sum (E[t] - mean E)^2. It is NaN for a constant energy.
func EBFMI(energy []float64) float64 {
	if isConstant(energy) {
		return math.NaN()
	}
	mean := floats.Sum(energy) / float64(len(energy))
	var squaredDifferences, squaredDeviations float64
	previous := energy[0]
	for _, e := range energy {
		squaredDifferences += (e - previous) * (e - previous)
		squaredDeviations += (e - mean) * (e - mean)
		previous = e
	}
	return squaredDifferences / squaredDeviations
}
