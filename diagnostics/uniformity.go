package diagnostics

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// UniformityPValue returns the p-value of a chi-square test, on binCount equal bins, that independent values are
// uniform on [0, 1]. The expected count per bin should be at least 5. The result is NaN if values is empty,
// binCount < 2, or a value is out of range.
func UniformityPValue(values []float64, binCount int) float64 {
	if len(values) == 0 || binCount < 2 {
		return math.NaN()
	}
	observed, expected := make([]float64, binCount), make([]float64, binCount)
	for _, v := range values {
		if !(v >= 0 && v <= 1) {
			return math.NaN()
		}
		observed[min(int(v*float64(binCount)), binCount-1)]++
	}
	for bin := range expected {
		expected[bin] = float64(len(values)) / float64(binCount)
	}
	return computeChiSquarePValue(observed, expected)
}

func computeChiSquarePValue(observed, expected []float64) float64 {
	return distuv.ChiSquared{K: float64(len(observed) - 1)}.Survival(stat.ChiSquare(observed, expected))
}
