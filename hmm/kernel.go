package hmm

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// In the scaled recursion a state's probability can underflow although later observations require that state.
// These bounds keep the resulting error below rounding error.
//
// The kernel clamps initial and transition probabilities below at minProbability. Changing a path at one step then
// costs a factor of at most minProbability^2, so a density under minProbability^2 * 1e-20 of its row maximum is
// negligible, as is underflow while a row of alpha sums to at least minAlphaSum. The relative excess of the
// clamped likelihood is at most the expected count of the clamped entries, which the backward pass computes. If
// that count reaches maxClampedCount, the kernel falls back to LogSpace.
const (
	minProbability    = 1e-60
	flushOffset       = 1e-125 // x + flushOffset - flushOffset rounds negligible densities to 0, avoiding slow subnormals
	minAlphaSum       = 1e-200
	maxClampedCount   = 1e-14
	boundaryTolerance = 1e-11 // relative, per state
)

// Kernel is the workspace of the scaled forward-backward algorithm, for tables of one shape. It is not safe for
// concurrent use. It reuses its buffers, so repeated calls do not allocate.
//
// The kernel adapts the overlap length of its segments between calls, so results depend on call history, but only
// by rounding error. [Kernel.Reset] clears that history.
type Kernel struct {
	series   *Series
	logSpace *LogSpace
	recursionKernels
	stateCount, matrixCount, emissionCount int

	plan                                    *plan
	overlapLevel, rescaleInterval           int // overlapLength is minOverlapLength << overlapLevel; steps between rescalings
	evaluationsSinceChange, backoffInterval int // cheaper settings are tried after backoffInterval evaluations
	clamped                                 bool
	initial, transition                     []float64 // pi and A, not clamped
	counts                                  Tables
	scaledDensities, rowMaxima              []float64 // the densities divided by their row maximum; the log of that maximum
	finalProbabilities                      []float64

	// Each slice holds rows of width elements.
	matrix, transposed               []float64 // clamped at minProbability
	density                          []float64 // each row divided by its maximum
	initialCounts                    []float64 // expected counts; initial and transition counts lack their factors pi and A
	transitionCounts, emissionCounts []float64
	rows, filtered                   []float64
	overlapAlpha, overlapBeta        []float64 // per lane: alpha and beta * density at the ends of the overlaps
	boundaryVectors                  []float64 // per segment boundary: alpha, then beta * density, each from both sides

	rowRanges    []rowRange
	scaleFactors []float64
}

// NewKernel returns a workspace for series.
func NewKernel(series *Series) *Kernel {
	k := &Kernel{series: series, logSpace: NewLogSpace(series)}
	k.Reset()
	return k
}

// Reset restores the initial overlap length and rescaling interval.
func (k *Kernel) Reset() {
	k.plan, k.overlapLevel, k.rescaleInterval, k.evaluationsSinceChange, k.backoffInterval = nil, 0, maxRescaleInterval, 0, 16
}

// LogLikelihood returns log P(y), which is -Inf for data of probability 0.
func (k *Kernel) LogLikelihood(p Tables) float64 {
	return k.ComputeExpectedCounts(k.getCountsBuffer(p), p)
}

// ComputeExpectedCounts fills counts with the expected counts, gamma and xi summed by table entry, and returns the
// log-likelihood. If that is not finite, counts is undefined.
func (k *Kernel) ComputeExpectedCounts(counts, p Tables) float64 {
	if len(p.Initial) == 1 && k.series.TransitionIndex == nil {
		return k.countSingleState(counts, p)
	}
	logLikelihood := k.evaluateWithRetry(p)
	if !numeric.IsFinite(logLikelihood) {
		counts.clear()
		return logLikelihood
	}
	if !k.writeCounts(counts) {
		logLikelihood = k.logSpace.ComputeExpectedCounts(counts, p)
		copy(k.finalProbabilities, k.logSpace.finalProbabilities)
	}
	return logLikelihood
}

// countSingleState is ComputeExpectedCounts for K = 1, where the expected counts are the observed counts.
func (k *Kernel) countSingleState(counts, p Tables) float64 {
	sequenceCount := len(k.series.SequenceEnds)
	k.finalProbabilities = resize(k.finalProbabilities, sequenceCount)
	for s := range k.finalProbabilities {
		k.finalProbabilities[s] = 1
	}
	counts.clear()
	counts.Initial[0], counts.Transition[0] = float64(sequenceCount), float64(len(k.series.EmissionIndex)-sequenceCount)
	copy(counts.Emission, k.series.getPlan(0).frequency)
	return sumWeightedLogs(counts.Initial, p.Initial) + sumWeightedLogs(counts.Transition, p.Transition) +
		sumWeightedLogs(counts.Emission, p.Emission)
}

// sumWeightedLogs returns sum_i counts[i] * logs[i], with 0 * -Inf = 0.
func sumWeightedLogs(counts, logs []float64) (sum float64) {
	for i, n := range counts {
		if n > 0 {
			sum += n * logs[i]
		}
	}
	return sum
}

// FinalProbabilities returns P(state k at the last step of sequence s | y) at index s*K+k, as of the latest evaluation.
func (k *Kernel) FinalProbabilities() []float64 { return k.finalProbabilities }

// Smooth calls visit once per step, in unspecified order, and returns the log-likelihood. If that is not finite,
// some steps are not visited.
func (k *Kernel) Smooth(p Tables, visit Visitor) float64 {
	logLikelihood := k.evaluateWithRetry(p)
	if k.clamped { // a clamped entry can bias the filtered probabilities even if its expected count is 0
		return k.logSpace.Smooth(p, visit)
	}
	if numeric.IsFinite(logLikelihood) {
		k.filtered = resize(k.filtered, len(k.rows))
		k.runPass(visit)
	}
	return logLikelihood
}

func (k *Kernel) getCountsBuffer(p Tables) Tables {
	if k.counts.Initial == nil {
		k.counts = p.ZerosLike()
	}
	return k.counts
}

// evaluateWithRetry repeats the pass, with a longer overlap or more frequent rescaling, until its checks succeed.
func (k *Kernel) evaluateWithRetry(p Tables) float64 {
	if k.width == 0 {
		k.allocate(p, instructionSets[len(instructionSets)-1])
	}
	k.evaluationsSinceChange++
	if k.evaluationsSinceChange > k.backoffInterval && (k.overlapLevel > 0 || k.rescaleInterval < maxRescaleInterval) {
		k.plan, k.overlapLevel, k.rescaleInterval = nil, max(k.overlapLevel-1, 0), maxRescaleInterval
		k.evaluationsSinceChange, k.backoffInterval = 0, min(2*k.backoffInterval, 256)
	}
	if !k.loadTransitions(p) {
		return math.NaN()
	}
	for {
		if k.plan == nil {
			k.loadPlan()
		}
		shift := k.loadDensities(p)
		if !numeric.IsFinite(shift) {
			return shift
		}
		logLikelihood, status := k.runPass(nil)
		switch {
		case status == passOK:
			return shift + logLikelihood
		case status == boundaryMismatch:
			k.plan, k.overlapLevel = nil, k.overlapLevel+1
		case k.rescaleInterval > 1:
			k.rescaleInterval = ceilDiv(k.rescaleInterval, 4)
		default:
			return math.NaN() // one step cannot scale alpha by less than minProbability unless p contains NaN
		}
		k.evaluationsSinceChange = 0
	}
}

func (k *Kernel) allocate(p Tables, selectKernels func(stateCount int, isHomogeneous bool) recursionKernels) {
	k.stateCount, k.matrixCount, k.emissionCount = p.Shape()
	k.recursionKernels = selectKernels(k.stateCount, k.series.TransitionIndex == nil)
	k.initial, k.transition = make([]float64, k.stateCount), make([]float64, len(p.Transition))
	k.scaledDensities, k.rowMaxima = make([]float64, len(p.Emission)), make([]float64, k.emissionCount)
	k.finalProbabilities = make([]float64, len(k.series.SequenceEnds)*k.stateCount)
	size := k.matrixCount * k.stateCount * k.width
	k.matrix, k.transposed, k.transitionCounts = resizeAligned(nil, size), resizeAligned(nil, size), resizeAligned(nil, size)
	k.initialCounts = resizeAligned(nil, k.width)
	k.overlapAlpha, k.overlapBeta = resizeAligned(nil, laneCount*k.width), resizeAligned(nil, laneCount*k.width)
}

func (k *Kernel) loadPlan() {
	k.plan = k.series.getPlan(k.overlapLevel)
	k.density = resizeAligned(k.density, len(k.plan.emissionOfRow)*k.width)
	k.emissionCounts = resizeAligned(k.emissionCounts, len(k.density))
	k.rows = resizeAligned(k.rows, k.plan.rowCount*k.width)
	k.boundaryVectors = resize(k.boundaryVectors, 4*k.plan.boundaryCount*k.stateCount)
}

// resizeAligned is resize with cache-line alignment, which Go gives to allocations of a multiple of 512 bytes.
func resizeAligned(x []float64, n int) []float64 { return resize(x, ceilDiv(n, 64)*64)[:n] }

// matrixSize returns the offset between consecutive transition matrices, or 0 if there is only one.
func (k *Kernel) matrixSize() int {
	if k.series.TransitionIndex == nil {
		return 0
	}
	return k.stateCount * k.width
}

// loadTransitions exponentiates log pi and log A, and reports whether they are finite.
func (k *Kernel) loadTransitions(p Tables) bool {
	ad.Exp(k.initial, p.Initial)
	ad.Exp(k.transition, p.Transition)
	k.clamped = floats.Min(k.initial) < minProbability
	size := k.stateCount * k.width
	for j := range k.stateCount {
		for i := range k.stateCount {
			matrix, transposed := k.matrix[i*k.width+j:], k.transposed[j*k.width+i:]
			for m, a := range k.transition[(j*k.stateCount+i)*k.matrixCount:][:k.matrixCount] {
				if a < minProbability {
					a, k.clamped = minProbability, true
				}
				matrix[m*size], transposed[m*size] = a, a
			}
		}
	}
	return numeric.IsFinite(floats.Sum(k.initial) + floats.Sum(k.transition))
}

// loadDensities sets density to exp(p.Emission - rowMaxima), and returns the maxima's term of the log-likelihood.
func (k *Kernel) loadDensities(p Tables) (shift float64) {
	ad.SubtractMax(k.scaledDensities, k.rowMaxima, p.Emission)
	ad.Exp(k.scaledDensities, k.scaledDensities)
	emissionOfRow, width := k.plan.emissionOfRow, k.width
	for j := range k.stateCount {
		column, density := k.scaledDensities[j*k.emissionCount:][:k.emissionCount], k.density[j:]
		for r, d := range emissionOfRow {
			density[r*width] = column[d] + flushOffset - flushOffset
		}
	}
	return sumWeightedLogs(k.plan.frequency, k.rowMaxima)
}

// writeCounts fills counts, and reports whether the expected count of clamped entries is below maxClampedCount.
func (k *Kernel) writeCounts(counts Tables) bool {
	clampedCount, size := 0.0, k.stateCount*k.width
	for j, pi := range k.initial {
		counts.Initial[j] = pi * k.initialCounts[j]
		if pi < minProbability {
			clampedCount += minProbability * k.initialCounts[j]
		}
	}
	for j := range k.stateCount {
		for i := range k.stateCount {
			first, transitionCounts := (j*k.stateCount+i)*k.matrixCount, k.transitionCounts[j*k.width+i:]
			xi := counts.Transition[first:][:k.matrixCount]
			for m, a := range k.transition[first:][:k.matrixCount] {
				if xi[m] = a * transitionCounts[m*size]; a < minProbability {
					clampedCount += minProbability * transitionCounts[m*size]
				}
			}
		}
	}
	primaryRowCount, width := len(k.plan.frequency), k.width
	for j := range k.stateCount {
		gamma, emissionCounts := counts.Emission[j*k.emissionCount:][:k.emissionCount], k.emissionCounts[j:]
		for d := range gamma[:primaryRowCount] {
			gamma[d] = emissionCounts[d*width]
		}
		clear(gamma[primaryRowCount:])
		for r, d := range k.plan.emissionOfRow[primaryRowCount:] {
			gamma[d] += emissionCounts[(primaryRowCount+r)*width]
		}
	}
	return clampedCount < maxClampedCount
}
