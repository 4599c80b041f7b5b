package fit

import (
	"cmp"
	"context"
	"slices"
)

// Limits on further sampling of a fit that fails its checks. Costs are in the nanoseconds of Model.EstimateGradientCost.
const (
	maxExtendedDraws  = 16 * DefaultDraws // per chain
	defaultCostBudget = 200e9
	surplusCostBudget = 50e9 // for a model with a redundant state
	// Trajectories alone continue up to maxPlainDraws per chain, if they give minPlainEfficiency effective draws per draw.
	maxPlainDraws      = 4 * DefaultDraws
	minPlainEfficiency = 0.05
	// surplusPathLength limits the trajectories of a model with a redundant state. Longer ones only
	// follow the parameters of an empty state, which the auxiliary move redraws at less cost.
	surplusPathLength = 3.2
)

// targetAcceptanceSchedule lists the acceptance rates that are tried in turn to remove divergences.
var targetAcceptanceSchedule = []float64{0.93, 0.98, 0.995}

// samplingPlan holds the chains and the settings of the next round of sampling. It depends on the draws alone, never on time or threads.
type samplingPlan struct {
	runners           []*chainRunner
	drawCount         int // per chain
	retuneCount       int
	usesAuxiliaryMove bool
}

// startChains creates the chains, or replaces them.
func (p *samplingPlan) startChains(ctx context.Context, r *Result) (err error) {
	runners := make([]*chainRunner, r.Options.Chains)
	for c := range runners {
		if runners[c], err = r.newChainRunner(ctx, c, p.usesAuxiliaryMove); err != nil {
			return err
		}
		if p.runners != nil {
			runners[c].discardedGradientCount = p.runners[c].chain.GradientCount()
		}
	}
	p.runners, p.retuneCount, r.Warmup = runners, 0, r.Options.resolveWarmup(runners[0].evaluator.Dim())
	return nil
}

// extend prepares another round for the findings of r, and reports whether there is one. In order of
// priority it restarts the chains with the auxiliary move, lowers the step size, or doubles the draws.
func (p *samplingPlan) extend(ctx context.Context, r *Result) (isExtended bool, err error) {
	budget := cmp.Or(r.Options.CostBudget, defaultCostBudget)
	if r.Has(SurplusState) {
		budget = min(budget, surplusCostBudget)
	}
	switch {
	case float64(r.GradientCount)*r.Model.EstimateGradientCost() >= budget:
		return false, nil
	case !p.usesAuxiliaryMove && p.needsAuxiliaryMove(r):
		p.usesAuxiliaryMove = true
		return true, p.startChains(ctx, r)
	case r.CountDivergences() > 0 && p.retuneCount < len(targetAcceptanceSchedule):
		for _, runner := range p.runners {
			if runner.warmup, err = runner.chain.Retune(targetAcceptanceSchedule[p.retuneCount], r.Warmup); err != nil {
				return false, err
			}
			runner.output = Chain{}
		}
		p.retuneCount++
		return true, nil
	case r.Has(NotConverged) && r.Options.Draws == 0 && p.drawCount < maxExtendedDraws && r.Options.checkMemory(r.Model, 2*p.drawCount) == nil:
		p.drawCount *= 2
		return true, nil
	}
	return false, nil
}

// needsAuxiliaryMove reports whether the chains mix poorly, or whether the states are ambiguous. In the latter case
// the chains can agree although all of them have missed a configuration of the states, so R-hat is not consulted.
func (p *samplingPlan) needsAuxiliaryMove(r *Result) bool {
	requiredESS := minPlainEfficiency * float64(p.drawCount*len(p.runners))
	isInefficient := slices.ContainsFunc(selectSampled(r.Parameters), func(e Estimate) bool { return e.ESSBulk < requiredESS })
	return r.Model.States() > 1 && (r.Has(SurplusState) || r.Has(WeakOrder) || r.Has(NotConverged) && (isInefficient || p.drawCount >= maxPlainDraws))
}
