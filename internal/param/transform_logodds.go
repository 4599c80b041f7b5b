package param

import (
	"math"

	"github.com/hmmc-dev/hmmc/ad"
)

// LogOddsTransform maps a coordinate x to the log odds of a transition. With w its value:
//
//	log odds = 3 log y + linearCoefficient*(y - 1) - c softplus(-x)^2,  y = softplus(x) / w
//
// The logarithm of a small probability is skewed, and its cube root is nearly normal (Wilson and Hilferty).
// So x is proportional to the cube root of the odds over the range that the data can identify, and
// linear in the log odds above it. Under a concentration alpha below 1, the log odds of a transition
// that never occurs have a tail exp(alpha * log odds), which the tail coefficient c = 4 (1/alpha - 1) makes
// Gaussian in x, with about the width that a transition has if it does occur.
type LogOddsTransform float64

const linearCoefficient = 2

// NewLogOddsTransform places x = 0 just below the odds of a transition that occurs once in stepsPerState steps.
func NewLogOddsTransform(stepsPerState float64) LogOddsTransform {
	return LogOddsTransform(1.5 * math.Cbrt(stepsPerState+1))
}

func computeTailCoefficient(concentration float64) float64 { return 4 * max(1/concentration-1, 0) }

func (w LogOddsTransform) record(t *ad.Tape, x ad.Var, tailCoefficients []float64) (logOdds, logJacobian ad.Var) {
	n, coordinates := x.Len(), t.Value(x)
	logOdds, logOddsValues := t.NewVar(n)
	logJacobian, logJacobianValues := t.NewVar(n)
	dLogOdds, dLogJacobian, scratch := t.NewPartials(logOdds, x), t.NewPartials(logJacobian, x), t.NewScratch(n)
	for i, v := range coordinates {
		scratch[i] = -math.Abs(v)
	}
	ad.Exp(scratch, scratch)
	terms, inverseW := t.Log1pValues(scratch, 0, 1), 1/float64(w) // replaced by the terms other than 3 log y
	for i, tail := range terms {
		softplus, reflected, sigmoid := tail, tail-coordinates[i], scratch[i]/(1+scratch[i])
		complement := 1 - sigmoid
		if coordinates[i] > 0 {
			softplus, reflected, sigmoid, complement = coordinates[i]+tail, tail, complement, sigmoid
		}
		ratio, c := sigmoid/softplus, tailCoefficients[i]
		slope, tailSlope := 3*ratio+linearCoefficient*inverseW*sigmoid, 2*c*complement
		dLogOdds[i] = slope + tailSlope*reflected
		dLogJacobian[i] = (slope*complement - 3*ratio*ratio - tailSlope*(complement+reflected*sigmoid)) / dLogOdds[i]
		scratch[i] = softplus * inverseW
		terms[i] = linearCoefficient*(scratch[i]-1) - c*reflected*reflected
	}
	ad.Log(logOddsValues, scratch)
	ad.Log(logJacobianValues, dLogOdds)
	for i, term := range terms {
		logOddsValues[i] = 3*logOddsValues[i] + term
	}
	return logOdds, logJacobian
}

// invert uses Newton's method twice: on log y without the tail term, where it converges
// monotonically from above, and then on x, from that solution.
func (w LogOddsTransform) invert(logOdds, tailCoefficient float64) float64 {
	target := logOdds + linearCoefficient
	logY := min(target/3, math.Log(max(target/linearCoefficient, 1)))
	for step := 1.0; step > 1e-14*(1+math.Abs(logY)); logY -= step {
		linear := linearCoefficient * math.Exp(logY)
		step = (3*logY + linear - target) / (3 + linear)
	}
	softplus := float64(w) * math.Exp(logY)
	x := softplus + math.Log(-math.Expm1(-softplus))
	for step := tailCoefficient; math.Abs(step) > 1e-9*(1+math.Abs(x)); x -= step {
		exponential := math.Exp(-math.Abs(x))
		tail := math.Log1p(exponential)
		softplus, reflected := max(x, 0)+tail, max(-x, 0)+tail
		sigmoid := math.Exp(-reflected)
		y := softplus / float64(w)
		step = (3*math.Log(y) + linearCoefficient*y - tailCoefficient*reflected*reflected - target) /
			((3/softplus+linearCoefficient/float64(w))*sigmoid + 2*tailCoefficient*reflected*(1-sigmoid))
	}
	return x
}
