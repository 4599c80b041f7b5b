package hmm_test

import (
	"fmt"
	"math"

	"github.com/hmmc-dev/hmmc/hmm"
)

// A fair coin, and one that shows heads (emission index 1) with probability 0.9.
func Example() {
	logs := func(p ...float64) []float64 {
		for i := range p {
			p[i] = math.Log(p[i])
		}
		return p
	}
	coins := hmm.Tables{Initial: logs(0.5, 0.5), Transition: logs(0.8, 0.2, 0.2, 0.8), Emission: logs(0.5, 0.5, 0.1, 0.9)}
	tosses := &hmm.Series{EmissionIndex: []int32{0, 1, 0, 1, 1, 1, 1}, SequenceEnds: []int{7}}
	path := make([]uint8, 7)
	tosses.Viterbi(path, coins)
	fmt.Printf("%v %.3f\n", path, hmm.NewKernel(tosses).LogLikelihood(coins))
	// Output: [0 0 0 1 1 1 1] -4.321
}
