package report_test

import (
	"math"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/schema"
)

func ExampleTable() {
	t := report.Table{Rows: [][]string{{"name", "mean"}}}
	t.AddRow("mu[1]", report.FormatSignificant(1000000.123, 4))
	t.AddRow("\x1b[2J", report.FormatSignificant(math.NaN(), 1))
	t.Print(os.Stdout)
	// Output:
	// name            mean
	// mu[1]     1000000.12
	// \x1b[2J            -
}

func TestFormatSignificantFollowsScale(t *testing.T) {
	for expected, c := range map[string][2]float64{
		"13.15": {13.146, 3}, "0.0412": {0.04123, 0.05}, "100012": {100012.3, 300}, "0.26": {0.256, 400},
		"2.50e-09": {2.5e-9, 1e-9}, "-1.234": {-1.2341, math.NaN()}, "inf": {math.Inf(1), 1}, "0": {0, 1},
	} {
		assert.Equal(t, expected, report.FormatSignificant(c[0], c[1]))
	}
}

func TestWideTableIsSplitIntoPanels(t *testing.T) {
	var text strings.Builder
	wide := report.Table{Rows: [][]string{append([]string{"row"}, strings.Fields(strings.Repeat("日本語の列 ", 20))...)}}
	wide.Print(&text)
	assert.Equal(t, 20, strings.Count(text.String(), "日本語の列"))
	assert.Equal(t, 4, strings.Count(text.String(), "row"), "six cells of ten columns fit in a panel")
}

func TestStatusIsOKOnlyWithoutFindings(t *testing.T) {
	for expected, findings := range map[string][]schema.Finding{
		"OK ": nil, "Mixed ": {{Kind: fit.WeakOrder}}, "Not OK ": {{Kind: fit.WeakOrder}, {Kind: fit.Divergences}},
	} {
		var text strings.Builder
		report.PrintStatus(&text, findings, "4 chains agree")
		lines := strings.Split(strings.TrimSpace(text.String()), "\n")
		require.Len(t, lines, len(findings)+1)
		assert.True(t, strings.HasPrefix(lines[len(findings)], expected), text.String())
	}
}

func TestNonFiniteNumbersEncodeAsNull(t *testing.T) {
	var text strings.Builder
	require.NoError(t, schema.WriteJSON(&text, []*schema.Interval{schema.NewInterval([2]float64{1.5, math.Inf(1)}), schema.NewInterval([2]float64{math.NaN(), math.NaN()})}))
	assert.JSONEq(t, `[[1.5, null], null]`, text.String())
}
