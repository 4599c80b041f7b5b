package page

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/internal/family"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/report/plot"
	"github.com/hmmc-dev/hmmc/model"
)

const maxHistogramBins = 50

func (b *builder) buildDistributions(context.Context) section {
	s := section{ID: "states", Title: "What the states look like"}
	f := figure{
		Name: "distributions", Layout: "halves", Legend: b.newStateLegend(legendEntry{black, "All states"}, legendEntry{lightGrey, "Observed"}),
		Caption:  "The bars count the observations. The curves are the counts that each state should give, averaged over the posterior.",
		Guidance: "The curve of all states follows the bars, and each state has its own range. States that overlap are distinguished only by their timing.",
	}
	draws := b.ThinDraws(32)
	if spec := b.Model.Spec(); len(spec.EmissionOn) > 0 || spec.Lags > 0 || spec.Exposure != "" || spec.Trials != "" {
		draws, f.Caption = slices.Repeat(draws, max(1, 24/b.stateCount)), f.Caption+" They also average over the previous values, covariates, exposure or trials of the state's steps."
	}
	histograms := make([]histogram, len(b.columns))
	for c, column := range b.columns {
		histograms[c] = b.newHistogram(c, column)
	}
	instance := b.Model.Subset(b.sampleStepsByState(len(draws))).NewInstance(draws[0])
	for i, draw := range draws {
		instance.SetParameters(draw)
		for c, e := range histograms {
			for k := range b.stateCount {
				e.accumulate(k, b.Model.Families()[c], instance.Theta(c, k, k*len(draws)+i), 1/float64(len(draws)))
			}
		}
	}
	for c, e := range histograms {
		f.Panels = append(f.Panels, b.plotHistogram(b.columns[c], e))
	}
	s.addFigure(f)
	return s
}

// sampleStepsByState selects n steps for each state, by stratified sampling in proportion to its smoothed probability.
func (b *builder) sampleStepsByState(n int) (windows []model.Window) {
	for k, total := range b.occupancy {
		t, cumulative := 0, b.decoding.Smoothed(0, k)
		for i := range n {
			// Golden-ratio offsets avoid aliasing with a seasonal period.
			_, offset := math.Modf(float64(i+1) * math.Phi)
			for cumulative < total*(float64(i)+offset)/float64(n) && t+1 < b.data.StepCount() {
				t++
				cumulative += b.decoding.Smoothed(t, k)
			}
			windows = append(windows, model.Window{Begin: t, End: t + 1})
		}
	}
	return windows
}

// histogram holds a column's observed counts, and each state's expected counts on subdivided bins.
type histogram struct {
	low, width       float64
	subdivisionCount int // per bin
	isDiscrete       bool
	// hasLowerTail and hasUpperTail are set if the first or last bin also counts the values beyond it: censored ones, or a point mass at 0.
	hasLowerTail, hasUpperTail bool
	counts                     []float64
	observationCounts          []float64   // each state's expected number of observations
	expectedCounts             [][]float64 // by state and subdivision
}

func (b *builder) newHistogram(c int, column model.Column) histogram {
	low, high := plot.FindRange(column.Values)
	binCount := min(max(2*math.Sqrt(float64(len(column.Values))), 10), maxHistogramBins)
	e := histogram{low: low, width: (high - low) / binCount, subdivisionCount: 1, isDiscrete: b.Model.Families()[c].Kind().IsDiscrete(), observationCounts: make([]float64, b.stateCount)}
	if e.isDiscrete {
		e.low, e.width = low-0.5, math.Ceil((high-low+1)/max(binCount, 0.8*maxHistogramBins))
		binCount = math.Ceil((high - low + 1) / e.width)
	} else if e.subdivisionCount = max(min(24/b.stateCount, 4), 1); e.width == 0 {
		e.width = max(math.Abs(low), 1) / binCount
		e.low -= e.width * binCount / 2
	}
	e.counts = make([]float64, int(math.Ceil(binCount)))
	for t, y := range column.Values {
		if !math.IsNaN(y) {
			bin, censoring := min(int((y-e.low)/e.width), len(e.counts)-1), column.CensoringAt(t)
			e.counts[bin]++
			e.hasLowerTail = e.hasLowerTail || bin == 0 && (censoring.IsLeft() || y == 0 && family.HasPointMass(b.Model.Families()[c]))
			e.hasUpperTail = e.hasUpperTail || bin == len(e.counts)-1 && censoring != model.Exact && !censoring.IsLeft()
			for k := range e.observationCounts {
				e.observationCounts[k] += b.decoding.Smoothed(t, k)
			}
		}
	}
	for range b.stateCount {
		e.expectedCounts = append(e.expectedCounts, make([]float64, len(e.counts)*e.subdivisionCount))
	}
	return e
}

func (e histogram) getEdge(subdivision float64) float64 {
	return e.low + subdivision*e.width/float64(e.subdivisionCount)
}

func (e histogram) accumulate(k int, f model.Family, theta []float64, weight float64) {
	evaluateCDF := func(subdivision int) float64 {
		y := e.getEdge(float64(subdivision))
		if e.isDiscrete {
			y = math.Floor(y)
		}
		return f.CDF(theta, y)
	}
	lower := evaluateCDF(0)
	if e.hasLowerTail {
		floats.AddConst(lower*weight*e.observationCounts[k], e.expectedCounts[k][:e.subdivisionCount])
	}
	for subdivision := range e.expectedCounts[k] {
		upper := evaluateCDF(subdivision + 1)
		e.expectedCounts[k][subdivision] += (upper - lower) * weight * e.observationCounts[k] * float64(e.subdivisionCount)
		lower = upper
	}
	if e.hasUpperTail {
		floats.AddConst((1-lower)*weight*e.observationCounts[k], e.expectedCounts[k][len(e.expectedCounts[k])-e.subdivisionCount:])
	}
}

func (b *builder) plotHistogram(column model.Column, e histogram) *plot.Panel {
	x, total := make([]float64, len(e.expectedCounts[0])), make([]float64, len(e.expectedCounts[0]))
	for subdivision := range x {
		x[subdivision] = e.getEdge(float64(subdivision) + 0.5)
	}
	minStateHeight := math.Inf(1)
	for _, mass := range e.expectedCounts {
		floats.Add(total, mass)
		minStateHeight = min(minStateHeight, slices.Max(mass))
	}
	maxHeight := slices.Max(e.counts) // a density may have a pole, which is clipped
	if _, peak := plot.FindRange(total); peak > maxHeight {
		maxHeight = min(peak, 1.5*maxHeight)
	}
	p := &plot.Panel{Title: "Observations", X: plot.NewLinearAxis(e.low, e.getEdge(float64(len(x)))), Y: plot.NewLinearAxis(0, 1.05*maxHeight), Height: 200}
	if minStateHeight < maxHeight/25 {
		p.Title, p.Y = "Observations, on a square-root scale", plot.NewSquareRootAxis(1.05*maxHeight)
	}
	if column.Levels != nil {
		p.X = plot.NewCategoricalAxis(column.Levels, 10)
	} else if e.isDiscrete {
		p.X.Ticks = slices.DeleteFunc(p.X.Ticks, func(t plot.Tick) bool { return t.Position != math.Floor(t.Position) })
	}
	p.X.Title = column.Name
	p.NewPath().AddBars(e.counts, e.low, e.width, 0.04).Fill(plot.Style{Colour: lightGrey, Opacity: 0.75})
	drawCurve := func(y []float64, style plot.Style) {
		if column.Levels == nil {
			p.NewPath().AddPolyline(x, y).Stroke(style)
		}
		if e.isDiscrete && (len(x) <= 20 || column.Levels != nil) {
			p.NewPath().AddPoints(x, y).Stroke(plot.Style{Colour: style.Colour, Width: 3.5 * style.Width})
		}
	}
	for k, mass := range e.expectedCounts {
		if b.stateCount <= len(okabeIto) && column.Levels == nil {
			p.NewPath().AddBand(x, make([]float64, len(x)), mass).Fill(plot.Style{Colour: b.getStateColour(k), Opacity: 0.13})
		}
		drawCurve(mass, plot.Style{Colour: b.getStateColour(k), Width: 2.2})
	}
	drawCurve(total, plot.Style{Colour: black, Width: 1.2, Dashed: true})
	return p
}

func (b *builder) buildTransitions(context.Context) section {
	s := section{ID: "transitions", Title: "How the states follow each other"}
	if b.stateCount == 1 {
		return s
	}
	p := &plot.Panel{
		X: plot.NewCategoricalAxis(report.NumberLabels("to ", b.stateCount), 12), Y: plot.NewCategoricalAxis(report.NumberLabels("from ", b.stateCount), 22).Reverse(),
		Height: min(56*b.stateCount, 380), HideGrid: true,
	}
	for _, e := range b.Parameters {
		if !e.IsTransitionProbability() || e.Mean < 0.005 && b.stateCount > 16 {
			continue
		}
		x, y := float64(e.To), float64(e.State)
		p.NewPath().AddRectangle(x-0.49, y-0.47, x+0.49, y+0.47).Fill(plot.Style{Colour: b.getStateColour(e.To), Opacity: 0.04 + 0.4*math.Sqrt(e.Mean)})
		// More decimals near 0 and 1, as far as the cell has room.
		minDecimals := math.Ceil(-math.Log10(max(min(e.Mean, 1-e.Mean, e.Upper-e.Lower), 1e-9)))
		decimals := min(max(int(minDecimals), 2), max(8-b.stateCount, 3))
		mean, interval := report.FormatFixed(e.Mean, decimals), report.FormatFixed(e.Lower, decimals)+"–"+report.FormatFixed(e.Upper, decimals)
		if e.Fixed {
			mean, interval = fmt.Sprintf("%.3g", e.Median), "fixed"
		}
		if b.stateCount <= 8 {
			p.DrawLabel(x, y-0.15, plot.Label{Text: mean, Strong: b.stateCount <= 5 || decimals == 2 && e.Mean >= 0.1})
			p.DrawLabel(x, y+0.2, plot.Label{Text: interval, Optional: b.stateCount > 3})
		} else if b.stateCount <= 16 {
			p.DrawLabel(x, y, plot.Label{Text: mean, Optional: true})
		}
	}
	f := figure{
		Name: "transitions", Layout: "stack", Panels: []*plot.Panel{p},
		Caption:  fmt.Sprintf("The probability of the next state, given the present one: the posterior mean and its %s interval. A cell has the colour of the state entered.", b.formatLevel()),
		Guidance: "A strong diagonal means that states persist. A wide interval means that the state was seldom left.",
	}
	if len(b.Model.Spec().TransitionOn) > 0 {
		f.Caption += " The covariates are at their means."
	}
	s.addFigure(f)
	return s
}
