package hmm

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/ad"
)

// If all initial and transition probabilities are at least minDivisibleProbability, the ratio of two states'
// weights is at least its square. Clamping a density at minDensityRatio of its row maximum then changes results
// only by rounding error, and makes it safe to divide the smoothed probabilities by the density.
const (
	minDivisibleProbability = 1e-10
	minDensityRatio         = 1e-40
)

// LeaveOneOut sets dst[t] to log p(y[t] | all other steps) = -log sum_k (gamma[t,k] / b[k](y[t])). With very small
// probabilities in p that can be 0/0, so it falls back to LogSpace. The likelihood must be positive.
func (k *Kernel) LeaveOneOut(dst []float64, p Tables) {
	if min(floats.Min(p.Initial), floats.Min(p.Transition)) < math.Log(minDivisibleProbability) {
		k.logSpace.LeaveOneOut(dst, p)
		return
	}
	_, _, emissionCount := p.Shape()
	clamped, inverse, rowMaxima := make([]float64, len(p.Emission)), make([]float64, len(p.Emission)), make([]float64, emissionCount)
	ad.SubtractMax(clamped, rowMaxima, p.Emission)
	minLogDensity := math.Log(minDensityRatio)
	for i, logDensity := range clamped {
		clamped[i], inverse[i] = max(logDensity, minLogDensity), -max(logDensity, minLogDensity)
	}
	ad.Exp(inverse, inverse)
	k.Smooth(Tables{p.Initial, p.Transition, clamped}, func(t int, _, smoothed []float64) {
		sum := 0.0
		for j, gamma := range smoothed {
			sum += gamma * inverse[j*emissionCount+int(k.series.EmissionIndex[t])]
		}
		dst[t] = sum
	})
	ad.Log(dst, dst)
	for t, d := range k.series.EmissionIndex {
		dst[t] = rowMaxima[d] - dst[t]
	}
}

// LeaveOneOut sets dst[t] to log p(y[t] | all other steps): the log of the mean of b[k](y[t]) under the weights
// predicted[t,k] * beta[t,k].
func (l *LogSpace) LeaveOneOut(dst []float64, p Tables) {
	weights, scratch := make([]float64, len(p.Initial)), make([]float64, len(p.Initial))
	l.runForwardBackward(p, func(begin, t int, _, beta []float64) {
		if t == begin {
			copy(weights, p.Initial)
		} else {
			l.propagate(weights, l.getAlpha(t-begin-1), scratch, t, false)
		}
		for k := range weights {
			weights[k] += beta[k]
		}
		// The weights times b sum to P(y[t] | y before t).
		dst[t] = l.logPredictive[t-begin] - ad.LogSumExp(weights)
	})
}
