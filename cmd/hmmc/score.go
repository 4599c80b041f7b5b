package main

import (
	"github.com/spf13/cobra"
)

func (c *cli) newScoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "score DATA --params PARAMS",
		Short: "Print the log-likelihood of given parameters, with all constants",
		Example: `  hmmc score counts.csv --params params.json
  hmmc score this-year.csv --params last-year-run/mle.json --json`,
		Args: requireArguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return c.printResponse(c.Score(cmd.Context(), args[0])) },
	}
	c.addSharedFlags(cmd, "Data", "File", "params", "engine", "json")
	return cmd
}
