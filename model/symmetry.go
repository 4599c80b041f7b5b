package model

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
	"github.com/hmmc-dev/hmmc/message"
)

// symmetry holds the exchangeable states, their ordering, and the parameterisations that follow from it.
type symmetry struct {
	// An exchange class is identified by its lowest state.
	posteriorClasses, likelihoodClasses []int
	ordering                            param.Ordering

	unordered, likelihood, posterior, marginalPosterior *param.Parameterisation
}

// findExchangeClasses partitions the states by whether swapping them preserves the likelihood and, with includePriors, the prior.
func (m *Model) findExchangeClasses(includePriors bool) []int {
	isKnown := make([]bool, m.spec.States)
	for _, state := range m.emission.knownStates {
		if !math.IsNaN(state) {
			isKnown[int(state)-1] = true
		}
	}
	isExchangeable := func(i, j int) bool {
		swap := diagnostics.IdentityPermutation(m.spec.States)
		swap[i], swap[j] = j, i
		return !isKnown[i] && !isKnown[j] && m.layout.IsInvariant(swap, includePriors)
	}
	classes := make([]int, m.spec.States)
	for k := range classes {
		for classes[k] < k && !isExchangeable(classes[k], k) {
			classes[k]++
		}
	}
	return classes
}

// groupByClass lists the states of each class that has more than one.
func groupByClass(classes []int) [][]int {
	groups := make([][]int, len(classes))
	for k, class := range classes {
		groups[class] = append(groups[class], k)
	}
	return slices.DeleteFunc(groups, func(group []int) bool { return len(group) < 2 })
}

// isOrderable reports whether b has a free scalar for each state of groups.
func isOrderable(b *param.Block, groups [][]int) bool {
	return b.Component == EmissionComponent && b.Support.HasLink() && !b.Shared &&
		!slices.ContainsFunc(slices.Concat(groups...), func(k int) bool { return !b.IsFree(k) })
}

// setOrdering applies Spec.Order. By default it orders each exchange class by the first orderable family parameter.
func (m *Model) setOrdering() error {
	m.posteriorClasses, m.likelihoodClasses = m.findExchangeClasses(true), m.findExchangeClasses(false)
	ordering := param.Ordering{Groups: groupByClass(m.posteriorClasses)}
	switch name := m.spec.Order; {
	case strings.EqualFold(name, Unordered):
		m.spec.Order = Unordered
	case name != "":
		found, err := m.layout.Find(name)
		if err != nil {
			return message.Errorf("{Spec.Order}: %w", err)
		}
		if len(found) > 1 {
			return message.Errorf("{Spec.Order=%s} could mean %s or %s", name, found[0].Name, found[1].Name)
		}
		if ordering = (param.Ordering{Block: found[0], Groups: groupByClass(make([]int, m.spec.States))}); !isOrderable(ordering.Block, ordering.Groups) {
			return message.Errorf("{Spec.Order=%s}: only an emission parameter with a free number for each state, and no angle, can be ordered", name)
		}
	default:
		if found := m.layout.Filter(func(b *param.Block) bool { return b.IsFamilyParameter() && isOrderable(b, ordering.Groups) }); found != nil {
			ordering.Block = found[0]
		}
	}
	m.applyOrdering(ordering)
	return nil
}

func (m *Model) applyOrdering(ordering param.Ordering) {
	if ordering.Block == nil || len(ordering.Groups) == 0 {
		ordering = param.Ordering{}
	}
	m.ordering, m.unordered = ordering, m.layout.NewParameterisation(param.Options{})
	m.posterior = m.layout.NewParameterisation(param.Options{Ordering: ordering, UseLogOdds: true})
	m.marginalPosterior = m.layout.NewParameterisation(param.Options{Ordering: ordering, UseLogOdds: true, Marginalised: m.initial.pi})
	// The likelihood needs the constraint only where relabelling cannot satisfy it.
	if m.likelihood = m.unordered; slices.ContainsFunc(ordering.Groups, func(group []int) bool {
		return slices.ContainsFunc(group, func(k int) bool { return m.likelihoodClasses[k] != m.likelihoodClasses[group[0]] })
	}) {
		m.likelihood = m.layout.NewParameterisation(param.Options{Ordering: ordering})
	}
}

// Order returns the name of the ordered block, or "" if there is none.
func (m *Model) Order() string {
	if m.ordering.Block == nil {
		return ""
	}
	return m.ordering.Block.Name
}

// PosteriorExchangeClasses returns a number for each state, equal for states whose exchange preserves the posterior.
func (m *Model) PosteriorExchangeClasses() []int { return m.posteriorClasses }

// LikelihoodExchangeClasses is like PosteriorExchangeClasses, but ignores the priors.
func (m *Model) LikelihoodExchangeClasses() []int { return m.likelihoodClasses }

// Permute returns parameters with the states relabelled: new state k is old state source[k].
func (m *Model) Permute(parameters []float64, source []int) []float64 {
	return m.layout.Permute(parameters, source)
}

// Canonicalise relabels exchangeable states in ascending order of the ordered block, or else of their mean observation.
func (m *Model) Canonicalise(parameters []float64) []float64 {
	key, groups := make([]float64, m.spec.States), groupByClass(m.posteriorClasses)
	if b := m.ordering.Block; b != nil {
		if copy(key, b.Slice(parameters)); m.spec.Order != "" {
			groups = groupByClass(m.likelihoodClasses)
		}
	} else {
		for k, column := 0, &m.emission.columns[0]; k < len(key); k++ {
			key[k] = column.family.Mean(column.appendTheta(nil, parameters, k, 1))
		}
	}
	source := diagnostics.IdentityPermutation(len(key))
	for _, group := range groups {
		for i, k := range sortByKey(group, key) {
			source[group[i]] = k
		}
	}
	return m.Permute(parameters, source)
}

func sortByKey(states []int, key []float64) []int {
	return slices.SortedStableFunc(slices.Values(states), func(i, j int) int { return cmp.Compare(key[i], key[j]) })
}

// ChooseOrdering returns the model ordered by the block that separates its states at parameters.
// An earlier block is replaced only if its separation is small and well below the later one's. Where only
// several blocks together separate the states, no ordering is imposed. An explicit Spec.Order is kept.
func (m *Model) ChooseOrdering(parameters []float64) *Model {
	candidates := m.layout.Filter((*param.Block).IsFamilyParameter)
	if m.spec.Order != "" || m.ordering.Block == nil || len(candidates) == 1 {
		return m
	}
	const weakSeparation, clearSeparation, minRatio = 4, 6, 1.5 // standard errors, twice; a ratio
	in := m.NewInstance(parameters)
	in.ComputeStateStatistics()
	best, bestSeparation := m.ordering.Block, 0.0
	for _, b := range candidates {
		if bestSeparation < clearSeparation && isOrderable(b, m.ordering.Groups) {
			if separation := m.computeMinSeparation(b, []*param.Block{b}, in); separation > minRatio*bestSeparation {
				best, bestSeparation = b, separation
			}
		}
	}
	if bestSeparation < weakSeparation && m.computeMinSeparation(best, candidates, in) > max(clearSeparation, 2*bestSeparation) {
		return m.WithOrdering("")
	}
	return m.WithOrdering(best.Name)
}

// computeMinSeparation approximates the standard errors between the closest two neighbours along the block order,
// from the log-likelihood that each state loses when it takes its neighbour's entries of the blocks replaced.
func (m *Model) computeMinSeparation(order *param.Block, replaced []*param.Block, in *Instance) float64 {
	minimum := math.Inf(1)
	for _, group := range m.ordering.Groups {
		group = sortByKey(group, order.Slice(in.ParameterValues))
		computeLoss := func(shift int) []float64 {
			parameters, loss := slices.Clone(in.ParameterValues), make([]float64, m.spec.States)
			for i, k := range group {
				neighbour := group[min(max(i+shift, 0), len(group)-1)]
				for _, b := range replaced {
					for _, e := range b.SelectEntries(k) {
						b.Slice(parameters)[e] = b.Slice(in.ParameterValues)[e-k+neighbour]
					}
				}
			}
			for e, logDensity := range m.NewInstance(parameters).tables.Emission {
				loss[e/m.emission.rows.Count()] += numeric.MultiplyOrZero(in.counts.Emission[e], in.tables.Emission[e]-logDensity)
			}
			return loss
		}
		up, down := computeLoss(1), computeLoss(-1)
		for i := 1; i < len(group); i++ {
			minimum = min(minimum, math.Sqrt(numeric.PositiveOr(2/(1/up[group[i-1]]+1/down[group[i]]), 0)))
		}
	}
	return minimum
}

// WithOrdering returns the model whose default ordering is by the named block, or absent if
// that block is not orderable. It repeats a result of ChooseOrdering. An explicit Spec.Order is kept.
func (m *Model) WithOrdering(name string) *Model {
	if m.spec.Order != "" || name == m.Order() {
		return m
	}
	ordered, ordering := *m, param.Ordering{Groups: m.ordering.Groups}
	if found := m.layout.Filter(func(b *param.Block) bool { return b.Name == name && isOrderable(b, ordering.Groups) }); found != nil {
		ordering.Block = found[0]
	}
	ordered.applyOrdering(ordering)
	return &ordered
}
