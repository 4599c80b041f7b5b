// Coverage measures the coverage and width of each kind of 95% interval.
//
//	go run ./bench/coverage
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/bench/internal/study"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/model"
)

// scenario is a stationary two-state Poisson model and a series length.
type scenario struct {
	name       string
	stepCount  int
	trueValues [4]float64 // of parameterNames
}

func (s scenario) String() string { return s.name }

var (
	parameterNames = []string{"lambda[1]", "lambda[2]", "A[1,2]", "A[2,1]"}
	scenarios      = []scenario{
		{"two regimes, T = 50", 50, [4]float64{1, 6, 0.1, 0.2}},
		{"two regimes, T = 200", 200, [4]float64{1, 6, 0.1, 0.2}},
		{"two regimes, T = 2,000", 2000, [4]float64{1, 6, 0.1, 0.2}},
		{"rare state, T = 200", 200, [4]float64{1, 6, 0.01, 0.3}},
	}
)

// trial is the result for one simulated data set.
type trial struct {
	intervals                [4][4]analysis.Interval // by parameter, then Wald, profile, bootstrap, posterior
	failedFits, failedRefits int
}

func (s scenario) runTrial(ctx context.Context, replicateCount int, rng *rand.Rand) (t trial, err error) {
	a12, a21 := s.trueValues[2], s.trueValues[3]
	counts, _ := study.PoissonHMM{Initial: []float64{a21, a12}, Rates: s.trueValues[:2], Transitions: [][]float64{{1 - a12, a12}, {a21, 1 - a21}}}.Simulate(s.stepCount, rng)
	r, err := fit.Run(ctx, model.Series(counts), model.Spec{States: 2, Family: "poisson"}, fit.Options{Seed: 1 + rng.Uint64N(1e9), Threads: 1})
	if err != nil {
		return t, err
	}
	comparison, err := analysis.Compare(ctx, r, analysis.IntervalOptions{Bootstrap: replicateCount})
	if err != nil {
		return t, err
	}
	for i, p := range comparison.Parameters {
		if n := slices.Index(parameterNames, p.Name); n >= 0 {
			t.intervals[n] = [4]analysis.Interval{p.Wald, p.Profile, p.Bootstrap, comparison.Posterior[i]}
		}
	}
	t.failedFits, t.failedRefits = int(numeric.Indicator(!r.OK())), comparison.Failed
	return t, nil
}

// formatCoverage formats the coverage of trueValue and the median width. A missing interval does not cover, and has no width.
func formatCoverage(intervals []analysis.Interval, trueValue float64) string {
	widths := slices.DeleteFunc(numeric.Map(intervals, analysis.Interval.Width), math.IsNaN)
	if len(widths) == 0 {
		return "none"
	}
	slices.Sort(widths)
	n := float64(len(intervals))
	coverage := float64(len(slices.DeleteFunc(slices.Clone(intervals), func(l analysis.Interval) bool { return !l.Contains(trueValue) }))) / n
	text := fmt.Sprintf("%.1f ± %.1f (%.2g)", 100*coverage, 100*math.Sqrt(coverage*(1-coverage)/n), widths[len(widths)/2])
	if missingCount := len(intervals) - len(widths); missingCount > 0 {
		text += fmt.Sprintf(", %d none", missingCount)
	}
	return text
}

func main() { study.Main("coverage", run) }

func run(ctx context.Context, arguments []string, w io.Writer) error {
	var options study.Options
	flags := flag.NewFlagSet("coverage", flag.ExitOnError)
	replicateCount := flags.Int("bootstrap", 199, "refits for each data set")
	selected, err := study.ParseFlags(flags, arguments, &options, scenarios)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "Per cent covered ± its Monte Carlo error (median width); %d data sets, %d refits each, seed %d\n\n", options.SetCount, *replicateCount, options.Seed)
	fmt.Fprintln(w, "| Model | Parameter | Wald | Profile | Bootstrap | Posterior |\n|---|---|---|---|---|---|")
	var notes []string
	for _, s := range selected {
		trials, err := study.RunTrials(ctx, options, s.name, func(_ int, rng *rand.Rand) (trial, error) { return s.runTrial(ctx, *replicateCount, rng) })
		if err != nil {
			return err
		}
		label, failedFits, failedRefits := s.name, 0, 0
		for n, name := range parameterNames {
			fmt.Fprintf(w, "| %s | `%s` |", label, name)
			for kind := range trials[0].intervals[n] {
				fmt.Fprintf(w, " %s |", formatCoverage(numeric.Map(trials, func(t trial) analysis.Interval { return t.intervals[n][kind] }), s.trueValues[n]))
			}
			fmt.Fprintln(w)
			label = ""
		}
		for _, t := range trials {
			failedFits, failedRefits = failedFits+t.failedFits, failedRefits+t.failedRefits
		}
		notes = append(notes, fmt.Sprintf("%s: %d fits failed their checks and are kept; %d refits failed.", s, failedFits, failedRefits))
	}
	fmt.Fprintf(w, "\n%s\n", strings.Join(notes, "\n"))
	return nil
}
