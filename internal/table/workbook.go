package table

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/hmmc-dev/hmmc/message"
)

var errLargeWorkbook = fmt.Errorf("the decompressed workbook exceeds the limit of %d MiB; save the sheet as CSV", MaxWorkbookBytes>>20)

// openWorkbook converts one worksheet to CSV, preserving row numbers, with dates in ISO 8601.
func openWorkbook(ctx context.Context, r io.Reader, sheet string) (input, error) {
	compressed, err := io.ReadAll(io.LimitReader(r, MaxWorkbookBytes+1))
	if err != nil {
		return input{}, err
	}
	if len(compressed) > MaxWorkbookBytes {
		return input{}, errLargeWorkbook
	}
	// With equal limits, excelize writes no temporary file.
	archive, err := excelize.OpenReader(bytes.NewReader(compressed), excelize.Options{UnzipSizeLimit: MaxWorkbookBytes, UnzipXMLSizeLimit: MaxWorkbookBytes})
	if err != nil && strings.Contains(err.Error(), "unzip size exceeds") {
		return input{}, errLargeWorkbook
	}
	if err != nil || archive.SheetCount == 0 {
		return input{}, errors.New("this is a zip file but no readable .xlsx workbook; extract it, or save it as .xlsx or CSV")
	}
	defer archive.Close()
	book, err := newWorkbook(archive)
	if err != nil {
		return input{}, fmt.Errorf("the workbook is corrupt (%s); export it again", EscapeControls(err.Error()))
	}
	chosen, err := selectSheet(ctx, book, sheet)
	if err != nil {
		return input{}, err
	}
	s := input{workbook: true}
	if sheet == "" && book.SheetCount > 1 {
		s.notef("Read the sheet %s; {Options.Sheet} selects another.", quoteText(chosen))
	}
	s.text, s.numericStrings, err = convertSheet(ctx, book, chosen)
	return s, err
}

// selectSheet returns requestedName, or else the only visible sheet that has numbers, or the only non-empty one.
func selectSheet(ctx context.Context, book *workbook, requestedName string) (string, error) {
	sheets := book.GetSheetList()
	if requestedName != "" {
		if i := slices.IndexFunc(sheets, func(s string) bool { return strings.EqualFold(s, requestedName) }); i >= 0 {
			return sheets[i], nil
		}
		return "", message.Errorf("no sheet %s; {Options.Sheet} takes one of %s", quoteText(requestedName), quoteAll(sheets))
	}
	var filled, numeric []string
	for _, sheet := range sheets {
		if visible, _ := book.GetSheetVisible(sheet); !visible {
			continue
		}
		rowCount, hasNumber := 0, false
		err := book.visitRows(ctx, sheet, func(_ int, cells []sheetCell) bool {
			rowCount++
			hasNumber = slices.ContainsFunc(cells, func(c sheetCell) bool { return isNumber([]byte(c.text)) || c.text == uncachedFormula })
			return !hasNumber && rowCount < sampleRowCount
		})
		if err != nil {
			return "", err
		}
		if rowCount > 0 {
			filled = append(filled, sheet)
		}
		if hasNumber {
			numeric = append(numeric, sheet)
		}
	}
	switch {
	case len(numeric) == 1:
		return numeric[0], nil
	case len(filled) == 1:
		return filled[0], nil
	case len(filled) == 0:
		return "", errors.New("the workbook is empty")
	}
	return "", message.Errorf("the workbook has the sheets %s; choose one with {Options.Sheet}", quoteAll(filled))
}

// convertSheet returns a sheet as CSV, and the value of input.numericStrings.
func convertSheet(ctx context.Context, book *workbook, sheet string) (io.Reader, map[int]bool, error) {
	var text bytes.Buffer
	out, numericStrings := csv.NewWriter(&text), map[int]bool{}
	cellCount, rowCount := 0, 0
	err := book.visitRows(ctx, sheet, func(row int, cells []sheetCell) bool {
		for rowCount++; rowCount < row; rowCount++ {
			_ = out.Write([]string{"", ""}) // an empty row may be a missing observation; a bytes.Buffer does not fail
		}
		fields := make([]string, len(cells))
		for j, cell := range cells {
			if fields[j] = cell.text; cell.isString && strings.ContainsAny(cell.text, ".,") && isNumber(trimPadding([]byte(cell.text))) {
				numericStrings[j] = true
			}
		}
		cellCount += len(cells)
		return out.Write(fields) == nil && text.Len() <= MaxWorkbookBytes && cellCount <= MaxValues
	})
	if out.Flush(); text.Len() > MaxWorkbookBytes || cellCount > MaxValues {
		return nil, nil, errLargeWorkbook
	}
	return &text, numericStrings, err
}
