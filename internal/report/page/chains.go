package page

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/report/plot"
)

const maxPlottedChains = 8

func (b *builder) buildLabels(context.Context) section {
	const maxPairCount, maxModeRowCount = 6, 40
	s, l := section{ID: "labels", Title: "Do the states keep their meaning?"}, b.Labels
	if b.stateCount > 1 && l.Permutations != nil {
		summaries := "The summaries use the labels as sampled."
		if l.Applied {
			summaries = "The summaries use the relabelled draws."
		}
		switchCount := 0
		for _, n := range l.SwitchCounts {
			switchCount += n
		}
		s.addParagraph("Each draw was matched to a common labelling by its state probabilities (Stephens' method): %s of draws took a labelling other than the commonest, with %s within chains. "+
			"The largest R-hat is %s before relabelling and %s after. %s", formatProportion(l.OtherProportion), formatCount(switchCount, "change"), report.FormatFixed(l.RawRHat, 3), report.FormatFixed(l.RelabelledRHat, 3), summaries)
		first := b.findTracedParameter()
		s.addFigure(figure{
			Name: "traces", Layout: "halves", Legend: b.newStateLegend(),
			Panels:   []*plot.Panel{b.plotTraces(b.RawDraws(), first, "as sampled"), b.plotTraces(b.diagnosis.Draws, first, "relabelled")},
			Caption:  "The draws of each chain in turn, before and after relabelling.",
			Guidance: "Each colour keeps to one level band, the same in every chain. Colours that trade places only before relabelling are harmless; bands that overlap after it are states that the data do not separate.",
		})
		pairs := report.TabulatePairs(l.Pairs, maxPairCount, formatProportion).Rows
		s.addTable(table{Title: "Separation of the states", Header: pairs[0], Rows: pairs[1:]})
		s.addTruncationNote(maxPairCount, len(l.Pairs), "pairs", "They are the closest.")
	}
	if len(b.Modes) > 1 {
		modes := report.TabulateModes(b.Result).Rows
		s.addTable(table{Title: "Each mode's weight and medians", Header: modes[0], Rows: modes[1:min(len(modes), 1+maxModeRowCount)]})
	}
	return s
}

// findTracedParameter returns the index, for state 1, of the ordering parameter or else of an emission parameter that varies by state.
func (b *builder) findTracedParameter() int {
	return cmp.Or(
		slices.IndexFunc(b.Parameters, func(e fit.Estimate) bool { return e.Block == b.Model.Order() })+1,
		slices.IndexFunc(b.Parameters, func(e fit.Estimate) bool { return e.IsFamilyParameter() && !e.Shared && !e.Fixed })+1,
		slices.IndexFunc(b.Parameters, func(e fit.Estimate) bool { return e.IsFamilyParameter() })+1,
	) - 1
}

// plotTraces plots parameter first+k of each state k through the minimum and maximum of each bin of draws, so that a brief switch is visible.
func (b *builder) plotTraces(draws [][][]float64, first int, title string) *plot.Panel {
	draws = draws[:min(len(draws), maxPlottedChains)]
	length := len(draws[0])
	binning := binnedRange{0, length, min(length, max(min(400, 2400/b.stateCount)/len(draws), 4))}
	x, y := make([][]float64, b.stateCount), make([][]float64, b.stateCount)
	for k := range b.stateCount {
		for c, chain := range fit.ExtractColumn(draws, first+k) {
			for bin := range binning.binCount {
				position, values := float64(c)-0.47+0.94*(binning.getMidpoint(bin)+0.5)/float64(length), chain[binning.getEdge(bin):binning.getEdge(bin+1)]
				x[k], y[k] = append(x[k], position, position), append(y[k], slices.Min(values), slices.Max(values))
			}
			x[k], y[k] = append(x[k], math.NaN()), append(y[k], math.NaN()) // a gap between chains
		}
	}
	chainAxis := plot.NewCategoricalAxis(report.NumberLabels("", len(draws)), maxPlottedChains).WithTitle("chain")
	p := &plot.Panel{Title: plot.Truncate(b.Parameters[first].Block, 28) + ", " + title, X: chainAxis, Y: plot.NewAxisFromValues(y...)}
	for k := range b.stateCount {
		p.NewPath().AddPolyline(x[k], y[k]).Stroke(plot.Style{Colour: b.getStateColour(k), Width: 1, Opacity: 0.8})
	}
	return p
}

func (b *builder) buildRanks(context.Context) section {
	const maxCount, binCount, maxHeight = 8, 20, 2.2 // maxHeight is relative to a uniform histogram
	s, indices := section{ID: "ranks", Title: "Did the chains mix?"}, b.sortByRHat()
	f := figure{
		Name: "ranks", Layout: "quarters",
		Caption:  "The draws of all chains are ranked together, and each row is one chain's histogram of ranks.",
		Guidance: "Every row is level with its dashed line. A slope, hump or gap is a chain that explored a different region.",
	}
	for _, i := range indices[:min(len(indices), maxCount)] {
		histograms := diagnostics.RankHistograms(fit.ExtractColumn(b.Draws, i), binCount)
		histograms = histograms[:min(len(histograms), maxPlottedChains)]
		p := &plot.Panel{
			Title: plot.Truncate(b.Parameters[i].Name, 22), X: plot.Axis{Max: binCount, Title: "R-hat " + report.FormatFixed(b.Parameters[i].RHat, 3)},
			Y: plot.NewCategoricalAxis(report.NumberLabels("", len(histograms)), maxPlottedChains).Reverse(), Height: 24 * len(histograms), HideGrid: true,
		}
		bars, referenceLines := p.NewPath(), p.NewPath()
		for c, histogram := range histograms {
			baseline := float64(c) + 0.5
			for bin, count := range histogram {
				bars.AddRectangle(float64(bin)+0.06, baseline, float64(bin)+0.94, baseline-min(count*binCount/float64(len(b.Draws[c]))/maxHeight, 0.95))
			}
			referenceLines.AddSegment(0, baseline-1/maxHeight, binCount, baseline-1/maxHeight)
		}
		bars.Fill(plot.Style{Colour: darkGrey, Opacity: 0.55})
		referenceLines.Stroke(plot.Style{Colour: black, Width: 0.8, Dashed: true})
		f.Panels = append(f.Panels, p)
	}
	s.addFigure(f)
	s.addTruncationNote(maxCount, len(indices), "parameters", "They have the largest R-hat.")
	s.addTruncationNote(maxPlottedChains, len(b.Draws), "chains", "")

	s.addParagraph("E-BFMI by chain is %s. Under 0.3, a chain explores the tails poorly.", report.FormatEBFMI(b.EBFMI()[:min(len(b.Chains), maxPlottedChains)]))
	return s
}
