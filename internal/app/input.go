package app

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/design"
	"github.com/hmmc-dev/hmmc/internal/store"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/model"
)

// maxSmallFileBytes limits a model file, a PARAMS file and the file of --future.
const maxSmallFileBytes = 16 << 20

// openInput opens a file, or standard input for "-".
func openInput(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	file, err := os.Open(path)
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%s: %w", path, pathError.Err)
	}
	return file, err
}

func formatSource(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// prefixError prefixes err, unless it is nil, with path.
func prefixError(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", path, err)
}

// ReadSmallFile reads a file of at most 16 MiB, or standard input for "-".
func ReadSmallFile(path string) ([]byte, error) {
	file, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSmallFileBytes+1))
	if len(text) > maxSmallFileBytes {
		err = fmt.Errorf("the file exceeds the limit of %d MiB", maxSmallFileBytes>>20)
	}
	return text, prefixError(path, err)
}

// readGroups reads a file as one group, or as a group for each value of the columns by. If it fails, it reads
// as categorical only those of spec's factors that need it, so a numeric factor keeps its level names and order.
func readGroups(ctx context.Context, path string, options table.Options, spec model.Spec, by []string) ([]table.Group, error) {
	file, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	factors := design.ListFactorColumns(slices.Concat(spec.TransitionOn, spec.EmissionOn))
	offset, seekErr := file.Seek(0, io.SeekCurrent)
	var consumed bytes.Buffer // replays a pipe
	readWith := func(categorical []string) ([]table.Group, error) {
		o, reader := options, io.Reader(file)
		o.CategoricalColumns = slices.Concat(o.CategoricalColumns, categorical)
		if seekErr == nil {
			_, _ = file.Seek(offset, io.SeekStart)
		} else if len(factors) > 0 {
			reader = io.MultiReader(bytes.NewReader(consumed.Bytes()), io.TeeReader(file, &consumed))
		}
		if by != nil {
			return table.ReadGroups(ctx, formatSource(path), reader, o, by...)
		}
		dataset, err := table.Read(ctx, formatSource(path), reader, o)
		return []table.Group{{Dataset: dataset}}, err
	}
	if groups, err := readWith(nil); len(factors) == 0 || countFailures(groups, err) == 0 {
		return groups, err
	}
	groups, err := readWith(factors)
	for i := len(factors) - 1; i >= 0 && err == nil; i-- {
		others := slices.Concat(factors[:i], factors[i+1:])
		if candidate, err := readWith(others); countFailures(candidate, err) <= countFailures(groups, nil) {
			factors, groups = others, candidate
		}
	}
	return groups, err
}

func countFailures(groups []table.Group, err error) int {
	if err != nil {
		return math.MaxInt
	}
	return len(slices.DeleteFunc(slices.Clone(groups), func(g table.Group) bool { return g.Err == nil }))
}

// readTable reads a file for spec and describes it.
func (s *Session) readTable(ctx context.Context, path string, options table.Options, spec model.Spec) (table.Dataset, error) {
	groups, err := readGroups(ctx, path, options, spec, nil)
	if err != nil {
		return table.Dataset{}, err
	}
	s.describeDataset(groups[0].Dataset)
	return groups[0].Dataset, nil
}

// buildTableOptions returns the data options with the columns that spec reads.
func (s *Session) buildTableOptions(spec model.Spec) (options table.Options, err error) {
	options = s.Table
	for _, c := range spec.Columns {
		options.Columns = append(options.Columns, c.Name)
		if strings.EqualFold(cmp.Or(c.Family, spec.Family), "categorical") {
			options.CategoricalColumns = append(options.CategoricalColumns, c.Name)
		}
	}
	options.AllCategorical = spec.Columns == nil && strings.EqualFold(spec.Family, "categorical")
	options.Extra, err = spec.ListInputs()
	return options, err
}

// readData reads DATA, and returns the session's Spec with the file's column names.
func (s *Session) readData(ctx context.Context, path string) (table.Dataset, model.Spec, error) {
	options, err := s.buildTableOptions(s.Spec)
	if err != nil {
		return table.Dataset{}, s.Spec, err
	}
	dataset, isSaved, err := store.ReadSavedData(path, s.ModelPath)
	switch {
	case isSaved && s.HasTableFlags:
		err = fmt.Errorf("%s is the run's own copy of its data, which takes no flags on how to read it; leave them out, or fit the source file", path)
	case err == nil && isSaved:
		s.describeDataset(dataset)
	case err == nil:
		dataset, err = s.readTable(ctx, path, options, s.Spec)
		return dataset, resolveColumnNames(s.Spec, dataset), err
	}
	return dataset, s.Spec, err
}

var columnIndexPattern = regexp.MustCompile(`\B#\d+`)

// resolveColumnNames replaces each name in spec, and each index such as "#2", by the name in dataset.
func resolveColumnNames(spec model.Spec, dataset table.Dataset) model.Spec {
	inputs, _ := spec.ListInputs() // dataset was read with them
	resolveName := func(name string) string {
		if i := slices.Index(inputs, name); i >= 0 && i < len(dataset.Options.Extra) {
			return dataset.Options.Extra[i]
		}
		return name
	}
	spec.Exposure, spec.Trials, spec.KnownState = resolveName(spec.Exposure), resolveName(spec.Trials), resolveName(spec.KnownState)
	for _, terms := range []*[]string{&spec.TransitionOn, &spec.EmissionOn} {
		*terms = slices.Clone(*terms)
		for i, term := range *terms {
			(*terms)[i] = columnIndexPattern.ReplaceAllStringFunc(term, resolveName)
		}
	}
	columns := make([]model.Observed, len(dataset.Options.Columns))
	copy(columns, spec.Columns)
	for c, name := range dataset.Options.Columns {
		columns[c].Name = name
	}
	spec.Columns = columns
	return spec
}
