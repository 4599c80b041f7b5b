package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/message"
)

// Run is an open run directory, without its draws.
type Run struct {
	Dir string
	// Dataset is the data as they were read, with the options that read a later file in the same way.
	Dataset table.Dataset
	// Maximum has the run's Options. Set their Threads, Level and Progress before calling RestoreResult.
	Maximum *fit.Maximum
	// Summary is the document that the fit wrote.
	Summary schema.Document
	Origin

	modeLocations [][]float64
	checksums     []uint32
}

// newReadError reports err as corruption of file, unless it is nil, a system error or a newer format.
func newReadError(dir, file string, err error) error {
	switch _, isSystemError := errors.AsType[*fs.PathError](err); {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("the run %s is corrupt: %s is missing; fit again", dir, file)
	case errors.Is(err, schema.ErrNewerFormat):
		return fmt.Errorf("%s %w", dir, err)
	case err == nil || isSystemError:
		return err
	}
	return message.Errorf("the run %s is corrupt: %s: %w; fit again", dir, file, err)
}

// readVersioned reads a JSON file that has a format into destination.
func readVersioned(dir, file string, destination any) error {
	text, err := os.ReadFile(filepath.Join(dir, file))
	return newReadError(dir, file, cmp.Or(err, schema.ParseVersioned(text, destination)))
}

func readSummary(dir string) (s schema.Summary, err error) {
	text, err := os.ReadFile(filepath.Join(dir, summaryFile))
	switch info, statErr := os.Stat(dir); {
	case err == nil:
		s, err = schema.ParseSummary(text)
	case errors.Is(statErr, fs.ErrNotExist):
		return s, fmt.Errorf("there is no run directory %s; hmmc fit writes one", dir)
	case statErr == nil && !info.IsDir():
		return s, fmt.Errorf("%s is a file, not a run directory; hmmc fit writes one", dir)
	case !errors.Is(err, fs.ErrNotExist) || IsRun(dir):
	case exists(filepath.Join(dir, manifestFile)):
		return s, fmt.Errorf("%s holds a run for each group; name one of its subdirectories", dir)
	default:
		return s, fmt.Errorf("%s is not a run directory: it has no %s", dir, summaryFile)
	}
	return s, newReadError(dir, summaryFile, err)
}

func readDataset(dir string, run schema.Run) (table.Dataset, error) {
	file, err := os.Open(filepath.Join(dir, dataFile))
	if err != nil {
		return table.Dataset{}, newReadError(dir, dataFile, err)
	}
	defer file.Close()
	data, err := table.ReadData(file, run.Layout)
	data.Source = run.Source
	dataset := table.Dataset{Data: data, Options: run.ReadOptions, Notes: numeric.Map(run.ReadNotes, message.Literal)}
	for _, c := range data.Columns[:min(len(run.Spec.Column), len(data.Columns))] {
		dataset.Observed = append(dataset.Observed, c.Name)
	}
	return dataset, newReadError(dir, dataFile, err)
}

// ReadSavedData reads path if it is the data.csv of the run that wrote modelPath, and reports whether it is.
// The read options in that model file describe the source, and do not apply to data.csv.
func ReadSavedData(path, modelPath string) (dataset table.Dataset, isSaved bool, err error) {
	dir := filepath.Dir(path)
	dataDirectory, _ := os.Stat(dir)
	modelDirectory, _ := os.Stat(filepath.Dir(modelPath))
	if modelPath == "" || filepath.Base(path) != dataFile || !os.SameFile(dataDirectory, modelDirectory) || !IsRun(dir) {
		return dataset, false, nil
	}
	s, err := readSummary(dir)
	if err == nil {
		dataset, err = readDataset(dir, s.Run)
	}
	return dataset, true, err
}

// Open opens a run of any format without reading its draws.
func Open(dir string) (*Run, error) {
	s, err := readSummary(dir)
	if err != nil {
		return nil, err
	}
	run := &Run{Dir: dir, Summary: s.Document, Origin: s.Run.Origin, checksums: s.Run.Checksums}
	if run.Dataset, err = readDataset(dir, s.Run); err != nil {
		return nil, err
	}
	if run.Maximum, run.modeLocations, err = s.RestoreMaximum(run.Dataset.Data); err != nil {
		return nil, newReadError(dir, summaryFile+" or "+dataFile, err)
	}
	return run, nil
}

// ReadSampling reads the raw draws.
func (r *Run) ReadSampling(ctx context.Context) (fit.Sampling, error) {
	saved := r.Summary.Sampler
	s := fit.Sampling{Chains: make([]fit.Chain, saved.Chains), ModeLocations: r.modeLocations, Warmup: saved.Warmup, GradientCount: saved.Gradients, Interrupted: r.Summary.Incomplete}
	errs := make([]error, len(s.Chains))
	err := parallel.For(ctx, r.Maximum.Options.Threads, len(s.Chains), func(c int) {
		s.Chains[c], errs[c] = r.readChain(c)
		errs[c] = newReadError(r.Dir, formatChainPath(c), errs[c])
	})
	return s, cmp.Or(err, cmp.Or(errs...))
}

// RestoreResult reads the draws, and recomputes the summaries and the checks.
func (r *Run) RestoreResult(ctx context.Context) (*fit.Result, error) {
	sampling, err := r.ReadSampling(ctx)
	if err != nil {
		return nil, err
	}
	return fit.Restore(ctx, r.Maximum, sampling)
}
