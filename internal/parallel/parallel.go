package parallel

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
)

// For runs task(0) to task(n-1) on at most threadCount goroutines; 0 means GOMAXPROCS. It starts no further task
// once ctx is cancelled, and returns ctx.Err().
func For(ctx context.Context, threadCount, n int, task func(i int)) error {
	if threadCount <= 0 {
		threadCount = runtime.GOMAXPROCS(0)
	}
	var next atomic.Int64
	runWorker := func() {
		for i := next.Add(1); i <= int64(n) && ctx.Err() == nil; i = next.Add(1) {
			task(int(i - 1))
		}
	}
	var group sync.WaitGroup
	for range min(threadCount, n) - 1 {
		group.Go(runWorker)
	}
	runWorker()
	group.Wait()
	return ctx.Err()
}

// ChunkCount is the maximum number of chunks in [ForChunks]. It is constant so that results are reproducible.
const ChunkCount = 8

// ForChunks is [For] with a workspace per chunk. It partitions the n tasks into contiguous chunks, calls setUp
// once per chunk, and calls the returned function with the chunk's indices in ascending order.
func ForChunks(ctx context.Context, threadCount, n int, setUp func(chunk int) (task func(i int))) error {
	chunkCount := min(ChunkCount, n)
	return For(ctx, threadCount, chunkCount, func(chunk int) {
		task := setUp(chunk)
		for i := chunk * n / chunkCount; i < (chunk+1)*n/chunkCount && ctx.Err() == nil; i++ {
			task(i)
		}
	})
}

// NewRandom returns the random stream determined by seed, purpose and the task index.
func NewRandom(seed uint64, purpose string, task int) *rand.Rand {
	stream := uint64(task)
	for _, c := range []byte(purpose) {
		stream = (stream<<8 | stream>>56 ^ uint64(c)) * 0x9e3779b97f4a7c15
	}
	mix := rand.NewPCG(seed, stream) // one PCG step decorrelates the states of adjacent seeds
	return rand.New(rand.NewPCG(mix.Uint64(), mix.Uint64()))
}
