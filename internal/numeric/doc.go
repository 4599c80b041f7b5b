// Package numeric holds the floating-point predicates and conversions that package math lacks.
package numeric
