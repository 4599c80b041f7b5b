package main

import (
	"github.com/spf13/cobra"
)

func (c *cli) newReportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "report RUN",
		Short:   "Write a run's report.html again",
		Example: `  hmmc report earthquakes-run --level 0.9`,
		Args:    requireArguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.printResponse(c.Report(cmd.Context(), args[0]))
		},
	}
	c.addSharedFlags(cmd, "threads", "level")
	return cmd
}
