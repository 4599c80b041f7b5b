package analysis

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/model"
)

// disagreementThreshold is the difference between endpoints, as a proportion of the larger width, above which intervals disagree.
const disagreementThreshold = 0.2

// maxStateDistance is the mean total variation distance above which two estimates have different states.
const maxStateDistance = 0.4

// Cause is the reason that a parameter's intervals disagree.
type Cause string

// The causes. A parameter has the first that applies.
const (
	CauseUndetermined Cause = "undetermined" // the likelihood is flat in it
	CauseBoundary     Cause = "boundary"     // its MLE is on a bound
	CauseOptimum      Cause = "optimum"      // the posterior has weight on another optimum
	CausePrior        Cause = "prior"        // the posterior interval differs from the profile
	CauseSkew         Cause = "skew"         // the Wald interval differs from the profile
	CauseResampling   Cause = "resampling"   // the bootstrap interval alone differs
)

// explanations holds the message format of each cause, whose argument is the parameter names.
var explanations = []struct {
	cause  Cause
	format string
}{
	{CauseUndetermined, "The data do not determine %s: the posterior interval depends on the prior."},
	{CauseBoundary, "The MLE is on a boundary for %s, where there is no Wald interval and a bootstrap is unreliable: use the profile or the posterior."},
	{CauseOptimum, "The posterior gives weight to another optimum, which moves %s; the MLE's intervals start from the best optimum alone."},
	{CausePrior, "The prior moves %s: the posterior weighs the prior and averages over the other parameters, where the profile takes their best values."},
	{CauseSkew, "The likelihood is skewed in %s, which a symmetric Wald interval cannot represent: use the profile or the posterior."},
	{CauseResampling, "The bootstrap alone differs for %s: a simulated series of this length can visit a state far less, or far more, than yours did."},
}

// Disagreement lists the parameters whose intervals disagree for one cause. Message refers to no option.
type Disagreement struct {
	Cause      Cause    `json:"cause"`
	Parameters []string `json:"parameters"`
	Message    string   `json:"message"`
}

// Comparison holds the maximum-likelihood and posterior intervals.
type Comparison struct {
	*ConfidenceTable
	// Posterior has the central posterior interval of each of the Parameters.
	Posterior []Interval
	// Disagreements is empty if all intervals agree. It ignores pi, unless it is estimated
	// from several sequences, and the posterior of a fit that is not OK.
	Disagreements []Disagreement
	// IsMLEInOtherMode is the result of [IsMLEInOtherMode].
	IsMLEInOtherMode bool
}

// Compare computes the [Intervals] of a fit's maximum, and classifies their disagreements with each other and the posterior.
func Compare(ctx context.Context, result *fit.Result, options IntervalOptions) (*Comparison, error) {
	if err := checkPosterior(result); err != nil {
		return nil, err
	}
	table, err := Intervals(ctx, result.Maximum, options)
	if err != nil {
		return nil, err
	}
	c, m := &Comparison{ConfidenceTable: table, IsMLEInOtherMode: IsMLEInOtherMode(ctx, result)}, result.Model
	names, others := map[Cause][]string{}, findModesAtOtherOptima(ctx, result)
	for i, p := range c.Parameters {
		posterior := noInterval
		if interval := result.Parameters[i].Interval; !p.Fixed && !math.IsNaN(interval[1]) {
			posterior = Interval{Lower: interval[0], Upper: interval[1]}
		}
		c.Posterior = append(c.Posterior, posterior)
		if p.Fixed || p.Shared && p.State > 0 || p.Component == model.InitialComponent && (len(m.Data().Ends) == 1 || m.Spec().Initial != model.Estimated) {
			continue
		}
		if !result.OK() { // a difference may be sampling error
			posterior = noInterval
		}
		cause := classifyDisagreement(p, posterior, slices.ContainsFunc(others, func(mode fit.Mode) bool { return !p.Wald.Contains(mode.Location[i]) }))
		names[cause] = append(names[cause], p.Name)
	}
	for _, e := range explanations {
		if list := names[e.cause]; list != nil {
			c.Disagreements = append(c.Disagreements, Disagreement{e.cause, list, fmt.Sprintf(e.format, formatNames(list))})
		}
	}
	return c, ctx.Err()
}

// classifyDisagreement returns "" if the intervals of p agree.
func classifyDisagreement(p ConfidenceRow, posterior Interval, movedByMode bool) Cause {
	likelihood := p.Profile
	if !likelihood.Exists() {
		likelihood = p.Wald
	}
	switch differs := intervalsDiffer(p, likelihood, posterior); {
	case p.Undetermined:
		return CauseUndetermined
	case p.Boundary:
		return CauseBoundary
	case differs && movedByMode:
		return CauseOptimum
	case differs && !p.Profile.Exists() && (p.Wald.LowerClamped || p.Wald.UpperClamped):
		return CauseSkew
	case differs:
		return CausePrior
	case intervalsDiffer(p, likelihood, p.Wald) || intervalsDiffer(p, posterior, p.Wald):
		return CauseSkew
	case intervalsDiffer(p, likelihood, p.Bootstrap):
		return CauseResampling
	}
	return ""
}

// intervalsDiffer reports whether a and b both exist and disagree at an endpoint.
func intervalsDiffer(p ConfidenceRow, a, b Interval) bool {
	if p.HeavyTailed { // compare a dwell time by its reciprocal, the exit probability, which is bounded
		a, b = Interval{Lower: 1 / a.Upper, Upper: 1 / a.Lower}, Interval{Lower: 1 / b.Upper, Upper: 1 / b.Lower}
	}
	tolerance := disagreementThreshold * max(a.Width(), b.Width())
	isDifferent := func(x, y float64) bool { return x != y && (math.IsInf(x-y, 0) || math.Abs(x-y) > tolerance) }
	return a.Exists() && b.Exists() && (isDifferent(a.Lower, b.Lower) || isDifferent(a.Upper, b.Upper))
}

// findModesAtOtherOptima returns the posterior modes from which maximisation converges to an optimum other than the MLE.
func findModesAtOtherOptima(ctx context.Context, r *fit.Result) (others []fit.Mode) {
	for _, mode := range r.Modes {
		if isAtOtherOptimum(ctx, r, mode) {
			others = append(others, mode)
		}
	}
	return others
}

// IsMLEInOtherMode reports whether maximisation from the posterior mode with the highest weight converges to an optimum other than
// the MLE, or the two assign the steps to different states.
func IsMLEInOtherMode(ctx context.Context, r *fit.Result) bool {
	return len(r.Modes) > 0 && !r.Collapsed && (computeStateDistance(r.Model, r.ParameterValues, r.PosteriorMode()) > maxStateDistance || isAtOtherOptimum(ctx, r, r.Modes[0]))
}

// computeStateDistance returns the total variation distance between the smoothed state probabilities at parameters a and b, averaged over the steps.
func computeStateDistance(m *model.Model, a, b []float64) (distance float64) {
	stateCount, stepCount := m.States(), m.Data().StepCount()
	probabilities := make([]float64, stateCount*stepCount)
	m.NewInstance(a).Smooth(func(t int, _, smoothed []float64) { copy(probabilities[t*stateCount:], smoothed) })
	m.NewInstance(b).Smooth(func(t int, _, smoothed []float64) {
		distance += floats.Distance(probabilities[t*stateCount:][:stateCount], smoothed, 1) / 2
	})
	return distance / float64(stepCount)
}

func isAtOtherOptimum(ctx context.Context, r *fit.Result, mode fit.Mode) bool {
	// A single mode whose log-likelihood is close to the maximum needs no refit.
	needsRefit := len(r.Modes) > 1 || r.LogLikelihood-mode.LogLikelihood > 2+float64(r.Model.Dimension())/2
	return needsRefit && r.LogLikelihood-fit.Refit(ctx, r.Model, mode.Location).LogLikelihood > 0.01
}

// formatNames joins names, and abbreviates a list of more than 6.
func formatNames(names []string) string {
	const maxCount = 6
	if len(names) > maxCount {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxCount-1], ", "), len(names)-maxCount+1)
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return names[0]
}
