package hmm

import (
	"math"
	"slices"
)

// Viterbi fills path with the most probable sequence of states, and returns its joint log density with the data.
func (s *Series) Viterbi(path []uint8, p Tables) (logDensity float64) {
	stateCount, matrixCount, emissionCount := p.Shape()
	v := viterbiWorkspace{
		scores: make([]float64, stateCount), nextScores: make([]float64, stateCount),
		logTransition: make([]float64, len(p.Transition)), pruningMargin: slices.Max(p.Transition) - slices.Min(p.Transition),
	}
	for index, logP := range p.Transition {
		v.logTransition[toRowMajor(index, stateCount, matrixCount)] = logP
	}
	unrolled := unrolledViterbi[stateCount]
	s.forEachSequence(func(begin, end int) {
		v.backpointers = resize(v.backpointers, (end-begin)*stateCount)
		for k := range v.scores {
			v.scores[k] = p.Initial[k] + p.Emission[k*emissionCount+int(s.EmissionIndex[begin])]
		}
		if unrolled != nil && matrixCount == 1 {
			unrolled(v.scores, v.backpointers[stateCount:], s.EmissionIndex[begin+1:end], v.logTransition, p.Emission)
		} else {
			v.runRecursion(s, begin, end, p.Emission, emissionCount)
		}
		maximum := slices.Max(v.scores)
		state := max(slices.Index(v.scores, maximum), 0)
		logDensity += maximum
		for t := end - 1; t >= begin; t-- {
			path[t] = uint8(state)
			state = int(v.backpointers[(t-begin)*stateCount+state])
		}
	})
	return logDensity
}

type viterbiWorkspace struct {
	scores, nextScores []float64 // per state: the maximum log density of a path that ends in it
	backpointers       []uint8   // [t,j]: the predecessor of state j at step t on that path
	logTransition      []float64 // log A, row-major
	// pruningMargin is max log A - min log A. A state whose score is further than this below the maximum cannot be
	// a predecessor, which excludes most states.
	pruningMargin float64
}

// runRecursion computes the scores and backpointers of the sequence [begin, end).
func (v *viterbiWorkspace) runRecursion(s *Series, begin, end int, emission []float64, emissionCount int) {
	scores, nextScores, stateCount := v.scores, v.nextScores[:len(v.scores)], len(v.scores)
	for t := begin + 1; t < end; t++ {
		maximum, bestState := math.Inf(-1), 0
		for i, score := range scores {
			if score > maximum {
				maximum, bestState = score, i
			}
		}
		matrix, backpointers := v.logTransition[s.getTransitionIndex(t)*stateCount*stateCount:], v.backpointers[(t-begin)*stateCount:][:stateCount]
		for j, logP := range matrix[bestState*stateCount:][:stateCount] {
			nextScores[j], backpointers[j] = maximum+logP, uint8(bestState)
		}
		for i, score := range scores {
			if score < maximum-v.pruningMargin || i == bestState {
				continue
			}
			for j, logP := range matrix[i*stateCount:][:stateCount] {
				if score+logP > nextScores[j] {
					nextScores[j], backpointers[j] = score+logP, uint8(i)
				}
			}
		}
		for j, index := 0, int(s.EmissionIndex[t]); j < stateCount; j, index = j+1, index+emissionCount {
			scores[j] = nextScores[j] + emission[index]
		}
	}
}
