package parallel_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hmmc-dev/hmmc/internal/parallel"
)

func ExampleForChunks() {
	squares := make([]int, 10)
	err := parallel.ForChunks(context.Background(), 0, len(squares), func(int) func(int) {
		return func(i int) { squares[i] = i * i }
	})
	fmt.Println(squares, err)
	// Output: [0 1 4 9 16 25 36 49 64 81] <nil>
}

func TestForStopsOnCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	completedCount := 0
	assert.ErrorIs(t, parallel.For(ctx, 1, 10, func(int) { completedCount++; cancel() }), context.Canceled)
	assert.Equal(t, 1, completedCount)
}

func TestRandomStreamsAreDistinct(t *testing.T) {
	seen := map[uint64]bool{}
	for i := range 2000 {
		seen[parallel.NewRandom(uint64(i%10), []string{"start", "chain"}[i/10%2], i/20).Uint64()] = true
	}
	assert.Len(t, seen, 2000)
}
