package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/bench/internal/study"
	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/model"
)

// significanceLevel bounds the probability that a correct sampler fails the study.
const significanceLevel = 0.01

var errNotUniform = errors.New("the ranks are not uniform")

type config struct {
	study.Options
	stepCount    int
	drawCount    int // per chain; 0 is the default fit
	omitJacobian bool
}

// trial is the result for one simulated data set.
type trial struct {
	names     []string
	ranks     []float64 // of each true value among the draws, from 0 to 1
	drawCount int       // after thinning
	failed    bool
}

func (c config) runTrial(ctx context.Context, s scenario, rng *rand.Rand) (trial, error) {
	truth := s.drawTruth(rng)
	maximum, err := fit.Maximise(ctx, s.simulate(truth, c.stepCount, rng), s.newSpec(), fit.Options{Seed: 1 + rng.Uint64N(1e9), Draws: c.drawCount, Threads: 1})
	if err == nil && s.hasLags {
		err = fixLagCentre(maximum)
	}
	if err != nil {
		return trial{}, err
	}
	r, err := fit.Sample(ctx, maximum)
	if err != nil {
		return trial{}, err
	}
	var indices []int32
	var names []string
	drawCount := min(len(r.Draws)*len(r.Draws[0]), 400)
	for i, e := range r.Parameters {
		// A dwell time has the rank of A[k,k], and a stationary pi that of the stationary distribution.
		if !e.Fixed && e.Block != "dwell" && (e.Block != "pi" || s.initial == model.Estimated) {
			indices, names = append(indices, int32(i)), append(names, e.Name)
			if e.ESSBulk < float64(drawCount) {
				drawCount = max(int(e.ESSBulk), 1)
			}
		}
	}
	instance := r.Model.NewInstance(truth.flatten(r.Model))
	rates := instance.ParameterValues[slices.IndexFunc(r.Parameters, func(e fit.Estimate) bool { return e.Block == "lambda" }):][:s.states]
	computeQuantities := func() []float64 {
		logLikelihood, _ := instance.LogLikelihood(model.Kernel) // an impossible draw ranks lowest
		return append(numeric.Gather(instance.ParameterValues, indices), rates[s.states-1]-rates[0], logLikelihood)
	}
	trueValues, draws := computeQuantities(), r.ThinDraws(drawCount)
	ranks, totalWeight := make([]float64, len(trueValues)), 0.0
	for _, draw := range draws {
		instance.SetParameters(draw)
		// The coordinates of ordered rates are the logs of their differences, whose product is a factor of the Jacobian.
		weight := 1.0
		for k := 1; c.omitJacobian && k < s.states; k++ {
			weight /= rates[k] - rates[k-1]
		}
		totalWeight += weight
		for q, value := range computeQuantities() {
			ranks[q] += weight * numeric.Indicator(value < trueValues[q])
		}
	}
	// Uniform jitter makes ranks comparable between fits with different numbers of draws.
	for q := range ranks {
		ranks[q] = (ranks[q]*float64(len(draws))/totalWeight + rng.Float64()) / float64(len(draws)+1)
	}
	return trial{append(names, "range of lambda", "log L"), ranks, len(draws), !r.OK()}, nil
}

// runScenarios prints a row for each scenario, and returns errNotUniform if the Bonferroni
// p-value is below significanceLevel. Fits that fail their checks are included.
func (c config) runScenarios(ctx context.Context, w io.Writer, selected []scenario) (failure error) {
	fmt.Fprintf(w, "%d data sets of %d steps for each model, seed %d\n\n", c.SetCount, c.stepCount, c.Seed)
	fmt.Fprintln(w, "| Model | Failed their checks | Fewest draws ranked | Quantities | Smallest p | For | p of log L |\n|---|--:|--:|--:|--:|---|--:|")
	var pValues []float64
	for _, s := range selected {
		trials, err := study.RunTrials(ctx, c.Options, s.name, func(_ int, rng *rand.Rand) (trial, error) { return c.runTrial(ctx, s, rng) })
		if err != nil {
			return err
		}
		p := make([]float64, len(trials[0].names))
		for q := range p {
			p[q] = diagnostics.UniformityPValue(numeric.Map(trials, func(t trial) float64 { return t.ranks[q] }), min(c.SetCount/10, 20))
		}
		failedCount := floats.Sum(numeric.Map(trials, func(t trial) float64 { return numeric.Indicator(t.failed) }))
		minDrawCount := slices.Min(numeric.Map(trials, func(t trial) int { return t.drawCount }))
		fmt.Fprintf(w, "| %s | %.0f | %d | %d | %.2g | %s | %.2g |\n", s, failedCount, minDrawCount, len(p), slices.Min(p), trials[0].names[floats.MinIdx(p)], p[len(p)-1])
		pValues = append(pValues, p...)
	}
	p, status := min(1, slices.Min(pValues)*float64(len(pValues))), "passes"
	if !(p >= significanceLevel) {
		status, failure = "FAILS", errNotUniform
	}
	fmt.Fprintf(w, "\nOver all %d quantities p = %.2g: the study %s at %g%%.\n", len(pValues), p, status, 100*significanceLevel)
	return failure
}
