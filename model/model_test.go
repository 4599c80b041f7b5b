package model_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"

	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/design"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

func Example() {
	var params model.Params
	_ = json.Unmarshal([]byte(`{"pi": "stationary", "A": [[0.9, 0.1], [0.2, 0.8]], "lambda": [1, 6]}`), &params)
	m, parameters, _ := params.Load(model.Series([]int{0, 1, 7, 5}))
	for i, p := range m.Parameters() {
		if p.Derived {
			fmt.Printf("%s %.2f\n", p.Name, parameters[i])
		}
	}
	// Output:
	// stationary[1] 0.67
	// stationary[2] 0.33
	// dwell[1] 10.00
	// dwell[2] 5.00
}

func readTestFile(t *testing.T, name string) string {
	text, err := os.ReadFile(testkit.Path(name))
	require.NoError(t, err)
	return string(text)
}

func getParameter(m *model.Model, parameters []float64, name string) float64 {
	return parameters[slices.IndexFunc(m.Parameters(), func(p model.Parameter) bool { return p.Name == name })]
}

func TestScoresOnNumericalEdgeCases(t *testing.T) {
	for _, line := range strings.Fields(readTestFile(t, "score/expected.csv"))[1:] {
		name, number, _ := strings.Cut(line, ",")
		expected, err := strconv.ParseFloat(number, 64)
		require.NoError(t, err)
		options, tolerance := table.Options{}, 1e-6
		switch name {
		case "short-sequences":
			options.Sequence = "id"
		case "billions":
			tolerance = 1e-3
		}
		m, parameters := testkit.Load(t, readTestFile(t, "score/"+name+".json"), testkit.ReadWith(t, testkit.Path("score/"+name+".csv"), options))
		for _, engine := range []model.Engine{model.Kernel, model.Tape} {
			actual, err := m.NewInstance(parameters).LogLikelihood(engine)
			require.NoError(t, err)
			assert.InDelta(t, expected, actual, tolerance, "%s on the %s", name, engine)

			e := m.NewLikelihood(engine)
			gradient := make([]float64, e.Dim())
			e.LogDensity(e.Unconstrain(parameters, 1e-250), gradient)
			assert.False(t, slices.ContainsFunc(gradient, func(g float64) bool { return math.IsNaN(g) || math.IsInf(g, 0) }), name)
		}
	}
}

// The table is Zucchini and MacDonald's 4.1.
func TestBaumWelchStepByStep(t *testing.T) {
	m, start := testkit.Load(t, `{"pi": [0.5, 0.5], "A": [[0.9, 0.1], [0.1, 0.9]], "lambda": [10, 30]}`, testkit.Read(t, testkit.Path("earthquakes.csv"), "count"))
	for steps, expected := range map[int][5]float64{
		0: {0.1, 0.1, 10, 30, 413.27542}, 1: {0.138816, 0.11622, 13.742, 24.169, 343.76023},
		2: {0.115510, 0.10079, 14.090, 24.061, 343.13618}, 50: {0.071626, 0.11903, 15.421, 26.018, 341.87870},
	} {
		x := m.NewMaximiser(start)
		result := x.RunEM(t.Context(), hmm.StoppingCriteria{MaxIterations: steps})
		for i, name := range []string{"A[1,2]", "A[2,1]", "lambda[1]", "lambda[2]"} {
			assert.InEpsilon(t, expected[i], getParameter(m, x.ParameterValues, name), 5e-5, "%s after %d", name, steps)
		}
		assert.InDelta(t, -expected[4], result.LogLikelihood, 1e-5)
		assert.False(t, result.Converged, "the iteration limit is not convergence")
	}
}

// testdata/hmmlearn_steps.py wrote the steps.
func TestCategoricalBaumWelchEqualsHmmlearn(t *testing.T) {
	var reference struct {
		Sequences [][]int
		Steps     []json.RawMessage
	}
	require.NoError(t, json.Unmarshal([]byte(readTestFile(t, "hmmlearn.json")), &reference))
	data := model.Series(reference.Sequences...)
	m, parameters := testkit.Load(t, string(reference.Steps[0]), data)
	x := m.NewMaximiser(parameters)
	for _, step := range reference.Steps[1:] {
		x.RunEM(t.Context(), hmm.StoppingCriteria{MaxIterations: 1})
		_, expected := testkit.Load(t, string(step), data)
		actual := m.NewInstance(x.ParameterValues).ParameterValues
		assert.InDeltaSlice(t, expected, actual, 1e-9)
		for i, v := range parameters {
			assert.Equal(t, v == 0, actual[i] == 0, "zeros stay zero")
		}
	}
}

// With one count the likelihood is known in closed form under any ordering, so the constants can be checked.
func TestPosteriorIntegratesToTheMarginalLikelihood(t *testing.T) {
	for name, c := range map[string]struct {
		spec     model.Spec
		expected float64
	}{
		// P(y=3) under a gamma(2, 1) rate is 4/32, whichever of two exchangeable states emits it.
		"ordered rates": {model.Spec{Priors: []string{"lambda ~ gamma(2, 1)"}}, 4.0 / 32},
		// With equal likelihoods only the priors are left, and they must integrate to 1.
		"different priors": {model.Spec{Family: "normal", Order: "sigma", Fix: []string{"mu = 3", "A = 0.5"}, Priors: []string{"sigma[1] ~ normal(900, 1)", "sigma[2] ~ normal(901, 2)"}}, 0},
		"probabilities":    {model.Spec{Family: "binomial", Trials: "n"}, 1.0 / 5},
	} {
		data := model.Series([]int{3})
		data.Columns = append(data.Columns, model.Column{Name: "n", Values: []float64{4}})
		c.spec.States, c.spec.Initial, c.spec.Columns = 2, model.Uniform, []model.Observed{{Name: "y"}}
		c.spec.Fix = append(c.spec.Fix, "A = 0.5")
		m, err := model.New(data, c.spec)
		require.NoError(t, err)
		e, gradient := m.NewPosterior(model.Kernel), make([]float64, 2)
		first := [2]float64{-14, 12}
		if c.expected == 0 {
			first, c.expected = [2]float64{math.Log(893), math.Log(907)}, distuv.Normal{Mu: 3, Sigma: 900.8}.Prob(3)
		}
		actual := quad.Fixed(func(u float64) float64 {
			return quad.Fixed(func(v float64) float64 { return math.Exp(e.LogDensity([]float64{u, v}, gradient)) }, -14, 4, 120, nil, 0)
		}, first[0], first[1], 120, nil, 0)
		assert.InEpsilon(t, c.expected, actual, 1e-3, name)
	}
}

func TestOrderingIsImposedOnlyWhereStatesAreExchangeable(t *testing.T) {
	for expected, spec := range map[string]model.Spec{
		"lambda [0 0 0]": {},
		"lambda [0 1 1]": {Fix: []string{"lambda[1] = 0"}},
		"lambda [0 0 2]": {Priors: []string{"lambda[3] ~ gamma(9, 1)"}},
		"lambda [0 1 2]": {Transitions: model.Forward, Order: "lambda"},
		" [0 1 2]":       {Transitions: model.Forward},
		" [0 0 0]":       {Order: "none"},
		"phi [0 0 0]":    {Family: "negbinomial", Share: []string{"lambda"}},
	} {
		spec.States = 3
		m, err := model.New(model.Series([]int{1, 5, 2}), spec)
		require.NoError(t, err)
		assert.Equal(t, expected, fmt.Sprint(m.Order(), " ", m.PosteriorExchangeClasses()))
	}
}

func TestKnownStatesAndCovariatesEnterTheLikelihood(t *testing.T) {
	data := model.Series([]float64{1, 7})
	data.Columns = append(data.Columns,
		model.Column{Name: "state", Values: []float64{1, 2}}, model.Column{Name: "x", Values: []float64{5, 2}}, model.Column{Name: "e", Values: []float64{1, 3}})
	m, parameters := testkit.Load(t, `{"pi": [0.4, 0.6], "A": [[0.9, 0.1], [0.2, 0.8]], "lambda": [1, 2], "known_state": "state", "exposure": "e",
		"transition_on": ["x"], "eta_x": [[0, 0.5], [-1, 0]], "emission_on": ["x"], "beta_x": [0.1, -0.2]}`, data)
	actual, err := m.NewInstance(parameters).LogLikelihood(model.Kernel)
	require.NoError(t, err)
	odds := 0.1 / 0.9 * math.Exp(0.5*2) // the second row's x drives the move into it
	expected := math.Log(0.4*odds/(1+odds)) + distuv.Poisson{Lambda: math.Exp(0.5)}.LogProb(1) + distuv.Poisson{Lambda: 3 * 2 * math.Exp(-0.4)}.LogProb(7)
	assert.InDelta(t, expected, actual, 1e-12)
}

func TestErrorsNameTheCause(t *testing.T) {
	data := testkit.Design(40, 1)
	data.Columns = append(data.Columns, model.Column{Name: "one", Values: slices.Repeat([]float64{1}, 40)},
		model.Column{Name: "copy", Values: data.Columns[0].Values}, model.Column{Name: "none", Values: slices.Repeat([]float64{math.NaN()}, 40)})
	for expected, spec := range map[string]model.Spec{
		"a model has 1 to 64":         {States: 100_000},
		`step 1, column "x"`:          {Columns: []model.Observed{{"x", "poisson"}}},
		"is not above 0":              {Columns: []model.Observed{{"x", "gamma"}}},
		"more than its 1 trials":      {Family: "binomial"},
		"holds no observation":        {Columns: []model.Observed{{Name: "none"}}},
		`unknown family "gumbel"`:     {Family: "gumbel"},
		`no column "rain"`:            {EmissionOn: []string{"rain"}},
		"same value at every step":    {EmissionOn: []string{"one"}},
		"copy is a combination":       {TransitionOn: []string{"x", "copy"}},
		"weekday needs dates":         {EmissionOn: []string{"weekday"}},
		"write season(P)":             {EmissionOn: []string{"season(4,3)"}},
		"needs one transition matrix": {Initial: model.Stationary, TransitionOn: []string{"x"}},
		"from state 2 to state 1":     {Initial: model.Stationary, Fix: []string{"A[2,1] = 0"}},
		`no parameter "mu"`:           {Priors: []string{"mu ~ normal(0, 1)"}},
		"write gamma(shape, rate)":    {Priors: []string{"lambda ~ gamma(1)"}},
		"must be above 0":             {Priors: []string{"lambda ~ gamma(1, -1)"}},
		"does not cover every value":  {Priors: []string{"lambda ~ beta(1, 1)"}},
		"leaves no probability":       {Priors: []string{"lambda ~ normal(-100, 1)"}},
		"index 3 of lambda":           {Priors: []string{"lambda[3] ~ gamma(1, 1)"}},
		"dirichlet needs 1 or 2":      {Priors: []string{"A ~ dirichlet(1, 2, 3)"}},
		"row 1 of A sum to 1.2":       {Fix: []string{"A[1] = [0.6, 0.6]"}},
		"only an emission parameter":  {Order: "A"},
		"no meaning for the family":   {Family: "normal", Exposure: "one"},
		"is not a state from 1 to 2":  {KnownState: "x"},
		"needs a family with a link":  {Family: "categorical", EmissionOn: []string{"x"}},
		"shared by all states":        {Share: []string{"lambda"}, Fix: []string{"lambda[1] = 2"}},
		"already determines pi":       {Initial: model.Uniform, Fix: []string{"pi = [1, 0]"}},
	} {
		if spec.States == 0 {
			spec.States = 2
		}
		if spec.Columns == nil {
			spec.Columns = []model.Observed{{Name: "n"}}
		}
		_, err := model.New(data, spec)
		assert.ErrorContains(t, err, expected)
	}
}

// scoreParams reads a PARAMS file and applies it to the counts 0, 3.
func scoreParams(text []byte) error {
	var params model.Params
	if err := json.Unmarshal(text, &params); err != nil {
		return err
	}
	data := model.Series([]int{0, 3})
	data.Columns = append(data.Columns, testkit.Design(2, 1).Columns...)
	m, parameters, err := params.Load(data)
	if err == nil {
		_, err = m.NewInstance(parameters).LogLikelihood(model.Kernel)
	}
	return err
}

var invalidParams = map[string]string{
	"step 2 is impossible":      `{"pi": [1, 0], "A": [[1, 0], [0, 1]], "lambda": [0, 5]}`,
	"never leads from state 1":  `{"pi": "stationary", "A": [[1, 0], [0, 1]], "lambda": [1, 5]}`,
	"row 2 of A sums to 0.9":    `{"pi": [1, 0], "A": [[1, 0], [0.4, 0.5]], "lambda": [1, 5]}`,
	"lambda must be above 0":    `{"pi": [1], "A": [[1]], "lambda": [-1]}`,
	"pi needs 2 numbers":        `{"pi": [1], "A": [[1, 0], [0, 1]], "lambda": [1, 5]}`,
	`"phi" is missing`:          `{"family": "negbinomial", "pi": [1], "A": [[1]], "lambda": [1]}`,
	`"phi" is not a parameter`:  `{"pi": [1], "A": [[1]], "lambda": [1], "phi": [1]}`,
	"null is not a number":      `{"pi": [1], "A": [[1]], "lambda": [null]}`,
	"3 is not among the levels": `{"family": "categorical", "pi": [1], "A": [[1]], "B": [[0.5, 0.5]], "symbols": [0, 1]}`,
}

func TestInvalidParamsNameTheCause(t *testing.T) {
	for expected, text := range invalidParams {
		assert.ErrorContains(t, scoreParams([]byte(text)), expected)
	}
}

func FuzzParams(f *testing.F) {
	for _, text := range invalidParams {
		f.Add([]byte(text))
	}
	for family := range testkit.Families {
		f.Add([]byte(testkit.FamilyParams(family, `, "transition_on": ["x"], "eta_x": [[0, 1], [1, 0]], "frame": {"centres": {"x": 1}}`)))
	}
	f.Add([]byte(`{"pi": [1], "A": [[1]], "columns": {"y": {"lambda": 1}, "x": {"family": "normal", "mu": 0, "sigma": 1}}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if err := scoreParams(text); err != nil {
			assert.NotEmpty(t, err.Error())
		}
	})
}

func FuzzSpec(f *testing.F) {
	f.Add("lambda[2] ~ student_t(3, 0, 1)", "A[2,1] = 0", "factor(n)*x,season(7.5,2)", "phi")
	f.Add("A[1] ~ dirichlet(4, 2)", "pi = [1, 0]", "trend", "beta")
	f.Fuzz(func(t *testing.T, prior, fix, terms, share string) {
		data := testkit.Design(60, 1)
		data.Columns = append(data.Columns, model.Column{Name: "y", Values: data.Columns[1].Values})
		listOf := func(text string) []string {
			return slices.DeleteFunc([]string{text}, func(s string) bool { return s == "" })
		}
		m, err := model.New(data, model.Spec{
			States: 2, Columns: []model.Observed{{"y", "negbinomial"}},
			Priors: listOf(prior), Fix: listOf(fix), Share: listOf(share), EmissionOn: design.SplitTerms(terms),
		})
		if err == nil {
			e := m.NewPosterior(model.Kernel)
			x := e.Unconstrain(m.NewInitialiser().DrawParameters(rand.New(rand.NewPCG(1, 1))), 0.01)
			assert.False(t, math.IsNaN(e.LogDensity(x, slices.Clone(x))))
		}
	})
}

func TestTimeTermsKeepTheirOriginOnLaterData(t *testing.T) {
	m, parameters := testkit.Load(t, `{"pi": [1], "A": [[1]], "lambda": 1, "emission_on": ["trend"], "beta_trend": 0.1}`, model.Series([]int{1, 2, 3, 4}))
	later := m.Subset([]model.Window{{Begin: 2, End: 4}})
	assert.InDelta(t, math.Exp(0.3), later.NewInstance(parameters).Theta(0, 0, 0)[0], 1e-12)
}

func TestWithOrderingRepeatsAChoice(t *testing.T) {
	m, err := model.New(model.Series([]float64{0.5, -1, 2.5, 7}), model.Spec{States: 2, Family: "normal"})
	require.NoError(t, err)
	for _, name := range []string{"mu", "sigma", ""} {
		require.Equal(t, name, m.WithOrdering(name).Order())
	}
	require.Equal(t, "mu", m.Order())
}

func TestSelectedWindowsAreDisjointAndWithinSequences(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sequences := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 3), 1, 60), 1, 6).Draw(t, "sequences")
		m, err := model.New(model.Series(sequences...), model.Spec{States: 2})
		require.NoError(t, err)
		data := m.Data()
		request := model.WindowRequest{
			StepCount: rapid.IntRange(1, 100).Draw(t, "step count"), Length: rapid.IntRange(1, 50).Draw(t, "length"), Prefixes: rapid.Bool().Draw(t, "prefixes"),
			Centres: rapid.SliceOfN(rapid.IntRange(0, data.StepCount()-1), 0, 3).Draw(t, "centres"),
		}
		windows, previousEnd, total := m.SelectWindows(request), 0, 0
		require.NotEmpty(t, windows)
		for _, w := range windows {
			begin, end := data.SequenceRange(data.FindSequence(w.Begin))
			require.True(t, previousEnd <= w.Begin && w.Begin < w.End && w.End <= end, windows)
			previousEnd, total = w.End, total+w.End-w.Begin
			require.True(t, !request.Prefixes || w.Begin == begin && total <= request.StepCount, windows)
		}
	})
}
