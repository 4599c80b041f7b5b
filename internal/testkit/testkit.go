// Package testkit provides the data of tests.
package testkit

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/model"
)

// Path locates a file in the module's testdata directory.
func Path(name string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "..", "testdata", name)
}

// Shared locates one of the files that belong to other people, or skips the test outside CI.
func Shared(t testing.TB, name string) string {
	t.Helper()
	directory := os.Getenv("HMMC_SHARED")
	require.False(t, directory == "" && os.Getenv("CI") != "", "HMMC_SHARED must be set in CI")
	if directory == "" {
		t.Skip("set HMMC_SHARED to the directory of published data to run this test")
	}
	return filepath.Join(directory, name)
}

// Long skips a test under -short, which is how the race detector runs the suite.
func Long(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("a long run")
	}
}

// Read reads the named columns of a file.
func Read(t testing.TB, path string, columns ...string) model.Data {
	t.Helper()
	return ReadWith(t, path, table.Options{Columns: columns})
}

// ReadWith reads a file under any options.
func ReadWith(t testing.TB, path string, options table.Options) model.Data {
	t.Helper()
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	reading, err := table.Read(t.Context(), filepath.Base(path), file, options)
	require.NoError(t, err)
	return reading.Data
}

// Load applies the text of a PARAMS file to data.
func Load(t testing.TB, params string, data model.Data) (*model.Model, []float64) {
	t.Helper()
	m, values, err := parseParams(t, params).Load(data)
	require.NoError(t, err)
	return m, values
}

// Simulate draws observations from the text of a PARAMS file. The design supplies the sequences' ends and any covariates.
func Simulate(t testing.TB, params string, design model.Data, seed uint64) model.Data {
	t.Helper()
	m, values := Load(t, params, parseParams(t, params).AddMissingColumns(design))
	data, _ := m.NewInstance(values).Simulate(rand.New(rand.NewPCG(seed, 0)), false)
	return data
}

// Steps is the design of one sequence with no covariates.
func Steps(n int) model.Data { return model.Data{Ends: []int{n}} }

func parseParams(t testing.TB, text string) (params model.Params) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &params))
	return params
}
