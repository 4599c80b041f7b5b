package main

import (
	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sys/unix"
)

// getAvailableMemory returns the bytes that the machine, the process's resource limits and its cgroups allow.
func getAvailableMemory() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 0
	}
	byteCount := uint64(info.Totalram) * uint64(info.Unit) //nolint:unconvert // it is narrower on some machines
	for _, resource := range []int{unix.RLIMIT_DATA, unix.RLIMIT_AS} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil {
			byteCount = min(byteCount, limit.Cur)
		}
	}
	if limit, err := memlimit.FromCgroup(); err == nil {
		byteCount = min(byteCount, limit)
	}
	return int64(byteCount)
}
