package model

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/design"
	"github.com/hmmc-dev/hmmc/internal/family"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/message"
)

// Limits on a model's size.
const (
	MaxStates  = hmm.MaxStates
	MaxColumns = 256 // observed together
	MaxLags    = 100
)

// Initial is the kind of initial distribution.
type Initial string

// The kinds of initial distribution.
const (
	Estimated  Initial = "estimated"
	Stationary Initial = "stationary"
	Uniform    Initial = "uniform"
)

// Transitions specifies which transitions are possible.
type Transitions string

// The kinds of transition matrix.
const (
	Free    Transitions = "free"
	Forward Transitions = "forward" // start in state 1, with transitions to the next state only
)

// Unordered is the [Spec.Order] that imposes no ordering.
const Unordered = "none"

// NoLags is the [Spec.Lags] that excludes lags from a model search. In a model it equals 0.
const NoLags = -1

// Structure specifies whether a model search considers lags and terms.
type Structure string

// The kinds of model search.
const (
	Auto  Structure = "auto"
	Plain Structure = "plain"
)

// Spec specifies a model. The zero value of each field is its default.
type Spec struct {
	States int
	// Family applies to each observed column that names none. For [New] the default is
	// poisson for counts, normal for other numbers and categorical for strings.
	Family string
	// Columns are the observed columns. The default is every column that no other field names.
	Columns     []Observed
	Initial     Initial
	Transitions Transitions
	// Order names the parameter that is ascending in the state. By default only
	// exchangeable states are ordered.
	Order string
	// Priors are statements such as "lambda ~ gamma(1, 0.01)", and Fix such as "A[2,1] = 0".
	Priors []string
	Fix    []string
	// Share names parameters that have one value for all states.
	Share []string
	// Exposure, Trials and KnownState name columns.
	Exposure   string
	Trials     string
	KnownState string
	// TransitionOn and EmissionOn are terms such as "temp", "factor(hour)*weekday" or "season(52,2)".
	TransitionOn []string
	EmissionOn   []string
	// Lags is the number of each column's previous values that enter the predictor of its first parameter.
	Lags int
	// Exclude lists values that are treated as missing in the observed columns.
	Exclude []float64
	// Structure applies where States is 0, so that package fit searches for a model.
	Structure Structure
	// Families extends the built-in families that Family and Columns can name.
	Families []Family
}

// Observed names an observed column and, optionally, its family.
type Observed struct{ Name, Family string }

// ListInputs returns the names of the columns that s reads besides the observed ones.
func (s Spec) ListInputs() (inputs []string, err error) {
	covariates, err := design.ListColumns(slices.Concat(s.TransitionOn, s.EmissionOn))
	for _, name := range append([]string{s.Exposure, s.Trials, s.KnownState}, covariates...) {
		if name != "" && !slices.Contains(inputs, name) {
			inputs = append(inputs, name)
		}
	}
	return inputs, err
}

// Resolve validates s against data and applies the defaults, so that Columns names every observed column and its family.
func (s Spec) Resolve(data Data) (Spec, error) {
	if err := data.Validate(); err != nil {
		return s, err
	}
	s.Initial = Initial(strings.ToLower(string(cmp.Or(s.Initial, Estimated))))
	s.Transitions = Transitions(strings.ToLower(string(cmp.Or(s.Transitions, Free))))
	switch structure := Structure(strings.ToLower(string(s.Structure))); {
	case structure != "" && structure != Auto && structure != Plain:
		return s, message.Errorf("{Spec.Structure=%s}: use auto or plain", s.Structure)
	case !numeric.AllFinite(s.Exclude):
		return s, message.Errorf("{Spec.Exclude} takes finite numbers")
	case s.Lags < NoLags || s.Lags > MaxLags:
		return s, message.Errorf("{Spec.Lags=%d}: use 0 to %d", s.Lags, MaxLags)
	case !slices.Contains([]Initial{Estimated, Stationary, Uniform}, s.Initial):
		return s, message.Errorf("{Spec.Initial=%s}: use estimated, stationary or uniform", s.Initial)
	case s.Transitions != Free && s.Transitions != Forward:
		return s, message.Errorf("{Spec.Transitions=%s}: use free or forward", s.Transitions)
	case s.Initial == Stationary && len(s.TransitionOn) > 0:
		return s, message.Errorf("{Spec.Initial=stationary} needs one transition matrix, but {Spec.TransitionOn} gives each step its own")
	case s.Initial == Uniform && s.Transitions == Forward:
		return s, message.Errorf("{Spec.Transitions=forward} starts in state 1, so {Spec.Initial} cannot be uniform")
	}
	inputs, err := s.ListInputs()
	if err != nil {
		return s, err
	}
	if s.Columns = slices.Clone(s.Columns); len(s.Columns) == 0 {
		for _, c := range data.Columns {
			if !slices.ContainsFunc(inputs, func(input string) bool { return strings.EqualFold(input, c.Name) }) {
				s.Columns = append(s.Columns, Observed{Name: c.Name})
			}
		}
	}
	if n := len(s.Columns); n == 0 || n > MaxColumns {
		return s, fmt.Errorf("%d observed columns; a model takes 1 to %d", n, MaxColumns)
	}
	for i, observed := range s.Columns {
		c, err := data.FindColumn(observed.Name)
		if err != nil {
			return s, err
		}
		if slices.Contains(inputs, c.Name) || slices.ContainsFunc(s.Columns[:i], func(o Observed) bool { return o.Name == c.Name }) {
			return s, fmt.Errorf("column %q is used twice: an observed column can have no other role", c.Name)
		}
		name := cmp.Or(observed.Family, s.Family)
		if name == "" {
			name = s.inferFamily(c)
		}
		f, err := family.Find(name, s.Families)
		if err != nil {
			return s, err
		}
		s.Columns[i] = Observed{c.Name, f.Name()}
	}
	s.Family, s.Lags, s.Structure = "", max(s.Lags, 0), Structure(strings.ToLower(string(s.Structure)))
	return s, nil
}

// inferFamily follows the majority of the values, so that a few non-integers among
// counts are reported as errors and do not change the model.
func (s Spec) inferFamily(c Column) string {
	observedCount, nonCounts := 0, 0
	for t, y := range c.Values {
		if !math.IsNaN(y) && c.CensoringAt(t) == Exact {
			if observedCount++; !numeric.IsCount(y) {
				nonCounts++
			}
		}
	}
	switch {
	case c.Levels != nil:
		return "categorical"
	case nonCounts > max(2, observedCount/20) || 2*nonCounts > observedCount:
		return "normal"
	case s.Trials != "":
		return "binomial"
	}
	return "poisson"
}
