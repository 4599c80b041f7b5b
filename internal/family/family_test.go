package family_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/integrate/quad"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/internal/family"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

func TestDensityCDFAndDrawsAgree(t *testing.T) {
	edgeCases := map[string][][]float64{
		"poisson": {{0}, {400}}, "negbinomial": {{20, 0.3}, {20, 1e6}, {20, 1e13}}, "binomial": {{0, 3}, {0.4, 200}},
		"betabinomial": {{0, 5, 3}, {0.4, 0.5, 200}, {0.4, 1e9, 200}, {0.5, 30, 2500}, {0.5, 1e5, 2500}}, "beta": {{0.01, 5000}},
		"weibull": {{1000, 200}}, "wrappedcauchy": {{-3, 0}, {3.1, 0.97}},
		"gamma": {{50, 1}}, "student_t": {{0, 1, 3}, {5, 2, 150}, {5, 2, 1e9}}, "vonmises": {{-3, 0.01}, {1, 40}, {3.1, 600}},
	}
	for name := range testkit.Families {
		t.Run(name, func(t *testing.T) {
			m, parameters := testkit.Load(t, testkit.FamilyParams(name, ""), testkit.Simulate(t, testkit.FamilyParams(name, ""), testkit.Design(5, 1), 1))
			for _, theta := range append(edgeCases[name], m.NewInstance(parameters).Theta(0, 0, 0), m.NewInstance(parameters).Theta(0, 1, 1)) {
				checkDistribution(t, m.Families()[0], theta)
			}
		})
	}
}

func checkDistribution(t *testing.T, f model.Family, theta []float64) {
	density := func(y float64) float64 {
		var tape ad.Tape
		vars := []ad.Var{tape.Input(theta...)}
		if f.Kind() != model.Symbols {
			vars = numeric.Map(theta, func(x float64) ad.Var { return tape.Input(x) })
		}
		return math.Exp(tape.Scalar(f.Density(model.Sample{Y: []float64{y}, Trials: theta[len(theta)-1:]}).Log(&tape, vars)))
	}
	rng := rand.New(rand.NewPCG(1, 2))
	draws, uniforms := make([]float64, 4000), make([]float64, 4000)
	for i := range draws {
		draws[i] = f.Draw(theta, rng)
		require.NoError(t, f.Check(draws[i]))
		require.InDelta(t, 1, f.CDF(theta, draws[i])+family.ComputeSurvival(f, theta, draws[i]), 1e-9)
		if uniforms[i] = f.CDF(theta, draws[i]); f.Kind().IsDiscrete() || draws[i] == 0 {
			uniforms[i] -= rng.Float64() * density(draws[i])
		}
		uniforms[i] = min(max(uniforms[i], 0), 1)
	}
	assert.Greater(t, diagnostics.UniformityPValue(uniforms, 20), 1e-4, "draws follow the CDF at %v", theta)
	if f.Kind() != model.Angles {
		s := diagnostics.Summarise([][]float64{draws}, 0.9)
		assert.InDelta(t, f.Mean(theta), s.Mean, 4.5*s.SD/math.Sqrt(4000), "mean at %v", theta)
	}
	slices.Sort(draws)
	if f.Kind().IsDiscrete() {
		sum := 0.0
		for y := 0.0; sum < 1-1e-9; y++ {
			require.Less(t, y, 1e4, "the density sums to 1 at %v", theta)
			sum += density(y)
			require.InDelta(t, sum, f.CDF(theta, y), 1e-8, "CDF at %v of %v", theta, y)
		}
		return
	}
	for i := 0; i+400 < len(draws); i += 400 {
		lower, upper := cmp.Or(draws[i], 0.2), draws[i+400]
		if upper < lower {
			continue
		}
		assert.InDelta(t, quad.Fixed(density, lower, upper, 400, nil, 0), f.CDF(theta, upper)-f.CDF(theta, lower), 2e-6, "CDF at %v", theta)
	}
	assert.InDelta(t, 1, f.CDF(theta, 1e4)-f.CDF(theta, -1e4), 1e-9, "the density integrates to 1 at %v", theta)
}

func Example() {
	f, _ := family.Find("Poisson", nil)
	fmt.Printf("%s %.4f\n", f.Name(), f.CDF([]float64{2}, 0))
	// Output: poisson 0.1353
}

func TestResolutionIgnoresNoiseAndAFewUnroundedValues(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	y := make([]float64, 500)
	for i := range y {
		level := float64(rng.IntN(900))
		y[i] = level + math.Round(5*rng.NormFloat64())/100 - level
	}
	y[0], y[1] = 0.2134, 0.2135
	assert.InDelta(t, 0.01, family.MeasureResolution(y, slices.Repeat([]float64{1}, len(y))), 1e-9)
	assert.InDelta(t, 0.001, family.MeasureResolution([]float64{1, 1.001, 5, 9}, []float64{1, 1, 1, 1}), 1e-9)
}
