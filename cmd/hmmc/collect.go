package main

import (
	"github.com/spf13/cobra"
)

func (c *cli) newCollectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "collect DIR",
		Short: "Join the shards of a --by fit into groups.csv",
		Example: `  hmmc fit districts.csv --column cases --by district --shard 1/2 --out flu
  hmmc fit districts.csv --column cases --by district --shard 2/2 --out flu
  hmmc collect flu`,
		Args: requireArguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.printResponse(c.Collect(cmd.Context(), args[0]))
		},
	}
	c.addSharedFlags(cmd, "json")
	return cmd
}
