// Package param defines parameter blocks, their priors and constraints, and the
// transforms from unconstrained coordinates. It knows no likelihood.
//
// A [Block] declares its axes. Parameter names, relabelling and the shape of a
// block in a file all derive from them. A [Layout] places the blocks of one model
// in one slice, and a [Parameterisation] maps R^n onto that slice.
package param
