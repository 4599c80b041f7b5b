package report

import (
	"cmp"
	"context"
	"io"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/model"
)

// chooseProbabilityDecimals returns the precision of a state probability. With one draw it has no Monte Carlo error.
func chooseProbabilityDecimals(drawCount int) int {
	if drawCount == 1 {
		return 9
	}
	return 6
}

// StepFilter selects the final steps of each sequence. Its zero value selects all.
type StepFilter struct {
	// FirstSteps, if set, holds the first selected step of each sequence.
	FirstSteps []int
	// LastCount, unless it is 0, limits the number of steps of each sequence.
	LastCount int
}

// findFirstStep returns the first selected step of sequence s.
func (f StepFilter) findFirstStep(data model.Data, s int) int {
	begin, end := data.SequenceRange(s)
	if f.FirstSteps != nil {
		begin = f.FirstSteps[s]
	}
	return max(begin, end-cmp.Or(f.LastCount, end))
}

// writeStepRows writes a row for each step that filter selects.
func writeStepRows(ctx context.Context, out *table.Writer, data model.Data, filter StepFilter, writeCells func(sequence string, t int)) error {
	for s := range data.Ends {
		name := data.SequenceName(s)
		for t := filter.findFirstStep(data, s); t < data.Ends[s]; t++ {
			writeCells(name, t)
			if err := out.EndRow(); err != nil {
				return err
			}
			if t%4096 == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
		}
	}
	return nil
}

// WriteStates writes the steps of d that filter selects as CSV.
func WriteStates(ctx context.Context, w io.Writer, d *analysis.Decoding, filter StepFilter) error {
	out, data, k := table.NewWriter(w), d.Model.Data(), d.Model.States()
	observed, reservedNames := data.Columns[:len(d.Model.Families())], slices.Concat([]string{"sequence", "time", "viterbi"}, NumberLabels("filtered_", k), NumberLabels("smoothed_", k))
	out.WriteText(reservedNames[:2]...)
	for _, column := range observed {
		if slices.Contains(reservedNames, column.Name) {
			column.Name += "_observed"
		}
		out.WriteText(column.Name)
	}
	out.WriteText(reservedNames[2:]...)
	filtered, smoothed, decimals := make([]float64, k), make([]float64, k), chooseProbabilityDecimals(d.Draws)
	return cmp.Or(out.EndRow(), writeStepRows(ctx, out, data, filter, func(sequence string, t int) {
		out.WriteText(sequence)
		out.WriteTime(data.TimeAxis, data.TimeAt(t))
		for _, column := range observed {
			out.WriteValue(column, t)
		}
		out.WriteInt(int(d.Viterbi[t]) + 1)
		for j := range k {
			filtered[j], smoothed[j] = d.Filtered(t, j), d.Smoothed(t, j)
		}
		out.WriteProbabilities(filtered, decimals)
		out.WriteProbabilities(smoothed, decimals)
	}), out.Flush())
}

// WritePaths samples pathCount state paths and writes the steps that filter selects as CSV.
func WritePaths(ctx context.Context, w io.Writer, r *fit.Result, pathCount int, filter StepFilter) error {
	out, data := table.NewWriter(w), r.Model.Data()
	return cmp.Or(analysis.Paths(ctx, r, pathCount, func(i int, path []uint8) error {
		if i == 0 {
			out.WriteText("path", "sequence", "time", "state")
			_ = out.EndRow() // the next EndRow returns the same error
		}
		return writeStepRows(ctx, out, data, filter, func(sequence string, t int) {
			out.WriteInt(i + 1)
			out.WriteText(sequence)
			out.WriteTime(data.TimeAxis, data.TimeAt(t))
			out.WriteInt(int(path[t]) + 1)
		})
	}), out.Flush())
}

// WriteEpisodes writes, as CSV, the whole of each episode of d that has a step which filter selects.
func WriteEpisodes(w io.Writer, d *analysis.Decoding, filter StepFilter) error {
	out, data := table.NewWriter(w), d.Model.Data()
	out.WriteText("sequence", "state", "start", "end", "length", "probability")
	_ = out.EndRow() // Flush returns any failure
	for _, e := range d.ListEpisodes() {
		if e.End <= filter.findFirstStep(data, e.Sequence) {
			continue
		}
		out.WriteText(data.SequenceName(e.Sequence))
		out.WriteInt(e.State + 1)
		out.WriteTime(data.TimeAxis, data.TimeAt(e.Begin))
		out.WriteTime(data.TimeAxis, data.TimeAt(e.End-1))
		out.WriteInt(e.End - e.Begin)
		out.WriteRounded(e.Probability, 6)
		_ = out.EndRow()
	}
	return out.Flush()
}

// WriteChanges writes the times of first entry as CSV.
func WriteChanges(w io.Writer, data model.Data, changes []analysis.Change) error {
	out := table.NewWriter(w)
	out.WriteText("sequence", "state", "probability", "lower", "median", "upper")
	_ = out.EndRow() // Flush returns any failure
	for _, c := range changes {
		out.WriteText(data.SequenceName(c.Sequence))
		out.WriteInt(c.State + 1)
		out.WriteRounded(c.Probability, 4)
		for _, time := range []float64{c.Lower, c.Median, c.Upper} {
			writeOptionalTime(out, data.TimeAxis, time)
		}
		_ = out.EndRow()
	}
	return out.Flush()
}

// writeOptionalTime writes a time, or an empty cell for NaN.
func writeOptionalTime(out *table.Writer, axis model.TimeAxis, time float64) {
	if math.IsNaN(time) {
		out.WriteText("")
	} else {
		out.WriteTime(axis, time)
	}
}
