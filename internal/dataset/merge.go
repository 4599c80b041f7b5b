package dataset

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

const (
	// maxMergedGap limits the missing steps between a sequence and the rows that continue it.
	maxMergedGap = 1_000_000
	// gridTolerance is the distance from the time grid, in steps, within which a row is on it. It covers daylight saving in daily data.
	gridTolerance = 0.1
	// minRepeatedProportion is the proportion of a sequence without times that rows must repeat in order to replace it.
	minRepeatedProportion = 0.9
)

// Merged is the result of joining later rows to a history.
type Merged struct {
	Data Data
	// AddedSteps and RevisedSteps list the steps of Data whose row is new, and whose values differ from the history's.
	AddedSteps, RevisedSteps []int
	// FirstSteps[s] is the first step of sequence s that the later rows supply, or the sequence's end.
	FirstSteps []int
}

// ListChangedSteps returns the added and the revised steps.
func (m Merged) ListChangedSteps() []int { return slices.Concat(m.AddedSteps, m.RevisedSteps) }

// stepSource locates a merged step in the history and in the later rows; -1 means absent.
type stepSource struct {
	time           float64
	earlier, later int
}

// Merge joins later to d, matching sequences and columns by name. Where times overlap, later wins, in the columns that it has.
// A new sequence is appended.
// Steps between the two are missing, unless closeGaps is set, which makes the times irregular instead. Without times, a sequence
// of later replaces that of d if it starts with nine tenths of the same values, and is otherwise appended to it.
func (d Data) Merge(later Data, closeGaps bool) (Merged, error) {
	merger, err := newMerger(d, later, closeGaps)
	if err != nil {
		return Merged{}, err
	}
	laterIndices := indexSequences(later)
	for s := range d.Ends {
		var rows []stepSource
		if l, found := laterIndices[d.SequenceName(s)]; found {
			rows = merger.listLaterSteps(l)
		}
		if rows, err = merger.joinSequence(s, rows); err != nil {
			return Merged{}, err
		}
		merger.addSequence(d.SequenceName(s), rows)
	}
	for l := range later.Ends {
		if _, found := merger.historyIndices[later.SequenceName(l)]; !found {
			merger.addSequence(later.SequenceName(l), merger.listLaterSteps(l))
		}
	}
	return merger.build(), nil
}

// IsContinuedBy reports whether some sequence of later has a history in d, as [Data.Continue] defines it.
func (d Data) IsContinuedBy(later Data) bool {
	indices := indexSequences(d)
	for l := range later.Ends {
		if s, found := indices[later.SequenceName(l)]; found && d.isHistory(s, later, l) {
			return true
		}
	}
	return false
}

// isHistory reports whether sequence l of later starts after sequence s of d starts, and ends after it ends.
func (d Data) isHistory(s int, later Data, l int) bool {
	begin, end := d.SequenceRange(s)
	laterBegin, laterEnd := later.SequenceRange(l)
	first, isComparable := later.TimeAxis.ConvertTime(later.TimeAt(laterBegin), d.TimeAxis)
	last, _ := later.TimeAxis.ConvertTime(later.TimeAt(laterEnd-1), d.TimeAxis)
	return isComparable && d.TimeAxis.Times != nil && later.TimeAxis.Times != nil && first > d.TimeAt(begin) && last > d.TimeAt(end-1)
}

// Continue returns the sequences of later, each preceded by its history: the sequence of the same name in d, if
// that both starts and ends earlier. Without times there is no history. Overlaps and gaps are as in [Data.Merge].
func (d Data) Continue(later Data, closeGaps bool) (Merged, error) {
	merger, err := newMerger(d, later, closeGaps)
	if err != nil {
		return Merged{}, err
	}
	for l := range later.Ends {
		rows := merger.listLaterSteps(l)
		if s, found := merger.historyIndices[later.SequenceName(l)]; found && d.isHistory(s, later, l) {
			if rows, err = merger.joinSequence(s, rows); err != nil {
				return Merged{}, err
			}
		}
		merger.addSequence(later.SequenceName(l), rows)
	}
	return merger.build(), nil
}

func indexSequences(d Data) map[string]int {
	indices := map[string]int{}
	for s := range d.Ends {
		indices[d.SequenceName(s)] = s
	}
	return indices
}

// merger accumulates the sequences of a Merged.
type merger struct {
	history, later Data // with the same columns, levels and time unit
	historyIndices map[string]int
	absentColumns  map[int]bool // those that the later rows lack
	closeGaps      bool
	sources        []stepSource
	result         Merged
}

func newMerger(history, later Data, closeGaps bool) (*merger, error) {
	if err := cmp.Or(history.Validate(), later.Validate()); err != nil {
		return nil, err
	}
	if (history.TimeAxis.Times == nil) != (later.TimeAxis.Times == nil) {
		return nil, fmt.Errorf("only one of %s and the earlier data has a time column", cmp.Or(later.Source, "the new rows"))
	}
	times := slices.Clone(later.TimeAxis.Times)
	for t := range times {
		var ok bool
		if times[t], ok = later.TimeAxis.ConvertTime(times[t], history.TimeAxis); !ok {
			return nil, fmt.Errorf("%s: its time is in %s, and that of the earlier data in %s", later.DescribeStep(t), cmp.Or(later.TimeAxis.Unit, "numbers"), cmp.Or(history.TimeAxis.Unit, "numbers"))
		}
	}
	m := &merger{history: history, later: later, historyIndices: indexSequences(history), absentColumns: map[int]bool{}, closeGaps: closeGaps}
	m.history.Columns, m.later.Columns, m.later.TimeAxis.Times = slices.Clone(history.Columns), nil, times
	for c, column := range history.Columns {
		other, err := later.FindColumn(column.Name)
		if err != nil {
			other, m.absentColumns[c] = NewMissingColumn(column.Name, later.StepCount()), true
		}
		if m.history.Columns[c].Levels, other.Values, err = mergeLevels(column, other); err != nil {
			return nil, fmt.Errorf("%s: %w", cmp.Or(later.Source, "the new rows"), err)
		}
		m.later.Columns = append(m.later.Columns, other)
	}
	m.result.Data = Data{TimeAxis: history.TimeAxis, Source: later.Source}
	return m, nil
}

// mergeLevels returns the levels of earlier followed by the new ones of later, and the values of later under them.
func mergeLevels(earlier, later Column) (levels []string, values []float64, err error) {
	if (earlier.Levels == nil) != (later.Levels == nil) && slices.ContainsFunc(later.Values, numeric.IsFinite) {
		return nil, nil, fmt.Errorf("column %q is categorical in only one of the new rows and the earlier data", earlier.Name)
	} else if earlier.Levels == nil || later.Levels == nil {
		return earlier.Levels, later.Values, nil
	}
	levels = slices.Clone(earlier.Levels)
	codes := numeric.Map(later.Levels, func(level string) int {
		if !slices.Contains(levels, level) {
			levels = append(levels, level)
		}
		return slices.Index(levels, level)
	})
	return levels, numeric.Map(later.Values, func(v float64) float64 {
		if math.IsNaN(v) {
			return v
		}
		return float64(codes[int(v)])
	}), nil
}

// listLaterSteps returns the steps of sequence l of the later rows.
func (m *merger) listLaterSteps(l int) (steps []stepSource) {
	for t, end := m.later.SequenceRange(l); t < end; t++ {
		steps = append(steps, stepSource{m.later.TimeAt(t), -1, t})
	}
	return steps
}

// isGapStep reports whether step t of the later rows only fills a gap between two rows.
func (m *merger) isGapStep(t int) bool { return m.later.Rows != nil && m.later.Rows[t] == 0 }

// joinSequence returns the steps of sequence s of the history, joined with rows.
func (m *merger) joinSequence(s int, rows []stepSource) (steps []stepSource, err error) {
	begin, end := m.history.SequenceRange(s)
	axis := m.history.TimeAxis
	if axis.Times == nil && !m.repeatsHistory(begin, end, rows) {
		for i := range rows {
			rows[i].time += float64(end - begin)
		}
	}
	rows = slices.DeleteFunc(rows, func(row stepSource) bool { return m.isGapStep(row.later) })
	if axis.Times != nil && axis.Step > 0 {
		if err := m.alignRows(rows, begin, end); err != nil {
			return nil, err
		}
	}
	for t := begin; t < end || len(rows) > 0; {
		var next stepSource
		switch {
		case t == end || len(rows) > 0 && rows[0].time < m.history.TimeAt(t):
			next, rows = rows[0], rows[1:]
		case len(rows) > 0 && rows[0].time == m.history.TimeAt(t):
			next, rows, t = stepSource{rows[0].time, t, rows[0].later}, rows[1:], t+1
		default:
			next, t = stepSource{m.history.TimeAt(t), t, -1}, t+1
		}
		if len(steps) > 0 && axis.Times != nil && axis.Step > 0 {
			steps = m.fillGap(steps, next.time)
		}
		steps = append(steps, next)
	}
	return steps, nil
}

// repeatsHistory reports whether rows start with nearly the same values as the steps [begin, end) of the history.
func (m *merger) repeatsHistory(begin, end int, rows []stepSource) bool {
	equalCount := 0
	for i := 0; i < end-begin && len(rows) >= end-begin; i++ {
		equalCount += int(numeric.Indicator(m.isEqual(begin+i, rows[i].later)))
	}
	return float64(equalCount) >= minRepeatedProportion*float64(end-begin)
}

// alignRows moves the times of rows onto the grid of the steps [begin, end) of the history.
func (m *merger) alignRows(rows []stepSource, begin, end int) error {
	axis, last, previous := m.history.TimeAxis, m.history.TimeAt(end-1), math.Inf(-1)
	for i, row := range rows {
		offset := (row.time - last) / axis.Step
		index := math.Round(offset)
		switch isOnGrid := math.Abs(offset-index) <= gridTolerance && index > previous; {
		case !isOnGrid && m.closeGaps:
			m.result.Data.TimeAxis.Step = 0
		case !isOnGrid:
			return fmt.Errorf("%s: the time %s is not on the grid of the earlier data, which end at %s in steps of %s",
				m.later.DescribeStep(row.later), axis.FormatTime(row.time), axis.FormatTime(last), axis.FormatStep(axis.Step))
		case math.Abs(index) > float64(maxMergedGap+end-begin+len(rows)):
			return fmt.Errorf("%s: the time %s is over %d steps from the earlier data", m.later.DescribeStep(row.later), axis.FormatTime(row.time), maxMergedGap)
		case index <= 0 && end-1+int(index) >= begin:
			rows[i].time = m.history.TimeAt(end - 1 + int(index))
		default:
			rows[i].time, _ = axis.AddSteps(last, int(index))
		}
		previous = index
	}
	return nil
}

// fillGap appends a missing step for each time of the grid between the last of steps and time.
func (m *merger) fillGap(steps []stepSource, time float64) []stepSource {
	axis, previous := m.history.TimeAxis, steps[len(steps)-1].time
	for i := 1; i < int(math.Round((time-previous)/axis.Step)); i++ {
		if m.closeGaps {
			m.result.Data.TimeAxis.Step = 0
			break
		}
		gapTime, _ := axis.AddSteps(previous, i)
		steps = append(steps, stepSource{gapTime, -1, -1})
	}
	return steps
}

// isEqual reports whether a step of the history and one of the later rows have the same values.
func (m *merger) isEqual(earlier, later int) bool {
	for c, column := range m.history.Columns {
		other := m.later.Columns[c]
		if !m.absentColumns[c] && (cmp.Compare(column.Values[earlier], other.Values[later]) != 0 || column.CensoringAt(earlier) != other.CensoringAt(later)) {
			return false
		}
	}
	return true
}

func (m *merger) addSequence(name string, steps []stepSource) {
	r, firstStep := &m.result, len(m.sources)+len(steps)
	for i, step := range steps {
		t := len(m.sources) + i
		switch {
		case step.later < 0 || m.isGapStep(step.later):
			continue
		case step.earlier < 0:
			r.AddedSteps = append(r.AddedSteps, t)
		case !m.isEqual(step.earlier, step.later):
			r.RevisedSteps = append(r.RevisedSteps, t)
		}
		firstStep = min(firstStep, t)
	}
	m.sources = append(m.sources, steps...)
	r.Data.Ends, r.FirstSteps = append(r.Data.Ends, len(m.sources)), append(r.FirstSteps, firstStep)
	if m.history.Sequences != nil || m.later.Sequences != nil {
		r.Data.Sequences = append(r.Data.Sequences, name)
	}
}

// build copies the values of the accumulated steps.
func (m *merger) build() Merged {
	data := &m.result.Data
	if data.TimeAxis.StepNumbers = nil; data.TimeAxis.Times != nil {
		data.TimeAxis.Times = numeric.Map(m.sources, func(step stepSource) float64 { return step.time })
	}
	if m.later.Rows != nil {
		data.Rows = numeric.Map(m.sources, func(step stepSource) int32 {
			if step.later < 0 {
				return 0
			}
			return m.later.Rows[step.later]
		})
	}
	for c, earlier := range m.history.Columns {
		column, later := NewMissingColumn(earlier.Name, len(m.sources)), m.later.Columns[c]
		if column.Levels = earlier.Levels; earlier.Censoring != nil || later.Censoring != nil {
			column.Censoring = make([]Censoring, len(m.sources))
		}
		for t, step := range m.sources {
			source, index := later, step.later
			if index < 0 || m.absentColumns[c] {
				source, index = earlier, step.earlier
			}
			if index < 0 {
				continue
			}
			if column.Values[t] = source.Values[index]; column.Censoring != nil {
				column.Censoring[t] = source.CensoringAt(index)
			}
		}
		data.Columns = append(data.Columns, column)
	}
	return m.result
}
