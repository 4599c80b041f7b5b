package page

import (
	"context"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/report/plot"
	"github.com/hmmc-dev/hmmc/internal/schema"
)

// buildCandidates gives the reasons for the choice of a model search, and the best model for each number of states.
func (b *builder) buildCandidates(context.Context) section {
	s := section{ID: "choice", Title: "Why this model"}
	if len(b.Candidates) == 0 {
		return s
	}
	for _, note := range schema.FormatTexts(b.Notes[:min(len(b.Notes), maxNoteCount)]) {
		if flags, isChoice := strings.CutPrefix(note, "Chose --"); isChoice {
			s.Parts = append(s.Parts, part{Code: plot.Truncate("--"+flags, 20_000)})
		} else {
			s.addParagraph("%s", plot.Truncate(note, 1000))
		}
	}
	t := table{
		Title: "The best model for each number of states", IsText: true,
		Note: "A lower BIC is better, and a difference under 10 decides little. All the models are scored on the same observations.",
	}
	for _, c := range b.Candidates {
		remark := ""
		if c.Spec.States == b.stateCount {
			remark = " (chosen)"
		} else if c.Rejection != "" {
			remark = " (ruled out: " + c.Rejection + ")"
		}
		t.addRow(formatCount(c.Spec.States, "state")+", BIC "+report.FormatFixed(c.BIC, 1), plot.Truncate(schema.NewStructure(c.Spec).Flags, 160)+remark)
	}
	s.addTable(t)
	return s
}
