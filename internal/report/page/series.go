package page

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/report/plot"
	"github.com/hmmc-dev/hmmc/model"
)

const (
	maxBins          = 900    // about one per pixel
	maxUnbinnedSteps = 2500   // longer series are binned
	maxSeriesMarks   = 20_000 // over all columns and states
	detailStepCount  = 300    // length of the detail plot of a long series
	maxLevelTicks    = 12
)

// binnedRange is the steps [begin, end), partitioned into binCount bins of nearly equal length.
type binnedRange struct{ begin, end, binCount int }

func (s binnedRange) getEdge(bin int) int { return s.begin + bin*(s.end-s.begin)/s.binCount }

func (s binnedRange) getMidpoint(bin int) float64 {
	return float64(s.getEdge(bin)+s.getEdge(bin+1)-1) / 2
}

func (s binnedRange) isBinned() bool { return s.binCount < s.end-s.begin }

func (b *builder) buildSeries(context.Context) section {
	s, stepCount := section{ID: "series", Title: "Which state, when"}, b.data.StepCount()
	if b.Has(fit.SurplusState) {
		s.addParagraph("A state is redundant, so do not interpret these colours or probabilities.")
	}
	fullRange := binnedRange{0, stepCount, min(stepCount, maxBins, maxSeriesMarks/(b.stateCount*len(b.columns)))}
	if stepCount <= min(maxUnbinnedSteps, maxSeriesMarks/2/len(b.columns)) {
		fullRange.binCount = stepCount
	}
	f := b.plotSeries("series", fullRange)
	f.Caption = "Each observation has the colour of its most probable state. Beneath are the states' probabilities, given all the data and averaged over the posterior."
	if f.Guidance = "Probabilities near 0 or 1, in runs. Blended ranges are times at which the data leave the state open."; b.stateCount == 1 {
		f.Caption, f.Guidance = "The observations.", "One level throughout, with no runs of high or low values."
		if spec := b.Model.Spec(); spec.Lags > 0 || len(spec.EmissionOn) > 0 {
			f.Guidance = "Runs, trends and cycles are expected here: the model's lags and terms account for them, without states."
		}
		s.Title = "The series"
	}
	if slices.ContainsFunc(b.columns, func(c model.Column) bool { return c.Censoring != nil }) {
		f.Caption += " A censored value is plotted at its threshold."
	}
	if excluded := b.Model.Spec().Exclude; len(excluded) > 0 {
		f.Caption += fmt.Sprintf(" The model excludes %s, listed under Model and run.", formatCount(len(excluded), "value"))
	}
	if len(b.data.Ends) > 1 {
		f.Caption += " The sequences are laid end to end."
	}
	if fullRange.isBinned() {
		f.Caption += fmt.Sprintf(" A stroke covers the lowest to the highest value among up to %s steps, so single spikes show.", formatThousands((stepCount+fullRange.binCount-1)/fullRange.binCount))
	}
	s.addFigure(f)
	s.addTruncationNote(len(b.columns), len(b.Model.Families()), "observed columns", "The same goes for the plots below.")
	if len(b.data.Ends) > 1 && b.stateCount > 1 {
		b.addSequenceFigure(&s)
	}
	if begin, _ := b.data.SequenceRange(len(b.data.Ends) - 1); stepCount > maxUnbinnedSteps && stepCount-begin > 20 {
		begin = max(begin, stepCount-detailStepCount)
		detail := b.plotSeries("series-close-up", binnedRange{begin, stepCount, stepCount - begin})
		detail.Caption, detail.Guidance = fmt.Sprintf("The last %d steps%s, one by one.", stepCount-begin, b.formatSequenceSuffix(len(b.data.Ends)-1)), f.Guidance
		s.addFigure(detail)
	}
	if k := int(b.modalStates[stepCount-1]); len(b.data.Ends) == 1 && b.stateCount > 1 {
		s.addParagraph("At the last step, %s, state %d is the most probable, with probability %s.",
			b.formatTime(stepCount-1), k+1, report.FormatProbability(b.decoding.Smoothed(stepCount-1, k)))
	}
	return s
}

func (b *builder) formatSequenceSuffix(s int) string {
	if len(b.data.Ends) == 1 {
		return ""
	}
	return " of sequence " + plot.Truncate(b.data.SequenceName(s), 40)
}

// plotSeries plots each column above the state probabilities.
func (b *builder) plotSeries(name string, s binnedRange) figure {
	f, x := figure{Name: name, Layout: "stack", Legend: b.newStateLegend()}, b.newStepAxis(s.begin, s.end)
	for _, c := range b.columns {
		f.Panels = append(f.Panels, b.plotObservations(c, s, x, nil))
	}
	b.finishTimeFigure(&f, s, x, b.decoding.Smoothed)
	if first, last := b.data.FindSequence(s.begin), b.data.FindSequence(s.end-1); last-first < 40 {
		for _, p := range f.Panels {
			for _, end := range b.data.Ends[first:last] {
				p.DrawVerticalLine(float64(end)-0.5, plot.Style{Colour: black, Width: 1, Opacity: 0.4})
			}
		}
	}
	return f
}

// newStepAxis returns an axis over the steps [begin, end), labelled by time, or by sequence if they span several.
func (b *builder) newStepAxis(begin, end int) plot.Axis {
	margin := max(0.5, float64(end-begin)/250)
	if b.data.FindSequence(begin) == b.data.FindSequence(end-1) {
		return newTimeAxis(b.data.TimeAxis, begin, end, margin, b.data.TimeAt)
	}
	a := plot.Axis{Min: float64(begin) - margin, Max: float64(end-1) + margin, Title: "sequence"}
	for i := range 7 {
		s := b.data.FindSequence(begin + (2*i+1)*(end-begin)/14)
		from, to := b.data.SequenceRange(s)
		a.Ticks = append(a.Ticks, plot.Tick{Position: float64(from+to-1) / 2, Label: b.data.SequenceName(s)})
	}
	a.Ticks = slices.Compact(a.Ticks)
	return a
}

// plotObservations plots column c, coloured by modal state, on a Y axis that also covers extra.
func (b *builder) plotObservations(c model.Column, s binnedRange, x plot.Axis, extra []float64) *plot.Panel {
	p := &plot.Panel{Title: c.Name, X: x, Y: plot.NewAxisFromValues(c.Values[s.begin:s.end], extra), Height: max(200/len(b.columns), 90)}
	if c.Levels != nil {
		p.Y = plot.NewCategoricalAxis(c.Levels, maxLevelTicks)
	}
	width := 1.5
	if !s.isBinned() {
		width = min(max(800/float64(s.binCount), 3), 6.5)
		connectors := p.NewPath()
		for t := s.begin + 1; t < s.end; t++ {
			if b.data.FindSequence(t) == b.data.FindSequence(t-1) {
				connectors.AddSegment(float64(t-1), c.Values[t-1], float64(t), c.Values[t])
			}
		}
		connectors.Stroke(plot.Style{Colour: lightGrey, Width: 1})
	}
	segments, points := make([]*plot.Path, b.stateCount), make([]*plot.Path, b.stateCount)
	for k := range segments {
		segments[k], points[k] = p.NewPath(), p.NewPath()
	}
	low, high, strokeLengths := make([]float64, b.stateCount), make([]float64, b.stateCount), make([]float64, b.stateCount)
	for bin := range s.binCount {
		for k := range low {
			low[k], high[k] = math.Inf(1), math.Inf(-1)
		}
		for t, end := s.getEdge(bin), s.getEdge(bin+1); t < end; t++ {
			if k, y := b.modalStates[t], c.Values[t]; !math.IsNaN(y) {
				low[k], high[k] = min(low[k], y), max(high[k], y)
			}
		}
		for k, x := 0, s.getMidpoint(bin); k < b.stateCount; k++ {
			if low[k] == high[k] {
				points[k].AddPoint(x, low[k])
			} else if low[k] < high[k] {
				segments[k].AddSegment(x, low[k], x, high[k])
				strokeLengths[k] += high[k] - low[k]
			}
		}
	}
	order := make([]int, b.stateCount)
	floats.ArgsortStable(strokeLengths, order)
	for _, k := range slices.Backward(order) { // a rare or narrow state is drawn last, on top
		segments[k].Stroke(plot.Style{Colour: b.getStateColour(k), Width: width})
	}
	for k := range points {
		points[k].Stroke(plot.Style{Colour: b.getStateColour(k), Width: max(width, 2.5)})
	}
	return p
}

// finishTimeFigure appends the panel of state probabilities, and leaves the labels of x on the last panel only.
func (b *builder) finishTimeFigure(f *figure, s binnedRange, x plot.Axis, getProbability func(t, k int) float64) {
	if b.stateCount > 1 {
		f.Panels = append(f.Panels, b.plotProbabilities(s, x, getProbability))
	}
	for _, p := range f.Panels[:len(f.Panels)-1] {
		p.X.Title, p.X.Ticks = "", nil
	}
}

// plotProbabilities plots the mean state probabilities of each bin as stacked areas, with the first state lowest.
func (b *builder) plotProbabilities(s binnedRange, axis plot.Axis, getProbability func(t, k int) float64) *plot.Panel {
	p := &plot.Panel{Title: "Probability of each state", X: axis, Y: plot.Axis{Max: 1, Ticks: []plot.Tick{{Label: "0"}, {Position: 1, Label: "1"}}}, Height: 64}
	if s.binCount = min(s.binCount, maxBins, 8000/b.stateCount); s.isBinned() {
		p.Title = "Mean probability of each state"
	}
	x, y := make([][]float64, b.stateCount), make([][]float64, b.stateCount)
	for bin := range s.binCount {
		begin, end, cumulative := s.getEdge(bin), s.getEdge(bin+1), 0.0
		for k := range b.stateCount {
			for t := begin; t < end; t++ {
				cumulative += getProbability(t, k) / float64(end-begin)
			}
			// Adjacent bins of equal rounded height share one segment.
			if top := math.Round(200*cumulative) / 200; bin > 0 && top == y[k][len(y[k])-1] {
				x[k][len(x[k])-1] = float64(end) - 0.5
			} else {
				x[k], y[k] = append(x[k], float64(begin)-0.5, float64(end)-0.5), append(y[k], top, top)
			}
		}
	}
	for k := range slices.Backward(x) {
		p.NewPath().AddPolyline(append(x[k], float64(s.end)-0.5, x[k][0]), append(y[k], 0, 0)).Fill(plot.Style{Colour: b.getStateColour(k)})
	}
	return p
}

// addSequenceFigure plots the modal states of each sequence as a row of colours.
func (b *builder) addSequenceFigure(s *section) {
	const maxRowCount, maxRunCount = 200, 12_000
	var names []string
	var longest model.Window
	isAligned := true // all sequences start at the same time
	for row := range min(len(b.data.Ends), maxRowCount) {
		begin, end := b.data.SequenceRange(row)
		if end-begin > longest.End-longest.Begin {
			longest = model.Window{Begin: begin, End: end}
		}
		names, isAligned = append(names, b.data.SequenceName(row)), isAligned && b.data.TimeAt(begin) == b.data.TimeAt(0)
	}
	length, height := longest.End-longest.Begin, min(max(2*len(names), 260), 22*len(names))
	x := newTimeAxis(b.data.TimeAxis, 0, length, 0.5, func(i int) float64 { return b.data.TimeAt(longest.Begin + i) })
	if !isAligned || b.data.TimeAxis.Times != nil && b.data.TimeAxis.Step == 0 {
		x = newTimeAxis(model.TimeAxis{Name: "step within the sequence"}, 0, length, 0.5, func(i int) float64 { return float64(i + 1) })
	}
	p := &plot.Panel{X: x, Y: plot.NewCategoricalAxis(names, height/16).Reverse(), Height: height, HideGrid: true}
	cellLength := (length + maxBins - 1) / maxBins
	runs := b.encodeRuns(len(names), cellLength)
	for len(runs) > maxRunCount {
		cellLength *= 2
		runs = b.encodeRuns(len(names), cellLength)
	}
	halfHeight := 0.5
	if len(names) <= 40 {
		halfHeight = 0.43
	}
	for k := range b.stateCount {
		path := p.NewPath()
		for _, r := range runs {
			if r.state == k {
				path.AddRectangle(float64(r.begin)-0.5, float64(r.row)-halfHeight, float64(r.end)-0.5, float64(r.row)+halfHeight)
			}
		}
		path.Fill(plot.Style{Colour: b.getStateColour(k)})
	}
	f := figure{
		Name: "sequences", Layout: "stack", Panels: []*plot.Panel{p}, Legend: b.newStateLegend(),
		Caption:  "The most probable state of each sequence, one to a row.",
		Guidance: "Sequences that visit several states. If each keeps to one, the states describe differences between sequences and not changes over time.",
	}
	if cellLength > 1 {
		f.Caption += fmt.Sprintf(" A cell has the commonest state of %s steps.", formatThousands(cellLength))
	}
	s.addFigure(f)
	s.addTruncationNote(len(names), len(b.data.Ends), "sequences", "states.csv has them all.")
}

// stateRun is the steps [begin, end) of sequence row, relative to its start, that have the same state.
type stateRun struct{ row, begin, end, state int }

// encodeRuns run-length encodes the most frequent modal state in each cell of cellLength steps.
func (b *builder) encodeRuns(rows, cellLength int) (runs []stateRun) {
	counts := make([]float64, b.stateCount)
	for row := range rows {
		begin, end := b.data.SequenceRange(row)
		offset := 0
		for states := range slices.Chunk(b.modalStates[begin:end], cellLength) {
			clear(counts)
			for _, k := range states {
				counts[k]++
			}
			if k := floats.MaxIdx(counts); offset == 0 || runs[len(runs)-1].state != k {
				runs = append(runs, stateRun{row: row, begin: offset, state: k})
			}
			offset += len(states)
			runs[len(runs)-1].end = offset
		}
	}
	return runs
}
