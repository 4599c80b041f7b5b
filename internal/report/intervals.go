package report

import (
	"io"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/model"
)

// intervalMethod holds one method's interval for each parameter.
type intervalMethod struct {
	name      string
	intervals []analysis.Interval
}

// intervalFormatter formats estimates and intervals, and records which markers need a legend.
type intervalFormatter struct {
	*analysis.ConfidenceTable
	model   *model.Model
	methods []intervalMethod

	hasBoundary, hasUndetermined, hasClamped bool
}

// newIntervalFormatter selects the methods that have at least one interval. posterior may be nil.
func newIntervalFormatter(m *model.Model, c *analysis.ConfidenceTable, posterior []analysis.Interval) *intervalFormatter {
	methods := []intervalMethod{
		{"Wald", numeric.Map(c.Parameters, func(p analysis.ConfidenceRow) analysis.Interval { return p.Wald })},
		{"profile", numeric.Map(c.Parameters, func(p analysis.ConfidenceRow) analysis.Interval { return p.Profile })},
		{"bootstrap", numeric.Map(c.Parameters, func(p analysis.ConfidenceRow) analysis.Interval { return p.Bootstrap })},
		{"posterior", posterior},
	}
	isUnused := func(k intervalMethod) bool { return !slices.ContainsFunc(k.intervals, analysis.Interval.Exists) }
	return &intervalFormatter{ConfidenceTable: c, model: m, methods: slices.DeleteFunc(methods, isUnused)}
}

// formatValue formats x, a value of parameter i, to the precision of that parameter's narrowest interval.
func (s *intervalFormatter) formatValue(i int, x float64) string {
	if x == 1 {
		return "1"
	}
	minWidth := math.Inf(1)
	for _, k := range s.methods {
		if width := k.intervals[i].Width(); width > 0 {
			minWidth = min(minWidth, width)
		}
	}
	return FormatSignificant(x, minWidth)
}

// annotate returns a one-character marker, which is a space unless parameter i has no Wald interval.
func (s *intervalFormatter) annotate(i int) string {
	switch p := s.Parameters[i]; {
	case p.Boundary:
		s.hasBoundary = true
		return "*"
	case p.Undetermined:
		s.hasUndetermined = true
		return "?"
	}
	return " "
}

// formatLimits formats interval l of parameter i, with a clamped limit in parentheses.
func (s *intervalFormatter) formatLimits(i int, l analysis.Interval) (lower, upper string) {
	format := func(x float64, isClamped bool) string {
		text := s.formatValue(i, x)
		if s.hasClamped = s.hasClamped || isClamped; isClamped {
			return "(" + text + ")"
		}
		return text + " "
	}
	return format(l.Lower, l.LowerClamped), format(l.Upper, l.UpperClamped)
}

// printTable prints a row for each parameter in indices, with its MLE formatted by formatMLE.
func (s *intervalFormatter) printTable(w io.Writer, indices []int, formatMLE func(i int, mle float64) string) {
	t := Table{Rows: [][]string{{"", "MLE "}}}
	for _, i := range indices {
		t.AddRow(FormatLabel(s.model, s.Parameters[i].Parameter), formatMLE(i, s.Parameters[i].MLE)+s.annotate(i))
	}
	prefix, fixedLabel := FormatPercent(s.Level)+" ", "fixed " // in the first column of intervals only
	for _, method := range s.methods {
		lower, upper := make([]string, len(indices)), slices.Repeat([]string{fixedLabel}, len(indices))
		for row, i := range indices {
			if !s.Parameters[i].Fixed {
				lower[row], upper[row] = s.formatLimits(i, method.intervals[i])
			}
		}
		t.addColumn(append([]string{prefix + method.name + " "}, alignLimits(lower, upper, " ")...)...)
		prefix, fixedLabel = "", ""
	}
	t.Print(w)
}

// printLegend explains the markers that were printed, and prints the notes.
func (s *intervalFormatter) printLegend(w io.Writer) {
	if s.hasBoundary {
		PrintParagraph(w, "* On the boundary of its range, so it has no Wald interval.")
	}
	if s.hasUndetermined {
		PrintParagraph(w, "? Not determined by the data: other values are just as likely.")
	}
	if s.hasClamped {
		PrintParagraph(w, "( ) A bound of the range: Wald is clamped, or the profile never falls enough.")
	}
	if s.Replicates > 0 && s.Failed == 0 { // failures have a note
		PrintParagraph(w, "Bootstrap: %s simulated from the MLE; no refit failed.", FormatCount(s.Replicates, "data set"))
	}
	printNotes(w, s.Notes)
}
