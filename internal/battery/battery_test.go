package battery

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/store"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	forEachModel(t, func(t *testing.T, m *model.Model, rng *rand.Rand) {
		e, tape := m.NewPosterior(model.Kernel), m.NewPosterior(model.Tape)
		x := e.Unconstrain(m.Canonicalise(m.NewInitialiser().DrawParameters(rng)), 0.01)
		actual, tapeGradient := make([]float64, len(x)), make([]float64, len(x))
		expected := fd.Gradient(nil, func(x []float64) float64 { return e.LogDensity(x, actual) }, x, &fd.Settings{Formula: fd.Central, Step: 1e-5})
		assert.InEpsilon(t, tape.LogDensity(x, tapeGradient), e.LogDensity(x, actual), 1e-12)
		for i := range x {
			assert.InDelta(t, expected[i], actual[i], 1e-5*max(1, math.Abs(expected[i])), "coordinate %d", i)
			assert.InDelta(t, tapeGradient[i], actual[i], 1e-9*max(1, math.Abs(tapeGradient[i])), "coordinate %d", i)
		}
		assert.InDeltaSlice(t, x, e.Unconstrain(e.Constrain(x), 1e-300), 1e-6, "Unconstrain inverts Constrain")
		for range 600 { // the kernel allocates once for each overlap length that it tries
			e.LogDensity(x, actual)
		}
		assert.Zero(t, testing.AllocsPerRun(20, func() { e.LogDensity(x, actual) }))
	})
}

func TestBaumWelchIsMonotone(t *testing.T) {
	forEachModel(t, func(t *testing.T, m *model.Model, rng *rand.Rand) {
		var trace []float64
		m.NewMaximiser(m.NewInitialiser().DrawParameters(rng)).RunEM(t.Context(), hmm.StoppingCriteria{
			MaxIterations: 15, Trace: func(_ int, logLikelihood float64) { trace = append(trace, logLikelihood) },
		})
		require.Len(t, trace, 16)
		for i := 1; i < len(trace); i++ {
			assert.GreaterOrEqual(t, trace[i], trace[i-1]-1e-9)
		}
		assert.Greater(t, trace[15], trace[0]+0.01)
	})
}

// Each declared alias must hold at generic parameters, and no undeclared one may.
func TestAliasesMatchTheParameters(t *testing.T) {
	forEachModel(t, func(t *testing.T, m *model.Model, rng *rand.Rand) {
		first, second := drawParameters(m, rng), drawParameters(m, rng)
		var distinctLinks []float64
		for i, p := range m.Parameters() {
			link, _ := p.Link(first[i])
			source, _ := m.Parameters()[p.Alias.Index].Link(first[p.Alias.Index])
			switch {
			case p.Alias.Sign == 0:
				assert.InDelta(t, 1/(2+first[i]), 1/(2+second[i]), 1e-12, p.Name)
			case p.Alias.Index != i:
				assert.InDelta(t, p.Alias.Sign*source, link, 1e-9, p.Name)
			default:
				assert.NotEqual(t, first[i], second[i], p.Name)
				for _, other := range distinctLinks {
					assert.Greater(t, math.Abs(math.Abs(link)-other), 1e-11, p.Name)
				}
				distinctLinks = append(distinctLinks, math.Abs(link))
			}
		}
	})
}

func TestParamsRoundTrip(t *testing.T) {
	forEachModel(t, func(t *testing.T, m *model.Model, rng *rand.Rand) {
		parameters := drawParameters(m, rng)
		text, err := m.FormatParams(parameters)
		require.NoError(t, err)
		var params model.Params
		require.NoError(t, json.Unmarshal(text, &params), string(text))
		loaded, loadedParameters, err := params.Load(m.Data())
		require.NoError(t, err, string(text))
		expected, _ := m.NewInstance(parameters).LogLikelihood(model.Kernel)
		actual, err := loaded.NewInstance(loadedParameters).LogLikelihood(model.Kernel)
		require.NoError(t, err)
		assert.InEpsilon(t, expected, actual, 1e-11)
	})
}

func TestSavedRunsOpenUnchanged(t *testing.T) {
	testkit.Long(t)
	forEachModel(t, func(t *testing.T, m *model.Model, rng *rand.Rand) {
		maximum, err := fit.NewMaximum(m, drawParameters(m, rng), fit.Options{Seed: 1, Chains: 1, Warmup: 5, Draws: 5})
		require.NoError(t, err)
		expected, err := fit.Sample(t.Context(), maximum)
		require.NoError(t, err)
		path, err := store.Save(t.Context(), store.OutputDirectory{Path: filepath.Join(t.TempDir(), "run")}, store.Contents{Dataset: table.Dataset{Data: m.Data()}, Result: expected})
		require.NoError(t, err)
		run, err := store.Open(path)
		require.NoError(t, err)
		actual, err := run.RestoreResult(t.Context())
		require.NoError(t, err)
		assert.Equal(t, m.Parameters(), actual.Model.Parameters())
		assert.InEpsilon(t, expected.LogLikelihood, actual.LogLikelihood, 1e-9)
		for i, p := range expected.Parameters {
			if p.IsSampled() {
				assert.InDelta(t, p.Mean, actual.Parameters[i].Mean, 1e-9, p.Name)
			}
		}
	})
}

func TestFitsRecoverSimulatedParameters(t *testing.T) {
	testkit.Long(t)
	cases := map[string]string{
		"covariates": testkit.FamilyParams("negbinomial", `, "exposure": "n", "emission_on": ["x"], "beta_x": [0.5, -0.3], "transition_on": ["x"], "eta_x": [[0, 1], [-1, 0]]`),
		"count lags": testkit.FamilyParams("negbinomial", `, "ar_1": [0.4, 0.2], "frame": {"lags": [{"offset": 1, "centre": 2}]}`),
		"lags":       testkit.FamilyParams("normal", `, "ar_1": [0.5, 0.2], "ar_2": [-0.3, 0.1]`),
	}
	for name := range testkit.Families {
		cases[name] = testkit.FamilyParams(name, "")
	}
	for name, params := range cases {
		t.Run(name, func(t *testing.T) {
			design := testkit.Design(600, 1)
			if name == "betabinomial" { // a few trials say little about phi
				floats.Scale(10, design.Columns[1].Values)
			}
			data := testkit.Simulate(t, params, design, 1)
			m, trueParameters := testkit.Load(t, params, data)
			restored, err := model.Restore(data, m.Spec(), model.Snapshot{Encoding: m.Snapshot().Encoding})
			require.NoError(t, err)
			maximum, err := fit.MaximiseModel(t.Context(), restored, fit.Options{Seed: 1})
			require.NoError(t, err)
			r, err := fit.Sample(t.Context(), maximum)
			require.NoError(t, err)
			assert.Empty(t, r.Findings)
			for i, e := range r.Parameters {
				deviation := e.Mean - trueParameters[i]
				if e.Support == model.Circle {
					deviation = numeric.WrapAngle(deviation)
				}
				if !e.Derived && e.Component != model.InitialComponent {
					assert.LessOrEqual(t, math.Abs(deviation), 4*e.SD, e.Name)
				}
			}
		})
	}
}
