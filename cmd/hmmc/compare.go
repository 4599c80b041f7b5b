package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/internal/schema"
)

func (c *cli) newCompareCommand() *cobra.Command {
	var options analysis.IntervalOptions
	cmd := &cobra.Command{
		Use:   "compare RUN",
		Short: "Compare the MLE's intervals with the posterior's",
		Example: `  hmmc compare earthquakes-run
  hmmc compare earthquakes-run --bootstrap 1000`,
		Args: requireArguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.printResponse(c.Compare(cmd.Context(), args[0], options))
		},
	}
	addIntervalFlags(cmd, &options)
	c.addSharedFlags(cmd, "seed", "threads", "level", "json")
	return cmd
}

// addIntervalFlags adds the flags of the maximum-likelihood intervals.
func addIntervalFlags(cmd *cobra.Command, options *analysis.IntervalOptions) {
	addFlag(cmd, "Flags", "bootstrap", schema.NewInteger(&options.Bootstrap, 0, analysis.MaxBootstrap), "refit N simulated data sets, such as 1000")
	addFlag(cmd, "Flags", "profile", schema.NewValue(&options.Effort, "auto|all|none", parseEffort), "auto (default) stops after some seconds of profiles")
}

func parseEffort(text string) (effort analysis.Effort, err error) {
	effort, ok := map[string]analysis.Effort{"auto": analysis.DefaultEffort, "all": analysis.FullEffort, "none": analysis.WaldEffort}[text]
	if !ok {
		err = errors.New("use auto, all or none")
	}
	return effort, err
}
