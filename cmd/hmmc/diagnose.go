package main

import (
	"github.com/spf13/cobra"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/app"
	"github.com/hmmc-dev/hmmc/internal/schema"
)

func (c *cli) newDiagnoseCommand() *cobra.Command {
	var request app.DiagnoseRequest
	cmd := &cobra.Command{
		Use:   "diagnose RUN | CHAIN.csv...",
		Short: "Check convergence, label switching and modes, of a run or of any CmdStan chains",
		Example: `  hmmc diagnose earthquakes-run
  hmmc diagnose output_*.csv --out relabelled
  hmmc diagnose output_*.csv --per-state mu,sigma --transition theta1,theta2`,
		Args: requireArguments(1, fit.MaxChains),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.printResponse(c.Diagnose(cmd.Context(), args, request))
		},
	}
	addFlag(cmd, "Chain files", "per-state", schema.NewList(&request.Chains.PerState, "NAME,...", schema.SplitNames), "parameters whose first index is the state (default lambda)")
	addFlag(cmd, "Chain files", "transition", schema.NewList(&request.Chains.Transition, "NAME,...", schema.SplitNames), "the transition matrix, or its rows (default A)")
	addFlag(cmd, "Chain files", "out", schema.NewString(&request.OutputDirectory, "DIR"), "write the relabelled chains to this new directory")
	c.addSharedFlags(cmd, "threads", "level", "json")
	return cmd
}
