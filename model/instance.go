package model

import (
	"fmt"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"math"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// Instance is a model at fixed parameters. One goroutine owns it.
type Instance struct {
	// ParameterValues includes the derived parameters.
	ParameterValues []float64

	w        workspace
	tables   hmm.Tables
	counts   hmm.Tables
	kernel   *hmm.Kernel
	logSpace *hmm.LogSpace

	matrices  []float64   // the transition probabilities, computed on demand
	locations [][]float64 // [c*K+k], computed on demand: one value, or one for each condition
	theta     []float64
	history   [][]float64 // by column, during a simulation: the lags that replace the observed ones
}

// NewInstance fixes the model's parameters.
func (m *Model) NewInstance(parameters []float64) *Instance {
	in := &Instance{w: m.newWorkspace(), ParameterValues: make([]float64, m.layout.Size), kernel: hmm.NewKernel(m.series), logSpace: hmm.NewLogSpace(m.series)}
	in.SetParameters(parameters)
	return in
}

// SetParameters replaces the parameters. It overwrites ParameterValues in place.
func (in *Instance) SetParameters(parameters []float64) {
	w := &in.w
	w.loadParameters(parameters)
	w.storeParameters(in.ParameterValues, true)
	in.tables, in.locations, in.matrices = w.recordTables().Values(&w.tape), in.locations[:0], nil
}

// LogLikelihood returns the log-likelihood, or an error that names the first impossible step.
func (in *Instance) LogLikelihood(engine Engine) (value float64, err error) {
	w := &in.w
	if engine == Tape {
		value = w.tape.Scalar(w.series.RecordLogLikelihood(&w.tape, w.recordTables()))
	} else {
		value = in.kernel.LogLikelihood(in.tables)
	}
	if numeric.IsFinite(value) {
		return value, nil
	}
	step, _ := in.logSpace.FindImpossibleStep(in.tables)
	_, end := w.getStepRange(step)
	return value, fmt.Errorf("%s is impossible under these parameters: no state that the chain can be in there could emit it", w.data.DescribeStep(end-1))
}

// Smooth calls visit once for each step, in any order, with its filtered and smoothed state probabilities.
// A step that precedes the chain gets those of the chain's first step.
func (in *Instance) Smooth(visit func(t int, filtered, smoothed []float64)) {
	if in.w.chainSteps == nil {
		in.kernel.Smooth(in.tables, visit)
		return
	}
	in.kernel.Smooth(in.tables, func(i int, filtered, smoothed []float64) {
		for t, end := in.w.getStepRange(i); t < end; t++ {
			visit(t, filtered, smoothed)
		}
	})
}

// FilterFinalStates returns the state probabilities at each sequence's last step, [s*K+k].
func (in *Instance) FilterFinalStates() []float64 {
	in.kernel.LogLikelihood(in.tables)
	return in.kernel.FinalProbabilities()
}

// FindViterbiPath returns the most probable path of states.
func (in *Instance) FindViterbiPath() []uint8 {
	path := make([]uint8, in.w.data.StepCount())
	in.w.series.Viterbi(path, in.tables)
	in.w.expandPath(path)
	return path
}

// SamplePath fills path with a draw of the states given the data.
func (in *Instance) SamplePath(path []uint8, rng *rand.Rand) {
	in.logSpace.SamplePath(path, in.tables, rng)
	in.w.expandPath(path)
}

// ComputePointwiseDensities sets dst[t] to the log density of step t given all other steps. A model that conditions
// on previous values gets the density given the earlier steps instead, because later densities depend on y[t].
// A step with no term in the likelihood gets NaN.
func (in *Instance) ComputePointwiseDensities(dst []float64) {
	rows, k := in.w.emission.rows, in.w.spec.States
	if in.w.conditioningLength == 0 {
		in.kernel.LeaveOneOut(dst, in.tables)
	} else {
		joint := in.PredictAllStates()
		ad.Log(joint, joint)
		for t, row := range rows.ByStep {
			for j := range k {
				joint[t*k+j] += in.tables.Emission[j*rows.Count()+int(row)]
			}
			dst[t] = ad.LogSumExp(joint[t*k:][:k])
		}
	}
	for t, row := range rows.ByStep {
		if !in.w.emission.hasObservation[row] {
			dst[t] = math.NaN()
		}
	}
}

// TransitionMatrix returns the probabilities of the transition into step t, [from*K+to].
func (in *Instance) TransitionMatrix(t int) []float64 {
	if in.matrices == nil {
		in.matrices = in.tables.TransitionMatrices()
	}
	size := in.w.spec.States * in.w.spec.States
	return in.matrices[int(in.w.transition.getPatterns().At(t))*size:][:size]
}

// PredictStates sets dst to the state probabilities at step t, given those of the preceding step.
func (in *Instance) PredictStates(dst, previous []float64, t int) {
	clear(dst)
	matrix := in.TransitionMatrix(t)
	for from, p := range previous {
		for to, a := range matrix[from*len(dst):][:len(dst)] {
			dst[to] += p * a
		}
	}
}

// PredictAllStates returns each step's state probabilities given the earlier observations of its sequence, [t*K+k].
func (in *Instance) PredictAllStates() []float64 {
	data, k := in.w.data, in.w.spec.States
	predicted := make([]float64, data.StepCount()*k)
	in.Smooth(func(t int, filtered, _ []float64) {
		if t++; t < data.StepCount() {
			in.PredictStates(predicted[t*k:][:k], filtered, t)
		}
	})
	initial, first := numeric.Map(in.tables.Initial, math.Exp), 0
	for _, next := range in.w.series.SequenceEnds {
		for t, end := in.w.getStepRange(first); t < end; t++ {
			copy(predicted[t*k:], initial)
		}
		first = next
	}
	return predicted
}

// StateStatistics are expectations over the hidden path, valid until the Instance is next used.
type StateStatistics struct {
	// Occupancy and Departures are the expected numbers of steps in each state, and of transitions that start there.
	Occupancy, Departures []float64
	// Final holds the state probabilities at each sequence's last step, [s*K+k].
	Final []float64

	counts, tables hmm.Tables
}

// ComputeStateStatistics runs one forward-backward pass.
func (in *Instance) ComputeStateStatistics() StateStatistics {
	if in.counts.Initial == nil {
		in.counts = in.tables.ZerosLike()
	}
	in.kernel.ComputeExpectedCounts(in.counts, in.tables)
	k, matrixCount, rowCount := in.counts.Shape()
	s := StateStatistics{make([]float64, k), make([]float64, k), in.kernel.FinalProbabilities(), in.counts, in.tables}
	for e := range k * k {
		s.Departures[e%k] += floats.Sum(in.counts.Transition[e*matrixCount:][:matrixCount])
	}
	for i := range k {
		s.Occupancy[i] = floats.Sum(in.counts.Emission[i*rowCount:][:rowCount])
	}
	return s
}

// ComputeMixtureLogLikelihood returns the log-likelihood if the states were independent, with probabilities proportional to Occupancy.
func (s StateStatistics) ComputeMixtureLogLikelihood() (logLikelihood float64) {
	k, _, rowCount := s.tables.Shape()
	logJoint, logWeights := make([]float64, k), numeric.Map(s.Occupancy, func(n float64) float64 { return math.Log(n / floats.Sum(s.Occupancy)) })
	for row := range rowCount {
		frequency := 0.0
		for j := range logJoint {
			logJoint[j], frequency = logWeights[j]+s.tables.Emission[j*rowCount+row], frequency+s.counts.Emission[j*rowCount+row]
		}
		logLikelihood += numeric.MultiplyOrZero(frequency, ad.LogSumExp(logJoint))
	}
	return logLikelihood
}

// ComputeSeparation returns the distance in standard errors between the emissions of two states: the
// two-sample z statistic of their log density ratio under each state's expected counts.
// For Poisson rates it estimates |lambda1 - lambda2| / sqrt(lambda1/n1 + lambda2/n2).
func (s StateStatistics) ComputeSeparation(first, second int) float64 {
	_, _, rowCount := s.tables.Shape()
	var mean, squaredError [2]float64
	for side, state := range []int{first, second} {
		var n, sum, squares float64
		for row, w := range s.counts.Emission[state*rowCount:][:rowCount] {
			// Clamping keeps the ratio finite for an impossible emission.
			if ratio := min(max(s.tables.Emission[first*rowCount+row]-s.tables.Emission[second*rowCount+row], -30), 30); w > 0 {
				n, sum, squares = n+w, sum+w*ratio, squares+w*ratio*ratio
			}
		}
		if n < 1e-6 {
			return 0
		}
		mean[side] = sum / n
		squaredError[side] = max(squares/n-mean[side]*mean[side], 0) / n
	}
	return math.Abs(mean[0]-mean[1]) / math.Sqrt(squaredError[0]+squaredError[1]+1e-12)
}

// Theta returns the arguments of the [Family] methods for observed column c in state k
// at step t. The slice is valid until the next call.
func (in *Instance) Theta(c, k, t int) []float64 {
	w := &in.w
	column := &w.emission.columns[c]
	condition := column.conditions.At(t)
	in.theta = column.appendTheta(in.theta[:0], in.ParameterValues, k, column.conditions.trials[condition])
	if column.isInterceptOnly() {
		return in.theta
	}
	for i := len(in.locations); i < len(w.emission.columns)*w.spec.States; i++ {
		in.locations = append(in.locations, w.tape.Value(w.emission.columns[i/w.spec.States].recordLocation(w, i%w.spec.States)))
	}
	location := in.locations[c*w.spec.States+k]
	if in.theta[0] = location[min(int(condition), len(location)-1)]; in.history != nil && len(in.history[c]) > 0 {
		in.theta[0] = in.applyHistory(in.theta[0], c, k, t)
	}
	return in.theta
}

// ComputeResponse returns the first parameter of observed column c in state k at each step, before any exposure.
func (in *Instance) ComputeResponse(c, k int) []float64 {
	w := &in.w
	column := &w.emission.columns[c]
	byPattern, byStep := w.tape.Value(column.predictor.recordResponse(w, column.familyBlocks[0], k, w.sharedEffects[c])), make([]float64, w.data.StepCount())
	for t := range byStep {
		byStep[t] = byPattern[min(int(column.predictor.matrix.Patterns.At(t)), len(byPattern)-1)]
	}
	return byStep
}
