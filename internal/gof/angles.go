package gof

import (
	"math"
	"math/rand/v2"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// sectorCount is the number of equal sectors of the circle that are candidates for the origin of an angle's CDF.
const sectorCount = 32

// newCircularTransform returns the probability integral transform of angle column c at step t.
// Its origin is the middle of the sector with the lowest predictive probability, so only an improbable
// angle maps near 0 or 1. Within that sector it is randomised, so an angle exactly at the origin is not extreme.
func (pr predictor) newCircularTransform(c int, rng *rand.Rand) func(t int) float64 {
	instance, family, stateCount := pr.model.NewInstance(pr.parameters), pr.model.Families()[c], pr.model.States()
	var stateCDFs [][sectorCount + 1]float64 // at the sector boundaries, from -pi to pi
	return func(t int) float64 {
		if stateCDFs == nil || !pr.model.IsInterceptOnly(c) {
			stateCDFs = make([][sectorCount + 1]float64, stateCount)
			for k := range stateCDFs {
				for i := range stateCDFs[k] {
					stateCDFs[k][i] = family.CDF(instance.Theta(c, k, t), math.Pi*(2*float64(i)/sectorCount-1))
				}
			}
		}
		var cdf [sectorCount + 1]float64
		angle, u := numeric.WrapAngle(pr.model.Data().Columns[c].Values[t]), 0.0
		for k, p := range pr.predicted[t*stateCount:][:stateCount] {
			u += p * family.CDF(instance.Theta(c, k, t), angle)
			for i := range cdf {
				cdf[i] += p * stateCDFs[k][i]
			}
		}
		origin := 0
		for i := range sectorCount {
			if cdf[i+1]-cdf[i] < cdf[origin+1]-cdf[origin] {
				origin = i
			}
		}
		if u >= cdf[origin] && u <= cdf[origin+1] {
			u = cdf[origin] + rng.Float64()*(cdf[origin+1]-cdf[origin])
		}
		u -= (cdf[origin] + cdf[origin+1]) / 2
		return u - math.Floor(u)
	}
}
