package page

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/report/plot"
	"github.com/hmmc-dev/hmmc/internal/schema"
)

// groupByBlock returns the indices of the estimated parameters, grouped by block, in display order.
func (b *builder) groupByBlock() (blocks [][]int) {
	block := ""
	for _, i := range report.ListDisplayedParameters(b.Model) {
		if e := b.Parameters[i]; !e.Fixed && !math.IsInf(e.Median, 0) && !math.IsNaN(e.Median) {
			if e.Block != block {
				blocks, block = append(blocks, nil), e.Block
			}
			blocks[len(blocks)-1] = append(blocks[len(blocks)-1], i)
		}
	}
	return blocks
}

func (b *builder) buildParameters(ctx context.Context) section {
	s := section{ID: "parameters", Title: "Estimates"}
	comparison, err := analysis.Compare(ctx, b.Result, analysis.IntervalOptions{Effort: analysis.QuickEffort})
	if err != nil || comparison.IsMLEInOtherMode {
		if err != nil {
			s.addParagraph("The likelihood gives no intervals: %s.", schema.FormatError(err))
		} else {
			s.addParagraph("%s This section shows the posterior alone; hmmc compare prints both.", report.DescribeOtherMode(b.Result))
		}
		none := analysis.Interval{Lower: math.NaN(), Upper: math.NaN()}
		blank := slices.Repeat([]analysis.ConfidenceRow{{MLE: math.NaN(), Wald: none, Profile: none}}, len(b.Parameters))
		comparison = &analysis.Comparison{ConfidenceTable: &analysis.ConfidenceTable{Parameters: blank}}
	}
	b.addIntervalFigure(&s, comparison)
	b.addEstimateTable(&s, comparison)
	messages := numeric.Map(comparison.Disagreements, func(d analysis.Disagreement) string { return d.Message })
	for _, note := range append(messages, schema.FormatTexts(comparison.Notes)...) {
		s.addParagraph("%s", plot.Truncate(note, 1000))
	}
	return s
}

// addIntervalFigure plots a panel for each block, with the coefficients last. Of a large transition matrix it plots the diagonal.
func (b *builder) addIntervalFigure(s *section, comparison *analysis.Comparison) {
	const maxPanelCount, maxRowCount = 10, 25
	f := figure{
		Name: "intervals", Layout: "halves", Legend: b.newStateLegend(legendEntry{darkGrey, "Maximum likelihood"}),
		Caption:  fmt.Sprintf("In colour, the posterior median and %s interval. Beneath in grey, the maximum-likelihood estimate with its profile interval, or dashed its Wald interval.", b.formatLevel()),
		Guidance: "Each pair nearly agrees. Where they part, the data say little and the prior or a boundary matters.",
	}
	if comparison.Posterior == nil { // the likelihood's intervals are blank
		f.Legend, f.Caption, f.Guidance = b.newStateLegend(), fmt.Sprintf("The posterior median and %s interval.", b.formatLevel()), "Intervals that are narrow enough to tell the states apart."
	}
	plottedCount, totalCount := 0, 0
	for _, isCoefficient := range []bool{false, true} {
		for _, block := range b.groupByBlock() {
			first := b.Parameters[block[0]]
			if first.Derived || (first.Covariate != "") != isCoefficient {
				continue
			}
			if totalCount += len(block); len(block) > maxRowCount && first.IsTransitionProbability() {
				block = slices.DeleteFunc(block, func(i int) bool { return b.Parameters[i].To != b.Parameters[i].State })
			}
			if block = block[:min(len(block), maxRowCount)]; len(block) > 0 && len(f.Panels) < maxPanelCount {
				f.Panels, plottedCount = append(f.Panels, b.plotForest(block, comparison)), plottedCount+len(block)
			}
		}
	}
	s.addFigure(f)
	s.addTruncationNote(plottedCount, totalCount, "parameters", "The table has more.")
}

func (b *builder) addEstimateTable(s *section, comparison *analysis.Comparison) {
	const maxRowCount = 300
	t, indices := table{Title: "Table of estimates", Header: []string{"", "median", b.formatLevel() + " interval", "MLE", "profile or Wald", "R-hat", "ESS"}}, slices.Concat(b.groupByBlock()...)
	for _, i := range indices[:min(len(indices), maxRowCount)] {
		e, c := b.Parameters[i], comparison.Parameters[i]
		limits, mle := selectInterval(c), report.FormatSignificant(c.MLE, e.Upper-e.Lower)
		if c.Boundary {
			mle, t.Note = mle+"*", "* On the boundary of its range."
		}
		t.addRow(report.FormatLabel(b.Model, e.Parameter), report.FormatSignificant(e.Median, e.Upper-e.Lower), formatInterval(e.Lower, e.Upper),
			mle, formatInterval(limits.Lower, limits.Upper), report.FormatFixed(e.RHat, 3), report.FormatFixed(e.ESSBulk, 0))
	}
	t.IsCollapsed = len(t.Rows) > 24
	s.addTable(t)
	s.addTruncationNote(maxRowCount, len(indices), "rows", "summary.json has them all.")
}

func selectInterval(c analysis.ConfidenceRow) analysis.Interval {
	if c.Profile.Exists() {
		return c.Profile
	}
	return c.Wald
}

// plotForest plots the posterior and likelihood intervals of the parameters in block.
func (b *builder) plotForest(block []int, comparison *analysis.Comparison) *plot.Panel {
	var names []string
	var posterior, likelihood [][]float64 // by row: lower limit, estimate, upper limit
	maxWidth := 0.0
	for _, i := range block {
		e, c := b.Parameters[i], comparison.Parameters[i]
		names, posterior = append(names, report.FormatLabel(b.Model, e.Parameter)[len(e.Block):]), append(posterior, []float64{e.Lower, e.Median, e.Upper})
		likelihood, maxWidth = append(likelihood, []float64{selectInterval(c).Lower, c.MLE, selectInterval(c).Upper}), max(maxWidth, e.Upper-e.Lower)
	}
	first := b.Parameters[block[0]]
	p := &plot.Panel{Title: first.Block, Y: plot.NewCategoricalAxis(names, len(names)).Reverse(), Height: 24*len(block) + 4}
	low, high := plot.FindRange(posterior...)
	isCentred := maxWidth < (high-low)/20 // uncentred intervals would be too short to see
	if isCentred {
		p.Title, low, high = plot.Truncate(first.Block, 22)+", less its median", -maxWidth/2, maxWidth/2
		for row := range block {
			floats.AddConst(-posterior[row][1], likelihood[row])
			floats.AddConst(-posterior[row][1], posterior[row])
		}
	}
	// The interval of a nearly flat likelihood is clipped, so that the others keep their resolution.
	lowerLimit, upperLimit := plot.FindRange(slices.Concat(posterior, likelihood)...)
	if p.X = plot.NewAxisFromValues([]float64{max(lowerLimit, 2*low-high), min(upperLimit, 2*high-low)}); isCentred || first.Covariate != "" {
		p.DrawVerticalLine(0, referenceLineStyle)
	}
	for row, i := range block {
		y, colour := float64(row), b.getStateColour(b.Parameters[i].State)
		if first.Shared {
			colour = black
		}
		p.NewPath().AddSegment(posterior[row][0], y-0.14, posterior[row][2], y-0.14).Stroke(plot.Style{Colour: colour, Width: 3})
		p.NewPath().AddPoint(posterior[row][1], y-0.14).Stroke(plot.Style{Colour: colour, Width: 8})
		p.NewPath().AddSegment(max(likelihood[row][0], p.X.Min), y+0.2, min(likelihood[row][2], p.X.Max), y+0.2).
			Stroke(plot.Style{Colour: darkGrey, Width: 1.2, Dashed: !comparison.Parameters[i].Profile.Exists()})
		p.NewPath().AddPoint(likelihood[row][1], y+0.2).Stroke(plot.Style{Colour: darkGrey, Width: 5})
	}
	return p
}

// sortByRHat returns the indices of the sampled parameters, in descending order of R-hat.
func (b *builder) sortByRHat() (indices []int) {
	for i, e := range b.Parameters {
		if e.IsSampled() && !math.IsNaN(e.RHat) {
			indices = append(indices, i)
		}
	}
	slices.SortStableFunc(indices, func(i, j int) int { return cmp.Compare(b.Parameters[j].RHat, b.Parameters[i].RHat) })
	return indices
}
