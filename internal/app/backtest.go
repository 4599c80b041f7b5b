package app

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/report/page"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/store"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/model"
)

// BacktestRequest holds the options of Backtest.
type BacktestRequest struct {
	// From and To are times as the user wrote them. To may be empty.
	From, To         string
	StepCount, Refit int
	// By, Shard and Command are as in FitRequest.
	By      []string
	Shard   Shard
	Command string

	ForecastsPath, OutputDirectory string
	Force, NoReport                bool
}

// Backtest scores rolling forecasts of the data in path, or of each of their groups.
func (s *Session) Backtest(ctx context.Context, path string, r BacktestRequest) (*Response, error) {
	if err := r.validate(path); err != nil {
		return nil, err
	}
	groups, err := s.readBacktestGroups(ctx, path, r)
	if err == nil && r.OutputDirectory != "" && !r.NoReport {
		err = os.MkdirAll(r.OutputDirectory, 0o777)
	}
	if err != nil {
		return nil, err
	}
	options := s.Options
	if s.Seed == nil && r.Shard.Count > 0 {
		options.Seed = defaultShardSeed
	}
	options.Chains = cmp.Or(options.Chains, analysis.BacktestChains)
	options, _ = options.Resolve() // already validated
	results, err := s.backtestGroups(ctx, groups, r, options)
	if err != nil {
		return nil, err
	}
	document := schema.NewBacktestDocument(results, options.Seed)
	document.Notes = append(document.Notes, fmt.Sprintf("Each fit has %s of %d draws and is not checked; hmmc fit checks a model.",
		report.FormatCount(options.Chains, "chain"), cmp.Or(options.Draws, analysis.BacktestDraws)))
	s.PrintNotes(document.Notes...)
	s.BeginSave()
	if r.ForecastsPath != "" {
		err = store.WriteFile(r.ForecastsPath, func(w io.Writer) error { return report.WriteBacktestForecasts(w, results) })
	}
	if !r.NoReport && err == nil {
		document.Report, err = s.saveBacktestPage(path, r, document)
	}
	return newResponse(document, document.OK, func(w io.Writer) {
		report.PrintBacktest(w, document)
		if saved := slices.DeleteFunc([]string{document.Report, r.ForecastsPath}, func(path string) bool { return path == "" }); err == nil && len(saved) > 0 {
			report.PrintLine(w, "Saved", "%s (seed %d)", strings.Join(saved, " and "), options.Seed)
		}
	}), err
}

// validate checks the options, and the destinations before any work is done.
func (r BacktestRequest) validate(dataPath string) error {
	switch {
	case r.From == "":
		return errors.New("give the time of the first origin with --from TIME")
	case r.StepCount == 0:
		return errors.New("say how many steps to forecast with --horizon H")
	case r.Shard.Count > 0 && r.By == nil:
		return errors.New("--shard works on groups; name their column with --by")
	}
	if r.ForecastsPath != "" {
		dataInfo, _ := os.Stat(dataPath)
		if info, err := os.Stat(r.ForecastsPath); err == nil && (!info.Mode().IsRegular() || os.SameFile(info, dataInfo)) {
			return fmt.Errorf("--forecasts %s is DATA or is not a regular file; use another path", r.ForecastsPath)
		}
		if directory := filepath.Dir(r.ForecastsPath); r.NoReport || directory != filepath.Clean(r.OutputDirectory) {
			if _, err := os.Stat(directory); err != nil {
				return fmt.Errorf("--forecasts: %w", err)
			}
		}
	}
	if r.OutputDirectory == "" || r.NoReport {
		return nil
	}
	if _, err := os.Lstat(filepath.Join(r.OutputDirectory, r.getPageName())); err == nil && !r.Force {
		return fmt.Errorf("%s already holds %s; use --force to replace it, or another --out", r.OutputDirectory, r.getPageName())
	}
	return nil
}

func (r BacktestRequest) getPageName() string {
	if r.Shard.Count > 0 {
		return fmt.Sprintf("backtest-%d-of-%d.html", r.Shard.Number, r.Shard.Count)
	}
	return "backtest.html"
}

// readBacktestGroups returns the groups of r.Shard, or without r.By one unnamed group.
func (s *Session) readBacktestGroups(ctx context.Context, path string, r BacktestRequest) (groups []table.Group, err error) {
	if r.By == nil {
		dataset, _, err := s.readData(ctx, path)
		return []table.Group{{Dataset: dataset}}, err
	}
	if groups, err = s.readAndDescribeGroups(ctx, path, strings.Join(r.By, ",")); err != nil {
		return nil, err
	}
	return selectShard(groups, r.Shard), nil
}

// backtestGroups runs the groups in parallel. It fails only if every group does.
func (s *Session) backtestGroups(ctx context.Context, groups []table.Group, r BacktestRequest, options fit.Options) ([]schema.BacktestGroup, error) {
	results, errs := make([]schema.BacktestGroup, len(groups)), make([]error, len(groups))
	advance, workerCount := func(int) {}, max(min(options.Threads, len(groups)), 1)
	if len(groups) > 1 {
		advance = options.StartStage("groups", len(groups))
		options.Threads, options.MemoryLimit, options.Progress = options.Threads/workerCount, options.MemoryLimit/int64(workerCount), nil
	}
	if err := parallel.For(ctx, workerCount, len(groups), func(g int) {
		var result *analysis.BacktestResult
		result, errs[g] = s.backtestGroup(ctx, groups[g], r, options)
		results[g] = schema.NewBacktestGroup(groups[g].Name, result, errs[g])
		advance(1)
	}); err != nil {
		return nil, err
	}
	if len(errs) > 0 && !slices.Contains(errs, nil) {
		return nil, errs[0]
	}
	return results, nil
}

func (s *Session) backtestGroup(ctx context.Context, group table.Group, r BacktestRequest, options fit.Options) (*analysis.BacktestResult, error) {
	if group.Err != nil {
		return nil, group.Err
	}
	data, plan := group.Dataset.Data, analysis.BacktestPlan{Steps: r.StepCount, Refit: r.Refit}
	var err error
	if plan.From, err = parseTime(data, "--from", r.From); err == nil && r.To != "" {
		plan.To = new(float64)
		*plan.To, err = parseTime(data, "--to", r.To)
	}
	if err != nil {
		return nil, err
	}
	if r.By != nil {
		options.Seed = store.GroupSeed(options.Seed, group.Name)
	}
	return analysis.Backtest(ctx, data, resolveColumnNames(s.Spec, group.Dataset), plan, options)
}

// parseTime converts text, the value of flag, to the time axis of data. It accepts a time in the format of data, an ISO 8601
// date or timestamp on an axis with dates, and a number on any other.
func parseTime(data model.Data, flag, text string) (float64, error) {
	axis := data.TimeAxis
	for t := range data.StepCount() {
		if axis.FormatTime(data.TimeAt(t)) == text {
			return data.TimeAt(t), nil
		}
	}
	if reference, hasDates := axis.ToDate(data.TimeAt(0)); hasDates {
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly, "2006-01", "2006"} {
			if date, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), reference.Location()); err == nil {
				return axis.FromDate(date), nil
			}
		}
	} else if number, err := strconv.ParseFloat(text, 64); err == nil && numeric.IsFinite(number) {
		return number, nil
	}
	return 0, fmt.Errorf("%s %q is not a time of these data, which run from %s to %s", flag, text, axis.FormatTime(data.TimeAt(0)), axis.FormatTime(data.TimeAt(data.StepCount()-1)))
}

// saveBacktestPage writes the page of document, and returns its path.
func (s *Session) saveBacktestPage(dataPath string, r BacktestRequest, document schema.BacktestDocument) (string, error) {
	directory := r.OutputDirectory
	if directory == "" {
		base := strings.TrimSuffix(store.NewDefaultDirectory(dataPath).Path, "-run") + "-backtest"
		directory = base
		for number := 2; errors.Is(os.Mkdir(directory, 0o777), os.ErrExist); number++ { // WriteFile reports any other error
			directory = fmt.Sprint(base, "-", number)
		}
	}
	if s.Seed == nil {
		r.Command += fmt.Sprint(" --seed ", document.Seed)
	}
	path := filepath.Join(directory, r.getPageName())
	err := store.WriteFile(path, func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, 64<<10)
		return cmp.Or(page.WriteBacktest(buffered, document, page.Options{Command: r.Command, Version: s.Version}), buffered.Flush())
	})
	if err != nil {
		return "", err
	}
	return path, nil
}

// selectShard returns the elements of groups that belong to shard.
func selectShard[T any](groups []T, shard Shard) (selected []T) {
	for g := max(shard.Number-1, 0); g < len(groups); g += min(max(shard.Count, 1), len(groups)) {
		selected = append(selected, groups[g])
	}
	return selected
}
