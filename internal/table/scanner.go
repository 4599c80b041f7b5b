package table

import (
	"bytes"
	"fmt"
	"io"
	"slices"
)

// scanner splits text into rows and cells without allocating. It accepts LF, CRLF and CR, trims padding, and preserves a
// quote inside an unquoted cell.
type scanner struct {
	reader        io.Reader // nil after the end of the input
	buffer        []byte
	offset        int
	delimiter     byte // a space stands for any run of spaces
	err           error
	hasDittoMarks bool // a cell that is one quote character is literal text

	// The current row, valid until the next call of scan.
	row      int // 1-based, as in a spreadsheet
	cells    [][]byte
	line     []byte
	unquoted []byte // scratch
}

// scanRow advances to the next row. It returns false at the end of the input or, with s.err set, on an error.
func (s *scanner) scanRow() bool {
	for s.err == nil && (s.offset < len(s.buffer) || s.reader != nil) {
		if size := s.splitRow(s.buffer[s.offset:]); size > 0 {
			s.line = s.buffer[s.offset : s.offset+size]
			s.offset += size
			s.row++
			return true
		}
		switch {
		case s.err != nil:
		case len(s.buffer)-s.offset > MaxRowBytes:
			s.err = fmt.Errorf("row %d is longer than the limit of %d MiB, or has a quote that is never closed", s.row+1, MaxRowBytes>>20)
		default:
			s.fillBuffer()
		}
	}
	return false
}

// skipTo advances to row, or to the end of the input.
func (s *scanner) skipTo(row int) {
	for s.row < row {
		if !s.scanRow() {
			return
		}
	}
}

// fillBuffer discards the consumed bytes and reads at least as many as remain.
func (s *scanner) fillBuffer() {
	storedColumns := copy(s.buffer, s.buffer[s.offset:])
	s.buffer, s.offset = slices.Grow(s.buffer[:storedColumns], max(storedColumns, 32<<10)), 0
	for len(s.buffer) < cap(s.buffer) && s.reader != nil {
		n, err := s.reader.Read(s.buffer[len(s.buffer):cap(s.buffer)])
		if s.buffer = s.buffer[:len(s.buffer)+n]; err != nil {
			if s.reader = nil; err != io.EOF {
				s.err = err
			}
		}
	}
}

// peekLines returns up to lineCount complete lines without consuming them.
func (s *scanner) peekLines(lineCount int) []byte {
	for {
		text, end, seen := s.buffer[s.offset:], 0, 0
		for ; seen < lineCount; seen++ {
			i := bytes.IndexAny(text[end:], "\r\n")
			if i < 0 {
				break
			}
			end += i + 1
			for end < len(text) && (text[end] == '\r' || text[end] == '\n') {
				end++
			}
		}
		if seen < lineCount && s.reader == nil {
			return text
		}
		if seen == lineCount || len(text) > MaxRowBytes {
			return text[:end]
		}
		s.fillBuffer()
	}
}

// splitRow parses the first row of text and returns its length in bytes, or 0 if it is incomplete.
func (s *scanner) splitRow(text []byte) int {
	cells, delimiter, more := s.cells[:0], s.delimiter, s.reader != nil
	s.unquoted = s.unquoted[:0]
	for i := 0; ; i++ {
		for i < len(text) && text[i] == ' ' {
			i++
		}
		var cell []byte
		if i < len(text) && text[i] == '"' && (!s.hasDittoMarks || !s.isLoneQuote(text, i)) {
			if cell, i = s.parseQuotedCell(text, i); i == 0 {
				return 0
			}
		} else {
			begin := i
			i = findCellEnd(text, i, delimiter)
			cell = text[begin:i]
		}
		if n := len(cell); n > 0 && (cell[0]-'!' > '~'-'!' || cell[n-1]-'!' > '~'-'!') {
			cell = trimPadding(cell)
		}
		if cells = append(cells, cell); len(cells) > MaxColumns {
			s.err = fmt.Errorf("row %d has more than the limit of %s", s.row+1, formatCount(MaxColumns, "column"))
			return 0
		}
		if i < len(text) && text[i] == delimiter {
			continue
		}
		s.cells = cells
		switch {
		case i < len(text) && text[i] == '\n':
			return i + 1
		case i+1 >= len(text) && more:
			return 0
		case i+1 < len(text) && text[i+1] == '\n':
			return i + 2
		}
		return min(i+1, len(text))
	}
}

func trimPadding(cell []byte) []byte {
	return bytes.Trim(cell, " \t\r\n\x00\x1a\u00a0\u200b\u202f\u3000\ufeff")
}

func findCellEnd(text []byte, i int, delimiter byte) int {
	for ; i < len(text); i++ {
		if b := text[i]; b == delimiter || b == '\n' || b == '\r' {
			break
		}
	}
	return i
}

// parseQuotedCell parses the cell whose opening quote is text[open]. end is 0 if the cell is incomplete.
func (s *scanner) parseQuotedCell(text []byte, open int) (cell []byte, end int) {
	begin := len(s.unquoted)
	for i := open + 1; ; {
		n := bytes.IndexByte(text[i:], '"')
		if n < 0 {
			if s.reader != nil {
				return nil, 0
			}
			break
		}
		s.unquoted = append(s.unquoted, text[i:i+n]...)
		if i += n + 1; i < len(text) && text[i] == '"' {
			s.unquoted = append(s.unquoted, '"')
			i++
			continue
		}
		end = findCellEnd(text, i, s.delimiter)
		if s.isLoneQuote(text, open) && s.isLoneQuote(text, i-1) && bytes.ContainsAny(text[open:i], "\r\n") {
			if s.reader != nil && !bytes.ContainsAny(text[i:], "\r\n") {
				return nil, 0
			}
			// Two lone quotes on lines with equal cell counts are ditto marks, not one cell.
			if n := s.countDelimiters(text, open); n > 0 && n == s.countDelimiters(text, i-1) {
				s.hasDittoMarks, s.unquoted = true, s.unquoted[:begin]
				return text[open : open+1], open + 1
			}
		}
		// Text after the closing quote is kept, unless the cell spans lines, which indicates an unmatched quote.
		if len(bytes.TrimSpace(text[i:end])) > 0 && bytes.ContainsAny(text[open:i], "\r\n") {
			break
		}
		s.unquoted = append(s.unquoted, text[i:end]...)
		return s.unquoted[begin:], end
	}
	s.err = fmt.Errorf("row %d has a quote that is never closed; close it or remove it", s.row+1)
	return nil, 0
}

// isLoneQuote reports whether the quote at text[index] is an entire cell.
func (s *scanner) isLoneQuote(text []byte, index int) bool {
	isBoundary := func(i int) bool { return i < 0 || i == len(text) || findCellEnd(text[:i+1], i, s.delimiter) == i }
	return isBoundary(index+1) && isBoundary(index-1)
}

// countDelimiters counts the delimiters, quoted or not, on the line that contains text[index].
func (s *scanner) countDelimiters(text []byte, index int) int {
	return bytes.Count(text[bytes.LastIndexAny(text[:index], "\r\n")+1:findCellEnd(text, index, '\n')], []byte{s.delimiter})
}

// countTrimmedCells returns the number of cells, excluding trailing empty ones.
func countTrimmedCells[T string | []byte](cells []T) int {
	n := len(cells)
	for n > 0 && len(cells[n-1]) == 0 {
		n--
	}
	return n
}

func isDigit(b byte) bool  { return b-'0' <= 9 }
func isLetter(b byte) bool { return (b|0x20)-'a' <= 'z'-'a' }
