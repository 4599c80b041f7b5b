// Dwell measures the coverage of the default fit's 95% intervals of the dwell times.
//
//	go run ./bench/dwell -sets 100
//	go run ./bench/dwell -sets 100 -prior 'A ~ dirichlet(1)'
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/bench/internal/study"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/model"
)

// scenario is a Poisson model whose states share a self-transition probability and leave to every other state equally.
type scenario struct {
	kind                  string
	stateCount, stepCount int
	selfTransition        float64
}

const covariateKind = "covariate" // a standard normal covariate multiplies the odds of leaving by exp(u/2)

func (s scenario) String() string {
	return fmt.Sprintf("%s, K = %d, T = %d, A[k,k] = %.3g", s.kind, s.stateCount, s.stepCount, s.selfTransition)
}

var scenarios = []scenario{
	{"persistent", 3, 300, 0.97}, {"persistent", 5, 500, 0.96}, {"persistent", 8, 1000, 0.95},
	{"independent", 3, 300, 1.0 / 3}, {"independent", 5, 500, 1.0 / 5}, {"independent", 8, 1000, 1.0 / 8},
	{covariateKind, 4, 500, 0.96},
}

// simulate spaces the rates about four standard deviations apart. It repeats until every state occurs,
// because otherwise the fitted states cannot be matched to the true ones.
func (s scenario) simulate(rng *rand.Rand) model.Data {
	rates, covariate := make([]float64, s.stateCount), make([]float64, s.stepCount)
	for k := range rates {
		rates[k] = math.Pow(1.5+2*float64(k), 2)
	}
	truth := study.NewUniformHMM(s.selfTransition, rates...)
	if s.kind == covariateKind {
		for t := range covariate {
			covariate[t] = rng.NormFloat64()
		}
		truth.ScaleTransition = func(t, from, to int) float64 { return math.Exp(numeric.Indicator(from != to) * covariate[t] / 2) }
	}
	for {
		counts, states := truth.Simulate(s.stepCount, rng)
		if slices.Sort(states); len(slices.Compact(states)) == s.stateCount {
			data := model.Series(counts)
			data.Columns = append(data.Columns, model.Column{Name: "u", Values: covariate})
			return data
		}
	}
}

// trial is the result for one simulated data set. Coverage is the proportion of its intervals that contain the truth.
type trial struct {
	dwellCoverage, exitCoverage, ok, priorSensitive, gradientCount float64
	ratios                                                         []float64 // of each median dwell time to the truth
}

func (s scenario) runTrial(ctx context.Context, priors []string, rng *rand.Rand) (t trial, err error) {
	data, k := s.simulate(rng), float64(s.stateCount)
	spec := model.Spec{States: s.stateCount, Columns: []model.Observed{{Name: data.Columns[0].Name, Family: "poisson"}}, Priors: priors}
	if s.kind == covariateKind {
		spec.TransitionOn = []string{"u"}
	}
	r, err := fit.Run(ctx, data, spec, fit.Options{Seed: 1 + rng.Uint64N(1e9), Threads: 1})
	if err != nil {
		return t, err
	}
	for _, e := range r.Parameters {
		covers := func(x float64) float64 { return numeric.Indicator(e.Lower <= x && x <= e.Upper) }
		if e.Block == "dwell" {
			t.dwellCoverage += covers(1/(1-s.selfTransition)) / k
			t.ratios = append(t.ratios, e.Median*(1-s.selfTransition))
		} else if e.Block == "A" && e.State != e.To {
			t.exitCoverage += covers((1-s.selfTransition)/(k-1)) / (k * (k - 1))
		}
	}
	t.ok, t.priorSensitive, t.gradientCount = numeric.Indicator(r.OK()), numeric.Indicator(r.Has(fit.PriorSensitive)), float64(r.GradientCount)
	return t, nil
}

func main() { study.Main("dwell", run) }

func run(ctx context.Context, arguments []string, w io.Writer) error {
	var options study.Options
	var priors []string
	flags := flag.NewFlagSet("dwell", flag.ExitOnError)
	flags.Func("prior", "a prior statement; may repeat", func(statement string) error { priors = append(priors, statement); return nil })
	selected, err := study.ParseFlags(flags, arguments, &options, scenarios)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "%d data sets for each model, seed %d; fits that fail their checks are kept\n\n", options.SetCount, options.Seed)
	fmt.Fprintln(w, "| Model | `dwell` covered | Median / truth | `A[i,j]` covered | ok | `prior_sensitive` | Median gradients |\n|---|--:|--:|--:|--:|--:|--:|")
	for _, s := range selected {
		trials, err := study.RunTrials(ctx, options, s.String(), func(_ int, rng *rand.Rand) (trial, error) { return s.runTrial(ctx, priors, rng) })
		if err != nil {
			return err
		}
		computeMean := func(field func(trial) float64) float64 {
			return floats.Sum(numeric.Map(trials, field)) / float64(len(trials))
		}
		fmt.Fprintf(w, "| %s | %.3f | %.2f | %.3f | %.2f | %.2f | %.0f |\n", s, computeMean(func(t trial) float64 { return t.dwellCoverage }),
			study.ComputeMedian(slices.Concat(numeric.Map(trials, func(t trial) []float64 { return t.ratios })...)),
			computeMean(func(t trial) float64 { return t.exitCoverage }), computeMean(func(t trial) float64 { return t.ok }),
			computeMean(func(t trial) float64 { return t.priorSensitive }), study.ComputeMedian(numeric.Map(trials, func(t trial) float64 { return t.gradientCount })))
	}
	return nil
}
