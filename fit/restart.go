package fit

import (
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

// minImprovement is the increase in log-likelihood below which a restart leaves the estimate unchanged.
const minImprovement = 1e-3

// Restart maximises the likelihood from each of starts, which are ordered as Model.Parameters. It returns
// a new Maximum if one of them leads to a higher optimum that is not collapsed, and otherwise x itself.
func (x *Maximum) Restart(ctx context.Context, starts ...[]float64) (*Maximum, error) {
	for _, start := range starts {
		if len(start) != len(x.Model.Parameters()) {
			return nil, fmt.Errorf("a start has %d values for %d parameters; pass one for each of Model.Parameters", len(start), len(x.Model.Parameters()))
		}
	}
	return x.restart(ctx, starts, (*model.Model).ChooseOrdering)
}

// restart is Restart, with the ordering of the new Maximum's model chosen by chooseOrdering.
func (x *Maximum) restart(ctx context.Context, starts [][]float64, chooseOrdering func(*model.Model, []float64) *model.Model) (*Maximum, error) {
	s := search{ctx: ctx, options: x.Options}
	optima := s.refineAll(x.Model, newCandidates(starts))
	if ctx.Err() != nil || len(optima) == 0 || optima[0].Collapsed || !x.Collapsed && optima[0].LogLikelihood < x.LogLikelihood+minImprovement {
		return x, ctx.Err()
	}
	optima = mergeDuplicates(append(optima, x.Optima...))
	improved, err := s.completeMaximum(chooseOrdering(x.Model, optima[0].ParameterValues), optima, x.StartCount+len(starts))
	if err != nil || improved.Collapsed {
		return x, err
	}
	staleNotes := x.describeSearch()
	for _, note := range slices.Backward(x.Notes) {
		if !slices.ContainsFunc(staleNotes, func(stale message.Text) bool { return stale.String() == note.String() }) {
			improved.Notes = slices.Insert(improved.Notes, 0, note)
		}
	}
	improved.Candidates = x.Candidates
	improved.SearchFindings = append(improved.SearchFindings, slices.DeleteFunc(slices.Clone(x.SearchFindings), func(f Finding) bool { return f.Kind == UnconfirmedMaximum })...)
	return improved, nil
}

// restartFromPosterior replaces the Maximum if a posterior mode or the best draw has a higher likelihood.
// The ordering is kept, since the draws were sampled under it. An interruption leaves the Maximum unchanged.
func (r *Result) restartFromPosterior(ctx context.Context) {
	points := slices.Clone(r.ModeLocations)
	for _, chain := range r.Chains {
		points = append(points, chain.Draws[floats.MaxIdx(numeric.Map(chain.Info, func(info Info) float64 { return info.LogLikelihood }))])
	}
	points = slices.DeleteFunc(points, func(point []float64) bool {
		logLikelihood, err := r.Model.NewInstance(point).LogLikelihood(model.Kernel)
		return err != nil || logLikelihood < r.LogLikelihood+minImprovement
	})
	if len(points) > 0 && !r.Collapsed {
		r.Maximum, _ = r.restart(ctx, points, func(m *model.Model, _ []float64) *model.Model { return m }) // x itself on error
	}
}
