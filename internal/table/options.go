package table

import (
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/timeaxis"

	"github.com/hmmc-dev/hmmc/message"
)

// Input limits. Exceeding one is an error.
const (
	MaxRows              = 50_000_000  // rows, and steps once gaps are filled
	MaxColumns           = 20_000      // columns in the file
	MaxValues            = 100_000_000 // steps times the columns in use
	MaxGap               = 1_000_000   // absent steps between two rows
	MaxSequences         = 2_000_000   // sequences, or groups
	MaxLevels            = 10_000      // levels of a categorical column
	MaxRowBytes          = 4 << 20     // one row
	MaxDecompressedBytes = 1 << 30     // bytes of a decompressed gzip file, and of the text of the used columns
	MaxWorkbookBytes     = 256 << 20   // bytes of a decompressed workbook
)

// Options specify the columns and the file format. A zero field is inferred, unless that is ambiguous. A column is
// specified by its case-insensitive name or by its position, as in "#2".
type Options struct {
	// Columns are the observed columns. If empty, the file must have exactly one candidate.
	Columns []string `json:"columns,omitempty"`
	// NoObservations reads Extra alone, and ignores Columns.
	NoObservations bool `json:"no_observations,omitempty"`
	// Extra are covariates, exposure, trials and known states.
	Extra []string `json:"extra,omitempty"`
	// Optional names one of Extra that the file may lack.
	Optional string `json:"-"`
	// OptionalBy makes ReadGroups return one group without a name if the file has none of the key columns.
	OptionalBy bool `json:"-"`
	// AllowEmptyColumns accepts an observed column whose values are all missing.
	AllowEmptyColumns bool `json:"-"`
	// CategoricalColumns are those of Columns and Extra that are categorical even if their cells are numbers. AllCategorical
	// applies that to every observed column.
	CategoricalColumns []string `json:"words,omitempty"`
	AllCategorical     bool     `json:"all_words,omitempty"`

	// Time is one column, or several such as year and week. If empty, it is inferred. The single name "none" keeps the rows
	// in file order.
	Time     []string `json:"time,omitempty"`
	Sequence string   `json:"sequence,omitempty"`
	// SequenceRest holds the columns after Sequence in a key of several columns.
	SequenceRest []string `json:"sequence_rest,omitempty"`
	// Gaps is "missing" or "ignore". The default is "missing", unless most steps would be.
	Gaps string `json:"gaps,omitempty"`
	// StepDuration is the requested step: a duration such as "30m", or a number in the unit of the time. Messages refer to
	// it as Options.Step.
	StepDuration string `json:"step_duration,omitempty"`
	// Step and Unit are inherited from an earlier file, since a later one may be too short or sparse to infer them.
	Step float64       `json:"step,omitempty"`
	Unit timeaxis.Unit `json:"unit,omitempty"`
	// TimeCode is the earlier file's entry of timeCodes.
	TimeCode string `json:"time_code,omitempty"`
	// LiteralTimes disables time codes and business days, for PARAMS whose time origin has no unit.
	LiteralTimes bool `json:"-"`

	// Delimiter is one character, "tab" or "space".
	Delimiter string `json:"delimiter,omitempty"`
	// Decimal is "." or ",". Thousands is one of those, "'" or "space".
	Decimal   string `json:"decimal,omitempty"`
	Thousands string `json:"thousands,omitempty"`
	// Dates is "dmy", "mdy" or "ymd", or the calendar of weeks: "iso", or "mmwr" for US epidemiological weeks.
	Dates string `json:"dates,omitempty"`
	// Skip and SkipLast count the rows above the header and below the data. If nil, titles and labelled totals are detected;
	// 0 disables the detection.
	Skip     *int `json:"skip,omitempty"`
	SkipLast *int `json:"skip_last,omitempty"`
	// Blank is "missing" or "skip": the meaning of an empty row in a file without a time.
	Blank string `json:"blank,omitempty"`
	// Missing are additional tokens for a missing value.
	Missing  []string `json:"missing,omitempty"`
	Encoding string   `json:"encoding,omitempty"`
	Sheet    string   `json:"sheet,omitempty"`

	by []string // the key columns of ReadGroups
}

// Validate returns an error for an option that is invalid for any file. Read also calls it.
func (o Options) Validate() error {
	for _, option := range []struct {
		reference, value string
		allowed          []string
	}{
		{"{Options.Gaps}", o.Gaps, []string{"missing", "ignore"}},
		{"{Options.Blank}", o.Blank, []string{"missing", "skip"}},
		{"{Options.Dates}", o.Dates, []string{"dmy", "mdy", "ymd", "iso", "mmwr"}},
		{"{Options.Decimal}", o.Decimal, []string{".", ","}},
		{"{Options.Thousands}", o.Thousands, []string{".", ",", "'", " ", "space"}},
	} {
		if option.value != "" && !slices.Contains(option.allowed, option.value) {
			return message.Errorf(option.reference+" is one of %s, not %q", quoteAll(option.allowed), option.value)
		}
	}
	switch {
	case o.Decimal != "" && o.Decimal == o.Thousands:
		return message.Errorf("{Options.Decimal} and {Options.Thousands} cannot both be %q", o.Decimal)
	case o.Delimiter != "" && o.getDelimiter() == 0:
		return message.Errorf(`{Options.Delimiter} is one punctuation character, "tab" or "space", not %q`, o.Delimiter)
	case o.Skip != nil && *o.Skip < 0, o.SkipLast != nil && *o.SkipLast < 0:
		return message.Errorf("{Options.Skip} and {Options.SkipLast} cannot be negative")
	case len(o.Time) > 4:
		return message.Errorf("{Options.Time} takes at most four columns: year, month, day and hour")
	}
	if _, _, err := parseStep(o.StepDuration); err != nil {
		return err
	}
	_, err := newTextDecoder(o.Encoding)
	return err
}

// getDelimiter returns the byte that o.Delimiter specifies, or 0 if it is empty or invalid.
func (o Options) getDelimiter() byte {
	switch d := o.Delimiter; {
	case d == "tab" || d == `\t`:
		return '\t'
	case d == "space":
		return ' '
	case len(d) == 1 && strings.Contains("\t ,;|:!#$%&*/=@\\^_~", d):
		return d[0]
	}
	return 0
}

// getDecimalSeparator returns the decimal separator that o.Decimal and o.Thousands imply, or 0.
func (o Options) getDecimalSeparator() byte {
	switch {
	case o.Decimal == "," || o.Thousands == ".":
		return ','
	case o.Decimal == "." || o.Thousands == ",":
		return '.'
	}
	return 0
}

func (o Options) usesFileOrder() bool { return len(o.Time) == 1 && o.Time[0] == "none" }

// SequenceKey returns the names of the columns that identify a sequence.
func (o Options) SequenceKey() []string {
	if o.Sequence == "" {
		return nil
	}
	return append([]string{o.Sequence}, o.SequenceRest...)
}

// SetSequenceKey is the inverse of SequenceKey.
func (o *Options) SetSequenceKey(names []string) {
	if o.Sequence, o.SequenceRest = "", nil; len(names) > 0 {
		o.Sequence, o.SequenceRest = names[0], append([]string(nil), names[1:]...)
	}
}

// listRequestedNames returns the names of all requested columns.
func (o Options) listRequestedNames() []string {
	names := slices.Concat(o.Columns, o.Extra, o.SequenceKey(), o.by)
	if !o.usesFileOrder() {
		names = append(names, o.Time...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
