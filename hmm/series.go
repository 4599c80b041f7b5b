package hmm

import "sync"

// MaxStates is the maximum number of states.
const MaxStates = 64

// Series is the data, as indices into [Tables]. It must not be modified after its first use, and is safe for concurrent use.
type Series struct {
	// EmissionIndex[t] is the row of the emission table that step t observed.
	EmissionIndex []int32
	// TransitionIndex[t] is the matrix of the transition into step t. Nil means matrix 0 throughout.
	TransitionIndex []int32
	// SequenceEnds[s] is the exclusive end index of sequence s. No sequence is empty.
	SequenceEnds []int

	mutex sync.Mutex
	plans [overlapLevelCount]*plan
}

// forEachSequence calls f with the steps [begin, end) of every sequence.
func (s *Series) forEachSequence(f func(begin, end int)) {
	begin := 0
	for _, end := range s.SequenceEnds {
		f(begin, end)
		begin = end
	}
}

func (s *Series) getTransitionIndex(t int) int {
	if s.TransitionIndex == nil {
		return 0
	}
	return int(s.TransitionIndex[t])
}

// Tables holds a model's initial, transition and emission log probabilities, or their expected counts. With K
// states, M transition matrices and D emission indices (distinct observations):
type Tables struct {
	Initial    []float64 // [k]: the first state is k
	Transition []float64 // [(j*K+i)*M+m]: transition from i to j in matrix m
	Emission   []float64 // [k*D+d]: state k emits observation d
}

// Shape returns K, M and D.
func (p Tables) Shape() (stateCount, matrixCount, emissionCount int) {
	stateCount = len(p.Initial)
	return stateCount, len(p.Transition) / (stateCount * stateCount), len(p.Emission) / stateCount
}

// ZerosLike returns zeroed tables of the same shape as p.
func (p Tables) ZerosLike() Tables {
	return Tables{make([]float64, len(p.Initial)), make([]float64, len(p.Transition)), make([]float64, len(p.Emission))}
}

func (p Tables) clear() {
	clear(p.Initial)
	clear(p.Transition)
	clear(p.Emission)
}

// resize returns a slice of length n, reusing x if its capacity suffices.
func resize[T float64 | uint8](x []T, n int) []T {
	if cap(x) < n {
		return make([]T, n)
	}
	return x[:n]
}
