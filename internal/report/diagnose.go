package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/schema"
)

// Row limits of the terminal tables. The JSON document has no limits.
const maxDiagnosedParameters, maxLabellings, maxPairs = 40, 6, 10

// DiagnosisDocument is a Document with the results of relabelling. States are numbered from 1.
type DiagnosisDocument struct {
	schema.Document
	Labels DiagnosedLabels `json:"labels"`
}

// DiagnosedLabels describes how the state labels vary among the draws.
type DiagnosedLabels struct {
	// Applied reports whether the Document's Parameters are relabelled.
	Applied        bool            `json:"applied"`
	RawRHat        schema.Number   `json:"rhat_raw"`
	RelabelledRHat schema.Number   `json:"rhat_relabelled"`
	Parameters     []DiagnosedRHat `json:"parameters"`
	// Permutations holds the raw label of each state, most frequent first. Proportions[c][i] is the frequency of Permutations[i] in chain c.
	Permutations    [][]int         `json:"permutations"`
	Proportions     [][]float64     `json:"shares"`
	SwitchCounts    []int           `json:"switches"`
	Occupancy       []schema.Number `json:"occupancy"`
	EmptyProportion []schema.Number `json:"empty"`
	Pairs           []DiagnosedPair `json:"pairs"`
	Unpermuted      []string        `json:"not_relabelled"`
}

// DiagnosedRHat is one parameter's R-hat before and after relabelling.
type DiagnosedRHat struct {
	Name       string        `json:"name"`
	Raw        schema.Number `json:"rhat_raw"`
	Relabelled schema.Number `json:"rhat_relabelled"`
}

// DiagnosedPair is a [fit.StatePair].
type DiagnosedPair struct {
	States          [2]int        `json:"states"`
	Separation      schema.Number `json:"separation"`
	CloseProportion schema.Number `json:"close"`
}

// NewDiagnosisDocument returns the document of d. run is the diagnosed fit, or nil for external chains.
func NewDiagnosisDocument(d *fit.Diagnosis, run *fit.Result) DiagnosisDocument {
	l := d.Labels
	doc := DiagnosisDocument{schema.NewDocument(), DiagnosedLabels{
		Applied: l.Applied, RawRHat: schema.Number(l.RawRHat), RelabelledRHat: schema.Number(l.RelabelledRHat), Proportions: l.Proportions, SwitchCounts: l.SwitchCounts,
		Permutations: numeric.Map(l.Labellings.Permutations, toOneBased),
		Occupancy:    schema.Numbers(l.Occupancy), EmptyProportion: schema.Numbers(l.EmptyProportion), Unpermuted: append([]string{}, d.Unpermuted...),
	}}
	if run != nil {
		doc.Document = schema.NewFitDocument(run)
	} else {
		doc.States, doc.Notes, doc.Sampler = d.States, schema.FormatTexts(d.Notes), &schema.Sampler{Chains: len(d.Draws), Draws: findMinDrawCount(d), Divergences: d.Divergences}
		doc.SetEstimates(d.Estimates())
		doc.SetFindings(d.Findings)
	}
	for i, e := range d.Raw {
		doc.Labels.Parameters = append(doc.Labels.Parameters, DiagnosedRHat{e.Name, schema.Number(e.RHat), schema.Number(d.Relabelled[i].RHat)})
	}
	for _, p := range l.Pairs {
		doc.Labels.Pairs = append(doc.Labels.Pairs, DiagnosedPair{[2]int{p.First + 1, p.Second + 1}, schema.Number(p.Separation), schema.Number(p.CloseProportion)})
	}
	return doc
}

func toOneBased(p diagnostics.Permutation) []int {
	return numeric.Map(p, func(state int) int { return state + 1 })
}

func findMinDrawCount(d *fit.Diagnosis) int {
	return len(slices.MinFunc(d.Draws, func(a, b [][]float64) int { return len(a) - len(b) }))
}

// PrintDiagnosis prints d. run is the diagnosed fit, or nil for external chains.
func PrintDiagnosis(w io.Writer, d *fit.Diagnosis, run *fit.Result) {
	method, passedChecks := "their parameters", "No divergences, and the chains agree"
	if run != nil {
		PrintHeading(w, run.Maximum)
		method, passedChecks = "their state probabilities", FormatPassed(run)
	}
	PrintParagraph(w, "%s of %s, with %s; %s matched by %s", FormatCount(len(d.Draws), "chain"), FormatCount(findMinDrawCount(d), "draw"),
		FormatCount(d.Divergences, "divergence"), FormatCount(d.States, "state"), method)
	printMixing(w, d)
	if d.States > 1 {
		printLabellings(w, d.Labels)
	}
	if run != nil {
		printSeparation(w, d.Labels)
		printModes(w, run)
		fmt.Fprintln(w)
		PrintLine(w, "Energy", "E-BFMI by chain is %s (under 0.3 is poor)", FormatEBFMI(run.EBFMI()))
	} else {
		fmt.Fprintln(w)
		PrintLine(w, "Note", "Occupancy, separation and the weights of modes need the data, and are left out.")
	}
	if len(d.Unpermuted) > 0 {
		PrintLine(w, "Note", "Not relabelled: %s", strings.Join(d.Unpermuted, ", "))
	}
	printNotes(w, d.Notes)
	if d.Labels.Applied {
		passedChecks = "Once relabelled: " + strings.ToLower(passedChecks[:1]) + passedChecks[1:]
	}
	PrintStatus(w, schema.NewFindings(d.Findings), passedChecks)
}

// printMixing prints the R-hat and ESS of the maxDiagnosedParameters parameters with the largest R-hat.
func printMixing(w io.Writer, d *fit.Diagnosis) {
	var indices []int
	for i, e := range d.Raw {
		if e.IsSampled() && !slices.Contains(d.Unpermuted, e.Block) && !math.IsNaN(e.RHat) {
			indices = append(indices, i)
		}
	}
	sampledCount, estimates := len(indices), d.Estimates()
	getMaxRHat := func(i int) float64 { return max(d.Raw[i].RHat, d.Relabelled[i].RHat) }
	slices.SortStableFunc(indices, func(i, j int) int { return cmp.Compare(getMaxRHat(j), getMaxRHat(i)) })
	indices = indices[:min(sampledCount, maxDiagnosedParameters)]
	slices.SortFunc(indices, func(i, j int) int {
		return cmp.Or(rankParameter(d.Raw[i].Parameter)-rankParameter(d.Raw[j].Parameter), i-j)
	}) // emissions first
	t := Table{Rows: [][]string{{"", "", "R-hat", "R-hat", "ESS", "ESS"}, {"", "mean", "raw", "relabelled", "bulk", "tail"}}}
	formatRHat := func(r float64) string { return FormatFixed(min(r, 999), 3) }
	for _, i := range indices {
		e := estimates[i]
		t.AddRow(e.Name, FormatSignificant(e.Mean, e.Upper-e.Lower), formatRHat(d.Raw[i].RHat), formatRHat(d.Relabelled[i].RHat), FormatFixed(e.ESSBulk, 0), FormatFixed(e.ESSTail, 0))
	}
	t.AddRow("largest", "", formatRHat(d.Labels.RawRHat), formatRHat(d.Labels.RelabelledRHat))
	fmt.Fprintln(w)
	t.Print(w)
	if sampledCount > len(indices) {
		PrintParagraph(w, "These are the %d of %d parameters with the largest R-hat; --json gives all.", len(indices), sampledCount)
	}
	if d.Labels.Applied {
		PrintParagraph(w, "Means and ESS are those of the relabelled draws.")
	} else if d.Labels.OtherProportion > 0 {
		PrintParagraph(w, "The draws keep an ordering, so means and ESS are those of the raw draws.")
	}
}

// printLabellings prints each chain's proportion of the maxLabellings most frequent permutations, and of the rest.
func printLabellings(w io.Writer, l fit.Labels) {
	t, permutations := Table{Rows: [][]string{{"raw labels"}}}, l.Labellings.Permutations
	listedCount := min(len(permutations), maxLabellings)
	for _, p := range permutations[:listedCount] {
		t.AddRow(strings.Trim(fmt.Sprint(toOneBased(p)), "[]"))
	}
	if len(permutations) > listedCount {
		t.AddRow(fmt.Sprint(len(permutations)-listedCount, " more"))
	}
	t.AddRow("switches")
	for c, proportions := range l.Proportions {
		if len(proportions) > listedCount {
			proportions = append(slices.Clone(proportions[:listedCount]), floats.Sum(proportions[listedCount:]))
		}
		cells := numeric.Map(proportions, func(p float64) string { return FormatFixed(p, 3) })
		t.addColumn(slices.Concat([]string{fmt.Sprint("chain ", c+1)}, cells, []string{fmt.Sprint(l.SwitchCounts[c])})...)
	}
	fmt.Fprintln(w, "\nProportion of each permutation, by chain")
	t.Print(w)
}

// printSeparation prints the occupancy of each state and the separation of each pair, if there are several states.
func printSeparation(w io.Writer, l fit.Labels) {
	if len(l.Occupancy) < 2 {
		return
	}
	formatProportion := func(p float64) string { return FormatFixed(100*p, 0) + "%" }
	t := Table{Rows: [][]string{{"state", "occupancy, in steps", "proportion", "draws empty"}}}
	for k, steps := range l.Occupancy {
		t.AddRow(fmt.Sprint(k+1), FormatFixed(steps, 1), formatProportion(steps/floats.Sum(l.Occupancy)), formatProportion(l.EmptyProportion[k]))
	}
	fmt.Fprintln(w)
	t.Print(w)
	fmt.Fprintln(w)
	TabulatePairs(l.Pairs, maxPairs, formatProportion).Print(w)
	if len(l.Pairs) > maxPairs {
		PrintParagraph(w, "These are the closest %d of %d pairs; --json gives all.", maxPairs, len(l.Pairs))
	}
}

// TabulatePairs returns a table of the maxCount least separated pairs of states.
func TabulatePairs(pairs []fit.StatePair, maxCount int, formatProportion func(float64) string) *Table {
	pairs = slices.SortedStableFunc(slices.Values(pairs), func(a, b fit.StatePair) int { return cmp.Compare(a.Separation, b.Separation) })
	t := &Table{Rows: [][]string{{"states", "standard errors apart", "draws under 2"}}}
	for _, p := range pairs[:min(len(pairs), maxCount)] {
		t.AddRow(fmt.Sprintf("%d and %d", p.First+1, p.Second+1), FormatFixed(min(p.Separation, 9999), 1), formatProportion(p.CloseProportion))
	}
	return t
}

// FormatEBFMI formats the E-BFMI of each chain as a list.
func FormatEBFMI(values []float64) string {
	return strings.Join(numeric.Map(values, func(x float64) string { return FormatFixed(x, 2) }), ", ")
}
