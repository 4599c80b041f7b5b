package ad

import (
	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// Var is a vector on a Tape, valid until the tape is reset.
type Var struct{ slot, begin, end int32 }

// Len is the number of elements.
func (v Var) Len() int { return int(v.end - v.begin) }

// Slice is a view of the elements [begin, end).
func (v Var) Slice(begin, end int) Var {
	if begin < 0 || end < begin || end > v.Len() {
		panic("ad: Var.Slice requires 0 <= begin <= end <= Len")
	}
	return Var{v.slot, v.begin + int32(begin), v.begin + int32(end)}
}

// At is a view of element i.
func (v Var) At(i int) Var { return v.Slice(i, i+1) }

// Operation back-propagates adjoints through a function whose Jacobian [Tape.SetPartials] cannot express.
type Operation interface {
	// Backward adds to the adjoint of in, given that of out.
	Backward(t *Tape, out, in Var)
}

// Tape records a computation. The zero value is ready to use.
type Tape struct {
	slots         []slot // slots[:usedSlotCount] are live; the rest are kept for reuse
	usedSlotCount int
	edges         []edge
}

type slot struct{ value, adjoint []float64 }

// edge specifies the derivative of out with respect to in: op if it is set, otherwise elementwise weights[i], or
// the constant scale if weights is nil.
type edge struct {
	out, in Var
	scale   float64
	weights []float64
	index   []int32 // if set, out[i] is in[index[i]]
	op      Operation
}

// Reset discards the computation and retains its memory.
func (t *Tape) Reset() { t.usedSlotCount, t.edges = 0, t.edges[:0] }

// NewVar adds a vector of n elements, and returns it with its uninitialised values for the caller to fill.
func (t *Tape) NewVar(n int) (Var, []float64) {
	if t.usedSlotCount == len(t.slots) {
		t.slots = append(t.slots, slot{})
	}
	s := &t.slots[t.usedSlotCount]
	if cap(s.value) < n {
		s.value = make([]float64, n)
	}
	s.value, s.adjoint = s.value[:n], s.adjoint[:0]
	t.usedSlotCount++
	return Var{int32(t.usedSlotCount - 1), 0, int32(n)}, s.value
}

// NewScratch returns n uninitialised elements, valid until the tape is reset.
func (t *Tape) NewScratch(n int) []float64 {
	_, values := t.NewVar(n)
	return values
}

// Input adds a copy of values.
func (t *Tape) Input(values ...float64) Var {
	v, dst := t.NewVar(len(values))
	copy(dst, values)
	return v
}

// Value returns the elements of v.
func (t *Tape) Value(v Var) []float64 { return t.slots[v.slot].value[v.begin:v.end] }

// Scalar returns the first element of v.
func (t *Tape) Scalar(v Var) float64 { return t.slots[v.slot].value[v.begin] }

// Adjoint returns the derivative with respect to v, as computed by [Tape.Backward].
func (t *Tape) Adjoint(v Var) []float64 {
	s := &t.slots[v.slot]
	if len(s.adjoint) == 0 { // allocated lazily, because scratch vectors need no adjoint
		if cap(s.adjoint) < len(s.value) {
			s.adjoint = make([]float64, len(s.value))
		}
		s.adjoint = s.adjoint[:len(s.value)]
		clear(s.adjoint)
	}
	return s.adjoint[v.begin:v.end]
}

// SetPartials specifies d out[i] / d in[i] = weights[i]. Either vector may have length 1. weights must not be
// modified before [Tape.Backward].
func (t *Tape) SetPartials(out, in Var, weights []float64) {
	if len(weights) == 1 {
		t.setConstantPartial(out, in, weights[0])
		return
	}
	t.addEdge(out, in).weights = weights
}

// NewPartials is [Tape.SetPartials] with weights that the caller fills afterwards.
func (t *Tape) NewPartials(out, in Var) []float64 {
	weights := t.NewScratch(max(out.Len(), in.Len()))
	t.addEdge(out, in).weights = weights
	return weights
}

// RecordOperation specifies that op back-propagates from out to in.
func (t *Tape) RecordOperation(out, in Var, op Operation) {
	t.addEdge(out, in).op = op
}

func (t *Tape) setConstantPartial(out, in Var, scale float64) {
	t.addEdge(out, in).scale = scale
}

// addEdge appends an edge for the caller to fill in place, which avoids a copy.
func (t *Tape) addEdge(out, in Var) *edge {
	t.edges = append(t.edges, edge{})
	e := &t.edges[len(t.edges)-1]
	e.out, e.in = out, in
	return e
}

// Backward computes the derivative of the scalar v with respect to every earlier variable on the tape. Call it
// once per computation.
func (t *Tape) Backward(v Var) {
	t.Adjoint(v)[0] = 1
	for i := len(t.edges) - 1; i >= 0; i-- {
		e := &t.edges[i]
		if e.op != nil {
			e.op.Backward(t, e.out, e.in)
			continue
		}
		from, to := t.Adjoint(e.out), t.Adjoint(e.in)
		switch {
		case e.index != nil:
			for j, source := range e.index {
				to[source] += from[j]
			}
		case e.weights != nil:
			addWeighted(to, from, e.weights)
		default:
			addScaled(to, from, e.scale)
		}
	}
}

// addWeighted adds from[i]*weights[i] to to[i], with 0 * Inf = 0, so that a state of probability 0 does not
// contribute to the gradient.
func addWeighted(to, from, weights []float64) {
	switch {
	case len(to) == 1 && len(from) > 1:
		if sum := floats.Dot(from, weights); numeric.IsFinite(sum) {
			to[0] += sum
			return
		}
		for i, a := range from {
			if a != 0 {
				to[0] += a * weights[i]
			}
		}
	case len(from) == 1:
		addScaled(to, weights, from[0])
	default:
		for i, a := range from {
			if a != 0 {
				to[i] += a * weights[i]
			}
		}
	}
}

func addScaled(to, from []float64, scale float64) {
	if scale == 0 {
		return
	}
	switch {
	case len(to) == len(from) && len(to) > maxScalarLength && numeric.IsFinite(scale):
		floats.AddScaled(to, scale, from)
	case len(to) == len(from):
		for i, a := range from {
			if a != 0 {
				to[i] += a * scale
			}
		}
	case len(to) == 1:
		if sum := sumElements(from); sum != 0 {
			to[0] += sum * scale
		}
	case from[0] != 0:
		for i := range to {
			to[i] += from[0] * scale
		}
	}
}

// maxScalarLength is the maximum length at which a Go loop is faster than a call to assembly.
const maxScalarLength = 12

func sumElements(x []float64) (sum float64) {
	if len(x) > maxScalarLength {
		return floats.Sum(x)
	}
	for _, v := range x {
		sum += v
	}
	return sum
}
