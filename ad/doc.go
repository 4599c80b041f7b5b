// Package ad is reverse-mode automatic differentiation on vectors.
//
// A computation is recorded on a [Tape], which one goroutine owns and reuses. Operations act on vectors, so the
// tape's length does not grow with the data, and an operand of length 1 is broadcast. Repeating a computation on
// the same tape does not allocate.
//
// To define a new operation, allocate its result with [Tape.NewVar] and specify its partial derivatives with
// [Tape.NewPartials] or [Tape.SetPartials].
package ad
