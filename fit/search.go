package fit

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/lbfgs"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/model"
)

// The search runs EM briefly from many random starts, and continues the best runs.
const (
	restartCount    = 100
	shortRunLength  = 20 // EM iterations
	continuedCount  = 10
	screeningLength = 2000 // the approximate number of steps to which a longer series is subsampled
)

// Optimum is a local maximum of the likelihood.
type Optimum struct {
	ParameterValues []float64 `json:"-"`
	LogLikelihood   float64   `json:"loglik"`
	// ReachedCount is the number of starts that converged to it, excluding those discarded early.
	ReachedCount int  `json:"starts"`
	Converged    bool `json:"converged"`
	// Collapsed reports that a state degenerated to a point mass, where the likelihood is unbounded.
	Collapsed bool `json:"collapsed,omitempty"`
}

// screenStarts returns the best candidates for m from count random starts on subsample, the first
// of which has index firstIndex, and the number of starts including those of split-merge.
func (s search) screenStarts(m, subsample *model.Model, firstIndex, count int) (optima []Optimum, startCount int) {
	startCount = count
	advance := s.options.StartStage("starts", startCount)
	initialiser := subsample.NewInitialiser()
	optima = s.improveAll(subsample, make([]Optimum, startCount), func(i int, o *Optimum, em *model.Maximiser) {
		o.ParameterValues, o.ReachedCount = initialiser.DrawParameters(parallel.NewRandom(s.options.Seed, "start", firstIndex+i)), 1
		s.runEM(subsample, em, o, shortRunLength)
		advance(1)
	})
	optima = s.continueEM(subsample, selectCandidates(optima), 3*shortRunLength)
	if m.States() >= 4 {
		var splitCount int
		optima, splitCount = s.runSplitMerge(subsample, optima, firstIndex)
		startCount += splitCount
	}
	if subsample != m {
		// The sampling error of the subsample's log-likelihood grows as the square root of the length.
		sorted, maxGap := s.continueEM(m, optima, 5), 30+3*math.Sqrt(float64(m.Data().StepCount()))
		optima = slices.DeleteFunc(slices.Clone(sorted), func(o Optimum) bool { return sorted[0].LogLikelihood-o.LogLikelihood > maxGap })
	}
	return optima, startCount
}

// refineAll maximises each of candidates to tolerance.
func (s search) refineAll(m *model.Model, candidates []Optimum) []Optimum {
	advance := s.options.StartStage("optima", len(candidates))
	return s.improveAll(m, candidates, func(_ int, o *Optimum, em *model.Maximiser) {
		s.refineOptimum(m, o, em, lbfgs.Settings{MaxIterations: 200 + 2*m.Dimension(), Tolerance: 1e-6})
		advance(1)
	})
}

// improveAll applies improve to every candidate, then sorts the candidates and merges duplicates.
func (s search) improveAll(m *model.Model, candidates []Optimum, improve func(i int, o *Optimum, em *model.Maximiser)) []Optimum {
	_ = parallel.ForChunks(s.ctx, s.options.Threads, len(candidates), func(int) func(int) { // callers check ctx
		em := m.NewMaximiser(nil)
		return func(i int) { improve(i, &candidates[i], em) }
	})
	return mergeDuplicates(candidates)
}

func mergeDuplicates(candidates []Optimum) (distinct []Optimum) {
	candidates = slices.DeleteFunc(candidates, func(o Optimum) bool { return o.ParameterValues == nil || !numeric.IsFinite(o.LogLikelihood) })
	slices.SortStableFunc(candidates, func(a, b Optimum) int {
		return cmp.Or(cmp.Compare(numeric.Indicator(a.Collapsed), numeric.Indicator(b.Collapsed)), cmp.Compare(b.LogLikelihood, a.LogLikelihood))
	})
	for _, o := range candidates {
		if n := len(distinct) - 1; n >= 0 && o.Collapsed == distinct[n].Collapsed && (o.Collapsed || distinct[n].LogLikelihood-o.LogLikelihood < 1e-3) {
			distinct[n].ReachedCount += o.ReachedCount
		} else {
			distinct = append(distinct, o)
		}
	}
	return distinct
}

// selectCandidates keeps the best candidates, and a few distinct ones that may converge to other modes.
func selectCandidates(sorted []Optimum) (selected []Optimum) {
	for i, o := range sorted {
		if i < continuedCount || o.Collapsed ||
			len(selected) < continuedCount+6 && sorted[0].LogLikelihood-o.LogLikelihood < 15 && selected[len(selected)-1].LogLikelihood-o.LogLikelihood > 0.5 {
			selected = append(selected, o)
		}
	}
	return selected
}

// runEM improves o by EM. If the M-step would need numerical optimisation, it applies L-BFGS to the likelihood itself.
func (s search) runEM(m *model.Model, em *model.Maximiser, o *Optimum, maxIterations int) {
	if !m.HasClosedFormEmissions() {
		s.runLBFGS(m, em, o, maxIterations+maxIterations/2)
		return
	}
	em.ParameterValues, em.Approximate = slices.Clone(o.ParameterValues), true
	result := em.RunEM(s.ctx, hmm.StoppingCriteria{MaxIterations: maxIterations, Tolerance: 1e-4})
	o.ParameterValues, o.LogLikelihood, o.Collapsed = em.ParameterValues, result.LogLikelihood, em.IsCollapsed()
}

// runLBFGS improves o by L-BFGS on the likelihood.
func (s search) runLBFGS(m *model.Model, em *model.Maximiser, o *Optimum, maxIterations int) {
	e := m.NewLikelihood(model.Kernel)
	x := e.UnconstrainOptimum(o.ParameterValues, 1e-6)
	o.LogLikelihood, _ = lbfgs.Maximise(s.ctx, e.LogDensity, x, lbfgs.Settings{MaxIterations: maxIterations, Tolerance: 1e-4})
	em.ParameterValues = e.Constrain(x)
	o.ParameterValues, o.Collapsed = em.ParameterValues, em.IsCollapsed()
}

func (s search) continueEM(m *model.Model, candidates []Optimum, maxIterations int) []Optimum {
	return s.improveAll(m, candidates, func(_ int, o *Optimum, em *model.Maximiser) {
		o.ParameterValues = m.ProjectToInterior(o.ParameterValues, 1e-6) // the full series may need a probability that is 0 in a subsample
		s.runEM(m, em, o, maxIterations)
	})
}

// runSplitMerge splits each state of the best optimum and removes a redundant one, until the likelihood
// stops improving. With many states, random starts rarely assign a state to every regime.
func (s search) runSplitMerge(m *model.Model, optima []Optimum, firstIndex int) (_ []Optimum, startCount int) {
	k := m.States()
	for round := 0; round < k && len(optima) > 0 && s.ctx.Err() == nil; round++ {
		best := optima[0]
		closestStates := findClosestStates(m, best.ParameterValues)
		trials := s.improveAll(m, make([]Optimum, 2*k), func(i int, o *Optimum, em *model.Maximiser) {
			if from, into := i%k, closestStates[i/k]; from != into {
				o.ReachedCount, o.ParameterValues = 1, m.SplitState(best.ParameterValues, from, into, parallel.NewRandom(s.options.Seed, "split", (firstIndex*k+round)*2*k+i))
				s.runEM(m, em, o, shortRunLength)
			}
		})
		startCount += 2 * (k - 1)
		optima = selectCandidates(addDerivedOptima(optima, s.continueEM(m, trials[:min(2, len(trials))], 3*shortRunLength)))
		if optima[0].LogLikelihood < best.LogLikelihood+1 {
			break
		}
	}
	return optima, startCount
}

// findClosestStates returns the two states whose emissions have the smallest separation.
func findClosestStates(m *model.Model, parameters []float64) (pair [2]int) {
	statistics, minZ := m.NewInstance(parameters).ComputeStateStatistics(), math.Inf(1)
	for i := range m.States() {
		for j := range i {
			if z := statistics.ComputeSeparation(i, j); z < minZ {
				minZ, pair = z, [2]int{i, j}
			}
		}
	}
	return pair
}

// subsampleForScreening returns m on evenly spaced windows of a long series, and on windows around its extremes.
func subsampleForScreening(m *model.Model) *model.Model {
	data, size := m.Data(), max(screeningLength, 150*m.States(), 25*m.Dimension()/m.States())
	if data.StepCount() <= 3*size/2 {
		return m
	}
	length, needsFullSequences := min(size/28, data.StepCount()/len(data.Ends)), m.HasStructuralZero()
	if needsFullSequences { // with structural zeros a window is not representative of a sequence
		if length = data.StepCount() / len(data.Ends); len(data.Ends) < 8 {
			return m
		}
	}
	var centres []int
	for i, n := 0, max(size/length, 4); i < n; i++ {
		// Golden-ratio offsets avoid aliasing with a period in the data.
		centres = append(centres, int((float64(i)+math.Mod(float64(i)*math.Phi, 1))/float64(n)*float64(data.StepCount())))
	}
	for _, c := range data.Columns[:min(len(m.Families()), 4)] {
		centres = append(centres, floats.MinIdx(c.Values), floats.MaxIdx(c.Values))
	}
	if needsFullSequences {
		length = data.StepCount()
	}
	return m.Subsample(model.WindowRequest{Length: length, Centres: centres})
}
