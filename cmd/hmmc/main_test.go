package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/testkit"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"hmmc": main}) }

// TestScript runs testdata/script. There $TESTDATA is the module's testdata
// directory, [shared] says whether $HMMC_SHARED is set, and these commands are added:
//
//	exits STATUS hmmc ...           runs a program, which must end with that status
//	json FILE PATH EXPECTED [TOLERANCE] checks a value, such as parameters.lambda[1].mle or current.0.1
//	narrow FILE                     checks that no line exceeds 80 columns
//	screen                          checks that stdout and stderr together fit in 40 lines of 80 columns
//
// FILE may be stdout or stderr.
func TestScript(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("TESTDATA", testkit.Path(""))
			env.Setenv("HMMC_SHARED", os.Getenv("HMMC_SHARED"))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "shared" {
				return false, errors.New("unknown condition")
			}
			return os.Getenv("HMMC_SHARED") != "", nil
		},
		Cmds: scriptCommands,
	})
}

var scriptCommands = map[string]func(*testscript.TestScript, bool, []string){"exits": checkExitStatus, "json": checkJSON, "narrow": checkLineWidth, "screen": checkScreen}

func checkExitStatus(ts *testscript.TestScript, _ bool, args []string) {
	status, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] || strings.Contains(ts.ReadFile("stderr"), "goroutine ") {
		ts.Fatalf("exit status %d, expected %s and no stack trace", status, args[0])
	}
}

// findNode follows a path of keys, list indices, and names of the objects in lists.
func findNode(node any, path string) (_ any, found bool) {
	for key := range strings.SplitSeq(path, ".") {
		parent, _ := node.(map[string]any)
		items, _ := node.([]any)
		node, found = parent[key]
		for i, item := range items {
			if object, _ := item.(map[string]any); strconv.Itoa(i) == key || object["name"] == key || object["kind"] == key {
				node, found = item, true
			}
		}
	}
	return node, found
}

func checkJSON(ts *testscript.TestScript, negated bool, args []string) {
	var document any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &document))
	node, found := findNode(document, args[1])
	if !found {
		ts.Fatalf("%s has no %s", args[0], args[1])
	}
	actual, _ := json.Marshal(node)
	same := strings.Trim(string(actual), `"`) == args[2]
	if number, ok := node.(float64); ok && len(args) > 3 {
		expected, _ := strconv.ParseFloat(args[2], 64)
		tolerance, _ := strconv.ParseFloat(args[3], 64)
		same = math.Abs(number-expected) <= tolerance
	}
	if same == negated {
		ts.Fatalf("%s is %s", args[1], actual)
	}
}

func checkScreen(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(validateScreen(ts.ReadFile("stderr") + ts.ReadFile("stdout")))
}

// validateScreen returns an error if output exceeds 40 lines or 80 columns.
func validateScreen(output string) error {
	if strings.Count(output, "\n") > 40 || regexp.MustCompile(".{81}").MatchString(output) {
		return fmt.Errorf("the output exceeds 40 lines of 80 columns:\n%s", output)
	}
	return nil
}

func checkLineWidth(ts *testscript.TestScript, _ bool, args []string) {
	for line := range strings.SplitSeq(ts.ReadFile(args[0]), "\n") {
		if len([]rune(line)) > report.Width {
			ts.Fatalf("too wide: %s", line)
		}
	}
}
