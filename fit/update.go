package fit

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
	"github.com/hmmc-dev/hmmc/sampler"
)

const (
	// updateDraws is the default number of resampled draws per chain.
	updateDraws = DefaultDraws / 2
	// maxResamplingAttempts limits the attempts, each with twice the draws or half the step size, before new chains are sampled.
	maxResamplingAttempts = 3
	// An earlier optimum is refined if its log-likelihood is within maxOptimumDeficit of the maximum, up to maxUpdatedOptima.
	maxOptimumDeficit, maxUpdatedOptima = 5, 3
)

// Update fits the model of an earlier run, with the same priors and covariate encoding, to data, which extend or revise its own.
// It reads only the Maximum, Sampling and Findings of earlier. changedSteps lists the steps of data that are new or revised;
// [model.Data.Merge] returns both. A zero field of options has its default, as in [Run].
//
// The earlier draws are reweighted by the new data, resampled, and each moved by one transition with the earlier metric and
// step size. Update instead samples new chains from the earlier modes if the weights are uneven, if the moved draws fail
// checks that the earlier ones passed, or if options has a Warmup, another Sampler, or more Chains or Draws than the earlier run.
// Changed steps that the earlier posterior predicts poorly are the finding [PoorPrediction].
func Update(ctx context.Context, earlier *Result, data model.Data, changedSteps []int, options Options) (*Result, error) {
	options, err := options.Resolve()
	switch {
	case err != nil:
		return nil, err
	case earlier == nil || earlier.Maximum == nil || len(earlier.Chains) == 0 || len(earlier.Chains[0].Draws) == 0:
		return nil, errors.New("the earlier run has no draws; pass a Result from Run or Update")
	case slices.ContainsFunc(changedSteps, func(t int) bool { return t < 0 || t >= data.StepCount() }):
		return nil, errors.New("changedSteps has an index outside the steps of data")
	}
	m, err := model.Restore(data, earlier.Model.Spec(), earlier.Model.Snapshot())
	if err != nil {
		return nil, err
	}
	if m = m.WithOrdering(earlier.Model.Order()); !slices.EqualFunc(m.Parameters(), earlier.Model.Parameters(), func(a, b model.Parameter) bool { return a.Name == b.Name }) {
		return nil, errors.New("the new data change the model's parameters; fit the whole series again")
	}
	maximum, err := updateMaximum(ctx, earlier.Maximum, m, options)
	if err != nil {
		return nil, err
	}
	draws := (&Result{Draws: earlier.RawDraws()}).ThinDraws(predictionDrawCount)
	maximum.SearchFindings = append(maximum.SearchFindings, checkPredictions(m, draws, changedSteps)...)
	initialisation := Initialisation{slices.Concat(earlier.ModeLocations, [][]float64{maximum.ParameterValues})}
	if !earlier.Interrupted && options.Warmup == 0 && options.Sampler == earlier.Options.Sampler && options.Chains <= len(earlier.Chains) && options.Draws <= len(earlier.Chains[0].Draws) {
		if r, err := reuseDraws(ctx, maximum, initialisation, earlier); r != nil || err != nil {
			return r, err
		}
	}
	return SampleFrom(ctx, maximum, initialisation)
}

// reuseDraws returns the posterior of maximum.Model from the draws of earlier, or nil if new chains are needed.
func reuseDraws(ctx context.Context, maximum *Maximum, initialisation Initialisation, earlier *Result) (_ *Result, err error) {
	r, options, earlierCount := &Result{Maximum: maximum}, maximum.Options, len(earlier.Chains[0].Draws)
	if r.laplace, err = findModes(ctx, r.Model, initialisation.Points, options); err != nil {
		return nil, err
	}
	posterior := r.Model.NewPosterior(model.Tape)
	r.ModeLocations = numeric.Map(r.laplace, func(mode sampler.Mode) []float64 { return posterior.Constrain(mode.Mean()) })
	drawCount, stepScale := cmp.Or(options.Draws, min(updateDraws, earlierCount)), 1.0
	for attempt := 1; ; attempt++ {
		if r.resampleChains(ctx, earlier.Model, earlier.Chains, drawCount, stepScale) != nil {
			return nil, ctx.Err()
		}
		r.restartFromPosterior(ctx)
		if err := r.analyseChains(ctx); err != nil {
			return nil, err
		}
		if r.OK() || !earlier.OK() { // more work would repeat a fit that has already failed its checks
			break
		}
		switch {
		case attempt < maxResamplingAttempts && r.Has(Divergences):
			stepScale /= 2
		case attempt < maxResamplingAttempts && options.Draws == 0 && drawCount < earlierCount:
			drawCount = min(2*drawCount, earlierCount)
		default:
			return nil, nil
		}
	}
	if err := r.checkFit(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

// updateMaximum refines the best optima of earlier under m. It keeps the record of the model search.
func updateMaximum(ctx context.Context, earlier *Maximum, m *model.Model, options Options) (*Maximum, error) {
	starts := []Optimum{{ParameterValues: slices.Clone(earlier.ParameterValues), ReachedCount: max(earlier.ReachedCount, 1)}}
	for _, o := range earlier.Optima[min(1, len(earlier.Optima)):] {
		if len(starts) < maxUpdatedOptima && !o.Collapsed && earlier.LogLikelihood-o.LogLikelihood < maxOptimumDeficit {
			starts = append(starts, Optimum{ParameterValues: slices.Clone(o.ParameterValues), ReachedCount: o.ReachedCount})
		}
	}
	s := search{ctx: ctx, options: options}
	optima := s.refineAll(m, starts)
	if len(optima) == 0 || ctx.Err() != nil {
		_, err := m.NewInstance(earlier.ParameterValues).LogLikelihood(model.Kernel)
		return nil, cmp.Or(ctx.Err(), err, errors.New("the earlier estimate leads to no maximum on the new data; fit the whole series again"))
	}
	maximum, err := s.completeMaximum(m, optima, earlier.StartCount)
	if err != nil {
		return nil, err
	}
	maximum.SearchFindings = slices.DeleteFunc(slices.Clone(earlier.SearchFindings), func(f Finding) bool { return f.Kind == PoorPrediction })
	if maximum.Candidates = earlier.Candidates; earlier.Candidates != nil {
		maximum.Notes = append(maximum.Notes, message.Format("The model was chosen on the earlier data, to which the candidates' BIC refers."))
	}
	return maximum, nil
}
