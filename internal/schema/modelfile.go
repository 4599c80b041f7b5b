package schema

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/model"
)

const syntaxHint = `lines read like states = 3 or family = "normal"`

func formatKey(flag string) string { return strings.ReplaceAll(strings.ToLower(flag), "-", "_") }

// FormatModelFile returns the model file that repeats a fit.
func FormatModelFile(tableOptions table.Options, spec model.Spec, options fit.Options) ([]byte, error) {
	options.Threads = 0
	s := Settings{Table: tableOptions, Spec: spec, Options: options, SequenceKey: tableOptions.SequenceKey(), Seed: new(int64(options.Seed))}
	s.Exclude = numeric.Map(spec.Exclude, func(value float64) string { return fmt.Sprint(value) })
	// A family that all columns share has its own key, so that --family overrides it.
	if spec.Columns != nil && !slices.ContainsFunc(spec.Columns, func(c model.Observed) bool {
		return c.Family != spec.Columns[0].Family || strings.Contains(c.Name, ":")
	}) {
		s.Spec.Family = cmp.Or(spec.Columns[0].Family, spec.Family)
	}
	for _, c := range spec.Columns {
		if c.Family != "" && c.Family != s.Spec.Family {
			c.Name += ":" + c.Family
		}
		s.Columns = append(s.Columns, c.Name)
	}
	var text bytes.Buffer
	for _, option := range s.ListOptions() {
		v := option.Value
		if v.variable.IsZero() || v.IsList() && len(*v.items) == 0 {
			continue
		}
		value := v.variable.Interface()
		if option.Name == "lags" {
			value = max(spec.Lags, 0)
		}
		if v.items == &s.SequenceKey && len(s.SequenceKey) == 1 {
			value = s.SequenceKey[0]
		}
		if err := toml.NewEncoder(&text).Encode(map[string]any{formatKey(option.Name): value}); err != nil {
			return nil, err
		}
	}
	return text.Bytes(), nil
}

// Setting is one key of a model file.
type Setting struct {
	Flag string
	// Value is the flag's argument, unless the key has a List.
	Value string
	List  []string
}

// Apply stores the setting in v.
func (s Setting) Apply(v Value) error {
	if s.List != nil {
		*v.items = s.List
	} else if err := v.Set(s.Value); err != nil {
		return fmt.Errorf("%s = %q: %w", s.Flag, s.Value, err)
	}
	return nil
}

// ReadModelFile parses a model file. It validates the keys, and [Setting.Apply] validates the values.
func ReadModelFile(text []byte) (settings []Setting, err error) {
	var values map[string]any
	err = toml.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &values)
	if syntaxError, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntaxError.Position()
		return nil, fmt.Errorf("line %d: %w; %s", line, err, syntaxHint)
	} else if err != nil || len(values) == 0 {
		return nil, cmp.Or(err, errors.New("it sets nothing; "+syntaxHint))
	}
	options := map[string]Option{}
	for _, option := range new(Settings).ListOptions() {
		options[formatKey(option.Name)] = option
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		option, isKnown := options[formatKey(key)]
		items, isList := values[key].([]any)
		if !isList {
			items = []any{values[key]}
		}
		arguments := numeric.Map(items, func(item any) string { return fmt.Sprint(item) })
		switch {
		case !isKnown:
			return nil, fmt.Errorf("unknown key %q; the keys are %s", key, strings.Join(slices.Sorted(maps.Keys(options)), ", "))
		case slices.ContainsFunc(settings, func(other Setting) bool { return other.Flag == option.Name }):
			return nil, fmt.Errorf("%s is given twice", formatKey(key))
		case isList && !option.Value.IsList():
			return nil, fmt.Errorf("%s takes one value, not a list", key)
		case slices.ContainsFunc(items, hasUnsupportedType):
			return nil, fmt.Errorf("%s takes a number, or text in quotes", key)
		case isList:
			settings = append(settings, Setting{Flag: option.Name, List: arguments})
		default:
			settings = append(settings, Setting{Flag: option.Name, Value: arguments[0]})
		}
	}
	return settings, nil
}

func hasUnsupportedType(value any) bool {
	switch value.(type) {
	case string, int64, float64:
		return false
	}
	return true
}
