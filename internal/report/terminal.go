package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/message"
)

const (
	// Width is the maximum line width, in terminal columns.
	Width = 80
	// labelWidth is the margin that holds the label of a [PrintLine].
	labelWidth = 7
	// minGap is the minimum number of spaces between the columns of a table.
	minGap = 2
	// missingValue is printed for NaN.
	missingValue = "-"
)

// Table is rows of cells, starting with the header. Rows may differ in length.
type Table struct {
	Rows [][]string
	// LeftAlignedCount is the number of left-aligned columns after the first. The rest are right-aligned.
	LeftAlignedCount int
}

// AddRow appends a row.
func (t *Table) AddRow(cells ...string) { t.Rows = append(t.Rows, cells) }

// addColumn appends cells[i] to row i.
func (t *Table) addColumn(cells ...string) {
	for i, cell := range cells {
		t.Rows[i] = append(t.Rows[i], cell)
	}
}

// tryInsertColumn inserts cells as column index, unless the table would then exceed Width. It reports whether it did.
func (t *Table) tryInsertColumn(index int, cells []string) bool {
	extended, totalWidth := Table{}, -minGap
	for i, row := range t.Rows {
		extended.AddRow(slices.Insert(slices.Clone(row), index, cells[i])...)
	}
	for _, width := range extended.escapeAndMeasureColumns() {
		totalWidth += minGap + width
	}
	if totalWidth <= Width {
		t.Rows = extended.Rows
	}
	return totalWidth <= Width
}

// escapeAndMeasureColumns escapes the control characters of each cell, and returns the width of each column.
func (t *Table) escapeAndMeasureColumns() (widths []int) {
	for _, row := range t.Rows {
		for j := range row {
			if row[j] = table.EscapeControls(row[j]); j == len(widths) {
				widths = append(widths, 0)
			}
			widths[j] = max(widths[j], lipgloss.Width(row[j]))
		}
	}
	return widths
}

// Print prints the table with control characters escaped. A table wider than Width
// is split into panels, each of which repeats the first column.
func (t *Table) Print(w io.Writer) {
	widths := t.escapeAndMeasureColumns()
	measureWidth := func(begin, end, gap int) int {
		total := widths[0]
		for _, width := range widths[begin:end] {
			total += gap + width
		}
		return total
	}
	gap := minGap
	if measureWidth(1, len(widths), 3) <= Width {
		gap = 3
	}
	for begin, end := 1, 1; ; begin = end {
		for end < len(widths) && (end == begin || measureWidth(begin, end+1, gap) <= Width) {
			end++
		}
		for _, row := range t.Rows {
			t.printRow(w, row, widths, begin, end, gap)
		}
		if end == len(widths) {
			return
		}
		fmt.Fprintln(w)
	}
}

// printRow prints column 0 and the columns [begin, end) of row.
func (t *Table) printRow(w io.Writer, row []string, widths []int, begin, end, gap int) {
	var cells []string
	for j, cell := range row[:min(end, len(row))] {
		if padding := strings.Repeat(" ", widths[j]-lipgloss.Width(cell)); j == 0 || j >= begin && j <= t.LeftAlignedCount {
			cells = append(cells, cell+padding)
		} else if j >= begin {
			cells = append(cells, padding+cell)
		}
	}
	fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, strings.Repeat(" ", gap)), " "))
}

// alignLimits joins lower[i] and upper[i] with separator, padding the upper limits to a common width.
func alignLimits(lower, upper []string, separator string) (intervals []string) {
	width := slices.Max(append(numeric.Map(upper, lipgloss.Width), 0))
	for i := range lower {
		intervals = append(intervals, fmt.Sprintf("%s%s%*s", lower[i], separator, width, upper[i]))
	}
	return intervals
}

// PrintParagraph prints formatted text, wrapped at Width and with control characters escaped.
func PrintParagraph(w io.Writer, format string, arguments ...any) {
	printWrapped(w, "", fmt.Sprintf(format, arguments...))
}

// PrintLine is [PrintParagraph] with a short label, such as "Saved", in the left margin.
func PrintLine(w io.Writer, label, format string, arguments ...any) {
	printWrapped(w, fmt.Sprintf("%-*s ", labelWidth-1, label), fmt.Sprintf(format, arguments...))
}

func printWrapped(w io.Writer, margin, text string) {
	fmt.Fprintln(w, strings.Join(wrapText(margin, text), "\n"))
}

// PrintStatus prints findings and the overall status, which includes passedChecks unless a finding is fatal.
func PrintStatus(w io.Writer, findings []schema.Finding, passedChecks string) {
	for _, f := range findings {
		printFinding(w, f)
	}
	printVerdict(w, findings, passedChecks)
}

func printFinding(w io.Writer, f schema.Finding) {
	label := "Check"
	if f.Kind.IsFatal() {
		label = "Failed"
	}
	PrintLine(w, label, "%s: %s", f.Kind, f.Message)
}

func printVerdict(w io.Writer, findings []schema.Finding, passedChecks string) {
	switch {
	case slices.ContainsFunc(findings, func(f schema.Finding) bool { return f.Kind.IsFatal() }):
		PrintLine(w, "Not OK", "These estimates failed their checks. Start with the first finding above.")
	case len(findings) > 0:
		PrintLine(w, "Mixed", "%s; but read the %s above", passedChecks, strings.TrimPrefix(FormatCount(len(findings), "finding"), "1 "))
	default:
		PrintLine(w, "OK", "%s", passedChecks)
	}
}

func printNotes(w io.Writer, notes []message.Text) {
	for _, note := range notes {
		PrintLine(w, "Note", "%s", schema.FormatText(note))
	}
}
