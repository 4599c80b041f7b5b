package fit

import (
	"context"
	"errors"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/gof"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/model"
)

// greedySearch compares structures on the subsample of a space, all conditioned on its largest number of lags.
type greedySearch struct {
	*searchSpace
	ctx     context.Context
	options Options
	fitted  map[structure]*candidate
}

func (space *searchSpace) newGreedySearch(ctx context.Context, options Options) *greedySearch {
	return &greedySearch{space, ctx, options, map[structure]*candidate{}}
}

// fitAll fits, in parallel, the structures that are new, and returns all of them, best first.
// A structure gets starts of its own unless parent's optimum is likely to be near its own.
func (g *greedySearch) fitAll(structures []structure, parent *candidate) (candidates []*candidate) {
	for _, s := range structures {
		if !slices.ContainsFunc(candidates, func(c *candidate) bool { return c.structure == s.normalise() }) {
			candidates = append(candidates, &candidate{structure: s.normalise()})
		}
	}
	_ = parallel.For(g.ctx, g.options.Threads, len(candidates), func(i int) { // callers check ctx
		s, startCount := candidates[i].structure, 0
		if parent == nil || parent.model == nil || s.states != parent.states || (s.lags == 0) != (parent.lags == 0) || parent.sharedLags && !s.sharedLags {
			startCount = model.SegmentationCount * min(s.states-1, 1)
		}
		if candidates[i] = g.fitted[s]; candidates[i] == nil {
			candidates[i] = g.fitCandidate(g.ctx, s, g.subsample, g.maxLags, parent, startCount)
		}
	})
	for _, c := range candidates {
		g.fitted[c.structure] = c
	}
	slices.SortStableFunc(candidates, compareCandidates)
	return candidates
}

// descend moves to the best neighbour until none improves the score.
func (g *greedySearch) descend(current *candidate) *candidate {
	for g.ctx.Err() == nil {
		neighbours := g.fitAll(g.listNeighbours(current.structure), current)
		if len(neighbours) == 0 || compareCandidates(neighbours[0], current) >= 0 {
			break
		}
		current = neighbours[0]
	}
	return current
}

// searchOneState returns the best model without regimes.
func (g *greedySearch) searchOneState() *candidate {
	return g.searchSeasons(g.descend(g.fitAll([]structure{{states: 1}}, nil)[0]))
}

// searchSeasons adds the periods that the residuals of best show to the space, and descends from them.
func (g *greedySearch) searchSeasons(best *candidate) *candidate {
	for range maxSeasons {
		if !g.allowsTerms || best.model == nil || g.ctx.Err() != nil {
			break
		}
		// Lags can hide a smooth season, so the residuals of the model without them are searched too.
		withoutLags, previous := best.structure, best
		withoutLags.lags = 0
		for _, c := range g.fitAll([]structure{best.structure, withoutLags}, best) {
			if c.model == nil || best != previous {
				continue
			}
			if i, harmonic := g.addPeriod(gof.FindPeriod(c.model, c.ParameterValues)); i >= 0 && harmonic > c.harmonics[i] {
				seasonal := c.structure
				seasonal.harmonics[i] = harmonic
				best = slices.MinFunc([]*candidate{best, g.descend(g.fitAll([]structure{seasonal}, c)[0])}, compareCandidates)
			}
		}
		if best == previous {
			break
		}
	}
	return best
}

// searchStates returns the best model of stateCount states. Regimes resemble autocorrelation and skew, so it starts
// from the structures of oneState and previous, and from simpler ones. It skips the descent if all are worse than bicLimit,
// or are large and expensive.
func (g *greedySearch) searchStates(stateCount int, oneState, previous *candidate, bicLimit float64) *candidate {
	withoutLags := previous.structure
	withoutLags.lags = 0
	seeds := []structure{previous.structure, withoutLags, {}}
	if stateCount <= 3 || previous == oneState {
		seasonal := structure{harmonics: oneState.harmonics, weekday: oneState.weekday}
		seeds = append(seeds, oneState.structure, seasonal, structure{families: oneState.families})
		if seasonal.lags = min(1, g.maxLags); stateCount == 2 {
			seeds = append(seeds, seasonal)
		}
		if plain, trend := g.fitted[structure{states: 1}], g.fitted[structure{states: 1, trend: true}]; g.allowsForward && trend != nil && trend.bic < plain.bic {
			seeds = append(seeds, structure{harmonics: oneState.harmonics, weekday: oneState.weekday, forward: true})
		}
	}
	for i := range seeds {
		seeds[i].states = stateCount
	}
	candidates := g.fitAll(seeds, nil)
	best := candidates[0]
	if best.model != nil && best.bic > bicLimit || stateCount > 2 && g.isExpensive(best) {
		return best
	}
	if best = g.descend(best); stateCount == 2 && len(candidates) > 1 && candidates[1].bic < best.bic+2*decisiveMargin {
		best = slices.MinFunc([]*candidate{best, g.descend(candidates[1])}, compareCandidates)
	}
	if stateCount == 2 { // regimes can hide a season from the one-state model
		return g.searchSeasons(best)
	}
	return best
}

// searchAll returns the best candidate for each of states, which are ascending.
func (g *greedySearch) searchAll(states []int) (winners []*candidate) {
	advance := g.options.StartStage("model search", len(states))
	oneState := g.searchOneState()
	previous, bestBIC := oneState, oneState.bic
	for _, k := range states {
		if k > 1 {
			// A descent rarely gains more than this. The best model with regimes is always needed.
			limit := bestBIC + 1.5*decisiveMargin
			if k == 2 || oneState.model == nil {
				limit = 1e300
			}
			periodCount := len(g.periods)
			if previous = g.searchStates(k, oneState, previous, limit); len(g.periods) > periodCount && states[0] == 1 {
				oneState = g.descend(oneState)
				winners[0], bestBIC = oneState, min(bestBIC, oneState.bic)
			}
		}
		if winners = append(winners, previous); previous.rejection == nil {
			bestBIC = min(bestBIC, previous.bic)
		}
		advance(1)
	}
	// States that merely describe the distribution can pass for regimes by a small gain over their own mixture, but not over the best one.
	for _, winner := range winners {
		for _, c := range g.fitted {
			if winner.states > 1 && winner.rejection == nil && errors.Is(c.rejection, errIndependent) && c.mixtureBIC < min(winner.bic, oneState.bic-decisiveMargin) {
				winner.rejection = errMixture
			}
		}
	}
	// Regimes must beat the best one-state model, not the one that the margins for complexity leave.
	if states[0] == 1 && bestBIC < oneState.bic {
		for _, c := range g.fitAll(g.listNeighbours(oneState.structure), oneState) {
			if c.rejection == nil && c.bic < winners[0].bic {
				winners[0] = c
			}
		}
	}
	return winners
}
