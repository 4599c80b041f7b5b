package schema

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/hmmc-dev/hmmc/model"
)

// Value parses the text of an option into a variable, which keeps its zero value while the option is unset.
// It implements pflag.Value.
type Value struct {
	variable    reflect.Value
	placeholder string
	parse       func(text string) error
	items       *[]string // nil unless the option is a list
}

// Set parses text. A list appends to its items.
func (v Value) Set(text string) error { return v.parse(text) }

// Type returns the placeholder that the help shows after the flag.
func (v Value) Type() string { return v.placeholder }

// String returns "", so that the help shows no default.
func (v Value) String() string { return "" }

// IsList reports whether the option can be repeated.
func (v Value) IsList() bool { return v.items != nil }

// NewValue returns a Value that stores the result of parse in variable.
func NewValue[T any](variable *T, placeholder string, parse func(text string) (T, error)) Value {
	return Value{variable: reflect.ValueOf(variable).Elem(), placeholder: placeholder, parse: func(text string) (err error) {
		*variable, err = parse(text)
		return err
	}}
}

// parseInteger accepts only decimal digits, so 010 is ten.
func parseInteger[T int | int64](text string, lowerBound, upperBound T) (T, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < int64(lowerBound) || n > int64(upperBound) {
		return 0, fmt.Errorf("use an integer from %d to %d", lowerBound, upperBound)
	}
	return T(n), nil
}

// NewInteger returns a Value for an integer from lowerBound to upperBound.
func NewInteger(variable *int, lowerBound, upperBound int) Value {
	return NewValue(variable, "N", func(text string) (int, error) { return parseInteger(text, lowerBound, upperBound) })
}

// NewOptionalInteger returns a Value for an integer from 0 to upperBound, where 0 differs from unset.
func NewOptionalInteger[T int | int64](variable **T, upperBound T) Value {
	return NewValue(variable, "N", func(text string) (*T, error) {
		n, err := parseInteger(text, 0, upperBound)
		return &n, err
	})
}

// NewString returns a Value for a non-empty string.
func NewString[S ~string](variable *S, placeholder string) Value {
	return NewValue(variable, placeholder, func(text string) (S, error) {
		if text == "" {
			return "", errors.New("it is empty")
		}
		return S(text), nil
	})
}

// NewList returns a Value for a repeatable option. If split is not nil, one occurrence can supply several items.
func NewList(variable *[]string, placeholder string, split func(text string) []string) Value {
	v := NewValue(variable, placeholder, func(text string) ([]string, error) {
		if split == nil {
			return append(*variable, text), nil
		}
		items := split(text)
		if slices.ContainsFunc(items, func(item string) bool { return strings.TrimSpace(item) == "" }) {
			return nil, errors.New("an item is empty")
		}
		return append(*variable, items...), nil
	})
	v.items = variable
	return v
}

// parseLags maps 0 to model.NoLags, since an unset option lets the model search choose.
func parseLags(text string) (int, error) {
	lags, err := parseInteger(text, 0, model.MaxLags)
	return cmp.Or(lags, model.NoLags), err
}

func parseLevel(text string) (float64, error) {
	if level, err := strconv.ParseFloat(text, 64); err == nil && level > 0 && level < 1 {
		return level, nil
	}
	return 0, errors.New("use a probability between 0 and 1, such as 0.95")
}

// SplitNames splits text at each comma and the space after it.
func SplitNames(text string) []string { return SplitKey(strings.ReplaceAll(text, ", ", ",")) }

// SplitKey keeps spaces, so that the parts can be joined again if they are one column's name.
func SplitKey(text string) []string { return strings.Split(text, ",") }

// splitColumns keeps a comma that a space follows, as in the header "Births, total".
func splitColumns(text string) (names []string) {
	for part := range strings.SplitSeq(text, ",") {
		if names != nil && strings.HasPrefix(part, " ") {
			names[len(names)-1] += "," + part
		} else {
			names = append(names, part)
		}
	}
	return names
}
