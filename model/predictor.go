package model

import (
	"fmt"
	"slices"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/design"
	"github.com/hmmc-dev/hmmc/internal/param"
)

// linearPredictor adds covariate effects to each entry of a block, on the scale of its link.
// It has one block of coefficients, shaped like that block, for each column of matrix.
type linearPredictor struct {
	matrix       design.Matrix
	coefficients []*param.Block
}

// declareCoefficients adds blocks like template. Under their prior, one standard
// deviation of a covariate changes the link by about 2.5 times linkScale.
func (p *linearPredictor) declareCoefficients(layout *param.Layout, template param.Block, linkScale float64, suffix string) error {
	for _, c := range p.matrix.Covariates {
		b, scale := template, linkScale/c.Scale
		b.Name, b.Covariate, b.Scale, b.Prior = param.JoinName(template.Name, c.Name), c.Name, scale, fmt.Sprintf("normal(0, %v)", 2.5*scale)
		if err := layout.Add(&b, suffix); err != nil {
			return err
		}
		p.coefficients = append(p.coefficients, &b)
	}
	return nil
}

// recordLinear records intercept plus the effects of the shared, or else of the other, coefficients on the given entry.
// The result has a value for each row of the matrix, unless there are no such coefficients.
func (p *linearPredictor) recordLinear(w *workspace, intercept ad.Var, entry int, shared bool) ad.Var {
	w.coefficients, w.covariates = w.coefficients[:0], w.covariates[:0]
	for j, b := range p.coefficients {
		if b.Shared == shared {
			w.coefficients, w.covariates = append(w.coefficients, w.blocks[b.ID].At(entry)), append(w.covariates, p.matrix.Columns[j])
		}
	}
	if len(w.coefficients) == 0 {
		return intercept
	}
	return w.tape.Linear(intercept, w.tape.Concat(w.coefficients...), w.covariates)
}

// recordSharedEffect records the part of the predictor that is the same for every entry, on the scale that recordResponse takes.
func (p *linearPredictor) recordSharedEffect(w *workspace, b *param.Block) (effect ad.Var) {
	if !slices.ContainsFunc(p.coefficients, func(b *param.Block) bool { return b.Shared }) {
		return effect
	}
	if effect = p.recordLinear(w, w.tape.Input(0), 0, true); b.Support == Positive && p.isShared() {
		return w.tape.Exp(effect)
	}
	return effect
}

func (p *linearPredictor) isShared() bool {
	return !slices.ContainsFunc(p.coefficients, func(b *param.Block) bool { return !b.Shared })
}

// recordResponse records an entry of b on its natural scale: one value, or one for each row of the matrix.
func (p *linearPredictor) recordResponse(w *workspace, b *param.Block, entry int, sharedEffect ad.Var) ad.Var {
	t, value := &w.tape, w.blocks[b.ID].At(entry)
	recordLink := func(intercept ad.Var) ad.Var {
		if sharedEffect.Len() > 0 {
			intercept = t.Add(sharedEffect, intercept)
		}
		return p.recordLinear(w, intercept, entry, false)
	}
	switch {
	case len(p.coefficients) == 0:
		return value
	case b.Support == Positive && p.isShared():
		return t.Mul(value, sharedEffect)
	case b.Support == Positive && t.Scalar(value) > 0:
		return t.Exp(recordLink(t.Log(value)))
	case b.Support == Positive: // a product, so that a rate of 0 keeps a finite derivative
		return t.Mul(value, t.Exp(recordLink(t.Input(0))))
	case b.Support == Probability:
		return t.Map(recordLink(t.Map(value, param.Logit)), param.Logistic)
	}
	return recordLink(value)
}
