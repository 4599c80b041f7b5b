package plot_test

import (
	"encoding/xml"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hmmc-dev/hmmc/internal/report/plot"
)

func Example() {
	years, counts := []float64{1900, 1950, 2000}, []float64{13, 39, 15}
	p := plot.Panel{Title: "Earthquakes", X: plot.NewAxisFromValues(years), Y: plot.NewAxisFromValues(counts)}
	p.NewPath().AddPolyline(years, counts).Stroke(plot.Style{Colour: "black"})
	fmt.Println(p.X.Ticks[0].Label, strings.Contains(string(p.RenderSVG()), `d="M91 1909 1000 91 1909 1769"`))
	// Output: 1900 true
}

func TestTickLabelsMatchPositions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scale := math.Pow(10, rapid.Float64Range(-30, 30).Draw(t, "power"))
		low := scale * rapid.Float64Range(-1e7, 1e7).Draw(t, "low")
		a := plot.NewAxisFromValues([]float64{low, math.NaN(), low + scale, math.Inf(1)})
		require.GreaterOrEqual(t, len(a.Ticks), 2)
		for _, tick := range a.Ticks {
			parsed, err := strconv.ParseFloat(strings.NewReplacer("k", "e3", "M", "e6", "G", "e9").Replace(tick.Label), 64)
			require.NoError(t, err)
			require.InDelta(t, tick.Position, parsed, scale/1000)
			require.InDelta(t, low+scale/2, parsed, 0.56*scale)
		}
	})
}

func TestEdgeCaseInputRendersValidXML(t *testing.T) {
	const name = "<b>\"&\x01"
	p := plot.Panel{Title: name, X: plot.NewCategoricalAxis([]string{name}, 5).WithTitle(name), Y: plot.NewAxisFromValues(nil)}
	edgeValues := []float64{0, math.NaN(), math.Inf(1), 1e300}
	p.NewPath().AddPolyline(edgeValues, edgeValues).AddBand(edgeValues, edgeValues, edgeValues).AddPoint(edgeValues[1], 0).AddSegment(0, 0, 0, edgeValues[2]).Stroke(plot.Style{Colour: "red"})
	p.DrawLabel(0, 0, plot.Label{Text: name})
	var parsed struct {
		Text []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(p.RenderSVG()), &parsed))
	require.Equal(t, 4, strings.Count(strings.Join(parsed.Text, ""), `<b>"&`))
	require.NotRegexp(t, `NaN|Inf|\d{5}`, p.RenderSVG())
}
