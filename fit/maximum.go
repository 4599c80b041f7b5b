package fit

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

// Maximum is a model at its maximum-likelihood estimate.
type Maximum struct {
	// Model is the model that was fitted, with its states, families and ordering chosen.
	Model *model.Model
	// Options are those used, with the seed and defaults filled in.
	Options Options
	// Optimum is the estimate. If it is Collapsed, every start collapsed and no estimate exists.
	Optimum
	// Boundary reports which parameters are at a bound of their range.
	Boundary []bool
	// Optima lists the distinct optima found from StartCount starts, this one first.
	Optima     []Optimum
	StartCount int
	// Notes describe the automatic choices and their reasons, one sentence each.
	Notes []message.Text
	// Candidates lists the best model for each number of states, if a search chose the model.
	Candidates []Candidate
	// SearchFindings are the findings about the estimate. A Result includes them in its Findings.
	SearchFindings []Finding
}

// Estimate returns the MLE of parameter i: NaN if none exists, and +Inf if the likelihood
// increases without bound in it, as in phi for Poisson counts.
func (x *Maximum) Estimate(i int) float64 {
	switch p := x.Model.Parameters()[i]; {
	case x.Collapsed:
		return math.NaN()
	case x.Boundary[i] && x.ParameterValues[i] > p.Min:
		return p.Max
	}
	return x.ParameterValues[i]
}

// AIC is Akaike's information criterion.
func (x *Maximum) AIC() float64 { return 2*float64(x.Model.Dimension()) - 2*x.LogLikelihood }

// BIC is Schwarz's information criterion.
func (x *Maximum) BIC() float64 {
	return math.Log(float64(x.Model.ObservationCount()))*float64(x.Model.Dimension()) - 2*x.LogLikelihood
}

// NewMaximum returns the Maximum at an existing estimate. Parameters very near a boundary are projected onto it.
func NewMaximum(m *model.Model, parameters []float64, options Options) (*Maximum, error) {
	options, err := options.Resolve()
	if err != nil {
		return nil, err
	}
	x := &Maximum{Model: m, Options: options}
	x.ParameterValues, x.Boundary = m.ProjectToBoundary(parameters)
	x.LogLikelihood, err = m.NewInstance(x.ParameterValues).LogLikelihood(model.Kernel)
	return x, err
}

// FindUndetermined reports which parameters describe transitions out of a state with no expected departures
// at the estimate, because it occurs only at the end or never. The likelihood is constant in them.
func (x *Maximum) FindUndetermined() []bool {
	m, undetermined := x.Model, make([]bool, len(x.ParameterValues))
	if x.Collapsed {
		return undetermined
	}
	k, departures := m.States(), m.NewInstance(x.ParameterValues).ComputeStateStatistics().Departures
	const minDepartures = 1e-4 // expected steps
	for i, p := range m.Parameters() {
		switch {
		case p.Fixed || k == 1:
		case p.Block == "stationary":
			undetermined[i] = floats.Min(departures) < minDepartures
		case p.To >= 0 || p.Derived:
			undetermined[i] = departures[p.State] < minDepartures
		}
	}
	return undetermined
}
