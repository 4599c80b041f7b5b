package page

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/report/plot"
	"github.com/hmmc-dev/hmmc/model"
)

// effect is one panel: a curve for each state over a covariate grid.
type effect struct {
	title string
	grid  *covariateGrid
	// evaluate returns the curve of state k at each grid point, or nil if k has none.
	evaluate func(instance *model.Instance, k int) []float64
}

func (b *builder) buildEffects(ctx context.Context) section {
	var emissions, transitions []effect
	parameters := b.Model.Parameters()
	for _, grid := range b.listGrids(b.Model.Spec().EmissionOn) {
		for c := range b.columns {
			if !slices.ContainsFunc(parameters, func(p model.Parameter) bool {
				return p.Component == model.EmissionComponent && p.Covariate != "" && p.Column == c
			}) {
				continue
			}
			first := slices.IndexFunc(parameters, func(p model.Parameter) bool { return p.IsFamilyParameter() && p.Column == c })
			emissions = append(emissions, effect{parameters[first].Block, grid, func(in *model.Instance, k int) []float64 { return in.ComputeResponse(c, k) }})
		}
	}
	for _, grid := range b.listGrids(b.Model.Spec().TransitionOn) {
		for from := 0; from < b.stateCount && b.stateCount > 1; from++ {
			transitions = append(transitions, effect{fmt.Sprint("From state ", from+1), grid, func(in *model.Instance, to int) (curve []float64) {
				for t := 0; t < len(grid.x) && to != from; t++ {
					curve = append(curve, in.TransitionMatrix(t)[from*b.stateCount+to])
				}
				return curve
			}})
		}
	}
	s := section{ID: "effects", Title: "What the covariates do"}
	b.addEffectFigure(ctx, &s, "emission", "Each state's level against each covariate, before any exposure.", emissions)
	b.addEffectFigure(ctx, &s, "transition", "The probability of a transition to each other state, against each covariate.", transitions)
	return s
}

func (b *builder) addEffectFigure(ctx context.Context, s *section, component, caption string, effects []effect) {
	f := figure{
		Name: component + "-effects", Layout: "halves", Legend: b.newStateLegend(),
		Caption:  caption + " Lines and dots are posterior medians, with " + b.formatLevel() + " intervals. Other covariates are held at their medians, and terms made from the time move together.",
		Guidance: "A band that no level line could pass through is an effect that the data support.",
	}
	for _, e := range effects[:min(len(effects), 24, 100/b.stateCount)] {
		m, err := b.Model.WithData(e.grid.data)
		if s.err = cmp.Or(s.err, err, ctx.Err()); s.err != nil {
			return
		}
		f.Panels = append(f.Panels, b.plotEffect(m, e))
	}
	s.addFigure(f)
	s.addTruncationNote(len(f.Panels), len(effects), "effects on the "+component+"s", "")
}

// summariseEffect returns the pointwise posterior quantiles of e, by state and grid point. m is the model on e.grid.
func (b *builder) summariseEffect(m *model.Model, e effect) (lower, median, upper [][]float64) {
	draws, samples := b.ThinDraws(400), make([][][]float64, b.stateCount) // by state, grid point and draw
	instance := m.NewInstance(draws[0])
	for _, draw := range draws {
		instance.SetParameters(draw)
		for k := range samples {
			for t, y := range e.evaluate(instance, k) {
				if t == len(samples[k]) {
					samples[k] = append(samples[k], nil)
				}
				samples[k][t] = append(samples[k][t], y)
			}
		}
	}
	for _, values := range slices.Concat(samples...) {
		slices.Sort(values)
	}
	computeQuantiles := func(p float64) [][]float64 {
		return numeric.Map(samples, func(curve [][]float64) []float64 {
			return numeric.Map(curve, func(sorted []float64) float64 { return diagnostics.Quantile(sorted, p) })
		})
	}
	return computeQuantiles((1 - b.Options.Level) / 2), computeQuantiles(0.5), computeQuantiles((1 + b.Options.Level) / 2)
}

// plotEffect plots the posterior median and interval of each curve of e. m is the model on e.grid.
func (b *builder) plotEffect(m *model.Model, e effect) *plot.Panel {
	lower, median, upper := b.summariseEffect(m, e)
	// A very wide band is clipped, so that the medians keep their resolution.
	low, high := plot.FindRange(median...)
	lowerLimit, upperLimit := plot.FindRange(slices.Concat(lower, upper)...)
	margin := 2 * max(high-low, math.Abs(high), math.Abs(low))
	p := &plot.Panel{Title: e.title + e.grid.condition, X: e.grid.axis, Y: plot.NewAxisFromValues([]float64{max(lowerLimit, low-margin), min(upperLimit, high+margin)})}
	for k := range b.stateCount {
		colour, x := b.getStateColour(k), slices.Clone(e.grid.x[:len(median[k])])
		if e.grid.isCategorical {
			floats.AddConst(0.4*(float64(k)-float64(b.stateCount-1)/2)/float64(b.stateCount), x)
			bars := p.NewPath()
			for t := range x {
				bars.AddSegment(x[t], lower[k][t], x[t], upper[k][t])
			}
			bars.Stroke(plot.Style{Colour: colour, Width: 2})
			p.NewPath().AddPoints(x, median[k]).Stroke(plot.Style{Colour: colour, Width: 6})
		} else {
			p.NewPath().AddBand(x, lower[k], upper[k]).Fill(plot.Style{Colour: colour, Opacity: 0.2})
			p.NewPath().AddPolyline(x, median[k]).Stroke(plot.Style{Colour: colour, Width: 2})
		}
	}
	return p
}

// listGrids returns the grids of each distinct variable in terms.
func (b *builder) listGrids(terms []string) (grids []*covariateGrid) {
	isListed := map[string]bool{}
	for _, term := range terms {
		variables := numeric.Map(strings.Split(term, "*"), strings.TrimSpace)
		for _, variable := range variables {
			if !isListed[variable] {
				isListed[variable], grids = true, append(grids, b.conditionGrid(b.newGrid(variable), variable, variables)...)
			}
		}
	}
	return grids
}
