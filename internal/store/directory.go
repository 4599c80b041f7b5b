package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/message"
)

// The files of a run, and of a directory of groups.
const (
	summaryFile      = "summary.json"
	ModelFile        = "model.toml"
	estimateFile     = "mle.json"
	dataFile         = "data.csv"
	drawsDirectory   = "draws"
	permutationsFile = "permutations.csv"
	StatesFile       = "states.csv"
	ReportFile       = "report.html"

	// temporaryPrefix starts the name of a file or directory that is being written.
	temporaryPrefix = ".hmmc-partial-"
)

// runEntries lists a run's files. When an empty directory is filled, the first acts as a lock and the last completes the run.
var runEntries = []string{drawsDirectory, ModelFile, estimateFile, dataFile, permutationsFile, StatesFile, ReportFile, summaryFile}

// OutputDirectory specifies the destination of a run.
type OutputDirectory struct {
	Path string
	// Numbered selects the first unused path among Path, Path-2, Path-3 and so on.
	Numbered bool
	// Replace allows an earlier run to be at Path.
	Replace bool
}

// NewDefaultDirectory returns a numbered destination in the working directory, named after the data file source.
func NewDefaultDirectory(source string) OutputDirectory {
	name := strings.TrimSuffix(filepath.Base(source), ".gz")
	if name = strings.TrimSuffix(name, filepath.Ext(name)); source == "-" {
		name = "stdin"
	}
	return OutputDirectory{Path: sanitiseName(name) + "-run", Numbered: true}
}

// Validate returns an error if the destination is in use or not writable.
func (o OutputDirectory) Validate() error {
	staging, err := o.createStaging()
	if err != nil {
		return err
	}
	return os.Remove(staging)
}

// inspect returns an error unless the path is absent, an empty directory, or a run that may be replaced.
func (o OutputDirectory) inspect() (isPresent, isEmpty bool, err error) {
	if o.Numbered {
		return false, false, nil
	}
	// On Windows, ReadDir returns ErrNotExist for a file, and a rename would replace it.
	if info, err := os.Stat(o.Path); err == nil && !info.IsDir() || errors.Is(err, fs.ErrNotExist) && isSymlink(o.Path) {
		return true, false, message.Errorf("%s is not a directory, so it is never replaced; choose another {OutputDirectory.Path}", o.Path)
	}
	entries, err := os.ReadDir(o.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, false, nil
	case errors.Is(err, fs.ErrPermission):
		return true, false, err
	case err != nil:
		return true, false, message.Errorf("%s cannot be a directory; choose another {OutputDirectory.Path}", o.Path)
	case isEmptyDirectory(entries):
		return true, true, nil
	case !IsRun(o.Path):
		return true, false, message.Errorf("%s holds files and is not one run of hmmc, so it is never replaced; choose another {OutputDirectory.Path}", o.Path)
	case !o.Replace:
		return true, false, message.Errorf("%s holds an earlier run; use {OutputDirectory.Replace} to replace it, or choose another {OutputDirectory.Path}", o.Path)
	}
	return true, false, checkReplaceable(o.Path)
}

func isSymlink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// isEmptyDirectory reports whether all entries are temporary.
func isEmptyDirectory(entries []fs.DirEntry) bool {
	return !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), temporaryPrefix) })
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// resolvePath returns a path by which the directory can be renamed, even if Path is "." or a symbolic link.
func (o OutputDirectory) resolvePath() string {
	path, _ := filepath.Abs(o.Path)
	if target, err := filepath.EvalSymlinks(path); err == nil && !o.Numbered {
		return target
	}
	return cmp.Or(path, o.Path)
}

func generateTemporaryName() string { return temporaryPrefix + rand.Text()[:10] }

// createStaging creates a hidden directory on the file system of the destination.
func (o OutputDirectory) createStaging() (string, error) {
	_, isEmpty, err := o.inspect()
	if err != nil {
		return "", err
	}
	parent := o.resolvePath()
	if !isEmpty { // an empty directory is kept, since it may be a mount point or a working directory
		parent = filepath.Dir(parent)
	}
	staging := filepath.Join(parent, generateTemporaryName())
	if err := os.MkdirAll(staging, 0o777); err != nil {
		return "", newWriteError(o.Path, err)
	}
	return staging, nil
}

// newWriteError reports err against path, not against the temporary file.
func newWriteError(path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	} else if inner, ok := errors.AsType[*os.LinkError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

// commit moves the run in staging to the destination, and returns its path.
func (o OutputDirectory) commit(staging string) (string, error) {
	if o.Numbered {
		// A rename onto a non-empty directory fails, so two runs never get the same path.
		return reservePath(o.Path, func(path string) error { return os.Rename(staging, path) })
	}
	isPresent, isEmpty, err := o.inspect()
	switch target := o.resolvePath(); {
	case err != nil:
	case !isPresent:
		err = os.Rename(staging, target)
	case isEmpty:
		for _, name := range runEntries {
			if from := filepath.Join(staging, name); err == nil && exists(from) {
				err = os.Rename(from, filepath.Join(target, name))
			}
		}
	default:
		if err = syncTree(staging); err == nil {
			err = exchangeDirectories(staging, target)
		}
		if err == nil {
			moveUserFiles(staging, target)
			_ = syncPath(filepath.Dir(target), true) // before the earlier run is removed; the new one is committed either way
		}
	}
	return o.Path, err
}

// reservePath calls create with the first unused one of path, path-2, path-3 and so on, and retries if it loses a race.
func reservePath(path string, create func(path string) error) (string, error) {
	for n, name := 2, path; ; n, name = n+1, fmt.Sprintf("%s-%d", path, n) {
		if exists(name) {
			continue
		}
		if err := create(name); err == nil || !exists(name) {
			return name, err
		}
	}
}

// moveUserFiles moves the user's files from a replaced run to the new one.
func moveUserFiles(old, target string) {
	for _, subdirectory := range []string{"", drawsDirectory} {
		entries, _ := os.ReadDir(filepath.Join(old, subdirectory))
		for _, e := range entries {
			if !isRunFile(subdirectory, e.Name()) {
				_ = os.Rename(filepath.Join(old, subdirectory, e.Name()), filepath.Join(target, subdirectory, e.Name())) // removeRun keeps a file that is not moved
			}
		}
	}
}

func isRunFile(subdirectory, name string) bool {
	if subdirectory == drawsDirectory {
		var c int
		_, _ = fmt.Sscanf(name, "chain-%d.csv", &c)
		return subdirectory+"/"+name == formatChainPath(c-1)
	}
	return slices.Contains(runEntries, name) || strings.HasPrefix(name, temporaryPrefix)
}

// removeRun removes a run's files, and dir if it is then empty.
func removeRun(dir string) {
	_ = os.Remove(filepath.Join(dir, summaryFile))
	for _, subdirectory := range []string{drawsDirectory, ""} {
		entries, _ := os.ReadDir(filepath.Join(dir, subdirectory))
		for _, e := range entries {
			if isRunFile(subdirectory, e.Name()) {
				_ = os.Remove(filepath.Join(dir, subdirectory, e.Name()))
			}
		}
	}
	_ = os.Remove(dir)
}

// exchangeInSteps swaps two directories where the system has no atomic exchange.
func exchangeInSteps(a, b string) error {
	backup := b + "-replaced-" + rand.Text()[:6] // not hidden, in case the process is killed here
	if err := os.Rename(b, backup); err != nil {
		return err
	}
	if err := os.Rename(a, b); err != nil {
		return errors.Join(err, os.Rename(backup, b))
	}
	return os.Rename(backup, a)
}
