package design

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/internal/dataset"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
)

// Limits on the expansion of one list of terms.
const maxCovariates, maxMatrixSize = 1000, 100_000_000

// Matrix holds centred covariates, with one row for each distinct pattern of their values.
type Matrix struct {
	Patterns   dataset.Codes // each step's row
	Covariates []Covariate
	Columns    [][]float64 // by covariate and row
}

// Covariate describes one column of a Matrix.
type Covariate struct {
	Name string
	// Scale is its standard deviation, or 1 for an indicator.
	Scale  float64
	values []float64
}

// Size returns the number of entries.
func (m Matrix) Size() int { return len(m.Columns) * m.Patterns.Count() }

// AppendColumns returns m with further columns, which have one value per step and no entry in Covariates.
func (m Matrix) AppendColumns(columns [][]float64) Matrix {
	extended := Matrix{Patterns: m.Patterns, Covariates: m.Covariates}
	for _, column := range columns {
		extended.Patterns = extended.Patterns.Combine(dataset.EncodeValues(column))
	}
	for _, column := range m.Columns {
		extended.Columns = append(extended.Columns, numeric.Map(extended.Patterns.FirstStep, func(t int32) float64 { return column[m.Patterns.At(int(t))] }))
	}
	for _, column := range columns {
		extended.Columns = append(extended.Columns, numeric.Gather(column, extended.Patterns.FirstStep))
	}
	return extended
}

// Encode returns the matrix of terms on data. With fit, it first fits e: it centres each covariate on its
// mean, and drops the levels that occur at no step for which isObserved holds. A nil isObserved always holds.
func (e *Encoding) Encode(data dataset.Data, terms []string, fit bool, isObserved func(t int) bool) (Matrix, error) {
	m, variables := Matrix{Patterns: dataset.ConstantCodes}, map[termVariable]dataset.Column{}
	products, err := parseTerms(terms)
	if len(products) == 0 {
		return m, err
	}
	for _, product := range products {
		if v := product[0]; len(product) == 1 {
			if variables[v], err = e.evaluateVariable(data, v); err != nil {
				return m, err
			}
			m.Patterns = m.Patterns.Combine(dataset.EncodeValues(variables[v].Values))
		}
	}
	frequency, observedFrequency := make([]float64, m.Patterns.Count()), make([]float64, m.Patterns.Count())
	for t := range data.StepCount() {
		frequency[m.Patterns.At(t)]++
		observedFrequency[m.Patterns.At(t)] += numeric.Indicator(fit && isObserved != nil && isObserved(t))
	}
	if floats.Sum(observedFrequency) == 0 {
		observedFrequency = frequency
	}
	for _, product := range products {
		covariates, hasFactor := []Covariate{{values: slices.Repeat([]float64{1}, len(frequency))}}, false
		for _, v := range product {
			values, levels := numeric.Gather(variables[v].Values, m.Patterns.FirstStep), variables[v].Levels
			if n := len(m.Covariates) + len(covariates)*max(len(levels)-1, 2*v.harmonicCount, 1); n > maxCovariates || n*len(frequency) > maxMatrixSize {
				return m, fmt.Errorf("the terms make %d covariates of %d values; the limits are %d covariates and 100 million values in all", n, len(frequency), maxCovariates)
			}
			if hasFactor = hasFactor || levels != nil; fit && levels != nil {
				e.chooseReference(v.text, levels, values, observedFrequency)
			}
			covariates = multiplyCovariates(covariates, v.expandBasis(values, levels, max(slices.Index(levels, e.References[v.text]), 0)))
		}
		previousCount := len(m.Covariates)
		for _, c := range covariates {
			if fit && hasFactor && floats.Dot(numeric.Map(c.values, math.Abs), observedFrequency) == 0 {
				e.Dropped = append(e.Dropped, c.Name)
			} else if e.centreCovariate(&c, frequency, fit) {
				m.Covariates, m.Columns = append(m.Covariates, c), append(m.Columns, c.values)
			}
		}
		if fit && len(product) == 1 && len(m.Covariates) == previousCount {
			return m, fmt.Errorf("%s has the same value at every step with an observation, so it can have no effect", product[0].text)
		}
	}
	if fit {
		return m, m.validateRank()
	}
	return m, nil
}

var signNames = strings.NewReplacer("+", "plus", "-", "minus", "−", "minus", "<", "lt", ">", "gt", "=", "eq", "≤", "le", "≥", "ge")

// nameLevels returns the suffix of each level's coefficient. If two levels after reference would share a
// suffix, each level that shares one has its signs replaced by names, and then its number appended if necessary.
func nameLevels(levels []string, reference int) []string {
	names, useCount, collision := make([]string, len(levels)), map[string]int{}, false
	for i, level := range slices.Backward(levels) {
		if rest, negative := strings.CutPrefix(level, "-"); negative {
			level = "minus" + rest
		}
		names[i] = param.JoinName(level)
		useCount[names[i]]++
		collision = collision || i > reference && useCount[names[i]] > 1
	}
	taken := maps.Clone(useCount)
	for i, name := range names {
		if collision && useCount[name] > 1 {
			for name = param.JoinName(signNames.Replace(levels[i])); taken[name] > 0; {
				name = param.JoinName(name, fmt.Sprint("level", i+1))
			}
			names[i], taken[name] = name, 1
		}
	}
	return names
}

// expandBasis returns the covariates of v at the values x. A factor has an indicator for each level after reference.
func (v termVariable) expandBasis(x []float64, levels []string, reference int) (covariates []Covariate) {
	add := func(suffix string, f func(float64) float64) {
		covariates = append(covariates, Covariate{Name: v.text + suffix, values: numeric.Map(x, f)})
	}
	names := nameLevels(levels, reference)
	for level := reference + 1; level < len(levels); level++ {
		add("_"+names[level], func(value float64) float64 { return numeric.Indicator(int(value) == level) })
	}
	for h := 1; h <= v.harmonicCount; h++ {
		frequency := 2 * math.Pi * float64(h) / v.period
		if float64(2*h) < v.period { // at the Nyquist frequency the sine is 0
			add(fmt.Sprint("_sin", h), func(t float64) float64 { return math.Sin(frequency * t) })
		}
		add(fmt.Sprint("_cos", h), func(t float64) float64 { return math.Cos(frequency * t) })
	}
	if levels == nil && v.harmonicCount == 0 {
		add("", func(value float64) float64 { return value })
	}
	return covariates
}

// chooseReference records the first level of a factor that has an observation, unless that is levels[0].
func (e *Encoding) chooseReference(factor string, levels []string, values, observedFrequency []float64) {
	first := len(levels) - 1
	for pattern, level := range values {
		if observedFrequency[pattern] > 0 {
			first = min(first, int(level))
		}
	}
	if first > 0 {
		e.References[factor] = levels[first]
	}
}

func multiplyCovariates(left, right []Covariate) (products []Covariate) {
	for _, r := range right {
		for _, l := range left {
			products = append(products, Covariate{Name: param.JoinName(l.Name, r.Name), values: floats.MulTo(make([]float64, len(l.values)), l.values, r.values)})
		}
	}
	return products
}

// centreCovariate subtracts the centre of c and sets its Scale. It reports whether c is kept.
func (e *Encoding) centreCovariate(c *Covariate, frequency []float64, fit bool) bool {
	mean, variance := numeric.ComputeMoments(c.values, frequency)
	isConstant := variance <= 1e-24*mean*mean
	if c.Scale = math.Sqrt(variance); isConstant || !slices.ContainsFunc(c.values, func(v float64) bool { return v != 0 && v != 1 }) {
		c.Scale = 1
	}
	if fit && isConstant {
		e.Dropped = append(e.Dropped, c.Name)
	} else if fit {
		e.Centres[c.Name] = mean
	}
	floats.AddConst(-e.Centres[c.Name], c.values)
	return !slices.Contains(e.Dropped, c.Name)
}

// validateRank finds, by Gram-Schmidt, a covariate that is a linear combination of the preceding ones.
func (m Matrix) validateRank() error {
	var basis [][]float64
	for _, c := range m.Covariates {
		residual := slices.Clone(c.values)
		floats.Scale(1/floats.Norm(residual, 2), residual)
		for _, b := range basis {
			floats.AddScaled(residual, -floats.Dot(residual, b), b)
		}
		norm := floats.Norm(residual, 2)
		if norm < 1e-7 {
			return fmt.Errorf("%s is a combination of the covariates before it, so its effect is not identifiable; drop a term", c.Name)
		}
		floats.Scale(1/norm, residual)
		basis = append(basis, residual)
	}
	return nil
}
