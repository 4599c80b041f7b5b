package fit

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/model"
)

const (
	// maxCheckedDraws is the maximum number of draws for which a check passes over the data.
	maxCheckedDraws = 200
	// Stephens' method subsamples a long series to about relabelStepCount steps, in windows of relabelWindowLength.
	relabelStepCount, relabelWindowLength = 640, 20
	// minSeparation is the distance, in standard errors, below which two states' emissions are indistinguishable.
	minSeparation = 2
)

// Labels describes label switching and the separation of the states.
type Labels struct {
	// Permutations[c][d] maps a raw draw to the common labelling, by Stephens' method.
	Permutations [][]diagnostics.Permutation
	diagnostics.Labellings
	// Applied reports whether the Result's Draws are relabelled. Those of an ordered run are not.
	Applied bool
	// RawRHat and RelabelledRHat are the largest R-hat before and after relabelling.
	RawRHat, RelabelledRHat float64
	// Occupancy is each state's expected number of steps.
	Occupancy []float64
	// EmptyProportion is the proportion of draws in which each state's occupancy is under half a step.
	EmptyProportion []float64
	Pairs           []StatePair
}

// StatePair describes the separation of the emissions of two states, indexed from 0.
type StatePair struct {
	First, Second int
	// Separation is the median over draws, in standard errors, and CloseProportion the proportion of draws in which it is under 2.
	Separation, CloseProportion float64
}

// relabel finds each draw's permutation, and applies it if the draws keep no ordering.
func (r *Result) relabel(ctx context.Context) error {
	m, identity := r.Model, diagnostics.IdentityPermutation(r.Model.States())
	r.Labels = Labels{Permutations: numeric.Map(r.Draws, func(chain [][]float64) []diagnostics.Permutation {
		return slices.Repeat([]diagnostics.Permutation{identity}, len(chain))
	})}
	if !slices.Equal(m.PosteriorExchangeClasses(), identity) {
		if err := r.relabelByStephens(ctx); err != nil {
			return err
		}
	}
	r.Labels.Labellings = diagnostics.CountLabellings(r.Labels.Permutations)
	if r.Labels.Applied = r.isUnordered() && r.Labels.isPermuted(); r.Labels.Applied {
		r.Draws = r.RelabelDraws()
		r.centreAngles()
	}
	return nil
}

func (l Labels) isPermuted() bool { return l.OtherProportion > 0 || !l.MostFrequent.IsIdentity() }

// isUnordered reports whether the model imposes no ordering, or the draws were modified so that they violate it.
func (r *Result) isUnordered() bool {
	m, classes := r.Model, r.Model.PosteriorExchangeClasses()
	first := slices.IndexFunc(m.Parameters(), func(p model.Parameter) bool { return p.Block == m.Order() })
	return first < 0 || slices.ContainsFunc(slices.Concat(r.RawDraws()...), func(draw []float64) bool {
		for k := range m.States() {
			if draw[first+k] < draw[first+classes[k]] || k > 0 && classes[k] == classes[k-1] && draw[first+k] < draw[first+k-1] {
				return true
			}
		}
		return false
	})
}

// RelabelDraws returns the raw draws permuted by Labels.Permutations, by chain.
func (r *Result) RelabelDraws() [][][]float64 {
	relabelled := r.RawDraws()
	for c, permutations := range r.Labels.Permutations {
		relabelled[c] = slices.Clone(relabelled[c])
		for d, p := range permutations {
			if !p.IsIdentity() {
				relabelled[c][d] = r.Model.Permute(relabelled[c][d], p)
			}
		}
	}
	return relabelled
}

// relabelByStephens relabels a thinned sample of the draws by their smoothed state probabilities.
// Only if any of those is permuted does it match every draw to their mean.
func (r *Result) relabelByStephens(ctx context.Context) error {
	subsample, k := subsampleForRelabelling(r.Model, r.ModeLocations[0]), r.Model.States()
	size := subsample.Data().StepCount() * k
	newSmoother := func() func(dst, parameters []float64) []float64 {
		instance := subsample.NewInstance(r.ModeLocations[0])
		return func(dst, parameters []float64) []float64 {
			instance.SetParameters(parameters)
			instance.Smooth(func(t int, _, smoothed []float64) { copy(dst[t*k:], smoothed) })
			return dst
		}
	}
	thinned := r.ThinDraws(maxCheckedDraws)
	probabilities := make([]float64, len(thinned)*size)
	if err := parallel.ForChunks(ctx, r.Options.Threads, len(thinned), func(int) func(int) {
		smooth := newSmoother()
		return func(i int) { smooth(probabilities[i*size:], thinned[i]) }
	}); err != nil {
		return err
	}
	permutations, reference := diagnostics.RelabelByStephens(probabilities, size/k, k, r.Model.PosteriorExchangeClasses())
	// The common labelling is the main mode's.
	toModeLabels := reference.Match(newSmoother()(make([]float64, size), r.ModeLocations[0])).Inverse()
	if toModeLabels.IsIdentity() && !slices.ContainsFunc(permutations, func(p diagnostics.Permutation) bool { return !p.IsIdentity() }) {
		return nil
	}
	length := len(r.Draws[0])
	return parallel.ForChunks(ctx, r.Options.Threads, len(r.Draws)*length, func(int) func(int) {
		smooth, matcher, buffer := newSmoother(), reference.Clone(), make([]float64, size)
		return func(i int) {
			r.Labels.Permutations[i/length][i%length] = matcher.Match(smooth(buffer, r.Draws[i/length][i%length])).Compose(toModeLabels)
		}
	})
}

// subsampleForRelabelling returns m on windows of a long series that cover every state, however rare.
func subsampleForRelabelling(m *model.Model, parameters []float64) *model.Model {
	data, k := m.Data(), m.States()
	if data.StepCount() <= relabelStepCount || m.HasStructuralZero() {
		return m
	}
	path, occupancyCount := m.NewInstance(parameters).FindViterbiPath(), make([]int, k)
	for _, state := range path {
		occupancyCount[state]++
	}
	windowsPerState, visitCounts := max(relabelStepCount/relabelWindowLength/k, 3), make([]int, k)
	var centres []int
	for t, state := range path {
		if n := occupancyCount[state]; (visitCounts[state]*windowsPerState)%n < windowsPerState {
			centres = append(centres, t)
		}
		visitCounts[state]++
	}
	return m.Subsample(model.WindowRequest{Length: relabelWindowLength, Centres: centres})
}

// summariseStates computes the occupancy, separation and final probabilities of the states from a
// thinned sample of the draws, and the largest R-hat under each labelling.
func (r *Result) summariseStates(ctx context.Context) error {
	m, k := r.Model, r.Model.States()
	draws := r.ThinDraws(maxCheckedDraws)
	var pairs []StatePair
	for second := range k {
		for first := range second {
			pairs = append(pairs, StatePair{First: first, Second: second})
		}
	}
	occupancy, separations := make([][]float64, len(draws)), make([][]float64, len(draws))
	current := make([][]float64, parallel.ChunkCount)
	if err := parallel.ForChunks(ctx, r.Options.Threads, len(draws), func(chunk int) func(int) {
		instance := m.NewInstance(draws[0])
		current[chunk] = make([]float64, len(m.Data().Ends)*k)
		return func(i int) {
			instance.SetParameters(draws[i])
			statistics := instance.ComputeStateStatistics()
			floats.AddScaled(current[chunk], 1/float64(len(draws)), statistics.Final)
			occupancy[i] = statistics.Occupancy
			separations[i] = numeric.Map(pairs, func(p StatePair) float64 { return statistics.ComputeSeparation(p.First, p.Second) })
		}
	}); err != nil {
		return err
	}
	for _, partialSum := range current[1:min(len(current), len(draws))] {
		floats.Add(current[0], partialSum)
	}
	r.Current = slices.Collect(slices.Chunk(current[0], k))
	l, weight := &r.Labels, 1/float64(len(draws))
	l.Occupancy, l.EmptyProportion, l.Pairs = make([]float64, k), make([]float64, k), pairs
	medianSeparations := computeMedians(separations)
	for i := range draws {
		for state, occupancyCount := range occupancy[i] {
			l.Occupancy[state] += weight * occupancyCount
			l.EmptyProportion[state] += weight * numeric.Indicator(occupancyCount < 0.5)
		}
		for p, z := range separations[i] {
			pairs[p].Separation = medianSeparations[p]
			pairs[p].CloseProportion += weight * numeric.Indicator(z < minSeparation)
		}
	}
	d, err := r.Diagnosis(ctx)
	l.RawRHat, l.RelabelledRHat = findMaxRHat(d.Raw).RHat, findMaxRHat(d.Relabelled).RHat
	return err
}
