package param

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

// MaxParameters is the largest size of a Layout.
const MaxParameters = 10_000

// Layout lays blocks end to end. It must not change once a Parameterisation uses it.
type Layout struct {
	Blocks []*Block
	Size   int
	// LowerBounds overrides the LowerBound of blocks as they are added, by name.
	LowerBounds map[string]float64
}

var nonAlphanumeric = regexp.MustCompile(`[^\pL\pN]+`)

// JoinName joins parts into a name that is valid in CmdStan's CSV layout.
func JoinName(parts ...string) string {
	return strings.Trim(nonAlphanumeric.ReplaceAllString(strings.Join(parts, "_"), "_"), "_")
}

// Add appends b with its default prior. A non-empty suffix, the observed column's name, extends b.Name.
func (l *Layout) Add(b *Block, suffix string) error {
	if b.BaseName = b.Name; suffix != "" {
		b.Name = JoinName(b.Name, suffix)
	}
	if bound, ok := l.LowerBounds[b.Name]; ok {
		b.LowerBound = bound
	}
	size := 1
	for _, axis := range b.Axes {
		size *= axis.Size
	}
	if l.Size+size > MaxParameters {
		return fmt.Errorf("the model has over %d parameters; use fewer states, columns or terms", MaxParameters)
	}
	if slices.ContainsFunc(l.Blocks, func(other *Block) bool { return other.Name == b.Name }) {
		return fmt.Errorf("two parameters would be named %s; rename a column", b.Name)
	}
	b.ID, b.Offset, l.Size, l.Blocks = len(l.Blocks), l.Size, l.Size+size, append(l.Blocks, b)
	b.Fixed, b.priors, b.concentration = slices.Repeat([]float64{math.NaN()}, size), slices.Repeat([]prior{flatPrior}, size), make([]float64, size)
	b.hasStatedPrior = make([]bool, size)
	if b.Support == Circle || b.Derived || b.ConditionalPrior != nil && b.Prior == "" {
		return nil
	}
	if err := b.setPrior(b.SelectEntries(), b.Prior); err != nil {
		return fmt.Errorf("the default prior of %s, %q: %w; rescale the data", b.Name, b.Prior, err)
	}
	return nil
}

// Find returns the blocks that name denotes: "mu" denotes that of every column, and "beta" every coefficient.
func (l *Layout) Find(name string) ([]*Block, error) {
	name = JoinName(name)
	for _, matches := range []func(b *Block) bool{
		func(b *Block) bool { return b.Name == name },
		func(b *Block) bool { return strings.EqualFold(b.Name, name) },
		func(b *Block) bool { return strings.HasPrefix(strings.ToLower(b.Name), strings.ToLower(name)+"_") },
	} {
		if found := l.Filter(func(b *Block) bool { return !b.Derived && matches(b) }); found != nil {
			return found, nil
		}
	}
	var names []string
	for _, b := range l.Filter(func(b *Block) bool { return !b.Derived }) {
		names = append(names, b.Name)
	}
	if len(names) > 12 {
		names = append(names[:12], "...")
	}
	return nil, fmt.Errorf("this model has no parameter %q; it has %s", name, strings.Join(names, ", "))
}

// Filter returns the blocks that satisfy predicate.
func (l *Layout) Filter(predicate func(*Block) bool) (blocks []*Block) {
	for _, b := range l.Blocks {
		if predicate(b) {
			blocks = append(blocks, b)
		}
	}
	return blocks
}

// DescribeParameters returns the description of every entry of every block.
func (l *Layout) DescribeParameters() (parameters []Parameter) {
	for _, b := range l.Blocks {
		for e := range b.Size() {
			p := Parameter{
				Name: b.FormatEntry(e), Block: b.Name, Index: b.listIndices(e), State: b.GetIndex(e, StateAxis), To: b.GetIndex(e, DestinationAxis),
				Component: b.Component, Support: b.Support, Column: b.Column, Covariate: b.Covariate, Lag: b.Lag,
				Derived: b.Derived, HeavyTailed: b.HeavyTailed, Fixed: !b.IsFree(e), Shared: b.Shared, Alias: b.findAlias(e),
			}
			if p.Min, p.Max = b.Bounds(); b.Support == Positive && !b.Derived {
				p.Min = 0 // LowerBound truncates the prior, not the likelihood
			}
			if p.IsSampled() {
				p.Prior = b.getPrior(e).Format(6)
			}
			parameters = append(parameters, p)
		}
	}
	return parameters
}

// listIndices returns the indices of entry, counted from 1.
func (b *Block) listIndices(entry int) (indices []int) {
	for _, axis := range b.Axes {
		indices, entry = append(indices, entry%axis.Size+1), entry/axis.Size
	}
	return indices
}

// FormatEntry returns the name of entry, such as "A[1,2]".
func (b *Block) FormatEntry(entry int) string {
	return b.Name + strings.ReplaceAll(fmt.Sprint(b.listIndices(entry)), " ", ",")
}

func (b *Block) findAlias(entry int) Alias {
	switch {
	case !b.IsFree(entry):
		return Alias{}
	case b.Shared:
		return Alias{b.Offset, 1}
	case b.Support == Simplex:
		if free, mass := b.listFreeEntries(entry % b.DistributionCount()); len(free) == 2 && mass == 1 && entry == free[1] {
			return Alias{b.Offset + free[0], -1}
		}
	}
	return Alias{b.Offset + entry, 1}
}

// Permute returns parameters with the states relabelled: new state k is old state source[k].
func (l *Layout) Permute(parameters []float64, source []int) []float64 {
	permuted := make([]float64, len(parameters))
	for _, b := range l.Blocks {
		for e := range b.Size() {
			permuted[b.Offset+e] = parameters[b.Offset+b.permuteEntry(e, source)]
		}
	}
	return permuted
}

// IsInvariant reports whether permutation preserves the fixed values and, with includePriors, the priors.
func (l *Layout) IsInvariant(permutation []int, includePriors bool) bool {
	for _, b := range l.Blocks {
		for e := range b.Size() {
			other := b.permuteEntry(e, permutation)
			if b.Fixed[e] != b.Fixed[other] && (!b.IsFree(e) || !b.IsFree(other)) ||
				includePriors && b.IsFree(e) && (!b.priors[e].equals(b.priors[other].Expression) || b.concentration[e] != b.concentration[other]) {
				return false
			}
		}
	}
	return true
}
