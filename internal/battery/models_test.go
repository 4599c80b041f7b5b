package battery

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/internal/family"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

// variants are the structures under which every family is tested. Each edits a three-state Spec, or its column y.
var variants = map[string]func(s *model.Spec, f model.Family, _ *model.Column){
	"intercept only": func(*model.Spec, model.Family, *model.Column) {},
	"stationary": func(s *model.Spec, _ model.Family, _ *model.Column) {
		s.Initial, s.Fix = model.Stationary, []string{"A[1,3] = 0", "A[2,1] = 0.2"}
	},
	"forward": func(s *model.Spec, _ model.Family, _ *model.Column) {
		s.Transitions, s.Priors = model.Forward, []string{"A[1] ~ dirichlet(4, 2, 1)"}
	},
	"two states": func(s *model.Spec, _ model.Family, _ *model.Column) { s.States, s.Initial = 2, model.Stationary },
	"covariates": func(s *model.Spec, f model.Family, _ *model.Column) {
		if s.TransitionOn = []string{"x", "season(12)"}; family.HasLink(f) {
			s.EmissionOn, s.Share = []string{"x*trend"}, []string{"beta_trend"}
		}
		if f.Kind() == model.Counts {
			s.Exposure = "n"
		}
	},
	"lags": func(s *model.Spec, f model.Family, _ *model.Column) {
		if s.Lags, s.Share, s.EmissionOn = 2, []string{"ar_2"}, []string{"season(12)"}; !family.HasLink(f) {
			s.Columns = append(s.Columns, model.Observed{Name: "x"})
		}
	},
	"censoring": func(s *model.Spec, f model.Family, y *model.Column) {
		if family.HasLink(f) {
			s.EmissionOn, y.Censoring = []string{"x"}, make([]model.Censoring, len(y.Values))
			unit := 1 - 0.7*numeric.Indicator(f.Name() == "beta")
			y.Values[44], y.Censoring[44], y.Values[46], y.Censoring[46] = 2*unit, model.Below, unit, model.AtLeast
		}
	},
	"two columns": func(s *model.Spec, _ model.Family, _ *model.Column) {
		s.Columns, s.Share = append(s.Columns, model.Observed{Name: "x"}), []string{"sigma_x"}
	},
}

// newModel returns a model on three sequences of unequal length, with missing values.
func newModel(t *testing.T, familyName string, variant func(*model.Spec, model.Family, *model.Column)) *model.Model {
	data := testkit.Simulate(t, testkit.FamilyParams(familyName, ""), testkit.Design(120, 1), 1)
	data.Columns[0].Values[0], data.Columns[0].Values[43] = math.NaN(), math.NaN()
	data.Columns, data.Ends = append(data.Columns[:1], testkit.Design(120, 1).Columns...), []int{1, 40, 120}
	f, err := family.Find(familyName, nil)
	require.NoError(t, err)
	spec := model.Spec{States: 3, Columns: []model.Observed{{Name: "y", Family: familyName}}}
	if f.Kind() == model.Successes {
		spec.Trials = "n"
	}
	variant(&spec, f, &data.Columns[0])
	m, err := model.New(data, spec)
	require.NoError(t, err)
	return m
}

func forEachModel(t *testing.T, test func(t *testing.T, m *model.Model, rng *rand.Rand)) {
	require.ElementsMatch(t, family.ListNames(), slices.Collect(maps.Keys(testkit.Families)), "every family has an example")
	for familyName := range testkit.Families {
		for name, variant := range variants {
			t.Run(familyName+"/"+name, func(t *testing.T) { test(t, newModel(t, familyName, variant), rand.New(rand.NewPCG(3, 4))) })
		}
	}
}

// drawParameters returns generic parameters near a starting point of Baum-Welch.
func drawParameters(m *model.Model, rng *rand.Rand) []float64 {
	e := m.NewLikelihood(model.Kernel)
	x := e.Unconstrain(m.Canonicalise(m.NewInitialiser().DrawParameters(rng)), 0.01)
	for i := range x {
		x[i] += 0.1 * rng.NormFloat64()
	}
	return e.Constrain(x)
}
