package table

import (
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/hmmc-dev/hmmc/model"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// escapeFormula prefixes an apostrophe to text that a spreadsheet would evaluate as a formula. Text that starts with an
// apostrophe also gets one, so the mapping is injective.
func escapeFormula(text string) string {
	text = EscapeControls(text)
	if start := strings.TrimSpace(text); start != "" && strings.IndexByte("=+-@'", start[0]) >= 0 {
		if _, number := parseNumber([]byte(text), '.'); !number {
			return "'" + text
		}
	}
	return text
}

// Writer writes CSV cell by cell, without allocating. After a write error it discards output, and EndRow and Flush
// return that error.
type Writer struct {
	destination io.Writer
	buffer      []byte
	err         error
	cellCount   int    // in the current row
	rowOffset   int    // offset of the current row in buffer
	label       []byte // scratch

	records *Records       // the destination, if it is one
	texts   map[int]string // the text cells of the current row of records, by index
}

const writerBufferBytes = 64 << 10

// NewWriter returns a Writer that buffers what it writes to w. If w is a [Records], it stores the cells there.
func NewWriter(w io.Writer) *Writer {
	if records, ok := w.(*Records); ok {
		return &Writer{records: records, texts: map[int]string{}}
	}
	return &Writer{destination: w}
}

func (w *Writer) beginCell() {
	if w.cellCount++; w.cellCount > 1 {
		w.buffer = append(w.buffer, ',')
	}
}

// WriteText writes one cell for each text, with formulas and control characters escaped.
func (w *Writer) WriteText(texts ...string) {
	for _, text := range texts {
		if w.beginCell(); w.records != nil {
			w.texts[w.cellCount-1] = text
			continue
		}
		if isPlain(text) {
			w.buffer = append(w.buffer, text...)
			continue
		}
		// A semicolon is quoted too: it is the delimiter of many spreadsheets.
		if text = escapeFormula(text); strings.ContainsAny(text, `",;`) || strings.TrimSpace(text) != text {
			w.buffer = append(append(append(w.buffer, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
		} else {
			w.buffer = append(w.buffer, text...)
		}
	}
}

// isPlain is a fast, conservative test for text that needs no escaping or quoting.
func isPlain[T string | []byte](text T) bool {
	for i := range len(text) {
		b := text[i]
		if inner := i > 0 && i < len(text)-1; !isDigit(b) && !isLetter(b) && (!inner || strings.IndexByte("-:/ ._+", b) < 0) {
			return false
		}
	}
	return true
}

// WriteInt writes an integer.
func (w *Writer) WriteInt(n int) {
	w.beginCell()
	w.buffer = strconv.AppendInt(w.buffer, int64(n), 10)
}

// WriteFloat writes the fewest digits that read back as x. NaN and infinity leave the cell empty.
func (w *Writer) WriteFloat(x float64) { w.WriteRounded(x, -1) }

// WriteRounded writes x with digits significant digits. An integer is written in full.
func (w *Writer) WriteRounded(x float64, digits int) {
	w.beginCell()
	w.appendNumber(x, digits)
}

func (w *Writer) appendNumber(x float64, digits int) {
	switch isInteger := int64(x); {
	case !numeric.IsFinite(x):
	case float64(isInteger) == x && math.Abs(x) < 1<<62:
		w.buffer = strconv.AppendInt(w.buffer, isInteger, 10)
	default:
		w.buffer = strconv.AppendFloat(w.buffer, x, 'g', digits, 64)
	}
}

// WriteTime writes at in the layout of axis.
func (w *Writer) WriteTime(axis model.TimeAxis, at float64) {
	w.label = axis.AppendTime(w.label[:0], at)
	if axis.Layout != "" && (w.records != nil || !isPlain(w.label)) {
		w.WriteText(string(w.label))
		return
	}
	w.beginCell()
	w.buffer = append(w.buffer, w.label...)
}

// WriteValue writes step t of column: a number, a bound such as <5, a level, or an empty cell if it is missing.
func (w *Writer) WriteValue(column model.Column, t int) {
	if v := column.Values[t]; column.Levels != nil && !math.IsNaN(v) {
		w.WriteText(column.Levels[int(v)])
	} else {
		w.beginCell()
		w.buffer = append(w.buffer, column.CensoringAt(t).String()...)
		w.appendNumber(v, -1)
	}
}

// FormatValue returns the cell that [Writer.WriteValue] writes, without escaping.
func FormatValue(column model.Column, t int) string {
	var records Records
	w := NewWriter(&records)
	w.WriteValue(column, t)
	_ = w.EndRow() // Records cannot fail
	return records.Header[0]
}

// EndRow ends the row.
func (w *Writer) EndRow() error {
	if w.records != nil {
		w.records.addRow(w.buffer, w.texts)
		w.buffer, w.cellCount = w.buffer[:0], 0
		clear(w.texts)
		return nil
	}
	if w.cellCount == 1 && len(w.buffer) == w.rowOffset {
		w.buffer = append(w.buffer, `""`...) // readers skip an empty line
	}
	w.buffer = append(w.buffer, '\n')
	w.cellCount, w.rowOffset = 0, len(w.buffer)
	if len(w.buffer) >= writerBufferBytes {
		return w.Flush()
	}
	return w.err
}

// Flush writes what is buffered.
func (w *Writer) Flush() error {
	if w.err == nil && len(w.buffer) > 0 && w.records == nil {
		_, w.err = w.destination.Write(w.buffer)
	}
	w.buffer, w.rowOffset = w.buffer[:0], 0
	return w.err
}

// WriteProbabilities writes one cell for each probability, with at most decimals (1 to 15) decimal places. The largest
// absorbs the rounding error, so the cells sum to exactly 1.
func (w *Writer) WriteProbabilities(probabilities []float64, decimals int) {
	one, largest, total := uint64(1), 0, uint64(0)
	for range decimals {
		one *= 10
	}
	units := func(p float64) uint64 { return uint64(int64(p*float64(one) + 0.5)) }
	for i, p := range probabilities {
		if total += units(p); p > probabilities[largest] {
			largest = i
		}
	}
	for i, p := range probabilities {
		n := units(p)
		if i == largest {
			n += one - total
		}
		if w.beginCell(); n == 0 || n == one {
			w.buffer = append(w.buffer, byte('0'+min(n, 1)))
			continue
		}
		decimalCount := decimals
		for ; n%10 == 0; n /= 10 {
			decimalCount--
		}
		w.buffer = append(w.buffer, "0.000000000000000"[:2+decimalCount]...)
		for at := len(w.buffer) - 1; n > 0; at, n = at-1, n/10 {
			w.buffer[at] = byte('0' + n%10)
		}
	}
}
