package param

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"
)

// DrawFromPrior replaces each free entry of state, along the first axis, by a draw from its prior.
// It leaves a shared block unchanged, and one that has only a conditional prior.
func (b *Block) DrawFromPrior(parameters []float64, state int, rng *rand.Rand) {
	if b.Derived || b.Dependent || b.Shared || b.Prior == "" && b.Support != Circle {
		return
	}
	if b.Support == Simplex {
		b.drawDistribution(parameters, state, rng)
		return
	}
	lower, upper := b.Bounds()
	for e := state; e < b.Size(); e += b.Axes[0].Size {
		switch p := b.priors[e]; {
		case !b.IsFree(e):
		case b.Support == Circle:
			parameters[b.Offset+e] = math.Pi * (2*rng.Float64() - 1)
		default:
			massBelow := 0.0
			if b.Support != Real {
				massBelow = p.reference.CDF(lower)
			}
			parameters[b.Offset+e] = p.reference.Quantile(min(massBelow+rng.Float64()*p.computeMassBelow(b.Definition, upper), 1))
		}
	}
}

// drawDistribution draws the free entries of distribution i from their Dirichlet prior.
func (b *Block) drawDistribution(parameters []float64, i int, rng *rand.Rand) {
	entries, mass := b.listFreeEntries(i)
	values, total := b.Slice(parameters), 0.0
	for _, e := range entries {
		values[e] = distuv.Gamma{Alpha: b.concentration[e], Beta: 1, Src: rng}.Rand() + minFreeProbability
		total += values[e]
	}
	for _, e := range entries {
		values[e] *= mass / total
	}
}

// ShiftOdds multiplies by factor the odds of outcome first to outcome second in each distribution where both are free, and preserves
// their sum. It returns the change in the log prior density of the log odds.
func (b *Block) ShiftOdds(parameters []float64, first, second int, factor float64) (logRatio float64) {
	values, n := b.Slice(parameters), b.DistributionCount()
	for i := range n {
		if e, f := first*n+i, second*n+i; b.IsFree(e) && b.IsFree(f) {
			scale := (values[e] + values[f]) / (factor*values[e] + values[f])
			values[e], values[f] = values[e]*factor*scale, values[f]*scale
			logRatio += b.concentration[e]*math.Log(factor*scale) + b.concentration[f]*math.Log(scale)
		}
	}
	return logRatio
}
