package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/model"
)

// maxListedOptima is the row limit of the table of optima.
const maxListedOptima = 8

// Estimation is the document of the mle command.
type Estimation struct {
	schema.Document
	Converged bool `json:"converged"`
	// Iterations is the number of Baum-Welch steps, if the user fixed it.
	Iterations *int   `json:"iterations,omitempty"`
	Trace      []Step `json:"trace,omitempty"`
	// Intervals is nil if Iterations is set, because the estimate need not be a maximum.
	Intervals *analysis.ConfidenceTable `json:"-"`
}

// Step is the state of Baum-Welch after one iteration. Values is indexed like the Document's Parameters.
type Step struct {
	Step          int             `json:"step"`
	LogLikelihood schema.Number   `json:"loglik"`
	Values        []schema.Number `json:"values"`
}

// PrintMLE prints the trace of d, if any, and the estimates, local optima and status of x.
func PrintMLE(w io.Writer, x *fit.Maximum, d Estimation) {
	if d.Trace != nil {
		printTrace(w, x.Model, d.Trace)
	}
	PrintHeading(w, x)
	printChoices(w, x.Notes)
	if !x.Collapsed {
		PrintParagraph(w, "AIC %s, BIC %s, %s", FormatFixed(x.AIC(), 2), FormatFixed(x.BIC(), 2), FormatCount(x.Model.Dimension(), "free parameter"))
		fmt.Fprintln(w)
		if d.Intervals != nil {
			formatter := newIntervalFormatter(x.Model, d.Intervals, nil)
			formatter.printTable(w, ListDisplayedParameters(x.Model), func(_ int, mle float64) string { return formatEstimate(mle) })
			formatter.printLegend(w)
		} else {
			printEstimates(w, x, d)
		}
	}
	if len(x.Optima) > 1 {
		printOptima(w, x)
	}
	fmt.Fprintln(w)
	switch {
	case d.OK && d.Iterations != nil:
		PrintLine(w, "Done", "Stopped after %s, as asked. Convergence was not tested.", FormatCount(*d.Iterations, "Baum-Welch step"))
	case x.StartCount > 1:
		PrintStatus(w, d.Findings, fmt.Sprintf("Converged; %d of %d starts reached this optimum", x.ReachedCount, x.StartCount))
	default:
		PrintStatus(w, d.Findings, "Converged from one start")
	}
}

func printEstimates(w io.Writer, x *fit.Maximum, d Estimation) {
	var legend annotations
	t := Table{Rows: [][]string{{"", "value "}}}
	for _, i := range ListDisplayedParameters(x.Model) {
		row := []string{FormatLabel(x.Model, x.Model.Parameters()[i]), formatEstimate(x.Estimate(i)) + cmp.Or(legend.annotate(x, i), " ")}
		if d.Parameters[i].Fixed {
			row = append(row, "fixed")
		}
		t.AddRow(row...)
	}
	t.Print(w)
	legend.printLegend(w)
}

// formatEstimate formats an estimate without an interval: six significant digits, or two decimals from 1e4.
func formatEstimate(x float64) string {
	if !numeric.IsFinite(x) || math.Abs(x) >= 1e4 {
		return FormatFixed(x, 2)
	}
	return strconv.FormatFloat(x, 'g', 6, 64)
}

func printOptima(w io.Writer, x *fit.Maximum) {
	t := Table{Rows: [][]string{{"optimum", "log L", "starts"}}}
	for n, o := range x.Optima[:min(len(x.Optima), maxListedOptima)] {
		row := []string{fmt.Sprint(n + 1), FormatFixed(o.LogLikelihood, 4), fmt.Sprint(o.ReachedCount)}
		if o.Collapsed {
			row[1], row = "no bound", append(row, "collapsed")
		} else if !o.Converged {
			row = append(row, "not converged")
		}
		t.AddRow(row...)
	}
	fmt.Fprintln(w)
	PrintParagraph(w, "%d distinct optima. Starts with a low early likelihood were discarded.", len(x.Optima))
	t.Print(w)
}

func printTrace(w io.Writer, m *model.Model, trace []Step) {
	t := Table{Rows: [][]string{{"step", "log L"}}}
	for _, step := range trace {
		t.AddRow(fmt.Sprint(step.Step), FormatFixed(float64(step.LogLikelihood), 5))
	}
	for _, i := range ListDisplayedParameters(m) {
		// The diagonal of A follows from the rest of its row.
		if p := m.Parameters()[i]; p.IsSampled() && p.To != p.State {
			cells := numeric.Map(trace, func(step Step) string { return formatEstimate(float64(step.Values[i])) })
			t.addColumn(append([]string{FormatLabel(m, p)}, cells...)...)
		}
	}
	t.Print(w)
	fmt.Fprintln(w)
}
