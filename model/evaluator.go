package model

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
)

// Engine selects how the forward recursion is differentiated.
type Engine string

// The engines. They agree to rounding error.
const (
	Kernel Engine = "kernel" // scaled and vectorised; the default
	Tape   Engine = "tape"   // in log space, step by step: the definition
)

// Evaluator is a model's log-likelihood or log posterior density on R^n, with its
// gradient. One goroutine owns it. It allocates only during its first evaluations.
type Evaluator struct {
	w                   workspace
	parameterisation    *param.Parameterisation
	kernel              *hmm.Kernel       // nil for the Tape engine
	priorTerms          *param.PriorTerms // nil for the likelihood
	marginalisesInitial bool

	x, logInitial           ad.Var
	logLikelihood, logPrior float64
}

func (m *Model) newEvaluator(p *param.Parameterisation, engine Engine) *Evaluator {
	e := &Evaluator{w: m.newWorkspace(), parameterisation: p}
	if engine != Tape {
		e.kernel = hmm.NewKernel(m.series)
	}
	return e
}

// NewLikelihood returns an evaluator of the log-likelihood.
func (m *Model) NewLikelihood(engine Engine) *Evaluator { return m.newEvaluator(m.likelihood, engine) }

// NewOrderedLikelihood is like NewLikelihood, in coordinates that preserve the ordering of the states.
func (m *Model) NewOrderedLikelihood(engine Engine) *Evaluator {
	return m.newEvaluator(m.posterior, engine)
}

// NewPosterior returns an evaluator of log(likelihood * prior * Jacobian).
// It includes all constants, so the density integrates to the marginal likelihood.
func (m *Model) NewPosterior(engine Engine) *Evaluator {
	e := m.newEvaluator(m.posterior, engine)
	e.priorTerms = &param.PriorTerms{}
	if e.marginalisesInitial = m.initial.canMarginalise(m); e.marginalisesInitial {
		e.parameterisation = m.marginalPosterior
	}
	return e
}

// Dim returns the number of coordinates.
func (e *Evaluator) Dim() int { return e.parameterisation.Dimension }

// PeriodicCoordinates lists the coordinates along which the density has period 2 pi.
func (e *Evaluator) PeriodicCoordinates() []int { return e.parameterisation.Periodic }

// Unconstrain returns the coordinates of parameters. Probabilities and rates within margin
// of their boundary are moved into the interior, and an ordered parameter is sorted.
func (e *Evaluator) Unconstrain(parameters []float64, margin float64) []float64 {
	return e.parameterisation.Unconstrain(parameters, margin)
}

// Constrain returns the parameters at the coordinates x.
func (e *Evaluator) Constrain(x []float64) []float64 {
	parameters := make([]float64, e.w.layout.Size)
	e.recordParameters(x)
	e.w.storeParameters(parameters, true)
	return parameters
}

func (e *Evaluator) recordParameters(x []float64) {
	w := &e.w
	w.tape.Reset()
	e.x = w.tape.Input(x...)
	e.parameterisation.Constrain(&w.tape, e.x, w.blocks, e.priorTerms)
	w.initial.recordDependent(w)
}

// recordLogDensity records the log density at the recorded parameters.
func (e *Evaluator) recordLogDensity() (total ad.Var) {
	t, tables, terms := &e.w.tape, e.w.recordTables(), e.priorTerms
	if e.kernel != nil {
		total = e.kernel.RecordLogLikelihood(t, tables)
	} else {
		total = e.w.series.RecordLogLikelihood(t, tables)
	}
	e.logInitial, e.logLikelihood = tables.Initial, t.Scalar(total)
	if terms == nil {
		return total
	}
	logPrior := t.Sum(terms.LogKernel...)
	e.logPrior = t.Scalar(logPrior)
	terms.LogJacobian = append(terms.LogJacobian, logPrior, total, t.Input(terms.LogConstant))
	return t.Sum(terms.LogJacobian...)
}

// differentiate fills the gradient of the scalar v, and returns v, or -Inf if v is not finite.
func (e *Evaluator) differentiate(v ad.Var, gradient []float64) float64 {
	t := &e.w.tape
	t.Backward(v)
	copy(gradient, t.Adjoint(e.x))
	if value := t.Scalar(v); numeric.IsFinite(value) {
		return value
	}
	return math.Inf(-1)
}

// LogDensity returns the log density at x, and fills its gradient.
func (e *Evaluator) LogDensity(x, gradient []float64) float64 {
	e.recordParameters(x)
	return e.differentiate(e.recordLogDensity(), gradient)
}

// LogLikelihood returns the log-likelihood term of the latest log density.
func (e *Evaluator) LogLikelihood() float64 { return e.logLikelihood }

// findBlock returns the block of parameter i.
func (m *Model) findBlock(i int) *param.Block {
	return m.layout.Blocks[slices.IndexFunc(m.layout.Blocks, func(b *param.Block) bool { return i < b.Offset+b.Size() })]
}

// GetScalablePrior returns the unnormalised log prior of parameter i as a function of
// the parameters, for power-scaling. It returns nil if that does not apply to parameter i.
func (m *Model) GetScalablePrior(i int) func(parameters []float64) float64 {
	b := m.findBlock(i)
	return b.GetScalablePrior(i - b.Offset)
}

func (e *Evaluator) recordLink(i int) ad.Var {
	w := &e.w
	b := w.findBlock(i)
	if b.Derived {
		w.transition.recordDerived(w)
	}
	return w.tape.Map(w.blocks[b.ID].At(i-b.Offset), w.parameters[i].Link)
}

// EvaluateLink returns the link of parameter i at x, and fills its gradient.
func (e *Evaluator) EvaluateLink(i int, x, gradient []float64) float64 {
	e.recordParameters(x)
	return e.differentiate(e.recordLink(i), gradient)
}

// PenalisedLogDensity is LogDensity minus penaltyWeight/2 * (link of parameter i - target)^2.
// Its maximum lies on the profile of parameter i.
func (e *Evaluator) PenalisedLogDensity(i int, target, penaltyWeight float64, x, gradient []float64) float64 {
	t := &e.w.tape
	e.recordParameters(x)
	deviation := t.Affine(e.recordLink(i), 1, -target)
	return e.differentiate(t.AddScaled(e.recordLogDensity(), -penaltyWeight/2, t.Mul(deviation, deviation)), gradient)
}

// QuantityCount returns the number of generated quantities: the parameters, then the
// log-likelihood, then the unnormalised log prior on the natural scale.
func (e *Evaluator) QuantityCount() int { return e.w.layout.Size + 2 }

// WriteQuantities writes the quantities of the latest LogDensity to dst, for [Evaluator.CompleteDraw].
func (e *Evaluator) WriteQuantities(dst []float64) {
	w := &e.w
	w.storeParameters(dst, false)
	if e.marginalisesInitial {
		copy(w.initial.pi.Slice(dst), w.tape.Adjoint(e.logInitial)) // the posterior of the first state
	}
	dst[w.layout.Size], dst[w.layout.Size+1] = e.logLikelihood, e.logPrior
}

// CompleteDraw computes the derived parameters in quantities, and samples pi if it was integrated out.
func (e *Evaluator) CompleteDraw(quantities []float64, rng *rand.Rand) {
	if e.marginalisesInitial {
		e.w.initial.sampleMarginalised(quantities, rng)
	}
	e.w.loadParameters(quantities)
	e.w.storeParameters(quantities, true)
}

// ComputeDerived overwrites the derived and dependent parameters of each of draws.
func (m *Model) ComputeDerived(draws ...[]float64) {
	w := m.newWorkspace()
	for _, draw := range draws {
		w.loadParameters(draw)
		w.storeParameters(draw, true)
	}
}
