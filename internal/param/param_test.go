package param_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/mat"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/internal/param"
)

var (
	stateAxes  = []param.Axis{{Kind: param.StateAxis, Size: 3}}
	matrixAxes = append(stateAxes[:1:1], param.Axis{Kind: param.DestinationAxis, Size: 3})
)

func newLayout(t *testing.T, blocks ...*param.Block) *param.Layout {
	layout := new(param.Layout)
	for _, b := range blocks {
		require.NoError(t, layout.Add(b, ""))
	}
	return layout
}

func Example() {
	var layout param.Layout
	_ = layout.Add(&param.Block{Name: "lambda", Support: param.Positive, Prior: "gamma(1, 0.5)", Axes: stateAxes}, "")
	_, _ = layout.SetPrior("lambda[2] ~ lognormal(0, 1)")
	fmt.Printf("%q\n", layout.FormatPriors())
	fmt.Println(layout.Permute([]float64{10, 20, 30}, []int{2, 0, 1}))
	// Output:
	// ["lambda[1] ~ gamma(1, 0.5)" "lambda[2] ~ lognormal(0, 1)" "lambda[3] ~ gamma(1, 0.5)"]
	// [30 10 20]
}

// The recorded log Jacobian must equal log |det| of the finite-difference Jacobian onto the free entries.
func TestLogJacobianMatchesFiniteDifferences(t *testing.T) {
	for name, c := range map[string]struct {
		block   param.Block
		entries []int
	}{
		"positive":       {param.Block{Support: param.Positive, Prior: "gamma(2, 1)", LowerBound: 0.1, Axes: stateAxes}, []int{0, 1, 2}},
		"real":           {param.Block{Support: param.Real, Prior: "normal(0, 1)", Scale: 1, Axes: stateAxes}, []int{0, 1, 2}},
		"probability":    {param.Block{Support: param.Probability, Prior: "beta(2, 2)", Axes: stateAxes}, []int{0, 1, 2}},
		"sparse simplex": {param.Block{Support: param.Simplex, Prior: "dirichlet(0.75)", Axes: matrixAxes, LogOdds: 4}, []int{0, 1, 2, 3, 4, 5}},
		"simplex":        {param.Block{Support: param.Simplex, Prior: "dirichlet(2)", Axes: matrixAxes, LogOdds: 4}, []int{0, 1, 2, 3, 4, 5}},
	} {
		c.block.Name = name
		layout := newLayout(t, &c.block)
		for _, options := range []param.Options{{}, {Ordering: param.Ordering{Block: &c.block, Groups: [][]int{{0, 1, 2}}}, UseLogOdds: true}} {
			p, rng := layout.NewParameterisation(options), rand.New(rand.NewPCG(1, 2))
			var logJacobian float64
			var constrained []float64
			constrain := func(y, x []float64) {
				var tape ad.Tape
				var terms param.PriorTerms
				blocks := make([]ad.Var, 1)
				p.Constrain(&tape, tape.Input(x...), blocks, &terms)
				for i, e := range c.entries {
					y[i] = tape.Value(blocks[0])[e]
				}
				logJacobian, constrained = tape.Scalar(tape.Sum(terms.LogJacobian...)), tape.Value(blocks[0])
			}
			x, jacobian := make([]float64, p.Dimension), mat.NewDense(p.Dimension, p.Dimension, nil)
			for i := range x {
				x[i] = rng.NormFloat64()
			}
			fd.Jacobian(jacobian, constrain, x, &fd.JacobianSettings{Formula: fd.Central})
			constrain(make([]float64, len(x)), x)
			assert.InDelta(t, math.Log(math.Abs(mat.Det(jacobian))), logJacobian, 1e-6, name)
			assert.InDeltaSlice(t, x, p.Unconstrain(constrained, 1e-300), 1e-9, name)
		}
	}
}

func TestConditionalPriorReadsAnotherBlock(t *testing.T) {
	mean := &param.Block{Name: "mean", Prior: "normal(0, 1)", Scale: 1, Axes: []param.Axis{{Kind: param.SymbolAxis, Size: 1}}}
	effects := &param.Block{Name: "effect", Scale: 1, Axes: stateAxes}
	effects.ConditionalPrior = func(tape *ad.Tape, blocks []ad.Var) ad.Var {
		deviation := tape.AddScaled(blocks[effects.ID], -1, blocks[mean.ID])
		return tape.Affine(tape.Mul(deviation, deviation), -0.5, 0)
	}
	var tape ad.Tape
	var terms param.PriorTerms
	newLayout(t, effects, mean).NewParameterisation(param.Options{}).Constrain(&tape, tape.Input(1, 2, 4, 1), make([]ad.Var, 2), &terms)
	assert.InDelta(t, -(0+1+9+1)/2.0, tape.Scalar(tape.Sum(terms.LogKernel...)), 1e-12)
}

func TestFormattedPriorsRoundTrip(t *testing.T) {
	build := func(statements ...string) *param.Layout {
		layout := newLayout(t, &param.Block{Name: "A", Support: param.Simplex, Prior: "dirichlet(1)", Axes: matrixAxes},
			&param.Block{Name: "eta", Prior: "normal(0, 1)", Scale: 1, Axes: matrixAxes})
		for _, statement := range statements {
			_, err := layout.SetPrior(statement)
			require.NoError(t, err)
		}
		return layout
	}
	original := build("A[2] ~ dirichlet(0.1234567890123, 2, 3)", "eta[1,3] ~ cauchy(0, 2)")
	assert.Contains(t, original.FormatPriors(), "A[2] ~ dirichlet(0.1234567890123, 2, 3)")
	assert.Equal(t, original.DescribeParameters(), build(original.FormatPriors()...).DescribeParameters())
}
