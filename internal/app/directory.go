package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/store"
	"github.com/hmmc-dev/hmmc/internal/table"
)

// maxListedGroups is the number of groups that a note names.
const maxListedGroups = 5

// formatGroupNames returns the count of names and the first few of them, as in `2 groups ("a", "b")`.
func formatGroupNames(names []string) string {
	var quoted []string
	for _, name := range names[:min(len(names), maxListedGroups)] {
		quoted = append(quoted, fmt.Sprintf("%.60q", name))
	}
	if len(names) > maxListedGroups {
		quoted = append(quoted, "...")
	}
	return fmt.Sprintf("%s (%s)", report.FormatCount(len(names), "group"), strings.Join(quoted, ", "))
}

// openGroups reads the manifest in directory and the result of each group.
func openGroups(ctx context.Context, directory string) (*store.Manifest, []schema.Group, error) {
	manifest, err := store.ReadManifest(directory)
	if err != nil {
		return nil, nil, err
	}
	results, err := manifest.ReadResults(ctx, manifest.Groups)
	if err == nil && !slices.ContainsFunc(results, schema.Group.HasRun) {
		err = fmt.Errorf("no group in %s has a run; hmmc collect %[1]s gives the reasons", directory)
	}
	return manifest, results, err
}

// forEachGroup calls visit for groupCount groups in parallel, and stops at its first error.
// The session that visit receives prints nothing, and has a share of the threads and the memory.
func (s *Session) forEachGroup(ctx context.Context, groupCount int, visit func(ctx context.Context, session *Session, g int) error) error {
	options, _ := s.Options.Resolve() // already validated
	advance, workerCount := options.StartStage("groups", groupCount), max(min(options.Threads, groupCount), 1)
	session := *s
	session.PrintDataset, session.PrintNotes, session.BeginSave = func(string) {}, func(...string) {}, func() {}
	session.Options.Threads, session.Options.MemoryLimit, session.Options.Progress = options.Threads/workerCount, options.MemoryLimit/int64(workerCount), nil
	session.groupCache = cmp.Or(s.groupCache, newGroupCache())
	workerCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	_ = parallel.For(workerCtx, workerCount, groupCount, func(g int) { // its error is that of workerCtx
		if err := visit(workerCtx, new(session), g); err != nil {
			cancel(err)
		}
		advance(1)
	})
	return cmp.Or(ctx.Err(), context.Cause(workerCtx))
}

// tabulateRuns returns the response of command, whose text form is CSV, to paths. If paths[0] is the directory
// of a --by fit, it applies command to each group and concatenates the rows, with the column group first.
// A group that fails is omitted and is the returned error, which then accompanies the other groups' rows.
func (s *Session) tabulateRuns(ctx context.Context, paths []string, command func(context.Context, *Session, []string) (*Response, error)) (*Response, error) {
	if s.ParamsPath != "" || !store.HasGroups(paths[0]) {
		return command(ctx, s, paths)
	}
	manifest, results, err := openGroups(ctx, paths[0])
	if err != nil {
		return nil, err
	}
	tables, errs := make([]*table.Records, len(results)), make([]error, len(results))
	session := *s
	session.groupCache = newGroupCache()
	if err := session.forEachGroup(ctx, len(results), func(ctx context.Context, session *Session, g int) error {
		if tables[g] = new(table.Records); !results[g].HasRun() {
			return nil
		}
		response, err := command(ctx, session, append([]string{filepath.Join(manifest.Dir, results[g].Directory)}, paths[1:]...))
		if errs[g] = err; err == nil {
			errs[g] = response.Write(tables[g])
		}
		return nil
	}); err != nil {
		return nil, err
	}
	var names, withFindings, withoutRun, withoutRows, failed []string
	var parts []*table.Records
	for g, result := range results {
		switch {
		case !result.HasRun():
			withoutRun = append(withoutRun, result.Name)
		case errors.Is(errs[g], errGroupAbsent):
			withoutRows = append(withoutRows, result.Name)
		case errs[g] != nil:
			failed, err = append(failed, result.Name), cmp.Or(err, errs[g])
		default:
			if names, parts = append(names, result.Name), append(parts, tables[g]); len(result.Findings) > 0 {
				withFindings = append(withFindings, result.Name)
			}
		}
	}
	if parts == nil {
		return nil, cmp.Or(err, cmp.Or(errs...))
	}
	s.printNotef("Read %s: %s by %q.", manifest.Dir, report.FormatCount(len(results), "group"), manifest.By)
	if len(paths) > 1 && s.History != NoHistory {
		s.PrintNotes("Rows that follow a group's last time continue its history; --history none starts them afresh.")
	}
	s.noteGroups(withFindings, "The answer rests on fits with findings for %s; hmmc diagnose explains each.")
	s.noteGroups(withoutRun, "There is no run for %s, which the output omits.")
	s.noteGroups(withoutRows, "DATA has no row of %s, which the output omits.")
	s.noteGroups(session.groupCache.listOtherGroups(manifest), "The directory has no run for %s of DATA; hmmc update fits new groups.")
	if err != nil {
		err = fmt.Errorf("the output omits %s; for the first: %w", formatGroupNames(failed), err)
	}
	return newTableResponse(table.ConcatenateRecords("group", names, parts).WriteCSV), err
}

// noteGroups prints format, whose verb stands for the groups in names, unless there are none.
func (s *Session) noteGroups(names []string, format string) {
	if len(names) > 0 {
		s.printNotef(format, formatGroupNames(names))
	}
}

// ForecastRuns is [Session.Forecast], and also accepts the directory of a --by fit as RUN.
func (s *Session) ForecastRuns(ctx context.Context, paths []string, r ForecastRequest) (*Response, error) {
	return s.tabulateRuns(ctx, paths, func(ctx context.Context, s *Session, paths []string) (*Response, error) {
		return s.Forecast(ctx, paths, r)
	})
}
