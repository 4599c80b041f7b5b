package main

import (
	"github.com/spf13/cobra"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/internal/app"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/table"
)

func (c *cli) newDecodeCommand() *cobra.Command {
	var request app.DecodeRequest
	cmd := &cobra.Command{
		Use:   "decode (RUN [DATA] | DATA --params PARAMS)",
		Short: "Infer the state at each step, as CSV",
		Example: `  hmmc decode earthquakes-run
  hmmc decode flu-run this-year.csv --last 1
  hmmc decode flu-run --episodes
  hmmc decode trials-run --changes
  hmmc decode counts.csv --params params.json`,
		Args: requireArguments(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.printResponse(c.Decode(cmd.Context(), args, request))
		},
	}
	addFlag(cmd, "Flags", "last", schema.NewInteger(&request.LastRowCount, 1, table.MaxRows), "keep only the last N rows of each sequence")
	addFlag(cmd, "Flags", "paths", schema.NewInteger(&request.PathCount, 1, analysis.MaxPaths), "draw N state paths instead")
	addBoolFlag(cmd, "Flags", "changes", &request.Changes, "print the time of first entry to each state instead")
	addBoolFlag(cmd, "Flags", "episodes", &request.Episodes, "print each run of the Viterbi path, with its start and end")
	c.addSharedFlags(cmd, "history", "Data", "File", "params", "seed", "threads", "level", "json")
	return cmd
}
