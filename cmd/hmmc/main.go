// Hmmc fits hidden Markov models to a file, and reports how reliable the fit is.
//
// Each command has a file that defines its flags. Package app implements the workflows.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/hmmc-dev/hmmc/internal/app"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/table"
)

// Exit statuses.
const (
	exitEnvironment = 1
	exitInput       = 2
	exitChecks      = 3
	exitInterrupted = 130
)

// shutdownTimeout is how long an interrupted command has to return. A blocked read from a pipe never does.
const shutdownTimeout = 500 * time.Millisecond

// cli is the state of one invocation.
type cli struct {
	app.Session
	json, quiet bool
	// stdout records the first write error, which results in exitEnvironment.
	stdout       *bufio.Writer
	bar          *report.Bar // nil unless standard error is a terminal
	failedChecks bool
}

// ballast is never accessed, so it uses no physical memory. It reduces the garbage collections of a small heap.
var ballast = make([]byte, 16<<20)

func main() {
	defer runtime.KeepAlive(ballast)
	c := &cli{stdout: bufio.NewWriterSize(os.Stdout, 64<<10)}
	var shutdownLock sync.RWMutex
	c.Session = app.Session{Version: getVersion(), PrintDataset: c.printDataset, PrintNotes: c.printNotes, BeginSave: shutdownLock.RLock}
	signal.Ignore(syscall.SIGPIPE) // a closed pipe must not prevent saving the run
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() {
		time.Sleep(shutdownTimeout)
		stop() // only now does a second signal kill, as some tools send two at once
		shutdownLock.Lock()
		c.bar.Clear()
		fmt.Fprintln(os.Stderr, "hmmc: interrupted")
		os.Exit(exitInterrupted)
	})
	os.Exit(c.executeCommand(ctx))
}

func (c *cli) newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "hmmc",
		Short: "Fit hidden Markov models, and learn how far to trust them",
		Example: `  hmmc fit counts.csv
  hmmc decode counts-run
  hmmc forecast counts-run --horizon 4`,
		Version:           c.Version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: c.resolveFlags,
	}
	root.PersistentFlags().BoolVarP(&c.quiet, "quiet", "q", false, "print no progress and no notes")
	root.SetOut(c.stdout)
	root.SetErr(os.Stderr)
	root.SetUsageFunc(printUsage)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(c.newBacktestCommand(), c.newCollectCommand(), c.newCompareCommand(), c.newDecodeCommand(), c.newDiagnoseCommand(), c.newFitCommand(), c.newForecastCommand(),
		c.newMLECommand(), c.newReportCommand(), c.newScoreCommand(), c.newSelectCommand(), c.newSimulateCommand(), c.newUpdateCommand(), c.newVersionCommand())
	rejectRepeatedFlags(root)
	return root
}

// executeCommand runs the process's command line and returns the exit status.
func (c *cli) executeCommand(ctx context.Context) int {
	err := c.newRootCommand().ExecuteContext(ctx)
	c.bar.Clear()
	if flushErr := c.stdout.Flush(); !errors.Is(flushErr, syscall.EPIPE) {
		err = cmp.Or(flushErr, err)
	}
	errno, isSystemError := errors.AsType[syscall.Errno](err)
	switch {
	case ctx.Err() != nil && (err == nil || errors.Is(err, context.Canceled)):
		fmt.Fprintln(os.Stderr, "hmmc: interrupted")
		return exitInterrupted
	case (err == nil || errno == syscall.EPIPE) && c.failedChecks:
		return exitChecks
	case err == nil || errno == syscall.EPIPE:
		return 0
	}
	prefix := "hmmc: "
	for line := range strings.Lines(strings.TrimSpace(schema.FormatError(err))) {
		fmt.Fprintln(os.Stderr, prefix+table.EscapeControls(strings.TrimSpace(line)))
		prefix = "      "
	}
	// An invalid path is an input error.
	if isSystemError && !errors.Is(errno, os.ErrNotExist) && errno != syscall.EISDIR && errno != syscall.ENOTDIR && errno != syscall.ENAMETOOLONG {
		return exitEnvironment
	}
	return exitInput
}

// printResponse prints response, unless it is nil, and returns err or the write error.
func (c *cli) printResponse(response *app.Response, err error) error {
	if response == nil {
		return err
	}
	c.bar.Clear()
	if c.failedChecks = response.FailedChecks; c.json {
		return cmp.Or(err, schema.WriteJSON(c.stdout, response.Document))
	}
	return cmp.Or(err, response.Write(c.stdout))
}

func (c *cli) printDataset(description string) { c.printNotes(description) }

func (c *cli) printNotes(notes ...string) {
	for _, note := range notes {
		if !c.quiet {
			c.bar.Clear()
			report.PrintParagraph(os.Stderr, "%s", note)
		}
	}
}
