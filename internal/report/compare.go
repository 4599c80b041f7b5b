package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/schema"
)

const (
	// maxPlottedParameters is the maximum number of plots. A larger model has a table, and plots of its first disagreements.
	maxPlottedParameters = 24
	// plotWidth is the width of a plot, in terminal columns.
	plotWidth = 27
)

// Comparison is the document of the compare command.
type Comparison struct {
	schema.Document
	Disagreements    []analysis.Disagreement `json:"disagreements"`
	IsMLEInOtherMode bool                    `json:"mle_in_other_mode,omitzero"`
}

// NewComparisonDocument returns the document of r with the intervals of every method.
func NewComparisonDocument(r *fit.Result, c *analysis.Comparison) Comparison {
	d := Comparison{schema.NewFitDocument(r), append([]analysis.Disagreement{}, c.Disagreements...), c.IsMLEInOtherMode}
	d.SetIntervals(c.ConfidenceTable)
	return d
}

// PrintComparison plots each parameter's intervals on a common scale, and prints their disagreements.
func PrintComparison(w io.Writer, r *fit.Result, c *analysis.Comparison) {
	PrintHeading(w, r.Maximum)
	fmt.Fprintln(w)
	if c.IsMLEInOtherMode {
		printSeparateModes(w, r, c)
		return
	}
	s := newIntervalFormatter(r.Model, c.ConfidenceTable, c.Posterior)
	plotted := slices.DeleteFunc(ListDisplayedParameters(r.Model), func(i int) bool { return c.Parameters[i].Fixed })
	if len(plotted) > maxPlottedParameters {
		s.printTable(w, plotted, s.formatValue)
		plotted = slices.DeleteFunc(plotted, func(i int) bool {
			return !slices.ContainsFunc(c.Disagreements, func(d analysis.Disagreement) bool { return slices.Contains(d.Parameters, c.Parameters[i].Name) })
		})
		if plotted = plotted[:min(len(plotted), maxPlottedParameters/3)]; len(plotted) > 0 {
			fmt.Fprintln(w, "\nSome that disagree")
		}
	}
	if len(plotted) > 0 {
		s.printPlots(w, r, plotted)
	}
	s.printLegend(w)
	fmt.Fprintln(w)
	for _, d := range c.Disagreements {
		PrintLine(w, "Differ", "%s", d.Message)
	}
	if len(c.Disagreements) == 0 && len(s.methods) > 1 && r.OK() {
		PrintLine(w, "Agree", "The intervals agree for every parameter, to a fifth of their width.")
	}
	PrintStatus(w, schema.NewFindings(r.Findings), FormatPassed(r))
}

// printSeparateModes prints the likelihood's intervals and the posterior's in separate tables.
func printSeparateModes(w io.Writer, r *fit.Result, c *analysis.Comparison) {
	PrintLine(w, "Differ", "%s", DescribeOtherMode(r))
	fmt.Fprintln(w, "\nAt the MLE")
	s := newIntervalFormatter(r.Model, c.ConfidenceTable, nil)
	s.printTable(w, ListDisplayedParameters(r.Model), s.formatValue)
	s.printLegend(w)
	fmt.Fprintln(w, "\nIn the posterior")
	printPosterior(w, r, false)
	fmt.Fprintln(w)
	PrintStatus(w, schema.NewFindings(r.Findings), FormatPassed(r))
}

func (s *intervalFormatter) printPlots(w io.Writer, r *fit.Result, plotted []int) {
	t := Table{Rows: [][]string{{"", "MLE ", FormatPercent(s.Level), "from ", "to ", strings.Repeat(" ", plotWidth)}}}
	for _, i := range plotted {
		p := s.Parameters[i]
		scale := plotScale{isLogarithmic: p.Block == "dwell", lower: math.Inf(1), upper: math.Inf(-1)}
		for _, k := range s.methods {
			if k.name != "bootstrap" {
				scale.extendRange(math.Inf(1), k.intervals[i].Lower, k.intervals[i].Upper, p.MLE)
			}
		}
		// An extreme bootstrap interval is clipped, so that the others keep their resolution.
		scale.extendRange((scale.upper-scale.lower)/3, p.Bootstrap.Lower, p.Bootstrap.Upper)
		name, estimate := FormatLabel(s.model, p.Parameter), s.formatValue(i, p.MLE)+s.annotate(i)
		for _, k := range s.methods {
			pointEstimate := p.MLE
			if k.name == "posterior" {
				pointEstimate = r.Parameters[i].Median
			}
			lower, upper := s.formatLimits(i, k.intervals[i])
			t.AddRow(name, estimate, k.name, lower, upper, scale.drawInterval(k.intervals[i], pointEstimate))
			name, estimate = "", ""
		}
	}
	t.Print(w)
	PrintParagraph(w, "o The MLE, or the posterior median. < > Off the scale (log scale for dwell).")
}

// plotScale is the range of one parameter's plot, after transform.
type plotScale struct {
	isLogarithmic bool
	lower, upper  float64
}

func (b *plotScale) transform(x float64) float64 {
	if b.isLogarithmic {
		return math.Log(x)
	}
	return x
}

// extendRange widens the range towards the finite values, by at most maxExtension on each side.
func (b *plotScale) extendRange(maxExtension float64, values ...float64) {
	minLower, maxUpper := math.Inf(-1), math.Inf(1)
	if numeric.IsFinite(maxExtension) {
		minLower, maxUpper = b.lower-maxExtension, b.upper+maxExtension
	}
	for _, x := range values {
		if numeric.IsFinite(b.transform(x)) {
			b.lower, b.upper = min(b.lower, max(b.transform(x), minLower)), max(b.upper, min(b.transform(x), maxUpper))
		}
	}
}

// drawInterval plots l and pointEstimate. The first and last columns are reserved for limits outside the range.
func (b *plotScale) drawInterval(l analysis.Interval, pointEstimate float64) string {
	cells := []byte(strings.Repeat(" ", plotWidth))
	if !l.Exists() || !(b.upper > b.lower) {
		return string(cells)
	}
	toColumn := func(x float64) int {
		return int(min(max(math.Round(1+(plotWidth-3)*(b.transform(x)-b.lower)/(b.upper-b.lower)), 0), plotWidth-1))
	}
	from, to := toColumn(l.Lower), toColumn(l.Upper)
	copy(cells[from:], strings.Repeat("-", to-from))
	cells[from], cells[to] = '[', ']'
	if from == 0 {
		cells[from] = '<'
	}
	if to == plotWidth-1 {
		cells[to] = '>'
	}
	if numeric.IsFinite(pointEstimate) {
		cells[toColumn(pointEstimate)] = 'o'
	}
	return string(cells)
}
