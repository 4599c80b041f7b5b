package model

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/internal/design"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
	"github.com/hmmc-dev/hmmc/message"
)

// laggedValues holds the previous observations of one column, on the scale of its link and centred.
type laggedValues struct {
	encoding design.LagEncoding
	scale    float64
	byLag    [][]float64 // [j][t] is the value j+1 steps before t, or 0 if that is unavailable
	// isConditioned marks the steps whose observation only supplies lags, because a lag of its own is unavailable.
	isConditioned []bool
}

// transformLag maps an observation to the scale of the link, and centres it.
func (c *observedColumn) transformLag(y, trials float64) float64 {
	switch {
	case c.family.Kind() == Successes:
		y = math.Log((y + 0.5) / (trials - y + 0.5))
	case c.hasLogitLags:
		y, _ = param.Logit(y)
	case c.hasLogLags:
		y = math.Log(max(y+c.lags.encoding.Offset, 1e-300))
	}
	return y - c.lags.encoding.Centre
}

// chooseLagOffset returns c in log(y + c): the first decile of the positive values for measurements that may be 0, and
// the mean, within [0.1, 1], for counts. With c = 1, sparse counts would need coefficients above 1, which explode.
func (c *observedColumn) chooseLagOffset(values []float64) float64 {
	if !c.hasLogLags || c.family.Check(0) != nil {
		return 0
	}
	positive := slices.DeleteFunc(slices.Clone(values), func(y float64) bool { return !(y > 0) })
	if slices.Sort(positive); len(positive) == 0 {
		return 1
	} else if c.family.Kind() == Counts {
		mean := floats.Sum(positive) / float64(len(values)-floats.Count(math.IsNaN, values))
		return min(max(math.Round(10*mean)/10, 0.1), 1)
	}
	return positive[len(positive)/10]
}

// bindLags computes the lags of observed column i. A subset takes them from its parent, so a window keeps its history.
func (c *observedColumn) bindLags(m *Model, i int, options bindOptions) {
	if options.parent != nil {
		c.lags = options.parent.emission.columns[i].lags
		c.lags.byLag = numeric.Map(c.lags.byLag, func(values []float64) []float64 { return numeric.Gather(values, options.parentSteps) })
		c.lags.isConditioned = numeric.Gather(c.lags.isConditioned, options.parentSteps)
		return
	}
	if c.lags = (laggedValues{isConditioned: m.precedesChain}); !c.acceptsLags {
		return
	}
	values, trials := m.data.Columns[i].Values, slices.Repeat([]float64{1}, m.data.StepCount())
	if column, err := m.data.FindColumn(m.spec.Trials); err == nil && m.spec.Trials != "" {
		trials = column.Values
	}
	if c.lags.encoding.Offset = c.chooseLagOffset(nil); options.fitEncoding {
		c.lags.encoding.Offset = c.chooseLagOffset(values)
	} else if i < len(m.encoding.Lags) {
		c.lags.encoding = m.encoding.Lags[i]
	}
	transformed, weights := make([]float64, len(values)), make([]float64, len(values))
	for t, y := range values {
		if !math.IsNaN(y) {
			transformed[t], weights[t] = c.transformLag(y, trials[t]), 1
		}
	}
	mean, variance := numeric.ComputeMoments(transformed, weights)
	if c.lags.scale = numeric.PositiveOr(math.Sqrt(variance), 1); options.fitEncoding && m.spec.Lags > 0 {
		c.lags.encoding.Centre = mean
		m.encoding.Lags[i] = c.lags.encoding
		for t, w := range weights {
			transformed[t] -= w * mean
		}
	}
	c.lags.isConditioned = make([]bool, len(values))
	for range m.spec.Lags {
		c.lags.byLag = append(c.lags.byLag, make([]float64, len(values)))
	}
	for s := range m.data.Ends {
		begin, end := m.data.SequenceRange(s)
		for t, runLength := begin, 0; t < end; t++ {
			c.lags.isConditioned[t] = runLength < m.conditioningLength
			for j := range min(m.spec.Lags, t-begin) {
				c.lags.byLag[j][t] = transformed[t-1-j]
			}
			runLength = (runLength + 1) * int(weights[t])
		}
	}
}

// maskConditioned returns values with NaN at the steps that are conditioned on.
func (l laggedValues) maskConditioned(values []float64) []float64 {
	if l.isConditioned != nil {
		values = slices.Clone(values)
	}
	for t, conditioned := range l.isConditioned {
		if conditioned {
			values[t] = math.NaN()
		}
	}
	return values
}

// declareLagBlocks adds the autoregressive coefficients, after those of the covariates.
// The prior of lag j has standard deviation 1/sqrt(j), which favours a stable process.
func (c *observedColumn) declareLagBlocks(layout *param.Layout, template param.Block, suffix string) error {
	for j := range c.lags.byLag {
		b := template
		b.Name, b.Covariate, b.Lag = fmt.Sprint("ar_", j+1), fmt.Sprint("lag ", j+1), j+1
		b.Scale, b.Prior = numeric.PositiveOr(c.familyBlocks[0].Scale, 1)/c.lags.scale, fmt.Sprintf("normal(0, %v)", 1/math.Sqrt(float64(j+1)))
		if err := layout.Add(&b, suffix); err != nil {
			return err
		}
		c.predictor.coefficients = append(c.predictor.coefficients, &b)
	}
	return nil
}

// bindChain marks the steps that precede the hidden chain, and returns the others; nil means all steps.
// A sequence that is too short keeps its last step, with no observation.
func (m *Model) bindChain(options bindOptions) (chainSteps []int32, chainEnds []int) {
	if m.conditioningLength == 0 {
		return nil, m.data.Ends
	}
	if options.parent != nil {
		m.precedesChain = numeric.Gather(options.parent.precedesChain, options.parentSteps)
	} else {
		m.precedesChain = make([]bool, m.data.StepCount())
	}
	for s := range m.data.Ends {
		begin, end := m.data.SequenceRange(s)
		for t := begin; t < end; t++ {
			if options.parent == nil {
				m.precedesChain[t] = t-begin < m.conditioningLength
			}
			if !m.precedesChain[t] || t == end-1 {
				chainSteps = append(chainSteps, int32(t))
			}
		}
		chainEnds = append(chainEnds, len(chainSteps))
	}
	return chainSteps, chainEnds
}

// getStepRange returns the steps [begin, end) of the data that share the state of step i of the chain.
func (m *Model) getStepRange(i int) (begin, end int) {
	switch {
	case m.chainSteps == nil:
		return i, i + 1
	case i == 0:
		return 0, int(m.chainSteps[0]) + 1
	}
	return int(m.chainSteps[i-1]) + 1, int(m.chainSteps[i]) + 1
}

// expandPath converts, in place, a path over the steps of the chain to one over the steps of the data.
func (m *Model) expandPath(path []uint8) {
	for i := len(m.chainSteps) - 1; i >= 0; i-- {
		for t, end := m.getStepRange(i); t < end; t++ {
			path[t] = path[i]
		}
	}
}

func (m *Model) validateLags() error {
	if m.spec.Lags > 0 && !slices.ContainsFunc(m.emission.columns, func(c observedColumn) bool { return c.lags.byLag != nil }) {
		return message.Errorf("{Spec.Lags} needs an uncensored column whose family has a link, and %q (%s) is not one", m.spec.Columns[0].Name, m.spec.Columns[0].Family)
	}
	return nil
}

// HasLikelihoodTerm reports whether the value of observed column c at step t
// enters the likelihood: it is present, and is not only conditioned on.
func (m *Model) HasLikelihoodTerm(c, t int) bool {
	conditioned := m.emission.columns[c].lags.isConditioned
	return !math.IsNaN(m.data.Columns[c].Values[t]) && (conditioned == nil || !conditioned[t])
}

// HasLags reports whether observed column c depends on its previous values.
func (m *Model) HasLags(c int) bool { return m.emission.columns[c].lags.byLag != nil }

// ConditioningLength returns the number of preceding values that an observation needs in order to enter the likelihood.
func (m *Model) ConditioningLength() int { return m.conditioningLength }
