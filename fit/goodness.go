package fit

import (
	"context"
	"fmt"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/gof"
	"github.com/hmmc-dev/hmmc/message"
)

const (
	maxReportedCauses = 2
	// minPriorConflict is the log-likelihood that the priors must cost for a poor fit to be attributed to them.
	minPriorConflict = 10
)

type (
	// Goodness holds the residual tests, which use the posterior mode, and the posterior predictive checks.
	Goodness = gof.Goodness
	// ColumnGoodness holds the checks of one observed column.
	ColumnGoodness = gof.ColumnGoodness
	// QQPoint is a residual with the normal quantile of its rank.
	QQPoint = gof.QQPoint
	// ResidualTest is one test of the residuals.
	ResidualTest = gof.ResidualTest
	// PredictiveCheck compares a statistic of the data with its posterior predictive distribution.
	PredictiveCheck = gof.PredictiveCheck
)

// checkFit sets Goodness, and adds a finding if a check fails.
func (r *Result) checkFit(ctx context.Context) (err error) {
	options := gof.Options{Seed: r.Options.Seed, Threads: r.Options.Threads}
	if r.Goodness, err = gof.Check(ctx, r.Model, r.PosteriorMode(), r.ThinDraws(gof.ReplicateCount), options); err != nil {
		return err
	}
	causes, description := describePoorFit(r.Goodness)
	if causes == nil {
		return nil
	}
	if !r.Collapsed && len(r.Modes) > 0 && r.LogLikelihood-r.Modes[0].LogLikelihood > minPriorConflict {
		atMLE, err := gof.Check(ctx, r.Model, r.ParameterValues, [][]float64{r.ParameterValues}, options)
		if err != nil {
			return err
		}
		if causes, _ := describePoorFit(atMLE); causes == nil {
			r.addFindings(NewFinding(PoorFit, "The posterior does not fit the data, though the MLE does. The priors are the likely cause; {Spec.Priors} sets them."))
			return nil
		}
	}
	var remedies message.Text
	if r.Candidates == nil { // a search has already tried every neighbour
		remedies = findRemedies(ctx, r.Maximum, causes)
	}
	r.addFindings(NewFinding(PoorFit, "%s%v", description, remedies))
	return ctx.Err()
}

// describePoorFit returns the causes of the column with the most failed checks, and their description.
func describePoorFit(g Goodness) (worst []gof.Cause, description string) {
	name, failedCount := "", 0
	for _, column := range g.Columns {
		causes := column.ListCauses()
		if failedCount += min(len(causes), 1); len(causes) > len(worst) {
			worst, name = causes, column.Name
		}
	}
	if description = fmt.Sprintf("The model does not fit %q", name); failedCount > 1 {
		description += fmt.Sprintf(", nor %d more of the columns", failedCount-1)
	}
	var kinds []gof.CauseKind
	for _, cause := range worst {
		if !slices.Contains(kinds, cause.Kind) && (len(kinds) < maxReportedCauses || cause.Kind == gof.Outlier) {
			kinds, description = append(kinds, cause.Kind), description+". "+cause.Description
		}
	}
	return worst, description + "."
}
