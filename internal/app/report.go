package app

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"path/filepath"
	"slices"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/report/page"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/store"
	"github.com/hmmc-dev/hmmc/internal/table"
)

// Report rewrites report.html for the run in directory, or for each group in it and for all of them together.
func (s *Session) Report(ctx context.Context, directory string) (*Response, error) {
	if store.HasGroups(directory) {
		return s.reportGroups(ctx, directory)
	}
	result, err := s.rewriteReport(ctx, directory)
	if err != nil {
		return nil, err
	}
	return newResponse(nil, result.OK(), func(w io.Writer) {
		report.PrintStatus(w, schema.NewFindings(result.Findings), report.FormatPassed(result))
		report.PrintLine(w, "Saved", "%s", filepath.Join(directory, store.ReportFile))
	}), nil
}

// rewriteReport writes the page of the run in directory, and returns its result.
func (s *Session) rewriteReport(ctx context.Context, directory string) (*fit.Result, error) {
	run, result, err := s.openRun(ctx, directory)
	if err == nil {
		err = store.CheckOwnership(run.Dir, store.ReportFile)
	}
	if err != nil {
		return nil, err
	}
	s.BeginSave()
	files := s.newReportFiles(ctx, store.Contents{Dataset: run.Dataset, Result: result, Origin: run.Origin}, newDecoder(ctx, result))
	return result, store.WriteFile(filepath.Join(run.Dir, store.ReportFile), files[slices.Index(reportFileNames, store.ReportFile)].Write)
}

// reportGroups writes the page of each group in directory, and the page of all. A group whose page fails is listed with the error.
func (s *Session) reportGroups(ctx context.Context, directory string) (*Response, error) {
	manifest, results, err := openGroups(ctx, directory)
	if err = cmp.Or(err, store.CheckOwnership(directory, store.ReportFile)); err != nil {
		return nil, err
	}
	s.BeginSave()
	if err := s.forEachGroup(ctx, len(results), func(ctx context.Context, session *Session, g int) error {
		group := &results[g]
		if !group.HasRun() {
			return nil
		}
		if result, err := session.rewriteReport(ctx, filepath.Join(directory, group.Directory)); err != nil {
			*group = schema.Group{Name: group.Name, Error: schema.FormatError(err)}
		} else {
			data := result.Model.Data()
			group.Outlook, group.LastValue = schema.NewOutlook(ctx, result), table.FormatValue(data.Columns[0], data.Ends[schema.FindLastSequence(data)]-1)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	if err := writeGroupsPage(manifest, results); err != nil {
		return nil, err
	}
	return newResponse(nil, schema.NewGroupsDocument(results, manifest.Seed, directory).OK, func(w io.Writer) {
		report.PrintGroups(w, results)
		report.PrintLine(w, "Saved", "%s", filepath.Join(directory, store.ReportFile))
	}), nil
}

// writeGroupsPage writes report.html beside the runs of manifest.
func writeGroupsPage(manifest *store.Manifest, results []schema.Group) error {
	if err := store.CheckOwnership(manifest.Dir, store.ReportFile); err != nil {
		return err
	}
	return store.WriteFile(filepath.Join(manifest.Dir, store.ReportFile), func(w io.Writer) error {
		buffered := bufio.NewWriter(w)
		return cmp.Or(page.WriteGroups(buffered, results, manifest.By, store.ReportFile), buffered.Flush())
	})
}
