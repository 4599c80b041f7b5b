package gof

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/model"
)

const (
	maxSpectrumLength = 1 << 14 // the longest time span searched for a period
	minCycleCount     = 3
	maxHarmonics      = 4
	maxPeakCount      = 50
)

// testWeekdays tests for equal means on each weekday, if the data have dates and span 14 days.
func (r residuals) testWeekdays(centred []float64) []ResidualTest {
	data := r.model.Data()
	if unit := data.TimeAxis.Unit; unit != timeaxis.Days && unit != timeaxis.BusinessDays && unit != timeaxis.Seconds || data.TimeAxis.CountStepsPerDay()*14 > float64(len(r.steps)) {
		return nil
	}
	var sums, counts [7]float64
	for _, t := range r.steps {
		date, _ := data.TimeAxis.ToDate(data.TimeAt(t))
		sums[date.Weekday()] += centred[t]
		counts[date.Weekday()]++
	}
	var sumOfSquares, dayCount float64
	for day, n := range counts {
		if n > 0 {
			sumOfSquares, dayCount = sumOfSquares+sums[day]*sums[day]/n, dayCount+1
		}
	}
	if dayCount < 2 {
		return nil
	}
	return []ResidualTest{{Name: "weekday", P: distuv.ChiSquared{K: dayCount - 1}.Survival(sumOfSquares), Cause: weekdayCause}}
}

var weekdayCause = Cause{Kind: Weekday, Description: "Its residuals follow the day of the week"}

// periodogram holds the power of the residuals at the frequencies j/size. Under the null hypothesis each is Exponential(1).
type periodogram struct {
	power      []float64
	size, span float64 // of the transform, and of the times
	byTime     []float64
	count      float64 // of the residuals
}

// computePeriodogram sums the sequences by time, because a season is a function of time.
func (r residuals) computePeriodogram(centred []float64) periodogram {
	data, step := r.model.Data(), 1.0
	if data.TimeAxis.Times != nil {
		step = data.TimeAxis.Step
	}
	if step <= 0 {
		return periodogram{}
	}
	origin, span, n := data.TimeAt(r.steps[0]), 0, 0.0
	byTime := make([]float64, min(2*len(centred), maxSpectrumLength))
	for s := range data.Ends {
		begin, end := data.SequenceRange(s)
		if first := math.Round((data.TimeAt(begin) - origin) / step); math.Abs(first) < 1<<30 {
			for t, i := begin, int(first); t < end && i < len(byTime); t, i = t+1, i+1 {
				if i >= 0 && centred[t] != 0 {
					byTime[i] += centred[t]
					span, n = max(span, i+1), n+1
				}
			}
		}
	}
	if span < 4*minCycleCount {
		return periodogram{}
	}
	padded := make([]float64, 1<<bits.Len(uint(3*span/2))) // zero padding resolves peaks between Fourier frequencies
	copy(padded, byTime[:span])
	p := periodogram{size: float64(len(padded)), span: float64(span), byTime: byTime[:span], count: n}
	for _, c := range fourier.NewFFT(len(padded)).Coefficients(nil, padded) {
		p.power = append(p.power, real(c*cmplx.Conj(c))/n)
	}
	p.power[len(p.power)-1] /= 2 // it has one degree of freedom
	return p
}

// computePeakPower returns the power near frequency, divided by the local mean of the spectrum if that exceeds 1.
// Serial correlation raises a whole band, whereas a season raises one frequency.
func (p periodogram) computePeakPower(frequency float64) float64 {
	j, halfWidth := int(math.Round(frequency*p.size)), int(20*p.size/p.span)
	if frequency*p.span < minCycleCount || j >= len(p.power) {
		return 0
	}
	halfWidth = min(halfWidth, j-1)
	band := slices.Sorted(slices.Values(p.power[j-halfWidth : min(j+halfWidth+1, len(p.power))]))
	return slices.Max(p.power[j-1:min(j+2, len(p.power))]) / max(band[len(band)/2]/math.Ln2, 1)
}

// testSeason tests the periodogram for a peak at significance level alpha.
func (r residuals) testSeason(centred []float64, alpha float64) []ResidualTest {
	p := r.computePeriodogram(centred)
	if p.power == nil {
		return nil
	}
	frequencyCount := float64(len(p.power))
	threshold := math.Log(frequencyCount / alpha)
	var candidates []int
	for j := 1; j < len(p.power); j++ {
		if p.power[j] > threshold/2 && p.power[j] == slices.Max(p.power[j-1:min(j+2, len(p.power))]) {
			candidates = append(candidates, j)
		}
	}
	slices.SortFunc(candidates, func(a, b int) int { return cmp.Compare(p.power[b], p.power[a]) })
	test := ResidualTest{Name: "season", P: 1}
	for _, j := range candidates[:min(len(candidates), maxPeakCount)] {
		frequency := float64(j) / p.size
		if test.P = min(test.P, frequencyCount*math.Exp(-p.computePeakPower(frequency))); test.P < alpha {
			test.Cause = r.identifySeason(p, frequency, threshold)
			break
		}
	}
	return []ResidualTest{test}
}

// refinePeriod maximises the power of the significant harmonics within tolerance of frequency. It returns a day, a
// week, a year or a rounded period if that is within the sampling error of the maximum.
func (p periodogram) refinePeriod(frequency, tolerance, threshold, day float64) float64 {
	var harmonics []float64
	for h := 1.0; h <= maxHarmonics; h++ {
		if p.computePeakPower(h*frequency) > threshold/2 {
			harmonics = append(harmonics, h)
		}
	}
	computePower := func(frequency float64) (power float64) {
		for _, h := range harmonics {
			sum, rotation := 0i, cmplx.Rect(1, 2*math.Pi*h*frequency)
			for _, x := range p.byTime {
				sum = sum*rotation + complex(x, 0)
			}
			power += real(sum*cmplx.Conj(sum)) / p.count
		}
		return power
	}
	best, maxPower := frequency, computePower(frequency)
	for step := tolerance / 2; step > tolerance/300; step /= 2 {
		for _, other := range []float64{best - step, best + step} {
			if power := computePower(other); power > maxPower {
				best, maxPower = other, power
			}
		}
	}
	noise := max(1-2*maxPower/p.count, 0.02) // the variance that the season leaves
	for _, period := range []float64{day, 7 * day, 365.25 * day, math.Round(1 / best), math.Round(10/best) / 10, math.Round(100/best) / 100} {
		if math.Abs(1/period-frequency) <= tolerance && computePower(1/period) > maxPower*0.99-4*noise {
			return period
		}
	}
	return math.Round(1000/best) / 1000
}

// FindPeriod returns the period, in steps, of a significant season in the residuals of the first columns of m; otherwise 0.
func FindPeriod(m *model.Model, parameters []float64) float64 {
	pr := newPredictor(m, parameters)
	for c := range min(len(m.Families()), 3) {
		if r := pr.computeResiduals(c, parallel.NewRandom(0, "residuals", c)); len(r.steps) >= minResidualCount {
			for _, test := range r.testSeason(r.standardise(func(z float64) float64 { return z }), significanceLevel) {
				if test.Cause.Kind == Season {
					return test.Cause.Period
				}
			}
		}
	}
	return 0
}

// identifySeason returns the cause of the peak at frequency, which may be a harmonic of a longer period.
func (r residuals) identifySeason(p periodogram, frequency, threshold float64) Cause {
	tolerance, peakFrequency := 0.75/p.span, frequency
	for h := 2.0; h <= maxHarmonics; h++ {
		if p.computePeakPower(peakFrequency/h) > threshold {
			frequency, tolerance = peakFrequency/h, 0.75/p.span/h
		}
	}
	day := r.model.Data().TimeAxis.CountStepsPerDay()
	period := p.refinePeriod(frequency, tolerance, threshold, day)
	// A harmonic of the week but not of the day indicates a weekday effect, given 8 weeks of data.
	if h := math.Round(7 * day * frequency); day >= 1 && p.span >= 56*day && math.Mod(h, 7) != 0 && math.Abs(h/(7*day)-frequency) <= tolerance {
		if h <= 3 {
			return weekdayCause
		}
		harmonics := int(min(math.Ceil(h/7), math.Floor(day/2)))
		return Cause{WeekdaySeason, "The daily shape of its residuals changes through the week", day, harmonics}
	}
	cause := Cause{Season, fmt.Sprintf("Its residuals repeat every %.5g steps", period), period, 1}
	for h := 2; h <= maxHarmonics; h++ {
		if float64(2*h) <= period && p.computePeakPower(float64(h)/period) > threshold {
			cause.Harmonics = h
		}
	}
	return cause
}
