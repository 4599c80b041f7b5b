package dataset

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/message"
)

// Data is one or more concatenated sequences. Every column has one value per
// step, and the steps of a sequence are consecutive and in time order.
type Data struct {
	// Columns holds the observations, covariates, exposure, trials and known states.
	Columns []Column
	// Ends[s] is the step after the last one of sequence s.
	Ends []int
	// Sequences names each sequence. If it is nil they are numbered from 1.
	Sequences []string
	// TimeAxis holds each step's time. Its zero value numbers each sequence's steps from 1.
	TimeAxis timeaxis.Axis
	// Source and Rows locate values in error messages. Rows[t] is the row of
	// step t in the file Source, or 0 for a step that fills a gap.
	Source string
	Rows   []int32
}

// Column is one variable. NaN is a missing value.
type Column struct {
	Name   string
	Values []float64
	// Levels, if set, makes the column categorical: the value v denotes Levels[v].
	Levels []string
	// Censoring, if set, has an element for each step. Where it is not Exact, the value is a threshold.
	Censoring []Censoring
}

// NewMissingColumn returns a column of stepCount missing values.
func NewMissingColumn(name string, stepCount int) Column {
	return Column{Name: name, Values: slices.Repeat([]float64{math.NaN()}, stepCount)}
}

// StepCount returns the total length of the sequences.
func (d Data) StepCount() int {
	if len(d.Ends) == 0 {
		return 0
	}
	return d.Ends[len(d.Ends)-1]
}

// SequenceRange returns the steps [begin, end) of sequence s.
func (d Data) SequenceRange(s int) (begin, end int) {
	if s > 0 {
		begin = d.Ends[s-1]
	}
	return begin, d.Ends[s]
}

// FindSequence returns the sequence that contains step t.
func (d Data) FindSequence(t int) int {
	s, _ := slices.BinarySearch(d.Ends, t+1)
	return s
}

// SequenceName returns the name of sequence s.
func (d Data) SequenceName(s int) string {
	if d.Sequences == nil {
		return strconv.Itoa(s + 1)
	}
	return d.Sequences[s]
}

// TimeAt returns the time of step t, in the unit of the TimeAxis.
func (d Data) TimeAt(t int) float64 {
	if d.TimeAxis.Times != nil {
		return d.TimeAxis.Times[t]
	}
	return d.StepNumberAt(t)
}

// StepNumberAt returns the number of step t within its sequence, from 1.
func (d Data) StepNumberAt(t int) float64 {
	if len(d.TimeAxis.StepNumbers) == d.StepCount() {
		return d.TimeAxis.StepNumbers[t]
	}
	begin, _ := d.SequenceRange(d.FindSequence(t))
	return float64(t - begin + 1)
}

// FindColumn returns the column with the given name. An exact match takes precedence over a case-insensitive one.
func (d Data) FindColumn(name string) (Column, error) {
	names := numeric.Map(d.Columns, func(c Column) string { return c.Name })
	i := slices.Index(names, name)
	if i < 0 {
		i = slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
	}
	if i < 0 {
		return Column{}, fmt.Errorf("no column %q; the data have %q", name, names)
	}
	return d.Columns[i], nil
}

// DescribeStep locates step t for an error message, by its row in the source if it has one.
func (d Data) DescribeStep(t int) string {
	if d.Rows != nil && d.Rows[t] > 0 {
		return strings.TrimSpace(fmt.Sprintf("%s row %d", d.Source, d.Rows[t]))
	}
	return strings.TrimSpace(fmt.Sprintf("%s step %d", d.Source, t+1))
}

// NewValueError returns an error that names the value of c at step t, followed by problem.
func (d Data) NewValueError(t int, c Column, problem error) error {
	v := c.Values[t]
	text := strconv.FormatFloat(v, 'g', -1, 64)
	if c.Levels != nil && !math.IsNaN(v) {
		text = strconv.Quote(c.Levels[int(v)])
	} else if math.Abs(v) < 1e15 && v == math.Floor(v) {
		text = strconv.Itoa(int(v))
	}
	return message.Errorf("%s, column %q: %s%s %w", d.DescribeStep(t), c.Name, c.CensoringAt(t), text, problem)
}

// Validate returns an error if the fields of d are inconsistent.
func (d Data) Validate() error {
	stepCount := d.StepCount()
	if stepCount == 0 || len(d.Columns) == 0 {
		return errors.New("the data hold no observation")
	}
	for s := range d.Ends {
		if begin, end := d.SequenceRange(s); end <= begin {
			return fmt.Errorf("sequence %d is empty", s+1)
		}
	}
	if d.Sequences != nil && len(d.Sequences) != len(d.Ends) {
		return fmt.Errorf("%d names for %d sequences", len(d.Sequences), len(d.Ends))
	}
	if d.TimeAxis.Times != nil && len(d.TimeAxis.Times) != stepCount || d.Rows != nil && len(d.Rows) != stepCount {
		return fmt.Errorf("%d times and %d row numbers for %d steps", len(d.TimeAxis.Times), len(d.Rows), stepCount)
	}
	for _, c := range d.Columns {
		if len(c.Values) != stepCount {
			return fmt.Errorf("column %q has %d values for %d steps", c.Name, len(c.Values), stepCount)
		}
		if c.Censoring != nil && (len(c.Censoring) != stepCount || slices.Min(c.Censoring) < Exact || slices.Max(c.Censoring) > AtLeast) {
			return fmt.Errorf("column %q needs a valid Censoring for each of its %d steps, or none", c.Name, stepCount)
		}
		for t, v := range c.Values {
			if math.IsInf(v, 0) || c.Levels != nil && !math.IsNaN(v) && (!numeric.IsCount(v) || v >= float64(len(c.Levels))) {
				return fmt.Errorf("%s, column %q: %v is not a usable value", d.DescribeStep(t), c.Name, v)
			}
		}
	}
	return nil
}

// Window is the steps [Begin, End) of one sequence.
type Window struct{ Begin, End int }

// ListSteps returns the steps of windows.
func ListSteps(windows []Window) (steps []int32) {
	for _, w := range windows {
		for t := w.Begin; t < w.End; t++ {
			steps = append(steps, int32(t))
		}
	}
	return steps
}

// Subset returns the windows of d, each as a separate sequence with its original times.
func (d Data) Subset(windows []Window) Data {
	subset := Data{TimeAxis: d.TimeAxis, Columns: slices.Clone(d.Columns)}
	if d.TimeAxis.Times == nil {
		subset.TimeAxis.Step = 1
	}
	for _, w := range windows {
		subset.Ends = append(subset.Ends, subset.StepCount()+w.End-w.Begin)
	}
	steps := ListSteps(windows)
	subset.TimeAxis.Times = numeric.Map(steps, func(t int32) float64 { return d.TimeAt(int(t)) })
	if subset.TimeAxis.StepNumbers = nil; subset.TimeAxis.Step <= 0 {
		subset.TimeAxis.StepNumbers = numeric.Map(steps, func(t int32) float64 { return d.StepNumberAt(int(t)) })
	}
	for i, c := range subset.Columns {
		if subset.Columns[i].Values = numeric.Gather(c.Values, steps); c.Censoring != nil {
			subset.Columns[i].Censoring = numeric.Gather(c.Censoring, steps)
		}
	}
	return subset
}
