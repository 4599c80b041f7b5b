package sampler_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/hmmc-dev/hmmc/sampler"
)

// logRate is the log of a gamma(4, 1) variate. Its integral is 3! = 6.
type logRate struct{}

func (logRate) Dim() int { return 1 }

func (logRate) LogDensity(x, gradient []float64) float64 {
	gradient[0] = 4 - math.Exp(x[0])
	return 4*x[0] - math.Exp(x[0])
}

func Example() {
	ctx, rng := context.Background(), rand.New(rand.NewPCG(1, 2))
	mode, err := sampler.FitLaplace(ctx, logRate{}, []float64{math.Log(4)})
	if err != nil {
		log.Fatal(err)
	}
	modes := []sampler.Mode{mode}
	warmup, err := sampler.NewWarmup(logRate{}, mode.Mean(), rng, sampler.Settings{Modes: modes})
	if err != nil {
		log.Fatal(err)
	}
	for warmup.RemainingIterations() > 0 {
		warmup.Step()
	}

	chain := warmup.Finish()
	draws, mean := make([][]float64, 4000), 0.0
	for i := range draws {
		chain.Step()
		draws[i] = slices.Clone(chain.Position())
		mean += math.Exp(draws[i][0]) / float64(len(draws))
	}
	logIntegral, _, err := sampler.RunBridgeSampling(ctx, logRate{}, draws, modes, rng)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("mean %.0f, integral %.0f\n", mean, math.Exp(logIntegral))
	// Output: mean 4, integral 6
}
