package fit

import (
	"cmp"
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/model"
)

const (
	// minWeightEfficiency is the lowest effective size of a chain's importance weights, as a proportion of their number.
	minWeightEfficiency = 0.5
	// metricDrawCount is the number of an earlier chain's draws from which its metric is estimated.
	metricDrawCount = 200
)

// errUnevenWeights means that the earlier posterior is too far from the new one to be reweighted.
var errUnevenWeights = errors.New("the importance weights are too uneven")

// resampleChains sets the chains of r to drawCount draws each, by one resample-move step of sequential Monte Carlo from
// chains, which sample the posterior of earlier. Each chain keeps its order, so that R-hat and the effective sample
// size measure both the earlier chain's autocorrelation and the duplicates of resampling. stepScale multiplies its step size.
func (r *Result) resampleChains(ctx context.Context, earlier *model.Model, chains []Chain, drawCount int, stepScale float64) error {
	runners, errs := make([]*chainRunner, r.Options.Chains), make([]error, r.Options.Chains)
	advance := r.Options.StartStage("sampling", len(runners)*drawCount)
	err := parallel.For(ctx, r.Options.Threads, len(runners), func(c int) {
		if runners[c], errs[c] = r.newChainRunner(ctx, c, false); errs[c] == nil {
			stepSize := stepScale * chains[c].Info[len(chains[c].Info)-1].StepSize
			errs[c] = runners[c].resampleAndMove(ctx, earlier.NewPosterior(r.Options.Engine), chains[c].Draws, drawCount, stepSize, advance)
		}
	})
	if err = cmp.Or(ctx.Err(), err, cmp.Or(errs...)); err != nil {
		return err
	}
	r.Chains, r.Warmup = numeric.Map(runners, func(runner *chainRunner) Chain { return runner.output }), 0
	for _, runner := range runners {
		r.GradientCount += runner.discardedGradientCount + runner.chain.GradientCount()
	}
	return nil
}

// resampleAndMove thins draws to drawCount, resamples them by the ratio of the runner's density to earlier,
// and applies one transition to each, with stepSize and a metric that is estimated from them.
func (runner *chainRunner) resampleAndMove(ctx context.Context, earlier *model.Evaluator, draws [][]float64, drawCount int, stepSize float64, advance func(int)) (err error) {
	positions := numeric.Map(thinEvenly(draws, drawCount), func(draw []float64) []float64 { return earlier.Unconstrain(draw, 1e-300) })
	gradient := make([]float64, earlier.Dim())
	logWeights := numeric.Map(positions, func(x []float64) float64 {
		if ctx.Err() == nil {
			if logRatio := runner.evaluator.LogDensity(x, gradient) - earlier.LogDensity(x, gradient); numeric.IsFinite(logRatio) {
				return logRatio
			}
		}
		return math.Inf(-1)
	})
	runner.discardedGradientCount = 2 * drawCount
	logTotal := floats.LogSumExp(logWeights)
	weights := numeric.Map(logWeights, func(logWeight float64) float64 { return math.Exp(logWeight - logTotal) })
	if !(1/floats.Dot(weights, weights) >= minWeightEfficiency*float64(drawCount)) {
		return errUnevenWeights
	}
	positions = resampleSystematically(positions, weights, runner.rng.Float64())
	if runner.chain, err = runner.warmup.Resume(thinEvenly(positions, metricDrawCount), stepSize); err != nil {
		return err
	}
	runner.warmup = nil
	for _, x := range positions {
		if err := cmp.Or(ctx.Err(), runner.chain.SetPosition(x)); err != nil {
			return err
		}
		advance(runner.runIterations(ctx, 1, drawCount))
	}
	return nil
}

// thinEvenly returns at most count of draws, evenly spaced.
func thinEvenly(draws [][]float64, count int) [][]float64 {
	return (&Result{Draws: [][][]float64{draws}}).ThinDraws(count)
}

// resampleSystematically returns as many points as there are, in their order, each repeated in proportion to its weight.
// weights sum to 1, and offset is uniform on [0, 1).
func resampleSystematically(points [][]float64, weights []float64, offset float64) [][]float64 {
	resampled, index, cumulative := make([][]float64, len(points)), 0, weights[0]
	for i := range resampled {
		for cumulative <= (float64(i)+offset)/float64(len(points)) && index+1 < len(points) {
			index++
			cumulative += weights[index]
		}
		resampled[i] = points[index]
	}
	return resampled
}
