package analysis

import (
	"context"
	"runtime"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/model"
)

const (
	// A long series uses fewer draws, because its posterior is concentrated.
	maxAveragedDraws, minAveragedDraws = 200, 20
	decodingBudget                     = 10_000_000 // draws times steps times states
	// maxStoredProbabilities bounds the total size of the threads' accumulators.
	maxStoredProbabilities = 8_000_000
	// fixedPointOne represents probability 1. Integers halve the memory, and their sum is independent of the order.
	fixedPointOne = 4_000_000_000
)

// Decoding holds the state probabilities and the Viterbi path. States are 0-based.
type Decoding struct {
	// Model holds the data that were decoded.
	Model *model.Model
	// Viterbi is the most probable path at the fit's [fit.Result.PosteriorMode].
	Viterbi []uint8
	// Draws counts the draws that the probabilities average over.
	Draws int

	probabilities []uint32 // in fixed point: each step's filtered probabilities, then its smoothed ones
}

// Filtered returns the probability of state k at step t, given its sequence up to t. The rounding error is at most 1e-9 per draw.
func (d *Decoding) Filtered(t, k int) float64 {
	return float64(d.probabilities[2*t*d.Model.States()+k]) / fixedPointOne
}

// Smoothed returns the probability of state k at step t, given its entire sequence.
func (d *Decoding) Smoothed(t, k int) float64 {
	return float64(d.probabilities[(2*t+1)*d.Model.States()+k]) / fixedPointOne
}

// Decode averages the state probabilities over 20 to 200 draws, depending on the length of the series.
// The result takes 8 bytes per step and state.
func Decode(ctx context.Context, r *fit.Result) (*Decoding, error) {
	if err := checkResult(r); err != nil {
		return nil, err
	}
	m, k, steps := r.Model, r.Model.States(), r.Model.Data().StepCount()
	draws := r.ThinDraws(min(max(decodingBudget/(steps*k), minAveragedDraws), maxAveragedDraws))
	d := &Decoding{Model: m, Viterbi: m.NewInstance(r.PosteriorMode()).FindViterbiPath(), Draws: len(draws)}

	threads := min(r.Options.Threads, runtime.GOMAXPROCS(0), parallel.ChunkCount, len(draws), max(maxStoredProbabilities/(2*steps*k), 1))
	sums := make(chan []uint32, threads)
	for range threads {
		sums <- make([]uint32, 2*steps*k)
	}
	weight, advance := fixedPointOne/float64(len(draws)), r.Options.StartStage("decoding", len(draws))
	if err := parallel.ForChunks(ctx, threads, len(draws), func(int) func(int) {
		instance := m.NewInstance(draws[0])
		return func(i int) {
			instance.SetParameters(draws[i])
			sum := <-sums
			instance.Smooth(func(t int, filtered, smoothed []float64) {
				row := sum[2*t*k:][:2*k]
				for j, p := range filtered {
					row[j] += uint32(p*weight + 0.5)
					row[k+j] += uint32(smoothed[j]*weight + 0.5)
				}
			})
			sums <- sum
			advance(1)
		}
	}); err != nil {
		return nil, err
	}
	d.probabilities = <-sums
	for range threads - 1 {
		for i, probability := range <-sums {
			d.probabilities[i] += probability
		}
	}
	for row := 0; row < len(d.probabilities); row += k {
		correctRounding(d.probabilities[row : row+k])
	}
	return d, nil
}

// correctRounding adjusts the largest of probabilities so that they sum to fixedPointOne.
func correctRounding(probabilities []uint32) {
	largest, total := 0, uint32(0)
	for j, probability := range probabilities {
		if total += probability; probability > probabilities[largest] {
			largest = j
		}
	}
	probabilities[largest] += fixedPointOne - total
}
