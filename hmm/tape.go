package hmm

import "github.com/hmmc-dev/hmmc/ad"

// TableVars are [Tables] of log probabilities on a tape.
type TableVars struct{ Initial, Transition, Emission ad.Var }

// Values returns the tables' values on t.
func (v TableVars) Values(t *ad.Tape) Tables {
	return Tables{t.Value(v.Initial), t.Value(v.Transition), t.Value(v.Emission)}
}

// RecordLogLikelihood records the forward recursion step by step, and returns the log-likelihood:
//
//	alpha[1,j] = log pi[j] + log b[j](y[1])
//	alpha[t,j] = log b[j](y[t]) + logsumexp_i(alpha[t-1,i] + log A[i,j])
//	log L      = logsumexp_j alpha[T,j]
func (s *Series) RecordLogLikelihood(t *ad.Tape, v TableVars) ad.Var {
	stateCount, matrixCount, emissionCount := v.Values(t).Shape()
	var buffers [2][MaxStates]ad.Var
	nextAlpha, column := buffers[0][:stateCount], buffers[1][:stateCount]
	gatherColumn := func(table ad.Var, first, step int) ad.Var {
		if step == 1 {
			return table.Slice(first, first+stateCount)
		}
		for k := range column {
			column[k] = table.At(first + k*step)
		}
		return t.Concat(column...)
	}
	logLikelihood := t.Input(0)
	s.forEachSequence(func(begin, end int) {
		alpha := v.Initial
		for step := begin; step < end; step++ {
			if step > begin {
				for j := range nextAlpha {
					incoming := gatherColumn(v.Transition, j*stateCount*matrixCount+s.getTransitionIndex(step), matrixCount)
					nextAlpha[j] = t.LogSumExp(t.Add(alpha, incoming))
				}
				alpha = t.Concat(nextAlpha...)
			}
			alpha = t.Add(alpha, gatherColumn(v.Emission, int(s.EmissionIndex[step]), emissionCount))
		}
		logLikelihood = t.Add(logLikelihood, t.LogSumExp(alpha))
	})
	return logLikelihood
}

// RecordLogLikelihood records the log-likelihood as one operation, whose adjoint is the expected counts.
func (k *Kernel) RecordLogLikelihood(t *ad.Tape, v TableVars) ad.Var {
	out, value := t.NewVar(1)
	counts := Tables{t.NewPartials(out, v.Initial), t.NewPartials(out, v.Transition), t.NewPartials(out, v.Emission)}
	value[0] = k.ComputeExpectedCounts(counts, v.Values(t))
	return out
}
