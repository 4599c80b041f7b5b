package schema

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryOptionSurvivesModelFileAndOverride(t *testing.T) {
	var expected, actual, overridden Settings
	for _, option := range expected.ListOptions() {
		// The first text that the option accepts, so that an explicit 0 is covered.
		require.True(t, slices.ContainsFunc([]string{"0", "2", "0.5"}, func(text string) bool { return option.Value.Set(text) == nil }), option.Name)
	}
	expected.Options.Threads = 0 // never saved
	expected.Resolve()
	text, err := FormatModelFile(expected.Table, expected.Spec, expected.Options)
	require.NoError(t, err)
	settings, err := ReadModelFile(text)
	require.NoError(t, err)
	options := actual.ListOptions()
	for _, setting := range settings {
		require.NoError(t, setting.Apply(options[slices.IndexFunc(options, func(o Option) bool { return o.Name == setting.Flag })].Value))
	}
	actual.Resolve()
	assert.Equal(t, expected, actual)
	overridden.Override(expected)
	assert.Equal(t, expected, overridden)
}
