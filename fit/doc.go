// Package fit is the workflow from data to a checked posterior.
//
// [Run] performs every stage. [Maximise] selects the model and finds the optima of the likelihood by
// Baum-Welch from many starts. [Sample] finds the posterior mode near each optimum, takes the sampler's
// metric from its curvature, runs chains that jump between the modes, and checks the draws.
//
// An error means invalid input. A failed check is a [Finding].
package fit
