package special

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/mathext"
)

// checkBySummation compares cdf with the sum of a distribution's probabilities, where ratio(k) is P(k+1)/P(k).
func checkBySummation(t *testing.T, mean, sd, upperBound float64, ratio, cdf func(k float64) float64) {
	t.Helper()
	first, last := max(math.Floor(mean-14*sd-20), 0), min(mean+14*sd+400, upperBound)
	var sums []float64
	total := 0.0
	for k, p := first, 1e-100; k <= last; k, p = k+1, p*ratio(k) {
		total += p
		sums = append(sums, total)
	}
	for _, z := range []float64{-7, -5, -2, -0.3, 0, 0.01, 1, 5, 7} {
		if k := math.Floor(mean + z*sd); k >= 0 && k < last {
			assert.InEpsilon(t, sums[int(k-first)]/total, cdf(k), 2e-8, "mean %v, sd %v, z %v", mean, sd, z)
		}
	}
}

func TestBinomialCDFMatchesSummation(t *testing.T) {
	for _, c := range [][2]float64{{10, 0.3}, {1e4, 0.5}, {1.9e5, 0.5}, {4e5, 0.3}, {1e8, 0.3}, {1e9, 0.999}, {1e10, 0.5}, {1e9, 5e-5}, {1e15, 4e-15}, {1e9, 1 - 1.0/(1<<20)}} {
		n, p := c[0], c[1]
		checkBySummation(t, n*p, math.Sqrt(n*p*(1-p)), n,
			func(k float64) float64 { return (n - k) / (k + 1) * p / (1 - p) },
			func(k float64) float64 { return RegIncBeta(n-k, k+1, 1-p, p) })
	}
}

func TestNegativeBinomialCDFMatchesSummation(t *testing.T) {
	for _, c := range [][2]float64{{3, 0.5}, {1e9, 1e9}, {1e8, 5e4}, {20, 1e8}} {
		mean, phi := c[0], c[1]
		x, y := phi/(phi+mean), mean/(phi+mean)
		checkBySummation(t, mean, math.Sqrt(mean/x), math.Inf(1),
			func(k float64) float64 { return (k + phi) / (k + 1) * y },
			func(k float64) float64 { return RegIncBeta(phi, k+1, x, y) })
	}
}

func TestIncompleteGammaMatchesPoissonSummation(t *testing.T) {
	for _, mean := range []float64{4, 9e4, 1.1e5, 1e7, 1e10} {
		checkBySummation(t, mean, math.Sqrt(mean), math.Inf(1),
			func(k float64) float64 { return mean / (k + 1) },
			func(k float64) float64 {
				assert.InDelta(t, 1, RegIncGamma(k+1, mean)+RegIncGammaComplement(k+1, mean), 1e-12)
				return RegIncGammaComplement(k+1, mean)
			})
	}
	assert.Equal(t, []float64{0, 1}, []float64{RegIncGamma(1e9, 0), RegIncGamma(1e9, math.Inf(1))})
}

func TestRegIncBetaMatchesGonumForSmallShapes(t *testing.T) {
	shapes := []float64{1e-6, 0.3, 1, 2, 19.5, 300}
	for _, a := range shapes {
		for _, b := range shapes {
			for _, x := range []float64{0, 1e-12, 0.01, 0.5, 0.9, 1} {
				assert.InDelta(t, mathext.RegIncBeta(a, b, x), RegIncBeta(a, b, x, 1-x), 1e-11, "a %v, b %v, x %v", a, b, x)
			}
		}
	}
}
