// Package study holds what the simulation studies share: the entry point, the flags,
// the loop over data sets, and a simulator that is independent of package model.
package study
