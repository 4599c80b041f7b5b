package schema

import (
	"math"
	"strconv"
	"strings"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/design"
	"github.com/hmmc-dev/hmmc/internal/family"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/model"
)

const maxThreads = 4096

// Settings holds the options that a model file can set. An unset option is zero.
type Settings struct {
	Table   table.Options // without the columns, which Spec names
	Spec    model.Spec
	Options fit.Options

	// These options have another type in the structs above. Resolve copies them there.
	Columns, SequenceKey, Exclude []string
	Seed                          *int64 // TOML has no unsigned integers
}

// Option is a flag, and the key of the same name in a model file. Section is its heading in the help.
type Option struct {
	Section, Name string
	Value         Value
	Help          string
}

// ListOptions returns the option table, bound to the fields of s. It defines the flags, their help,
// the keys of a model file and their order, and what [Settings.Override] copies.
func (s *Settings) ListOptions() []Option {
	t, m, o := &s.Table, &s.Spec, &s.Options
	return []Option{
		{"Data", "column", NewList(&s.Columns, "NAME[:FAMILY],...", splitColumns), "the observations; '#2' is the second column"},
		{"Data", "time", NewList(&t.Time, "NAME[,NAME]", SplitNames), "the time; none takes the rows in file order"},
		{"Data", "sequence", NewList(&s.SequenceKey, "NAME,...", SplitKey), "the columns that identify independent sequences"},
		{"Data", "step", NewString(&t.StepDuration, "DURATION"), "the time step, such as 30m, 1h, 7d or a number; rows go to the nearest step"},
		{"Data", "gaps", NewString(&t.Gaps, "missing|ignore"), "what absent times are (default missing)"},

		{"File", "delimiter", NewString(&t.Delimiter, "CHARACTER"), "between cells; also tab or space"},
		{"File", "decimal", NewString(&t.Decimal, "MARK"), "the decimal separator"},
		{"File", "thousands", NewString(&t.Thousands, "MARK"), "the thousands separator; also space"},
		{"File", "dates", NewString(&t.Dates, "dmy|mdy|ymd|iso|mmwr"), "the order within a date, or ISO or US weeks"},
		{"File", "skip", NewOptionalInteger(&t.Skip, table.MaxRows), "rows above the header"},
		{"File", "skip-last", NewOptionalInteger(&t.SkipLast, table.MaxRows), "rows below the data"},
		{"File", "blank", NewString(&t.Blank, "missing|skip"), "what an empty row is"},
		{"File", "missing", NewList(&t.Missing, "TEXT", nil), "another code for a missing value (repeats)"},
		{"File", "encoding", NewString(&t.Encoding, "NAME"), "of the text, such as shift_jis (default UTF-8)"},
		{"File", "sheet", NewString(&t.Sheet, "NAME"), "of a workbook"},

		{"Model", "states", NewInteger(&m.States, 1, model.MaxStates), "hidden states (default: a search for the whole model, with 1 to 5)"},
		{"Model", "family", NewString(&m.Family, "NAME"), strings.Join(family.ListNames(), ", ") + " (default: by the data)"},
		{"Model", "initial", NewString(&m.Initial, "KIND"), "estimated (default), stationary or uniform"},
		{"Model", "transitions", NewString(&m.Transitions, "free|forward"), "forward starts in state 1 and allows only transitions to the next"},
		{"Model", "order", NewString(&m.Order, "PARAMETER|none"), "the parameter that increases with the state"},
		{"Model", "prior", NewList(&m.Priors, "TEXT", nil), "such as 'lambda ~ gamma(1, 0.01)' (repeats)"},
		{"Model", "fix", NewList(&m.Fix, "TEXT", nil), "such as 'A[2,1] = 0' (repeats)"},
		{"Model", "share", NewList(&m.Share, "PARAMETER", SplitNames), "one value for all states (repeats)"},
		{"Model", "exposure", NewString(&m.Exposure, "NAME"), "the column that multiplies a rate"},
		{"Model", "trials", NewString(&m.Trials, "NAME"), "the column of binomial trials"},
		{"Model", "known-state", NewString(&m.KnownState, "NAME"), "the column of states, where known"},
		{"Model", "transition-on", NewList(&m.TransitionOn, "TERM,...", design.SplitTerms), "covariates of the transitions: NAME, factor(NAME), season(P[,H]), trend, weekday or a*b"},
		{"Model", "emission-on", NewList(&m.EmissionOn, "TERM,...", design.SplitTerms), "covariates of the observations"},
		{"Model", "lags", NewValue(&m.Lags, "N", parseLags), "each column's previous N values enter its first parameter"},
		{"Model", "exclude", NewList(&s.Exclude, "VALUE,...", SplitNames), "observed values that the model treats as missing"},
		{"Model", "structure", NewString(&m.Structure, "auto|plain"), "plain keeps lags and terms out of the model search"},

		{"Sampler", "chains", NewInteger(&o.Chains, 1, fit.MaxChains), "chains (default 4)"},
		{"Sampler", "warmup", NewInteger(&o.Warmup, 1, fit.MaxDraws), "iterations per chain (default: by the model's size)"},
		{"Sampler", "draws", NewInteger(&o.Draws, 1, fit.MaxDraws), "exactly N per chain (default: 1000, and more if needed)"},
		{"Sampler", "seed", NewOptionalInteger(&s.Seed, math.MaxInt64), "fixes every random choice"},
		{"Sampler", "sampler", NewString(&o.Sampler, "nuts|hmc"), "the sampler (default nuts)"},
		{"Sampler", "engine", NewString(&o.Engine, "kernel|tape"), "tape is the slow reference implementation (default kernel)"},
		{"Sampler", "threads", NewInteger(&o.Threads, 1, maxThreads), "no result depends on it (default: all cores)"},

		{"Output", "level", NewValue(&o.Level, "P", parseLevel), "the probability of intervals (default 0.95)"},
	}
}

// Override copies each option that is set in overrides to s.
func (s *Settings) Override(overrides Settings) {
	targets := s.ListOptions()
	for i, option := range overrides.ListOptions() {
		if !option.Value.variable.IsZero() {
			targets[i].Value.variable.Set(option.Value.variable)
		}
	}
	s.Resolve()
}

// Resolve copies Columns, SequenceKey, Exclude and Seed, if they are set, to Spec, Table and Options.
func (s *Settings) Resolve() {
	if len(s.Columns) > 0 {
		s.Spec.Columns = numeric.Map(s.Columns, parseColumn)
	}
	if len(s.SequenceKey) > 0 {
		s.Table.SetSequenceKey(s.SequenceKey)
	}
	if len(s.Exclude) > 0 {
		s.Spec.Exclude = numeric.Map(s.Exclude, func(text string) float64 {
			if value, err := strconv.ParseFloat(text, 64); err == nil {
				return value
			}
			return math.NaN() // which Spec.Resolve rejects
		})
	}
	if s.Seed != nil {
		s.Options.Seed, s.Options.ZeroSeed = uint64(*s.Seed), *s.Seed == 0
	}
}

// parseColumn parses NAME[:FAMILY]. Any other suffix is part of the name.
func parseColumn(text string) model.Observed {
	if name, suffix, _ := strings.CutLast(text, ":"); name != "" && suffix != "" {
		if f, err := family.Find(suffix, nil); err == nil {
			return model.Observed{Name: name, Family: f.Name()}
		}
	}
	return model.Observed{Name: text}
}
