package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/model"
)

func (c *cli) newSelectCommand() *cobra.Command {
	stateCounts := []int{1, 2, 3, 4, 5}
	cmd := &cobra.Command{
		Use:   "select DATA",
		Short: "Compare numbers of states",
		Example: `  hmmc select earthquakes.csv --states 1-5
  hmmc select cases.csv --column cases --family negbinomial --states 2,3 --json`,
		Args: requireArguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.printResponse(c.Select(cmd.Context(), args[0], stateCounts))
		},
	}
	addFlag(cmd, "Model", "states", schema.NewValue(&stateCounts, "RANGE", parseStateCounts), "the numbers of states, such as 2-4 or 1,3 (default 1-5)")
	c.addSharedFlags(cmd, "Data", "File", "Model", "Sampler", "json")
	return cmd
}

// parseStateCounts parses numbers and ranges, such as "1-3,5".
func parseStateCounts(text string) (stateCounts []int, err error) {
	for item := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(item, "-")
		if !isRange {
			last = first
		}
		minCount, _ := strconv.Atoi(strings.TrimSpace(first))
		maxCount, _ := strconv.Atoi(strings.TrimSpace(last))
		if minCount < 1 || maxCount < minCount || maxCount > model.MaxStates {
			return nil, fmt.Errorf("use ascending numbers from 1 to %d, such as 1-5 or 2,4", model.MaxStates)
		}
		for k := minCount; k <= maxCount; k++ {
			stateCounts = append(stateCounts, k)
		}
	}
	return stateCounts, nil
}
