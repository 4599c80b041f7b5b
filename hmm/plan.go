package hmm

import (
	"cmp"
	"slices"
)

// The recursion is latency-bound, so the kernel interleaves many segments of the series. A short sequence is one
// segment. A long one is partitioned, because the filter's dependence on its initial vector decays: a segment
// starts overlapLength steps early from a uniform vector, and is checked against its neighbour at the boundary.
const (
	laneCount          = 16  // maximum segments per batch
	segmentLength      = 512 // keeps a batch in the L2 cache
	minOverlapLength   = 16  // overlap length at level 0; each level doubles it
	overlapLevelCount  = 24  // at the last level no sequence is partitioned
	maxRescaleInterval = 64  // maximum steps between rescalings
	aliasFactor        = 16  // see plan.emissionOfRow
)

// plan is the kernel's memory layout of a series, for one overlap length.
type plan struct {
	overlapLength int
	batches       []batch
	boundaryCount int
	// emissionOfRow[r] is the emission index of row r of the kernel's tables. A frequent index has several alias
	// rows, so that consecutive additions to its count have no data dependency.
	emissionOfRow []int32
	frequency     []float64 // number of steps per emission index
	rowCount      int       // maximum over all batches and overlaps
}

// segment is the steps [begin, end) of one sequence.
type segment struct {
	begin, end                 int
	sequence                   int
	startBoundary, endBoundary int // indices of its two boundaries; -1 at an end of the sequence
	lastRow                    int // the row of its last step
}

// rowIndices holds the emission index and the transition index of each row.
type rowIndices struct{ emissionIndex, transitionIndex []int32 }

// batch is at most laneCount segments, longest first. Its rows are in step-major order: the first step of every
// segment, then the second of every segment that has one, and so on.
type batch struct {
	rowIndices
	segments                        []segment
	forwardOverlap, backwardOverlap rowIndices // empty if no segment has a boundary
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// getPlan returns the cached plan for an overlap level. It depends only on the data.
func (s *Series) getPlan(level int) *plan {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.plans[level] == nil {
		s.plans[level] = s.newPlan(minOverlapLength << level)
	}
	return s.plans[level]
}

func (s *Series) newPlan(overlapLength int) *plan {
	p := &plan{overlapLength: overlapLength}
	nextRow := p.createAliases(s.EmissionIndex)
	segments := p.partitionSequences(s)
	slices.SortStableFunc(segments, func(a, b segment) int { return cmp.Compare(b.end-b.begin, a.end-a.begin) })
	for group := range slices.Chunk(segments, ceilDiv(len(segments), ceilDiv(len(segments), laneCount))) {
		b := batch{segments: group}
		rowCount := 0
		for _, current := range group {
			rowCount += current.end - current.begin
		}
		b.emissionIndex = make([]int32, 0, rowCount)
		for step := range group[0].end - group[0].begin {
			for l := 0; l < len(group) && group[l].begin+step < group[l].end; l++ {
				t := group[l].begin + step
				group[l].lastRow = len(b.emissionIndex)
				b.appendRow(s, nextRow(s.EmissionIndex[t]), t)
			}
		}
		if slices.ContainsFunc(group, func(current segment) bool { return current.startBoundary >= 0 || current.endBoundary >= 0 }) {
			b.addOverlaps(s, overlapLength)
		}
		p.batches = append(p.batches, b)
		p.rowCount = max(p.rowCount, rowCount, len(b.forwardOverlap.emissionIndex)+len(group))
	}
	return p
}

// partitionSequences splits long sequences into equal segments, several times longer than the overlap.
func (p *plan) partitionSequences(s *Series) (segments []segment) {
	stepCount := len(s.EmissionIndex)
	batchCount := max(1, stepCount/(laneCount*max(segmentLength, 16*p.overlapLength)))
	maxLength := max(4*p.overlapLength, ceilDiv(stepCount, batchCount*laneCount))
	sequence := -1
	s.forEachSequence(func(begin, end int) {
		sequence++
		segmentCount := ceilDiv(end-begin, maxLength)
		if stepCount >= laneCount*(end-begin) && end-begin < 4*segmentLength {
			segmentCount = 1 // the sequences alone fill the lanes
		}
		for i := range segmentCount {
			current := segment{begin: begin + i*(end-begin)/segmentCount, end: begin + (i+1)*(end-begin)/segmentCount, sequence: sequence, startBoundary: -1, endBoundary: -1}
			if i > 0 {
				current.startBoundary = p.boundaryCount - 1
			}
			if i < segmentCount-1 {
				current.endBoundary = p.boundaryCount
				p.boundaryCount++
			}
			segments = append(segments, current)
		}
	})
	return segments
}

// createAliases allocates the emission rows, and returns a function that selects an index's rows round-robin.
func (p *plan) createAliases(emissionIndex []int32) (nextRow func(emission int32) int32) {
	p.frequency = make([]float64, slices.Max(emissionIndex)+1)
	for _, d := range emissionIndex {
		p.frequency[d]++
	}
	p.emissionOfRow = make([]int32, len(p.frequency))
	next := make([]int32, len(p.emissionOfRow)) // circular list of the rows of each emission index
	for d := range next {
		p.emissionOfRow[d], next[d] = int32(d), int32(d)
	}
	cursor := slices.Clone(next)
	for d, n := range p.frequency {
		for range int(min(n*aliasFactor/float64(len(emissionIndex)), n/64)) {
			p.emissionOfRow, next = append(p.emissionOfRow, int32(d)), append(next, next[d])
			next[d] = int32(len(next) - 1)
		}
	}
	return func(emission int32) int32 {
		row := cursor[emission]
		cursor[emission] = next[row]
		return row
	}
}

func (k *rowIndices) appendRow(s *Series, row int32, destinationStep int) {
	k.emissionIndex = append(k.emissionIndex, row)
	if s.TransitionIndex != nil {
		k.transitionIndex = append(k.transitionIndex, s.TransitionIndex[destinationStep])
	}
}

// addOverlaps lists the overlapLength steps before and after each segment. At an end of a sequence they are
// placeholders whose result is unused.
func (b *batch) addOverlaps(s *Series, overlapLength int) {
	last := len(s.EmissionIndex) - 1
	for distance := overlapLength; distance > 0; distance-- {
		for _, current := range b.segments {
			forwardStep, backwardStep := max(current.begin-distance, 0), min(current.end+distance-1, last)
			b.forwardOverlap.appendRow(s, s.EmissionIndex[forwardStep], forwardStep)
			b.backwardOverlap.appendRow(s, s.EmissionIndex[backwardStep], min(backwardStep+1, last))
		}
	}
}

// sliceTransitions returns the transition indices of the rows starting at from. With one matrix the recursion
// kernels multiply the index by 0, so any slice of sufficient length is valid.
func (k *rowIndices) sliceTransitions(from int) []int32 {
	if k.transitionIndex == nil {
		return k.emissionIndex[from:]
	}
	return k.transitionIndex[from:]
}

func (k *rowIndices) getTransitionIndex(row int) int {
	if k.transitionIndex == nil {
		return 0
	}
	return int(k.transitionIndex[row])
}
