package diagnostics

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

const (
	// priorPower and its reciprocal are the powers to which the prior is raised.
	priorPower = 1.01
	// Draws are winsorised at fenceWidth interquartile ranges beyond the quartiles (Tukey's outer fences): 4.7
	// standard deviations from the mean of a normal.
	fenceWidth = 3
)

// PowerScaling measures the sensitivity of a posterior to raising its prior to a power (Kallioinen et al. 2023).
// It is not safe for concurrent use.
type PowerScaling struct {
	weights [2][]float64 // of the draws under the weaker and the stronger prior
	sorter  radixSorter
}

// NewPowerScaling weights the draws, given the log prior density of each up to a constant.
func NewPowerScaling(logPrior []float64) *PowerScaling {
	return &PowerScaling{weights: computePowerWeights(logPrior, priorPower)}
}

// computePowerWeights returns the normalised importance weights of the draws under the prior raised to 1/power and to power.
func computePowerWeights(logPrior []float64, power float64) (weights [2][]float64) {
	var smoother ParetoSmoother
	for i, exponent := range [2]float64{1 / power, power} {
		weights[i] = floats.ScaleTo(make([]float64, len(logPrior)), exponent-1, logPrior)
		smoother.Smooth(weights[i])
		for d, w := range weights[i] {
			weights[i][d] = math.Exp(w)
		}
	}
	return weights
}

// ComputeIntervalShift returns the largest change in an end point of the central interval with probability level, as a
// proportion of its width, when the prior is raised to the power 1/2 or 2. Importance sampling cannot move an end point
// beyond the draws, so a large shift is underestimated. draws must be in the order of logPrior. For a constant it returns 0.
func ComputeIntervalShift(draws, logPrior []float64, level float64) (shift float64) {
	var sorter radixSorter
	sorter.sort(draws)
	tails := [2]float64{(1 - level) / 2, (1 + level) / 2}
	ends := [2]float64{Quantile(sorter.sorted, tails[0]), Quantile(sorter.sorted, tails[1])}
	if !(ends[1] > ends[0]) {
		return 0
	}
	for _, weights := range computePowerWeights(logPrior, 2) {
		side, cumulative := 0, 0.0
		for i, draw := range sorter.order[:len(draws)] {
			for cumulative += weights[draw]; side < len(tails) && cumulative >= tails[side]; side++ {
				shift = max(shift, math.Abs(sorter.sorted[i]-ends[side])/(ends[1]-ends[0]))
			}
		}
	}
	return shift
}

// Sensitivity returns the cumulative Jensen-Shannon distance of one quantity's posterior per doubling of the
// prior's power. The usual threshold for prior sensitivity is 0.05. draws must be in the order of logPrior.
//
// The draws are first winsorised at three interquartile ranges beyond the quartiles, since a few outliers would
// otherwise dominate the result. The sensitivity of a constant is 0.
func (s *PowerScaling) Sensitivity(draws []float64) float64 {
	if len(draws) != len(s.weights[0]) {
		panic("diagnostics: len(draws) must equal len(logPrior)")
	}
	if len(draws) == 0 || floats.HasNaN(draws) {
		return math.NaN()
	}
	s.sorter.sort(draws)
	sorted := s.sorter.sorted
	lower, upper := Quantile(sorted, 0.25), Quantile(sorted, 0.75)
	if lower == upper {
		return 0
	}
	for i, x := range sorted {
		sorted[i] = clamp((x-lower)/(upper-lower), -fenceWidth, 1+fenceWidth)
	}
	return (s.computeDistance(s.weights[0]) + s.computeDistance(s.weights[1])) / (2 * math.Log2(priorPower))
}

// computeDistance returns sqrt(integral of divergence(P, Q) / integral of (P + Q)) for the unweighted and weighted
// empirical CDFs P and Q, or for their complements if that is larger.
func (s *PowerScaling) computeDistance(weights []float64) float64 {
	sorted, uniformWeight := s.sorter.sorted, 1/float64(len(weights))
	var q, below, belowBound, above, aboveBound float64
	for i, draw := range s.sorter.order[:len(sorted)-1] {
		q += weights[draw]
		p, width := float64(i+1)*uniformWeight, sorted[i+1]-sorted[i]
		below += width * computeDivergence(p, q)
		above += width * computeDivergence(1-p, 1-q)
		belowBound += width * (p + q)
		aboveBound += width * (2 - p - q)
	}
	return math.Sqrt(max(below/belowBound, above/aboveBound) / math.Ln2)
}

// computeDivergence is p log(p/m) + q log(q/m), with m the mean of p > 0 and q.
func computeDivergence(p, q float64) float64 {
	m := (p + q) / 2
	d := (q - m) / m
	if d2 := d * d; d2 < 1e-3 {
		return m * d2 * (1 + d2*(1.0/6+d2*(1.0/15))) // Taylor series, accurate to 1e-10
	}
	if q <= 0 {
		return p * math.Ln2
	}
	return p*math.Log(p/m) + q*math.Log(q/m)
}
