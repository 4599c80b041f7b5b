package lbfgs_test

import (
	"context"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hmmc-dev/hmmc/internal/lbfgs"
)

// The negated Rosenbrock function has its maximum at (1, 1).
func ExampleMaximise() {
	x := []float64{-1.2, 1}
	_, converged := lbfgs.Maximise(context.Background(), func(x, g []float64) float64 {
		a, b := 1-x[0], x[1]-x[0]*x[0]
		g[0], g[1] = 2*a+400*b*x[0], -200*b
		return -a*a - 100*b*b
	}, x, lbfgs.Settings{})
	fmt.Printf("%.4f %v\n", x, converged)
	// Output: [1.0000 1.0000] true
}

func TestMaximiseRespectsDomainAndMaxIterations(t *testing.T) {
	f := func(x, g []float64) float64 { // NaN below 0, maximum at 0.001
		g[0] = 1/x[0] - 1000
		return math.Log(x[0]) - 1000*x[0]
	}
	x := []float64{3}
	_, converged := lbfgs.Maximise(t.Context(), f, x, lbfgs.Settings{MaxIterations: 1})
	assert.False(t, converged)
	_, converged = lbfgs.Maximise(t.Context(), f, x, lbfgs.Settings{})
	assert.True(t, converged)
	assert.InEpsilon(t, 0.001, x[0], 1e-4)
}
