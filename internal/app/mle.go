package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/model"
)

// maxTraceValues limits the number of parameter values that --trace records.
const maxTraceValues = 5_000_000

// MLERequest holds the options of EstimateMLE.
type MLERequest struct {
	InitPath       string
	IterationCount *int
	Trace          bool
	Intervals      analysis.IntervalOptions
}

// EstimateMLE computes the maximum-likelihood estimate on the data in path, and its intervals.
func (s *Session) EstimateMLE(ctx context.Context, path string, r MLERequest) (_ *Response, err error) {
	var maximum *fit.Maximum
	var d report.Estimation
	switch {
	case r.IterationCount != nil && r.Intervals.Bootstrap > 0:
		err = errors.New("--bootstrap needs a maximum, and --iterations may stop short of one; leave one of them out")
	case r.InitPath != "":
		maximum, err = s.maximiseFromParams(ctx, path, r, &d)
	case r.IterationCount != nil || r.Trace:
		err = errors.New("--iterations and --trace follow Baum-Welch from one start; give that with --init PARAMS")
	default:
		_, maximum, err = s.maximiseLikelihood(ctx, path, "")
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	if r.InitPath == "" {
		maximum, d.Intervals, err = analysis.MaximiseByProfiles(ctx, maximum, r.Intervals)
	} else if r.IterationCount == nil {
		d.Intervals, err = analysis.Intervals(ctx, maximum, r.Intervals)
	}
	if err != nil {
		return nil, err
	}
	d.Document, d.Converged = schema.NewMaximumDocument(maximum), maximum.Converged && !maximum.Collapsed
	findings := slices.Clone(maximum.SearchFindings)
	switch {
	case maximum.Collapsed:
		findings = append(findings, fit.NewFinding(fit.NotConverged, "A state collapsed onto tied values, where the likelihood has no bound, so there is no estimate."))
	case !maximum.Converged && r.IterationCount == nil:
		findings = append(findings, fit.NewFinding(fit.NotConverged, "The search reached its iteration limit before it converged. Try fewer states."))
	}
	if d.SetFindings(findings); d.Intervals != nil {
		d.SetIntervals(d.Intervals)
	}
	if r.InitPath == "" || d.Refits != nil {
		d.Sampler = &schema.Sampler{Seed: maximum.Options.Seed, Kernel: hmm.DetectInstructionSet(d.States)}
	}
	return newResponse(d, d.OK, func(w io.Writer) { report.PrintMLE(w, maximum, d) }), nil
}

// loadInitialParams applies the file of --init, with the session's model options, to the data in path.
func (s *Session) loadInitialParams(ctx context.Context, initPath, path string) (*model.Model, []float64, error) {
	params, err := readParams(initPath)
	switch spec := params.Spec; {
	case err != nil:
		return nil, nil, err
	case s.Spec.States != 0 && s.Spec.States != spec.States:
		return nil, nil, fmt.Errorf("%s has %d states, not %d", initPath, spec.States, s.Spec.States)
	case s.Spec.Family != "" && s.Spec.Columns == nil && !strings.EqualFold(s.Spec.Family, spec.Columns[0].Family):
		return nil, nil, fmt.Errorf("%s is for the family %s, not %s", initPath, spec.Columns[0].Family, s.Spec.Family)
	}
	merged := schema.Settings{Spec: params.Spec}
	merged.Override(s.Settings)
	merged.Spec.Family, merged.Spec.Columns = "", params.Spec.Columns // applyParams handles --column
	params.Spec = merged.Spec
	m, values, err := s.applyParams(ctx, params, initPath, path)
	if err == nil {
		_, err = m.NewInstance(values).LogLikelihood(model.Kernel)
	}
	return m, values, err
}

// maximiseWithStart runs the search for the MLE, and restarts it from the file of --init. That file
// supplies the states and families that spec leaves open, and may lack parameters of the model.
func (s *Session) maximiseWithStart(ctx context.Context, data model.Data, spec model.Spec, initPath string) (*fit.Maximum, error) {
	params, err := readParams(initPath)
	if err != nil {
		return nil, err
	}
	if spec.States = cmp.Or(spec.States, params.Spec.States); spec.States != params.Spec.States {
		return nil, fmt.Errorf("%s has %d states, not %d", initPath, params.Spec.States, spec.States)
	}
	resolved, err := spec.Resolve(data)
	if err != nil {
		return nil, err
	}
	if len(resolved.Columns) != len(params.Spec.Columns) {
		return nil, fmt.Errorf("%s has %d observed columns, not %d", initPath, len(params.Spec.Columns), len(resolved.Columns))
	}
	if len(resolved.Columns) == 1 {
		params.Spec.Columns[0].Name = resolved.Columns[0].Name
	}
	if spec.Family == "" && !slices.ContainsFunc(spec.Columns, func(c model.Observed) bool { return c.Family != "" }) {
		spec.Columns = params.Spec.Columns
	}
	source, values, err := params.Load(data)
	if err != nil {
		return nil, prefixError(initPath, err)
	}
	m, err := model.New(data, spec)
	if err != nil {
		return nil, err
	}
	for _, p := range source.Parameters() {
		if !slices.ContainsFunc(m.Parameters(), func(other model.Parameter) bool { return other.Name == p.Name }) {
			return nil, fmt.Errorf("%s has %s, which is not a parameter of this model", initPath, p.Name)
		}
	}
	maximum, err := fit.Maximise(ctx, data, spec, s.Options)
	if err != nil {
		return nil, err
	}
	return maximum.Restart(ctx, maximum.Model.EmbedParameters(source, values))
}

// maximiseFromParams starts at the file of --init and keeps its state labels. It sets d.Trace and d.Iterations.
func (s *Session) maximiseFromParams(ctx context.Context, path string, r MLERequest, d *report.Estimation) (*fit.Maximum, error) {
	m, values, err := s.loadInitialParams(ctx, r.InitPath, path)
	if err != nil {
		return nil, err
	}
	// By default, quasi-Newton iterations follow Baum-Welch.
	maximiser, criteria := m.NewMaximiser(values), hmm.StoppingCriteria{MaxIterations: 200, Tolerance: 1e-6}
	if r.IterationCount != nil {
		criteria = hmm.StoppingCriteria{MaxIterations: *r.IterationCount}
	}
	if r.Trace && criteria.MaxIterations*len(values) > maxTraceValues {
		return nil, fmt.Errorf("--trace shows at most %d steps of this model", maxTraceValues/len(values))
	}
	advance := s.Options.StartStage("Baum-Welch", criteria.MaxIterations+1)
	criteria.Trace = func(step int, logLikelihood float64) {
		if advance(1); r.Trace {
			d.Trace = append(d.Trace, report.Step{Step: step, LogLikelihood: schema.Number(logLikelihood), Values: schema.Numbers(m.NewInstance(maximiser.ParameterValues).ParameterValues)})
		}
	}
	emResult := maximiser.RunEM(ctx, criteria)
	if r.IterationCount == nil {
		optimum := fit.Refit(ctx, m, maximiser.ParameterValues)
		maximum, err := fit.NewMaximum(m.ChooseOrdering(optimum.ParameterValues), optimum.ParameterValues, s.Options)
		if err == nil {
			maximum.ReachedCount, maximum.StartCount, maximum.Converged, maximum.Collapsed = 1, 1, optimum.Converged, optimum.Collapsed
		}
		return maximum, err
	}
	d.Iterations = &emResult.IterationCount
	maximum := &fit.Maximum{Model: m, Boundary: make([]bool, len(values))}
	maximum.ParameterValues, maximum.LogLikelihood, maximum.Collapsed = m.NewInstance(maximiser.ParameterValues).ParameterValues, emResult.LogLikelihood, maximiser.IsCollapsed()
	for i, p := range m.Parameters() {
		maximum.Boundary[i] = p.IsOnBoundary(maximum.ParameterValues[i])
	}
	maximum.Options, err = s.Options.Resolve()
	return maximum, err
}
