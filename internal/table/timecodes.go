package table

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/model"
)

// timeCode is a format in which the digits of a number are the fields of a time, as in 2015.01 or 2345.
type timeCode struct {
	name   string
	scale  float64 // makes the number an integer
	verbs  string  // of timeaxis.Timestamp.SetField, one for each field
	layout string  // of the date; if empty, the code is a time of day or compactVerb reads it
}

// timeCodes is in order of preference.
var timeCodes = []timeCode{
	{"yyyymm", 1, "Ym", ""}, {"yyyyww", 1, "YV", ""}, {"yyyymmdd", 1, "Ymd", ""},
	{"yyyy.q", 10, "Yq", "%Y.%q"}, {"yyyy.mm", 100, "Ym", "%Y.%m"}, {"yyyy.ww", 100, "YV", "%Y.%V"},
	{"yyyyq", 1, "Yq", "%Y%q"}, {"yyyyddd", 1, "Yj", "%Y-%m-%d"},
	{"yyyymmddhh", 1, "YmdH", "%Y-%m-%d"}, {"yyyymmddhhmm", 1, "YmdHM", "%Y-%m-%d"}, {"yyyymmddhhmmss", 1, "YmdHMS", "%Y-%m-%d"},
	{"yymmdd", 1, "ymd", "%y%m%d"}, {"ddmmyy", 1, "dmy", "%d%m%y"}, {"mmddyy", 1, "mdy", "%m%d%y"},
	{"ddmmyyyy", 1, "dmY", "%d%m%Y"}, {"mmddyyyy", 1, "mdY", "%m%d%Y"},
	{"yymm", 1, "ym", "%y%m"}, {"hhmm", 1, "HM", ""}, {"hh.mm", 100, "HM", ""}, {"hhmmss", 1, "HMS", ""},
}

// The range of the years that a number is recognised as, and the number of rows that findTimeCode compares.
const minYear, maxYear, codeSampleRowCount = 1500, 2199, 5000

func parseAnyDecimal(cell []byte) (float64, bool) {
	if x, ok := parseNumber(cell, '.'); ok {
		return x, true
	}
	return parseNumber(cell, ',')
}

func (c *timeCode) parse(cell []byte, st *timeaxis.Timestamp) bool {
	x, ok := parseAnyDecimal(cell)
	return ok && c.decode(x, st)
}

// fieldModuli is 10 to the power of the digit count, for each layout verb that does not have two digits.
var fieldModuli = [256]int64{'Y': 10_000, 'j': 1000, 'q': 10}

// decode stores the fields of x in st, and reports whether all are in range.
func (c *timeCode) decode(x float64, st *timeaxis.Timestamp) bool {
	if x *= c.scale; x < 0 || x > 1e14 || math.Abs(x-math.Round(x)) > 1e-6 {
		return false
	}
	var fields [6]int
	digits := int64(math.Round(x))
	for i := len(c.verbs) - 1; i >= 0; i-- {
		modulus := cmp.Or(fieldModuli[c.verbs[i]], 100)
		fields[i], digits = int(digits%modulus), digits/modulus
	}
	for i := range len(c.verbs) {
		if !st.SetField(c.verbs[i], fields[i]) {
			return false
		}
	}
	return digits == 0 && (st.Year == 0 || minYear <= st.Year && st.Year <= maxYear)
}

// findTimeCode returns the code under which the numbers of column j are more regular than as
// plain numbers, or nil. On a tie it returns a decimal code whose field the column's name specifies.
func (f *inputFile) findTimeCode(j int) (best *timeCode) {
	if i := slices.IndexFunc(timeCodes, func(c timeCode) bool { return c.name == f.options.TimeCode }); i >= 0 {
		return &timeCodes[i]
	}
	if f.options.LiteralTimes || f.options.Step > 0 && f.options.Unit == timeaxis.Numbers { // an earlier file had plain numbers
		return nil
	}
	var values []float64
	for _, cell := range f.iterateCells(j, codeSampleRowCount) {
		if x, ok := parseAnyDecimal(cell); ok {
			values = append(values, x)
		}
	}
	slices.Sort(values)
	values = slices.Compact(values)
	bestCount := timeaxis.CountModalDifferences(slices.Clone(values))
	for i, code := range timeCodes {
		times := make([]float64, 0, len(values))
		for _, x := range values {
			var st timeaxis.Timestamp
			if !code.decode(x, &st) {
				break
			}
			// The error for a date that the calendar lacks comes from parseTimestamps.
			at, _ := st.ToTime(&model.TimeAxis{Unit: st.InferUnit(), Sunday: f.options.Dates == "mmwr"})
			times = append(times, at)
		}
		if len(times) < max(len(values), 3) {
			continue
		}
		isNamed := best == nil && code.scale > 1 && code.verbs[0] == 'Y' && code.verbs[1] == classifyName(f.names[j])
		if modalCount := timeaxis.CountModalDifferences(times); modalCount > bestCount && 2*modalCount >= len(times) || modalCount == bestCount && isNamed {
			best, bestCount = &timeCodes[i], modalCount
		}
	}
	if best != nil && best.layout == "" && best.verbs[0] == 'Y' {
		return nil
	}
	return best
}

var (
	yearSpanPattern = regexp.MustCompile(`^(\d{4}) ?[-/–_] ?(\d\d|\d{4})$`)
	digitsPattern   = regexp.MustCompile(`\d+`)
)

// parseYearSpan returns the first year of a season such as 2019-20 or 2019/2020.
func parseYearSpan(cell string) (year float64, ok bool) {
	match := yearSpanPattern.FindStringSubmatch(cell)
	if match == nil {
		return 0, false
	}
	first, _ := strconv.Atoi(match[1])
	return float64(first), strings.HasSuffix(strconv.Itoa(first+1), match[2])
}

// areYearSpans reports whether all cells are seasons. A single one, such as 2011-12, could be a month.
func areYearSpans(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { _, ok := parseYearSpan(cell); return !ok }) && len(slices.Compact(cells)) > 1
}

// sampleHasYearSpans ignores a last record that has no digit, since it may be a footer.
func sampleHasYearSpans(body []record, j int) bool {
	var cells []string
	for i, r := range body {
		if i < len(body)-1 || digitsPattern.MatchString(r.getCell(j)) {
			cells = append(cells, r.getCell(j))
		}
	}
	return areYearSpans(cells)
}

func (f *inputFile) hasYearSpans(j int) bool {
	var cells []string
	for _, cell := range f.iterateCells(j, sampleRowCount) {
		cells = append(cells, string(cell))
	}
	return areYearSpans(cells)
}

// hasDescendingLabels reports whether the numbers within the strings of column j descend
// strictly. Unless the column is named like a time, the first number must be a year.
func hasDescendingLabels(body []record, j int, namedLikeTime bool) bool {
	var previous []int
	for i, r := range body {
		var numbers []int
		for _, digits := range digitsPattern.FindAllString(r.getCell(j), -1) {
			number, _ := strconv.Atoi(digits)
			numbers = append(numbers, number)
		}
		if numbers == nil || !namedLikeTime && (numbers[0] < minYear || numbers[0] > maxYear) || i > 0 && slices.Compare(numbers, previous) >= 0 {
			return false
		}
		previous = numbers
	}
	return len(body) >= 3
}

// isTimeRange reports whether low and high are both years, years followed by 2 or 4 digits,
// or Unix times from 1989 to 2039 in seconds, milli-, micro- or nanoseconds.
func isTimeRange(low, high float64) bool {
	return slices.ContainsFunc([]float64{1, 1e2, 1e4}, func(scale float64) bool { return minYear*scale <= low && high < (maxYear+1)*scale }) ||
		slices.ContainsFunc([]float64{1, 1e3, 1e6, 1e9}, func(scale float64) bool { return 6e8*scale <= low && high < 2.2e9*scale })
}

// ordinalNamePattern matches the name of a quantity that orders rows but is not a time.
var ordinalNamePattern = regexp.MustCompile(`(?i)(^|[^a-z])(rank(ing)?|depth|height|altitude|elevation|level|position|pos|distance|dist|pressure|lat(itude)?|lon(gitude)?|score|dose|price|population)($|[^a-z])`)
