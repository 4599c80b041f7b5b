package diagnostics

import (
	"math"
	"math/bits"
	"slices"
)

const (
	digitBits          = 11 // the widest radix digit; its counts stay in the first-level cache
	maxInsertionLength = 24 // the longest run left to insertion sort
)

// radixSorter sorts values, which must not be NaN, and records their original indices.
type radixSorter struct {
	sorted []float64
	order  []uint32 // sorted[i] = values[order[i]]

	// An item holds the leading bits of a value above its 32-bit index.
	items, scratch []uint64
	counts         [2][1 << digitBits]uint32
}

// sort is stable: a radix sort on the leading bits, then an insertion sort of the nearly sorted result.
func (s *radixSorter) sort(values []float64) {
	n := len(values)
	s.items, s.scratch = resize(s.items, n), resize(s.scratch, n)
	s.sorted, s.order = resize(s.sorted, n), resize(s.order, n)
	for i := range s.items {
		s.items[i] = uint64(i)
	}
	s.sortByDigits(s.items, values)
	sorted, order := s.sorted, s.order
	for i, item := range s.items {
		value, index := values[uint32(item)], i
		for ; index > 0 && sorted[index-1] > value; index-- {
			sorted[index], order[index] = sorted[index-1], order[index-1]
		}
		sorted[index], order[index] = value, uint32(item)
	}
}

// sortByDigits orders items by the two leading digits of their key range, then recurses into each long run of equal digits.
func (s *radixSorter) sortByDigits(items []uint64, values []float64) {
	minKey, maxKey := uint64(math.MaxUint64), uint64(0)
	scratch := s.scratch[:len(items)]
	for i, item := range items {
		key := toSortKey(values[uint32(item)])
		scratch[i], minKey, maxKey = key, min(minKey, key), max(maxKey, key)
	}
	if minKey >= maxKey {
		return
	}
	const mask = 1<<digitBits - 1
	width := uint(min(digitBits, bits.Len(uint(len(items)))))
	shift := uint(max(0, bits.Len64(maxKey-minKey)-2*int(width)))
	low, high := &s.counts[0], &s.counts[1]
	clear(low[:1<<width])
	clear(high[:1<<width])
	for i, key := range scratch {
		key = (key - minKey) >> (shift & 63)
		lowDigit, highDigit := key&(1<<(width&63)-1), key>>(width&63)
		low[lowDigit&mask]++
		high[highDigit&mask]++
		items[i] = highDigit<<48 | lowDigit<<32 | uint64(uint32(items[i]))
	}
	var lowTotal, highTotal uint32
	for d := range 1 << width {
		low[d], lowTotal = lowTotal, lowTotal+low[d]
		high[d], highTotal = highTotal, highTotal+high[d]
	}
	for _, item := range items {
		scratch[low[item>>32&mask]] = item
		low[item>>32&mask]++
	}
	for _, item := range scratch {
		items[high[item>>48&mask]] = item
		high[item>>48&mask]++
	}
	for start := 0; start+maxInsertionLength < len(items); start++ {
		digits, end := items[start]>>32, start+maxInsertionLength
		if items[end]>>32 != digits {
			continue
		}
		for end < len(items) && items[end]>>32 == digits {
			end++
		}
		s.sortByDigits(items[start:end], values)
		start = end - 1
	}
}

// toSortKey maps floats to integers in the same order.
func toSortKey(value float64) uint64 {
	b := math.Float64bits(value)
	return b ^ (uint64(int64(b)>>63) | 1<<63)
}

// resize returns a slice of length n and unspecified contents, reusing s if it can.
func resize[T any](s []T, n int) []T {
	return slices.Grow(s[:0], n)[:n]
}
