package ad_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"

	"github.com/hmmc-dev/hmmc/ad"
)

var (
	weights = []float64{0.3, -1, 2, 0, 0.5, 1.5}
	index   = []int32{5, 0, 0, 2, 3, 5}
	columns = [][]float64{weights, {1, 2, 3, 4, 5, 6}}
)

// Each operation maps a vector of length 6 to another.
var operations = map[string]func(t *ad.Tape, x ad.Var) ad.Var{
	"add":       func(t *ad.Tape, x ad.Var) ad.Var { return t.AddScaled(x.At(1), -2, t.Add(x, x.At(0))) },
	"mul":       func(t *ad.Tape, x ad.Var) ad.Var { return t.Mul(t.Mul(x, x), x.At(2)) },
	"exp":       func(t *ad.Tape, x ad.Var) ad.Var { return t.Exp(t.Affine(x, 0.5, 1)) },
	"log":       func(t *ad.Tape, x ad.Var) ad.Var { return t.Log(x) },
	"cumsum":    func(t *ad.Tape, x ad.Var) ad.Var { return t.CumulativeSum(x) },
	"map":       func(t *ad.Tape, x ad.Var) ad.Var { return t.Map(x, math.Sincos) },
	"gather":    func(t *ad.Tape, x ad.Var) ad.Var { return t.Gather(x, index) },
	"concat":    func(t *ad.Tape, x ad.Var) ad.Var { return t.Concat(x.Slice(2, 6), t.Sum(x, x.At(1)), t.LogSumExp(x)) },
	"linear":    func(t *ad.Tape, x ad.Var) ad.Var { return t.Linear(x.At(0), x.Slice(3, 5), columns) },
	"softmax":   func(t *ad.Tape, x ad.Var) ad.Var { y, _ := t.LogSoftmax(x, 3); return y },
	"softmax 1": func(t *ad.Tape, x ad.Var) ad.Var { y, _ := t.LogSoftmax(x, 6); return y },
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var tape ad.Tape
	for name, operation := range operations {
		point := make([]float64, 6)
		for i := range point {
			point[i] = 0.2 + 2*rng.Float64()
		}
		var x ad.Var
		f := func(values []float64) float64 {
			tape.Reset()
			x = tape.Input(values...)
			y := tape.Dot(weights, operation(&tape, x))
			tape.Backward(y)
			return tape.Scalar(y)
		}
		expected := fd.Gradient(nil, f, point, &fd.Settings{Formula: fd.Central})
		assert.Zero(t, testing.AllocsPerRun(3, func() { f(point) }), name)
		assert.InDeltaSlice(t, expected, tape.Adjoint(x), 1e-7, name)
	}
}

func TestZeroProbabilityHasFiniteGradient(t *testing.T) {
	var tape ad.Tape
	x := tape.Input(0, 2)
	y := tape.LogSumExp(tape.Log(x))
	tape.Backward(y)
	assert.Equal(t, []float64{0, 0.5}, tape.Adjoint(x))
}

func TestVectorExpAndLogMatchPackageMath(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	x := []float64{0, 1, math.Inf(-1), -1, 710, 5e-324, math.NaN(), math.Inf(1), -800, 1 + 1e-15, 1 - 1e-15, 709}
	for range 20_001 {
		x = append(x, 1400*rng.Float64()-700, rng.NormFloat64(), math.Exp(200*rng.NormFloat64()))
	}
	for _, f := range []struct {
		vector func(dst, x []float64)
		scalar func(float64) float64
	}{{ad.Exp, math.Exp}, {ad.Log, math.Log}} {
		actual := make([]float64, len(x)+1)
		f.vector(actual, x)
		require.Zero(t, actual[len(x)], "wrote past the end")
		for i, v := range x {
			expected := f.scalar(v)
			same := actual[i] == expected || math.IsNaN(expected) && math.IsNaN(actual[i]) || math.Abs(actual[i]-expected) <= 6e-16*math.Abs(expected)
			require.True(t, same, "at %v: actual %v, expected %v", v, actual[i], expected)
		}
	}
}
