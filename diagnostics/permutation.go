package diagnostics

import (
	"encoding/binary"
	"slices"
)

// Permutation relabels the states of one draw, counted from 0: the state labelled j afterwards is the draw's raw state p[j].
// So lambda'[j] = lambda[p[j]] and A'[i,j] = A[p[i],p[j]].
type Permutation []int

// IdentityPermutation returns the identity on stateCount states.
func IdentityPermutation(stateCount int) Permutation {
	return newIdentityPermutations(1, stateCount)[0]
}

func newIdentityPermutations(drawCount, stateCount int) []Permutation {
	flat := make([]int, drawCount*stateCount)
	permutations := make([]Permutation, drawCount)
	for d := range permutations {
		permutations[d] = flat[d*stateCount : (d+1)*stateCount : (d+1)*stateCount]
		for j := range stateCount {
			permutations[d][j] = j
		}
	}
	return permutations
}

// IsIdentity reports whether p[j] == j for all j.
func (p Permutation) IsIdentity() bool {
	return slices.IsSorted(p)
}

// Inverse returns the inverse of p, whose element i is the new label of raw state i.
func (p Permutation) Inverse() Permutation {
	inverse := make(Permutation, len(p))
	for j, i := range p {
		inverse[i] = j
	}
	return inverse
}

// Compose returns the permutation that relabels by p and afterwards by next.
func (p Permutation) Compose(next Permutation) Permutation {
	composition := make(Permutation, len(p))
	for j, i := range next {
		composition[j] = p[i]
	}
	return composition
}

// Labellings summarises the permutations of a run's draws.
type Labellings struct {
	MostFrequent    Permutation   // nil if there are no draws
	OtherProportion float64       // the proportion of all draws with another permutation
	Permutations    []Permutation // the distinct permutations, by descending frequency, then by first occurrence
	Proportions     [][]float64   // [c][i]: the proportion of chain c with Permutations[i]
	SwitchCounts    []int         // per chain, the number of draws whose permutation differs from the previous draw's
}

// CountLabellings summarises the permutation of each draw of each chain.
func CountLabellings(chains [][]Permutation) Labellings {
	type permutationCount struct {
		permutation Permutation
		total       int
		byChain     []int
	}
	var counts []*permutationCount
	var key []byte
	seen, drawCount := map[string]*permutationCount{}, 0
	l := Labellings{Proportions: make([][]float64, len(chains)), SwitchCounts: make([]int, len(chains))}
	for c, chain := range chains {
		for d, p := range chain {
			key = key[:0]
			for _, state := range p {
				key = binary.AppendUvarint(key, uint64(state))
			}
			t := seen[string(key)]
			if t == nil {
				t = &permutationCount{permutation: slices.Clone(p), byChain: make([]int, len(chains))}
				seen[string(key)], counts = t, append(counts, t)
			}
			t.total++
			t.byChain[c]++
			if d > 0 && !slices.Equal(p, chain[d-1]) {
				l.SwitchCounts[c]++
			}
		}
		drawCount += len(chain)
	}
	slices.SortStableFunc(counts, func(a, b *permutationCount) int { return b.total - a.total })
	for _, t := range counts {
		l.Permutations = append(l.Permutations, t.permutation)
		for c, count := range t.byChain {
			l.Proportions[c] = append(l.Proportions[c], float64(count)/float64(max(1, len(chains[c]))))
		}
	}
	if drawCount > 0 {
		l.MostFrequent, l.OtherProportion = l.Permutations[0], float64(drawCount-counts[0].total)/float64(drawCount)
	}
	return l
}

// normaliseLabels relabels the states so that the most frequent permutation becomes the identity, and returns that
// relabelling.
func normaliseLabels(permutations []Permutation) Permutation {
	relabelling := CountLabellings([][]Permutation{permutations}).MostFrequent.Inverse()
	for _, p := range permutations {
		copy(p, p.Compose(relabelling))
	}
	return relabelling
}
