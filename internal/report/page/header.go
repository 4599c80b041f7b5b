package page

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/report/plot"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/model"
)

// header is the top of the page: the model, its status and a summary of each state.
type header struct {
	Title, Subtitle, Footnote string
	// Severity is the CSS class of Status: "ok", "warning" or "error".
	Severity, Status, SamplerSummary string
	Findings                         []finding
	Cards                            []stateCard
}

type finding struct{ Heading, Message string }

type stateCard struct {
	legendEntry
	Occupancy string
	Rows      []cardRow
}

type cardRow struct{ Name, Value, Interval string }

var findingHeadings = map[fit.Kind]string{
	fit.NoRegimes: "No evidence of regimes", fit.UnconfirmedMaximum: "An unconfirmed maximum", fit.PoorFit: "Poor fit", fit.SurplusState: "A redundant state", fit.WeakOrder: "Weak order", fit.MultipleModes: "Several modes",
	fit.Switching: "Label switching", fit.PermutedChains: "Permuted chains", fit.PriorSensitive: "Sensitive to the prior",
	fit.Divergences: "Divergences", fit.NotConverged: "Not converged", fit.PoorPrediction: "Unexpected new rows",
}

func (b *builder) buildHeader() (o header) {
	observed := plot.Truncate(strings.Join(numeric.Map(b.Model.Spec().Columns, func(c model.Observed) string { return c.Name }), ", "), 80)
	o.Title = formatCount(b.stateCount, "hidden state") + " in " + observed
	details := []string{fmt.Sprintf("Hidden Markov model of %s (%s)", observed, strings.Join(removeDuplicates(numeric.Map(b.Model.Families(), model.Family.Name)), ", ")), formatCount(schema.NewModelDocument(b.Model).Data.Observations, "observation")}
	if lags := b.Model.Spec().Lags; lags > 0 {
		details = slices.Insert(details, 1, formatCount(lags, "lag"))
	}
	if b.data.Source != "" {
		o.Title = formatCount(b.stateCount, "hidden state") + " in " + plot.Truncate(filepath.Base(b.data.Source), 120)
	}
	if b.options.Group != "" {
		o.Title += ", " + plot.Truncate(b.options.Group, 120)
	}
	if len(b.data.Ends) > 1 {
		details = append(details, formatCount(len(b.data.Ends), "sequence"))
	} else if b.data.TimeAxis.Times != nil {
		details = append(details, b.formatTime(0)+" to "+b.formatTime(b.data.StepCount()-1))
	}
	o.Subtitle, o.Footnote = strings.Join(details, " · "), "Posterior medians, with "+b.formatLevel()+" intervals."
	o.Footnote = strings.TrimSpace(o.Footnote + " " + report.DescribeIntercept(b.Model))
	switch {
	case !b.OK() && b.Has(fit.PoorFit):
		o.Severity, o.Status = "error", "The model does not fit the data, and the sampler failed its checks"
	case !b.OK():
		o.Severity, o.Status = "error", "Do not use these estimates: the sampler failed its checks"
	case b.Has(fit.PoorPrediction):
		o.Severity, o.Status = "warning", "The new rows do not fit the earlier model"
	case b.Has(fit.PoorFit):
		o.Severity, o.Status = "warning", "The model does not fit the data"
	case b.Has(fit.NoRegimes):
		o.Severity, o.Status = "warning", "The states describe levels, but a model without regimes fits better"
	case len(b.Findings) > 0:
		o.Severity, o.Status = "warning", "The chains converged, but read with care"
	default:
		o.Severity, o.Status = "ok", "The fit passed every check"
	}
	o.SamplerSummary = fmt.Sprintf("%s of %s, %s", formatCount(len(b.Draws), "chain"), formatCount(len(b.Draws[0]), "draw"), formatCount(b.CountDivergences(), "divergence"))
	if indices := b.sortByRHat(); len(indices) > 0 {
		o.SamplerSummary += ", largest R\u2011hat " + report.FormatFixed(b.Parameters[indices[0]].RHat, 3)
	}
	if len(b.Modes) > 0 {
		o.SamplerSummary += ", " + formatCount(len(b.Modes), "mode")
	}
	for _, f := range b.Findings {
		o.Findings = append(o.Findings, finding{findingHeadings[f.Kind], plot.Truncate(schema.FormatText(f.Text), 2000)})
	}
	for k := range b.stateCount {
		o.Cards = append(o.Cards, b.buildStateCard(k))
	}
	return o
}

// removeDuplicates returns the first occurrence of each of texts, in order.
func removeDuplicates(texts []string) (unique []string) {
	for _, text := range texts {
		if !slices.Contains(unique, text) {
			unique = append(unique, text)
		}
	}
	return unique
}

func (b *builder) formatTime(t int) string { return b.data.TimeAxis.FormatTime(b.data.TimeAt(t)) }

// buildStateCard lists the first emission parameters of state k, or its most probable levels, and its dwell time.
func (b *builder) buildStateCard(k int) stateCard {
	const maxRowCount = 4
	c := stateCard{legendEntry: b.newStateLegend()[k], Occupancy: formatProportion(b.occupancy[k]/float64(b.data.StepCount())) + " of steps"}
	statistic, value := report.FormatObservedMean(b.decoding, 0, k)
	c.Rows = append(c.Rows, cardRow{plot.Truncate(statistic+" "+b.columns[0].Name, 40), value, "observed"})
	addRow := func(name string, e fit.Estimate) {
		f := cardRow{plot.Truncate(name, 40), report.FormatSignificant(e.Median, e.Upper-e.Lower), formatInterval(e.Lower, e.Upper)}
		if math.IsInf(e.Median, 1) {
			f.Value, f.Interval = "infinite", ""
		} else if e.Fixed {
			f.Interval = "fixed"
		}
		c.Rows = append(c.Rows, f)
	}
	estimates := slices.DeleteFunc(slices.Clone(b.Parameters), func(e fit.Estimate) bool { return e.State != k || !e.IsFamilyParameter() && e.Lag == 0 })
	slices.SortStableFunc(estimates, func(x, y fit.Estimate) int {
		if x.Block == y.Block {
			return cmp.Compare(y.Median, x.Median)
		}
		return 0
	})
	for _, e := range estimates[:min(len(estimates), maxRowCount)] {
		if e.Support == model.Simplex {
			e.Block = "P(" + b.data.Columns[e.Column].Levels[e.Index[1]-1] + ")"
		}
		addRow(e.Block, e)
	}
	if b.stateCount > 1 {
		addRow("dwell time, in steps", b.Parameter(fmt.Sprintf("dwell[%d]", k+1)))
	}
	return c
}
