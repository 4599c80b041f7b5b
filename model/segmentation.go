package model

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mathext"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// The features by which steps are assigned to states. Each reveals one kind of regime.
const (
	residualFeature    = iota // a shift of the location
	magnitudeFeature          // a change of the scale
	levelFeature              // a dependence on the value itself
	correlationFeature        // a change of the autoregression
	// SegmentationCount is the number of starts after which DrawSegmented repeats its features.
	SegmentationCount
)

// computeResiduals returns the normal pseudo-residuals of the pooled model, by column and step; 0 where there is none.
func (s *Initialiser) computeResiduals() (residuals [][]float64) {
	m, pooled := s.model, s.model.NewInstance(s.pooled)
	for c := range m.emission.columns {
		z := make([]float64, m.data.StepCount())
		for t := range z {
			if m.HasLikelihoodTerm(c, t) {
				lower, upper := pooled.ComputeCDFBounds(c, m.spec.States-1, t)
				z[t] = mathext.NormalQuantile(min(numeric.PositiveOr((lower+upper)/2, 1e-12), 1-1e-12))
			}
		}
		residuals = append(residuals, z)
	}
	return residuals
}

// DrawSegmented returns starting values fitted to a partition of the steps by a moving average of feature
// number index. The first SegmentationCount indices use equal quantiles; later ones are random.
func (s *Initialiser) DrawSegmented(index int, rng *rand.Rand) []float64 {
	m, k, kind, residuals := s.model, s.model.spec.States, index%SegmentationCount, s.getResiduals()
	halfWidth, columns := []int{residualFeature: 2, magnitudeFeature: 7, levelFeature: 1, correlationFeature: 10}[kind], residuals
	cuts := make([]float64, k-1)
	for i := range cuts {
		if cuts[i] = float64(i+1) / float64(k); index >= SegmentationCount {
			cuts[i], halfWidth = rng.Float64(), []int{0, 1, 3, 10}[rng.IntN(4)]
		}
	}
	column := 0
	if index >= SegmentationCount && rng.IntN(2) == 0 {
		column = rng.IntN(len(residuals))
		columns = residuals[column:][:1]
	}
	cumulative := make([]float64, m.data.StepCount()+1)
	level := 0.0
	for t, y := range m.data.Columns[column].Values {
		if cumulative[t+1] = cumulative[t]; !math.IsNaN(y) {
			level = y
		}
		for _, z := range columns {
			cumulative[t+1] += []float64{z[t], math.Abs(z[t]), math.Asinh(level), z[t] * z[max(t-1, 0)]}[kind]
		}
	}
	feature := make([]float64, m.data.StepCount())
	for t := range feature {
		begin, end := max(t-halfWidth, 0), min(t+halfWidth+1, len(feature))
		feature[t] = (cumulative[end] - cumulative[begin]) / float64(end-begin)
	}
	sorted, byValue := slices.Sorted(slices.Values(feature)), index >= SegmentationCount && rng.IntN(3) == 0
	slices.Sort(cuts)
	for i, p := range cuts {
		if cuts[i] = sorted[int(p*float64(len(sorted)-1))]; byValue { // reaches a rare burst
			cuts[i] = sorted[0] + p*(sorted[len(sorted)-1]-sorted[0])
		}
	}
	weights := slices.Repeat([]float64{0.02 / float64(k)}, len(feature)*k)
	for t, f := range feature {
		state, _ := slices.BinarySearch(cuts, f)
		weights[t*k+state] += 0.98
	}
	parameters := s.FitStateWeights(weights)
	m.transition.randomise(parameters, 0.85*numeric.Indicator(index < SegmentationCount || rng.IntN(5) > 0), rng)
	return parameters
}

// FitStateWeights returns the pooled parameters with the emissions refitted to a weight for each step and state, [t*K+k].
func (s *Initialiser) FitStateWeights(weights []float64) []float64 {
	m, x := s.model, s.model.NewMaximiser(s.pooled)
	tables, rows := x.Tables(), m.emission.rows
	counts := tables.ZerosLike()
	for i, w := range weights {
		if e := i%m.spec.States*rows.Count() + int(rows.ByStep[i/m.spec.States]); tables.Emission[e] > math.Inf(-1) {
			counts.Emission[e] += w
		}
	}
	if m.emission.maximise(&x.evaluator.w, x.ParameterValues, counts.Emission) == noStep {
		x.optimiseObjective(counts, 8)
	}
	return x.ParameterValues
}

// TransferParameters returns parameters with each free one replaced by the one of the same name in source, if that exists.
// A nil parameters stands for the origin of the unconstrained coordinates, where every coefficient is 0.
func (m *Model) TransferParameters(parameters []float64, source *Model, sourceParameters []float64, components ...Component) []float64 {
	if parameters = slices.Clone(parameters); parameters == nil {
		parameters = m.NewLikelihood(Tape).Constrain(make([]float64, m.Dimension()))
	}
	byName := map[string]float64{}
	for i, p := range source.parameters {
		byName[p.Name] = sourceParameters[i]
	}
	for i, p := range m.parameters {
		if value, found := byName[p.Name]; found && p.IsSampled() && (components == nil || slices.Contains(components, p.Component)) {
			parameters[i] = value
		}
	}
	return parameters
}

// HasClosedFormEmissions reports whether the M-step of every observed column needs no numerical optimisation.
func (m *Model) HasClosedFormEmissions() bool {
	return !slices.ContainsFunc(m.emission.columns, func(c observedColumn) bool { return !c.isInterceptOnly() || c.censored != nil })
}
