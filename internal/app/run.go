package app

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/report/page"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/store"
	"github.com/hmmc-dev/hmmc/internal/table"
)

// openRun opens a run and restores its result. --threads, --level and --seed override the run's options.
func (s *Session) openRun(ctx context.Context, directory string) (*store.Run, *fit.Result, error) {
	run, err := store.Open(directory)
	if err != nil {
		return nil, nil, err
	}
	run.Maximum.Options = s.overrideOptions(run.Maximum.Options)
	s.describeDataset(table.Dataset{Data: run.Dataset.Data, Observed: run.Dataset.Observed})
	if run.Summary.Incomplete {
		s.printNotef("The run %s is incomplete: it was interrupted at %d draws per chain.", directory, run.Summary.Sampler.Draws)
	}
	result, err := run.RestoreResult(ctx)
	return run, result, err
}

// overrideOptions applies the session's sampler options to saved, those of a run.
func (s *Session) overrideOptions(saved fit.Options) fit.Options {
	merged := schema.Settings{Options: saved}
	merged.Override(s.Settings)
	merged.Options.MemoryLimit, merged.Options.Progress = s.Options.MemoryLimit, s.Options.Progress
	return merged.Options
}

// overrideTableOptions applies the session's data options to saved, those of a run.
func (s *Session) overrideTableOptions(saved table.Options) table.Options {
	merged := schema.Settings{Table: saved}
	if s.Table.Time != nil {
		merged.Table.Step, merged.Table.Unit, merged.Table.TimeCode = 0, "", ""
	}
	if s.Table.Decimal != "" || s.Table.Thousands != "" {
		merged.Table.Decimal, merged.Table.Thousands = "", ""
	}
	merged.Override(s.Settings)
	merged.Table.Missing = slices.Concat(saved.Missing, s.Table.Missing)
	return merged.Table
}

// loadResult loads paths, which are RUN, RUN DATA, or DATA with --params. It also returns the options for reading another file.
func (s *Session) loadResult(ctx context.Context, paths []string) (*fit.Result, table.Options, error) {
	result, options, _, err := s.loadResultSteps(ctx, paths)
	return result, options, err
}

// loadResultSteps is loadResult. If a history precedes DATA, firstSteps holds the first step of each sequence that DATA supplies.
func (s *Session) loadResultSteps(ctx context.Context, paths []string) (result *fit.Result, options table.Options, firstSteps []int, err error) {
	options = s.Table
	if s.ParamsPath != "" {
		if len(paths) > 1 || store.IsRun(paths[0]) {
			return nil, options, nil, errors.New("give either a RUN or --params, not both")
		}
		m, values, err := s.loadParams(ctx, paths[0])
		if err != nil {
			return nil, options, nil, err
		}
		axis := m.Data().TimeAxis
		if options.Step, options.Unit = axis.Step, axis.Unit; options.Time == nil && axis.Times != nil {
			options.Time = []string{axis.Name}
		}
		result, err := analysis.Given(m, values, s.Options)
		return result, options, nil, err
	}
	if info, err := os.Stat(paths[0]); paths[0] == "-" || err == nil && !info.IsDir() {
		return nil, options, nil, fmt.Errorf("%s is not a run directory; make one with hmmc fit, or give parameters with --params PARAMS", formatSource(paths[0]))
	}
	run, result, err := s.openRun(ctx, paths[0])
	if err != nil {
		return nil, options, nil, err
	}
	if kinds := numeric.Map(result.Findings, func(f fit.Finding) string { return string(f.Kind) }); len(kinds) > 0 {
		s.printNotef("This answer rests on a fit with findings (%s); hmmc diagnose explains them.", strings.Join(kinds, ", "))
	}
	if options = s.overrideTableOptions(run.Dataset.Options); len(paths) > 1 {
		result, firstSteps, err = s.applyResult(ctx, run, result, paths[1])
	}
	return result, options, firstSteps, err
}

// Compare compares the maximum-likelihood and posterior intervals of the run in directory.
func (s *Session) Compare(ctx context.Context, directory string, options analysis.IntervalOptions) (*Response, error) {
	_, result, err := s.openRun(ctx, directory)
	if err != nil {
		return nil, err
	}
	comparison, err := analysis.Compare(ctx, result, options)
	if err != nil {
		return nil, err
	}
	return newResponse(report.NewComparisonDocument(result, comparison), result.OK(), func(w io.Writer) { report.PrintComparison(w, result, comparison) }), nil
}

// reportFileNames lists the files of a run that --no-report and an interruption omit.
var reportFileNames = []string{store.StatesFile, store.ReportFile}

// decoder returns the decoding of a result, which it computes once.
type decoder func() (*analysis.Decoding, error)

func newDecoder(ctx context.Context, result *fit.Result) decoder {
	return sync.OnceValues(func() (*analysis.Decoding, error) { return analysis.Decode(ctx, result) })
}

// newReportFiles returns the files of reportFileNames. They share one decoding, and can be written concurrently.
func (s *Session) newReportFiles(ctx context.Context, run store.Contents, decode decoder) []store.File {
	return numeric.Map(reportFileNames, func(name string) store.File {
		return store.File{Name: name, Write: func(w io.Writer) error {
			decoding, err := decode()
			if err != nil {
				return err
			} else if name == store.StatesFile {
				return report.WriteStates(ctx, w, decoding, report.StepFilter{})
			}
			buffered := bufio.NewWriterSize(w, 64<<10)
			options := page.Options{Command: run.Command, Group: run.Group, Version: s.Version, Notes: schema.FormatTexts(run.Dataset.Notes)}
			return cmp.Or(page.Write(ctx, buffered, run.Result, decoding, options), buffered.Flush())
		}}
	})
}
