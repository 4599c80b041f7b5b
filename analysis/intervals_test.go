package analysis_test

import (
	"context"
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

// z95 is the normal quantile of a 95% interval.
const z95 = 1.959963985

func newPoissonSpec(states int, initial model.Initial) model.Spec {
	return model.Spec{States: states, Family: "poisson", Initial: initial}
}

func readCounts(t testing.TB, name string) model.Data {
	return testkit.Read(t, testkit.Path(name+".csv"), "count")
}

func runIntervals(t testing.TB, data model.Data, spec model.Spec, options analysis.IntervalOptions) (*fit.Maximum, *analysis.ConfidenceTable) {
	t.Helper()
	x, err := fit.Maximise(t.Context(), data, spec, fit.Options{Seed: 1})
	require.NoError(t, err)
	c, err := analysis.Intervals(t.Context(), x, options)
	require.NoError(t, err)
	return x, c
}

func assertEndpoints(t *testing.T, lower, upper float64, actual analysis.Interval, proportion float64, name string) {
	t.Helper()
	require.Positive(t, upper-lower, name) // InDelta accepts two NaNs as equal
	require.False(t, math.IsInf(upper-lower, 0), name)
	assert.InDeltaSlice(t, []float64{lower, upper}, []float64{actual.Lower, actual.Upper}, proportion*(upper-lower), name)
}

// The expected values are from Bacri et al. (2022).
func TestIntervalsMatchPublishedValues(t *testing.T) {
	for file, expected := range map[[2]string]map[string][4]float64{
		{"fetal_lamb", "count"}: {
			"lambda[1]": {0.1776, 0.3351, 0.1455, 0.3350}, "lambda[2]": {1.1130, 5.1165, 1.2653, 4.9478},
			"A[1,2]": {0, 0.0321, 0.00087, 0.0670}, "A[2,1]": {0, 0.6723, 0.0387, 0.6758},
		},
		{"tinnitus_arousal", "arousal"}: {"lambda[1]": {1.0924, 2.1805, 1.1475, 2.2317}, "lambda[2]": {4.9083, 6.1579, 4.9191, 6.1758}},
	} {
		data := testkit.Read(t, testkit.Shared(t, "data/"+file[0]+".csv"), file[1])
		_, c := runIntervals(t, data, newPoissonSpec(2, model.Stationary), analysis.IntervalOptions{})
		for name, endpoints := range expected {
			p := c.Parameter(name)
			assertEndpoints(t, endpoints[0], endpoints[1], p.Wald, 0.002, name)
			assertEndpoints(t, endpoints[2], endpoints[3], p.Profile, 0.002, name)
			assert.Equal(t, endpoints[0] == 0, p.Wald.LowerClamped, name)
		}
	}
}

func TestIntervalsOfOneStateHaveClosedForms(t *testing.T) {
	for _, level := range []struct{ level, z float64 }{{0.95, z95}, {0.5, 0.67448975}, {0.999, 3.29052673}} {
		for _, unit := range []float64{1e-6, 1, 1e9} {
			y := []float64{3 * unit, 5 * unit, 4 * unit, 9 * unit, 1 * unit, 2 * unit} // mean 4, variance 40/6
			x, err := fit.Maximise(t.Context(), model.Series(y), model.Spec{States: 1, Family: "normal"}, fit.Options{Seed: 1, Level: level.level})
			require.NoError(t, err)
			c, err := analysis.Intervals(t.Context(), x, analysis.IntervalOptions{})
			require.NoError(t, err)
			sigma := math.Sqrt(40.0/6) * unit
			wald, profile := level.z*sigma/math.Sqrt(6), sigma*math.Sqrt(math.Expm1(level.z*level.z/6))
			assertEndpoints(t, 4*unit-wald, 4*unit+wald, c.Parameter("mu[1]").Wald, 1e-4, "Wald")
			assertEndpoints(t, 4*unit-profile, 4*unit+profile, c.Parameter("mu[1]").Profile, 1e-3, "profile")
			assert.InEpsilon(t, sigma/math.Sqrt(12), c.Parameter("sigma[1]").StandardError, 1e-4)
			for _, name := range []string{"pi[1]", "A[1,1]", "stationary[1]", "dwell[1]"} {
				assert.True(t, c.Parameter(name).Fixed && !c.Parameter(name).Profile.Exists(), name)
			}
		}
	}
}

func TestIntervalsOfHugeCounts(t *testing.T) {
	data := testkit.Simulate(t, `{"family": "poisson", "pi": [0.5, 0.5], "A": [[0.9, 0.1], [0.2, 0.8]], "lambda": [1e9, 1.001e9]}`, testkit.Steps(300), 1)
	_, c := runIntervals(t, data, newPoissonSpec(2, ""), analysis.IntervalOptions{})
	low := float64(len(slices.DeleteFunc(slices.Clone(data.Columns[0].Values), func(y float64) bool { return y > 1.0005e9 })))
	for name, steps := range map[string]float64{"lambda[1]": low, "lambda[2]": 300 - low} {
		p := c.Parameter(name)
		assert.InEpsilon(t, math.Sqrt(p.MLE/steps), p.StandardError, 0.01, name)
		assertEndpoints(t, p.Wald.Lower, p.Wald.Upper, p.Profile, 0.01, name)
	}
}

func TestABoundaryHasAProfileAndNoWaldInterval(t *testing.T) {
	for _, test := range []struct {
		file, name string
		spec       model.Spec
	}{{"one-change", "A[2,1]", newPoissonSpec(2, "")}, {"earthquakes", "A[3,1]", newPoissonSpec(3, model.Stationary)}} {
		r, err := fit.Run(t.Context(), readCounts(t, test.file), test.spec, fit.Options{Seed: 1})
		require.NoError(t, err)
		c, err := analysis.Compare(t.Context(), r, analysis.IntervalOptions{Bootstrap: 100})
		require.NoError(t, err)
		p := c.Parameter(test.name)
		assert.True(t, p.Boundary && p.MLE == 0 && p.Profile.Lower == 0 && p.Profile.LowerClamped && p.Profile.Upper > 0.01, "%+v", p)
		assert.Greater(t, r.Parameter(test.name).Interval[0], 0.0)
		assert.Contains(t, getDisagreeingNames(c, analysis.CauseBoundary), test.name)
		for i, p := range c.Parameters {
			assert.Equal(t, !p.Boundary, p.Wald.Width() > 0, p.Name)
			assert.True(t, p.Profile.Contains(p.MLE) && p.Bootstrap.Exists() && c.Posterior[i].Width() > 0 && !p.Undetermined, "%+v", p)
		}
	}
}

func TestAbsorbingChainHasBinomialIntervals(t *testing.T) {
	_, c := runIntervals(t, readCounts(t, "one-change"), newPoissonSpec(2, ""), analysis.IntervalOptions{})
	// The states are well separated: one transition in 50 steps, then none in 49.
	assert.InEpsilon(t, math.Sqrt(0.02*0.98/50), c.Parameter("A[1,2]").StandardError, 1e-3)
	returnProbability := -math.Expm1(-z95 * z95 / 2 / 49)
	assertEndpoints(t, 0, returnProbability, c.Parameter("A[2,1]").Profile, 1e-3, "A[2,1]")
	assertEndpoints(t, 1-returnProbability, 1, c.Parameter("A[2,2]").Profile, 1e-3, "A[2,2]")
	dwell := c.Parameter("dwell[2]")
	assert.InEpsilon(t, 1/returnProbability, dwell.Profile.Lower, 1e-3)
	assert.True(t, dwell.Boundary && dwell.Profile.UpperClamped && math.IsInf(dwell.Profile.Upper, 1))
}

func TestARateOfZeroHasAProfile(t *testing.T) {
	_, c := runIntervals(t, model.Series(make([]int, 100)), newPoissonSpec(1, ""), analysis.IntervalOptions{})
	p := c.Parameter("lambda[1]")
	assert.True(t, p.Boundary && !p.Wald.Exists())
	assertEndpoints(t, 0, z95*z95/200, p.Profile, 1e-3, p.Name)
}

func TestStateWithNoObservedExitIsUndetermined(t *testing.T) {
	for seed := range uint64(10) {
		x, err := fit.Maximise(t.Context(), model.Series([]int{2, 3, 2, 3, 2, 3, 2, 90}), newPoissonSpec(2, ""), fit.Options{Seed: seed + 1})
		require.NoError(t, err)
		c, err := analysis.Intervals(t.Context(), x, analysis.IntervalOptions{Bootstrap: 40})
		require.NoError(t, err)
		var marked []string
		for _, p := range c.Parameters {
			if p.Undetermined {
				marked = append(marked, p.Name)
				assert.False(t, p.Boundary || p.Wald.Exists() || p.Bootstrap.Exists(), p.Name)
			}
		}
		assert.Equal(t, []string{"A[2,1]", "A[2,2]", "stationary[1]", "stationary[2]", "dwell[2]"}, marked)
		assert.Equal(t, analysis.Interval{Lower: 0, Upper: 1, LowerClamped: true, UpperClamped: true}, c.Parameter("A[2,1]").Profile)
		assert.InEpsilon(t, math.Sqrt(90), c.Parameter("lambda[2]").StandardError, 1e-4)
	}
}

func TestARidgeIsUndetermined(t *testing.T) {
	// A mixture of two coins, each tossed once, is one coin.
	var tosses [][]int
	for i := range 60 {
		tosses = append(tosses, []int{i % 3 % 2})
	}
	_, c := runIntervals(t, model.Series(tosses...), model.Spec{States: 2, Family: "binomial"}, analysis.IntervalOptions{})
	for _, p := range c.Parameters {
		assert.True(t, p.Undetermined, p.Name)
	}
	// State 1 can be empty, so p[1] has no positive lower endpoint.
	assert.Zero(t, c.Parameter("p[1]").Profile.Lower)
}

// assertProfilesByFixing fixes each parameter at its endpoints, refits the others, and expects a log-likelihood decrease of z^2/2.
func assertProfilesByFixing(t *testing.T, x *fit.Maximum, c *analysis.ConfidenceTable) {
	t.Helper()
	for i, p := range c.Parameters {
		if !p.IsSampled() || p.Component == model.InitialComponent || p.Shared {
			continue
		}
		require.True(t, p.Profile.Exists(), p.Name)
		for endpoint, clamped := range map[float64]bool{p.Profile.Lower: p.Profile.LowerClamped, p.Profile.Upper: p.Profile.UpperClamped} {
			if clamped {
				continue
			}
			spec, start := x.Model.Spec(), slices.Clone(x.ParameterValues)
			spec.Fix, start[i] = append(slices.Clone(spec.Fix), fmt.Sprintf("%s = %v", p.Name, endpoint)), endpoint
			m, err := model.New(x.Model.Data(), spec)
			require.NoError(t, err)
			assert.InDelta(t, z95*z95/2, x.LogLikelihood-fit.Refit(t.Context(), m, start).LogLikelihood, 0.01, "%s at %v", p.Name, endpoint)
		}
	}
}

func TestProfilesAgreeWithFixingTheValue(t *testing.T) {
	testkit.Long(t)
	for family := range testkit.Families {
		t.Run(family, func(t *testing.T) {
			design, spec := testkit.Design(600, 1), model.Spec{States: 2, Family: family, Columns: []model.Observed{{Name: "y"}}}
			if family == "binomial" || family == "betabinomial" {
				spec.Trials = "n"
				floats.Scale(10, design.Columns[1].Values)
			}
			data := testkit.Simulate(t, testkit.FamilyParams(family, ""), design, 2)
			x, c := runIntervals(t, data, spec, analysis.IntervalOptions{Bootstrap: 99})
			assertProfilesByFixing(t, x, c)
			assert.Zero(t, c.Failed)
			for _, p := range c.Parameters {
				if p.IsFamilyParameter() && !p.Profile.LowerClamped && p.Block != "nu" { // the likelihood of nu is far from quadratic
					assertEndpoints(t, p.Profile.Lower, p.Profile.Upper, p.Wald, 0.25, p.Name)
					assertEndpoints(t, p.Profile.Lower, p.Profile.Upper, p.Bootstrap, 0.45, p.Name)
				}
			}
		})
	}
	t.Run("covariates", func(t *testing.T) {
		design := testkit.Design(400, 1)
		data := testkit.Simulate(t, testkit.FamilyParams("normal", ""), design, 2)
		data.Columns, data.Ends = append(data.Columns[:1:1], design.Columns...), []int{100, 101, 400}
		data.Columns[0].Values[7] = math.NaN()
		x, c := runIntervals(t, data, model.Spec{States: 2, TransitionOn: []string{"x"}, EmissionOn: []string{"n"}, Share: []string{"sigma"}}, analysis.IntervalOptions{})
		assertProfilesByFixing(t, x, c)
		assert.Equal(t, c.Parameter("sigma[1]").Profile, c.Parameter("sigma[2]").Profile)
	})
	// A[3,1] is 0 at the maximum, and positive on some of the profiles.
	for _, initial := range []model.Initial{model.Stationary, model.Estimated} {
		t.Run("earthquakes "+string(initial), func(t *testing.T) {
			x, c := runIntervals(t, readCounts(t, "earthquakes"), newPoissonSpec(3, initial), analysis.IntervalOptions{})
			assertProfilesByFixing(t, x, c)
		})
	}
}

func TestProfilePreservesOrdering(t *testing.T) {
	// One state fits these nearly as well as two, so a path within the limit leads to the swapped labels.
	y := []int{4, 3, 5, 4, 2, 4, 3, 5, 4, 3, 7, 8, 6, 7, 5, 8, 6, 7, 6, 7}
	spec := newPoissonSpec(2, model.Uniform)
	spec.Fix = []string{"A = [[0.9, 0.1], [0.1, 0.9]]"}
	x, c := runIntervals(t, model.Series(y), spec, analysis.IntervalOptions{})
	// The oracle is a grid over the ordered pairs of rates.
	first, second := analysis.Interval{Lower: 99}, analysis.Interval{Lower: 99}
	for low := 1.0; low < 12; low += 0.02 {
		for high := low; high < 12; high += 0.02 {
			a, b := 0.5, 0.5
			for _, count := range y {
				density := func(rate float64) float64 {
					return math.Pow(rate, float64(count)) * math.Exp(-rate) / math.Gamma(float64(count+1))
				}
				a, b = (0.9*a+0.1*b)*density(low), (0.1*a+0.9*b)*density(high)
			}
			if x.LogLikelihood-math.Log(a+b) < z95*z95/2 {
				first.Lower, first.Upper, second.Lower, second.Upper = min(first.Lower, low), max(first.Upper, low), min(second.Lower, high), max(second.Upper, high)
			}
		}
	}
	require.Greater(t, first.Upper, second.Lower)
	assertEndpoints(t, first.Lower, first.Upper, c.Parameter("lambda[1]").Profile, 0.01, "lambda[1]")
	assertEndpoints(t, second.Lower, second.Upper, c.Parameter("lambda[2]").Profile, 0.01, "lambda[2]")
}

func TestIntervalsKeepTheLabelsOfAMaximumThatIsOutOfOrder(t *testing.T) {
	options := analysis.IntervalOptions{Bootstrap: 50}
	x, expected := runIntervals(t, readCounts(t, "earthquakes"), newPoissonSpec(3, model.Stationary), options)
	x, err := fit.NewMaximum(x.Model, x.Model.Permute(x.ParameterValues, []int{1, 2, 0}), x.Options)
	require.NoError(t, err)
	actual, err := analysis.Intervals(t.Context(), x, options)
	require.NoError(t, err)
	for name, originalName := range map[string]string{"lambda[1]": "lambda[2]", "lambda[3]": "lambda[1]", "A[2,3]": "A[3,1]", "dwell[2]": "dwell[3]"} {
		p, q := actual.Parameter(name), expected.Parameter(originalName)
		assert.Equal(t, q.Boundary, p.Boundary, name)
		assertEndpoints(t, q.Profile.Lower, q.Profile.Upper, p.Profile, 0.01, name)
		assertEndpoints(t, q.Bootstrap.Lower, q.Bootstrap.Upper, p.Bootstrap, 0.01, name)
	}
}

func TestIntervalsRespectFixedParameters(t *testing.T) {
	spec := newPoissonSpec(3, "")
	spec.Transitions = model.Forward
	_, c := runIntervals(t, model.Series([]int{9, 8, 10, 9, 2, 1, 2, 3, 2, 14, 15, 13, 14}), spec, analysis.IntervalOptions{Bootstrap: 40})
	for _, name := range []string{"pi[1]", "A[1,3]", "A[3,3]", "stationary[3]", "dwell[3]"} {
		p := c.Parameter(name)
		assert.True(t, p.Fixed && !p.Boundary && !p.Profile.Exists() && !p.Bootstrap.Exists(), name)
	}
	assert.True(t, c.Parameter("A[2,3]").Profile.Contains(0.2))

	spec = newPoissonSpec(3, model.Stationary)
	spec.Fix = []string{"A[1,3] = 0.3"}
	_, c = runIntervals(t, readCounts(t, "earthquakes"), spec, analysis.IntervalOptions{})
	for _, name := range []string{"A[1,1]", "A[1,2]"} {
		assert.LessOrEqual(t, c.Parameter(name).Profile.Upper, 0.7001, name)
	}
}

func TestEffortBoundsTheProfiles(t *testing.T) {
	testkit.Long(t)
	data := testkit.Simulate(t, testkit.FamilyParams("normal", ""), testkit.Steps(65_000), 1)
	x, all := runIntervals(t, data, model.Spec{States: 2}, analysis.IntervalOptions{})
	assert.Empty(t, all.Notes)
	quick, err := analysis.Intervals(t.Context(), x, analysis.IntervalOptions{Effort: analysis.QuickEffort})
	require.NoError(t, err)
	assert.Contains(t, message.Join(quick.Notes, " ").String(), "omitted")
	assert.Equal(t, all.Parameter("mu[1]").Profile, quick.Parameter("mu[1]").Profile)
	assert.False(t, quick.Parameter("pi[1]").Profile.Exists())
	wald, err := analysis.Intervals(t.Context(), x, analysis.IntervalOptions{Effort: analysis.WaldEffort})
	require.NoError(t, err)
	assert.Equal(t, all.Parameter("mu[1]").Wald, wald.Parameter("mu[1]").Wald)
	assert.False(t, wald.Parameter("mu[1]").Profile.Exists())
}

func TestIntervalsDependOnTheSeedAlone(t *testing.T) {
	x, _ := runIntervals(t, readCounts(t, "earthquakes"), newPoissonSpec(3, ""), analysis.IntervalOptions{Effort: analysis.WaldEffort})
	text := func(seed uint64, threads int) string {
		x.Options.Seed, x.Options.Threads = seed, threads
		c, err := analysis.Intervals(t.Context(), x, analysis.IntervalOptions{Bootstrap: 50})
		require.NoError(t, err)
		return fmt.Sprint(*c)
	}
	assert.Equal(t, text(1, 1), text(1, 5))
	assert.NotEqual(t, text(1, 1), text(2, 1))
}

func TestIntervalsErrorsAndCancellation(t *testing.T) {
	x, c := runIntervals(t, readCounts(t, "two-regimes"), newPoissonSpec(2, ""), analysis.IntervalOptions{Bootstrap: 10})
	assert.False(t, c.Parameter("lambda[1]").Bootstrap.Exists())
	assert.Contains(t, message.Join(c.Notes, " ").String(), "raise IntervalOptions.Bootstrap to 39")
	for _, replicates := range []int{-1, analysis.MaxBootstrap + 1} {
		_, err := analysis.Intervals(t.Context(), x, analysis.IntervalOptions{Bootstrap: replicates})
		assert.ErrorContains(t, err, "IntervalOptions.Bootstrap")
	}
	ctx, cancel := context.WithCancel(t.Context())
	x.Options.Progress = func(p fit.Progress) {
		if p.Stage == "bootstrap" && p.Done == 5 {
			cancel()
		}
	}
	_, err := analysis.Intervals(ctx, x, analysis.IntervalOptions{Bootstrap: analysis.MaxBootstrap})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestIntervalsOfAnySmallSeriesAreValid(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, func(r *rapid.T) {
		y := rapid.SliceOfN(rapid.IntRange(0, 6), 1, 25).Draw(r, "y")
		spec := model.Spec{
			States:  rapid.IntRange(1, 3).Draw(r, "states"),
			Family:  rapid.SampledFrom([]string{"poisson", "negbinomial", "zipoisson", "categorical", "normal", "vonmises"}).Draw(r, "family"),
			Initial: rapid.SampledFrom([]model.Initial{model.Estimated, model.Stationary, model.Uniform}).Draw(r, "initial"),
		}
		x, c := runIntervals(t, model.Series(y), spec, analysis.IntervalOptions{})
		for i, p := range c.Parameters {
			lowerBound, upperBound := x.Model.Parameters()[i].Min, x.Model.Parameters()[i].Max
			require.Equal(r, p.Fixed || p.Boundary || p.Undetermined || x.Collapsed, !p.Wald.Exists(), p.Name)
			require.Equal(r, p.Fixed || x.Collapsed, !p.Profile.Exists(), "%s: %v", p.Name, c.Notes)
			for _, l := range []analysis.Interval{p.Wald, p.Profile} {
				require.True(r, !l.Exists() || lowerBound <= l.Lower && l.Upper <= upperBound && (l.Contains(p.MLE) || math.IsNaN(p.MLE)), "%+v", p)
			}
		}
	})
}
