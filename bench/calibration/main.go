// Calibration checks the default fit by simulation-based calibration (Talts et
// al. 2018). It draws parameters from a prior, simulates data, and fits under the
// same prior. If the fit is correct, the rank of each true value among the draws is uniform.
//
//	go run ./bench/calibration
//	go run ./bench/calibration -without-jacobian -only 2-uniform -sets 200 -steps 3 -draws 100
//
// The second command is a negative control: it reweights the draws to the posterior that
// lacks the Jacobian of the ordering, and must fail. The exit status is 1 if the study fails.
package main

import (
	"context"
	"errors"
	"flag"
	"io"

	"github.com/hmmc-dev/hmmc/bench/internal/study"
)

func main() { study.Main("calibration", run) }

func run(ctx context.Context, arguments []string, w io.Writer) error {
	var c config
	flags := flag.NewFlagSet("calibration", flag.ExitOnError)
	flags.IntVar(&c.stepCount, "steps", 50, "length of a data set")
	flags.IntVar(&c.drawCount, "draws", 0, "draws per chain, instead of the default fit's")
	flags.BoolVar(&c.omitJacobian, "without-jacobian", false, "negative control: reweight the draws to omit the ordering's Jacobian")
	selected, err := study.ParseFlags(flags, arguments, &c.Options, scenarios)
	if err != nil {
		return err
	}
	if c.SetCount < 20 || c.stepCount < 2 {
		return errors.New("use at least -sets 20 and -steps 2")
	}
	return c.runScenarios(ctx, w, selected)
}
