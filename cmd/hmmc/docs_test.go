package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/internal/testkit"
)

var (
	indentedCommandPattern = regexp.MustCompile(`^    (hmmc|go run \./cmd/hmmc|echo) `)
	argumentPattern        = regexp.MustCompile(`'[^']*'|\S+`)
	codeSpanPattern        = regexp.MustCompile("`([^`\n]+)`")
	flagPattern            = regexp.MustCompile(`(?:^|\s)--([a-z][a-z-]*)`)
	numberPattern          = regexp.MustCompile(`-?\d+(\.\d+)?`)
	linkPattern            = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	headingPattern         = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuationPattern     = regexp.MustCompile(`[^\w -]`)
	// exactLinePattern matches the output lines whose numbers do not depend on the draws.
	exactLinePattern = regexp.MustCompile(`^(Read|Chose) |; log L `)
)

// parseOnlyArguments mark the commands that are not run: they read a user's own file or, for "long", 100,000 steps.
var parseOnlyArguments = []string{"track.csv", "output_*.csv", "elk_steps.csv", "long"}

// documentedCommand is a shell command of a page, with the output lines that the page quotes under it.
type documentedCommand struct {
	line          string
	expectedLines []string
}

// readPages returns the text of each Markdown page by its path.
func readPages(t *testing.T) map[string]string {
	paths, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	pages := map[string]string{}
	for _, path := range append(paths, "../../README.md", "../../CHANGELOG.md") {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		pages[path] = string(text)
	}
	return pages
}

// extractCommands returns the "$ " lines of the console blocks in text, and its indented commands.
func extractCommands(t *testing.T, text string) (commands []documentedCommand) {
	isInConsoleBlock := false
	for line := range strings.SplitSeq(text, "\n") {
		switch command, hasPrompt := strings.CutPrefix(line, "$ "); {
		case strings.HasPrefix(line, "```"):
			isInConsoleBlock = line == "```console"
		case isInConsoleBlock && hasPrompt:
			commands = append(commands, documentedCommand{line: command})
		case isInConsoleBlock && line != "...":
			require.NotEmpty(t, commands, "a console block must start with a command")
			last := &commands[len(commands)-1]
			last.expectedLines = append(last.expectedLines, line)
		case indentedCommandPattern.MatchString(line):
			commands = append(commands, documentedCommand{line: strings.Replace(strings.TrimSpace(line), "go run ./cmd/hmmc", "hmmc", 1)})
		default:
			assert.False(t, hasPrompt, "%q is outside a console block, so it is not tested", line)
		}
	}
	return commands
}

// splitArguments returns the unquoted arguments of line that precede any redirection, pipe or comment.
func splitArguments(line string) (arguments []string) {
	for _, argument := range argumentPattern.FindAllString(line, -1) {
		if argument == ">" || argument == "|" || argument == "#" {
			break
		}
		arguments = append(arguments, strings.Trim(argument, "'"))
	}
	return arguments
}

// findSubcommand returns the subcommand that arguments name, and the remaining arguments.
func findSubcommand(t *testing.T, arguments []string) (*cobra.Command, []string) {
	cmd, remaining, err := new(cli).newRootCommand().Find(arguments)
	require.NoError(t, err)
	return cmd, remaining
}

// createFixtures returns a temporary directory with the files that the pages read and do not create.
func createFixtures(t *testing.T, pageText string) string {
	directory := t.TempDir()
	sources := map[string]string{"cases.csv": testkit.Path("earthquakes.csv")}
	for _, name := range []string{"earthquakes.csv", "one-change.csv", "two-regimes.csv"} {
		sources["testdata/"+name] = testkit.Path(name)
	}
	if strings.Contains(pageText, "flu.csv") {
		sources["flu.csv"] = testkit.Shared(t, "data/as-published/france_sentinelles_ili.csv")
	}
	require.NoError(t, os.Mkdir(filepath.Join(directory, "testdata"), 0o700))
	for name, source := range sources {
		content, err := os.ReadFile(source)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(directory, name), content, 0o600))
	}
	counts, err := os.ReadFile(testkit.Path("two-regimes.csv"))
	require.NoError(t, err)
	districts := []byte("district,cases\n")
	for index, count := range strings.Fields(string(counts))[1:] {
		districts = fmt.Appendf(districts, "%s,%s\n", []string{"north", "south"}[index/100], count)
	}
	require.NoError(t, os.WriteFile(filepath.Join(directory, "districts.csv"), districts, 0o600))
	return directory
}

// runDocumentedCommand runs command in directory, and compares its output with command.expectedLines.
// Whitespace is ignored, and so are numbers outside the lines that match exactLinePattern.
func runDocumentedCommand(t *testing.T, directory string, command documentedCommand) {
	process := exec.CommandContext(t.Context(), "sh", "-c", command.line)
	process.Dir = directory
	content, err := process.CombinedOutput()
	output := string(content)
	if process.ProcessState.ExitCode() != exitChecks || !strings.Contains(output, "surplus_state") { // an overfitted model may fail its checks
		require.NoError(t, err, "%s\n%s", command.line, output)
	}
	for _, expected := range command.expectedLines {
		normaliseText := func(text string) string {
			if !exactLinePattern.MatchString(expected) {
				text = numberPattern.ReplaceAllString(text, "0")
			}
			return strings.Join(strings.Fields(text), " ")
		}
		assert.True(t, strings.Contains(normaliseText(output), normaliseText(expected)), "%s\ndid not print %q:\n%s", command.line, expected, output)
	}
}

// TestDocsCommands parses each hmmc command of each page, and runs a page's commands in order in one directory.
func TestDocsCommands(t *testing.T) {
	for path, text := range readPages(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			var runnable []documentedCommand
			for _, command := range extractCommands(t, text) {
				arguments := splitArguments(command.line)
				if arguments[0] == "hmmc" {
					cmd, remaining := findSubcommand(t, arguments[1:])
					require.NoError(t, cmd.ParseFlags(remaining), command.line)
					require.NoError(t, cmd.ValidateArgs(cmd.Flags().Args()), command.line)
				}
				if !slices.ContainsFunc(arguments, func(argument string) bool { return slices.Contains(parseOnlyArguments, argument) }) {
					runnable = append(runnable, command)
				}
			}
			if runnable == nil {
				return
			}
			testkit.Long(t)
			if _, err := exec.LookPath("sh"); err != nil {
				t.Skip("the commands require a POSIX shell")
			}
			directory := createFixtures(t, text)
			for _, command := range runnable {
				runDocumentedCommand(t, directory, command)
			}
		})
	}
}

// TestDocsFlags checks that each flag in a code span exists, and that commands.md lists each flag.
// A span can hold placeholders such as "--states K", so values are not parsed.
func TestDocsFlags(t *testing.T) {
	pages, allFlags := readPages(t), pflag.NewFlagSet("all", pflag.ContinueOnError)
	for _, cmd := range new(cli).newRootCommand().Commands() {
		allFlags.AddFlagSet(cmd.Flags())
	}
	for path, text := range pages {
		for _, span := range codeSpanPattern.FindAllStringSubmatch(text, -1) {
			flags := allFlags
			if arguments := strings.Fields(span[1]); len(arguments) > 1 && arguments[0] == "hmmc" && arguments[1] != "COMMAND" {
				cmd, _ := findSubcommand(t, arguments[1:2])
				flags = cmd.Flags()
			}
			for _, match := range flagPattern.FindAllStringSubmatch(span[1], -1) {
				assert.NotNil(t, flags.Lookup(match[1]), "%s: unknown flag --%s in %s", path, match[1], span[0])
			}
		}
	}
	allFlags.VisitAll(func(flag *pflag.Flag) {
		isListed := regexp.MustCompile("--" + flag.Name + "[ `]").MatchString(pages["../../docs/commands.md"])
		assert.True(t, isListed, "commands.md does not list --%s", flag.Name)
	})
}

// TestDocsLinks checks that the file and the heading of each relative link exist.
func TestDocsLinks(t *testing.T) {
	pages := readPages(t)
	for path, text := range pages {
		for _, link := range linkPattern.FindAllStringSubmatch(text, -1) {
			target := path
			if link[1] != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(path), link[1]))
			}
			assert.FileExists(t, target, "%s links to it", path)
			hasHeading := slices.ContainsFunc(headingPattern.FindAllStringSubmatch(pages[target], -1), func(heading []string) bool {
				return strings.ReplaceAll(punctuationPattern.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == link[2]
			})
			assert.True(t, link[2] == "" || hasHeading, "%s: %s has no heading #%s", path, target, link[2])
		}
	}
}
