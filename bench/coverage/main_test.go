package main

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/analysis"
)

func TestMissingIntervalDoesNotCover(t *testing.T) {
	intervals := []analysis.Interval{{Lower: 0, Upper: 2}, {Lower: 1, Upper: 4}, {Lower: 2, Upper: 9}, {Lower: math.NaN(), Upper: math.NaN()}}
	assert.Equal(t, "50.0 ± 25.0 (3), 1 none", formatCoverage(intervals, 1))
}

// At T = 2,000 every interval is close to the asymptotic one, of width 2 z sqrt(variance/n) for the n
// steps in the state. Uncertainty about the states widens it by up to about 20%.
func TestStudyReportsNominalCoverageAndAsymptoticWidths(t *testing.T) {
	var table strings.Builder
	require.NoError(t, run(t.Context(), strings.Fields("-sets 12 -bootstrap 79 -only 2,000"), &table))
	t.Log(table.String())
	const n1, n2 = 2000 * 2 / 3.0, 2000 / 3.0
	for name, variance := range map[string]float64{"lambda[1]": 1 / n1, "lambda[2]": 6 / n2, "A[1,2]": 0.1 * 0.9 / n1, "A[2,1]": 0.2 * 0.8 / n2} {
		_, row, _ := strings.Cut(table.String(), "`"+name+"` |")
		for _, cell := range strings.Split(row, "|")[:4] {
			var coverage, standardError, width float64
			_, err := fmt.Sscanf(cell, " %f ± %f (%f)", &coverage, &standardError, &width)
			require.NoError(t, err, name)
			assert.GreaterOrEqual(t, coverage, 75.0, name) // fewer than 9 of 12 has probability 0.002
			assert.InDelta(t, math.Sqrt(coverage*(100-coverage)/12), standardError, 0.1, name)
			assert.InDelta(t, 1.15, width/(2*1.96*math.Sqrt(variance)), 0.2, name)
		}
	}
	assert.Contains(t, table.String(), "0 fits failed their checks and are kept; 0 refits failed.")
}
