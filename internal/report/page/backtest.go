package page

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/report/plot"
	"github.com/hmmc-dev/hmmc/internal/schema"
)

// Limits on the page of a backtest.
const (
	maxBacktestPanels = 60
	maxBacktestFans   = 150 // per panel
	maxBacktestRows   = 500
	maxTabulatedSteps = 12
)

var backtestColours = map[string]string{"hmmc": okabeIto[0], "naive": okabeIto[1], "seasonal": okabeIto[2]}

// WriteBacktest writes the page of a backtest to w.
func WriteBacktest(w io.Writer, d schema.BacktestDocument, options Options) error {
	h := header{Title: "Backtest", Subtitle: report.DescribeBacktest(d), Footnote: strings.Join(d.Notes, " "), SamplerSummary: strings.TrimSuffix(report.DescribeScores(d), ".")}
	h.Severity, h.Status = classifyBacktest(d)
	for _, failure := range report.ListBacktestFailures(d) {
		if len(h.Findings) < maxNoteCount {
			h.Findings = append(h.Findings, finding{"Failed", failure})
		}
	}
	provenance := section{ID: "command", Title: "How to repeat it", Parts: []part{{Code: options.Command}}}
	provenance.addParagraph("Written by hmmc %s.", options.Version)
	sections := []section{buildBacktestScores(d), buildBacktestCalibration(d), buildBacktestForecasts(d), buildBacktestModels(d), provenance}
	if len(d.Groups) == 1 {
		sections[0], sections[1], sections[2] = sections[2], sections[0], sections[1]
		if r := d.Groups[0].Result; r != nil && len(r.Forecasts) > 0 {
			h.Title += " of " + plot.Truncate(r.Forecasts[0].Column, 80)
		}
	}
	sections = slices.DeleteFunc(sections, func(s section) bool { return s.Parts == nil })
	return getTemplate().Execute(w, map[string]any{"Header": h, "Sections": sections, "CSS": css, "Script": script})
}

// classifyBacktest returns the severity and the heading of the status.
func classifyBacktest(d schema.BacktestDocument) (severity, status string) {
	switch {
	case !d.OK:
		return "error", "Some forecasts failed"
	case len(d.Overall) == 0:
		return "warning", "Nothing was scored"
	case slices.ContainsFunc(d.Overall[1:], func(s schema.Score) bool { return d.Overall[0].ComputeRelativeWIS(d.Overall, s.Model) >= 1 }):
		return "warning", "A baseline scores as well as the model, or better"
	case d.Overall[0].Coverage95 < 0.9:
		return "warning", "The intervals are too narrow"
	case math.IsNaN(d.Overall[0].ComputeRelativeWIS(d.Overall, "naive")):
		return "warning", "The scores cannot be compared with the naive baseline's"
	}
	return "ok", "The model scores better than the naive baseline"
}

func listModelLegend(d schema.BacktestDocument) (legend []legendEntry) {
	for _, s := range d.Overall {
		legend = append(legend, legendEntry{backtestColours[s.Model], s.Model})
	}
	return legend
}

func buildBacktestScores(d schema.BacktestDocument) section {
	s := section{ID: "scores", Title: "Scores by step ahead"}
	if len(d.Scores) == 0 {
		return s
	}
	var labels []string
	for _, score := range d.Scores {
		for len(labels) < score.Step {
			labels = append(labels, fmt.Sprint(len(labels)+1))
		}
	}
	plotScore := func(title string, y plot.Axis, getValue func(schema.Score) schema.Number) *plot.Panel {
		p := &plot.Panel{Title: title, X: plot.NewCategoricalAxis(labels, 8).WithTitle("steps ahead"), Y: y}
		for _, name := range slices.Backward(analysis.BacktestModels[:]) {
			var steps, values []float64
			for _, score := range d.Scores {
				if score.Model == name {
					steps, values = append(steps, float64(score.Step-1)), append(values, float64(getValue(score)))
				}
			}
			p.NewPath().AddPolyline(steps, values).Stroke(plot.Style{Colour: backtestColours[name], Width: 2})
			p.NewPath().AddPoints(steps, values).Stroke(plot.Style{Colour: backtestColours[name], Width: 6})
		}
		return p
	}
	maxWIS := slices.MaxFunc(d.Scores, func(a, b schema.Score) int { return cmp.Compare(a.WIS, b.WIS) }).WIS
	wis := plotScore("Weighted interval score", plot.NewLinearAxis(0, 1.05*float64(maxWIS)), func(s schema.Score) schema.Number { return s.WIS })
	minCoverage := slices.MinFunc(d.Scores, func(a, b schema.Score) int { return cmp.Compare(a.Coverage95, b.Coverage95) }).Coverage95
	coverage := plotScore("Coverage of the 95% interval", plot.NewLinearAxis(min(float64(minCoverage)-0.02, 0.8), 1), func(s schema.Score) schema.Number { return s.Coverage95 })
	coverage.NewPath().AddSegment(coverage.X.Min, 0.95, coverage.X.Max, 0.95).Stroke(referenceLineStyle)
	s.addFigure(figure{
		Name: "scores", Layout: "halves", Panels: []*plot.Panel{wis, coverage}, Legend: listModelLegend(d),
		Caption: "The weighted interval score (WIS) is in the unit of the data, and penalises both width and misses. " +
			"naive is the last value plus past changes; seasonal is the past values near the same point of the cycle.",
		Guidance: "The model has the lowest score at every step, and its coverage is near the dashed line.",
	})
	rows := report.TabulateScores(d, maxTabulatedSteps).Rows
	s.addTable(table{Header: rows[0], Rows: rows[1:], Note: "The log score is the mean log predictive probability or density of the outcomes: higher is better."})
	if len(d.Groups) > 1 {
		s.addTable(tabulateBacktestGroups(d))
	}
	return s
}

// sortByRelativeWIS returns the groups that have scores, with the highest WIS relative to the naive baseline first.
func sortByRelativeWIS(groups []schema.BacktestGroup) []schema.BacktestGroup {
	groups = slices.DeleteFunc(slices.Clone(groups), func(g schema.BacktestGroup) bool { return len(g.Overall) == 0 })
	slices.SortStableFunc(groups, func(a, b schema.BacktestGroup) int {
		return cmp.Compare(b.Overall[0].ComputeRelativeWIS(b.Overall, "naive"), a.Overall[0].ComputeRelativeWIS(a.Overall, "naive"))
	})
	return groups
}

func tabulateBacktestGroups(d schema.BacktestDocument) table {
	t := table{Title: "Scores by group, worst first", Header: []string{"Group", "Count", "WIS", "/ naive", "/ seasonal", "In 50%", "In 95%"}, IsCollapsed: len(d.Groups) > 12}
	groups := sortByRelativeWIS(d.Groups)
	for _, g := range groups[:min(len(groups), maxBacktestRows)] {
		s := g.Overall[0]
		t.addRow(g.Name, fmt.Sprint(s.Count), report.FormatSignificant(float64(s.WIS), 0), report.FormatFixed(s.ComputeRelativeWIS(g.Overall, "naive"), 2),
			report.FormatFixed(s.ComputeRelativeWIS(g.Overall, "seasonal"), 2), report.FormatFixed(float64(s.Coverage50), 2), report.FormatFixed(float64(s.Coverage95), 2))
	}
	return t
}

func buildBacktestCalibration(d schema.BacktestDocument) section {
	s, levels := section{ID: "calibration", Title: "Calibration"}, analysis.ListHubQuantiles()
	if len(d.Overall) == 0 {
		return s
	}
	f := figure{
		Name: "calibration", Layout: "halves", Legend: listModelLegend(d),
		Caption:  "The proportion of outcomes below each quantile of the forecasts. An outcome that equals the quantile counts as half.",
		Guidance: "The curve follows the diagonal. Above it the forecasts are too high, and below it too low; a flatter curve means intervals that are too narrow.",
	}
	lastStep := slices.MaxFunc(d.Scores, func(a, b schema.Score) int { return a.Step - b.Step }).Step
	for _, step := range slices.Compact([]int{d.Scores[0].Step, lastStep}) {
		p := &plot.Panel{Title: formatCount(step, "step") + " ahead", X: plot.NewLinearAxis(0, 1).WithTitle("quantile"), Y: plot.NewLinearAxis(0, 1), Height: 220}
		p.NewPath().AddSegment(0, 0, 1, 1).Stroke(referenceLineStyle)
		for _, score := range slices.Backward(d.Scores) {
			if score.Step == step {
				p.NewPath().AddPolyline(levels, score.Calibration).Stroke(plot.Style{Colour: backtestColours[score.Model], Width: 2})
			}
		}
		f.Panels = append(f.Panels, p)
	}
	s.addFigure(f)
	return s
}

func buildBacktestForecasts(d schema.BacktestDocument) section {
	s, seriesCount := section{ID: "forecasts", Title: "Forecasts and outcomes"}, 0
	f := figure{
		Name: "forecasts", Layout: "stack", Legend: []legendEntry{{black, "Outcome"}, {okabeIto[0], "Median"}, {"#80b8d8", "50% interval"}, {"#cce3f0", "95% interval"}},
		Caption:  "Each fan starts at its origin, and uses only the data up to it. Origins whose fans would overlap are not drawn, but are scored. A fan is cut at twice the range of the outcomes.",
		Guidance: "The outcomes stay within the light band, and half of them within the dark one.",
	}
	for _, g := range sortByRelativeWIS(d.Groups) {
		for _, forecasts := range splitBySeries(g.Result.Forecasts) {
			if seriesCount++; seriesCount <= maxBacktestPanels {
				f.Panels = append(f.Panels, plotFans(g, forecasts))
			}
		}
	}
	if len(f.Panels) > 4 {
		f.Layout = "halves"
	} else if len(f.Panels) == 1 {
		f.Panels[0].Height = 280
	}
	s.addFigure(f)
	s.addTruncationNote(len(f.Panels), seriesCount, "series", "--forecasts writes them all.")
	return s
}

// splitBySeries partitions forecasts by sequence and column, in order of first occurrence.
func splitBySeries(forecasts []analysis.BacktestForecast) (series [][]analysis.BacktestForecast) {
	type seriesKey struct {
		sequence int
		column   string
	}
	indices := map[seriesKey]int{}
	for _, f := range forecasts {
		key := seriesKey{f.Sequence, f.Column}
		if _, found := indices[key]; !found {
			indices[key], series = len(series), append(series, nil)
		}
		series[indices[key]] = append(series[indices[key]], f)
	}
	return series
}

// plotFans plots the forecasts of one sequence and column of g over their outcomes.
func plotFans(g schema.BacktestGroup, forecasts []analysis.BacktestForecast) *plot.Panel {
	data, levels := g.Result.Data, analysis.ListHubQuantiles()
	column, _ := data.FindColumn(forecasts[0].Column)
	begin, end := data.SequenceRange(forecasts[0].Sequence)
	findStep := func(time float64) int {
		return begin + sort.Search(end-begin, func(i int) bool { return data.TimeAt(begin+i) >= time })
	}
	stepCount := slices.MaxFunc(forecasts, func(a, b analysis.BacktestForecast) int { return a.Step - b.Step }).Step
	first, last := findStep(forecasts[0].Origin), findStep(forecasts[len(forecasts)-1].Origin)
	stride := max(stepCount, (last-first)/maxBacktestFans)
	begin, end = max(begin, first-stepCount), min(end, last+stepCount+1)

	type fan struct {
		steps   []float64
		byLevel map[float64][]float64
	}
	var fans []fan
	low, high := plot.FindRange(column.Values[begin:end])
	limits, margin := []float64{low, high}, high-low
	for _, f := range forecasts {
		origin := findStep(f.Origin)
		if (origin-first)%stride != 0 || origin+f.Step >= end {
			continue
		}
		if f.Step == 1 {
			fans = append(fans, fan{[]float64{float64(origin)}, map[float64][]float64{}})
		}
		current := &fans[len(fans)-1]
		current.steps = append(current.steps, float64(origin+f.Step))
		for _, level := range []float64{0.025, 0.25, 0.5, 0.75, 0.975} {
			if f.Step == 1 {
				current.byLevel[level] = []float64{column.Values[origin]}
			}
			value := min(max(f.Quantiles[0][slices.Index(levels, level)], low-margin), high+margin)
			current.byLevel[level], limits = append(current.byLevel[level], value), append(limits, value)
		}
	}
	title := []string{g.Name, column.Name}
	if len(data.Ends) > 1 {
		title = slices.Insert(title, 1, data.SequenceName(forecasts[0].Sequence))
	}
	p := &plot.Panel{Title: strings.TrimPrefix(strings.Join(title, ", "), ", "), X: newTimeAxis(data.TimeAxis, begin, end, 0.5, data.TimeAt), Y: plot.NewAxisFromValues(limits)}
	for _, f := range fans {
		p.NewPath().AddBand(f.steps, f.byLevel[0.025], f.byLevel[0.975]).Fill(plot.Style{Colour: okabeIto[0], Opacity: 0.2})
		p.NewPath().AddBand(f.steps, f.byLevel[0.25], f.byLevel[0.75]).Fill(plot.Style{Colour: okabeIto[0], Opacity: 0.38})
		p.NewPath().AddPolyline(f.steps, f.byLevel[0.5]).Stroke(plot.Style{Colour: okabeIto[0]})
	}
	steps := make([]float64, end-begin)
	for i := range steps {
		steps[i] = float64(begin + i)
	}
	p.NewPath().AddPolyline(steps, column.Values[begin:end]).Stroke(plot.Style{Colour: black, Width: 1.3})
	return p
}

func buildBacktestModels(d schema.BacktestDocument) section {
	s, refitCount := section{ID: "models", Title: "The fitted models"}, 0
	t := table{Title: "The model at each refit", Header: []string{"Origin", "Model"}, IsText: true}
	for _, g := range d.Groups {
		for _, refit := range g.Refits {
			if refitCount++; refitCount <= maxBacktestRows {
				t.addRow(strings.TrimPrefix(g.Name+", "+refit.Origin, ", "), refit.Flags)
			}
		}
	}
	t.IsCollapsed = refitCount > 12
	s.addTable(t)
	s.addTruncationNote(len(t.Rows), refitCount, "fits", "--json lists them all.")
	return s
}
