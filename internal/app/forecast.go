package app

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/model"
)

// ForecastRequest holds the options of Forecast.
type ForecastRequest struct {
	Horizon    analysis.Horizon
	FuturePath string
	// PathCount, if not 0, requests simulated paths in place of summaries.
	PathCount int
}

// Forecast predicts the steps after paths, which are RUN, RUN DATA, or DATA with --params.
func (s *Session) Forecast(ctx context.Context, paths []string, r ForecastRequest) (*Response, error) {
	if r.Horizon.Steps == 0 && r.FuturePath == "" {
		return nil, errors.New("say how many steps to forecast with --horizon H")
	}
	if r.PathCount > 0 && (r.Horizon.Quantiles != nil || r.Horizon.Exceed != nil) {
		return nil, errors.New("--paths writes simulated values, and --quantiles and --exceed summarise them; use separate commands")
	}
	if len(paths) == 1 && s.ParamsPath == "" && r.FuturePath == "" && s.hasDataOptions() {
		return nil, errors.New("a run holds its data as they were read; data flags go with a new file or with --future")
	}
	result, options, err := s.loadResult(ctx, paths)
	if err == nil && r.FuturePath != "" {
		r.Horizon.Future, err = s.readFuture(ctx, r.FuturePath, result.Model, options)
	}
	if err != nil {
		return nil, err
	}
	if r.PathCount > 0 {
		simulated, err := analysis.SimulateForecast(ctx, result, r.Horizon, r.PathCount)
		if err != nil {
			return nil, err
		}
		s.PrintNotes(schema.FormatTexts(simulated.Notes)...)
		s.printNotef("Simulated with --seed %d.", result.Options.Seed)
		return newTableResponse(func(w io.Writer) error { return report.WriteForecastPaths(w, simulated) }), nil
	}
	forecast, err := analysis.Forecast(ctx, result, r.Horizon)
	if err != nil {
		return nil, err
	}
	if s.PrintNotes(schema.FormatTexts(forecast.Notes)...); result.Model.Spec().Lags > 0 {
		s.printNotef("The forecast averages over %s, simulated with --seed %d.", report.FormatCount(forecast.Draws, "path"), result.Options.Seed)
	}
	return newTableResponse(func(w io.Writer) error { return report.WriteForecast(w, forecast) }), nil
}

// readFuture reads the file of --future with the options of m's data. It can omit their time, their sequence, or both.
func (s *Session) readFuture(ctx context.Context, path string, m *model.Model, options table.Options) (*model.Data, error) {
	text, err := ReadSmallFile(path)
	if err != nil {
		return nil, err
	}
	options.NoObservations, options.Extra, options.CategoricalColumns, options.AllCategorical = true, analysis.ListFutureInputs(m), nil, false
	for _, column := range m.Data().Columns {
		if column.Levels != nil && slices.Contains(options.Extra, column.Name) {
			options.CategoricalColumns = append(options.CategoricalColumns, column.Name)
		}
	}
	if m.Data().TimeAxis.Times == nil && s.Table.Time == nil {
		options.Time = []string{"none"}
	}
	var dataset table.Dataset
	for _, omit := range []struct{ time, sequence bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
		o := options
		if omit.time {
			o.Time, o.Step, o.Unit = []string{"none"}, 0, ""
		}
		if omit.sequence {
			o.Sequence = ""
		}
		if dataset, err = table.Read(ctx, formatSource(path), bytes.NewReader(text), o); !errors.Is(err, table.ErrNoColumn) {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("--future: %w", err)
	}
	s.PrintNotes(schema.FormatTexts(dataset.Notes)...)
	if dataset.Data.TimeAxis.Times == nil && m.Data().TimeAxis.Times != nil {
		s.printNotef("%s has no column %q, so its rows are the next steps, in file order.", dataset.Data.Source, m.Data().TimeAxis.Name)
	}
	if dataset.Data.Sequences == nil && len(m.Data().Ends) > 1 {
		s.printNotef("%s names no sequences, so its rows serve each of them.", dataset.Data.Source)
	}
	return &dataset.Data, nil
}
