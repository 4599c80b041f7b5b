package table

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// Cell is one cell of Records. Its zero value is an empty cell.
type Cell struct {
	// Text is not escaped.
	Text string
	// IsText distinguishes text from a number or a bound such as <5.
	IsText bool
}

// Records is a destination in which a [Writer] stores typed cells in place of CSV. The first row becomes Header.
type Records struct {
	Header []string
	Rows   [][]Cell
}

// Write fails: only a [Writer] can add to Records.
func (r *Records) Write([]byte) (int, error) {
	return 0, errors.New("table.Records accepts only the rows of a table.Writer")
}

// addRow adds line, a CSV row without quotes, whose cells at the keys of texts are replaced by those.
func (r *Records) addRow(line []byte, texts map[int]string) {
	row := numeric.Map(bytes.Split(line, []byte(",")), func(cell []byte) Cell { return Cell{Text: string(cell)} })
	for j, text := range texts {
		row[j] = Cell{text, true}
	}
	if r.Header == nil {
		r.Header = numeric.Map(row, func(cell Cell) string { return cell.Text })
	} else {
		r.Rows = append(r.Rows, row)
	}
}

// ConcatenateRecords returns the rows of parts under the union of their headers, preceded by the column key, which holds
// labels[i] for parts[i]. A column of a part that is itself named key gets the suffix "_observed".
func ConcatenateRecords(key string, labels []string, parts []*Records) *Records {
	var header []string
	for _, part := range parts {
		position := 0
		for _, name := range part.Header {
			if i := slices.Index(header, name); i >= 0 {
				position = i
			} else {
				header = slices.Insert(header, position, name)
			}
			position++
		}
	}
	all := &Records{Header: append([]string{key}, header...)}
	if i := slices.Index(header, key); i >= 0 {
		all.Header[i+1] += "_observed"
	}
	for i, part := range parts {
		indices := numeric.Map(part.Header, func(name string) int { return 1 + slices.Index(header, name) })
		for _, cells := range part.Rows {
			row := make([]Cell, len(all.Header))
			row[0] = Cell{labels[i], true}
			for j, cell := range cells {
				row[indices[j]] = cell
			}
			all.Rows = append(all.Rows, row)
		}
	}
	return all
}

// WriteCSV writes the header and the rows as a [Writer] would have.
func (r *Records) WriteCSV(w io.Writer) error {
	out := NewWriter(w)
	out.WriteText(r.Header...)
	_ = out.EndRow() // Flush returns any failure
	for _, row := range r.Rows {
		for _, cell := range row {
			if cell.IsText {
				out.WriteText(cell.Text)
			} else {
				out.beginCell()
				out.buffer = append(out.buffer, cell.Text...)
			}
		}
		_ = out.EndRow()
	}
	return out.Flush()
}

// MarshalJSON returns a list with an object for each row. An empty cell is null, and a bound such as <5 is a string.
func (r *Records) MarshalJSON() ([]byte, error) {
	quote := func(text string) []byte {
		quoted, _ := json.Marshal(text) // a string cannot fail
		return quoted
	}
	keys, text := numeric.Map(r.Header, quote), []byte("[")
	for _, row := range r.Rows {
		text = append(text, '{')
		for j, cell := range row {
			value := []byte(cell.Text)
			if cell.Text == "" {
				value = []byte("null")
			} else if cell.IsText || !json.Valid(value) {
				value = quote(cell.Text)
			}
			text = append(append(append(append(text, keys[j]...), ':'), value...), ',')
		}
		text = append(bytes.TrimSuffix(text, []byte(",")), "},"...)
	}
	return append(bytes.TrimSuffix(text, []byte(",")), ']'), nil
}
