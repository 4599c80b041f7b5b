package hmm

import (
	"context"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// Maximiser is a model that implements the M-step of Baum-Welch.
type Maximiser interface {
	// Tables returns the log probabilities at the current parameters.
	Tables() Tables
	// Maximise updates the parameters to increase the expected complete-data log-likelihood, given counts.
	Maximise(counts Tables)
}

// StoppingCriteria specifies when Baum-Welch terminates.
type StoppingCriteria struct {
	// MaxIterations is the maximum number of M-steps.
	MaxIterations int
	// Tolerance, if positive, is the increase in log-likelihood below which an iteration counts as converged.
	Tolerance float64
	// Trace, if set, is called before the first iteration and after each.
	Trace func(iteration int, logLikelihood float64)
}

// EMResult is the outcome of Baum-Welch.
type EMResult struct {
	LogLikelihood  float64 // at the model's final parameters
	IterationCount int
	Converged      bool // Tolerance was met within MaxIterations
}

// BaumWelch runs expectation-maximisation (EM) towards a local maximum of model's likelihood. It returns early if
// the log-likelihood is not finite or ctx is cancelled.
func BaumWelch(ctx context.Context, kernel *Kernel, model Maximiser, criteria StoppingCriteria) (result EMResult) {
	for ; ; result.IterationCount++ {
		p := model.Tables()
		counts, previous := kernel.getCountsBuffer(p), result.LogLikelihood
		result.LogLikelihood = kernel.ComputeExpectedCounts(counts, p)
		if criteria.Trace != nil {
			criteria.Trace(result.IterationCount, result.LogLikelihood)
		}
		result.Converged = result.IterationCount > 0 && criteria.Tolerance > 0 && numeric.IsFinite(result.LogLikelihood) && result.LogLikelihood-previous < criteria.Tolerance
		if result.Converged || result.IterationCount >= criteria.MaxIterations || !numeric.IsFinite(result.LogLikelihood) || ctx.Err() != nil {
			return result
		}
		model.Maximise(counts)
	}
}
