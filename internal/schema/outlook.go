package schema

import (
	"context"
	"math"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/model"
)

// The numbers of past and future steps in an Outlook.
const outlookLength, outlookHorizon = 52, 4

// Outlook holds the recent values and the forecast of a group's first observed column, in the sequence that ends last.
type Outlook struct {
	Column string   `json:"column"`
	Levels []string `json:"symbols,omitempty"`
	// Values are the last steps, of which the first is at FirstTime.
	Values    []Number `json:"values"`
	FirstTime string   `json:"first_time"`
	// Percentile is the proportion of the sequence's values below the last one, counting ties as half. It is null if that is missing or categorical.
	Percentile Number `json:"percentile"`
	// Lower, Median and Upper describe the next steps at Level. They are empty if the forecast fails or needs future inputs.
	Level  float64  `json:"level"`
	Lower  []Number `json:"lower,omitempty"`
	Median []Number `json:"median,omitempty"`
	Upper  []Number `json:"upper,omitempty"`
}

// FindLastSequence returns the last of the sequences that end latest.
func FindLastSequence(data model.Data) (last int) {
	for s, end := range data.Ends {
		if data.TimeAt(end-1) >= data.TimeAt(data.Ends[last]-1) {
			last = s
		}
	}
	return last
}

// NewOutlook forecasts r, and returns its Outlook.
func NewOutlook(ctx context.Context, r *fit.Result) *Outlook {
	data := r.Model.Data()
	column, sequence := data.Columns[0], FindLastSequence(data)
	begin, end := data.SequenceRange(sequence)
	first := max(begin, end-outlookLength)
	o := &Outlook{Column: column.Name, Levels: column.Levels, Values: Numbers(column.Values[first:end]),
		FirstTime: data.TimeAxis.FormatTime(data.TimeAt(first)), Percentile: None, Level: r.Options.Level}
	if column.Levels != nil {
		return o
	}
	o.Percentile = Number(computePercentile(column.Values[begin:end], column.Values[end-1]))
	horizon := analysis.Horizon{Steps: outlookHorizon}
	if len(data.Ends) > 1 {
		horizon.Future = &model.Data{Ends: []int{outlookHorizon}, Sequences: []string{data.SequenceName(sequence)}}
	}
	if forecast, err := analysis.Forecast(ctx, r, horizon); err == nil { // the group's own report gives the reason
		for _, step := range forecast.Steps {
			p := step.Columns[0]
			o.Lower, o.Median, o.Upper = append(o.Lower, Number(p.Lower)), append(o.Median, Number(p.Median)), append(o.Upper, Number(p.Upper))
		}
	}
	return o
}

// computePercentile returns the mid-rank of x among the values that are present, as a proportion. It is NaN if x is.
func computePercentile(values []float64, x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	var rank, count float64
	for _, v := range values {
		switch {
		case math.IsNaN(v):
			continue
		case v < x:
			rank++
		case v == x:
			rank += 0.5
		}
		count++
	}
	return rank / count
}
