package gof

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mathext"

	"github.com/hmmc-dev/hmmc/model"
)

const (
	// The residuals cover maxResidualSteps steps, or fewer if that needs over maxCDFCount evaluations of a CDF.
	maxResidualSteps, maxCDFCount, minResidualSteps = 100_000, 100_000, 4000
	windowCount                                     = 4
	// burnInLength is the number of steps that a window inside a sequence needs to forget the initial distribution.
	burnInLength = 50
	// minTailProbability clamps a residual to about ±8.
	minTailProbability = 1e-15
)

// predictor holds the state probabilities of each step given the preceding steps.
type predictor struct {
	model      *model.Model
	parameters []float64
	predicted  []float64 // [t*K+k]
	burnIn     int       // steps at the start of each sequence that have no residual
	// sequenceNames has the name of each sequence of model. It is nil if the data are a single sequence.
	sequenceNames []string
}

func newPredictor(m *model.Model, parameters []float64) predictor {
	pr := predictor{model: m, parameters: parameters}
	var windows []model.Window
	if windows, pr.burnIn = selectResidualWindows(m); windows != nil {
		pr.model = m.Subset(windows)
	}
	if data := m.Data(); len(data.Ends) > 1 {
		for s := range pr.model.Data().Ends {
			if windows != nil {
				s = data.FindSequence(windows[s].Begin)
			}
			pr.sequenceNames = append(pr.sequenceNames, data.SequenceName(s))
		}
	}
	pr.predicted = pr.model.NewInstance(parameters).PredictAllStates()
	return pr
}

// selectResidualWindows returns the windows that the residuals cover, or nil if they cover all steps.
func selectResidualWindows(m *model.Model) (_ []model.Window, burnIn int) {
	data, steps := m.Data(), maxResidualSteps/len(m.Families())
	if m.DistinctObservationCount()*m.States()*len(m.Families()) > maxCDFCount {
		steps = maxCDFCount / m.States() / len(m.Families())
	}
	if steps = max(steps, minResidualSteps); data.StepCount() <= steps {
		return nil, 0
	}
	if length := steps / windowCount; data.StepCount()/len(data.Ends) > length && !m.HasStructuralZero() {
		return m.SelectWindows(model.WindowRequest{StepCount: steps, Length: length}), burnInLength
	}
	return m.SelectWindows(model.WindowRequest{StepCount: steps, Length: steps, Prefixes: true}), 0
}

// residuals are the normal pseudo-residuals of one column.
type residuals struct {
	model  *model.Model
	column int
	// z has an element per step, 0 where there is no residual. uniform and steps have one per residual.
	z, uniform    []float64
	steps         []int
	sequenceNames []string
}

func (pr predictor) computeResiduals(c int, rng *rand.Rand) residuals {
	data := pr.model.Data()
	r := residuals{pr.model, c, make([]float64, data.StepCount()), make([]float64, 0, data.StepCount()), make([]int, 0, data.StepCount()), pr.sequenceNames}
	transform := pr.newTransform(c, rng)
	for s := range data.Ends {
		begin, end := data.SequenceRange(s)
		for t := begin + pr.burnIn; t < end; t++ {
			if !pr.model.HasLikelihoodTerm(c, t) {
				continue
			}
			if u := min(max(transform(t), minTailProbability), 1-minTailProbability); !math.IsNaN(u) {
				r.z[t], r.uniform, r.steps = mathext.NormalQuantile(u), append(r.uniform, u), append(r.steps, t)
			}
		}
	}
	return r
}

// newTransform returns the probability integral transform of column c at step t, randomised over an atom or a censored range.
func (pr predictor) newTransform(c int, rng *rand.Rand) func(t int) float64 {
	kind, k := pr.model.Families()[c].Kind(), pr.model.States()
	if kind == model.Angles {
		return pr.newCircularTransform(c, rng)
	}
	cdfs := pr.newStateCDFs(c)
	return func(t int) (u float64) {
		cdf, fraction := cdfs(t), 1.0
		if kind.IsDiscrete() || cdf[0] != cdf[1] || cdf[2*k-2] != cdf[2*k-1] {
			fraction = rng.Float64()
		}
		for j, p := range pr.predicted[t*k:][:k] {
			u += p * (cdf[2*j] + fraction*(cdf[2*j+1]-cdf[2*j]))
		}
		return u
	}
}

// newStateCDFs returns a function that computes P(Y < y) and P(Y <= y) at step t for each state in turn.
// Results for discrete families are cached by value.
func (pr predictor) newStateCDFs(c int) func(t int) []float64 {
	instance, family, k := pr.model.NewInstance(pr.parameters), pr.model.Families()[c], pr.model.States()
	column := pr.model.Data().Columns[c]
	computeCDFs := func(cdf []float64, t int) []float64 {
		for j := range k {
			cdf[2*j], cdf[2*j+1] = instance.ComputeCDFBounds(c, j, t)
		}
		return cdf
	}
	if !family.Kind().IsDiscrete() {
		cdf := make([]float64, 2*k)
		return func(t int) []float64 { return computeCDFs(cdf, t) }
	}
	byValue := map[[3]float64][]float64{}
	return func(t int) []float64 {
		key := [3]float64{float64(pr.model.ConditionIndex(c, t)), column.Values[t], float64(column.CensoringAt(t))}
		cdf := byValue[key]
		if cdf == nil {
			cdf = computeCDFs(make([]float64, 2*k), t)
			byValue[key] = cdf
		}
		return cdf
	}
}
