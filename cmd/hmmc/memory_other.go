//go:build !linux && !darwin

package main

// getAvailableMemory returns 0, for unknown.
func getAvailableMemory() int64 { return 0 }
