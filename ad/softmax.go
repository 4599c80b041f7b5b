package ad

// LogSoftmax converts logits to log probabilities. v is size concatenated vectors of length n, and elements i,
// n+i, 2n+i, ... form one distribution. It also returns the probabilities, which are not differentiated.
func (t *Tape) LogSoftmax(v Var, size int) (logs Var, probabilities []float64) {
	n := v.Len() / size
	out, values := t.NewVar(v.Len())
	// Backward reads these from the three slots after out.slot.
	p, sums, scratch := t.NewScratch(v.Len()), t.NewScratch(n), t.NewScratch(n)
	SubtractMax(values, scratch, t.Value(v))
	Exp(p, values)
	sumRows(sums, p)
	Log(scratch, sums)
	for i, sum := range sums {
		sums[i] = 1 / sum
	}
	for j := 0; j < len(p); j += n {
		multiplyVectors(p[j:], p[j:j+n], sums)
		subtractVectors(values[j:], values[j:j+n], scratch)
	}
	t.RecordOperation(out, v, logSoftmaxOperation{})
	return out, p
}

type logSoftmaxOperation struct{}

// Backward applies d log p[j] / d x[k] = [j = k] - p[k].
func (logSoftmaxOperation) Backward(t *Tape, out, in Var) {
	p, sums, scratch := t.slots[out.slot+1].value, t.slots[out.slot+2].value, t.slots[out.slot+3].value
	from, to, n := t.Adjoint(out), t.Adjoint(in), len(sums)
	sumRows(sums, from)
	addScaled(to, from, 1)
	for j := 0; j < len(p); j += n {
		multiplyVectors(scratch, p[j:j+n], sums)
		subtractVectors(to[j:], to[j:j+n], scratch)
	}
}

func sumRows(sums, x []float64) {
	for j := copy(sums, x); j < len(x); j += len(sums) {
		addScaled(sums, x[j:j+len(sums)], 1)
	}
}
