package diagnostics

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

const (
	// Initialisation tries pivotTrialCount pivots on about trialDrawCount draws.
	pivotTrialCount = 4
	trialDrawCount  = 100
	// Above maxFullMatrixStates only the transition matrix's diagonal is used: matching the rest costs O(K^4).
	maxFullMatrixStates = 12
	// minVariance, relative to a parameter's maximum square, keeps the precision of a constant finite.
	minVariance = 1e-24
)

// StateParameters holds draws of the parameters that belong to states, in row-major order.
type StateParameters struct {
	States          int
	PerState        [][]float64 // for each parameter, draws by states
	Transitions     []float64   // draws by source state by destination state; optional
	ExchangeClasses []int       // only states with equal classes are exchanged; nil allows all exchanges
}

// RelabelByPivot relabels draws by their parameters, and returns one permutation per draw. It minimises each
// draw's standardised squared distance from the mean of the relabelled draws, until no permutation changes or for
// 25 iterations. Above 12 states it uses only the diagonal of the transition matrix.
//
// start optionally holds initial permutations, with nil for the other draws; the result keeps their state labels.
// Without any, single pivot draws initialise the search, and the most frequent permutation is the identity.
func RelabelByPivot(parameters StateParameters, start []Permutation) []Permutation {
	v := newPivotRelabeller(parameters)
	if len(v.draws) == 0 {
		return nil
	}
	permutations := newIdentityPermutations(len(v.draws), v.stateCount)
	var initialDraws [][]float64
	var initialPermutations []Permutation
	for d, p := range start {
		if p != nil {
			initialDraws, initialPermutations = append(initialDraws, v.draws[d]), append(initialPermutations, p)
			copy(permutations[d], p)
		}
	}
	if initialDraws != nil {
		v.fitNormals(initialDraws, initialPermutations)
		v.iterateToConvergence(v.draws, permutations)
		return permutations
	}
	v.fitNormals(v.searchPivots())
	v.iterateToConvergence(v.draws, permutations)
	normaliseLabels(permutations)
	return permutations
}

// pivotRelabeller fits independent normals to relabelled draws.
type pivotRelabeller struct {
	stateCount int
	// A draw has one value per state for each parameter and for the transition matrix's diagonal, followed at
	// matrixOffset by the transition matrix.
	draws        [][]float64
	matrixOffset int

	mean, precision []float64 // laid out as a draw; precision is 1/variance, and 0 on the matrix's diagonal
	solver          *assignmentSolver
	candidate       Permutation
	labelCosts      []float64 // per label, the cost of the transitions into and out of it
}

func newPivotRelabeller(parameters StateParameters) *pivotRelabeller {
	k, transitions := parameters.States, parameters.Transitions
	matrixOffset, draws, matrixSize := k*len(parameters.PerState), 0, 0
	if len(transitions) > 0 {
		matrixOffset, draws = matrixOffset+k, len(transitions)/(k*k)
		if k <= maxFullMatrixStates {
			matrixSize = k * k
		}
	} else if matrixOffset > 0 {
		draws = len(parameters.PerState[0]) / k
	}
	size := matrixOffset + matrixSize
	v := &pivotRelabeller{
		stateCount: k, matrixOffset: matrixOffset, mean: make([]float64, size), precision: make([]float64, size),
		solver: newAssignmentSolver(k, parameters.ExchangeClasses), candidate: IdentityPermutation(k), labelCosts: make([]float64, k),
	}
	if size > 0 {
		v.draws = slices.Collect(slices.Chunk(make([]float64, draws*size), size))
	}
	for n, values := range parameters.PerState {
		if len(values) != draws*k {
			panic("diagnostics: each element of PerState must have States values per draw")
		}
		maximum := math.SmallestNonzeroFloat64
		for _, x := range values {
			if x = math.Abs(x); x > maximum && x <= math.MaxFloat64 {
				maximum = x
			}
		}
		for d, draw := range v.draws {
			for i, x := range values[d*k:][:k] {
				draw[n*k+i] = clamp(x/maximum, -1, 1)
			}
		}
	}
	if len(transitions) > 0 {
		// The square root is variance-stabilising for a probability, including near 0.
		for d, draw := range v.draws {
			for i, x := range transitions[d*k*k:][:matrixSize] {
				draw[matrixOffset+i] = math.Sqrt(clamp(x, 0, 1))
			}
			for i := range k {
				draw[matrixOffset-k+i] = math.Sqrt(clamp(transitions[(d*k+i)*k+i], 0, 1))
			}
		}
	}
	return v
}

// clamp limits x to [lower, upper], and maps NaN to lower.
func clamp(x, lower, upper float64) float64 {
	if x > upper {
		return upper
	}
	if x >= lower {
		return x
	}
	return lower
}

// searchPivots relabels a subsample of the draws from several pivots, and returns it with the minimum-loss permutations.
func (v *pivotRelabeller) searchPivots() (sample [][]float64, best []Permutation) {
	for d := 0; d < len(v.draws); d += max(1, len(v.draws)/trialDrawCount) {
		sample = append(sample, v.draws[d])
	}
	best = newIdentityPermutations(len(sample), v.stateCount)
	minLoss := v.fitNormals(sample, best)
	for trial := range pivotTrialCount {
		v.initialiseFromPivot(sample[(2*trial+1)*len(sample)/(2*pivotTrialCount)], sample, trial == pivotTrialCount-1)
		permutations := newIdentityPermutations(len(sample), v.stateCount)
		if loss := v.iterateToConvergence(sample, permutations); loss < minLoss {
			best, minLoss = permutations, loss
		}
	}
	return sample, best
}

// initialiseFromPivot sets the mean to pivot. As labels are not yet known, each variance is that of the order statistic of
// the same rank across sample. Off-diagonal transitions are optional, because their noise can dominate in one draw.
func (v *pivotRelabeller) initialiseFromPivot(pivot []float64, sample [][]float64, withTransitions bool) {
	copy(v.mean, pivot)
	clear(v.precision)
	if !withTransitions {
		pivot = pivot[:v.matrixOffset]
	}
	ranked, values := make([][]float64, len(sample)), make([]float64, len(sample))
	for from, size := 0, v.stateCount; from < len(pivot); from += size {
		if from == v.matrixOffset {
			size *= v.stateCount
		}
		for d, draw := range sample {
			ranked[d] = append(ranked[d][:0], draw[from:from+size]...)
			slices.Sort(ranked[d])
		}
		order := slices.Sorted(slices.Values(pivot[from : from+size]))
		for i := from; i < from+size; i++ {
			rank, _ := slices.BinarySearch(order, pivot[i])
			for d := range sample {
				values[d] = ranked[d][rank]
			}
			v.setVariance(i, stat.PopVariance(values, nil))
		}
	}
}

func (v *pivotRelabeller) setVariance(i int, variance float64) {
	v.precision[i] = 1 / clamp(variance, minVariance, math.Inf(1))
	if i >= v.matrixOffset && (i-v.matrixOffset)%(v.stateCount+1) == 0 {
		v.precision[i] = 0
	}
}

// fitNormals estimates the means and variances, and returns the loss: the sum of the log variances.
func (v *pivotRelabeller) fitNormals(draws [][]float64, permutations []Permutation) (loss float64) {
	k, size := v.stateCount, len(v.mean)
	// The sums are shifted by the first draw, to avoid cancellation in a small variance.
	first, sum, squares := make([]float64, size), make([]float64, size), make([]float64, size)
	for d, draw := range draws {
		p := permutations[d]
		for to := 0; to < size; to += k {
			from := to
			if to >= v.matrixOffset {
				from = v.matrixOffset + k*p[(to-v.matrixOffset)/k]
			}
			row, first, sum, squares := draw[from:][:k], first[to:][:len(p)], sum[to:][:len(p)], squares[to:][:len(p)]
			for j, i := range p {
				if d == 0 {
					first[j] = row[i]
				}
				x := row[i] - first[j]
				sum[j] += x
				squares[j] += x * x
			}
		}
	}
	n := float64(len(draws))
	for i := range size {
		shift := sum[i] / n
		v.mean[i] = first[i] + shift
		if v.setVariance(i, squares[i]/n-shift*shift); v.precision[i] > 0 {
			loss -= math.Log(v.precision[i])
		}
	}
	return loss
}

// iterateToConvergence alternates matchDraw and fitNormals until no permutation changes. It returns the loss.
func (v *pivotRelabeller) iterateToConvergence(draws [][]float64, permutations []Permutation) (loss float64) {
	for iteration := range maxRelabelIterations {
		changed := false
		for d, draw := range draws {
			changed = v.matchDraw(draw, permutations[d]) || changed
		}
		if !changed && iteration > 0 {
			break
		}
		loss = v.fitNormals(draws, permutations)
	}
	return loss
}

// matchDraw improves the permutation p of draw and reports whether it changed. Off-diagonal transitions make the
// assignment problem quadratic, so it is solved without them and then improved by pairwise swaps.
func (v *pivotRelabeller) matchDraw(draw []float64, p Permutation) bool {
	k, a := v.stateCount, v.solver
	clear(a.cost)
	for from := 0; from < v.matrixOffset; from += k {
		for i, x := range draw[from:][:k] {
			cost, mean, precision := a.cost[i*k:][:k], v.mean[from:][:k], v.precision[from:][:k]
			for j := range cost {
				cost[j] += (x - mean[j]) * (x - mean[j]) * precision[j]
			}
		}
	}
	if len(draw) == v.matrixOffset {
		return a.improvePermutation(p)
	}
	q := v.candidate
	copy(q, p)
	a.improvePermutation(q)
	cost := v.improveBySwaps(draw, q)
	if slices.Equal(p, q) || cost >= v.computeCost(draw, p) {
		return false
	}
	copy(p, q)
	return true
}

// improveBySwaps applies the best swap of two labels to p while that lowers the total cost, which it returns.
func (v *pivotRelabeller) improveBySwaps(draw []float64, p Permutation) float64 {
	k, a := v.stateCount, v.solver
	cost := v.computeCost(draw, p)
	for range k {
		var best float64
		var first, second int
		for i := range k {
			for j := range i {
				// Lower bound: a swap saves at most the current transition costs of its two labels.
				change := a.cost[p[i]*k+j] + a.cost[p[j]*k+i] - a.cost[p[i]*k+i] - a.cost[p[j]*k+j] - v.labelCosts[i] - v.labelCosts[j]
				if change >= best || a.classes[i] != a.classes[j] {
					continue
				}
				change += v.computeTransitionCost(draw, p, i, j) + v.computeTransitionCost(draw, p, j, i) // counted in both labelCosts
				p[i], p[j] = p[j], p[i]
				change += v.computeTransitionCost(draw, p, i, j) + v.computeTransitionCost(draw, p, j, i)
				for l := 0; l < k && change < best; l++ {
					if l != i && l != j {
						change += v.computeTransitionCost(draw, p, i, l) + v.computeTransitionCost(draw, p, l, i) + v.computeTransitionCost(draw, p, j, l) + v.computeTransitionCost(draw, p, l, j)
					}
				}
				p[i], p[j] = p[j], p[i]
				if change < best {
					best, first, second = change, i, j
				}
			}
		}
		if best == 0 {
			break
		}
		p[first], p[second] = p[second], p[first]
		cost = v.computeCost(draw, p)
	}
	return cost
}

// computeCost returns the total cost of p, and sets labelCosts.
func (v *pivotRelabeller) computeCost(draw []float64, p Permutation) float64 {
	k, cost := len(p), v.solver.sumCosts(p)
	labelCosts := v.labelCosts[:k]
	clear(labelCosts)
	for from, i := range p {
		row, mean, precision := draw[v.matrixOffset+i*k:][:k], v.mean[v.matrixOffset+from*k:][:k], v.precision[v.matrixOffset+from*k:][:k]
		var sum float64
		for to, j := range p {
			x := row[j] - mean[to]
			x *= x * precision[to]
			sum += x
			labelCosts[to] += x
		}
		labelCosts[from] += sum
		cost += sum
	}
	return cost
}

func (v *pivotRelabeller) computeTransitionCost(draw []float64, p Permutation, from, to int) float64 {
	index := v.matrixOffset + from*v.stateCount + to
	x := draw[v.matrixOffset+p[from]*v.stateCount+p[to]] - v.mean[index]
	return x * x * v.precision[index]
}
