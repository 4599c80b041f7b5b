package app

import (
	"context"
	"errors"
	"io"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/internal/report"
)

// DecodeRequest holds the options of Decode.
type DecodeRequest struct {
	LastRowCount, PathCount int
	Changes, Episodes       bool
}

// Decode infers the states of paths, which are RUN, RUN DATA, or DATA with --params. RUN can be the directory of a --by fit.
func (s *Session) Decode(ctx context.Context, paths []string, r DecodeRequest) (*Response, error) {
	if r.Episodes && (r.Changes || r.PathCount > 0) {
		return nil, errors.New("--episodes, --changes and --paths each print their own table; give one of them")
	}
	if r.Changes && r.PathCount+r.LastRowCount > 0 {
		return nil, errors.New("--changes looks at whole sequences and draws its own paths; leave out --paths and --last")
	}
	if len(paths) == 1 && s.ParamsPath == "" && s.hasDataOptions() {
		return nil, errors.New("a run holds its data as they were read; data flags go with a new file: hmmc decode RUN DATA")
	}
	return s.tabulateRuns(ctx, paths, func(ctx context.Context, s *Session, paths []string) (*Response, error) {
		return s.decodeRun(ctx, paths, r)
	})
}

func (s *Session) decodeRun(ctx context.Context, paths []string, r DecodeRequest) (*Response, error) {
	result, _, firstSteps, err := s.loadResultSteps(ctx, paths)
	filter := report.StepFilter{FirstSteps: firstSteps, LastCount: r.LastRowCount}
	switch {
	case err != nil:
		return nil, err
	case r.PathCount > 0:
		s.printNotef("Drawing with --seed %d.", result.Options.Seed)
		return newTableResponse(func(w io.Writer) error { return report.WritePaths(ctx, w, result, r.PathCount, filter) }), nil
	case r.Changes:
		changes, pathCount, err := analysis.Changes(ctx, result)
		if err != nil {
			return nil, err
		}
		s.printNotef("Times of first entry, with %s intervals, from %d paths drawn with --seed %d.", report.FormatPercent(result.Options.Level), pathCount, result.Options.Seed)
		return newTableResponse(func(w io.Writer) error { return report.WriteChanges(w, result.Model.Data(), changes) }), nil
	}
	decoding, err := analysis.Decode(ctx, result)
	if err != nil {
		return nil, err
	}
	if s.ParamsPath == "" {
		s.printNotef("The probabilities average over %s. The Viterbi path is at the posterior mode.", report.FormatCount(decoding.Draws, "draw"))
	}
	if r.Episodes {
		return newTableResponse(func(w io.Writer) error { return report.WriteEpisodes(w, decoding, filter) }), nil
	}
	return newTableResponse(func(w io.Writer) error { return report.WriteStates(ctx, w, decoding, filter) }), nil
}
