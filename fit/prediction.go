package fit

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/internal/family"
	"github.com/hmmc-dev/hmmc/model"
)

// PoorPrediction is the finding of [Update] that the new observations are improbable under the earlier posterior.
const PoorPrediction Kind = "poor_prediction"

const (
	predictionDrawCount = 100
	// predictionSignificance is the level of each of the two tests of checkPredictions.
	predictionSignificance = 0.001
	// minTailProbability is the resolution of a tail probability that is computed as 1 - CDF.
	minTailProbability = 1e-12
)

// predictionTail holds the one-step predictive probabilities of values at most, and at least, the observed one.
type predictionTail struct {
	step, column int
	lower, upper float64
}

// computePredictionTails averages over draws the tails of each observation at steps. Angles have no tails, and are omitted.
// For a categorical value both are its probability times half the number of levels, which bounds the two-sided probability.
func computePredictionTails(m *model.Model, draws [][]float64, steps []int) (tails []predictionTail) {
	for _, t := range steps {
		for c, f := range m.Families() {
			if m.HasLikelihoodTerm(c, t) && f.Kind() != family.Angles {
				tails = append(tails, predictionTail{step: t, column: c})
			}
		}
	}
	instance, stateCount := m.NewInstance(draws[0]), m.States()
	for _, draw := range draws {
		instance.SetParameters(draw)
		predicted := instance.PredictAllStates()
		for i := range tails {
			tail := &tails[i]
			for k, probability := range predicted[tail.step*stateCount:][:stateCount] {
				below, atMost := instance.ComputeCDFBounds(tail.column, k, tail.step)
				lower, upper := atMost, 1-below
				if levels := m.Data().Columns[tail.column].Levels; levels != nil {
					lower = (atMost - below) * float64(len(levels)) / 2
					upper = lower
				}
				tail.lower += probability * lower / float64(len(draws))
				tail.upper += probability * upper / float64(len(draws))
			}
		}
	}
	return tails
}

// checkPredictions returns a finding if the observations at steps are improbable under draws: either the
// most extreme one, with Bonferroni's correction, or all of them together, by Fisher's method.
func checkPredictions(m *model.Model, draws [][]float64, steps []int) []Finding {
	tails := computePredictionTails(m, draws, steps)
	if len(tails) == 0 {
		return nil
	}
	pValues, statistic, count := make([]float64, len(tails)), 0.0, float64(len(tails))
	for i, tail := range tails {
		if pValues[i] = minTailProbability; min(tail.lower, tail.upper) > minTailProbability { // NaN follows an impossible step
			pValues[i] = min(2*min(tail.lower, tail.upper), 1)
		}
		statistic -= 2 * math.Log(pValues[i])
	}
	worst := floats.MinIdx(pValues)
	if pValues[worst]*count >= predictionSignificance && (distuv.ChiSquared{K: 2 * count}).Survival(statistic) >= predictionSignificance {
		return nil
	}
	tail, data := tails[worst], m.Data()
	location, adjective, probability := data.TimeAxis.FormatTime(data.TimeAt(tail.step)), "low", fmt.Sprintf("%.1g", pValues[worst])
	if len(data.Ends) > 1 {
		location += fmt.Sprintf(" of sequence %q", data.SequenceName(data.FindSequence(tail.step)))
	}
	if data.Columns[tail.column].Levels != nil {
		adjective = "rare"
	} else if tail.upper < tail.lower {
		adjective = "high"
	}
	if pValues[worst] <= minTailProbability {
		probability = "under " + probability
	}
	return []Finding{NewFinding(PoorPrediction,
		"The new rows do not fit the earlier model. The most extreme is %q at %s, which is too %s: its one-step predictive p-value is %s. Check the rows; if they are right, fit the whole series to choose the model again.",
		data.Columns[tail.column].Name, location, adjective, probability)}
}
