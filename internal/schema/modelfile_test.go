package schema

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadModelFile(t *testing.T) {
	settings, err := ReadModelFile([]byte("\ufeffStates = 3\r\nskip-last = 0\ncolumn = ['a, b', 'c']\nmissing = [-99]\nprior = 'A ~ dirichlet(2)'\n"))
	require.NoError(t, err)
	assert.ElementsMatch(t, []Setting{
		{Flag: "states", Value: "3"}, {Flag: "skip-last", Value: "0"}, {Flag: "column", List: []string{"a, b", "c"}},
		{Flag: "missing", List: []string{"-99"}}, {Flag: "prior", Value: "A ~ dirichlet(2)"},
	}, settings)
	for text, expected := range map[string]string{
		"":                       "sets nothing",
		"[model]\nstates = 2":    `unknown key "model"`,
		"force = 1":              `unknown key "force"`,
		"states = 2\nStates = 3": "given twice",
		"states = [2, 3]":        "one value",
		"fix = [['a']]":          "text in quotes",
		"\nfamily = normal":      "line 2",
	} {
		_, err := ReadModelFile([]byte(text))
		assert.ErrorContains(t, err, expected)
	}
}

func FuzzReadModelFile(f *testing.F) {
	f.Add("states = 3\ncolumn = ['a:normal']\nlevel = 0.9\n")
	f.Add("[prior]\nlambda = 2024-01-01\n")
	f.Fuzz(func(t *testing.T, text string) {
		if settings, err := ReadModelFile([]byte(text)); err == nil {
			require.NotEmpty(t, settings)
		}
	})
}
