package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/bench/internal/study"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/model"
)

// scenario is one model of the study. Its simulation shares no code with the fit.
type scenario struct {
	name                      string
	states                    int
	initial                   model.Initial
	overdispersed, covariates bool
	hasLags, isCensored       bool
}

func (s scenario) String() string { return s.name }

var scenarios = []scenario{
	{name: "2-estimated", states: 2, initial: model.Estimated},
	{name: "2-stationary", states: 2, initial: model.Stationary},
	{name: "2-uniform", states: 2, initial: model.Uniform},
	{name: "3-estimated", states: 3, initial: model.Estimated},
	{name: "3-stationary", states: 3, initial: model.Stationary},
	{name: "3-uniform", states: 3, initial: model.Uniform},
	{name: "negbinomial", states: 2, initial: model.Estimated, overdispersed: true},
	{name: "covariates", states: 2, initial: model.Estimated, covariates: true},
	{name: "lags", states: 2, initial: model.Estimated, hasLags: true},
	{name: "censored", states: 2, initial: model.Estimated, isCensored: true},
}

// newSpec specifies the priors of the emissions and coefficients, because their defaults depend on the data.
func (s scenario) newSpec() model.Spec {
	spec := model.Spec{States: s.states, Family: "poisson", Initial: s.initial, Priors: []string{"lambda ~ gamma(2, 0.2)"}}
	if s.overdispersed { // by default the fit may order by phi
		spec.Family, spec.Order, spec.Priors = "negbinomial", "lambda", append(spec.Priors, "phi ~ lognormal(2, 1)")
	}
	if s.covariates {
		spec.TransitionOn, spec.EmissionOn = []string{"u"}, []string{"v"}
		spec.Priors = append(spec.Priors, "eta_u ~ normal(0, 1)", "beta_v ~ normal(0, 0.3)")
	}
	if s.hasLags {
		spec.Lags, spec.Order, spec.Priors = 1, "lambda", append(spec.Priors, "ar_1 ~ normal(0.2, 0.2)")
	}
	return spec
}

// defaultExitConcentrations is the default Dirichlet concentration of each off-diagonal entry of A, by number of states.
var defaultExitConcentrations = map[int]float64{2: 1, 3: 0.375}

// trueParameters is a draw from the prior. The coefficients are 0 without covariates.
type trueParameters struct {
	pi, lambda, phi, beta, ar []float64
	a, eta                    [][]float64
}

func drawValues(n int, draw func() float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = draw()
	}
	return values
}

func normalise(weights []float64) []float64 {
	floats.Scale(1/floats.Sum(weights), weights)
	return weights
}

func (s scenario) drawTruth(rng *rand.Rand) (p trueParameters) {
	k := s.states
	p.lambda, p.phi = drawValues(k, distuv.Gamma{Alpha: 2, Beta: 0.2, Src: rng}.Rand), drawValues(k, distuv.LogNormal{Mu: 2, Sigma: 1, Src: rng}.Rand)
	slices.Sort(p.lambda)
	coefficientScale := numeric.Indicator(s.covariates)
	p.beta = drawValues(k, func() float64 { return coefficientScale * 0.3 * rng.NormFloat64() })
	for i := range k {
		row := drawValues(k, distuv.Gamma{Alpha: defaultExitConcentrations[k], Beta: 1, Src: rng}.Rand)
		row[i] = rng.ExpFloat64()
		p.a = append(p.a, normalise(row))
		p.eta = append(p.eta, drawValues(k, func() float64 { return coefficientScale * rng.NormFloat64() }))
		p.eta[i][i] = 0
	}
	if s.hasLags {
		p.ar = drawValues(k, distuv.Normal{Mu: 0.2, Sigma: 0.2, Src: rng}.Rand)
	}
	switch s.initial {
	case model.Estimated:
		p.pi = normalise(drawValues(k, rng.ExpFloat64))
	case model.Uniform:
		p.pi = slices.Repeat([]float64{1 / float64(k)}, k)
	case model.Stationary:
		var limit mat.Dense
		limit.Pow(mat.NewDense(k, k, slices.Concat(p.a...)), 1<<30)
		p.pi = normalise(limit.RawRowView(0))
	}
	return p
}

// simulate centres the covariates, because lambda and A apply at their means.
func (s scenario) simulate(p trueParameters, stepCount int, rng *rand.Rand) model.Data {
	u, v := drawValues(stepCount, rng.NormFloat64), drawValues(stepCount, rng.NormFloat64)
	floats.AddConst(-floats.Sum(u)/float64(stepCount), u)
	floats.AddConst(-floats.Sum(v)/float64(stepCount), v)
	y, states := study.PoissonHMM{
		Initial: p.pi, Rates: p.lambda, Transitions: p.a,
		ScaleTransition: func(t, from, to int) float64 { return math.Exp(p.eta[from][to] * u[t]) },
		ScaleRate: func(t, state int) float64 {
			if s.overdispersed {
				return distuv.Gamma{Alpha: p.phi[state], Beta: p.phi[state], Src: rng}.Rand()
			}
			return math.Exp(p.beta[state] * v[t])
		},
	}.Simulate(stepCount, rng)
	if s.hasLags {
		y = simulateWithLags(p, states, rng)
	}
	data := model.Series(y)
	if s.isCensored {
		censorCounts(&data.Columns[0])
	}
	if s.covariates {
		data.Columns = append(data.Columns, model.Column{Name: "u", Values: u}, model.Column{Name: "v", Values: v})
	}
	return data
}

// censorCounts replaces the counts below 5 by <5, and those from 20 by >=20.
func censorCounts(column *model.Column) {
	column.Censoring = make([]model.Censoring, len(column.Values))
	for t, y := range column.Values {
		if y < 5 {
			column.Values[t], column.Censoring[t] = 5, model.Below
		} else if y >= 20 {
			column.Values[t], column.Censoring[t] = 20, model.AtLeast
		}
	}
}

// flatten returns p in the order of m.Parameters, with the derived parameters 0.
func (p trueParameters) flatten(m *model.Model) []float64 {
	vectors := map[string][]float64{"pi": p.pi, "lambda": p.lambda, "phi": p.phi, "beta_v": p.beta, "ar_1": p.ar}
	matrices := map[string][][]float64{"A": p.a, "eta_u": p.eta}
	values := make([]float64, len(m.Parameters()))
	for i, parameter := range m.Parameters() {
		switch name := parameter.Block; {
		case vectors[name] != nil:
			values[i] = vectors[name][parameter.State]
		case matrices[name] != nil:
			values[i] = matrices[name][parameter.State][parameter.To]
		case !parameter.Derived:
			panic(fmt.Sprintf("the study has no true value for %s", name))
		}
	}
	return values
}
