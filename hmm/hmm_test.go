package hmm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
	"pgregory.net/rapid"

	"github.com/hmmc-dev/hmmc/ad"
)

// testCase specifies a random model and its data.
type testCase struct {
	stateCount, matrixCount int
	lengths                 []int
	hasZeros                bool    // some initial and transition probabilities are 0 or nearly 0
	logDensityRange         float64 // range of the log densities
}

func (c testCase) generate(seed uint64) (*Series, Tables) {
	rng := rand.New(rand.NewPCG(seed, 7))
	const emissionCount = 9
	k := c.stateCount
	distribution := func(dominantState int) []float64 {
		p := make([]float64, k)
		for i := range p {
			if p[i] = rng.ExpFloat64(); i == dominantState {
				p[i] += float64(k)
			} else if c.hasZeros && rng.IntN(2) == 0 {
				p[i] = []float64{0, 1e-200, 1e-59, 1e-30}[rng.IntN(4)]
			}
		}
		normalise(p)
		ad.Log(p, p)
		return p
	}
	p := Tables{distribution(0), make([]float64, k*k*c.matrixCount), make([]float64, k*emissionCount)}
	for row := range k * c.matrixCount {
		for j, logP := range distribution(row % k) {
			p.Transition[(j*k+row%k)*c.matrixCount+row/k] = logP
		}
	}
	for i := range p.Emission {
		p.Emission[i] = -c.logDensityRange * rng.Float64()
	}
	s := &Series{}
	for _, n := range c.lengths {
		for range n {
			s.EmissionIndex = append(s.EmissionIndex, int32(rng.IntN(1+rng.IntN(emissionCount))))
			if c.matrixCount > 1 {
				s.TransitionIndex = append(s.TransitionIndex, int32(rng.IntN(c.matrixCount)))
			}
		}
		s.SequenceEnds = append(s.SequenceEnds, len(s.EmissionIndex))
	}
	return s, p
}

// enumeratePaths calls f with every path through a single sequence and its joint log density.
func enumeratePaths(s *Series, p Tables, f func(path []uint8, logDensity float64)) {
	k, m, d := p.Shape()
	path := make([]uint8, len(s.EmissionIndex))
	var extend func(t int, sum float64)
	extend = func(t int, sum float64) {
		if t == len(path) {
			f(path, sum)
			return
		}
		for j := range k {
			path[t] = uint8(j)
			logTransition := p.Initial[j]
			if t > 0 {
				logTransition = p.Transition[(j*k+int(path[t-1]))*m+s.getTransitionIndex(t)]
			}
			extend(t+1, sum+logTransition+p.Emission[j*d+int(s.EmissionIndex[t])])
		}
	}
	extend(0, 0)
}

func enumerateLogLikelihood(s *Series, p Tables) float64 {
	var all []float64
	enumeratePaths(s, p, func(_ []uint8, logDensity float64) { all = append(all, logDensity) })
	return ad.LogSumExp(all)
}

func evaluateOnTape(s *Series, p Tables) (float64, Tables) {
	var t ad.Tape
	v := TableVars{t.Input(p.Initial...), t.Input(p.Transition...), t.Input(p.Emission...)}
	out := s.RecordLogLikelihood(&t, v)
	t.Backward(out)
	return t.Scalar(out), Tables{t.Adjoint(v.Initial), t.Adjoint(v.Transition), t.Adjoint(v.Emission)}
}

func (p Tables) flatten() []float64 { return slices.Concat(p.Initial, p.Transition, p.Emission) }

func TestRecursionsMatchEnumeration(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := testCase{
			rapid.IntRange(1, 3).Draw(t, "states"), rapid.IntRange(1, 2).Draw(t, "matrices"),
			[]int{rapid.IntRange(1, 8).Draw(t, "length")}, rapid.Bool().Draw(t, "zeros"), 6,
		}
		s, p := c.generate(rapid.Uint64().Draw(t, "seed"))
		expected := enumerateLogLikelihood(s, p)
		tape, _ := evaluateOnTape(s, p)
		assert.InDeltaSlice(t, []float64{expected, expected, expected}, []float64{tape, NewLogSpace(s).LogLikelihood(p), NewKernel(s).LogLikelihood(p)}, 1e-12)

		gamma, best := make([]float64, len(s.EmissionIndex)*c.stateCount), math.Inf(-1)
		density := map[string]float64{}
		enumeratePaths(s, p, func(path []uint8, logDensity float64) {
			best, density[string(path)] = max(best, logDensity), logDensity
			for step, k := range path {
				gamma[step*c.stateCount+int(k)] += math.Exp(logDensity - expected)
			}
		})
		NewKernel(s).Smooth(p, func(step int, filtered, smoothed []float64) {
			assert.InDeltaSlice(t, gamma[step*c.stateCount:][:c.stateCount], smoothed, 1e-12)
			if step == len(s.EmissionIndex)-1 {
				assert.InDeltaSlice(t, smoothed, filtered, 1e-12)
			}
		})
		NewLogSpace(s).runForwardBackward(p, func(_, _ int, alpha, beta []float64) {
			sum := 0.0
			for k := range alpha {
				sum += math.Exp(alpha[k] + beta[k])
			}
			assert.InDelta(t, 1, sum, 1e-12, "alpha * beta gives the likelihood at every step")
		})
		path := make([]uint8, len(s.EmissionIndex))
		assert.InDelta(t, best, s.Viterbi(path, p), 1e-12)
		assert.InDelta(t, best, density[string(path)], 1e-12)
	})
}

func TestViterbiPruningPreservesOptimum(t *testing.T) {
	for seed := range uint64(12) {
		s, p := testCase{6, 1 + int(seed%2), []int{6}, seed%3 == 0, 25}.generate(seed)
		best := math.Inf(-1)
		enumeratePaths(s, p, func(_ []uint8, logDensity float64) { best = max(best, logDensity) })
		assert.InDelta(t, best, s.Viterbi(make([]uint8, 6), p), 1e-12)
	}
}

func TestLeaveOneOutEqualsLikelihoodRatio(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := testCase{
			rapid.IntRange(1, 3).Draw(t, "states"), rapid.IntRange(1, 2).Draw(t, "matrices"), []int{6},
			rapid.Bool().Draw(t, "zeros"), rapid.SampledFrom([]float64{1, 150, 900}).Draw(t, "logDensityRange"),
		}
		s, p := c.generate(rapid.Uint64().Draw(t, "seed"))
		logSpace, scaled := make([]float64, 6), make([]float64, 6)
		NewLogSpace(s).LeaveOneOut(logSpace, p)
		NewKernel(s).LeaveOneOut(scaled, p)
		const unused = 9
		extended := Tables{p.Initial, p.Transition, nil}
		for row := range slices.Chunk(p.Emission, unused) {
			extended.Emission = append(append(extended.Emission, row...), 0)
		}
		for step := range logSpace {
			marginalised := &Series{EmissionIndex: slices.Clone(s.EmissionIndex), TransitionIndex: s.TransitionIndex, SequenceEnds: s.SequenceEnds}
			marginalised.EmissionIndex[step] = unused
			expected := enumerateLogLikelihood(s, p) - enumerateLogLikelihood(marginalised, extended)
			assert.InDeltaSlice(t, []float64{expected, expected}, []float64{logSpace[step], scaled[step]}, 1e-9)
		}
	})
}

func TestSampledPathsMatchEnumeration(t *testing.T) {
	s, p := testCase{2, 2, []int{4}, false, 2}.generate(5)
	const drawCount = 20_000
	rng, path := rand.New(rand.NewPCG(1, 1)), make([]uint8, 4)
	posterior, prior := map[string]float64{}, map[string]float64{}
	l := NewLogSpace(s)
	for range drawCount {
		l.SamplePath(path, p, rng)
		posterior[string(path)]++
		s.SimulatePath(path, p, rng)
		prior[string(path)]++
	}
	check := func(frequencies map[string]float64) {
		total := enumerateLogLikelihood(s, p)
		enumeratePaths(s, p, func(path []uint8, logDensity float64) {
			expected := drawCount * math.Exp(logDensity-total)
			assert.InDelta(t, expected, frequencies[string(path)], 4*math.Sqrt(expected)+1)
		})
	}
	check(posterior)
	clear(p.Emission)
	check(prior)
}

func TestKernelsAndLogSpaceMatchTape(t *testing.T) {
	lengths := [][]int{{1}, {700}, {1, 3, 20, 20, 150}, {9, 9, 9, 9, 9, 9, 9, 9, 9, 8, 7, 6, 5, 4, 3, 2, 1, 1, 300}}
	seed := uint64(0)
	for _, stateCount := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 25, 33, 64} {
		for _, logDensityRange := range []float64{0.01, 5, 100, 2000} {
			for variant := range 4 {
				seed++
				c := testCase{stateCount, 1 + 2*(variant/2), lengths[(seed+seed/4)%4], variant%2 == 1, logDensityRange}
				if stateCount > 17 && len(c.lengths) == 1 {
					c.lengths = []int{70}
				}
				s, p := c.generate(seed)
				expected, gradient := evaluateOnTape(s, p)
				check := func(name string, computeCounts func(counts, p Tables) float64) {
					counts := p.ZerosLike()
					require.InDelta(t, expected, computeCounts(counts, p), 1e-12*(1-expected), "%s %+v", name, c)
					expectedCounts := gradient.flatten()
					for i, actual := range counts.flatten() {
						if !(math.Abs(actual-expectedCounts[i]) <= 1e-9*max(1, expectedCounts[i])) {
							t.Fatalf("%s %+v: count %d is %v, expected %v", name, c, i, actual, expectedCounts[i])
						}
					}
				}
				check("log space", NewLogSpace(s).ComputeExpectedCounts)
				for _, selectKernels := range instructionSets {
					k := NewKernel(s)
					k.allocate(p, selectKernels)
					check(k.name, k.ComputeExpectedCounts)
				}
			}
		}
	}
}

func TestSegmentedSeriesMatchesLogSpace(t *testing.T) {
	for _, c := range []testCase{{3, 1, []int{30_000}, false, 5}, {5, 2, []int{9_000, 11, 12_000}, false, 1}} {
		s, p := c.generate(1)
		k, actual, expected := NewKernel(s), p.ZerosLike(), p.ZerosLike()
		assert.InEpsilon(t, NewLogSpace(s).ComputeExpectedCounts(expected, p), k.ComputeExpectedCounts(actual, p), 1e-12)
		assert.InDeltaSlice(t, expected.flatten(), actual.flatten(), 1e-7)
		assert.Greater(t, k.plan.boundaryCount, 10)

		probabilities := make([][]float64, len(s.EmissionIndex))
		NewLogSpace(s).Smooth(p, func(step int, filtered, smoothed []float64) { probabilities[step] = slices.Concat(filtered, smoothed) })
		maxError, visited := 0.0, 0
		k.Smooth(p, func(step int, filtered, smoothed []float64) {
			visited++
			for i, v := range slices.Concat(filtered, smoothed) {
				maxError = max(maxError, math.Abs(v-probabilities[step][i]))
			}
		})
		assert.Equal(t, len(s.EmissionIndex), visited)
		assert.Less(t, maxError, 1e-10)

		logSpace, scaled := make([]float64, len(s.EmissionIndex)), make([]float64, len(s.EmissionIndex))
		NewLogSpace(s).LeaveOneOut(logSpace, p)
		k.LeaveOneOut(scaled, p)
		assert.InDeltaSlice(t, logSpace, scaled, 1e-9)
	}
}

func TestTapeMatchesFiniteDifferences(t *testing.T) {
	s, p := testCase{3, 2, []int{5, 12}, false, 5}.generate(1)
	expected := fd.Gradient(nil, func(x []float64) float64 {
		value, _ := evaluateOnTape(s, Tables{x[:3], x[3:21], x[21:]})
		return value
	}, p.flatten(), &fd.Settings{Formula: fd.Central})
	_, actual := evaluateOnTape(s, p)
	assert.InDeltaSlice(t, expected, actual.flatten(), 1e-7)
}

func TestFindImpossibleStep(t *testing.T) {
	logZero := math.Inf(-1)
	s := &Series{EmissionIndex: []int32{0, 1}, SequenceEnds: []int{2}}
	p := Tables{[]float64{0, logZero}, []float64{0, logZero, logZero, 0}, []float64{0, logZero, -5, -2}}
	assert.Equal(t, logZero, NewKernel(s).LogLikelihood(p))
	step, found := NewLogSpace(s).FindImpossibleStep(p)
	assert.True(t, found)
	assert.Equal(t, 1, step)
}

func TestStationaryDistribution(t *testing.T) {
	pi := make([]float64, 2)
	require.True(t, SolveStationary(pi, []float64{1, 3e-200, 1e-200, 1}))
	assert.InDeltaSlice(t, []float64{0.75, 0.25}, pi, 1e-15)
	require.True(t, SolveStationary(pi, []float64{0.9, 0, 0.1, 1}))
	assert.Equal(t, []float64{0, 1}, pi)
	assert.False(t, SolveStationary(pi, []float64{1, 0, 0, 1}))

	_, p := testCase{4, 1, nil, false, 1}.generate(1)
	var tape ad.Tape
	var in, out ad.Var
	f := func(x []float64) float64 {
		tape.Reset()
		in = tape.Input(x...)
		out = RecordStationary(&tape, tape.Exp(in), 4)
		y := tape.Dot([]float64{1, -2, 4, 0.5}, out)
		tape.Backward(y)
		return tape.Scalar(y)
	}
	expected := fd.Gradient(nil, f, p.Transition, &fd.Settings{Formula: fd.Central})
	f(p.Transition)
	assert.InDeltaSlice(t, expected, tape.Adjoint(in), 1e-8)
	next := make([]float64, 4)
	multiplyVectorMatrix(next, tape.Value(out), p.TransitionMatrices(), 4)
	assert.InDeltaSlice(t, tape.Value(out), next, 1e-15)
}

func BenchmarkComputeExpectedCounts(b *testing.B) {
	for _, c := range []testCase{
		{3, 1, []int{107}, false, 2}, {3, 1, []int{1000}, false, 12}, {3, 1, slices.Repeat([]int{10}, 1000), false, 12},
		{2, 1, []int{10_000}, false, 12}, {3, 1, []int{10_000}, false, 12}, {3, 1, []int{1_000_000}, false, 12}, {3, 50, []int{10_000}, false, 12},
		{5, 1, []int{10_000}, false, 12}, {8, 1, []int{10_000}, false, 12}, {32, 1, []int{10_000}, false, 12},
	} {
		s, p := c.generate(1)
		for _, selectKernels := range instructionSets {
			k, counts := NewKernel(s), p.ZerosLike()
			k.allocate(p, selectKernels)
			b.Run(fmt.Sprintf("%s/K=%d/M=%d/%dx%d", k.name, c.stateCount, c.matrixCount, len(c.lengths), c.lengths[0]), func(b *testing.B) {
				for b.Loop() {
					k.ComputeExpectedCounts(counts, p)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(s.EmissionIndex)), "ns/step")
			})
		}
	}
}
