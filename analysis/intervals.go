package analysis

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/internal/numeric"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

// Effort bounds the cost of Wald and profile intervals. Cost is measured in gradient
// evaluations, not in elapsed time, so the results do not depend on the machine.
type Effort int

// The efforts.
const (
	DefaultEffort Effort = iota // at most a few seconds of profiles
	QuickEffort                 // about 0.1 s in total
	WaldEffort                  // no profiles
	FullEffort                  // every interval, with no cost bound
)

// getBudgets returns the budgets of the information matrix and the profiles, in the nanoseconds of [model.Model.EstimateGradientCost].
func (e Effort) getBudgets() (wald, profiles float64) {
	switch e {
	case QuickEffort:
		return 1e8, 8e7
	case WaldEffort:
		return 4e10, 0
	case FullEffort:
		return math.Inf(1), math.Inf(1)
	}
	return 4e10, 5e9
}

// IntervalOptions specify which intervals to compute. The level, seed, threads and progress are those of the fit's Options.
type IntervalOptions struct {
	// Bootstrap is the number of data sets to simulate and refit. With 0 there is no bootstrap.
	Bootstrap int
	Effort    Effort
}

// Interval holds two endpoints. Both are NaN if the interval does not exist, and either may be infinite.
type Interval struct {
	Lower, Upper float64
	// LowerClamped and UpperClamped report that the endpoint is a bound of the parameter:
	// a Wald interval was truncated there, or the profile did not reach the critical value.
	LowerClamped, UpperClamped bool
}

// Exists reports whether there is an interval.
func (l Interval) Exists() bool { return !math.IsNaN(l.Lower) }

// Width is Upper - Lower.
func (l Interval) Width() float64 { return l.Upper - l.Lower }

// Contains reports whether x is in the closed interval.
func (l Interval) Contains(x float64) bool { return l.Lower <= x && x <= l.Upper }

var noInterval = Interval{Lower: math.NaN(), Upper: math.NaN()}

// ConfidenceRow holds the MLE and intervals of one parameter. An undefined statistic is NaN.
type ConfidenceRow struct {
	// Parameter is also Fixed, with no intervals, if other fixed parameters determine it.
	model.Parameter
	MLE, StandardError float64
	// Boundary marks an estimate on a bound, and Undetermined one in which the likelihood is flat.
	// Neither has a Wald interval.
	Boundary, Undetermined   bool
	Wald, Profile, Bootstrap Interval
}

func newConfidenceRow(p model.Parameter) ConfidenceRow {
	return ConfidenceRow{Parameter: p, MLE: math.NaN(), StandardError: math.NaN(), Wald: noInterval, Profile: noInterval, Bootstrap: noInterval}
}

// ConfidenceTable holds the maximum-likelihood intervals of a model.
type ConfidenceTable struct {
	Level float64
	// Parameters has an element for each of the model's parameters.
	Parameters []ConfidenceRow
	// Replicates counts the bootstrap's data sets, and Failed those excluded because their refit failed.
	Replicates, Failed int
	// Notes describe omitted intervals and limitations, in one sentence each.
	Notes []message.Text

	// higherPoint, if set, holds parameters at which a profile found a higher likelihood than the estimate's.
	higherPoint []float64
}

// Parameter returns the intervals of the parameter with a name such as "lambda[2]". Indices start at 1.
// For an unknown name, Name is empty and every statistic is NaN.
func (c *ConfidenceTable) Parameter(name string) ConfidenceRow {
	confidence, _ := c.LookupParameter(name)
	return confidence
}

// LookupParameter is [ConfidenceTable.Parameter], and also reports whether the name exists.
func (c *ConfidenceTable) LookupParameter(name string) (ConfidenceRow, bool) {
	if i := slices.IndexFunc(c.Parameters, func(p ConfidenceRow) bool { return p.Name == name }); i >= 0 {
		return c.Parameters[i], true
	}
	return newConfidenceRow(model.Parameter{}), false
}

func (c *ConfidenceTable) notef(format string, arguments ...any) {
	c.Notes = append(c.Notes, message.Format(format, arguments...))
}

// Intervals computes Wald, profile-likelihood and, optionally, parametric bootstrap intervals around maximum.
func Intervals(ctx context.Context, maximum *fit.Maximum, options IntervalOptions) (*ConfidenceTable, error) {
	if maximum == nil || maximum.Model == nil || len(maximum.Boundary) != len(maximum.Model.Parameters()) {
		return nil, errors.New("maximum is nil or has no MLE; pass one from fit.Maximise or fit.Run")
	}
	m := maximum.Model
	if maxCount := min(MaxBootstrap, maxBootstrapValueCount/len(m.Parameters())); options.Bootstrap < 0 || options.Bootstrap > maxCount {
		return nil, message.Errorf("{IntervalOptions.Bootstrap=%d}: use 0 to %d; 1000 is usual", options.Bootstrap, maxCount)
	}
	// The computation needs ordered states, which a maximum from user-supplied starting values may lack.
	// So the states are sorted, and their labels restored afterwards.
	permutation, sorted := findStateOrder(m, maximum.ParameterValues), *maximum
	sourceIndices := listSourceIndices(m, permutation)
	sorted.ParameterValues, sorted.Boundary = m.Permute(maximum.ParameterValues, permutation), numeric.Map(sourceIndices, func(i int) bool { return maximum.Boundary[i] })
	c, err := computeOrderedIntervals(ctx, &sorted, options)
	if err != nil {
		return nil, err
	}
	for sortedIndex, p := range slices.Clone(c.Parameters) {
		i, fixed := sourceIndices[sortedIndex], p.Fixed
		p.Parameter = m.Parameters()[i]
		p.Fixed, p.MLE = fixed, maximum.Estimate(i)
		c.Parameters[i] = p
	}
	return c, nil
}

// listSourceIndices returns, for each parameter after m.Permute by permutation, its index before.
func listSourceIndices(m *model.Model, permutation []int) []int {
	indices := floats.Span(make([]float64, len(m.Parameters())), 0, float64(len(m.Parameters())-1))
	return numeric.Map(m.Permute(indices, permutation), func(i float64) int { return int(i) })
}

// findStateOrder returns the permutation that sorts values by the model's ordering, if it has one.
func findStateOrder(m *model.Model, values []float64) []int {
	// The last K parameters, one per state, do not affect the ordering, so they can hold the state indices.
	tagged, first := slices.Clone(values), len(values)-m.States()
	for k := range m.States() {
		tagged[first+k] = float64(k)
	}
	if m.Order() != "" {
		tagged = m.Canonicalise(tagged)
	}
	return numeric.Map(tagged[first:], func(k float64) int { return int(k) })
}

func computeOrderedIntervals(ctx context.Context, maximum *fit.Maximum, options IntervalOptions) (*ConfidenceTable, error) {
	m := maximum.Model
	c := &ConfidenceTable{Level: maximum.Options.Level}
	for i, p := range m.Parameters() {
		p.Fixed = p.Fixed || p.Alias.Sign == 0
		row := newConfidenceRow(p)
		if !maximum.Collapsed {
			row.MLE, row.Boundary = maximum.ParameterValues[i], maximum.Boundary[i] && !p.Fixed
		}
		c.Parameters = append(c.Parameters, row)
	}
	if maximum.Collapsed {
		c.notef("Without an MLE there are no Wald, profile or bootstrap intervals.")
		return c, nil
	}
	waldBudget, profileBudget := options.Effort.getBudgets()
	z := distuv.UnitNormal.Quantile((1 + c.Level) / 2)
	info, err := computeInformation(ctx, maximum, waldBudget)
	if err != nil {
		return nil, err
	}
	if info == nil {
		c.notef("The model is large, so the Wald and profile intervals are omitted; hmmc mle and hmmc compare compute them with {IntervalOptions.Effort=all}.")
	} else {
		c.addWald(info, z)
		if err := c.addProfiles(ctx, info, z, profileBudget); err != nil {
			return nil, err
		}
	}
	// A likelihood-ratio test at z does not reject the second optimum.
	if optima := maximum.Optima; len(optima) > 1 && !optima[1].Collapsed && maximum.LogLikelihood-optima[1].LogLikelihood < z*z/2 {
		c.notef("Another optimum is only %.2g lower in log-likelihood. The intervals start from the best one, and may leave out values that the other allows.",
			maximum.LogLikelihood-optima[1].LogLikelihood)
	}
	return c, c.addBootstrap(ctx, maximum, options.Bootstrap)
}

// getBounds returns the bounds of parameter i. Those of an angle are estimate - pi and estimate + pi.
func getBounds(m *model.Model, i int, estimate float64) (lowerBound, upperBound float64) {
	if m.Parameters()[i].Support == model.Circle {
		return estimate - math.Pi, estimate + math.Pi
	}
	return m.Parameters()[i].Min, m.Parameters()[i].Max
}
