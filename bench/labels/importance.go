package main

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// modeBoundary is the lambda[1] that separates the mode with the middle regime in state 1 from the other.
const modeBoundary = 7.5

// estimateUpperWeight returns the posterior probabilities that lambda[1] exceeds modeBoundary and
// that it is within 1 of it, by importance sampling that is independent of hmmc.
func estimateUpperWeight(counts []float64, drawCount int, rng *rand.Rand) (upper, boundaryWeight float64) {
	var mixture []proposal
	for threshold := 8.5; threshold < 35; threshold += 3 {
		mixture = append(mixture, newProposal(counts, threshold, rng))
	}
	logWeights, lowerRates, logDensities := make([]float64, drawCount), make([]float64, drawCount), make([]float64, len(mixture))
	for i := range logWeights {
		p := mixture[i%len(mixture)]
		rate, exit := [2]float64{p.rate[0].Rand(), p.rate[1].Rand()}, [2]float64{p.exit[0].Rand(), p.exit[1].Rand()}
		for j, q := range mixture {
			logDensities[j] = q.rate[0].LogProb(rate[0]) + q.rate[1].LogProb(rate[1]) + q.exit[0].LogProb(exit[0]) + q.exit[1].LogProb(exit[1])
		}
		lowerRates[i], logWeights[i] = min(rate[0], rate[1]), computeLogLikelihood(counts, rate, exit)-0.01*(rate[0]+rate[1])-floats.LogSumExp(logDensities)
	}
	total := floats.LogSumExp(logWeights)
	for i, rate := range lowerRates {
		weight := math.Exp(logWeights[i] - total)
		if rate > modeBoundary {
			upper += weight
		}
		if math.Abs(rate-modeBoundary) < 1 {
			boundaryWeight += weight
		}
	}
	return upper, boundaryWeight
}

type proposal struct {
	rate [2]distuv.Gamma
	exit [2]distuv.Beta
}

// newProposal returns the posterior given that threshold separates the states, with the
// likelihood raised to the power 1/2.
func newProposal(counts []float64, threshold float64, rng *rand.Rand) (p proposal) {
	for k := range 2 {
		p.rate[k], p.exit[k] = distuv.Gamma{Alpha: 1, Beta: 0.01, Src: rng}, distuv.Beta{Alpha: 1, Beta: 1, Src: rng}
	}
	getState := func(t int) int { return int(max(math.Copysign(1, counts[t]-threshold), 0)) }
	for t, y := range counts {
		k := getState(t)
		p.rate[k].Alpha += y / 2
		p.rate[k].Beta += 0.5
		if t > 0 && getState(t-1) == k {
			p.exit[k].Beta += 0.5
		} else if t > 0 {
			p.exit[1-k].Alpha += 0.5
		}
	}
	return p
}

// computeLogLikelihood omits the factorials.
func computeLogLikelihood(counts []float64, rate, exit [2]float64) (total float64) {
	p, logRate := 0.5, [2]float64{math.Log(rate[0]), math.Log(rate[1])}
	for _, y := range counts {
		first, second := p*math.Exp(y*logRate[0]-rate[0]), (1-p)*math.Exp(y*logRate[1]-rate[1])
		total += math.Log(first + second)
		p = (first*(1-exit[0]) + second*exit[1]) / (first + second)
	}
	return total
}
