// Package sampler draws from any differentiable density on R^n by Hamiltonian Monte Carlo.
//
// [FitLaplace] computes the Laplace approximation at a mode of a [Target]. A [Warmup] starts from it, adapts the
// metric and the step size, and returns a [Chain], which does not adapt. Given several modes, both propose jumps
// between them. [RunBridgeSampling] estimates the density's normalising constant from the draws.
//
// A Warmup or Chain, with its target and random source, is not safe for concurrent use. Equal seeds produce equal
// draws. A [Gaussian] or [Mode] is immutable and may be shared.
package sampler
