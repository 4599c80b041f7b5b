package schema

import (
	"math"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// BacktestDocument is what backtest prints under --json.
type BacktestDocument struct {
	Format int `json:"format"`
	// Scores has an element for each model and step ahead. Overall pools the steps, and both pool the groups.
	Scores  []Score         `json:"scores"`
	Overall []Score         `json:"overall"`
	Groups  []BacktestGroup `json:"groups"`
	Seed    uint64          `json:"seed"`
	Report  string          `json:"report,omitempty"`
	Notes   []string        `json:"notes,omitempty"`
	// OK is false if a group or an origin has no forecast.
	OK bool `json:"ok"`
}

// Score is an analysis.BacktestScore.
type Score struct {
	Model      string `json:"model"`
	Step       int    `json:"step,omitempty"`
	Count      int    `json:"count"`
	WIS        Number `json:"wis"`
	LogScore   Number `json:"log_score"`
	Coverage50 Number `json:"coverage_50"`
	Coverage95 Number `json:"coverage_95"`
	// Calibration has an element for each hub quantile.
	Calibration []float64 `json:"-"`
}

// BacktestGroup is the backtest of one group, or of all the data.
type BacktestGroup struct {
	Name     string            `json:"group"`
	Origins  int               `json:"origins"`
	Overall  []Score           `json:"overall"`
	Refits   []BacktestRefit   `json:"refits"`
	Failures []BacktestFailure `json:"failures"`
	// Result is nil if the whole group failed.
	Result *analysis.BacktestResult `json:"-"`
}

// BacktestRefit is the model that was fitted at an origin.
type BacktestRefit struct {
	Origin string `json:"origin"`
	States int    `json:"states"`
	*Structure
}

// BacktestFailure is an origin without a forecast. Origin is empty if the whole group failed.
type BacktestFailure struct {
	Origin string `json:"origin,omitempty"`
	Error  string `json:"error"`
}

// NewBacktestGroup converts the return values of analysis.Backtest.
func NewBacktestGroup(name string, result *analysis.BacktestResult, err error) BacktestGroup {
	g := BacktestGroup{Name: name, Overall: []Score{}, Refits: []BacktestRefit{}, Failures: []BacktestFailure{}, Result: result}
	if err != nil {
		g.Failures = append(g.Failures, BacktestFailure{Error: FormatError(err)})
		return g
	}
	g.Origins, g.Overall = result.OriginCount, newScores(result.Forecasts, false)
	for _, r := range result.Refits {
		g.Refits = append(g.Refits, BacktestRefit{result.Data.TimeAxis.FormatTime(r.Origin), r.Spec.States, NewStructure(r.Spec)})
	}
	for _, f := range result.Failures {
		g.Failures = append(g.Failures, BacktestFailure{result.Data.TimeAxis.FormatTime(f.Origin), FormatError(f.Err)})
	}
	return g
}

// NewBacktestDocument pools the scores of groups.
func NewBacktestDocument(groups []BacktestGroup, seed uint64) BacktestDocument {
	d := BacktestDocument{Format: DocumentFormat, Groups: groups, Seed: seed, OK: true}
	var forecasts []analysis.BacktestForecast
	for _, g := range groups {
		if d.OK = d.OK && len(g.Failures) == 0; g.Result != nil {
			forecasts, d.Notes = append(forecasts, g.Result.Forecasts...), FormatTexts(g.Result.Notes)
		}
	}
	d.Scores, d.Overall = newScores(forecasts, true), newScores(forecasts, false)
	return d
}

func newScores(forecasts []analysis.BacktestForecast, byStep bool) []Score {
	return append([]Score{}, numeric.Map(analysis.ScoreBacktest(forecasts, byStep), func(s analysis.BacktestScore) Score {
		return Score{s.Model, s.Step, s.Count, Number(s.WIS), Number(s.LogScore), Number(s.Coverage50), Number(s.Coverage95), s.Calibration}
	})...)
}

// ComputeRelativeWIS returns the WIS of s over that of the element of scores for baseline and the same step.
// It is NaN if that is absent, is 0, or has another number of outcomes.
func (s Score) ComputeRelativeWIS(scores []Score, baseline string) float64 {
	for _, other := range scores {
		if other.Model == baseline && other.Step == s.Step && other.Count == s.Count && other.WIS > 0 {
			return float64(s.WIS / other.WIS)
		}
	}
	return math.NaN()
}
