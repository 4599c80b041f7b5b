package table

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

// Dataset is the result of reading a file. Its text has no control characters.
type Dataset struct {
	// Data holds the observed columns and then the extra ones, under their names in the file.
	Data model.Data
	// Observed names the observed columns.
	Observed []string
	// Options are the resolved options, which read a later file in the same way. Columns and Extra hold the requested
	// columns in the same order, under their names in the file.
	Options Options
	// Notes describe the rows that were skipped, sorted or inserted.
	Notes []message.Text
}

// Read parses delimited text or an .xlsx workbook, optionally gzip-compressed. name identifies r in messages.
func Read(ctx context.Context, name string, r io.Reader, o Options) (Dataset, error) {
	f, err := prepareFile(ctx, name, r, o)
	if err != nil {
		return Dataset{}, err
	}
	return f.buildDataset(ctx, f.sheet)
}

// Group holds the rows that have one value of the key. Either Dataset or Err is set.
type Group struct {
	Name    string
	Dataset Dataset
	Err     error
}

// ReadGroups applies Read to each value of the key columns by, in order of first occurrence. Column roles and number and
// date formats are inferred once, from all rows.
func ReadGroups(ctx context.Context, name string, r io.Reader, o Options, by ...string) ([]Group, error) {
	if len(by) == 0 || by[0] == "" {
		return nil, message.Errorf("{Options.By} needs the name of a column")
	}
	o.by = by
	f, err := prepareFile(ctx, name, r, o)
	if err != nil {
		return nil, err
	}
	if f.by < 0 {
		dataset, err := f.buildDataset(ctx, f.sheet)
		return []Group{{Dataset: dataset}}, err
	}
	names, sheets, err := f.splitGroups()
	if err != nil {
		return nil, err
	}
	f.retainColumns(nil)
	groups, steps := make([]Group, len(names)), 0
	for g, name := range names {
		groups[g].Name = name
		groups[g].Dataset, groups[g].Err = f.buildDataset(ctx, sheets[g])
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if steps += groups[g].Dataset.Data.StepCount(); steps > MaxRows || steps*len(f.columnFormats) > MaxValues {
			return nil, f.errorf("the groups have more than the limit of %s or %s in all; split the file, or use {Options.Gaps=ignore}", formatCount(MaxRows, "step"), formatCount(MaxValues, "value"))
		}
	}
	return groups, nil
}

// splitGroups distributes the rows to one sheet for each group.
func (f *inputFile) splitGroups() (names []string, sheets []*sheet, err error) {
	groups, by := newDictionary(MaxSequences, "groups"), f.columns[f.by].newCursor()
	columns := f.listUsedColumns()
	f.retainColumns(columns)
	cursors := f.newCursors(columns)
	for i, row := range f.iterateRows {
		g, err := groups.encodeLabel(by.readCell())
		if err != nil {
			return nil, nil, f.cellErrorf(i, f.by, "%w%s", err, f.suggestSkipLast(i))
		}
		if g == len(sheets) {
			sheets = append(sheets, f.newEmptyCopy(columns))
		}
		for k, j := range columns {
			sheets[g].columns[j].appendCell(cursors[k].readCell())
		}
		sheets[g].addRow(row)
	}
	return groups.labels, sheets, nil
}

// prepareFile loads a file and infers the roles and formats that apply to all its groups.
func prepareFile(ctx context.Context, name string, r io.Reader, o Options) (*inputFile, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	if o.NoObservations {
		o.Columns = nil
		o.CategoricalColumns = slices.DeleteFunc(slices.Clone(o.CategoricalColumns), func(name string) bool { return matchName(o.Extra, name) == nil })
	}
	name = EscapeControls(name)
	f, err := loadFile(ctx, name, r, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(f.observed) == 0 && !o.NoObservations {
		if err := f.inferObserved(f.sheet, f.missing); err != nil {
			return nil, err
		}
	}
	if err := f.joinKeys(); err != nil {
		return nil, err
	}
	f.columnFormats = map[int]columnFormat{}
	for _, j := range f.listValueColumns() {
		if hasReplacementCharacter(f.names[j]) {
			return nil, f.errorf("the name %s %s", quoteText(f.names[j]), encodingHint)
		}
		if f.columnFormats[j], err = f.inferColumnFormat(j); err != nil {
			return nil, err
		}
	}
	f.times = f.times[:min(len(f.times), 8)] // a wide file may have thousands of arithmetic sequences
	for _, c := range f.times {
		f.timeFormats = append(f.timeFormats, f.inferTimeFormat(c))
	}
	return f, ctx.Err()
}

// listValueColumns returns the observed and then the extra columns, without duplicates.
func (f *inputFile) listValueColumns() []int {
	columns := slices.Clone(f.observed)
	for _, j := range f.extra {
		if !slices.Contains(columns, j) {
			columns = append(columns, j)
		}
	}
	return columns
}

// buildDataset converts s, the sheet of the file or of a group, to a Dataset. It releases the cells of s.
func (f *inputFile) buildDataset(ctx context.Context, s *sheet) (Dataset, error) {
	line, format, err := f.buildTimeline(ctx, s)
	if err != nil {
		return Dataset{}, err
	}
	if i := slices.IndexFunc(f.identifiers, s.hasDistinctCells); i >= 0 && f.sequence < 0 && !slices.Contains(f.counters, f.identifiers[i]) {
		name := s.names[f.identifiers[i]]
		line.notef("The rows are read as one sequence. If %s identifies sequences, use {Options.Sequence=%s}.", quoteText(name), name)
	}
	columns := f.listValueColumns()
	if line.countSteps()*len(columns) > MaxValues {
		return Dataset{}, s.errorf("%s of %s exceed the limit of %s; use fewer", formatCount(line.countSteps(), "step"), formatCount(len(columns), "column"), formatCount(MaxValues, "value"))
	}
	data := model.Data{Ends: line.Ends, Sequences: line.sequences, TimeAxis: line.Axis, Source: s.source}
	for k, j := range columns {
		s.retainColumns(columns[k:])
		column, err := f.parseColumn(ctx, s, j, line)
		if err != nil {
			return Dataset{}, err
		}
		if k < len(f.observed) {
			if err := f.checkObserved(s, j, column, line); err != nil {
				return Dataset{}, err
			}
		}
		data.Columns = append(data.Columns, column)
	}
	s.retainColumns(nil)
	data.Rows = make([]int32, line.countSteps())
	for i, row := range s.iterateRows {
		data.Rows[line.getStepIndex(i)] = int32(row)
	}
	return Dataset{data, s.getNames(f.observed), f.resolveOptions(line.Axis, format), slices.Concat(f.notes, line.notes)}, nil
}

func (f *inputFile) checkObserved(s *sheet, j int, column model.Column, line timeline) error {
	if !f.options.AllowEmptyColumns && !slices.ContainsFunc(column.Values, func(v float64) bool { return !math.IsNaN(v) }) {
		return s.errorf("column %s holds no value; choose another with {Options.Columns}", quoteText(column.Name))
	}
	if f.options.SkipLast != nil || column.Levels != nil || line.Axis.Times != nil {
		return nil
	}
	switch values, last := column.Values, line.countSteps()-1; {
	case line.getStepIndex(0) == 0 && isSumOf(values[0], values[1:]):
		return s.cellErrorf(0, j, "%.15g is the sum of the rows below; remove the row if it is a total, or use {Options.SkipLast=0} if it is an observation", values[0])
	case line.getStepIndex(s.rowCount-1) == last && isSumOf(values[last], values[:last]):
		return s.cellErrorf(s.rowCount-1, j, "%.15g is the sum of the rows above; use {Options.SkipLast=1} if it is a total, or {Options.SkipLast=0} if it is an observation", values[last])
	}
	return nil
}

// resolveOptions returns the options with the inferred values that a later, shorter file might not determine. The delimiter,
// titles and footer are detected again in each file.
func (f *inputFile) resolveOptions(axis model.TimeAxis, c *timeFormat) Options {
	o := f.options
	o.Columns, o.Extra, o.CategoricalColumns = f.getNames(f.observed), f.getNames(f.extra), nil
	separators := map[byte]bool{}
	for _, j := range f.listValueColumns() {
		if format := f.columnFormats[j]; format.categorical {
			o.CategoricalColumns = append(o.CategoricalColumns, f.names[j])
		} else if format.hasSeparator {
			separators[format.decimal] = true
		}
	}
	if c != nil && c.fieldVerbs == nil && axis.Step != math.Floor(axis.Step) {
		separators[c.decimal] = true
	}
	if o.getDecimalSeparator() == 0 && len(separators) == 1 {
		for separator := range separators {
			o.Decimal = string(separator)
		}
	}
	o.SetSequenceKey(f.getNames(f.sequenceKey))
	o.by = nil
	if c != nil {
		o.Time, o.Step, o.Unit = f.getNames(c.columns), axis.Step, axis.Unit
		if c.code != nil {
			o.TimeCode = c.code.name
		}
		if axis.Sunday {
			o.Dates = "mmwr"
		} else if c.parser.order != "" {
			o.Dates = c.parser.order
		}
		if axis.Step == 0 && len(axis.Times) > 1 {
			o.Gaps = "ignore"
		}
	}
	return o
}

// Describe returns a one-line summary of the dataset.
func (r Dataset) Describe() string {
	d := r.Data
	names, missing, censoredCount := r.Observed, 0, 0
	if len(names) == 0 {
		for _, column := range d.Columns {
			names = append(names, column.Name)
		}
	}
	for _, column := range d.Columns[:len(names)] {
		for t, v := range column.Values {
			if math.IsNaN(v) {
				missing++
			} else if column.CensoringAt(t) != model.Exact {
				censoredCount++
			}
		}
	}
	var line strings.Builder
	fmt.Fprintf(&line, "Read %s: %s", d.Source, quoteAll(names))
	if d.TimeAxis.Times != nil {
		fmt.Fprintf(&line, " by %s", quoteText(d.TimeAxis.Name))
	}
	fmt.Fprintf(&line, ", %s", formatCount(d.StepCount(), "step"))
	if len(d.Ends) > 1 {
		fmt.Fprintf(&line, " in %s", formatCount(len(d.Ends), "sequence"))
	}
	if len(d.TimeAxis.Times) > 0 {
		first, last, separator := d.TimeAxis.FormatTime(slices.Min(d.TimeAxis.Times)), d.TimeAxis.FormatTime(slices.Max(d.TimeAxis.Times)), "-"
		if d.TimeAxis.Unit != timeaxis.Numbers || strings.Contains(first, "-") {
			separator = " to "
		}
		if first == last {
			separator, last = "", ""
		}
		fmt.Fprintf(&line, " (%s%s%s)", first, separator, last)
	}
	if censoredCount > 0 {
		fmt.Fprintf(&line, ", %s censored", formatThousands(censoredCount))
	}
	switch {
	case missing == 0:
		return line.String() + ", none missing"
	case len(names) > 1:
		return line.String() + ", " + formatCount(missing, "value") + " missing"
	}
	return line.String() + ", " + formatThousands(missing) + " missing"
}
