// Package analysis computes derived results from a fit.
//
// [Decode], [Paths] and [Changes] infer the hidden states, and [Forecast] predicts
// future steps. Each averages over the posterior draws; [Given] substitutes fixed
// parameters, and [On] other data. [Select] compares numbers of states. [Intervals]
// computes maximum-likelihood intervals, and [Compare] checks them against the posterior.
package analysis
