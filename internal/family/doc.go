// Package family holds the emission distributions, one in each file. A family is
// independent of states, orderings and covariates. Package model exports its interfaces.
package family
