package diagnostics

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/combin"
	"pgregory.net/rapid"
)

func permuteValues(values []float64, p Permutation) []float64 {
	permuted := make([]float64, len(p))
	for j, i := range p {
		permuted[j] = values[i]
	}
	return permuted
}

func preservesClasses(p Permutation, classes []int) bool {
	for j, i := range p {
		if classes[i] != classes[j] {
			return false
		}
	}
	return true
}

func TestPermutationAlgebra(t *testing.T) {
	p, q, values := Permutation{1, 2, 0}, Permutation{1, 0, 2}, []float64{10, 20, 30}
	assert.Equal(t, permuteValues(permuteValues(values, p), q), permuteValues(values, p.Compose(q)))
	assert.Equal(t, Permutation{2, 0, 1}, p.Inverse())
	assert.True(t, p.Compose(p.Inverse()).IsIdentity())
	assert.False(t, p.IsIdentity())
}

func TestSolveAssignmentMatchesEnumeration(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		k := rapid.IntRange(1, 6).Draw(t, "states")
		entry := rapid.OneOf(rapid.Float64Range(-9, 9), rapid.SampledFrom([]float64{0, 1, 2, 3, math.Inf(1), math.NaN()}))
		cost := rapid.SliceOfN(entry, k*k, k*k).Draw(t, "cost")
		classes := rapid.SliceOfN(rapid.IntRange(0, rapid.IntRange(0, 2).Draw(t, "maxClass")), k, k).Draw(t, "classes")
		total := func(p Permutation) (sum float64) {
			for j, i := range p {
				sum += cost[i*k+j]
			}
			return sum
		}
		actual := SolveAssignment(cost, k, classes)
		require.ElementsMatch(t, IdentityPermutation(k), actual)
		require.True(t, preservesClasses(actual, classes))
		for _, p := range combin.Permutations(k, k) {
			if preservesClasses(p, classes) && total(p) < math.Inf(1) {
				require.LessOrEqual(t, total(actual), total(p)+1e-9)
			}
		}
	})
}

func TestSolveAssignmentWith64States(t *testing.T) {
	// By the rearrangement inequality, sum rank[i]*j is greatest when the ranks are sorted.
	ranks, cost := Permutation(newRandom(1).Perm(64)), make([]float64, 64*64)
	for index := range cost {
		cost[index] = -float64(ranks[index/64] * (index % 64))
	}
	assert.Equal(t, ranks.Inverse(), SolveAssignment(cost, 64, nil))
	assert.True(t, SolveAssignment(make([]float64, 64*64), 64, nil).IsIdentity())
}

func TestLayout(t *testing.T) {
	columns := []Column{{"lp", nil}, {"lambda", []int{0}}, {"lambda", []int{1}}, {"lambda", []int{2}}}
	for index := range 9 {
		columns = append(columns, Column{"A", []int{index % 3, index / 3}}) // column-major, as CmdStan writes
	}
	layout, err := NewLayout(columns, 3)
	require.NoError(t, err)
	sources, err := layout.SourceIndices(nil, Permutation{1, 2, 0})
	require.NoError(t, err)
	assert.Equal(t, []int{0, 2, 3, 1, 8, 9, 7, 11, 12, 10, 5, 6, 4}, sources)

	layout, err = NewLayout(columns[:3], 3)
	require.NoError(t, err)
	_, err = layout.SourceIndices(sources, Permutation{1, 0, 2})
	require.NoError(t, err)
	_, err = layout.SourceIndices(sources, Permutation{1, 2, 0})
	require.ErrorContains(t, err, "lambda cannot be relabelled")

	_, err = NewLayout(columns, 2)
	require.ErrorContains(t, err, "state 3")
	_, err = NewLayout([]Column{columns[1], columns[1]}, 3)
	require.ErrorContains(t, err, "two columns")
}

func TestCountLabellings(t *testing.T) {
	identity, swap := Permutation{0, 1}, Permutation{1, 0}
	assert.Equal(t, Labellings{
		MostFrequent: swap, OtherProportion: 0.375, Permutations: []Permutation{swap, identity},
		Proportions: [][]float64{{0.25, 0.75}, {1, 0}, {0, 0}}, SwitchCounts: []int{2, 0, 0},
	}, CountLabellings([][]Permutation{{identity, swap, identity, identity}, {swap, swap, swap, swap}, {}}))
	assert.Zero(t, CountLabellings(nil).OtherProportion)
}
