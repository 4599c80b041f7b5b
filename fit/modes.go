package fit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/lbfgs"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/model"
	"github.com/hmmc-dev/hmmc/sampler"
)

const (
	minSampledWeight  = 0.001 // of a mode, by Laplace's approximation
	minReportedWeight = 0.01  // of a mode, as a proportion of the draws
	// minModeDistance is the Mahalanobis distance within which two modes are merged into one cluster.
	minModeDistance = 4
	maxModeCount    = 8
)

// Mode is a local maximum of the posterior density, with the draws nearest to it.
type Mode struct {
	// Weight is its proportion of the draws.
	Weight float64
	// Location holds the parameters at the maximum, and LogLikelihood the log-likelihood there.
	Location      []float64
	LogLikelihood float64
	// Medians holds each parameter's median over the mode's draws, if there are several modes.
	Medians []float64
}

// Initialisation specifies where sampling starts. Its source can be the MLE, an earlier run or any other estimate.
type Initialisation struct {
	// Points are parameter vectors, ordered as Model.Parameters, from each of which a posterior mode is searched for.
	Points [][]float64
}

// NewInitialisation returns the optima of the likelihood that may have posterior weight, and the relabellings that the priors distinguish.
func (x *Maximum) NewInitialisation() Initialisation {
	points := listSwaps(x.Model, x.ParameterValues)
	for _, o := range x.Optima {
		// A spike on tied values is an artefact of rounding, and only some seeds would find it.
		if (x.LogLikelihood-o.LogLikelihood < 40 || len(x.Model.Spec().Priors) > 0) && (!o.Collapsed || x.Collapsed) {
			points = append(points, o.ParameterValues)
		}
	}
	if len(x.Optima) == 0 {
		points = append(points, x.ParameterValues)
	}
	return Initialisation{points}
}

// PosteriorMode returns the parameters at the mode with the highest weight, labelled as Draws are.
func (r *Result) PosteriorMode() []float64 {
	if len(r.Modes) > 0 {
		return r.Modes[0].Location
	}
	return r.ModeLocations[0]
}

// findModes maximises the posterior from each of origins, and returns the modes of non-negligible weight, highest first.
func findModes(ctx context.Context, m *model.Model, origins [][]float64, options Options) ([]sampler.Mode, error) {
	if len(origins) == 0 || slices.ContainsFunc(origins, func(point []float64) bool { return len(point) != len(m.Parameters()) }) {
		return nil, fmt.Errorf("the initialisation needs one or more points, each with %d parameters", len(m.Parameters()))
	}
	type localMaximum struct {
		x       []float64
		density float64
	}
	maxima := make([]localMaximum, len(origins))
	advance := options.StartStage("modes", len(origins))
	err := parallel.For(ctx, options.Threads, len(origins), func(i int) {
		e := m.NewPosterior(options.Engine)
		point := e.Unconstrain(origins[i], 1/float64(m.Data().StepCount()+10))
		density, _ := lbfgs.Maximise(ctx, e.LogDensity, point, lbfgs.Settings{MaxIterations: 500 + 2*e.Dim(), Tolerance: 1e-5})
		maxima[i] = localMaximum{e.Unconstrain(m.Canonicalise(e.Constrain(point)), 1e-300), density}
		advance(1)
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(maxima, func(a, b localMaximum) int { return cmp.Compare(b.density, a.density) })
	e := m.NewPosterior(options.Engine)
	var modes []sampler.Mode
	for _, p := range maxima {
		sampler.UnwrapAngles(p.x, maxima[0].x, e.PeriodicCoordinates())
		if len(modes) == maxModeCount || !(maxima[0].density-p.density < 30) ||
			slices.ContainsFunc(modes, func(mode sampler.Mode) bool { return mode.MahalanobisDistance(p.x) < 1 }) {
			continue
		}
		if mode, err := sampler.FitLaplace(ctx, e, p.x); err == nil {
			modes = append(modes, mode)
		}
	}
	if len(modes) == 0 {
		return nil, cmp.Or(ctx.Err(), errors.New("the posterior has no mode that can be sampled; check the priors against the scale of the data"))
	}
	slices.SortStableFunc(modes, func(a, b sampler.Mode) int { return cmp.Compare(b.LogWeight, a.LogWeight) })
	minLogWeight := modes[0].LogWeight + math.Log(minSampledWeight)
	return slices.DeleteFunc(modes, func(mode sampler.Mode) bool { return mode.LogWeight < minLogWeight }), ctx.Err()
}

// approximateModes returns the Laplace approximation at each of centres, permuted by from unless that is nil.
func approximateModes(ctx context.Context, m *model.Model, engine model.Engine, centres [][]float64, from []int) (modes []sampler.Mode, err error) {
	e := m.NewPosterior(engine)
	for _, centre := range centres {
		if from != nil {
			centre = m.Permute(centre, from)
		}
		mode, err := sampler.FitLaplace(ctx, e, e.Unconstrain(centre, 1e-300))
		if err != nil {
			return nil, err
		}
		modes = append(modes, mode)
	}
	return modes, nil
}

// estimateModeWeights sets Modes from the proportion of draws nearest to each cluster of modes.
func (r *Result) estimateModeWeights(ctx context.Context) (err error) {
	m := r.Model
	if r.laplace == nil && len(r.ModeLocations) > 1 {
		if r.laplace, err = approximateModes(ctx, m, model.Kernel, r.ModeLocations, nil); err != nil {
			return err
		}
	}
	cluster := make([]int, len(r.ModeLocations))
	for i, a := range r.laplace {
		cluster[i] = i // the last candidate, at distance 0
		cluster[i] = cluster[slices.IndexFunc(r.laplace, func(b sampler.Mode) bool {
			return min(a.MahalanobisDistance(b.Mean()), b.MahalanobisDistance(a.Mean())) < minModeDistance
		})]
	}
	members, all := make([][][]float64, len(r.ModeLocations)), slices.Concat(r.Draws...)
	if members[0] = all; slices.Max(cluster) > 0 {
		members[0] = nil
		e := m.NewPosterior(model.Tape)
		angles := e.PeriodicCoordinates()
		for _, draw := range all {
			i := cluster[sampler.FindNearestMode(r.laplace, e.Unconstrain(draw, 1e-300), angles...)]
			members[i] = append(members[i], draw)
		}
	}
	r.Modes = nil
	for i, draws := range members {
		mode := Mode{Weight: float64(len(draws)) / float64(len(all)), Location: r.ModeLocations[i]}
		if mode.Weight < minReportedWeight {
			continue
		}
		if mode.LogLikelihood, err = m.NewInstance(mode.Location).LogLikelihood(model.Kernel); err != nil {
			return err
		}
		if len(draws) < len(all) {
			mode.Medians = computeMedians(draws)
		}
		r.Modes = append(r.Modes, mode)
	}
	slices.SortStableFunc(r.Modes, func(a, b Mode) int { return cmp.Compare(b.Weight, a.Weight) })
	return nil
}

// computeMedians returns the upper median of each column of rows.
func computeMedians(rows [][]float64) []float64 {
	result := make([]float64, len(rows[0]))
	for i := range result {
		result[i] = slices.Sorted(slices.Values(selectColumn(rows, i)))[len(rows)/2]
	}
	return result
}
