package analysis

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/parallel"
)

// Limits on sampled paths.
const (
	MaxPaths     = 1_000_000
	MaxPathSteps = 1_000_000_000 // over all paths
)

const (
	maxChangePathCount, minChangePathCount = 4000, 100
	changeBudget                           = 12_000_000 // paths times steps times states
)

// Paths samples n paths of 0-based states given the data, cycling through the parameter draws.
// visit must not retain path. If it returns an error, Paths stops and returns that error.
func Paths(ctx context.Context, r *fit.Result, n int, visit func(i int, path []uint8) error) error {
	if err := checkResult(r); err != nil {
		return err
	}
	if maxCount := min(MaxPaths, MaxPathSteps/r.Model.Data().StepCount()); n < 1 || n > maxCount {
		return fmt.Errorf("cannot sample %d paths; use 1 to %d for these data", n, maxCount)
	}
	if visit == nil {
		return errors.New("visit is nil; pass a function that receives each path")
	}
	samplePath := newPathSampler(r, r.ThinDraws(n))
	for i := 0; i < n && ctx.Err() == nil; i++ {
		if err := visit(i, samplePath(i)); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// newPathSampler returns a function that samples path i into a reused buffer.
func newPathSampler(r *fit.Result, draws [][]float64) func(i int) []uint8 {
	instance, path := r.Model.NewInstance(draws[0]), make([]uint8, r.Model.Data().StepCount())
	return func(i int) []uint8 {
		if len(draws) > 1 {
			instance.SetParameters(draws[i%len(draws)])
		}
		instance.SamplePath(path, parallel.NewRandom(r.Options.Seed, "path", i))
		return path
	}
}

// Change is the time at which a sequence first enters a state. Sequence and State are 0-based.
type Change struct {
	Sequence, State int
	// Probability is the probability that the sequence enters the state.
	Probability float64
	// Lower, Median and Upper are quantiles on the data's time axis, conditional on entry.
	// They are NaN if no sampled path enters the state.
	Lower, Median, Upper float64
}

// Changes returns the first entry time for each sequence and state, with an interval at the fit's level.
// It samples 100 to 4,000 paths, depending on the length of the series, and returns their number.
func Changes(ctx context.Context, r *fit.Result) (changes []Change, pathCount int, err error) {
	if err := checkResult(r); err != nil {
		return nil, 0, err
	}
	data, k := r.Model.Data(), r.Model.States()
	pathCount = min(max(changeBudget/(data.StepCount()*k), minChangePathCount), maxChangePathCount)
	entries := slices.Repeat([]int32{-1}, len(data.Ends)*k*pathCount) // [(s*K+k)*paths+i]: the step, or -1
	draws, advance := r.ThinDraws(pathCount), r.Options.StartStage("paths", pathCount)
	if err := parallel.ForChunks(ctx, limitPathThreads(r), pathCount, func(int) func(int) {
		samplePath := newPathSampler(r, draws)
		return func(i int) {
			path := samplePath(i)
			for s := range data.Ends {
				begin, end := data.SequenceRange(s)
				for t := end - 1; t >= begin; t-- {
					entries[(s*k+int(path[t]))*pathCount+i] = int32(t)
				}
			}
			advance(1)
		}
	}); err != nil {
		return nil, 0, err
	}
	for steps := range slices.Chunk(entries, pathCount) {
		steps = slices.DeleteFunc(steps, func(t int32) bool { return t < 0 })
		slices.Sort(steps)
		quantile := func(p float64) float64 {
			if len(steps) == 0 {
				return math.NaN()
			}
			return data.TimeAt(int(steps[max(int(math.Ceil(p*float64(len(steps))))-1, 0)]))
		}
		tail := (1 - r.Options.Level) / 2
		changes = append(changes, Change{len(changes) / k, len(changes) % k, float64(len(steps)) / float64(pathCount), quantile(tail), quantile(0.5), quantile(1 - tail)})
	}
	return changes, pathCount, nil
}

// limitPathThreads bounds the thread count for path sampling, in which each thread stores K values per step.
func limitPathThreads(r *fit.Result) int {
	return min(r.Options.Threads, max(4*maxStoredProbabilities/(r.Model.Data().StepCount()*r.Model.States()), 1))
}
