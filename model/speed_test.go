package model_test

import (
	"fmt"
	"testing"

	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/testkit"
)

// BenchmarkSteps is our side of bench/peers/steps.py.
func BenchmarkSteps(b *testing.B) {
	for _, states := range []int{3, 32} {
		rates := "2"
		for k := 2; k <= states; k++ {
			rates += fmt.Sprint(",", 2*k*k)
		}
		params := testkit.Sticky(states, `"lambda": [`+rates+`]`)
		m, values := testkit.Load(b, params, testkit.Simulate(b, params, testkit.Steps(100_000), 1))
		b.Run(fmt.Sprint("BaumWelch/K=", states), func(b *testing.B) {
			x := m.NewMaximiser(values)
			x.RunEM(b.Context(), hmm.StoppingCriteria{MaxIterations: b.N})
		})
		b.Run(fmt.Sprint("Viterbi/K=", states), func(b *testing.B) {
			for b.Loop() {
				m.NewInstance(values).FindViterbiPath()
			}
		})
	}
}
