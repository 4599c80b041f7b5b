package table

import (
	"bytes"
	"slices"
	"strings"
)

// This file classifies the rows that are not data: comments, totals and footers.

func (r record) isComment() bool { return r.comment }

func (r record) hasValue() bool { return slices.ContainsFunc(r.types, cellType.isValue) }

// hasOnlyDashes reports whether each cell is empty or a dash, which in a row of units marks a dimensionless column.
func (r record) hasOnlyDashes() bool {
	return strings.Trim(strings.Join(r.cells, ""), "-–—") == "" && !slices.Contains(r.types, missingCell)
}

func (r record) startsWithHash() bool {
	return r.types[0] == stringCell && len(r.cells[0]) > 1 && r.cells[0][0] == '#' && !isErrorCell(r.cells[0])
}

// isErrorCell reports whether cell is a spreadsheet error such as #DIV/0! or #NAME?.
func isErrorCell(cell string) bool {
	return cell == strings.ToUpper(cell) && strings.ContainsAny(cell[len(cell)-1:], "!?")
}

// markComments sets record.comment on code fences, "sep=" lines and # comments. A row that starts with #
// is data if an earlier row without # has the same cell count, or if it has a value and no header follows.
func markComments(records []record) {
	headerFollows := false
	for i, r := range slices.Backward(records) {
		if r.startsWithHash() {
			records[i].comment = headerFollows || !r.hasValue()
		} else {
			records[i].comment = strings.HasPrefix(r.cells[0], "```") || strings.HasPrefix(r.cells[0], "sep=")
			headerFollows = !r.hasValue() || r.types[0] != stringCell
		}
	}
	cellCounts := map[int]bool{}
	for i, r := range records {
		if !r.startsWithHash() {
			cellCounts[len(r.cells)] = cellCounts[len(r.cells)] || !r.comment
		} else if cellCounts[len(r.cells)] && (countTrimmedCells(r.cells) > 1 || !strings.HasPrefix(r.cells[0], "# ")) {
			records[i].comment = false
		}
	}
}

// hasHashLabels reports whether a data row of the sample starts with #.
func (h header) hasHashLabels() bool {
	return slices.ContainsFunc(h.body, func(r record) bool { return r.startsWithHash() && !r.comment && r.hasValue() })
}

func (f *inputFile) keepsTotals() bool { return f.options.SkipLast != nil && *f.options.SkipLast == 0 }

// skipLeadingTotals removes the labelled totals between the header and the data.
// A label that recurs above the last row is the name of a group, not a total.
func (h *header) skipLeadingTotals() {
	for len(h.body) > 2 {
		first := h.body[0]
		j := slices.IndexFunc(first.cells, isTotal)
		if j < 0 || slices.ContainsFunc(first.types[:j], cellType.isValue) || !first.hasValue() ||
			slices.ContainsFunc(h.body[1:len(h.body)-1], func(r record) bool { return r.getCell(j) == first.cells[j] }) {
			return
		}
		h.notef("Skipped row %d (%s), a total above the data.", first.row, quoteText(first.cells[j]))
		h.totalLabel, h.totalColumn, h.skippedRowCount, h.body = first.cells[j], j, first.row, h.body[1:]
	}
}

// hasMergedRows reports whether a quoted cell of the current row spans lines that have the layout of data rows.
func (f *inputFile) hasMergedRows(s *scanner, types []cellType) bool {
	if f.workbook || !bytes.ContainsAny(s.unquoted, "\r\n") {
		return false
	}
	lines := parseRecords(bytes.ReplaceAll(s.line, []byte(`"`), []byte("'")), 0, f.delimiter, f.missing)
	rowCount, hasValueColumn := 0, slices.ContainsFunc(types, cellType.isValue)
	for _, r := range lines {
		if t := countRowTypes(r, types); len(r.cells) == len(s.cells) && t.mismatchCount == 0 && (t.valueCount > 0 || !hasValueColumn) {
			rowCount++
		}
	}
	return rowCount > 1
}

// maxFooterRowCount is the number of final rows that are searched for totals and comments.
const maxFooterRowCount = 16

// removeFooter removes the last Options.SkipLast rows or, if that is nil, the trailing totals and comments.
func (f *inputFile) removeFooter(tail [maxFooterRowCount][]byte, h header) {
	all := f.rowCount
	if f.options.SkipLast != nil {
		if f.rowCount = max(all-*f.options.SkipLast, 0); f.rowCount < all {
			f.notef("Skipped the last %s, from row %d, as set by {Options.SkipLast}.", formatCount(all-f.rowCount, "row"), f.getRowNumber(f.rowCount))
		}
		return
	}
	parseTailRow := func(i int) record {
		if records := parseRecords(tail[i%maxFooterRowCount], 0, f.delimiter, f.missing); len(records) > 0 {
			return records[0]
		}
		return record{cells: []string{""}, types: []cellType{emptyCell}}
	}
	label := ""
	for f.rowCount > 1 && all-f.rowCount < maxFooterRowCount-1 {
		above := slices.DeleteFunc(slices.Clone(h.body), func(r record) bool { return r.row >= f.getRowNumber(f.rowCount-1) })
		text, ok := f.findFooterLabel(parseTailRow(f.rowCount-1), append(above, parseTailRow(f.rowCount-2)), h)
		if !ok {
			break
		}
		f.rowCount, label = f.rowCount-1, text
	}
	if f.rowCount < all {
		f.notef("Skipped %s below the data, from row %d (%s).", formatCount(all-f.rowCount, "row"), f.getRowNumber(f.rowCount), quoteText(label))
	}
}

// findFooterLabel returns the cell that identifies r as a total or a comment.
func (f *inputFile) findFooterLabel(r record, above []record, h header) (label string, ok bool) {
	if r.startsWithHash() {
		fitsColumns := countRowTypes(r, h.types).mismatchCount == 0 && (len(r.cells) >= len(f.names) || r.hasValue())
		r.comment = !h.hasHashLabels() && strings.HasPrefix(r.cells[0], "# ") && countTrimmedCells(r.cells) == 1 || !fitsColumns && !r.hasValue()
	}
	if r.comment || len(f.names) > 1 && countTrimmedCells(r.cells) == 1 && r.types[0] == stringCell && strings.Contains(r.cells[0], ": ") {
		return r.cells[0], true
	}
	times := f.listTimeColumns(confidenceHigh)
	for j, cell := range r.cells {
		if r.types[j] != stringCell || len(f.names) == 1 || slices.Contains(f.observed, j) {
			continue
		}
		if slices.Contains(times, j) && !strings.ContainsAny(cell, "0123456789") && parseMonthName([]byte(cell)) == 0 && !isErrorCell(cell) {
			return cell, true
		}
		// A free-text cell may also be "total", but then the row has a time.
		timed := slices.ContainsFunc(times, func(j int) bool { return r.getType(j).isValue() })
		if isTotal(cell) && (j == 0 || !timed) && !slices.ContainsFunc(above, func(a record) bool { return a.getCell(j) == cell }) {
			return cell, true
		}
	}
	return "", false
}

func isTotal(cell string) bool {
	return slices.Contains([]string{"total", "totals", "grand total", "sum", "mean", "average", "i alt", "gesamt", "insgesamt",
		"summe", "summa", "totaal", "totale", "totalt", "итого", "всего", "合計", "合计", "总计", "합계"}, strings.ToLower(strings.TrimRight(cell, ": ")))
}
