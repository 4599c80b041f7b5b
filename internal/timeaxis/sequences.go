package timeaxis

import (
	"iter"
	"math"
	"slices"
	"strconv"
)

// Sequences is an Axis whose Times are divided into sequences. Step inference expects each sequence to be sorted.
type Sequences struct {
	Axis Axis
	Ends []int // exclusive end index of each sequence
}

// stepTolerance is the permitted deviation from the grid, as a proportion of the step. It allows for jitter and
// rounding.
const stepTolerance = 0.1

// IterateRanges yields the begin and end index of each sequence.
func (s *Sequences) IterateRanges() iter.Seq2[int, int] {
	return func(yield func(begin, end int) bool) {
		begin := 0
		for _, end := range s.Ends {
			if !yield(begin, end) {
				return
			}
			begin = end
		}
	}
}

// IterateDifferences yields k and Times[k]-Times[k-1] for each k that is not the first of its sequence.
func (s *Sequences) IterateDifferences() iter.Seq2[int, float64] {
	return func(yield func(k int, difference float64) bool) {
		for begin, end := range s.IterateRanges() {
			for k := begin + 1; k < end; k++ {
				if !yield(k, s.Axis.Times[k]-s.Axis.Times[k-1]) {
					return
				}
			}
		}
	}
}

// EstimateStep returns the mean of the smallest differences, or 0 if there are none, and the index of the minimum. rare
// reports whether they are under 10% of all differences.
func (s *Sequences) EstimateStep() (step float64, minIndex int, rare bool) {
	minDifference, differences := math.Inf(1), 0
	for k, difference := range s.IterateDifferences() {
		if differences++; difference < minDifference {
			minDifference, minIndex = difference, k
		}
	}
	if differences == 0 {
		return 0, 0, false
	}
	excess, smallCount := 0.0, 0
	for _, difference := range s.IterateDifferences() {
		if difference <= minDifference*(1+2*stepTolerance) {
			excess, smallCount = excess+difference-minDifference, smallCount+1
		}
	}
	step = minDifference + excess/float64(smallCount)
	// An integer step that most differences equal is exact: the others are late rows or daylight saving changes.
	if median := s.FindMedianDifference(); median == math.Floor(median) && math.Abs(median-step) <= stepTolerance*step && 5*s.countDifferences(median) >= 4*smallCount {
		step = median
	}
	if unit := s.Axis.Unit; unit != Numbers && unit != Seconds && unit != TimeOfDay {
		step = math.Round(step)
	} else if step != math.Floor(step) {
		// Remove floating-point error from a step such as 0.1.
		noise := 4e-16 * max(math.Abs(s.Axis.Times[0]), math.Abs(s.Axis.Times[len(s.Axis.Times)-1]))
		for digits := 1; digits < 16; digits++ {
			if round, _ := strconv.ParseFloat(strconv.FormatFloat(step, 'g', digits, 64), 64); math.Abs(round-step) <= noise {
				step = round
				break
			}
		}
	}
	return step, minIndex, 10*smallCount < differences
}

// RefineStep handles integer times whose differences are not multiples of step, such as Mondays, Wednesdays and Fridays.
// It returns their greatest common divisor if that is at least step/4, and otherwise step.
func (s *Sequences) RefineStep(step float64) float64 {
	divisor, fits := 0.0, true
	for _, difference := range s.IterateDifferences() {
		if difference != math.Floor(difference) || math.IsInf(difference, 0) {
			return step
		}
		if difference == step && divisor == step {
			continue
		}
		_, ok := CountSteps(difference, step)
		for fits = fits && ok; difference > 0; {
			divisor, difference = difference, math.Mod(divisor, difference)
		}
	}
	if fits || 4*divisor < step {
		return step
	}
	return divisor
}

// CountSteps rounds difference/step, and reports whether it is within stepTolerance of a positive integer.
func CountSteps(difference, step float64) (steps float64, isInteger bool) {
	steps = math.Round(difference / step)
	return steps, steps >= 1 && math.Abs(difference/step-steps) <= stepTolerance
}

// RoundTimes rounds each time to the nearest multiple of step from its sequence's origin. The origin is the
// first time, shifted by the median remainder if most rows have that remainder or if useMedian is set.
// lateCount is the number of rows that change by over stepTolerance. collisionIndex, unless 0, is a row in
// the step of the row before it or, with useMedian, a row that is midway between two steps.
func (s *Sequences) RoundTimes(step float64, useMedian bool) (times []float64, lateCount, collisionIndex int) {
	times = make([]float64, len(s.Axis.Times))
	grid := Axis{Unit: s.Axis.Unit, Step: step}
	for begin, end := range s.IterateRanges() {
		origin, remainders := s.Axis.Times[begin], times[begin:end]
		for k, at := range s.Axis.Times[begin:end] {
			remainders[k] = math.Remainder(at-origin, step)
		}
		median := selectMedian(remainders)
		if first := slices.Index(remainders, median); useMedian || remainders[min(first+len(remainders)/2, len(remainders)-1)] == median {
			origin += median
		}
		for k := begin; k < end; k++ {
			position := (s.Axis.Times[k] - origin) / step
			index := math.Floor(position + 0.5)
			if times[k] = origin + index*step; math.Abs(index) < 1e15 {
				times[k], _ = grid.AddSteps(origin, int(index))
			}
			if math.Abs(position-index) > stepTolerance {
				lateCount++
			}
			if k > begin && times[k] == times[k-1] || useMedian && index-position == 0.5 {
				return nil, 0, max(k, 1)
			}
		}
	}
	return times, lateCount, 0
}

// selectMedian sorts values and returns the lower median.
func selectMedian(values []float64) float64 {
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// FindMedianDifference returns the median of up to about 10,000 evenly spaced differences, or 0 if there is none.
func (s *Sequences) FindMedianDifference() float64 {
	var differences []float64
	stride, index := len(s.Axis.Times)/10_000|1, 0
	for _, difference := range s.IterateDifferences() {
		if index%stride == 0 {
			differences = append(differences, difference)
		}
		index++
	}
	if differences == nil {
		return 0
	}
	return selectMedian(differences)
}

func (s *Sequences) countDifferences(length float64) (moveCount int) {
	for _, difference := range s.IterateDifferences() {
		if difference == length {
			moveCount++
		}
	}
	return moveCount
}

// CountModalDifferences sorts times, and counts the differences that equal the median one.
func CountModalDifferences(times []float64) (modalCount int) {
	if len(times) < 2 {
		return 0
	}
	slices.Sort(times)
	differences := make([]float64, len(times)-1)
	for i := range differences {
		differences[i] = times[i+1] - times[i]
	}
	median := selectMedian(differences)
	for _, difference := range differences {
		if math.Abs(difference-median) < 1e-4*median {
			modalCount++
		}
	}
	return modalCount
}
