package table

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
	"github.com/xuri/nfp"

	"github.com/hmmc-dev/hmmc/internal/timeaxis"
)

// uncachedFormula is the text of a formula cell with no stored value.
const uncachedFormula = "#UNCACHED!"

// workbook decodes worksheet XML. The row iterator of excelize discards XML errors
// and exposes neither the type nor the style of a cell.
type workbook struct {
	*excelize.File
	sheetParts    map[string]string // part name by sheet name
	sharedStrings []richText
	dateStyles    map[int]bool // by style index
	from1904      bool
}

type richText struct {
	Text string   `xml:"t"`
	Runs []string `xml:"r>t"`
}

func (r richText) String() string {
	return strings.ReplaceAll(r.Text+strings.Join(r.Runs, ""), "_x000D_", "")
}

type worksheetCell struct {
	Reference string    `xml:"r,attr"`
	Type      string    `xml:"t,attr"`
	Style     int       `xml:"s,attr"`
	Formula   *string   `xml:"f"`
	Value     *string   `xml:"v"`
	Inline    *richText `xml:"is"`
}

// sheetCell is a decoded cell. isString distinguishes the string "1.021" from the number.
type sheetCell struct {
	text     string
	isString bool
}

func newWorkbook(file *excelize.File) (*workbook, error) {
	book := &workbook{File: file, sheetParts: map[string]string{}, dateStyles: findDateStyles(file)}
	book.from1904 = file.WorkBook.WorkbookPr != nil && file.WorkBook.WorkbookPr.Date1904
	relationships, err := book.readRelationships("")
	if err != nil {
		return nil, err
	}
	if relationships, err = book.readRelationships(relationships["officeDocument"]); err != nil {
		return nil, err
	}
	for _, sheet := range file.WorkBook.Sheets.Sheet {
		book.sheetParts[sheet.Name] = relationships[sheet.ID]
	}
	var table struct {
		Items []richText `xml:"si"`
	}
	// excelize stores the part under this name, whatever its letter case in the archive.
	if _, ok := file.Pkg.Load("xl/sharedStrings.xml"); ok {
		err = book.newDecoder("xl/sharedStrings.xml").Decode(&table)
	}
	book.sharedStrings = table.Items
	return book, err
}

func (b *workbook) newDecoder(part string) *xml.Decoder {
	stored, _ := b.Pkg.Load(part)
	content, _ := stored.([]byte)
	decoder := xml.NewDecoder(bytes.NewReader(content))
	decoder.CharsetReader = b.CharsetReader
	return decoder
}

// readRelationships returns the parts that part refers to, keyed by relationship ID and by type.
func (b *workbook) readRelationships(part string) (map[string]string, error) {
	var list struct {
		Relationship []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:",attr"`
			Target string `xml:",attr"`
		}
	}
	directory, name := path.Split(part)
	err := b.newDecoder(directory + "_rels/" + name + ".rels").Decode(&list)
	targets := map[string]string{}
	for _, r := range list.Relationship {
		target, absolute := strings.CutPrefix(strings.ReplaceAll(r.Target, `\`, "/"), "/")
		if !absolute {
			target = path.Join(directory, target)
		}
		targets[r.ID], targets[path.Base(r.Type)] = target, target
	}
	return targets, err
}

// findDateStyles returns the indices of the cell styles whose number format is a date or a time.
func findDateStyles(file *excelize.File) map[int]bool {
	formats, styles := map[int]bool{}, map[int]bool{}
	if file.Styles == nil || file.Styles.CellXfs == nil {
		return styles
	}
	for _, builtIn := range [][2]int{{14, 22}, {27, 36}, {45, 47}, {50, 58}, {71, 81}} {
		for id := builtIn[0]; id <= builtIn[1]; id++ {
			formats[id] = true
		}
	}
	if file.Styles.NumFmts != nil {
		for _, format := range file.Styles.NumFmts.NumFmt {
			formats[format.NumFmtID] = isDateFormat(format.FormatCode)
		}
	}
	for index, style := range file.Styles.CellXfs.Xf {
		styles[index] = style.NumFmtID != nil && formats[*style.NumFmtID]
	}
	return styles
}

// isDateFormat reports whether the first placeholder of a number format is a date or time field.
func isDateFormat(code string) bool {
	parser := nfp.NumberFormatParser()
	for _, section := range parser.Parse(code) {
		for _, token := range section.Items {
			switch token.TType {
			case nfp.TokenTypeDateTimes, nfp.TokenTypeElapsedDateTimes:
				return true
			case nfp.TokenTypeGeneral, nfp.TokenTypeZeroPlaceHolder, nfp.TokenTypeHashPlaceHolder, nfp.TokenTypeDigitalPlaceHolder:
				return false
			}
		}
	}
	return false
}

// visitRows calls visit for each non-empty row, with its 1-based number, until visit returns false.
func (b *workbook) visitRows(ctx context.Context, sheet string, visit func(row int, cells []sheetCell) bool) error {
	decoder, row := b.newDecoder(b.sheetParts[sheet]), 0
	for ctx.Err() == nil {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && decoder.InputOffset() > 0 {
			return nil
		}
		var cells []sheetCell
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == "row" {
			row, cells, err = b.decodeRow(decoder, start, row)
		}
		if err != nil {
			return fmt.Errorf("the sheet %s is corrupt after row %d (%s); export the workbook again", quoteText(sheet), row, EscapeControls(err.Error()))
		}
		if len(cells) > 0 && !visit(row, cells) {
			break
		}
	}
	return ctx.Err()
}

// decodeRow returns the number and the cells of the row that follows previousRow, or previousRow and an error.
func (b *workbook) decodeRow(decoder *xml.Decoder, start xml.StartElement, previousRow int) (row int, cells []sheetCell, err error) {
	var element struct {
		Number int             `xml:"r,attr"`
		Cells  []worksheetCell `xml:"c"`
	}
	if err := decoder.DecodeElement(&element, &start); err != nil {
		return previousRow, nil, err
	}
	if row = cmp.Or(element.Number, previousRow+1); row <= previousRow || row > excelize.TotalRows {
		return previousRow, nil, fmt.Errorf("the next row has number %d", row)
	}
	column := 0
	for _, c := range element.Cells {
		if column++; c.Reference != "" {
			if column, _, err = excelize.CellNameToCoordinates(c.Reference); err != nil || column <= len(cells) {
				return previousRow, nil, fmt.Errorf("cell reference %s is invalid or out of order", quoteText(c.Reference))
			}
		}
		cell, err := b.decodeCell(c)
		if err != nil {
			return previousRow, nil, err
		}
		if cell.text != "" {
			cells = slices.Grow(cells, column-len(cells))[:column]
			cells[column-1] = cell
		}
	}
	return row, cells, nil
}

func (b *workbook) decodeCell(c worksheetCell) (sheetCell, error) {
	value := *cmp.Or(c.Value, new(""))
	switch {
	case c.Inline != nil:
		return sheetCell{c.Inline.String(), true}, nil
	case c.Formula != nil && (c.Value == nil || value == "" && c.Type != "str"):
		return sheetCell{text: uncachedFormula}, nil
	case c.Type == "s" && value != "":
		index, err := strconv.Atoi(strings.TrimSpace(value))
		if err != nil || index < 0 || index >= len(b.sharedStrings) {
			return sheetCell{}, fmt.Errorf("shared string %s does not exist", quoteText(value))
		}
		return sheetCell{b.sharedStrings[index].String(), true}, nil
	case c.Type != "" && c.Type != "n":
		return sheetCell{value, true}, nil
	case b.dateStyles[c.Style]:
		if serial, err := strconv.ParseFloat(value, 64); err == nil {
			value = timeaxis.FormatSerialDate(serial, b.from1904)
		}
	}
	return sheetCell{text: value}, nil
}
