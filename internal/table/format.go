package table

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/language"
	textmessage "golang.org/x/text/message"

	"github.com/hmmc-dev/hmmc/message"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// EscapeControls makes text safe for a terminal. Control characters, bidirectional controls and invalid UTF-8 become
// escapes such as \x1b.
func EscapeControls(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, isControl) {
		return text
	}
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if isControl(r) || r == utf8.RuneError && size == 1 {
			safe.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			safe.WriteRune(r)
		}
		text = text[size:]
	}
	return safe.String()
}

func isControl(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// quoteAll quotes and joins at most 20 names for a message.
func quoteAll(names []string) string {
	const maxNameCount = 20
	quoted := numeric.Map(names[:min(len(names), maxNameCount)], quoteText)
	if len(names) > maxNameCount {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-maxNameCount))
	}
	return cmp.Or(strings.Join(quoted, ", "), "none")
}

// quoteText escapes text, truncates it to 60 characters and quotes it for a message.
func quoteText[T string | []byte](text T) string {
	if runes := []rune(string(text)); len(runes) > 60 {
		return `"` + EscapeControls(string(runes[:57])) + `..."`
	}
	return `"` + EscapeControls(string(text)) + `"`
}

// formatCount formats n with its noun: "1 step" or "1,065 steps".
func formatCount(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return formatThousands(n) + " " + noun
}

var englishPrinter = textmessage.NewPrinter(language.English)

// formatThousands formats n with thousands separators.
func formatThousands(n int) string { return englishPrinter.Sprint(n) }

// noteList accumulates Dataset.Notes.
type noteList struct{ notes []message.Text }

func (l *noteList) notef(format string, args ...any) {
	l.notes = append(l.notes, message.Format(format, args...))
}
