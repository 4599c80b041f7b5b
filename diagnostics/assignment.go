package diagnostics

import "math"

// maxCost replaces an infinite cost; sums of it do not overflow.
const maxCost = 1e300

// SolveAssignment returns the permutation of minimum total cost, by the Hungarian algorithm in O(stateCount^3)
// time. cost[i*stateCount+j] is the cost of assigning label j to raw state i. Only states with equal classes are
// exchanged; nil allows all exchanges. Ties resolve to the identity, and NaN counts as +Inf.
func SolveAssignment(cost []float64, stateCount int, classes []int) Permutation {
	a, p := newAssignmentSolver(stateCount, classes), IdentityPermutation(stateCount)
	copy(a.cost, cost[:stateCount*stateCount])
	a.improvePermutation(p)
	return p
}

// assignmentSolver is a reusable workspace for linear assignment problems.
type assignmentSolver struct {
	stateCount int
	classes    []int
	cost       []float64 // raw state by label

	// The Hungarian algorithm's working arrays. Label stateCount is the root of each search.
	statePotential, labelPotential, slack []float64
	stateOfLabel, previous                []int
	visited                               []bool
}

func newAssignmentSolver(stateCount int, classes []int) *assignmentSolver {
	if classes == nil {
		classes = make([]int, stateCount)
	}
	if len(classes) != stateCount {
		panic("diagnostics: len(classes) must equal stateCount")
	}
	n := stateCount + 1
	return &assignmentSolver{
		stateCount: stateCount, classes: classes, cost: make([]float64, stateCount*stateCount),
		statePotential: make([]float64, n), labelPotential: make([]float64, n), slack: make([]float64, n),
		stateOfLabel: make([]int, n), previous: make([]int, n), visited: make([]bool, n),
	}
}

func (a *assignmentSolver) sumCosts(p Permutation) (sum float64) {
	for j, i := range p {
		sum += a.cost[i*a.stateCount+j]
	}
	return sum
}

// improvePermutation replaces p by the optimal permutation if that has a strictly lower cost, and reports whether it did.
func (a *assignmentSolver) improvePermutation(p Permutation) bool {
	if a.isRowwiseOptimal(p) {
		return false
	}
	for i, c := range a.cost {
		if !(math.Abs(c) <= maxCost) {
			a.cost[i] = maxCost
			if c < 0 {
				a.cost[i] = -maxCost
			}
		}
	}
	clear(a.statePotential)
	clear(a.labelPotential)
	for j := range a.stateOfLabel {
		a.stateOfLabel[j] = -1
	}
	for state := range a.stateCount {
		a.augmentPath(state)
	}
	best := a.stateOfLabel[:a.stateCount]
	if a.sumCosts(best) >= a.sumCosts(p) {
		return false
	}
	copy(p, best)
	return true
}

// isRowwiseOptimal reports whether p assigns every state its minimum-cost label.
func (a *assignmentSolver) isRowwiseOptimal(p Permutation) bool {
	for j, i := range p {
		row := a.cost[i*a.stateCount:][:a.stateCount]
		for _, c := range row {
			if !(c >= row[j]) {
				return false
			}
		}
	}
	return true
}

// augmentPath assigns state along the shortest augmenting path, in reduced costs, to an unassigned label.
func (a *assignmentSolver) augmentPath(state int) {
	root := a.stateCount
	clear(a.visited)
	for j := range a.slack {
		a.slack[j] = math.Inf(1)
	}
	label := root
	for a.stateOfLabel[root] = state; a.stateOfLabel[label] >= 0; {
		a.visited[label] = true
		i, next, step := a.stateOfLabel[label], -1, math.Inf(1)
		for j, c := range a.cost[i*a.stateCount:][:a.stateCount] {
			if a.visited[j] || a.classes[j] != a.classes[state] {
				continue
			}
			if reduced := c - a.statePotential[i] - a.labelPotential[j]; reduced < a.slack[j] {
				a.slack[j], a.previous[j] = reduced, label
			}
			if a.slack[j] < step {
				next, step = j, a.slack[j]
			}
		}
		for j, visited := range a.visited {
			if visited {
				a.statePotential[a.stateOfLabel[j]] += step
				a.labelPotential[j] -= step
			} else {
				a.slack[j] -= step
			}
		}
		label = next
	}
	for ; label != root; label = a.previous[label] {
		a.stateOfLabel[label] = a.stateOfLabel[a.previous[label]]
	}
}
