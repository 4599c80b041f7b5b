package table

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/message"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// timeline maps the rows of a sheet to steps.
type timeline struct {
	timeaxis.Sequences
	sequences []string
	// order lists the row indices by sequence and time, and stepIndices has the step of each row. nil is the identity
	// permutation.
	order, stepIndices []int32
	noteList
}

func (l *timeline) countSteps() int { return l.Ends[len(l.Ends)-1] }

func (l *timeline) getStepIndex(i int) int { return applyPermutation(l.stepIndices, i) }

func applyPermutation(permutation []int32, i int) int {
	if permutation == nil {
		return i
	}
	return int(permutation[i])
}

// groupSequences groups the rows by the sequence label in column j, in order of first occurrence.
func groupSequences(s *sheet, j int) (timeline, error) {
	if j < 0 {
		return timeline{Ends: []int{s.rowCount}}, nil
	}
	names, sizes, scattered := newDictionary(MaxSequences, "sequences"), []int(nil), false
	c, code := s.columns[j].newCursor(), 0
	for i := range s.rowCount {
		if cell := c.readCell(); !c.isRepeat {
			next, err := names.encodeLabel(cell)
			if err != nil {
				return timeline{}, s.cellErrorf(i, j, "%w%s", err, s.suggestSkipLast(i))
			}
			if scattered, code = scattered || next < code, next; code == len(sizes) {
				sizes = append(sizes, 0)
			}
		}
		sizes[code]++
	}
	l := timeline{sequences: names.labels, Ends: sizes}
	for k := 1; k < len(sizes); k++ {
		l.Ends[k] += l.Ends[k-1]
	}
	if scattered {
		nextIndex := append([]int{0}, l.Ends...)
		l.order = make([]int32, s.rowCount)
		for i, cell := range s.iterateCells(j, s.rowCount) {
			code := names.codes[string(cell)]
			l.order[nextIndex[code]] = int32(i)
			nextIndex[code]++
		}
	}
	return l, nil
}

// The reasons for which a time candidate is rejected.
var (
	errRepeated   = errors.New("the same time")
	errUnordered  = errors.New("decreases")
	errIrregular  = errors.New("is not regularly spaced")
	errSparse     = errors.New("would be mostly missing")
	errDescending = errors.New("descends")
)

// sortByTime sorts each sequence by time. Unless c is Options.Time, any change other than a reversal is an error.
func (l *timeline) sortByTime(s *sheet, c timeCandidate, sequenceHint message.Text) error {
	if l.order != nil {
		l.order, l.Axis.Times = slices.Clone(l.order), numeric.Gather(l.Axis.Times, l.order)
	}
	var unordered error
	sorted := false
	for begin, end := range l.IterateRanges() {
		times := l.Axis.Times[begin:end]
		if slices.IsSorted(times) {
			continue
		}
		if sorted = true; l.order == nil {
			l.order = newIdentityPermutation(s.rowCount)
		}
		order := l.order[begin:end]
		if slices.IsSortedFunc(times, func(a, b float64) int { return cmp.Compare(b, a) }) && l.Axis.Unit != timeaxis.TimeOfDay {
			slices.Reverse(times)
			slices.Reverse(order)
			if c.confidence > confidenceCounter {
				continue
			}
		}
		if unordered == nil && (c.confidence < confidenceExplicit || l.Axis.Unit == timeaxis.TimeOfDay) {
			unordered = l.newUnorderedError(s, times, order, sequenceHint)
		}
		sortWithIndices(times, order)
	}
	for k, difference := range l.IterateDifferences() {
		if difference == 0 {
			a, b := s.getRowNumber(applyPermutation(l.order, k-1)), s.getRowNumber(applyPermutation(l.order, k))
			return s.errorf("rows %d and %d have %w, %s in %s; %sif the time takes two columns, name both, as in {Options.Time=date,hour}; to take the rows in file order, use {Options.Time=none}",
				min(a, b), max(a, b), errRepeated, l.Axis.FormatTime(l.Axis.Times[k]), quoteText(l.Axis.Name), sequenceHint)
		}
	}
	if sorted {
		l.notef("The rows were not in time order, and are sorted by %s.", quoteText(l.Axis.Name))
	}
	return unordered
}

func (l *timeline) newUnorderedError(s *sheet, times []float64, order []int32, sequenceHint message.Text) error {
	k := 1
	for k < len(times)-1 && times[k] >= times[k-1] {
		k++
	}
	remedy := message.Format("to sort the rows, use {Options.Time=%s}", l.Axis.Name)
	if l.Axis.Unit == timeaxis.TimeOfDay {
		remedy = message.Format("if it passes midnight, add the date, as in {Options.Time=date,time}")
	}
	return s.errorf("%s %w at row %d; %s%s; to take the rows in file order, use {Options.Time=none}", quoteText(l.Axis.Name), errUnordered, s.getRowNumber(int(order[k])), sequenceHint, remedy)
}

func newIdentityPermutation(n int) []int32 {
	order := make([]int32, n)
	for i := range order {
		order[i] = int32(i)
	}
	return order
}

func sortWithIndices(times []float64, order []int32) {
	by := newIdentityPermutation(len(times))
	slices.SortFunc(by, func(a, b int32) int { return cmp.Or(cmp.Compare(times[a], times[b]), cmp.Compare(a, b)) })
	copy(times, numeric.Gather(times, by))
	copy(order, numeric.Gather(order, by))
}

// applyTimeFormat orders the grouped rows of l by c and assigns their steps. It raises the confidence of c if its values are
// descending times.
func (f *inputFile) applyTimeFormat(ctx context.Context, s *sheet, l timeline, c *timeFormat) (_ timeline, err error) {
	if c.err != nil {
		return l, c.err
	}
	if l.Axis, err = c.parseTimes(ctx, s, f.options); err != nil {
		return l, err
	}
	name := quoteText(l.Axis.Name)
	if c.confidence == confidenceCounter && l.isDescending() {
		switch {
		case ordinalNamePattern.MatchString(l.Axis.Name):
			return l, errIrregular
		case c.fieldVerbs != nil || isTimeRange(slices.Min(l.Axis.Times), slices.Max(l.Axis.Times)):
			c.confidence = confidenceHigh
		case !slices.Contains(f.extra, c.columns[0]):
			return l, s.cellErrorf(0, c.columns[0], "the column %w from %s; if it is the time, use {Options.Time=%s} to put the oldest row first; to take the rows in file order, use {Options.Time=none}",
				errDescending, l.Axis.FormatTime(l.Axis.Times[0]), l.Axis.Name)
		}
	}
	if err := l.sortByTime(s, c.timeCandidate, f.suggestSequence(s)); err != nil {
		return l, err
	}
	g, err := l.findGrid(s, f.options)
	if err == nil && f.options.Gaps != "ignore" {
		err = l.checkGaps(s, g, *c, f.options)
	}
	switch {
	case errors.Is(err, errStepOption):
		return l, err
	case f.options.Gaps == "ignore":
		if err != nil || g.absentCount > 0 {
			l.Axis.Step, g = 0, gapSummary{}
		}
	case c.confidence == confidenceCounter && f.options.StepDuration == "" && (err != nil || g.absentCount > 0):
		return l, errIrregular
	case err != nil:
		return l, err
	case g.absentCount > 0:
		l.notef("%s lacks %s, taken as missing; the longest gap is %s after %s. {Options.Gaps=ignore} closes gaps instead.",
			name, formatCount(g.absentCount, "step"), formatThousands(g.maxLength), l.Axis.FormatTime(l.Axis.Times[g.maxIndex-1]))
	}
	if c.code != nil {
		l.notef("%s is read as %s.", name, c.code.name)
	}
	if strings.Contains(l.Axis.Layout, "%y") {
		l.notef("Two-digit years are read as 1950 to 2049.")
	}
	l.assignTimeIndices(g.absentCount)
	return l, nil
}

// suggestSequence suggests Options.Sequence for a time that repeats or restarts.
func (f *inputFile) suggestSequence(s *sheet) message.Text {
	if f.sequence >= 0 {
		return nil
	}
	if i := slices.IndexFunc(f.identifiers, s.hasDistinctCells); i >= 0 {
		return message.Format("if the file holds several sequences, use {Options.Sequence=%s}; ", s.names[f.identifiers[i]])
	}
	return message.Format("if the file holds several sequences, name their column with {Options.Sequence}; ")
}

// buildTimeline orders the rows of s by the first valid time format, which it also returns, or else in file order.
func (f *inputFile) buildTimeline(ctx context.Context, s *sheet) (timeline, *timeFormat, error) {
	rows, err := groupSequences(s, f.sequence)
	if err != nil {
		return rows, nil, err
	}
	var repeated error
	ignored := slices.Clone(f.unparsedTimes)
	for i, c := range f.timeFormats {
		if c.confidence == confidenceCounter && len(f.descendingLabels) > 0 {
			continue
		}
		if c.confidence < confidenceExplicit && s.rowCount > len(rows.Ends) && !slices.ContainsFunc(c.columns, s.hasDistinctCells) || c.confidence == confidenceCounter && repeated != nil {
			continue
		}
		l, err := f.applyTimeFormat(ctx, s, rows, &c)
		// A covariate such as the hour may be cyclic, and a name alone is weak evidence.
		isUncertain := c.confidence == confidenceNameOnly || c.confidence < confidenceExplicit && c.fieldVerbs == nil && slices.Contains(f.extra, c.columns[0])
		switch {
		case err == nil:
			if repeated != nil {
				l.notef("%s repeats, so the time is %s.", quoteAll(s.getNames(f.timeFormats[0].columns)), quoteText(l.Axis.Name))
			}
			l.noteIgnored(s, f.unparsedTimes, "by "+quoteText(l.Axis.Name))
			return l, &f.timeFormats[i], nil
		case ctx.Err() != nil || c.confidence == confidenceExplicit || errors.Is(err, errDescending) || errors.Is(err, errStepOption):
			return l, nil, err
		case c.confidence > confidenceCounter && (errors.Is(err, errIrregular) || errors.Is(err, errSparse)):
			return l, nil, cmp.Or(repeated, err)
		case errors.Is(err, errRepeated) && !isUncertain:
			repeated = cmp.Or(repeated, err)
		case c.confidence == confidenceCounter || isUncertain && !errors.Is(err, errUnordered):
			ignored = append(ignored, c.columns...)
		case errors.Is(err, errUnordered):
			return l, nil, cmp.Or(repeated, err)
		default:
			return l, nil, cmp.Or(repeated, message.Errorf("%w; to read the file without its time, use {Options.Time=none}", err))
		}
	}
	if repeated == nil && len(f.descendingLabels) > 0 {
		return rows, nil, s.errorf("%s %w from row %d, and may be a time; write it as dates or numbers and name it with {Options.Time}, or take the rows in file order with {Options.Time=none}",
			quoteText(s.names[f.descendingLabels[0]]), errDescending, s.getRowNumber(0))
	}
	if repeated == nil && f.options.StepDuration != "" && !f.options.usesFileOrder() {
		return rows, nil, s.errorf("{Options.Step} needs a time; name its column with {Options.Time}")
	}
	rows.noteIgnored(s, ignored, "in file order")
	if rows.order != nil {
		rows.notef("The rows of a sequence are not all together in the file; each sequence joins its rows in file order.")
	}
	rows.assignTimeIndices(0)
	return rows, nil, repeated
}

func (l *timeline) noteIgnored(s *sheet, columns []int, format string) {
	if len(columns) > 0 {
		l.notef("%s may be a time, but gives no regular order. The rows are taken %s; {Options.Time} names the time.", quoteText(s.names[columns[0]]), format)
	}
}
