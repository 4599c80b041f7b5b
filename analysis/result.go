package analysis

import (
	"errors"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/model"
)

// Given returns a Result whose only draw is values, for the analysis of fixed parameters.
// It fails if [model.Model.ValidateParameters] does, or if the likelihood is 0.
func Given(m *model.Model, values []float64, options fit.Options) (*fit.Result, error) {
	if m == nil {
		return nil, errors.New("the model is nil; pass one from model.New or Params.Load")
	}
	if err := m.ValidateParameters(values); err != nil {
		return nil, err
	}
	return newFixedResult(m, m.NewInstance(values).ParameterValues, options)
}

func newFixedResult(m *model.Model, values []float64, options fit.Options) (*fit.Result, error) {
	options, err := options.Resolve()
	if err != nil {
		return nil, err
	}
	x := &fit.Maximum{Model: m, Options: options, ParameterValues: values}
	if x.LogLikelihood, err = m.NewInstance(values).LogLikelihood(model.Kernel); err != nil {
		return nil, err
	}
	return &fit.Result{Maximum: x, ModeLocations: [][]float64{values}, Draws: [][][]float64{{values}}}, nil
}

// On returns a Result that applies the draws of r to other data, without updating them.
func On(r *fit.Result, data model.Data) (*fit.Result, error) {
	if err := checkResult(r); err != nil {
		return nil, err
	}
	m, err := r.Model.WithData(data)
	if err != nil {
		return nil, err
	}
	other, err := newFixedResult(m, r.PosteriorMode(), r.Options)
	if err != nil {
		return nil, err
	}
	other.Draws = r.Draws
	return other, nil
}

// checkResult returns an error unless r has a model and at least one draw.
func checkResult(r *fit.Result) error {
	if r == nil || r.Maximum == nil || r.Model == nil || len(r.Draws) == 0 || len(r.Draws[0]) == 0 || len(r.ModeLocations)+len(r.Modes) == 0 {
		return errors.New("the result is nil or has no draws; pass one that fit.Run or analysis.Given returned")
	}
	return nil
}

// checkPosterior returns an error unless the draws of r were sampled from the posterior given its data.
func checkPosterior(r *fit.Result) error {
	err := checkResult(r)
	if err == nil && len(r.Chains) == 0 {
		return errors.New("the result has no posterior sample for its data; pass one from fit.Run, not from analysis.Given or analysis.On")
	}
	return err
}
