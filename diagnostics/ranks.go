package diagnostics

import (
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// loadNormalScores rank-normalises the split chains into w.chains, given the sorted values and their drawIndices.
// Ties get their mean rank. It reports whether the scores are non-constant.
func (w *SummaryWorkspace) loadNormalScores(sorted []float64, drawIndices []uint32) bool {
	split := w.split
	if len(split) == 0 {
		return false
	}
	scores := w.getNormalScores()
	drawIndices = drawIndices[:len(sorted)]
	below := 0
	for start := 0; start < len(sorted); {
		end, tied := start, 0
		for ; end < len(sorted) && sorted[end] == sorted[start]; end++ {
			if int(drawIndices[end]) < len(split) {
				tied++
			}
		}
		for ; start < end; start++ {
			if draw := int(drawIndices[start]); draw < len(split) {
				split[draw] = scores[2*below+tied-1]
			}
		}
		below += tied
	}
	return w.chains.load(split, w.halfLength)
}

// getNormalScores tabulates qnorm((r - 3/8)/(S + 1/4)) for r = 1, 1.5, ..., S.
func (w *SummaryWorkspace) getNormalScores() []float64 {
	if n := len(w.split); len(w.scores) != 2*n-1 {
		w.scores = resize(w.scores, 2*n-1)
		for i := range n {
			z := math.Sqrt2 * math.Erfinv(float64(i)/(float64(n)+0.25))
			w.scores[n-1-i], w.scores[n-1+i] = -z, z
		}
	}
	return w.scores
}

// foldAboutMedian sorts the absolute deviations from median, by merging the values below and above it.
func (w *SummaryWorkspace) foldAboutMedian(median float64) {
	sorted, order := w.sorter.sorted, w.sorter.order
	w.folded, w.foldedIndices = resize(w.folded, len(sorted)), resize(w.foldedIndices, len(sorted))
	// If the median is not finite, any finite centre is valid.
	if !numeric.IsFinite(median) {
		median = 0
	}
	left, right := 0, len(sorted)-1
	for i := right; i >= 0; i-- {
		// The comparison is unpredictable, so select the end without a branch.
		fromLeft := 0
		if median-sorted[left] > sorted[right]-median {
			fromLeft = 1
		}
		next := right + (left-right)&-fromLeft
		w.folded[i], w.foldedIndices[i] = math.Abs(sorted[next]-median), order[next]
		left, right = left+fromLeft, right+fromLeft-1
	}
}

// RankHistograms ranks the pooled draws and returns, for each chain, its counts in binCount equal ranges of rank.
// Well-mixed chains have uniform histograms. Tied draws are distributed evenly over their ranks, so counts need
// not be integers. NaN draws are omitted.
func RankHistograms(chains [][]float64, binCount int) [][]float64 {
	histograms := make([][]float64, len(chains))
	var draws []float64
	var chainIndices []int
	for c, chain := range chains {
		histograms[c] = make([]float64, binCount)
		draws = append(draws, slices.DeleteFunc(slices.Clone(chain), math.IsNaN)...)
		chainIndices = append(chainIndices, slices.Repeat([]int{c}, len(draws)-len(chainIndices))...)
	}
	var s radixSorter
	s.sort(draws)
	n := len(draws)
	for start, end := 0, 0; start < n; start = end {
		for end < n && s.sorted[end] == s.sorted[start] {
			end++
		}
		// In units where a rank has width binCount and a bin has width n, overlaps are integers.
		from, to := start*binCount, end*binCount
		for bin := from / n; bin*n < to; bin++ {
			proportion := float64(min(to, (bin+1)*n)-max(from, bin*n)) / float64(to-from)
			for _, draw := range s.order[start:end] {
				histograms[chainIndices[draw]][bin] += proportion
			}
		}
	}
	return histograms
}
