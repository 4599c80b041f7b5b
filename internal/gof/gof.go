package gof

import (
	"context"

	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/model"
)

// significanceLevel is the probability that a correctly specified model fails any residual test in any column.
const significanceLevel = 0.01

// Goodness holds the checks of a model against its data.
type Goodness struct {
	// Steps and ReplicatedSteps count the steps that the residuals and the predictive checks cover. A long series is subsampled.
	Steps, ReplicatedSteps int
	Columns                []ColumnGoodness
}

// ColumnGoodness holds the checks of one observed column. Its residuals are the normal quantiles of
// P(Y < y) + U P(Y = y), given all earlier steps. Under a correctly specified model they are independent and standard normal.
type ColumnGoodness struct {
	Name string
	// Residuals is the number of residuals, and QQ at most 200 of them in ascending order, including the extremes.
	Residuals int
	QQ        []QQPoint
	// Autocorrelation[i] is that of the residuals at lag i+1, and ±Band its pointwise 95% interval.
	Autocorrelation []float64
	Band            float64
	// Tests is empty if there are too few residuals.
	Tests      []ResidualTest
	Predictive []PredictiveCheck
}

// QQPoint is a residual with the normal quantile of its rank and a pointwise 95% interval.
type QQPoint struct{ Expected, Observed, Lower, Upper float64 }

// ResidualTest is one test of the residuals. P is unadjusted; Failed applies the Bonferroni correction.
type ResidualTest struct {
	Name   string
	P      float64
	Failed bool
	Cause  Cause // meaningful only if Failed
}

// PredictiveCheck compares a statistic of the data with that of series simulated from the posterior.
type PredictiveCheck struct {
	// Name is "variance", "zeros" (their number), "autocorrelation" (at lag 1) or "longest run".
	Name     string
	Observed float64
	// Replicates are in ascending order, and Tail is the smaller one-sided p-value of Observed among them.
	Replicates []float64
	Tail       float64
	Failed     bool
	Cause      Cause // meaningful only if Failed
}

// CauseKind classifies a misfit.
type CauseKind int

// The kinds of misfit.
const (
	SerialCorrelation CauseKind = iota + 1
	Overdispersion
	Underdispersion
	Shape
	ExcessZeros
	ZeroDeficit
	Outlier
	Season
	Weekday
	WeekdaySeason // a daily season that varies with the weekday
)

// Cause is the misfit that a failed check detected.
type Cause struct {
	Kind CauseKind
	// Description is a sentence about the column, without its full stop.
	Description string
	// Period, in steps, and Harmonics are set for Season and WeekdaySeason.
	Period    float64
	Harmonics int
}

// Options specify the random streams and the parallelism of [Check].
type Options struct {
	Seed    uint64
	Threads int
}

// Check tests the residuals of m at parameters, and compares the data with series simulated from draws.
func Check(ctx context.Context, m *model.Model, parameters []float64, draws [][]float64, options Options) (Goodness, error) {
	p := newPredictor(m, parameters)
	g := Goodness{Steps: p.model.Data().StepCount(), Columns: make([]ColumnGoodness, len(m.Families()))}
	if err := parallel.For(ctx, options.Threads, len(g.Columns), func(c int) {
		g.Columns[c] = p.computeResiduals(c, parallel.NewRandom(options.Seed, "residuals", c)).runTests(significanceLevel / float64(len(g.Columns)))
	}); err != nil {
		return Goodness{}, err
	}
	err := g.addPredictiveChecks(ctx, m, draws, options)
	return g, err
}

// ListCauses returns the causes of the failed checks, root causes first.
func (c ColumnGoodness) ListCauses() (causes []Cause) {
	var outlier ResidualTest
	for _, test := range c.Tests {
		if test.Cause.Kind == Outlier {
			outlier = test
		} else if test.Failed {
			causes = append(causes, test.Cause)
		}
	}
	for _, check := range c.Predictive {
		if check.Failed {
			causes = append(causes, check.Cause)
		}
	}
	// Any misfit produces large residuals, so an outlier counts only if it is the sole failure or near the clamp.
	if outlier.Failed && (causes == nil || outlier.P < 10*minTailProbability*float64(c.Residuals)) {
		causes = append(causes, outlier.Cause)
	}
	return causes
}
