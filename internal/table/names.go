package table

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/hmmc-dev/hmmc/message"
)

var encodingHint = message.Format("has bytes that are not text in this encoding; name the right one, as in {Options.Encoding=latin1}")

func hasReplacementCharacter(text string) bool { return strings.ContainsRune(text, utf8.RuneError) }

// normaliseText normalises text to NFC and escapes control characters.
func normaliseText(text string) string { return EscapeControls(norm.NFC.String(text)) }

// normaliseName also collapses white space, such as the line breaks of a wrapped header.
func normaliseName(name string) string { return normaliseText(strings.Join(strings.Fields(name), " ")) }

// makeUniqueNames returns column names, with the position added to an empty or duplicate name.
func makeUniqueNames(cells []string) []string {
	names, uses := make([]string, len(cells)), map[string]int{}
	for j, cell := range cells {
		names[j] = normaliseName(cell)
		uses[names[j]]++
	}
	for j, name := range names {
		if name == "" {
			names[j] = fmt.Sprintf("column%d", j+1)
		} else if uses[name] > 1 {
			names[j] = fmt.Sprintf("%s#%d", name, j+1)
		}
	}
	return names
}

// parsePosition returns 2 for "#2", and 0 for a name.
func parsePosition(name string) int {
	digits, ok := strings.CutPrefix(name, "#")
	if n, err := strconv.Atoi(digits); ok && err == nil && n > 0 {
		return n
	}
	return 0
}

// matchName returns the indices of the exact matches of name, or else of the case-insensitive ones.
func matchName(names []string, name string) []int {
	name = normaliseName(name)
	var exact, folded []int
	for j, candidate := range names {
		if candidate = normaliseName(candidate); candidate == name {
			exact = append(exact, j)
		} else if strings.EqualFold(candidate, name) {
			folded = append(folded, j)
		}
	}
	if exact != nil {
		return exact
	}
	return folded
}

// findColumn returns the index of the column that name specifies. Errors cite option.
func (h header) findColumn(name string, option message.Text) (int, error) {
	found := matchName(h.names, name)
	switch n := parsePosition(name); {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return 0, message.Errorf("several columns are called %s; give %s a position, such as '#%d'", quoteText(name), option, found[0]+1)
	case 0 < n && n <= len(h.names):
		return n - 1, nil
	case !h.hasNames:
		return 0, message.Errorf("%w %s for %s; the file has %s and no header, so give a position, such as '#1', or find the header with {Options.Skip}", ErrNoColumn, quoteText(name), option, formatCount(len(h.names), "column"))
	case slices.ContainsFunc(h.names, hasReplacementCharacter):
		return 0, message.Errorf("%w %s for %s among %s; the header %s", ErrNoColumn, quoteText(name), option, quoteAll(h.names), encodingHint)
	}
	return 0, message.Errorf("%w %s for %s; the file has %s", ErrNoColumn, quoteText(name), option, quoteAll(h.names))
}

// ErrNoColumn is wrapped by the error for a column name that is not in the file.
var ErrNoColumn = errors.New("no column")

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// Roles that a column name may imply. A date field uses its verb in timeaxis.Axis.Layout.
const (
	roleTime     = 'T'
	roleStep     = 's' // a time only if the values agree, since "step" can also be a length
	roleSequence = 'i'
)

// classifyName returns the role that a name such as "Week", "epi_week" or "time (s)" implies, or 0.
func classifyName(name string) byte {
	name, _, _ = strings.Cut(strings.ToLower(name), "(")
	words := strings.FieldsFunc(name, func(r rune) bool { return !isAlphanumeric(r) })
	if len(words) > 1 && words[len(words)-1] == "id" {
		return roleSequence
	}
	words = slices.DeleteFunc(words, func(w string) bool {
		return slices.Contains([]string{"iso", "epi", "mmwr", "calendar", "no", "nr", "num", "number", "s", "ms"}, w)
	})
	switch strings.Join(words, "") {
	case "year", "yr", "isoyear", "epiyear", "jahr", "année", "annee", "año", "ano", "anno", "år", "jaar", "年":
		return 'Y'
	case "quarter", "qtr", "quartal", "trimestre", "yearquarter":
		return 'q'
	case "month", "mon", "mnth", "monat", "mois", "mes", "mese", "måned", "maand", "月", "yearmonth", "yyyymm":
		return 'm'
	case "week", "wk", "isoweek", "epiweek", "woche", "kw", "semaine", "semana", "settimana", "uge", "vecka", "週", "yearweek", "yyyyww":
		return 'V'
	case "day", "doy", "dayofyear", "tag", "jour", "día", "dia", "giorno", "dag", "日":
		return 'd'
	case "hour", "hr", "stunde", "heure", "hora", "ora", "uur", "時":
		return 'H'
	case "time", "t", "date", "datetime", "timestamp", "timestep", "datum", "dato", "fecha", "zeit", "minute", "second":
		return roleTime
	case "step", "bin", "frame", "period", "interval", "epoch":
		return roleStep
	case "id", "sequence", "seq", "series", "subject", "patient", "participant", "individual", "animal", "track",
		"trial", "session", "site", "station", "district", "region", "country", "group":
		return roleSequence
	}
	return 0
}
