package main

import "golang.org/x/sys/unix"

// getAvailableMemory returns the machine's memory in bytes, or 0 if that is unknown.
func getAvailableMemory() int64 {
	size, _ := unix.SysctlUint64("hw.memsize")
	return int64(size)
}
