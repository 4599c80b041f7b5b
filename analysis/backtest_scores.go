package analysis

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// BacktestModels names the fitted model and the baselines of a backtest.
var BacktestModels = [...]string{"hmmc", "naive", "seasonal"}

// BacktestScore holds the mean scores of one of BacktestModels.
type BacktestScore struct {
	Model string
	// Step is the number of steps ahead, or 0 for all of them. Count is the number of outcomes.
	Step, Count int
	// WIS is the weighted interval score; lower is better.
	WIS float64
	// LogScore is the log predictive probability or density of the outcome; higher is better. It is NaN for a baseline.
	LogScore float64
	// Coverage50 and Coverage95 are the proportions of outcomes in the closed central intervals.
	Coverage50, Coverage95 float64
	// Calibration holds the proportion of outcomes below each hub quantile. A tie counts as half.
	Calibration []float64
}

// ScoreBacktest returns the scores of the forecasts that have an outcome, by model and then by step. Without byStep it pools the steps.
func ScoreBacktest(forecasts []BacktestForecast, byStep bool) (scores []BacktestScore) {
	levels := ListHubQuantiles()
	for m, name := range BacktestModels {
		var sums []BacktestScore // by step
		for _, f := range forecasts {
			if f.Quantiles[m] == nil || math.IsNaN(f.Outcome) {
				continue
			}
			step := f.Step * int(numeric.Indicator(byStep))
			for len(sums) <= step {
				sums = append(sums, BacktestScore{Model: name, Step: len(sums), Calibration: make([]float64, len(levels))})
			}
			if sums[step].addForecast(levels, f.Quantiles[m], f.Outcome); m == 0 {
				sums[step].LogScore += f.LogScore
			} else {
				sums[step].LogScore = math.NaN()
			}
		}
		for _, s := range sums {
			if n := float64(s.Count); n > 0 {
				s.WIS, s.LogScore, s.Coverage50, s.Coverage95 = s.WIS/n, s.LogScore/n, s.Coverage50/n, s.Coverage95/n
				floats.Scale(1/n, s.Calibration)
				scores = append(scores, s)
			}
		}
	}
	return scores
}

// addForecast adds the scores of one forecast to the sums in s. The WIS is twice the mean quantile loss.
func (s *BacktestScore) addForecast(levels, quantiles []float64, outcome float64) {
	for i, q := range quantiles {
		s.WIS += 2 * (numeric.Indicator(outcome < q) - levels[i]) * (q - outcome) / float64(len(levels))
		s.Calibration[i] += numeric.Indicator(outcome < q) + numeric.Indicator(outcome == q)/2
	}
	covers := func(lower, upper float64) float64 {
		return numeric.Indicator(quantiles[slices.Index(levels, lower)] <= outcome && outcome <= quantiles[slices.Index(levels, upper)])
	}
	s.Count, s.Coverage50, s.Coverage95 = s.Count+1, s.Coverage50+covers(0.25, 0.75), s.Coverage95+covers(0.025, 0.975)
}
