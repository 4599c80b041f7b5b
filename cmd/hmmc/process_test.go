package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/testkit"
)

// runCommand runs the command in a directory, and returns its standard output, standard error and status.
func runCommand(t *testing.T, dir string, args ...string) (out, errorOutput string, status int) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.Command("hmmc", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = dir, &stdout, &stderr, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	require.NotContains(t, stderr.String(), "goroutine ")
	return stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()
}

// readDocument runs a command that must complete, with --json.
func readDocument(t *testing.T, dir string, args ...string) (d schema.Document) {
	t.Helper()
	out, errorOutput, status := runCommand(t, dir, append(args, "--json")...)
	require.Contains(t, []int{0, exitChecks}, status, errorOutput)
	require.NoError(t, json.Unmarshal([]byte(out), &d))
	return d
}

// readDraws returns the text of a run's first two chains, without their times.
func readDraws(t *testing.T, run string) (draws string) {
	t.Helper()
	for _, name := range []string{"chain-1.csv", "chain-2.csv"} {
		text, err := os.ReadFile(filepath.Join(run, "draws", name))
		require.NoError(t, err)
		draws += regexp.MustCompile(`(?m)^#.*seconds.*$`).ReplaceAllString(string(text), "")
	}
	return draws
}

func TestScoreMatchesEveryCaseOnBothEngines(t *testing.T) {
	text, err := os.ReadFile(testkit.Path("score/expected.csv"))
	require.NoError(t, err)
	rows, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, 11)
	for _, row := range rows[1:] {
		expected, _ := strconv.ParseFloat(row[1], 64)
		args, tolerance := []string{"score", row[0] + ".csv", "--params", row[0] + ".json"}, 1e-6
		if text, _ := os.ReadFile(testkit.Path("score/" + args[1])); bytes.HasPrefix(text, []byte("id,")) {
			args = append(args, "--sequence", "id")
		}
		if row[0] == "billions" {
			tolerance = 1e-3
		}
		for _, engine := range []string{"kernel", "tape"} {
			d := readDocument(t, testkit.Path("score"), append(args, "--engine", engine)...)
			assert.InDelta(t, expected, float64(d.LogLikelihood), tolerance, "%s on the %s", row[0], engine)
		}
	}
}

func TestDrawsDependOnTheRecordedSeedAlone(t *testing.T) {
	dir := t.TempDir()
	args := []string{"fit", testkit.Path("earthquakes.csv"), "--states", "3", "--draws", "100", "--no-report", "--out"}
	seed := readDocument(t, dir, append(args, "one", "--threads", "1")...).Sampler.Seed
	readDocument(t, dir, append(args, "eight", "--threads", "8", "--seed", fmt.Sprint(seed))...)
	readDocument(t, dir, append(args, "other", "--seed", fmt.Sprint(seed+1))...)
	assert.Equal(t, readDraws(t, dir+"/one"), readDraws(t, dir+"/eight"))
	assert.NotEqual(t, readDraws(t, dir+"/one"), readDraws(t, dir+"/other"))
}

// writeEdgeCaseFile writes a file with a title, semicolons, decimal commas, day-first dates, a gap, two sequences and odd names.
func writeEdgeCaseFile(t *testing.T) (dir string) {
	rng, text := parallel.NewRandom(1, "file", 0), "Survey\nsite;day;No. of cases [k];size, mm;mood;temp;people\n"
	for i := range 56 {
		if high := i / 7 % 2; i != 9 {
			text += strings.ReplaceAll(fmt.Sprintf("s%d;%02d/02/2024;%d;%.2f;%s;%.1f;%d\n", i/28, i%28+1, rng.IntN(4)+9*high,
				math.Exp(rng.NormFloat64()/4+float64(high)), []string{"calm", "=wild", "odd"}[rng.IntN(2)+high], rng.NormFloat64(), 20+rng.IntN(5)), ".", ",")
		}
	}
	dir = t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/in.csv", []byte(text), 0o666))
	return dir
}

func TestModelFileRepeatsFit(t *testing.T) {
	for name, flags := range map[string][]string{
		"chosen":     {"--column", "#3"},
		"columns":    {"--column", `#3:poisson,size, mm:gamma,mood`, "--states", "2", "--share", "sigma", "--sampler", "hmc"},
		"covariates": {"--column", "#3", "--states", "2", "--exposure", "#7", "--emission-on", "TEMP,season(7,1)", "--transition-on", "#6", "--level", "0.8"},
		"structure":  {"--column", "#3:binomial", "--trials", "people", "--states", "3", "--transitions", "forward", "--fix", "p[1] = 0.1", "--prior", "p[2] ~ beta(2, 2)"},
		"symbols":    {"--column", "people", "--family", "categorical", "--states", "2", "--order", "none", "--gaps", "ignore"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := writeEdgeCaseFile(t)
			out, errorOutput, status := runCommand(t, dir, append([]string{"fit", "in.csv", "--sequence", "site", "--time", "day", "--draws", "30", "--warmup", "40", "--out", "run", "--no-report"}, flags...)...)
			require.Contains(t, []int{0, exitChecks}, status, errorOutput)
			for line := range strings.SplitSeq(out, "\n") {
				assert.LessOrEqual(t, len(line), report.Width, line)
			}
			for out, source := range map[string]string{"again": "in.csv", "own": "run/data.csv"} {
				readDocument(t, dir, "fit", source, "--model", "run/model.toml", "--out", out, "--no-report")
				assert.Equal(t, readDraws(t, dir+"/run"), readDraws(t, filepath.Join(dir, out)), source)
			}
		})
	}
}

func TestPublishedFiles(t *testing.T) {
	for _, c := range []struct {
		file                        string
		flags                       []string
		observedCount, missingCount int
	}{
		{"soap_sales.csv", nil, 242, 0},
		{"coal_disasters.csv", nil, 112, 0},
		{"bike_hourly.csv", []string{"--column", "count", "--time", "date,hour"}, 17379, 165},
		{"as-published/california_births_1959.csv", nil, 365, 0},
		{"as-published/cdc_ilinet_2024_25.csv", []string{"--column", "ILITOTAL"}, 26, 0},
		{"as-published/denmark_covid_deaths.csv", nil, 1065, 0},
		{"as-published/denmark_covid_tests.csv", []string{"--column", "NewPositive", "--thousands", "."}, 1108, 0},
		{"as-published/france_sentinelles_ili.csv", []string{"--column", "inc", "--time", "week"}, 1832, 0},
		{"as-published/japan_pcr_positive_daily.csv", nil, 335, 0},
		{"as-published/montreal_bikes_2012.csv", []string{"--column", "Berri 1"}, 310, 0},
	} {
		d := readDocument(t, t.TempDir(), append([]string{"fit", testkit.Shared(t, "data/"+c.file), "--states", "1", "--draws", "10", "--no-report"}, c.flags...)...)
		assert.Equal(t, schema.Data{Observations: c.observedCount, Missing: c.missingCount, Sequences: 1}, *d.Data, c.file)
	}
}
