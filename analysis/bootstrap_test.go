package analysis_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

func TestBootstrapOfOneRateIsExact(t *testing.T) {
	// The mean of the five observed steps is gamma distributed. The missing ones must stay missing.
	nan := math.NaN()
	_, c := runIntervals(t, model.Series([]float64{1, nan, 2, 3, nan, nan, 0.5, 3.5}), model.Spec{States: 1, Family: "exponential"}, analysis.IntervalOptions{Bootstrap: 3999})
	mean, actual := distuv.Gamma{Alpha: 5, Beta: 2.5}, c.Parameter("rate[1]").Bootstrap
	monteCarlo := math.Sqrt(0.025 * 0.975 / 4000)
	assert.InDelta(t, 0.975, mean.CDF(1/actual.Lower), 3.5*monteCarlo)
	assert.InDelta(t, 0.025, mean.CDF(1/actual.Upper), 3.5*monteCarlo)
}

func TestBootstrapPreservesUnorderedLabels(t *testing.T) {
	// Both states have the same mean symbol, so sorting by it would mix them.
	params := `{"family": "categorical", "pi": [0.5, 0.5], "A": [[0.95, 0.05], [0.1, 0.9]], "B": [[0.45, 0.1, 0.45], [0.05, 0.9, 0.05]], "symbols": ["a", "b", "c"]}`
	_, c := runIntervals(t, testkit.Simulate(t, params, testkit.Steps(1000), 1), model.Spec{States: 2}, analysis.IntervalOptions{Bootstrap: 199})
	for _, name := range []string{"B[1,2]", "B[2,2]"} {
		p := c.Parameter(name)
		assertEndpoints(t, p.Profile.Lower, p.Profile.Upper, p.Bootstrap, 0.3, name)
	}
}

func TestBootstrapCountsFailedRefits(t *testing.T) {
	// A state of four steps often gets one or two in a simulation, and collapses onto them.
	y := []float64{0.1, -0.4, 1.2, 0.3, -1.1, 0.8, 20.5, 22, 18.7, 19.6, -0.2, 0.5, -0.9, 1.6, 0, -0.6}
	_, c := runIntervals(t, model.Series(y), model.Spec{States: 2, Family: "normal"}, analysis.IntervalOptions{Bootstrap: 200})
	assert.Equal(t, 200, c.Replicates)
	assert.True(t, c.Failed > 10 && c.Failed < 150, c.Failed)
	assert.Contains(t, message.Join(c.Notes, " ").String(), "of 200 bootstrap refits failed")
	assert.Greater(t, c.Parameter("sigma[2]").Bootstrap.Lower, 0.01)
}

func BenchmarkIntervals(b *testing.B) {
	long := testkit.Simulate(b, `{"family": "poisson", "pi": "stationary", "A": [[0.9, 0.05, 0.05], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]], "lambda": [1, 6, 15]}`, testkit.Steps(100_000), 1)
	for _, c := range []struct {
		name    string
		data    model.Data
		options analysis.IntervalOptions
	}{
		{"earthquakes", readCounts(b, "earthquakes"), analysis.IntervalOptions{}},
		{"earthquakes-bootstrap", readCounts(b, "earthquakes"), analysis.IntervalOptions{Bootstrap: 1000}},
		{"long-quick", long, analysis.IntervalOptions{Effort: analysis.QuickEffort}},
	} {
		b.Run(c.name, func(b *testing.B) {
			x, _ := runIntervals(b, c.data, newPoissonSpec(3, model.Stationary), analysis.IntervalOptions{Effort: analysis.WaldEffort})
			for b.Loop() {
				if _, err := analysis.Intervals(b.Context(), x, c.options); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
