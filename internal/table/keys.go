package table

import (
	"slices"
	"strings"
)

// joinKeys adds a column of labels for each key of several columns, and makes it f.sequence or f.by.
func (f *inputFile) joinKeys() (err error) {
	keyColumns := slices.Concat(f.sequenceKey, f.byKey)
	f.identifiers = slices.DeleteFunc(f.identifiers, func(j int) bool { return slices.Contains(keyColumns, j) })
	if len(f.sequenceKey) > 1 {
		f.sequence, err = f.addLabelColumn(f.sequenceKey)
	}
	if len(f.byKey) > 1 && err == nil {
		f.by, err = f.addLabelColumn(f.byKey)
	}
	return err
}

// addLabelColumn appends a column that joins the cells of key with "/", and returns its index.
// A slash or a backslash within a cell gets a backslash, so distinct keys have distinct labels.
func (s *sheet) addLabelColumn(key []int) (int, error) {
	labels, cursors := new(cellStore), s.newCursors(key)
	var label []byte
	for i := range s.rowCount {
		label = label[:0]
		for k, j := range key {
			cell := cursors[k].readCell()
			if len(cell) == 0 {
				return 0, s.cellErrorf(i, j, "a cell of the key is empty; fill it in or remove the row%s", s.suggestSkipLast(i))
			}
			for _, b := range cell {
				if b == '/' || b == '\\' {
					label = append(label, '\\')
				}
				label = append(label, b)
			}
			label = append(label, '/')
		}
		labels.appendCell(label[:len(label)-1])
	}
	s.columns, s.names = append(s.columns, labels), append(slices.Clip(s.names), strings.Join(s.getNames(key), ","))
	return len(s.columns) - 1, nil
}
