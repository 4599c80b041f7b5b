package model

import (
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
)

// nestedFamilies maps a family to the one that it equals at a limit of its last parameter.
var nestedFamilies = map[string]string{
	"negbinomial": "poisson", "student_t": "normal", "zipoisson": "poisson", "zinegbinomial": "negbinomial", "betabinomial": "binomial",
}

// limitValues holds, for the last parameter of each key of nestedFamilies, a value near that limit.
var limitValues = map[string]float64{"phi": 1e8, "nu": 1e7, "zero": 1e-9}

// ListNestedModels returns the models of the same observations that lack one feature of m: the terms
// of the transitions (first, if m has any), the terms of the emissions, the lags, or the families' extra parameter.
func (m *Model) ListNestedModels() (nested []*Model) {
	add := func(hasFeature bool, removeFeature func(spec *Spec)) {
		if spec := m.spec; hasFeature {
			removeFeature(&spec)
			if other, err := m.buildNestedModel(spec); err == nil && other.ObservationCount() == m.ObservationCount() {
				nested = append(nested, other)
			}
		}
	}
	columns := slices.Clone(m.spec.Columns)
	for i, c := range columns {
		if name, found := nestedFamilies[c.Family]; found {
			columns[i].Family = name
		}
	}
	add(len(m.spec.TransitionOn) > 0, func(spec *Spec) { spec.TransitionOn = nil })
	add(len(m.spec.EmissionOn) > 0, func(spec *Spec) { spec.EmissionOn = nil })
	add(m.spec.Lags > 0, func(spec *Spec) { spec.Lags = 0 })
	add(!slices.Equal(columns, m.spec.Columns), func(spec *Spec) { spec.Family, spec.Columns = "", columns })
	return nested
}

// buildNestedModel applies spec to the data of m, without its priors and the statements about parameters that it lacks.
func (m *Model) buildNestedModel(spec Spec) (*Model, error) {
	build := func() (*Model, error) {
		return Restore(m.data, spec, Snapshot{ConditioningLength: m.conditioningLength})
	}
	spec.Priors, spec.Order = nil, ""
	addValid := func(accepted *[]string, statements []string) {
		for _, statement := range statements {
			*accepted = append(*accepted, statement)
			if _, err := build(); err != nil {
				*accepted = (*accepted)[:len(*accepted)-1]
			}
		}
	}
	if nested, err := build(); err == nil {
		return nested, nil
	}
	spec.Share, spec.Fix = nil, nil
	addValid(&spec.Share, m.spec.Share)
	addValid(&spec.Fix, m.spec.Fix)
	return build()
}

// EmbedParameters returns the parameters at which m has the likelihood of nested at nestedParameters.
func (m *Model) EmbedParameters(nested *Model, nestedParameters []float64) []float64 {
	parameters := m.TransferParameters(nil, nested, nestedParameters)
	for _, b := range m.layout.Filter((*param.Block).IsFamilyParameter) {
		limit, hasLimit := limitValues[b.BaseName]
		if !hasLimit || slices.ContainsFunc(nested.parameters, func(p Parameter) bool { return p.Block == b.Name }) {
			continue
		}
		for e, fixed := range b.Fixed {
			if math.IsNaN(fixed) {
				b.Slice(parameters)[e] = limit
			}
		}
	}
	return parameters
}

// ListCoefficientStarts returns copies of parameters, each with one coefficient of a rare transition at a large
// positive or negative value. A covariate can separate a few transitions, and such a maximum is far from 0.
func (m *Model) ListCoefficientStarts(parameters []float64) (starts [][]float64) {
	const maxTransitionCount, magnitude, margin = 15, 3, 0.003 // expected transitions; per standard deviation; of a probability
	if len(m.spec.TransitionOn) == 0 {
		return nil
	}
	departures := m.NewInstance(parameters).ComputeStateStatistics().Departures
	k := m.spec.States
	blocks := m.layout.Filter(func(b *param.Block) bool { return b.Component == TransitionComponent && !b.Derived })
	for _, b := range blocks[1:] { // the first is A
		for e := range b.Size() {
			if !b.IsFree(e) || blocks[0].Slice(parameters)[e]*departures[e%k] > maxTransitionCount {
				continue
			}
			for _, sign := range []float64{-1, 1} {
				start := slices.Clone(parameters)
				blocks[0].NormaliseCounts(start, func(entry int) float64 {
					return blocks[0].Slice(parameters)[entry] + margin*numeric.Indicator(entry == e)
				})
				b.Slice(start)[e] = sign * magnitude * b.Scale
				starts = append(starts, start)
			}
		}
	}
	return starts
}
