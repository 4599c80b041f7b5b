//go:build !noasm

package ad

import "golang.org/x/sys/cpu"

//go:generate go run -tags generate ../internal/generate -part math -out math_amd64.s -stubs math_amd64.go -pkg ad

func init() {
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		vectorExp, vectorLog = expAVX2, logAVX2
		vectorMax, vectorSub, vectorMul = maxAVX2, subAVX2, mulAVX2
	}
}
