package stancsv

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// savedWarmup is laid out as CmdStan does it, with warm-up saved and thinned.
const savedWarmup = `# stan_version_major = 2
# method = sample (Default)
#   sample
#     num_samples = 4
#     num_warmup = 3
#     save_warmup = true
#     thin = 2
# id = 2
lp__,divergent__,mu.1
-9,1,100
-8,0,50
# Adaptation terminated
# Step size = 0.9
# Diagonal elements of inverse mass matrix:
# 1.02
-1,0,0.5
-2,1,-nan
#
#  Elapsed Time: 0.25 seconds (Warm-up)
#                0.5 seconds (Sampling)
#                0.75 seconds (Total)
`

func TestReadDropsWarmup(t *testing.T) {
	for _, text := range []string{
		savedWarmup, strings.Replace(savedWarmup, "# Adaptation terminated\n", "", 1), "\ufeff" + strings.ReplaceAll(savedWarmup, "\n", "\r\n"),
	} {
		c, err := Read(strings.NewReader(text))
		require.NoError(t, err)
		assert.Equal(t, "[[-1 0 0.5] [-2 1 NaN]] 2 250ms 500ms", fmt.Sprint(c.Rows, c.ID, c.WarmupTime, c.SamplingTime))
		assert.True(t, c.ListInfo()[1].Divergent)
	}
}

func TestReadDetectsKilledSampler(t *testing.T) {
	killed, _, _ := strings.Cut(savedWarmup, "-2,1,-nan")
	for text, expected := range map[string]string{
		killed: "1 draws of 2",
		strings.Replace(killed, "# Adaptation terminated\n", "", 1):           "1 draws of 2",
		strings.Replace(savedWarmup, "num_samples = 4", "num_samples = 5", 1): "2 draws of 3",
		"# num_samples = 1000 (Default)\na\n" + strings.Repeat("1\n", 300):    "300 draws of 1000",
	} {
		_, err := Read(strings.NewReader(text))
		assert.ErrorContains(t, err, expected)
	}
}

func TestWriteKeepsMaxDepth(t *testing.T) {
	c, err := Read(strings.NewReader("#   max_depth = 15\n" + savedWarmup))
	require.NoError(t, err)
	var written strings.Builder
	require.NoError(t, c.Write(&written))
	assert.Contains(t, written.String(), "# max_depth = 15\n")
}

func TestReadRejectsInvalidFiles(t *testing.T) {
	for text, expected := range map[string]string{
		"":                              "no draws",
		"1,2\n3,4\n":                    "cannot name column 1",
		"a,a\n3,4\n":                    "cannot name column 2",
		"a,b\n3\n":                      "line 2: 1 values for 2 columns",
		"a,b\n3,x\n":                    `"x" in column "b"`,
		"a,b\n3,4\n3,4.2":               "line 3: the file is truncated",
		"# method = optimize\na\n0.5\n": "not of a sampler",
	} {
		_, err := Read(strings.NewReader(text))
		assert.ErrorContains(t, err, expected)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(savedWarmup)
	f.Add("# save_warmup=1\n# num_warmup=9\n# thin=0\n\"a\",b\n1,inf\n")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Read(strings.NewReader(text))
		if err != nil {
			return
		}
		var written strings.Builder
		require.NoError(t, c.Write(&written))
		again, err := Read(strings.NewReader(written.String()))
		require.NoError(t, err)
		require.Len(t, again.ListInfo(), len(c.Rows))
	})
}

func TestChainsKeepEveryDigit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{0, 1, 1 - 1e-9, 1e6 + 1e-7, 3e9, math.Inf(1), math.Inf(-1)}))
		c := Chain{Names: []string{"lp__", "A.1.2", "x"}, ID: 3, Warmup: 7, MaxDepth: 12, Rows: rapid.SliceOfN(rapid.SliceOfN(number, 3, 3), 1, 30).Draw(t, "rows")}
		c.Rows = slices.Repeat(c.Rows, 100) // past one buffer
		var text strings.Builder
		require.NoError(t, c.Write(&text))
		actual, err := Read(strings.NewReader(text.String()))
		require.NoError(t, err)
		require.Equal(t, c, actual)
	})
}

func TestRoundedNumbersKeepSevenDigits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := rapid.OneOf(rapid.Float64(), rapid.Float64Range(-3, 3), rapid.Just(-0.999999999)).Draw(t, "x")
		actual, err := strconv.ParseFloat(string(appendNumber(nil, x, true)), 64)
		require.NoError(t, err)
		require.InDelta(t, x, actual, min(5e-7*math.Abs(x), 1e-8+1e-15*math.Abs(x)))
	})
}

func ExampleChain_Write() {
	c := Chain{Names: []string{"lp__", ColumnName("A[1,2]")}, Rows: [][]float64{{-3.5, 0.25}}, ID: 1}
	_ = c.Write(os.Stdout)
	// Output:
	// # model = hmmc
	// # method = sample
	// # num_samples = 1
	// # num_warmup = 0
	// # save_warmup = 0
	// # thin = 1
	// # algorithm = hmc
	// # max_depth = 10
	// # metric = unit_e
	// # id = 1
	// lp__,A.1.2
	// # Adaptation terminated
	// # Step size = 1
	// -3.5,0.25
	// #  Elapsed Time: 0.000 seconds (Warm-up)
	// #                0.000 seconds (Sampling)
	// #                0.000 seconds (Total)
}
