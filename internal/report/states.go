package report

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/family"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/model"
)

const (
	// maxSummarisedColumns is the maximum number of observed columns whose means a summary lists.
	maxSummarisedColumns = 3
	// maxCellWidth limits a column name or level in the table of states.
	maxCellWidth = 14
	// minCensoredProportion is the proportion of a state's values above which censoring qualifies their mean.
	minCensoredProportion = 0.01
)

// FormatObservedMean summarises observed column c, with each step weighted by its smoothed probability of state k.
// statistic is "commonest" for a categorical column, and otherwise "mean", which is circular for angles.
// A mean over the thresholds of censored values starts with "<", ">" or "~".
func FormatObservedMean(d *analysis.Decoding, c, k int) (statistic, value string) {
	column := d.Model.Data().Columns[c]
	var values, weights []float64
	var censoredBelow, censoredAbove float64 // total weights
	for t, y := range column.Values {
		if !math.IsNaN(y) {
			values, weights = append(values, y), append(weights, d.Smoothed(t, k))
			if censoring := column.CensoringAt(t); censoring.IsLeft() {
				censoredBelow += d.Smoothed(t, k)
			} else if censoring != model.Exact {
				censoredAbove += d.Smoothed(t, k)
			}
		}
	}
	if statistic = "mean"; column.Levels != nil {
		statistic = "commonest"
	}
	switch {
	case !(floats.Sum(weights) > 0):
		return statistic, missingValue
	case column.Levels != nil:
		totals := make([]float64, len(column.Levels))
		for i, level := range values {
			totals[int(level)] += weights[i]
		}
		return statistic, truncateText(column.Levels[floats.MaxIdx(totals)], maxCellWidth)
	case d.Model.Families()[c].Kind() == family.Angles:
		return statistic, FormatFixed(stat.CircularMean(values, weights), 2)
	}
	qualifier := ""
	switch minWeight := minCensoredProportion * floats.Sum(weights); {
	case censoredBelow > minWeight && censoredAbove > minWeight:
		qualifier = "~"
	case censoredBelow > minWeight:
		qualifier = "<"
	case censoredAbove > minWeight:
		qualifier = ">"
	}
	return statistic, qualifier + FormatSignificant(stat.Mean(values, weights), stat.PopStdDev(values, nil))
}

// formatMeanLength formats the mean number of steps in the episodes of state k.
func formatMeanLength(episodes []analysis.Episode, k int) string {
	var lengths []float64
	for _, e := range episodes {
		if e.State == k {
			lengths = append(lengths, float64(e.End-e.Begin))
		}
	}
	if lengths == nil {
		return missingValue
	}
	return FormatFixed(stat.Mean(lengths, nil), 1) + " steps"
}

// formatMedian formats the median of e with its interval, to the precision at which the interval's width has two digits.
func formatMedian(e fit.Estimate) string {
	if e.Fixed {
		return fmt.Sprintf("%.4g (fixed)", e.Median)
	}
	format := func(x float64) string { return FormatSignificant(x, 10*(e.Upper-e.Lower)) }
	return fmt.Sprintf("%s (%s to %s)", format(e.Median), format(e.Lower), format(e.Upper))
}

// listEmissionEstimates returns the displayed emission parameters of r: those of the families first, then lags, then other coefficients.
func listEmissionEstimates(r *fit.Result) (estimates []fit.Estimate) {
	for _, i := range ListDisplayedParameters(r.Model) {
		if e := r.Parameters[i]; e.Component == model.EmissionComponent && !math.IsNaN(e.Median) {
			estimates = append(estimates, e)
		}
	}
	getRank := func(e fit.Estimate) int { return slices.Index([]bool{e.IsFamilyParameter(), e.Lag > 0, true}, true) }
	slices.SortStableFunc(estimates, func(a, b fit.Estimate) int { return getRank(a) - getRank(b) })
	return estimates
}

// tabulateStates returns a row for each state, with its occupancy, observed means and dwell time. As many
// of the states' parameters as fit in Width follow, and continue in overflow, which may have no rows.
func tabulateStates(r *fit.Result, d *analysis.Decoding) (primary, overflow *Table) {
	stateCount, data := r.Model.States(), r.Model.Data()
	buildColumn := func(heading string, formatCell func(k int) string) []string {
		cells := []string{heading}
		for k := range stateCount {
			cells = append(cells, formatCell(k))
		}
		return cells
	}
	newTable := func() *Table {
		labels := buildColumn("state", func(k int) string { return fmt.Sprint(k + 1) })
		return &Table{Rows: numeric.Map(labels, func(label string) []string { return []string{label} })}
	}
	primary, overflow = newTable(), newTable()
	primary.addColumn(buildColumn("share", func(k int) string {
		occupancy := 0.0
		for t := range data.StepCount() {
			occupancy += d.Smoothed(t, k)
		}
		percentage := 100 * occupancy / float64(data.StepCount())
		return FormatFixed(percentage, int(numeric.Indicator(percentage < 1 || percentage > 99))) + "%"
	})...)
	if len(r.Model.Spec().TransitionOn) > 0 { // dwell applies at the covariates' means, which may never occur
		episodes := d.ListEpisodes()
		primary.addColumn(buildColumn("mean episode", func(k int) string { return formatMeanLength(episodes, k) })...)
	} else {
		primary.addColumn(buildColumn("dwell, in steps", func(k int) string {
			median, _ := formatDwellTime(r.Parameters[findBlock(r.Model, "dwell")+k])
			return median
		})...)
	}
	for c := range min(len(r.Model.Families()), maxSummarisedColumns) {
		var statistic string
		cells := buildColumn("", func(k int) (value string) {
			statistic, value = FormatObservedMean(d, c, k)
			return value
		})
		cells[0] = statistic + " " + TruncateMiddle(data.Columns[c].Name, maxCellWidth)
		primary.tryInsertColumn(len(primary.Rows[0])-1, cells)
	}
	estimates := slices.DeleteFunc(listEmissionEstimates(r), func(e fit.Estimate) bool { return e.Shared || len(e.Index) != 1 })
	for target := primary; len(estimates) >= stateCount; {
		cells := buildColumn(TruncateMiddle(estimates[0].Block, 2*maxCellWidth), func(k int) string { return formatMedian(estimates[k]) })
		if target.tryInsertColumn(len(target.Rows[0]), cells) {
			estimates = estimates[stateCount:]
		} else if target == overflow {
			break
		} else {
			target = overflow
		}
	}
	if len(overflow.Rows[0]) == 1 {
		overflow.Rows = nil
	}
	return primary, overflow
}
