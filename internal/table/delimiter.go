package table

import (
	"bytes"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/message"
)

// singleColumnDelimiter is the delimiter of a single-column file whose commas are part of its numbers.
const singleColumnDelimiter = ';'

// parseCandidateRecords parses text under a candidate delimiter. It omits comments, and gives a bound the type of its threshold.
func parseCandidateRecords(text []byte, delimiter byte, m missingTokens) []record {
	records := slices.DeleteFunc(parseRecords(text, 0, delimiter, m), record.isComment)
	for _, r := range records {
		for j, cell := range r.cells {
			if r.types[j] == stringCell && isCensoredCell(cell) {
				r.types[j] = numberCell
			}
		}
	}
	return records
}

// findDelimiter returns, among the delimiters that split most rows, the one under which the most text parses as values.
func findDelimiter(text []byte, o Options, m missingTokens) (byte, error) {
	best, bestScore := byte(','), 0
	for _, delimiter := range []byte("\t;|, ") {
		if bytes.IndexByte(text, delimiter) < 0 || delimiter == ' ' && bestScore > 0 {
			continue
		}
		records := parseCandidateRecords(text, delimiter, m)
		var split, filled, values int
		for _, r := range records[len(records)/2:] {
			split += min(len(r.cells)-1, 1)
			filled += min(countTrimmedCells(r.cells)-1, 1)
			for j, k := range r.types {
				if k.isValue() {
					values += len(r.cells[j])
				}
			}
		}
		rows, score := len(records)-len(records)/2, 1+values
		if 2*filled >= rows {
			score += len(text)
		}
		if delimiter == ' ' && (values == 0 || !haveEqualWidth(records)) {
			continue
		}
		if 2*split >= max(rows, 1) && score > bestScore {
			best, bestScore = delimiter, score
		}
	}
	if best == ',' && bytes.IndexByte(text, ',') >= 0 {
		return disambiguateComma(text, o, m)
	}
	return best, nil
}

// haveEqualWidth reports whether all records have the same cell count, which a space-delimited file requires. The first may
// have one fewer, as a header written by R does.
func haveEqualWidth(records []record) bool {
	width := countTrimmedCells(records[len(records)-1].cells)
	if first := countTrimmedCells(records[0].cells); first == width-1 && first > 1 {
		records = records[1:]
	}
	return !slices.ContainsFunc(records, func(r record) bool { return countTrimmedCells(r.cells) != width })
}

// disambiguateComma distinguishes two integer columns from one column of decimals such as 1,5.
func disambiguateComma(text []byte, o Options, m missingTokens) (byte, error) {
	lines := parseCandidateRecords(text, singleColumnDelimiter, m)
	first := slices.IndexFunc(lines, func(r record) bool { return r.types[0] != stringCell })
	if first < 0 || lines[0].cells[0] == ",0" { // the header of a pandas series
		return ',', nil
	}
	example, integerCount := "", 0
	for _, r := range lines[first:] {
		switch comma := strings.Contains(r.cells[0], ","); {
		case comma && (r.types[0] != numberCell || strings.HasSuffix(r.cells[0], ",")):
			return ',', nil
		case comma:
			example = r.cells[0]
		case r.types[0] == numberCell:
			integerCount++
		}
	}
	hasHeader := first > 0
	switch {
	case hasHeader && !strings.Contains(lines[first-1].cells[0], ","), !hasHeader && integerCount > 0:
		return singleColumnDelimiter, nil
	case example == "", hasHeader && 4*integerCount < len(lines), len(o.listRequestedNames())-len(o.by) > 1, slices.Contains(o.Columns, "#2"), slices.Contains(o.Columns, "column2"):
		return ',', nil
	case o.Decimal == "," || o.Thousands == ",":
		return singleColumnDelimiter, nil
	}
	return 0, message.Errorf("%s may be two cells or one number; specify which with {Options.Delimiter=,} or {Options.Decimal=,}", quoteText(example))
}
