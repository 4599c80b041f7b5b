package fit

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/internal/family"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/model"
)

const (
	maxSearchedLags = 6
	// minSearchedLength is the number of observations below which no lag or term is considered.
	minSearchedLength = 20
	// subsampleWindowLength is the length of the windows of a long series on which structures are compared.
	subsampleWindowLength = 400
)

// searchSpace holds the choices that a Spec leaves open on some data.
type searchSpace struct {
	spec model.Spec // resolved, with the simplest families
	// data is the whole series, and subsample the part on which structures are compared.
	data, subsample model.Data
	groups          []familyGroup
	resolutions     []float64 // by observed column
	maxLags         int
	periods         []float64 // of the candidate seasons, in steps
	span            float64   // of the times, in steps
	// allowsTerms is false if the user named the terms or turned them off.
	allowsTerms, allowsTrend, allowsWeekday, allowsForward bool
	// isShortWeekly is the result of isShortWeeklyCounts before the search adds periods.
	isShortWeekly bool
}

// familyGroup is a set of observed columns whose family is chosen together.
type familyGroup struct {
	columns  []int
	families []familyOption // the first is the simplest
	isNamed  bool
}

type familyOption struct {
	name string
	// rank is the number of times that it must beat a simpler family by decisiveMargin.
	rank float64
}

// newSearchSpace returns the space for spec. Its subsample has about maxStepCount steps, or fewer with many columns.
func newSearchSpace(data model.Data, spec model.Spec, maxStepCount int) (*searchSpace, error) {
	resolved, err := spec.Resolve(data)
	if err != nil {
		return nil, err
	}
	reference := model.Spec{States: 1, Columns: resolved.Columns, Exclude: resolved.Exclude, Families: resolved.Families, Trials: resolved.Trials}
	m, err := model.New(data, reference) // validates every observation
	if err != nil {
		return nil, err
	}
	space, columns := &searchSpace{spec: resolved, data: data, subsample: data}, m.Data().Columns[:len(resolved.Columns)]
	if stepCount := min(maxStepCount, max(4*maxStepCount/len(columns), 600)); data.StepCount() > stepCount*5/4 {
		request := model.WindowRequest{StepCount: stepCount, Length: min(subsampleWindowLength, stepCount/2)}
		if resolved.Transitions == model.Forward {
			request.Length = data.StepCount()
		}
		space.subsample = data.Subset(m.SelectWindows(request))
	}
	for c, column := range columns {
		group := familyGroup{columns: []int{c}, isNamed: spec.Family != "" || c < len(spec.Columns) && spec.Columns[c].Family != ""}
		sampled, _ := space.subsample.FindColumn(column.Name)
		values := slices.DeleteFunc(slices.Clone(sampled.Values), func(y float64) bool { return math.IsNaN(y) || slices.Contains(spec.Exclude, y) })
		space.resolutions = append(space.resolutions, family.MeasureResolution(values, slices.Repeat([]float64{1}, len(values))))
		if m.Families()[c].Kind().IsDiscrete() {
			space.resolutions[c] = 1
		}
		if group.families = []familyOption{{resolved.Columns[c].Family, 0}}; !group.isNamed {
			group.families = listFamilies(resolved, column, resolved.Columns[c].Family)
		}
		space.addGroup(group, len(columns) > maxFamilyGroups)
	}
	isOpen := resolved.Structure != model.Plain && m.ObservationCount() >= minSearchedLength && slices.ContainsFunc(m.Families(), family.HasLink)
	if isOpen && spec.Lags == 0 && !slices.ContainsFunc(columns, func(c model.Column) bool { return c.Censoring != nil }) {
		space.maxLags = countAffordableLags(m)
	}
	if isOpen && len(spec.EmissionOn) == 0 {
		space.addTimeTerms()
		space.isShortWeekly = space.isShortWeeklyCounts(m.Families())
	}
	space.allowsForward = space.allowsTerms && spec.Transitions == "" && resolved.Initial == model.Estimated && len(spec.TransitionOn) == 0 &&
		len(data.Ends) == 1 && space.subsample.StepCount() == data.StepCount()
	return space, nil
}

// addGroup adds a column's group, or with merge joins it to one of the same candidates. Past maxFamilyGroups the family stays the simplest.
func (space *searchSpace) addGroup(group familyGroup, merge bool) {
	space.spec.Columns[group.columns[0]].Family = group.families[0].name
	i := slices.IndexFunc(space.groups, func(other familyGroup) bool {
		return other.families[0] == group.families[0] && other.isNamed == group.isNamed
	})
	if merge && i >= 0 {
		space.groups[i].columns = append(space.groups[i].columns, group.columns...)
		space.groups[i].families = slices.DeleteFunc(space.groups[i].families, func(f familyOption) bool { return !slices.Contains(group.families, f) })
	} else if len(space.groups) < maxFamilyGroups {
		space.groups = append(space.groups, group)
	}
}

// listFamilies returns the families that suit a column whose default family is inferred.
func listFamilies(spec model.Spec, column model.Column, inferred string) []familyOption {
	values := slices.DeleteFunc(slices.Clone(column.Values), math.IsNaN)
	smallest, largest, zeroCount := floats.Min(values), floats.Max(values), floats.Count(func(y float64) bool { return y == 0 }, values)
	options, hasZeros := []familyOption{{inferred, 0}}, zeroCount >= max(3, len(values)/100)
	add := func(isSuitable bool, rank float64, names ...string) {
		for _, name := range names {
			if isSuitable {
				options = append(options, familyOption{name, rank})
			}
		}
	}
	switch inferred {
	case "poisson":
		if largest == 1 && spec.Exposure == "" && column.Censoring == nil {
			return []familyOption{{"binomial", 0}}
		}
		add(true, 1, "negbinomial")
		add(hasZeros, 1, "zipoisson")
		add(hasZeros, 2, "zinegbinomial")
		add(spec.Exposure == "" && !hasZeros, 1, "normal")
		add(spec.Exposure == "" && !hasZeros, 2, "student_t")
	case "normal":
		add(true, 1, "student_t")
		add(smallest > 0, 1, "lognormal", "gamma")
		add(smallest == 0, 1, "zigamma", "zilognormal")
		add(looksLikeAngles(column), 1, "vonmises")
	}
	return options
}

// looksLikeAngles reports whether the values nearly fill [-pi, pi] or [0, 2 pi], and stay inside it.
func looksLikeAngles(column model.Column) bool {
	values := slices.DeleteFunc(slices.Clone(column.Values), math.IsNaN)
	smallest, largest := floats.Min(values), floats.Max(values)
	return column.Censoring == nil && largest-smallest > 0.93*2*math.Pi && (smallest > -3.1416 && largest < 3.1416 || smallest >= 0 && largest < 6.2832)
}

// countAffordableLags returns the most lags that the data can support, and that leave 85% of the observations in the likelihood.
func countAffordableLags(m *model.Model) int {
	var lost [maxSearchedLags + 1]int // by length of the run of observed steps before the step
	for s := range m.Data().Ends {
		runLength := 0
		for t, end := m.Data().SequenceRange(s); t < end; t++ {
			if m.IsObserved(t) {
				lost[min(runLength, maxSearchedLags)]++
				runLength++
			} else {
				runLength = 0
			}
		}
	}
	lags, n := 0, m.ObservationCount()
	for total := lost[0]; lags < min(maxSearchedLags, max(n/40, 1)) && (total <= n*15/100 || lags == 0 && total <= n/2); total += lost[lags] {
		lags++
	}
	return lags
}

// addTimeTerms enables the trend, and the weekdays and seasons that the time axis implies and the data span.
func (space *searchSpace) addTimeTerms() {
	data := space.data
	span := float64(data.StepCount() / len(data.Ends))
	if times := data.TimeAxis.Times; times != nil && data.TimeAxis.Step > 0 {
		span = (slices.Max(times)-slices.Min(times))/data.TimeAxis.Step + 1
	}
	day := data.TimeAxis.CountStepsPerDay()
	_, hasDates := data.TimeAxis.ToDate(0)
	space.span = span
	space.allowsTerms, space.allowsTrend, space.allowsWeekday = true, span >= minSearchedLength, hasDates && day > 0.7 && span >= 14*day
	for _, period := range []float64{day, 365.25 * day} {
		if period = math.Round(period*100) / 100; period >= 3 && span >= 1.9*period {
			space.periods = append(space.periods, period)
		}
	}
}

// addPeriod returns the index of the season that has period as the given harmonic, and adds one if there is none.
// The index is -1 if period is too short, if the weekdays cover it, or if there are too many seasons.
func (space *searchSpace) addPeriod(period float64) (index, harmonic int) {
	findHarmonic := func(other float64) int {
		h := math.Round(other / period)
		return int(h * numeric.Indicator(h <= maxHarmonics && math.Abs(h/other-1/period)*space.span < 0.25))
	}
	if period < 3 || space.allowsWeekday && findHarmonic(7*space.data.TimeAxis.CountStepsPerDay()) == 1 {
		return -1, 0
	}
	for i, other := range space.periods {
		if h := findHarmonic(other); h > 0 {
			return i, h
		}
	}
	if len(space.periods) == maxSeasons {
		return -1, 0
	}
	space.periods = append(space.periods, period)
	return len(space.periods) - 1, 1
}

// findOutliers returns the steps of a few isolated values that lie beyond all others by 5 times their range, and
// for non-negative data also by half their range on the log scale. The last step of a sequence may start a regime, so it never counts.
func findOutliers(data model.Data, column model.Column) (steps []int) {
	var order []int
	for t, y := range column.Values {
		if !math.IsNaN(y) {
			order = append(order, t)
		}
	}
	maxCount := min(1+len(order)/200, 5)
	if len(order) < minSearchedLength || column.Levels != nil {
		return nil
	}
	slices.SortFunc(order, func(s, t int) int {
		return int(math.Copysign(numeric.Indicator(column.Values[s] != column.Values[t]), column.Values[s]-column.Values[t]))
	})
	for range 2 { // the largest values, then the smallest
		for count := maxCount; count > 0; count-- {
			tail := order[len(order)-count:]
			far, near, outlier := column.Values[order[maxCount]], column.Values[order[len(order)-count-1]], column.Values[tail[0]]
			isFar := near != far && math.Abs(outlier-near) > 5*math.Abs(near-far)+20*numeric.Indicator(numeric.IsCount(near) && numeric.IsCount(outlier))
			if unit := numeric.PositiveOr(far, 1); far >= 0 && outlier > near {
				isFar = isFar && math.Log((outlier+unit)/(near+unit)) > math.Log((near+unit)/(far+unit))/2
			}
			if isFar && !slices.ContainsFunc(tail, func(t int) bool { return slices.Contains(tail, t+1) || slices.Contains(data.Ends, t+1) }) {
				steps = append(steps, tail...)
				break
			}
		}
		slices.Reverse(order)
	}
	return steps
}
