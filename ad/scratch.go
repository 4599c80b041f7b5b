package ad

// LogValues returns log(x) in scratch memory. It records no derivative.
func (t *Tape) LogValues(x []float64) []float64 {
	y := t.NewScratch(len(x))
	Log(y, x)
	return y
}

// Log1pValues returns log(1 + (x+shift)*scale) in scratch memory, corrected for the
// rounding of the sum. It records no derivative.
func (t *Tape) Log1pValues(x []float64, shift, scale float64) []float64 {
	sums := t.NewScratch(len(x))
	for i, v := range x {
		sums[i] = 1 + (v+shift)*scale
	}
	y := t.LogValues(sums)
	for i, v := range x {
		if sums[i] < 2 { // beyond that the rounding error is below the logarithm's own
			y[i] += ((v+shift)*scale - (sums[i] - 1)) / sums[i]
		}
	}
	return y
}
