package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/model"
)

const (
	// maxMatrixStates is the maximum state count for which the full transition matrix is printed.
	maxMatrixStates = 8
	// maxListedSequences is the maximum sequence count for which each current state is printed.
	maxListedSequences = 5
)

var familyTitles = map[string]string{
	"poisson": "Poisson", "negbinomial": "negative binomial", "zipoisson": "zero-inflated Poisson", "lognormal": "log-normal", "vonmises": "von Mises",
	"student_t": "Student t", "zinegbinomial": "zero-inflated negative binomial", "zigamma": "zero-inflated gamma", "zilognormal": "zero-inflated log-normal",
	"weibull": "Weibull", "ziweibull": "zero-inflated Weibull", "wrappedcauchy": "wrapped Cauchy", "betabinomial": "beta-binomial",
}

var parameterTitles = map[string]string{"lambda": "rate"}

// PrintHeading prints the model and its log-likelihood in a line.
func PrintHeading(w io.Writer, x *fit.Maximum) {
	m := x.Model
	titles := numeric.Map(schema.ListFamilyNames(m.Spec()), func(name string) string { return cmp.Or(familyTitles[name], name) })
	if len(titles) > maxSummarisedColumns {
		titles = slices.Compact(slices.Sorted(slices.Values(titles)))
	}
	text := strings.Join(titles, " + ") + ", " + FormatCount(m.States(), "state")
	if lags := m.Spec().Lags; lags > 0 {
		text += ", " + FormatCount(lags, "lag")
	} else if first := findBlock(m, m.Order()); m.States() > 1 && first >= 0 && slices.IsSorted(x.ParameterValues[first:][:m.States()]) {
		text += ", lowest " + cmp.Or(parameterTitles[m.Order()], m.Order()) + " first"
	}
	if x.Collapsed {
		text += "; no MLE"
	} else {
		text += "; log L " + FormatFixed(x.LogLikelihood, 2)
	}
	PrintParagraph(w, "%s%s", strings.ToUpper(text[:1]), text[1:])
}

// findBlock returns the index of the first parameter of block, or -1.
func findBlock(m *model.Model, block string) int {
	return slices.IndexFunc(m.Parameters(), func(p model.Parameter) bool { return p.Block == block })
}

// ListDisplayedParameters returns the indices of the parameters that tables list: emissions first, matrices by row.
// It omits repeats of a shared parameter, structurally fixed ones, and the pi of a single sequence.
func ListDisplayedParameters(m *model.Model) (indices []int) {
	parameters, first := m.Parameters(), map[string]int{}
	for i, p := range parameters {
		if _, seen := first[p.Block]; !seen {
			first[p.Block] = i
		}
		switch emission := p.Component == model.EmissionComponent; {
		case p.Shared && p.State > 0, !emission && (p.Fixed || m.States() == 1):
		case p.Component == model.InitialComponent && (len(m.Data().Ends) == 1 || m.Spec().Initial != model.Estimated):
		case p.Block == "stationary" && m.Spec().Transitions == model.Forward:
		default:
			indices = append(indices, i)
		}
	}
	slices.SortStableFunc(indices, func(i, j int) int {
		a, b := parameters[i], parameters[j]
		return cmp.Or(rankParameter(a)-rankParameter(b), first[a.Block]-first[b.Block], a.State-b.State)
	})
	return indices
}

// FormatLabel returns the table label of p. A shared parameter has no state index, and a categorical probability has its level.
func FormatLabel(m *model.Model, p model.Parameter) string {
	switch {
	case p.Shared && len(p.Index) == 1:
		return p.Block + " (shared)"
	case p.IsFamilyParameter() && len(p.Index) == 2 && m.Data().Columns[p.Column].Levels != nil:
		return fmt.Sprintf("%s %.20s", p.Name, m.Data().Columns[p.Column].Levels[p.Index[1]-1])
	}
	return p.Name
}

// annotations marks the MLEs that are undetermined or on a boundary, and records which markers need a legend.
type annotations struct {
	hasZeroTransition, hasBoundary, hasUndetermined bool
	undetermined                                    []bool
}

// annotate returns the marker of parameter i, or "".
func (legend *annotations) annotate(x *fit.Maximum, i int) string {
	if legend.undetermined == nil {
		legend.undetermined = x.FindUndetermined()
	}
	switch p := x.Model.Parameters()[i]; {
	case legend.undetermined[i]:
		legend.hasUndetermined = true
		return "?"
	case x.Collapsed || !x.Boundary[i]:
		return ""
	case p.IsTransitionProbability() && x.ParameterValues[i] == 0:
		legend.hasZeroTransition = true
	default:
		legend.hasBoundary = true
	}
	return "*"
}

// printLegend explains the markers that annotate returned.
func (legend *annotations) printLegend(w io.Writer) {
	if legend.hasZeroTransition {
		PrintParagraph(w, "* On the boundary. The data do not rule out a transition whose MLE is 0.")
	} else if legend.hasBoundary {
		PrintParagraph(w, "* On the boundary of its range.")
	}
	if legend.hasUndetermined {
		PrintParagraph(w, "? Not determined by the data, which have no transition from a state.")
	}
}

// DescribeOtherMode explains that the MLE of r and most of its posterior lie in different modes.
func DescribeOtherMode(r *fit.Result) string {
	return fmt.Sprintf("The MLE (log L %s) and most of the posterior (log L %s at its mode) lie in different modes or labellings, so their states do not correspond.",
		FormatFixed(r.LogLikelihood, 2), FormatFixed(r.Modes[0].LogLikelihood, 2))
}

// PrintFit prints the states, parameters, transitions, modes, current states and status of r. If isMLEInOtherMode, it omits the MLE.
func PrintFit(w io.Writer, r *fit.Result, decoding *analysis.Decoding, isMLEInOtherMode bool) {
	PrintHeading(w, r.Maximum)
	printChoices(w, r.Notes)
	fmt.Fprintln(w)
	if r.Model.States() > 1 {
		states, _ := tabulateStates(r, decoding)
		states.Print(w)
		fmt.Fprintln(w)
	}
	printPosterior(w, r, !isMLEInOtherMode)
	if isMLEInOtherMode {
		PrintParagraph(w, "%s The run's mle.json holds the MLE.", DescribeOtherMode(r))
	}
	printModes(w, r)
	fmt.Fprintln(w)
	printCurrentStates(w, r)
	PrintStatus(w, schema.NewFindings(r.Findings), FormatPassed(r))
}

// printPosterior prints the tables of parameters and transitions, with the MLE if includeMLE.
func printPosterior(w io.Writer, r *fit.Result, includeMLE bool) {
	var legend annotations
	t := Table{Rows: [][]string{{"", "MLE ", "mean", FormatPercent(r.Options.Level) + " interval", "R-hat", "ESS"}}}
	var lower, upper []string
	for _, i := range ListDisplayedParameters(r.Model) {
		e := r.Parameters[i]
		if e.IsTransitionProbability() || e.Block == "dwell" || math.IsNaN(e.Median) {
			continue
		}
		scale, label := e.Upper-e.Lower, FormatLabel(r.Model, e.Parameter)
		if e.Fixed {
			if includeMLE {
				t.AddRow(label, fmt.Sprintf("%.6g ", e.Median), "fixed", "")
			} else {
				t.AddRow(label, "", fmt.Sprintf("%.6g (fixed)", e.Median), "")
			}
			lower, upper = append(lower, ""), append(upper, "")
			continue
		}
		t.AddRow(label, FormatSignificant(e.MLE, scale)+cmp.Or(legend.annotate(r.Maximum, i), " "), FormatSignificant(e.Mean, scale), "", FormatFixed(min(e.RHat, 999), 2), FormatFixed(e.ESSBulk, 0))
		lower, upper = append(lower, FormatSignificant(e.Lower, scale)), append(upper, FormatSignificant(e.Upper, scale))
	}
	for i, interval := range alignLimits(lower, upper, "  ") {
		t.Rows[i+1][3] = interval
	}
	if !includeMLE {
		t.Rows = numeric.Map(t.Rows, func(row []string) []string { return slices.Delete(row, 1, 2) })
	}
	t.Print(w)
	if r.Model.States() > 1 {
		printTransitions(w, r, &legend, includeMLE && !r.Collapsed)
	}
	if includeMLE {
		legend.printLegend(w)
	}
}

// FormatPassed describes the sampler checks that r passed, for [PrintStatus].
func FormatPassed(r *fit.Result) string {
	text := fmt.Sprintf("%d chains agree, no divergences", len(r.Chains))
	if len(r.Chains) == 1 {
		text = "The halves of the one chain agree, no divergences"
	}
	if len(r.Modes) == 1 {
		text += ", one mode"
	}
	rHat, ess := 0.0, math.Inf(1)
	for _, e := range r.Parameters {
		if e.IsSampled() && numeric.IsFinite(e.RHat+e.ESSBulk) {
			rHat, ess = max(rHat, e.RHat), min(ess, e.ESSBulk)
		}
	}
	if rHat > 0 {
		text += fmt.Sprintf(" (R-hat <= %.3f, ESS >= %.0f)", math.Ceil(1000*rHat)/1000, math.Floor(ess))
	}
	return text
}

// printTransitions prints the transition matrix or, above maxMatrixStates, each state's two most probable transitions.
func printTransitions(w io.Writer, r *fit.Result, legend *annotations, includeMLE bool) {
	k, first, dwell := r.Model.States(), findBlock(r.Model, "A"), findBlock(r.Model, "dwell")
	header := NumberLabels("to ", k)
	if k > maxMatrixStates {
		header = []string{"most probable", "second"}
	}
	t := Table{Rows: [][]string{slices.Concat([]string{"from"}, header, []string{"dwell (median)"})}, LeftAlignedCount: k + 1}
	for from := range k {
		var indices []int
		for to := range k {
			indices = append(indices, first+to*k+from)
		}
		if k > maxMatrixStates {
			slices.SortStableFunc(indices, func(i, j int) int { return cmp.Compare(r.Parameters[j].Mean, r.Parameters[i].Mean) })
		}
		meanCells, mleCells := []string{fmt.Sprint(from + 1)}, []string{""}
		for _, i := range indices[:len(header)] {
			mean, mle := formatTransition(r.Parameters[i])
			if k > maxMatrixStates {
				mean, mle = fmt.Sprintf("to %-2d %s", r.Parameters[i].To+1, mean), "      "+mle
			}
			meanCells, mleCells = append(meanCells, mean), append(mleCells, mle+legend.annotate(r.Maximum, i))
		}
		dwellTime, mle := formatDwellTime(r.Parameters[dwell+from])
		t.AddRow(append(meanCells, dwellTime)...)
		if includeMLE {
			t.AddRow(append(mleCells, mle)...)
		}
	}
	title := "Next state"
	if len(r.Model.Spec().TransitionOn) > 0 {
		title += " at the covariates' means"
	}
	if title += ": mean (" + FormatPercent(r.Options.Level) + " interval)"; includeMLE {
		title += ", with the MLE beneath"
	}
	fmt.Fprintln(w)
	PrintParagraph(w, "%s", title)
	t.Print(w)
}

// formatTransition formats a transition probability, with more decimals the closer it is to 0 or 1.
func formatTransition(e fit.Estimate) (mean, mle string) {
	if e.Fixed {
		return fmt.Sprintf("%.4g (fixed)", e.Median), ""
	}
	decimals := min(max(-computeExponent(max(min(e.Mean, 1-e.Mean), 1e-9)), 2), 8)
	if mle = FormatFixed(e.MLE, decimals); e.MLE == 0 || e.MLE == 1 {
		mle = FormatFixed(e.MLE, 0)
	}
	return fmt.Sprintf("%s (%s-%s)", FormatFixed(e.Mean, decimals), FormatFixed(e.Lower, decimals), FormatFixed(e.Upper, decimals)), mle
}

// formatDwellTime formats a dwell time in steps, with one decimal below 10.
func formatDwellTime(e fit.Estimate) (median, mle string) {
	if !numeric.IsFinite(e.Median) {
		return "infinite", ""
	}
	format := func(steps float64) string { return FormatFixed(steps, int(numeric.Indicator(steps < 9.95))) }
	return fmt.Sprintf("%s (%s-%s)", format(e.Median), format(e.Lower), format(e.Upper)), format(e.MLE)
}

// TabulateModes returns the weight, log-likelihood and parameter medians of each mode of r.
// Above maxMatrixStates it omits the off-diagonal transition probabilities.
func TabulateModes(r *fit.Result) *Table {
	t := &Table{Rows: [][]string{append([]string{""}, NumberLabels("mode ", len(r.Modes))...)}}
	addRow := func(label string, format func(fit.Mode) string) {
		t.AddRow(append([]string{label}, numeric.Map(r.Modes, format)...)...)
	}
	addRow("weight", func(m fit.Mode) string { return FormatFixed(m.Weight, 2) })
	addRow("log L", func(m fit.Mode) string { return FormatFixed(m.LogLikelihood, 2) })
	for _, i := range ListDisplayedParameters(r.Model) {
		if e := r.Parameters[i]; e.IsSampled() && (e.To < 0 || e.To == e.State || r.Model.States() <= maxMatrixStates) {
			addRow(FormatLabel(r.Model, e.Parameter), func(m fit.Mode) string { return FormatSignificant(m.Medians[i], 4*e.SD) })
		}
	}
	return t
}

func printModes(w io.Writer, r *fit.Result) {
	if len(r.Modes) > 1 {
		fmt.Fprintln(w, "\nMedians within each mode")
		TabulateModes(r).Print(w)
	}
}

// printCurrentStates prints the most probable last state of each sequence or, above maxListedSequences, their counts.
func printCurrentStates(w io.Writer, r *fit.Result) {
	if r.Model.States() == 1 {
		return
	}
	data, states, label := r.Model.Data(), numeric.Map(r.Current, floats.MaxIdx), "Now"
	if len(states) > maxListedSequences {
		counts := map[int]int{}
		for _, state := range states {
			counts[state]++
		}
		parts := numeric.Map(slices.Sorted(maps.Keys(counts)), func(k int) string { return fmt.Sprintf("%d in state %d", counts[k], k+1) })
		PrintLine(w, label, "Of %d sequences, most likely %s", len(states), strings.Join(parts, ", "))
		return
	}
	for s, state := range states {
		timeLabel := data.TimeAxis.FormatTime(data.TimeAt(data.Ends[s] - 1))
		if data.TimeAxis.Times == nil {
			timeLabel = "step " + timeLabel
		}
		if len(states) > 1 {
			timeLabel = fmt.Sprintf("sequence %s: %s", data.SequenceName(s), timeLabel)
		}
		PrintLine(w, label, "%s is in state %d with probability %s", timeLabel, state+1, FormatProbability(r.Current[s][state]))
		label = ""
	}
}

// rankParameter returns the sort key of p in a table: emission, transition, initial, then derived parameters.
func rankParameter(p model.Parameter) int {
	return slices.Index([]bool{p.Component == model.EmissionComponent, p.Component == model.TransitionComponent && !p.Derived, !p.Derived, true}, true)
}
