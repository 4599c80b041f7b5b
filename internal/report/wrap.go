package report

import (
	"regexp"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/hmmc-dev/hmmc/internal/table"
)

const (
	// flagPattern matches a flag with its argument, which may be quoted and followed by punctuation.
	flagPattern = `--[a-z][a-z-]* (?:'[^']*'|[^ '])+`
	// continuation ends a line that a shell joins to the next.
	continuation = ` \`
	ellipsis     = "..."
)

var (
	flagWithArgument = regexp.MustCompile(flagPattern)
	// wrapUnit matches a list of flags, or a word.
	wrapUnit = regexp.MustCompile(`\(?` + flagPattern + `(?: ` + flagPattern + `)*|[^ ]+`)
)

// wrapText returns text as lines of at most Width columns, the first of which starts with margin. A list of flags stays on
// one line or, if it exceeds a line, is joined by shell continuations. A word or flag that exceeds a line is not split.
func wrapText(margin, text string) (lines []string) {
	line, indent, isEmpty := margin, strings.Repeat(" ", len(margin)), true
	appendUnit := func(unit, lineEnding string, maxWidth int) {
		if !isEmpty && lipgloss.Width(line)+1+lipgloss.Width(unit) > maxWidth {
			lines, line = append(lines, line+lineEnding), indent
		} else if !isEmpty {
			line += " "
		}
		line, isEmpty = line+unit, false
	}
	for _, unit := range wrapUnit.FindAllString(table.EscapeControls(text), -1) {
		flags := flagWithArgument.FindAllStringIndex(unit, -1)
		if len(flags) < 2 || len(margin)+lipgloss.Width(unit) <= Width {
			appendUnit(unit, "", Width)
			continue
		}
		appendUnit(unit[:flags[0][1]], "", Width-len(continuation))
		for _, span := range flags[1:] {
			appendUnit(unit[span[0]:span[1]], continuation, Width-len(continuation))
		}
	}
	return append(lines, line)
}

// CountLines returns the number of lines that [PrintParagraph] prints for text.
func CountLines(text string) int { return len(wrapText("", text)) }

// truncateText returns text, ending in an ellipsis if it had to be cut to maxWidth columns.
func truncateText(text string, maxWidth int) string {
	if lipgloss.Width(text) <= maxWidth {
		return text
	}
	return lipgloss.NewStyle().MaxWidth(max(maxWidth-len(ellipsis), 1)).Render(text) + ellipsis
}

// TruncateMiddle returns text, with an ellipsis in place of its middle if it exceeds maxLength characters. Names often differ only at their ends.
func TruncateMiddle(text string, maxLength int) string {
	runes, keptCount := []rune(text), maxLength-len(ellipsis)
	if len(runes) <= maxLength {
		return text
	}
	return string(runes[:keptCount-keptCount/2]) + ellipsis + string(runes[len(runes)-keptCount/2:])
}
