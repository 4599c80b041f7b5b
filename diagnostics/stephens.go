package diagnostics

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	// maxRelabelIterations is reached only if states are indistinguishable.
	maxRelabelIterations = 25
	// minReferenceProbability keeps logMean finite.
	minReferenceProbability = 1e-12
)

// StephensReference is the mean of relabelled state probabilities, to which further draws can be matched. It is
// not safe for concurrent use.
type StephensReference struct {
	stepCount, stateCount int
	solver                *assignmentSolver
	// Each is stateCount by stepCount.
	logMean []float64
	sum     []float64 // of the draws matched so far in an iteration
	draw    []float64
}

// RelabelByStephens relabels draws by the method of Stephens (2000): it minimises the Kullback-Leibler divergence
// of each draw's smoothed state probabilities from their mean. probabilities is draws by stepCount by stateCount,
// row-major, with at least one draw. Only states with equal classes are exchanged; nil allows all exchanges.
//
// It returns one permutation per draw; the most frequent is the identity.
func RelabelByStephens(probabilities []float64, stepCount, stateCount int, classes []int) ([]Permutation, *StephensReference) {
	size := stepCount * stateCount
	if size == 0 || len(probabilities) == 0 || len(probabilities)%size != 0 {
		panic("diagnostics: len(probabilities) must be a positive multiple of stepCount * stateCount")
	}
	draws := slices.Collect(slices.Chunk(probabilities, size))

	// The mean of label-switched draws can be a poor local optimum, so the initial reference is built
	// incrementally from a single draw.
	r, permutations := newStephensReference(stepCount, stateCount, classes), newIdentityPermutations(len(draws), stateCount)
	for d, draw := range draws {
		r.matchDraw(draw, permutations[d])
		r.accumulateDraw(permutations[d])
		if count := d + 1; count&(count-1) == 0 || count == len(draws) {
			r.updateMean(count)
		}
	}
	loss := r.iterateToConvergence(draws, permutations)

	// If any draw was permuted, starting from the raw labels may reach a better optimum.
	if slices.ContainsFunc(permutations, func(p Permutation) bool { return !p.IsIdentity() }) {
		alternative, alternativePermutations := newStephensReference(stepCount, stateCount, classes), newIdentityPermutations(len(draws), stateCount)
		for d, draw := range draws {
			alternative.loadDraw(draw)
			alternative.accumulateDraw(alternativePermutations[d])
		}
		alternative.updateMean(len(draws))
		if alternative.iterateToConvergence(draws, alternativePermutations) < loss {
			r, permutations = alternative, alternativePermutations
		}
		logMean := slices.Clone(r.logMean)
		for j, i := range normaliseLabels(permutations) {
			copy(r.getRow(r.logMean, j), r.getRow(logMean, i))
		}
	}
	return permutations, r
}

// Match returns the permutation that minimises the divergence of one draw's probabilities, stepCount by
// stateCount, from the reference. The reference does not change.
func (r *StephensReference) Match(probabilities []float64) Permutation {
	if len(probabilities) != len(r.draw) {
		panic("diagnostics: len(probabilities) must equal stepCount * stateCount")
	}
	p := IdentityPermutation(r.stateCount)
	r.matchDraw(probabilities, p)
	return p
}

func newStephensReference(stepCount, stateCount int, classes []int) *StephensReference {
	size := stepCount * stateCount
	return &StephensReference{
		stepCount: stepCount, stateCount: stateCount, solver: newAssignmentSolver(stateCount, classes),
		logMean: make([]float64, size), sum: make([]float64, size), draw: make([]float64, size),
	}
}

func (r *StephensReference) getRow(table []float64, state int) []float64 {
	return table[state*r.stepCount:][:r.stepCount]
}

// iterateToConvergence alternates matchDraw and updateMean until no permutation changes. It returns the loss.
func (r *StephensReference) iterateToConvergence(draws [][]float64, permutations []Permutation) (loss float64) {
	for range maxRelabelIterations {
		clear(r.sum)
		changed := false
		loss = 0
		for d, draw := range draws {
			changed = r.matchDraw(draw, permutations[d]) || changed
			loss += r.solver.sumCosts(permutations[d])
			r.accumulateDraw(permutations[d])
		}
		if !changed {
			break
		}
		r.updateMean(len(draws))
	}
	return loss
}

// matchDraw loads a draw and improves its permutation. Labelling state i as j costs
// -sum_t p[t,i] log q[t,j]; the rest of the divergence is the same for every labelling.
func (r *StephensReference) matchDraw(draw []float64, p Permutation) bool {
	r.loadDraw(draw)
	for i := range r.stateCount {
		for j := range r.stateCount {
			r.solver.cost[i*r.stateCount+j] = -floats.Dot(r.getRow(r.draw, i), r.getRow(r.logMean, j))
		}
	}
	return r.solver.improvePermutation(p)
}

func (r *StephensReference) loadDraw(draw []float64) {
	stateCount := r.stateCount
	for i := range stateCount {
		row := r.getRow(r.draw, i)
		for t := range row {
			row[t] = draw[t*stateCount+i]
		}
	}
}

// accumulateDraw adds the loaded draw, relabelled, to the sum.
func (r *StephensReference) accumulateDraw(p Permutation) {
	for j, i := range p {
		floats.Add(r.getRow(r.sum, j), r.getRow(r.draw, i))
	}
}

func (r *StephensReference) updateMean(draws int) {
	for i, sum := range r.sum {
		r.logMean[i] = math.Log(max(sum/float64(draws), minReferenceProbability))
	}
}

// Clone returns a copy for use by another goroutine.
func (r *StephensReference) Clone() *StephensReference {
	clone := newStephensReference(r.stepCount, r.stateCount, r.solver.classes)
	copy(clone.logMean, r.logMean)
	return clone
}
