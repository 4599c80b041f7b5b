package report

import (
	"io"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/model"
)

// WriteForecast writes forecast as CSV. For a categorical column, median is the most probable level and probability is its probability.
func WriteForecast(w io.Writer, forecast *analysis.ForecastResult) error {
	if forecast.Quantiles != nil {
		return writeForecastQuantiles(w, forecast)
	}
	out, data := table.NewWriter(w), forecast.Model.Data()
	out.WriteText("sequence", "step", "time", "column", "mean", "lower", "median", "upper")
	out.WriteText(NumberLabels("state_", forecast.Model.States())...)
	hasCategorical := slices.ContainsFunc(forecast.Model.Families(), func(f model.Family) bool { return f.Kind() == model.Symbols })
	if hasCategorical {
		out.WriteText("probability")
	}
	endForecastHeader(out, forecast)
	for _, step := range forecast.Steps {
		for c, p := range step.Columns {
			writeForecastKey(out, data, step, c)
			probability := math.NaN()
			if p.Symbols != nil {
				out.WriteText("", "", data.Columns[c].Levels[int(p.Median)], "")
				probability = p.Symbols[int(p.Median)]
			} else {
				for _, x := range []float64{p.Mean, p.Lower, p.Median, p.Upper} {
					out.WriteRounded(x, chooseForecastDigits(p.Lower, p.Median, p.Upper))
				}
			}
			if out.WriteProbabilities(step.States, chooseProbabilityDecimals(forecast.Draws)); hasCategorical {
				out.WriteRounded(probability, 6)
			}
			endForecastRow(out, forecast, p)
		}
	}
	return out.Flush()
}

// writeForecastQuantiles writes a row for each quantile of each numeric column.
func writeForecastQuantiles(w io.Writer, forecast *analysis.ForecastResult) error {
	out, data := table.NewWriter(w), forecast.Model.Data()
	out.WriteText("sequence", "step", "time", "column", "quantile", "value")
	endForecastHeader(out, forecast)
	for _, step := range forecast.Steps {
		for c, p := range step.Columns {
			for i, value := range p.Quantiles {
				writeForecastKey(out, data, step, c)
				out.WriteFloat(forecast.Quantiles[i])
				out.WriteRounded(value, chooseForecastDigits(p.Lower, p.Median, p.Upper))
				endForecastRow(out, forecast, p)
			}
		}
	}
	return out.Flush()
}

// WriteForecastPaths writes paths as CSV.
func WriteForecastPaths(w io.Writer, paths *analysis.ForecastPaths) error {
	out, data, columnCount := table.NewWriter(w), paths.Model.Data(), len(paths.Model.Families())
	out.WriteText("path", "sequence", "step", "time", "column", "state", "value")
	_ = out.EndRow() // the next EndRow returns the same error
	for p, values := range paths.Values {
		for i := range values {
			step, c := i/columnCount, i%columnCount
			out.WriteInt(p + 1)
			writeForecastKey(out, data, paths.Steps[step], c)
			out.WriteInt(int(paths.States[p][step]) + 1)
			out.WriteValue(model.Column{Values: values, Levels: data.Columns[c].Levels}, i)
			if err := out.EndRow(); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

// writeForecastKey writes the cells sequence, step, time and column.
func writeForecastKey(out *table.Writer, data model.Data, step analysis.ForecastStep, c int) {
	out.WriteText(data.SequenceName(step.Sequence))
	out.WriteInt(step.Step)
	writeOptionalTime(out, data.TimeAxis, step.Time)
	out.WriteText(data.Columns[c].Name)
}

func endForecastHeader(out *table.Writer, forecast *analysis.ForecastResult) {
	if forecast.Exceed != nil {
		out.WriteText("p_exceed")
	}
	_ = out.EndRow() // Flush returns any failure
}

func endForecastRow(out *table.Writer, forecast *analysis.ForecastResult, p analysis.Prediction) {
	if forecast.Exceed != nil {
		out.WriteRounded(p.Exceedance, 7)
	}
	_ = out.EndRow() // Flush returns any failure
}

// chooseForecastDigits returns seven significant digits, and more if the median is large relative to the interval width.
func chooseForecastDigits(lower, median, upper float64) int {
	if ratio := math.Abs(median) / (upper - lower); ratio > 1 && numeric.IsFinite(ratio) {
		return min(7+computeExponent(ratio), 16)
	}
	return 7
}
