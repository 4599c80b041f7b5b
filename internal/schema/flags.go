package schema

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/hmmc-dev/hmmc/message"
)

var (
	wordBoundary = regexp.MustCompile(`([a-z])([A-Z])`)
	shellSafe    = regexp.MustCompile(`^[\pL\pN_@%+=:,./-]+$`)
	// irregularFlags lists the fields whose flag is not their name in kebab case.
	irregularFlags = map[string]string{"Priors": "prior", "Columns": "column", "Steps": "horizon", "Effort": "profile", "Path": "out", "Replace": "force"}
)

// FlagName returns the flag that sets a field such as "Spec.KnownState", without its dashes.
func FlagName(field string) string {
	field = field[strings.LastIndex(field, ".")+1:]
	return cmp.Or(irregularFlags[field], strings.ToLower(wordBoundary.ReplaceAllString(field, "$1-$2")))
}

// QuoteArgument quotes text for a POSIX shell, unless it needs no quotes.
func QuoteArgument(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// FormatText renders text with its options as command-line flags.
func FormatText(text message.Text) string {
	return text.Render(func(field, value string) string {
		if value == "" {
			return "--" + FlagName(field)
		}
		return "--" + FlagName(field) + " " + QuoteArgument(value)
	})
}

// FormatTexts applies [FormatText] to each of texts.
func FormatTexts(texts []message.Text) (formatted []string) {
	for _, text := range texts {
		formatted = append(formatted, FormatText(text))
	}
	return formatted
}

// FormatError renders the message of err with its options as command-line flags.
func FormatError(err error) string { return FormatText(message.FromError(err)) }
