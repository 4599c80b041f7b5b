package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/schema"
)

// maxValueWidth is the width of a group's latest value.
const maxValueWidth = 12

// addValueColumn inserts each group's latest value after its time, unless no group has one.
// If the table is then too wide, it merges the columns of the state and its probability.
func addValueColumn(t *Table, groups []schema.Group) {
	if !slices.ContainsFunc(groups, func(g schema.Group) bool { return g.LastValue != "" }) {
		return
	}
	cells := append([]string{"latest"}, numeric.Map(groups, func(g schema.Group) string { return truncateText(g.LastValue, maxValueWidth) })...)
	if t.LeftAlignedCount++; t.tryInsertColumn(2, cells) {
		return
	}
	for i, row := range t.Rows {
		row[2], row[3] = cells[i], strings.TrimSpace(strings.Replace(row[2], " of ", "/", 1)+" "+row[3])
	}
	t.Rows[0][3] = "state, p"
}

// addModelColumn adds each group's family, lags and terms to t, truncated to the remaining width, unless all groups have the same.
func addModelColumn(t *Table, groups []schema.Group) {
	cells, distinct := []string{"model"}, map[string]bool{}
	for _, g := range groups {
		var parts []string
		if g.Structure != nil {
			if parts = append(parts, g.Family); g.Lags > 0 {
				parts = append(parts, FormatCount(g.Lags, "lag"))
			}
			parts = append(parts, g.EmissionOn...)
			distinct[strings.Join(parts, ", ")] = true
		}
		cells = append(cells, strings.Join(parts, ", "))
	}
	for maxWidth := Width / 2; len(distinct) > 1 && maxWidth >= len("poisson..."); maxWidth-- {
		if t.tryInsertColumn(len(t.Rows[0]), numeric.Map(cells, func(cell string) string { return truncateText(cell, maxWidth) })) {
			return
		}
	}
}

// PrintGroups prints a row for each group, and the overall status.
func PrintGroups(w io.Writer, groups []schema.Group) {
	t := Table{Rows: [][]string{{"group", "last time", "state", "probability", "checks"}}, LeftAlignedCount: 5}
	var failedCount, warningCount, pendingCount, errorCount int
	for _, g := range groups {
		row, kinds := []string{g.Name, g.LastTime, "", "", "OK"}, g.ListKinds()
		if len(g.Filtered) > 0 {
			maxProbability := slices.Max(g.Filtered)
			row[2], row[3] = fmt.Sprintf("%d of %d", slices.Index(g.Filtered, maxProbability)+1, g.States), FormatFixed(float64(maxProbability), 2)
		}
		if len(kinds) > 0 {
			row[4] = kinds[0] + strings.TrimSuffix(fmt.Sprintf(" +%d", len(kinds)-1), " +0")
		}
		switch {
		case g.Pending:
			pendingCount++
		case g.Error != "":
			errorCount++
		case !g.OK:
			failedCount, row[4] = failedCount+1, "failed: "+row[4]
		case len(kinds) > 0:
			warningCount++
		}
		t.AddRow(row...)
	}
	addValueColumn(&t, groups)
	addModelColumn(&t, groups)
	t.Print(w)
	fmt.Fprintln(w)
	for _, g := range groups {
		if g.Error != "" {
			PrintLine(w, "Error", "%s: %s", g.Name, g.Error)
		}
	}
	label, parts := "OK", []string{fmt.Sprintf("%d clean", len(groups)-failedCount-warningCount-pendingCount-errorCount)}
	for _, outcome := range []struct {
		count       int
		label, text string
	}{
		{warningCount, "Mixed", "sampled well but with findings"}, {failedCount, "Not OK", "failed the checks"},
		{errorCount, "Not OK", "could not be fitted"}, {pendingCount, "Not OK", "not yet fitted (run the other shards, or fit with --resume)"},
	} {
		if outcome.count > 0 {
			label, parts = outcome.label, append(parts, fmt.Sprintf("%d %s", outcome.count, outcome.text))
		}
	}
	PrintLine(w, label, "%s: %s", FormatCount(len(groups), "group"), strings.Join(parts, ", "))
}
