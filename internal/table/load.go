package table

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/hmmc-dev/hmmc/message"
)

// inputFile holds the stored cells of an input file, and the decisions that apply to all its groups.
type inputFile struct {
	*sheet
	columnRoles
	input
	options   Options
	missing   missingTokens
	delimiter byte

	// sampleDecimals has the decimal separators that some cell of the sample proves.
	sampleDecimals map[byte]bool
	// decimalCommaLocale is set if the file appears to come from a locale in which 1.307 means 1307.
	decimalCommaLocale bool

	columnFormats map[int]columnFormat // of the observed and extra columns
	timeFormats   []timeFormat         // one for each of times
}

// loadFile reads and stores the file. Its errors do not include name.
func loadFile(ctx context.Context, name string, r io.Reader, o Options) (*inputFile, error) {
	from, err := openInput(ctx, r, o)
	if err != nil {
		return nil, err
	}
	f := &inputFile{options: o, missing: newMissingTokens(o.Missing), delimiter: o.getDelimiter(), input: from}
	s := &scanner{reader: from.text, delimiter: ','}
	f.text = nil
	if o.Skip != nil {
		s.skipTo(min(*o.Skip, MaxRows))
	}
	h, err := f.readHeader(s)
	if err != nil {
		return nil, err
	}
	if f.columnRoles, err = findRoles(h, o); err != nil {
		return nil, err
	}
	f.sheet = &sheet{source: name, names: h.names, columns: make([]*cellStore, len(h.names))}
	used := append(f.listUsedColumns(), f.by)
	for j := range f.columns {
		if slices.Contains(used, j) || len(f.observed) == 0 && !o.NoObservations {
			f.columns[j] = new(cellStore)
		}
	}
	return f, f.readRows(ctx, s, h, slices.Contains(used, 0) && !slices.Contains(f.identifiers, 0))
}

// dottedDatePattern matches a date such as 31.01.2024.
var dottedDatePattern = regexp.MustCompile(`^\d\d?\.\d\d?\.(\d\d){1,2}\b`)

func (f *inputFile) readHeader(s *scanner) (h header, err error) {
	text := s.peekLines(sampleRowCount)
	switch {
	case s.err != nil:
		return h, s.err
	case 5*bytes.Count(text, []byte{0}) > len(text) || 2*bytes.Count(text, []byte("\ufffd")) > len(text)/3:
		return h, message.Errorf("this is not text in the expected encoding; save it as CSV or .xlsx, or name its encoding, as in {Options.Encoding=utf-16le}")
	case f.workbook:
		f.delimiter = ','
	case f.delimiter == 0:
		if f.delimiter, err = findDelimiter(text, f.options, f.missing); err != nil {
			return h, err
		}
	}
	s.delimiter = f.delimiter
	records := parseRecords(text, s.row, f.delimiter, f.missing)
	if len(records) == 0 && !s.scanRow() && s.err != nil {
		return h, s.err
	}
	if h, err = findHeader(records, f.delimiter, f.options, f.options.listRequestedNames()); err != nil {
		return h, err
	}
	if f.workbook { // worksheet rows omit trailing empty cells
		h.padNames(len(inferColumnTypes(h.body)))
	}
	if !f.keepsTotals() {
		h.skipLeadingTotals()
	}
	h.types, f.sampleDecimals = inferColumnTypes(h.body), findDecimalSeparators(h.body)
	f.decimalCommaLocale = f.sampleDecimals[','] || f.delimiter == ';' && len(h.names) > 1 ||
		(f.delimiter != ',' || f.workbook) && len(h.body) > 0 && slices.ContainsFunc(h.body[0].cells, dottedDatePattern.MatchString)
	s.skipTo(h.skippedRowCount)
	f.notes = append(f.notes, h.notes...)
	return h, s.err
}

// firstOccurrence is the first row that meets some condition. It is ignored if it is in the footer.
type firstOccurrence struct{ index, row int }

func (o *firstOccurrence) recordRow(index, row int) {
	if o.row == 0 {
		*o = firstOccurrence{index, row}
	}
}

func (o firstOccurrence) isInData(s *sheet) bool { return o.row > 0 && o.index < s.rowCount }

// readRows stores the cells of the data rows and removes the footer.
func (f *inputFile) readRows(ctx context.Context, s *scanner, h header, firstColumnHasRole bool) error {
	var storedColumns []int
	for j, c := range f.columns {
		if c != nil {
			storedColumns = append(storedColumns, j)
		}
	}
	var (
		tail                                                   [maxFooterRowCount][]byte
		tooManyCells, singleCell, ambiguousBlank, skippedBlank firstOccurrence
		formula, repeatedTotal, subtotal                       firstOccurrence
		formulaColumn                                          int
		hashLabels                                             = h.hasHashLabels()
		size, blankCount                                       int
		width                                                  = len(f.names)
		// An unused first column of labels may mark subtotals.
		checkSubtotals = len(h.types) > 1 && h.types[0] == stringCell && !f.keepsTotals() && !firstColumnHasRole
		afterLabel     bool // an earlier row has a label that is not a total
		// An empty row may be a missing observation if the file has no time or key column.
		mayBeMissing = f.sequence < 0 && f.by < 0 && (width == 1 || len(f.listTimeColumns(confidenceHigh)) == 0)
	)
	add := func(cells [][]byte, row int) {
		for _, j := range storedColumns {
			if j < len(cells) {
				size += f.columns[j].appendCell(cells[j])
				if f.workbook && formula.row == 0 && string(cells[j]) == uncachedFormula {
					formula, formulaColumn = firstOccurrence{f.rowCount, row}, j
				}
			} else {
				size += f.columns[j].appendCell(nil)
			}
		}
		f.addRow(row)
	}
	for s.scanRow() {
		if s.row&1023 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if s.row-h.skippedRowCount > MaxRows {
			return fmt.Errorf("it has more than the limit of %s; split it", formatCount(MaxRows, "row"))
		}
		if f.hasMergedRows(s, h.types) {
			return fmt.Errorf("row %d has a quote that encloses the rows below it, from %s; remove the quote, or write it as \"\" inside a quoted cell", s.row, quoteText(s.line))
		}
		filled := countTrimmedCells(s.cells)
		if filled == 1 && width > 1 && !hashLabels && bytes.HasPrefix(s.cells[0], []byte("# ")) {
			continue
		}
		if h.totalLabel != "" && h.totalColumn < filled && string(s.cells[h.totalColumn]) == h.totalLabel {
			repeatedTotal.recordRow(f.rowCount, s.row)
		}
		if checkSubtotals && filled > 1 {
			if !isTotal(string(s.cells[0])) {
				afterLabel = true
			} else if afterLabel {
				subtotal.recordRow(f.rowCount, s.row)
			}
		}
		if filled == 0 && (width > 1 || bytes.IndexByte(s.line, '"') < 0) {
			switch blankCount++; {
			case mayBeMissing && (width == 1 || len(s.cells) > 1):
				ambiguousBlank.recordRow(f.rowCount, s.row)
			case len(f.listTimeColumns(confidenceHigh)) == 0 && f.sequence < 0:
				skippedBlank.recordRow(f.rowCount, s.row)
			}
			continue
		}
		for ; blankCount > 0 && mayBeMissing && f.options.Blank == "missing" && size <= MaxDecompressedBytes; blankCount-- {
			tail[f.rowCount%maxFooterRowCount] = nil
			add(nil, s.row-blankCount)
		}
		if blankCount = 0; filled > width {
			tooManyCells.recordRow(f.rowCount, s.row)
		} else if len(s.cells) == 1 && width > 1 && !f.workbook {
			if bytes.HasPrefix(s.cells[0], []byte("# ")) {
				continue
			}
			singleCell.recordRow(f.rowCount, s.row)
		}
		tail[f.rowCount%maxFooterRowCount] = append(tail[f.rowCount%maxFooterRowCount][:0], s.line...)
		if add(s.cells, s.row); size > MaxDecompressedBytes {
			return message.Errorf("its columns hold more than the limit of %d MiB of text; name fewer with {Options.Columns}", MaxDecompressedBytes>>20)
		}
	}
	if s.err != nil {
		return s.err
	}
	f.removeFooter(tail, h)
	switch {
	case f.rowCount == 0:
		return fmt.Errorf("there are no rows of data below the header %s", quoteAll(f.names))
	case formula.isInData(f.sheet):
		return fmt.Errorf("row %d, column %s is a formula with no stored value; open the workbook in a spreadsheet program and save it, which stores the values",
			formula.row, quoteText(f.names[formulaColumn]))
	case repeatedTotal.isInData(f.sheet):
		return message.Errorf("rows %d and %d both have the label %s; remove them if they are totals, or use {Options.SkipLast=0} if they are data", h.skippedRowCount, repeatedTotal.row, quoteText(h.totalLabel))
	case subtotal.isInData(f.sheet):
		return message.Errorf("row %d is labelled as a total in column %s; remove the totals, or use {Options.SkipLast=0} if they are data", subtotal.row, quoteText(f.names[0]))
	case tooManyCells.isInData(f.sheet):
		return message.Errorf("row %d has more cells than the table's %s; quote a cell that contains %s, or set {Options.Delimiter} or {Options.Skip}%s",
			tooManyCells.row, formatCount(width, "column"), quoteText(string(f.delimiter)), f.suggestSkipLast(tooManyCells.index))
	case ambiguousBlank.isInData(f.sheet) && f.options.Blank == "":
		return message.Errorf("row %d is empty; use {Options.Blank=missing} if that is a missing observation, or {Options.Blank=skip} if it is a stray row", ambiguousBlank.row)
	}
	if skippedBlank.isInData(f.sheet) && f.options.Blank == "" {
		f.notef("Empty rows, from row %d, are skipped; they neither count as missing nor start a sequence.", skippedBlank.row)
	}
	if singleCell.isInData(f.sheet) {
		f.notef("Row %d has only one cell; the others count as missing.", singleCell.row)
	}
	return nil
}
