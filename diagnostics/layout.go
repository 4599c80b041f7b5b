package diagnostics

import (
	"fmt"
	"slices"
)

// Column specifies the parameter and the state indices of a column of draws.
type Column struct {
	// Parameter is the same for columns that differ only in their states, and for no others.
	Parameter string
	// States holds zero-based indices: one for lambda[k], two for A[i,j], none for a column invariant to relabelling.
	States []int
}

// Layout maps a permutation of the states to a permutation of the columns of a draw.
type Layout struct {
	columns    []Column
	stateCount int
	// parameterColumns[c] lists the columns of c's parameter by state indices, in row-major order; -1 marks a missing one.
	parameterColumns [][]int
}

// NewLayout indexes the columns of a model with stateCount states.
func NewLayout(columns []Column, stateCount int) (*Layout, error) {
	type shape struct {
		parameter string
		indices   int
	}
	l := &Layout{columns: columns, stateCount: stateCount, parameterColumns: make([][]int, len(columns))}
	columnsByParameter, identity := map[shape][]int{}, IdentityPermutation(stateCount)
	for c, column := range columns {
		size := 1
		for _, state := range column.States {
			if state < 0 || state >= stateCount {
				return nil, fmt.Errorf("%s has a column for state %d, but the states are 1 to %d", column.Parameter, state+1, stateCount)
			}
			size *= stateCount
		}
		key := shape{column.Parameter, len(column.States)}
		if columnsByParameter[key] == nil || len(column.States) == 0 {
			columnsByParameter[key] = slices.Repeat([]int{-1}, size)
		}
		l.parameterColumns[c] = columnsByParameter[key]
		entry := l.findEntry(c, identity)
		if *entry >= 0 {
			return nil, fmt.Errorf("%s has two columns for the same states", column.Parameter)
		}
		*entry = c
	}
	return l, nil
}

func (l *Layout) findEntry(column int, p Permutation) *int {
	index := 0
	for _, state := range l.columns[column].States {
		index = index*l.stateCount + p[state]
	}
	return &l.parameterColumns[column][index]
}

// SourceIndices returns the source index of each column under p: relabelled[c] = raw[sources[c]]. It reuses dst if
// its capacity suffices, and returns an error if p requires a missing column.
func (l *Layout) SourceIndices(dst []int, p Permutation) ([]int, error) {
	dst = resize(dst, len(l.columns))
	for c := range dst {
		if dst[c] = *l.findEntry(c, p); dst[c] < 0 {
			return nil, fmt.Errorf("%s cannot be relabelled: it lacks a column for some of the states", l.columns[c].Parameter)
		}
	}
	return dst, nil
}
