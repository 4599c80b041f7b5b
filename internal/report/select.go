package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/message"
)

// Candidate is the fit of one state count.
type Candidate struct {
	schema.Candidate
	AIC              schema.Number    `json:"aic"`
	ELPD             schema.Number    `json:"elpd_loo"`
	ELPDError        schema.Number    `json:"elpd_loo_se"`
	Gain             schema.Number    `json:"elpd_diff"`
	GainError        schema.Number    `json:"elpd_diff_se"`
	KHat             schema.Number    `json:"khat"`
	LogEvidence      schema.Number    `json:"log_evidence"`
	LogEvidenceError schema.Number    `json:"log_evidence_se"`
	Findings         []schema.Finding `json:"findings"`
	Reliable         bool             `json:"reliable"`
}

// SelectionDocument describes the fit with the best BIC, and lists all the candidates.
type SelectionDocument struct {
	schema.Document
	Models []Candidate `json:"models"`
	// IsOneStepAhead reports whether each elpd_loo is one step ahead, because a model has lags.
	IsOneStepAhead bool `json:"one_step_ahead"`
	// Recommended is null if there is no recommendation.
	Recommended    *int   `json:"recommended"`
	Recommendation string `json:"verdict"`
}

// NewSelectionDocument returns the document of s.
func NewSelectionDocument(s *analysis.Selection) SelectionDocument {
	d := SelectionDocument{Document: schema.NewFitDocument(s.Best), IsOneStepAhead: s.IsOneStepAhead(), Recommendation: schema.FormatText(s.Recommendation)}
	if d.OK, d.Notes = s.OK(), slices.Concat(s.Best.Model.Notes(), schema.FormatTexts(s.Notes)); s.Recommended > 0 {
		d.Recommended = &s.Recommended
	}
	for _, c := range s.Candidates {
		d.Models = append(d.Models, Candidate{
			schema.NewCandidate(fit.Candidate{Spec: c.Spec, LogLikelihood: c.LogLikelihood, BIC: c.BIC, Rejection: c.Rejection}), schema.Number(c.AIC),
			schema.Number(c.LOO.ELPD), schema.Number(c.LOO.Error), schema.Number(c.LOOGain), schema.Number(c.LOOGainError), schema.Number(c.LOO.KHat),
			schema.Number(c.LogEvidence), schema.Number(c.EvidenceError), schema.NewFindings(c.Findings), c.UnreliableReason == nil,
		})
	}
	return d
}

// PrintSelection prints the criteria and findings of each candidate, and the recommendation.
func PrintSelection(w io.Writer, s *analysis.Selection) {
	predictiveHeading, predictiveMeaning := "LOO", "leave-one-out"
	if s.IsOneStepAhead() {
		predictiveHeading, predictiveMeaning = "1-step", "log density one step ahead"
	}
	PrintParagraph(w, "Each number of states has its own best model. Lower AIC and BIC are better; so are higher %s (%s) and evidence (log marginal likelihood).", predictiveHeading, predictiveMeaning)
	fmt.Fprintln(w)
	formatWithError := func(x, standardError float64, decimals int) string {
		if math.IsNaN(x) {
			return missingValue
		}
		return fmt.Sprintf("%s (%s)", FormatFixed(x, decimals), FormatFixed(standardError, decimals))
	}
	t := Table{Rows: [][]string{{"states", "log L", "AIC", "BIC", predictiveHeading + " (SE)", "k-hat", "evidence (SE)"}}}
	decimals := min(max(5-computeExponent(math.Abs(s.Best.BIC())+1), 0), 2) // keeps the table of a long series within one panel
	for _, c := range s.Candidates {
		label, kHat := fmt.Sprint(c.States), FormatFixed(c.LOO.KHat, 2)
		if c.UnreliableReason != nil {
			label += " !"
		}
		if c.Rejection != "" {
			label += " x"
		}
		if math.IsInf(c.LOO.KHat, -1) { // the importance weights are nearly constant
			kHat = "low"
		}
		t.AddRow(label, FormatFixed(c.LogLikelihood, decimals), FormatFixed(c.AIC, decimals), FormatFixed(c.BIC, decimals),
			formatWithError(c.LOO.ELPD, c.LOO.Error, min(decimals, 1)), kHat, formatWithError(c.LogEvidence, c.EvidenceError, max(decimals, 1)))
	}
	t.Print(w)
	fmt.Fprintln(w)
	for _, c := range s.Candidates {
		PrintLine(w, fmt.Sprint("K = ", c.States), "%s", schema.NewStructure(c.Spec).Flags)
		var remarks []string
		if c.Rejection != "" {
			remarks = append(remarks, "ruled out: "+c.Rejection)
		}
		if c.UnreliableReason != nil {
			remarks = append(remarks, "unreliable: "+schema.FormatText(c.UnreliableReason))
		}
		for _, f := range c.Findings {
			remarks = append(remarks, string(f.Kind))
		}
		if c.LOO.UnreliableCount > 0 {
			remarks = append(remarks, fmt.Sprintf("%s is doubtful at %s (k-hat over %.2f)", predictiveHeading, FormatCount(c.LOO.UnreliableCount, "step"), c.LOO.KHatThreshold))
		}
		if math.IsNaN(c.LogEvidence) && !math.IsNaN(c.LOO.ELPD) {
			remarks = append(remarks, "the evidence needs more --draws")
		}
		if remarks != nil {
			PrintLine(w, "", "%s", strings.Join(remarks, "; "))
		}
	}
	fmt.Fprintln(w)
	printChoices(w, slices.DeleteFunc(slices.Clone(s.Notes), func(note message.Text) bool {
		return s.Recommended == 0 && strings.HasPrefix(schema.FormatText(note), choicePrefix)
	}))
	PrintLine(w, "Choice", "%s", schema.FormatText(s.Recommendation))
	if s.Recommended > 0 {
		PrintStatus(w, schema.NewFindings(s.Best.Findings), fmt.Sprintf("With %s: %s", FormatCount(s.Recommended, "state"), FormatPassed(s.Best)))
	}
}
