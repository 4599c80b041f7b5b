package analysis

import (
	"fmt"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/model"
)

// seasonalHalfWidth is the largest distance, in steps, between a past value's point of the cycle and that of the target.
const seasonalHalfWidth = 2

// forecastNaive returns the hub quantiles of the last value plus the symmetrised past changes over stepCount steps, or nil
// if there is no value. A missing value repeats the previous one. If no value is negative, no quantile is.
func forecastNaive(history []float64, stepCount int) []float64 {
	var filled, changes []float64
	for _, y := range history {
		if !math.IsNaN(y) {
			filled = append(filled, y)
		} else if len(filled) > 0 {
			filled = append(filled, filled[len(filled)-1])
		}
	}
	for t := stepCount; t < len(filled); t++ {
		changes = append(changes, filled[t]-filled[t-stepCount], filled[t-stepCount]-filled[t])
	}
	if len(filled) > 0 && changes == nil { // a short sequence is still scored, so that the models have the same outcomes
		changes = []float64{0}
	}
	quantiles := computeHubQuantiles(changes)
	isNonNegative := !slices.ContainsFunc(filled, func(y float64) bool { return y < 0 })
	for i := range quantiles {
		if quantiles[i] += filled[len(filled)-1]; isNonNegative {
			quantiles[i] = max(quantiles[i], 0)
		}
	}
	return quantiles
}

// forecastSeasonal returns the hub quantiles of the past values near the point of the cycle that is stepCount steps ahead.
// It returns nil if period is 0, or if history is shorter than a cycle.
func forecastSeasonal(history []float64, stepCount int, period float64) []float64 {
	if period == 0 || float64(len(history)) < period {
		return nil
	}
	var values []float64
	for t, y := range history {
		distance := float64(len(history) - 1 + stepCount - t)
		if cycleCount := max(math.Round(distance/period), 1); math.Abs(distance-math.Round(cycleCount*period)) <= seasonalHalfWidth && !math.IsNaN(y) {
			values = append(values, y)
		}
	}
	return computeHubQuantiles(values)
}

// findCycleLength returns the steps in a day or else in a year, if that is over 5, or else the period of the first season of spec, or 0.
func findCycleLength(axis model.TimeAxis, spec model.Spec) (period float64) {
	for _, days := range []float64{1, 365.25} {
		if period = days * axis.CountStepsPerDay(); period > 2*seasonalHalfWidth+1 {
			return period
		}
	}
	for _, term := range slices.Concat(spec.EmissionOn, spec.TransitionOn) {
		if _, err := fmt.Sscanf(term, "season(%g", &period); err == nil {
			return period
		}
	}
	return 0
}

// computeHubQuantiles sorts values, and interpolates linearly between them. It returns nil if there are none.
func computeHubQuantiles(values []float64) []float64 {
	if slices.Sort(values); len(values) == 0 {
		return nil
	}
	return numeric.Map(ListHubQuantiles(), func(p float64) float64 {
		index, fraction := math.Modf(p * float64(len(values)-1))
		lower := values[int(index)]
		return lower + fraction*(values[min(int(index)+1, len(values)-1)]-lower)
	})
}
