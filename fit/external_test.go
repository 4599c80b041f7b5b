package fit_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/fit"
)

// simulateChains draws four chains of lambda, sigma, A, pi, a decoded state z and a scalar tau,
// with each draw's states permuted by from. It also returns the unpermuted draws.
func simulateChains(k int, from func(chain, draw int) []int) (chains fit.ExternalChains, unpermuted [][][]float64) {
	rng := rand.New(rand.NewPCG(uint64(k), 4))
	chains.Columns = []string{"lp__", "divergent__", "tau", "z.1"}
	for i := range k {
		chains.Columns = append(chains.Columns, fmt.Sprint("lambda.", i+1), fmt.Sprint("sigma.", i+1), fmt.Sprint("pi.", i+1))
		for j := range k {
			chains.Columns = append(chains.Columns, fmt.Sprintf("A.%d.%d", i+1, j+1))
		}
	}
	chains.Draws, unpermuted = make([][][]float64, 4), make([][][]float64, 4)
	for c := range 4 {
		for d := range 1000 {
			draw := []float64{rng.NormFloat64(), 0, rng.NormFloat64(), 1}
			for i := range k {
				draw = append(draw, float64(5*i+5)+0.3*rng.NormFloat64(), float64(k-i)+0.05*rng.NormFloat64(), (float64(i)+rng.Float64())/float64(k))
				for j := range k {
					draw = append(draw, (float64((i+2*j)%5)+rng.Float64())/5)
				}
			}
			p := from(c, d)
			permuted := append(slices.Clone(draw[:3]), float64(slices.Index(p, 0)+1))
			for _, i := range p {
				row := draw[4+i*(3+k):]
				permuted = append(permuted, row[:3]...)
				for _, j := range p {
					permuted = append(permuted, row[3+j])
				}
			}
			unpermuted[c], chains.Draws[c] = append(unpermuted[c], draw), append(chains.Draws[c], permuted)
		}
	}
	return chains, unpermuted
}

func rotateLastChain(chain, _ int) []int {
	if chain == 3 {
		return []int{1, 2, 0}
	}
	return []int{0, 1, 2}
}

func diagnoseChains(t *testing.T, chains fit.ExternalChains) (d *fit.Diagnosis, kinds []fit.Kind) {
	t.Helper()
	d, err := fit.Diagnose(t.Context(), chains, fit.Options{})
	require.NoError(t, err)
	for _, f := range d.Findings {
		kinds = append(kinds, f.Kind)
	}
	return d, kinds
}

func TestExternalPermutationsAreRecovered(t *testing.T) {
	for _, k := range []int{2, 3, 6, 12} {
		rng := rand.New(rand.NewPCG(1, 2))
		chains, unpermuted := simulateChains(k, func(_, _ int) []int { return rng.Perm(k) })
		chains.PerState = []string{"lambda", "sigma"}
		d, kinds := diagnoseChains(t, chains)
		require.Contains(t, kinds, fit.Switching)
		require.True(t, d.OK(), "%v", d.Findings)
		for c := range unpermuted {
			for i, draw := range unpermuted[c] {
				require.True(t, slices.Equal(draw[4:], d.Draws[c][i][4:]), "%d states, chain %d, draw %d", k, c, i)
			}
		}
	}
}

func TestExternalUnlistedColumns(t *testing.T) {
	chains, _ := simulateChains(3, rotateLastChain)
	d, kinds := diagnoseChains(t, chains)
	require.Equal(t, []fit.Kind{fit.PermutedChains}, kinds)
	require.Greater(t, d.Labels.RawRHat, 1.5)
	require.Less(t, d.Labels.RelabelledRHat, 1.01)
	require.Equal(t, []string{"tau", "z", "sigma"}, d.Unpermuted)
	require.Len(t, d.Notes, 2)
	require.Contains(t, d.Notes[1].String(), "sigma follows the labels")

	for _, draw := range chains.Draws[0] {
		draw[slices.Index(chains.Columns, "sigma.2")] += 7
	}
	d, kinds = diagnoseChains(t, chains)
	require.Equal(t, []fit.Kind{fit.PermutedChains, fit.NotConverged}, kinds)
	require.Contains(t, d.Findings[1].Message, "sigma[2]")
	require.Contains(t, d.Findings[1].Message, "not relabelled")
}

func TestExternalTransitionByRows(t *testing.T) {
	chains, unpermuted := simulateChains(3, rotateLastChain)
	for c, name := range chains.Columns {
		if name[0] == 'A' {
			chains.Columns[c] = "theta" + name[2:]
		}
	}
	chains.PerState, chains.Transition = []string{"lambda", "sigma"}, []string{"theta1", "theta2", "theta3"}
	d, _ := diagnoseChains(t, chains)
	require.Equal(t, unpermuted[3][7][4:], d.Draws[3][7][4:])
}

func TestExternalModesHaveNoWeights(t *testing.T) {
	chains, _ := simulateChains(3, rotateLastChain)
	for _, draw := range chains.Draws[0] {
		draw[slices.Index(chains.Columns, "lambda.3")] += 9
	}
	chains.Draws[1][5][1] = 1
	d, kinds := diagnoseChains(t, chains)
	require.Equal(t, []fit.Kind{fit.MultipleModes, fit.Divergences, fit.NotConverged}, kinds)
	require.Contains(t, d.Findings[0].Message, "not its weight")
}

func TestInvalidExternalChainsAreRejected(t *testing.T) {
	for message, corrupt := range map[string]func(*fit.ExternalChains){
		`no vector or matrix "mu"`:  func(f *fit.ExternalChains) { f.PerState = []string{"mu"} },
		"first index runs to 1":     func(f *fit.ExternalChains) { f.PerState = []string{"lambda", "z"} },
		"named twice":               func(f *fit.ExternalChains) { f.PerState = []string{"lambda", "A"} },
		"one 3 x 3 matrix":          func(f *fit.ExternalChains) { f.Transition = []string{"sigma", "pi"} },
		"lack some of its columns":  func(f *fit.ExternalChains) { f.Columns[4] = "other" },
		"two columns":               func(f *fit.ExternalChains) { f.Columns[2] = "lambda.1" },
		"draw 3: lambda[1] is NaN":  func(f *fit.ExternalChains) { f.Draws[1][2][4] = math.NaN() },
		"holds no draws":            func(f *fit.ExternalChains) { f.Draws[2] = nil },
		"every draw must have 22 v": func(f *fit.ExternalChains) { f.Draws[0][0] = nil },
	} {
		chains, _ := simulateChains(3, rotateLastChain)
		corrupt(&chains)
		_, err := fit.Diagnose(t.Context(), chains, fit.Options{})
		require.ErrorContains(t, err, message)
	}
}
