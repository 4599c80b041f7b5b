package numeric

// IsFinite reports whether x is neither NaN nor infinite.
func IsFinite(x float64) bool { return x-x == 0 }

// AllFinite reports whether every element of values is finite.
func AllFinite(values []float64) bool {
	for _, x := range values {
		if !IsFinite(x) {
			return false
		}
	}
	return true
}

// Indicator returns 1 if condition is true and 0 otherwise.
func Indicator(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
