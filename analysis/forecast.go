package analysis

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

// Limits on a forecast.
const (
	MaxHorizon = 10_000
	// MaxForecastSize bounds steps times sequences times columns times states.
	MaxForecastSize = 2_000_000
)

// forecastBudget bounds the size of a forecast times its number of draws.
const forecastBudget = 2_000_000

// A forecast with lags averages over maxPathCount simulated paths, or fewer if it is large.
const maxPathCount, minPathCount = 2000, 200

// Horizon specifies the steps to forecast.
type Horizon struct {
	// Steps is the number of steps after the end of each sequence. With a Future, 0 means all of its steps.
	Steps int
	// Future supplies the covariates, exposure and trials of those steps. Named sequences are matched
	// by name, and only those are forecast; a single unnamed one applies to all. If both Future and
	// the data have regular times, rows are matched by time.
	Future *model.Data
	// Level is the probability of the intervals. It defaults to the fit's.
	Level float64
	// Quantiles lists the probabilities of further quantiles, in ascending order.
	Quantiles []float64
	// Exceed, if set, is the threshold of [Prediction.Exceedance].
	Exceed *float64
}

// ListHubQuantiles returns the 23 probabilities of the forecast hubs: 0.01, 0.025, 0.05 to 0.95 by 0.05, 0.975 and 0.99.
func ListHubQuantiles() []float64 {
	probabilities := []float64{0.01, 0.025}
	for i := 1.0; i < 20; i++ {
		probabilities = append(probabilities, i/20)
	}
	return append(probabilities, 0.975, 0.99)
}

// validateSummaries returns an error unless h.Quantiles and h.Exceed are valid for the columns of m.
func (h Horizon) validateSummaries(m *model.Model) error {
	for i, p := range h.Quantiles {
		if !(p > 0 && p < 1) || i > 0 && p <= h.Quantiles[i-1] {
			return message.Errorf("{Horizon.Quantiles=%v}: use distinct probabilities between 0 and 1, in ascending order", p)
		}
	}
	if h.Exceed != nil && !numeric.IsFinite(*h.Exceed) {
		return message.Errorf("{Horizon.Exceed=%v}: use a finite number", *h.Exceed)
	}
	if (h.Quantiles != nil || h.Exceed != nil) && !slices.ContainsFunc(m.Families(), func(f model.Family) bool { return f.Kind() != model.Symbols }) {
		return message.Errorf("{Horizon.Quantiles} and {Horizon.Exceed} need a numeric column, and %q is categorical", m.Data().Columns[0].Name)
	}
	return nil
}

// ForecastResult is the posterior predictive distribution of the future steps.
type ForecastResult struct {
	// Model is the fitted model. Its data hold the names, categorical levels and time axis.
	Model *model.Model
	// Steps is ordered by sequence, then by step.
	Steps []ForecastStep
	Level float64
	// Quantiles and Exceed are those of the Horizon.
	Quantiles []float64
	Exceed    *float64
	// Draws counts the draws that it averages over. With lags it counts the simulated paths.
	Draws int
	// Notes describe the changes made to Horizon.Future, and any calendar assumption.
	Notes []message.Text

	future  *model.Model
	weights []float64 // [(step*Draws+draw)*K+k], which sum to 1 at each step
	columns []components
}

// ForecastStep is the forecast of one step of one sequence.
type ForecastStep struct {
	// Sequence is 0-based, and Step 1-based.
	Sequence, Step int
	// Time is on the data's time axis, or NaN if times are irregular.
	Time float64
	// States holds the probability of each state.
	States []float64
	// Columns holds a prediction for each observed column.
	Columns []Prediction
}

// Prediction summarises the distribution of one value.
//
// For angles, Mean is the circular mean and the quantiles are within pi of it, so they may exceed pi.
// For a categorical column, Median is the index of the most probable level, and Mean, Lower and Upper are NaN.
// With lags, Mean is NaN if a few diverging paths dominate it.
type Prediction struct {
	Mean, Lower, Median, Upper float64
	// Symbols holds the probability of each level of a categorical column.
	Symbols []float64
	// Quantiles holds a value for each of Horizon.Quantiles. It is nil for a categorical column.
	Quantiles []float64
	// Exceedance is the probability of a value above Horizon.Exceed. It is 0 without that, and NaN for a categorical column.
	Exceedance float64
}

// Forecast predicts the steps after the end of each sequence. The distribution is the exact mixture
// over the states and 20 to 200 draws, depending on the size of the forecast. With lags, each
// step after the first also averages over up to 2,000 simulated paths, its quantiles are those of a sample
// from that mixture, and it is an error if the paths diverge.
func Forecast(ctx context.Context, r *fit.Result, horizon Horizon) (*ForecastResult, error) {
	if err := checkResult(r); err != nil {
		return nil, err
	}
	m := r.Model
	forecast := &ForecastResult{Model: m, Level: cmp.Or(horizon.Level, r.Options.Level), Quantiles: horizon.Quantiles, Exceed: horizon.Exceed}
	if !(forecast.Level > 0 && forecast.Level < 1) {
		return nil, message.Errorf("{Horizon.Level=%v}: use a probability between 0 and 1, such as 0.95", forecast.Level)
	}
	if err := cmp.Or(horizon.validateSummaries(m), forecast.buildFutureModel(horizon)); err != nil {
		return nil, err
	}
	affordableCount := forecastBudget / (len(forecast.Steps) * len(m.Families()) * m.States())
	draws, pathsPerDraw := r.ThinDraws(min(max(affordableCount, minAveragedDraws), maxAveragedDraws)), 1
	if m.Spec().Lags > 0 {
		pathCount := min(max(affordableCount, min(minPathCount, minAveragedDraws*affordableCount)), maxPathCount)
		pathsPerDraw = max(pathCount/len(draws), 1)
	}
	sources := forecast.listSources()
	forecast.Draws = len(draws) * pathsPerDraw
	forecast.weights = make([]float64, len(forecast.Steps)*forecast.Draws*m.States())
	for c := range m.Families() {
		forecast.columns = append(forecast.columns, newComponents(forecast.future, c, draws[0], forecast.Draws))
	}
	advance := r.Options.StartStage("forecasting", len(draws)+len(forecast.Steps))
	if err := parallel.ForChunks(ctx, r.Options.Threads, len(draws), func(int) func(int) {
		past, future := m.NewInstance(draws[0]), forecast.future.NewInstance(draws[0])
		return func(d int) {
			past.SetParameters(draws[d])
			future.SetParameters(draws[d])
			past.PredictFuture(future, sources, pathsPerDraw, parallel.NewRandom(r.Options.Seed, "forecast", d), func(path, t int, probabilities []float64) {
				index := d*pathsPerDraw + path
				floats.ScaleTo(forecast.getWeights(t)[index*m.States():][:m.States()], 1/float64(forecast.Draws), probabilities)
				for c := range forecast.columns {
					forecast.columns[c].storeDraw(index, t, future)
				}
			})
			advance(1)
		}
	}); err != nil {
		return nil, err
	}
	for c, column := range forecast.columns {
		if i := slices.IndexFunc(column.thetas, func(x float64) bool { return !(math.Abs(x) < 1e300) }); i >= 0 {
			return nil, message.Errorf("the forecast of %q overflows: its covariates or trend extrapolate too far beyond the data; check {Horizon.Future}, or shorten {Horizon.Steps}", m.Data().Columns[c].Name)
		}
	}
	ranges, err := forecast.checkDivergence()
	if err != nil {
		return nil, err
	}
	err = parallel.ForChunks(ctx, r.Options.Threads, len(forecast.Steps), func(int) func(int) {
		mixtures := make([]mixture, len(forecast.columns))
		return func(i int) {
			step := &forecast.Steps[i]
			step.States = make([]float64, m.States())
			for weights := range slices.Chunk(forecast.getWeights(i), m.States()) {
				floats.Add(step.States, weights)
			}
			for c := range mixtures {
				mixtures[c].setStep(&forecast.columns[c], i, forecast.getWeights(i))
				step.Columns = append(step.Columns, mixtures[c].predict(forecast, step.Step))
			}
			advance(1)
		}
	})
	if err != nil {
		return nil, err
	}
	forecast.omitDominatedMeans(ranges)
	return forecast, nil
}

// CDF returns the predictive probability that observed column c is at most y at Steps[i].
func (forecast *ForecastResult) CDF(i, c int, y float64) float64 {
	var x mixture
	x.setStep(&forecast.columns[c], i, forecast.getWeights(i))
	return x.cdf(y)
}

// LogDensity returns the log of the predictive probability or density of y, for numeric column c at Steps[i].
func (forecast *ForecastResult) LogDensity(i, c int, y float64) float64 {
	var x mixture
	x.setStep(&forecast.columns[c], i, forecast.getWeights(i))
	return x.computeLogDensity(y)
}

// listSources returns the sequences of the data that the forecast continues.
func (forecast *ForecastResult) listSources() (sources []int) {
	for _, step := range forecast.Steps {
		if step.Step == 1 {
			sources = append(sources, step.Sequence)
		}
	}
	return sources
}

func (forecast *ForecastResult) getWeights(step int) []float64 {
	size := forecast.Draws * forecast.Model.States()
	return forecast.weights[step*size:][:size]
}
