package plot

import (
	"math"
	"strconv"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// Axis maps values from Min to Max onto one side of a panel.
type Axis struct {
	Min, Max float64
	Title    string
	Ticks    []Tick
	// IsSquareRoot selects a square-root scale. Min must be 0.
	IsSquareRoot bool
}

// Tick is a labelled position on an axis.
type Tick struct {
	Position float64
	Label    string
}

// NewAxisFromValues returns a linear axis that covers the finite values with a 5% margin.
func NewAxisFromValues(values ...[]float64) Axis {
	low, high := FindRange(values...)
	margin := (high - low) / 20
	if margin <= 1e-12*math.Abs(high) {
		margin = max(math.Abs(high)/10, 0.5)
	}
	return NewLinearAxis(low-margin, high+margin)
}

// FindRange returns the minimum and maximum finite values, or zeros if there are none.
func FindRange(values ...[]float64) (low, high float64) {
	low, high = math.Inf(1), math.Inf(-1)
	for _, list := range values {
		for _, v := range list {
			if numeric.IsFinite(v) {
				low, high = min(low, v), max(high, v)
			}
		}
	}
	if low > high {
		return 0, 0
	}
	return low, high
}

// NewLinearAxis returns an axis from low to high with three to seven ticks at round values.
func NewLinearAxis(low, high float64) Axis {
	if !(high > low) {
		high = low + 1
	}
	a, step := Axis{Min: low, Max: high}, RoundUpStep((high-low)/6.5)
	unit, suffix := 1.0, ""
	for _, s := range []string{"k", "M", "G"} {
		if magnitude := max(-low, high); step >= unit*100 && magnitude >= unit*1e4 && magnitude < 1e13 {
			unit, suffix = unit*1000, s
		}
	}
	for n := range 8 {
		position := (math.Ceil(low/step) + float64(n)) * step
		if position > high+step*1e-9 {
			break
		}
		label := "0"
		if position != 0 {
			label = formatTick(position/unit, step/unit) + suffix
		}
		a.Ticks = append(a.Ticks, Tick{position, label})
	}
	return a
}

// NewSquareRootAxis returns a square-root axis from 0 to high.
func NewSquareRootAxis(high float64) Axis {
	a := Axis{Max: high, IsSquareRoot: true, Ticks: []Tick{{0, "0"}}}
	for _, fraction := range []float64{0.015, 0.12, 0.4} {
		position := RoundUpStep(high * fraction)
		a.Ticks = append(a.Ticks, Tick{position, formatTick(position, position)})
	}
	return a
}

// NewCategoricalAxis returns an axis with labels[i] centred on i, and at most maxTickCount ticks.
func NewCategoricalAxis(labels []string, maxTickCount int) Axis {
	a := Axis{Min: -0.5, Max: float64(len(labels)) - 0.5}
	for i := 0; i < len(labels); i += (len(labels) + maxTickCount - 1) / maxTickCount {
		a.Ticks = append(a.Ticks, Tick{float64(i), labels[i]})
	}
	return a
}

// WithTitle returns a copy of a with title.
func (a Axis) WithTitle(title string) Axis {
	a.Title = title
	return a
}

// Reverse returns a copy of a with Min and Max swapped.
func (a Axis) Reverse() Axis {
	a.Min, a.Max = a.Max, a.Min
	return a
}

// RoundUpStep returns the smallest of 1, 2 or 5 times a power of ten that is at least minStep.
func RoundUpStep(minStep float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(minStep)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= minStep*(1-1e-9) {
			return factor * power
		}
	}
	return 10 * power
}

// formatTick formats v, a multiple of step, with the precision of step.
func formatTick(v, step float64) string {
	if step < 1e-5 || step >= 1e9 {
		return strconv.FormatFloat(v, 'g', 2+int(math.Log10(math.Abs(v)/step)), 64)
	}
	return strconv.FormatFloat(v, 'f', max(0, int(math.Ceil(-math.Log10(step)-1e-9))), 64)
}

// normalise maps [Min, Max] to [0, 1], and clamps the result to [-1, 2].
func (a Axis) normalise(v float64) float64 {
	fraction := (v - a.Min) / (a.Max - a.Min)
	if a.IsSquareRoot {
		fraction = math.Sqrt(max(fraction, 0))
	}
	return min(max(fraction, -1), 2)
}
