package main

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/bench/internal/study"
)

// Each state has about four departures, to which a flat Dirichlet adds four and the default prior adds 0.75.
func TestFlatPriorShortensDwellTimes(t *testing.T) {
	computeRatio := func(priors ...string) float64 {
		result, err := scenarios[1].runTrial(t.Context(), priors, rand.New(rand.NewPCG(1, 2)))
		require.NoError(t, err)
		assert.Equal(t, 1.0, result.ok)
		return study.ComputeMedian(result.ratios)
	}
	assert.Less(t, computeRatio("A ~ dirichlet(1)"), 0.75*computeRatio())
}
