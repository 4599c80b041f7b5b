package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hmmc-dev/hmmc/internal/app"
	"github.com/hmmc-dev/hmmc/internal/schema"
)

func (c *cli) newFitCommand() *cobra.Command {
	var request app.FitRequest
	cmd := &cobra.Command{
		Use:   "fit DATA",
		Short: "Find the MLE and the posterior, check them, and save the run",
		Example: `  hmmc fit earthquakes.csv
  hmmc fit cases.csv --column cases --time week --states 2 --family negbinomial
  hmmc fit tracks.csv --column step:gamma,angle:vonmises --sequence id
  hmmc fit districts.csv --column cases --by district --seed 1 --out flu`,
		Args: requireArguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Command, request.JSON = formatCommandLine(os.Args[1:]), c.json
			return c.printResponse(c.Fit(cmd.Context(), args[0], request))
		},
	}
	addFlag(cmd, "Flags", "init", schema.NewString(&request.InitPath, "PARAMS"), "one more starting point for the search; it sets the default --states")
	addFlag(cmd, "Groups", "by", schema.NewList(&request.By, "NAME,...", schema.SplitKey), "fit each value of these columns separately")
	addBoolFlag(cmd, "Groups", "resume", &request.Resume, "keep the groups in --out whose data, model and seed are unchanged")
	addFlag(cmd, "Groups", "shard", schema.NewValue(&request.Shard, "I/N", parseShard), "fit part I of N of the groups; hmmc collect joins the parts")
	addFlag(cmd, "Output", "out", schema.NewString(&request.OutputDirectory, "DIR"), "the run directory (default: an unused name made from DATA's)")
	addBoolFlag(cmd, "Output", "force", &request.Force, "replace an earlier run in --out")
	addBoolFlag(cmd, "Output", "no-report", &request.NoReport, "write neither report.html nor states.csv")
	addBoolFlag(cmd, "Output", "verbose", &request.Verbose, "print every parameter and transition, in place of one screen")
	c.addSharedFlags(cmd, "Data", "File", "Model", "Sampler", "level", "json")
	return cmd
}

func parseShard(text string) (shard app.Shard, err error) {
	_, _ = fmt.Sscanf(text, "%d/%d", &shard.Number, &shard.Count)
	if fmt.Sprintf("%d/%d", shard.Number, shard.Count) != text || shard.Number < 1 || shard.Number > shard.Count {
		err = errors.New("use I/N with I from 1 to N, such as 2/3")
	}
	return shard, err
}

// formatCommandLine quotes args for a POSIX shell, without the flags that do not affect the results.
func formatCommandLine(args []string) string {
	line := "hmmc"
	for i := 0; i < len(args); i++ {
		switch flag, _, hasValue := strings.Cut(args[i], "="); flag {
		case "--out", "--threads", "--shard":
			if !hasValue {
				i++
			}
		case "--force", "--resume", "--no-report", "--json", "--verbose", "--quiet", "-q":
		default:
			line += " " + schema.QuoteArgument(args[i])
		}
	}
	return line
}
