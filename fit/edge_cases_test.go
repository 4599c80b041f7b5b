package fit_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

var (
	twoPoisson = model.Spec{States: 2, Family: "poisson"}
	seedOne    = fit.Options{Seed: 1}
)

func simulateSeries(t *testing.T, params string, steps int) model.Data {
	return testkit.Simulate(t, params, testkit.Steps(steps), 1)
}

func formatTwoRateParams(rates string) string {
	return `{"pi": [0.5, 0.5], "A": [[0.9, 0.1], [0.2, 0.8]], "lambda": ` + rates + `}`
}

func requireNoNaN(t *testing.T, r *fit.Result) {
	for _, e := range r.Parameters {
		if !e.Derived {
			require.False(t, math.IsNaN(e.MLE+e.Mean+e.Lower+e.Upper), e.Name)
		}
	}
}

func findViterbiPath(x *fit.Maximum) []uint8 {
	path := make([]uint8, x.Model.Data().StepCount())
	copy(path, x.Model.NewInstance(x.ParameterValues).FindViterbiPath())
	return path
}

func TestAStateSeenOnlyAtTheLastStep(t *testing.T) {
	r := runFit(t, model.Series([]int{2, 3, 2, 3, 2, 3, 2, 90}), twoPoisson, seedOne)
	requireNoNaN(t, r)
	assert.InDelta(t, 90, r.Parameter("lambda[2]").MLE, 1e-3)
	assert.InDelta(t, 1, r.Parameter("A[2,1]").MLE+r.Parameter("A[2,2]").MLE, 1e-12)
	assert.InDelta(t, 0.5, r.Parameter("A[2,1]").Mean, 4.5*r.Parameter("A[2,1]").MCSE)
}

func TestZeroRates(t *testing.T) {
	eights := simulateSeries(t, `{"pi": [1], "A": [[1]], "lambda": [8]}`, 50).Columns[0].Values
	for _, counts := range [][]float64{make([]float64, 100), append(make([]float64, 50), eights...)} {
		r := runFit(t, model.Series(counts), twoPoisson, seedOne)
		requireNoNaN(t, r)
		assert.Zero(t, r.Parameter("lambda[1]").MLE)
		assert.True(t, r.Parameter("lambda[1]").Boundary)
	}
}

func TestLargeRates(t *testing.T) {
	r := runFit(t, simulateSeries(t, formatTwoRateParams("[100000, 120000]"), 200), model.Spec{States: 2}, seedOne)
	assert.InDelta(t, 100_000, r.Parameter("lambda[1]").Mean, 150)
	assert.InDelta(t, 120_000, r.Parameter("lambda[2]").Mean, 200)
	assert.Empty(t, r.Findings)
}

func TestMissingValuesAndShortSequences(t *testing.T) {
	y, missing := slices.Repeat([]float64{1, 0, 2, 1, 9, 12, 7, 10, 1, 1}, 6), []float64{math.NaN(), math.NaN()}
	for _, data := range []model.Data{model.Series(slices.Concat(missing, y, missing), missing), model.Series(y[:1], y[1:4], y[4:24])} {
		r := runFit(t, data, twoPoisson, seedOne)
		requireNoNaN(t, r)
		assert.True(t, r.OK(), r.Findings)
	}
	r := runFit(t, model.Series(slices.Collect(slices.Chunk(y, 1))...), twoPoisson, seedOne)
	transition := r.Parameter("A[1,2]") // no transition is observed, so this is its flat prior
	assert.InDelta(t, 0.5, transition.Mean, 4.5*transition.MCSE)
	assert.InDelta(t, math.Sqrt(1.0/12), transition.SD, 0.015)

	_, err := fit.Run(t.Context(), model.Series(missing), twoPoisson, seedOne)
	assert.ErrorContains(t, err, "no observation")
}

func TestDefaultPriorDoesNotShrinkRareState(t *testing.T) {
	r := runFit(t, testkit.Read(t, testkit.Path("rare-burst.csv")), twoPoisson, seedOne)
	assert.InEpsilon(t, 60.8, r.Parameter("lambda[2]").Mean, 0.05)
	assert.Empty(t, r.Findings)
}

func TestForwardStatesAreNotReordered(t *testing.T) {
	data := testkit.Simulate(t, `{"pi": [1, 0, 0, 0], "lambda": [9, 2, 14, 5],
		"A": [[0.97, 0.03, 0, 0], [0, 0.97, 0.03, 0], [0, 0, 0.97, 0.03], [0, 0, 0, 1]]}`, model.Data{Ends: []int{200, 400, 600, 800}}, 1)
	r := runFit(t, data, model.Spec{States: 4, Transitions: model.Forward}, seedOne)
	assert.Empty(t, r.Model.Order())
	for name, expected := range map[string]float64{"lambda[1]": 9, "lambda[2]": 2, "lambda[3]": 14, "lambda[4]": 5} {
		assert.InDelta(t, expected, r.Parameter(name).Mean, 4*r.Parameter(name).SD, name)
	}
	assert.Empty(t, r.Findings)
}

func TestStatesAreOrderedBySeparatingParameter(t *testing.T) {
	testkit.Long(t)
	for expected, emissions := range map[string]string{
		"lambda_b": `"columns": {"a": {"lambda": [5, 5]}, "b": {"lambda": [2, 20]}}`,
		"":         `"family": "vonmises", "mu": [0, 2], "kappa": [6, 6]`,
		"sigma":    `"family": "normal", "mu": [0, 0], "sigma": [1, 5]`,
		"mu":       `"family": "normal", "mu": [0, 5], "sigma": [2, 0.2]`,
	} {
		params := `{"pi": [0.5, 0.5], "A": [[0.95, 0.05], [0.1, 0.9]], ` + emissions + `}`
		data := simulateSeries(t, params, 400)
		m, _ := testkit.Load(t, params, data)
		r := runFit(t, data, m.Spec(), seedOne)
		assert.Equal(t, expected, r.Model.Order())
		assert.Empty(t, r.Findings)
	}
}

func TestACollapsedVarianceIsNoEstimate(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	y := slices.Repeat([]float64{5}, 30)
	for range 70 {
		y = append(y, 5+2*rng.NormFloat64())
	}
	rng.Shuffle(len(y), func(i, j int) { y[i], y[j] = y[j], y[i] })
	r := runFit(t, model.Series(y), model.Spec{States: 2, Family: "normal"}, seedOne)
	assert.False(t, min(r.Parameter("sigma[1]").MLE, r.Parameter("sigma[2]").MLE) < 0.05)
	assert.Contains(t, r.Notes[len(r.Notes)-1].String(), "collapsed onto tied values")
}

func TestLabelsDoNotDependOnTheSeed(t *testing.T) {
	testkit.Long(t)
	for _, family := range []string{"poisson", "categorical", "vonmises"} {
		data, spec := simulateSeries(t, testkit.FamilyParams(family, ""), 200), model.Spec{States: 2, Family: family}
		first := findMaximum(t, data, spec, 1)
		for seed := range uint64(19) {
			other := findMaximum(t, data, spec, seed+2)
			assert.InDeltaSlice(t, first.ParameterValues, other.ParameterValues, 1e-2, family)
			assert.Equal(t, findViterbiPath(first), findViterbiPath(other), family)
		}
	}
}

func TestFitIsAffineEquivariant(t *testing.T) {
	y, spec := simulateSeries(t, testkit.FamilyParams("normal", ""), 300).Columns[0].Values, model.Spec{States: 2, Family: "normal"}
	baseline := runFit(t, model.Series(y), spec, seedOne)
	for _, affine := range [][2]float64{{1e6, 0}, {1, 1e6}, {1e-9, 0}} {
		transformed := slices.Clone(y)
		for i := range transformed {
			transformed[i] = affine[0]*y[i] + affine[1]
		}
		r := runFit(t, model.Series(transformed), spec, seedOne)
		assert.Equal(t, findViterbiPath(baseline.Maximum), findViterbiPath(r.Maximum))
		assert.InDelta(t, baseline.Parameter("mu[2]").Mean, (r.Parameter("mu[2]").Mean-affine[1])/affine[0], 6*baseline.Parameter("mu[2]").MCSE)
		assert.Empty(t, r.Findings)
	}
}

func TestDrawsDependOnTheSeedAlone(t *testing.T) {
	data := simulateSeries(t, formatTwoRateParams("[1, 6]"), 4000)
	one := runFit(t, data, model.Spec{States: 2}, fit.Options{Threads: 1, Draws: 150})
	require.NotZero(t, one.Options.Seed)
	eight := runFit(t, data, model.Spec{States: 2}, fit.Options{Threads: 8, Draws: 150, Seed: one.Options.Seed})
	assert.Equal(t, one.Draws, eight.Draws)
	assert.Equal(t, one.Current, eight.Current)
	assert.Equal(t, one.Findings, eight.Findings)
}

func TestAuxiliaryDrawsDependOnTheSeedAlone(t *testing.T) {
	data, spec := testkit.Read(t, testkit.Path("two-regimes.csv")), model.Spec{States: 3, Family: "poisson"}
	one := runFit(t, data, spec, fit.Options{Seed: 1, Threads: 1, Draws: 150})
	require.True(t, one.Has(fit.SurplusState))
	assert.Equal(t, one.Draws, runFit(t, data, spec, fit.Options{Seed: 1, Threads: 8, Draws: 150}).Draws)
}

func TestAnInterruptionKeepsEqualChains(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r, err := fit.Run(ctx, readSeries(t, "quakes"), twoPoisson, fit.Options{Seed: 1, Threads: 1, Progress: func(p fit.Progress) {
		if p.Stage == "sampling" && p.Done > p.Total/2 {
			cancel()
		}
	}})
	require.ErrorIs(t, err, context.Canceled)
	assert.True(t, r.Interrupted && !r.OK())
	for _, chain := range r.Chains {
		assert.Len(t, chain.Draws, len(r.Chains[0].Draws))
	}
	assert.InDelta(t, 400, len(r.Chains[0].Draws), 150)
}

func TestFitOverMemoryLimitIsRejected(t *testing.T) {
	_, err := fit.Run(t.Context(), readSeries(t, "quakes"), model.Spec{States: hmm.MaxStates}, fit.Options{Draws: fit.MaxDraws, MemoryLimit: 2 << 30})
	assert.ErrorContains(t, err, "GiB of memory")
}

func TestModelWithoutFreeParametersIsRejected(t *testing.T) {
	_, err := fit.Run(t.Context(), readSeries(t, "quakes"), model.Spec{States: 1, Family: "poisson", Fix: []string{"lambda = 19"}}, seedOne)
	assert.ErrorContains(t, err, "nothing to sample")
}

func TestSampleFromInitialisation(t *testing.T) {
	maximum := findMaximum(t, readSeries(t, "quakes"), twoPoisson, 1)
	expected, err := fit.Sample(t.Context(), maximum)
	require.NoError(t, err)
	actual, err := fit.SampleFrom(t.Context(), maximum, fit.Initialisation{Points: expected.ThinDraws(3)})
	require.NoError(t, err)
	assert.True(t, actual.OK(), actual.Findings)
	assert.InDeltaSlice(t, expected.PosteriorMode(), actual.PosteriorMode(), 0.05)

	for _, points := range [][][]float64{nil, {{1, 2}}} {
		_, err = fit.SampleFrom(t.Context(), maximum, fit.Initialisation{Points: points})
		assert.ErrorContains(t, err, "one or more points")
	}
}
