package hmm

import (
	"math"
	"math/rand/v2"
)

// SampleCategorical returns the index at which the cumulative sum of probabilities exceeds uniform, a variate in
// [0, 1). It never returns an index of probability 0, despite rounding error.
func SampleCategorical(probabilities []float64, uniform float64) (index int) {
	for i, p := range probabilities {
		if p > 0 {
			index = i
			if uniform -= p; uniform < 0 {
				break
			}
		}
	}
	return index
}

// TransitionMatrices returns the transition probabilities in row-major order: [(m*K+i)*K+j].
func (p Tables) TransitionMatrices() []float64 {
	stateCount, matrixCount, _ := p.Shape()
	rows := make([]float64, len(p.Transition))
	for index, logP := range p.Transition {
		rows[toRowMajor(index, stateCount, matrixCount)] = math.Exp(logP)
	}
	return rows
}

// toRowMajor converts index (j*K+i)*M+m to (m*K+i)*K+j.
func toRowMajor(index, stateCount, matrixCount int) int {
	j, i, m := index/matrixCount/stateCount, index/matrixCount%stateCount, index%matrixCount
	return (m*stateCount+i)*stateCount + j
}

// SimulatePath draws path from the Markov chain, without conditioning on the observations.
func (s *Series) SimulatePath(path []uint8, p Tables, rng *rand.Rand) {
	stateCount, rows := len(p.Initial), p.TransitionMatrices()
	initial := make([]float64, stateCount)
	for k, logP := range p.Initial {
		initial[k] = math.Exp(logP)
	}
	s.forEachSequence(func(begin, end int) {
		state := SampleCategorical(initial, rng.Float64())
		path[begin] = uint8(state)
		for t := begin + 1; t < end; t++ {
			state = SampleCategorical(rows[(s.getTransitionIndex(t)*stateCount+state)*stateCount:][:stateCount], rng.Float64())
			path[t] = uint8(state)
		}
	})
}
