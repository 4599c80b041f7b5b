package numeric

import "math"

// IsCount reports whether x is a non-negative integer whose successor a float64 can represent.
func IsCount(x float64) bool { return x >= 0 && x < 1<<53 && x == math.Floor(x) }

// PositiveOr returns x if it is positive, and otherwise fallback.
func PositiveOr(x, fallback float64) float64 {
	if x > 0 {
		return x
	}
	return fallback
}

// MultiplyOrZero returns a*b, or 0 if a is 0 even where b is infinite, as in y log(lambda).
func MultiplyOrZero(a, b float64) float64 {
	if a == 0 {
		return 0
	}
	return a * b
}

// LogGamma returns log |Gamma(x)|.
func LogGamma(x float64) float64 {
	y, _ := math.Lgamma(x)
	return y
}

// LogFactorial returns log(n!).
func LogFactorial(n float64) float64 { return LogGamma(n + 1) }

// WrapAngle returns the equivalent angle in [-pi, pi].
func WrapAngle(angle float64) float64 { return math.Remainder(angle, 2*math.Pi) }

// ComputeMoments returns the weighted mean and variance of y, which are 0 if the weights sum to 0.
func ComputeMoments(y, weights []float64) (mean, variance float64) {
	total := 0.0
	for i, w := range weights {
		total += w
		mean += w * y[i]
	}
	if total == 0 {
		return 0, 0
	}
	mean /= total
	for i, w := range weights {
		variance += w * (y[i] - mean) * (y[i] - mean)
	}
	return mean, variance / total
}

// Map returns f of each element of x.
func Map[From, To any](x []From, f func(From) To) []To {
	y := make([]To, len(x))
	for i, v := range x {
		y[i] = f(v)
	}
	return y
}

// Gather returns values[i] for each i in indices.
func Gather[T any](values []T, indices []int32) []T {
	return Map(indices, func(i int32) T { return values[i] })
}
