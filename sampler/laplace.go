package sampler

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// Mode is a local maximum of a target, with its Laplace approximation.
type Mode struct {
	Gaussian
	// LogDensity is the target's log density at the maximum.
	LogDensity float64
	// LogWeight is Laplace's approximation to the log of the target's integral around the maximum.
	LogWeight float64
}

const (
	differenceStep           = 1e-4 // in standard deviations of the current approximation
	initialStandardDeviation = 1e-2
	maxLaplacePasses         = 3
)

// FitLaplace returns the Laplace approximation at the mode x. Its Hessian takes Dim + 1 gradients, by forward differences.
// If the steps prove badly scaled, it repeats the differences along the estimated axes, at most twice.
func FitLaplace(ctx context.Context, target Target, x []float64) (Mode, error) {
	optimum, err := newInitialPoint(target, x)
	if err != nil {
		return Mode{}, err
	}
	approximation := newIsotropicGaussian(x, initialStandardDeviation)
	for range maxLaplacePasses {
		precision, err := computeNegativeHessian(ctx, target, approximation, optimum.gradient)
		if err != nil {
			return Mode{}, err
		}
		// The factorisation cannot be cancelled, and takes seconds with thousands of coordinates.
		var (
			next Gaussian
			done bool
		)
		factorised := make(chan error, 1)
		go func() {
			var err error
			next, err = approximation.withPrecision(precision)
			done = err == nil && isStepWellScaled(approximation, next, precision)
			factorised <- err
		}()
		select {
		case err = <-factorised:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return Mode{}, err
		}
		approximation = next
		if done {
			break
		}
	}
	return Mode{Gaussian: approximation, LogDensity: optimum.logDensity, LogWeight: optimum.logDensity - approximation.logDensityAtMean()}, nil
}

// computeNegativeHessian differences the gradient at the mean of approximation, in its whitened coordinates.
func computeNegativeHessian(ctx context.Context, target Target, approximation Gaussian, gradient []float64) (*mat.SymDense, error) {
	dim := approximation.Dim()
	rows := mat.NewDense(dim, dim, nil)
	axis := make([]float64, dim)
	for i := range dim {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		for j := range axis {
			axis[j] = approximation.factor.Data[j*dim+i]
		}
		row := rows.RawRowView(i)
		if !DifferenceGradient(row, target, approximation.mean, gradient, axis, differenceStep) &&
			!DifferenceGradient(row, target, approximation.mean, gradient, axis, -differenceStep) {
			return nil, fmt.Errorf("sampler: the log density is not finite on either side of the mode along axis %d", i)
		}
		approximation.whitenGradient(row)
	}
	return symmetrise(rows), nil
}

// DifferenceGradient sets dst to the finite-difference approximation of -H direction, where H is the Hessian of target's log
// density at x; a unit vector gives one row of -H. The difference is forward from gradient, the gradient at x, or central if
// gradient is nil. It reports whether dst and the evaluated log densities are finite.
func DifferenceGradient(dst []float64, target Target, x, gradient, direction []float64, step float64) bool {
	shifted := make([]float64, len(x))
	evaluate := func(gradient []float64, step float64) float64 {
		for j := range x {
			shifted[j] = x[j] + step*direction[j]
		}
		return target.LogDensity(shifted, gradient)
	}
	logDensity := evaluate(dst, step)
	if gradient == nil {
		gradient = make([]float64, len(x))
		logDensity += evaluate(gradient, -step)
		step *= 2
	}
	floats.Sub(dst, gradient)
	floats.Scale(-1/step, dst)
	return numeric.IsFinite(logDensity) && numeric.AllFinite(dst)
}

// isStepWellScaled reports whether the difference steps along the axes of approximation have small truncation and
// rounding errors relative to estimate. Correlation amplifies both by the variance inflation factor.
func isStepWellScaled(approximation, estimate Gaussian, precision *mat.SymDense) bool {
	dim := approximation.Dim()
	relative := mat.NewDense(dim, dim, slices.Clone(estimate.factor.Data))
	blas64.Trsm(blas.Left, blas.NoTrans, 1, approximation.factor, relative.RawMatrix())
	for i := range dim {
		p, row := math.Abs(precision.At(i, i)), relative.RawRowView(i)
		step, inflation := differenceStep*math.Sqrt(p), floats.Dot(row, row)*p
		if step*inflation > 0.02 || step <= 1e-9*inflation {
			return false
		}
	}
	return true
}

// FindNearestMode returns the index of the mode closest to x in Mahalanobis distance, or 0 if there is none.
// The coordinates in angles have period 2 pi.
func FindNearestMode(modes []Mode, x []float64, angles ...int) int {
	return findNearestMode(modes, x, make([]float64, len(x)), angles)
}

func findNearestMode(modes []Mode, x, scratch []float64, angles []int) int {
	best, minDistance := 0, math.Inf(1)
	for i := range modes {
		copy(scratch, x)
		UnwrapAngles(scratch, modes[i].mean, angles)
		if distance := modes[i].whiten(scratch, scratch); distance < minDistance {
			best, minDistance = i, distance
		}
	}
	return best
}

func findHighestWeightMode(modes []Mode) Mode {
	return slices.MaxFunc(modes, func(a, b Mode) int { return cmp.Compare(a.LogWeight, b.LogWeight) })
}

func validateModes(modes []Mode, dim int) error {
	for i, mode := range modes {
		if mode.Dim() != dim || !numeric.IsFinite(mode.LogWeight) {
			return fmt.Errorf("sampler: mode %d has dimension %d and LogWeight %g; expected dimension %d and a finite LogWeight",
				i, mode.Dim(), mode.LogWeight, dim)
		}
	}
	return nil
}
