package analysis

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/model"
)

const (
	// MaxBootstrap is the maximum number of bootstrap replicates.
	MaxBootstrap = 1_000_000
	// maxBootstrapValueCount bounds replicates times parameters, to 800 MB.
	maxBootstrapValueCount = 100_000_000
)

// addBootstrap computes percentile intervals from refits to data simulated at the MLE.
func (c *ConfidenceTable) addBootstrap(ctx context.Context, x *fit.Maximum, replicates int) error {
	if replicates == 0 {
		return nil
	}
	refits, advance := make([][]float64, replicates), x.Options.StartStage("bootstrap", replicates)
	if err := parallel.For(ctx, x.Options.Threads, replicates, func(b int) {
		refits[b] = fitReplicate(ctx, x, parallel.NewRandom(x.Options.Seed, "bootstrap", b))
		advance(1)
	}); err != nil {
		return err
	}
	refits = slices.DeleteFunc(refits, func(values []float64) bool { return values == nil })
	if c.Replicates, c.Failed = replicates, replicates-len(refits); c.Failed > 0 {
		c.notef("%d of %d bootstrap refits failed, by collapsing or not converging, and are left out.", c.Failed, replicates)
	}
	// The k-th of n order statistics has tail probability k/(n+1). Order statistics also allow an infinite dwell time.
	rank := func(n int) int { return int(float64(n+1)*(1-c.Level)/2 + 1e-9) }
	if rank(len(refits)) == 0 {
		c.notef("%d refits are too few for a bootstrap interval at this level; raise {IntervalOptions.Bootstrap} to %.0f or more.", len(refits), math.Ceil(2/(1-c.Level)-1e-9)-1)
	}
	for i := range c.Parameters {
		p := &c.Parameters[i]
		if p.Fixed || p.Undetermined { // a refit would return its starting value
			continue
		}
		var column []float64
		for _, values := range refits {
			if p.Support == model.Circle {
				column = append(column, p.MLE+numeric.WrapAngle(values[i]-p.MLE))
			} else if !math.IsNaN(values[i]) {
				column = append(column, values[i])
			}
		}
		if k := rank(len(column)); k > 0 {
			slices.Sort(column)
			p.Bootstrap = Interval{Lower: column[k-1], Upper: column[len(column)-k]}
		}
	}
	return nil
}

// fitReplicate fits one data set simulated with the observed covariates and missing values. It returns nil on failure.
func fitReplicate(ctx context.Context, x *fit.Maximum, rng *rand.Rand) []float64 {
	data, states := x.Model.NewInstance(x.ParameterValues).Simulate(rng, true)
	m, err := x.Model.WithData(data)
	if err != nil {
		return nil
	}
	refit := fit.Refit(ctx, m, x.ParameterValues)
	if !refit.Converged || refit.Collapsed {
		return nil
	}
	values, _ := m.ProjectToBoundary(refit.ParameterValues)
	if m.Order() == "" || !slices.Equal(m.PosteriorExchangeClasses(), m.LikelihoodExchangeClasses()) {
		values = m.Permute(values, matchStates(m, values, states))
	}
	if m.Order() != "" {
		values = m.Canonicalise(values)
	}
	return values
}

// matchStates returns the permutation that maximises the expected agreement of the fitted states with states.
func matchStates(m *model.Model, values []float64, states []uint8) diagnostics.Permutation {
	k := m.States()
	cost := make([]float64, k*k)
	m.NewInstance(values).Smooth(func(t int, _, smoothed []float64) {
		for fitted, p := range smoothed {
			cost[fitted*k+int(states[t])] -= p
		}
	})
	return diagnostics.SolveAssignment(cost, k, m.LikelihoodExchangeClasses())
}
