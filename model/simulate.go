package model

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
)

// Bounds on a simulation with lags, which only an explosive process reaches.
const (
	MaxSimulatedMean  = 1e14 // of a count
	MaxSimulatedValue = 1e60 // in magnitude
)

// Simulate draws states and observations for every step of the model's data. Lags are those of the
// simulated values. With keepMissing, it redraws only the observations that enter the likelihood,
// and censors them as the data are censored.
func (in *Instance) Simulate(rng *rand.Rand, keepMissing bool) (data Data, states []uint8) {
	w := &in.w
	data, states = w.data, make([]uint8, w.data.StepCount())
	data.Columns = slices.Clone(data.Columns)
	w.series.SimulatePath(states, in.tables, rng)
	w.expandPath(states)
	for c, f := range w.emission.families {
		column := &data.Columns[c]
		column.Values, column.Censoring = slices.Clone(column.Values), nil
		for s := range data.Ends {
			begin, end := data.SequenceRange(s)
			in.loadHistory(c, begin)
			for t := begin; t < end; t++ {
				if !keepMissing || w.HasLikelihoodTerm(c, t) {
					column.Values[t] = in.drawObservation(c, int(states[t]), t, rng)
				}
				in.pushHistory(c, t, column.Values[t])
			}
		}
		if keepMissing && w.data.Columns[c].Censoring != nil {
			applyCensoring(column, w.data.Columns[c], f)
		}
	}
	if known, _ := data.FindColumn(w.spec.KnownState); w.emission.knownStates != nil {
		column := &data.Columns[slices.IndexFunc(data.Columns, func(c Column) bool { return c.Name == known.Name })]
		column.Values = slices.Clone(column.Values)
		for t, state := range states {
			if !math.IsNaN(column.Values[t]) {
				column.Values[t] = float64(state + 1)
			}
		}
	}
	in.history = nil
	return data, states
}

// IsExplosive reports whether most of three simulations leave the range of the data by
// 10 times its width or, for a family on the log scale, exceed its maximum 1,000 times.
func (in *Instance) IsExplosive(rng *rand.Rand) bool {
	explosionCount := 0
	for range 3 {
		simulated, _ := in.Simulate(rng, true)
		for c, column := range in.w.emission.columns {
			if in.w.HasLags(c) && column.family.Kind() != Successes {
				lower, upper := slices.Min(column.lags.byLag[0]), slices.Max(column.lags.byLag[0])
				if lower, upper = lower-10*(upper-lower), upper+10*(upper-lower); column.hasLogLags {
					lower, upper = math.Inf(-1), slices.Max(column.lags.byLag[0])+math.Log(1000)
				}
				if slices.ContainsFunc(simulated.Columns[c].Values, func(y float64) bool { return column.transformLag(y, 1) > upper || column.transformLag(y, 1) < lower }) {
					explosionCount++
					break
				}
			}
		}
	}
	return explosionCount >= 2
}

// CheckStability returns an error if data and states, the result of [Instance.Simulate], are an explosive path.
// It measures the amplification of a perturbation by the lags, which needs no observed data and accepts a unit root.
func (in *Instance) CheckStability(data Data, states []uint8) error {
	for c := range in.w.emission.columns {
		column := &in.w.emission.columns[c]
		if !in.w.HasLags(c) || column.family.Kind() == Successes {
			continue
		}
		for s := range data.Ends {
			begin, end := data.SequenceRange(s)
			perturbation := make([]float64, len(column.lags.byLag))
			for t := begin; t < end; t++ {
				amplification, y := in.propagatePerturbation(perturbation, c, int(states[t])), data.Columns[c].Values[t]
				isExplosive := amplification > 1000*float64(t-begin+1)
				if column.hasLogLags { // the offset in log(y + c) stabilises small values, whatever the coefficients
					isExplosive = amplification > 2 && math.Abs(column.transformLag(y, 1)) > math.Log(1e9)
				}
				if isExplosive {
					return fmt.Errorf("the model is explosive: the ar coefficients make %q diverge, at step %d of sequence %s; use coefficients whose sum is below 1, or simulate fewer steps",
						column.name, t-begin+1, data.SequenceName(s))
				}
			}
		}
	}
	return nil
}

// propagatePerturbation advances a perturbation of the lags of column c by one step in state k, and returns its
// maximum norm. A perturbation that has decayed is rescaled to 1 first, so that later growth is measured in full.
func (in *Instance) propagatePerturbation(perturbation []float64, c, k int) float64 {
	if norm := floats.Norm(perturbation, math.Inf(1)); norm < 1e-100 || norm > 1e100 {
		clear(perturbation)
		perturbation[0] = 1
	} else if norm < 1 {
		floats.Scale(1/norm, perturbation)
	}
	next := 0.0
	for j, b := range in.w.emission.columns[c].getLagBlocks() {
		next += in.ParameterValues[b.Offset+k] * perturbation[j]
	}
	copy(perturbation[1:], perturbation)
	perturbation[0] = next
	return floats.Norm(perturbation, math.Inf(1))
}

func (c *observedColumn) getLagBlocks() []*param.Block {
	return c.predictor.coefficients[len(c.predictor.coefficients)-len(c.lags.byLag):]
}

// loadHistory starts a simulation of column c at step t, from the observed lags.
func (in *Instance) loadHistory(c, t int) {
	if in.history == nil {
		in.history = make([][]float64, len(in.w.emission.columns))
	}
	in.history[c] = numeric.Map(in.w.emission.columns[c].lags.byLag, func(values []float64) float64 { return values[t] })
}

// pushHistory makes y, the value of column c at step t, the first lag.
func (in *Instance) pushHistory(c, t int, y float64) {
	if history, column := in.history[c], &in.w.emission.columns[c]; len(history) > 0 {
		copy(history[1:], history)
		if history[0] = 0; !math.IsNaN(y) {
			history[0] = column.transformLag(y, column.conditions.trials[column.conditions.At(t)])
		}
	}
}

func (in *Instance) drawObservation(c, k, t int, rng *rand.Rand) float64 {
	y := in.w.emission.families[c].Draw(in.Theta(c, k, t), rng)
	if in.w.HasLags(c) {
		return min(max(y, -MaxSimulatedValue), MaxSimulatedValue)
	}
	return y
}

// applyHistory returns the location of column c in state k at step t, with the observed lags replaced by the simulated ones.
func (in *Instance) applyHistory(location float64, c, k, t int) float64 {
	column, shift := &in.w.emission.columns[c], 0.0
	for j, b := range column.getLagBlocks() {
		shift += in.ParameterValues[b.Offset+k] * (in.history[c][j] - column.lags.byLag[j][t])
	}
	switch support := column.familyBlocks[0].Support; {
	case support == Positive && column.family.Kind() == Counts:
		return min(numeric.MultiplyOrZero(location, math.Exp(shift)), MaxSimulatedMean)
	case support == Positive:
		return min(max(location*math.Exp(shift), 1e-60), 1e60)
	case support == Probability:
		logit, _ := param.Logit(location)
		location, _ = param.Logistic(logit + shift)
		return location
	case column.hasLogLags: // the location of a logarithm
		return min(max(location+shift, -140), 140)
	}
	return location + shift
}
