package table

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/hmmc-dev/hmmc/message"
)

// sampleRowCount is the number of rows from which the layout of a file is inferred.
const sampleRowCount = 100

// cellType is the syntactic type of a cell.
type cellType uint8

const (
	emptyCell cellType = iota
	missingCell
	numberCell
	dateCell
	stringCell
)

func (k cellType) isValue() bool { return k == numberCell || k == dateCell }

func classifyCell(cell []byte, m missingTokens) cellType {
	switch _, isInteger := parseDigits(cell); {
	case len(cell) == 0:
		return emptyCell
	case m.matchesNumeric(cell) || string(cell) == uncachedFormula:
		return missingCell
	case isInteger || isNumber(cell):
		return numberCell
	case isTimestamp(cell):
		return dateCell
	}
	return stringCell
}

// record is a non-empty row of the sample.
type record struct {
	row     int
	cells   []string
	types   []cellType
	comment bool
}

func (r record) getType(j int) cellType {
	if j < len(r.types) {
		return r.types[j]
	}
	return emptyCell
}

func (r record) getCell(j int) string {
	if j < len(r.cells) {
		return r.cells[j]
	}
	return ""
}

// parseRecords parses text, whose first row has the row number rowOffset+1.
func parseRecords(text []byte, rowOffset int, delimiter byte, m missingTokens) []record {
	var records []record
	for s := (scanner{buffer: text, delimiter: delimiter, row: rowOffset}); s.scanRow(); {
		if countTrimmedCells(s.cells) == 0 {
			continue
		}
		r := record{row: s.row, cells: make([]string, len(s.cells)), types: make([]cellType, len(s.cells))}
		for j, cell := range s.cells {
			r.cells[j], r.types[j] = string(cell), classifyCell(cell, m)
		}
		records = append(records, r)
	}
	markComments(records)
	return records
}

// header holds the column names and the sample of data rows.
type header struct {
	names           []string
	hasNames        bool       // the file has a header row
	skippedRowCount int        // rows above the data
	body            []record   // the first data rows
	types           []cellType // of the columns of body
	noteList

	// The label of the last total skipped above the data, and its column index.
	totalLabel  string
	totalColumn int
}

// inferColumnTypes returns the modal cell type of each column, from the second half of records, which excludes titles.
func inferColumnTypes(records []record) []cellType {
	var votes [][stringCell + 1]int
	for _, r := range records[len(records)/2:] {
		for j, k := range r.types[:countTrimmedCells(r.cells)] {
			if j == len(votes) {
				votes = append(votes, [stringCell + 1]int{})
			}
			votes[j][k]++
		}
	}
	types := make([]cellType, len(votes))
	for j, v := range votes {
		switch {
		case v[stringCell] > v[numberCell]+v[dateCell] && isCensoredColumn(records[1:], j):
			types[j] = numberCell
		case v[stringCell] > v[numberCell]+v[dateCell]:
			types[j] = stringCell
		case v[dateCell] > 0 && v[dateCell] >= v[numberCell]:
			types[j] = dateCell
		case v[numberCell]+v[missingCell] > 0:
			types[j] = numberCell
		}
	}
	return types
}

// rowTypeCounts compares the cell types of a row with those of the columns.
type rowTypeCounts struct {
	stringCount, valueCount int // values include missing ones
	mismatchCount           int // strings in a column of numbers or dates
	dateCount               int // in a column of dates
}

// placeholderPattern matches text that replaces a number in a data row: a dash, an asterisk or a spreadsheet error.
var placeholderPattern = regexp.MustCompile(`^([-–—*]|#[A-Z/0]+[!?])$`)

func countRowTypes(r record, types []cellType) (t rowTypeCounts) {
	placeholderCount := 0
	for j, column := range types {
		switch k := r.getType(j); {
		case k == stringCell && column != emptyCell:
			if t.stringCount++; column.isValue() {
				t.mismatchCount++
				if placeholderPattern.MatchString(r.cells[j]) || isCensoredCell(r.cells[j]) {
					placeholderCount++
				}
			}
		case k != emptyCell && column.isValue():
			if t.valueCount++; k == dateCell && column == dateCell {
				t.dateCount++
			}
		}
	}
	if placeholderCount == t.mismatchCount && (t.dateCount > 0 || !slices.Contains(types, dateCell)) {
		t.stringCount, t.valueCount, t.mismatchCount = t.stringCount-placeholderCount, t.valueCount+placeholderCount, 0
	}
	return t
}

// findHeader locates the header row among titles, comments and units.
func findHeader(records []record, delimiter byte, o Options, requestedNames []string) (header, error) {
	uncommented := slices.DeleteFunc(slices.Clone(records), record.isComment)
	if len(uncommented) == 0 {
		return header{}, errors.New("the file contains no data")
	}
	types := inferColumnTypes(uncommented)
	valueColumns := len(slices.DeleteFunc(slices.Clone(types), func(k cellType) bool { return !k.isValue() }))
	dataIndex := slices.IndexFunc(records, func(r record) bool {
		t := countRowTypes(r, types)
		return !r.comment && !isPandasDefaultHeader(r) && (t.dateCount > 0 && (countTrimmedCells(r.cells) > 1 || len(r.cells) >= len(types)) ||
			t.mismatchCount == 0 && t.valueCount > 0 && 2*len(r.cells) > len(types))
	})
	headerIndex := slices.IndexFunc(records, func(r record) bool { return containsNames(r, requestedNames, len(types)) })
	switch {
	case headerIndex >= 0:
	case valueColumns == 0 || dataIndex < 0:
		headerIndex, dataIndex = findStringTableHeader(records, len(types))
	case o.Skip != nil:
		headerIndex = slices.IndexFunc(records[:dataIndex], func(r record) bool { return !r.comment })
	default:
		if headerIndex = selectHeaderRow(records[:dataIndex], types); headerIndex > 0 && valueColumns == 1 {
			if above := records[headerIndex-1]; above.row+1 == records[headerIndex].row && !above.comment && countRowTypes(above, types) == countRowTypes(records[headerIndex], types) {
				return header{}, message.Errorf("the names may be in row %d (%s) or row %d (%s); specify which with {Options.Skip=%d} or {Options.Skip=%d}",
					above.row, quoteAll(above.cells), above.row+1, quoteAll(records[headerIndex].cells), above.row-1, above.row)
			}
		}
	}
	if headerIndex < 0 {
		h := header{skippedRowCount: records[dataIndex].row - 1, body: records[dataIndex:]}
		h.names = makeUniqueNames(make([]string, len(records[dataIndex].cells)))
		if len(h.names) == 1 && len(requestedNames) == 1 && parsePosition(requestedNames[0]) == 0 {
			h.names[0] = normaliseName(requestedNames[0])
		}
		h.noteTitles(records[:dataIndex])
		return h, nil
	}
	h := header{hasNames: true, skippedRowCount: records[headerIndex].row, body: records[headerIndex+1:]}
	h.noteTitles(records[:headerIndex])
	if len(h.body) > 1 && valueColumns > 1 {
		if t := countRowTypes(h.body[0], types); (t.valueCount == 0 && t.mismatchCount > 0 || h.body[0].hasOnlyDashes()) && !hasRecurringCell(h.body[0], h.body[1:]) {
			h.notef("Row %d (%s) holds no value and is skipped, as a row of units.", h.body[0].row, quoteAll(h.body[0].cells))
			h.skippedRowCount, h.body = h.body[0].row, h.body[1:]
		}
	}
	names := records[headerIndex].cells
	if delimiter != ',' && len(h.body) > 0 && len(h.body[0].cells) == len(names)+1 && h.body[0].cells[0] == "1" && len(types) > len(names) {
		names = append([]string{""}, names...) // R's write.table omits the name of the row number column
	}
	h.names = makeUniqueNames(names)
	return h, nil
}

func (h *header) noteTitles(titles []record) {
	if titles = slices.DeleteFunc(slices.Clone(titles), record.isComment); len(titles) > 0 {
		h.notef("Skipped %s above the table, from %s.", formatCount(len(titles), "row"), quoteText(titles[0].cells[0]))
	}
}

// containsNames reports whether r spans over half of width and contains each of requestedNames that is not a position.
func containsNames(r record, requestedNames []string, width int) bool {
	byName := false
	for _, name := range requestedNames {
		if parsePosition(name) == 0 {
			if byName = true; r.comment && width == 1 && r.cells[0] != name || 2*len(r.cells) <= width || len(matchName(r.cells, name)) == 0 {
				return false
			}
		}
	}
	return byName
}

// isPandasDefaultHeader reports whether r is the header ",0,1,2" of a pandas table without names.
func isPandasDefaultHeader(r record) bool {
	for j, cell := range r.cells[1:] {
		if cell != strconv.Itoa(j) {
			return false
		}
	}
	return r.row == 1 && r.cells[0] == ""
}

// selectHeaderRow returns the index of the last row with the most strings, or -1. A comment qualifies only if it names
// every column.
func selectHeaderRow(above []record, types []cellType) int {
	best, maxScore := -1, 0
	for i, r := range above {
		score := 2 + 2*countRowTypes(r, types).stringCount
		if r.comment {
			if score = 1; len(types) == 1 || countTrimmedCells(r.cells) != len(types) {
				continue
			}
		}
		if score >= maxScore {
			best, maxScore = i, score
		}
	}
	return best
}

// findStringTableHeader selects the first complete row of an all-string table as its header, unless one of its cells recurs.
func findStringTableHeader(records []record, width int) (headerIndex, dataIndex int) {
	headerIndex = slices.IndexFunc(records, func(r record) bool { return !r.comment && countTrimmedCells(r.cells) >= width })
	if hasRecurringCell(records[headerIndex], records[headerIndex+1:]) {
		return -1, headerIndex
	}
	return headerIndex, headerIndex + 1
}

// hasRecurringCell reports whether a non-empty cell of r occurs in the same column of a row of below, which makes r data.
func hasRecurringCell(r record, below []record) bool {
	for _, other := range below {
		for j, cell := range r.cells {
			if cell != "" && cell == other.getCell(j) {
				return true
			}
		}
	}
	return false
}

// padNames appends default column names until there are width.
func (h *header) padNames(width int) {
	for j := len(h.names); j < width; j++ {
		h.names = append(h.names, fmt.Sprintf("column%d", j+1))
	}
}
