package family

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
	"github.com/hmmc-dev/hmmc/message"
)

// builtIn registers the families.
var builtIn = []Family{
	poisson{}, negativeBinomial{}, binomial{}, betaBinomial{}, categorical{},
	normal{}, student{}, logNormal{}, gamma{}, weibull{}, exponential{}, beta{}, vonMises{}, wrappedCauchy{},
	zeroInflated{poisson{}}, zeroInflated{negativeBinomial{}}, zeroInflated{gamma{}}, zeroInflated{logNormal{}}, zeroInflated{weibull{}},
}

// ListNames returns the names of the built-in families.
func ListNames() []string { return numeric.Map(builtIn, Family.Name) }

// Find returns the family with the given name, in any letter case, among custom and the built-in ones.
func Find(name string, custom []Family) (Family, error) {
	all := slices.Concat(custom, builtIn)
	if i := slices.IndexFunc(all, func(f Family) bool { return strings.EqualFold(f.Name(), name) }); i >= 0 {
		return all[i], nil
	}
	return nil, fmt.Errorf("unknown family %q; use one of %s", name, strings.Join(numeric.Map(all, Family.Name), ", "))
}

// HasLink reports whether covariates and lags can act on the first parameter of f.
func HasLink(f Family) bool { return f.Parameters(Sample{})[0].Support.HasLink() }

// Family is a kind of emission distribution. Its methods take theta, the parameters of one
// state in the order of Parameters, followed by the number of trials if its Kind is Successes.
type Family interface {
	Name() string
	Kind() Kind
	// Check returns an error if y is outside the support. Its text follows the value: "is not a count".
	Check(y float64) error
	// Parameters lists one state's parameters, with priors that are weak at the scale of s,
	// which may be empty. The first is the location, on which covariates act.
	Parameters(s Sample) []param.Definition
	// Density prepares the log density of s.
	Density(s Sample) Density
	// CDF returns P(Y <= y).
	CDF(theta []float64, y float64) float64
	Mean(theta []float64) float64
	Draw(theta []float64, rng *rand.Rand) float64
}

// Density is a family applied to a sample. Goroutines share it.
type Density interface {
	// Log records the log density of each value, including all constants.
	// theta[0] has one element or one per value, and the others have one.
	Log(t *ad.Tape, theta []ad.Var) ad.Var
	// Estimate sets theta from a weight for each value. It reports whether the result
	// is the maximum of the weighted likelihood; otherwise an approximation suffices.
	Estimate(theta, weights []float64) (exact bool)
}

// Kind is the type of a family's values.
type Kind int

// The kinds of value.
const (
	Measurements Kind = iota
	Angles            // radians
	Counts            // an exposure multiplies the location
	Successes         // out of a number of trials
	Symbols           // the indices of categorical levels
)

// IsDiscrete reports whether the values are integers.
func (k Kind) IsDiscrete() bool { return k >= Counts }

// Sample is the distinct observations of one column.
type Sample struct {
	Y          []float64
	Frequency  []float64
	Trials     []float64 // 1 by default
	Exposure   []float64 // 1 by default
	LevelCount int       // of a categorical column
}

// countSupport is embedded by the families on the non-negative integers.
type countSupport struct{}

func (countSupport) Kind() Kind { return Counts }

func (countSupport) Check(y float64) error {
	if !numeric.IsCount(y) {
		return message.Errorf("is not a count; for measurements use {Spec.Family=normal}")
	}
	return nil
}

// positiveSupport is embedded by the families on the positive numbers.
type positiveSupport struct{}

func (positiveSupport) Kind() Kind { return Measurements }

func (positiveSupport) Check(y float64) error {
	if y <= 0 {
		return message.Errorf("is not above 0, as this family requires; use {Spec.Family=normal}, or mark the value as missing")
	}
	return nil
}
