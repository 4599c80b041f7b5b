package analysis_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

func getDisagreeingNames(c *analysis.Comparison, cause analysis.Cause) []string {
	for _, d := range c.Disagreements {
		if d.Cause == cause {
			return d.Parameters
		}
	}
	return nil
}

func runCompare(t *testing.T, data model.Data, spec model.Spec, replicates int) *analysis.Comparison {
	t.Helper()
	r, err := fit.Run(t.Context(), data, spec, fit.Options{Seed: 1})
	require.NoError(t, err)
	c, err := analysis.Compare(t.Context(), r, analysis.IntervalOptions{Bootstrap: replicates})
	require.NoError(t, err)
	return c
}

func TestAllFourIntervalsAgreeOnALongSeries(t *testing.T) {
	testkit.Long(t)
	data := testkit.Simulate(t, `{"family": "poisson", "pi": "stationary", "A": [[0.9, 0.1], [0.2, 0.8]], "lambda": [1, 6]}`, testkit.Steps(10_000), 1)
	c := runCompare(t, data, newPoissonSpec(2, ""), 1000)
	for i, p := range c.Parameters {
		if p.Component != model.InitialComponent {
			for _, other := range []analysis.Interval{p.Wald, p.Bootstrap, c.Posterior[i]} {
				assertEndpoints(t, p.Profile.Lower, p.Profile.Upper, other, 0.1, p.Name)
			}
		}
	}
	assert.Empty(t, c.Disagreements)
}

func TestCompareClassifiesDisagreements(t *testing.T) {
	testkit.Long(t)
	strongPrior := newPoissonSpec(2, "")
	strongPrior.Priors = []string{"lambda ~ gamma(100, 100)"}
	for _, test := range []struct {
		cause analysis.Cause
		name  string
		data  model.Data
		spec  model.Spec
	}{
		{analysis.CauseUndetermined, "A[2,1]", model.Series([]int{2, 3, 2, 3, 2, 3, 2, 90}), newPoissonSpec(2, "")},
		{analysis.CauseOptimum, "lambda[2]", readCounts(t, "two-modes"), newPoissonSpec(2, "")},
		{analysis.CausePrior, "lambda[2]", readCounts(t, "two-regimes"), strongPrior},
		{analysis.CauseSkew, "A[2,1]", readCounts(t, "rare-burst"), newPoissonSpec(2, "")},
		{analysis.CauseResampling, "lambda[2]", readCounts(t, "one-change"), newPoissonSpec(2, "")},
	} {
		c := runCompare(t, test.data, test.spec, 199)
		assert.Contains(t, getDisagreeingNames(c, test.cause), test.name, "%v: %v", test.cause, c.Disagreements)
	}
}

func TestCompareIgnoresUnconvergedPosterior(t *testing.T) {
	r, err := fit.Run(t.Context(), readCounts(t, "earthquakes"), newPoissonSpec(1, ""), fit.Options{Seed: 1, Chains: 1, Draws: 1})
	require.NoError(t, err)
	c, err := analysis.Compare(t.Context(), r, analysis.IntervalOptions{})
	require.NoError(t, err)
	assert.Empty(t, c.Disagreements)
}

func TestOnlyInfluentialPriorIsFlagged(t *testing.T) {
	testkit.Long(t)
	earthquakes, regimes := readCounts(t, "earthquakes"), readCounts(t, "two-regimes")
	isSensitive := func(data model.Data, states int, seed uint64, priors ...string) bool {
		r, err := fit.Run(t.Context(), data, model.Spec{States: states, Family: "poisson", Priors: priors}, fit.Options{Seed: seed})
		require.NoError(t, err)
		return r.Has(fit.PriorSensitive)
	}
	for states := 1; states <= 3; states++ {
		assert.True(t, isSensitive(earthquakes, states, 1, "lambda ~ gamma(100, 100)"), "%d states", states)
	}
	for seed := range uint64(20) {
		assert.False(t, isSensitive(regimes, 2, seed+1), "two regimes, seed %d", seed+1)
		assert.False(t, isSensitive(earthquakes, 3, seed+1), "earthquakes, seed %d", seed+1)
	}
}

func ExampleIntervals() {
	ctx, counts := context.Background(), []int{1, 0, 2, 1, 1, 0, 2, 1, 19, 22, 18, 21, 20, 20}
	maximum, err := fit.Maximise(ctx, model.Series(counts), model.Spec{States: 2, Family: "poisson"}, fit.Options{Seed: 1})
	if err != nil {
		panic(err)
	}
	intervals, err := analysis.Intervals(ctx, maximum, analysis.IntervalOptions{})
	if err != nil {
		panic(err)
	}
	rate, returnProbability := intervals.Parameter("lambda[2]"), intervals.Parameter("A[2,1]")
	fmt.Printf("rate %.1f: Wald %.1f to %.1f, profile %.1f to %.1f\n", rate.MLE, rate.Wald.Lower, rate.Wald.Upper, rate.Profile.Lower, rate.Profile.Upper)
	fmt.Printf("return: on the boundary %v, profile %.2f to %.2f\n", returnProbability.Boundary, returnProbability.Profile.Lower, returnProbability.Profile.Upper)
	// Output:
	// rate 20.0: Wald 16.4 to 23.6, profile 16.6 to 23.8
	// return: on the boundary true, profile 0.00 to 0.32
}
