package ad

import "math"

// Exp sets dst[i] = exp(x[i]); dst may be x. Results under 1e-307 may be 0.
func Exp(dst, x []float64) { applyElementwise(dst, x, vectorExp, math.Exp) }

// Log sets dst[i] = log(x[i]); dst may be x.
func Log(dst, x []float64) { applyElementwise(dst, x, vectorLog, math.Log) }

// The SIMD implementations, if the processor supports them, return the number of elements processed. They stop at
// the first SIMD vector that has an element outside their domain.
var (
	vectorExp, vectorLog            func(dst, x []float64) int
	vectorMax, vectorSub, vectorMul = skipSIMD, skipSIMD, skipSIMD
)

func skipSIMD(_, _, _ []float64) int { return 0 }

func applyElementwise(dst, x []float64, vector func(dst, x []float64) int, scalar func(float64) float64) {
	dst = dst[:len(x)]
	for i := 0; i < len(x); i++ {
		if vector != nil {
			if i += vector(dst[i:], x[i:]); i == len(x) {
				return
			}
		}
		dst[i] = scalar(x[i])
	}
}

func subtractVectors(dst, x, y []float64) {
	for i := vectorSub(dst[:len(x)], x, y[:len(x)]); i < len(x); i++ {
		dst[i] = x[i] - y[i]
	}
}

func multiplyVectors(dst, x, y []float64) {
	for i := vectorMul(dst[:len(x)], x, y[:len(x)]); i < len(x); i++ {
		dst[i] = x[i] * y[i]
	}
}

// SubtractMax treats x as concatenated vectors of length len(maxima). It sets maxima to their elementwise maximum
// and dst to x - maxima, so that exp(dst) cannot overflow.
func SubtractMax(dst, maxima, x []float64) {
	n := len(maxima)
	copy(maxima, x)
	for j := n; j < len(x); j += n {
		row := x[j : j+n]
		for i := vectorMax(maxima, row, maxima); i < n; i++ {
			maxima[i] = max(maxima[i], row[i])
		}
	}
	for j := 0; j < len(x); j += n {
		subtractVectors(dst[j:], x[j:j+n], maxima)
	}
}
