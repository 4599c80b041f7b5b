package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/hmmc-dev/hmmc/message"
)

// signatures match the start of each file that hmmc writes, in every release. Chain files are under drawsDirectory.
var signatures = map[string]*regexp.Regexp{
	summaryFile:      regexp.MustCompile(`^\{\s+"format": \d+,\s+"data": `),
	ModelFile:        regexp.MustCompile(`^# A run of hmmc\.`),
	estimateFile:     regexp.MustCompile(`^\{\r?\n  "(pi|column)": `),
	dataFile:         regexp.MustCompile(`^sequence,time,`),
	drawsDirectory:   regexp.MustCompile(`^# model = hmmc\s`),
	permutationsFile: regexp.MustCompile(`^chain,draw,state_1\b`),
	StatesFile:       regexp.MustCompile(`^sequence,time,(?s:.*),viterbi,filtered_1,`),
	ReportFile:       regexp.MustCompile(`^<!doctype html>\s+<html lang="en-GB">(?s:.*)content="default-src 'none'; style-src 'unsafe-inline';`),
	TableFile:        regexp.MustCompile(`^group,ok,findings,last_time,`),
}

// hasSignature reports whether the file at path starts as signatures[kind] specifies.
func hasSignature(path, kind string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 64<<10))
	return signatures[kind].Match(head)
}

// IsRun reports whether hmmc wrote dir as a run, which may be corrupt. It requires two of
// the model file, the first chain and a run's summary, so that one copied file does not make a run.
func IsRun(dir string) bool {
	hasModel, hasChain := hasSignature(filepath.Join(dir, ModelFile), ModelFile), hasSignature(filepath.Join(dir, formatChainPath(0)), drawsDirectory)
	if hasModel == hasChain {
		return hasModel
	}
	text, _ := os.ReadFile(filepath.Join(dir, summaryFile))
	return signatures[summaryFile].Match(text) && bytes.Contains(text, []byte(`"run": {`))
}

func newOwnershipError(path string) error {
	return fmt.Errorf("%s is not as hmmc wrote it, so it is never replaced; move or delete it", path)
}

// CheckOwnership returns an error unless dir/name is absent, empty, or a regular file that hmmc wrote.
func CheckOwnership(dir, name string) error {
	path, kind := filepath.Join(dir, name), name
	if filepath.Dir(name) == drawsDirectory {
		kind = drawsDirectory
	}
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case name == drawsDirectory && info.IsDir():
		return nil
	case name != drawsDirectory && info.Mode().IsRegular() && (info.Size() == 0 || hasSignature(path, kind)):
		return nil
	}
	return newOwnershipError(path)
}

// checkReplaceable returns an error if replacing the run in dir would remove the working directory or a user's file.
func checkReplaceable(dir string) error {
	if err := checkOutsideWorkingDirectory(dir); err != nil {
		return err
	}
	var names []string
	entries, _ := os.ReadDir(filepath.Join(dir, drawsDirectory)) // a corrupt run may have no draws
	for _, entry := range entries {
		if isRunFile(drawsDirectory, entry.Name()) {
			names = append(names, filepath.Join(drawsDirectory, entry.Name()))
		}
	}
	for _, name := range append(names, runEntries...) {
		if err := CheckOwnership(dir, name); err != nil {
			return err
		}
	}
	// A user's data can have the same header. The run's copy is truncated, or has the rows and columns in the summary.
	if s, err := readSummary(dir); err == nil {
		text, _ := os.ReadFile(filepath.Join(dir, dataFile))
		if stepCount := s.Data.Observations + s.Data.Missing; bytes.Count(text, []byte("\n")) > stepCount {
			if dataset, err := readDataset(dir, s.Run); err != nil || dataset.Data.StepCount() != stepCount {
				return newOwnershipError(filepath.Join(dir, dataFile))
			}
		}
	}
	return nil
}

// checkOutsideWorkingDirectory returns an error if dir is the working directory or an ancestor of it.
func checkOutsideWorkingDirectory(dir string) error {
	if IsInside(".", dir) {
		return message.Errorf("%s is or contains the working directory, so it is never replaced; run hmmc from outside it, or choose another {OutputDirectory.Path}", dir)
	}
	return nil
}

// IsInside reports whether path, which need not exist, is dir or a descendant of it.
func IsInside(path, dir string) bool {
	target, _ := os.Stat(dir) // SameFile is false for nil
	for path, child := (OutputDirectory{Path: path}).resolvePath(), ""; path != child; path, child = filepath.Dir(path), path {
		if info, _ := os.Stat(path); os.SameFile(info, target) {
			return true
		}
	}
	return false
}
