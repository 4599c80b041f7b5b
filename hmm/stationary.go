package hmm

import (
	"slices"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// FindUnreachable returns a pair of states such that to is not reachable from from, if the chain is reducible.
// matrix is K x K, with the transition from i to j at [j*K+i].
func FindUnreachable(matrix []float64, stateCount int) (from, to int, found bool) {
	for from := range stateCount {
		reached := findReachable(matrix, stateCount, from)
		for to := range stateCount {
			if reached&(1<<to) == 0 {
				return from, to, true
			}
		}
	}
	return 0, 0, false
}

// findReachable returns the bit set of the states reachable from state from.
func findReachable(matrix []float64, stateCount, from int) uint64 {
	reached := uint64(1) << from
	for previous := uint64(0); previous != reached; {
		previous = reached
		for index, p := range matrix {
			if p > 0 && reached&(1<<(index%stateCount)) != 0 {
				reached |= 1 << (index / stateCount)
			}
		}
	}
	return reached
}

// SolveStationary sets pi to the stationary distribution of matrix, laid out as for [FindUnreachable], and reports
// whether it is unique. It overwrites matrix.
//
// It uses Grassmann-Taksar-Heyman (GTH) elimination, which has no subtraction, so small probabilities keep their
// relative accuracy.
func SolveStationary(pi, matrix []float64) (unique bool) {
	k, root := len(pi), 0
	for n := k - 1; n > 0; n-- {
		exitProbability := sumExitProbabilities(matrix, k, n)
		if exitProbability == 0 { // n never returns to a lower state, so those must all be transient
			for i := range n {
				if findReachable(matrix, k, i)&(1<<n) == 0 {
					return false
				}
			}
			root = n
			break
		}
		incoming := matrix[n*k:][:n]
		scaleVector(incoming, 1/exitProbability)
		for j := range n {
			for i, p := range incoming {
				matrix[j*k+i] += p * matrix[j*k+n]
			}
		}
	}
	clear(pi)
	pi[root] = 1
	for n := root + 1; n < k; n++ {
		for i, p := range matrix[n*k:][:n] {
			pi[n] += pi[i] * p
		}
	}
	return numeric.IsFinite(normalise(pi))
}

// sumExitProbabilities returns the probability of a transition from state n to any state below n.
func sumExitProbabilities(matrix []float64, k, n int) (sum float64) {
	for j := range n {
		sum += matrix[j*k+n]
	}
	return sum
}

// RecordStationary records the stationary distribution of a k x k matrix, or zeros if it is not unique. The result
// is differentiable only if matrix is irreducible.
func RecordStationary(t *ad.Tape, matrix ad.Var, k int) ad.Var {
	// One vector holds the result, then the eliminated matrix, which Backward needs.
	out, values := t.NewVar(k + k*k)
	copy(values[k:], t.Value(matrix))
	if !SolveStationary(values[:k], values[k:]) {
		clear(values[:k])
	}
	t.RecordOperation(out, matrix, stationaryOperation{})
	return out.Slice(0, k)
}

type stationaryOperation struct{}

// Backward runs the elimination in reverse.
func (stationaryOperation) Backward(t *ad.Tape, out, in ad.Var) {
	k := out.Len() - in.Len()
	pi, matrix := t.Value(out)[:k], t.Value(out)[k:]
	dPi, dMatrix := t.Adjoint(out)[:k], t.Adjoint(out)[k:]
	if !slices.ContainsFunc(dPi, func(d float64) bool { return d != 0 }) {
		return // the result is unused, and the matrix may be reducible
	}
	mean := 0.0
	for n, p := range pi {
		mean += p * dPi[n]
	}
	for n := range dPi {
		dPi[n] -= mean
	}
	for n := k - 1; n > 0; n-- {
		for i := range n {
			dPi[i] += dPi[n] * matrix[n*k+i]
			dMatrix[n*k+i] += dPi[n] * pi[i]
		}
	}
	for n := 1; n < k; n++ {
		for j := range n {
			for i := range n {
				dMatrix[n*k+i] += dMatrix[j*k+i] * matrix[j*k+n]
				dMatrix[j*k+n] += dMatrix[j*k+i] * matrix[n*k+i]
			}
		}
		exitProbability, dExitProbability := sumExitProbabilities(matrix, k, n), 0.0
		for i := range n {
			dMatrix[n*k+i] /= exitProbability
			dExitProbability -= dMatrix[n*k+i] * matrix[n*k+i]
		}
		for j := range n {
			dMatrix[j*k+n] += dExitProbability
		}
	}
	to := t.Adjoint(in)
	for index, d := range dMatrix {
		to[index] += d
	}
}
