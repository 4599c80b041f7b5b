package store

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

const twoRates = `{"pi": [0.5, 0.5], "A": [[0.9, 0.1], [0.2, 0.8]], "lambda": [1, 6]}`

func fitSimulated(t *testing.T, params string, spec model.Spec) Contents {
	data := testkit.Simulate(t, params, testkit.Steps(80), 1)
	result, err := fit.Run(t.Context(), data, spec, fit.Options{Seed: 1, Draws: 40, Warmup: 40})
	require.NoError(t, err)
	return Contents{Dataset: table.Dataset{Data: data}, Result: result}
}

func fitPoisson(t *testing.T) Contents {
	return fitSimulated(t, twoRates, model.Spec{States: 2, Family: "poisson"})
}

func saveRun(t *testing.T, c Contents) string {
	dir, err := Save(t.Context(), OutputDirectory{Path: filepath.Join(t.TempDir(), "run")}, c)
	require.NoError(t, err)
	return dir
}

func restoreRun(t *testing.T, dir string) (*fit.Result, error) {
	run, err := Open(dir)
	if err != nil {
		return nil, err
	}
	return run.RestoreResult(t.Context())
}

func listEntries(t *testing.T, dir string) (names []string) {
	list, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, e := range list {
		names = append(names, e.Name())
	}
	return names
}

func TestSaveThenOpenRoundTrips(t *testing.T) {
	const chain = `"pi": [0.5, 0.5], "A": [[0.9, 0.1], [0.2, 0.8]]`
	for name, c := range map[string]struct {
		params string
		spec   model.Spec
	}{
		"far from zero":    {`{"family": "normal", ` + chain + `, "mu": [1e6, 1000004], "sigma": 1}`, model.Spec{States: 2}},
		"billions":         {`{` + chain + `, "lambda": [1e9, 1.0001e9]}`, model.Spec{States: 2, Family: "poisson", Initial: model.Stationary}},
		"ordered by sigma": {`{"family": "normal", ` + chain + `, "mu": [0, 0], "sigma": [1, 30]}`, model.Spec{States: 2}},
		"unordered":        {twoRates, model.Spec{States: 2, Family: "poisson", Order: model.Unordered}},
		"absorbing":        {twoRates, model.Spec{States: 2, Family: "poisson", Transitions: model.Forward}},
		"nearly absorbing": {twoRates, model.Spec{States: 2, Family: "poisson", Fix: []string{"A[1,2] = 1e-9"}}},
		"trend":            {twoRates, model.Spec{States: 2, Family: "poisson", TransitionOn: []string{"trend"}}},
		"angles":           {`{"family": "vonmises", ` + chain + `, "mu": [3.1, 0], "kappa": [4, 9]}`, model.Spec{States: 2, Family: "vonmises"}},
		"collapsed":        {`{"family": "binomial", ` + chain + `, "p": [0, 1]}`, model.Spec{States: 2, Family: "normal"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			contents := fitSimulated(t, c.params, c.spec)
			dir, expected := saveRun(t, contents), contents.Result
			actual, err := restoreRun(t, dir)
			require.NoError(t, err)
			assert.Equal(t, expected.Model.Order(), actual.Model.Order())
			assert.Equal(t, expected.Findings, actual.Findings)
			assert.Equal(t, expected.Labels.Permutations, actual.Labels.Permutations)
			assert.Equal(t, c.spec.Order == model.Unordered || expected.Labels.Applied, exists(filepath.Join(dir, permutationsFile)))
			assert.Equal(t, !expected.Collapsed, exists(filepath.Join(dir, estimateFile)))
			for i, e := range expected.Parameters {
				g := actual.Parameters[i]
				assert.Equal(t, fmt.Sprintf("%.12g", []float64{e.MLE, e.Mean, e.Lower, e.Upper}), fmt.Sprintf("%.12g", []float64{g.MLE, g.Mean, g.Lower, g.Upper}), e.Name)
				assert.Equal(t, e.Boundary, g.Boundary, e.Name)
			}
			text, _ := os.ReadFile(filepath.Join(dir, formatChainPath(0)))
			assert.NotRegexp(t, `,(-?inf|nan)`, string(text))
		})
	}
}

func TestInterruptedRunIsMarkedAndReplacesNothing(t *testing.T) {
	earlier := fitPoisson(t)
	dir := saveRun(t, earlier)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result, err := fit.Run(ctx, earlier.Dataset.Data, earlier.Result.Model.Spec(), fit.Options{Seed: 2, Threads: 1, Draws: 100_000, Progress: func(p fit.Progress) {
		if p.Stage == "sampling" && p.Done > 1500 {
			cancel()
		}
	}})
	require.ErrorIs(t, err, context.Canceled)
	late := File{ReportFile, func(io.Writer) error { return ctx.Err() }}
	path, err := Save(ctx, OutputDirectory{Path: dir, Replace: true}, Contents{Dataset: earlier.Dataset, Result: result, Files: []File{late}})
	require.NoError(t, err)
	assert.Equal(t, dir+"-interrupted", path)
	assert.NoFileExists(t, filepath.Join(path, ReportFile))
	actual, err := restoreRun(t, path)
	require.NoError(t, err)
	assert.True(t, actual.Interrupted)
	assert.False(t, actual.OK())
	assert.Len(t, actual.Draws[3], len(result.Draws[0]))
	actual, err = restoreRun(t, dir)
	require.NoError(t, err)
	assert.EqualValues(t, 1, actual.Options.Seed)
}

func TestFailedWriteIsRolledBack(t *testing.T) {
	c := fitPoisson(t)
	dir := saveRun(t, c)
	c.Files = []File{{StatesFile, func(io.Writer) error { return syscall.ENOSPC }}}
	for _, output := range []OutputDirectory{{Path: dir, Replace: true}, {Path: dir, Numbered: true}, {Path: dir + "-new"}} {
		_, err := Save(t.Context(), output, c)
		require.ErrorIs(t, err, syscall.ENOSPC)
		assert.Equal(t, []string{"run"}, listEntries(t, filepath.Dir(dir)))
	}
	_, err := restoreRun(t, dir)
	require.NoError(t, err)
}

func TestConcurrentSavesGetDistinctDirectories(t *testing.T) {
	c := fitPoisson(t)
	for _, kind := range []string{"numbered", "named", "empty"} {
		output := OutputDirectory{Path: filepath.Join(t.TempDir(), "run"), Numbered: kind == "numbered"}
		if kind == "empty" {
			require.NoError(t, os.Mkdir(output.Path, 0o777))
		}
		var group sync.WaitGroup
		for range 6 {
			group.Go(func() {
				_, err := Save(t.Context(), output, c)
				assert.NoError(t, err)
			})
		}
		group.Wait()
		assert.Equal(t, []string{"run", "run-2", "run-3", "run-4", "run-5", "run-6"}, listEntries(t, filepath.Dir(output.Path)), kind)
		_, err := restoreRun(t, output.Path)
		require.NoError(t, err)
	}
}

func TestExchangeInSteps(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(dir+"/a/new", 0o777))
	require.NoError(t, os.MkdirAll(dir+"/b/old", 0o777))
	require.Error(t, exchangeInSteps(dir+"/absent", dir+"/b"))
	require.NoError(t, exchangeInSteps(dir+"/a", dir+"/b"))
	assert.Equal(t, []string{"a", "b"}, listEntries(t, dir))
	assert.DirExists(t, dir+"/a/old")
	assert.DirExists(t, dir+"/b/new")
}

func TestCorruptionIsReported(t *testing.T) {
	c := fitPoisson(t)
	truncate := func(text string) string { return text[:len(text)/2] }
	replaceOnce := func(from, to string) func(string) string {
		return func(text string) string { return strings.Replace(text, from, to, 1) }
	}
	for _, d := range []struct {
		file     string
		edit     func(string) string
		expected string
	}{
		{summaryFile, replaceOnce(`"format": 2`, `"format": 3`), "install a newer hmmc"},
		{summaryFile, replaceOnce(`"spec": {`, `"spec": {"later_key": 1,`), "install a newer hmmc"},
		{summaryFile, truncate, "corrupt: summary.json"},
		{summaryFile, replaceOnce(`"run"`, `"ran"`), "corrupt: summary.json"},
		{summaryFile, replaceOnce(`"lambda[1]": `, `"lambda[9]": `), "lambda[1] is NaN"},
		{summaryFile, nil, "summary.json is missing"},
		{dataFile, truncate, "corrupt: data.csv"},
		{dataFile, replaceOnce("\n1,7,", "\n1,7,9"), "no longer give the likelihood"},
		{formatChainPath(1), truncate, "corrupt: draws/chain-2.csv"},
		{formatChainPath(1), replaceOnce("lambda.2", "lambda.9"), "no column lambda.2"},
		{formatChainPath(1), replaceOnce("lambda.2,stationary.1", "stationary.1,A.9"), "no column"},
		{formatChainPath(1), func(text string) string { return replaceOnce("lp__", "lambda.1")(replaceOnce("lambda.1", "x")(text)) }, "lambda[1] is -"},
		{formatChainPath(3), nil, "chain-4.csv is missing"},
	} {
		dir := saveRun(t, c)
		path := filepath.Join(dir, d.file)
		text, _ := os.ReadFile(path)
		if require.NoError(t, os.Remove(path)); d.edit != nil {
			require.NoError(t, os.WriteFile(path, []byte(d.edit(string(text))), 0o666))
		}
		_, err := restoreRun(t, dir)
		assert.ErrorContains(t, err, d.expected)
		assert.NoError(t, OutputDirectory{Path: dir, Replace: true}.Validate(), "a corrupt run can be replaced")
	}
	_, err := Open(t.TempDir())
	assert.ErrorContains(t, err, "not a run directory")
}

func TestDirectoryNamesAreSafeAndDistinct(t *testing.T) {
	validName := regexp.MustCompile(`^[\pL\pN_][\pL\pN\pM_+-]{0,120}$`)
	names := []string{"Ulm", "ulm", "München", "a/b", "a_b", "a b", "..", ".", "", "NUL", "com1", "groups.csv", "\u00e9", "e\u0301", strings.Repeat("é", 200), "-rf"}
	rapid.Check(t, func(t *rapid.T) {
		all := append(rapid.SliceOfDistinct(rapid.StringMatching(`[xX/+. ]{1,3}x`), rapid.ID).Draw(t, "names"), names...)
		seen := map[string]bool{}
		for _, directory := range assignDirectoryNames(all) {
			key := strings.ReplaceAll(strings.ToLower(directory), "e\u0301", "\u00e9")
			require.Regexp(t, validName, directory)
			require.False(t, seen[key] || key == "nul" || key == "com1", directory)
			seen[key] = true
		}
		require.True(t, seen["münchen"] && seen["a_b"])
	})
}

func TestRemovedOrFailedGroupIsMarkedOutdated(t *testing.T) {
	c, output := fitPoisson(t), OutputDirectory{Path: t.TempDir()}
	groups := []table.Group{{Name: "a", Dataset: c.Dataset}, {Name: "b", Dataset: c.Dataset}}
	first := NewManifest("g", groups, model.Spec{}, c.Result.Options)
	require.NoError(t, first.Begin(output, nil))
	for _, m := range first.Groups {
		require.NoError(t, first.SaveGroup(t.Context(), m, c))
		assert.True(t, first.IsComplete(m, nil))
		assert.False(t, first.IsComplete(m, []string{ReportFile}))
	}
	second := NewManifest("g", []table.Group{{Name: "a", Err: io.EOF}}, model.Spec{}, c.Result.Options)
	require.NoError(t, second.Begin(output, first))
	results, err := second.ReadResults(t.Context(), second.Groups)
	require.NoError(t, err)
	assert.Equal(t, []schema.Group{{Name: "a", Findings: []schema.Finding{}, Pending: true}}, results)
	require.NoError(t, second.SaveFailure(second.Groups[0], io.EOF))
	assert.Equal(t, []string{"a.failed.json", "a.outdated", "b.outdated", "groups.json"}, listEntries(t, output.Path))
}

func BenchmarkSave(b *testing.B) {
	data := testkit.Read(b, testkit.Path("earthquakes.csv"), "count")
	result, err := fit.Run(b.Context(), data, model.Spec{States: 3, Family: "poisson", Initial: model.Stationary}, fit.Options{Seed: 1})
	require.NoError(b, err)
	for b.Loop() {
		b.StopTimer()
		output := OutputDirectory{Path: filepath.Join(b.TempDir(), "run")}
		b.StartTimer()
		_, err := Save(b.Context(), output, Contents{Dataset: table.Dataset{Data: data}, Result: result})
		require.NoError(b, err)
	}
}
