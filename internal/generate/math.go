//go:build generate

package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Predicates of VCMPPD.
const (
	greaterOrEqual    = U8(0x1d)
	notLessOrEqual    = U8(0x16) // true of NaN
	notGreaterOrEqual = U8(0x19) // true of NaN
)

// ln 2 = ln2High + ln2Low, where integer multiples of ln2High are exact (Cody-Waite reduction).
const ln2High, ln2Low = 6.93147180369123816490e-01, 1.90821492927058770002e-10

var constants = map[uint64]Mem{}

// declareBits returns a read-only vector of four copies of pattern.
func declareBits(pattern uint64) Mem {
	if _, ok := constants[pattern]; !ok {
		constants[pattern] = GLOBL(fmt.Sprintf("c%016x", pattern), RODATA|NOPTR)
		for i := range 4 {
			DATA(8*i, U64(pattern))
		}
	}
	return constants[pattern]
}

func declareFloat(x float64) Mem { return declareBits(math.Float64bits(x)) }

// emitElementwise emits a function that applies body to each element, until checkDomain sets a lane of mask.
func emitElementwise(name string, checkDomain func(x, mask reg.VecVirtual), body func(x reg.VecVirtual) reg.VecVirtual) {
	TEXT(name, NOSPLIT, "func(dst, x []float64) int")
	Pragma("noescape")
	emitElementLoop(func(x reg.VecVirtual, _ loader) reg.VecVirtual {
		mask := YMM()
		checkDomain(x, mask)
		VTESTPD(mask, mask)
		JNZ(LabelRef("done"))
		return body(x)
	})
}

// loader loads the elements of the slice at base, at the current loop index.
type loader func(base reg.Register) reg.VecVirtual

// emitElementLoop emits the loop from x to dst, which returns the number of elements processed. It processes four
// at a time, and the remainder singly with the same instructions, which is faster than calling package math.
func emitElementLoop(body func(x reg.VecVirtual, load loader) reg.VecVirtual) {
	dst, src := Load(Param("dst").Base(), GP64()), Load(Param("x").Base(), GP64())
	n, i, next := Load(Param("x").Len(), GP64()), GP64(), GP64()
	at := func(base reg.Register) Mem { return Mem{Base: base, Index: i, Scale: 8} }
	loop := func(label, exit string, step int, read func(...Op), write func(y reg.VecVirtual)) {
		Label(label)
		LEAQ(Mem{Base: i, Disp: step}, next)
		CMPQ(next, n)
		JGT(LabelRef(exit))
		load := func(base reg.Register) reg.VecVirtual {
			x := YMM()
			read(at(base), x)
			return x
		}
		write(body(load(src), load))
		MOVQ(next, i)
		JMP(LabelRef(label))
	}
	XORQ(i, i)
	loop("vector", "scalar", 4, VMOVUPD, func(y reg.VecVirtual) { VMOVUPD(y, at(dst)) })
	loop("scalar", "done", 1, VBROADCASTSD, func(y reg.VecVirtual) { VMOVSD(y.AsX(), at(dst)) })
	Label("done")
	Store(i, ReturnIndex(0))
	VZEROUPPER()
	RET()
}

// emitPolynomial emits sum_n coefficient(n) * x^n for n up to degree. Even and odd terms use two interleaved
// Horner recurrences, which halves the latency.
func emitPolynomial(x reg.VecVirtual, degree int, coefficient func(n int) float64) reg.VecVirtual {
	square, sums := YMM(), [2]reg.VecVirtual{YMM(), YMM()}
	VMULPD(x, x, square)
	for n := degree; n >= 0; n-- {
		if n > degree-2 {
			VMOVUPD(declareFloat(coefficient(n)), sums[n%2])
		} else {
			VFMADD213PD(declareFloat(coefficient(n)), square, sums[n%2])
		}
	}
	VFMADD231PD(x, sums[1], sums[0])
	return sums[0]
}

// emitExp reduces x = k ln 2 + r, and scales the Taylor series of exp(r) by 2^k.
func emitExp() {
	const roundingOffset = 0x1.8p52 // adding it leaves the nearest integer in the low bits
	emitElementwise("expAVX2", func(x, mask reg.VecVirtual) {
		VCMPPD(notLessOrEqual, declareFloat(709), x, mask)
	}, func(x reg.VecVirtual) reg.VecVirtual {
		noUnderflowMask, shifted, k := YMM(), YMM(), YMM()
		VCMPPD(greaterOrEqual, declareFloat(-707), x, noUnderflowMask)
		VMAXPD(declareFloat(-707), x, x)
		VMOVUPD(declareFloat(roundingOffset), shifted)
		VFMADD231PD(declareFloat(math.Log2E), x, shifted)
		VSUBPD(declareFloat(roundingOffset), shifted, k)
		VFNMADD231PD(declareFloat(ln2High), k, x)
		VFNMADD231PD(declareFloat(ln2Low), k, x)
		y := emitPolynomial(x, 13, func(n int) float64 { return 1 / math.Gamma(float64(n+1)) })
		VPSLLQ(U8(52), shifted, shifted)
		VPADDQ(shifted, y, y)
		VANDPD(noUnderflowMask, y, y)
		return y
	})
}

// emitLog reduces x = 2^e m with m near 1, and evaluates the series of log m = 2 atanh((m-1)/(m+1)).
func emitLog() {
	minMantissa := math.Float64bits(math.Sqrt2 / 2)
	emitElementwise("logAVX2", func(x, mask reg.VecVirtual) {
		overflowMask := YMM()
		VCMPPD(notGreaterOrEqual, declareFloat(1e-307), x, mask)
		VCMPPD(notLessOrEqual, declareFloat(1e307), x, overflowMask)
		VORPD(overflowMask, mask, mask)
	}, func(m reg.VecVirtual) reg.VecVirtual {
		e, s, square := YMM(), YMM(), YMM()
		VPADDQ(declareBits(math.Float64bits(1)-minMantissa), m, m)
		VPSRLQ(U8(52), m, e)
		VPOR(declareFloat(0x1p52), e, e)
		VSUBPD(declareFloat(0x1p52+1023), e, e)
		VPAND(declareBits(1<<52-1), m, m)
		VPADDQ(declareBits(minMantissa), m, m)
		VSUBPD(declareFloat(1), m, s)
		VADDPD(declareFloat(1), m, m)
		VDIVPD(m, s, s)
		VMULPD(s, s, square)
		y := emitPolynomial(square, 10, func(n int) float64 { return 2 / float64(2*n+1) })
		VMULPD(s, y, y)
		VFMADD231PD(declareFloat(ln2Low), e, y)
		VFMADD231PD(declareFloat(ln2High), e, y)
		return y
	})
}

// emitArithmetic emits dst = x op y.
func emitArithmetic() {
	for _, op := range []struct {
		name string
		emit func(operands ...Op)
	}{{"max", VMAXPD}, {"sub", VSUBPD}, {"mul", VMULPD}} {
		TEXT(op.name+"AVX2", NOSPLIT, "func(dst, x, y []float64) int")
		Pragma("noescape")
		y := Load(Param("y").Base(), GP64())
		emitElementLoop(func(x reg.VecVirtual, load loader) reg.VecVirtual {
			op.emit(load(y), x, x)
			return x
		})
	}
}
