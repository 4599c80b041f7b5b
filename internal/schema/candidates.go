package schema

import (
	"strings"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

// Structure holds the settings that a model search chooses, apart from the states and the family.
type Structure struct {
	Lags        int               `json:"lags"`
	EmissionOn  []string          `json:"emission_on"`
	Share       []string          `json:"share"`
	Transitions model.Transitions `json:"transitions"`
	Exclude     []float64         `json:"exclude"`
	// Flags sets the states, the family and the fields above on a command line.
	Flags string `json:"flags"`
}

// NewStructure describes spec, which must be resolved. No list of the result is nil.
func NewStructure(spec model.Spec) *Structure {
	return &Structure{
		Lags: max(spec.Lags, 0), EmissionOn: append([]string{}, spec.EmissionOn...), Share: append([]string{}, spec.Share...),
		Transitions: spec.Transitions, Exclude: append([]float64{}, spec.Exclude...), Flags: FormatText(fit.FormatChanges(model.Spec{}, spec)),
	}
}

// Candidate is the best model that a search found for one number of states.
type Candidate struct {
	States int    `json:"states"`
	Family string `json:"family"`
	*Structure
	LogLikelihood Number `json:"loglik"`
	BIC           Number `json:"bic"`
	// Rejection is the reason why the model is ruled out whatever its BIC.
	Rejection string `json:"rejection,omitempty"`
}

// NewCandidate converts c.
func NewCandidate(c fit.Candidate) Candidate {
	return Candidate{c.Spec.States, strings.Join(ListFamilyNames(c.Spec), ","), NewStructure(c.Spec), Number(c.LogLikelihood), Number(c.BIC), c.Rejection}
}

// SavedCandidate is a fit.Candidate in a [Run].
type SavedCandidate struct {
	Spec          Spec   `json:"spec"`
	LogLikelihood Number `json:"loglik"`
	BIC           Number `json:"bic"`
	Rejection     string `json:"rejection,omitempty"`
}

// SavedFinding is a fit.Finding in a [Run]. Each element of Text is a message.Segment: its field, then its value.
type SavedFinding struct {
	Kind fit.Kind    `json:"kind"`
	Text [][2]string `json:"text"`
}

// encodeSearch stores the candidates and search findings of x in run.
func (run *Run) encodeSearch(x *fit.Maximum) {
	run.SearchFindings = numeric.Map(x.SearchFindings, func(f fit.Finding) SavedFinding {
		return SavedFinding{f.Kind, numeric.Map(f.Text, func(s message.Segment) [2]string { return [2]string{s.Field, s.Value} })}
	})
	run.Candidates = numeric.Map(x.Candidates, func(c fit.Candidate) SavedCandidate {
		return SavedCandidate{EncodeSpec(c.Spec), Number(c.LogLikelihood), Number(c.BIC), c.Rejection}
	})
}

// decodeSearch restores the candidates and search findings of run to x. It omits a candidate without columns.
func (run *Run) decodeSearch(x *fit.Maximum) {
	for _, f := range run.SearchFindings {
		text := message.Text(numeric.Map(f.Text, func(pair [2]string) message.Segment { return message.Segment{Field: pair[0], Value: pair[1]} }))
		x.SearchFindings = append(x.SearchFindings, fit.Finding{Kind: f.Kind, Text: text, Message: text.String()})
	}
	for _, c := range run.Candidates {
		if len(c.Spec.Column) > 0 {
			x.Candidates = append(x.Candidates, fit.Candidate{Spec: c.Spec.Decode(), LogLikelihood: float64(c.LogLikelihood), BIC: float64(c.BIC), Rejection: c.Rejection})
		}
	}
}
