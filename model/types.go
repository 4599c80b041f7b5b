package model

import (
	"golang.org/x/exp/constraints"

	"github.com/hmmc-dev/hmmc/internal/dataset"
	"github.com/hmmc-dev/hmmc/internal/design"
	"github.com/hmmc-dev/hmmc/internal/family"
	"github.com/hmmc-dev/hmmc/internal/param"
	"github.com/hmmc-dev/hmmc/internal/timeaxis"
)

type (
	// Data is concatenated sequences: Columns of equal length, the Ends of the sequences,
	// and optionally their names (Sequences) and a TimeAxis.
	Data = dataset.Data
	// Column is a Name and one of Values per step, NaN where missing. With Levels it is categorical.
	Column = dataset.Column
	// Censoring is the relation of a cell to its value in a Column.
	Censoring = dataset.Censoring
	// Window is the steps [Begin, End) of one sequence.
	Window = dataset.Window
	// TimeAxis is the Times of the steps, with their Unit and their regular Step.
	TimeAxis = timeaxis.Axis
	// CovariateEncoding is the levels, centres and time origin under which a fit encoded its covariates.
	CovariateEncoding = design.Encoding

	// Family is a kind of emission distribution. The example of package fit implements one.
	Family = family.Family
	// Density is a Family applied to a Sample.
	Density = family.Density
	// Sample is the distinct observations Y of one column, with the Frequency of each.
	Sample = family.Sample
	// Kind is the type of a Family's values.
	Kind = family.Kind
	// FamilyParameter is the Name, Support and default Prior of one parameter of a Family.
	FamilyParameter = param.Definition
	// Support is the range of a parameter.
	Support = param.Support
	// Parameter describes one scalar of a model: its Name, State, Component, Prior and constraints.
	Parameter = param.Parameter
	// Component is the factor of the joint density that a Parameter belongs to.
	Component = param.Component
)

// The kinds of value.
const (
	Measurements = family.Measurements
	Angles       = family.Angles    // radians
	Counts       = family.Counts    // an exposure multiplies the first parameter
	Successes    = family.Successes // out of a number of trials
	Symbols      = family.Symbols   // the indices of categorical levels
)

// The supports. Covariates act on the first three, through the identity, log and logit links.
const (
	Real        = param.Real
	Positive    = param.Positive
	Probability = param.Probability
	Circle      = param.Circle
	Simplex     = param.Simplex
)

// The kinds of censoring.
const (
	Exact   = dataset.Exact
	Below   = dataset.Below
	AtMost  = dataset.AtMost
	Above   = dataset.Above
	AtLeast = dataset.AtLeast
)

// The components.
const (
	InitialComponent    = param.InitialComponent
	TransitionComponent = param.TransitionComponent
	EmissionComponent   = param.EmissionComponent
)

// Series returns Data with one column, named "y", from one or more sequences.
func Series[N constraints.Integer | constraints.Float](sequences ...[]N) Data {
	data := Data{Columns: []Column{{Name: "y"}}}
	for _, sequence := range sequences {
		for _, y := range sequence {
			data.Columns[0].Values = append(data.Columns[0].Values, float64(y))
		}
		data.Ends = append(data.Ends, len(data.Columns[0].Values))
	}
	return data
}
