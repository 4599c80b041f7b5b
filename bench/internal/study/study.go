package study

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/parallel"
)

// Main calls run with the process's arguments and a context that SIGINT cancels. It exits with status 1 on an error.
func Main(name string, run func(ctx context.Context, arguments []string, w io.Writer) error) {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	if stop(); err != nil {
		log.Fatalf("%s: %v", name, err)
	}
}

// Options are the size and seed of a study.
type Options struct {
	SetCount int
	Seed     uint64
}

// ParseFlags adds -sets, -seed and -only to flags, parses arguments, and returns the scenarios that -only selects.
func ParseFlags[S fmt.Stringer](flags *flag.FlagSet, arguments []string, options *Options, scenarios []S) ([]S, error) {
	flags.IntVar(&options.SetCount, "sets", 1000, "data sets for each model")
	flags.Uint64Var(&options.Seed, "seed", 1, "seed of the study")
	filter := flags.String("only", "", "run only the models whose names contain this")
	if err := flags.Parse(arguments); err != nil {
		return nil, err
	}
	selected := slices.DeleteFunc(slices.Clone(scenarios), func(s S) bool { return !strings.Contains(s.String(), *filter) })
	if options.SetCount < 1 || len(selected) == 0 {
		return nil, fmt.Errorf("-sets %d and -only %q select no data set", options.SetCount, *filter)
	}
	return selected, nil
}

// RunTrials calls runTrial concurrently for each data set, with the random stream of the seed, name and index.
func RunTrials[T any](ctx context.Context, options Options, name string, runTrial func(index int, rng *rand.Rand) (T, error)) ([]T, error) {
	results, errs := make([]T, options.SetCount), make([]error, options.SetCount)
	err := parallel.For(ctx, 0, options.SetCount, func(i int) { results[i], errs[i] = runTrial(i, parallel.NewRandom(options.Seed, name, i)) })
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return nil, fmt.Errorf("%s, data set %d: %w", name, i, errs[i])
	}
	return results, err
}

// ComputeMedian returns the upper median of values.
func ComputeMedian(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
