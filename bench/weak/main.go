// Weak measures how often the default fit of a weakly identified model passes its checks, and its CPU time.
// It runs an hmmc executable, so that two builds can be compared on the same data sets.
//
//	go build ./cmd/hmmc && go run ./bench/weak -sets 100 -binary ./hmmc
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/bench/internal/study"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// scenario is a persistent true model and the number of states to fit. A normal family has standard deviation 1.
type scenario struct {
	family                string
	means                 []float64
	stateCount, stepCount int
}

func (s scenario) String() string {
	return fmt.Sprintf("%s %v, K = %d, T = %d", s.family, s.means, s.stateCount, s.stepCount)
}

var scenarios = []scenario{
	{"poisson", []float64{2, 4, 7}, 3, 150},
	{"poisson", []float64{4}, 2, 300},
	{"poisson", []float64{1, 6}, 3, 300},
	{"poisson", []float64{1, 6}, 3, 1000},
	{"poisson", []float64{2, 8, 20}, 4, 300},
	{"normal", []float64{1, 5}, 3, 300},
}

func (s scenario) simulateCSV(rng *rand.Rand) []byte {
	values, states := study.NewPersistentHMM(s.means...).Simulate(s.stepCount, rng)
	text := []byte("y\n")
	for t, y := range values {
		if s.family == "normal" {
			y = s.means[states[t]] + rng.NormFloat64()
		}
		text = fmt.Appendln(text, y)
	}
	return text
}

// trial is the result for one simulated data set.
type trial struct{ ok, surplus, seconds float64 }

func (s scenario) runTrial(ctx context.Context, binary string, extraArguments []string, rng *rand.Rand) (t trial, err error) {
	directory, err := os.MkdirTemp("", "hmmc-weak")
	if err != nil {
		return t, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(directory)) }()
	dataPath := filepath.Join(directory, "data.csv")
	if err := os.WriteFile(dataPath, s.simulateCSV(rng), 0o600); err != nil {
		return t, err
	}
	command := exec.CommandContext(ctx, binary, append([]string{"fit", dataPath, "--family", s.family, "--states", fmt.Sprint(s.stateCount),
		"--seed", fmt.Sprint(1 + rng.Uint64N(1e9)), "--threads", "1", "--json", "--no-report", "--out", filepath.Join(directory, "run")}, extraArguments...)...)
	output, exitErr := command.Output() // a fit that fails its checks has a non-zero status, and still prints its document
	var document struct {
		OK       *bool
		Findings []finding
	}
	if err := json.Unmarshal(output, &document); err != nil || document.OK == nil {
		return t, errors.Join(fmt.Errorf("%s printed no fit document", binary), exitErr, err)
	}
	return trial{numeric.Indicator(*document.OK), numeric.Indicator(slices.Contains(document.Findings, finding{fit.SurplusState})),
		(command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()}, nil
}

type finding struct{ Kind fit.Kind }

func main() { study.Main("weak", run) }

func run(ctx context.Context, arguments []string, w io.Writer) error {
	var options study.Options
	flags := flag.NewFlagSet("weak", flag.ExitOnError)
	binary := flags.String("binary", "hmmc", "the executable; arguments after -- are passed to its fit command")
	selected, err := study.ParseFlags(flags, arguments, &options, scenarios)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "%d data sets for each model, seed %d\n\n", options.SetCount, options.Seed)
	fmt.Fprintln(w, "| Model | ok | `surplus_state` | Median CPU seconds | Largest |\n|---|--:|--:|--:|--:|")
	for _, s := range selected {
		trials, err := study.RunTrials(ctx, options, s.String(), func(_ int, rng *rand.Rand) (trial, error) { return s.runTrial(ctx, *binary, flags.Args(), rng) })
		if err != nil {
			return err
		}
		seconds := numeric.Map(trials, func(t trial) float64 { return t.seconds })
		fmt.Fprintf(w, "| %s | %.0f | %.0f | %.2f | %.2f |\n", s, floats.Sum(numeric.Map(trials, func(t trial) float64 { return t.ok })),
			floats.Sum(numeric.Map(trials, func(t trial) float64 { return t.surplus })), study.ComputeMedian(seconds), slices.Max(seconds))
	}
	return nil
}
