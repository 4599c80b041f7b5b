package table

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/message"

	"github.com/hmmc-dev/hmmc/internal/timeaxis"
)

// columnRoles holds the column indices of each role.
type columnRoles struct {
	observed, extra []int
	categorical     []int
	sequence, by    int // or -1
	// sequenceKey and byKey list the columns of each key. joinKeys makes one column of several.
	sequenceKey, byKey []int
	// times holds the requested time, or else the candidates in descending order of confidence.
	times []timeCandidate
	// identifiers have names such as "id", but no role. Until joinKeys
	// they include the columns after the first of each key, so that load stores those.
	identifiers []int
	// unparsedTimes have the name of a time, but contain strings.
	unparsedTimes []int
	// descendingLabels contain strings, such as FY2019, that may be times in descending order.
	descendingLabels []int
	// timeLike resemble a time, whether or not they are used as one. counters also includes arithmetic sequences.
	timeLike, counters []int
	// regularTimes have the name of a time and a constant difference.
	regularTimes []int
}

// timeCandidate is a column, or several, that may be the time.
type timeCandidate struct {
	columns    []int
	confidence detectionConfidence
}

type detectionConfidence int

const (
	confidenceCounter  detectionConfidence = iota // it is an arithmetic sequence, whatever its name
	confidenceNameOnly                            // it has the name of a time, but is not monotonic
	confidenceHigh                                // it contains dates, or has the name of a time and is monotonic
	confidenceExplicit                            // it is Options.Time
)

// findRoles resolves the column names in o and detects the time candidates.
func findRoles(h header, o Options) (columnRoles, error) {
	r := columnRoles{sequence: -1, by: -1}
	var err error
	find := func(option string, names ...string) (columns []int) {
		for _, name := range names {
			j, e := h.findColumn(name, message.Format(option))
			if err == nil {
				err = e
			}
			columns = append(columns, j)
		}
		return columns
	}
	if o.OptionalBy && !slices.ContainsFunc(o.by, func(name string) bool { return matchName(h.names, name) != nil || strings.HasPrefix(name, "#") }) {
		o.by = nil
	}
	if o.Optional != "" && matchName(h.names, o.Optional) == nil {
		o.Extra = slices.DeleteFunc(slices.Clone(o.Extra), func(name string) bool { return name == o.Optional })
	}
	r.observed, r.extra, r.categorical = find("{Options.Columns}", o.Columns...), find("the model", o.Extra...), find("{Options.Columns}", o.CategoricalColumns...)
	findKey := func(option string, names []string) []int {
		if joined := strings.Join(names, ","); matchName(h.names, joined) != nil { // one name that has a comma
			names = []string{joined}
		}
		return find(option, names...)
	}
	if o.Sequence != "" {
		r.sequenceKey = findKey("{Options.Sequence}", o.SequenceKey())
		r.sequence = r.sequenceKey[0]
	}
	if o.by != nil {
		r.byKey = findKey("{Options.By}", o.by)
		r.by = r.byKey[0]
	}
	var time []int
	if !o.usesFileOrder() {
		time = find("{Options.Time}", o.Time...)
	}
	if err != nil {
		return r, err
	}
	assigned := slices.Concat(r.observed, time, r.sequenceKey, r.byKey)
	for i, j := range assigned {
		if slices.Contains(assigned[:i], j) {
			return r, message.Errorf("column %s is given twice among {Options.Columns}, {Options.Time}, {Options.Sequence} and {Options.By}", quoteText(h.names[j]))
		}
	}
	var unassigned []int
	for j, name := range h.names {
		if !slices.Contains(assigned, j) {
			if unassigned = append(unassigned, j); classifyName(name) == roleSequence && !slices.Contains(r.extra, j) {
				r.identifiers = append(r.identifiers, j)
			}
		}
	}
	r.identifiers = slices.Concat(r.identifiers, r.sequenceKey[min(len(r.sequenceKey), 1):], r.byKey[min(len(r.byKey), 1):])
	r.findTimes(h, unassigned)
	r.timeLike, r.counters = slices.Concat(time, r.listTimeColumns(confidenceNameOnly), r.unparsedTimes), r.listTimeColumns(confidenceCounter)
	if len(o.Time) > 0 {
		r.times, r.unparsedTimes, r.descendingLabels = nil, nil, nil
	}
	if time != nil {
		r.times = []timeCandidate{{time, confidenceExplicit}}
	}
	return r, nil
}

func (r *columnRoles) findTimes(h header, unassigned []int) {
	if len(h.body) == 0 {
		return
	}
	types := slices.Concat(h.types, make([]cellType, len(h.names))) // padded for columns that are empty
	parts := map[byte]int{}
	var dates, others, descending, counters []timeCandidate
	for _, j := range unassigned {
		role := classifyName(h.names[j])
		if sampleHasYearSpans(h.body, j) {
			others = append(others, timeCandidate{[]int{j}, confidenceHigh})
			continue
		}
		if types[j] == dateCell {
			var s timeaxis.Timestamp
			if role = 'D'; slices.ContainsFunc(h.body, func(r record) bool { return r.getType(j) == dateCell && parseTimeOfDay([]byte(r.getCell(j)), &s) }) {
				role = 'H'
			}
			dates = append(dates, timeCandidate{[]int{j}, confidenceHigh})
		}
		if _, seen := parts[role]; !seen && types[j] != emptyCell {
			parts[role] = j
		}
		isTimeLike := role != 0 && role != roleSequence
		if types[j] == stringCell && isTimeLike && (role == roleTime || strings.ContainsAny(h.body[0].getCell(j), "0123456789")) {
			r.unparsedTimes = append(r.unparsedTimes, j)
		}
		if types[j] == stringCell && hasDescendingLabels(h.body, j, isTimeLike) {
			r.descendingLabels = append(r.descendingLabels, j)
		}
		if types[j] != numberCell {
			continue
		}
		m := summariseDifferences(h.body, j)
		if isTimeLike && m.isRegular && len(h.body) >= 10 {
			r.regularTimes = append(r.regularTimes, j)
		}
		switch {
		case isTimeLike && m.monotonicity >= 0.9, isTimeLike && role != roleStep && m.allIntegers && m.monotonicity >= 0.6:
			others = append(others, timeCandidate{[]int{j}, confidenceHigh})
		case isTimeLike && role != roleStep && m.allIntegers:
			others = append(others, timeCandidate{[]int{j}, confidenceNameOnly})
		case m.median < 0 && (m.monotonicity >= 0.9 || m.monotonicity >= 0.6 && r.sequence+r.by > -2) && len(h.body) > 3 && isTimeRange(m.minValue, m.maxValue):
			descending = append(descending, timeCandidate{[]int{j}, confidenceCounter})
		case m.isRegular:
			counters = append(counters, timeCandidate{[]int{j}, confidenceCounter})
		}
	}
	for _, verbs := range []string{"DH", "YmdH", "Ymd", "YV", "Ym", "Yq", "Yd"} {
		var columns []int
		for _, verb := range []byte(verbs) {
			if j, ok := parts[verb]; ok {
				columns = append(columns, j)
			}
		}
		// Year and month columns are redundant if there is a date column.
		if len(columns) == len(verbs) && r.times == nil && (verbs == "DH" || dates == nil) && !hasUniqueCells(h.body, columns[0]) {
			r.times = []timeCandidate{{columns, confidenceHigh}}
		}
	}
	r.times = slices.Concat(r.times, dates, others, descending, counters)
}

// hasUniqueCells reports whether column j has no repeated cell, so that a finer field in another column is redundant.
func hasUniqueCells(body []record, j int) bool {
	seen := map[string]bool{}
	for _, r := range body {
		seen[r.getCell(j)] = true
	}
	return len(body) > 3 && len(seen) == len(body)
}

// differenceSummary summarises the successive differences of a numeric column in the sample.
type differenceSummary struct {
	allIntegers        bool
	monotonicity       float64 // proportion of the non-zero differences that have the majority sign
	isRegular          bool    // at least 90% of the differences equal the median
	median             float64 // of the differences
	minValue, maxValue float64 // the range of the values
}

func summariseDifferences(body []record, j int) differenceSummary {
	m := differenceSummary{allIntegers: true, minValue: math.Inf(1), maxValue: math.Inf(-1)}
	var differences []float64
	last := math.NaN()
	for _, r := range body {
		x, ok := parseAnyDecimal([]byte(r.getCell(j)))
		if !ok {
			continue
		}
		if m.allIntegers = m.allIntegers && x == math.Floor(x); !math.IsNaN(last) {
			differences = append(differences, x-last)
		}
		last, m.minValue, m.maxValue = x, min(m.minValue, x), max(m.maxValue, x)
	}
	if len(differences) == 0 {
		m.monotonicity = 1
		return m
	}
	slices.Sort(differences)
	var up, down, modalCount float64
	median := differences[len(differences)/2]
	for _, difference := range differences {
		if difference > 0 {
			up++
		} else if difference < 0 {
			down++
		}
		if math.Abs(difference-median) < 1e-6*math.Abs(median) {
			modalCount++
		}
	}
	m.median = median
	m.monotonicity, m.isRegular = max(up, down)/max(up+down, 1), len(differences) >= 2 && modalCount >= 0.9*float64(len(differences))
	return m
}

func (r columnRoles) listTimeColumns(minConfidence detectionConfidence) (columns []int) {
	for _, c := range r.times {
		if c.confidence >= minConfidence {
			columns = append(columns, c.columns...)
		}
	}
	return columns
}

// listUsedColumns returns, in ascending order, the columns that have a role other than the group key.
func (r columnRoles) listUsedColumns() []int {
	columns := slices.Concat(r.observed, r.extra, r.listTimeColumns(confidenceCounter), r.identifiers, []int{r.sequence})
	slices.Sort(columns)
	return slices.DeleteFunc(slices.Compact(columns), func(j int) bool { return j < 0 })
}

// inferObserved infers the observed column. It is an error if more than one candidate remains.
func (r *columnRoles) inferObserved(s *sheet, m missingTokens) error {
	var candidates []int
	assigned := slices.Concat(r.extra, r.listTimeColumns(confidenceExplicit), r.sequenceKey, r.byKey)
	for j := range s.names {
		if !slices.Contains(assigned, j) {
			candidates = append(candidates, j)
		}
	}
	if len(candidates) == 0 {
		return s.errorf("no column is left to be the observations; the file has %s", quoteAll(s.names))
	}
	// Each predicate excludes candidates, unless it would exclude all.
	for _, isExcluded := range []func(j int) bool{
		func(j int) bool {
			return !s.hasDistinctCells(j) && len(s.getFirstCell(j)) == 0 && s.names[j] == fmt.Sprintf("column%d", j+1)
		},
		func(j int) bool { return slices.Contains(r.identifiers, j) && !s.hasDistinctCells(j) },
		func(j int) bool { return slices.Contains(r.timeLike, j) },
		func(j int) bool { return !s.hasDistinctCells(j) && classifyCell(s.getFirstCell(j), m) != numberCell },
		func(j int) bool { return slices.Contains(r.counters, j) && (len(r.timeLike) == 0 || isRowNumber(s, j)) },
	} {
		if rest := slices.DeleteFunc(slices.Clone(candidates), isExcluded); len(rest) > 0 {
			candidates = rest
		}
	}
	if len(candidates) > 1 {
		var hint message.Text
		if i := slices.IndexFunc(candidates, func(j int) bool { return slices.Contains(r.identifiers, j) }); i >= 0 && r.sequence < 0 {
			hint = message.Format(", and if %s identifies sequences, add {Options.Sequence=%s}", quoteText(s.names[candidates[i]]), s.names[candidates[i]])
		}
		return s.errorf("the observations could be %s; choose with {Options.Columns}%s", quoteAll(s.getNames(candidates)), hint)
	}
	if j := candidates[0]; slices.Contains(r.regularTimes, j) {
		return s.errorf("%s is a time, and no other column holds observations; if it is the observations, specify it with {Options.Columns}", quoteText(s.names[j]))
	}
	r.observed = candidates
	r.times = slices.DeleteFunc(r.times, func(c timeCandidate) bool { return slices.Contains(c.columns, candidates[0]) })
	r.identifiers = slices.DeleteFunc(r.identifiers, func(j int) bool { return j == candidates[0] })
	r.unparsedTimes = slices.DeleteFunc(r.unparsedTimes, func(j int) bool { return j == candidates[0] })
	r.descendingLabels = slices.DeleteFunc(r.descendingLabels, func(j int) bool { return j == candidates[0] })
	return nil
}

// isRowNumber distinguishes a row number column from observations that increase at a constant rate.
func isRowNumber(s *sheet, j int) bool {
	first := string(s.getFirstCell(j))
	return j == 0 && (first == "0" || first == "1")
}

func (s *sheet) getNames(columns []int) (names []string) {
	for _, j := range columns {
		names = append(names, s.names[j])
	}
	return names
}
