package model

import (
	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/param"
)

// component is one factor of the joint density of the states and the observations.
type component interface {
	// declareBlocks adds the component's parameters to m.layout.
	declareBlocks(m *Model) error
	// recordTable records the component's table of log probabilities, laid out as in [hmm.Tables].
	recordTable(w *workspace) ad.Var
	// maximise applies the closed-form part of the M-step to parameters, given the table's expected counts.
	maximise(w *workspace, parameters, counts []float64) stepQuality
}

// stepQuality grades a closed-form M-step, from best to worst.
type stepQuality int

const (
	exactStep       stepQuality = iota // the maximum
	approximateStep                    // near the maximum, and possibly below the starting point
	noStep                             // some parameters need numerical optimisation
)

func (m *Model) listComponents() [3]component {
	return [3]component{m.initial, m.transition, m.emission}
}

func (m *Model) newAxes(kinds ...param.AxisKind) (axes []param.Axis) {
	for _, kind := range kinds {
		axes = append(axes, param.Axis{Kind: kind, Size: m.spec.States})
	}
	return axes
}

// workspace evaluates a model's components on a tape. One goroutine owns it.
type workspace struct {
	*Model
	tape   ad.Tape
	blocks []ad.Var // by block ID

	// Scratch memory.
	theta, parts, coefficients, byState []ad.Var
	sharedEffects                       []ad.Var // by observed column, as of the latest emission table
	covariates                          [][]float64
	weights, thetaValues                []float64
}

func (m *Model) newWorkspace() workspace {
	return workspace{Model: m, blocks: make([]ad.Var, len(m.layout.Blocks))}
}

// loadParameters resets the tape, and records parameters as its inputs.
func (w *workspace) loadParameters(parameters []float64) {
	w.tape.Reset()
	for _, b := range w.layout.Blocks {
		w.blocks[b.ID] = w.tape.Input(b.Slice(parameters)...)
	}
	w.initial.recordDependent(w)
}

// storeParameters copies the recorded blocks into parameters. With includeDerived it computes the derived blocks too.
func (w *workspace) storeParameters(parameters []float64, includeDerived bool) {
	if includeDerived {
		w.transition.recordDerived(w)
	}
	for _, b := range w.layout.Blocks {
		if includeDerived || !b.Derived {
			copy(b.Slice(parameters), w.tape.Value(w.blocks[b.ID]))
		}
	}
}

func (w *workspace) recordTables() hmm.TableVars {
	return hmm.TableVars{Initial: w.initial.recordTable(w), Transition: w.transition.recordTable(w), Emission: w.emission.recordTable(w)}
}
