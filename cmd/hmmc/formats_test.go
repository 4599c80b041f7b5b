package main

import (
	"fmt"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/testkit"
)

// The golden runs in testdata/format-N represent those that users keep. Never regenerate them.
func TestEveryFormatOpens(t *testing.T) {
	savedMeans := map[int][2]string{1: {"19.9013833660818", "12.093868311695578"}, 2: {"19.90138349168893", "12.093867742543384"}}
	for format := 1; format <= schema.Format; format++ {
		name := fmt.Sprint("format-", format)
		t.Run(name, func(t *testing.T) {
			testscript.Run(t, testscript.Params{Files: []string{"testdata/formats.txtar"}, Cmds: scriptCommands, Setup: func(env *testscript.Env) error {
				env.Setenv("TESTDATA", testkit.Path(""))
				env.Setenv("PLAIN_MEAN", savedMeans[format][0])
				env.Setenv("RICH_MEAN", savedMeans[format][1])
				return os.CopyFS(env.WorkDir, os.DirFS(testkit.Path(name)))
			}})
		})
	}
}
