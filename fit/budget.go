package fit

import (
	"context"

	"github.com/hmmc-dev/hmmc/internal/gof"
	"github.com/hmmc-dev/hmmc/model"
)

// Costs of one gradient, in the nanoseconds of Model.EstimateGradientCost, at which a default fit economises.
const (
	cheapGradient     = 10e3
	moderateGradient  = 100e3
	expensiveGradient = 600e3
)

// chooseInitialDraws returns the default draws per chain before any extension. A model
// that a search chose can be far more expensive than a plain one, so it starts with fewer.
func (x *Maximum) chooseInitialDraws() int {
	switch cost := x.Model.EstimateGradientCost(); {
	case x.Candidates == nil || x.Model.HasClosedFormEmissions() || cost < moderateGradient:
		return DefaultDraws
	case cost < expensiveGradient:
		return DefaultDraws / 2
	}
	return DefaultDraws / 4
}

// isExpensive reports whether c, with its lags or terms, would have an expensive gradient on the whole series.
func (space *searchSpace) isExpensive(c *candidate) bool {
	return c.model != nil && !c.model.HasClosedFormEmissions() &&
		c.model.EstimateGradientCost()*float64(space.data.StepCount()) > expensiveGradient*float64(space.subsample.StepCount())
}

// passesChecks reports whether c passes the checks of fit. If it does not, further states only absorb the misfit.
func passesChecks(ctx context.Context, c *candidate, options Options) bool {
	goodness, err := gof.Check(ctx, c.model, c.ParameterValues, [][]float64{c.ParameterValues}, gof.Options{Threads: options.Threads})
	causes, _ := describePoorFit(goodness)
	return err == nil && causes == nil
}

// maximiseFinalist returns the maximum of m, whose likelihood at start is known to be high. A cheap model is
// fitted exactly as if it were named, so that naming it repeats the draws. An expensive one is only refined.
func maximiseFinalist(ctx context.Context, m *model.Model, start []float64, options Options) (*Maximum, error) {
	switch cost := m.EstimateGradientCost(); {
	case m.HasClosedFormEmissions() || cost < cheapGradient:
		x, err := findMaximum(ctx, m, options)
		if logLikelihood, _ := m.NewInstance(start).LogLikelihood(model.Kernel); err != nil || x.LogLikelihood > logLikelihood-confirmationTolerance && !x.Collapsed {
			return x, err
		}
	case cost > expensiveGradient:
		if err := options.checkMemory(m, options.Draws); err != nil {
			return nil, err
		}
		return search{ctx: ctx, options: options}.completeMaximum(m.ChooseOrdering(start), newCandidates([][]float64{start}), 1)
	}
	return findMaximum(ctx, m, options, start)
}
