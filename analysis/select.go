package analysis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

// A redundant state makes each draw expensive, and more draws do not fix convergence. So a model with more
// states than the best by BIC is sampled within a budget, in the nanoseconds of Model.EstimateGradientCost.
const (
	overfittedBudget    = 6e9
	overfittedGradients = 100 // for each iteration
	overfittedWarmup    = 150
	minOverfittedDraws  = 150 // per chain; below this the model is not sampled
)

// maxSearchedStates is the largest number of states that [fit.Maximise] tries.
const maxSearchedStates = 5

// Candidate holds the criteria for one number of states. An undefined statistic is NaN.
type Candidate struct {
	States int
	// Spec is the best model with that number of states.
	Spec model.Spec
	// Rejection, if not empty, is the reason why the model is ruled out whatever its criteria.
	Rejection               string
	LogLikelihood, AIC, BIC float64
	// LOO is one step ahead if [Selection.IsOneStepAhead].
	LOO LOO
	// LOOGain is its ELPD minus that of the model with the best BIC, and LOOGainError the standard error of that difference.
	LOOGain, LOOGainError float64
	// LogEvidence is the log marginal likelihood, and EvidenceError its Monte Carlo error.
	LogEvidence, EvidenceError float64
	Findings                   []fit.Finding
	// UnreliableReason, if not empty, explains why the posterior statistics are unreliable.
	UnreliableReason message.Text
}

// Selection compares numbers of states.
type Selection struct {
	// Candidates are in ascending order of states.
	Candidates []Candidate
	// Best is the fit with the lowest BIC among those without a Rejection.
	Best *fit.Result
	// Recommended is its number of states, or 0 if that is the largest tried and [fit.Maximise] would try more.
	Recommended int
	// Recommendation states the result, and whether the other criteria agree.
	Recommendation message.Text
	// Notes describe the defaults that were chosen and the models that were omitted.
	Notes []message.Text
}

// IsOneStepAhead reports whether each Candidate's LOO sums the density of each step given only the earlier steps, as it does if any has lags.
func (s *Selection) IsOneStepAhead() bool { return s.Best.Model.ConditioningLength() > 0 }

// OK reports whether the recommended fit, if there is one, passed its checks.
func (s *Selection) OK() bool { return s.Recommended == 0 || s.Best.OK() }

// Select fits each number of states with its own best structure, and recommends one by BIC. On a long series, models with more
// states than the best get fewer draws or none, unless options.Draws is set.
func Select(ctx context.Context, data model.Data, spec model.Spec, states []int, options fit.Options) (*Selection, error) {
	states = slices.Compact(slices.Sorted(slices.Values(states)))
	if len(states) == 0 || states[0] < 1 || states[len(states)-1] > model.MaxStates {
		return nil, message.Errorf("{Spec.States} %v: use numbers from 1 to %d, such as 1-5", states, model.MaxStates)
	}
	maxima, err := fit.SearchModels(ctx, data, spec, states, options)
	if err != nil {
		return nil, err
	}
	s := &Selection{Notes: maxima[0].Notes}
	var reference []float64 // the best model's pointwise LOO
	for _, x := range maxima {
		c, r, err := newCandidate(ctx, x, x.Model.States() > maxima[0].Model.States())
		if err != nil && (s.Best == nil || ctx.Err() != nil) {
			return nil, err
		} else if err != nil {
			c.UnreliableReason = message.FromError(err)
		}
		if s.Best == nil {
			s.Best, reference, c.LOOGain, c.LOOGainError = r, c.LOO.Pointwise, 0, 0
		} else if r != nil {
			floats.Sub(c.LOO.Pointwise, reference)
			c.LOOGain, c.LOOGainError = sumPointwise(c.LOO.Pointwise)
		}
		c.applySearchResult(x)
		c.LOO.Pointwise, c.LOO.KHats = nil, nil
		s.Candidates = append(s.Candidates, c)
	}
	slices.SortFunc(s.Candidates, func(a, b Candidate) int { return a.States - b.States })
	for _, spec.States = range states {
		if !slices.ContainsFunc(s.Candidates, func(c Candidate) bool { return c.States == spec.States }) {
			_, err := model.New(data, spec)
			s.Notes = append(s.Notes, message.Format("Left out %s: %v.", formatStateCount(spec.States), cmp.Or(err, errors.New("no fit was found"))))
		}
	}
	s.setRecommendation()
	return s, nil
}

// applySearchResult copies the rejection of c from the candidates of x. It also converts the criteria to the measure of the
// chosen model, by the offset that the search adds to the BIC where one model has probabilities and the other has densities.
func (c *Candidate) applySearchResult(x *fit.Maximum) {
	searched := x.Candidates[slices.IndexFunc(x.Candidates, func(other fit.Candidate) bool { return other.Spec.States == c.States })]
	if c.Rejection = searched.Rejection; math.Abs(searched.BIC-c.BIC) > 1e-6 {
		offset := searched.BIC - c.BIC
		c.AIC, c.BIC = c.AIC+offset, searched.BIC
		c.LOO.ELPD, c.LOOGain, c.LogEvidence = c.LOO.ELPD-offset/2, c.LOOGain-offset/2, c.LogEvidence-offset/2
	}
}

// newCandidate samples the model of x. The Result is nil if the model is overfitted and exceeds the budget.
func newCandidate(ctx context.Context, x *fit.Maximum, overfitted bool) (c Candidate, r *fit.Result, err error) {
	nan := math.NaN()
	c = Candidate{States: x.Model.States(), Spec: x.Model.Spec(), LogLikelihood: x.LogLikelihood, AIC: x.AIC(), BIC: x.BIC(), LOO: LOO{ELPD: nan, Error: nan, KHat: nan},
		LOOGain: nan, LOOGainError: nan, LogEvidence: nan, EvidenceError: nan}
	if x.Collapsed {
		c.LogLikelihood, c.AIC, c.BIC = nan, nan, nan
	}
	if progress := x.Options.Progress; progress != nil {
		x.Options.Progress = func(p fit.Progress) {
			p.Stage = formatStateCount(c.States) + ": " + p.Stage
			progress(p)
		}
	}
	if overfitted && x.Options.Draws == 0 {
		draws := int(overfittedBudget/x.Model.EstimateGradientCost()/overfittedGradients)/x.Options.Chains - overfittedWarmup
		if x.Options.CostBudget = overfittedBudget / 4; draws < minOverfittedDraws {
			c.UnreliableReason = message.Format("not sampled, as redundant states are slow on this much data; set {Options.Draws} to sample it")
			return c, nil, nil
		} else if draws < fit.DefaultDraws {
			x.Options.Draws = draws
		}
	}
	if r, err = fit.Sample(ctx, x); err != nil {
		return c, nil, err
	}
	if r.Maximum != x { // a draw led to a higher optimum
		c.LogLikelihood, c.AIC, c.BIC = r.LogLikelihood, r.AIC(), r.BIC()
	}
	loo, err := LeaveOneOut(ctx, r)
	if err != nil {
		return c, nil, err
	}
	c.LOO, c.Findings = loo, r.Findings
	if c.LogEvidence, c.EvidenceError, err = Evidence(ctx, r); err != nil {
		c.LogEvidence, c.EvidenceError = nan, nan
	}
	switch {
	case !r.OK():
		c.UnreliableReason = message.Format("the sampler failed its checks")
	case x.Collapsed:
		c.UnreliableReason = message.Format("a state collapsed onto tied values, so there is no MLE")
	}
	return c, r, ctx.Err()
}

func formatStateCount(k int) string {
	if k == 1 {
		return "1 state"
	}
	return fmt.Sprint(k, " states")
}

// setRecommendation sets Recommended and Recommendation. The posterior criteria consider only reliable fits.
func (s *Selection) setRecommendation() {
	best, largest := s.Best.Model.States(), s.Candidates[len(s.Candidates)-1].States
	switch {
	case s.Best.Collapsed:
		s.Recommendation = message.Format("No recommendation: in every model a state collapsed onto tied values, so there is no BIC.")
		return
	case len(s.Candidates) == 1:
		s.Recommendation = message.Format("No recommendation: one model has nothing to be compared with. Try a range, such as {Spec.States=1-5}.")
		return
	case best == largest && best < maxSearchedStates:
		s.Recommendation = message.Format("No recommendation: the largest model tried, with %d states, has the best BIC, and no larger one was compared with it.", best)
		return
	}
	s.Recommended = best
	chosen := s.Candidates[slices.IndexFunc(s.Candidates, func(c Candidate) bool { return c.States == best })]
	margin := math.Inf(1)
	for _, c := range s.Candidates {
		if c.States != best && c.Rejection == "" && c.BIC-chosen.BIC < margin {
			margin = c.BIC - chosen.BIC
		}
	}
	sentences := []string{fmt.Sprintf("BIC recommends %s, by %.1f.", formatStateCount(best), margin)}
	if math.IsInf(margin, 1) {
		sentences[0] = fmt.Sprintf("BIC recommends %s, as every other model is ruled out.", formatStateCount(best))
	}
	predictiveName := "Leave-one-out"
	if s.IsOneStepAhead() {
		predictiveName = "One-step-ahead prediction"
	}
	for _, criterion := range []struct {
		name      string
		posterior bool
		score     func(Candidate) float64
	}{
		{"AIC", false, func(c Candidate) float64 { return -c.AIC }},
		{predictiveName, true, func(c Candidate) float64 { return c.LOO.ELPD }},
		{"The marginal likelihood", true, func(c Candidate) float64 { return c.LogEvidence }},
	} {
		preferred := chosen
		for _, c := range s.Candidates {
			if c.Rejection == "" && criterion.score(c) > criterion.score(preferred) && (!criterion.posterior || c.UnreliableReason == nil) {
				preferred = c
			}
		}
		if preferred.States != best {
			sentences = append(sentences, fmt.Sprintf("%s prefers %d, by %.1f.", criterion.name, preferred.States, criterion.score(preferred)-criterion.score(chosen)))
		}
	}
	if len(sentences) == 1 {
		sentences = append(sentences, "No other criterion disagrees.")
	}
	if best == s.Candidates[0].States && best > 1 {
		sentences = append(sentences, "It is the smallest model tried, so fewer states may suffice.")
	}
	s.Recommendation = message.Literal(strings.Join(sentences, " "))
}
