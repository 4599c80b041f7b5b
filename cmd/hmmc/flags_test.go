package main

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/internal/schema"
)

func TestEveryOptionReferenceIsAFlag(t *testing.T) {
	flags := map[string]bool{}
	for _, cmd := range new(cli).newRootCommand().Commands() {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { flags[flag.Name] = true })
	}
	referencePattern, referenceCount := regexp.MustCompile(`\{([A-Z]\w*\.[A-Z]\w*)[=}]`), 0
	require.NoError(t, filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		var tokens scanner.Scanner
		tokens.Init(token.NewFileSet().AddFile(path, -1, len(source)), source, nil, 0)
		for _, kind, literal := tokens.Scan(); kind != token.EOF; _, kind, literal = tokens.Scan() {
			for _, match := range referencePattern.FindAllStringSubmatch(literal, -1) {
				referenceCount++
				assert.True(t, flags[schema.FlagName(match[1])], "%s: %s renders as --%s, which no command has", path, match[1], schema.FlagName(match[1]))
			}
		}
		return err
	}))
	assert.Greater(t, referenceCount, 20)
}

func TestHelpListsEveryFlag(t *testing.T) {
	for _, cmd := range new(cli).newRootCommand().Commands() {
		usage := cmd.UsageString()
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { assert.Contains(t, usage, " --"+flag.Name+" ", cmd.Name()) })
	}
}
