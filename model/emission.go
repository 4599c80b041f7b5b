package model

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/dataset"
	"github.com/hmmc-dev/hmmc/internal/family"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
	"github.com/hmmc-dev/hmmc/message"
)

// emissionComponent is the distribution of the observed columns, which are independent given the state.
type emissionComponent struct {
	families []Family
	columns  []observedColumn

	rows             dataset.Codes // each step's row of the emission table
	knownStates      []float64     // by row: the known state from 1, or NaN; nil without Spec.KnownState
	hasObservation   []bool        // by row
	observationCount int
}

// observedColumn is the emission model of one column, bound to its distinct observations.
type observedColumn struct {
	name         string
	family       Family
	familyBlocks []*param.Block
	predictor    linearPredictor // of familyBlocks[0]
	hasExposure  bool
	acceptsLags  bool
	hasLogitLags bool
	hasLogLags   bool // the family is on the non-negative numbers

	lags           laggedValues
	conditions     *conditions
	sample         Sample
	density        Density
	censored       []censoredObservation
	conditionIndex []int32 // by observation
	// observationIndex maps each row of the emission table to an index into sample, or to len(sample.Y) where the value is missing.
	observationIndex                         []int32
	isIdentityIndex, hasContiguousConditions bool
}

func newEmissionComponent(spec Spec, data Data) *emissionComponent {
	c := &emissionComponent{}
	for _, observed := range spec.Columns {
		f, _ := family.Find(observed.Family, spec.Families) // Resolve validated the name
		c.families = append(c.families, f)
		column, _ := data.FindColumn(observed.Name)
		hasLogitLink := f.Parameters(Sample{})[0].Support == Probability
		c.columns = append(c.columns, observedColumn{
			name: observed.Name, family: f, hasExposure: spec.Exposure != "" && f.Kind() == Counts,
			acceptsLags: family.HasLink(f) && column.Censoring == nil, hasLogLags: f.Check(-1) != nil && !hasLogitLink, hasLogitLags: hasLogitLink,
		})
	}
	return c
}

func (c *emissionComponent) declareBlocks(m *Model) error {
	hasLink := false
	for i := range c.columns {
		column, suffix := &c.columns[i], ""
		if len(c.columns) > 1 {
			suffix = column.name
		}
		template := param.Block{Name: "beta", Axes: m.newAxes(param.StateAxis), Component: EmissionComponent, Column: i}
		for _, definition := range column.family.Parameters(column.sample) {
			b := template
			if b.Definition = definition; b.Support == Simplex {
				b.Axes = append(b.Axes[:1:1], param.Axis{Kind: param.SymbolAxis, Size: column.sample.LevelCount})
			}
			if err := m.layout.Add(&b, suffix); err != nil {
				return err
			}
			column.familyBlocks = append(column.familyBlocks, &b)
		}
		if location := column.familyBlocks[0]; location.Support.HasLink() {
			hasLink = true
			err := column.predictor.declareCoefficients(m.layout, template, numeric.PositiveOr(location.Scale, 1), suffix)
			if err = cmp.Or(err, column.declareLagBlocks(m.layout, template, suffix)); err != nil {
				return err
			}
		}
	}
	if !hasLink && len(m.spec.EmissionOn) > 0 {
		return message.Errorf("{Spec.EmissionOn} needs a family with a link, and %s has none; covariates can still act through {Spec.TransitionOn}", c.families[0].Name())
	}
	return nil
}

func (c *observedColumn) isInterceptOnly() bool {
	return len(c.predictor.coefficients) == 0 && !c.hasExposure
}

// recordLocation records the first parameter in state k: one value, or one for each condition.
func (c *observedColumn) recordLocation(w *workspace, k int) ad.Var {
	t, location := &w.tape, c.predictor.recordResponse(w, c.familyBlocks[0], k, w.sharedEffects[c.familyBlocks[0].Column])
	if location.Len() > 1 && location.Len() < c.conditions.Count() {
		location = t.Gather(location, c.conditions.designRow)
	}
	if c.hasExposure {
		location = t.Mul(location, t.Input(c.conditions.exposure...))
	}
	return location
}

// recordLogDensity records the column's log density in state k, for each row of the emission table.
func (c *observedColumn) recordLogDensity(w *workspace, k int) ad.Var {
	t := &w.tape
	if len(c.sample.Y) == 0 {
		return t.Gather(t.Input(0), c.observationIndex)
	}
	w.theta = w.theta[:0]
	for i, b := range c.familyBlocks {
		v := w.blocks[b.ID]
		switch {
		case b.Support == Simplex:
			w.parts = w.parts[:0]
			for e := k; e < b.Size(); e += w.spec.States {
				w.parts = append(w.parts, v.At(e))
			}
			v = t.Concat(w.parts...)
		case i == 0:
			if v = c.recordLocation(w, k); v.Len() > 1 && c.hasContiguousConditions {
				v = v.Slice(int(c.conditionIndex[0]), int(c.conditionIndex[0])+len(c.conditionIndex))
			} else if v.Len() > 1 {
				v = t.Gather(v, c.conditionIndex)
			}
		default:
			v = v.At(k)
		}
		w.theta = append(w.theta, v)
	}
	logDensity := c.density.Log(t, w.theta)
	if c.censored != nil {
		logDensity = c.recordCensoring(w, logDensity)
	}
	if c.isIdentityIndex {
		return logDensity
	}
	return t.Gather(t.Concat(logDensity, t.Input(0)), c.observationIndex)
}

// recordTable sums the columns' log densities. An entry is -Inf where the step is known to be in another state.
func (c *emissionComponent) recordTable(w *workspace) ad.Var {
	t := &w.tape
	w.byState, w.sharedEffects = w.byState[:0], w.sharedEffects[:0]
	for i := range c.columns {
		w.sharedEffects = append(w.sharedEffects, c.columns[i].predictor.recordSharedEffect(w, c.columns[i].familyBlocks[0]))
	}
	for k := range w.spec.States {
		sum := c.columns[0].recordLogDensity(w, k)
		for i := 1; i < len(c.columns); i++ {
			sum = t.Add(sum, c.columns[i].recordLogDensity(w, k))
		}
		if c.knownStates != nil {
			mask, logMask := t.NewVar(len(c.knownStates))
			for row, state := range c.knownStates {
				if logMask[row] = 0; !math.IsNaN(state) && int(state) != k+1 {
					logMask[row] = math.Inf(-1)
				}
			}
			sum = t.Add(sum, mask)
		}
		w.byState = append(w.byState, sum)
	}
	return t.Concat(w.byState...)
}

// appendTheta appends the family's arguments in state k, at the covariates' centres and unit exposure.
func (c *observedColumn) appendTheta(dst, parameters []float64, k int, trials float64) []float64 {
	for _, b := range c.familyBlocks {
		for e := k; e < b.Size(); e += b.Axes[0].Size {
			dst = append(dst, parameters[b.Offset+e])
		}
	}
	if c.family.Kind() == Successes {
		dst = append(dst, trials)
	}
	return dst
}

func (c *emissionComponent) maximise(w *workspace, parameters, counts []float64) (quality stepQuality) {
	for i := range c.columns {
		if column := &c.columns[i]; column.isInterceptOnly() && column.censored == nil {
			quality = max(quality, column.estimateParameters(w, parameters, func(k int) []float64 { return column.sumWeights(w, counts, k) }))
		} else {
			quality = noStep
		}
	}
	return quality
}

// sumWeights returns the expected number of times that state k emitted each observation. It is valid until the next call.
func (c *observedColumn) sumWeights(w *workspace, counts []float64, k int) []float64 {
	n := len(c.sample.Y)
	w.weights = slices.Grow(w.weights[:0], n+1)[:n+1]
	clear(w.weights)
	for row, i := range c.observationIndex {
		w.weights[i] += counts[k*len(c.observationIndex)+row]
	}
	return w.weights[:n]
}

// estimateParameters sets the family's parameters from each state's weights, ignoring covariates.
func (c *observedColumn) estimateParameters(w *workspace, parameters []float64, getWeights func(k int) []float64) (quality stepQuality) {
	var totals [MaxStates]float64
	for k := range w.spec.States {
		weights := getWeights(k)
		if totals[k] = floats.Sum(weights); totals[k] < 1e-30 {
			continue
		}
		if w.thetaValues = c.appendTheta(w.thetaValues[:0], parameters, k, 0); !c.density.Estimate(w.thetaValues, weights) {
			quality = approximateStep
		}
		for i, b := range c.familyBlocks {
			switch v := w.thetaValues[i]; {
			case b.Support == Simplex: // the family's only parameter
				b.NormaliseCounts(parameters, func(e int) float64 { return w.thetaValues[e/w.spec.States] * numeric.Indicator(e%w.spec.States == k) })
			case !b.IsFree(k):
				if len(c.familyBlocks) > 1 {
					quality = approximateStep
				}
			case numeric.IsFinite(v) && b.Support == Positive:
				b.Slice(parameters)[k] = max(v, b.LowerBound)
			case numeric.IsFinite(v):
				b.Slice(parameters)[k] = v
			}
		}
	}
	for _, b := range c.familyBlocks {
		if entries := b.Slice(parameters); b.Shared && b.IsFree(0) {
			mean, _ := numeric.ComputeMoments(entries, totals[:len(entries)])
			for k := range entries {
				entries[k] = mean
			}
			quality = approximateStep
		}
	}
	return quality
}

// isCollapsed reports whether a state has degenerated onto one value, or onto two single observations.
func (c *observedColumn) isCollapsed(w *workspace, parameters, counts []float64) bool {
	for _, b := range c.familyBlocks {
		for k := 0; b.CanCollapse && k < b.Size(); k++ {
			if !b.IsFree(k) {
				continue
			}
			weights := c.sumWeights(w, counts, k)
			for i, y := range c.sample.Y { // an atom or a range has a bounded probability
				weights[i] *= numeric.Indicator(y != 0 || !family.HasPointMass(c.family))
			}
			for _, o := range c.censored {
				weights[o.index] = 0
			}
			total, largest := floats.Sum(weights), slices.Max(weights)
			degenerate := total > 0.5 && (largest > 0.99*total || total < 2.5 && largest > 0.4*total)
			if degenerate && !b.Shared || total > 0.5 && b.Slice(parameters)[k] < 1.01*b.LowerBound {
				return true
			}
		}
	}
	return false
}

func (c *emissionComponent) estimateCostPerState() (cost float64) {
	for _, column := range c.columns {
		cost += 2 * float64(3*len(column.sample.Y)+c.rows.Count())
		cost += float64(len(column.lags.byLag) * column.predictor.matrix.Patterns.Count())
	}
	return cost + float64(len(c.columns[0].predictor.matrix.Covariates)*c.columns[0].predictor.matrix.Patterns.Count())
}

// IsInterceptOnly reports whether observed column c has no covariate, lag or exposure.
func (m *Model) IsInterceptOnly(c int) bool { return m.emission.columns[c].isInterceptOnly() }

// ConditionIndex numbers the distinct covariates, lags, exposures and trials of observed column c.
// Steps with the same index have the same [Instance.Theta].
func (m *Model) ConditionIndex(c, t int) int { return int(m.emission.columns[c].conditions.At(t)) }
