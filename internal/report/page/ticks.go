package page

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/hmmc-dev/hmmc/internal/report/plot"
	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/model"
)

// computeTimeTicks returns ticks for the steps [begin, end), whose times ascend: at round numbers,
// at the starts of years or months, or else at equal intervals.
func computeTimeTicks(axis model.TimeAxis, begin, end int, getTime func(step int) float64) (ticks []plot.Tick) {
	first, last := getTime(begin), getTime(end-1)
	candidates := computeCalendarTicks(axis, first, last)
	if axis.Unit == timeaxis.Numbers {
		candidates = plot.NewLinearAxis(first, last).Ticks
	}
	for _, candidate := range candidates {
		step := begin + sort.Search(end-begin, func(i int) bool { return getTime(begin+i) >= candidate.Position-1e-12*math.Abs(candidate.Position) })
		// A candidate in a gap between irregular times would mislabel the next step.
		if candidate.Position >= first && step < end && getTime(step)-candidate.Position <= (last-first)/100 {
			ticks = append(ticks, plot.Tick{Position: float64(step), Label: candidate.Label})
		}
	}
	isTooDense := false
	for i := 1; i < len(ticks); i++ {
		isTooDense = isTooDense || ticks[i].Position-ticks[i-1].Position < float64(end-begin)/10
	}
	if len(ticks) >= 2 && !isTooDense {
		return ticks
	}
	ticks = nil
	for i := range 5 {
		step := begin + (2*i+1)*(end-begin)/10
		ticks = append(ticks, plot.Tick{Position: float64(step), Label: axis.FormatTime(getTime(step))})
	}
	return slices.Compact(ticks)
}

// computeCalendarTicks returns ticks at the starts of years or months, or nil if last is under three months after first.
func computeCalendarTicks(axis model.TimeAxis, first, last float64) (ticks []plot.Tick) {
	from, isDate := axis.ToDate(first)
	to, _ := axis.ToDate(last)
	toMonthIndex := func(date time.Time) int { return 12*date.Year() + int(date.Month()) - 1 }
	monthCount := toMonthIndex(to) - toMonthIndex(from)
	if !isDate || monthCount < 3 {
		return nil
	}
	monthStride, layout := 12*int(plot.RoundUpStep(max(float64(monthCount)/12/7, 1))), "2006"
	for _, n := range []int{6, 3, 1} {
		if monthCount <= 6*n {
			monthStride, layout = n, "Jan 2006"
		}
	}
	for m := toMonthIndex(from) / monthStride * monthStride; m <= toMonthIndex(to); m += monthStride {
		date := time.Date(m/12, time.Month(m%12+1), 1, 0, 0, 0, 0, from.Location())
		ticks = append(ticks, plot.Tick{Position: axis.FromDate(date), Label: date.Format(layout)})
	}
	return ticks
}

// newTimeAxis returns an axis over the steps [begin, end), with margin steps on each side.
func newTimeAxis(axis model.TimeAxis, begin, end int, margin float64, getTime func(step int) float64) plot.Axis {
	return plot.Axis{Min: float64(begin) - margin, Max: float64(end-1) + margin, Title: cmp.Or(axis.Name, "step"), Ticks: computeTimeTicks(axis, begin, end, getTime)}
}
