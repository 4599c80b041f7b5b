package table

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// parseDigits parses up to 18 digits without a sign. It is the fast path for most cells.
func parseDigits(cell []byte) (n int64, ok bool) {
	for _, b := range cell {
		if !isDigit(b) {
			return 0, false
		}
		n = 10*n + int64(b-'0')
	}
	return n, 0 < len(cell) && len(cell) <= 18
}

// parseNumber parses a finite number with the given decimal separator.
func parseNumber(cell []byte, decimal byte) (float64, bool) {
	if n, ok := parseDigits(cell); ok {
		return float64(n), true
	}
	var scratch [32]byte
	normalised, ok := normaliseNumber(scratch[:0], cell, decimal)
	if !ok {
		return 0, false
	}
	x, err := strconv.ParseFloat(string(normalised), 64)
	return x, err == nil
}

func skipDigits(cell []byte, i int) int {
	for i < len(cell) && isDigit(cell[i]) {
		i++
	}
	return i
}

// normaliseNumber appends cell to dst in strconv syntax. The thousands separator may be a space, an apostrophe, or whichever
// of "." and "," is not decimal, and group lengths must be valid. 4.6% becomes 4.6e-2.
func normaliseNumber(dst, cell []byte, decimal byte) ([]byte, bool) {
	cell, isPercent := bytes.CutSuffix(cell, []byte("%"))
	if isPercent {
		cell = trimPadding(cell)
	}
	switch {
	case len(cell) == 0:
		return nil, false
	case cell[0] == '-' || cell[0] == '+':
		dst, cell = append(dst, cell[0]), cell[1:]
	case bytes.HasPrefix(cell, []byte("−")):
		dst, cell = append(dst, '-'), cell[len("−"):]
	}
	i := skipDigits(cell, 0)
	dst = append(dst, cell[:i]...)
	digits, group := i, 0
	for 0 < digits && digits <= 3 && cell[0] != '0' && i < len(cell) && cell[i] != decimal {
		separator, size := utf8.DecodeRune(cell[i:])
		if !strings.ContainsRune(".,' ’\u00a0\u2009\u202f", separator) {
			break
		}
		end := skipDigits(cell, i+size)
		// Indian numbers have inner groups of two, as in 1,23,456.
		if group = end - i - size; group != 3 && (group != 2 || separator != ',') {
			return nil, false
		}
		dst, i = append(dst, cell[i+size:end]...), end
	}
	if i < len(cell) && cell[i] == decimal {
		end := skipDigits(cell, i+1)
		dst = append(append(dst, '.'), cell[i+1:end]...)
		digits, i = digits+end-i-1, end
	}
	if isPercent {
		dst = append(dst, "e-2"...)
	} else if group == 0 && i+1 < len(cell) && cell[i]|0x20 == 'e' {
		begin := i + 1
		if cell[begin] == '-' || cell[begin] == '+' {
			begin++
		}
		if end := skipDigits(cell, begin); end > begin {
			dst, i = append(dst, cell[i:end]...), end
		}
	}
	return dst, digits > 0 && i == len(cell) && group != 2
}

// testDecimalSeparators reports whether cell is a number with a decimal point, and with a decimal comma.
func testDecimalSeparators(cell []byte) (point, comma bool) {
	var scratch [32]byte
	_, point = normaliseNumber(scratch[:0], cell, '.')
	_, comma = normaliseNumber(scratch[:0], cell, ',')
	return point, comma
}

func isNumber(cell []byte) bool {
	point, comma := testDecimalSeparators(cell)
	return point || comma
}

// findDecimalSeparators returns the separators that are unambiguously decimal in some cell of records.
func findDecimalSeparators(records []record) map[byte]bool {
	separators := map[byte]bool{}
	for _, r := range records {
		for _, cell := range r.cells {
			number, _ := cutCensoring([]byte(cell))
			point, comma := testDecimalSeparators(number)
			separators['.'] = separators['.'] || point && !comma
			separators[','] = separators[','] || comma && !point
		}
	}
	return separators
}

// missingTokens matches the tokens that denote a missing value.
type missingTokens struct {
	texts   []string  // from Options.Missing
	numbers []float64 // the numeric texts, so that -999 matches -999.0
}

func newMissingTokens(texts []string) missingTokens {
	var m missingTokens
	for _, text := range texts {
		text = strings.TrimSpace(text)
		m.texts = append(m.texts, text)
		if x, ok := parseNumber([]byte(text), '.'); ok {
			m.numbers = append(m.numbers, x)
		}
	}
	return m
}

// matchesCategorical reports whether cell is missing in a categorical column, where "none" is a valid level.
func (m missingTokens) matchesCategorical(cell []byte) bool {
	switch string(cell) {
	case "", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>":
		return true
	}
	return slices.ContainsFunc(m.texts, func(text string) bool { return text == string(cell) })
}

// matchesNumeric reports whether cell is missing in a numeric column. A dash is not, since it often means zero.
func (m missingTokens) matchesNumeric(cell []byte) bool {
	return m.matchesCategorical(cell) || len(cell) <= len("missing") && slices.ContainsFunc(
		[]string{"na", "n/a", "n.a.", "nan", "null", "none", "missing", ".", "..", "?", `\N`},
		func(text string) bool { return strings.EqualFold(text, string(cell)) })
}
