package analysis

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/model"
	"github.com/hmmc-dev/hmmc/sampler"
)

const (
	bridgeBudget                   = 2e9 // in the nanoseconds of Model.EstimateGradientCost
	minBridgeDraws, maxBridgeDraws = 500, 16_000
)

// Evidence estimates the log marginal likelihood, and its Monte Carlo error, by bridge sampling.
// It fails if the draws are too few, or too far from Gaussian.
func Evidence(ctx context.Context, r *fit.Result) (logEvidence, standardError float64, err error) {
	if err := checkPosterior(r); err != nil {
		return 0, 0, err
	}
	draws := r.ThinDraws(min(max(int(bridgeBudget/r.Model.EstimateGradientCost()), minBridgeDraws), maxBridgeDraws))
	target := newRestrictedPosterior(r.Model, r.PosteriorMode(), draws)
	var modes []sampler.Mode
	for _, location := range r.ModeLocations {
		mode, err := sampler.FitLaplace(ctx, target.Evaluator, target.mapToCopy(location))
		if err != nil {
			return 0, 0, err
		}
		modes = append(modes, mode)
	}
	logEvidence, standardError, err = sampler.RunBridgeSampling(ctx, target, numeric.Map(draws, target.mapToCopy), modes, parallel.NewRandom(r.Options.Seed, "bridge", 0))
	return logEvidence + target.logCopyCount, standardError, err
}

// restrictedPosterior is a posterior truncated to one of its symmetric copies: one period
// of each angle and, if the model has no ordering, one labelling of the states.
type restrictedPosterior struct {
	*model.Evaluator
	model  *model.Model
	angles []int
	mode   []float64 // the angles are within pi of these coordinates

	// logCopyCount is the log of the number of labellings. The retained one is closest to the references.
	logCopyCount float64
	references   []referenceStatistic
}

// referenceStatistic is the posterior mean and standard deviation of one state's parameter, on the link scale.
type referenceStatistic struct {
	index, state    int
	sources         []int // the index of the corresponding parameter of each state
	mean, deviation float64
	isAngle         bool
}

func newRestrictedPosterior(m *model.Model, location []float64, draws [][]float64) *restrictedPosterior {
	target := &restrictedPosterior{Evaluator: m.NewPosterior(model.Kernel), model: m}
	target.angles, target.mode = target.PeriodicCoordinates(), target.Unconstrain(location, 1e-300)
	if m.Order() != "" {
		return target
	}
	for i, p := range m.Parameters() {
		if p.Fixed || p.Shared || p.Derived || p.Component == model.InitialComponent || p.To >= 0 && p.To != p.State {
			continue
		}
		reference := referenceStatistic{index: i, state: p.State, isAngle: p.Support == model.Circle}
		for k := range m.States() {
			swap := diagnostics.IdentityPermutation(m.States())
			swap[p.State], swap[k] = k, p.State
			reference.sources = append(reference.sources, listSourceIndices(m, swap)[i])
		}
		column := numeric.Map(draws, func(draw []float64) float64 { return target.applyLink(i, draw[i]) })
		if reference.mean, reference.deviation = stat.MeanStdDev(column, nil); reference.deviation > 0 {
			target.references = append(target.references, reference)
		}
	}
	sizes := make([]float64, m.States())
	for k, class := range m.PosteriorExchangeClasses() { // states without a reference are indistinguishable, so all their labellings are retained
		if slices.ContainsFunc(target.references, func(reference referenceStatistic) bool { return reference.state == k }) {
			sizes[class]++
			target.logCopyCount += math.Log(sizes[class])
		}
	}
	return target
}

func (target *restrictedPosterior) applyLink(i int, value float64) float64 {
	linked, _ := target.model.Parameters()[i].Link(value)
	return min(max(linked, -1e100), 1e100)
}

// findLabelling returns the permutation that maps values into the retained copy.
func (target *restrictedPosterior) findLabelling(values []float64) diagnostics.Permutation {
	k := target.model.States()
	cost := make([]float64, k*k)
	for _, reference := range target.references {
		for from, source := range reference.sources {
			residual := target.applyLink(reference.index, values[source]) - reference.mean
			if reference.isAngle {
				residual = numeric.WrapAngle(residual)
			}
			cost[from*k+reference.state] += residual * residual / (reference.deviation * reference.deviation)
		}
	}
	return diagnostics.SolveAssignment(cost, k, target.model.PosteriorExchangeClasses())
}

// mapToCopy returns the coordinates of the image of values in the retained copy.
func (target *restrictedPosterior) mapToCopy(values []float64) []float64 {
	x := target.Unconstrain(target.model.Permute(values, target.findLabelling(values)), 1e-300)
	for _, i := range target.angles {
		x[i] = target.mode[i] + numeric.WrapAngle(x[i]-target.mode[i])
	}
	return x
}

func (target *restrictedPosterior) LogDensity(x, gradient []float64) float64 {
	if slices.ContainsFunc(target.angles, func(i int) bool { return math.Abs(x[i]-target.mode[i]) > math.Pi }) ||
		target.logCopyCount > 0 && !target.findLabelling(target.Constrain(x)).IsIdentity() {
		return math.Inf(-1)
	}
	return target.Evaluator.LogDensity(x, gradient)
}
