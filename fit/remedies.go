package fit

import (
	"context"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/gof"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

const (
	remedyStepCount = 1500
	maxRemedies     = 2
)

// findRemedies fits the neighbours of the model of x, and describes those that clearly lower its BIC. It returns nil if none does.
func findRemedies(ctx context.Context, x *Maximum, causes []gof.Cause) message.Text {
	spec := x.Model.Spec()
	open := spec
	open.Columns, open.EmissionOn, open.Lags = slices.Clone(spec.Columns), nil, 0
	for c, f := range x.Model.Families() {
		if spec.Families == nil && f.Kind() != model.Symbols && f.Kind() != model.Angles && f.Kind() != model.Successes {
			open.Columns[c].Family = ""
		}
	}
	space, err := newSearchSpace(x.Model.Data(), open, remedyStepCount)
	if err != nil || x.Collapsed || x.Model.HasStructuralZero() && space.subsample.StepCount() < space.data.StepCount() {
		return nil
	}
	space.spec, space.maxLags = spec, max(min(space.maxLags, spec.Lags+2), spec.Lags)
	current := structure{states: spec.States, lags: spec.Lags}
	for g := range space.groups {
		group := &space.groups[g]
		name := spec.Columns[group.columns[0]].Family
		if current.families[g] = slices.IndexFunc(group.families, func(f familyOption) bool { return f.name == name }); current.families[g] < 0 {
			current.families[g], group.families = len(group.families), append(group.families, familyOption{name, 0})
		}
	}
	for _, cause := range causes {
		if cause.Kind == gof.Season {
			space.addPeriod(cause.Period)
		}
	}
	base := space.refitOnSubsample(ctx, x, space.maxLags)
	if base.structure = current; base.model == nil {
		return nil
	}
	base = space.scoreCandidate(current, base.model, base.Optimum)
	changes := slices.DeleteFunc(space.listNeighbours(current), func(s structure) bool {
		return s.sharedScale || s.lags < spec.Lags || s.lags == spec.Lags && s.sharedLags
	})
	if larger := current; spec.States < model.MaxStates/4 {
		larger.states++
		changes = append(changes, larger)
	}
	if i := slices.IndexFunc(causes, func(c gof.Cause) bool { return c.Kind == gof.WeekdaySeason }); i >= 0 {
		changes = append(changes, current)
		changes[len(changes)-1].dailyHarmonics = causes[i].Harmonics
	}
	candidates := space.newGreedySearch(ctx, x.Options).fitAll(changes, base)
	slices.SortStableFunc(candidates, compareBIC)
	var remedies []message.Text
	var fields []string
	for _, c := range candidates {
		if c.rejection != nil || base.bic-c.bic <= decisiveMargin || len(remedies) == maxRemedies {
			break
		}
		options := FormatChanges(spec, c.model.Spec())
		if field, _, _ := strings.Cut(options.String(), " "); !slices.Contains(fields, field) {
			fields, remedies = append(fields, field), append(remedies, message.Format("%v lowers BIC by %s%.0f", options, space.getGainQualifier(), base.bic-c.bic))
		}
	}
	if remedies == nil {
		return nil
	}
	return message.Format(" Of the changes tried, %v.", message.Join(remedies, ", and "))
}
