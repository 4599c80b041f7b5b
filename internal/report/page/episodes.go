package page

import (
	"context"
	"fmt"
	"slices"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/report/plot"
)

// An episode table has at most maxEpisodeRows rows, and is collapsed if it has over maxExpandedEpisodes.
const maxEpisodeRows, maxExpandedEpisodes = 50, 12

// buildEpisodes lists the last episodes of each state.
func (b *builder) buildEpisodes(context.Context) section {
	s := section{ID: "episodes", Title: "When each state began and ended"}
	if b.stateCount == 1 || b.Has(fit.SurplusState) {
		return s
	}
	tables, counts := make([]table, b.stateCount), make([]int, b.stateCount)
	for _, e := range slices.Backward(b.decoding.ListEpisodes()) {
		if counts[e.State]++; counts[e.State] > maxEpisodeRows {
			continue
		}
		row := []string{b.formatTime(e.Begin), b.formatTime(e.End - 1), formatThousands(e.End - e.Begin), report.FormatProbability(e.Probability)}
		if e.End == b.data.Ends[e.Sequence] {
			row[1] = "ongoing"
		}
		if len(b.data.Ends) > 1 {
			row = slices.Insert(row, 0, plot.Truncate(b.data.SequenceName(e.Sequence), 40))
		}
		tables[e.State].addRow(row...)
	}
	s.addParagraph("An episode is a run of one state in the most probable path, with that state's mean probability over it. The last come first.")
	for k, t := range tables {
		t.Title, t.Header = fmt.Sprintf("State %d: %s", k+1, formatCount(counts[k], "episode")), []string{"start", "end", "steps", "probability"}
		if t.IsCollapsed = counts[k] > maxExpandedEpisodes || k < b.stateCount-1; len(b.data.Ends) > 1 {
			t.Header = slices.Insert(t.Header, 0, "sequence")
		}
		if counts[k] > maxEpisodeRows {
			t.Note = fmt.Sprintf("These are the last %d. hmmc decode --episodes lists them all.", maxEpisodeRows)
		}
		s.addTable(t)
	}
	return s
}
