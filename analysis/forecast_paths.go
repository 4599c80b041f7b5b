package analysis

import (
	"context"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

// MaxForecastPathValues bounds paths times steps times sequences times columns.
const MaxForecastPathValues = 50_000_000

// ForecastPaths is a sample from the joint posterior predictive distribution of the future steps.
type ForecastPaths struct {
	// Model, Steps and Notes are as in ForecastResult. The steps have no States and no Columns.
	Model *model.Model
	Steps []ForecastStep
	Notes []message.Text
	// States[p][i] is the 0-based state of path p at Steps[i].
	States [][]uint8
	// Values[p][i*C+c] is the value there of observed column c, of C. That of a categorical column is the index of a level.
	Values [][]float64
}

// SimulateForecast draws pathCount paths of the steps after each sequence. The paths are divided evenly
// over the posterior draws, and all the sequences of a path share its draw. It uses only h.Steps and h.Future.
func SimulateForecast(ctx context.Context, r *fit.Result, h Horizon, pathCount int) (*ForecastPaths, error) {
	if err := checkResult(r); err != nil {
		return nil, err
	}
	forecast, columnCount := &ForecastResult{Model: r.Model}, len(r.Model.Families())
	if err := forecast.buildFutureModel(h); err != nil {
		return nil, err
	}
	if maxPaths := MaxForecastPathValues / (len(forecast.Steps) * columnCount); pathCount < 1 || pathCount > maxPaths {
		return nil, message.Errorf("{ForecastPaths.Paths=%d}: use 1 to %d for this many steps", pathCount, maxPaths)
	}
	paths := &ForecastPaths{r.Model, forecast.Steps, forecast.Notes, make([][]uint8, pathCount), make([][]float64, pathCount)}
	draws, sources := r.ThinDraws(pathCount), forecast.listSources()
	advance := r.Options.StartStage("forecasting", len(draws))
	if err := parallel.ForChunks(ctx, r.Options.Threads, len(draws), func(int) func(int) {
		past, future := r.Model.NewInstance(draws[0]), forecast.future.NewInstance(draws[0])
		return func(d int) {
			begin, end := d*pathCount/len(draws), (d+1)*pathCount/len(draws)
			for p := begin; p < end; p++ {
				paths.States[p], paths.Values[p] = make([]uint8, len(paths.Steps)), make([]float64, len(paths.Steps)*columnCount)
			}
			past.SetParameters(draws[d])
			future.SetParameters(draws[d])
			past.SimulateFuture(future, sources, end-begin, parallel.NewRandom(r.Options.Seed, "forecast paths", d), func(path, t, state int, values []float64) {
				paths.States[begin+path][t] = uint8(state)
				copy(paths.Values[begin+path][t*columnCount:], values)
			})
			advance(1)
		}
	}); err != nil {
		return nil, err
	}
	for _, values := range paths.Values {
		if i := slices.IndexFunc(values, func(y float64) bool { return !(math.Abs(y) < model.MaxSimulatedValue) }); i >= 0 {
			return nil, message.Errorf("a path of %q overflows at step %d; shorten {Horizon.Steps}", r.Model.Data().Columns[i%columnCount].Name, paths.Steps[i/columnCount].Step)
		}
	}
	return paths, nil
}
