package param

import "math"

// Parameter describes one scalar of a model.
type Parameter struct {
	Name  string // "A[1,2]"
	Block string // "A"
	Index []int  // {1, 2}
	// State and To are the indices, from 0, along the state and destination axes; -1 without that axis.
	State, To   int
	Component   Component
	Support     Support
	Column      int    // the observed column of an emission parameter
	Covariate   string // that a coefficient multiplies
	Lag         int    // of an autoregressive coefficient, from 1
	Derived     bool   // a function of other parameters, such as stationary and dwell
	HeavyTailed bool   // its posterior mean can be infinite
	Fixed       bool   // by the user or by the model's structure
	Shared      bool   // equal in all states
	Prior       string
	Alias       Alias
	// Min and Max are the end points of the range.
	Min, Max float64
}

// IsOnBoundary reports whether value is an end point of the range of a parameter that is not fixed.
func (p Parameter) IsOnBoundary(value float64) bool {
	return !p.Fixed && (value <= p.Min || value >= p.Max)
}

// Link maps value onto the real line by the identity, log or logit, and returns the derivative too.
func (p Parameter) Link(value float64) (link, derivative float64) {
	switch {
	case p.Max == 1:
		return Logit(value)
	case p.Min >= 0:
		return math.Log(value - p.Min), 1 / (value - p.Min)
	}
	return value, 1
}

// InverseLink is the inverse of Link.
func (p Parameter) InverseLink(link float64) (value float64) {
	switch {
	case p.Max == 1:
		value, _ = Logistic(link)
		return value
	case p.Min >= 0:
		return p.Min + math.Exp(link)
	}
	return link
}

// Alias states that a parameter's link equals Sign times that of the parameter at Index, which is the
// parameter itself or an earlier one. For 1 - p, Sign is -1. For a constant it is 0.
type Alias struct {
	Index int
	Sign  float64
}

// IsFamilyParameter reports whether p is a parameter of an emission family, rather than a coefficient.
func (p Parameter) IsFamilyParameter() bool {
	return p.Component == EmissionComponent && p.Covariate == ""
}

// IsTransitionProbability reports whether p is an entry of the transition matrix.
func (p Parameter) IsTransitionProbability() bool {
	return p.Component == TransitionComponent && p.To >= 0 && p.Covariate == ""
}

// IsSampled reports whether p is neither fixed nor derived.
func (p Parameter) IsSampled() bool { return !p.Fixed && !p.Derived }
