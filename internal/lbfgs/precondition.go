package lbfgs

import (
	"cmp"
	"context"
	"math"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/mat"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

const (
	// maxPreconditionedDimension keeps the eigendecomposition cheap beside the gradients.
	maxPreconditionedDimension = 150
	// minCurvature bounds the step along a direction in which f is flat.
	minCurvature = 1e-3
)

// Maximise updates x to a local maximum of f, and returns f(x) and whether the optimisation converged. f never decreases.
// If it takes more iterations than a finite-difference Hessian takes gradients, it continues with that as the preconditioner.
func Maximise(ctx context.Context, f Objective, x []float64, settings Settings) (value float64, converged bool) {
	remaining, stageLength := cmp.Or(settings.MaxIterations, 2000), 20+len(x)/2
	if settings.Precondition != nil || len(x) > maxPreconditionedDimension {
		stageLength = remaining
	}
	for {
		settings.MaxIterations = stageLength
		if remaining < stageLength+len(x) {
			settings.MaxIterations = remaining
		}
		value, converged = iterate(ctx, f, x, settings)
		if remaining -= settings.MaxIterations; converged || remaining == 0 || ctx.Err() != nil || !numeric.IsFinite(value) {
			return value, converged
		}
		settings.Precondition, stageLength = newPreconditioner(f, x), 20+len(x)
	}
}

// newPreconditioner returns multiplication by the inverse of the absolute value of the Hessian at x, or nil if that is not finite.
func newPreconditioner(f Objective, x []float64) func(v []float64) {
	n := len(x)
	hessian, symmetric := mat.NewDense(n, n, nil), mat.NewSymDense(n, nil)
	fd.Jacobian(hessian, func(gradient, x []float64) { f(x, gradient) }, x, &fd.JacobianSettings{Step: 1e-6})
	for i := range n {
		for j := range i + 1 {
			symmetric.SetSym(i, j, (hessian.At(i, j)+hessian.At(j, i))/2)
		}
	}
	var eigen mat.EigenSym
	if !numeric.AllFinite(hessian.RawMatrix().Data) || !eigen.Factorize(symmetric, true) {
		return nil
	}
	eigen.VectorsTo(hessian)
	curvatures, rotated := eigen.Values(nil), mat.NewVecDense(n, nil)
	return func(v []float64) {
		vector := mat.NewVecDense(n, v)
		rotated.MulVec(hessian.T(), vector)
		for i, curvature := range curvatures {
			rotated.SetVec(i, rotated.AtVec(i)/max(math.Abs(curvature), minCurvature))
		}
		vector.MulVec(hessian, rotated)
	}
}
