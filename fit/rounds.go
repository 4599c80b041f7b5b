package fit

import (
	"context"
	"fmt"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/model"
)

// Limits on the rounds of starts after the first. Budgets are in the nanoseconds of Model.EstimateGradientCost.
const (
	maxRoundCount = 6
	searchBudget  = 10e9
	// seededSearchBudget applies to a model that the model search has already fitted.
	seededSearchBudget = 0.1e9
	// confirmationTolerance is the difference in log-likelihood within which a start confirms the best optimum.
	// It exceeds that of mergeDuplicates because runs stop at different points of a ridge.
	confirmationTolerance = 0.05
	// nestedStartCount is the number of a nested model's optima that become starts.
	nestedStartCount = 3
)

// search finds the optima of a likelihood.
type search struct {
	ctx     context.Context
	options Options
	// budget limits the cost of the rounds after the first.
	budget float64
	// isSeeded marks starts from the model search, which has already fitted the nested emission models.
	isSeeded bool
	// nestedOptima caches the optima of nested models by Spec.
	nestedOptima map[string][]Optimum
}

// findOptima returns the distinct optima, best first and collapsed ones last, and the number of starts.
// It runs rounds of independent starts until two have reached the best optimum, or the budget is spent.
func (s search) findOptima(m *model.Model, starts [][]float64) (optima []Optimum, startCount int) {
	subsample := subsampleForScreening(m)
	roundSize := s.chooseRoundSize(subsample)
	roundCost := float64(2*shortRunLength*roundSize)*subsample.EstimateGradientCost() + float64(continuedCount*(50+m.Dimension()))*m.EstimateGradientCost()
	candidates := append(newCandidates(starts), s.listNestedStarts(m)...)
	startCount = len(candidates)
	for round := 0; round < maxRoundCount && float64(round)*roundCost <= s.budget && s.ctx.Err() == nil; round++ {
		screened, screenedCount := s.screenStarts(m, subsample, round*roundSize, roundSize)
		refined := s.refineAll(m, append(screened, candidates...))
		optima, startCount, candidates = mergeDuplicates(append(optima, s.perturbCoefficients(m, refined)...)), startCount+screenedCount, nil
		if m.States() == 1 || len(optima) == 0 || optima[0].Collapsed || isConfirmed(optima) {
			break
		}
	}
	return optima, startCount
}

// chooseRoundSize returns the number of random starts in a round.
func (s search) chooseRoundSize(subsample *model.Model) int {
	if subsample.States() == 1 {
		return 1
	} else if subsample.EstimateGradientCost() > 200_000 || !subsample.HasClosedFormEmissions() && s.isSeeded {
		return restartCount / 3
	}
	return restartCount
}

func newCandidates(starts [][]float64) []Optimum {
	return numeric.Map(starts, func(start []float64) Optimum { return Optimum{ParameterValues: start, ReachedCount: 1} })
}

// isConfirmed reports whether two or more starts reached the first of optima.
func isConfirmed(optima []Optimum) bool {
	reachedCount := 0
	for _, o := range optima {
		if !o.Collapsed && optima[0].LogLikelihood-o.LogLikelihood < confirmationTolerance {
			reachedCount += o.ReachedCount
		}
	}
	return reachedCount >= 2
}

// listNestedStarts returns the best optima of each model nested in m, so that the maximum of m is not below theirs.
// Their searches use the same seed, so these starts are not independent and have a ReachedCount of 0.
func (s search) listNestedStarts(m *model.Model) (starts []Optimum) {
	if m.States() == 1 || s.isSeeded && len(m.Spec().TransitionOn) == 0 {
		return nil
	}
	if s.budget /= 4; s.nestedOptima == nil {
		s.nestedOptima = map[string][]Optimum{}
	}
	for _, nested := range m.ListNestedModels() {
		spec := nested.Spec()
		if s.isSeeded && len(spec.TransitionOn) > 0 {
			continue
		}
		key := fmt.Sprint(spec.Columns, spec.TransitionOn, spec.EmissionOn, spec.Lags)
		optima, found := s.nestedOptima[key]
		if !found {
			optima, _ = s.findOptima(nested, nil)
			s.nestedOptima[key] = optima
		}
		for _, o := range optima[:min(len(optima), nestedStartCount)] {
			if !o.Collapsed {
				starts = append(starts, Optimum{ParameterValues: m.EmbedParameters(nested, o.ParameterValues)})
			}
		}
	}
	return starts
}

// perturbCoefficients restarts from the best of optima with large transition coefficients, until the likelihood stops improving.
func (s search) perturbCoefficients(m *model.Model, optima []Optimum) []Optimum {
	const maxPassCount, refinedCount = 4, 3
	for pass := 0; pass < maxPassCount && len(optima) > 0 && !optima[0].Collapsed; pass++ {
		best := optima[0]
		starts := m.ListCoefficientStarts(best.ParameterValues)
		if starts = starts[:min(len(starts), int(s.budget/maxPassCount/(2*shortRunLength*m.EstimateGradientCost())))]; len(starts) == 0 {
			break
		}
		trials := s.improveAll(m, newCandidates(starts), func(_ int, o *Optimum, em *model.Maximiser) { s.runLBFGS(m, em, o, 2*shortRunLength) })
		trials = slices.DeleteFunc(trials, func(o Optimum) bool { return o.Collapsed })
		if optima = addDerivedOptima(optima, s.refineAll(m, trials[:min(len(trials), refinedCount)])); optima[0].LogLikelihood < best.LogLikelihood+confirmationTolerance {
			break
		}
	}
	return optima
}

// addDerivedOptima merges into optima the results of starts derived from its first element. These are not independent
// of that element, so together they count as one start, and only if they clearly improve on it.
func addDerivedOptima(optima, derived []Optimum) []Optimum {
	for i := range derived {
		derived[i].ReachedCount = int(numeric.Indicator(i == 0 && derived[i].LogLikelihood > optima[0].LogLikelihood+confirmationTolerance))
	}
	return mergeDuplicates(append(optima, derived...))
}

// CheckSearch returns a finding if several starts were tried and fewer than two reached the estimate.
func (x *Maximum) CheckSearch() []Finding {
	if x.Collapsed || x.Model.States() == 1 || x.StartCount < 2 || isConfirmed(x.Optima) {
		return nil
	}
	return []Finding{NewFinding(UnconfirmedMaximum,
		"Only one of %d starts reached the best optimum, so a higher one may exist. Compare the log-likelihood under another {Options.Seed}, or fit fewer states.", x.StartCount)}
}
