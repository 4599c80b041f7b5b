package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// Height is the maximum number of lines of a summary, including those on standard error.
const Height = 40

// priority orders the blocks of a screen. Those with a lower priority are shortened first.
type priority int

const (
	optionalPriority priority = iota // the block is removed whole
	detailPriority
	findingPriority
	resultPriority
	requiredPriority // the block is never shortened
)

// block is consecutive lines of a screen.
type block struct {
	lines    []string
	priority priority
	// visibleCount is the number of lines that are printed.
	visibleCount int
}

// screen is output that is shortened to a number of lines.
type screen struct{ blocks []*block }

// addBlock appends the lines that printLines writes, if there are any.
func (s *screen) addBlock(p priority, printLines func(io.Writer)) {
	var text strings.Builder
	if printLines(&text); text.Len() > 0 {
		lines := strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
		s.blocks = append(s.blocks, &block{lines, p, len(lines)})
	}
}

// addLine appends the output of [PrintLine].
func (s *screen) addLine(p priority, label, format string, arguments ...any) {
	s.addBlock(p, func(w io.Writer) { PrintLine(w, label, format, arguments...) })
}

func (s *screen) addBlankLine() {
	s.blocks = append(s.blocks, &block{[]string{""}, requiredPriority, 1})
}

// shorten reduces the screen to maxLineCount lines, as far as its required blocks allow, and reports whether it hid any line.
func (s *screen) shorten(maxLineCount int) (isShortened bool) {
	excess := -maxLineCount
	for _, b := range s.blocks {
		excess += b.visibleCount
	}
	isShortened = excess > 0
	for _, stage := range []struct {
		priority priority
		minCount int
	}{{optionalPriority, 0}, {detailPriority, 2}, {findingPriority, 3}, {detailPriority, 0}, {resultPriority, 7}, {findingPriority, 1}, {resultPriority, 2}, {findingPriority, 0}} {
		for excess > 0 {
			var longest *block // the last of equals
			for _, b := range slices.Backward(s.blocks) {
				if b.priority == stage.priority && b.visibleCount > stage.minCount && (longest == nil || b.visibleCount > longest.visibleCount) {
					longest = b
				}
			}
			if longest == nil {
				break
			}
			removedCount := 1
			if stage.priority == optionalPriority {
				removedCount = longest.visibleCount
			}
			longest.visibleCount, excess = longest.visibleCount-removedCount, excess-removedCount
		}
	}
	return isShortened
}

// printBlocks prints the visible lines, cut to Width. A shortened block ends in an ellipsis.
func (s *screen) printBlocks(w io.Writer) {
	for _, b := range s.blocks {
		for i, line := range b.lines[:b.visibleCount] {
			if i == b.visibleCount-1 && b.visibleCount < len(b.lines) {
				line = strings.TrimSuffix(line, continuation) + " " + ellipsis
			}
			fmt.Fprintln(w, truncateText(line, Width))
		}
	}
}
