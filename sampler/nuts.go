package sampler

import "math"

// maxLogWeight keeps the sum of a trajectory's weights finite. It applies only when a chain starts hundreds of log
// units below the typical set.
const maxLogWeight = 600

// span summarises consecutive points of a trajectory by their first, last and summed momenta, per coordinate.
type span []struct{ first, last, sum float64 }

// reset makes s the span of one point.
func (s span) reset(momentum []float64) {
	for i, m := range momentum[:len(s)] {
		s[i].first, s[i].last, s[i].sum = m, m, m
	}
}

func (s span) reverse() {
	for i := range s {
		s[i].first, s[i].last = s[i].last, s[i].first
	}
}

// merge appends next to s and reports whether the result has no U-turn. It tests the merged span, s with the first
// point of next, and next with the last point of s. Each end of the merged span subtracts lookahead times its
// momentum from the sum, which is symmetric in time and so preserves detailed balance.
func (s span) merge(next span, lookahead float64) bool {
	var mergedFirst, mergedLast, leftFirst, leftLast, rightFirst, rightLast float64
	next = next[:len(s)]
	for i := range s {
		a, b := &s[i], &next[i]
		merged, left, right := a.sum+b.sum, a.sum+b.first, a.last+b.sum
		mergedFirst += (merged - lookahead*a.first) * a.first
		mergedLast += (merged - lookahead*b.last) * b.last
		leftFirst += left * a.first
		leftLast += left * b.first
		rightFirst += right * a.last
		rightLast += right * b.last
		a.last, a.sum = b.last, merged
	}
	return mergedFirst > 0 && mergedLast > 0 && leftFirst > 0 && leftLast > 0 && rightFirst > 0 && rightLast > 0
}

// tree is the workspace of one NUTS trajectory. A point's weight is exp(initialEnergy - energy).
type tree struct {
	trajectory span
	subtrees   []span // by depth, the later half of a subtree under construction

	end           *phasePoint          // the end being extended
	coefficients  leapfrogCoefficients // signed by its direction
	initialEnergy float64
	newWeight     float64 // of the points of the current doubling
	acceptanceSum float64 // sum of min(1, weight) over all new points
	leapfrogCount int
	divergent     bool
}

func newTree(dim, maxDepth int) tree {
	t := tree{trajectory: make(span, dim), subtrees: make([]span, maxDepth)}
	for i := range t.subtrees {
		t.subtrees[i] = make(span, dim)
	}
	return t
}

// runNUTS makes one transition of multinomial NUTS (Betancourt 2017, arXiv:1701.02434).
func (c *Chain) runNUTS(info *Info) {
	t := &c.tree
	t.initialEnergy, t.acceptanceSum, t.leapfrogCount, t.divergent = c.current.energy, 0, 0, false
	t.trajectory.reset(c.current.momentum)
	c.ends[0].copyFrom(c.current)
	c.ends[1].copyFrom(c.current)
	t.coefficients = c.coefficients
	side, weight := 0, 1.0
	for depth := range c.settings.MaxDepth {
		if c.rng.Uint64()&1 == 1 {
			side, t.coefficients = 1-side, t.coefficients.reversed()
			t.trajectory.reverse()
		}
		t.end, t.newWeight = c.ends[side], 0
		if !c.buildSubtree(t.subtrees[depth], depth) {
			break
		}
		info.TreeDepth++
		// Biased progressive sampling: accept the new subtree's candidate with probability min(1, newWeight/weight).
		if t.newWeight >= weight || c.rng.Float64()*weight < t.newWeight {
			c.current, c.candidate = c.candidate, c.current
		}
		weight += t.newWeight
		if !t.trajectory.merge(t.subtrees[depth], c.getLookahead(depth)) {
			break
		}
		if limit := c.settings.MaxPathLength; limit > 0 && math.Ldexp(c.coefficients.stepSize, depth+1) >= limit {
			break
		}
	}
	info.LeapfrogCount, info.Divergent = t.leapfrogCount, t.divergent
	info.AcceptStat = t.acceptanceSum / float64(max(t.leapfrogCount, 1))
}

// getLookahead returns the lookahead for merging two spans of 2^depth points. On a nearly Gaussian target, half a
// step avoids doubling a trajectory that is just short of half a period. It is 0 for single points.
func (c *Chain) getLookahead(depth int) float64 {
	if c.nearGaussian && depth > 0 {
		return 0.5
	}
	return 0
}

// buildSubtree adds 2^depth points, summarised in s, and reports whether they have no U-turn or divergence.
func (c *Chain) buildSubtree(s span, depth int) bool {
	if depth == 0 {
		return c.buildLeaf(s)
	}
	secondHalf := c.tree.subtrees[depth-1]
	return c.buildSubtree(s, depth-1) && c.buildSubtree(secondHalf, depth-1) && s.merge(secondHalf, c.getLookahead(depth-1))
}

func (c *Chain) buildLeaf(s span) bool {
	if c.isCancelled() {
		return false
	}
	t := &c.tree
	outcome := c.integrateAdaptively(t.end, t.coefficients)
	t.leapfrogCount++
	energyError := t.end.energy - t.initialEnergy
	if t.divergent = outcome == stepDiverged || energyError > maxEnergyError; t.divergent || outcome == stepIrreversible {
		return false
	}
	weight := math.Exp(min(-energyError, maxLogWeight))
	if outcome == stepWhole { // adaptation counts a subdivided step as rejected, so that such steps stay rare
		t.acceptanceSum += min(weight, 1)
	}
	t.newWeight += weight
	// Reservoir sampling selects each point of the doubling with probability proportional to its weight.
	if weight == t.newWeight || c.rng.Float64()*t.newWeight < weight {
		if outcome == stepSubdivided {
			c.evaluateTarget(t.end) // the reversibility check evaluated other points since
		}
		c.candidate.copyFrom(t.end)
		c.storeQuantities(c.candidate)
	}
	s.reset(t.end.momentum)
	return true
}
