package page

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/internal/design"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/report/plot"
	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/model"
)

const maxGridPoints = 60

// covariateGrid is synthetic data in which one covariate varies over its range and the others are constant.
type covariateGrid struct {
	data model.Data

	x             []float64 // by step
	axis          plot.Axis
	isCategorical bool   // x holds level indices
	condition     string // title suffix with the value of an interacting covariate
}

// findInputColumn returns the column that variable reads. found is false for a function of the time.
func (b *builder) findInputColumn(variable string) (column model.Column, found bool) {
	if names, _ := design.ListColumns([]string{variable}); len(names) > 0 { // model.New has validated the terms
		column, err := b.data.FindColumn(names[0])
		return column, err == nil
	}
	return column, false
}

// listDistinctValues returns the distinct values of c in ascending order, or nil if there are more than maxCount.
func listDistinctValues(c model.Column, maxCount int) (values []float64) {
	for _, v := range c.Values {
		if i, seen := slices.BinarySearch(values, v); !seen {
			if values = slices.Insert(values, i, v); len(values) > maxCount {
				return nil
			}
		}
	}
	return values
}

func formatValue(c model.Column, v float64) string {
	if c.Levels != nil {
		return c.Levels[int(v)]
	}
	return strconv.FormatFloat(v, 'g', 6, 64)
}

func (b *builder) newGrid(variable string) *covariateGrid {
	column, found := b.findInputColumn(variable)
	if !found {
		return b.newTimeGrid(strings.ToLower(variable))
	}
	values, grid := listDistinctValues(column, 2), &covariateGrid{}
	if column.Levels != nil || !strings.EqualFold(variable, column.Name) {
		values = listDistinctValues(column, design.MaxLevels)
	}
	if grid.isCategorical = values != nil; grid.isCategorical {
		// Above maxGridPoints levels, keep an evenly spaced subset.
		var selected []float64
		var labels []string
		for subset := range slices.Chunk(values, (len(values)+maxGridPoints-1)/maxGridPoints) {
			grid.x, selected, labels = append(grid.x, float64(len(selected))), append(selected, subset[0]), append(labels, formatValue(column, subset[0]))
		}
		values, grid.axis = selected, plot.NewCategoricalAxis(labels, 8)
	} else {
		low, high := plot.FindRange(column.Values)
		values = floats.Span(make([]float64, maxGridPoints), low, high)
		grid.x, grid.axis = values, plot.NewLinearAxis(low, high)
	}
	grid.axis.Title, grid.data = column.Name, b.newBaselineData(len(values))
	setColumn(grid.data, column.Name, values)
	return grid
}

// newTimeGrid varies the time over a week, one seasonal period, or the whole series.
func (b *builder) newTimeGrid(variable string) *covariateGrid {
	axis, grid := b.data.TimeAxis, &covariateGrid{data: b.newBaselineData(maxGridPoints)}
	first, last, step := 1.0, 1.0, grid.data.TimeAxis.Step
	for s := range b.data.Ends {
		begin, end := b.data.SequenceRange(s)
		last = max(last, float64(end-begin))
	}
	if axis.Times != nil && step > 0 {
		first, last = plot.FindRange(axis.Times)
	} else if step = 1; variable != "weekday" {
		axis = model.TimeAxis{} // trend and season count rows
	}
	if variable == "weekday" {
		date, _ := axis.ToDate(grid.data.TimeAxis.Times[0])
		days := []string{"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"}
		if axis.Unit == timeaxis.BusinessDays {
			days = days[:5]
		}
		grid.data, grid.isCategorical, grid.axis = b.newBaselineData(len(days)), true, plot.NewCategoricalAxis(days, 7).WithTitle(variable)
		for day := range days {
			grid.x, grid.data.TimeAxis.Times[day] = append(grid.x, float64(day)), axis.FromDate(date.AddDate(0, 0, day-(int(date.Weekday())+6)%7))
		}
		return grid
	}
	steps, stride := math.Round((last-first)/step), 1.0
	if period := parsePeriod(variable); period > 0 {
		steps = min(steps, math.Ceil(period))
	} else {
		// A trend is evaluated at the same phase of each cycle, if there are at least two.
		for _, term := range slices.Concat(b.Model.Spec().EmissionOn, b.Model.Spec().TransitionOn) {
			for other := range strings.SplitSeq(strings.ToLower(term), "*") {
				if period := parsePeriod(other); 2*period <= steps {
					stride = max(stride, period)
				}
			}
		}
	}
	stride *= math.Ceil(max(steps, 1) / stride / maxGridPoints)
	grid.data = b.newBaselineData(int(steps/stride) + 1)
	for i := range grid.data.TimeAxis.Times {
		grid.x = append(grid.x, math.Round(float64(i)*stride))
		if grid.data.TimeAxis.StepNumbers[i] = first + grid.x[i]*step; grid.data.TimeAxis.Step > 0 {
			grid.data.TimeAxis.Times[i] = first + grid.x[i]*step
		}
	}
	grid.axis = plot.Axis{Max: max(grid.x[len(grid.x)-1], 1), Title: variable + ", by " + cmp.Or(axis.Name, "step")}
	grid.axis.Ticks = computeTimeTicks(axis, 0, int(grid.axis.Max)+1, func(i int) float64 { return first + float64(i)*step })
	return grid
}

// parsePeriod returns P for "season(P,H)", and otherwise 0.
func parsePeriod(variable string) (period float64) {
	_, _ = fmt.Sscanf(strings.ReplaceAll(variable, " ", ""), "season(%g", &period)
	return period
}

// newBaselineData returns n unobserved steps with every input at its median and the time of the middle step.
func (b *builder) newBaselineData(n int) model.Data {
	data := model.Data{Ends: []int{n}, TimeAxis: b.data.TimeAxis}
	if data.TimeAxis.Times = slices.Repeat([]float64{b.data.TimeAt(b.data.StepCount() / 2)}, n); b.data.TimeAxis.Times == nil {
		data.TimeAxis.Step = 1
	}
	begin, end := b.data.SequenceRange(b.data.FindSequence(b.data.StepCount() / 2))
	data.TimeAxis.StepNumbers = slices.Repeat([]float64{float64((end-begin)/2 + 1)}, n)
	known, _ := b.data.FindColumn(b.Model.Spec().KnownState)
	for c, column := range b.data.Columns {
		value := math.NaN()
		if c >= len(b.Model.Families()) && column.Name != known.Name {
			subset := make([]float64, min(len(column.Values), 1001))
			for i := range subset {
				subset[i] = column.Values[i*len(column.Values)/len(subset)]
			}
			slices.Sort(subset)
			value = subset[len(subset)/2]
		}
		column.Values = slices.Repeat([]float64{value}, n)
		data.Columns = append(data.Columns, column)
	}
	return data
}

// setColumn sets the values of every column with name, because one input can have several roles.
func setColumn(data model.Data, name string, values []float64) {
	for c := range data.Columns {
		if data.Columns[c].Name == name {
			data.Columns[c].Values = values
		}
	}
}

// conditionGrid copies grid for each value of the first other column in variables that has at most four values.
func (b *builder) conditionGrid(grid *covariateGrid, variable string, variables []string) []*covariateGrid {
	for _, other := range variables {
		column, found := b.findInputColumn(other)
		if values := listDistinctValues(column, 4); found && other != variable && values != nil {
			return numeric.Map(values, func(v float64) *covariateGrid {
				conditioned := *grid
				conditioned.condition, conditioned.data.Columns = fmt.Sprintf(", %s = %s", column.Name, formatValue(column, v)), slices.Clone(grid.data.Columns)
				setColumn(conditioned.data, column.Name, slices.Repeat([]float64{v}, len(grid.x)))
				return &conditioned
			})
		}
	}
	return []*covariateGrid{grid}
}
