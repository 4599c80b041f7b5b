package fit

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/lbfgs"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

// boundaryMargin is the distance from a boundary at which refinement starts, because EM cannot leave a zero.
const boundaryMargin = 0.005

// moveOffBoundary projects parameters into the interior, by a margin that decreases with the series length.
func moveOffBoundary(m *model.Model, parameters []float64) []float64 {
	return m.ProjectToInterior(parameters, boundaryMargin/math.Sqrt(1+float64(m.Data().StepCount())/100))
}

var errNoFiniteLikelihood = errors.New("no start gives the data a finite likelihood; check the fixed values and known states")

// MaximiseModel returns the maximum-likelihood estimate of m. Each of starts is one more starting point.
func MaximiseModel(ctx context.Context, m *model.Model, options Options, starts ...[]float64) (*Maximum, error) {
	options, err := options.Resolve()
	if err != nil {
		return nil, err
	}
	return search{ctx: ctx, options: options, budget: searchBudget}.findMaximum(m, starts)
}

// findMaximum returns the maximum of m. With starts, which come from the model search, its budget is small.
func findMaximum(ctx context.Context, m *model.Model, options Options, starts ...[]float64) (*Maximum, error) {
	s := search{ctx: ctx, options: options, budget: searchBudget}
	if len(starts) > 0 {
		s.budget, s.isSeeded = seededSearchBudget, true
	}
	return s.findMaximum(m, starts)
}

// findMaximum searches for the optima of m, and refines and labels the best.
func (s search) findMaximum(m *model.Model, starts [][]float64) (*Maximum, error) {
	if err := s.options.checkMemory(m, s.options.Draws); err != nil {
		return nil, err
	}
	optima, startCount := s.findOptima(m, starts)
	if s.ctx.Err() != nil {
		return nil, s.ctx.Err()
	}
	if len(optima) == 0 {
		_, err := m.NewInstance(m.NewInitialiser().DrawParameters(parallel.NewRandom(0, "start", 0))).LogLikelihood(model.Kernel)
		return nil, errors.Join(errNoFiniteLikelihood, err)
	}
	return s.completeMaximum(m.ChooseOrdering(optima[0].ParameterValues), optima, startCount)
}

// completeMaximum maximises the first of optima to full precision, labels all of them and checks the search.
func (s search) completeMaximum(m *model.Model, optima []Optimum, startCount int) (*Maximum, error) {
	best, e := &optima[0], m.NewLikelihood(s.options.Engine)
	x := e.UnconstrainOptimum(m.Canonicalise(best.ParameterValues), 1e-12)
	_, best.Converged = lbfgs.Maximise(s.ctx, e.LogDensity, x, lbfgs.Settings{Tolerance: 1e-10})
	best.ParameterValues = e.Constrain(x)
	best.Collapsed = best.Collapsed || m.NewMaximiser(best.ParameterValues).IsCollapsed()
	for i := range optima {
		optima[i].ParameterValues = assignLabels(m, optima[i].ParameterValues)
	}
	maximum, err := NewMaximum(m, best.ParameterValues, s.options)
	if err != nil {
		return nil, err
	}
	best.ParameterValues, best.LogLikelihood = maximum.ParameterValues, maximum.LogLikelihood
	for i := range optima { // a derived or nested start reached it
		optima[i].ReachedCount = max(optima[i].ReachedCount, int(numeric.Indicator(i == 0 || best.LogLikelihood-optima[i].LogLikelihood >= confirmationTolerance)))
	}
	optima = slices.DeleteFunc(optima, func(o Optimum) bool { return o.ReachedCount == 0 })
	maximum.Optimum, maximum.Optima, maximum.StartCount = optima[0], optima, startCount
	maximum.Notes, maximum.SearchFindings = maximum.describeSearch(), maximum.CheckSearch()
	return maximum, s.ctx.Err()
}

// describeSearch returns the notes on collapsed and unconverged optima.
func (x *Maximum) describeSearch() (notes []message.Text) {
	if i := len(x.Optima) - 1; i >= 0 && x.Optima[i].Collapsed && !x.Collapsed && x.Optima[i].LogLikelihood > x.LogLikelihood {
		notes = append(notes, message.Format("In %d of %d starts a state collapsed onto tied values, where the likelihood has no bound. The MLE leaves those out.", x.Optima[i].ReachedCount, x.StartCount))
	}
	if x.Collapsed {
		notes = append(notes, message.Format("There is no MLE: in every start a state collapsed onto tied values, where the likelihood has no bound. Try fewer states, {Spec.Share=sigma}, or a family for counts."))
	} else if !x.Converged {
		notes = append(notes, message.Format("The search for the MLE stopped at its iteration limit, so it may not have converged."))
	}
	return notes
}

// refineOptimum moves o into the interior and maximises it to tolerance. EM converges to the zeros of a large
// matrix much faster than L-BFGS, so it runs first if its M-step is exact. L-BFGS is faster along a ridge.
func (s search) refineOptimum(m *model.Model, o *Optimum, em *model.Maximiser, settings lbfgs.Settings) {
	e, initial := m.NewLikelihood(s.options.Engine), o.ParameterValues
	interior := moveOffBoundary(m, initial)
	em.ParameterValues, em.Approximate, em.Exact = slices.Clone(interior), true, false
	if em.RunEM(s.ctx, hmm.StoppingCriteria{MaxIterations: 1}); em.Exact {
		em.RunEM(s.ctx, hmm.StoppingCriteria{MaxIterations: m.Dimension(), Tolerance: settings.Tolerance / 100})
		interior = em.ParameterValues
	}
	x := e.Unconstrain(m.Canonicalise(interior), 1e-12)
	value, converged := lbfgs.Maximise(s.ctx, e.LogDensity, x, settings)
	// Keep the original point if its likelihood is higher under the ordering constraint.
	if original := e.UnconstrainOptimum(m.Canonicalise(initial), 1e-12); e.LogDensity(original, make([]float64, len(original))) > value {
		x = original
		value, converged = lbfgs.Maximise(s.ctx, e.LogDensity, x, settings)
	}
	o.ParameterValues, o.LogLikelihood, o.Converged = e.Constrain(x), value, converged
	em.ParameterValues = o.ParameterValues
	o.Collapsed = em.IsCollapsed()
}

// Refit maximises the likelihood locally from parameters, and preserves the state labels.
func Refit(ctx context.Context, m *model.Model, parameters []float64) Optimum {
	s, em := search{ctx: ctx}, m.NewMaximiser(nil)
	o := Optimum{ParameterValues: moveOffBoundary(m, parameters), ReachedCount: 1}
	s.runEM(m, em, &o, shortRunLength)
	e := m.NewLikelihood(model.Kernel)
	x := e.Unconstrain(o.ParameterValues, 1e-4/float64(m.Data().StepCount()))
	o.LogLikelihood, o.Converged = lbfgs.Maximise(ctx, e.LogDensity, x, lbfgs.Settings{Tolerance: 1e-6})
	o.ParameterValues = e.Constrain(x)
	em.ParameterValues = o.ParameterValues
	o.Collapsed = em.IsCollapsed()
	return o
}

// assignLabels canonicalises parameters. States that only the priors distinguish get the labels with the highest posterior density.
func assignLabels(m *model.Model, parameters []float64) []float64 {
	parameters = m.Canonicalise(parameters)
	e := m.NewPosterior(model.Kernel)
	gradient := make([]float64, e.Dim())
	density := func(parameters []float64) float64 {
		return e.LogDensity(e.Unconstrain(parameters, boundaryMargin), gradient)
	}
	for improved := true; improved; {
		improved = false
		for _, other := range listSwaps(m, parameters) {
			if density(other) > density(parameters)+1e-6 {
				parameters, improved = other, true
			}
		}
	}
	return parameters
}

// listSwaps returns parameters with two states exchanged, for each pair that only the priors distinguish.
func listSwaps(m *model.Model, parameters []float64) (swapped [][]float64) {
	if m.Spec().Order != "" && m.Spec().Order != model.Unordered || slices.Equal(m.PosteriorExchangeClasses(), m.LikelihoodExchangeClasses()) {
		return nil
	}
	for i := range m.States() {
		for j := range i {
			if m.LikelihoodExchangeClasses()[i] == m.LikelihoodExchangeClasses()[j] && m.PosteriorExchangeClasses()[i] != m.PosteriorExchangeClasses()[j] {
				from := diagnostics.IdentityPermutation(m.States())
				from[i], from[j] = j, i
				swapped = append(swapped, m.Canonicalise(m.Permute(parameters, from)))
			}
		}
	}
	return swapped
}
