package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/store"
	"github.com/hmmc-dev/hmmc/internal/table"
)

// defaultShardSeed is the seed of shards without --seed, which cannot agree on a random one.
const defaultShardSeed = 1

// Shard is part Number, from 1, of Count parts of the groups. The zero value is all groups.
type Shard struct{ Number, Count int }

// readPreviousManifest validates r, and returns the manifest in its output directory, or nil.
func (r FitRequest) readPreviousManifest() (*store.Manifest, error) {
	switch {
	case r.By == nil:
		return nil, errors.New("--resume and --shard work on groups; name their column with --by")
	case r.Force && r.Resume:
		return nil, errors.New("--force fits every group again and --resume only those that changed; give one of them")
	case r.OutputDirectory == "" && (r.Resume || r.Shard.Count > 0):
		return nil, errors.New("--resume and --shard need the directory of the groups; name it with --out")
	case r.OutputDirectory == "":
		return nil, nil
	}
	previous, err := store.ReadManifest(r.OutputDirectory)
	if errors.Is(err, store.ErrNoManifest) {
		return nil, nil
	} else if err == nil && !r.Force && !r.Resume && r.Shard.Count == 0 {
		err = r.newConflictError()
	}
	return previous, err
}

func (r FitRequest) newConflictError() error {
	return fmt.Errorf("%s holds earlier runs; use --resume to keep those that still hold, --force to replace them, or another --out", r.OutputDirectory)
}

// readAndDescribeGroups describes the first valid group, and the first whose notes differ from it.
func (s *Session) readAndDescribeGroups(ctx context.Context, path, by string) ([]table.Group, error) {
	options, err := s.buildTableOptions(s.Spec)
	if err != nil {
		return nil, err
	}
	groups, err := readGroups(ctx, path, options, s.Spec, schema.SplitKey(by))
	if err != nil {
		return nil, err
	}
	first := slices.IndexFunc(groups, func(g table.Group) bool { return g.Err == nil })
	if first < 0 {
		return nil, groups[0].Err
	}
	s.describeDataset(groups[first].Dataset)
	s.printNotef("That is %q, among %s by %q.", groups[first].Name, report.FormatCount(len(groups), "group"), by)
	others := slices.DeleteFunc(slices.Clone(groups), func(g table.Group) bool {
		return g.Err != nil || len(g.Dataset.Notes) == 0 || slices.EqualFunc(g.Dataset.Notes, groups[first].Dataset.Notes, slices.Equal)
	})
	if len(others) > 0 {
		s.printNotef("There are other notes for %s, each in its summary.json. For %q:", report.FormatCount(len(others), "group"), others[0].Name)
		s.PrintNotes(schema.FormatTexts(others[0].Dataset.Notes)...)
	}
	return groups, nil
}

func (s *Session) fitGroups(ctx context.Context, path string, r FitRequest) (*Response, error) {
	previous, err := r.readPreviousManifest()
	if err != nil {
		return nil, err
	}
	by, options := strings.Join(r.By, ","), s.Options
	allGroups, err := s.readAndDescribeGroups(ctx, path, by)
	if err != nil {
		return nil, err
	}
	if s.Seed == nil && r.Resume && previous != nil {
		options.Seed, options.ZeroSeed = previous.Seed, true
	} else if s.Seed == nil && r.Shard.Count > 0 {
		options.Seed = defaultShardSeed
	}
	options, _ = options.Resolve() // already validated
	manifest := store.NewManifest(by, allGroups, s.Spec, options)
	var entries []store.GroupEntry
	var groups []table.Group
	for g := max(r.Shard.Number-1, 0); g < len(allGroups); g += min(max(r.Shard.Count, 1), len(allGroups)) {
		entries, groups = append(entries, manifest.Groups[g]), append(groups, allGroups[g])
	}
	// A shard can be added to the other shards of an equivalent manifest.
	if previous != nil && !r.Force && !r.Resume && (!manifest.IsEquivalent(previous) || slices.ContainsFunc(entries, previous.HasBegun)) {
		return nil, r.newConflictError()
	}
	if err := manifest.Begin(r.getOutputDirectory(path), previous); err != nil {
		return nil, err
	}
	if err := s.fitEachGroup(ctx, r, manifest, entries, groups, options); err != nil {
		if ctx.Err() != nil {
			s.printNotef("The finished groups are in %s. Go on with --resume --out %[1]s.", manifest.Dir)
		}
		return nil, err
	}
	if r.Shard.Count == 0 {
		manifest.RemoveTemporaryFiles()
	}
	return s.collectGroups(ctx, manifest, entries, r.Shard.Count == 0)
}

// fitEachGroup fits groups in parallel. It records the error of a fit, and stops at a write error.
func (s *Session) fitEachGroup(ctx context.Context, r FitRequest, manifest *store.Manifest, entries []store.GroupEntry, groups []table.Group, options fit.Options) error {
	s.BeginSave()
	workerCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	advance, workerCount := options.StartStage("groups", len(groups)), max(min(options.Threads, len(groups)), 1)
	options.Threads, options.MemoryLimit, options.Progress = options.Threads/workerCount, options.MemoryLimit/int64(workerCount), nil
	var requiredFiles []string
	if !r.NoReport {
		requiredFiles = reportFileNames
	}
	var keptCount atomic.Int64
	err := parallel.For(workerCtx, workerCount, len(groups), func(g int) {
		if r.Resume && manifest.IsComplete(entries[g], requiredFiles) {
			keptCount.Add(1)
		} else if err := s.fitGroup(workerCtx, r, manifest, entries[g], groups[g], options); err != nil {
			cancel(err)
		}
		advance(1)
	})
	if err != nil {
		return cmp.Or(ctx.Err(), context.Cause(workerCtx))
	}
	if r.Resume {
		s.printNotef("Kept %d of %s, whose data, model and seed are unchanged.", keptCount.Load(), report.FormatCount(len(groups), "group"))
	}
	return nil
}

func (s *Session) fitGroup(ctx context.Context, r FitRequest, manifest *store.Manifest, entry store.GroupEntry, group table.Group, options fit.Options) error {
	if group.Err != nil {
		return manifest.SaveFailure(entry, group.Err)
	}
	options.Seed = store.GroupSeed(options.Seed, group.Name)
	result, err := fit.Run(ctx, group.Dataset.Data, resolveColumnNames(s.Spec, group.Dataset), options)
	return s.saveGroup(ctx, r, manifest, entry, group.Dataset, result, err)
}

// saveGroup saves the result of a group, or fitErr if it failed.
func (s *Session) saveGroup(ctx context.Context, r FitRequest, manifest *store.Manifest, entry store.GroupEntry, dataset table.Dataset, result *fit.Result, fitErr error) error {
	switch {
	case ctx.Err() != nil && result == nil:
		return nil
	case ctx.Err() == nil && fitErr != nil:
		return manifest.SaveFailure(entry, fitErr)
	}
	contents := s.newContents(ctx, r, dataset, result, newDecoder(ctx, result), manifest.By+" "+entry.Name, manifest.Seed)
	if contents.Files != nil {
		contents.Outlook = schema.NewOutlook(ctx, result)
	}
	return manifest.SaveGroup(ctx, entry, contents)
}

// Collect joins the shards in directory into groups.csv.
func (s *Session) Collect(ctx context.Context, directory string) (*Response, error) {
	manifest, err := store.ReadManifest(directory)
	if err != nil {
		return nil, err
	}
	return s.collectGroups(ctx, manifest, manifest.Groups, true)
}

// collectGroups returns the results of entries. If hasAllGroups, it also writes groups.csv and, if any group has a report, report.html.
func (s *Session) collectGroups(ctx context.Context, manifest *store.Manifest, entries []store.GroupEntry, hasAllGroups bool) (*Response, error) {
	results, err := manifest.ReadResults(ctx, entries)
	savedPath := manifest.Dir
	if err == nil && hasAllGroups {
		savedPath, err = filepath.Join(manifest.Dir, store.TableFile), manifest.WriteTable(results)
	}
	hasPage := hasAllGroups && slices.ContainsFunc(results, func(g schema.Group) bool { return g.Outlook != nil })
	if err == nil && hasPage {
		if err = writeGroupsPage(manifest, results); err != nil { // the runs and the table are saved
			s.PrintNotes("There is no page of all the groups: " + schema.FormatError(err))
			hasPage, err = false, nil
		}
	}
	if err != nil {
		return nil, err
	}
	document := schema.NewGroupsDocument(results, manifest.Seed, manifest.Dir)
	return newResponse(document, document.OK, func(w io.Writer) {
		report.PrintGroups(w, results)
		report.PrintLine(w, "Saved", "%s (seed %d)", savedPath, manifest.Seed)
		if hasPage {
			report.PrintLine(w, "Report", "%s", filepath.Join(manifest.Dir, store.ReportFile))
		}
		if !hasAllGroups {
			s.PrintNotes("Once every shard is done, join them: hmmc collect " + manifest.Dir)
		}
	}), nil
}
