// Command labels measures how often the findings about labels and modes are correct.
//
//	go run ./bench/labels [-sets N]
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/bench/internal/study"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/model"
)

var setCount = flag.Int("sets", 100, "data sets in each study of the findings")

func main() {
	log.SetFlags(0)
	flag.Parse()
	compareWeights()
	countFindings("the right number of states", 0, fit.SurplusState, fit.WeakOrder, fit.MultipleModes, fit.Switching, fit.PermutedChains)
	countFindings("one state too many", 1, fit.SurplusState, fit.WeakOrder)
}

func fitCounts(counts []float64, spec model.Spec, seed int) *fit.Result {
	spec.Family = "poisson"
	r, err := fit.Run(context.Background(), model.Series(counts), spec, fit.Options{Seed: uint64(seed + 1)})
	if err != nil {
		log.Fatal(err)
	}
	return r
}

func countFindings(title string, extraStateCount int, kinds ...fit.Kind) {
	findingCount, failedCount := 0, 0
	for i := range *setCount {
		rates, stepCount := [][]float64{{1, 6}, {2, 8, 20}}[i%2], []int{300, 300, 500, 1000}[i/2%4]
		counts, _ := study.NewPersistentHMM(rates...).Simulate(stepCount, parallel.NewRandom(1, title, i))
		r := fitCounts(counts, model.Spec{States: len(rates) + extraStateCount}, i)
		if slices.ContainsFunc(kinds, r.Has) {
			findingCount++
		}
		if !r.OK() {
			failedCount++
		}
	}
	fmt.Printf("With %s, %d of %d fits get one of %v; %d fail their convergence checks\n", title, findingCount, *setCount, kinds, failedCount)
}

// compareWeights fits two states to three regimes, until 20 data sets have had a bimodal posterior.
func compareWeights() {
	spec := model.Spec{States: 2, Initial: model.Uniform, Priors: []string{"lambda ~ gamma(1, 0.01)"}}
	maxError, bimodalCount, reportedCount, trialCount := 0.0, 0, 0, 0
	for ; bimodalCount < 20; trialCount++ {
		rng := parallel.NewRandom(1, "modes", trialCount)
		counts, _ := study.NewPersistentHMM(4.5, 19, 43).Simulate(120, rng)
		if approximate, boundaryWeight := estimateUpperWeight(counts, 1000, rng); !(approximate > 0.05 && approximate < 0.95 && boundaryWeight < 0.02) {
			continue
		}
		expected, _ := estimateUpperWeight(counts, 200_000, rng)
		r, upper := fitCounts(counts, spec, trialCount), 0.0
		rateIndex := slices.IndexFunc(r.Parameters, func(e fit.Estimate) bool { return e.Name == "lambda[1]" })
		draws := slices.Concat(r.Draws...)
		for _, draw := range draws {
			if draw[rateIndex] > modeBoundary {
				upper += 1 / float64(len(draws))
			}
		}
		if bimodalCount++; r.Has(fit.MultipleModes) {
			reportedCount++
		}
		maxError = max(maxError, math.Abs(upper-expected))
	}
	fmt.Printf("Of %d data sets, %d have two separate modes of weight over 0.05; %d get multiple_modes, and the worst weight is off by %.3f\n", trialCount, bimodalCount, reportedCount, maxError)
}
