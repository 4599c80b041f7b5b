package model

import (
	"math/rand/v2"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/param"
)

// initialComponent is the distribution of each sequence's first state.
type initialComponent struct{ pi *param.Block }

func (c *initialComponent) declareBlocks(m *Model) error {
	c.pi = &param.Block{
		Name: "pi", Support: Simplex, Prior: "dirichlet(1)", Axes: m.newAxes(param.StateAxis),
		Component: InitialComponent, Dependent: m.spec.Initial == Stationary,
	}
	err := m.layout.Add(c.pi, "")
	for k := range c.pi.Fixed {
		if m.spec.Initial == Uniform {
			c.pi.Fixed[k] = 1 / float64(m.spec.States)
		} else if m.spec.Transitions == Forward && k > 0 {
			c.pi.Fixed[k] = 0
		}
	}
	return err
}

// recordDependent replaces a stationary pi by its value under the recorded transitions.
func (c *initialComponent) recordDependent(w *workspace) {
	if c.pi.Dependent {
		w.blocks[c.pi.ID] = w.transition.recordStationary(w)
	}
}

func (c *initialComponent) recordTable(w *workspace) ad.Var { return w.tape.Log(w.blocks[c.pi.ID]) }

func (c *initialComponent) maximise(_ *workspace, parameters, counts []float64) stepQuality {
	if c.pi.Dependent {
		return approximateStep
	}
	c.pi.NormaliseCounts(parameters, func(k int) float64 { return counts[k] })
	return exactStep
}

// canMarginalise reports whether pi can be integrated out. With one sequence the likelihood
// is linear in pi, so under a flat prior the uniform distribution gives the marginal likelihood.
func (c *initialComponent) canMarginalise(m *Model) bool {
	for k := range c.pi.Size() {
		if !c.pi.IsFree(k) {
			return false
		}
	}
	return len(m.data.Ends) == 1 && !c.pi.Dependent && c.pi.HasFlatPrior()
}

// sampleMarginalised replaces pi, which holds the posterior of the first state, by a draw from its own
// posterior. Given the first state, that is a flat Dirichlet with one more count for this state.
func (c *initialComponent) sampleMarginalised(parameters []float64, rng *rand.Rand) {
	pi := c.pi.Slice(parameters)
	first, total := hmm.SampleCategorical(pi, rng.Float64()), 0.0
	for k := range pi {
		if pi[k] = rng.ExpFloat64(); k == first {
			pi[k] += rng.ExpFloat64()
		}
		total += pi[k]
	}
	for k := range pi {
		pi[k] /= total
	}
}
