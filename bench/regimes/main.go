// Regimes measures how often the default model search finds the true number of states.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/model"
)

// generator returns the value at step t, given the state and the previous value.
type generator func(t float64, state int, previous float64) float64

// seriesKind is a family of processes. The simulators share no code with the models.
type seriesKind struct {
	name       string
	stateCount int
	// newGenerator draws the process's own parameters. variant alternates between its forms.
	newGenerator func(rng *rand.Rand, variant int) generator
}

func drawUniform(rng *rand.Rand, lower, upper float64) float64 {
	return lower + (upper-lower)*rng.Float64()
}

func drawPoisson(rng *rand.Rand, rate float64) float64 {
	return distuv.Poisson{Lambda: rate, Src: rng}.Rand()
}

// drawObservation returns a count around exp(2 + signal/4) for an odd variant, and otherwise signal plus standard normal noise.
func drawObservation(rng *rand.Rand, variant int, signal float64) float64 {
	if variant%2 == 1 {
		return drawPoisson(rng, math.Exp(2.5+signal/4))
	}
	return signal + rng.NormFloat64()
}

func listKinds() []seriesKind {
	kinds := []seriesKind{
		{"autoregression", 1, func(rng *rand.Rand, _ int) generator {
			phi := drawUniform(rng, 0.4, 0.95)
			return func(_ float64, _ int, previous float64) float64 { return phi*previous + rng.NormFloat64() }
		}},
		{"count autoregression", 1, func(rng *rand.Rand, variant int) generator {
			phi, mean := drawUniform(rng, 0.4, 0.85), drawUniform(rng, 3, 30)
			return func(_ float64, _ int, previous float64) float64 {
				switch variant % 3 {
				case 0: // log-linear
					return drawPoisson(rng, mean*math.Pow((previous+1)/(mean+1), phi))
				case 1: // linear
					return drawPoisson(rng, mean*(1-phi)+phi*previous)
				}
				return distuv.Binomial{N: previous, P: phi, Src: rng}.Rand() + drawPoisson(rng, mean*(1-phi)) // thinning
			}
		}},
		{"random walk", 1, func(rng *rand.Rand, variant int) generator {
			return func(t float64, _ int, previous float64) float64 {
				if t == 0 {
					previous = 100 * float64(variant%2)
				}
				return previous + rng.NormFloat64()
			}
		}},
		{"trend", 1, func(rng *rand.Rand, variant int) generator {
			slope := drawUniform(rng, 0.003, 0.012)
			return func(t float64, _ int, _ float64) float64 { return drawObservation(rng, variant, slope*t) }
		}},
		{"season", 1, func(rng *rand.Rand, variant int) generator {
			period, amplitude := []float64{12, 24, 52.18, 30.5, 90}[variant%5], drawUniform(rng, 1, 4)
			return func(t float64, _ int, _ float64) float64 {
				return drawObservation(rng, variant, amplitude*(math.Sin(2*math.Pi*t/period+1)+0.3*math.Cos(4*math.Pi*t/period)))
			}
		}},
		{"weekdays", 1, func(rng *rand.Rand, variant int) generator {
			effects := []float64{rng.NormFloat64(), 0, 0, 0, rng.NormFloat64(), -2, -drawUniform(rng, 2, 4)}
			return func(t float64, _ int, _ float64) float64 { return drawObservation(rng, variant, effects[int(t)%7]) }
		}},
		{"heavy tails", 1, func(rng *rand.Rand, _ int) generator {
			noise := distuv.StudentsT{Sigma: 1, Nu: drawUniform(rng, 2, 5), Src: rng}
			return func(float64, int, float64) float64 { return noise.Rand() }
		}},
		{"skew", 1, func(rng *rand.Rand, variant int) generator {
			shape := drawUniform(rng, 0.5, 1.2)
			return func(float64, int, float64) float64 {
				gamma := distuv.Gamma{Alpha: 2 * shape, Beta: 1, Src: rng}.Rand()
				return []float64{math.Exp(shape * rng.NormFloat64()), gamma, gamma - 2}[variant%3]
			}
		}},
	}
	for _, k := range []int{2, 3} {
		add := func(name string, draw func(rng *rand.Rand, variant int, t float64, state int, previous float64) float64) {
			kinds = append(kinds, seriesKind{name, k, func(rng *rand.Rand, variant int) generator {
				return func(t float64, state int, previous float64) float64 { return draw(rng, variant, t, state, previous) }
			}})
		}
		add("poisson", func(rng *rand.Rand, _ int, _ float64, state int, _ float64) float64 {
			return drawPoisson(rng, []float64{2, 9, 24}[state])
		})
		add("normal", func(rng *rand.Rand, _ int, _ float64, state int, _ float64) float64 {
			return 3.5*float64(state) + rng.NormFloat64()
		})
		add("volatility", func(rng *rand.Rand, _ int, _ float64, state int, _ float64) float64 {
			return []float64{1, 4, 16}[state] * rng.NormFloat64()
		})
		add("switching autoregression", func(rng *rand.Rand, _ int, _ float64, state int, previous float64) float64 {
			return []float64{0, 4, -6}[state] + []float64{0.8, -0.3, 0.3}[state]*previous + rng.NormFloat64()
		})
		add("regimes on a season", func(rng *rand.Rand, variant int, t float64, state int, _ float64) float64 {
			return drawObservation(rng, variant, 4*float64(state)+2.5*math.Sin(2*math.Pi*t/24))
		})
	}
	return kinds
}

// simulate returns 300 to 1,000 steps, with self-transition probability 0.95. Every fourth series has no dates.
func (kind seriesKind) simulate(seed int) model.Data {
	rng := rand.New(rand.NewPCG(uint64(seed), uint64(len(kind.name)*10+kind.stateCount)))
	draw, values := kind.newGenerator(rng, seed), make([]float64, 300+rng.IntN(701))
	state, previous, days := 0, 0.0, make([]float64, len(values))
	for t := range values {
		if rng.Float64() < 0.05 && kind.stateCount > 1 {
			state = (state + 1 + rng.IntN(kind.stateCount-1)) % kind.stateCount
		}
		values[t], days[t] = draw(float64(t), state, previous), float64(19000+t)
		previous = values[t]
	}
	data := model.Series(values)
	if seed%4 < 2 {
		data.TimeAxis = model.TimeAxis{Name: "date", Unit: timeaxis.Days, Step: 1, Times: days}
	}
	return data
}

// runStudy prints a row for each kind whose name contains filter, and returns the lowest proportion of correct choices.
func runStudy(ctx context.Context, w io.Writer, filter string, firstSeed, seedCount int) (float64, error) {
	proportions := []float64{1}
	fmt.Fprintln(w, "| Kind | States | Correct | Mean search time |\n|---|--:|--:|--:|")
	for _, kind := range listKinds() {
		if !strings.Contains(fmt.Sprint(kind.name, " ", kind.stateCount), filter) {
			continue
		}
		correctCount, startTime := 0, time.Now()
		for seed := firstSeed; seed < firstSeed+seedCount; seed++ {
			maximum, err := fit.Maximise(ctx, kind.simulate(seed), model.Spec{}, fit.Options{Seed: 1})
			if err != nil {
				return 0, err
			}
			if maximum.Model.States() == kind.stateCount {
				correctCount++
			} else {
				log.Println(kind.name, kind.stateCount, "seed", seed, maximum.Model.Data().StepCount(), "steps:", maximum.Notes)
			}
		}
		proportions = append(proportions, float64(correctCount)/float64(seedCount))
		fmt.Fprintf(w, "| %s | %d | %d of %d | %.2f s |\n", kind.name, kind.stateCount, correctCount, seedCount, time.Since(startTime).Seconds()/float64(seedCount))
	}
	return slices.Min(proportions), nil
}

func main() {
	filter := flag.String("only", "", "run only the kinds whose name and number of states contain this text")
	firstSeed, seedCount := flag.Int("seed", 1, "the first seed"), flag.Int("seeds", 20, "series of each kind")
	flag.Parse()
	if _, err := runStudy(context.Background(), os.Stdout, *filter, *firstSeed, *seedCount); err != nil {
		log.Fatal(err)
	}
}
