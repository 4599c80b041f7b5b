package param

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/message"
)

// prior is a univariate distribution truncated to a parameter's support.
type prior struct {
	Expression
	distribution
	logConstant float64 // normalises the truncated density
}

// distribution pairs a gonum distribution with its unnormalised log density, for inner loops.
type distribution struct {
	reference interface {
		LogProb(x float64) float64
		CDF(x float64) float64
		Quantile(p float64) float64
	}
	logKernel func(x float64) (value, derivative float64)
}

// distributions have Stan's names and arguments. The arguments from index firstPositive on must be positive.
var distributions = map[string]struct {
	argumentNames string
	firstPositive int
	support       Support
	construct     func(a []float64) distribution
}{
	"normal": {"mean, sd", 1, Real, func(a []float64) distribution {
		return distribution{distuv.Normal{Mu: a[0], Sigma: a[1]}, func(x float64) (float64, float64) {
			z := (x - a[0]) / a[1]
			return -z * z / 2, -z / a[1]
		}}
	}},
	"cauchy":      {"location, scale", 1, Real, func(a []float64) distribution { return newStudent(1, a[0], a[1]) }},
	"student_t":   {"degrees of freedom, location, scale", 2, Real, func(a []float64) distribution { return newStudent(a[0], a[1], a[2]) }},
	"gamma":       {"shape, rate", 0, Positive, func(a []float64) distribution { return newGamma(a[0], a[1]) }},
	"exponential": {"rate", 0, Positive, func(a []float64) distribution { return newGamma(1, a[0]) }},
	"inv_gamma": {"shape, scale", 0, Positive, func(a []float64) distribution {
		return distribution{distuv.InverseGamma{Alpha: a[0], Beta: a[1]}, func(x float64) (float64, float64) {
			return -(a[0]+1)*math.Log(x) - a[1]/x, (a[1]/x - a[0] - 1) / x
		}}
	}},
	"lognormal": {"mean of the log, sd of the log", 1, Positive, func(a []float64) distribution {
		return distribution{distuv.LogNormal{Mu: a[0], Sigma: a[1]}, func(x float64) (float64, float64) {
			z := (math.Log(x) - a[0]) / a[1]
			return -z * (z/2 + a[1]), -(z/a[1] + 1) / x
		}}
	}},
	"beta": {"a, b", 0, Probability, func(a []float64) distribution {
		return distribution{distuv.Beta{Alpha: a[0], Beta: a[1]}, func(x float64) (float64, float64) {
			return numeric.MultiplyOrZero(a[0]-1, math.Log(x)) + numeric.MultiplyOrZero(a[1]-1, math.Log1p(-x)),
				numeric.MultiplyOrZero(a[0]-1, 1/x) - numeric.MultiplyOrZero(a[1]-1, 1/(1-x))
		}}
	}},
}

func newGamma(shape, rate float64) distribution {
	return distribution{distuv.Gamma{Alpha: shape, Beta: rate}, func(x float64) (float64, float64) {
		if shape == 1 {
			return -rate * x, -rate
		}
		return (shape-1)*math.Log(x) - rate*x, (shape-1)/x - rate
	}}
}

func newStudent(nu, location, scale float64) distribution {
	return distribution{distuv.StudentsT{Mu: location, Sigma: scale, Nu: nu}, func(x float64) (float64, float64) {
		z := (x - location) / scale
		return -(nu + 1) / 2 * math.Log1p(z*z/nu), -(nu + 1) * z / (nu + z*z) / scale
	}}
}

// flatPrior is constant. Its normalising constant is that of the circle.
var flatPrior = prior{Expression{Name: "flat"}, distribution{logKernel: func(float64) (float64, float64) { return 0, 0 }}, -math.Log(2 * math.Pi)}

// Expression is a parsed "name(1, 2)".
type Expression struct {
	Name      string
	Arguments []float64
}

// ParseExpression parses text such as "gamma(1, 0.01)".
func ParseExpression(text string) (Expression, error) {
	name, rest, opened := strings.Cut(strings.TrimSpace(text), "(")
	list, closed := strings.CutSuffix(rest, ")")
	if !opened || !closed {
		return Expression{}, errors.New("write the distribution like gamma(1, 0.01)")
	}
	arguments, err := parseNumbers(list)
	return Expression{strings.ToLower(strings.TrimSpace(name)), arguments}, err
}

// parseNumbers parses a number or a list of numbers, ignoring square brackets.
func parseNumbers(text string) (numbers []float64, err error) {
	for field := range strings.SplitSeq(text, ",") {
		field = strings.Trim(field, "[] \t")
		x, err := strconv.ParseFloat(field, 64)
		if err != nil || !numeric.IsFinite(x) {
			return nil, fmt.Errorf("%q is not a number", field)
		}
		numbers = append(numbers, x)
	}
	return numbers, nil
}

// Format returns the expression with the given number of significant digits; -1 is exact.
func (e Expression) Format(digits int) string {
	if e.Arguments == nil {
		return e.Name
	}
	return e.Name + "(" + strings.Join(numeric.Map(e.Arguments, func(x float64) string { return strconv.FormatFloat(x, 'g', digits, 64) }), ", ") + ")"
}

func (e Expression) equals(other Expression) bool {
	return e.Name == other.Name && slices.Equal(e.Arguments, other.Arguments)
}

// newPrior returns the distribution that e names, truncated to the support of d.
func newPrior(e Expression, d Definition) (prior, error) {
	kind, known := distributions[e.Name]
	switch {
	case d.Support == Circle:
		return prior{}, message.Errorf("an angle's prior is flat; to set its value use {Spec.Fix}")
	case !known:
		return prior{}, fmt.Errorf("%s takes one of %s", d.Name, strings.Join(slices.Sorted(maps.Keys(distributions)), ", "))
	case len(e.Arguments) != 1+strings.Count(kind.argumentNames, ","):
		return prior{}, fmt.Errorf("write %s(%s)", e.Name, kind.argumentNames)
	case slices.Min(e.Arguments[kind.firstPositive:]) <= 0 || e.Name == "student_t" && e.Arguments[0] <= 0:
		return prior{}, fmt.Errorf("in %s(%s), shapes, scales and rates must be above 0", e.Name, kind.argumentNames)
	case kind.support > d.Support:
		return prior{}, fmt.Errorf("%s does not cover every value that %s can take", e.Name, d.Name)
	}
	p := prior{Expression: e, distribution: kind.construct(e.Arguments)}
	mass := p.computeMassBelow(d, math.Inf(1))
	interiorPoint := []float64{Real: e.Arguments[max(kind.firstPositive-1, 0)], Positive: 1, Probability: 0.5}[kind.support]
	logKernel, _ := p.logKernel(interiorPoint)
	p.logConstant = p.reference.LogProb(interiorPoint) - logKernel - math.Log(mass)
	if !(mass > 1e-12) || !numeric.IsFinite(p.logConstant) {
		return prior{}, fmt.Errorf("%s leaves no probability for the values that %s can take", e.Format(6), d.Name)
	}
	return p, nil
}

// computeMassBelow returns the untruncated probability of the part of d's support below x.
func (p prior) computeMassBelow(d Definition, x float64) float64 {
	lower, upper := d.Bounds()
	cdf := func(x float64) float64 {
		if math.IsInf(x, 0) {
			return max(math.Copysign(1, x), 0)
		}
		return p.reference.CDF(x)
	}
	return cdf(min(max(x, lower), upper)) - cdf(lower)
}

// computeLogOrderProbability returns the log probability that independent draws from priors are ascending.
func computeLogOrderProbability(priors []prior, d Definition) float64 {
	if !slices.ContainsFunc(priors, func(p prior) bool { return !p.equals(priors[0].Expression) }) {
		return -numeric.LogFactorial(float64(len(priors)))
	}
	grid := []float64{math.Inf(-1), math.Inf(1)}
	for _, p := range priors {
		for z := -6.0; z < 6; z += 0.02 {
			grid = append(grid, p.reference.Quantile(distuv.UnitNormal.CDF(z)))
		}
	}
	slices.Sort(grid)
	// ascending[i] is the probability that the draws so far are ascending and below grid[i].
	ascending := slices.Repeat([]float64{1}, len(grid))
	for _, p := range priors {
		next, mass := make([]float64, len(grid)), p.computeMassBelow(d, math.Inf(1))
		for i := 1; i < len(grid); i++ {
			next[i] = next[i-1] + (ascending[i-1]+ascending[i])/2*(p.computeMassBelow(d, grid[i])-p.computeMassBelow(d, grid[i-1]))/mass
		}
		ascending = next
	}
	return math.Log(max(ascending[len(grid)-1], 1e-300))
}
