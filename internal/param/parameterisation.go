package param

import "github.com/hmmc-dev/hmmc/ad"

// transform is a bijection from some unconstrained coordinates onto the free entries of one block.
type transform interface {
	dimension() int
	// constrain records the block's entries, and adds its log prior and log Jacobian to terms, unless terms is nil.
	constrain(t *ad.Tape, x ad.Var, terms *PriorTerms) ad.Var
	// unconstrain sets x from the block's entries, moved into the interior of the support by margin.
	unconstrain(x, entries []float64, margin float64)
}

// PriorTerms accumulates the log prior density on the unconstrained scale.
type PriorTerms struct {
	LogKernel, LogJacobian []ad.Var
	LogConstant            float64
}

func (p *PriorTerms) addJacobian(v ad.Var) {
	if p != nil {
		p.LogJacobian = append(p.LogJacobian, v)
	}
}

// Ordering constrains Block to be ascending along each of Groups, which are lists of states.
type Ordering struct {
	Block  *Block
	Groups [][]int
}

// Options selects one of a Layout's parameterisations.
type Options struct {
	Ordering Ordering
	// UseLogOdds applies each Block.LogOdds.
	UseLogOdds bool
	// Marginalised, if set, is a distribution that is held uniform and has no coordinates.
	Marginalised *Block
}

// Parameterisation maps R^Dimension onto the parameters of a Layout, except the derived ones. It is immutable.
type Parameterisation struct {
	Dimension int
	// Periodic lists the coordinates that are angles.
	Periodic   []int
	blocks     []*Block
	transforms []transform
}

// NewParameterisation returns the parameterisation of l under options.
func (l *Layout) NewParameterisation(options Options) *Parameterisation {
	p := &Parameterisation{blocks: l.Filter(func(b *Block) bool { return !b.Derived })}
	for _, b := range p.blocks {
		var next transform
		switch {
		case b.Dependent || b == options.Marginalised:
			next = uniformTransform(b.Size())
		case b.Support == Simplex:
			next = newSimplexTransform(b, options.UseLogOdds)
		case b == options.Ordering.Block:
			next = newScalarTransform(b, options.Ordering.Groups)
		default:
			next = newScalarTransform(b, nil)
		}
		for i := 0; b.Support == Circle && i < next.dimension(); i++ {
			p.Periodic = append(p.Periodic, p.Dimension+i)
		}
		p.transforms, p.Dimension = append(p.transforms, next), p.Dimension+next.dimension()
	}
	return p
}

// Constrain records each block at x in blocks[ID]. Unless terms is nil, it is reset to the log prior at x.
func (p *Parameterisation) Constrain(t *ad.Tape, x ad.Var, blocks []ad.Var, terms *PriorTerms) {
	if terms != nil {
		*terms = PriorTerms{LogKernel: terms.LogKernel[:0], LogJacobian: terms.LogJacobian[:0]}
	}
	begin := 0
	for i, next := range p.transforms {
		end := begin + next.dimension()
		blocks[p.blocks[i].ID], begin = next.constrain(t, x.Slice(begin, end), terms), end
	}
	for _, b := range p.blocks {
		if terms != nil && b.ConditionalPrior != nil {
			terms.LogKernel = append(terms.LogKernel, b.ConditionalPrior(t, blocks))
		}
	}
}

// Unconstrain returns the coordinates of parameters. Probabilities and rates within margin
// of their boundary are moved into the interior, and an ordered block is sorted.
func (p *Parameterisation) Unconstrain(parameters []float64, margin float64) []float64 {
	x := make([]float64, p.Dimension)
	rest := x
	for i, next := range p.transforms {
		next.unconstrain(rest[:next.dimension()], p.blocks[i].Slice(parameters), margin)
		rest = rest[next.dimension():]
	}
	return x
}

// uniformTransform yields the uniform distribution of the given size, from no coordinates.
type uniformTransform int

func (uniformTransform) dimension() int                        { return 0 }
func (uniformTransform) unconstrain(_, _ []float64, _ float64) {}

func (size uniformTransform) constrain(t *ad.Tape, _ ad.Var, _ *PriorTerms) ad.Var {
	v, probabilities := t.NewVar(int(size))
	for k := range probabilities {
		probabilities[k] = 1 / float64(size)
	}
	return v
}
