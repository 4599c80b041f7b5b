//go:build generate

package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// variant specifies one assembly implementation of the recursion kernels of hmm/recursion.go.
type variant struct {
	laneCount   int // elements per vector: 4 for AVX2, 8 for AVX-512
	vectorCount int // vectors in a block of columns
	// stateCount, if positive, unrolls the sum over states for one matrix and one block. Otherwise each row has a
	// transition index and any number of blocks.
	stateCount int
}

const (
	forwardArguments  = "rows []float64, stride int, emissionIndex, transitionIndex []int32, density, matrix []float64"
	backwardArguments = forwardArguments + ", emissionCounts, transitionCounts []float64"
	sizeArguments     = ", stateCount, width, matrixSize int"
)

func emitRecursionKernels() {
	var variants []variant
	for k := 2; k <= 8; k++ {
		variants = append(variants, variant{4, (k + 3) / 4, k})
		if k > 4 {
			variants = append(variants, variant{8, 1, k})
		}
	}
	for v := 1; v <= 4; v++ {
		variants = append(variants, variant{4, v, 0}, variant{8, v, 0})
	}
	for _, s := range variants {
		s.emitKernel("forward", forwardArguments, false)
		s.emitKernel("backward", backwardArguments, true)
	}
}

func (s variant) formatName() string {
	set := map[int]string{4: "AVX2", 8: "AVX512"}[s.laneCount]
	if s.stateCount > 0 {
		return fmt.Sprintf("%sStates%d", set, s.stateCount)
	}
	return fmt.Sprintf("%sBlock%d", set, s.vectorCount)
}

func (s variant) newVector() reg.VecVirtual {
	if s.laneCount == 8 {
		return ZMM()
	}
	return YMM()
}

func (s variant) blockBytes() int { return 8 * s.laneCount * s.vectorCount }

// vectorAddress returns the address of vector v of the block at base.
func (s variant) vectorAddress(base Mem, v int) Mem { return base.Offset(8 * s.laneCount * v) }

// cachedMatrix is a matrix whose leading vectors are held in registers; the rest are read from memory.
type cachedMatrix struct {
	variant
	base      Mem
	registers []reg.VecVirtual
}

// loadMatrix loads the leading vectors of the matrix at base into registers, and decrements freeRegisters.
func (s variant) loadMatrix(base reg.Register, freeRegisters *int) cachedMatrix {
	m := cachedMatrix{variant: s, base: Mem{Base: base}}
	for i := 0; i < s.stateCount*s.vectorCount && *freeRegisters > 0; i++ {
		m.registers = append(m.registers, s.newVector())
		VMOVUPD(s.vectorAddress(m.base, i), m.registers[i])
		*freeRegisters--
	}
	return m
}

func (m cachedMatrix) getOperand(row, v int) Op {
	i := row*m.vectorCount + v
	if i < len(m.registers) {
		return m.registers[i]
	}
	return m.vectorAddress(m.base, i)
}

// emitAccumulate emits sum += a*b, for a sum in a register or in memory.
func (s variant) emitAccumulate(sum, a Op, b reg.VecVirtual) {
	if !IsMem(sum) {
		VFMADD231PD(a, b, sum)
		return
	}
	register := s.newVector()
	VMOVUPD(sum, register)
	VFMADD231PD(a, b, register)
	VMOVUPD(register, sum)
}

// kernelEmitter holds the registers of one recursion kernel.
type kernelEmitter struct {
	variant
	backward                 bool
	source, row              reg.Register // the row that is multiplied, and the block that is written
	emissionOffset           reg.Register // byte offset of that block in density and emissionCounts
	density                  reg.Register
	emissionCounts           reg.Register
	matrix, transitionCounts cachedMatrix
}

func loadArgument(name string) reg.Register { return Load(Param(name), GP64()) }
func loadPointer(name string) reg.Register  { return Load(Param(name).Base(), GP64()) }

func (s variant) emitKernel(direction, arguments string, backward bool) {
	TEXT(direction+s.formatName(), NOSPLIT, "func("+arguments+sizeArguments+")")
	Pragma("noescape")
	w := kernelEmitter{variant: s, backward: backward, emissionOffset: GP64(), density: loadPointer("density")}
	emissionIndex, width := loadPointer("emissionIndex"), loadArgument("width")
	SHLQ(U8(3), width)

	// Rows n and n+stride advance together: ascending when forward, descending when backward.
	n, low, high := Load(Param("emissionIndex").Len(), GP64()), loadPointer("rows"), loadArgument("stride")
	end := GP64()
	if backward {
		LEAQ(Mem{Base: n, Disp: -1}, end)
		IMULQ(width, end)
		ADDQ(end, low)
		w.emissionCounts = loadPointer("emissionCounts")
	} else {
		MOVQ(n, end)
		XORQ(n, n)
	}
	IMULQ(width, high)
	ADDQ(low, high)
	w.source, w.row = low, high
	index := func(base reg.Register) Mem { return Mem{Base: base, Index: n, Scale: 4} }
	if backward {
		w.source, w.row = high, low
		DECQ(n)
	}
	if s.stateCount > 0 {
		freeRegisters := 4*s.laneCount - 2*s.vectorCount - 2 // 16 or 32 registers, less the working ones
		if backward {
			w.transitionCounts = s.loadMatrix(loadPointer("transitionCounts"), &freeRegisters)
		}
		w.matrix = s.loadMatrix(loadPointer("matrix"), &freeRegisters)
	}

	emitRowLoop := func(label string, row func()) {
		Label(label)
		MOVLQSX(index(emissionIndex), w.emissionOffset)
		IMULQ(width, w.emissionOffset)
		row()
		if backward {
			SUBQ(width, low)
			SUBQ(width, high)
			DECQ(n)
			JGE(LabelRef(label))
		} else {
			ADDQ(width, low)
			ADDQ(width, high)
			INCQ(n)
			CMPQ(n, end)
			JLT(LabelRef(label))
		}
	}
	if s.stateCount > 0 && s.blockBytes() == 32 {
		// With stride 1 each step depends on the previous one, so the row is passed in a register.
		CMPQ(loadArgument("stride"), U8(1))
		JNE(LabelRef("row"))
		previous := YMM()
		VMOVUPD(Mem{Base: w.source}, previous)
		emitRowLoop("single", func() { w.emitSingleSegmentRow(previous) })
		JMP(LabelRef("done"))
	}
	emitRowLoop("row", func() {
		if s.stateCount > 0 {
			w.emitUnrolledRow(func(j int, x reg.VecVirtual) { VBROADCASTSD(Mem{Base: w.source, Disp: 8 * j}, x) })
		} else {
			w.emitBlockLoop(index(loadPointer("transitionIndex")), width)
		}
	})
	Label("done")
	for i, register := range w.transitionCounts.registers {
		VMOVUPD(register, s.vectorAddress(w.transitionCounts.base, i))
	}
	VZEROUPPER()
	RET()
}

// emitUnrolledRow emits one row; broadcast fills a vector with element j of the source row.
func (w *kernelEmitter) emitUnrolledRow(broadcast func(j int, x reg.VecVirtual)) {
	w.emitBlock(func(term func(j int, x reg.VecVirtual)) {
		for j := range w.stateCount {
			x := w.newVector()
			broadcast(j, x)
			term(j, x)
		}
	})
}

// emitSingleSegmentRow emits one row from previous, and updates previous by a second computation with a shorter
// dependency chain: the densities multiply the matrix first, and the sum uses two accumulators.
func (w *kernelEmitter) emitSingleSegmentRow(previous reg.VecVirtual) {
	accumulators := [2]reg.VecVirtual{YMM(), YMM()}
	w.emitUnrolledRow(func(j int, x reg.VecVirtual) {
		pair := previous
		if w.stateCount > 2 {
			pair = x
			VPERM2F128(U8(0x11*(j/2)), previous, previous, pair)
		}
		VSHUFPD(U8(0xf*(j%2)), pair, pair, x)
		scaled := YMM()
		VMOVUPD(Mem{Base: w.density, Index: w.emissionOffset, Scale: 1}, scaled)
		VMULPD(w.matrix.getOperand(j, 0), scaled, scaled)
		if j < 2 {
			VMULPD(x, scaled, accumulators[j])
		} else {
			VFMADD231PD(x, scaled, accumulators[j%2])
		}
	})
	VADDPD(accumulators[0], accumulators[1], previous)
}

// emitBlockLoop emits the loop over one row's blocks of columns, each with a loop over the states.
func (w *kernelEmitter) emitBlockLoop(transitionIndex Mem, width reg.Register) {
	block, column, j := GP64(), GP64(), GP64()
	XORQ(column, column)
	Label("block")
	MOVLQSX(transitionIndex, block)
	IMULQ(loadArgument("matrixSize"), block)
	LEAQ(Mem{Base: column, Index: block, Scale: 8}, block)
	w.matrix = cachedMatrix{variant: w.variant, base: Mem{Base: loadPointer("matrix"), Index: block, Scale: 1}}
	if w.backward {
		w.transitionCounts = cachedMatrix{variant: w.variant, base: Mem{Base: loadPointer("transitionCounts"), Index: block, Scale: 1}}
	}
	w.emitBlock(func(term func(j int, x reg.VecVirtual)) {
		XORQ(j, j)
		Label("state")
		x := w.newVector()
		VBROADCASTSD(Mem{Base: w.source, Index: j, Scale: 8}, x)
		term(0, x)
		ADDQ(width, block)
		INCQ(j)
		stateCount, err := Param("stateCount").Resolve()
		if err != nil {
			panic(err)
		}
		CMPQ(j, stateCount.Addr)
		JLT(LabelRef("state"))
	})
	for _, r := range []reg.Register{w.row, w.emissionOffset, column} {
		ADDQ(U32(w.blockBytes()), r)
	}
	CMPQ(column, width)
	JLT(LabelRef("block"))
	SUBQ(width, w.row)
}

// emitBlock emits the recursion for one block of columns. forEachState calls term with each element of the source
// row, broadcast to a vector.
func (w *kernelEmitter) emitBlock(forEachState func(term func(j int, x reg.VecVirtual))) {
	row := Mem{Base: w.row}
	sum, alpha := make([]reg.VecVirtual, w.vectorCount), make([]reg.VecVirtual, w.vectorCount)
	for v := range sum {
		sum[v], alpha[v] = w.newVector(), w.newVector()
		if w.stateCount == 0 {
			VXORPD(sum[v], sum[v], sum[v])
		}
		if w.backward {
			VMOVUPD(w.vectorAddress(row, v), alpha[v])
		}
	}
	forEachState(func(j int, x reg.VecVirtual) {
		for v := range sum {
			if j == 0 && w.stateCount > 0 {
				VMULPD(w.matrix.getOperand(j, v), x, sum[v])
			} else {
				VFMADD231PD(w.matrix.getOperand(j, v), x, sum[v])
			}
			if w.backward {
				w.emitAccumulate(w.transitionCounts.getOperand(j, v), alpha[v], x)
			}
		}
	})
	for v := range sum {
		if w.backward {
			w.emitAccumulate(w.vectorAddress(Mem{Base: w.emissionCounts, Index: w.emissionOffset, Scale: 1}, v), alpha[v], sum[v])
		}
		VMULPD(w.vectorAddress(Mem{Base: w.density, Index: w.emissionOffset, Scale: 1}, v), sum[v], sum[v])
		VMOVUPD(sum[v], w.vectorAddress(row, v))
	}
}
