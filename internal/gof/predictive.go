package gof

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/model"
)

// ReplicateCount is the number of series that the predictive checks simulate.
const ReplicateCount = 100

const (
	// A replicate has one step per costPerStep of the gradient cost, within bounds, so simulation is cheap relative to the fit.
	costPerStep, minReplicateLength, maxReplicateLength = 60, 500, 2500
	// maxZScore is the distance from the replicates, in standard deviations, at which a statistic fails. ReplicateCount
	// is too small to estimate the tail probability that many checks need, and a subsample is not fitted exactly.
	maxZScore = 5
)

// The statistics of a series.
const (
	variance = iota
	zeroCount
	lagOne
	longestRun
	statisticCount
)

var statisticNames = [statisticCount]string{"variance", "zeros", "autocorrelation", "longest run"}

// addPredictiveChecks compares each column's test statistics with those of series simulated from draws.
func (g *Goodness) addPredictiveChecks(ctx context.Context, m *model.Model, draws [][]float64, options Options) error {
	stepCount := min(max(int(m.EstimateGradientCost())/costPerStep/len(g.Columns), minReplicateLength), maxReplicateLength)
	subsample := m.Subsample(model.WindowRequest{StepCount: stepCount, Length: stepCount, Prefixes: true})
	data := subsample.Data()
	g.ReplicatedSteps = data.StepCount()
	columns := make([]testStatistics, len(g.Columns))
	for c := range columns {
		columns[c] = newTestStatistics(subsample.Families()[c].Kind(), data.Columns[c].Values)
	}
	var simulated [ReplicateCount][][statisticCount]float64
	if err := parallel.ForChunks(ctx, options.Threads, ReplicateCount, func(chunk int) func(int) {
		instance, rng := subsample.NewInstance(draws[0]), parallel.NewRandom(options.Seed, "replicates", chunk)
		return func(i int) {
			instance.SetParameters(draws[i%len(draws)])
			replica, _ := instance.Simulate(rng, true)
			for c, column := range columns {
				simulated[i] = append(simulated[i], column.computeAll(replica.Columns[c].Values, data.Ends))
			}
		}
	}); err != nil {
		return err
	}
	for c, column := range columns {
		for s, observed := range column.computeAll(data.Columns[c].Values, data.Ends) {
			check := PredictiveCheck{Name: statisticNames[s], Observed: observed}
			for _, replicate := range simulated {
				if numeric.IsFinite(replicate[c][s]) {
					check.Replicates = append(check.Replicates, replicate[c][s])
				}
			}
			if numeric.IsFinite(observed) && len(check.Replicates) > ReplicateCount/2 {
				// If the tail is at most exponential, the log term keeps the family-wise error rate at that of one column.
				check.evaluate(s, maxZScore+math.Log(float64(len(columns))))
				g.Columns[c].Predictive = append(g.Columns[c].Predictive, check)
			}
		}
	}
	return nil
}

// evaluate fails a statistic that is beyond every replicate, and over threshold standard deviations from their mean after
// a variance-stabilising transform.
func (p *PredictiveCheck) evaluate(statistic int, threshold float64) {
	slices.Sort(p.Replicates)
	n := len(p.Replicates)
	belowCount, _ := slices.BinarySearch(p.Replicates, p.Observed)
	atMostCount, _ := slices.BinarySearch(p.Replicates, math.Nextafter(p.Observed, math.Inf(1)))
	p.Tail = float64(min(atMostCount, n-belowCount)) / float64(n)

	stabilise, minDeviation := math.Log, 0.0
	label, lowKind, highKind := statisticNames[statistic], SerialCorrelation, SerialCorrelation
	switch statistic {
	case variance:
		lowKind, highKind = Underdispersion, Overdispersion
	case zeroCount:
		stabilise, minDeviation = math.Sqrt, 0.5 // the standard deviation of the square root of a Poisson count
		label, lowKind, highKind = "number of zeros", ZeroDeficit, ExcessZeros
	case lagOne:
		stabilise = math.Atanh
	case longestRun:
		minDeviation = 0.2
	}
	mean, deviation := stat.MeanStdDev(numeric.Map(p.Replicates, stabilise), nil)
	p.Failed = p.Tail == 0 && numeric.IsFinite(stabilise(p.Observed)) && math.Abs(stabilise(p.Observed)-mean) > threshold*max(deviation, minDeviation)
	if p.Cause.Kind = lowKind; p.Observed > p.Replicates[0] {
		p.Cause.Kind = highKind
	}
	p.Cause.Description = fmt.Sprintf("Its %s is %.4g, where simulated series have %.4g to %.4g", label, p.Observed, p.Replicates[0], p.Replicates[n-1])
}

// testStatistics computes the statistics of one column. An angle enters as the cosine of its distance from the
// data's circular mean. A run is consecutive values on one side of the data's median, or of one categorical level.
type testStatistics struct {
	kind              model.Kind
	direction, median float64
}

func newTestStatistics(kind model.Kind, values []float64) testStatistics {
	ts, observed := testStatistics{kind: kind}, slices.DeleteFunc(slices.Clone(values), math.IsNaN)
	if kind == model.Angles {
		ts.direction = stat.CircularMean(observed, nil)
	}
	observed = numeric.Map(observed, ts.toScalar)
	if slices.Sort(observed); len(observed) > 0 {
		ts.median = observed[(len(observed)-1)/2]
	}
	return ts
}

func (ts testStatistics) toScalar(y float64) float64 {
	if ts.kind == model.Angles {
		return math.Cos(y - ts.direction)
	}
	return y
}

// computeAll returns every statistic of values, with NaN for those that are undefined for the column.
func (ts testStatistics) computeAll(values []float64, ends []int) (s [statisticCount]float64) {
	var n, sum float64
	centred, hasPair, begin := make([]float64, len(values)), false, 0
	for _, end := range ends {
		side, run := math.NaN(), 0.0
		for t := begin; t < end; t++ {
			y := values[t]
			if math.IsNaN(y) {
				continue
			}
			centred[t] = ts.toScalar(y) - ts.median // avoids cancellation for values far from 0
			n, sum, hasPair = n+1, sum+centred[t], hasPair || t > begin && !math.IsNaN(values[t-1])
			s[zeroCount] += numeric.Indicator(y == 0)
			if ts.kind != model.Symbols {
				y = numeric.Indicator(centred[t] > 0)
			}
			run, side = run*numeric.Indicator(y == side)+1, y
			s[longestRun] = max(s[longestRun], run)
		}
		begin = end
	}
	for t, y := range values {
		centred[t] -= numeric.Indicator(!math.IsNaN(y)) * sum / n
	}
	sumOfSquares := floats.Dot(centred, centred)
	s[variance], s[lagOne] = sumOfSquares/(n-1), diagnostics.ComputeAutocovariance(centred, ends, 1, sumOfSquares)
	if ts.kind == model.Symbols {
		s[variance], s[lagOne] = math.NaN(), math.NaN()
	}
	if ts.kind != model.Counts && ts.kind != model.Successes || n == 0 {
		s[zeroCount] = math.NaN()
	}
	if !hasPair {
		s[lagOne], s[longestRun] = math.NaN(), math.NaN()
	}
	return s
}
