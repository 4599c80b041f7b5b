package hmm

//go:generate go run -tags generate ../internal/generate -part unrolled -out unrolled.go

import "slices"

// recursionKernels holds the forward and backward inner loops for one number of states.
//
// Both operate on rows of width elements, of which the first stateCount are used. Rows n and n+stride are consecutive steps
// of one segment, so stride independent segments are interleaved, which hides instruction latency. Row n uses the densities
// of emissionIndex[n] and the matrix at offset transitionIndex[n]*matrixSize. emissionIndex must not be empty.
type recursionKernels struct {
	name     string
	width    int
	forward  func(rows []float64, stride int, emissionIndex, transitionIndex []int32, density, matrix []float64, stateCount, width, matrixSize int)
	backward func(rows []float64, stride int, emissionIndex, transitionIndex []int32, density, matrix, emissionCounts, transitionCounts []float64, stateCount, width, matrixSize int)
}

// instructionSets holds one kernel selector for each instruction set that the processor supports, fastest last.
var instructionSets = []func(stateCount int, isHomogeneous bool) recursionKernels{selectPortableKernels}

// DetectInstructionSet returns the instruction set that a [Kernel] uses for stateCount states: "go", "avx2" or "avx512".
func DetectInstructionSet(stateCount int) string {
	return instructionSets[len(instructionSets)-1](stateCount, true).name
}

func selectPortableKernels(stateCount int, isHomogeneous bool) recursionKernels {
	if s, ok := unrolledKernels[stateCount]; ok && isHomogeneous {
		return s
	}
	return recursionKernels{"go", stateCount, forwardGeneric, backwardGeneric}
}

// forwardGeneric sets row[n+stride] = (row[n] x matrix) * density, for ascending n.
func forwardGeneric(rows []float64, stride int, emissionIndex, transitionIndex []int32, density, matrix []float64, stateCount, width, matrixSize int) {
	for n, emission := range emissionIndex {
		next := rows[(n+stride)*width:][:stateCount]
		multiplyVectorMatrix(next, rows[n*width:][:stateCount], matrix[int(transitionIndex[n])*matrixSize:], width)
		for k, b := range density[int(emission)*width:][:stateCount] {
			next[k] *= b
		}
	}
}

// backwardGeneric overwrites alpha in row n with beta * density, for descending n, given beta * density in row n+stride.
// matrix is transposed. It adds gamma to emissionCounts, and the transpose of xi / A to transitionCounts.
func backwardGeneric(rows []float64, stride int, emissionIndex, transitionIndex []int32, density, matrix, emissionCounts, transitionCounts []float64, stateCount, width, matrixSize int) {
	var buffer stateVector
	beta := buffer[:stateCount]
	for n, emission := range slices.Backward(emissionIndex) {
		alpha, nextBeta := rows[n*width:][:stateCount], rows[(n+stride)*width:][:stateCount]
		offset, emission := int(transitionIndex[n])*matrixSize, int(emission)*width
		multiplyVectorMatrix(beta, nextBeta, matrix[offset:], width)
		for j, w := range nextBeta {
			xi := transitionCounts[offset+j*width:][:len(alpha)]
			for i, a := range alpha {
				xi[i] += w * a
			}
		}
		gamma, b := emissionCounts[emission:][:stateCount], density[emission:][:stateCount]
		for i, v := range beta {
			gamma[i] += alpha[i] * v
			alpha[i] = v * b[i]
		}
	}
}

// multiplyVectorMatrix sets dst = x * matrix, where matrix has row stride width.
func multiplyVectorMatrix(dst, x, matrix []float64, width int) {
	clear(dst)
	i := 0
	for ; i+2 <= len(x); i += 2 { // unrolling by two halves the loads and stores of dst
		x0, x1, row0, row1 := x[i], x[i+1], matrix[i*width:][:len(dst)], matrix[(i+1)*width:][:len(dst)]
		for j := range dst {
			dst[j] += x0*row0[j] + x1*row1[j]
		}
	}
	if i < len(x) {
		for j, a := range matrix[i*width:][:len(dst)] {
			dst[j] += x[i] * a
		}
	}
}
