// Package gof checks the goodness of fit of a model, by one-step-ahead residuals and posterior predictive simulation.
// A failed check carries a [Cause], which describes the misfit and suggests no change to the model.
package gof
