package table

import (
	"encoding/binary"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"sort"

	"github.com/hmmc-dev/hmmc/message"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// cellStore stores the text of one column with front coding: each cell is the length of the prefix that it shares with the
// previous cell, then its suffix. A count, an identifier or a timestamp takes about three bytes.
type cellStore struct {
	fullChunks       [][]byte
	openChunk        []byte
	previousCell     []byte
	cellCount        int
	firstChangeIndex int // index of the first cell that differs from its predecessor, or 0
}

const chunkBytes = 256 << 10

// appendCell appends cell and returns its encoded size in bytes.
func (c *cellStore) appendCell(cell []byte) int {
	shared, maxShared := 0, min(len(cell), len(c.previousCell), 255)
	for shared < maxShared && cell[shared] == c.previousCell[shared] {
		shared++
	}
	if c.firstChangeIndex == 0 && string(cell) != string(c.previousCell) {
		c.firstChangeIndex = c.cellCount
	}
	c.cellCount++
	rest := cell[shared:]
	if len(c.openChunk)+len(rest) > chunkBytes-8 && len(c.openChunk) > 0 {
		c.fullChunks, c.openChunk = append(c.fullChunks, c.openChunk), make([]byte, 0, max(chunkBytes, len(rest)+8))
	}
	open, last := binary.AppendUvarint(append(c.openChunk, byte(shared)), uint64(len(rest))), c.previousCell[:shared]
	if len(rest) == 1 { // fast path that avoids two memmove calls
		c.openChunk, c.previousCell = append(open, rest[0]), append(last, rest[0])
	} else {
		c.openChunk, c.previousCell = append(open, rest...), append(last, rest...)
	}
	return len(rest) + 2
}

// cursor decodes cells sequentially.
type cursor struct {
	chunk    []byte
	chunks   [][]byte
	cell     []byte
	isRepeat bool // cell is known to equal the previous cell
}

func (c *cellStore) newCursor() cursor {
	return cursor{chunks: append(slices.Clip(c.fullChunks), c.openChunk)}
}

// readCell returns the next cell, which is valid until the next call.
func (c *cursor) readCell() []byte {
	if len(c.chunk) == 0 {
		c.chunk, c.chunks = c.chunks[0], c.chunks[1:]
	}
	shared, size, begin := int(c.chunk[0]), int(c.chunk[1]), 2
	if size >= 0x80 {
		long, n := binary.Uvarint(c.chunk[1:])
		size, begin = int(long), 1+n
	}
	c.isRepeat = size == 0 && shared == len(c.cell) && shared > 0
	if size == 1 {
		c.cell = append(c.cell[:shared], c.chunk[begin])
	} else {
		c.cell = append(c.cell[:shared], c.chunk[begin:begin+size]...)
	}
	c.chunk = c.chunk[begin+size:]
	return c.cell
}

// sheet holds the data rows of a file, or of one group.
type sheet struct {
	source   string
	names    []string
	columns  []*cellStore // nil for an unused column
	rowCount int          // rows
	anchors  []rowAnchor
	lastRow  int
}

// rowAnchor maps a row index to its row number in the file. Numbers are consecutive until the next rowAnchor.
type rowAnchor struct{ index, row int32 }

// newEmptyCopy returns a sheet with no rows, which stores the given columns.
func (s *sheet) newEmptyCopy(columns []int) *sheet {
	result := &sheet{source: s.source, names: s.names, columns: make([]*cellStore, len(s.names))}
	for _, j := range columns {
		result.columns[j] = new(cellStore)
	}
	return result
}

// addRow records the file row number of a row whose cells have been added.
func (s *sheet) addRow(row int) {
	if s.rowCount == 0 || row != s.lastRow+1 {
		s.anchors = append(s.anchors, rowAnchor{int32(s.rowCount), int32(row)})
	}
	s.rowCount++
	s.lastRow = row
}

// getRowNumber returns the file row number of row index i.
func (s *sheet) getRowNumber(i int) int {
	j := s.anchors[sort.Search(len(s.anchors), func(k int) bool { return int(s.anchors[k].index) > i })-1]
	return int(j.row) + i - int(j.index)
}

// iterateRows yields each row index with its row number in the file.
func (s *sheet) iterateRows(yield func(i, row int) bool) {
	jumps, row := s.anchors, 0
	for i := range s.rowCount {
		if row++; len(jumps) > 0 && int(jumps[0].index) == i {
			row, jumps = int(jumps[0].row), jumps[1:]
		}
		if !yield(i, row) {
			return
		}
	}
}

// iterateCells yields the row index and the text of the first cells of column j, at most maxCount.
func (s *sheet) iterateCells(j, maxCount int) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		c := s.columns[j].newCursor()
		for i := range min(s.rowCount, maxCount) {
			if !yield(i, c.readCell()) {
				return
			}
		}
	}
}

func (s *sheet) newCursors(columns []int) []cursor {
	return numeric.Map(columns, func(j int) cursor { return s.columns[j].newCursor() })
}

func (s *sheet) hasDistinctCells(j int) bool {
	return 0 < s.columns[j].firstChangeIndex && s.columns[j].firstChangeIndex < s.rowCount
}

func (s *sheet) getFirstCell(j int) []byte {
	c := s.columns[j].newCursor()
	return c.readCell()
}

// retainColumns releases the text of all other columns. Above 16 MiB it returns the memory to the operating system immediately,
// to limit the peak while the value arrays are allocated.
func (s *sheet) retainColumns(columns []int) {
	dropped := 0
	for j, c := range s.columns {
		if c != nil && !slices.Contains(columns, j) {
			s.columns[j], dropped = nil, dropped+len(c.fullChunks)*chunkBytes
		}
	}
	if dropped > 16<<20 {
		debug.FreeOSMemory()
	}
}

func (s *sheet) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", s.source, message.Errorf(format, args...))
}

// cellErrorf returns an error that names the row at index i and column j.
func (s *sheet) cellErrorf(i, j int, format string, args ...any) error {
	return fmt.Errorf("%s row %d, column %s: %w", s.source, s.getRowNumber(i), quoteText(s.names[j]), message.Errorf(format, args...))
}

// suggestSkipLast suggests Options.SkipLast if row index i is among the last three.
func (s *sheet) suggestSkipLast(i int) message.Text {
	if below := s.rowCount - i; below <= 3 && below <= i {
		return message.Format("; if the data end above this row, use {Options.SkipLast=%d}", below)
	}
	return nil
}
