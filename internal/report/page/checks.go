package page

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/report/plot"
)

func (b *builder) buildChecks(context.Context) section {
	s, g := section{ID: "fit", Title: "Does the model fit?"}, b.Goodness
	if len(g.Columns) == 0 {
		s.addParagraph("The run was interrupted before the model was checked against the data.")
		return s
	}
	residuals := figure{
		Name: "residuals", Layout: "halves",
		Caption:  "Each residual says how surprising an observation was, given those before it. Under a correct model they are independent and standard normal.",
		Guidance: "Points and spikes stay in the grey bands, but for about one in twenty. Bent ends mean the wrong family; spikes mean a season or too few states.",
	}
	predictive := figure{
		Name: "predictive-checks", Layout: "quarters", Legend: []legendEntry{{lightGrey, "Simulated from the fit"}, {black, "Observed"}},
		Caption:  "Statistics of series simulated from the posterior, beside those of the data.",
		Guidance: "The observed line falls among the bars. It is red, and marked, where the check failed.",
	}
	tests := table{Title: "Tests of the residuals", Header: []string{"", "p-value", "result"}, IsCollapsed: true}
	// Columns are sorted by descending failure count.
	columns := slices.SortedStableFunc(slices.Values(g.Columns), func(x, y fit.ColumnGoodness) int { return cmp.Compare(countFailures(y), countFailures(x)) })
	const maxCount = 4
	for _, c := range columns[:min(len(columns), maxCount)] {
		prefix := ""
		if len(columns) > 1 {
			prefix = plot.Truncate(c.Name, 12) + ": "
		}
		if len(c.QQ) > 0 {
			residuals.Panels = append(residuals.Panels, plotQuantiles(c, prefix), plotAutocorrelation(c, prefix))
		}
		for _, check := range c.Predictive {
			predictive.Panels = append(predictive.Panels, plotReplicates(check, prefix))
		}
		for _, test := range c.Tests {
			tests.addRow(prefix+test.Name, fmt.Sprintf("%.2g", test.P), map[bool]string{false: "passed", true: "failed"}[test.Failed])
		}
	}
	if g.Steps < b.data.StepCount() {
		residuals.Caption += fmt.Sprintf(" They cover %s of the steps.", formatThousands(g.Steps))
	}
	if g.ReplicatedSteps < b.data.StepCount() {
		predictive.Caption += fmt.Sprintf(" Both cover %s of the steps.", formatThousands(g.ReplicatedSteps))
	}
	s.addFigure(residuals)
	s.addFigure(predictive)
	s.addTable(tests)
	s.addTruncationNote(maxCount, len(columns), "observed columns", "Those that fail most checks come first.")
	return s
}

func countFailures(c fit.ColumnGoodness) float64 {
	return floats.Sum(numeric.Map(c.Tests, func(t fit.ResidualTest) float64 { return numeric.Indicator(t.Failed) })) +
		floats.Sum(numeric.Map(c.Predictive, func(p fit.PredictiveCheck) float64 { return numeric.Indicator(p.Failed) }))
}

func plotQuantiles(c fit.ColumnGoodness, prefix string) *plot.Panel {
	var x, y, lower, upper []float64
	for _, q := range c.QQ {
		x, y, lower, upper = append(x, q.Expected), append(y, q.Observed), append(lower, q.Lower), append(upper, q.Upper)
	}
	p := &plot.Panel{Title: prefix + "QQ plot of residuals", X: plot.NewAxisFromValues(x).WithTitle("normal quantile"), Y: plot.NewAxisFromValues(y, lower, upper), Height: 180}
	p.NewPath().AddBand(x, lower, upper).Fill(bandStyle)
	p.NewPath().AddSegment(x[0], x[0], x[len(x)-1], x[len(x)-1]).Stroke(referenceLineStyle)
	p.NewPath().AddPoints(x, y).Stroke(plot.Style{Colour: black, Width: 3.5})
	return p
}

func plotAutocorrelation(c fit.ColumnGoodness, prefix string) *plot.Panel {
	p := &plot.Panel{
		Title: prefix + "Autocorrelation of residuals", X: plot.NewLinearAxis(0, float64(max(len(c.Autocorrelation), 6))+1).WithTitle("lag"),
		Y: plot.NewAxisFromValues(c.Autocorrelation, []float64{-1.6 * c.Band, 1.6 * c.Band}), Height: 180,
	}
	p.NewPath().AddRectangle(p.X.Min, -c.Band, p.X.Max, c.Band).Fill(bandStyle)
	stems := p.NewPath()
	for i, r := range c.Autocorrelation {
		stems.AddSegment(float64(i+1), 0, float64(i+1), r)
	}
	stems.Stroke(plot.Style{Colour: black, Width: 2})
	return p
}

func plotReplicates(check fit.PredictiveCheck, prefix string) *plot.Panel {
	const binCount = 20
	low, high := plot.FindRange(check.Replicates)
	width := max((high-low)/binCount, 1e-9*math.Abs(high), 1e-300)
	if !slices.ContainsFunc(check.Replicates, func(v float64) bool { return v != math.Floor(v) }) {
		low, width = low-0.5, math.Ceil((high-low+1)/binCount)
	}
	counts := make([]float64, binCount)
	for _, v := range check.Replicates {
		counts[min(int((v-low)/width), binCount-1)]++
	}
	p := &plot.Panel{Title: prefix + check.Name, X: plot.NewAxisFromValues([]float64{low, max(high+width/2, low+5*width), check.Observed}), Y: plot.Axis{Max: 1.15 * slices.Max(counts)}, Height: 80}
	if ticks := p.X.Ticks; len(ticks) > 4 {
		p.X.Ticks = []plot.Tick{ticks[0], ticks[(len(ticks)-1)/2], ticks[(len(ticks)-1)/2*2]}
	}
	p.NewPath().AddBars(counts, low, width, 0).Fill(plot.Style{Colour: lightGrey})
	line := plot.Style{Colour: black, Width: 2}
	if check.Failed {
		line.Colour, p.X.Title = red, "failed"
	}
	p.DrawVerticalLine(check.Observed, line)
	return p
}
