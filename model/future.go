package model

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/hmm"
)

// An imputation uses maxParticleCount particles, or fewer if particles times steps would exceed particleBudget.
const maxParticleCount, particleBudget = 64, 1024

// PredictFuture calls visit for each of pathCount paths and each step of future, an Instance of the same parameters on steps
// that follow the data; its sequence s continues sequence sources[s]. visit receives the state probabilities, and may call
// future.Theta. Without lags these are exact. With lags they are conditional on the simulated path up to the preceding step.
func (in *Instance) PredictFuture(future *Instance, sources []int, pathCount int, rng *rand.Rand, visit func(path, t int, probabilities []float64)) {
	in.iterateFuture(future, sources, pathCount, rng, func(path, t int, probabilities []float64) {
		if visit(path, t, probabilities); future.history != nil {
			future.advanceHistory(probabilities, t, rng)
		}
	})
}

// SimulateFuture is like PredictFuture, but draws the state and the value of each observed column. visit must not retain values.
func (in *Instance) SimulateFuture(future *Instance, sources []int, pathCount int, rng *rand.Rand, visit func(path, t, state int, values []float64)) {
	values := make([]float64, len(in.w.emission.columns))
	in.iterateFuture(future, sources, pathCount, rng, func(path, t int, probabilities []float64) {
		state := hmm.SampleCategorical(probabilities, rng.Float64())
		setIndicator(probabilities, state)
		for c := range values {
			if values[c] = future.drawObservation(c, state, t, rng); in.w.HasLags(c) {
				future.pushHistory(c, t, values[c])
			}
		}
		visit(path, t, state, values)
	})
}

// iterateFuture calls advance with the state probabilities of each step of each path. The next step follows from the probabilities that advance leaves.
func (in *Instance) iterateFuture(future *Instance, sources []int, pathCount int, rng *rand.Rand, advance func(path, t int, probabilities []float64)) {
	k := in.w.spec.States
	final, previous, next := slices.Clone(in.FilterFinalStates()), make([]float64, k), make([]float64, k)
	var filtered []float64
	for s, source := range sources {
		first, end := in.findImputationRange(source)
		if first < end && filtered == nil {
			filtered = make([]float64, in.w.data.StepCount()*k)
			in.Smooth(func(t int, probabilities, _ []float64) { copy(filtered[t*k:], probabilities) })
		}
		for path := range pathCount {
			states := in.sampleFinalStates(filtered, first, end, rng)
			if copy(previous, final[source*k:]); len(states) > 0 {
				setIndicator(previous, states[len(states)-1])
			}
			for c := range in.w.emission.columns {
				if in.w.HasLags(c) {
					in.imputeHistory(c, source, states, rng)
				}
			}
			future.history, in.history = in.history, nil
			for t, end := future.w.data.SequenceRange(s); t < end; t++ {
				future.PredictStates(next, previous, t)
				advance(path, t, next)
				copy(previous, next)
			}
		}
	}
	future.history = nil
}

// advanceHistory draws the state at step t from probabilities, which it replaces by that state's indicator, and then the lagged columns.
func (in *Instance) advanceHistory(probabilities []float64, t int, rng *rand.Rand) {
	state := hmm.SampleCategorical(probabilities, rng.Float64())
	setIndicator(probabilities, state)
	for c := range in.history {
		if in.w.HasLags(c) {
			in.pushHistory(c, t, in.drawObservation(c, state, t, rng))
		}
	}
}

func setIndicator(probabilities []float64, state int) {
	clear(probabilities)
	probabilities[state] = 1
}

// findLastCompleteLags returns the last step of sequence s at which every lag of column c is observed, or else its first step.
func (in *Instance) findLastCompleteLags(c, s int) int {
	begin, end := in.w.data.SequenceRange(s)
	t := end - 1
	for t > begin && in.w.emission.columns[c].lags.isConditioned[t] {
		t--
	}
	return t
}

// findImputationRange returns the final steps [first, end) of sequence s whose states are needed to impute missing lags.
func (in *Instance) findImputationRange(s int) (first, end int) {
	first, end = in.w.data.Ends[s], in.w.data.Ends[s]
	for c := range in.w.emission.columns {
		if in.w.HasLags(c) {
			if t := in.findLastCompleteLags(c, s); slices.ContainsFunc(in.w.data.Columns[c].Values[t:end], math.IsNaN) {
				first = min(first, t)
			}
		}
	}
	return first, end
}

// sampleFinalStates draws the states of the final steps [first, end) of a sequence, backwards from the filtered probabilities.
func (in *Instance) sampleFinalStates(filtered []float64, first, end int, rng *rand.Rand) []int {
	if first == end {
		return nil
	}
	k := in.w.spec.States
	states, weights := make([]int, end-first), make([]float64, k)
	for t := end - 1; t >= first; t-- {
		if t < end-1 && in.w.precedesChain[t] {
			states[t-first] = states[t-first+1]
			continue
		}
		copy(weights, filtered[t*k:])
		for from := 0; from < k && t < end-1; from++ {
			weights[from] *= in.TransitionMatrix(t + 1)[from*k+states[t-first+1]]
		}
		floats.Scale(1/floats.Sum(weights), weights)
		states[t-first] = hmm.SampleCategorical(weights, rng.Float64())
	}
	return states
}

// imputeHistory sets the history of column c to the end of sequence s, whose final steps have the given states.
// A particle filter draws the missing lags, so that they are conditional on the observations after them too.
func (in *Instance) imputeHistory(c, s int, states []int, rng *rand.Rand) {
	first, end, values := in.findLastCompleteLags(c, s), in.w.data.Ends[s], in.w.data.Columns[c].Values
	in.loadHistory(c, first)
	particles := [][]float64{in.history[c]}
	if i := slices.IndexFunc(values[first:end], math.IsNaN); i >= 0 && slices.ContainsFunc(values[first+i:end], func(y float64) bool { return !math.IsNaN(y) }) {
		for len(particles) < min(maxParticleCount, particleBudget/(end-first)) {
			particles = append(particles, slices.Clone(particles[0]))
		}
	}
	for t := first; t < end; t++ {
		if len(particles) > 1 && !math.IsNaN(values[t]) {
			particles = in.resampleParticles(particles, c, states[len(states)-(end-t)], t, rng)
		}
		for _, particle := range particles {
			y := values[t]
			if in.history[c] = particle; math.IsNaN(y) {
				y = in.drawObservation(c, states[len(states)-(end-t)], t, rng)
			}
			in.pushHistory(c, t, y)
		}
	}
}

// resampleParticles draws histories of column c in proportion to the probability of a narrow interval around the observation at step t.
func (in *Instance) resampleParticles(particles [][]float64, c, state, t int, rng *rand.Rand) [][]float64 {
	column, y := &in.w.emission.columns[c], in.w.data.Columns[c].Values[t]
	halfWidth := 1e-4 * column.lags.scale
	if column.family.Kind().IsDiscrete() {
		halfWidth = 0.5
	} else if column.hasLogLags {
		halfWidth = max(1e-4*y, 1e-300)
	}
	weights := make([]float64, len(particles))
	for i, particle := range particles {
		in.history[c] = particle
		theta := in.Theta(c, state, t)
		weights[i] = max(column.family.CDF(theta, y+halfWidth)-column.family.CDF(theta, y-halfWidth), 1e-300)
	}
	floats.Scale(1/floats.Sum(weights), weights)
	resampled := make([][]float64, len(particles))
	for i := range resampled {
		resampled[i] = slices.Clone(particles[hmm.SampleCategorical(weights, rng.Float64())])
	}
	return resampled
}
