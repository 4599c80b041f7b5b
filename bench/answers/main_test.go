package main

import (
	"context"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hmmc-dev/hmmc/model"
)

func TestSmallStudiesPass(t *testing.T) {
	assert.NoError(t, runCalibration(t.Context(), t.Output(), 80, 50))
	var output strings.Builder
	assert.NoError(t, run(t.Context(), strings.Fields("-sets 2 select"), &output))
	assert.NoError(t, run(t.Context(), strings.Fields("-sets 3 alarms"), &output))
	assert.Contains(t, output.String(), "rates [2 8 20], T = 200: another recommendation in 0 of 2\n")
	assert.Contains(t, output.String(), "rates [1 6], T = 20000: poor_fit in 0 of 3\n")
}

func TestErrorRateFailsWithTooFewStates(t *testing.T) {
	fitOneState := func(ctx context.Context, data model.Data, _ int, seed uint64) (bool, error) {
		return hasPoorFit(ctx, data, 1, seed)
	}
	assert.ErrorContains(t, measureErrorRates(t.Context(), io.Discard, 2, 200, "poor_fit", fitOneState), "exceeds 5%")
}

func TestCalibrationRejectsBiasedResults(t *testing.T) {
	rng, trials := rand.New(rand.NewPCG(1, 2)), make([]calibrationTrial, 200)
	for i := range trials {
		trials[i].pit = [horizon]float64{rng.Float64(), rng.Float64(), rng.Float64(), rng.Float64() / 2}
		trials[i].reliability[7] = bin{stepCount: 10, predicted: 7.5, observed: 5}
	}
	assert.EqualError(t, checkCalibration(io.Discard, trials), "forecasts 4 steps ahead are not calibrated\nstate probabilities from 0.7 are not calibrated")
}
