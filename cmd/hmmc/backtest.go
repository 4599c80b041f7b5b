package main

import (
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/internal/app"
	"github.com/hmmc-dev/hmmc/internal/schema"
)

func (c *cli) newBacktestCommand() *cobra.Command {
	var request app.BacktestRequest
	cmd := &cobra.Command{
		Use:   "backtest DATA --from TIME --horizon H",
		Short: "Score past forecasts against their outcomes and two baselines",
		Example: `  hmmc backtest flu.csv --from 2018-09-02 --horizon 4
  hmmc backtest regions.csv --by region --from 2025-11-15 --horizon 4 \
      --forecasts quantiles.csv`,
		Args: requireArguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Command = formatCommandLine(os.Args[1:])
			return c.printResponse(c.Backtest(cmd.Context(), args[0], request))
		},
	}
	addFlag(cmd, "Flags", "from", schema.NewString(&request.From, "TIME"), "the first origin, as in the data or in ISO 8601")
	addFlag(cmd, "Flags", "to", schema.NewString(&request.To, "TIME"), "the last origin (default: the last time but one)")
	addFlag(cmd, "Flags", "horizon", schema.NewInteger(&request.StepCount, 1, analysis.MaxHorizon), "steps ahead of each origin")
	addFlag(cmd, "Flags", "refit", schema.NewInteger(&request.Refit, 1, math.MaxInt32), "choose and fit the model at every Nth origin (default: about five times in all)")
	addFlag(cmd, "Groups", "by", schema.NewList(&request.By, "NAME,...", schema.SplitKey), "backtest each value of these columns separately")
	addFlag(cmd, "Groups", "shard", schema.NewValue(&request.Shard, "I/N", parseShard), "backtest part I of N of the groups")
	addFlag(cmd, "Output", "forecasts", schema.NewString(&request.ForecastsPath, "FILE"), "also write every forecast at the hubs' 23 quantiles, as CSV")
	addFlag(cmd, "Output", "out", schema.NewString(&request.OutputDirectory, "DIR"), "the directory of backtest.html (default: an unused name made from DATA's)")
	addBoolFlag(cmd, "Output", "force", &request.Force, "replace an earlier backtest.html in --out")
	addBoolFlag(cmd, "Output", "no-report", &request.NoReport, "do not write backtest.html")
	c.addSharedFlags(cmd, "Data", "File", "Model", "Sampler", "json")
	return cmd
}
