// Package lbfgs maximises a smooth function by limited-memory BFGS.
//
// A fit runs thousands of optimisations whose gradients take two microseconds, which is
// less than gonum's optimiser spends passing each evaluation between goroutines.
package lbfgs
