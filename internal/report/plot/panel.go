package plot

import (
	"cmp"
	"fmt"
	"html"
	"html/template"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

const (
	gridSize       = 2000 // width and height of the viewBox of the paths
	defaultHeight  = 160  // pixels, as are characterWidth and lineHeight
	characterWidth = 6.5
	lineHeight     = 18
	maxLabelLength = 20 // characters
)

// Panel is one pair of axes with its marks. Set the axes before drawing.
type Panel struct {
	Title  string
	X, Y   Axis
	Height int
	// HideGrid omits the horizontal grid lines.
	HideGrid bool

	marks, texts []byte
}

// Style is the appearance of a path. Colour is not escaped, so it must not come from user input.
type Style struct {
	Colour string
	// Width is the stroke width in pixels, by default 1.5. Opacity is 1 by default.
	Width, Opacity float64
	Dashed         bool
}

// Path accumulates shapes that share a Style.
type Path struct {
	panel *Panel
	data  []byte
}

// NewPath returns an empty path. [Path.Stroke] or [Path.Fill] draws it on p.
func (p *Panel) NewPath() *Path { return &Path{panel: p} }

func (p *Path) appendPoint(command byte, x, y float64) {
	p.data = strconv.AppendInt(append(p.data, command), int64(p.panel.X.normalise(x)*gridSize+0.5), 10)
	p.data = strconv.AppendInt(append(p.data, ' '), int64((1-p.panel.Y.normalise(y))*gridSize+0.5), 10)
}

// AddPoint adds a point, to be stroked.
func (p *Path) AddPoint(x, y float64) *Path {
	if numeric.IsFinite(x + y) {
		p.appendPoint('M', x, y)
		p.data = append(p.data, "h.1"...)
	}
	return p
}

// AddPoints adds the points (x[i], y[i]), to be stroked.
func (p *Path) AddPoints(x, y []float64) *Path {
	for i := range x {
		p.AddPoint(x[i], y[i])
	}
	return p
}

// AddSegment adds a straight line.
func (p *Path) AddSegment(x0, y0, x1, y1 float64) *Path {
	if x0 == x1 && y0 == y1 {
		return p.AddPoint(x0, y0)
	}
	if numeric.IsFinite(x0 + y0 + x1 + y1) {
		p.appendPoint('M', x0, y0)
		p.appendPoint('L', x1, y1)
	}
	return p
}

// AddPolyline adds a line through the points, with a gap at each non-finite one.
func (p *Path) AddPolyline(x, y []float64) *Path {
	command := byte('M')
	for i := range x {
		if numeric.IsFinite(x[i] + y[i]) {
			p.appendPoint(command, x[i], y[i])
			command = ' '
		} else {
			command = 'M'
		}
	}
	return p
}

// AddBand adds the area between two curves, to be filled.
func (p *Path) AddBand(x, lower, upper []float64) *Path {
	command := byte('M')
	for n := range 2 * len(x) {
		i, y := n, upper
		if n >= len(x) {
			i, y = 2*len(x)-1-n, lower
		}
		if numeric.IsFinite(x[i] + lower[i] + upper[i]) {
			p.appendPoint(command, x[i], y[i])
			command = ' '
		}
	}
	return p
}

// AddRectangle adds a rectangle, to be filled.
func (p *Path) AddRectangle(x0, y0, x1, y1 float64) *Path {
	return p.AddBand([]float64{x0, x1}, []float64{y0, y0}, []float64{y1, y1})
}

// AddBars adds a bar for each count, to be filled. Bin i starts at low + i*width,
// and its bar is inset on each side by the fraction inset of width.
func (p *Path) AddBars(counts []float64, low, width, inset float64) *Path {
	for i, count := range counts {
		p.AddRectangle(low+(float64(i)+inset)*width, 0, low+(float64(i+1)-inset)*width, count)
	}
	return p
}

// Stroke draws the outline of the path.
func (p *Path) Stroke(s Style) {
	dashes := ""
	if s.Dashed {
		dashes = ` stroke-dasharray="4 4"`
	}
	p.draw(fmt.Sprintf(`fill="none" stroke="%s" stroke-width="%.3g" vector-effect="non-scaling-stroke"%s`, s.Colour, cmp.Or(s.Width, 1.5), dashes), s)
}

// Fill draws the interior of the path.
func (p *Path) Fill(s Style) { p.draw(fmt.Sprintf(`fill="%s"`, s.Colour), s) }

func (p *Path) draw(paint string, s Style) {
	if len(p.data) > 0 {
		p.panel.marks = fmt.Appendf(p.panel.marks, `<path %s opacity="%.2f" d="%s"/>`, paint, cmp.Or(s.Opacity, 1), p.data)
	}
}

// DrawVerticalLine draws a line at x over the full height.
func (p *Panel) DrawVerticalLine(x float64, s Style) {
	p.NewPath().AddSegment(x, p.Y.Min, x, p.Y.Max).Stroke(s)
}

// Label is text inside a panel.
type Label struct {
	Text string
	// Strong selects a larger, bold font. An Optional label is hidden in a narrow panel.
	Strong, Optional bool
}

// DrawLabel centres a label on a point.
func (p *Panel) DrawLabel(x, y float64, l Label) {
	style := formatOptionalClass(l.Optional) + ` fill="#1c2430"`
	if l.Strong {
		style += ` font-size="12.5" font-weight="600"`
	}
	p.texts = fmt.Appendf(p.texts, `<text x="%.2f%%" y="%.1f" dy=".35em"%s>%s</text>`, 100*p.X.normalise(x), p.toPixelY(y), style, escapeText(l.Text, maxLabelLength))
}

func formatOptionalClass(isOptional bool) string {
	if isOptional {
		return ` class="optional"`
	}
	return ""
}

func (p *Panel) getTopMargin() int {
	if p.Title == "" {
		return 6
	}
	return lineHeight + 8
}

func (p *Panel) getHeight() int { return cmp.Or(p.Height, defaultHeight) }

// toPixelY returns the vertical pixel coordinate of y.
func (p *Panel) toPixelY(y float64) float64 {
	return float64(p.getTopMargin()) + (1-p.Y.normalise(y))*float64(p.getHeight())
}

// MeasureLeftMargin returns the pixels by which the Y tick labels overflow the left edge of the SVG.
func (p *Panel) MeasureLeftMargin() int {
	return 10 + int(characterWidth*float64(findMaxLabelLength(p.Y.Ticks)))
}

func findMaxLabelLength(ticks []Tick) (maxLength int) {
	for _, t := range ticks {
		maxLength = max(maxLength, min(utf8.RuneCountInString(t.Label), maxLabelLength))
	}
	return maxLength
}

// RenderSVG returns the panel as an svg element.
func (p *Panel) RenderSVG() template.HTML {
	var b strings.Builder
	bottom := p.getTopMargin() + p.getHeight()
	totalHeight := bottom + 4
	if p.X.Ticks != nil {
		totalHeight += lineHeight
	}
	if p.X.Title != "" {
		totalHeight += lineHeight
	}
	fmt.Fprintf(&b, `<svg width="100%%" height="%d" overflow="visible" role="img" aria-label="%s" font-size="11" fill="#5b6573" text-anchor="middle" stroke-linecap="round" stroke-linejoin="round">`,
		totalHeight, escapeText(cmp.Or(p.Title, p.X.Title, "Plot"), 200))
	fmt.Fprintf(&b, `<text y="14" text-anchor="start" font-size="12" font-weight="600" fill="#1c2430">%s</text>`, escapeText(p.Title, 46))
	for _, t := range p.Y.Ticks {
		if !p.HideGrid {
			fmt.Fprintf(&b, `<line x2="100%%" y1="%.1f" y2="%.1[1]f" stroke="#e9ecf0"/>`, p.toPixelY(t.Position))
		}
		fmt.Fprintf(&b, `<text x="-7" y="%.1f" dy=".35em" text-anchor="end">%s</text>`, p.toPixelY(t.Position), escapeText(t.Label, maxLabelLength))
	}
	// A narrow panel fits about 36 characters of tick labels.
	labelStride := 1 + len(p.X.Ticks)*(findMaxLabelLength(p.X.Ticks)+2)/40
	for i, t := range p.X.Ticks {
		x, anchor := 100*p.X.normalise(t.Position), ""
		if x > 100-0.9*float64(len(t.Label)) && len(t.Label) > 4 {
			anchor = ` text-anchor="end" dx="10"`
		}
		fmt.Fprintf(&b, `<line x1="%.2f%%" x2="%.2[1]f%%" y1="%d" y2="%d" stroke="#b4bbc5"/><text x="%.2[1]f%%" y="%[4]d"%s%s>%s</text>`,
			x, bottom, bottom+4, bottom+16, anchor, formatOptionalClass(i%labelStride > 0), escapeText(t.Label, maxLabelLength))
	}
	fmt.Fprintf(&b, `<line x2="100%%" y1="%d" y2="%[1]d" stroke="#b4bbc5"/><text x="50%%" y="%d">%s</text>`, bottom, totalHeight-5, escapeText(p.X.Title, 46))
	fmt.Fprintf(&b, `<svg y="%d" width="100%%" height="%d" viewBox="0 0 %d %[3]d" preserveAspectRatio="none">%s</svg>%s</svg>`, p.getTopMargin(), p.getHeight(), gridSize, p.marks, p.texts)
	return template.HTML(b.String())
}

// Truncate shortens text to maxLength characters, the last of which is an ellipsis.
func Truncate(text string, maxLength int) string {
	if utf8.RuneCountInString(text) > maxLength {
		return fmt.Sprintf("%.*s…", maxLength-1, text)
	}
	return text
}

// escapeText truncates text to maxLength characters and escapes it for HTML and XML.
func escapeText(text string, maxLength int) string {
	return html.EscapeString(strings.Map(func(r rune) rune { return max(r, ' ') }, Truncate(text, maxLength)))
}
