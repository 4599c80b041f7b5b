package analysis

import (
	"math"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/message"
)

// divergenceFactor times the square root of the step is the distance from the
// reference range, in widths of that range, beyond which a simulated path has diverged.
const divergenceFactor = 100

// checkDivergence returns an error if, at some step, the diverged paths of a column with lags have the probability of one tail
// of the interval. It returns each column's reference range, which covers its data and the first step of every sequence.
func (forecast *ForecastResult) checkDivergence() ([]Interval, error) {
	ranges := make([]Interval, len(forecast.columns))
	exposure, exposureErr := forecast.future.Data().FindColumn(forecast.Model.Spec().Exposure)
	for c := range forecast.columns {
		if !forecast.Model.HasLags(c) {
			continue
		}
		ranges[c] = forecast.computeReferenceRange(c)
		column := &forecast.columns[c]
		for i, step := range forecast.Steps {
			limit := divergenceFactor * math.Sqrt(float64(step.Step)) * max(ranges[c].Width(), math.Abs(ranges[c].Upper)*1e-9)
			if column.family.Kind().IsDiscrete() {
				limit = max(limit, divergenceFactor)
			}
			if exposureErr == nil {
				limit *= max(1, exposure.Values[i]/exposure.Values[i-step.Step+1])
			}
			divergedWeight := 0.0
			for component, w := range forecast.getWeights(i) {
				if ranges[c].measureDistance(column.family.Mean(column.getTheta(i, component))) > limit {
					divergedWeight += w
				}
			}
			if step.Step > 1 && divergedWeight >= (1-forecast.Level)/2 {
				return nil, message.Errorf("the forecast of %q diverges from step %d: the ar coefficients are explosive, or the terms extrapolate too far; use {Horizon.Steps=%d} or fewer, or fit with {Spec.Lags=0}",
					forecast.Model.Data().Columns[c].Name, step.Step, step.Step-1)
			}
		}
	}
	return ranges, nil
}

func (forecast *ForecastResult) computeReferenceRange(c int) Interval {
	reference := Interval{Lower: math.Inf(1), Upper: math.Inf(-1)}
	for _, y := range forecast.Model.Data().Columns[c].Values {
		if !math.IsNaN(y) {
			reference = reference.extendTo(y, y)
		}
	}
	var x mixture
	for i, step := range forecast.Steps {
		if step.Step == 1 {
			x.setStep(&forecast.columns[c], i, forecast.getWeights(i))
			reference = reference.extendTo(x.estimateRange())
		}
	}
	return reference
}

// omitDominatedMeans sets to NaN each simulated mean that a few diverging paths dominate.
func (forecast *ForecastResult) omitDominatedMeans(ranges []Interval) {
	for c, reference := range ranges {
		firstStep := math.MaxInt
		for i, step := range forecast.Steps {
			if forecast.Model.HasLags(c) && step.Step > 1 && forecast.isMeanDominated(i, c, reference) {
				step.Columns[c].Mean, firstStep = math.NaN(), min(firstStep, step.Step)
			}
		}
		if firstStep < math.MaxInt {
			forecast.Notes = append(forecast.Notes, message.Format("The mean of %q is omitted, first at step %d, because a few diverging paths dominate it; use the median.", forecast.Model.Data().Columns[c].Name, firstStep))
		}
	}
}

// isMeanDominated reports whether the paths that are over 3 widths outside both reference and the
// interval of column c at Steps[i] shift its mean by more than a tenth of that interval's width.
func (forecast *ForecastResult) isMeanDominated(i, c int, reference Interval) bool {
	column, p := &forecast.columns[c], forecast.Steps[i].Columns[c]
	covered := reference.extendTo(p.Lower, p.Upper)
	margin, shift := 3*max(covered.Width(), numeric.Indicator(column.family.Kind().IsDiscrete())), 0.0
	for component, w := range forecast.getWeights(i) {
		shift += numeric.MultiplyOrZero(w, max(covered.measureDistance(column.family.Mean(column.getTheta(i, component)))-margin, 0))
	}
	return math.IsInf(shift, 0) || shift > 0.1*max(p.Upper-p.Lower, math.Abs(p.Mean-p.Median))
}

func (l Interval) extendTo(lower, upper float64) Interval {
	return Interval{Lower: min(l.Lower, lower), Upper: max(l.Upper, upper)}
}

// measureDistance returns the distance of x from the interval, which is 0 inside it.
func (l Interval) measureDistance(x float64) float64 { return max(l.Lower-x, x-l.Upper, 0) }
