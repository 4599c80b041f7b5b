package main

import (
	"github.com/spf13/cobra"

	"github.com/hmmc-dev/hmmc/internal/app"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/table"
)

func (c *cli) newSimulateCommand() *cobra.Command {
	var request app.SimulateRequest
	cmd := &cobra.Command{
		Use:   "simulate --params PARAMS --length T",
		Short: "Draw states and observations from given parameters, as CSV",
		Example: `  hmmc simulate --params params.json --length 500 --seed 1 > made.csv
  hmmc simulate --params params.json --length 50 --sequences 20
  hmmc simulate --params flu-run/mle.json --design weeks.csv`,
		Args: requireArguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return c.printResponse(c.Simulate(cmd.Context(), request)) },
	}
	addFlag(cmd, "Flags", "length", schema.NewInteger(&request.Length, 1, table.MaxRows), "steps in each sequence")
	addFlag(cmd, "Flags", "sequences", schema.NewInteger(&request.SequenceCount, 1, table.MaxSequences), "sequences (default 1)")
	addFlag(cmd, "Flags", "design", schema.NewString(&request.DesignPath, "FILE"), "a row for each step, with covariates, exposure and trials")
	c.addSharedFlags(cmd, "Data", "!column", "File", "params", "seed")
	return cmd
}
