package model_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/model"
)

var shortCounts = model.Series([]int{1, 0, 2, 9, 11, 8, 25, 30, 1, 2})

func TestDefaultTransitionPriorAdaptsToConstraints(t *testing.T) {
	for name, c := range map[string]struct {
		spec     model.Spec
		snapshot []string
		expected string // the prior of row 1
	}{
		"two states":      {model.Spec{States: 2}, nil, "dirichlet(1)"},
		"four states":     {model.Spec{States: 4}, nil, "dirichlet(1, 0.25, 0.25, 0.25)"},
		"structural zero": {model.Spec{States: 4, Fix: []string{"A[1,3] = 0"}}, nil, "dirichlet(1, 0.375, 0.375, 0.375)"},
		"forward":         {model.Spec{States: 4, Transitions: model.Forward}, nil, "dirichlet(1)"},
		"fixed diagonal":  {model.Spec{States: 4, Fix: []string{"A[1,1] = 0"}}, nil, "dirichlet(1)"},
		"covariate":       {model.Spec{States: 3, TransitionOn: []string{"trend"}}, nil, "dirichlet(1, 0.375, 0.375)"},
		"stated":          {model.Spec{States: 4, Priors: []string{"A ~ dirichlet(1)"}}, nil, "dirichlet(1)"},
		"other row":       {model.Spec{States: 3, Priors: []string{"A[2] ~ dirichlet(1)"}}, nil, "dirichlet(1, 0.375, 0.375)"},
		"saved":           {model.Spec{States: 4}, []string{"A ~ dirichlet(1)"}, "dirichlet(1)"},
	} {
		c.spec.Family = "poisson"
		m, err := model.Restore(shortCounts, c.spec, model.Snapshot{Priors: c.snapshot})
		require.NoError(t, err, name)
		assert.Equal(t, c.expected, m.Parameters()[slices.IndexFunc(m.Parameters(), func(p model.Parameter) bool { return p.Name == "A[1,2]" })].Prior, name)
	}
}

func TestDefaultTransitionPriorKeepsStatesExchangeable(t *testing.T) {
	m, err := model.New(shortCounts, model.Spec{States: 8, Family: "poisson"})
	require.NoError(t, err)
	restored, err := model.Restore(shortCounts, m.Spec(), m.Snapshot())
	require.NoError(t, err)
	assert.Equal(t, make([]int, 8), m.PosteriorExchangeClasses())
	assert.Equal(t, make([]int, 8), restored.PosteriorExchangeClasses())
}

func TestUnderflowingTransitionHasFiniteGradient(t *testing.T) {
	m, err := model.New(shortCounts, model.Spec{States: 3, Family: "poisson", Priors: []string{"A ~ dirichlet(0.001)"}})
	require.NoError(t, err)
	e := m.NewPosterior(model.Kernel)
	x, gradient := slices.Repeat([]float64{3}, e.Dim()), make([]float64, e.Dim())
	x[0] = -2 // log odds of about -4500
	assert.False(t, math.IsInf(e.LogDensity(x, gradient), 0))
	assert.True(t, numeric.AllFinite(gradient))
}
