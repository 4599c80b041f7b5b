// Answers measures the error rates of hmmc's results on simulated data.
//
//	go run ./bench/answers calibration   forecasts and state probabilities, under a fixed prior
//	go run ./bench/answers select        how often the true number of states is recommended
//	go run ./bench/answers alarms        how often a correctly specified model gets poor_fit
//
// It exits with status 1 if a result exceeds its threshold.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/bench/internal/study"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/model"
)

func main() { study.Main("answers", run) }

func run(ctx context.Context, arguments []string, w io.Writer) error {
	flags := flag.NewFlagSet("answers", flag.ExitOnError)
	setCount := flags.Int("sets", 0, "data sets in each row (default 500 for calibration, otherwise 100)")
	_ = flags.Parse(arguments) // it exits on an error
	if flags.NArg() == 1 && *setCount >= 0 {
		switch flags.Arg(0) {
		case "calibration":
			return runCalibration(ctx, w, cmp.Or(*setCount, 500), 0)
		case "select":
			return measureErrorRates(ctx, w, cmp.Or(*setCount, 100), 200, "another recommendation", isMisselected)
		case "alarms":
			return errors.Join(measureErrorRates(ctx, w, cmp.Or(*setCount, 100), 200, "poor_fit", hasPoorFit),
				measureErrorRates(ctx, w, cmp.Or(*setCount, 100), 20_000, "poor_fit", hasPoorFit))
		}
	}
	return errors.New("usage: answers [-sets N] calibration|select|alarms")
}

// errorTest reports whether the analysis of data, which have stateCount true states, makes an error.
type errorTest func(ctx context.Context, data model.Data, stateCount int, seed uint64) (bool, error)

// measureErrorRates prints the number of errors for each true model, and fails if it exceeds 5% of setCount.
func measureErrorRates(ctx context.Context, w io.Writer, setCount, stepCount int, label string, isError errorTest) (failure error) {
	for _, rates := range [][]float64{{1, 6}, {2, 8, 20}} {
		name := fmt.Sprintf("rates %v, T = %d", rates, stepCount)
		outcomes, err := study.RunTrials(ctx, study.Options{SetCount: setCount, Seed: 1}, name, func(i int, rng *rand.Rand) (bool, error) {
			counts, _ := study.NewPersistentHMM(rates...).Simulate(stepCount, rng)
			return isError(ctx, model.Series(counts), len(rates), uint64(i+1))
		})
		if err != nil {
			return errors.Join(failure, err)
		}
		errorCount := int(floats.Sum(numeric.Map(outcomes, numeric.Indicator)))
		if fmt.Fprintf(w, "%s: %s in %d of %d\n", name, label, errorCount, setCount); 20*errorCount > setCount {
			failure = errors.Join(failure, fmt.Errorf("%s: the error rate exceeds 5%%", name))
		}
	}
	return failure
}

func isMisselected(ctx context.Context, data model.Data, stateCount int, seed uint64) (bool, error) {
	options := fit.Options{Seed: seed, Threads: 1, Chains: 1, Warmup: 20, Draws: 20} // the recommendation does not depend on the draws
	selection, err := analysis.Select(ctx, data, model.Spec{}, []int{1, 2, 3, 4, 5}, options)
	return err == nil && selection.Recommended != stateCount, err
}

func hasPoorFit(ctx context.Context, data model.Data, stateCount int, seed uint64) (bool, error) {
	options := fit.Options{Seed: seed, Threads: 1, Draws: 100} // the checks use 100 draws in total
	r, err := fit.Run(ctx, data, model.Spec{States: stateCount, Family: "poisson"}, options)
	return err == nil && r.Has(fit.PoorFit), err
}
