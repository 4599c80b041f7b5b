package ad

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// BroadcastStride returns the index stride that broadcasts x to a longer vector: 0 if len(x) is 1, otherwise 1.
func BroadcastStride(x []float64) int { return min(len(x)-1, 1) }

// Add is a + b.
func (t *Tape) Add(a, b Var) Var { return t.AddScaled(a, 1, b) }

// AddScaled is a + scale*b.
func (t *Tape) AddScaled(a Var, scale float64, b Var) Var {
	out, values := t.NewVar(max(a.Len(), b.Len()))
	x, y := t.Value(a), t.Value(b)
	p, q := BroadcastStride(x), BroadcastStride(y)
	for i := range values {
		values[i] = x[i*p] + scale*y[i*q]
	}
	t.setConstantPartial(out, a, 1)
	t.setConstantPartial(out, b, scale)
	return out
}

// Mul is a * b.
func (t *Tape) Mul(a, b Var) Var {
	out, values := t.NewVar(max(a.Len(), b.Len()))
	x, y := t.Value(a), t.Value(b)
	p, q := BroadcastStride(x), BroadcastStride(y)
	for i := range values {
		values[i] = x[i*p] * y[i*q]
	}
	t.SetPartials(out, a, y)
	t.SetPartials(out, b, x)
	return out
}

// Affine is scale*v + shift.
func (t *Tape) Affine(v Var, scale, shift float64) Var {
	out, values := t.NewVar(v.Len())
	for i, x := range t.Value(v) {
		values[i] = scale*x + shift
	}
	t.setConstantPartial(out, v, scale)
	return out
}

// Exp is exp(v).
func (t *Tape) Exp(v Var) Var {
	out, values := t.NewVar(v.Len())
	Exp(values, t.Value(v))
	t.SetPartials(out, v, values)
	return out
}

// Log is log(v).
func (t *Tape) Log(v Var) Var {
	out, values := t.NewVar(v.Len())
	Log(values, t.Value(v))
	partials := t.NewPartials(out, v)
	for i, x := range t.Value(v) {
		partials[i] = 1 / x
	}
	return out
}

// Map applies f, which returns its value and its derivative, to each element.
func (t *Tape) Map(v Var, f func(x float64) (value, derivative float64)) Var {
	out, values := t.NewVar(v.Len())
	partials := t.NewPartials(out, v)
	for i, x := range t.Value(v) {
		values[i], partials[i] = f(x)
	}
	return out
}

// Sum is the sum of all elements of all the vectors.
func (t *Tape) Sum(vectors ...Var) Var {
	out, value := t.NewVar(1)
	value[0] = 0
	for _, v := range vectors {
		if v.Len() > 0 {
			value[0] += sumElements(t.Value(v))
			t.setConstantPartial(out, v, 1)
		}
	}
	return out
}

// Dot is the sum of weights[i]*v[i] over the weights that are not zero.
func (t *Tape) Dot(weights []float64, v Var) Var {
	out, value := t.NewVar(1)
	value[0] = 0
	for i, x := range t.Value(v) {
		if weights[i] != 0 {
			value[0] += weights[i] * x
		}
	}
	t.SetPartials(out, v, weights)
	return out
}

// Linear is intercept, of one element or one per row, + the sum of coefficients[j] * columns[j].
func (t *Tape) Linear(intercept, coefficients Var, columns [][]float64) Var {
	out, values := t.NewVar(len(columns[0]))
	for filled := copy(values, t.Value(intercept)); filled < len(values); filled *= 2 {
		copy(values[filled:], values[:filled])
	}
	t.setConstantPartial(out, intercept, 1)
	for j, c := range t.Value(coefficients) {
		floats.AddScaled(values, c, columns[j])
		t.SetPartials(out, coefficients.At(j), columns[j])
	}
	return out
}

// Gather is the vector of v[index[i]].
func (t *Tape) Gather(v Var, index []int32) Var {
	out, values := t.NewVar(len(index))
	x := t.Value(v)
	for i, source := range index {
		values[i] = x[source]
	}
	if len(index) > 0 {
		t.addEdge(out, v).index = index
	}
	return out
}

// Concat is the concatenation of vectors.
func (t *Tape) Concat(vectors ...Var) Var {
	if len(vectors) == 1 {
		return vectors[0]
	}
	n := 0
	for _, v := range vectors {
		n += v.Len()
	}
	out, values := t.NewVar(n)
	n = 0
	for _, v := range vectors {
		if v.Len() > 0 {
			t.setConstantPartial(out.Slice(n, n+v.Len()), v, 1)
			n += copy(values[n:], t.Value(v))
		}
	}
	return out
}

// LogSumExp is log(sum(exp(v))), without overflow or underflow.
func (t *Tape) LogSumExp(v Var) Var {
	out, value := t.NewVar(1)
	x := t.Value(v)
	value[0] = LogSumExp(x)
	partials := t.NewPartials(out, v)
	for i := range partials {
		partials[i] = 0
		if x[i] > math.Inf(-1) {
			partials[i] = math.Exp(x[i] - value[0])
		}
	}
	return out
}

// LogSumExp returns log(sum(exp(x))), without a tape.
func LogSumExp(x []float64) float64 {
	maximum := math.Inf(-1)
	for _, v := range x {
		maximum = max(maximum, v)
	}
	if math.IsInf(maximum, 0) {
		return maximum
	}
	sum := 0.0
	for _, v := range x {
		sum += math.Exp(v - maximum)
	}
	return maximum + math.Log(sum)
}

// CumulativeSum is the vector of v[0] + ... + v[i].
func (t *Tape) CumulativeSum(v Var) Var {
	out, values := t.NewVar(v.Len())
	sum := 0.0
	for i, x := range t.Value(v) {
		sum += x
		values[i] = sum
	}
	t.RecordOperation(out, v, cumulativeSumOperation{})
	return out
}

type cumulativeSumOperation struct{}

// Backward adds the reverse cumulative sum of the adjoint of out to that of in.
func (cumulativeSumOperation) Backward(t *Tape, out, in Var) {
	from, to, sum := t.Adjoint(out), t.Adjoint(in), 0.0
	for i := len(from) - 1; i >= 0; i-- {
		sum += from[i]
		to[i] += sum
	}
}
