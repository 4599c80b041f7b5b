package fit

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

const (
	// decisiveMargin is the difference in BIC above which one model clearly beats another.
	decisiveMargin = 10
	// searchStepCount is about the largest number of steps on which structures are compared.
	searchStepCount = 2000
)

var searchedStates = []int{1, 2, 3, 4, 5}

// Candidate is the best model that a search found for one number of states.
// The candidates of a search are scored on the same observations.
type Candidate struct {
	Spec               model.Spec
	LogLikelihood, BIC float64
	// Rejection, if not empty, is the reason why the model was ruled out whatever its BIC.
	Rejection string
}

// Maximise returns the maximum-likelihood estimate. If spec.States is 0 it searches for the model, by BIC: 1 to 5 states, and
// the families, lags, terms and shared scale that spec leaves open. Otherwise it chooses only between poisson and negbinomial.
func Maximise(ctx context.Context, data model.Data, spec model.Spec, options Options) (*Maximum, error) {
	options, err := options.Resolve()
	if err != nil {
		return nil, err
	}
	if spec.States != 0 {
		return maximiseNamedModel(ctx, data, spec, options)
	}
	maxima, err := searchModels(ctx, data, spec, searchedStates, options, false)
	if err != nil {
		return nil, err
	}
	return maxima[0], nil
}

// SearchModels returns the maximum of the best model for each of states that spec's priors and fixed values allow,
// the chosen one first. All condition on the same observations, so that their criteria can be compared.
func SearchModels(ctx context.Context, data model.Data, spec model.Spec, states []int, options Options) ([]*Maximum, error) {
	options, err := options.Resolve()
	if err != nil {
		return nil, err
	} else if len(states) == 0 {
		return nil, errors.New("no number of states to try")
	}
	return searchModels(ctx, data, spec, slices.Compact(slices.Sorted(slices.Values(states))), options, true)
}

// searchModels returns the chosen maximum and, with keepAll, the others.
func searchModels(ctx context.Context, data model.Data, spec model.Spec, states []int, options Options, keepAll bool) (maxima []*Maximum, err error) {
	spec, notes, err := excludeOutliers(data, spec)
	if err != nil {
		return nil, err
	}
	space, err := newSearchSpace(data, spec, searchStepCount)
	if err != nil {
		return nil, err
	}
	finalists := space.newGreedySearch(ctx, options).searchAll(states)
	if ctx.Err() != nil || !slices.ContainsFunc(finalists, func(c *candidate) bool { return c.model != nil }) {
		return nil, cmp.Or(ctx.Err(), finalists[len(finalists)-1].rejection)
	}
	finalists = slices.DeleteFunc(finalists, func(c *candidate) bool { return c.model == nil })
	isOmitted := func(c *candidate) bool { return c.states > 2 && space.isExpensive(c) && !keepAll }
	if best := slices.MinFunc(finalists, compareBIC); !isOmitted(best) {
		finalists = slices.DeleteFunc(finalists, func(c *candidate) bool { return isOmitted(c) && c.bic > best.bic+decisiveMargin })
	} else if !passesChecks(ctx, best, options) && slices.ContainsFunc(finalists, func(c *candidate) bool { return c.states == 2 }) {
		finalists = slices.DeleteFunc(finalists, isOmitted)
		notes = append(notes, message.Format("%d states have a lower BIC, but still fail the checks of fit and are slow on this many steps, so they are left out.", best.states))
	}
	fullSearch := map[*candidate]*Maximum{}
	if finalists, err = space.rescoreFinalists(ctx, finalists, options, keepAll, fullSearch); err != nil {
		return nil, err
	}
	best, candidates := finalists[0], make([]Candidate, len(finalists))
	for i, c := range finalists {
		if candidates[i] = (Candidate{c.model.Spec(), c.LogLikelihood, c.bic - best.measureOffset, ""}); c.rejection != nil {
			candidates[i].Rejection = c.rejection.Error()
		}
		if keepAll {
			maxima = append(maxima, fullSearch[c])
		}
	}
	chosenSpec := best.model.Spec()
	if !keepAll {
		var shrinkageNotes []message.Text
		chosenSpec, shrinkageNotes = space.shrinkSeason(best)
		notes = append(notes, shrinkageNotes...)
		m, err := model.New(data, chosenSpec)
		if maxima = append(maxima, fullSearch[best]); err == nil && (maxima[0] == nil || shrinkageNotes != nil || m.ConditioningLength() < best.model.ConditioningLength()) {
			maxima[0], err = maximiseFinalist(ctx, m, m.TransferParameters(nil, best.model, best.ParameterValues), options)
		}
		if err != nil {
			return nil, err
		}
	}
	notes = slices.Concat(describeChoice(candidates, states), []message.Text{message.Format("Chose %v", FormatChanges(model.Spec{}, chosenSpec))}, notes)
	slices.SortFunc(candidates, func(a, b Candidate) int { return a.Spec.States - b.Spec.States })
	for _, x := range maxima {
		x.Candidates, x.Notes = candidates, slices.Concat(notes, x.Notes)
	}
	return maxima, nil
}

// rescoreFinalists fits each finalist to all the data, conditioned on the most lags among them, and sorts them, best first.
// The full search runs on all with keepAll, and otherwise where it is cheap or the subsample may have missed a rare regime.
func (space *searchSpace) rescoreFinalists(ctx context.Context, finalists []*candidate, options Options, keepAll bool, fullSearch map[*candidate]*Maximum) ([]*candidate, error) {
	conditioningLength := slices.Max(numeric.Map(finalists, func(c *candidate) int { return c.model.Spec().Lags }))
	rescored, isSubsampled := make([]*candidate, len(finalists)), space.subsample.StepCount() < space.data.StepCount()
	advance := options.StartStage("finalists", len(finalists))
	if err := parallel.For(ctx, options.Threads, len(finalists), func(i int) {
		rescored[i] = space.fitCandidate(ctx, finalists[i].structure, space.data, conditioningLength, finalists[i], 0)
		advance(1)
	}); err != nil {
		return nil, err
	}
	for i, c := range rescored {
		if c.model == nil || !keepAll && !(c.model.HasClosedFormEmissions() && (isSubsampled || c.bic < slices.MinFunc(rescored, compareBIC).bic+3*decisiveMargin)) {
			continue
		}
		x, err := maximiseFinalist(ctx, c.model, c.ParameterValues, options)
		if err != nil {
			return nil, err
		}
		rescored[i] = space.scoreCandidate(c.structure, x.Model, x.Optimum)
		fullSearch[rescored[i]] = x
	}
	for i, c := range rescored {
		if first := finalists[i].rejection; c.model != nil && (errors.Is(c.rejection, errIndependent) && first == nil || c.rejection == nil && (errors.Is(first, errIndependent) || errors.Is(first, errMixture))) {
			c.rejection = first // the greedy search compared it with every mixture
		}
	}
	slices.SortStableFunc(rescored, compareBIC)
	// The likelihood of a change point already pays for its unknown time, so BIC overcharges it against a trend.
	if i := slices.IndexFunc(rescored, func(c *candidate) bool { return c.forward && c.states == 2 && c.rejection == nil }); i > 0 &&
		rescored[0].states == 1 && rescored[0].trend && rescored[i].bic-rescored[0].bic < math.Log(float64(space.data.StepCount())) {
		rescored[0], rescored[i] = rescored[i], rescored[0]
	}
	if rescored[0].model == nil {
		return nil, rescored[0].rejection
	}
	for !keepAll {
		best, margin := rescored[0], space.getStateMargin(rescored[0])
		i := slices.IndexFunc(rescored, func(c *candidate) bool {
			return c.model != nil && c.states < best.states && c.rejection == nil && c.bic < best.bic+margin
		})
		if i < 0 || margin == 0 {
			break
		}
		simpler := rescored[i]
		rescored = slices.Insert(slices.Delete(rescored, i, i+1), 0, simpler)
	}
	return slices.DeleteFunc(rescored, func(c *candidate) bool { return c.model == nil }), nil
}

// getStateMargin returns the gain in BIC that c needs over a model with fewer states. With lags
// or terms, a state that gains little is weakly identified, and its posterior often fails to converge.
func (space *searchSpace) getStateMargin(c *candidate) float64 {
	switch {
	case c.states == 2 && space.hasFewEpidemics(c.structure): // the harmonics that shrinkSeason adds can make the second state redundant
		return decisiveMargin
	case c.states > 2 && !c.model.HasClosedFormEmissions():
		return termMargin
	}
	return 0
}

// compareBIC is compareCandidates without the margin for families.
func compareBIC(a, b *candidate) int {
	return compareCandidates(&candidate{model: a.model, rejection: a.rejection, score: a.bic}, &candidate{model: b.model, rejection: b.rejection, score: b.bic})
}

// excludeOutliers adds the gross outliers of data to spec.Exclude, since one of them would otherwise decide the model.
func excludeOutliers(data model.Data, spec model.Spec) (_ model.Spec, notes []message.Text, err error) {
	resolved, err := spec.Resolve(data)
	if err != nil || spec.Exclude != nil {
		return spec, nil, err
	}
	columns := numeric.Map(resolved.Columns, func(o model.Observed) model.Column {
		column, _ := data.FindColumn(o.Name)
		return column
	})
	for c, column := range columns {
		for _, t := range findOutliers(data, column) {
			y := column.Values[t]
			if spec.Exposure == "" && spec.Trials == "" && !slices.ContainsFunc(slices.Delete(slices.Clone(columns), c, c+1), func(other model.Column) bool { return slices.Contains(other.Values, y) }) {
				spec.Exclude = append(spec.Exclude, y)
				notes = append(notes, message.Format("The value %v (%s, column %q) is an outlier, far from all the others, and is treated as missing. Check it; to keep it, name the model with {Spec.States}.", y, data.DescribeStep(t), column.Name))
			}
		}
	}
	return spec, notes, nil
}

// describeChoice explains the choice of candidates[0] from candidates, which are sorted best first.
func describeChoice(candidates []Candidate, states []int) (notes []message.Text) {
	best := candidates[0]
	find := func(hasRegimes bool) (Candidate, bool) {
		i := slices.IndexFunc(candidates, func(c Candidate) bool { return c.Spec.States > 1 == hasRegimes })
		return candidates[max(i, 0)], i >= 0
	}
	oneState, hasOneState := find(false)
	regimes, hasRegimes := find(true)
	margin, explanation := math.Abs(oneState.BIC-regimes.BIC), describeStructure(oneState.Spec)
	switch options := FormatChanges(model.Spec{}, regimes.Spec); {
	case len(states) == 1 || !hasOneState:
	case !hasRegimes || regimes.Rejection == errCollapsed.Error():
		notes = append(notes, message.Format("No model with regimes could be fitted (%s), so the data may still have them.", cmp.Or(regimes.Rejection, "the Spec allows none")))
	case regimes.Rejection != "" && regimes.BIC < oneState.BIC+decisiveMargin:
		notes = append(notes, message.Format("The data give no evidence of regimes. The best model with states (%v) is ruled out: %s.", options, regimes.Rejection))
	case margin <= decisiveMargin && oneState.Rejection == "":
		notes = append(notes, message.Format("The data do not decide whether there are regimes: the BIC is %.1f without them (%v) and %.1f with them (%v).",
			oneState.BIC, FormatChanges(model.Spec{}, oneState.Spec), regimes.BIC, options))
	case best.Spec.States == 1:
		notes = append(notes, message.Format("The data give no evidence of regimes: one state, with %s, explains them better by %.0f in BIC. The best model with regimes is %v.",
			cmp.Or(explanation, "independent values"), margin, options))
	default:
		note := message.Format("The data show regimes: %d states beat the best model without them (%s) by %.0f in BIC", best.Spec.States, cmp.Or(explanation, "independent values"), margin)
		if second := candidates[1]; second.Rejection == "" && second.BIC < best.BIC {
			note = message.Format("%v; %d states gain only %.1f more", note, second.Spec.States, best.BIC-second.BIC)
		} else if second.Rejection == "" && second.BIC-best.BIC <= decisiveMargin {
			note = message.Format("%v; %d states are close, %.1f behind", note, second.Spec.States, second.BIC-best.BIC)
		} else if best.Spec.States == states[len(states)-1] {
			note = message.Format("%v. No more states were tried", note)
		}
		notes = append(notes, message.Format("%v.", note))
	}
	return notes
}
