package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/table"
)

// maxPrintedSteps is the number of steps ahead whose scores the terminal shows.
const maxPrintedSteps = 6

// WriteBacktestForecasts writes the model's quantiles in groups as CSV.
func WriteBacktestForecasts(w io.Writer, groups []schema.BacktestGroup) error {
	out, levels := table.NewWriter(w), analysis.ListHubQuantiles()
	out.WriteText("group", "sequence", "origin", "step", "time", "column", "quantile", "value")
	_ = out.EndRow() // Flush returns any failure
	for _, g := range groups {
		if g.Result == nil {
			continue
		}
		data := g.Result.Data
		for _, f := range g.Result.Forecasts {
			quantiles := f.Quantiles[0]
			digits := chooseForecastDigits(quantiles[0], quantiles[len(levels)/2], quantiles[len(levels)-1])
			for i, level := range levels {
				out.WriteText(g.Name, data.SequenceName(f.Sequence))
				out.WriteTime(data.TimeAxis, f.Origin)
				out.WriteInt(f.Step)
				writeOptionalTime(out, data.TimeAxis, f.Time)
				out.WriteText(f.Column)
				out.WriteFloat(level)
				out.WriteRounded(quantiles[i], digits)
				_ = out.EndRow()
			}
		}
	}
	return out.Flush()
}

// TabulateScores returns the scores of d by step ahead, for at most maxStepCount evenly spaced steps, and then over all steps.
func TabulateScores(d schema.BacktestDocument, maxStepCount int) *Table {
	t, lastStep := &Table{LeftAlignedCount: 1}, 0
	t.AddRow("Step", "Model", "Count", "WIS", "/ naive", "Log score", "In 50%", "In 95%")
	for _, s := range d.Scores {
		lastStep = max(lastStep, s.Step)
	}
	scores := slices.SortedStableFunc(slices.Values(d.Scores), func(a, b schema.Score) int { return a.Step - b.Step })
	if lastStep > 1 {
		scores = append(scores, d.Overall...)
	}
	stride := (lastStep + maxStepCount - 1) / maxStepCount
	for _, s := range scores {
		label := "all"
		if s.Step > 1 && s.Step%stride != 0 {
			continue
		} else if s.Step > 0 {
			label = fmt.Sprint(s.Step)
		}
		t.AddRow(label, s.Model, fmt.Sprint(s.Count), FormatSignificant(float64(s.WIS), 0), FormatFixed(s.ComputeRelativeWIS(scores, "naive"), 2),
			FormatFixed(float64(s.LogScore), 2), FormatFixed(float64(s.Coverage50), 2), FormatFixed(float64(s.Coverage95), 2))
	}
	return t
}

// DescribeScores compares the model with the baselines, in one sentence.
func DescribeScores(d schema.BacktestDocument) string {
	if len(d.Overall) == 0 {
		return "No forecast has an outcome to score."
	}
	var ratios []string
	for _, baseline := range analysis.BacktestModels[1:] {
		if ratio := d.Overall[0].ComputeRelativeWIS(d.Overall, baseline); !math.IsNaN(ratio) {
			ratios = append(ratios, fmt.Sprintf("%.2f times the %s baseline's", ratio, baseline))
		}
	}
	return fmt.Sprintf("The WIS is %s, and the 95%% intervals contain %.0f%% of the outcomes.",
		cmp.Or(strings.Join(ratios, " and "), FormatSignificant(float64(d.Overall[0].WIS), 0)), 100*d.Overall[0].Coverage95)
}

// DescribeBacktest counts the groups, origins and fits of d.
func DescribeBacktest(d schema.BacktestDocument) string {
	originCount, refitCount := 0, 0
	for _, g := range d.Groups {
		originCount, refitCount = originCount+g.Origins, refitCount+len(g.Refits)
	}
	description := fmt.Sprintf("%s and %s", FormatCount(originCount, "origin"), FormatCount(refitCount, "fit"))
	if len(d.Groups) > 1 {
		description += " in " + FormatCount(len(d.Groups), "group")
	}
	return description
}

// ListBacktestFailures describes, for each group of d with failures, the first of them.
func ListBacktestFailures(d schema.BacktestDocument) (descriptions []string) {
	for _, g := range d.Groups {
		if len(g.Failures) == 0 {
			continue
		}
		description := g.Failures[0].Error
		if g.Result != nil {
			description = fmt.Sprintf("no forecast and no score at %s, first at %s: %s", FormatCount(len(g.Failures), "origin"), g.Failures[0].Origin, description)
		}
		descriptions = append(descriptions, strings.TrimPrefix(g.Name+": "+description, ": "))
	}
	return descriptions
}

// PrintBacktest prints the scores and the failures of d.
func PrintBacktest(w io.Writer, d schema.BacktestDocument) {
	const maxFailureCount = 3
	PrintParagraph(w, "Backtest of %s", DescribeBacktest(d))
	if fmt.Fprintln(w); len(d.Scores) > 0 {
		TabulateScores(d, maxPrintedSteps).Print(w)
		PrintParagraph(w, "WIS is the weighted interval score: lower is better. A higher log score is better.")
		fmt.Fprintln(w)
	}
	PrintLine(w, "Result", "%s", DescribeScores(d))
	if len(d.Groups) == 1 && len(d.Groups[0].Refits) > 0 {
		last := d.Groups[0].Refits[len(d.Groups[0].Refits)-1]
		PrintLine(w, "Model", "At %s: %s", last.Origin, last.Flags)
	}
	failures := ListBacktestFailures(d)
	for _, failure := range failures[:min(len(failures), maxFailureCount)] {
		PrintLine(w, "Failed", "%s", failure)
	}
	if len(failures) > maxFailureCount {
		PrintLine(w, "Failed", "%s more; --json lists them", FormatCount(len(failures)-maxFailureCount, "group"))
	}
}
