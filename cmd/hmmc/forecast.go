package main

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/internal/app"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/schema"
)

func (c *cli) newForecastCommand() *cobra.Command {
	var request app.ForecastRequest
	cmd := &cobra.Command{
		Use:   "forecast (RUN [DATA] | DATA --params PARAMS) --horizon H",
		Short: "Predict future steps, as CSV",
		Example: `  hmmc forecast earthquakes-run --horizon 4
  hmmc forecast flu-run --horizon 4 --quantiles hub --exceed 5000
  hmmc forecast bikes-run --future tomorrow.csv
  hmmc forecast counts.csv --params params.json --horizon 10 --level 0.8`,
		Args: requireArguments(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.printResponse(c.ForecastRuns(cmd.Context(), args, request))
		},
	}
	addFlag(cmd, "Flags", "horizon", schema.NewInteger(&request.Horizon.Steps, 1, analysis.MaxHorizon), "steps past the end of each sequence (default: all of --future)")
	addFlag(cmd, "Flags", "quantiles", schema.NewValue(&request.Horizon.Quantiles, "P,...|hub", parseQuantiles), "a row for each of these quantiles; hub is the forecast hubs' 23")
	addFlag(cmd, "Flags", "exceed", schema.NewValue(&request.Horizon.Exceed, "VALUE", parseThreshold), "add p_exceed, the probability of a value above VALUE")
	addFlag(cmd, "Flags", "paths", schema.NewInteger(&request.PathCount, 1, analysis.MaxForecastPathValues), "simulate N joint paths of states and values")
	addFlag(cmd, "Flags", "future", schema.NewString(&request.FuturePath, "FILE"), "a row for each of them, with covariates, exposure and trials")
	c.addSharedFlags(cmd, "history", "Data", "File", "params", "threads", "level", "json")
	return cmd
}

// parseQuantiles returns the distinct probabilities of a list, in ascending order.
func parseQuantiles(text string) (probabilities []float64, err error) {
	if text == "hub" {
		return analysis.ListHubQuantiles(), nil
	}
	for item := range strings.SplitSeq(text, ",") {
		p, err := strconv.ParseFloat(strings.TrimSpace(item), 64)
		if err != nil || !(p > 0 && p < 1) {
			return nil, errors.New("use hub, or probabilities between 0 and 1, such as 0.1,0.5,0.9")
		}
		probabilities = append(probabilities, p)
	}
	slices.Sort(probabilities)
	return slices.Compact(probabilities), nil
}

func parseThreshold(text string) (*float64, error) {
	threshold, err := strconv.ParseFloat(text, 64)
	if err != nil || !numeric.IsFinite(threshold) {
		return nil, errors.New("use a finite number")
	}
	return &threshold, nil
}
