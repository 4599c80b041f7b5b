//go:build !linux

package store

// exchangeDirectories swaps two directories.
func exchangeDirectories(a, b string) error { return exchangeInSteps(a, b) }
