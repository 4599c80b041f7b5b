package table

import (
	"bytes"
	"encoding/csv"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

func FuzzRead(f *testing.F) {
	for i, c := range validCases {
		f.Add(c.text, uint8(i))
	}
	for _, c := range invalidCases {
		f.Add(c.text, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, flags uint8) {
		o := validCases[int(flags)%len(validCases)].options
		_, _ = ReadGroups(t.Context(), "f.csv", strings.NewReader(text), o, "#1")
		r, err := readText(text, o)
		if err != nil {
			require.Equal(t, EscapeControls(err.Error()), err.Error())
			return
		}
		said := r.Describe() + message.Join(r.Notes, "").String()
		require.Equal(t, EscapeControls(said), said)
		require.Len(t, r.Data.Rows, r.Data.StepCount())
		if r.Data.StepCount() < 1000 {
			requireRoundTrip(t, r.Data)
		}
	})
}

// The scanner agrees with encoding/csv on valid input, except for padding, empty lines and ditto marks.
func FuzzScanner(f *testing.F) {
	for _, seed := range list("a,b\n1,2", "\"a\"\"b\",\"c\nd\"\n,\n", "\"open\n", "a\"b,\"c\"d\r") {
		f.Add(seed)
	}
	dittoMarks := regexp.MustCompile(`(?ms)(^|,)"($|,).*(^|,)"($|,)`)
	f.Fuzz(func(t *testing.T, text string) {
		var actual, expected [][]string
		for _, r := range parseRecords([]byte(text), 0, ',', missingTokens{}) {
			actual = append(actual, r.cells)
		}
		reader := csv.NewReader(strings.NewReader(text))
		reader.FieldsPerRecord = -1
		rows, err := reader.ReadAll()
		if err != nil || strings.Contains(text, "\r") || len(text) > MaxColumns || dittoMarks.MatchString(text) {
			return
		}
		for _, row := range rows {
			for j := range row {
				row[j] = string(trimPadding([]byte(row[j])))
			}
			if countTrimmedCells(row) > 0 {
				expected = append(expected, row)
			}
		}
		require.Equal(t, expected, actual)
	})
}

// Without thousands separators, parseNumber agrees with strconv.ParseFloat.
func FuzzNumber(f *testing.F) {
	for _, seed := range list("1", "-1.5e-3", "1,234.5", "1,23,456", "1 000", ".5", "5.", "1e999", "0x10", "1_0", "e", "12345678901234567890") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parseNumber([]byte(text), ',')
		actual, ok := parseNumber([]byte(text), '.')
		require.False(t, ok && (math.IsNaN(actual) || math.IsInf(actual, 0)))
		if strings.Trim(text, "0123456789.eE+-") == "" {
			expected, err := strconv.ParseFloat(text, 64)
			require.Equal(t, err == nil, ok)
			require.True(t, !ok || actual == expected)
		}
	})
}

// The parser agrees with time.Parse on RFC 3339 timestamps.
func FuzzTimestamp(f *testing.F) {
	for _, seed := range list("2020-02-29T23:59:59.25+05:30", "1969-12-31T00:00:01Z", "Mon, 3 Feb 2020 1:05 PM", "2020年1月6日", "2020-W53", "Q1 2020", "20200131", "9:") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, p := range []timestampParser{{order: "mdy", compact: 'V'}, {order: "ymd", compact: 'd'}, {compact: 'q'}} {
			p.inferLayout([]byte(text))
		}
		var s timeaxis.Timestamp
		axis := model.TimeAxis{Unit: timeaxis.Seconds}
		if expected, err := time.Parse(time.RFC3339, text); err == nil && new(timestampParser).parse([]byte(text), &s) {
			actual, ok := s.ToTime(&axis)
			require.True(t, ok)
			require.Equal(t, axis.FromDate(expected), actual)
		}
	})
}

func FuzzReadData(f *testing.F) {
	r, err := readText("d,y,w\n2020-01-01,1,a\n2020-01-02,,b\n", Options{Extra: list("w")})
	require.NoError(f, err)
	var file bytes.Buffer
	require.NoError(f, WriteData(&file, r.Data))
	f.Add(file.String())
	f.Fuzz(func(t *testing.T, text string) {
		if data, err := ReadData(strings.NewReader(text), NewLayout(r.Data)); err == nil {
			require.Len(t, data.TimeAxis.Times, 2)
			formatSteps(data)
		}
	})
}
