package analysis

import (
	"context"
	"math"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/sampler"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/model"
)

const (
	// boundaryMargin replaces a probability or rate of 0, which has no finite coordinate.
	boundaryMargin = 1e-14
	// boundaryCoordinate is the magnitude above which a coordinate, usually a logarithm, may be on a boundary.
	boundaryCoordinate = 7
	// flatCurvature is the pivot of the scaled information below which a direction is flat.
	flatCurvature = 1e-6
)

// information is the observed information at the maximum, represented by axes that diagonalise it.
type information struct {
	*fit.Maximum
	x []float64 // the coordinates of the maximum, after resetFlatCoordinates
	// A curved axis is one standard error long, and a flat one has length 1.
	curved, flat [][]float64
}

// computeInformation differences the gradient. It returns nil if the cost would exceed budget.
func computeInformation(ctx context.Context, maximum *fit.Maximum, budget float64) (*information, error) {
	m := maximum.Model
	e := m.NewOrderedLikelihood(model.Kernel)
	info, n := &information{Maximum: maximum, x: e.UnconstrainOptimum(maximum.ParameterValues, boundaryMargin)}, e.Dim()
	if size := float64(n); size*(3*m.EstimateGradientCost()+size*size) > budget {
		return nil, nil
	}
	if n == 0 {
		return info, nil
	}
	info.resetFlatCoordinates(ctx, e)
	rows := mat.NewDense(n, n, nil)
	if err := parallel.ForChunks(ctx, maximum.Options.Threads, n, func(int) func(int) {
		e := m.NewOrderedLikelihood(model.Kernel)
		return func(j int) { computeInformationRow(rows.RawRowView(j), e, info.x, j) }
	}); err != nil {
		return nil, err
	}
	// Scaling down coordinates of high curvature stops their rounding errors from dominating the others.
	scale, scaled := make([]float64, n), mat.NewSymDense(n, nil)
	for j := range n {
		scale[j] = 1 / math.Sqrt(max(rows.At(j, j), 1))
		for k := range j + 1 {
			// Of the two estimates, that from the gradient of the lower-curvature coordinate has less rounding error.
			weight := scale[k] / (scale[j] + scale[k])
			scaled.SetSym(j, k, (weight*rows.At(j, k)+(1-weight)*rows.At(k, j))*scale[j]*scale[k])
		}
	}
	info.findAxes(scaled, scale)
	return info, ctx.Err()
}

// findAxes factorises the scaled information as U'U, pivoting until only flat directions are
// left. With the identity in their rows, the columns of the inverse of U are the axes.
func (info *information) findAxes(scaled *mat.SymDense, scale []float64) {
	n := len(scale)
	pivots := make([]int, n)
	u, rank, _ := lapack64.Pstrf(scaled.RawSymmetric(), pivots, flatCurvature, make([]float64, 2*n))
	if u.Data[0]*u.Data[0] <= flatCurvature { // Pstrf accepts the first pivot at any size
		rank = 0
	}
	for a := rank; a < n; a++ {
		clear(u.Data[a*n:][:n])
		u.Data[a*n+a] = 1
	}
	lapack64.Trtri(u)
	for a := range n {
		axis := make([]float64, n)
		for b, j := range pivots[:a+1] {
			axis[j] = u.Data[b*n+a] * scale[j]
		}
		if a < rank {
			info.curved = append(info.curved, axis)
		} else {
			floats.Scale(1/floats.Norm(axis, 2), axis)
			info.flat = append(info.flat, axis)
		}
	}
}

// resetFlatCoordinates sets to 0 each large coordinate that does not affect the likelihood, such as
// those of a state with no observed exit. It then appears as a flat direction, not as a boundary.
func (info *information) resetFlatCoordinates(ctx context.Context, e *model.Evaluator) {
	gradient := make([]float64, len(info.x))
	best := e.LogDensity(info.x, gradient)
	for j, original := range info.x {
		if math.Abs(original) > 2 && ctx.Err() == nil {
			if info.x[j] = 0; !(math.Abs(e.LogDensity(info.x, gradient)-best) < 1e-7) {
				info.x[j] = original
			}
		}
	}
}

// computeInformationRow fills row j of the negative Hessian by a central difference, with a step far below one standard error.
func computeInformationRow(row []float64, e *model.Evaluator, x []float64, j int) {
	direction := make([]float64, len(x))
	direction[j] = 1
	for step := 1e-4; ; step = 1e-3 / math.Sqrt(row[j]) {
		if !sampler.DifferenceGradient(row, e, x, nil, direction, step) {
			clear(row)
		}
		if step*step*row[j] < 1e-3 || step < 1e-10 {
			return
		}
	}
}

// computeDeltaVariance returns, for a function with the given gradient, its delta-method
// variance over the curved axes, and its largest absolute derivative along a flat axis.
func (info *information) computeDeltaVariance(gradient []float64) (variance, flat float64) {
	var nonzero []int // most parameters depend on few coordinates
	for j, g := range gradient {
		if g != 0 {
			nonzero = append(nonzero, j)
		}
	}
	project := func(axis []float64) (derivative float64) {
		for _, j := range nonzero {
			derivative += gradient[j] * axis[j]
		}
		return derivative
	}
	for _, axis := range info.curved {
		derivative := project(axis)
		variance += derivative * derivative
	}
	for _, axis := range info.flat {
		flat = max(flat, math.Abs(project(axis)))
	}
	return variance, flat
}

// addWald computes MLE +- z standard errors, and marks the undetermined parameters.
func (c *ConfidenceTable) addWald(info *information, z float64) {
	m, gradient := info.Model, make([]float64, len(info.x))
	e := m.NewOrderedLikelihood(model.Tape)
	constrained := e.Constrain(info.x)
	for i := range c.Parameters {
		p := &c.Parameters[i]
		if p.Fixed {
			continue
		}
		linked := e.EvaluateLink(i, info.x, gradient)
		estimate, derivative := m.Parameters()[i].Link(p.MLE)
		if p.Boundary && (math.Abs(linked) > boundaryCoordinate || constrained[i] == p.MLE) {
			continue
		}
		variance, flat := info.computeDeltaVariance(gradient)
		gradientNorm := floats.Norm(gradient, math.Inf(1))
		p.StandardError = math.Sqrt(variance) / derivative
		lowerBound, upperBound := getBounds(m, i, p.MLE)
		// The gradient is 0 for a parameter on a bound, such as a probability that takes all the mass left by fixed ones.
		p.Boundary = p.Support != model.Real && gradientNorm < 1e-9
		// Along a curved ridge, the optimiser's residual gradient causes a small spurious curvature.
		p.Undetermined = !p.Boundary && (!numeric.IsFinite(estimate) || !(flat < 0.01*gradientNorm) || p.StandardError > 20*(upperBound-lowerBound))
		if p.Boundary || p.Undetermined {
			p.StandardError = math.NaN()
			continue
		}
		lower, upper := p.MLE-z*p.StandardError, p.MLE+z*p.StandardError
		p.Wald = Interval{max(lower, lowerBound), min(upper, upperBound), lower < lowerBound, upper > upperBound}
	}
}
