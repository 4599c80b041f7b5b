package table

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/model"

	"github.com/hmmc-dev/hmmc/message"
)

// timeFormat specifies how the cells of one or more columns are parsed as a time.
type timeFormat struct {
	timeCandidate
	// fieldVerbs has a layout verb for each column: 'D' for a complete date, or that of a field such as the year. It is nil for
	// plain numbers.
	fieldVerbs       []byte
	decimal          byte
	parser           timestampParser
	code             *timeCode // if the numbers of a single column are coded times
	yearSpans        bool      // the cells are like 2019-20
	sunday, isoWeeks bool      // the calendar of weeks, if it is known
	err              error     // set if the candidate cannot be parsed
}

// inferTimeFormat infers the properties that require a scan of the columns, such as the order of day and month.
func (f *inputFile) inferTimeFormat(from timeCandidate) (c timeFormat) {
	c = timeFormat{timeCandidate: from, sunday: f.options.Dates == "mmwr", isoWeeks: f.options.Dates == "iso"}
	c.columns = slices.Clone(c.columns)
	// The date or the year goes first.
	if i := slices.IndexFunc(c.columns, func(j int) bool { return classifyName(f.names[j]) == 'Y' || f.containsDates(j) }); i > 0 {
		c.columns[0], c.columns[i] = c.columns[i], c.columns[0]
	}
	lead := c.columns[0]
	if len(c.columns) == 1 {
		c.code, c.yearSpans = f.findTimeCode(lead), f.hasYearSpans(lead)
	}
	switch c.parser.compact = f.inferCompactVerb(lead); {
	case c.yearSpans:
		return c
	case c.code != nil:
		c.fieldVerbs = []byte{'D'}
	case c.parser.compact != 0 || classifyCell(f.findFirstValue(lead), f.missing) == dateCell:
		c.fieldVerbs = []byte{'D'}
		c.err = f.inferDateOrder(&c.parser, lead)
	case len(c.columns) > 1:
		c.fieldVerbs = []byte{'Y'}
	default:
		format, err := f.inferColumnFormat(lead)
		c.decimal, c.err = cmp.Or(format.decimal, '.'), err
		return c
	}
	for _, j := range c.columns[1:] {
		c.fieldVerbs = append(c.fieldVerbs, f.inferFieldVerb(j, c.fieldVerbs[0]))
	}
	switch parts := string(slices.Sorted(slices.Values(c.fieldVerbs))); parts {
	case "Yd":
		c.fieldVerbs[1] = 'j'
	case "D", "DH", "VY", "Ym", "Yq", "Ydm", "HYdm":
	default:
		c.err = f.errorf("%s do not make a time; {Options.Time} takes a date and an hour, or a year and a column called week, month, quarter or day",
			quoteAll(f.getNames(c.columns)))
	}
	if c.err == nil && f.options.Dates == "" {
		c.inferWeekCalendar(f.sheet)
	}
	return c
}

// findFirstValue returns the first number or time among the first sampleRowCount cells of column j, or nil.
func (f *inputFile) findFirstValue(j int) []byte {
	for _, cell := range f.iterateCells(j, sampleRowCount) {
		if classifyCell(cell, f.missing).isValue() {
			return cell
		}
	}
	return nil
}

func (f *inputFile) containsDates(j int) bool {
	cell := f.findFirstValue(j)
	return classifyCell(cell, f.missing) == dateCell && !parseTimeOfDay(cell, new(timeaxis.Timestamp)) || f.inferCompactVerb(j) == 'd'
}

// inferCompactVerb returns the verb of the last field if column j has compact dates such as 20200531 or 202005, or else 0.
// 99% of the cells must parse. Six-digit values also need two distinct years or a name that specifies the field.
func (f *inputFile) inferCompactVerb(j int) byte {
	role := classifyName(f.names[j])
	var verbs []byte
	switch size := len(f.findFirstValue(j)); {
	case size == compactLengths['d']:
		verbs = []byte("d")
	case (role == 'V' || role == 'm' || role == 'q') && size == compactLengths[role]:
		verbs = []byte{role}
	case size == compactLengths['m']:
		verbs = []byte("mV")
	}
	for _, verb := range verbs {
		p, c, mismatchCount, first, last := timestampParser{compact: verb}, f.columns[j].newCursor(), 0, math.MaxInt, 0
		for i := 0; i < f.rowCount && mismatchCount <= f.rowCount/100; i++ {
			var s timeaxis.Timestamp
			cell := c.readCell()
			if _, isInteger := parseDigits(cell); isInteger && p.parse(cell, &s) && 1800 <= s.Year && s.Year < 2200 {
				first, last = min(first, s.Year), max(last, s.Year)
			} else if isInteger || len(cell) > 0 && isDigit(cell[0]) {
				mismatchCount++
			}
		}
		if mismatchCount <= f.rowCount/100 && (first < last || first == last && len(verbs) == 1) {
			return verb
		}
	}
	return 0
}

// inferFieldVerb returns the layout verb of the date field in column j, inferred from its name or else from its maximum.
func (f *inputFile) inferFieldVerb(j int, lead byte) byte {
	if lead == 'D' {
		return 'H'
	}
	if role := classifyName(f.names[j]); strings.IndexByte("VmqdH", role) >= 0 {
		return role
	}
	maxValue := 0
	for _, cell := range f.iterateCells(j, f.rowCount) {
		if parseMonthName(cell) > 0 {
			return 'm'
		}
		value, _ := parseDateField(cell, 0)
		maxValue = max(maxValue, value)
	}
	return map[int]byte{4: 'q', 12: 'm', 52: 'V', 53: 'V', 365: 'd', 366: 'd'}[maxValue]
}

// parseDateField parses an integer, a month name, or a prefixed number such as W05 or Q1.
func parseDateField(cell []byte, verb byte) (int, bool) {
	if verb == 'm' && len(cell) >= 3 && isLetter(cell[0]) {
		month := parseMonthName(cell)
		return month, month > 0
	}
	x, ok := parseNumber(bytes.TrimLeft(cell, "WwQq"), '.')
	return int(x), ok && x == math.Floor(x) && math.Abs(x) < 1e6
}

// inferDateOrder sets p.order (03/04/2020 is dmy or mdy) and p.period (2020-05 is a month or a week) from column j.
func (f *inputFile) inferDateOrder(p *timestampParser, j int) error {
	example := f.findFirstValue(j)
	p.tokenise(example)
	shape := string(p.shape[:p.tokenCount])
	if f.options.Dates != "iso" && f.options.Dates != "mmwr" {
		p.order = f.options.Dates
	}
	if role := classifyName(f.names[j]); role == 'V' || role == 'm' || role == 'q' && shape == "Yn" && f.options.Unit != timeaxis.Months && f.findTokenMaxima(p, j)[1] <= 4 {
		p.period = role
	}
	switch {
	case shape == "Yn" && p.compact == 0 && classifyName(f.names[j]) != 'm' && (f.findTokenMaxima(p, j)[1] > 13 || f.options.Unit == timeaxis.Weeks):
		p.period = 'V'
	case p.order != "" || shape != "nnY" && shape != "nnn":
	case shape == "nnn" && bytes.ContainsRune(example[:3], '-'):
		return f.cellErrorf(0, j, "the year of %s may come first or last; specify which with {Options.Dates=dmy}, mdy or ymd", quoteText(example))
	default:
		switch largest := f.findTokenMaxima(p, j); {
		case largest[0] > 12:
			p.order = "dmy"
		case largest[1] > 12:
			p.order = "mdy"
		case bytes.ContainsRune(example[:3], '.'):
			p.order = "dmy"
		default:
			return f.cellErrorf(0, j, "dates such as %s may have the day or the month first; specify which with {Options.Dates=dmy} or {Options.Dates=mdy}", quoteText(example))
		}
	}
	return nil
}

// findTokenMaxima returns the maxima of the first and second tokens of the dates in column j, excluding years.
func (f *inputFile) findTokenMaxima(p *timestampParser, j int) (largest [2]int) {
	for _, cell := range f.iterateCells(j, f.rowCount) {
		if _, ok := p.tokenise(cell); ok && p.tokenCount >= 2 {
			for i := range largest {
				if p.shape[i] == 'n' && (p.tokenCount == 2 || p.shape[0] == 'n') {
					largest[i] = max(largest[i], p.tokens[i].value)
				}
			}
		}
	}
	return largest
}

// inferWeekCalendar looks for a week 53 that only one calendar has, and then for "mmwr" or "iso" in a column's name.
func (c *timeFormat) inferWeekCalendar(s *sheet) {
	cursors := s.newCursors(c.columns)
	for range s.rowCount {
		var st timeaxis.Timestamp
		if c.parseNextRow(cursors, &st) >= 0 || 0 < st.Week && st.Week < 53 {
			continue
		}
		if st.Week == 0 {
			return
		}
		if iso, us := timeaxis.CountWeeks(st.Year); iso != us {
			c.sunday, c.isoWeeks = us == 53, iso == 53
			return
		}
	}
	names := strings.ToLower(strings.Join(s.getNames(c.columns), ","))
	c.sunday, c.isoWeeks = strings.Contains(names, "mmwr"), strings.HasPrefix(names, "iso") || strings.Contains(names, ",iso")
}

// parseNextRow parses the next row into st. It returns the index of the first cursor with an invalid cell, or -1.
func (c *timeFormat) parseNextRow(cursors []cursor, st *timeaxis.Timestamp) (invalidIndex int) {
	invalidIndex = -1
	for k, verb := range c.fieldVerbs {
		var ok bool
		switch cell := cursors[k].readCell(); {
		case c.code != nil:
			ok = c.code.parse(cell, st)
		case verb == 'D':
			ok = c.parser.parse(cell, st)
		case verb == 'H' && bytes.IndexByte(cell, ':') >= 0:
			ok = st.Day > 0 && parseTimeOfDay(cell, st)
		default:
			value, isInteger := parseDateField(cell, verb)
			ok = isInteger && st.SetField(verb, value) && (verb != 'H' || c.fieldVerbs[0] != 'D' || st.Day > 0)
		}
		if !ok && invalidIndex < 0 {
			invalidIndex = k
		}
	}
	return invalidIndex
}

func (c *timeFormat) newInvalidCellError(s *sheet, i, k int, cell []byte) error {
	hint := message.Format("write it as a number, or like 2024-01-31, 2024-01-31 09:30, 2024-01, 2024-W05 or 2024-Q1")
	switch {
	case len(cell) == 0:
		hint = message.Format("fill it in or remove the row")
	case c.code != nil:
		hint = message.Format("correct it to match the other rows, which are %s", c.code.name)
	case c.parser.order != "":
		hint = message.Format("correct it, or if the dates are not in the order %s set {Options.Dates}", c.parser.order)
	case i > 0:
		hint = message.Format("correct it to match the rows above")
	}
	return s.cellErrorf(i, c.columns[k], "%s is not a time; %s%s", quoteText(cell), hint, s.suggestSkipLast(i))
}

// parseTimes returns the time of each row of s, in file order.
func (c timeFormat) parseTimes(ctx context.Context, s *sheet, o Options) (model.TimeAxis, error) {
	axis := model.TimeAxis{Name: strings.Join(s.getNames(c.columns), ","), Times: make([]float64, s.rowCount)}
	if c.fieldVerbs != nil {
		return c.parseTimestamps(ctx, s, axis, o)
	}
	missing := newMissingTokens(o.Missing)
	for i, cell := range s.iterateCells(c.columns[0], s.rowCount) {
		at, ok := parseNumber(cell, c.decimal)
		if c.yearSpans {
			at, ok = parseYearSpan(string(cell))
		}
		if axis.Times[i] = at; !ok || slices.Contains(missing.numbers, at) {
			return axis, c.newInvalidCellError(s, i, 0, cell)
		}
	}
	return axis, ctx.Err()
}

func (c timeFormat) parseTimestamps(ctx context.Context, s *sheet, axis model.TimeAxis, o Options) (model.TimeAxis, error) {
	var (
		cursors          = s.newCursors(c.columns)
		first            timeaxis.Timestamp
		monthly          = timeaxis.DayOfMonthRange{Min: 1, Max: 31}
		midnight         = true
		seconds, varying bool
		fraction         string
		offsets          []timeaxis.OffsetChange
	)
	for i := range s.rowCount {
		if i%cancelCheckInterval == 0 && ctx.Err() != nil {
			return axis, ctx.Err()
		}
		var st timeaxis.Timestamp
		if invalidIndex := c.parseNextRow(cursors, &st); invalidIndex >= 0 {
			return axis, c.newInvalidCellError(s, i, invalidIndex, cursors[invalidIndex].cell)
		}
		// Days are read as seconds, since some programs write midnight as a bare date.
		unit := st.InferUnit()
		if unit == timeaxis.Days {
			unit = timeaxis.Seconds
		}
		if i == 0 {
			first, first.Zone = st, slices.Clone(st.Zone)
			axis.Unit, axis.Sunday = unit, c.sunday && unit == timeaxis.Weeks
		}
		at, ok := st.ToTime(&axis)
		if !ok && unit == timeaxis.Weeks {
			return axis, s.cellErrorf(i, c.columns[len(c.columns)-1], "%d has no week %d; correct it, or take the rows in file order with {Options.Time=none}", st.Year, st.Week)
		}
		if !ok || unit != axis.Unit || (len(st.Zone) > 0) != (len(first.Zone) > 0) {
			return axis, c.newInvalidCellError(s, i, len(cursors)-1, cursors[len(cursors)-1].cell)
		}
		axis.Times[i] = at
		if i == 0 || st.Offset != offsets[len(offsets)-1].Offset {
			offsets = append(offsets, timeaxis.OffsetChange{Index: i, Offset: st.Offset})
		}
		monthly.Update(&st)
		midnight, varying = midnight && st.TimeOfDay == 0, varying || at != axis.Times[0]
		seconds = seconds || st.HasSeconds
		if st.TimeOfDay%time.Millisecond != 0 {
			fraction = ".%F"
		} else if st.TimeOfDay%time.Second != 0 && fraction == "" {
			fraction = ".%f"
		}
	}
	date, separator := c.getLayout(s)
	axis.Layout = date
	stepSeconds, isDuration, _ := parseStep(o.StepDuration) // Validate checked it
	switch {
	case axis.Unit == timeaxis.Seconds && midnight && o.Unit != timeaxis.Seconds && (!isDuration || math.Mod(stepSeconds, timeaxis.SecondsPerDay) == 0):
		inMonths := !isDuration && o.Unit != timeaxis.BusinessDays && monthly.Min <= monthly.Max && first.Month > 0 && (o.Unit == timeaxis.Months || varying && o.Unit != timeaxis.Days)
		axis.ConvertToDates(first.Offset, inMonths, monthly.Max)
	case axis.Unit == timeaxis.Seconds || axis.Unit == timeaxis.TimeOfDay:
		if axis.Layout += separator + "%H:%M"; seconds {
			axis.Layout += ":%S" + fraction
		}
		if local := timeaxis.AlignLocalTimes(axis.Times, offsets); local != nil && axis.Unit == timeaxis.Seconds {
			axis.Times, axis.Offset = local, first.Offset
		} else if axis.Unit == timeaxis.Seconds {
			axis.Layout, axis.Offset = axis.Layout+string(first.Zone), first.Offset
		}
	}
	return axis, nil
}

// getLayout returns the layout of the date, and its separator from the time of day.
func (c *timeFormat) getLayout(s *sheet) (date, separator string) {
	switch {
	case c.code != nil && c.code.name[0] == 'h':
		return "", ""
	case c.code != nil:
		return c.code.layout, " "
	case c.fieldVerbs[0] == 'D':
		return c.parser.inferLayout(s.getFirstCell(c.columns[0]))
	case bytes.ContainsAny(c.fieldVerbs, "dj"):
		return "%Y-%m-%d", " "
	}
	return "", ""
}
