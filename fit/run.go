package fit

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/model"
	"github.com/hmmc-dev/hmmc/sampler"
)

const defaultWarmup = 120

// Run fits a model and checks the fit. If ctx is cancelled during sampling, it returns
// ctx's error with a Result that holds the draws so far and is marked Interrupted.
func Run(ctx context.Context, data model.Data, spec model.Spec, options Options) (*Result, error) {
	maximum, err := Maximise(ctx, data, spec, options)
	if err != nil {
		return nil, err
	}
	return Sample(ctx, maximum)
}

// Sample is the stage of [Run] that follows [Maximise]: [SampleFrom] the optima of the likelihood.
func Sample(ctx context.Context, maximum *Maximum) (*Result, error) {
	return SampleFrom(ctx, maximum, maximum.NewInitialisation())
}

// SampleFrom samples the posterior from the modes that initialisation leads to, and checks the draws.
// maximum supplies the model, the options and the reported MLE.
func SampleFrom(ctx context.Context, maximum *Maximum, initialisation Initialisation) (*Result, error) {
	m, options := maximum.Model, maximum.Options
	drawCount := cmp.Or(options.Draws, maximum.chooseInitialDraws())
	if err := options.checkMemory(m, drawCount); err != nil {
		return nil, err
	}
	posterior := m.NewPosterior(model.Tape)
	if posterior.Dim() == 0 {
		return nil, errors.New("the fixed values leave nothing to sample; score, decode and forecast accept known parameters without a fit")
	}
	modes, err := findModes(ctx, m, initialisation.Points, options)
	if err != nil {
		return nil, err
	}
	r := &Result{Maximum: maximum, laplace: modes}
	r.ModeLocations = numeric.Map(modes, func(mode sampler.Mode) []float64 { return posterior.Constrain(mode.Mean()) })
	plan := &samplingPlan{drawCount: drawCount}
	if err = plan.startChains(ctx, r); err != nil {
		return nil, err
	}
	for isExtended := true; isExtended && err == nil; {
		r.sampleChains(ctx, plan.runners, plan.drawCount)
		if len(r.Chains[0].Draws) == 0 {
			return nil, ctx.Err()
		}
		r.restartFromPosterior(ctx)
		if err = r.analyseChains(ctx); err == nil {
			isExtended, err = plan.extend(ctx, r)
		}
	}
	if err == nil {
		err = r.checkFit(ctx)
	}
	if ctx.Err() != nil {
		r.summariseInterrupted()
	}
	return r, cmp.Or(ctx.Err(), err)
}

// chainRunner is the state of one chain during warm-up and sampling.
type chainRunner struct {
	evaluator *model.Evaluator
	rng       *rand.Rand
	warmup    *sampler.Warmup // nil once it has finished
	chain     *sampler.Chain
	output    Chain
	// discardedGradientCount is the cost of the chain that this one replaced.
	discardedGradientCount int
}

// resolveWarmup returns the warm-up iterations per chain for a posterior of the given dimension.
func (o Options) resolveWarmup(dimension int) int { return cmp.Or(o.Warmup, defaultWarmup+dimension/2) }

// newChainRunner starts chain c at an overdispersed draw around a mode, so that R-hat can detect poor mixing.
func (r *Result) newChainRunner(ctx context.Context, c int, useAuxiliaryMove bool) (runner *chainRunner, err error) {
	m, options := r.Model, r.Options
	runner = &chainRunner{evaluator: m.NewPosterior(options.Engine), rng: parallel.NewRandom(options.Seed, "chain", c)}
	settings := sampler.Settings{WarmupIterations: options.resolveWarmup(runner.evaluator.Dim()), Modes: r.laplace, Periodic: runner.evaluator.PeriodicCoordinates(), Done: ctx.Done()}
	if useAuxiliaryMove {
		runner.rng, settings.Move = parallel.NewRandom(options.Seed, "auxiliary chain", c), m.NewAuxiliaryMove()
		if r.Has(SurplusState) {
			settings.MaxPathLength = surplusPathLength
		}
	}
	if options.Sampler == HMC {
		settings.Algorithm = sampler.HMC
	}
	if m.Spec().Order == model.Unordered && c > 0 {
		if settings.Modes, err = approximateModes(ctx, m, options.Engine, r.ModeLocations, rotateStates(m.PosteriorExchangeClasses(), c)); err != nil {
			return nil, err
		}
	}
	start := make([]float64, runner.evaluator.Dim())
	for _, scale := range []float64{2, 1, 0.3, 0} {
		mode := settings.Modes[c%len(settings.Modes)]
		mode.Draw(start, scale, runner.rng)
		// In a skewed tail the density can be too low for any step size to return from.
		if scale > 0 && !(mode.LogDensity-runner.evaluator.LogDensity(start, make([]float64, len(start))) < 50+5*float64(len(start))) {
			continue
		}
		if runner.warmup, err = sampler.NewWarmup(runner.evaluator, start, runner.rng, settings); err == nil {
			break
		}
	}
	return runner, err
}

// rotateStates returns the permutation that shifts each state cyclically by offset within its class.
func rotateStates(classes []int, offset int) diagnostics.Permutation {
	from := diagnostics.IdentityPermutation(len(classes))
	for k := range from {
		for range offset {
			next := (from[k] + 1) % len(classes)
			for classes[next] != classes[k] {
				next = (next + 1) % len(classes)
			}
			from[k] = next
		}
	}
	return from
}

// sampleChains runs each chain until it has drawCount draws. Chains are scheduled
// round-robin, so their lengths are nearly equal if ctx is cancelled.
func (r *Result) sampleChains(ctx context.Context, runners []*chainRunner, drawCount int) {
	total := 0
	for _, runner := range runners {
		if total += drawCount - len(runner.output.Draws); runner.warmup != nil {
			total += runner.warmup.RemainingIterations()
		}
	}
	advance := r.Options.StartStage("sampling", total)
	queue := make(chan *chainRunner, len(runners))
	for _, runner := range runners {
		queue <- runner
	}
	batchSize := int(min(max(2e6/r.Model.EstimateGradientCost(), 1), 100))
	var group sync.WaitGroup
	for range min(r.Options.Threads, len(runners)) {
		group.Go(func() {
			for {
				select {
				case runner := <-queue:
					if advance(runner.runIterations(ctx, batchSize, drawCount)); len(runner.output.Draws) < drawCount && ctx.Err() == nil {
						queue <- runner
					}
				default:
					return
				}
			}
		})
	}
	group.Wait()
	minLength := len(slices.MinFunc(runners, func(a, b *chainRunner) int { return len(a.output.Draws) - len(b.output.Draws) }).output.Draws)
	if minLength == 0 && r.Chains != nil {
		return // interrupted during a later warm-up, so the previous round's draws are kept
	}
	r.Chains, r.GradientCount = nil, 0
	for _, runner := range runners {
		output := runner.output
		output.Draws, output.Info = output.Draws[:minLength], output.Info[:minLength]
		if r.Chains = append(r.Chains, output); runner.chain != nil && runner.warmup == nil {
			r.GradientCount += runner.discardedGradientCount + runner.chain.GradientCount()
		}
	}
}

// runIterations runs at most maxIterations iterations, stops at drawCount draws, and returns the number run.
func (runner *chainRunner) runIterations(ctx context.Context, maxIterations, drawCount int) (iterationCount int) {
	startTime := time.Now()
	if runner.warmup != nil {
		for ; iterationCount < maxIterations && runner.warmup.RemainingIterations() > 0; iterationCount++ {
			runner.warmup.Step()
		}
		if runner.warmup.RemainingIterations() == 0 {
			runner.chain, runner.warmup = runner.warmup.Finish(), nil
		}
		runner.output.WarmupTime += time.Since(startTime)
		return iterationCount
	}
	width := runner.evaluator.QuantityCount()
	for quantities := range slices.Chunk(make([]float64, width*min(maxIterations, drawCount-len(runner.output.Draws))), width) {
		info := runner.chain.Step()
		if ctx.Err() != nil {
			break
		}
		copy(quantities, runner.chain.Quantities())
		runner.evaluator.CompleteDraw(quantities, runner.rng)
		runner.output.Draws = append(runner.output.Draws, quantities[:width-2])
		runner.output.Info = append(runner.output.Info, Info{info, quantities[width-2], quantities[width-1]})
		iterationCount++
	}
	runner.output.SamplingTime += time.Since(startTime)
	return iterationCount
}
