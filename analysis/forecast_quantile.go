package analysis

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/hmmc-dev/hmmc/internal/family"
	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// The quantiles of a mixture over simulated paths are those of samplesPerPath draws per path, and of at least minSampleSize.
const samplesPerPath, minSampleSize = 8, 4000

// bracketSampleSize is the number of draws that bracket a quantile before the CDF is inverted.
const bracketSampleSize = 400

// A posterior quantile above minInterpolatedCount is interpolated within a bracket whose relative width, in value and in tail
// probability, is below interpolationWidth. The relative error is about an eighth of its square, far below the Monte Carlo error of the draws.
const minInterpolatedCount, interpolationWidth = 1024, 0.01

// cdfCache holds the CDF of every component at integers. It is safe for concurrent use.
type cdfCache struct {
	byValue    sync.Map
	valueCount atomic.Int64
}

func (cache *cdfCache) load(y float64, x *components) []float64 {
	const maxValueCount = 1 << 22
	if probabilities, found := cache.byValue.Load(y); found {
		return probabilities.([]float64)
	}
	probabilities := make([]float64, x.size)
	for i := range probabilities {
		probabilities[i] = x.family.CDF(x.getTheta(0, i), y)
	}
	if cache.valueCount.Add(int64(x.size)) < maxValueCount {
		cache.byValue.Store(y, probabilities)
	}
	return probabilities
}

// newQuantileFunction returns the quantile function of a numeric column at the current step, whose number counts from 1.
func (x *mixture) newQuantileFunction(stepNumber int) func(probability float64) float64 {
	if x.cdfCache != nil && x.family.Check(-1) != nil {
		return x.bisectCounts
	}
	if x.future.HasLags(x.column) && stepNumber > 1 {
		sample := x.drawSortedSample(max(samplesPerPath*x.size/x.future.States(), minSampleSize))
		return func(probability float64) float64 { return sample[int(probability*float64(len(sample)))] }
	}
	zeroProbability, isDiscrete := 0.0, x.family.Kind().IsDiscrete()
	if family.HasPointMass(x.family) {
		zeroProbability = x.cdf(0)
	}
	sample := x.drawSortedSample(min(bracketSampleSize, 24+len(x.terms)))
	return func(probability float64) float64 {
		if probability <= zeroProbability {
			return 0
		}
		n := float64(len(sample))
		margin := 2*math.Sqrt(n*probability*(1-probability)) + 1 // about two standard errors of the rank
		low, high := sample[int(max(n*probability-margin, 0))], sample[int(min(n*probability+margin, n-1))]
		return invertCDF(x.cdf, probability, low-numeric.Indicator(isDiscrete), high, isDiscrete)
	}
}

// bisectCounts returns a quantile of a count. Its brackets are dyadic, so all steps evaluate the CDF at the same cached values.
func (x *mixture) bisectCounts(probability float64) float64 {
	probability -= 1e-12 // rounding must not skip a value where the CDF is exactly probability
	low, high, below, above := -1.0, 0.0, 0.0, x.cdf(0)
	for above < probability && high < 1e300 {
		low, below, high = high, above, max(2*high, 1)
		above = x.cdf(high)
	}
	for middle := math.Floor((low + high) / 2); middle > low && middle < high; middle = math.Floor((low + high) / 2) {
		if x.size > x.future.States() && low >= minInterpolatedCount && high-low < interpolationWidth*low && above-below < interpolationWidth*min(probability, 1-probability) {
			return math.Ceil(low + (high-low)*(probability-below)/(above-below))
		}
		if p := x.cdf(middle); p < probability {
			low, below = middle, p
		} else {
			high, above = middle, p
		}
	}
	return high
}

// invertCDF returns the smallest y with cdf(y) >= p. It expands [low, high] until that brackets y,
// then uses the Illinois form of false position, on integers if discrete is set.
func invertCDF(cdf func(float64) float64, p, low, high float64, discrete bool) float64 {
	const tolerance, maxStep = 1e-10, 1e300
	step := max(high-low, 1e-9*math.Abs(high), 1e-300)
	if discrete {
		step, p = max(math.Ceil(step), 1), p-1e-12 // rounding must not skip a value where the CDF is exactly p
	}
	below, above := cdf(low)-p, cdf(high)-p
	for ; below >= 0 && step < maxStep; step *= 2 {
		high, above, low = low, below, low-step
		below = cdf(low) - p
	}
	for ; above < 0 && step < maxStep; step *= 2 {
		low, below, high = high, above, high+step
		above = cdf(high) - p
	}
	for i, previousSide := 0, 0.0; i < 2000; i++ {
		y := low + (high-low)/2
		if secant := low + (high-low)*below/(below-above); i%8 < 7 && secant > low && secant < high {
			y = secant
		}
		if discrete {
			y = min(math.Ceil(y), high-1)
		}
		if y <= low || y >= high {
			break
		}
		switch residual := cdf(y) - p; {
		case !discrete && math.Abs(residual) < tolerance*min(p, 1-p):
			return y
		case residual < 0:
			if low, below = y, residual; previousSide > 0 {
				above /= 2
			}
			previousSide = 1
		default:
			if high, above = y, residual; previousSide < 0 {
				below /= 2
			}
			previousSide = -1
		}
	}
	return high
}
