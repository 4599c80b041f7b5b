package fit_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

func listKinds(r *fit.Result) (kinds []fit.Kind) {
	for _, f := range r.Findings {
		kinds = append(kinds, f.Kind)
	}
	return kinds
}

func TestRedundantStatesAreDetected(t *testing.T) {
	testkit.Long(t)
	assert.Empty(t, runFit(t, testkit.Read(t, testkit.Path("two-regimes.csv")), twoPoisson, seedOne).Findings)
	for file, states := range map[string]int{"two-regimes.csv": 4, "one-regime.csv": 2} {
		r := runFit(t, testkit.Read(t, testkit.Path(file)), model.Spec{States: states, Family: "poisson"}, seedOne)
		assert.True(t, r.Has(fit.SurplusState) && r.OK(), "%s: %v", file, r.Findings)
		assert.Equal(t, file == "one-regime.csv", r.Has(fit.NoRegimes), file)
	}
}

func TestUnorderedAgreesWithOrdered(t *testing.T) {
	data, spec := testkit.Read(t, testkit.Path("two-regimes.csv")), twoPoisson
	ordered := runFit(t, data, spec, seedOne)
	spec.Order = model.Unordered
	unordered := runFit(t, data, spec, seedOne)
	assert.Equal(t, []fit.Kind{fit.PermutedChains}, listKinds(unordered))
	assert.Greater(t, unordered.Labels.RawRHat, 1.5)
	assert.Less(t, unordered.Labels.RelabelledRHat, 1.01)
	maxError := 0.0
	for i, e := range ordered.Parameters {
		if other := unordered.Parameters[i]; !e.Derived {
			maxError = max(maxError, math.Abs(e.Mean-other.Mean)/math.Hypot(e.MCSE, other.MCSE))
		}
	}
	t.Logf("worst %.1f Monte Carlo errors", maxError)
	assert.Less(t, maxError, 4.0)
}

func TestAChainPermutedAfterwardsIsRecognised(t *testing.T) {
	r := runFit(t, readSeries(t, "quakes"), model.Spec{States: 3, Family: "poisson", Structure: model.Plain}, seedOne)
	require.Empty(t, r.Findings)
	for d, draw := range r.Chains[2].Draws {
		r.Chains[2].Draws[d] = r.Model.Permute(draw, []int{1, 2, 0})
	}
	restored, err := fit.Restore(t.Context(), r.Maximum, r.Sampling)
	require.NoError(t, err)
	assert.Equal(t, []fit.Kind{fit.PermutedChains}, listKinds(restored))
	assert.Greater(t, restored.Labels.RawRHat, 1.5)
	assert.Less(t, restored.Labels.RelabelledRHat, 1.01)
}

// The weights are those of two-modes.expected.json, by importance sampling.
func TestModeWeightsMatchImportanceSampling(t *testing.T) {
	testkit.Long(t)
	spec := model.Spec{States: 2, Family: "poisson", Initial: model.Uniform, Priors: []string{"lambda ~ gamma(1, 0.01)"}}
	data, maxError := testkit.Read(t, testkit.Path("two-modes.csv")), 0.0
	for seed := range uint64(20) {
		r := runFit(t, data, spec, fit.Options{Seed: seed + 1})
		require.True(t, r.Has(fit.MultipleModes) && r.OK(), r.Findings)
		require.Len(t, r.Modes, 2)
		assert.InDelta(t, 11.03, r.Modes[0].Medians[6], 0.2)
		maxError = max(maxError, math.Abs(r.Modes[0].Weight-0.603))
	}
	t.Logf("worst error in weight %.3f", maxError)
	assert.Less(t, maxError, 0.05)
}
