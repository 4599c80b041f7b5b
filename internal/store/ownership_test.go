package store

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

func readText(t *testing.T, dir, name string) string {
	text, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return string(text)
}

func writeText(t *testing.T, dir, name, text string) {
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
}

func copyFormat1Run(t *testing.T, name string) string {
	dir := filepath.Join(t.TempDir(), "run")
	require.NoError(t, os.CopyFS(dir, os.DirFS(testkit.Path("format-1/"+name))))
	return dir
}

func TestUserFilesAreNeverReplaced(t *testing.T) {
	for _, name := range slices.Concat(runEntries[1:], []string{formatChainPath(1), formatChainPath(8)}) {
		dir := copyFormat1Run(t, "rich")
		require.NoError(t, OutputDirectory{Path: dir, Replace: true}.Validate())
		writeText(t, dir, name, "user content\n")
		assert.ErrorContains(t, OutputDirectory{Path: dir, Replace: true}.Validate(), filepath.Base(name)+" is not as hmmc wrote it")
	}
	dir := copyFormat1Run(t, "plain")
	writeText(t, dir, dataFile, readText(t, dir, dataFile)+"1,2007,18\n")
	assert.ErrorContains(t, OutputDirectory{Path: dir, Replace: true}.Validate(), "data.csv is not as hmmc wrote it")
	assert.ErrorContains(t, OutputDirectory{Path: filepath.Join(dir, dataFile), Replace: true}.Validate(), "not a directory")

	project := t.TempDir()
	writeText(t, project, ModelFile, readText(t, dir, ModelFile))
	writeText(t, project, dataFile, "sequence,time,y\n1,1,4\n")
	assert.ErrorContains(t, OutputDirectory{Path: project, Replace: true}.Validate(), "not one run")
}

func TestWorkingDirectoryIsNeverReplaced(t *testing.T) {
	dir := copyFormat1Run(t, "plain")
	for workingDirectory, relativePath := range map[string]string{dir: ".", filepath.Join(dir, drawsDirectory): ".."} {
		t.Chdir(workingDirectory)
		assert.ErrorContains(t, OutputDirectory{Path: dir, Replace: true}.Validate(), "working directory")
		assert.ErrorContains(t, OutputDirectory{Path: relativePath, Replace: true}.Validate(), "working directory")
	}
}

func TestReplacementIsSyncedFirst(t *testing.T) {
	contents, dir := fitPoisson(t), copyFormat1Run(t, "plain")
	earlier := readText(t, dir, summaryFile)
	t.Cleanup(func() { syncFile = (*os.File).Sync })
	syncFile = func(*os.File) error { return syscall.EIO }
	_, err := Save(t.Context(), OutputDirectory{Path: dir, Replace: true}, contents)
	require.ErrorIs(t, err, syscall.EIO)
	require.ErrorIs(t, WriteFile(filepath.Join(dir, summaryFile), func(io.Writer) error { return nil }), syscall.EIO)
	require.Equal(t, earlier, readText(t, dir, summaryFile))

	var synced []string
	syncFile = func(file *os.File) error {
		if readText(t, dir, summaryFile) == earlier {
			synced = append(synced, filepath.Base(file.Name()))
		}
		return nil
	}
	_, err = Save(t.Context(), OutputDirectory{Path: dir, Replace: true}, contents)
	require.NoError(t, err)
	assert.Subset(t, synced, []string{summaryFile, ModelFile, estimateFile, dataFile, "chain-1.csv", "chain-4.csv"})
}

func TestDrawsFromAnotherRunAreRejected(t *testing.T) {
	groups := copyFormat1Run(t, "groups")
	writeText(t, groups+"/north", formatChainPath(1), readText(t, groups+"/south", formatChainPath(1)))
	_, err := restoreRun(t, groups+"/north")
	assert.ErrorContains(t, err, "chain-2.csv: its draws are not those")

	// With one draw per chain there is no E-BFMI, so only the checksum differs.
	contents := fitPoisson(t)
	contents.Result, err = fit.Run(t.Context(), contents.Dataset.Data, contents.Result.Model.Spec(), fit.Options{Seed: 2, Draws: 1, Warmup: 40})
	require.NoError(t, err)
	dir := saveRun(t, contents)
	_, err = restoreRun(t, dir)
	require.NoError(t, err)
	writeText(t, dir, formatChainPath(0), readText(t, dir, formatChainPath(1)))
	_, err = restoreRun(t, dir)
	assert.ErrorContains(t, err, "chain-1.csv: its draws are not those")
}

func TestGroupsDetectTruncationAndKeepUserFiles(t *testing.T) {
	contents, output := fitPoisson(t), OutputDirectory{Path: t.TempDir()}
	manifest := NewManifest("g", []table.Group{{Name: "a", Dataset: contents.Dataset}}, model.Spec{}, contents.Result.Options)
	require.NoError(t, manifest.Begin(output, nil))
	group, dir := manifest.Groups[0], filepath.Join(output.Path, "a")
	require.NoError(t, manifest.SaveGroup(t.Context(), group, contents))
	for _, name := range []string{formatChainPath(2), dataFile} {
		require.True(t, manifest.IsComplete(group, nil))
		writeText(t, dir, name, strings.Join(strings.SplitAfter(readText(t, dir, name), "\n")[:30], ""))
		assert.False(t, manifest.IsComplete(group, nil), name)
		require.NoError(t, manifest.SaveGroup(t.Context(), group, contents))
	}
	writeText(t, dir, ReportFile, "<p>user content")
	assert.ErrorContains(t, manifest.SaveGroup(t.Context(), group, contents), "report.html is not as hmmc wrote it")
	writeText(t, output.Path, TableFile, "group,cases\na,1\n")
	assert.ErrorContains(t, manifest.Begin(output, manifest), "groups.csv is not as hmmc wrote it")
	assert.ErrorContains(t, manifest.WriteTable(nil), "groups.csv is not as hmmc wrote it")
}
