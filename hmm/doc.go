// Package hmm implements the recursions of a hidden Markov model, independently of emission families and priors. A
// model is passed as [Tables] of log probabilities, and the data as a [Series] of indices into those tables.
//
// The likelihood has three implementations. [Series.RecordLogLikelihood] is the definition, differentiated by
// package ad. [LogSpace] is the forward-backward algorithm on logarithms. [Kernel] is the fast, scaled algorithm;
// it verifies each result to rounding error, and otherwise falls back to LogSpace.
//
// The derivatives of the log-likelihood with respect to the tables are the expected counts of initial states,
// transitions and emissions. One forward-backward pass is therefore the adjoint for a sampler, the E-step of
// [BaumWelch], and the smoother.
package hmm
