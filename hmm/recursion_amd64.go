//go:build !noasm

package hmm

import "golang.org/x/sys/cpu"

//go:generate go run -tags generate ../internal/generate -part recursion -out vector_amd64.s -stubs vector_amd64.go -pkg hmm

func init() {
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		instructionSets = append(instructionSets, selectAVX2Kernels)
		if cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ {
			instructionSets = append(instructionSets, selectAVX512Kernels)
		}
	}
}

func selectAVX2Kernels(stateCount int, isHomogeneous bool) recursionKernels {
	if isHomogeneous && stateCount >= 2 && stateCount <= 8 {
		return []recursionKernels{
			{"avx2", 4, forwardAVX2States2, backwardAVX2States2},
			{"avx2", 4, forwardAVX2States3, backwardAVX2States3},
			{"avx2", 4, forwardAVX2States4, backwardAVX2States4},
			{"avx2", 8, forwardAVX2States5, backwardAVX2States5},
			{"avx2", 8, forwardAVX2States6, backwardAVX2States6},
			{"avx2", 8, forwardAVX2States7, backwardAVX2States7},
			{"avx2", 8, forwardAVX2States8, backwardAVX2States8},
		}[stateCount-2]
	}
	return selectBlockKernels(stateCount, []recursionKernels{
		{"avx2", 4, forwardAVX2Block1, backwardAVX2Block1},
		{"avx2", 8, forwardAVX2Block2, backwardAVX2Block2},
		{"avx2", 12, forwardAVX2Block3, backwardAVX2Block3},
		{"avx2", 16, forwardAVX2Block4, backwardAVX2Block4},
	})
}

func selectAVX512Kernels(stateCount int, isHomogeneous bool) recursionKernels {
	switch {
	case stateCount <= 4:
		return selectAVX2Kernels(stateCount, isHomogeneous)
	case isHomogeneous && stateCount <= 8:
		return []recursionKernels{
			{"avx512", 8, forwardAVX512States5, backwardAVX512States5},
			{"avx512", 8, forwardAVX512States6, backwardAVX512States6},
			{"avx512", 8, forwardAVX512States7, backwardAVX512States7},
			{"avx512", 8, forwardAVX512States8, backwardAVX512States8},
		}[stateCount-5]
	}
	return selectBlockKernels(stateCount, []recursionKernels{
		{"avx512", 8, forwardAVX512Block1, backwardAVX512Block1},
		{"avx512", 16, forwardAVX512Block2, backwardAVX512Block2},
		{"avx512", 24, forwardAVX512Block3, backwardAVX512Block3},
		{"avx512", 32, forwardAVX512Block4, backwardAVX512Block4},
	})
}

// selectBlockKernels covers stateCount columns with the minimum number of blocks, then the minimum block width.
func selectBlockKernels(stateCount int, byWidth []recursionKernels) recursionKernels {
	blockCount := ceilDiv(stateCount, byWidth[len(byWidth)-1].width)
	s := byWidth[ceilDiv(stateCount, blockCount*byWidth[0].width)-1]
	s.width *= blockCount
	return s
}
