package diagnostics

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Summary describes the draws of one quantity, with the diagnostics of Vehtari et al. (2021) as R's posterior
// package computes them. An undefined statistic is NaN.
type Summary struct {
	Mean, SD, Median float64
	Lower, Upper     float64 // the central interval
	MCSE             float64 // the Monte Carlo standard error of Mean
	RHat             float64 // the maximum of bulk and folded R-hat; +Inf if the chains are different constants
	ESSBulk          float64
	ESSTail          float64 // the minimum ESS of the 5% and 95% quantiles
}

// SummaryWorkspace is a reusable workspace that summarises without allocating. The zero value is ready to use. It
// is not safe for concurrent use.
type SummaryWorkspace struct {
	// draws holds the first and last half of each chain, and after all of
	// those the draws between the halves, which the diagnostics leave out.
	draws      []float64
	halfLength int       // the length of half a chain
	split      []float64 // a transform of the halves

	scores        []float64 // the normal score of rank 1 + i/2 among len(split)
	folded        []float64 // distances from the median, ascending
	foldedIndices []uint32  // the index in draws of each element of folded
	sorter        radixSorter
	chains        chainSet
}

// Summarise is [SummaryWorkspace.Summarise] on a fresh workspace.
func Summarise(chains [][]float64, level float64) Summary {
	return new(SummaryWorkspace).Summarise(chains, level)
}

// Summarise describes the draws, with a central interval of probability level. If the chains differ in length, the
// diagnostics use the first and last n/2 draws of each, where n is the minimum length. Infinite draws do not
// affect the rank-based statistics; a NaN draw makes every statistic NaN.
func (w *SummaryWorkspace) Summarise(chains [][]float64, level float64) Summary {
	nan := math.NaN()
	s := Summary{nan, nan, nan, nan, nan, nan, nan, nan, nan}
	w.splitChains(chains)
	if len(w.draws) == 0 || floats.HasNaN(w.draws) {
		return s
	}
	w.sorter.sort(w.draws)
	sorted := w.sorter.sorted
	s.Median = Quantile(sorted, 0.5)
	s.Lower, s.Upper = Quantile(sorted, (1-level)/2), Quantile(sorted, (1+level)/2)

	if w.loadNormalScores(sorted, w.sorter.order) {
		s.RHat, s.ESSBulk = w.chains.computeRHat(), w.chains.computeESS()
		s.ESSTail = min(w.computeQuantileESS(0.05), w.computeQuantileESS(0.95))
		w.foldAboutMedian(s.Median)
		if w.loadNormalScores(w.folded, w.foldedIndices) {
			s.RHat = max(s.RHat, w.chains.computeRHat())
		}
	}

	switch minimum, maximum := sorted[0], sorted[len(sorted)-1]; {
	case math.IsInf(minimum, 0) || math.IsInf(maximum, 0):
		s.Mean = minimum + maximum
	case minimum == maximum:
		s.Mean = minimum
		if len(sorted) > 1 {
			s.SD = 0
		}
	default:
		// Scale by a power of two, so that squares neither overflow nor underflow.
		unit := math.Ldexp(1, max(math.Ilogb(max(-minimum, maximum)), -1022))
		n := float64(len(w.draws))
		floats.Scale(1/unit, w.draws)
		mean := floats.Sum(w.draws) / n
		floats.AddConst(-mean, w.draws)
		s.Mean, s.SD = unit*mean, unit*math.Sqrt(floats.Dot(w.draws, w.draws)/(n-1))
		s.MCSE = s.SD / math.Sqrt(w.computeESS(w.draws[:len(w.split)]))
	}
	return s
}

// ESSMean returns the effective sample size of the mean, from split chains without rank normalisation.
func ESSMean(chains [][]float64) float64 {
	var w SummaryWorkspace
	w.splitChains(chains)
	return w.computeESS(w.draws[:len(w.split)])
}

func (w *SummaryWorkspace) splitChains(chains [][]float64) {
	w.draws = w.draws[:0]
	for c, chain := range chains {
		if c == 0 || len(chain)/2 < w.halfLength {
			w.halfLength = len(chain) / 2
		}
	}
	for _, chain := range chains {
		w.draws = append(append(w.draws, chain[:w.halfLength]...), chain[len(chain)-w.halfLength:]...)
	}
	w.split = resize(w.split, len(w.draws))
	for _, chain := range chains {
		w.draws = append(w.draws, chain[w.halfLength:len(chain)-w.halfLength]...)
	}
}

// computeESS returns the effective sample size of the split chains in halves, which it overwrites.
func (w *SummaryWorkspace) computeESS(halves []float64) float64 {
	if !w.chains.load(halves, w.halfLength) {
		return math.NaN()
	}
	return w.chains.computeESS()
}

// computeQuantileESS is the effective sample size of the indicator of the draws up to a quantile.
func (w *SummaryWorkspace) computeQuantileESS(p float64) float64 {
	sorted, limit := w.sorter.sorted, Quantile(w.sorter.sorted, p)
	count, _ := slices.BinarySearch(sorted, limit)
	for count < len(sorted) && sorted[count] == limit {
		count++
	}
	indicated := w.sorter.order[:count]
	if p > 0.5 {
		indicated = w.sorter.order[count:] // the complement is shorter and has the same ESS
	}
	clear(w.split)
	for _, draw := range indicated {
		if int(draw) < len(w.split) {
			w.split[draw] = 1
		}
	}
	return w.computeESS(w.split)
}

// Quantile interpolates the p quantile of sorted values (R's type 7). It is NaN if there are none.
func Quantile(sorted []float64, p float64) float64 {
	if len(sorted) == 0 {
		return math.NaN()
	}
	position, weight := math.Modf(1 + float64(float64(len(sorted)-1)*p))
	i := int(position)
	if weight == 0 || sorted[i-1] == sorted[i] {
		return sorted[i-1]
	}
	return (1-weight)*sorted[i-1] + weight*sorted[i]
}
