package page

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/internal/report/plot"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/model"
)

const horizon = 12

// buildForecast plots the end of the last sequence and its next horizon steps.
func (b *builder) buildForecast(ctx context.Context) section {
	s, last := section{ID: "forecast", Title: "What comes next"}, len(b.data.Ends)-1
	if inputs := analysis.ListFutureInputs(b.Model); len(inputs) > 0 {
		s.addParagraph("A forecast needs the future values of %s. Give them to hmmc forecast with --future.", plot.Truncate(strings.Join(inputs, ", "), 300))
		return s
	}
	h := analysis.Horizon{Steps: horizon}
	if last > 0 {
		h.Future = &model.Data{Ends: []int{horizon}, Sequences: []string{b.data.SequenceName(last)}}
	}
	forecast, err := analysis.Forecast(ctx, b.Result, h)
	if err != nil {
		s.addParagraph("There is no forecast: %s.", schema.FormatError(err))
		return s
	}
	begin, end := b.data.SequenceRange(last)
	begin = max(begin, end-3*horizon)
	axis, getTime := b.data.TimeAxis, func(t int) float64 {
		if t < end {
			return b.data.TimeAt(t)
		}
		return forecast.Steps[t-end].Time
	}
	if math.IsNaN(forecast.Steps[0].Time) {
		axis, getTime = model.TimeAxis{Name: "steps ahead"}, func(t int) float64 { return float64(t - end + 1) }
	}
	x := newTimeAxis(axis, begin, end+horizon, 0.5, getTime)
	f := figure{
		Name: "forecast", Layout: "stack", Legend: b.newStateLegend(legendEntry{black, "Median"}, legendEntry{lightGrey, b.formatLevel() + " interval"}),
		Caption:  fmt.Sprintf("The last steps%s, and the next %d. The interval includes the uncertainty of the parameters.", b.formatSequenceSuffix(last), horizon),
		Guidance: "The band starts from the present state and converges to the long-run range. It is only as good as the fit above.",
	}
	for c, column := range b.columns {
		var steps, lower, median, upper []float64
		for i, step := range forecast.Steps {
			p := step.Columns[c]
			steps, lower, median, upper = append(steps, float64(end+i)), append(lower, p.Lower), append(median, p.Median), append(upper, p.Upper)
		}
		p := b.plotObservations(column, binnedRange{begin, end, end - begin}, x, slices.Concat(lower, upper))
		p.NewPath().AddBand(steps, lower, upper).Fill(bandStyle)
		p.NewPath().AddPolyline(steps, median).Stroke(plot.Style{Colour: black, Width: 2})
		f.Panels = append(f.Panels, p)
	}
	b.finishTimeFigure(&f, binnedRange{begin, end + horizon, end + horizon - begin}, x, func(t, k int) float64 {
		if t < end {
			return b.decoding.Smoothed(t, k)
		}
		return forecast.Steps[t-end].States[k]
	})
	for _, p := range f.Panels {
		p.DrawVerticalLine(float64(end)-0.5, plot.Style{Colour: black, Width: 1, Dashed: true})
	}
	s.addFigure(f)
	s.addTruncationNote(1, len(b.data.Ends), "sequences", "hmmc forecast gives them all.")
	return s
}
