package study

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// PoissonHMM is a true model. Initial and the rows of Transitions need not be normalised.
type PoissonHMM struct {
	Initial, Rates []float64
	Transitions    [][]float64
	// ScaleTransition and ScaleRate, if set, return a factor of the transition weight or the rate at step t.
	ScaleTransition func(t, from, to int) float64
	ScaleRate       func(t, state int) float64
}

// NewPersistentHMM returns the model with a uniform initial distribution and self-transition probability 0.9.
func NewPersistentHMM(rates ...float64) PoissonHMM { return NewUniformHMM(0.9, rates...) }

// NewUniformHMM returns the model whose initial distribution and transitions to other states are uniform.
func NewUniformHMM(selfTransition float64, rates ...float64) PoissonHMM {
	m := PoissonHMM{Initial: slices.Repeat([]float64{1}, len(rates)), Rates: rates}
	for i := range rates {
		m.Transitions = append(m.Transitions, slices.Repeat([]float64{(1 - selfTransition) / float64(len(rates)-1)}, len(rates)))
		m.Transitions[i][i] = selfTransition
	}
	return m
}

// Simulate draws stepCount counts and their states.
func (m PoissonHMM) Simulate(stepCount int, rng *rand.Rand) (counts []float64, states []int) {
	weights := slices.Clone(m.Initial)
	for t := range stepCount {
		for to := 0; t > 0 && to < len(weights); to++ {
			if weights[to] = m.Transitions[states[t-1]][to]; m.ScaleTransition != nil {
				weights[to] *= m.ScaleTransition(t, states[t-1], to)
			}
		}
		states = append(states, int(distuv.NewCategorical(weights, rng).Rand()))
		rate := m.Rates[states[t]]
		if m.ScaleRate != nil {
			rate *= m.ScaleRate(t, states[t])
		}
		counts = append(counts, distuv.Poisson{Lambda: rate, Src: rng}.Rand())
	}
	return counts, states
}
