package model

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/design"
	"github.com/hmmc-dev/hmmc/internal/param"
)

// paramsFile is the top level of a PARAMS file. With one observed column, its keys stand at this level.
type paramsFile struct {
	Column       string            `json:"column,omitempty"`
	Columns      jsontext.Value    `json:"columns,omitzero"`
	Exposure     string            `json:"exposure,omitempty"`
	Trials       string            `json:"trials,omitempty"`
	KnownState   string            `json:"known_state,omitempty"`
	TransitionOn []string          `json:"transition_on,omitempty"`
	EmissionOn   []string          `json:"emission_on,omitempty"`
	Lags         int               `json:"lags,omitzero"`
	Exclude      []float64         `json:"exclude,omitempty"`
	Encoding     CovariateEncoding `json:"frame,omitempty"`
	paramsColumn
}

// paramsColumn is one observed column of a PARAMS file.
type paramsColumn struct {
	Family  string                    `json:"family,omitempty"`
	Symbols []jsontext.Value          `json:"symbols,omitempty"`
	Blocks  map[string]jsontext.Value `json:",embed"`
}

var ignoreCase = json.MatchCaseInsensitiveNames(true)

// UnmarshalJSON parses a PARAMS file. [Params.Load] validates the numbers.
func (p *Params) UnmarshalJSON(text []byte) error {
	var file paramsFile
	if jsontext.Value(text).Kind() != '{' {
		return errors.New("expected a JSON object, in braces")
	}
	if err := json.Unmarshal(text, &file, ignoreCase); err != nil {
		return err
	}
	*p = Params{Encoding: file.Encoding, Spec: Spec{
		Exposure: file.Exposure, Trials: file.Trials, KnownState: file.KnownState, TransitionOn: file.TransitionOn, EmissionOn: file.EmissionOn,
		Lags: file.Lags, Exclude: file.Exclude,
	}}
	chain := map[string]jsontext.Value{}
	for key, value := range file.Blocks {
		switch name := strings.ToLower(key); {
		case name == "pi" && value.Kind() == '"':
			_ = json.Unmarshal(bytes.ToLower(value), &p.Spec.Initial) // the value is a valid string
		case name == "pi" || name == "a" || strings.HasPrefix(name, "eta_"):
			chain[key] = value
		default:
			continue
		}
		delete(file.Blocks, key)
	}
	var err error
	if p.chain, err = parseBlocks(chain); err != nil {
		return err
	}
	if p.Spec.States = len(p.chain["a"]); p.Spec.States == 0 {
		return errors.New(`"A", the transition matrix, is missing`)
	}
	if p.Spec.Initial != "" { // starting values for a caller that estimates pi
		p.chain["pi"] = slices.Repeat([][]float64{{1 / float64(p.Spec.States)}}, p.Spec.States)
	}
	if file.Columns == nil {
		return p.addColumn(file.Column, file.paramsColumn)
	}
	if file.Family != "" || file.Symbols != nil || len(file.Blocks) > 0 {
		return errors.New(`with "columns", each family and its parameters belong inside one of them`)
	}
	return p.parseColumns(file.Columns)
}

// parseColumns decodes the members of object one by one, because their order is that of the observed columns.
func (p *Params) parseColumns(object jsontext.Value) error {
	decoder := jsontext.NewDecoder(bytes.NewReader(object))
	if token, _ := decoder.ReadToken(); token.Kind() != '{' || decoder.PeekKind() == '}' {
		return errors.New(`"columns" must be a JSON object with a member for each column`)
	}
	for decoder.PeekKind() == '"' {
		token, _ := decoder.ReadToken() // object is valid JSON
		name, column := token.String(), paramsColumn{}
		err := json.UnmarshalDecode(decoder, &column, ignoreCase)
		if err == nil {
			err = p.addColumn(name, column)
		}
		if err != nil {
			return fmt.Errorf("column %q: %w", name, err)
		}
	}
	return nil
}

func (p *Params) addColumn(name string, column paramsColumn) error {
	blocks, err := parseBlocks(column.Blocks)
	if err != nil {
		return err
	}
	var levels []string
	for _, symbol := range column.Symbols {
		level := string(symbol) // a number is its own name
		_ = json.Unmarshal(symbol, &level)
		if slices.Contains(levels, level) || len(levels) == design.MaxLevels {
			return fmt.Errorf(`"symbols" must be at most %d different values`, design.MaxLevels)
		}
		levels = append(levels, level)
	}
	if b := blocks["b"]; levels == nil && len(b) > 0 {
		for v := range b[0] {
			levels = append(levels, strconv.Itoa(v+1))
		}
	}
	for j := p.Spec.Lags + 1; blocks[fmt.Sprint("ar_", j)] != nil; j++ { // the coefficients imply "lags"
		p.Spec.Lags = j
	}
	if column.Family == "" {
		column.Family = "poisson"
	}
	p.Spec.Columns, p.columns, p.levels = append(p.Spec.Columns, Observed{name, column.Family}), append(p.columns, blocks), append(p.levels, levels)
	return nil
}

// parseBlocks parses each value as a number, a list of numbers or a list of rows.
func parseBlocks(values map[string]jsontext.Value) (blockRows, error) {
	blocks := blockRows{}
	for key, value := range values {
		if value.Kind() != '[' {
			value = slices.Concat([]byte("["), value, []byte("]"))
		}
		var rows [][]float64
		var list []float64
		switch name := normaliseKey(key); {
		case blocks[name] != nil:
			return nil, fmt.Errorf("%q is given twice", name)
		case bytes.Contains(value, []byte("null")):
			return nil, fmt.Errorf("%q: null is not a number", key)
		case json.Unmarshal(value, &rows) == nil:
			blocks[name] = rows
		case json.Unmarshal(value, &list) == nil:
			blocks[name] = slices.Collect(slices.Chunk(list, 1))
		default:
			return nil, fmt.Errorf("%q: expected a number, a list of numbers or a list of rows", key)
		}
	}
	return blocks, nil
}

// FormatParams returns the PARAMS file of the model at parameters.
func (m *Model) FormatParams(parameters []float64) ([]byte, error) {
	var errs []error
	marshal := func(value any) jsontext.Value {
		text, err := json.Marshal(value, json.Deterministic(true), jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true))
		errs = append(errs, err)
		return text
	}
	formatMember := func(key string, value any) string { return string(marshal(key)) + ": " + string(marshal(value)) }
	s := m.spec
	file := paramsFile{
		Exposure: s.Exposure, Trials: s.Trials, KnownState: s.KnownState, TransitionOn: s.TransitionOn, EmissionOn: s.EmissionOn,
		Lags: s.Lags, Exclude: s.Exclude, Encoding: *m.encoding.Clone(),
	}
	members, columns := []string{}, make([][]string, len(s.Columns))
	for c, observed := range s.Columns {
		if columns[c] = []string{formatMember("family", observed.Family)}; m.emission.families[c].Kind() == Symbols {
			columns[c] = append(columns[c], formatMember("symbols", file.Encoding.Levels[observed.Name]))
			delete(file.Encoding.Levels, observed.Name)
		}
	}
	for _, b := range m.layout.Filter(func(b *param.Block) bool { return !b.Derived }) {
		member := formatMember(b.BaseName, b.Slice(parameters))
		if len(b.Axes) > 1 {
			member = formatMember(b.BaseName, b.GetRows(parameters))
		} else if b.Dependent && m.transition.validateIrreducible(parameters) == nil {
			member = formatMember(b.BaseName, Stationary)
		}
		if b.Component == EmissionComponent {
			columns[b.Column] = append(columns[b.Column], member)
		} else {
			members = append(members, member)
		}
	}
	if len(columns) == 1 {
		members = slices.Concat([]string{formatMember("column", s.Columns[0].Name), columns[0][0]}, members, columns[0][1:])
	} else {
		var objects []string
		for c, column := range columns {
			objects = append(objects, string(marshal(s.Columns[c].Name))+": {"+strings.Join(column, ", ")+"}")
		}
		members = append(members, "\"columns\": {\n    "+strings.Join(objects, ",\n    ")+"\n  }")
	}
	if options := marshal(file); len(options) > len("{}") {
		members = append(members, string(options[1:len(options)-1]))
	}
	return []byte("{\n  " + strings.Join(members, ",\n  ") + "\n}\n"), errors.Join(errs...)
}
