package main

import (
	"github.com/spf13/cobra"

	"github.com/hmmc-dev/hmmc/internal/app"
	"github.com/hmmc-dev/hmmc/internal/schema"
)

const maxIterationCount = 1_000_000

func (c *cli) newMLECommand() *cobra.Command {
	var request app.MLERequest
	cmd := &cobra.Command{
		Use:   "mle DATA",
		Short: "Find the maximum-likelihood estimate alone, with its intervals",
		Example: `  hmmc mle earthquakes.csv --states 3 --initial stationary
  hmmc mle earthquakes.csv --init start.json --iterations 50 --trace`,
		Args: requireArguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.printResponse(c.EstimateMLE(cmd.Context(), args[0], request))
		},
	}
	addFlag(cmd, "Flags", "init", schema.NewString(&request.InitPath, "PARAMS"), "optimise from these parameters, and from no other start")
	addFlag(cmd, "Flags", "iterations", schema.NewOptionalInteger(&request.IterationCount, maxIterationCount), "take exactly N Baum-Welch steps from --init")
	addBoolFlag(cmd, "Flags", "trace", &request.Trace, "print each Baum-Welch step from --init")
	addIntervalFlags(cmd, &request.Intervals)
	c.addSharedFlags(cmd, "Data", "File", "Model", "engine", "seed", "threads", "level", "json")
	return cmd
}
