package page

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/report/plot"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/model"
)

// buildProvenance lists the settings that reproduce the fit.
func (b *builder) buildProvenance(context.Context) section {
	const maxPriorCount = 60
	s, spec := section{ID: "model", Title: "Model and run"}, b.Model.Spec()
	t := table{IsText: true}
	addRow := func(name string, values ...string) {
		if text := strings.Join(values, ", "); text != "" {
			t.addRow(name, text)
		}
	}
	addRow("Observed", numeric.Map(spec.Columns, func(c model.Observed) string { return fmt.Sprintf("%s (%s)", c.Name, c.Family) })...)
	addRow("States", formatThousands(b.stateCount))
	addRow("Ordered by", b.Model.Order())
	addRow("Initial distribution", string(spec.Initial))
	addRow("Transitions", string(spec.Transitions))
	if spec.Lags > 0 {
		addRow("Lags", fmt.Sprint(spec.Lags))
	}
	addRow("Excluded values", numeric.Map(spec.Exclude, func(value float64) string { return fmt.Sprint(value) })...)
	addRow("Emissions depend on", spec.EmissionOn...)
	addRow("Transitions depend on", spec.TransitionOn...)
	addRow("Exposure", spec.Exposure)
	addRow("Trials", spec.Trials)
	addRow("Known states", spec.KnownState)
	addRow("Fixed", spec.Fix...)
	addRow("Shared", spec.Share...)
	if !b.Collapsed {
		addRow("At the MLE", "log-likelihood "+report.FormatFixed(b.LogLikelihood, 2), "AIC "+report.FormatFixed(b.AIC(), 2), "BIC "+report.FormatFixed(b.BIC(), 2))
	}
	addRow("Sampler", strings.ToUpper(string(b.Options.Sampler)), formatCount(len(b.Draws), "chain"), formatCount(b.Warmup, "warm-up step"), formatCount(len(b.Draws[0]), "draw")+" each")
	addRow("Seed", fmt.Sprint(b.Options.Seed))
	addRow("hmmc version", b.options.Version)
	s.addTable(t)

	priorRows := b.listPriors()
	s.addTable(table{Title: "Priors", IsText: true, Rows: priorRows[:min(len(priorRows), maxPriorCount)]})
	s.addTruncationNote(maxPriorCount, len(priorRows), "priors", "")
	notes := removeDuplicates(slices.Concat(b.options.Notes, b.Model.Notes()))
	if len(b.Candidates) == 0 { // otherwise buildCandidates has them
		notes = append(notes, schema.FormatTexts(b.Notes)...)
	}
	for _, note := range notes[:min(len(notes), maxNoteCount)] {
		s.addParagraph("%s", plot.Truncate(note, 1000))
	}
	if b.options.Command != "" {
		s.Parts = append(s.Parts, part{Code: plot.Truncate(b.options.Command, 20_000)})
	}
	return s
}

// listPriors returns one row for a block whose free parameters have the same prior, and otherwise one row for each.
func (b *builder) listPriors() (rows [][]string) {
	free := slices.DeleteFunc(slices.Clone(b.Model.Parameters()), func(p model.Parameter) bool { return p.Prior == "" })
	for len(free) > 0 {
		n, hasCommonPrior := 1, true
		for ; n < len(free) && free[n].Block == free[0].Block; n++ {
			hasCommonPrior = hasCommonPrior && free[n].Prior == free[0].Prior
		}
		if hasCommonPrior {
			rows = append(rows, []string{free[0].Block, free[0].Prior})
		} else {
			for _, p := range free[:n] {
				rows = append(rows, []string{p.Name, p.Prior})
			}
		}
		free = free[n:]
	}
	return rows
}
