package analysis

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/model"
)

// LargestKHat is the upper bound of [LOO.KHatThreshold].
const LargestKHat = 0.7

const (
	looBudget                     = 3_000_000 // draws times steps
	looStepCount, looWindowLength = 10_000, 250
	maxLOODraws                   = 4000
	// k-hat ignores the scale of the tail, so it is discarded if every weight is below this multiple of the mean.
	uniformWeightRatio = 1.25
)

// LOO is leave-one-out cross-validation, by Pareto-smoothed importance sampling.
type LOO struct {
	// ELPD is the sum over observed steps of the log density of each given all others, and Error its standard error.
	ELPD, Error float64
	// KHat is the largest Pareto shape, or -Inf if the weights are nearly constant. UnreliableCount is the number of steps above KHatThreshold.
	KHat            float64
	UnreliableCount int
	// KHatThreshold is min(1 - 1/log10(S), 0.7) for the S draws in use. Above it, a step's density is unreliable.
	KHatThreshold float64
	// Pointwise and KHats hold the values by step: NaN at a step with no term in the likelihood, and in KHats at a step outside the subsample.
	Pointwise, KHats []float64
}

// LeaveOneOut estimates the predictive density of each step given the others. Above 10,000 steps it evaluates
// every density at the posterior mode, and corrects their sum by importance sampling on windows of 10,000
// steps in total: a difference estimator, whose error is small relative to the standard error.
// With lags, each density is given the earlier steps only, so it is comparable only between models that condition alike.
func LeaveOneOut(ctx context.Context, r *fit.Result) (LOO, error) {
	if err := checkPosterior(r); err != nil {
		return LOO{}, err
	}
	m, windows := r.Model, selectLOOWindows(r.Model)
	loo := LOO{Pointwise: computePointwise(m, r.PosteriorMode()), KHats: slices.Repeat([]float64{math.NaN()}, m.Data().StepCount()), KHat: math.Inf(-1)}
	subset := m.Subset(windows)
	draws := r.ThinDraws(min(looBudget/subset.Data().StepCount(), maxLOODraws))
	loo.KHatThreshold = min(1-1/math.Log10(float64(len(draws))), LargestKHat)
	smoothed, kHats, err := computeSmoothedLOO(ctx, r, subset, draws)
	if err != nil {
		return LOO{}, err
	}
	atMode, i, sampledCount, totalCorrection := computePointwise(subset, r.PosteriorMode()), 0, 0.0, 0.0
	for _, w := range windows {
		for t := w.Begin; t < w.End; t, i = t+1, i+1 {
			if math.IsNaN(atMode[i]) {
				continue
			}
			loo.Pointwise[t] += smoothed[i] - atMode[i]
			sampledCount, totalCorrection = sampledCount+1, totalCorrection+smoothed[i]-atMode[i]
			if loo.KHats[t], loo.KHat = kHats[i], max(loo.KHat, kHats[i]); kHats[i] > loo.KHatThreshold {
				loo.UnreliableCount++
			}
		}
	}
	for t, kHat := range loo.KHats {
		if math.IsNaN(kHat) {
			loo.Pointwise[t] += totalCorrection / max(sampledCount, 1)
		}
	}
	loo.ELPD, loo.Error = sumPointwise(loo.Pointwise)
	return loo, nil
}

// sumPointwise returns the sum of the values that are not NaN, and its standard error.
func sumPointwise(pointwise []float64) (total, standardError float64) {
	observed := slices.DeleteFunc(slices.Clone(pointwise), math.IsNaN)
	return floats.Sum(observed), math.Sqrt(float64(len(observed)) * stat.Variance(observed, nil))
}

// computePointwise returns each step's log density given the others, at fixed parameters, or NaN if it has no term.
func computePointwise(m *model.Model, values []float64) []float64 {
	logDensities := make([]float64, m.Data().StepCount())
	m.NewInstance(values).ComputePointwiseDensities(logDensities)
	return logDensities
}

// selectLOOWindows returns the windows on which the draws are reweighted.
func selectLOOWindows(m *model.Model) []model.Window {
	if m.HasStructuralZero() {
		return m.SelectWindows(model.WindowRequest{StepCount: looStepCount, Length: looStepCount, Prefixes: true})
	}
	return m.SelectWindows(model.WindowRequest{StepCount: looStepCount, Length: looWindowLength})
}

// computeSmoothedLOO reweights the draws by 1/p(y[t] given the other steps), for each step of subset.
func computeSmoothedLOO(ctx context.Context, r *fit.Result, subset *model.Model, draws [][]float64) (pointwise, kHats []float64, err error) {
	steps := subset.Data().StepCount()
	logDensities := make([]float64, len(draws)*steps)
	advance := r.Options.StartStage("leave-one-out", len(draws))
	if err := parallel.ForChunks(ctx, r.Options.Threads, len(draws), func(int) func(int) {
		instance := subset.NewInstance(draws[0])
		return func(d int) {
			instance.SetParameters(draws[d])
			instance.ComputePointwiseDensities(logDensities[d*steps:][:steps])
			advance(1)
		}
	}); err != nil {
		return nil, nil, err
	}
	pointwise, kHats = make([]float64, steps), make([]float64, steps)
	return pointwise, kHats, parallel.ForChunks(ctx, r.Options.Threads, steps, func(int) func(int) {
		var smoother diagnostics.ParetoSmoother
		weights := make([]float64, len(draws))
		return func(t int) {
			if math.IsNaN(logDensities[t]) {
				pointwise[t], kHats[t] = math.NaN(), math.NaN()
				return
			}
			for d := range weights {
				weights[d] = -logDensities[d*steps+t]
			}
			if kHats[t] = smoother.Smooth(weights); floats.Max(weights) < math.Log(uniformWeightRatio/float64(len(draws))) {
				kHats[t] = math.Inf(-1)
			}
			for d := range weights {
				weights[d] += logDensities[d*steps+t]
			}
			pointwise[t] = floats.LogSumExp(weights)
		}
	})
}
