package store

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// File is a file to be written. The writer passed to Write is unbuffered.
type File struct {
	Name  string
	Write func(w io.Writer) error
}

// createFile writes a new file, and removes it if write fails.
func createFile(path string, write func(w io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err = cmp.Or(write(file), file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

// WriteFile writes or replaces one file atomically.
func WriteFile(path string, write func(w io.Writer) error) error {
	temporary := filepath.Join(filepath.Dir(path), generateTemporaryName())
	err := createFile(temporary, write)
	if err == nil && exists(path) {
		err = syncPath(temporary, false)
	}
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary)
		return newWriteError(path, err)
	}
	return nil
}

// syncFile is a variable so that tests can observe it and make it fail.
var syncFile = (*os.File).Sync

// syncPath flushes a file or a directory to disk, unless the file system does not support that.
func syncPath(path string, isDirectory bool) error {
	flag := os.O_RDONLY
	if runtime.GOOS == "windows" { // which flushes only a handle with write access
		if flag = os.O_WRONLY; isDirectory {
			return nil
		}
	}
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	if err = syncFile(file); errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		err = nil
	}
	return cmp.Or(err, file.Close())
}

// syncTree flushes root and everything under it to disk.
func syncTree(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return syncPath(path, entry.IsDir())
	})
}
