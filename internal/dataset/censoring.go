package dataset

import "math"

// Censoring specifies how the true value of a cell relates to its recorded threshold.
type Censoring int8

// The kinds of censoring.
const (
	Exact Censoring = iota
	Below
	AtMost
	Above
	AtLeast
)

// String returns the operator that precedes the threshold in a file.
func (c Censoring) String() string { return [...]string{"", "<", "<=", ">", ">="}[c] }

// IsLeft reports whether the threshold is an upper bound.
func (c Censoring) IsLeft() bool { return c == Below || c == AtMost }

// ComputeCutPoint returns x such that the range is Y <= x if c.IsLeft, and otherwise Y > x.
func (c Censoring) ComputeCutPoint(threshold float64, isDiscrete bool) float64 {
	switch {
	case c != Below && c != AtLeast:
		return threshold
	case isDiscrete:
		return math.Ceil(threshold) - 1
	}
	return math.Nextafter(threshold, math.Inf(-1))
}

// CensoringAt returns the censoring of step t.
func (c Column) CensoringAt(t int) Censoring {
	if c.Censoring == nil || math.IsNaN(c.Values[t]) {
		return Exact
	}
	return c.Censoring[t]
}
