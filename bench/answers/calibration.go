package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/bench/internal/study"
	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/model"
)

const stepCount, horizon, binCount = 50, 4, 10

// bin sums the predicted probabilities and the indicators of state 2 over steps with similar predictions.
type bin struct{ stepCount, predicted, observed float64 }

// calibrationTrial holds one fit's probability integral transforms and reliability bins.
type calibrationTrial struct {
	pit         [horizon]float64
	reliability [binCount]bin
	ok          bool
}

func runCalibrationTrial(ctx context.Context, rng *rand.Rand, options fit.Options) (trial calibrationTrial, err error) {
	drawSimplex := func() []float64 { u := rng.Float64(); return []float64{u, 1 - u} }
	prior := distuv.Gamma{Alpha: 2, Beta: 0.2, Src: rng}
	truth := study.PoissonHMM{Initial: drawSimplex(), Rates: []float64{prior.Rand(), prior.Rand()}, Transitions: [][]float64{drawSimplex(), drawSimplex()}}
	slices.Sort(truth.Rates)
	y, states := truth.Simulate(stepCount+horizon, rng)
	r, err := fit.Run(ctx, model.Series(y[:stepCount]), model.Spec{States: 2, Family: "poisson", Priors: []string{"lambda ~ gamma(2, 0.2)"}}, options)
	if err != nil {
		return trial, err
	}
	forecast, err := analysis.Forecast(ctx, r, analysis.Horizon{Steps: horizon})
	if err != nil {
		return trial, err
	}
	for h, next := range y[stepCount:] {
		below := forecast.CDF(h, 0, next-1)
		trial.pit[h] = below + rng.Float64()*(forecast.CDF(h, 0, next)-below)
	}
	decoding, err := analysis.Decode(ctx, r)
	if err != nil {
		return trial, err
	}
	for t, state := range states[:stepCount] {
		p := decoding.Smoothed(t, 1)
		b := &trial.reliability[min(int(p*binCount), binCount-1)]
		b.stepCount, b.predicted, b.observed = b.stepCount+1, b.predicted+p, b.observed+float64(state)
	}
	trial.ok = r.OK()
	return trial, nil
}

// runCalibration fits with drawCount draws per chain, or the default if it is 0. The true
// parameters are drawn from the prior of the fit, so the posterior is exactly calibrated.
func runCalibration(ctx context.Context, w io.Writer, setCount, drawCount int) error {
	trials, err := study.RunTrials(ctx, study.Options{SetCount: setCount, Seed: 1}, "calibration", func(i int, rng *rand.Rand) (calibrationTrial, error) {
		return runCalibrationTrial(ctx, rng, fit.Options{Seed: uint64(i + 1), Threads: 1, Draws: drawCount})
	})
	if err != nil {
		return err
	}
	return checkCalibration(w, trials)
}

func checkCalibration(w io.Writer, trials []calibrationTrial) (err error) {
	failed := slices.DeleteFunc(slices.Clone(trials), func(trial calibrationTrial) bool { return trial.ok })
	fmt.Fprintf(w, "%d series; the %d whose fits failed their checks are kept\n\nsteps ahead  uniformity p  central 95%%\n", len(trials), len(failed))
	for h := range horizon {
		pits := numeric.Map(trials, func(trial calibrationTrial) float64 { return trial.pit[h] })
		coverage := stat.Mean(numeric.Map(pits, func(u float64) float64 { return numeric.Indicator(math.Abs(u-0.5) < 0.475) }), nil)
		p := diagnostics.UniformityPValue(pits, binCount)
		if fmt.Fprintf(w, "%11d  %12.2f  %11.3f\n", h+1, p, coverage); !(p > 0.001) {
			err = errors.Join(err, fmt.Errorf("forecasts %d steps ahead are not calibrated", h+1))
		}
	}
	fmt.Fprintln(w, "\n steps  predicted  observed  standard error")
	for i := range binCount {
		var total bin
		variance := 0.0 // between series, because the errors within one are correlated
		for _, trial := range trials {
			b := trial.reliability[i]
			total = bin{total.stepCount + b.stepCount, total.predicted + b.predicted, total.observed + b.observed}
			variance += (b.observed - b.predicted) * (b.observed - b.predicted)
		}
		fmt.Fprintf(w, "%6.0f  %9.3f  %8.3f  %14.3f\n", total.stepCount, total.predicted/total.stepCount, total.observed/total.stepCount, math.Sqrt(variance)/total.stepCount)
		if math.Abs(total.observed-total.predicted) > 3.5*math.Sqrt(variance) {
			err = errors.Join(err, fmt.Errorf("state probabilities from %v are not calibrated", float64(i)/binCount))
		}
	}
	return err
}
