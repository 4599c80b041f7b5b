package battery

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// importOrder lists the packages from top to bottom. A package may import only those after it.
var importOrder = []string{
	"cmd/hmmc", "internal/app", "internal/report/page", "internal/report/plot", "internal/report", "internal/store",
	"internal/schema", "internal/stancsv", "internal/table",
	"analysis", "fit", "internal/gof", "model", "internal/family", "internal/design", "internal/param", "internal/dataset", "internal/timeaxis",
	"hmm", "sampler", "diagnostics", "ad", "internal/lbfgs", "internal/parallel", "internal/special", "internal/numeric", "message",
}

// forEachSourceFile visits the product's Go files, with their package's position in importOrder.
func forEachSourceFile(t *testing.T, visit func(name string, text []byte, position int)) {
	root, visited := os.DirFS("../.."), map[string]bool{}
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		isTool := slices.Contains([]string{"bench", "internal/generate", "internal/testkit", "internal/battery"}, name)
		if isTool || name != "." && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		position := slices.Index(importOrder, path.Dir(name))
		require.GreaterOrEqual(t, position, 0, "add %s to importOrder", path.Dir(name))
		text, err := fs.ReadFile(root, name)
		visit(name, text, position)
		visited[path.Dir(name)] = true
		return err
	}))
	require.Len(t, visited, len(importOrder))
}

func TestImportsPointDownward(t *testing.T) {
	forEachSourceFile(t, func(name string, text []byte, position int) {
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
		require.NoError(t, err)
		for _, spec := range file.Imports {
			if imported, isInternal := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "github.com/hmmc-dev/hmmc/"); isInternal {
				assert.Greater(t, slices.Index(importOrder, imported), position, "%s imports %s", name, imported)
			}
		}
	})
}

func TestLibraryPackagesNameNoFlag(t *testing.T) {
	flag, frontEnd := regexp.MustCompile(`.*(^|\W)--[a-z].*`), regexp.MustCompile(`^(cmd|internal/(app|report|schema))/`)
	forEachSourceFile(t, func(name string, text []byte, _ int) {
		if !frontEnd.MatchString(name) {
			assert.Empty(t, flag.FindAllString(string(text), -1), "%s must refer to options through package message", name)
		}
	})
}
