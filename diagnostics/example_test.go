package diagnostics_test

import (
	"fmt"

	"github.com/hmmc-dev/hmmc/diagnostics"
)

func ExampleSummarise() {
	chains := [][]float64{{1, 3, 2, 4, 2, 3, 1, 4}, {6, 8, 5, 7, 8, 5, 7, 6}}
	s := diagnostics.Summarise(chains, 0.9)
	fmt.Printf("mean %.1f, interval %.0f to %.0f, chains agree: %t\n", s.Mean, s.Lower, s.Upper, s.RHat < 1.01)
	// Output: mean 4.5, interval 1 to 8, chains agree: false
}

func ExampleRelabelByPivot() {
	rates := []float64{
		1.1, 6.2,
		0.9, 5.8,
		6.1, 1.0,
		1.2, 5.9,
	}
	fmt.Println(diagnostics.RelabelByPivot(diagnostics.StateParameters{States: 2, PerState: [][]float64{rates}}, nil))
	// Output: [[0 1] [0 1] [1 0] [0 1]]
}
