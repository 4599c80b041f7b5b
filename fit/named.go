package fit

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

// maximiseNamedModel fits spec as it stands. Counts without a named family are Poisson unless the negative
// binomial is clearly better, because Poisson states would otherwise report the overdispersion as regimes.
func maximiseNamedModel(ctx context.Context, data model.Data, spec model.Spec, options Options) (*Maximum, error) {
	resolved, err := spec.Resolve(data)
	if err != nil {
		return nil, err
	}
	alternative, notes := resolved, []message.Text(nil)
	alternative.Columns = slices.Clone(resolved.Columns)
	for i, c := range resolved.Columns {
		switch column, _ := data.FindColumn(c.Name); {
		case spec.Family != "" || i < len(spec.Columns) && spec.Columns[i].Family != "":
		case c.Family == "poisson":
			alternative.Columns[i].Family = "negbinomial"
		case c.Family == "normal" && looksLikeAngles(column):
			notes = append(notes, message.Format("Took %q as normal, but its values fill one revolution. If they are angles, use {Spec.Family=vonmises}.", c.Name))
		default:
			notes = append(notes, message.Format("Took %q as %s. Set it with {Spec.Family}.", c.Name, c.Family))
		}
	}
	maximise := func(spec model.Spec) (*Maximum, error) {
		m, err := model.New(data, spec)
		if err != nil {
			return nil, err
		}
		return findMaximum(ctx, m, options)
	}
	x, err := maximise(resolved)
	if !slices.Equal(alternative.Columns, resolved.Columns) {
		switch other, otherErr := maximise(alternative); {
		case otherErr != nil:
		case err != nil:
			x, err, notes = other, nil, append(notes, message.Format("Chose negbinomial, whose parameters the model names."))
		case x.BIC()-other.BIC() > decisiveMargin:
			x, notes = other, append(notes, message.Format("Chose negbinomial: the counts are overdispersed, and it beats poisson by %.0f in BIC. Set it with {Spec.Family}.", x.BIC()-other.BIC()))
		default:
			notes = append(notes, message.Format("Chose poisson: negbinomial does not beat it by %d in BIC. Set it with {Spec.Family}.", decisiveMargin))
		}
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	x.Notes, x.SearchFindings = slices.Concat(notes, x.Notes), append(x.SearchFindings, checkRegimes(ctx, data, spec, x)...)
	return x, ctx.Err()
}

// checkRegimes returns a finding if a one-state model of the search for spec clearly beats x.
// The subsample grows with the data, so that the check stays a small part of the fit.
func checkRegimes(ctx context.Context, data model.Data, spec model.Spec, x *Maximum) []Finding {
	if spec.States == 1 || x.Collapsed || spec.Families != nil || spec.Fix != nil || spec.KnownState != "" {
		return nil
	}
	if spec.Columns == nil { // the inputs of the transitions must not become observed columns
		spec.Columns = numeric.Map(x.Model.Spec().Columns, func(c model.Observed) model.Observed { return model.Observed{Name: c.Name} })
	}
	spec.Priors, spec.Share, spec.Order, spec.Transitions, spec.TransitionOn = nil, nil, "", "", nil
	space, err := newSearchSpace(data, spec, min(max(data.StepCount()/20, 400), searchStepCount))
	if err != nil || x.Model.HasStructuralZero() && space.subsample.StepCount() < data.StepCount() {
		return nil
	}
	space.maxLags = min(space.maxLags, 3)
	oneState := space.newGreedySearch(ctx, x.Options).searchOneState()
	if oneState.rejection != nil {
		return nil
	}
	// Both models are scored on the observations that the chosen lags leave.
	oneState = space.fitCandidate(ctx, oneState.structure, space.subsample, oneState.lags, oneState, 0)
	named := space.refitOnSubsample(ctx, x, oneState.lags)
	if named.model == nil || oneState.rejection != nil || named.bic-oneState.bic <= decisiveMargin {
		return nil
	}
	other := oneState.model.Spec()
	return []Finding{NewFinding(NoRegimes,
		"One state, with %s (%v), explains the data better, by %s%.0f in BIC. The %d states still describe the levels that the series passes through, but they are no evidence of distinct regimes.",
		cmp.Or(describeStructure(other), "independent values"), FormatChanges(model.Spec{}, other), space.getGainQualifier(), named.bic-oneState.bic, spec.States)}
}

// refitOnSubsample returns the model of x on the subsample, maximised from the estimate of x.
func (space *searchSpace) refitOnSubsample(ctx context.Context, x *Maximum, conditioningLength int) *candidate {
	m, err := model.Restore(space.subsample, x.Model.Spec(), model.Snapshot{ConditioningLength: conditioningLength})
	if err != nil {
		return &candidate{rejection: err}
	}
	s := structure{states: m.States()}
	c := space.scoreCandidate(s, m, maximiseBriefly(ctx, m, [][]float64{m.TransferParameters(nil, x.Model, x.ParameterValues)}))
	if space.subsample.StepCount() < space.data.StepCount() { // only the whole series has to pay for the parameters
		c.bic -= float64(m.Dimension()) * math.Log(float64(m.ObservationCount())) * numeric.Indicator(m.States() > 1) * (1 - float64(space.subsample.StepCount())/float64(space.data.StepCount()))
	}
	return c
}

// getGainQualifier returns the words that precede a gain in BIC, which on a subsample is a lower bound.
func (space *searchSpace) getGainQualifier() string {
	if space.subsample.StepCount() < space.data.StepCount() {
		return "at least "
	}
	return ""
}
