package analysis

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

const (
	// BacktestChains is the default of a refit. With BacktestDraws it gives the 200 draws that a forecast averages over.
	BacktestChains = 2
	// BacktestDraws is the default number of draws per chain of a refit.
	BacktestDraws = 100
	// defaultRefitCount is the number of fits of a backtest without BacktestPlan.Refit.
	defaultRefitCount = 5
)

// BacktestPlan specifies the origins of a backtest.
type BacktestPlan struct {
	// From and To bound the origins, inclusively, on the data's time axis. A nil To is the last time that has a later step.
	From float64
	To   *float64
	// Steps is the number of steps ahead.
	Steps int
	// Refit is the number of origins between fits. The default gives about five fits.
	Refit int
}

// BacktestResult holds the forecasts of a backtest.
type BacktestResult struct {
	Data model.Data
	// Forecasts is ordered by origin, sequence, step and column.
	Forecasts []BacktestForecast
	Refits    []BacktestRefit
	// Failures lists the origins without a forecast. The baselines omit them too.
	Failures    []BacktestFailure
	OriginCount int
	Notes       []message.Text
}

// BacktestForecast is the forecast of one value from one origin.
type BacktestForecast struct {
	// Sequence is 0-based, and Step 1-based.
	Sequence, Step int
	Column         string
	// Origin and Time are on the data's time axis. Time is NaN if it is unknown.
	Origin, Time float64
	// Quantiles holds the quantiles at [ListHubQuantiles] for each of BacktestModels, or nil where a baseline has none.
	Quantiles [len(BacktestModels)][]float64
	// Outcome is NaN if the value is missing, censored or beyond the data. LogScore is its log predictive probability or density.
	Outcome, LogScore float64
}

// BacktestRefit is the model that was chosen and fitted at an origin.
type BacktestRefit struct {
	Origin float64
	Spec   model.Spec
}

// BacktestFailure is the error of the fit or of the forecast at an origin.
type BacktestFailure struct {
	Origin float64
	Err    error
}

// Backtest forecasts from each time in the plan's range, using only the data up to that time. At every plan.Refit origins
// it chooses and fits the model as [fit.Run] does, with fewer draws by default; in between it filters with the latest draws.
// The only later values that a forecast reads are the covariates, exposure and trials that [Horizon.Future] would supply.
func Backtest(ctx context.Context, data model.Data, spec model.Spec, plan BacktestPlan, options fit.Options) (*BacktestResult, error) {
	options.Chains, options.Draws = cmp.Or(options.Chains, BacktestChains), cmp.Or(options.Draws, BacktestDraws)
	options.CostBudget = cmp.Or(options.CostBudget, 1) // no further sampling after a failed check
	options, err := options.Resolve()
	if err = cmp.Or(err, data.Validate()); err != nil {
		return nil, err
	}
	origins, err := plan.listOrigins(data)
	if err != nil {
		return nil, err
	}
	blocks := slices.Collect(slices.Chunk(origins, cmp.Or(plan.Refit, (len(origins)+defaultRefitCount-1)/defaultRefitCount)))
	advance, workerCount := options.StartStage("origins", len(origins)), min(options.Threads, len(blocks))
	options.Threads, options.MemoryLimit, options.Progress = (options.Threads+workerCount-1)/workerCount, options.MemoryLimit/int64(workerCount), nil
	parts := make([]BacktestResult, len(blocks))
	if err := parallel.For(ctx, workerCount, len(blocks), func(b int) {
		runner := backtestRunner{BacktestResult: &parts[b], spec: spec, stepCount: plan.Steps, options: options}
		runner.Data = data
		for _, origin := range blocks[b] {
			if err := cmp.Or(ctx.Err(), runner.forecastOrigin(ctx, origin)); ctx.Err() != nil {
				return
			} else if err != nil {
				runner.Failures = append(runner.Failures, BacktestFailure{origin, err})
			}
			advance(1)
		}
	}); err != nil {
		return nil, err
	}
	result := &BacktestResult{Data: data, OriginCount: len(origins)}
	for _, part := range parts {
		result.Forecasts, result.Refits, result.Failures = append(result.Forecasts, part.Forecasts...), append(result.Refits, part.Refits...), append(result.Failures, part.Failures...)
	}
	if len(result.Failures) == len(origins) {
		return nil, message.Errorf("at the origin %s: %w", data.TimeAxis.FormatTime(origins[len(origins)-1]), result.Failures[len(origins)-1].Err)
	}
	if inputs := listSpecInputs(spec); len(inputs) > 0 {
		result.Notes = append(result.Notes, message.Format("The forecasts use the actual later values of %q, as if {Horizon.Future} had supplied them. The scores are optimistic unless those are known in advance.", inputs))
	}
	return result, nil
}

// listOrigins validates the plan, and returns the distinct times of data in its range, in ascending order.
func (plan BacktestPlan) listOrigins(data model.Data) ([]float64, error) {
	switch {
	case plan.Steps < 1 || plan.Steps > MaxHorizon:
		return nil, message.Errorf("{BacktestPlan.Steps=%d}: use 1 to %d steps", plan.Steps, MaxHorizon)
	case plan.Refit < 0:
		return nil, message.Errorf("{BacktestPlan.Refit=%d}: use 1 or more origins", plan.Refit)
	}
	times := make([]float64, data.StepCount())
	for t := range times {
		times[t] = data.TimeAt(t)
	}
	slices.Sort(times)
	times = slices.Compact(times)
	first, last, tolerance := times[0], times[len(times)-1], getTimeTolerance(data)
	origins := slices.DeleteFunc(times, func(time float64) bool {
		return !(time >= plan.From-tolerance) || plan.To == nil && time == last || plan.To != nil && !(time <= *plan.To+tolerance)
	})
	if len(origins) == 0 {
		return nil, message.Errorf("{BacktestPlan.From} and {BacktestPlan.To} select no origin; the data run from %s to %s", data.TimeAxis.FormatTime(first), data.TimeAxis.FormatTime(last))
	}
	return origins, nil
}

// getTimeTolerance returns the rounding error that a bound on the times of data may have.
func getTimeTolerance(data model.Data) float64 { return 1e-6 * data.TimeAxis.Step }

// backtestRunner forecasts from the consecutive origins that share a fit.
type backtestRunner struct {
	*BacktestResult
	spec      model.Spec
	stepCount int
	options   fit.Options
	fitted    *fit.Result // nil until a fit succeeds
}

// forecastOrigin appends the forecasts of the sequences that have a step at origin.
func (b *backtestRunner) forecastOrigin(ctx context.Context, origin float64) error {
	var pastWindows, futureWindows []model.Window
	needsRows := len(listSpecInputs(b.spec)) > 0 || b.Data.TimeAxis.Times != nil && b.Data.TimeAxis.Step == 0
	future := model.Data{}
	for s := range b.Data.Ends {
		begin, end := b.Data.SequenceRange(s)
		cut := begin
		for cut < end && b.Data.TimeAt(cut) <= origin {
			cut++
		}
		if cut > begin {
			pastWindows = append(pastWindows, model.Window{Begin: begin, End: cut})
		}
		if cut > begin && b.Data.TimeAt(cut-1) == origin && (cut < end || !needsRows) {
			futureWindows = append(futureWindows, model.Window{Begin: cut, End: min(cut+b.stepCount, end)})
			future.Ends, future.Sequences = append(future.Ends, len(futureWindows)*b.stepCount), append(future.Sequences, b.Data.SequenceName(s))
		}
	}
	if len(futureWindows) == 0 {
		return nil
	} else if needsRows {
		future = extractWindows(b.Data, futureWindows)
		future.Columns = slices.DeleteFunc(future.Columns, func(c model.Column) bool {
			return !slices.ContainsFunc(listSpecInputs(b.spec), func(name string) bool { return isColumnName(b.Data, name, c) })
		})
	}
	result, err := b.conditionOn(ctx, extractWindows(b.Data, pastWindows), origin)
	if err != nil {
		return err
	}
	forecast, err := Forecast(ctx, result, Horizon{Future: &future, Level: fit.DefaultLevel, Quantiles: ListHubQuantiles()})
	if err == nil {
		b.appendForecasts(forecast, pastWindows, origin)
	}
	return err
}

func isColumnName(data model.Data, name string, column model.Column) bool {
	found, err := data.FindColumn(name)
	return err == nil && found.Name == column.Name
}

// conditionOn applies the latest draws to past. It fits the model if there are none, or if past is impossible under them.
func (b *backtestRunner) conditionOn(ctx context.Context, past model.Data, origin float64) (*fit.Result, error) {
	if b.fitted != nil {
		if result, err := On(b.fitted, past); err == nil {
			return result, nil
		}
	}
	if resolved, err := b.spec.Resolve(past); err == nil && !slices.ContainsFunc(resolved.Columns, func(c model.Observed) bool { return c.Family != "categorical" }) {
		return nil, errors.New("a backtest scores quantiles, and a categorical column has none")
	}
	result, err := fit.Run(ctx, past, b.spec, b.options)
	if err != nil {
		return nil, err
	}
	b.fitted, b.Refits = result, append(b.Refits, BacktestRefit{origin, result.Model.Spec()})
	return result, nil
}

// appendForecasts adds the baselines and outcomes to forecast, whose sequences are pastWindows of the data.
func (b *backtestRunner) appendForecasts(forecast *ForecastResult, pastWindows []model.Window, origin float64) {
	period := findCycleLength(b.Data.TimeAxis, forecast.Model.Spec())
	for i, step := range forecast.Steps {
		window := pastWindows[step.Sequence]
		sequence, target := b.Data.FindSequence(window.Begin), window.End-1+step.Step
		for c, p := range step.Columns {
			if p.Quantiles == nil {
				continue
			}
			column, _ := b.Data.FindColumn(forecast.Model.Data().Columns[c].Name)
			history := listExactValues(column, window)
			f := BacktestForecast{Sequence: sequence, Step: step.Step, Column: column.Name, Origin: origin, Time: step.Time, Outcome: math.NaN(), LogScore: math.NaN()}
			f.Quantiles = [...][]float64{p.Quantiles, forecastNaive(history, step.Step), forecastSeasonal(history, step.Step, period)}
			if target < b.Data.Ends[sequence] {
				f.Outcome = listExactValues(column, model.Window{Begin: target, End: target + 1})[0]
			}
			if !math.IsNaN(f.Outcome) {
				if f.LogScore = forecast.LogDensity(i, c, f.Outcome); forecast.Model.Families()[c].Kind() == model.Angles {
					f.Outcome = p.Mean + numeric.WrapAngle(f.Outcome-p.Mean)
				}
			}
			b.Forecasts = append(b.Forecasts, f)
		}
	}
}

// extractWindows returns a copy of the windows of data, at most one per sequence, that retains nothing of the other steps:
// not even that a column is censored there, or has further levels.
func extractWindows(data model.Data, windows []model.Window) model.Data {
	part := data.Subset(windows)
	part.Source, part.Sequences = data.Source, numeric.Map(windows, func(w model.Window) string { return data.SequenceName(data.FindSequence(w.Begin)) })
	if data.TimeAxis.Times == nil {
		part.TimeAxis = data.TimeAxis
	}
	for _, w := range windows {
		if data.Rows != nil {
			part.Rows = append(part.Rows, data.Rows[w.Begin:w.End]...)
		}
	}
	for i := range part.Columns {
		column := &part.Columns[i]
		if !slices.ContainsFunc(column.Censoring, func(c model.Censoring) bool { return c != model.Exact }) {
			column.Censoring = nil
		}
		if column.Levels != nil {
			removeUnusedLevels(column)
		}
	}
	return part
}

// removeUnusedLevels renumbers the values of column, which it modifies, over the levels that occur.
func removeUnusedLevels(column *model.Column) {
	used := slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(column.Values), math.IsNaN))))
	for t, v := range column.Values {
		if i, found := slices.BinarySearch(used, v); found {
			column.Values[t] = float64(i)
		}
	}
	if len(used) > 0 {
		column.Levels = numeric.Map(used, func(v float64) string { return column.Levels[int(v)] })
	}
}

// listExactValues returns the values of column in window, with NaN for those that are censored.
func listExactValues(column model.Column, window model.Window) []float64 {
	values := slices.Clone(column.Values[window.Begin:window.End])
	for i := range values {
		if column.CensoringAt(window.Begin+i) != model.Exact {
			values[i] = math.NaN()
		}
	}
	return values
}
