package fit

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/family"
	"github.com/hmmc-dev/hmmc/internal/lbfgs"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/model"
)

// Reasons to reject a model whatever its BIC.
var (
	errCollapsed   = errors.New("a state collapses onto tied values")
	errEmptyState  = errors.New("a state holds too few steps to estimate")
	errIndependent = errors.New("its states follow each other at random, so they describe the shape of the distribution and are not regimes")
	errMixture     = errors.New("an independent mixture, which has no regimes, fits better")
	errExplosive   = errors.New("its simulations explode")
	errNotMeasured = errors.New("the counts are not underdispersed")
)

// termMargin is the gain in BIC that lags, a trend, weekdays or a season must each bring. With several
// of them to choose from, one would otherwise often enter by chance. A further lag must bring a third of it.
const termMargin = 6

// candidate is a structure at the best optimum that a short search found.
type candidate struct {
	structure
	model *model.Model // nil if the structure is invalid for the data
	Optimum
	// bic compares probabilities with densities through the data's resolution, by adding measureOffset.
	bic, measureOffset float64
	// mixtureBIC is that of the same emissions as an independent mixture, which has (K-1)^2 fewer parameters than a free chain.
	mixtureBIC float64
	// score adds to bic the margin that a more complex family or an added term must overcome.
	score float64
	// rejection, if set, ranks the candidate after all that have none.
	rejection error
}

func compareCandidates(a, b *candidate) int {
	return slices.Compare(
		[]float64{numeric.Indicator(a.model == nil), numeric.Indicator(errors.Is(a.rejection, errCollapsed)), numeric.Indicator(a.rejection != nil), a.score},
		[]float64{numeric.Indicator(b.model == nil), numeric.Indicator(errors.Is(b.rejection, errCollapsed)), numeric.Indicator(b.rejection != nil), b.score})
}

// fitCandidate maximises the likelihood of s on data from the optimum of parent, if that has as
// many states, and from startCount starts of its own.
func (space *searchSpace) fitCandidate(ctx context.Context, s structure, data model.Data, conditioningLength int, parent *candidate, startCount int) *candidate {
	m, err := model.Restore(data, space.buildSpec(s), model.Snapshot{ConditioningLength: conditioningLength})
	if err != nil {
		return &candidate{structure: s, rejection: err}
	}
	var starts [][]float64
	var initialiser *model.Initialiser
	hasParent := parent != nil && parent.model != nil && parent.states == s.states
	if hasParent && parent.families == s.families {
		starts = append(starts, m.TransferParameters(nil, parent.model, parent.ParameterValues))
	} else if initialiser = m.NewInitialiser(); hasParent && s.states > 1 {
		weights := make([]float64, data.StepCount()*s.states)
		parent.model.NewInstance(parent.ParameterValues).Smooth(func(t int, _, smoothed []float64) { copy(weights[t*s.states:], smoothed) })
		starts = append(starts, m.TransferParameters(initialiser.FitStateWeights(weights), parent.model, parent.ParameterValues, model.InitialComponent, model.TransitionComponent))
	} else if s.states == 1 {
		starts, startCount = append(starts, initialiser.GetPooled()), 0
	}
	if m.HasClosedFormEmissions() { // such a start costs a fraction of one with covariates
		startCount *= 3
	}
	for i := range startCount {
		if initialiser == nil {
			initialiser = m.NewInitialiser()
		}
		// The choice of a model does not depend on the seed.
		if rng := parallel.NewRandom(0, "candidate", i); i < model.SegmentationCount && !s.forward {
			starts = append(starts, initialiser.DrawSegmented(i, rng))
		} else {
			starts = append(starts, initialiser.DrawParameters(rng))
		}
	}
	return space.scoreCandidate(s, m, maximiseBriefly(ctx, m, starts))
}

// maximiseBriefly improves each of starts for a few iterations, and the best to the tolerance that BIC needs.
func maximiseBriefly(ctx context.Context, m *model.Model, starts [][]float64) Optimum {
	e, em := m.NewLikelihood(model.Kernel), m.NewMaximiser(nil)
	improve := func(o *Optimum, maxIterations int) {
		if o.ParameterValues = moveOffBoundary(m, o.ParameterValues); m.HasClosedFormEmissions() && m.States() > 1 {
			em.ParameterValues, em.Approximate = o.ParameterValues, true
			o.LogLikelihood = em.RunEM(ctx, hmm.StoppingCriteria{MaxIterations: 10, Tolerance: 0.01}).LogLikelihood
			o.ParameterValues, maxIterations = em.ParameterValues, maxIterations-shortRunLength
		}
		if x := e.Unconstrain(m.Canonicalise(o.ParameterValues), 1e-6); maxIterations > 0 {
			o.LogLikelihood, _ = lbfgs.Maximise(ctx, e.LogDensity, x, lbfgs.Settings{MaxIterations: maxIterations, Tolerance: 0.005})
			o.ParameterValues = e.Constrain(x)
		}
		em.ParameterValues = o.ParameterValues
		o.Collapsed = em.IsCollapsed()
	}
	optima := numeric.Map(starts, func(start []float64) Optimum { return Optimum{ParameterValues: start} })
	for i := 0; i < len(optima) && len(optima) > 1; i++ {
		improve(&optima[i], shortRunLength)
	}
	optima = mergeDuplicates(optima)
	for i := range min(len(optima), 3) { // until one does not collapse
		if improve(&optima[i], 150); !optima[i].Collapsed && numeric.IsFinite(optima[i].LogLikelihood) {
			return optima[i]
		}
	}
	return append(optima, Optimum{LogLikelihood: math.NaN()})[0]
}

func (space *searchSpace) scoreCandidate(s structure, m *model.Model, optimum Optimum) *candidate {
	if !numeric.IsFinite(optimum.LogLikelihood) {
		return &candidate{structure: s, rejection: errNoFiniteLikelihood}
	}
	c := &candidate{structure: s, model: m, Optimum: optimum}
	for i, f := range m.Families() {
		column, densityCount := m.Data().Columns[i], 0.0
		for t := 0; !f.Kind().IsDiscrete() && t < len(column.Values); t++ {
			if m.HasLikelihoodTerm(i, t) && column.CensoringAt(t) == model.Exact && (column.Values[t] != 0 || !family.HasPointMass(f)) {
				densityCount++
			}
		}
		c.measureOffset -= 2 * densityCount * math.Log(space.resolutions[i])
	}
	c.bic = c.measureOffset + (&Maximum{Model: m, Optimum: optimum}).BIC()
	c.score, c.rejection = c.bic, space.validateCandidate(c)
	for g, group := range space.groups {
		c.score += decisiveMargin * group.families[s.families[g]].rank
	}
	c.score += termMargin / 3 * float64(max(s.lags-1, 0))
	for _, isPresent := range []bool{s.lags > 0, s.trend, s.weekday, s.harmonics != [maxSeasons]int{}} {
		c.score += termMargin * numeric.Indicator(isPresent)
	}
	return c
}

// validateCandidate returns the reason, if any, why c cannot be the answer.
func (space *searchSpace) validateCandidate(c *candidate) error {
	m, instance := c.model, c.model.NewInstance(c.ParameterValues)
	if c.Collapsed {
		return errCollapsed
	}
	statistics := instance.ComputeStateStatistics()
	for _, group := range space.groups {
		for _, i := range group.columns {
			if f := m.Families()[i]; group.families[0].name == "poisson" && !f.Kind().IsDiscrete() {
				excess := 0.0
				for k, occupancy := range statistics.Occupancy {
					theta := instance.Theta(i, k, m.Data().StepCount()/2)
					excess += occupancy * (theta[1]*theta[1]*(1+numeric.Indicator(len(theta) > 2)) - math.Abs(theta[0]))
				}
				if excess > 0 {
					return errNotMeasured
				}
			}
		}
	}
	if m.Spec().Lags > 0 && instance.IsExplosive(parallel.NewRandom(0, "stability", 0)) {
		return errExplosive
	}
	if c.states == 1 {
		return nil
	}
	// With a scale of its own, a state can narrow onto as many steps as the coefficients can interpolate.
	minOccupancy := 2.5
	if slices.ContainsFunc(m.Parameters(), func(p model.Parameter) bool { return strings.HasPrefix(p.Block, "sigma") && p.IsSampled() && !p.Shared }) {
		for _, p := range m.Parameters() {
			minOccupancy += 2 * numeric.Indicator(p.Component == model.EmissionComponent && p.Covariate != "" && p.State == 0) / float64(len(m.Families()))
		}
	}
	if floats.Min(statistics.Occupancy) < minOccupancy {
		return errEmptyState
	}
	penalty := float64((c.states-1)*(c.states-1)) * math.Log(float64(m.ObservationCount())) * numeric.Indicator(!m.HasStructuralZero())
	c.mixtureBIC = c.bic + 2*(c.LogLikelihood-statistics.ComputeMixtureLogLikelihood()) - penalty
	if space.spec.KnownState == "" && c.mixtureBIC < c.bic && !hasDistinctStates(instance, statistics.Occupancy) {
		return errIndependent
	}
	return nil
}

// hasDistinctStates reports whether the steps of every state are classified with a mean probability above 0.95.
func hasDistinctStates(instance *model.Instance, occupancy []float64) bool {
	certainty := make([]float64, len(occupancy))
	instance.Smooth(func(_ int, _, smoothed []float64) {
		for k, p := range smoothed {
			certainty[k] += p * p / occupancy[k]
		}
	})
	return floats.Min(certainty) > 0.95
}
