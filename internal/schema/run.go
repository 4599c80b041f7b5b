package schema

import (
	"cmp"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

// Format is the version of the run directory. An optional key whose absence means its zero value does not raise it.
const Format = 2

// RunModelHeading is the first line of a run's model file.
const RunModelHeading = "# A run of hmmc. To repeat it: hmmc fit DATA --model model.toml\n"

// ErrNewerFormat is the error of a file with a later format, or with a key of a later release.
var ErrNewerFormat = errors.New("install a newer hmmc")

// specKeys is model.Spec under its model-file keys. The two are converted directly,
// so a new field of model.Spec needs one line here, with omitempty, to compile and be saved.
type specKeys struct {
	States       int               `json:"states,omitzero"`
	Family       string            `json:"family,omitempty"`
	Columns      []model.Observed  `json:"-"`
	Initial      model.Initial     `json:"initial,omitempty"`
	Transitions  model.Transitions `json:"transitions,omitempty"`
	Order        string            `json:"order,omitempty"`
	Priors       []string          `json:"prior,omitempty"`
	Fix          []string          `json:"fix,omitempty"`
	Share        []string          `json:"share,omitempty"`
	Exposure     string            `json:"exposure,omitempty"`
	Trials       string            `json:"trials,omitempty"`
	KnownState   string            `json:"known_state,omitempty"`
	TransitionOn []string          `json:"transition_on,omitempty"`
	EmissionOn   []string          `json:"emission_on,omitempty"`
	Lags         int               `json:"lags,omitzero"`
	Exclude      []float64         `json:"exclude,omitempty"`
	Structure    model.Structure   `json:"structure,omitempty"`
	Families     []model.Family    `json:"-"`
}

// Spec is a saved model.Spec.
type Spec struct {
	Column []string `json:"column,omitempty"` // "name:family"
	specKeys
}

// EncodeSpec converts spec for a saved file.
func EncodeSpec(spec model.Spec) Spec {
	return Spec{numeric.Map(spec.Columns, func(c model.Observed) string { return c.Name + ":" + c.Family }), specKeys(spec)}
}

// Decode is the inverse of [EncodeSpec].
func (s Spec) Decode() model.Spec {
	s.Columns = numeric.Map(s.Column, func(column string) model.Observed {
		name, family, _ := strings.CutLast(column, ":")
		return model.Observed{Name: name, Family: family}
	})
	return model.Spec(s.specKeys)
}

// Options is the part of fit.Options that determines the results. Fingerprints depend on the order of its keys.
type Options struct {
	Seed    uint64       `json:"seed"`
	Chains  int          `json:"chains,omitempty"`
	Warmup  int          `json:"warmup,omitempty"`
	Draws   int          `json:"draws,omitempty"`
	Sampler fit.Sampler  `json:"sampler,omitempty"`
	Engine  model.Engine `json:"engine,omitempty"`
	Level   float64      `json:"level,omitempty"`
}

func encodeOptions(o fit.Options) Options {
	return Options{o.Seed, o.Chains, o.Warmup, o.Draws, o.Sampler, o.Engine, o.Level}
}

func (o Options) decode() fit.Options {
	return fit.Options{Seed: o.Seed, ZeroSeed: true, Chains: o.Chains, Warmup: o.Warmup, Draws: o.Draws, Sampler: o.Sampler, Engine: o.Engine, Level: o.Level}
}

// Values maps parameter names, such as "A[1,2]", to values. It needs no derived parameter.
type Values map[string]Number

func encodeValues(m *model.Model, parameters []float64) Values {
	values := Values{}
	for i, p := range m.Parameters() {
		if !p.Derived {
			values[p.Name] = Number(parameters[i])
		}
	}
	return values
}

// DecodeParameters returns the parameters of m, with each that is not derived taken from getValue and validated.
func DecodeParameters(m *model.Model, getValue func(index int) float64) ([]float64, error) {
	parameters := make([]float64, len(m.Parameters()))
	for i, p := range m.Parameters() {
		if p.Derived {
			break
		}
		x := getValue(i)
		if parameters[i] = x; !numeric.IsFinite(x) || p.Support != model.Circle && (x < p.Min || x > p.Max+1e-9) {
			return nil, fmt.Errorf("%s is %v", p.Name, x)
		}
	}
	return parameters, nil
}

// Origin is the command line that repeats a fit and, under --by, the group that was fitted.
type Origin struct {
	Command string `json:"command,omitempty"`
	// Group is By, a space and the group's name.
	Group string `json:"group,omitempty"`
	By    string `json:"by,omitempty"`
}

// SplitGroup returns the key columns and the name of the group. Without By, the key ends at the first space.
func (o Origin) SplitGroup() (by, name string) {
	if o.By != "" {
		return o.By, strings.TrimPrefix(o.Group, o.By+" ")
	}
	by, name, _ = strings.Cut(o.Group, " ")
	return by, name
}

// Summary is summary.json: the fit's document, with the run's Format, and what is needed to open the run.
type Summary struct {
	Document
	Run Run `json:"run"`
}

// Run is the saved state of a fit, apart from its data and draws.
type Run struct {
	Source string `json:"source"`
	Origin
	ReadOptions table.Options `json:"reading"`
	ReadNotes   []string      `json:"reading_notes,omitempty"`
	Layout      table.Layout  `json:"layout"`
	Spec        Spec          `json:"spec"`
	// Priors, LowerBounds and Encoding are the model.Snapshot, which makes the run independent of later defaults.
	Priors         []string                 `json:"priors"`
	LowerBounds    map[string]float64       `json:"lower_bounds"`
	Encoding       *model.CovariateEncoding `json:"frame"`
	Order          string                   `json:"order,omitempty"`
	Options        Options                  `json:"options"`
	MLE            Optimum                  `json:"mle"`
	Optima         []Optimum                `json:"optima"`
	StartCount     int                      `json:"starts"`
	Notes          []string                 `json:"choices,omitempty"`
	Candidates     []SavedCandidate         `json:"candidates,omitempty"`
	SearchFindings []SavedFinding           `json:"search_findings,omitempty"`
	ModeLocations  []Values                 `json:"mode_locations"`
	Checksums      []uint32                 `json:"chain_checksums,omitempty"`
	// LastSequence is the index of the sequence that ends last, at LastTime.
	LastSequence int    `json:"last_sequence"`
	LastTime     string `json:"last_time"`
	// LastValue is the first observed column there, as text. It is empty if the value is missing.
	LastValue string `json:"last_value,omitempty"`
	// Fingerprint and Outlook are those of a group. A group without a report has no Outlook.
	Fingerprint string   `json:"fingerprint,omitempty"`
	Outlook     *Outlook `json:"outlook,omitempty"`
}

// NewSummary describes r, a fit to dataset. The caller sets the run's Origin, Checksums and Fingerprint.
func NewSummary(dataset table.Dataset, r *fit.Result) Summary {
	m, data, snapshot := r.Model, dataset.Data, r.Model.Snapshot()
	encodeOptimum := func(o fit.Optimum) Optimum {
		saved := newOptimum(o)
		saved.Values = encodeValues(m, o.ParameterValues)
		return saved
	}
	run := Run{
		Source: data.Source, ReadOptions: dataset.Options, ReadNotes: FormatTexts(dataset.Notes), Layout: table.NewLayout(data),
		Spec: EncodeSpec(m.Spec()), Priors: snapshot.Priors, LowerBounds: snapshot.LowerBounds, Encoding: snapshot.Encoding, Order: m.Order(),
		Options: encodeOptions(r.Options), MLE: encodeOptimum(r.Optimum), Optima: numeric.Map(r.Optima, encodeOptimum), StartCount: r.StartCount,
		Notes: FormatTexts(r.Notes), ModeLocations: numeric.Map(r.ModeLocations, func(location []float64) Values { return encodeValues(m, location) }),
	}
	run.encodeSearch(r.Maximum)
	for _, p := range m.Parameters() {
		if _, isSet := run.LowerBounds[p.Block]; !isSet && p.Support == model.Positive && !p.Derived {
			run.LowerBounds[p.Block] = 0 // so that a later default bound does not apply
		}
	}
	run.LastSequence = FindLastSequence(data)
	lastStep := data.Ends[run.LastSequence] - 1
	run.LastTime, run.LastValue = data.TimeAxis.FormatTime(data.TimeAt(lastStep)), table.FormatValue(data.Columns[0], lastStep)
	summary := Summary{NewFitDocument(r), run}
	summary.Format = Format
	return summary
}

// ParseVersioned parses text, a JSON file of a run directory, into destination, unless its format is unknown.
func ParseVersioned(text []byte, destination any) error {
	var header struct{ Format int }
	switch err := json.Unmarshal(text, &header); {
	case err != nil:
		return err
	case header.Format > Format:
		return fmt.Errorf("has format %d, and this hmmc reads up to format %d; %w", header.Format, Format, ErrNewerFormat)
	case header.Format < 1:
		return errors.New("it has no format")
	}
	return json.Unmarshal(text, destination)
}

// ParseSummary parses a summary.json of any format.
func ParseSummary(text []byte) (s Summary, err error) {
	file := struct {
		*Document
		Run json.RawMessage `json:"run"`
	}{Document: &s.Document}
	switch err = ParseVersioned(text, &file); {
	case err != nil || file.Run == nil:
	case s.Format == 1:
		s.Run, err = migrateFormat1(file.Run, s.Document)
	default:
		if err = jsonv2.Unmarshal(file.Run, &s.Run, jsonv2.RejectUnknownMembers(true)); errors.Is(err, jsonv2.ErrUnknownName) {
			err = fmt.Errorf("has a key that this hmmc cannot read (%w); %w", err, ErrNewerFormat)
		}
	}
	if s.Data == nil || s.Sampler == nil || s.Sampler.Chains < 1 || s.Sampler.Chains > fit.MaxChains || len(s.Run.ModeLocations) == 0 || s.Format > 1 && s.Run.Priors == nil {
		err = cmp.Or(err, errors.New("it does not describe a run"))
	}
	return s, err
}

// RestoreMaximum rebuilds the model on data, the run's own, and returns its MLE and the posterior's mode locations.
func (s Summary) RestoreMaximum(data model.Data) (x *fit.Maximum, modeLocations [][]float64, err error) {
	run, spec := s.Run, s.Run.Spec.Decode()
	snapshot := model.Snapshot{Encoding: run.Encoding, Priors: run.Priors, LowerBounds: run.LowerBounds}
	if s.Format == 1 {
		snapshot, err = computeFormat1Snapshot(data, spec)
	}
	m, restoreErr := model.Restore(data, spec, snapshot)
	if err = cmp.Or(err, restoreErr); err != nil {
		return nil, nil, err
	}
	decodeValues := func(values Values) []float64 {
		parameters, valueErr := DecodeParameters(m, func(i int) float64 {
			if value, found := values[m.Parameters()[i].Name]; found {
				return float64(value)
			}
			return math.NaN()
		})
		if err = cmp.Or(err, valueErr); err == nil {
			m.ComputeDerived(parameters)
		}
		return parameters
	}
	optima := numeric.Map(slices.Concat([]Optimum{run.MLE}, run.Optima), func(o Optimum) fit.Optimum {
		return fit.Optimum{ParameterValues: decodeValues(o.Values), LogLikelihood: o.LogLikelihood, ReachedCount: o.ReachedCount, Converged: o.Converged, Collapsed: o.Collapsed}
	})
	if modeLocations = numeric.Map(run.ModeLocations, decodeValues); err != nil {
		return nil, nil, err
	}
	mle := optima[0]
	if x, err = fit.NewMaximum(m.WithOrdering(run.Order), mle.ParameterValues, run.Options.decode()); err != nil {
		return nil, nil, err
	}
	if !mle.Collapsed && !(math.Abs(x.LogLikelihood-mle.LogLikelihood) < 1e-4+1e-10*math.Abs(mle.LogLikelihood)) {
		return nil, nil, errors.New("the data no longer give the likelihood that was saved")
	}
	mle.ParameterValues = x.ParameterValues
	x.Optimum, x.Optima, x.StartCount, x.Notes = mle, optima[1:], run.StartCount, numeric.Map(run.Notes, message.Literal)
	run.decodeSearch(x)
	return x, modeLocations, nil
}
