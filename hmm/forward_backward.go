package hmm

import (
	"math"
	"slices"
)

// passStatus is the result of a pass's accuracy checks.
type passStatus int

const (
	passOK           passStatus = iota
	boundaryMismatch            // an overlap was too short for the filter to converge
	alphaUnderflow              // the sum of alpha fell below minAlphaSum between two rescalings
)

// rowRange is the rows [from, to) of a batch; row n is computed from row n-stride. Its last count rows hold one
// step of every active segment, and are rescaled.
type rowRange struct{ from, to, stride, count int }

// The four vectors compared at a segment boundary: each computed within a segment and from an overlap.
const (
	alphaSegment = iota
	alphaOverlap
	betaSegment
	betaOverlap
)

func (k *Kernel) getRow(rows []float64, n int) []float64 { return rows[n*k.width:][:k.stateCount] }

func (k *Kernel) getBoundaryVector(s, kind int) []float64 {
	return k.boundaryVectors[(4*s+kind)*k.stateCount:][:k.stateCount]
}

// runPass runs the forward and backward recursions over every batch. It returns the log-likelihood of the scaled densities.
func (k *Kernel) runPass(visit Visitor) (float64, passStatus) {
	clear(k.initialCounts)
	clear(k.transitionCounts)
	clear(k.emissionCounts)
	likelihood := scaledProduct{fraction: 1}
	for i := range k.plan.batches {
		b := &k.plan.batches[i]
		if len(b.forwardOverlap.emissionIndex) > 0 && (!k.runOverlap(k.overlapAlpha, b, &b.forwardOverlap, k.matrix) ||
			!k.runOverlap(k.overlapBeta, b, &b.backwardOverlap, k.transposed)) {
			return 0, alphaUnderflow
		}
		if !k.filterBatch(b, &likelihood) {
			return 0, alphaUnderflow
		}
		if visit != nil {
			copy(k.filtered, k.rows[:len(b.emissionIndex)*k.width])
		}
		k.smoothBatch(b)
		if visit != nil {
			k.visitBatch(b, visit)
		}
	}
	for s := range k.plan.boundaryCount {
		if !isWithinTolerance(k.getBoundaryVector(s, alphaSegment), k.getBoundaryVector(s, alphaOverlap)) ||
			!isWithinTolerance(k.getBoundaryVector(s, betaSegment), k.getBoundaryVector(s, betaOverlap)) {
			return 0, boundaryMismatch
		}
	}
	return likelihood.log(), passOK
}

// runOverlap runs the recursion over indices from uniform vectors, and writes each lane's final vector to dst.
func (k *Kernel) runOverlap(dst []float64, b *batch, indices *rowIndices, matrix []float64) bool {
	count := len(b.segments)
	for l := range count {
		for j := range k.stateCount {
			dst[l*k.width+j] = 1
		}
	}
	for from := 0; from < len(indices.emissionIndex); from += k.rescaleInterval * count {
		emissionIndex := indices.emissionIndex[from:min(from+k.rescaleInterval*count, len(indices.emissionIndex))]
		copy(k.rows, dst[:count*k.width])
		k.forward(k.rows, count, emissionIndex, indices.sliceTransitions(from), k.density, matrix, k.stateCount, k.width, k.matrixSize())
		copy(dst, k.rows[len(emissionIndex)*k.width:][:count*k.width])
		for l := range count {
			if !(normalise(k.getRow(dst, l)) >= minAlphaSum) {
				return false
			}
		}
	}
	return true
}

// filterBatch fills k.rows with alpha, and multiplies likelihood by the likelihood of b.
func (k *Kernel) filterBatch(b *batch, likelihood *scaledProduct) bool {
	for l, segment := range b.segments {
		alpha := k.getRow(k.rows, l)
		if segment.startBoundary < 0 {
			for j, pi := range k.initial {
				alpha[j] = max(pi, minProbability)
			}
		} else {
			copy(k.getBoundaryVector(segment.startBoundary, alphaOverlap), k.getRow(k.overlapAlpha, l))
			multiplyVectorMatrix(alpha, k.getRow(k.overlapAlpha, l), k.matrix[b.getTransitionIndex(l)*k.matrixSize():], k.width)
		}
		for j, density := range k.getRow(k.density, int(b.emissionIndex[l])) {
			alpha[j] *= density
		}
	}
	k.rowRanges, k.scaleFactors = k.rowRanges[:0], k.scaleFactors[:0]
	s, step := rowRange{to: len(b.segments), count: len(b.segments)}, 1
	for {
		for n := s.to - s.count; n < s.to; n++ {
			sum := normalise(k.getRow(k.rows, n))
			if !(sum >= minAlphaSum) {
				return false
			}
			likelihood.multiply(sum)
			k.scaleFactors = append(k.scaleFactors, 1/sum)
		}
		k.rowRanges = append(k.rowRanges, s)
		if s.to == len(b.emissionIndex) {
			return true
		}
		s, step = b.nextRowRange(s, step, k.rescaleInterval)
		k.forward(k.rows[(s.from-s.stride)*k.width:], s.stride, b.emissionIndex[s.from:s.to], b.sliceTransitions(s.from),
			k.density, k.matrix, k.stateCount, k.width, k.matrixSize())
	}
}

// nextRowRange returns the row range that follows s, and the segment step at which it ends, given the step at
// which s ends. The range spans at most rescaleInterval steps.
func (b *batch) nextRowRange(s rowRange, step, rescaleInterval int) (rowRange, int) {
	remainingSteps := func(count int) int { return b.segments[count-1].end - b.segments[count-1].begin - step }
	count := s.count
	for remainingSteps(count) == 0 {
		count--
	}
	steps := min(rescaleInterval, remainingSteps(count))
	if count < s.count {
		steps = 1 // the stride changes after this step
	}
	return rowRange{s.to, s.to + steps*count, s.count, count}, step + steps
}

// smoothBatch overwrites alpha in k.rows with beta * density, and accumulates the expected counts. Beta uses the
// scale factors of alpha, so that alpha * beta sums to 1 in every row.
func (k *Kernel) smoothBatch(b *batch) {
	for l := range b.segments {
		k.initialiseBeta(b, l)
	}
	scales := k.scaleFactors
	for i, s := range slices.Backward(k.rowRanges) {
		for n, factor := range scales[len(scales)-s.count:] {
			scaleVector(k.getRow(k.rows, s.to-s.count+n), factor)
		}
		scales = scales[:len(scales)-s.count]
		if i > 0 {
			k.backward(k.rows[(s.from-s.stride)*k.width:], s.stride, b.emissionIndex[s.from-s.stride:s.to-s.stride], b.sliceTransitions(s.from),
				k.density, k.transposed, k.emissionCounts, k.transitionCounts, k.stateCount, k.width, k.matrixSize())
		}
	}
	for l, segment := range b.segments {
		first := k.getRow(k.rows, l)
		if segment.startBoundary >= 0 {
			copy(k.getBoundaryVector(segment.startBoundary, betaSegment), first)
			normalise(k.getBoundaryVector(segment.startBoundary, betaSegment))
			continue
		}
		for j, w := range first {
			k.initialCounts[j] += w
		}
	}
}

// initialiseBeta computes the backward step into the last row of lane l.
func (k *Kernel) initialiseBeta(b *batch, l int) {
	segment := b.segments[l]
	alpha, emission := k.getRow(k.rows, segment.lastRow), b.emissionIndex[segment.lastRow:segment.lastRow+1]
	if segment.endBoundary < 0 { // beta is 1
		copy(k.finalProbabilities[segment.sequence*k.stateCount:], alpha)
		gamma := k.getRow(k.emissionCounts, int(emission[0]))
		for j, density := range k.getRow(k.density, int(emission[0])) {
			gamma[j] += alpha[j]
			alpha[j] = density
		}
		return
	}
	nextBeta := k.getRow(k.overlapBeta, l)
	copy(k.getBoundaryVector(segment.endBoundary, alphaSegment), alpha)
	copy(k.getBoundaryVector(segment.endBoundary, betaOverlap), nextBeta)
	// The overlap determines beta only up to a factor: scale it so that alpha * beta sums to 1.
	pair, transitionIndex := k.overlapAlpha[:2*k.width], emission // filterBatch no longer needs overlapAlpha
	if k.series.TransitionIndex != nil {
		transitionIndex = k.series.TransitionIndex[segment.end:]
	}
	multiplyVectorMatrix(k.getRow(pair, 0), nextBeta, k.transposed[int(transitionIndex[0])*k.matrixSize():], k.width)
	sum := 0.0
	for j, a := range alpha {
		sum += a * pair[j]
	}
	scaleVector(nextBeta, 1/sum)
	copy(pair, alpha)
	copy(pair[k.width:], nextBeta)
	k.backward(pair, 1, emission, transitionIndex, k.density, k.transposed, k.emissionCounts, k.transitionCounts, k.stateCount, k.width, k.matrixSize())
	copy(alpha, pair)
}

// visitBatch calls visit for each step of b, after smoothBatch.
func (k *Kernel) visitBatch(b *batch, visit Visitor) {
	n, smoothed := 0, k.getRow(k.overlapBeta, 0)
	for step := 0; n < len(b.emissionIndex); step++ {
		for l := 0; l < len(b.segments) && b.segments[l].begin+step < b.segments[l].end; l++ {
			alpha, nextBeta := k.getRow(k.filtered, n), k.getRow(k.rows, n)
			normalise(alpha)
			for j, density := range k.getRow(k.density, int(b.emissionIndex[n])) {
				if smoothed[j] = 0; density > 0 {
					smoothed[j] = alpha[j] * (nextBeta[j] / density)
				}
			}
			normalise(smoothed)
			visit(b.segments[l].begin+step, alpha, smoothed)
			n++
		}
	}
}

func isWithinTolerance(x, y []float64) bool {
	for j, v := range x {
		if !(math.Abs(v-y[j]) <= boundaryTolerance*v) {
			return false
		}
	}
	return true
}

// scaledProduct accumulates factors of at least minAlphaSum, taking a logarithm only to prevent underflow.
type scaledProduct struct{ fraction, logScale float64 }

func (p *scaledProduct) multiply(factor float64) {
	if p.fraction *= factor; p.fraction < 1e-100 {
		p.fraction, p.logScale = 1, p.log()
	}
}

func (p *scaledProduct) log() float64 { return p.logScale + math.Log(p.fraction) }
