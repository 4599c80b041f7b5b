package param

import (
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/ad"
)

// Support is the range of a parameter.
type Support int

// The supports. The first three have the identity, log and logit links.
const (
	Real        Support = iota
	Positive            // above Definition.LowerBound
	Probability         // from 0 to 1
	Circle              // an angle
	Simplex             // probabilities that sum to 1 along the block's last axis
)

// HasLink reports whether a linear predictor can act on a parameter with this support.
func (s Support) HasLink() bool { return s <= Probability }

// Definition describes a parameter independently of its shape.
type Definition struct {
	Name    string
	Support Support
	// Prior is the default prior, such as "gamma(1, 0.01)". An angle's prior is uniform.
	Prior string
	// Location and Scale standardise a Real parameter for the sampler.
	Location, Scale float64
	// LowerBound keeps a Positive scale parameter from collapsing onto tied data.
	LowerBound float64
	// AllowsZero reports that a Positive parameter also defines a distribution at 0.
	AllowsZero bool
	// CanCollapse reports that the parameter lets a state degenerate to a point mass.
	CanCollapse bool
}

// Bounds returns the end points of the support.
func (d Definition) Bounds() (lower, upper float64) {
	switch d.Support {
	case Positive:
		return d.LowerBound, math.Inf(1)
	case Probability, Simplex:
		return 0, 1
	}
	return math.Inf(-1), math.Inf(1)
}

// AxisKind specifies what an index of a block counts.
type AxisKind int

// The kinds of axis. Relabelling permutes the first two.
const (
	StateAxis AxisKind = iota
	DestinationAxis
	SymbolAxis
)

// Axis is one dimension of a block.
type Axis struct {
	Kind AxisKind
	Size int
}

// Component is the factor of the joint density that a block parameterises.
type Component int

// The components.
const (
	InitialComponent Component = iota
	TransitionComponent
	EmissionComponent
)

// Block is a named array of parameters. Its first index varies fastest.
type Block struct {
	Definition // Name includes the observed column if the model has several
	BaseName   string
	Axes       []Axis
	Component  Component
	Column     int    // the observed column of an emission block
	Covariate  string // that a block of coefficients multiplies
	Lag        int    // of an autoregressive coefficient, from 1
	// Derived marks a reported function of other blocks, which the likelihood does not read.
	// Dependent marks one that it reads. Neither has coordinates.
	Derived, Dependent bool
	HeavyTailed        bool // the posterior mean can be infinite
	Shared             bool // one value serves all states
	// LogOdds, if not 0, reparameterises the log odds of a Simplex block in the posterior.
	LogOdds LogOddsTransform
	// ConditionalPrior, if set, records a further term of the log prior. It may read any block, by ID.
	ConditionalPrior func(t *ad.Tape, blocks []ad.Var) ad.Var

	// [Layout.Add] sets the remaining fields.
	ID, Offset     int       // among the blocks, and among the parameters
	Fixed          []float64 // by entry; NaN where free
	priors         []prior   // by entry, unless the support is Simplex
	concentration  []float64 // by entry of a Simplex block
	hasStatedPrior []bool    // by entry: whether [Layout.SetPrior] has replaced the default
}

// Size returns the number of entries.
func (b *Block) Size() int { return len(b.Fixed) }

// Slice returns the block's entries within the parameters of its Layout.
func (b *Block) Slice(parameters []float64) []float64 { return parameters[b.Offset:][:b.Size()] }

// IsFree reports whether entry is not fixed.
func (b *Block) IsFree(entry int) bool { return math.IsNaN(b.Fixed[entry]) }

// IsFamilyParameter reports whether the block is a parameter of an emission family, rather than a coefficient.
func (b *Block) IsFamilyParameter() bool {
	return b.Component == EmissionComponent && b.Covariate == ""
}

// HasFlatPrior reports whether every distribution of a Simplex block is Dirichlet(1).
func (b *Block) HasFlatPrior() bool {
	return !slices.ContainsFunc(b.concentration, func(alpha float64) bool { return alpha != 1 })
}

// GetScalablePrior returns the unnormalised log prior of entry as a function of the parameters, or nil if entry has no coordinate or no
// prior that a power changes. In a Dirichlet that is the factors of concentration above 1: a power of the others need not be integrable.
func (b *Block) GetScalablePrior(entry int) func(parameters []float64) float64 {
	if b.Derived || b.Dependent || !b.IsFree(entry) {
		return nil
	}
	if b.Support != Simplex {
		return func(parameters []float64) float64 {
			value, _ := b.priors[entry].logKernel(parameters[b.Offset+entry])
			return value
		}
	}
	entries, _ := b.listFreeEntries(entry % b.DistributionCount())
	if entries = slices.DeleteFunc(entries, func(e int) bool { return b.concentration[e] <= 1 }); len(entries) == 0 {
		return nil
	}
	return func(parameters []float64) (sum float64) {
		for _, e := range entries {
			sum += (b.concentration[e] - 1) * math.Log(parameters[b.Offset+e])
		}
		return sum
	}
}

// SetDefaultConcentration sets the Dirichlet concentration of entry, unless a statement has set its prior.
func (b *Block) SetDefaultConcentration(entry int, concentration float64) {
	if !b.hasStatedPrior[entry] {
		b.concentration[entry] = concentration
	}
}

// GetIndex returns the index of entry along the axis of the given kind, or -1 if the block has no such axis.
func (b *Block) GetIndex(entry int, kind AxisKind) int {
	for _, axis := range b.Axes {
		if axis.Kind == kind {
			return entry % axis.Size
		}
		entry /= axis.Size
	}
	return -1
}

// permuteEntry returns the position of entry after each state k is replaced by permutation[k].
func (b *Block) permuteEntry(entry int, permutation []int) (permuted int) {
	stride := 1
	for _, axis := range b.Axes {
		index := entry / stride % axis.Size
		if axis.Kind <= DestinationAxis {
			index = permutation[index]
		}
		permuted, stride = permuted+index*stride, stride*axis.Size
	}
	return permuted
}

// SelectEntries lists, in row-major order, the entries whose leading indices equal prefix.
func (b *Block) SelectEntries(prefix ...int) []int {
	entries, stride := []int{0}, 1
	for i, axis := range b.Axes {
		var extended []int
		for _, entry := range entries {
			for index := range axis.Size {
				if i >= len(prefix) || index == prefix[i] {
					extended = append(extended, entry+index*stride)
				}
			}
		}
		entries, stride = extended, stride*axis.Size
	}
	return entries
}

// DistributionCount returns the number n of distributions in a Simplex block.
// Distribution i consists of the entries i, i+n, i+2n, ...
func (b *Block) DistributionCount() int { return b.Size() / b.Axes[len(b.Axes)-1].Size }

// listFreeEntries returns the free entries of distribution i, and the probability that they share.
func (b *Block) listFreeEntries(i int) (entries []int, mass float64) {
	mass = 1
	for e := i; e < b.Size(); e += b.DistributionCount() {
		if b.IsFree(e) {
			entries = append(entries, e)
		} else {
			mass -= b.Fixed[e]
		}
	}
	return entries, mass
}

// NormaliseCounts sets the free entries of each distribution proportional to their counts.
// A distribution with no counts is unchanged.
func (b *Block) NormaliseCounts(parameters []float64, count func(entry int) float64) {
	n := b.DistributionCount()
	for i := range n {
		mass, total := 1.0, 0.0
		for e := i; e < b.Size(); e += n {
			if b.IsFree(e) {
				total += count(e)
			} else {
				mass -= b.Fixed[e]
			}
		}
		for e := i; e < b.Size() && total > 1e-100; e += n {
			if b.IsFree(e) {
				parameters[b.Offset+e] = mass * count(e) / total
			}
		}
	}
}
