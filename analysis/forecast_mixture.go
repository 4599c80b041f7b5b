package analysis

import (
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/family"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/model"
)

// components holds the distribution of one column for each draw, state and condition (see Model.ConditionIndex).
type components struct {
	future      *model.Model
	column      int
	family      model.Family
	varies      bool // between conditions
	width, size int  // the length of a theta; draws times states
	firstSteps  []int
	thetas      []float64
	cdfCache    *cdfCache    // nil unless the column is discrete and has one condition
	resultants  []complex128 // for angles: the mean of exp(iy), by condition and component
}

func newComponents(future *model.Model, c int, parameters []float64, drawCount int) components {
	x := components{future: future, column: c, family: future.Families()[c], size: drawCount * future.States()}
	x.varies, x.width = !future.IsInterceptOnly(c) || x.family.Kind() == model.Successes, len(future.NewInstance(parameters).Theta(c, 0, 0))
	for t := range future.Data().StepCount() { // conditions are numbered in order of first occurrence
		if x.getCondition(t) == len(x.firstSteps) {
			x.firstSteps = append(x.firstSteps, t)
		}
	}
	x.thetas = make([]float64, len(x.firstSteps)*x.size*x.width)
	if x.family.Kind() == model.Angles {
		x.resultants = make([]complex128, len(x.firstSteps)*x.size)
	}
	if x.family.Kind().IsDiscrete() && len(x.firstSteps) == 1 && !future.HasLags(c) {
		x.cdfCache = new(cdfCache)
	}
	return x
}

func (x *components) getCondition(step int) int {
	if x.future.HasLags(x.column) {
		return step
	} else if x.varies {
		return x.future.ConditionIndex(x.column, step)
	}
	return 0
}

func (x *components) getTheta(condition, component int) []float64 {
	return x.thetas[(condition*x.size+component)*x.width:][:x.width]
}

// storeDraw copies the parameters of draw d at step t from instance, if t is the first step of its condition.
func (x *components) storeDraw(d, t int, instance *model.Instance) {
	for k, condition := 0, x.getCondition(t); k < x.future.States() && x.firstSteps[condition] == t; k++ {
		component, theta := d*x.future.States()+k, instance.Theta(x.column, k, t)
		if copy(x.getTheta(condition, component), theta); x.resultants != nil {
			x.resultants[condition*x.size+component] = computeResultant(x.family, theta)
		}
	}
}

// computeResultant integrates exp(iy) by parts. The CDF minus the uniform CDF is periodic, so the trapezoid rule converges quickly.
func computeResultant(f model.Family, theta []float64) complex128 {
	const pointCount = 64
	var sum complex128
	for i := range pointCount {
		fraction := float64(i) / pointCount
		y := 2*math.Pi*fraction - math.Pi
		sum += cmplx.Rect(f.CDF(theta, y)-fraction, y)
	}
	return cmplx.Rect(cmplx.Abs(sum)*2*math.Pi/pointCount, f.Mean(theta))
}

// mixture is the predictive distribution of one column at one step. One goroutine owns it.
type mixture struct {
	*components
	condition int // of the current step
	weights   []float64
	// terms lists the components of non-negligible weight. Equal components of consecutive paths are merged.
	terms []mixtureTerm
}

type mixtureTerm struct {
	theta  []float64
	weight float64
}

func (x *mixture) setStep(c *components, step int, weights []float64) {
	x.components, x.condition, x.weights, x.terms = c, c.getCondition(step), weights, x.terms[:0]
	latest := slices.Repeat([]int{-1}, c.future.States()) // by state: an index into terms
	for i, w := range weights {
		if k, theta := i%len(latest), x.getTheta(x.condition, i); latest[k] >= 0 && slices.Equal(x.terms[latest[k]].theta, theta) {
			x.terms[latest[k]].weight += w
		} else if w > 1e-15 {
			latest[k], x.terms = len(x.terms), append(x.terms, mixtureTerm{theta, w})
		}
	}
}

func (x *mixture) cdf(y float64) (p float64) {
	if x.cdfCache != nil {
		return min(floats.Dot(x.weights, x.cdfCache.load(y, x.components)), 1)
	}
	for _, term := range x.terms {
		p += term.weight * x.family.CDF(term.theta, y)
	}
	return min(p, 1)
}

// computeLogDensity uses the family's density, because a difference of CDFs underflows in the tails.
func (x *mixture) computeLogDensity(y float64) float64 {
	sample, parameterCount := model.Sample{Y: []float64{y}, Frequency: []float64{1}, Trials: []float64{1}, Exposure: []float64{1}}, x.width
	if x.family.Kind() == model.Successes {
		parameterCount--
		sample.Trials[0] = x.terms[0].theta[parameterCount]
	}
	if x.family.Check(y) != nil || x.family.Kind() == model.Successes && y > sample.Trials[0] {
		return math.Inf(-1)
	}
	density, tape, theta := x.family.Density(sample), new(ad.Tape), make([]ad.Var, parameterCount)
	return ad.LogSumExp(numeric.Map(x.terms, func(term mixtureTerm) float64 {
		tape.Reset()
		for j := range theta {
			theta[j] = tape.Input(term.theta[j])
		}
		return math.Log(term.weight) + tape.Value(density.Log(tape, theta))[0]
	}))
}

// predict returns the summaries that forecast requests. stepNumber counts from 1.
func (x *mixture) predict(forecast *ForecastResult, stepNumber int) Prediction {
	p, tail := Prediction{}, (1-forecast.Level)/2
	var findQuantile func(probability float64) float64
	switch x.family.Kind() {
	case model.Symbols:
		p.Mean, p.Lower, p.Upper, p.Exceedance = math.NaN(), math.NaN(), math.NaN(), math.NaN()
		for v := range x.future.Data().Columns[x.column].Levels {
			p.Symbols = append(p.Symbols, max(x.cdf(float64(v))-x.cdf(float64(v-1)), 0))
		}
		p.Median = float64(floats.MaxIdx(p.Symbols))
		return p
	case model.Angles:
		var sum complex128
		for i, w := range x.weights {
			sum += complex(w, 0) * x.resultants[x.condition*x.size+i]
		}
		p.Mean = cmplx.Phase(sum)
		unwrappedCDF := func(y float64) float64 { return x.cdf(numeric.WrapAngle(y)) + (y-numeric.WrapAngle(y))/(2*math.Pi) }
		offset := unwrappedCDF(p.Mean - math.Pi)
		findQuantile = func(probability float64) float64 {
			return invertCDF(func(y float64) float64 { return unwrappedCDF(y) - offset }, probability, p.Mean-math.Pi, p.Mean+math.Pi, false)
		}
	default:
		for _, term := range x.terms {
			p.Mean += term.weight * x.family.Mean(term.theta)
		}
		findQuantile = x.newQuantileFunction(stepNumber)
	}
	probabilities := slices.Compact(slices.Sorted(slices.Values(append([]float64{tail, 0.5, 1 - tail}, forecast.Quantiles...))))
	values := slices.Sorted(slices.Values(numeric.Map(probabilities, findQuantile))) // rounding must not make quantiles cross
	getQuantile := func(probability float64) float64 { return values[slices.Index(probabilities, probability)] }
	if p.Lower, p.Median, p.Upper = getQuantile(tail), getQuantile(0.5), getQuantile(1-tail); forecast.Quantiles != nil {
		p.Quantiles = numeric.Map(forecast.Quantiles, getQuantile)
	}
	if forecast.Exceed != nil {
		for _, term := range x.terms {
			p.Exceedance = min(p.Exceedance+term.weight*family.ComputeSurvival(x.family, term.theta, *forecast.Exceed), 1)
		}
	}
	return p
}

// estimateRange returns the range of 24 draws, which is an initial bracket at the scale of any family.
func (x *mixture) estimateRange() (low, high float64) {
	sample := x.drawSortedSample(24)
	return sample[0], sample[len(sample)-1]
}

// drawSortedSample draws size values, stratified by component, and returns them in ascending order.
func (x *mixture) drawSortedSample(size int) []float64 {
	rng, sample := parallel.NewRandom(0, "range", 0), make([]float64, size)
	component, cumulativeWeight := 0, x.weights[0]
	for i := range sample {
		for cumulativeWeight <= (float64(i)+0.5)/float64(size) && component+1 < len(x.weights) {
			component++
			cumulativeWeight += x.weights[component]
		}
		sample[i] = min(x.family.Draw(x.getTheta(x.condition, component), rng), 1e300)
	}
	slices.Sort(sample)
	return sample
}
