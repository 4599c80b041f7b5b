package sampler

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/internal/numeric"
)

const (
	minBridgeDrawCount = 32
	// The draws are split into bridgeBlockCount blocks, assigned alternately to the proposal fit and the
	// estimator, so that every chain contributes to both and the two halves are nearly independent.
	bridgeBlockCount    = 16
	maxBridgeIterations = 1000
)

// RunBridgeSampling estimates the log normalising constant of target, and its standard error, by iterative bridge
// sampling (Meng and Wong 1996). draws holds the concatenated chains, in sampling order. Half of them fit the
// proposal, a mixture of max(1, len(modes)) Gaussians. It evaluates target about len(draws) times.
func RunBridgeSampling(ctx context.Context, target Target, draws [][]float64, modes []Mode, rng *rand.Rand) (logEvidence, standardError float64, err error) {
	dim := target.Dim()
	if len(draws) < minBridgeDrawCount || dim == 0 {
		return 0, 0, fmt.Errorf("sampler: bridge sampling has %d draws of dimension %d; it requires at least %d draws and a positive dimension", len(draws), dim, minBridgeDrawCount)
	}
	if err := validateModes(modes, dim); err != nil {
		return 0, 0, err
	}
	var halves [2][][]float64
	for i, x := range draws {
		if len(x) != dim || !numeric.AllFinite(x) {
			return 0, 0, fmt.Errorf("sampler: draw %d must have %d elements, all finite", i, dim)
		}
		half := i * bridgeBlockCount / len(draws) % 2
		halves[half] = append(halves[half], x)
	}
	proposal, err := fitMixture(halves[0], modes)
	if err != nil {
		return 0, 0, err
	}

	// log(target / proposal) at the held-out draws, and at an equal number of draws from the proposal.
	heldOut := halves[1]
	targetLogRatios, proposalLogRatios := make([]float64, len(heldOut)), make([]float64, len(heldOut))
	proposalDraw, gradient := make([]float64, dim), make([]float64, dim)
	for i, x := range heldOut {
		if err := ctx.Err(); err != nil {
			return 0, 0, err
		}
		targetLogRatios[i] = target.LogDensity(x, gradient) - proposal.logDensity(x)
		if !numeric.IsFinite(targetLogRatios[i]) {
			return 0, 0, fmt.Errorf("sampler: a draw has log density ratio %g; draws must be in the support of target", targetLogRatios[i])
		}
		proposal.draw(proposalDraw, rng)
		proposalLogRatios[i] = target.LogDensity(proposalDraw, gradient) - proposal.logDensity(proposalDraw)
		if !numeric.IsFinite(proposalLogRatios[i]) {
			proposalLogRatios[i] = math.Inf(-1)
		}
	}
	return solveBridge(targetLogRatios, proposalLogRatios)
}

// solveBridge solves E_proposal[r / (r + Z)] = E_target[Z / (r + Z)] for Z, where r = target / proposal. The
// standard error is that of Frühwirth-Schnatter (2004).
func solveBridge(targetLogRatios, proposalLogRatios []float64) (logEvidence, standardError float64, err error) {
	count := len(targetLogRatios)
	numerator, denominator := make([]float64, count), make([]float64, count)
	logEvidence = stat.Mean(targetLogRatios, nil)
	for range maxBridgeIterations {
		for i := range count {
			numerator[i] = 1 / (1 + math.Exp(logEvidence-proposalLogRatios[i]))
			denominator[i] = 1 / (1 + math.Exp(targetLogRatios[i]-logEvidence))
		}
		numeratorMean, numeratorVariance := stat.MeanVariance(numerator, nil)
		denominatorMean, denominatorVariance := stat.MeanVariance(denominator, nil)
		change := math.Log(numeratorMean / denominatorMean)
		if math.Abs(change) < 1e-6 {
			// The variance estimates are invalid if the overlap is less than one effective draw.
			if numeratorMean*float64(count) < 1 {
				break
			}
			variance := numeratorVariance/(numeratorMean*numeratorMean) + estimateAutocorrelationTime(denominator)*denominatorVariance/(denominatorMean*denominatorMean)
			return logEvidence, math.Sqrt(variance / float64(count)), nil
		}
		logEvidence += change
	}
	return 0, 0, errors.New("sampler: bridge sampling found no overlap between the draws and their Gaussian fit; take more draws")
}

// estimateAutocorrelationTime sums the autocorrelations of series over Geyer's initial positive sequence, with a
// minimum of 1.
func estimateAutocorrelationTime(series []float64) float64 {
	centred := append([]float64(nil), series...)
	floats.AddConst(-stat.Mean(series, nil), centred)
	ends := []int{len(centred)}
	product := func(lag int) float64 { return diagnostics.ComputeAutocovariance(centred, ends, lag, 1) }
	sumOfSquares, tau := product(0), -1.0
	for lag := 0; lag+1 < len(centred); lag += 2 {
		pair := product(lag) + product(lag+1)
		if pair <= 0 {
			break
		}
		tau += 2 * pair / sumOfSquares
	}
	return max(tau, 1)
}
