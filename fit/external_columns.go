package fit

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

// chainLayout is ExternalChains with the state indices of each column.
type chainLayout struct {
	ExternalChains
	states     int
	parameters []model.Parameter    // by column; sampler diagnostics have no Block
	roles      []diagnostics.Column // by column
	column     map[string]int       // by the parameter's name
	blocks     map[string][]int     // the columns of each

	// The columns that the pivot method matches: sets of one per state, and the matrix row by row.
	perState   [][]int
	transition []int
}

// newChainLayout determines which columns relabelling permutes, and by which indices.
func newChainLayout(chains ExternalChains) (*chainLayout, error) {
	if len(chains.Draws) == 0 || slices.ContainsFunc(chains.Draws, func(chain [][]float64) bool { return len(chain) == 0 }) {
		return nil, errors.New("a chain holds no draws")
	}
	if slices.ContainsFunc(slices.Concat(chains.Draws...), func(draw []float64) bool { return len(draw) != len(chains.Columns) }) {
		return nil, fmt.Errorf("every draw must have %d values, one per column", len(chains.Columns))
	}
	f := &chainLayout{ExternalChains: chains, column: map[string]int{}, blocks: map[string][]int{}, roles: make([]diagnostics.Column, len(chains.Columns))}
	var names []string
	for c, text := range f.Columns {
		p := parseColumn(text)
		if _, isDuplicate := f.column[p.Name]; isDuplicate {
			return nil, fmt.Errorf("the chains have two columns for %s", p.Name)
		}
		if p.Index != nil && f.blocks[p.Block] == nil {
			names = append(names, p.Block)
		}
		f.parameters, f.column[p.Name], f.blocks[p.Block] = append(f.parameters, p), c, append(f.blocks[p.Block], c)
	}
	f.applyDefaults(names)
	for _, name := range slices.Concat(f.PerState, f.Transition) {
		if !slices.Contains(names, name) {
			return nil, message.Errorf("the chains have no vector or matrix %q; choose {ExternalChains.PerState} and {ExternalChains.Transition} from %.300s", name, fmt.Sprintf("%q", names))
		}
	}
	if f.states = f.computeShape(f.PerState[0])[0]; f.states > model.MaxStates {
		return nil, message.Errorf("{ExternalChains.PerState=%s} would make %d states, and the limit is %d", f.PerState[0], f.states, model.MaxStates)
	}
	if err := f.assignTransition(); err != nil {
		return nil, err
	}
	for _, name := range f.PerState {
		if err := f.assignPerState(name); err != nil {
			return nil, err
		}
	}
	f.assignKnownBlocks(names)
	return f, f.checkFinite()
}

// parseColumn reads "A.1.2" as the parameter A[1,2].
func parseColumn(text string) model.Parameter {
	p, parts := model.Parameter{Name: text, Block: text, To: -1, Component: model.EmissionComponent}, strings.Split(text, ".")
	if strings.HasSuffix(text, "__") {
		p.Block = ""
	}
	var index []int
	for _, part := range parts[1:] {
		i, err := strconv.Atoi(part)
		if err != nil || i < 1 {
			return p
		}
		index = append(index, i)
	}
	if index != nil {
		p.Name, p.Block, p.Index = formatIndexedName(parts[0], index), parts[0], index
	}
	return p
}

func formatIndexedName(block string, index []int) string {
	return block + strings.ReplaceAll(fmt.Sprint(index), " ", ",")
}

// computeShape returns the maximum of each index of block, or {0} unless every combination has a column.
func (f *chainLayout) computeShape(block string) []int {
	var shape []int
	for _, c := range f.blocks[block] {
		index := f.parameters[c].Index
		if shape == nil {
			shape = make([]int, len(index))
		}
		if len(index) != len(shape) || index == nil {
			return []int{0}
		}
		for axis, i := range index {
			shape[axis] = max(shape[axis], i)
		}
	}
	size := 1.0
	for _, extent := range shape {
		size *= float64(extent)
	}
	if size != float64(len(f.blocks[block])) {
		return []int{0}
	}
	return shape
}

func (f *chainLayout) applyDefaults(names []string) {
	if f.IsHMMCOutput && f.PerState == nil {
		f.PerState = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return slices.Contains([]string{"pi", "A", "stationary", "dwell"}, name) || strings.HasPrefix(name, "eta_")
		})
	}
	if len(f.PerState) == 0 {
		f.PerState = []string{"lambda"}
	}
	if k := f.computeShape(f.PerState[0])[0]; f.Transition == nil && slices.Equal(f.computeShape("A"), []int{k, k}) {
		f.Transition = []string{"A"}
	}
}

// assignStateAxes marks the first axisCount indices of block as states.
func (f *chainLayout) assignStateAxes(block string, axisCount int, component model.Component) {
	for _, c := range f.blocks[block] {
		p := &f.parameters[c]
		f.roles[c] = diagnostics.Column{Parameter: formatIndexedName(block, p.Index[axisCount:]), States: []int{p.Index[0] - 1}}
		if p.Component, p.State = component, p.Index[0]-1; axisCount == 2 {
			p.To, f.roles[c].States = p.Index[1]-1, []int{p.State, p.Index[1] - 1}
		}
	}
}

func (f *chainLayout) assignTransition() error {
	k := f.states
	switch {
	case f.Transition == nil:
		return nil
	case len(f.Transition) == 1 && slices.Equal(f.computeShape(f.Transition[0]), []int{k, k}):
		f.assignStateAxes(f.Transition[0], 2, model.TransitionComponent)
	case len(f.Transition) == k && len(slices.Compact(slices.Sorted(slices.Values(f.Transition)))) == k &&
		!slices.ContainsFunc(f.Transition, func(row string) bool { return !slices.Equal(f.computeShape(row), []int{k}) }):
		for from, row := range f.Transition {
			for _, c := range f.blocks[row] {
				p := &f.parameters[c]
				p.Component, p.State, p.To = model.TransitionComponent, from, p.Index[0]-1
				f.roles[c] = diagnostics.Column{Parameter: f.Transition[0], States: []int{p.State, p.To}}
			}
		}
	default:
		return message.Errorf("{ExternalChains.Transition=%s}: %s gives %d states, so name one %d x %d matrix, or its %d rows of %d values each",
			strings.Join(f.Transition, ","), f.PerState[0], k, k, k, k, k)
	}
	f.transition = make([]int, k*k)
	for c, p := range f.parameters {
		if p.IsTransitionProbability() {
			f.transition[p.State*k+p.To] = c
		}
	}
	return nil
}

func (f *chainLayout) assignPerState(name string) error {
	columns := f.blocks[name]
	if n := f.computeShape(name)[0]; n == 0 {
		return message.Errorf("{ExternalChains.PerState=%s}: the chains lack some of its columns", name)
	} else if n != f.states {
		return message.Errorf("{ExternalChains.PerState=%s}: its first index runs to %d, but %s gives %d states", name, n, f.PerState[0], f.states)
	} else if f.roles[columns[0]].States != nil {
		return message.Errorf("%s is named twice in {ExternalChains.PerState} and {ExternalChains.Transition}", name)
	}
	f.assignStateAxes(name, 1, model.EmissionComponent)
	for _, c := range columns {
		if index := slices.Clone(f.parameters[c].Index); index[0] == 1 {
			set := make([]int, f.states)
			for k := range set {
				index[0] = k + 1
				set[k] = f.column[formatIndexedName(name, index)]
			}
			f.perState = append(f.perState, set)
		}
	}
	return nil
}

// assignKnownBlocks assigns state axes to the blocks with hmmc's standard names. They do not influence the permutations.
func (f *chainLayout) assignKnownBlocks(names []string) {
	for _, name := range names {
		vector, matrix := slices.Equal(f.computeShape(name), []int{f.states}), slices.Equal(f.computeShape(name), []int{f.states, f.states})
		switch {
		case f.roles[f.blocks[name][0]].States != nil:
		case vector && name == "pi":
			f.assignStateAxes(name, 1, model.InitialComponent)
		case vector && (name == "stationary" || name == "dwell"):
			f.assignStateAxes(name, 1, model.TransitionComponent)
			for _, c := range f.blocks[name] {
				f.parameters[c].Derived, f.parameters[c].HeavyTailed = true, name == "dwell"
			}
		case f.IsHMMCOutput && matrix && (name == "A" || strings.HasPrefix(name, "eta_")):
			f.assignStateAxes(name, 2, model.TransitionComponent)
		case f.IsHMMCOutput && f.computeShape(name)[0] == f.states:
			f.assignStateAxes(name, 1, model.EmissionComponent)
		}
	}
}

func (f *chainLayout) checkFinite() error {
	for _, column := range append(slices.Concat(f.perState...), f.transition...) {
		for c, chain := range ExtractColumn(f.Draws, column) {
			if d := slices.IndexFunc(chain, func(v float64) bool { return !numeric.IsFinite(v) }); d >= 0 {
				return fmt.Errorf("chain %d, draw %d: %s is %v, so the draw cannot be relabelled", c+1, d+1, f.parameters[column].Name, chain[d])
			}
		}
	}
	return nil
}
