package dataset

import "math"

// Codes numbers the distinct values of a column in order of appearance, so that each is processed once.
type Codes struct {
	ByStep    []int32 // nil if every step has code 0
	FirstStep []int32 // by code
}

// ConstantCodes assigns code 0 to every step.
var ConstantCodes = Codes{FirstStep: []int32{0}}

// Count returns the number of distinct codes.
func (c Codes) Count() int { return len(c.FirstStep) }

// At returns the code of step t.
func (c Codes) At(t int) int32 {
	if c.ByStep == nil {
		return 0
	}
	return c.ByStep[t]
}

// encodeKeys looks small keys, such as most counts, up in an array, and the others in a map.
func encodeKeys(stepCount int, getKey func(t int) uint64) Codes {
	c := Codes{ByStep: make([]int32, stepCount)}
	small, large := make([]int32, min(4*stepCount, 1<<16)), map[uint64]int32{} // hold code + 1
	for t := range c.ByStep {
		key := getKey(t)
		var code int32
		if key < uint64(len(small)) {
			code = small[key]
		} else {
			code = large[key]
		}
		if code == 0 {
			c.FirstStep = append(c.FirstStep, int32(t))
			if code = int32(len(c.FirstStep)); key < uint64(len(small)) {
				small[key] = code
			} else {
				large[key] = code
			}
		}
		c.ByStep[t] = code - 1
	}
	return c
}

// EncodeValues numbers the distinct values. All NaNs share one code.
func EncodeValues(values []float64) Codes {
	return encodeKeys(len(values), func(t int) uint64 {
		switch v := values[t]; {
		case math.IsNaN(v):
			return 0
		case v >= 0 && v < 1<<30 && v == float64(int32(v)):
			return uint64(v) + 1
		default:
			return math.Float64bits(v)
		}
	})
}

// Combine numbers the distinct pairs of c and other.
func (c Codes) Combine(other Codes) Codes {
	switch {
	case other.Count() == 1 || c.Count() == len(c.ByStep):
		return c
	case c.Count() == 1:
		return other
	}
	return encodeKeys(len(c.ByStep), func(t int) uint64 { return uint64(c.ByStep[t])*uint64(other.Count()) + uint64(other.ByStep[t]) })
}
