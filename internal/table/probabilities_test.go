package table_test

import (
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/hmmc-dev/hmmc/internal/table"
)

func TestWrittenProbabilitiesSumToOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, decimals := rapid.SliceOfN(rapid.Float64Range(1e-20, 1), 1, 64).Draw(t, "p"), rapid.IntRange(6, 15).Draw(t, "decimals")
		floats.Scale(1/floats.Sum(p), p)
		var text strings.Builder
		w := table.NewWriter(&text)
		w.WriteProbabilities(p, decimals)
		require.NoError(t, w.Flush())
		var sum big.Rat
		for i, cell := range strings.Split(text.String(), ",") {
			probability, ok := new(big.Rat).SetString(cell)
			require.True(t, ok, cell)
			actual, _ := probability.Float64()
			require.InDelta(t, p[i], actual, float64(len(p))*math.Pow10(-decimals))
			sum.Add(&sum, probability)
		}
		require.Equal(t, "1", sum.RatString())
	})
}
