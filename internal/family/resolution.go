package family

import (
	"cmp"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// MeasureResolution returns the unit to which the values y, with the given frequencies, are rounded. Values closer
// than 1e-6 standard deviations count as equal. If most values are tied, the unit is the first decile of the distances
// to the nearest other value, which ignores a few unrounded ones; otherwise it is the smallest distance.
func MeasureResolution(y, frequency []float64) float64 {
	type cluster struct{ value, frequency, distance float64 }
	_, variance := numeric.ComputeMoments(y, frequency)
	sd, total := numeric.PositiveOr(math.Sqrt(variance), 1), 0.0
	var all, clusters []cluster
	for i, value := range y {
		all, total = append(all, cluster{value, frequency[i], sd}), total+frequency[i]
	}
	slices.SortFunc(all, func(a, b cluster) int { return cmp.Compare(a.value, b.value) })
	for _, c := range all {
		if last := len(clusters) - 1; last >= 0 && c.value-clusters[last].value < 1e-6*sd {
			clusters[last].frequency += c.frequency
			continue
		} else if last >= 0 {
			c.distance = min(sd, c.value-clusters[last].value)
			clusters[last].distance = min(clusters[last].distance, c.distance)
		}
		clusters = append(clusters, c)
	}
	slices.SortFunc(clusters, func(a, b cluster) int { return cmp.Compare(a.distance, b.distance) })
	skipped := numeric.Indicator(float64(len(clusters)) < total/2 && variance > 0) * total / 10
	for _, c := range clusters {
		if skipped -= c.frequency; skipped < 0 {
			return c.distance
		}
	}
	return sd
}
