package table

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// loadTimeCase returns the file of testdata/input that source names, or else
// a table with the header and the times that source lists, and y = 1, 2, 5, 10, ...
func loadTimeCase(t *testing.T, source string) string {
	if strings.HasSuffix(source, ".csv") {
		text, err := os.ReadFile("testdata/input/" + source)
		require.NoError(t, err)
		return string(text)
	}
	cells := strings.Fields(source)
	text := cells[0] + ",y\n"
	for i, cell := range cells[1:] {
		text += fmt.Sprintf("%s,%d\n", cell, i*i+1)
	}
	return text
}

func formatRange(format string, first, last, step int) (text string) {
	for n := first; n <= last; n += step {
		text += " " + fmt.Sprintf(format, n)
	}
	return text
}

var businessDays = formatRange("2024-01-%02d", 1, 5, 1) + formatRange("2024-01-%02d", 8, 12, 1) + " 2024-01-15 2024-01-16 2024-01-18 2024-01-19"

func TestTimeAxis(t *testing.T) {
	for _, c := range []struct {
		source     string
		options    Options
		summary    string
		firstValue float64
		nextLabel  string
	}{
		{"descending-years.csv", Options{}, "40 steps (1980-2019), none", 2, "2020"},
		{"descending-seasons.csv", Options{}, "40 steps (1980-2019), none", 2, "2020"},
		{"descending-unix.csv", Options{}, "40 steps (1700000000-1700140400), none", 2, "1700144000"},
		{"x 2020 2019 2017 2016", y, "5 steps (2016-2020), 1 missing", 10, "2021"},
		{"x 2001/2002 2000/2001 1999/2000", y, "3 steps (1999-2001), none", 5, "2002"},
		{"x 20240205 20240129 20240122 20240115", y, "4 steps (20240115 to 20240205), none", 10, "20240212"},
		{"rank 4 3 2 1", y, `"y", 4 steps, none`, 1, ""},
		{"depth_m 2000 1990 1980 1970", y, `"y", 4 steps, none`, 1, ""},

		{"quarters-decimal.csv", Options{}, "96 steps (2000.1 to 2023.4), none", 5, "2024.1"},
		{"months-decimal.csv", Options{}, "96 steps (2015.01 to 2022.12), none", 1, "2023.01"},
		{"hhmm.csv", Options{}, "96 steps (00:00 to 23:45), none", 0, "00:00"},
		{"yymmdd.csv", Options{}, "96 steps (231101 to 240204), none", 1, "240205"},
		{"date 200130 200131 200201 200202", y, "4 steps (200130 to 200202), none", 1, "200203"},
		{"t 2019.51 2019.52 2020.01 2020.02", y, "4 steps (2019.51 to 2020.02), none", 1, "2020.03"},
		{"t 2024013122 2024013123 2024020100 2024020101", y, "4 steps (2024-01-31 22:00 to 2024-02-01 01:00), none", 1, "2024-02-01 02:00"},
		{"month 2015.1 2015.11 2015.12", y, "3 steps (2015.10 to 2015.12), none", 1, "2016.01"},
		{"t 2000.1 2000.2 2000.3 2000.4", y, "4 steps (2000.1-2000.4), none", 1, "2000.5"},

		{"mmwr-gap.csv", Options{Dates: "mmwr"}, "58 steps (2015-W10 to 2016-W15), 2 missing", 3, "2016-W16"},
		{"mmwr-gap.csv", Options{Dates: "iso"}, "59 steps (2015-W10 to 2016-W15), 3 missing", 3, "2016-W16"},
		{"mmwr_week 202651 202652 202701", y, "3 steps (202651 to 202701), none", 1, "202702"},

		{"daylight-saving.csv", Options{}, "40 steps (2024-03-10T09:00:00 to 2024-04-18T09:00:00), none", 5, "2024-04-19T09:00:00"},
		{"t 2024-11-02T18:00-04:00 2024-11-03T00:00-04:00 2024-11-03T06:00-05:00 2024-11-03T12:00-05:00", y, "4 steps", 1, "2024-11-03T18:00"},
		{"t 2024-10-27T01:00+02:00 2024-10-27T02:00+02:00 2024-10-27T02:00+01:00", y, "3 steps", 1, "2024-10-27T04:00+02:00"},

		{"late-rows.csv", Options{}, "240 steps (2024-05-01 00:00:00 to 2024-05-01 03:59:00), none", 2, "2024-05-01 04:00:00"},
		{"t 4" + formatRange("%d", 10, 300, 10), y, "31 steps (0-300), none", 1, "310"},
		{"t" + formatRange("09:%02d:00", 0, 28, 1) + " 09:30:20", y, "31 steps (09:00:00 to 09:30:00), 1 missing", 1, "09:31:00"},

		{"business-days.csv", y, "400 steps (2022-01-03 to 2023-07-14), none", -0.223, "2023-07-17"},
		{"d" + businessDays, y, "15 steps (2024-01-01 to 2024-01-19), 1 missing", 1, "2024-01-22"},
		{"d" + strings.ReplaceAll(businessDays+" ", " ", "T16:00 ")[6:], y, "15 steps", 1, "2024-01-22T16:00"},
		{"d" + businessDays, Options{StepDuration: "1d"}, "19 steps (2024-01-01 to 2024-01-19), 5 missing", 1, "2024-01-20"},

		{"t 09:00 09:22 10:10 11:35", Options{StepDuration: "30m"}, "6 steps (09:00 to 11:30), 2 missing", 1, "12:00"},
		{"t 0.1 1.3 2.9", Options{StepDuration: "1"}, "4 steps (0.1-3.1), 1 missing", 1, "4.1"},
		{"d 2024-01-01 2024-01-10 2024-01-14", Options{StepDuration: "1w"}, "3 steps (2024-01-01 to 2024-01-15), none", 1, "2024-01-22"},
		{"t 1 2 3 200", Options{Gaps: "missing"}, "200 steps (1-200), 196 missing", 1, "201"},
	} {
		t.Run(c.source[:min(len(c.source), 30)], func(t *testing.T) {
			text := loadTimeCase(t, c.source)
			dataset, err := readText(text, c.options)
			require.NoError(t, err)
			data := dataset.Data
			require.Contains(t, dataset.Describe(), c.summary)
			require.Equal(t, c.firstValue, data.Columns[0].Values[0])
			if c.nextLabel != "" {
				next, _ := data.TimeAxis.AddSteps(data.TimeAt(data.StepCount()-1), 1)
				require.Equal(t, c.nextLabel, data.TimeAxis.FormatTime(next))
			}
			requireRoundTrip(t, data)
			again, err := readText(text, roundTripJSON(t, dataset.Options))
			require.NoError(t, err)
			require.Equal(t, data.TimeAxis, again.Data.TimeAxis)
		})
	}
}

func TestAmbiguousTimesAreRejected(t *testing.T) {
	for _, c := range []struct {
		source   string
		options  Options
		expected []string
	}{
		{"mistyped-year.csv", Options{}, list("mostly missing", "2025-01-01 01:39 in row 101", "Options.Gaps = \"ignore\"")},
		{"sparse-times.csv", Options{}, list("mostly missing", "900000 in row 5")},
		{"d 2014-01-01 2024-01-02 2024-01-03 2024-01-04", y, list("mostly missing", "2014-01-01 in row 2")},
		{"t 1 2 3 200", Options{StepDuration: "1"}, list("mostly missing", "row 5", "Options.Gaps = \"missing\"")},
		{"mmwr-gap.csv", withTime("YEAR", "WEEK"), list("2015-W52 in row 42", "Options.Dates = \"mmwr\"", "Options.Dates = \"iso\"")},
		{"w 2026-W50 2026-W51 2027-W01", y, list("2026 has a week 53")},
		{"x 4 3 2 1", y, list("row 2", "Options.Time = \"x\"", "Options.Time = \"none\"")},
		{"x FY2021 FY2020 FY2019", y, list("descends", "Options.Time")},
		{"time 0.13 0.5 1.7", y, list("row 4", "Options.Gaps = \"ignore\"", "Options.Step")},
		{"x 2024-01-01T09:00 2024-01-01T09:17 2024-01-01T10:03", y, list("row 4", "Options.Gaps = \"ignore\"", "Options.Step")},
		{"t 09:00 09:10 10:00", Options{StepDuration: "30m", Gaps: "ignore"}, list("row 2", "row 3", "one step")},
		{"t 09:00 09:10 10:00", Options{StepDuration: "30"}, list("with its unit")},
		{"t 1 2 3", Options{StepDuration: "1h"}, list("a number")},
		{"t 1 2 3", Options{StepDuration: "-1"}, list("positive")},
		{"x a b a", Options{Columns: list("y"), StepDuration: "1"}, list("Options.Time")},
	} {
		_, err := readText(loadTimeCase(t, c.source), c.options)
		for _, part := range c.expected {
			require.ErrorContains(t, err, part, c.source)
		}
	}
}

func TestKeysOfSeveralColumns(t *testing.T) {
	for _, c := range []struct {
		source        string
		key, expected []string
	}{
		{"two-keys.csv", list("disease", "age"), list("ari/0-4", "ari/5+", "ili/0-4", "ili/5+")},
		{"a,b p/q,r p,q/r p/q,r", list("a", "b"), list(`p\/q/r`, `p/q\/r`)},
		{`"a,b" p q p`, list("a", "b"), list("p", "q")},
	} {
		var options Options
		text := loadTimeCase(t, c.source)
		groups, err := ReadGroups(t.Context(), "f.csv", strings.NewReader(text), options, c.key...)
		require.NoError(t, err)
		require.Len(t, groups, len(c.expected))
		for g, group := range groups {
			require.NoError(t, group.Err)
			require.Equal(t, c.expected[g], group.Name)
		}
		options.SetSequenceKey(c.key)
		for range 2 {
			dataset, err := readText(text, options)
			require.NoError(t, err)
			require.Equal(t, c.expected, dataset.Data.Sequences)
			options = roundTripJSON(t, dataset.Options)
		}
	}
}
