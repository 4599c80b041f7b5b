package hmm

import (
	"math"
	"math/rand/v2"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// LogSpace is the workspace of the recursions on logarithms, which cannot underflow. It is not safe for concurrent
// use. It stores K values per step of the longest sequence.
type LogSpace struct {
	series                                 *Series
	tables                                 Tables
	stateCount, matrixCount, emissionCount int

	transition         []float64 // exp of p.Transition
	alpha              []float64 // [t,k]: log P(state k at t | y up to t), within one sequence
	logPredictive      []float64 // [t]: log P(y[t] | y before t)
	finalProbabilities []float64 // [s,k]: P(state k at the end of sequence s)
}

// NewLogSpace returns a workspace for series.
func NewLogSpace(series *Series) *LogSpace { return &LogSpace{series: series} }

type stateVector = [MaxStates]float64

func (l *LogSpace) loadTables(p Tables) {
	l.tables = p
	l.stateCount, l.matrixCount, l.emissionCount = p.Shape()
	l.transition = resize(l.transition, len(p.Transition))
	ad.Exp(l.transition, p.Transition)
}

func (l *LogSpace) getLogDensity(t, k int) float64 {
	return l.tables.Emission[k*l.emissionCount+int(l.series.EmissionIndex[t])]
}

func (l *LogSpace) getAlpha(t int) []float64 { return l.alpha[t*l.stateCount:][:l.stateCount] }

// propagate sets dst[j] = logsumexp_i(x[i] + log A[i,j]) for the transition into step t, or the same with A transposed. It
// sums on the probability scale, and recomputes in log space only a sum small enough to have underflowed.
func (l *LogSpace) propagate(dst, x, scratch []float64, t int, transposed bool) {
	inner, outer := l.matrixCount, l.matrixCount*l.stateCount
	if transposed {
		inner, outer = outer, inner
	}
	maximum := math.Inf(-1)
	for _, v := range x {
		maximum = max(maximum, v)
	}
	for i, v := range x {
		scratch[i] = v - maximum
	}
	ad.Exp(scratch, scratch)
	first := l.series.getTransitionIndex(t)
	for j := range dst {
		dst[j] = 0
		for i, w := range scratch {
			dst[j] += w * l.transition[first+j*outer+i*inner]
		}
	}
	for j, sum := range dst {
		if sum > 1e-280 {
			dst[j] = maximum + math.Log(sum)
			continue
		}
		for i, v := range x {
			scratch[i] = v + l.tables.Transition[first+j*outer+i*inner]
		}
		dst[j] = ad.LogSumExp(scratch)
	}
}

// forward filters the sequence [begin, end). It returns its log-likelihood and the step at which it stopped: end,
// or the first with probability 0.
func (l *LogSpace) forward(begin, end int) (logLikelihood float64, stopped int) {
	l.alpha, l.logPredictive = resize(l.alpha, (end-begin)*l.stateCount), resize(l.logPredictive, end-begin)
	var scratch stateVector
	for t := begin; t < end; t++ {
		alpha := l.getAlpha(t - begin)
		if t == begin {
			copy(alpha, l.tables.Initial)
		} else {
			l.propagate(alpha, l.getAlpha(t-begin-1), scratch[:l.stateCount], t, false)
		}
		for k := range alpha {
			alpha[k] += l.getLogDensity(t, k)
		}
		logPredictive := ad.LogSumExp(alpha)
		if !numeric.IsFinite(logPredictive) {
			return logPredictive, t
		}
		for k := range alpha {
			alpha[k] -= logPredictive
		}
		l.logPredictive[t-begin] = logPredictive
		logLikelihood += logPredictive
	}
	return logLikelihood, end
}

// runForwardBackward filters each sequence, then calls visit from its last step to its first with alpha and beta,
// scaled so that exp(alpha + beta) is the smoothed probability. It returns the log-likelihood, and stops calling
// visit once that is not finite.
func (l *LogSpace) runForwardBackward(p Tables, visit func(begin, t int, alpha, beta []float64)) (logLikelihood float64) {
	l.loadTables(p)
	l.finalProbabilities = l.finalProbabilities[:0]
	var buffers [3]stateVector
	beta, nextBeta, scratch := buffers[0][:l.stateCount], buffers[1][:l.stateCount], buffers[2][:l.stateCount]
	l.series.forEachSequence(func(begin, end int) {
		sequenceLogLikelihood, _ := l.forward(begin, end)
		if logLikelihood += sequenceLogLikelihood; visit == nil || !numeric.IsFinite(logLikelihood) {
			return
		}
		for _, alpha := range l.getAlpha(end - begin - 1) {
			l.finalProbabilities = append(l.finalProbabilities, math.Exp(alpha))
		}
		clear(beta)
		for t := end - 1; ; t-- {
			visit(begin, t, l.getAlpha(t-begin), beta)
			if t == begin {
				return
			}
			for k := range nextBeta {
				nextBeta[k] = beta[k] + l.getLogDensity(t, k) - l.logPredictive[t-begin]
			}
			l.propagate(beta, nextBeta, scratch, t, true)
		}
	})
	return logLikelihood
}

// LogLikelihood returns log P(y), which is -Inf for data of probability 0.
func (l *LogSpace) LogLikelihood(p Tables) float64 { return l.runForwardBackward(p, nil) }

// FindImpossibleStep returns the first step whose probability given the preceding steps is 0.
func (l *LogSpace) FindImpossibleStep(p Tables) (step int, found bool) {
	l.loadTables(p)
	l.series.forEachSequence(func(begin, end int) {
		if _, stopped := l.forward(begin, end); stopped < end && !found {
			step, found = stopped, true
		}
	})
	return step, found
}

// ComputeExpectedCounts fills counts with the expected counts, gamma and xi summed by table
// entry, and returns the log-likelihood.
func (l *LogSpace) ComputeExpectedCounts(counts, p Tables) float64 {
	counts.clear()
	return l.runForwardBackward(p, func(begin, t int, alpha, beta []float64) {
		for j := range alpha {
			gamma := math.Exp(alpha[j] + beta[j])
			counts.Emission[j*l.emissionCount+int(l.series.EmissionIndex[t])] += gamma
			if t == begin {
				counts.Initial[j] += gamma
				continue
			}
			if gamma == 0 {
				continue
			}
			nextBeta := beta[j] + l.getLogDensity(t, j) - l.logPredictive[t-begin]
			for i, previousAlpha := range l.getAlpha(t - begin - 1) {
				index := (j*l.stateCount+i)*l.matrixCount + l.series.getTransitionIndex(t)
				counts.Transition[index] += math.Exp(previousAlpha + p.Transition[index] + nextBeta)
			}
		}
	})
}

// Visitor receives the filtered and smoothed state probabilities of step t. It must not retain the slices.
type Visitor func(t int, filtered, smoothed []float64)

// Smooth calls visit once per step, in unspecified order, and returns the log-likelihood.
func (l *LogSpace) Smooth(p Tables, visit Visitor) float64 {
	filtered, smoothed := make([]float64, len(p.Initial)), make([]float64, len(p.Initial))
	return l.runForwardBackward(p, func(_, t int, alpha, beta []float64) {
		for k := range alpha {
			filtered[k], smoothed[k] = math.Exp(alpha[k]), math.Exp(alpha[k]+beta[k])
		}
		normalise(smoothed)
		visit(t, filtered, smoothed)
	})
}

// SamplePath draws path from P(states | y) by forward filtering, backward sampling. The likelihood must be positive.
func (l *LogSpace) SamplePath(path []uint8, p Tables, rng *rand.Rand) {
	l.loadTables(p)
	weights := make([]float64, l.stateCount)
	l.series.forEachSequence(func(begin, end int) {
		l.forward(begin, end)
		for t := end - 1; t >= begin; t-- {
			maximum := math.Inf(-1)
			for i, alpha := range l.getAlpha(t - begin) {
				if weights[i] = alpha; t < end-1 {
					weights[i] += p.Transition[(int(path[t+1])*l.stateCount+i)*l.matrixCount+l.series.getTransitionIndex(t+1)]
				}
				maximum = max(maximum, weights[i])
			}
			for i := range weights {
				weights[i] = math.Exp(weights[i] - maximum)
			}
			normalise(weights)
			path[t] = uint8(SampleCategorical(weights, rng.Float64()))
		}
	})
}

// normalise scales x to sum to 1, and returns the original sum.
func normalise(x []float64) (sum float64) {
	for _, v := range x {
		sum += v
	}
	scaleVector(x, 1/sum)
	return sum
}

func scaleVector(x []float64, factor float64) {
	for i := range x {
		x[i] *= factor
	}
}
