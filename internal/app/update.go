package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/dataset"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/store"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/message"
)

// Update saves a new run of the model in directory, on its data merged with those in path. directory, which can be that
// of a --by fit, is only read. Of r, Update uses OutputDirectory, NoReport, Verbose, JSON and Command.
func (s *Session) Update(ctx context.Context, directory, path string, r FitRequest) (*Response, error) {
	if r.Force = false; r.OutputDirectory != "" {
		if store.IsInside(r.OutputDirectory, directory) {
			return nil, fmt.Errorf("--out %s is or lies in the earlier run, which update never changes; name a new directory", r.OutputDirectory)
		}
		if entries, _ := os.ReadDir(r.OutputDirectory); len(entries) > 0 {
			return nil, fmt.Errorf("%s is not empty, and update replaces nothing; choose another --out", r.OutputDirectory)
		}
	}
	if err := r.getOutputDirectory(path).Validate(); err != nil {
		return nil, err
	}
	if store.HasGroups(directory) {
		return s.updateGroups(ctx, directory, path, r)
	}
	var notes noteLimiter
	if !r.Verbose && !r.JSON {
		s = notes.wrapSession(s)
	}
	update, err := s.prepareUpdate(ctx, directory, path)
	if err != nil {
		return nil, err
	}
	s.BeginSave()
	result, err := s.sampleUpdate(ctx, update, s.chooseUpdateSeed(update.run.Maximum.Options.Seed))
	if result == nil || err != nil && !errors.Is(err, context.Canceled) {
		return nil, err
	}
	s.PrintNotes(result.Model.Notes()...)
	return s.saveResult(ctx, r, r.getOutputDirectory(path), update.dataset, result, update.run.Origin, &notes)
}

// chooseUpdateSeed returns --seed, or else a seed derived from that of the earlier run.
func (s *Session) chooseUpdateSeed(earlier uint64) uint64 {
	if s.Seed != nil {
		return s.Options.Seed
	}
	return store.GroupSeed(earlier, "update")
}

// runUpdate is an earlier run, with its data merged with new rows.
type runUpdate struct {
	run     *store.Run
	merged  dataset.Merged
	dataset table.Dataset // of merged
}

// prepareUpdate opens the run in directory and merges the rows in path. A group of a directory need have no row there.
func (s *Session) prepareUpdate(ctx context.Context, directory, path string) (*runUpdate, error) {
	run, err := store.Open(directory)
	if err != nil {
		return nil, err
	}
	u := &runUpdate{run: run, merged: dataset.Merged{Data: run.Dataset.Data}, dataset: run.Dataset}
	rows, err := s.readNewRows(ctx, run, path)
	if errors.Is(err, errGroupAbsent) && s.groupCache != nil {
		return u, nil
	} else if err != nil {
		return u, err
	}
	if u.merged, err = run.Dataset.Data.Merge(rows.Data, s.closesGaps(run)); err != nil {
		return u, err
	}
	u.dataset.Data, u.dataset.Notes = u.merged.Data, rows.Notes
	if u.dataset.Options.Step = u.merged.Data.TimeAxis.Step; s.closesGaps(run) {
		u.dataset.Options.Gaps = "ignore"
	}
	return u, nil
}

// describeChanges returns a sentence that counts the new and revised steps.
func (u *runUpdate) describeChanges() string {
	earlier, data := u.run.Dataset.Data, u.merged.Data
	text := fmt.Sprintf("Updated %s with %s and %d revised", table.EscapeControls(u.run.Dir), report.FormatCount(len(u.merged.AddedSteps), "new row"), len(u.merged.RevisedSteps))
	if count := len(data.Ends) - len(earlier.Ends); count > 0 {
		text += ", including " + report.FormatCount(count, "new sequence")
	}
	if count := data.StepCount() - earlier.StepCount() - len(u.merged.AddedSteps); count > 0 {
		text += ", leaving a gap of " + report.FormatCount(count, "missing step")
	}
	return text + ", under the same model and priors."
}

// sampleUpdate fits the model of the earlier run to the merged data. The session's sampler options override the run's.
func (s *Session) sampleUpdate(ctx context.Context, u *runUpdate, seed uint64) (*fit.Result, error) {
	options := s.overrideOptions(u.run.Maximum.Options)
	options.Seed, options.ZeroSeed, u.run.Maximum.Options.Threads = seed, true, options.Threads
	sampling, err := u.run.ReadSampling(ctx)
	if err != nil {
		return nil, err
	}
	findings := numeric.Map(u.run.Summary.Findings, func(f schema.Finding) fit.Finding { return fit.Finding{Kind: f.Kind} })
	result, err := fit.Update(ctx, &fit.Result{Maximum: u.run.Maximum, Sampling: sampling, Findings: findings}, u.merged.Data, u.merged.ListChangedSteps(), options)
	if result != nil {
		result.Notes = slices.Insert(result.Notes, 0, message.Literal(u.describeChanges()))
	} else if ctx.Err() == nil {
		err = message.Errorf("%w\nupdate keeps the model of %s; hmmc fit on the whole series builds a new one", err, u.run.Dir)
	}
	return result, err
}

// updateGroups updates each group of directory, and fits the groups that only path has.
func (s *Session) updateGroups(ctx context.Context, directory, path string, r FitRequest) (*Response, error) {
	earlier, results, err := openGroups(ctx, directory)
	if err != nil {
		return nil, err
	}
	session := *s
	session.groupCache = newGroupCache()
	updates, groups := make([]*runUpdate, len(results)), make([]table.Group, len(results))
	if err := session.forEachGroup(ctx, len(results), func(ctx context.Context, session *Session, g int) error {
		if groups[g].Name = results[g].Name; results[g].HasRun() {
			updates[g], groups[g].Err = session.prepareUpdate(ctx, filepath.Join(directory, results[g].Directory), path)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	first := slices.IndexFunc(updates, func(u *runUpdate) bool { return u != nil })
	if first < 0 {
		return nil, groups[slices.IndexFunc(results, schema.Group.HasRun)].Err
	}
	// An invalid row stops the update before anything is written: a directory without that group would lose its history.
	if g := slices.IndexFunc(groups, func(g table.Group) bool { return g.Err != nil }); g >= 0 {
		return nil, message.Errorf("group %q: %w", groups[g].Name, groups[g].Err)
	}
	if groups, err = session.addUnfittedGroups(ctx, groups, updates, updates[first].run, path, earlier); err != nil {
		return nil, err
	}
	updates = append(updates, make([]*runUpdate, len(groups)-len(updates))...)
	if err := s.describeGroupUpdates(groups, updates, path); err != nil {
		return nil, err
	}
	options := s.overrideOptions(updates[first].run.Maximum.Options)
	options.Seed = s.chooseUpdateSeed(earlier.Seed)
	manifest := earlier.NewUpdate(groups, options)
	if err := manifest.Begin(r.getOutputDirectory(path), nil); err != nil {
		return nil, err
	}
	s.BeginSave()
	session.Spec = manifest.GetSpec()
	if err := session.forEachGroup(ctx, len(groups), func(ctx context.Context, session *Session, g int) error {
		if updates[g] == nil {
			groupOptions := session.overrideOptions(options)
			groupOptions.Seed = manifest.Seed
			return session.fitGroup(ctx, r, manifest, manifest.Groups[g], groups[g], groupOptions)
		}
		result, err := session.sampleUpdate(ctx, updates[g], store.GroupSeed(manifest.Seed, groups[g].Name))
		return session.saveGroup(ctx, r, manifest, manifest.Groups[g], updates[g].dataset, result, err)
	}); err != nil {
		s.printNotef("The update in %s is incomplete; remove it and update again. %s is unchanged.", manifest.Dir, directory)
		return nil, err
	}
	return s.collectGroups(ctx, manifest, manifest.Groups, true)
}

// addUnfittedGroups sets the dataset of each of groups, and appends the groups that only path has.
// A group without an earlier run gets its rows of path alone, read as those of run are.
func (s *Session) addUnfittedGroups(ctx context.Context, groups []table.Group, updates []*runUpdate, run *store.Run, path string, earlier *store.Manifest) ([]table.Group, error) {
	for _, name := range s.groupCache.listOtherGroups(earlier) {
		groups = append(groups, table.Group{Name: name})
	}
	silent, template := *s, *run
	silent.PrintDataset, silent.PrintNotes = func(string) {}, func(...string) {}
	for g := range groups {
		group := &groups[g]
		if g < len(updates) && updates[g] != nil {
			group.Dataset = updates[g].dataset
			continue
		}
		template.By, template.Group = earlier.By, earlier.By+" "+group.Name
		group.Dataset, group.Err = silent.readNewRows(ctx, &template, path)
		if errors.Is(group.Err, errGroupAbsent) {
			group.Err = fmt.Errorf("it has no run in %s and no row in %s", earlier.Dir, formatSource(path))
		} else if earlier.Spec == nil {
			group.Err = cmp.Or(group.Err, fmt.Errorf("it has no run in %s, which does not record the model flags for a new group; use hmmc fit", earlier.Dir))
		}
	}
	return groups, ctx.Err()
}

// describeGroupUpdates prints what changes. It returns an error if the model of some group cannot take its new rows.
func (s *Session) describeGroupUpdates(groups []table.Group, updates []*runUpdate, path string) error {
	var addedCount, revisedCount int
	var unchanged, unfitted []string
	for g, u := range updates {
		if u == nil {
			if groups[g].Err == nil {
				unfitted = append(unfitted, groups[g].Name)
			}
			continue
		}
		if _, err := u.run.Maximum.Model.WithData(u.merged.Data); err != nil {
			return message.Errorf("group %q: %w", groups[g].Name, err)
		}
		if addedCount, revisedCount = addedCount+len(u.merged.AddedSteps), revisedCount+len(u.merged.RevisedSteps); len(u.merged.ListChangedSteps()) == 0 {
			unchanged = append(unchanged, groups[g].Name)
		}
	}
	s.printNotef("Read %s: %s and %d revised, for %s. Each group keeps its model and priors.",
		formatSource(path), report.FormatCount(addedCount, "new row"), revisedCount, report.FormatCount(len(groups), "group"))
	s.noteGroups(unchanged, "There is no new or revised row for %s.")
	s.noteGroups(unfitted, "There is no earlier run for %s, fitted to the new rows alone.")
	return nil
}
