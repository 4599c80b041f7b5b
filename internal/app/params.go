package app

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/model"
)

func readParams(path string) (params model.Params, err error) {
	if path == "" {
		return params, errors.New("give the parameters with --params PARAMS: a JSON file, such as a run's mle.json")
	}
	text, err := ReadSmallFile(path)
	if err != nil {
		return params, err
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	err = json.Unmarshal(text, &params)
	if syntaxError, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d is not JSON in UTF-8: %w", 1+bytes.Count(text[:min(int(syntaxError.Offset), len(text))], []byte("\n")), err)
	}
	return params, prefixError(path, err)
}

// loadParams returns the model and the parameter values of --params on the data in path.
func (s *Session) loadParams(ctx context.Context, path string) (*model.Model, []float64, error) {
	params, err := readParams(s.ParamsPath)
	if err != nil {
		return nil, nil, err
	}
	return s.applyParams(ctx, params, s.ParamsPath, path)
}

// renameColumns returns the observed columns of a PARAMS file under the names that --column specifies.
func (s *Session) renameColumns(columns []model.Observed, paramsPath string) ([]model.Observed, error) {
	requested, renamed := s.Spec.Columns, slices.Clone(columns)
	if requested != nil && len(requested) != len(columns) {
		return nil, fmt.Errorf("--column names %d, but %s has parameters for %d", len(requested), paramsPath, len(columns))
	}
	for c, column := range requested {
		// A name that occurs in the file keeps its index.
		if i := slices.IndexFunc(columns, func(o model.Observed) bool { return strings.EqualFold(o.Name, column.Name) }); i >= 0 {
			c = i
		} else if len(requested) > 1 && !strings.HasPrefix(column.Name, "#") {
			return nil, fmt.Errorf("%s has no parameters for the column %q; give its own names, or indices such as '#2' in its order", paramsPath, column.Name)
		}
		if family := cmp.Or(column.Family, s.Spec.Family); family != "" && !strings.EqualFold(family, columns[c].Family) {
			return nil, fmt.Errorf("%s is for the family %s, not %s", paramsPath, columns[c].Family, family)
		}
		renamed[c].Name = column.Name
	}
	return renamed, nil
}

// applyParams returns the model and the parameter values of params on the data in path.
func (s *Session) applyParams(ctx context.Context, params model.Params, paramsPath, path string) (m *model.Model, values []float64, err error) {
	spec := params.Spec
	if spec.Columns, err = s.renameColumns(spec.Columns, paramsPath); err != nil {
		return nil, nil, err
	}
	readDataset := func(spec model.Spec) (table.Dataset, error) {
		options, err := s.buildTableOptions(spec)
		if err != nil {
			return table.Dataset{}, prefixError(paramsPath, err)
		}
		options.LiteralTimes = params.Encoding.Origin != nil && params.Encoding.Step == 0
		if options.Optional = spec.KnownState; params.Encoding.Time != "" || params.Encoding.Unit != timeaxis.Numbers {
			options.Step, options.Unit = params.Encoding.Step, params.Encoding.Unit // A and the terms apply per step of the fit
		}
		return s.readTable(ctx, path, options, spec)
	}
	dataset, err := table.Dataset{}, errors.ErrUnsupported
	if spec.Columns[0].Name != "" {
		dataset, err = readDataset(spec)
	}
	// A single column need not have the name that it had in the fit.
	if len(spec.Columns) == 1 && s.Spec.Columns == nil && (spec.Columns[0].Name == "" || path != "-" && errors.Is(err, table.ErrNoColumn)) {
		unnamed := spec
		unnamed.Family, unnamed.Columns = spec.Columns[0].Family, nil
		dataset, err = readDataset(unnamed)
	}
	if err != nil {
		return nil, nil, err
	}
	if _, err := dataset.Data.FindColumn(spec.KnownState); err != nil && !strings.HasPrefix(spec.KnownState, "#") {
		spec.KnownState = ""
	}
	params.Spec = resolveColumnNames(spec, dataset)
	if m, values, err = params.Load(dataset.Data); err == nil {
		s.PrintNotes(m.Notes()...)
	}
	return m, values, prefixError(paramsPath, err)
}

// Score computes the log-likelihood of --params on the data in path.
func (s *Session) Score(ctx context.Context, path string) (*Response, error) {
	m, values, err := s.loadParams(ctx, path)
	if err != nil {
		return nil, err
	}
	if byteCount := m.EstimateMemory(s.Options.Engine); s.Options.MemoryLimit > 0 && byteCount > float64(s.Options.MemoryLimit) {
		return nil, fmt.Errorf("this needs about %.1f GiB of memory, more than there is; use --engine kernel, or a shorter series", byteCount/(1<<30))
	}
	logLikelihood, err := m.NewInstance(values).LogLikelihood(s.Options.Engine)
	if err != nil {
		return nil, err
	}
	document := schema.NewModelDocument(m)
	document.LogLikelihood = schema.Number(logLikelihood)
	return newResponse(document, true, func(w io.Writer) { fmt.Fprintln(w, report.FormatFixed(logLikelihood, 8)) }), nil
}
