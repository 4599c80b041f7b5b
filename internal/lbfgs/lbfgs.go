package lbfgs

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// Objective returns its value at x and fills gradient. A non-finite value means that x is infeasible.
type Objective func(x, gradient []float64) float64

// Settings configures Maximise. A zero field means the default.
type Settings struct {
	// MaxIterations is the iteration limit. The default is 2,000.
	MaxIterations int
	// Tolerance is the increase per iteration below which the optimisation has converged. The default is 1e-9.
	Tolerance float64
	// Precondition, if set, multiplies v by an approximate inverse of the negative Hessian.
	Precondition func(v []float64)
}

const (
	historyLength = 24
	maxStepLength = 4 // in the maximum norm; most coordinates are logarithms
)

// correctionPair holds the L-BFGS vectors s (step) and y (gradientDecrease), and curvature = s'y.
type correctionPair struct {
	step, gradientDecrease []float64
	curvature, alpha       float64
}

// iterate runs L-BFGS with a backtracking (Armijo) line search.
func iterate(ctx context.Context, f Objective, x []float64, settings Settings) (value float64, converged bool) {
	if settings.Tolerance == 0 {
		settings.Tolerance = 1e-9
	}
	n := len(x)
	buffer := make([]float64, 4*n)
	gradient, direction, next, nextGradient := buffer[:n], buffer[n:2*n], buffer[2*n:3*n], buffer[3*n:]
	if value = f(x, gradient); n == 0 || !isFeasible(value, gradient) {
		return value, n == 0
	}
	var history []correctionPair
	for iteration, stallCount := 0, 0; iteration < settings.MaxIterations && ctx.Err() == nil; iteration++ {
		copy(direction, gradient)
		applyInverseHessian(direction, history, settings.Precondition)
		derivative := floats.Dot(direction, gradient)
		tolerance := settings.Tolerance + 1e-14*math.Abs(value)
		length, nextValue := min(1, maxStepLength/floats.Norm(direction, math.Inf(1))), value
		for ; length*derivative > tolerance/100; length *= computeBacktrackFactor(length*derivative, nextValue-value) {
			floats.AddScaledTo(next, x, length, direction)
			if nextValue = f(next, nextGradient); isFeasible(nextValue, nextGradient) && nextValue >= value+1e-4*length*derivative {
				break
			}
		}
		if !(length*derivative > tolerance/100) {
			if len(history) == 0 || math.Abs(derivative) < tolerance {
				return value, true
			}
			history = history[:0]
			continue
		}
		history = updateHistory(history, x, next, gradient, nextGradient)
		if stallCount++; nextValue-value > tolerance {
			stallCount = 0
		}
		copy(x, next)
		copy(gradient, nextGradient)
		if value = nextValue; stallCount == 3 {
			return value, true
		}
	}
	return value, false
}

func isFeasible(value float64, gradient []float64) bool {
	return numeric.IsFinite(value + floats.Sum(gradient))
}

// computeBacktrackFactor returns the maximiser of the quadratic that interpolates a rejected step, as a fraction
// of that step, clamped to [0.1, 0.5].
func computeBacktrackFactor(predictedIncrease, actualIncrease float64) float64 {
	if fraction := predictedIncrease / (2 * (predictedIncrease - actualIncrease)); fraction > 0.1 {
		return min(fraction, 0.5)
	}
	return 0.1
}

// updateHistory appends the correction pair of the step from x to next. If the curvature condition fails, it
// substitutes y = gradient / 4, which lengthens the next step.
func updateHistory(history []correctionPair, x, next, gradient, nextGradient []float64) []correctionPair {
	var p correctionPair
	if len(history) == historyLength {
		p, history = history[0], append(history[:0], history[1:]...)
	} else {
		buffer := make([]float64, 2*len(x))
		p.step, p.gradientDecrease = buffer[:len(x)], buffer[len(x):]
	}
	floats.SubTo(p.step, next, x)
	floats.SubTo(p.gradientDecrease, gradient, nextGradient)
	if p.curvature = floats.Dot(p.step, p.gradientDecrease); !(p.curvature > 1e-3*floats.Dot(p.step, gradient)) {
		floats.ScaleTo(p.gradientDecrease, 0.25, gradient)
		p.curvature = floats.Dot(p.step, p.gradientDecrease)
	}
	return append(history, p)
}

// applyInverseHessian converts the gradient v to a quasi-Newton direction by the two-loop recursion.
func applyInverseHessian(v []float64, history []correctionPair, precondition func([]float64)) {
	for i := len(history) - 1; i >= 0; i-- {
		p := &history[i]
		p.alpha = floats.Dot(p.step, v) / p.curvature
		floats.AddScaled(v, -p.alpha, p.gradientDecrease)
	}
	switch {
	case precondition != nil:
		precondition(v)
	case len(history) > 0:
		last := history[len(history)-1]
		floats.Scale(last.curvature/floats.Dot(last.gradientDecrease, last.gradientDecrease), v)
	default:
		floats.Scale(1/max(1, 4*floats.Norm(v, 2)), v)
	}
	for _, p := range history {
		floats.AddScaled(v, p.alpha-floats.Dot(p.gradientDecrease, v)/p.curvature, p.step)
	}
}
