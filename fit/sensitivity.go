package fit

import (
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// minLogPriorSD is the standard deviation of a log prior over the draws below which reweighting cannot reach maxIntervalShift.
const minLogPriorSD = 0.05

// checkPriorSensitivity power-scales each parameter's own prior, and reports the parameter whose interval moves most.
// A redundant state depends on its prior alone and has its own finding, so the check is skipped
// then, unless the Spec has priors: one that conflicts with the data can empty a state.
func (r *Result) checkPriorSensitivity() []Finding {
	if r.Has(SurplusState) && len(r.Model.Spec().Priors) == 0 {
		return nil
	}
	var worst Estimate
	var worstSensitivity, worstShift float64
	draws := slices.Concat(r.Draws...)
	for i, e := range r.Parameters {
		computeLogPrior := r.Model.GetScalablePrior(i)
		if computeLogPrior == nil || isShrunkHarmonic(r.Model.Spec(), e.Parameter) {
			continue
		}
		logPrior := numeric.Map(draws, computeLogPrior)
		if !(stat.StdDev(logPrior, nil) > minLogPriorSD) {
			continue
		}
		values := selectColumn(draws, i)
		if shift := diagnostics.ComputeIntervalShift(values, logPrior, r.Options.Level); shift > max(worstShift, maxIntervalShift) {
			if sensitivity := diagnostics.NewPowerScaling(logPrior).Sensitivity(values); sensitivity > maxPriorSensitivity {
				worst, worstSensitivity, worstShift = e, sensitivity, shift
			}
		}
	}
	if worstShift == 0 {
		return nil
	}
	return []Finding{NewFinding(PriorSensitive,
		"%s depends on the prior (sensitivity %.2f, over %v): giving it half or twice the weight moves the interval by %.0f%% of its width. "+
			"The data say little about it, or conflict with %s. Check that you believe it, or change it with {Spec.Priors}.",
		worst.Name, worstSensitivity, maxPriorSensitivity, 100*worstShift, worst.Prior)}
}
