package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/hmmc-dev/hmmc/internal/app"
	"github.com/hmmc-dev/hmmc/internal/schema"
)

func (c *cli) newUpdateCommand() *cobra.Command {
	var request app.FitRequest
	cmd := &cobra.Command{
		Use:   "update RUN DATA",
		Short: "Add new or revised rows to a run, and save a new run",
		Example: `  hmmc update flu-week-01 week-02.csv --out flu-week-02
  hmmc update districts-run all-weeks.csv`,
		Args: requireArguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Command, request.JSON = formatCommandLine(os.Args[1:]), c.json
			return c.printResponse(c.Update(cmd.Context(), args[0], args[1], request))
		},
	}
	addFlag(cmd, "Output", "out", schema.NewString(&request.OutputDirectory, "DIR"), "the new run directory (default: an unused name made from DATA's)")
	addBoolFlag(cmd, "Output", "no-report", &request.NoReport, "write neither report.html nor states.csv")
	addBoolFlag(cmd, "Output", "verbose", &request.Verbose, "print every parameter and transition, in place of one screen")
	c.addSharedFlags(cmd, "Data", "File", "Sampler", "level", "json")
	return cmd
}
