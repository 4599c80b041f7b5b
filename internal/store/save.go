package store

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/table"
)

// Origin is the command line and the group of a run.
type Origin = schema.Origin

// Contents is the input of [Save].
type Contents struct {
	Dataset table.Dataset
	Result  *fit.Result
	Origin
	// Files are written concurrently with the run's files. One that returns context.Canceled is omitted.
	Files []File
	// Outlook is set for a group that has a report.
	Outlook *schema.Outlook

	fingerprint string
}

// Save writes a run directory atomically, and returns its path. A run that is interrupted,
// before or during the write, is saved too, but never replaces an earlier one.
// If another process has taken output since it was validated, Save uses a numbered path.
func Save(ctx context.Context, output OutputDirectory, c Contents) (string, error) {
	staging, err := output.createStaging()
	if err != nil && exists(output.Path) {
		output = OutputDirectory{Path: output.resolvePath(), Numbered: true}
		staging, err = output.createStaging()
	}
	if err != nil {
		return "", err
	}
	defer removeRun(staging)
	if err := c.write(ctx, staging); err != nil {
		return "", newWriteError(output.Path, err)
	}
	if (ctx.Err() != nil || c.Result.Interrupted) && output.Replace && IsRun(output.Path) {
		output = OutputDirectory{Path: filepath.Clean(output.Path) + "-interrupted", Numbered: true}
	}
	path, err := output.commit(staging)
	if err != nil && !output.Replace && exists(output.Path) {
		path, err = OutputDirectory{Path: output.resolvePath(), Numbered: true}.commit(staging)
	}
	if err != nil {
		return "", newWriteError(output.Path, err)
	}
	return path, nil
}

func (c Contents) write(ctx context.Context, dir string) error {
	r := c.Result
	if err := os.Mkdir(filepath.Join(dir, drawsDirectory), 0o777); err != nil {
		return err
	}
	files := slices.Concat(c.Files, []File{
		{dataFile, func(w io.Writer) error { return table.WriteData(w, c.Dataset.Data) }},
		{temporaryPrefix + summaryFile, c.writeSummary},
		{ModelFile, func(w io.Writer) error {
			text, err := schema.FormatModelFile(c.Dataset.Options, r.Model.Spec(), r.Options)
			_, writeErr := io.WriteString(w, schema.RunModelHeading+string(text))
			return cmp.Or(err, writeErr)
		}},
	}, listChainFiles(r))
	if !r.Collapsed {
		files = append(files, File{estimateFile, func(w io.Writer) error {
			text, err := r.Model.FormatParams(r.ParameterValues)
			_, writeErr := w.Write(text)
			return cmp.Or(err, writeErr)
		}})
	}
	errs := make([]error, len(files))
	_ = parallel.For(context.WithoutCancel(ctx), r.Options.Threads, len(files), func(i int) {
		if errs[i] = createFile(filepath.Join(dir, files[i].Name), files[i].Write); errors.Is(errs[i], context.Canceled) {
			errs[i] = nil
		}
	})
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	// The summary appears last, so an incomplete staging directory cannot be opened.
	return os.Rename(filepath.Join(dir, temporaryPrefix+summaryFile), filepath.Join(dir, summaryFile))
}

func (c Contents) writeSummary(w io.Writer) error {
	s := schema.NewSummary(c.Dataset, c.Result)
	s.Run.Origin, s.Run.Fingerprint, s.Run.Outlook = c.Origin, c.fingerprint, c.Outlook
	s.Run.Checksums = numeric.Map(c.Result.Chains, func(chain fit.Chain) uint32 { return computeChecksum(c.Result.Model, chain.Draws) })
	return schema.WriteJSON(w, s)
}
