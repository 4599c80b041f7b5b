package timeaxis

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestAxisAgreesWithPackageTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		offset := 1800 * rapid.IntRange(-24, 28).Draw(t, "half hours")
		date := time.UnixMicro(rapid.Int64Range(-4e15, 4e15).Draw(t, "date")).In(time.FixedZone("", offset))
		year, week := date.ISOWeek()
		for _, c := range []struct {
			axis     Axis
			expected string
		}{
			{Axis{Unit: Days}, date.Format(time.DateOnly)},
			{Axis{Unit: Days, Layout: "%e %b %y, %B %n"}, date.Format("2 Jan 06, January 1")},
			{Axis{Unit: Weeks}, fmt.Sprintf("%d-W%02d", year, week)},
			{Axis{Unit: Months}, date.Format("2006-01")},
			{Axis{Unit: Quarters}, fmt.Sprintf("%d-Q%d", date.Year(), (date.Month()+2)/3)},
			{Axis{Unit: Seconds, Offset: offset, Layout: "%d.%m.%Y %H:%M:%S.%F"}, date.Format("02.01.2006 15:04:05.000000")},
		} {
			at := c.axis.FromDate(date)
			require.Equal(t, c.expected, c.axis.FormatTime(at))
			back, ok := c.axis.ToDate(at)
			require.True(t, ok)
			require.Equal(t, at, c.axis.FromDate(back))
		}
	})
}

func TestAddSteps(t *testing.T) {
	day := time.Date(2020, 1, 31, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		axis     Axis
		steps    int
		expected string
	}{
		{Axis{Unit: Days, Step: 7}, 5, "2020-03-06"},
		{Axis{Unit: Months, Step: 1, Day: 31}, 1, "2020-02-29"},
		{Axis{Unit: Weeks, Step: 1}, 48, "2020-W53"},
		{Axis{Unit: Weeks, Step: 1, Sunday: true}, 48 + 52*4 + 53, "2025-W53"},
		{Axis{Unit: Quarters, Step: 1}, 4, "2021-Q1"},
		{Axis{Unit: Seconds, Step: 0.1}, 3, "2020-01-31T00:00:00.300000"},
	} {
		c.axis.Times = []float64{c.axis.FromDate(day)}
		later, ok := c.axis.AddSteps(c.axis.Times[0], c.steps)
		require.True(t, ok)
		require.Equal(t, c.expected, c.axis.FormatTime(later))
	}

	later, ok := Axis{}.AddSteps(107, 3)
	require.True(t, ok)
	require.Equal(t, "110", Axis{}.FormatTime(later))
	tenths := Axis{Times: []float64{0}, Step: 0.1}
	later, _ = tenths.AddSteps(0, 3)
	require.Equal(t, "0.3", tenths.FormatTime(later))
	_, ok = Axis{Times: []float64{1, 5, 6}}.AddSteps(6, 1)
	require.False(t, ok)
	_, ok = Axis{}.ToDate(1)
	require.False(t, ok)
}

func TestBusinessDaysSkipWeekends(t *testing.T) {
	axis, date := Axis{Unit: BusinessDays}, time.Date(1969, 12, 1, 0, 0, 0, 0, time.UTC)
	for at := axis.FromDate(date); date.Year() < 1971; date = date.AddDate(0, 0, 1) {
		require.Equal(t, at, axis.FromDate(date))
		if date.Weekday() != time.Saturday && date.Weekday() != time.Sunday {
			require.Equal(t, date.Format(time.DateOnly), axis.FormatTime(at))
			at++
		}
	}
}

func TestCountWeeks(t *testing.T) {
	for year, expected := range map[int][2]int{2014: {52, 53}, 2015: {53, 52}, 2019: {52, 52}, 2020: {53, 53}, 2025: {52, 53}, 2026: {53, 52}} {
		iso, us := CountWeeks(year)
		require.Equal(t, expected, [2]int{iso, us}, year)
	}
}
