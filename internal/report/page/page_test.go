package page_test

import (
	"context"
	"fmt"
	"html"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/report/page"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

func Example() {
	ctx, counts := context.Background(), []int{1, 0, 2, 1, 0, 1, 9, 12, 8, 11, 10, 9, 1, 2, 0, 1}
	result, _ := fit.Run(ctx, model.Series(counts), model.Spec{States: 2}, fit.Options{Seed: 1})
	decoding, _ := analysis.Decode(ctx, result)
	var text strings.Builder
	_ = page.Write(ctx, &text, result, decoding, page.Options{})
	fmt.Println(regexp.MustCompile(`<h1>.*`).FindString(text.String()))
	// Output: <h1>2 hidden states in y</h1>
}

func fitModel(t *testing.T, data model.Data, spec model.Spec) *fit.Result {
	t.Helper()
	r, err := fit.Run(t.Context(), data, spec, fit.Options{Seed: 1, Chains: 2, Draws: 60})
	require.NoError(t, err)
	return r
}

// renderPage returns the page of r, after asserting the invariants of every page.
func renderPage(t *testing.T, r *fit.Result, options page.Options) string {
	t.Helper()
	decoding, err := analysis.Decode(t.Context(), r)
	require.NoError(t, err)
	var b strings.Builder
	require.NoError(t, page.Write(t.Context(), &b, r, decoding, options))
	text := b.String()
	require.Less(t, len(text), 3_000_000)
	for _, forbidden := range []string{"NaN", "Inf", "%!", "ZgotmplZ"} {
		index := strings.Index(text, forbidden)
		require.Negative(t, index, text[max(index-80, 0):min(index+80, len(text))])
	}
	return text
}

func extractFigure(t *testing.T, text, name string) string {
	t.Helper()
	_, figure, found := strings.Cut(text, `<figure data-name="`+name+`">`)
	require.True(t, found, "no figure %s", name)
	figure, _, _ = strings.Cut(figure, "</figure>")
	return figure
}

// readPlottedValues converts the stroked paths of one colour in a panel back to data values, using the Y tick labels.
func readPlottedValues(t *testing.T, figure string, panel int, colour string) (values []float64) {
	t.Helper()
	text := strings.Split(figure, `<div class="panel">`)[panel+1]
	parseNumber := func(s string) float64 {
		v, err := strconv.ParseFloat(s, 64)
		require.NoError(t, err)
		return v
	}
	ticks := regexp.MustCompile(`<text x="-7" y="([\d.]+)"[^>]*>([^<]*)`).FindAllStringSubmatch(text, -1)
	viewport := regexp.MustCompile(`<svg y="(\d+)" width="100%" height="(\d+)"`).FindStringSubmatch(text)
	first, last := ticks[0], ticks[len(ticks)-1]
	for _, path := range regexp.MustCompile(`stroke="`+colour+`"[^>]* d="([^"]*)"`).FindAllStringSubmatch(text, -1) {
		for _, point := range regexp.MustCompile(`\d+ (-?\d+)`).FindAllStringSubmatch(path[1], -1) {
			pixel := parseNumber(viewport[1]) + parseNumber(point[1])/2000*parseNumber(viewport[2])
			values = append(values, parseNumber(first[2])+(pixel-parseNumber(first[1]))/(parseNumber(last[1])-parseNumber(first[1]))*(parseNumber(last[2])-parseNumber(first[2])))
		}
	}
	return values
}

const blue, orange, black = "#0072b2", "#e69f00", "#1c2430"

func TestEveryFamily(t *testing.T) {
	for family := range testkit.Families {
		t.Run(family, func(t *testing.T) {
			design := testkit.Design(300, 1)
			design.Ends = []int{1, 120, 300}
			data := testkit.Simulate(t, testkit.FamilyParams(family, ""), design, 1)
			data.Columns[0].Values[7] = math.NaN()
			spec := model.Spec{States: 2, Columns: []model.Observed{{Name: data.Columns[0].Name, Family: family}}}
			if family == "binomial" || family == "betabinomial" {
				spec.Trials = "n"
			}
			text := renderPage(t, fitModel(t, data, spec), page.Options{})
			for _, name := range []string{"series", "sequences", "distributions", "transitions", "intervals", "traces", "ranks", "residuals", "predictive-checks"} {
				require.Contains(t, extractFigure(t, text, name), "<path")
			}
			require.Equal(t, spec.Trials != "", strings.Contains(text, "A forecast needs the future values of n."))
			require.Equal(t, spec.Trials == "", strings.Contains(text, `data-name="forecast"`))
			if family == "poisson" || family == "binomial" || family == "categorical" {
				// The curve of all states is drawn as a line and, with few bars, again as dots.
				total := floats.Sum(readPlottedValues(t, extractFigure(t, text, "distributions"), 0, black))
				require.InDelta(t, 0, math.Remainder(total, 299), 6, "the curve should account for every observation")
				require.Greater(t, total, 290.0)
			}
		})
	}
}

func TestEdgeCaseFits(t *testing.T) {
	counts := []int{1, 0, 2, 1, 0, 1, 9, 12, 8, 11, 10, 9}
	for name, c := range map[string]struct {
		data model.Data
		spec model.Spec
	}{
		"one state":   {model.Series(counts), model.Spec{States: 1}},
		"one step":    {model.Series([]int{3}), model.Spec{States: 2}},
		"zeros":       {model.Series(make([]int, 50)), model.Spec{States: 2}},
		"forward":     {model.Series(counts), model.Spec{States: 2, Transitions: model.Forward}},
		"fixed":       {model.Series(counts), model.Spec{States: 2, Fix: []string{"lambda = [1, 10]"}}},
		"collapsed":   {model.Series([]float64{5.5, 5.5, 5.5, 5.5}), model.Spec{States: 2}},
		"shared":      {model.Series(counts), model.Spec{States: 2, Family: "normal", Share: []string{"sigma"}}},
		"short trend": {model.Series(counts[:3], counts[3:]), model.Spec{States: 1, EmissionOn: []string{"trend", "season(4)"}}},
	} {
		t.Run(name, func(t *testing.T) {
			require.Contains(t, extractFigure(t, renderPage(t, fitModel(t, c.data, c.spec), page.Options{}), "series"), "<path")
		})
	}
}

func TestStatusPrecedesFigures(t *testing.T) {
	r := fitModel(t, testkit.Read(t, testkit.Path("earthquakes.csv"), "count"), model.Spec{States: 1, Family: "poisson"})
	header, _, _ := strings.Cut(renderPage(t, r, page.Options{}), "<figure")
	require.Contains(t, header, "<h2>The model does not fit the data")
	require.Contains(t, regexp.MustCompile(`</?code>`).ReplaceAllString(html.UnescapeString(header), ""), schema.FormatText(r.Findings[0].Text))
}

func TestEffectsMatchTrueParameters(t *testing.T) {
	rng, design := rand.New(rand.NewPCG(1, 1)), testkit.Design(1500, 1)
	x, _ := design.FindColumn("x")
	y, state := make([]float64, 1500), 0
	computeExitProbability := func(x float64) float64 { return 1 / (1 + math.Exp(1-x)) } // state 1; state 2 is left with probability 0.2
	for i := range y {
		if x.Values[i] = 4*rng.Float64() - 2; rng.Float64() < []float64{computeExitProbability(x.Values[i]), 0.2}[state] {
			state = 1 - state
		}
		y[i] = []float64{x.Values[i], 20 - 3*x.Values[i]}[state] + rng.NormFloat64()
	}
	data := model.Series(y)
	data.Columns = append(data.Columns, x)
	m, err := model.New(data, model.Spec{States: 2, EmissionOn: []string{"x"}, TransitionOn: []string{"x"}})
	require.NoError(t, err)
	start := m.NewInitialiser().DrawParameters(rng)
	for i, p := range m.Parameters() {
		if p.Block == "mu" {
			start[i] = float64(20 * p.State)
		}
	}
	text := renderPage(t, newSyntheticResult(t, m, fit.Refit(t.Context(), m, start).ParameterValues), page.Options{})
	readEndpoints := func(figure string, panel int, colour string) []float64 {
		line := readPlottedValues(t, extractFigure(t, text, figure), panel, colour)
		return []float64{line[0], line[len(line)-1]}
	}
	require.InDeltaSlice(t, []float64{-2, 2}, readEndpoints("emission-effects", 0, blue), 0.3)
	require.InDeltaSlice(t, []float64{26, 14}, readEndpoints("emission-effects", 0, orange), 0.3)
	require.InDeltaSlice(t, []float64{computeExitProbability(-2), computeExitProbability(2)}, readEndpoints("transition-effects", 0, orange), 0.1)
	require.InDeltaSlice(t, []float64{0.2, 0.2}, readEndpoints("transition-effects", 1, blue), 0.1)
}

// newSyntheticResult returns a Result whose draws are near values, for a model that is too slow to sample in a test.
func newSyntheticResult(t *testing.T, m *model.Model, values []float64) *fit.Result {
	t.Helper()
	r, err := analysis.Given(m, m.NewInstance(values).ParameterValues, fit.Options{Seed: 1})
	require.NoError(t, err)
	r.Boundary = make([]bool, len(values))
	rng, chain := rand.New(rand.NewPCG(1, 1)), fit.Chain{Info: make([]fit.Info, 2)}
	for range chain.Info {
		draw := slices.Clone(r.ParameterValues)
		for i := range draw {
			draw[i] *= 1 + 1e-3*rng.Float64()
		}
		chain.Draws = append(chain.Draws, draw)
	}
	r.Chains, r.Draws = []fit.Chain{chain}, [][][]float64{chain.Draws}
	r.Parameters, err = fit.Summarise(t.Context(), m.Parameters(), r.Draws, r.Options)
	require.NoError(t, err)
	return r
}

func TestBinningPreservesOutlier(t *testing.T) {
	params := testkit.Sticky(2, `"family": "poisson", "lambda": [1, 6]`)
	data := testkit.Simulate(t, params, testkit.Steps(200_000), 1)
	data.Columns[0].Values[123_457] = 90
	m, values := testkit.Load(t, params, data)
	text := renderPage(t, newSyntheticResult(t, m, values), page.Options{})
	require.InDelta(t, 90, slices.Max(readPlottedValues(t, extractFigure(t, text, "series"), 0, orange)), 0.5)
	require.Less(t, len(text), 300_000)
}

func TestPageSizeIsBoundedForLargeModel(t *testing.T) {
	rng, data := rand.New(rand.NewPCG(1, 1)), model.Data{}
	for s := range 220 {
		data.Ends = append(data.Ends, 60*(s+1))
	}
	for c := range 9 {
		column := model.Column{Name: fmt.Sprint(c, strings.Repeat("long name ", 100))}
		for range data.StepCount() {
			column.Values = append(column.Values, float64(rng.IntN(200)))
		}
		data.Columns = append(data.Columns, column)
	}
	m, err := model.New(data, model.Spec{States: model.MaxStates, Family: "poisson"})
	require.NoError(t, err)
	values := m.NewInitialiser().DrawParameters(rng)
	for i, p := range m.Parameters() {
		if values[i] = 1.0 / model.MaxStates; p.IsFamilyParameter() {
			values[i] = 1 + 200*rng.Float64()
		}
	}
	text := renderPage(t, newSyntheticResult(t, m, values), page.Options{})
	require.Contains(t, text, "8 of the 9 observed columns")
	require.Contains(t, text, "200 of the 220 sequences")
	t.Log(len(text), "bytes")
}
