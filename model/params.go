package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/dataset"
	"github.com/hmmc-dev/hmmc/internal/param"
)

// Params is a model with its parameters. Its JSON form is a PARAMS file:
//
//	{"family": "poisson", "pi": [0.5, 0.5], "A": [[0.9, 0.1], [0.2, 0.8]], "lambda": [1, 6]}
//
// The name of a single observed column may be empty.
type Params struct {
	Spec     Spec
	Encoding CovariateEncoding
	// chain holds the blocks of the initial and transition components, and columns those of each observed column.
	chain   blockRows
	columns []blockRows
	levels  [][]string
}

// blockRows maps the normalised base name of a block to its rows.
type blockRows map[string][][]float64

// normaliseKey converts key to lower case, except for a covariate's name, since the levels of a factor may differ only in case.
func normaliseKey(key string) string {
	if prefix, covariate, _ := strings.Cut(key, "_"); strings.EqualFold(prefix, "beta") || strings.EqualFold(prefix, "eta") {
		return strings.ToLower(key[:len(key)-len(covariate)]) + covariate
	}
	return strings.ToLower(key)
}

// findKey returns the key of b: its base name or, failing that, one that differs in case and is not the name of another of blocks.
func (r blockRows) findKey(b *param.Block, blocks []*param.Block) string {
	name := normaliseKey(b.BaseName)
	if _, found := r[name]; found {
		return name
	}
	for _, key := range slices.Sorted(maps.Keys(r)) {
		if strings.EqualFold(key, name) && !slices.ContainsFunc(blocks, func(other *param.Block) bool { return other.BaseName == key }) {
			return key
		}
	}
	return name
}

// AddMissingColumns prepends the observed columns, and any known states, to design with every value
// missing. The result can be loaded and simulated on.
func (p Params) AddMissingColumns(design Data) Data {
	var columns []Column
	for _, c := range p.Spec.Columns {
		columns = append(columns, dataset.NewMissingColumn(cmp.Or(c.Name, "y"), design.StepCount()))
	}
	if p.Spec.KnownState != "" {
		columns = append(columns, dataset.NewMissingColumn(p.Spec.KnownState, design.StepCount()))
	}
	design.Columns = append(columns, design.Columns...)
	return design
}

// Load applies p to data, and returns the model and its parameters. A single observed
// column is the first of data, unless data has a column of the same name.
func (p Params) Load(data Data) (*Model, []float64, error) {
	spec, encoding := p.Spec, p.Encoding.Clone()
	spec.Columns = slices.Clone(spec.Columns)
	for c := range spec.Columns {
		column, err := data.FindColumn(spec.Columns[c].Name)
		if err != nil && len(spec.Columns) == 1 && len(data.Columns) > 0 {
			column = data.Columns[0]
		} else if err != nil {
			return nil, nil, err
		}
		if spec.Columns[c].Name = column.Name; p.levels[c] != nil {
			encoding.Levels[column.Name] = p.levels[c]
		}
	}
	m, err := buildModel(data, spec, Snapshot{Encoding: encoding})
	if err != nil {
		return nil, nil, err
	}
	parameters, unused := make([]float64, m.layout.Size), []blockRows{maps.Clone(p.chain)}
	for _, c := range p.columns {
		unused = append(unused, maps.Clone(c))
	}
	for _, b := range m.layout.Filter(func(b *param.Block) bool { return !b.Derived }) {
		source := unused[0]
		if b.Component == EmissionComponent {
			source = unused[1+b.Column]
		}
		key := source.findKey(b, m.layout.Blocks)
		if b.Lag > 0 && source[key] == nil && len(spec.Columns) > 1 { // a column that was censored in the fit has no lags
			continue
		}
		if b == m.initial.pi && m.spec.Initial != Estimated {
			copy(b.Slice(parameters), b.Fixed)
		} else if err := b.SetRows(parameters, source[key]); err != nil {
			return nil, nil, err
		}
		delete(source, key)
	}
	for _, source := range unused {
		if len(source) > 0 {
			return nil, nil, fmt.Errorf("%q is not a parameter of this model", slices.Sorted(maps.Keys(source))[0])
		}
	}
	if err := m.ValidateParameters(parameters); err != nil {
		return nil, nil, err
	}
	m.ComputeDerived(parameters)
	return m, parameters, nil
}

// ValidateParameters returns an error unless parameters has a valid value for each element of [Model.Parameters].
// It ignores derived and dependent values.
func (m *Model) ValidateParameters(parameters []float64) error {
	if len(parameters) != m.layout.Size {
		return fmt.Errorf("%d values for %d parameters; pass one for each of Model.Parameters", len(parameters), m.layout.Size)
	}
	scratch := make([]float64, len(parameters))
	for _, b := range m.layout.Filter(func(b *param.Block) bool { return !b.Derived && !b.Dependent }) {
		if err := b.SetRows(scratch, b.GetRows(parameters)); err != nil {
			return err
		}
	}
	if m.spec.Initial == Stationary {
		return m.transition.validateIrreducible(parameters)
	}
	return nil
}
