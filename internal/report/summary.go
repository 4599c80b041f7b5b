package report

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

const (
	// choicePrefix starts the note whose flags repeat the chosen model.
	choicePrefix = "Chose --"
	// maxSummarisedParameters is the maximum number of parameters in the summary's table of those that all states share.
	maxSummarisedParameters = 12
)

var seasonalCovariate = regexp.MustCompile(`season_.*_(sin|cos)\d+`)

// Summary is the default output of the fit command.
type Summary struct {
	Result   *fit.Result
	Decoding *analysis.Decoding
	// ModelPath is the run's model file, which replaces a list of flags that is too long to print. It may be empty.
	ModelPath string
	// MaxLineCount is the number of lines available.
	MaxLineCount int
}

// Print prints the model and the reasons for it, the states, the current state, the findings and the status.
func (summary Summary) Print(w io.Writer) {
	var s screen
	r := summary.Result
	s.addBlock(resultPriority, func(w io.Writer) { PrintHeading(w, r.Maximum) })
	summary.addNotes(&s)
	s.addBlankLine()
	summary.addEstimates(&s)
	s.addBlankLine()
	if len(r.Modes) > 1 {
		weights := numeric.Map(r.Modes, func(m fit.Mode) string { return FormatFixed(m.Weight, 2) })
		s.addLine(findingPriority, "Modes", "The estimates above pool %d modes, of weights %s.", len(r.Modes), strings.Join(weights, ", "))
	}
	s.addBlock(resultPriority, func(w io.Writer) { printCurrentStates(w, r) })
	findings := schema.NewFindings(r.Findings)
	for _, f := range findings {
		s.addBlock(findingPriority, func(w io.Writer) { printFinding(w, f) })
	}
	s.addBlock(requiredPriority, func(w io.Writer) { printVerdict(w, findings, FormatPassed(r)) })
	hint := "--verbose prints every parameter, with its MLE and R-hat"
	if s.shorten(summary.MaxLineCount - 1) {
		hint = "This is cut to one screen; --verbose and summary.json have the rest"
	}
	s.printBlocks(w)
	PrintLine(w, "More", "%s", hint)
}

// addNotes adds the notes of the search. It never shortens the flags of the chosen model.
func (summary Summary) addNotes(s *screen) {
	const maxChoiceLineCount = 3
	notes := schema.FormatTexts(summary.Result.Notes)
	choiceIndex := slices.IndexFunc(notes, func(note string) bool { return strings.HasPrefix(note, choicePrefix) })
	for i, note := range notes {
		p := detailPriority
		switch i {
		case choiceIndex:
			lines := wrapText("", note)
			isTooLong := len(lines) > maxChoiceLineCount || slices.ContainsFunc(lines, func(line string) bool { return truncateText(line, Width) != line })
			if p = requiredPriority; isTooLong && summary.ModelPath != "" {
				note = "Chose --model " + schema.QuoteArgument(summary.ModelPath)
			}
		case choiceIndex - 1: // the reason for the choice
			p = resultPriority
		}
		s.addBlock(p, func(w io.Writer) { PrintParagraph(w, "%s", note) })
	}
}

// addEstimates adds the table of states, if there are several, and that of the parameters which do not depend on the state.
func (summary Summary) addEstimates(s *screen) {
	r := summary.Result
	m, estimates := r.Model, listEmissionEstimates(r)
	legend := []string{fmt.Sprintf("Posterior medians (%s intervals).", FormatPercent(r.Options.Level))}
	if m.States() > 1 {
		primary, overflow := tabulateStates(r, summary.Decoding)
		s.addBlock(resultPriority, primary.Print)
		if overflow.Rows != nil {
			s.addBlock(optionalPriority, func(w io.Writer) { fmt.Fprintln(w); overflow.Print(w) })
		}
		estimates = slices.DeleteFunc(estimates, func(e fit.Estimate) bool { return !e.Shared })
		if m.Data().Columns[0].Levels == nil {
			legend = append(legend, "Means are of the observed values.")
		}
		if slices.ContainsFunc(m.Data().Columns[:len(m.Families())], func(c model.Column) bool { return c.Censoring != nil }) {
			legend = append(legend, "With censoring, a mean is a bound (< or >) or approximate (~).")
		}
	}
	t, estimateCount := Table{LeftAlignedCount: 1}, len(estimates)
	// The coefficient of a single harmonic has no interpretation.
	estimates = slices.DeleteFunc(estimates, func(e fit.Estimate) bool { return seasonalCovariate.MatchString(e.Covariate) })
	seasonalCount := estimateCount - len(estimates)
	for _, e := range estimates[:min(len(estimates), maxSummarisedParameters)] {
		label := FormatLabel(m, e.Parameter)
		if m.States() == 1 {
			label = strings.TrimSuffix(label, "[1]")
		}
		t.AddRow(TruncateMiddle(label, Width/2), formatMedian(e))
	}
	if len(estimates) > len(t.Rows) {
		t.AddRow(fmt.Sprintf("and %d more", len(estimates)-len(t.Rows)), "")
	}
	if seasonalCount > 0 {
		legend = append(legend, fmt.Sprintf("%d seasonal coefficients are not shown.", seasonalCount))
	}
	if m.States() == 1 && t.Rows != nil {
		s.addBlock(resultPriority, t.Print)
	} else if t.Rows != nil {
		s.addBlock(detailPriority, func(w io.Writer) { fmt.Fprintln(w); t.Print(w) })
	}
	s.addBlock(detailPriority, func(w io.Writer) { PrintParagraph(w, "%s", strings.Join(append(legend, DescribeIntercept(m)), " ")) })
}

// DescribeIntercept returns a sentence on the meaning of the first emission parameter if m has lags or covariates, and otherwise "".
func DescribeIntercept(m *model.Model) string {
	switch spec := m.Spec(); {
	case spec.Lags > 0:
		first := m.Parameters()[slices.IndexFunc(m.Parameters(), model.Parameter.IsFamilyParameter)]
		return first.Block + " applies when the lags and any covariates are at their means."
	case len(spec.EmissionOn)+len(spec.TransitionOn) > 0:
		return "The covariates are at their means."
	}
	return ""
}

// printChoices prints the notes on the automatic choices, each as a paragraph.
func printChoices(w io.Writer, notes []message.Text) {
	for _, note := range notes {
		PrintParagraph(w, "%s", schema.FormatText(note))
	}
}
