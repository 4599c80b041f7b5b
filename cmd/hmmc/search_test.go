package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/internal/schema"
)

// runShell runs commandLine in directory, and returns its standard output and standard error. It accepts failed checks.
func runShell(t *testing.T, directory, commandLine string) string {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", commandLine)
	cmd.Dir = directory
	output, _ := cmd.CombinedOutput()
	require.Contains(t, []int{0, exitChecks}, cmd.ProcessState.ExitCode(), string(output))
	return string(output)
}

func TestPrintedFlagsAndModelFileRepeatTheChoice(t *testing.T) {
	directory, rng, rows, previous := t.TempDir(), rand.New(rand.NewPCG(1, 2)), "y\n", 0.0
	for i := range 200 {
		y := 0.6*previous + float64(8*(i/25%2)) + rng.NormFloat64()
		previous = y
		if i == 90 {
			y = 99999
		}
		rows += fmt.Sprintf("%.3f\n", y)
	}
	require.NoError(t, os.WriteFile(filepath.Join(directory, "y.csv"), []byte(rows), 0o600))
	const command = "hmmc fit y.csv --seed 1 --draws 50 --no-report "
	output := runShell(t, directory, command+"--out chosen")
	flags := regexp.MustCompile(`(?m)^Chose\s(--(?:.*\\\n)*.*)`).FindStringSubmatch(output)
	require.NotNil(t, flags, output)
	runShell(t, directory, command+"--out flags "+flags[1])
	runShell(t, directory, command+"--out file --model chosen/model.toml")
	readSummary := func(run string) (d schema.Document) {
		text, err := os.ReadFile(filepath.Join(directory, run, "summary.json"))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &d))
		return d
	}
	expected := readSummary("chosen")
	require.Positive(t, expected.Lags)
	require.Equal(t, []float64{99999}, expected.Exclude)
	for _, run := range []string{"flags", "file"} {
		actual := readSummary(run)
		assert.Equal(t, expected.Structure, actual.Structure, run)
		assert.InDelta(t, float64(expected.BIC), float64(actual.BIC), 0.01, run)
	}
}

func TestSummaryOfManyColumnsFitsOneScreen(t *testing.T) {
	directory, rng := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	var rows strings.Builder
	var names []string
	for row := range 41 {
		for c := range 61 {
			if row == 0 {
				names = append(names, fmt.Sprint("neuron_with_a_long_name_", c))
				fmt.Fprint(&rows, names[c], ",")
			} else {
				fmt.Fprintf(&rows, "%.2f,", float64(10*((row-1)/4%5))+rng.ExpFloat64())
			}
		}
		fmt.Fprintln(&rows, map[bool]string{true: "trial", false: fmt.Sprint("s", (row-1)/8)}[row == 0])
	}
	require.NoError(t, os.WriteFile(filepath.Join(directory, "y.csv"), []byte(rows.String()), 0o600))
	output := runShell(t, directory, "hmmc fit y.csv --column "+strings.Join(names, ",")+" --sequence trial --states 5 --family normal --structure plain --seed 1 --draws 10 --warmup 10 --chains 2 --no-report")
	assert.NoError(t, validateScreen(output))
	assert.Regexp(t, `(?ms)^5 +[\d.]+% .*^Now .*^Failed not_converged.*^Not OK.*^Saved`, output)
	t.Log(output)
}
