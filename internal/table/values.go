package table

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/model"

	"github.com/hmmc-dev/hmmc/message"
)

// columnFormat specifies how the cells of a column are parsed.
type columnFormat struct {
	categorical  bool
	decimal      byte
	hasSeparator bool // a cell has a decimal or thousands separator
	isCensorable bool // a cell may be a bound, such as <5
}

// cellTypeCounts counts the cells of a column by type.
type cellTypeCounts struct {
	integerCount, pointCount, commaCount int // numbers with no separator, or with an unambiguous decimal point or comma
	ambiguousCount                       int // numbers such as 1.021 and 1,021
	stringCount                          int
	quantityCount                        int // strings such as 12kg, 5-9 and $3
	leftCount, rightCount                int // censored cells, whose thresholds also count as numbers
	example                              string
	exampleIndex                         int
	maxDigitCount                        int // of the unsigned integers
	percentCount                         int // numbers that end in %
	percentIndex                         int // row index of the first of them
	zeroCount                            int // cells "0", which equal 0%
}

func (f *inputFile) countCellTypes(j int, isCensorable bool) (v cellTypeCounts) {
	for i, cell := range f.iterateCells(j, f.rowCount) {
		missing := f.missing
		if threshold, censoring := cutCensoring(cell); isCensorable && censoring != model.Exact && !missing.matchesCategorical(cell) {
			if cell, missing = threshold, (missingTokens{}); censoring.IsLeft() {
				v.leftCount++
			} else {
				v.rightCount++
			}
		}
		if _, isInteger := parseDigits(cell); isInteger {
			if missing.texts == nil || !missing.matchesCategorical(cell) {
				v.integerCount, v.maxDigitCount = v.integerCount+1, max(v.maxDigitCount, len(cell))
				if string(cell) == "0" {
					v.zeroCount++
				}
			}
			continue
		}
		point, comma := testDecimalSeparators(cell)
		if (point == comma || missing.texts != nil) && missing.matchesNumeric(cell) {
			continue
		}
		if (point || comma) && cell[len(cell)-1] == '%' {
			if v.percentCount++; v.percentCount == 1 {
				v.percentIndex = i
			}
		}
		switch {
		case point && comma && !bytes.ContainsAny(cell, ".,"):
			v.integerCount++
		case point && comma:
			if v.ambiguousCount++; v.ambiguousCount == 1 {
				v.example, v.exampleIndex = string(cell), i
			}
		case point:
			v.pointCount++
		case comma:
			v.commaCount++
		default:
			v.stringCount++
			if start := bytes.TrimLeft(cell, "<>=~+-−($€£¥ "); len(start) > 0 && isDigit(start[0]) {
				v.quantityCount++
			}
		}
	}
	return v
}

// inferColumnFormat infers whether column j is categorical, and otherwise its decimal separator.
func (f *inputFile) inferColumnFormat(j int) (columnFormat, error) {
	observed := slices.Contains(f.observed, j)
	if slices.Contains(f.categorical, j) || observed && f.options.AllCategorical {
		return columnFormat{categorical: true}, nil
	}
	v := f.countCellTypes(j, observed)
	numbers := v.integerCount + v.pointCount + v.commaCount + v.ambiguousCount
	censoredCount := v.leftCount + v.rightCount
	// Bounds with no exact number among them are levels if they come with ranges, or with opposite bounds: <5, 5-10, >10.
	hasRangeLevels := censoredCount > 0 && censoredCount == numbers && (v.stringCount > 0 || v.leftCount > 0 && v.rightCount > 0)
	isValueColumn := observed || slices.Contains(f.extra, j)
	if (hasRangeLevels || observed && v.stringCount > 9*numbers && 2*v.quantityCount <= v.stringCount || isValueColumn && !observed && v.stringCount > numbers) && !f.hasNumericLevels(j) {
		if numbers > censoredCount {
			f.notef("Column %s has %s among its strings and is read as categorical; if a string means missing, use {Options.Missing}.", quoteText(f.names[j]), formatCount(numbers-censoredCount, "number"))
		}
		return columnFormat{categorical: true}, nil
	}
	s := columnFormat{decimal: f.options.getDecimalSeparator(), hasSeparator: numbers > v.integerCount, isCensorable: censoredCount > 0}
	if isValueColumn && v.percentCount > 0 {
		if v.percentCount+v.zeroCount < numbers {
			return s, f.cellErrorf(v.percentIndex, j, "this number has a percent sign and others in the column have none; write all of them on one scale")
		}
		f.notef("Column %s holds percentages; 1%% is read as 0.01.", quoteText(f.names[j]))
	}
	switch {
	case s.decimal != 0:
	case v.commaCount > v.pointCount:
		s.decimal = ','
	case v.pointCount > 0 || v.ambiguousCount == 0 || f.workbook && !f.numericStrings[j]:
		s.decimal = '.'
	default:
		// Every separator in the column is followed by exactly three digits.
		separator := v.example[strings.IndexAny(v.example, ".,")]
		switch {
		case f.sampleDecimals[separator] && v.maxDigitCount < 3, separator == '.' && (v.integerCount == 0 && (!isValueColumn || !f.decimalCommaLocale) || v.percentCount > 0):
			s.decimal = separator
		case separator == ',' && v.maxDigitCount == 3 && v.ambiguousCount >= 3 && !f.sampleDecimals[','] && (f.delimiter != ';' || len(f.names) == 1):
			s.decimal = '.' // every value above 999, and no other, has a comma
		default:
			return s, f.cellErrorf(v.exampleIndex, j, "%s may be %s or a number with decimals; specify which with {Options.Thousands=%c} or {Options.Decimal=%c}",
				v.example, strings.ReplaceAll(v.example, string(separator), ""), separator, separator)
		}
	}
	return s, nil
}

// quantityPattern matches one number with a currency, a bound or a unit, but not a range such as 5-9.
var quantityPattern = regexp.MustCompile(`^[-+−<>≤≥=~($€£¥ ]*\d[\d.,]*\D*$`)

// maxNumericLevels is the largest number of distinct quantities that is read as a factor, as in placebo, 10mg and 20mg.
const maxNumericLevels = 12

// hasNumericLevels reports whether most distinct cells of column j are numbers, however often the other cells repeat.
func (f *inputFile) hasNumericLevels(j int) bool {
	seen, c := map[string]bool{}, f.columns[j].newCursor()
	var numberCount, quantityCount, labelCount int
	for i := 0; i < f.rowCount && len(seen) <= MaxLevels; i++ {
		if cell := c.readCell(); !seen[string(cell)] && !f.missing.matchesCategorical(cell) {
			if seen[string(cell)] = true; isNumber(cell) {
				numberCount++
			} else if quantityPattern.Match(cell) {
				quantityCount++
			} else if bytes.ContainsFunc(cell, isAlphanumeric) {
				labelCount++
			}
		}
	}
	return 2*numberCount > len(seen) && labelCount == 0 || numberCount+quantityCount > max(len(seen)/2, maxNumericLevels)
}

// cancelCheckInterval is the number of rows between checks for cancellation.
const cancelCheckInterval = 1 << 16

// parseColumn parses column j of s into one value for each step of line.
func (f *inputFile) parseColumn(ctx context.Context, s *sheet, j int, line timeline) (model.Column, error) {
	column := model.Column{Name: s.names[j], Values: make([]float64, line.countSteps())}
	if len(column.Values) > s.rowCount {
		for t := range column.Values {
			column.Values[t] = math.NaN()
		}
	}
	format, c, levels := f.columnFormats[j], s.columns[j].newCursor(), newDictionary(MaxLevels, "distinct levels")
	for i := range s.rowCount {
		if i%cancelCheckInterval == 0 && ctx.Err() != nil {
			return column, ctx.Err()
		}
		cell, x := c.readCell(), math.NaN()
		if !format.categorical {
			number, censoring := cell, model.Exact
			if format.isCensorable && !f.missing.matchesCategorical(cell) {
				number, censoring = cutCensoring(cell)
			}
			if v, ok := parseNumber(number, format.decimal); ok && (censoring != model.Exact || !slices.Contains(f.missing.numbers, v)) {
				x = v
				setCensoring(&column, line.getStepIndex(i), censoring)
			} else if !ok && !f.missing.matchesNumeric(cell) {
				return column, f.newNotNumberError(s, i, j, cell)
			}
		} else if !f.missing.matchesCategorical(cell) {
			code, err := levels.encodeLabel(trimZeroFraction(cell))
			if err != nil {
				return column, s.cellErrorf(i, j, "%w", err)
			}
			x = float64(code)
		}
		column.Values[line.getStepIndex(i)] = x
	}
	if format.categorical && len(levels.labels) > 0 {
		column.Levels = levels.sortLevels(column.Values)
	}
	return column, nil
}

func (f *inputFile) newNotNumberError(s *sheet, i, j int, cell []byte) error {
	number := cell
	if f.columnFormats[j].isCensorable {
		number, _ = cutCensoring(cell)
	}
	switch point, comma := testDecimalSeparators(number); {
	case hasReplacementCharacter(string(cell)):
		return s.cellErrorf(i, j, "%s %s", quoteText(cell), encodingHint)
	case point != comma:
		return s.cellErrorf(i, j, "%s is not a number with %q as the decimal separator; correct it, or set {Options.Decimal}", quoteText(cell), string(f.columnFormats[j].decimal))
	case strings.EqualFold(string(cell), s.names[j]):
		return s.cellErrorf(i, j, "the header is repeated; remove it, and identify the parts in a column for {Options.Sequence}")
	}
	var hint message.Text
	if len(cell) <= 20 {
		hint = message.Format(", or if it means missing use {Options.Missing=%s}", EscapeControls(string(cell)))
	}
	if slices.Contains(f.observed, j) {
		hint = message.Format("%s; for categorical values use {Spec.Family=categorical}", hint)
	}
	return s.cellErrorf(i, j, "%s is not a number; correct it%s%s", quoteText(cell), hint, s.suggestSkipLast(i))
}

// trimZeroFraction trims a zero fraction, so that 3.0 is the level 3.
func trimZeroFraction(cell []byte) []byte {
	if i := skipDigits(cell, 0); 0 < i && i+1 < len(cell) && cell[i] == '.' && len(bytes.TrimRight(cell[i+1:], "0")) == 0 {
		return cell[:i]
	}
	return cell
}

// dictionary assigns codes to labels in order of first occurrence.
type dictionary struct {
	labels []string
	codes  map[string]int32
	limit  int
	noun   string
}

func newDictionary(limit int, noun string) *dictionary {
	return &dictionary{codes: map[string]int32{}, limit: limit, noun: noun}
}

func (d *dictionary) encodeLabel(cell []byte) (int, error) {
	if code, ok := d.codes[string(cell)]; ok {
		return int(code), nil
	}
	raw := string(cell)
	text := normaliseText(raw)
	code, ok := d.codes[text]
	switch {
	case ok:
	case text == "":
		return 0, errors.New("the cell is empty, and every row needs one; fill it in")
	case hasReplacementCharacter(text):
		return 0, message.Errorf("%s %s", quoteText(text), encodingHint)
	case len(d.labels) == d.limit:
		return 0, fmt.Errorf("there are more than the limit of %s %s; is this the right column?", formatThousands(d.limit), d.noun)
	default:
		code, d.labels = int32(len(d.labels)), append(d.labels, text)
	}
	d.codes[raw], d.codes[text] = code, code
	return int(code), nil
}

// sortLevels returns the levels in order, numerically if all are numbers, and recodes values to match.
func (d *dictionary) sortLevels(values []float64) []string {
	sorted, numbers := slices.Sorted(slices.Values(d.labels)), map[string]float64{}
	for _, level := range sorted {
		if x, ok := parseNumber([]byte(level), '.'); ok {
			numbers[level] = x
		}
	}
	if len(numbers) == len(sorted) {
		slices.SortStableFunc(sorted, func(a, b string) int { return cmp.Compare(numbers[a], numbers[b]) })
	}
	ranks := make([]float64, len(sorted))
	for rank, level := range sorted {
		ranks[d.codes[level]] = float64(rank)
	}
	for t, v := range values {
		if !math.IsNaN(v) {
			values[t] = ranks[int(v)]
		}
	}
	return sorted
}

// isSumOf reports whether total is the sum of values, and too large for that to be a coincidence.
func isSumOf(total float64, values []float64) bool {
	var sum, largest float64
	for _, v := range values {
		if !math.IsNaN(v) {
			sum, largest = sum+v, max(largest, math.Abs(v))
		}
	}
	return math.Abs(total-sum) <= 1e-9*math.Abs(sum) && math.Abs(total) > 2*largest && math.Abs(total-largest) > 5
}
