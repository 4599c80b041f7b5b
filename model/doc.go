// Package model turns a specification and data into a log density on R^n.
//
// [Data] and a [Spec] make a [Model], which is immutable. A model has three
// components: the initial distribution, the transitions and the emissions. Each
// declares blocks of parameters, which are laid end to end in one slice on their
// natural scale; [Model.Parameters] describes its elements.
//
// An [Evaluator] differentiates the likelihood or the posterior density with
// respect to unconstrained coordinates. An [Instance] fixes the parameters, and
// filters, smooths, decodes and simulates. A [Maximiser] runs Baum-Welch. Each of
// the three belongs to one goroutine.
//
// An emission [Family] is independent of states, orderings and covariates, and a
// program can add one through [Spec.Families].
package model
