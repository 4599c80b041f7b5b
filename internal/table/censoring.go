package table

import (
	"bytes"
	"slices"

	"github.com/hmmc-dev/hmmc/model"
)

// censoringOperators lists each operator before any that is a prefix of it.
var censoringOperators = []struct {
	text      string
	censoring model.Censoring
}{{"<=", model.AtMost}, {">=", model.AtLeast}, {"≤", model.AtMost}, {"≥", model.AtLeast}, {"<", model.Below}, {">", model.Above}}

// cutCensoring splits a cell such as "< 5" into its threshold and its operator. Any other cell is returned unchanged, as Exact.
func cutCensoring(cell []byte) (threshold []byte, censoring model.Censoring) {
	if len(cell) < 2 || isDigit(cell[0]) {
		return cell, model.Exact
	}
	for _, operator := range censoringOperators {
		if rest, found := bytes.CutPrefix(cell, []byte(operator.text)); found && isNumber(trimPadding(rest)) {
			return trimPadding(rest), operator.censoring
		}
	}
	return cell, model.Exact
}

func isCensoredCell(cell string) bool {
	_, censoring := cutCensoring([]byte(cell))
	return censoring != model.Exact
}

// isCensoredColumn reports whether column j of records has a number, and no string other than a bound.
func isCensoredColumn(records []record, j int) bool {
	return slices.ContainsFunc(records, func(r record) bool { return r.getType(j) == numberCell }) &&
		!slices.ContainsFunc(records, func(r record) bool { return r.getType(j) == stringCell && !isCensoredCell(r.cells[j]) })
}

// setCensoring records the censoring of step t. A column with only exact values keeps a nil Censoring.
func setCensoring(column *model.Column, t int, censoring model.Censoring) {
	if censoring == model.Exact {
		return
	}
	if column.Censoring == nil {
		column.Censoring = make([]model.Censoring, len(column.Values))
	}
	column.Censoring[t] = censoring
}
