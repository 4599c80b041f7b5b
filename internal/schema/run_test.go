package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/model"
)

func ExampleParseSummary() {
	_, err := ParseSummary([]byte(`{"format": 99}`))
	fmt.Println(errors.Is(err, ErrNewerFormat))
	// Output: true
}

func TestSpecUsesModelFileKeys(t *testing.T) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[model.Spec]()) {
		saved, _ := reflect.TypeFor[specKeys]().FieldByName(field.Name)
		expected := formatKey(FlagName(field.Name))
		if field.Name == "Columns" || field.Name == "Families" { // Spec.Column holds the former, and the latter cannot be saved
			expected = "-"
		}
		actual, _, _ := strings.Cut(saved.Tag.Get("json"), ",")
		assert.Equal(t, expected, actual, field.Name)
	}
	text, err := json.Marshal(EncodeSpec(model.Spec{}))
	require.NoError(t, err)
	assert.JSONEq(t, "{}", string(text), "every key needs omitempty or omitzero")
	spec := model.Spec{Columns: []model.Observed{{Name: "a:b", Family: "normal"}}}
	assert.Equal(t, spec, EncodeSpec(spec).Decode())
}
