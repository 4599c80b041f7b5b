package schema

import (
	"encoding/json"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/model"
)

// DocumentFormat is the version of the document that --json prints.
const DocumentFormat = 1

// Number is a float64 that is encoded as null unless it is finite.
type Number float64

// None is the missing Number.
var None = Number(math.NaN())

// MarshalJSON writes the shortest representation that round-trips.
func (x Number) MarshalJSON() ([]byte, error) {
	if !numeric.IsFinite(float64(x)) {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, float64(x), 'g', -1, 64), nil
}

// UnmarshalJSON reads null as NaN.
func (x *Number) UnmarshalJSON(text []byte) error {
	*x = None
	return json.Unmarshal(text, (*float64)(x))
}

// Numbers converts values for JSON.
func Numbers(values []float64) (numbers []Number) {
	for _, v := range values {
		numbers = append(numbers, Number(v))
	}
	return numbers
}

// Interval is a lower and an upper bound.
type Interval [2]Number

// NewInterval returns nil, which is encoded as null, if both bounds are NaN.
func NewInterval(bounds [2]float64) *Interval {
	if math.IsNaN(bounds[0]) && math.IsNaN(bounds[1]) {
		return nil
	}
	return &Interval{Number(bounds[0]), Number(bounds[1])}
}

// Document is what every command prints under --json. Fields that a command does
// not compute are null. A command with further keys embeds it.
type Document struct {
	Format int    `json:"format"`
	Data   *Data  `json:"data"`
	States int    `json:"states,omitempty"`
	Family string `json:"family,omitempty"`
	// Structure is nil in a document without a model.
	*Structure
	// Candidates is empty unless a search chose the model.
	Candidates []Candidate `json:"candidates,omitzero"`
	// Symbols are those of the first categorical column. Columns has them all.
	Symbols       []string    `json:"symbols,omitempty"`
	Columns       []Column    `json:"columns,omitempty"`
	LogLikelihood Number      `json:"loglik"`
	AIC           Number      `json:"aic"`
	BIC           Number      `json:"bic"`
	Level         float64     `json:"level,omitempty"`
	Parameters    []Parameter `json:"parameters"`
	Optima        []Optimum   `json:"optima,omitempty"`
	Refits        *Refits     `json:"bootstrap,omitempty"`
	Current       [][]Number  `json:"current"`
	Sampler       *Sampler    `json:"sampler"`
	Modes         []Mode      `json:"modes"`
	Notes         []string    `json:"notes,omitempty"`
	Findings      []Finding   `json:"findings"`
	OK            bool        `json:"ok"`
	Incomplete    bool        `json:"incomplete,omitempty"`
}

// Optimum is a local maximum of the likelihood. It has Values only in a [Run].
type Optimum struct {
	LogLikelihood float64 `json:"loglik"`
	ReachedCount  int     `json:"starts"`
	Converged     bool    `json:"converged"`
	Collapsed     bool    `json:"collapsed,omitempty"`
	Values        Values  `json:"values,omitempty"`
}

func newOptimum(o fit.Optimum) Optimum {
	return Optimum{o.LogLikelihood, o.ReachedCount, o.Converged, o.Collapsed, nil}
}

// Finding is a failed check, with its options rendered as flags.
type Finding struct {
	Kind    fit.Kind `json:"kind"`
	Message string   `json:"message"`
}

// NewFindings converts findings. The result is never nil.
func NewFindings(findings []fit.Finding) []Finding {
	return numeric.Map(findings, func(f fit.Finding) Finding { return Finding{f.Kind, FormatText(f.Text)} })
}

// Data counts the steps with and without an observation.
type Data struct {
	Observations int `json:"observations"`
	Missing      int `json:"missing"`
	Sequences    int `json:"sequences"`
}

// Column is an observed column.
type Column struct {
	Name    string   `json:"name"`
	Family  string   `json:"family"`
	Symbols []string `json:"symbols,omitempty"`
}

// Parameter holds the estimates of one parameter.
type Parameter struct {
	Name      string    `json:"name"`
	Fixed     bool      `json:"fixed,omitempty"`
	MLE       Number    `json:"mle"`
	Boundary  bool      `json:"boundary"`
	Wald      *Interval `json:"wald"`
	Profile   *Interval `json:"profile"`
	Bootstrap *Interval `json:"bootstrap"`
	Mean      Number    `json:"mean"`
	SD        Number    `json:"sd"`
	Median    Number    `json:"median"`
	Interval  *Interval `json:"interval"`
	MCSE      Number    `json:"mcse"`
	RHat      Number    `json:"rhat"`
	ESSBulk   Number    `json:"ess_bulk"`
	ESSTail   Number    `json:"ess_tail"`

	// These accompany the intervals of mle and compare. A clamped bound, lower or upper, is that of the parameter's range.
	StandardError  Number  `json:"se,omitzero"`
	Undetermined   bool    `json:"undetermined,omitzero"`
	WaldClamped    [2]bool `json:"wald_cut,omitzero"`
	ProfileClamped [2]bool `json:"profile_cut,omitzero"`
}

// Sampler describes the sampling. Draws and Warmup are per chain.
type Sampler struct {
	Seed        uint64   `json:"seed"`
	Chains      int      `json:"chains"`
	Warmup      int      `json:"warmup"`
	Draws       int      `json:"draws"`
	Gradients   int      `json:"gradients"`
	Divergences int      `json:"divergences"`
	EBFMI       []Number `json:"ebfmi"`
	Kernel      string   `json:"kernel,omitempty"`
}

// Mode is one posterior mode. Medians, set if there are several modes, is in the order of the Parameters.
type Mode struct {
	Weight        Number   `json:"weight"`
	LogLikelihood Number   `json:"loglik"`
	Medians       []Number `json:"medians,omitempty"`
}

// NewDocument returns an empty document.
func NewDocument() Document {
	return Document{Format: DocumentFormat, LogLikelihood: None, AIC: None, BIC: None, Findings: []Finding{}, OK: true}
}

// NewModelDocument describes a model and its data.
func NewModelDocument(m *model.Model) Document {
	d, data := NewDocument(), m.Data()
	d.Data, d.States, d.Structure = &Data{Sequences: len(data.Ends)}, m.States(), NewStructure(m.Spec())
	for t := range data.StepCount() {
		if m.IsObserved(t) {
			d.Data.Observations++
		} else {
			d.Data.Missing++
		}
	}
	for c, observed := range m.Spec().Columns {
		if d.Columns = append(d.Columns, Column{observed.Name, observed.Family, data.Columns[c].Levels}); d.Symbols == nil {
			d.Symbols = data.Columns[c].Levels
		}
	}
	d.Family, d.Notes = strings.Join(ListFamilyNames(m.Spec()), ","), m.Notes()
	return d
}

// ListFamilyNames returns each column's family, or the one that all share.
func ListFamilyNames(spec model.Spec) []string {
	names := numeric.Map(spec.Columns, func(c model.Observed) string { return c.Family })
	if slices.Min(names) == slices.Max(names) {
		return names[:1]
	}
	return names
}

// NewMaximumDocument adds the maximum-likelihood estimate. Its Parameters are in the model's order.
func NewMaximumDocument(x *fit.Maximum) Document {
	d := NewModelDocument(x.Model)
	d.Level, d.Optima, d.Notes = x.Options.Level, numeric.Map(x.Optima, newOptimum), slices.Concat(d.Notes, FormatTexts(x.Notes))
	d.Candidates = numeric.Map(x.Candidates, NewCandidate)
	d.SetFindings(x.SearchFindings)
	for i, p := range x.Model.Parameters() {
		entry := Parameter{Name: p.Name, Fixed: p.Fixed, MLE: None, Mean: None, SD: None, Median: None, MCSE: None, RHat: None, ESSBulk: None, ESSTail: None}
		entry.MLE, entry.Boundary = Number(x.Estimate(i)), x.Boundary[i] && !x.Collapsed
		d.Parameters = append(d.Parameters, entry)
	}
	if !x.Collapsed {
		d.LogLikelihood, d.AIC, d.BIC = Number(x.LogLikelihood), Number(x.AIC()), Number(x.BIC())
	}
	return d
}

// NewFitDocument adds the posterior and its checks.
func NewFitDocument(r *fit.Result) Document {
	d := NewMaximumDocument(r.Maximum)
	d.SetEstimates(r.Parameters)
	d.SetFindings(r.Findings)
	for i, undetermined := range r.FindUndetermined() {
		d.Parameters[i].Undetermined = undetermined
	}
	for _, probabilities := range r.Current {
		current := Numbers(probabilities)
		for k := range current {
			current[k] = min(current[k], 1) // which a mean over draws can exceed by rounding
		}
		d.Current = append(d.Current, current)
	}
	for _, mode := range r.Modes {
		d.Modes = append(d.Modes, Mode{Number(mode.Weight), Number(mode.LogLikelihood), Numbers(mode.Medians)})
	}
	d.Incomplete, d.Sampler = r.Interrupted, &Sampler{
		Seed: r.Options.Seed, Chains: len(r.Chains), Warmup: r.Warmup, Draws: len(r.Chains[0].Draws), Gradients: r.GradientCount,
		Divergences: r.CountDivergences(), EBFMI: Numbers(r.EBFMI()), Kernel: hmm.DetectInstructionSet(d.States),
	}
	if r.Options.Engine == model.Tape {
		d.Sampler.Kernel = string(model.Tape)
	}
	return d
}

// SetEstimates replaces the Parameters.
func (d *Document) SetEstimates(estimates []fit.Estimate) {
	d.Parameters = make([]Parameter, len(estimates))
	for i, e := range estimates {
		d.Parameters[i] = Parameter{
			Name: e.Name, Fixed: e.Fixed, MLE: Number(e.MLE), Boundary: e.Boundary,
			Mean: Number(e.Mean), SD: Number(e.SD), Median: Number(e.Median), Interval: NewInterval(e.Interval),
			MCSE: Number(e.MCSE), RHat: Number(e.RHat), ESSBulk: Number(e.ESSBulk), ESSTail: Number(e.ESSTail),
		}
	}
}

// SetFindings replaces the Findings, and OK with them.
func (d *Document) SetFindings(findings []fit.Finding) {
	d.Findings, d.OK = NewFindings(findings), !slices.ContainsFunc(findings, fit.Finding.IsFatal)
}

// WriteJSON writes a Document, or a struct that embeds one.
func WriteJSON[D any](w io.Writer, document D) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}

// SetIntervals adds the maximum-likelihood intervals to a document that has the model's Parameters.
func (d *Document) SetIntervals(c *analysis.ConfidenceTable) {
	convert := func(i analysis.Interval) *Interval { return NewInterval([2]float64{i.Lower, i.Upper}) }
	for i, p := range c.Parameters {
		entry := &d.Parameters[i]
		entry.Fixed, entry.Boundary, entry.Undetermined = p.Fixed, p.Boundary, p.Undetermined
		entry.Wald, entry.Profile, entry.Bootstrap = convert(p.Wald), convert(p.Profile), convert(p.Bootstrap)
		entry.WaldClamped, entry.ProfileClamped = [2]bool{p.Wald.LowerClamped, p.Wald.UpperClamped}, [2]bool{p.Profile.LowerClamped, p.Profile.UpperClamped}
		if p.Wald.Exists() {
			entry.StandardError = Number(p.StandardError)
		}
	}
	if d.Notes = slices.Concat(d.Notes, FormatTexts(c.Notes)); c.Replicates > 0 {
		d.Refits = &Refits{c.Replicates, c.Failed}
	}
}

// Refits counts a bootstrap's data sets, and those among them whose refit failed.
type Refits struct {
	Replicates int `json:"replicates"`
	Failed     int `json:"failed"`
}
