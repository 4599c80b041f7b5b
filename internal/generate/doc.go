//go:build generate

// Command generate writes the SIMD functions of package ad, and the recursion kernels of
// package hmm in assembly and in unrolled Go. Run it with go generate ./...
package main
