package page

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/report/plot"
	"github.com/hmmc-dev/hmmc/internal/schema"
)

// maxPlottedGroups is the number of groups that have a plot. The others have only text.
const maxPlottedGroups = 500

// Attention levels of a group, most urgent first.
const (
	attentionFailed = iota
	attentionPoorPrediction
	attentionNone
)

// groupCard is one group on the page of a directory.
type groupCard struct {
	Name, Link, Severity string
	// Alerts need attention. Findings names the other findings.
	Alerts   []string
	Findings string
	Rows     [][2]string
	Panel    *plot.Panel
}

func classifyAttention(g schema.Group) int {
	switch {
	case !g.OK:
		return attentionFailed
	case slices.Contains(g.ListKinds(), string(fit.PoorPrediction)):
		return attentionPoorPrediction
	}
	return attentionNone
}

// getPercentile returns the percentile of the latest value of g, or NaN.
func getPercentile(g schema.Group) float64 {
	if g.Outlook == nil {
		return math.NaN()
	}
	return float64(g.Outlook.Percentile)
}

// WriteGroups writes the page of a directory of groups by the columns by. reportName is the page in the directory of each group with an Outlook.
func WriteGroups(w io.Writer, groups []schema.Group, by, reportName string) error {
	groups = slices.SortedStableFunc(slices.Values(groups), func(a, b schema.Group) int {
		return cmp.Or(classifyAttention(a)-classifyAttention(b), cmp.Compare(getPercentile(b), getPercentile(a)))
	})
	var counts [attentionNone + 1]int
	var cards []groupCard
	for i, g := range groups {
		counts[classifyAttention(g)]++
		cards = append(cards, newGroupCard(g, reportName, i < maxPlottedGroups))
	}
	o := header{Title: formatCount(len(groups), "group") + " by " + plot.Truncate(by, 120), Severity: "ok", Status: "Every group has a run that passed the sampler's checks"}
	var alerts []string
	if count := counts[attentionPoorPrediction]; count > 0 {
		o.Severity, alerts = "warning", []string{formatCount(count, "group") + " with new rows that do not fit"}
	}
	if count := counts[attentionFailed]; count > 0 {
		o.Severity, alerts = "error", slices.Insert(alerts, 0, formatCount(count, "group")+" without a usable run")
	}
	o.Status = cmp.Or(strings.Join(alerts, ", and "), o.Status)
	o.Subtitle = "Groups without a usable run come first, then those whose new rows do not fit, then those whose latest value has the highest percentile in their own history."
	if i := slices.IndexFunc(groups, func(g schema.Group) bool { return g.Outlook != nil }); i >= 0 {
		outlook := groups[i].Outlook
		o.Footnote = fmt.Sprintf("Each plot shows the last steps of %s on its own scale, then the forecast's median and %s interval. States are numbered within each group.",
			plot.Truncate(outlook.Column, 80), report.FormatPercent(outlook.Level))
	}
	return getTemplate().ExecuteTemplate(w, "groups", map[string]any{"Header": o, "Cards": cards, "CSS": css})
}

func newGroupCard(g schema.Group, reportName string, hasPlot bool) groupCard {
	card := groupCard{Name: plot.Truncate(g.Name, 120), Severity: [...]string{"error", "warning", ""}[classifyAttention(g)]}
	if !g.HasRun() {
		card.Alerts = []string{plot.Truncate(cmp.Or(g.Error, "Not yet fitted."), 400)}
		return card
	}
	var headings []string
	for _, f := range g.Findings {
		if f.Kind.IsFatal() || f.Kind == fit.PoorPrediction {
			card.Alerts = append(card.Alerts, findingHeadings[f.Kind]+".")
		} else {
			headings = append(headings, findingHeadings[f.Kind])
		}
	}
	card.Findings, card.Rows = strings.Join(removeDuplicates(headings), " · "), [][2]string{{g.LastTime, plot.Truncate(cmp.Or(g.LastValue, "missing"), 40)}}
	if percentile := getPercentile(g); !math.IsNaN(percentile) {
		card.Rows[0][1] += ", percentile " + report.FormatFixed(100*percentile, 0)
	}
	if len(g.Filtered) > 1 {
		probability := slices.Max(g.Filtered)
		card.Rows = append(card.Rows, [2]string{"State", fmt.Sprintf("%d of %d, probability %s", slices.Index(g.Filtered, probability)+1, g.States, report.FormatProbability(float64(probability)))})
	} else {
		card.Rows = append(card.Rows, [2]string{"State", "the model has one"})
	}
	o := g.Outlook
	if o == nil {
		return card
	}
	if card.Link = "./" + url.PathEscape(g.Directory) + "/" + reportName; min(len(o.Lower), len(o.Median), len(o.Upper)) > 0 {
		values := numeric.Map([]schema.Number{o.Median[0], o.Lower[0], o.Upper[0]}, func(x schema.Number) any {
			if value := float64(x); value != math.Round(value) {
				return report.FormatSignificant(value, float64(o.Upper[0]-o.Lower[0]))
			}
			return report.FormatFixed(float64(x), 0)
		})
		card.Rows = append(card.Rows, [2]string{"Next step", fmt.Sprintf("%s (%s to %s)", values...)})
	}
	if hasPlot && len(o.Values) > 0 {
		card.Panel = plotOutlook(o, g.LastTime)
	}
	return card
}

// plotOutlook plots the values of o, the last of which is at lastTime, and their forecast.
func plotOutlook(o *schema.Outlook, lastTime string) *plot.Panel {
	convert := func(numbers []schema.Number) []float64 {
		return numeric.Map(numbers, func(x schema.Number) float64 { return float64(x) })
	}
	values, horizon := convert(o.Values), min(len(o.Lower), len(o.Median), len(o.Upper))
	lower, median, upper, last := convert(o.Lower[:horizon]), convert(o.Median[:horizon]), convert(o.Upper[:horizon]), len(values)-1
	steps := make([]float64, len(values)+horizon)
	for t := range steps {
		steps[t] = float64(t)
	}
	x := plot.Axis{Min: -0.5, Max: float64(len(steps)) - 0.5, Ticks: slices.Compact([]plot.Tick{{Position: 0, Label: o.FirstTime}, {Position: float64(last), Label: lastTime}})}
	p := &plot.Panel{X: x, Y: plot.NewAxisFromValues(values, lower, upper), Height: 90}
	if o.Levels != nil {
		p.Y = plot.NewCategoricalAxis(o.Levels, maxLevelTicks/3)
	}
	p.NewPath().AddBand(steps[last+1:], lower, upper).Fill(bandStyle)
	p.NewPath().AddPolyline(steps[:last+1], values).Stroke(plot.Style{Colour: okabeIto[0]})
	p.NewPath().AddPolyline(steps[last+1:], median).Stroke(plot.Style{Colour: black, Width: 2})
	p.NewPath().AddPoint(steps[last], values[last]).Stroke(plot.Style{Colour: okabeIto[0], Width: 6})
	return p
}
