package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/store"
	"github.com/hmmc-dev/hmmc/internal/table"
)

// Fit searches the profiles of a named model for a higher likelihood if fewer than
// minReachedCount starts reached the MLE, unless the model has too many parameters to profile quickly.
const minReachedCount, maxProfiledDimension = 4, 60

// FitRequest holds the options of Fit.
type FitRequest struct {
	OutputDirectory         string
	Force, NoReport, Resume bool
	// InitPath, if set, names a PARAMS file that is one more starting point.
	InitPath string
	// Verbose prints the full tables in place of the summary. JSON is set if the text form is not used.
	Verbose, JSON bool
	// By names the columns that identify a group.
	By    []string
	Shard Shard
	// Command is the command line to record, without the flags that do not affect the results.
	Command string
}

func (r FitRequest) getOutputDirectory(path string) store.OutputDirectory {
	if r.OutputDirectory == "" {
		return store.NewDefaultDirectory(path)
	}
	return store.OutputDirectory{Path: r.OutputDirectory, Replace: r.Force}
}

// Fit fits the data in path, or each of their groups, and saves the runs.
func (s *Session) Fit(ctx context.Context, path string, r FitRequest) (*Response, error) {
	if r.By != nil || r.Resume || r.Shard.Count > 0 {
		if r.InitPath != "" {
			return nil, errors.New("--init gives the start of one fit, so it cannot be used with --by; fit that group alone")
		}
		return s.fitGroups(ctx, path, r)
	}
	directory := r.getOutputDirectory(path)
	if err := directory.Validate(); err != nil {
		return nil, err
	}
	var notes noteLimiter
	if !r.Verbose && !r.JSON {
		s = notes.wrapSession(s)
	}
	dataset, maximum, err := s.maximiseLikelihood(ctx, path, r.InitPath)
	if err == nil && maximum.Candidates == nil && maximum.Model.States() > 1 && maximum.ReachedCount < minReachedCount && maximum.Model.Dimension() <= maxProfiledDimension {
		maximum, _, err = analysis.MaximiseByProfiles(ctx, maximum, analysis.IntervalOptions{})
	}
	if err != nil {
		return nil, err
	}
	s.BeginSave()
	result, err := fit.Sample(ctx, maximum)
	if result == nil || err != nil && !errors.Is(err, context.Canceled) {
		return nil, err
	}
	return s.saveResult(ctx, r, directory, dataset, result, store.Origin{}, &notes)
}

// saveResult saves result with the group of origin, and returns its summary, which fits on one screen with notes.
func (s *Session) saveResult(ctx context.Context, r FitRequest, directory store.OutputDirectory, dataset table.Dataset, result *fit.Result, origin store.Origin, notes *noteLimiter) (*Response, error) {
	decode := newDecoder(context.WithoutCancel(ctx), result) // an interrupted fit also prints its summary
	contents := s.newContents(ctx, r, dataset, result, decode, origin.Group, result.Options.Seed)
	contents.By = origin.By
	savedPath, err := store.Save(ctx, directory, contents)
	document := struct {
		schema.Document
		Directory string `json:"folder,omitempty"`
	}{schema.NewFitDocument(result), savedPath}
	if r.JSON {
		return newResponse(document, result.OK(), func(io.Writer) {}), err
	}
	decoding, decodeErr := decode()
	if decodeErr != nil {
		return nil, cmp.Or(err, decodeErr)
	}
	summary, isMLEInOtherMode := report.Summary{Result: result, Decoding: decoding}, r.Verbose && analysis.IsMLEInOtherMode(ctx, result)
	if err == nil {
		summary.ModelPath = filepath.Join(savedPath, store.ModelFile)
	}
	if len(contents.Files) > 0 && ctx.Err() == nil {
		savedPath = filepath.Join(savedPath, store.ReportFile)
	}
	var footer strings.Builder
	if err == nil {
		report.PrintLine(&footer, "Saved", "%s (seed %d)", savedPath, result.Options.Seed)
	}
	summary.MaxLineCount = report.Height - notes.lineCount - strings.Count(footer.String(), "\n")
	return newResponse(document, result.OK(), func(w io.Writer) {
		if r.Verbose {
			report.PrintFit(w, result, decoding, isMLEInOtherMode)
		} else {
			summary.Print(w)
		}
		fmt.Fprint(w, footer.String())
	}), err
}

// maximiseLikelihood finds the MLE on the data in path. initPath, if not empty, names one more starting point.
func (s *Session) maximiseLikelihood(ctx context.Context, path, initPath string) (table.Dataset, *fit.Maximum, error) {
	dataset, spec, err := s.readData(ctx, path)
	if err != nil {
		return dataset, nil, err
	}
	var maximum *fit.Maximum
	if initPath == "" {
		maximum, err = fit.Maximise(ctx, dataset.Data, spec, s.Options)
	} else {
		maximum, err = s.maximiseWithStart(ctx, dataset.Data, spec, initPath)
	}
	if err == nil {
		s.PrintNotes(maximum.Model.Notes()...)
	}
	return dataset, maximum, err
}

// newContents returns the contents of a run directory. The recorded command includes seed.
func (s *Session) newContents(ctx context.Context, r FitRequest, dataset table.Dataset, result *fit.Result, decode decoder, group string, seed uint64) store.Contents {
	if s.Seed == nil {
		r.Command += fmt.Sprint(" --seed ", seed)
	}
	contents := store.Contents{Dataset: dataset, Result: result, Origin: store.Origin{Command: r.Command, Group: group}}
	if !r.NoReport && !result.Interrupted {
		contents.Files = s.newReportFiles(ctx, contents, decode)
	}
	return contents
}

// Select compares the models with stateCounts states on the data in path.
func (s *Session) Select(ctx context.Context, path string, stateCounts []int) (*Response, error) {
	dataset, spec, err := s.readData(ctx, path)
	if err != nil {
		return nil, err
	}
	selection, err := analysis.Select(ctx, dataset.Data, spec, stateCounts, s.Options)
	if err != nil {
		return nil, err
	}
	s.PrintNotes(selection.Best.Model.Notes()...)
	if s.Seed == nil {
		s.printNotef("Sampled with --seed %d.", selection.Best.Options.Seed)
	}
	return newResponse(report.NewSelectionDocument(selection), selection.OK(), func(w io.Writer) { report.PrintSelection(w, selection) }), nil
}
