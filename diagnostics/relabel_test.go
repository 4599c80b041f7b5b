package diagnostics

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"
)

// drawPermutations returns random permutations, each repeated for runLength draws.
func drawPermutations(rng *rand.Rand, draws, stateCount, run int) (truePermutations []Permutation) {
	for len(truePermutations) < draws {
		truePermutations = append(truePermutations, slices.Repeat([]Permutation{rng.Perm(stateCount)}, run)...)
	}
	return truePermutations[:draws]
}

// forEachSwitchingPattern runs test with label switches at every draw, after short runs and between chains.
func forEachSwitchingPattern(t *testing.T, draws int, test func(*testing.T, *rand.Rand, []Permutation)) {
	for _, stateCount := range []int{2, 3, 6, 12, 13} {
		for _, run := range []int{1, 7, draws / 4} {
			t.Run(fmt.Sprintf("%d states, runs of %d", stateCount, run), func(t *testing.T) {
				for seed := range uint64(3) {
					rng := newRandom(seed)
					test(t, rng, drawPermutations(rng, draws, stateCount, run))
				}
			})
		}
	}
}

// computeMislabelledProportion returns the proportion of draws that estimated does not map to the most frequent
// labelling.
func computeMislabelledProportion(truePermutations, estimated []Permutation) float64 {
	composed := make([]Permutation, len(truePermutations))
	for d, p := range truePermutations {
		composed[d] = p.Compose(estimated[d])
	}
	return CountLabellings([][]Permutation{composed}).OtherProportion
}

// simulateProbabilities adds independent noise, per draw, to the indicators of one path in which high states are rare.
func simulateProbabilities(rng *rand.Rand, truePermutations []Permutation, stepCount int) (probabilities []float64) {
	stateCount := len(truePermutations[0])
	path, row := make([]int, stepCount), make([]float64, stateCount)
	for t := range path {
		path[t] = min(t%stateCount, rng.IntN(2*stateCount))
	}
	for _, p := range truePermutations {
		for _, state := range path {
			for i := range row {
				row[i] = math.Exp(rng.NormFloat64() - 2*math.Abs(float64(i-state)))
			}
			floats.Scale(1/floats.Sum(row), row)
			probabilities = append(probabilities, permuteValues(row, p)...)
		}
	}
	return probabilities
}

func TestStephensRecoversTruePermutations(t *testing.T) {
	const draws, stored, stepCount = 60, 40, 150
	forEachSwitchingPattern(t, draws, func(t *testing.T, rng *rand.Rand, truePermutations []Permutation) {
		stateCount := len(truePermutations[0])
		probabilities := simulateProbabilities(rng, truePermutations, stepCount)
		estimated, reference := RelabelByStephens(probabilities[:stored*stepCount*stateCount], stepCount, stateCount, nil)
		assert.True(t, CountLabellings([][]Permutation{estimated}).MostFrequent.IsIdentity())
		for draw := range slices.Chunk(probabilities[stored*stepCount*stateCount:], stepCount*stateCount) {
			estimated = append(estimated, reference.Match(draw))
		}
		assert.Zero(t, computeMislabelledProportion(truePermutations, estimated))
	})
}

func TestStephensConvergesToFixedPoint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const draws, stepCount, stateCount = 12, 5, 4
		rng := newRandom(rapid.Uint64().Draw(t, "seed"))
		classes := rapid.SliceOfN(rapid.IntRange(0, 1), stateCount, stateCount).Draw(t, "classes")
		probabilities := simulateProbabilities(rng, drawPermutations(rng, draws, stateCount, 1), stepCount)
		estimated, _ := RelabelByStephens(probabilities, stepCount, stateCount, classes)
		row := func(d, time int) []float64 {
			return permuteValues(probabilities[(d*stepCount+time)*stateCount:][:stateCount], estimated[d])
		}
		mean := make([]float64, stepCount*stateCount)
		for index := range draws * stepCount {
			floats.AddScaled(mean[index%stepCount*stateCount:][:stateCount], 1.0/draws, row(index/stepCount, index%stepCount))
		}
		for d := range draws {
			require.True(t, preservesClasses(estimated[d], classes))
			divergences := make([]float64, stateCount*stateCount)
			for time := range stepCount {
				for i, p := range row(d, time) {
					for j := range stateCount {
						divergences[i*stateCount+j] += p * math.Log(p/mean[time*stateCount+j])
					}
				}
			}
			require.True(t, SolveAssignment(divergences, stateCount, classes).IsIdentity())
		}
	})
}

// simulateParameters draws each per-state parameter as scale * normal(centre, 1), and transition rows proportional
// to weight plus exponential noise.
func simulateParameters(rng *rand.Rand, truePermutations []Permutation, weight func(i, j int) float64, centres ...func(i int) (centre, scale float64)) StateParameters {
	k := len(truePermutations[0])
	parameters := StateParameters{States: k, PerState: make([][]float64, len(centres))}
	for _, p := range truePermutations {
		for _, i := range p {
			for n, f := range centres {
				centre, scale := f(i)
				parameters.PerState[n] = append(parameters.PerState[n], scale*(centre+rng.NormFloat64()))
			}
			if weight != nil {
				row := make([]float64, k)
				for j := range row {
					row[j] = weight(i, j) + rng.ExpFloat64()
				}
				floats.Scale(1/floats.Sum(row), row)
				parameters.Transitions = append(parameters.Transitions, permuteValues(row, p)...)
			}
		}
	}
	return parameters
}

func getStickyWeight(i, j int) float64 {
	if i == j {
		return 50
	}
	return 0
}

func getSeparatedLocation(i int) (centre, scale float64) { return 8 * float64(i+1), 1 }

func TestPivotRecoversTruePermutations(t *testing.T) {
	forEachSwitchingPattern(t, 400, func(t *testing.T, rng *rand.Rand, truePermutations []Permutation) {
		k := len(truePermutations[0])
		for name, parameters := range map[string]StateParameters{
			"rates":           simulateParameters(rng, truePermutations, getStickyWeight, getSeparatedLocation),
			"rates far apart": simulateParameters(rng, truePermutations, getStickyWeight, func(i int) (float64, float64) { return 12, math.Pow(5, float64(i)) }),
			"neither parameter tells all states apart": simulateParameters(rng, truePermutations, nil,
				func(i int) (float64, float64) { return 10 * float64(i/2), 1e9 },
				func(i int) (float64, float64) { return 10 * float64(i%2), 1e-9 },
				func(int) (float64, float64) { return 0, 0 }),
		} {
			estimated := RelabelByPivot(parameters, nil)
			assert.Zero(t, computeMislabelledProportion(truePermutations, estimated), name)
			assert.Equal(t, IdentityPermutation(k), CountLabellings([][]Permutation{estimated}).MostFrequent, name)
		}
	})
}

func TestPivotUsesTransitionsBetweenStates(t *testing.T) {
	// In the cycle 0 -> 1 -> 2, states 1 and 2 differ only in their destination states.
	rng := newRandom(1)
	truePermutations := drawPermutations(rng, 400, 3, 1)
	parameters := simulateParameters(rng, truePermutations,
		func(i, j int) float64 { return getStickyWeight(i, j) + getStickyWeight((i+1)%3, j) },
		func(i int) (float64, float64) { return 10 * float64(min(i, 1)), 1 })
	assert.Zero(t, computeMislabelledProportion(truePermutations, RelabelByPivot(parameters, nil)))
}

func TestPivotPreservesInitialLabels(t *testing.T) {
	forEachSwitchingPattern(t, 400, func(t *testing.T, rng *rand.Rand, truePermutations []Permutation) {
		start := make([]Permutation, len(truePermutations))
		for d := 0; d < len(start); d += 20 {
			start[d] = truePermutations[d].Inverse()
		}
		for d, p := range RelabelByPivot(simulateParameters(rng, truePermutations, getStickyWeight, getSeparatedLocation), start) {
			require.Equal(t, truePermutations[d].Inverse(), p)
		}
	})
}

func TestPivotOnEdgeCaseValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		k, draws := rapid.IntRange(1, 4).Draw(t, "states"), rapid.IntRange(0, 6).Draw(t, "draws")
		values := func(n int) []float64 {
			return rapid.SliceOfN(rapid.OneOf(edgeCaseFloat, rapid.Just(math.NaN())), n, n).Draw(t, "values")
		}
		classes := rapid.SliceOfN(rapid.IntRange(0, 1), k, k).Draw(t, "classes")
		estimated := RelabelByPivot(StateParameters{k, [][]float64{values(draws * k)}, values(draws * k * k), classes}, nil)
		require.Len(t, estimated, draws)
		for _, p := range estimated {
			require.ElementsMatch(t, IdentityPermutation(k), p)
			require.True(t, preservesClasses(p, classes))
		}
	})
}

func benchmarkSwitching(b *testing.B, draws int, prepare func([]Permutation) func()) {
	for _, stateCount := range []int{3, 8} {
		for name, truePermutations := range map[string][]Permutation{"clean": newIdentityPermutations(draws, stateCount), "switched": drawPermutations(newRandom(1), draws, stateCount, 1)} {
			b.Run(fmt.Sprintf("%d states %s", stateCount, name), func(b *testing.B) {
				run := prepare(truePermutations)
				for b.Loop() {
					run()
				}
			})
		}
	}
}

func BenchmarkStephens(b *testing.B) {
	benchmarkSwitching(b, 200, func(truePermutations []Permutation) func() {
		probabilities := simulateProbabilities(newRandom(2), truePermutations, 300)
		return func() { RelabelByStephens(probabilities, 300, len(truePermutations[0]), nil) }
	})
}

func BenchmarkPivot(b *testing.B) {
	benchmarkSwitching(b, 4000, func(truePermutations []Permutation) func() {
		parameters := simulateParameters(newRandom(2), truePermutations, getStickyWeight, getSeparatedLocation)
		return func() { RelabelByPivot(parameters, nil) }
	})
}
