package store

import "golang.org/x/sys/unix"

// exchangeDirectories swaps two directories, atomically if the file system supports that.
func exchangeDirectories(a, b string) error {
	if unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE) == nil {
		return nil
	}
	return exchangeInSteps(a, b)
}
