package model

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// Initialiser draws starting values for Baum-Welch. Goroutines may share it.
type Initialiser struct {
	model        *Model
	pooled       []float64 // every state fitted to all the data
	ranked       [][]int   // by column: its observations in ascending order of their values
	getResiduals func() [][]float64
}

// GetPooled returns the parameters at which every state is fitted to all the data.
func (s *Initialiser) GetPooled() []float64 { return slices.Clone(s.pooled) }

// NewInitialiser fits the pooled model, in which all states are equal.
func (m *Model) NewInitialiser() *Initialiser {
	x := m.NewMaximiser(m.NewLikelihood(Tape).Constrain(make([]float64, m.Dimension())))
	for _, column := range m.emission.columns {
		column.estimateParameters(&x.evaluator.w, x.ParameterValues, func(int) []float64 { return column.sample.Frequency })
		meanExposure, _ := numeric.ComputeMoments(column.sample.Exposure, column.sample.Frequency)
		for k, b := 0, column.familyBlocks[0]; column.hasExposure && k < b.Size(); k++ {
			if b.IsFree(k) {
				b.Slice(x.ParameterValues)[k] /= numeric.PositiveOr(meanExposure, 1)
			}
		}
	}
	if !m.HasClosedFormEmissions() {
		x.optimiseObjective(m.newPooledCounts(x.Tables()), 200)
	}
	s := &Initialiser{model: m, pooled: x.ParameterValues}
	s.getResiduals = sync.OnceValue(s.computeResiduals)
	for _, column := range m.emission.columns {
		score := column.sample.Y
		if column.family.Kind() == Successes {
			score = floats.DivTo(make([]float64, len(score)), score, column.sample.Trials)
		}
		order := diagnostics.IdentityPermutation(len(score))
		slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(score[i], score[j]) })
		s.ranked = append(s.ranked, order)
	}
	return s
}

// newPooledCounts returns counts in which every state emits every step that is possible in it.
func (m *Model) newPooledCounts(p hmm.Tables) hmm.Tables {
	counts := p.ZerosLike()
	for _, row := range m.emission.rows.ByStep {
		for e := int(row); e < len(p.Emission); e += m.emission.rows.Count() {
			counts.Emission[e] += numeric.Indicator(p.Emission[e] > math.Inf(-1))
		}
	}
	return counts
}

// DrawParameters returns random starting values. Each state is fitted to a random band of the data's
// quantiles. Four starts in five have persistent states, which find far more optima than flat rows do.
func (s *Initialiser) DrawParameters(rng *rand.Rand) []float64 {
	m, stateCount := s.model, s.model.spec.States
	x := m.NewMaximiser(s.pooled)
	m.transition.randomise(x.ParameterValues, 0.8*numeric.Indicator(rng.IntN(5) > 0), rng)
	if m.HasStructuralZero() && rng.IntN(2) == 0 {
		x.Approximate = true
		x.Maximise(m.newSegmentedCounts(x.Tables(), rng))
		return x.ParameterValues
	}
	if !m.HasClosedFormEmissions() {
		return s.DrawSegmented(SegmentationCount+rng.IntN(SegmentationCount), rng)
	}
	// Quantiles of the distinct values reach a rare burst, which quantiles of the steps miss.
	byDistinctValue, shareCentres, stratify := rng.IntN(2) == 0, rng.IntN(2) == 0, rng.IntN(2) == 0
	centres := make([]float64, stateCount)
	for c, column := range m.emission.columns {
		if c == 0 || !shareCentres {
			for k, stratum := range rng.Perm(stateCount) {
				if centres[k] = rng.Float64(); stratify {
					centres[k] = (float64(stratum) + centres[k]) / float64(stateCount)
				}
			}
		}
		drawWeights := func(k int) []float64 {
			return drawBandWeights(column.sample.Frequency, s.ranked[c], byDistinctValue, centres[k], (0.05+0.5*rng.Float64())/float64(stateCount), rng)
		}
		column.estimateParameters(&x.evaluator.w, x.ParameterValues, drawWeights)
	}
	return x.ParameterValues
}

// newSegmentedCounts returns counts in which each sequence passes through the states in order, with random change points.
func (m *Model) newSegmentedCounts(p hmm.Tables, rng *rand.Rand) hmm.Tables {
	counts, changePoints, rows := m.newPooledCounts(p), make([]float64, m.spec.States-1), m.emission.rows
	floats.Scale(1e-3, counts.Emission)
	for k := range changePoints {
		changePoints[k] = rng.Float64()
	}
	slices.Sort(changePoints)
	for s := range m.data.Ends {
		begin, end := m.data.SequenceRange(s)
		for t := begin; t < end; t++ {
			k, _ := slices.BinarySearch(changePoints, float64(t-begin)/float64(end-begin))
			if e := k*rows.Count() + int(rows.ByStep[t]); counts.Emission[e] > 0 {
				counts.Emission[e]++
			}
		}
	}
	return counts
}

// drawBandWeights returns random weights that are large for observations whose quantile is within halfWidth of centre.
func drawBandWeights(frequency []float64, ranked []int, byDistinctValue bool, centre, halfWidth float64, rng *rand.Rand) []float64 {
	weights, total, lower := make([]float64, len(ranked)), floats.Sum(frequency), 0.0
	for _, i := range ranked {
		proportion := frequency[i] / total
		upper := lower + proportion
		if byDistinctValue {
			upper = lower + 1/float64(len(ranked))
		}
		weights[i] = (max(0, min(upper, centre+halfWidth)-max(lower, centre-halfWidth)) + 0.03*halfWidth*proportion) * (0.2 + rng.ExpFloat64())
		lower = upper
	}
	return weights
}

// SplitState returns parameters in which state replaced is a perturbed copy of state source.
// It escapes from an optimum where one state is redundant and another covers two regimes.
func (m *Model) SplitState(parameters []float64, source, replaced int, rng *rand.Rand) []float64 {
	sources := diagnostics.IdentityPermutation(m.spec.States)
	sources[replaced] = source
	e := m.newEvaluator(m.unordered, Tape)
	x := e.Unconstrain(m.Permute(parameters, sources), 0.01)
	for i := range x {
		x[i] += 0.1 * rng.NormFloat64()
	}
	return e.Constrain(x)
}
