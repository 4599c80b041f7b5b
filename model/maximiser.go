package model

import (
	"context"
	"slices"

	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/lbfgs"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
)

// Maximiser runs Baum-Welch. One goroutine owns it.
type Maximiser struct {
	// ParameterValues is the current estimate, which the caller sets to start a run. Its derived parameters are stale.
	ParameterValues []float64
	// Approximate accepts a closed-form step that may lower the likelihood, which avoids numerical optimisation.
	Approximate bool
	// Exact reports that the latest M-step was the maximum in closed form.
	Exact bool

	evaluator *Evaluator
	kernel    *hmm.Kernel
}

// NewMaximiser returns a Maximiser that starts from a copy of parameters.
func (m *Model) NewMaximiser(parameters []float64) *Maximiser {
	return &Maximiser{ParameterValues: slices.Clone(parameters), evaluator: m.newEvaluator(m.unordered, Tape), kernel: hmm.NewKernel(m.series)}
}

// RunEM iterates until criteria are met, ctx is cancelled, or the data are impossible.
func (x *Maximiser) RunEM(ctx context.Context, criteria hmm.StoppingCriteria) hmm.EMResult {
	return hmm.BaumWelch(ctx, x.kernel, x, criteria)
}

// Tables returns the log probabilities at ParameterValues.
func (x *Maximiser) Tables() hmm.Tables {
	w := &x.evaluator.w
	w.loadParameters(x.ParameterValues)
	return w.recordTables().Values(&w.tape)
}

// Maximise takes one M-step, by quasi-Newton iterations where no closed form exists.
func (x *Maximiser) Maximise(counts hmm.Tables) {
	w, quality := &x.evaluator.w, exactStep
	var previous []float64
	if !x.Approximate {
		previous = slices.Clone(x.ParameterValues)
	}
	for i, c := range w.listComponents() {
		quality = max(quality, c.maximise(w, x.ParameterValues, listTables(counts)[i]))
	}
	if x.Exact = quality == exactStep; x.Exact || quality == approximateStep && x.Approximate {
		return
	}
	if !x.Approximate {
		proposed, proposedObjective := x.ParameterValues, x.computeObjective(counts)
		if x.ParameterValues = previous; proposedObjective > x.computeObjective(counts) {
			x.ParameterValues = proposed
		}
	}
	x.optimiseObjective(counts, 4)
}

// listTables returns the tables in the order of listComponents.
func listTables(p hmm.Tables) [3][]float64 { return [3][]float64{p.Initial, p.Transition, p.Emission} }

// computeObjective returns the expected complete-data log-likelihood at ParameterValues.
func (x *Maximiser) computeObjective(counts hmm.Tables) (sum float64) {
	for i, logProbabilities := range listTables(x.Tables()) {
		for j, n := range listTables(counts)[i] {
			sum += numeric.MultiplyOrZero(n, logProbabilities[j])
		}
	}
	return sum
}

// optimiseObjective raises the expected complete-data log-likelihood by L-BFGS.
func (x *Maximiser) optimiseObjective(counts hmm.Tables, maxIterations int) {
	e := x.evaluator
	t, initial, point := &e.w.tape, x.computeObjective(counts), e.Unconstrain(x.ParameterValues, 1e-12)
	final, _ := lbfgs.Maximise(context.Background(), func(point, gradient []float64) float64 {
		e.recordParameters(point)
		p := e.w.recordTables()
		return e.differentiate(t.Sum(t.Dot(counts.Initial, p.Initial), t.Dot(counts.Transition, p.Transition), t.Dot(counts.Emission, p.Emission)), gradient)
	}, point, lbfgs.Settings{MaxIterations: maxIterations})
	if final > initial {
		x.ParameterValues = e.Constrain(point)
	}
}

// IsCollapsed reports whether a state has degenerated to a point mass at ParameterValues.
// The likelihood is unbounded there, so the point is no estimate.
func (x *Maximiser) IsCollapsed() bool {
	w := &x.evaluator.w
	if !slices.ContainsFunc(w.layout.Blocks, func(b *param.Block) bool { return b.CanCollapse }) {
		return false
	}
	tables := x.Tables()
	counts := tables.ZerosLike()
	x.kernel.ComputeExpectedCounts(counts, tables)
	return slices.ContainsFunc(w.emission.columns, func(c observedColumn) bool { return c.isCollapsed(w, x.ParameterValues, counts.Emission) })
}
