package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/store"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/model"
)

// History specifies what precedes the rows of DATA in RUN DATA. The zero value is RunHistory.
type History string

// The kinds of History.
const (
	RunHistory History = "run"  // the run's own rows of the same sequence
	NoHistory  History = "none" // nothing
)

// errGroupAbsent is wrapped by the error of a file that has no row of a run's group.
var errGroupAbsent = errors.New("has no row")

// groupCache holds the groups of one file by the options that read them, so that the runs of a directory share a reading.
type groupCache struct {
	mutex   sync.Mutex
	entries map[string]func() ([]table.Group, error)
}

func newGroupCache() *groupCache {
	return &groupCache{entries: map[string]func() ([]table.Group, error){}}
}

// listOtherGroups returns the names of the groups that were read and that manifest lacks, in sorted order.
func (c *groupCache) listOtherGroups(manifest *store.Manifest) []string {
	names := map[string]bool{}
	for _, read := range c.entries {
		groups, _ := read() // the first call reported the error
		for _, group := range groups {
			names[group.Name] = true
		}
	}
	for _, entry := range manifest.Groups {
		delete(names, entry.Name)
	}
	return slices.Sorted(maps.Keys(names))
}

// readGroups is the function readGroups, cached unless c is nil.
func (c *groupCache) readGroups(ctx context.Context, path string, options table.Options, spec model.Spec, by []string) ([]table.Group, error) {
	read := func() ([]table.Group, error) { return readGroups(ctx, path, options, spec, by) }
	if c == nil {
		return read()
	}
	key, _ := json.Marshal(options) // it has only plain fields
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.entries[string(key)] == nil {
		c.entries[string(key)] = sync.OnceValues(read)
	}
	return c.entries[string(key)]()
}

// readRunGroup reads the rows of path that belong to the group of run: all of them, if run or the file has no groups.
func (s *Session) readRunGroup(ctx context.Context, run *store.Run, path string, options table.Options) (table.Dataset, error) {
	spec := run.Maximum.Model.Spec()
	if run.Group == "" {
		return s.readTable(ctx, path, options, spec)
	}
	by, name := run.SplitGroup()
	options.OptionalBy = s.groupCache == nil
	groups, err := s.groupCache.readGroups(ctx, path, options, spec, schema.SplitKey(by))
	if err != nil {
		return table.Dataset{}, err
	}
	g := slices.IndexFunc(groups, func(g table.Group) bool { return g.Name == name })
	if len(groups) == 1 && s.groupCache == nil && (groups[0].Name == "" || s.History == NoHistory) {
		g = 0
	} else if g < 0 {
		return table.Dataset{}, fmt.Errorf("%s %w whose %s is %q, the group of the run %s", formatSource(path), errGroupAbsent, by, name, run.Dir)
	}
	if groups[g].Err == nil {
		if s.describeDataset(groups[g].Dataset); len(groups) > 1 {
			s.printNotef("Those are the rows of %q, among %s by %q.", name, report.FormatCount(len(groups), "group"), by)
		}
	}
	return groups[g].Dataset, groups[g].Err
}

// readNewRows reads path as run's data were read, and returns it under the run's column names. --column can name its columns.
func (s *Session) readNewRows(ctx context.Context, run *store.Run, path string) (table.Dataset, error) {
	options := s.overrideTableOptions(run.Dataset.Options)
	names := options.Columns
	if s.Spec.Columns != nil && len(s.Spec.Columns) != len(names) {
		return table.Dataset{}, fmt.Errorf("--column names %d, but the run has %d", len(s.Spec.Columns), len(names))
	}
	options.Optional, options.Columns, options.CategoricalColumns = run.Maximum.Model.Spec().KnownState, slices.Clone(names), slices.Clone(options.CategoricalColumns)
	options.AllowEmptyColumns = s.History != NoHistory && run.Dataset.Data.TimeAxis.Times != nil
	for c, column := range s.Spec.Columns {
		options.Columns[c] = column.Name
		if i := slices.Index(options.CategoricalColumns, names[c]); i >= 0 {
			options.CategoricalColumns[i] = column.Name
		}
	}
	dataset, err := s.readRunGroup(ctx, run, path, options)
	dataset.Data.Columns = slices.Clone(dataset.Data.Columns)
	for c, name := range names[:min(len(names), len(dataset.Observed))] {
		dataset.Data.Columns[c].Name = name
	}
	return dataset, err
}

// closesGaps reports whether the data of run, and so any later rows, are read with --gaps ignore.
func (s *Session) closesGaps(run *store.Run) bool {
	return cmp.Or(s.Table.Gaps, run.Dataset.Options.Gaps) == "ignore"
}

// applyResult returns result on the rows in path, preceded by their history in run, and the first step of each sequence that path supplies.
func (s *Session) applyResult(ctx context.Context, run *store.Run, result *fit.Result, path string) (_ *fit.Result, firstSteps []int, err error) {
	dataset, err := s.readNewRows(ctx, run, path)
	if err != nil {
		return nil, nil, err
	}
	data, history := dataset.Data, run.Dataset.Data
	if s.History != NoHistory && history.IsContinuedBy(data) {
		merged, err := history.Continue(data, s.closesGaps(run))
		if err != nil {
			return nil, nil, fmt.Errorf("%w; --history none starts the rows afresh", err)
		}
		s.printNotef("The rows continue the run's history, of %s; --history none starts them afresh.", report.FormatCount(merged.Data.StepCount()-data.StepCount(), "step"))
		data, firstSteps = merged.Data, merged.FirstSteps
	}
	m, err := result.Model.WithData(data)
	if err != nil {
		return nil, nil, err
	}
	s.PrintNotes(m.Notes()...)
	result, err = analysis.On(result, m.Data())
	return result, firstSteps, err
}
