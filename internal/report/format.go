package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// FormatFixed formats x in fixed-point notation, and NaN as a dash.
func FormatFixed(x float64, decimals int) string {
	switch {
	case math.IsNaN(x):
		return missingValue
	case math.IsInf(x, 0):
		return strings.TrimPrefix(strings.ToLower(fmt.Sprint(x)), "+")
	case math.Abs(x) >= 1e12:
		return strconv.FormatFloat(x, 'e', 3, 64)
	}
	text := strconv.FormatFloat(x, 'f', decimals, 64)
	if strings.Trim(text, "-0.") == "" {
		return strings.TrimPrefix(text, "-")
	}
	return text
}

// FormatSignificant formats x to the precision at which scale, such as an interval width, has
// three significant digits. If scale is not positive and finite, x has four.
func FormatSignificant(x, scale float64) string {
	if x == 0 || !numeric.IsFinite(x) {
		return FormatFixed(x, 0)
	}
	if !(scale > 0 && numeric.IsFinite(scale)) {
		scale = math.Abs(x) / 10
	}
	// A large scale must not round a small x to zero.
	decimals := 2 - computeExponent(scale)
	if math.Abs(x) < scale {
		decimals = max(decimals, min(1-computeExponent(x), 2))
	}
	if decimals > 7 || math.Abs(x) >= 1e12 {
		return strconv.FormatFloat(x, 'e', min(max(decimals+computeExponent(x), 1), 15), 64)
	}
	return FormatFixed(x, max(decimals, 0))
}

func computeExponent(x float64) int { return int(math.Floor(math.Log10(math.Abs(x)))) }

// FormatPercent formats the level of an interval as a percentage.
func FormatPercent(level float64) string { return fmt.Sprintf("%.10g%%", 100*level) }

// FormatProbability formats p to two decimals, without rounding it up to 1.
func FormatProbability(p float64) string {
	return strings.Replace(FormatFixed(p, 2), "1.00", "over 0.99", 1)
}

// FormatCount formats n with the singular or plural of noun: "1 state", "3 states".
func FormatCount(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// NumberLabels returns prefix followed by each integer from 1 to count.
func NumberLabels(prefix string, count int) (labels []string) {
	for i := range count {
		labels = append(labels, fmt.Sprint(prefix, i+1))
	}
	return labels
}
