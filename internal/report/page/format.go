package page

import (
	"fmt"
	"math"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/report/plot"
)

// Colours of the elements that do not belong to a state.
const (
	black     = "#1c2430"
	darkGrey  = "#6b7686"
	lightGrey = "#cfd5dd"
	red       = "#b42318"
)

// okabeIto is the colour-blind-safe palette of Okabe and Ito, with indigo instead of black.
var okabeIto = [...]string{"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#e3d326", "#332288"}

// viridis holds the RGB stops of a colour map with monotonic lightness.
var viridis = [...][3]float64{{68, 1, 84}, {59, 82, 139}, {33, 145, 140}, {94, 201, 98}, {240, 220, 30}}

// getStateColour returns the colour of state k: from okabeIto if it has enough colours, and otherwise from viridis.
func (b *builder) getStateColour(k int) string {
	if b.stateCount <= len(okabeIto) {
		return okabeIto[k]
	}
	position := float64(k*(len(viridis)-1)) / float64(b.stateCount-1)
	stop, hex := min(int(position), len(viridis)-2), "#"
	for i, from := range viridis[stop] {
		hex += fmt.Sprintf("%02x", int(from+(position-float64(stop))*(viridis[stop+1][i]-from)))
	}
	return hex
}

func (b *builder) newStateLegend(extra ...legendEntry) (key []legendEntry) {
	for k := range b.stateCount {
		key = append(key, legendEntry{b.getStateColour(k), fmt.Sprint("State ", k+1)})
	}
	return append(key, extra...)
}

var (
	referenceLineStyle = plot.Style{Colour: darkGrey, Width: 1, Dashed: true}
	bandStyle          = plot.Style{Colour: lightGrey, Opacity: 0.7}
)

func formatInterval(lower, upper float64) string {
	if math.IsNaN(lower) || math.IsNaN(upper) {
		return "-"
	}
	return report.FormatSignificant(lower, upper-lower) + " to " + report.FormatSignificant(upper, upper-lower)
}

func formatProportion(proportion float64) string {
	if proportion > 0 && proportion < 0.005 {
		return "<1%"
	}
	return report.FormatFixed(100*proportion, 0) + "%"
}

// formatThousands formats n with thousands separators.
func formatThousands(n int) string { return message.NewPrinter(language.English).Sprint(n) }

func formatCount(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return formatThousands(n) + " " + noun
}

func (b *builder) formatLevel() string { return report.FormatPercent(b.Options.Level) }
