package study_test

import (
	"fmt"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat"

	"github.com/hmmc-dev/hmmc/bench/internal/study"
)

// The stationary distribution is (0.75, 0.25), so the mean is 0.75*2 + 0.25*10.
func ExamplePoissonHMM_Simulate() {
	m := study.PoissonHMM{Initial: []float64{1, 0}, Rates: []float64{2, 10}, Transitions: [][]float64{{0.9, 0.1}, {0.3, 0.7}}}
	counts, _ := m.Simulate(200_000, rand.New(rand.NewPCG(1, 2)))
	fmt.Printf("%.1f\n", stat.Mean(counts, nil))
	// Output: 4.0
}
