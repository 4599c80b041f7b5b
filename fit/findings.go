package fit

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/message"
)

// Thresholds of the findings.
const (
	maxRHat                = 1.01
	minESS                 = 100  // per chain, bulk and tail
	maxAmbiguousProportion = 0.05 // of draws, for weak_order and surplus_state
	maxSwitchingProportion = 0.01
	maxPriorSensitivity    = 0.05
	maxIntervalShift       = 0.1 // of an end point under another prior, as a proportion of the interval's width
)

// Kind names a check.
type Kind string

// The kinds of finding.
const (
	UnconfirmedMaximum Kind = "unconfirmed_maximum"
	NoRegimes          Kind = "no_regimes"
	PoorFit            Kind = "poor_fit"
	SurplusState       Kind = "surplus_state"
	WeakOrder          Kind = "weak_order"
	MultipleModes      Kind = "multiple_modes"
	Switching          Kind = "switching"
	PermutedChains     Kind = "permuted_chains"
	PriorSensitive     Kind = "prior_sensitive"
	Divergences        Kind = "divergences"
	NotConverged       Kind = "not_converged"
)

// findingOrder lists the kinds with root causes first.
var findingOrder = []Kind{NoRegimes, PoorFit, SurplusState, WeakOrder, MultipleModes, Switching, PermutedChains, UnconfirmedMaximum, PriorSensitive, Divergences, NotConverged}

// Finding is a failed check. Its message describes the failure and suggests a change.
type Finding struct {
	Kind Kind
	// Text refers to the options to change, and Message is Text in Go syntax.
	Text    message.Text
	Message string
}

// IsFatal reports whether the finding means that the draws do not represent the posterior.
func (f Finding) IsFatal() bool { return f.Kind.IsFatal() }

// IsFatal is [Finding.IsFatal] for any finding of kind k.
func (k Kind) IsFatal() bool { return k == NotConverged || k == Divergences }

func (f Finding) String() string { return string(f.Kind) + ": " + f.Message }

// NewFinding formats a finding as [message.Format] does.
func NewFinding(kind Kind, format string, arguments ...any) Finding {
	text := message.Format(format, arguments...)
	return Finding{kind, text, text.String()}
}

// OK reports whether the draws can be trusted to represent the posterior. There may still be Findings about the model.
func (r *Result) OK() bool { return !slices.ContainsFunc(r.Findings, Finding.IsFatal) }

// Has reports whether there is a finding of a kind.
func (r *Result) Has(kind Kind) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Kind == kind })
}

func (r *Result) addFindings(findings ...Finding) {
	r.Findings = append(r.Findings, findings...)
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return slices.Index(findingOrder, a.Kind) - slices.Index(findingOrder, b.Kind)
	})
}

// joinWithAnd joins two or more items as "a, b and c".
func joinWithAnd(items []string) string {
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

func newInterruptedFinding(drawCount int) Finding {
	return NewFinding(NotConverged, "The run was interrupted at %d draws per chain and is incomplete. Fit again.", drawCount)
}

// selectSampled returns the estimates whose convergence is checked. A constant has no R-hat.
func selectSampled(estimates []Estimate) []Estimate {
	return slices.DeleteFunc(slices.Clone(estimates), func(e Estimate) bool { return !e.IsSampled() })
}

// findMaxRHat returns the estimate with the largest R-hat, which is NaN if none has one.
func findMaxRHat(estimates []Estimate) Estimate {
	return slices.MaxFunc(append([]Estimate{{RHat: math.NaN()}}, selectSampled(estimates)...), func(a, b Estimate) int { return cmp.Compare(a.RHat, b.RHat) })
}

// checkConvergence checks divergenceCount, and the R-hat and effective sample size of estimates from chainCount chains.
func checkConvergence(estimates []Estimate, chainCount, divergenceCount int) (findings []Finding) {
	if divergenceCount > 0 {
		findings = append(findings, NewFinding(Divergences,
			"%d of the draws diverged, so the sampler may have missed part of the posterior. Try fewer states or more informative priors.", divergenceCount))
	}
	checked := selectSampled(estimates)
	if len(checked) == 0 {
		return findings
	}
	ess := func(e Estimate) float64 { return min(e.ESSBulk, e.ESSTail) }
	worst, minESSEstimate := findMaxRHat(estimates), slices.MinFunc(checked, func(a, b Estimate) int { return cmp.Compare(ess(a), ess(b)) })
	switch requiredESS := minESS * min(chainCount, DefaultChains); {
	case worst.RHat > maxRHat:
		findings = append(findings, NewFinding(NotConverged,
			"The chains disagree on %s (R-hat %.3f, over %v). Do not use these estimates: deal with any finding above, or raise {Options.Draws}.", worst.Name, min(worst.RHat, 999), maxRHat))
	case math.IsNaN(ess(minESSEstimate)):
		findings = append(findings, NewFinding(NotConverged, "There are too few distinct draws of %s to judge convergence. Raise {Options.Draws}.", minESSEstimate.Name))
	case ess(minESSEstimate) < float64(requiredESS):
		findings = append(findings, NewFinding(NotConverged,
			"%s has only %.0f effective draws, and %d are needed. Deal with any finding above, or raise {Options.Draws}.", minESSEstimate.Name, ess(minESSEstimate), requiredESS))
	}
	return findings
}

// checkSwitching checks the permutations of unordered draws for switching within and between chains.
func checkSwitching(l diagnostics.Labellings) (findings []Finding) {
	switchCount, switchesWithin, differsBetween := 0, false, false
	for c, proportions := range l.Proportions {
		switchCount += l.SwitchCounts[c]
		switchesWithin = switchesWithin || slices.Max(proportions) < 1-maxSwitchingProportion
		differsBetween = differsBetween || proportions[0] < maxSwitchingProportion
	}
	if switchesWithin {
		findings = append(findings, NewFinding(Switching,
			"The states switch labels within chains, %d times in all. The summaries are relabelled; do not average the raw draws by label.", switchCount))
	}
	if differsBetween {
		findings = append(findings, NewFinding(PermutedChains,
			"The chains number the states differently. That is harmless once they are relabelled, as the summaries are; do not pool the raw draws."))
	}
	return findings
}

func (r *Result) checkLabels() (findings []Finding) {
	const suggestion = "Do not interpret the state probabilities; fit fewer states."
	l, classes := r.Labels, r.Model.PosteriorExchangeClasses()
	closePairs := slices.DeleteFunc(slices.Clone(l.Pairs), func(p StatePair) bool {
		return classes[p.First] != classes[p.Second] || p.CloseProportion < maxAmbiguousProportion
	})
	if emptyState := slices.Index(l.EmptyProportion, slices.Max(l.EmptyProportion)); l.EmptyProportion[emptyState] >= maxAmbiguousProportion && len(classes) > 1 {
		findings = append(findings, NewFinding(SurplusState, "State %d is empty in %.0f%% of draws. %s", emptyState+1, 100*l.EmptyProportion[emptyState], suggestion))
	} else if len(closePairs) > 0 {
		p := slices.MaxFunc(closePairs, func(a, b StatePair) int { return cmp.Compare(a.CloseProportion, b.CloseProportion) })
		findings = append(findings, NewFinding(SurplusState, "States %d and %d cannot be told apart in %.0f%% of draws. %s", p.First+1, p.Second+1, 100*p.CloseProportion, suggestion))
	}
	if l.Applied {
		return append(findings, checkSwitching(l.Labellings)...)
	}
	if l.OtherProportion >= maxAmbiguousProportion {
		var mixed []string
		for k, from := range l.Labellings.Permutations[1] {
			if from != l.MostFrequent[k] {
				mixed = append(mixed, fmt.Sprint(k+1))
			}
		}
		findings = append(findings, NewFinding(WeakOrder,
			"The ordering by %s cuts through the posterior: in %.0f%% of draws states %s switch labels, so their summaries mix. Fit fewer states, or try {Spec.Order=none}.",
			r.Model.Order(), 100*l.OtherProportion, joinWithAnd(mixed)))
	}
	return findings
}

func (r *Result) checkModes() []Finding {
	if len(r.Modes) < 2 {
		return nil
	}
	weights := numeric.Map(r.Modes, func(mode Mode) string { return fmt.Sprintf("%.2f", mode.Weight) })
	suggestion := "read each mode on its own"
	if r.Has(SurplusState) {
		suggestion = "the surplus state is the likely cause"
	}
	return []Finding{NewFinding(MultipleModes,
		"The data have %d explanations that no relabelling joins, with weights %s. The summaries average over them: %s.",
		len(r.Modes), joinWithAnd(weights), suggestion)}
}
