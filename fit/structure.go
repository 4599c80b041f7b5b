package fit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/family"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

const (
	maxFamilyGroups = 4
	maxSeasons      = 3
	maxHarmonics    = 8
)

// structure is a point of the model search: the additions to the user's Spec. It is comparable.
type structure struct {
	states         int
	families       [maxFamilyGroups]int // by group of columns: an index into its families
	lags           int
	harmonics      [maxSeasons]int // by period of the search space
	trend, weekday bool
	// dailyHarmonics is the number of harmonics of a daily season that each weekday has for itself.
	dailyHarmonics int
	// sharedLags and sharedScale are false with one state.
	sharedLags, sharedScale bool
	forward                 bool
}

// normalise clears the fields that have no effect, so that equal models have equal structures.
func (s structure) normalise() structure {
	s.sharedLags, s.sharedScale, s.forward = s.sharedLags && s.lags > 0 && s.states > 1, s.sharedScale && s.states > 1, s.forward && s.states > 1
	return s
}

// buildSpec returns the user's Spec with the additions of s. The coefficients of added terms are shared,
// because a state's own coefficients are unconstrained at the times when that state never occurs.
func (space *searchSpace) buildSpec(s structure) model.Spec {
	spec := space.spec
	spec.States, spec.Lags, spec.Columns, spec.Structure = s.states, max(spec.Lags, s.lags), slices.Clone(spec.Columns), ""
	var terms, shared []string
	for g, group := range space.groups {
		name := group.families[s.families[g]].name
		for _, c := range group.columns {
			spec.Columns[c].Family = name
		}
		f, _ := family.Find(name, spec.Families)
		for _, p := range f.Parameters(model.Sample{}) {
			if s.sharedScale && (p.Name == "sigma" || p.Name == "phi") || p.Name == "nu" && !group.isNamed {
				shared = append(shared, p.Name)
			}
		}
	}
	if s.trend {
		terms = append(terms, "trend")
	}
	for i, period := range space.periods {
		if s.harmonics[i] > 0 {
			terms = append(terms, strings.Replace(fmt.Sprintf("season(%.6g,%d)", period, s.harmonics[i]), ",1)", ")", 1))
		}
	}
	if s.dailyHarmonics > 0 {
		terms = append(terms, fmt.Sprintf("weekday*season(%.6g,%d)", space.data.TimeAxis.CountStepsPerDay(), s.dailyHarmonics))
	} else if s.weekday {
		terms = append(terms, "weekday")
	}
	if terms != nil && spec.EmissionOn == nil {
		shared = append(shared, "beta")
	}
	if s.sharedLags {
		shared = append(shared, "ar")
	}
	if spec.EmissionOn = slices.Concat(spec.EmissionOn, terms); s.forward {
		spec.Transitions = model.Forward
	}
	for _, name := range shared {
		if s.states > 1 && !slices.Contains(spec.Share, name) {
			spec.Share = append(slices.Clone(spec.Share), name)
		}
	}
	return spec
}

// listNeighbours returns the structures that differ from s by one change, with the same number of states.
func (space *searchSpace) listNeighbours(s structure) (neighbours []structure) {
	add := func(isAllowed bool, change func(*structure)) {
		if other := s; isAllowed {
			if change(&other); other.normalise() != s && !slices.Contains(neighbours, other.normalise()) {
				neighbours = append(neighbours, other.normalise())
			}
		}
	}
	for g, group := range space.groups {
		for i, f := range group.families {
			add(true, func(o *structure) {
				if o.families[g] = i; f.name == "vonmises" && len(space.spec.Columns) == 1 { // it has no link
					*o = structure{states: s.states, families: o.families}
				}
			})
		}
	}
	for _, lags := range []int{0, s.lags - 1, s.lags + 1, s.lags + 2} {
		add(lags >= 0 && lags <= space.maxLags, func(o *structure) { o.lags, o.sharedLags = lags, s.sharedLags || s.lags == 0 })
	}
	add(true, func(o *structure) { o.sharedLags = !s.sharedLags })
	withScale, withoutScale := s, s
	withScale.sharedScale, withoutScale.sharedScale = true, false
	add(len(space.buildSpec(withScale).Share) > len(space.buildSpec(withoutScale).Share), func(o *structure) { o.sharedScale = !s.sharedScale })
	add(space.allowsTrend && !s.forward, func(o *structure) { o.trend = !s.trend })
	add(space.allowsWeekday, func(o *structure) { o.weekday = !s.weekday })
	for i, period := range space.periods {
		for _, h := range []int{0, s.harmonics[i] - 1, s.harmonics[i] + 1, s.harmonics[i] + 2} {
			add(h >= 0 && h <= maxHarmonics && float64(2*h) <= period, func(o *structure) { o.harmonics[i] = h })
		}
	}
	return neighbours
}

// FormatChanges returns the options that turn the resolved Spec base into spec. From the zero Spec,
// they are all that a model search can choose, and so repeat its choice.
func FormatChanges(base, spec model.Spec) message.Text {
	var options []message.Text
	add := func(isChanged bool, format string, arguments ...any) {
		if isChanged {
			options = append(options, message.Format(format, arguments...))
		}
	}
	var columns []string
	for _, c := range spec.Columns {
		columns = append(columns, c.Name+":"+c.Family)
	}
	isMixed := slices.ContainsFunc(spec.Columns, func(c model.Observed) bool { return c.Family != spec.Columns[0].Family })
	add(spec.States != base.States, "{Spec.States=%d}", spec.States)
	add(!isMixed && !slices.Equal(spec.Columns, base.Columns), "{Spec.Family=%s}", spec.Columns[0].Family)
	add(isMixed && !slices.Equal(spec.Columns, base.Columns), "{Spec.Columns=%s}", strings.Join(columns, ","))
	add(spec.Lags != base.Lags, "{Spec.Lags=%d}", spec.Lags)
	add(!slices.Equal(spec.EmissionOn, base.EmissionOn), "{Spec.EmissionOn=%s}", strings.Join(spec.EmissionOn, ","))
	add(!slices.Equal(spec.Share, base.Share), "{Spec.Share=%s}", strings.Join(spec.Share, ","))
	add(spec.Transitions == model.Forward && base.Transitions != model.Forward, "{Spec.Transitions=forward}")
	for _, prior := range spec.Priors {
		add(hasShrunkSeason(spec) && !slices.Contains(base.Priors, prior), "{Spec.Priors=%s}", prior)
	}
	for _, value := range spec.Exclude {
		add(!slices.Contains(base.Exclude, value), "{Spec.Exclude=%v}", value)
	}
	return message.Join(options, " ")
}

// describeStructure lists, in words, what a model has besides its states.
func describeStructure(spec model.Spec) string {
	var parts []string
	if spec.Lags == 1 {
		parts = append(parts, "dependence on the previous value")
	} else if spec.Lags > 1 {
		parts = append(parts, fmt.Sprintf("dependence on the previous %d values", spec.Lags))
	}
	for _, term := range spec.EmissionOn {
		period, isSeason := strings.CutPrefix(strings.TrimSuffix(term, ")"), "season(")
		switch period, _, _ = strings.Cut(period, ","); {
		case term == "trend":
			parts = append(parts, "a trend")
		case term == "weekday":
			parts = append(parts, "the day of the week")
		case isSeason:
			parts = append(parts, "a season of "+period+" steps")
		default:
			parts = append(parts, "the effect of "+term)
		}
	}
	shapes := map[string]string{
		"negbinomial": "overdispersed counts", "student_t": "heavy tails", "lognormal": "skew", "gamma": "skew",
		"zipoisson": "excess zeros", "zinegbinomial": "excess zeros", "zigamma": "exact zeros", "zilognormal": "exact zeros",
	}
	for _, c := range spec.Columns {
		if shape := shapes[c.Family]; shape != "" && !slices.Contains(parts, shape) {
			parts = append(parts, shape)
		}
	}
	if len(parts) < 2 {
		return strings.Join(parts, "")
	}
	return joinWithAnd(parts)
}
