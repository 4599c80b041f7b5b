package timeaxis

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// DayOfMonthRange is the range of values of Axis.Day that are consistent with a set of dates. The dates are monthly if
// Min <= Max.
type DayOfMonthRange struct{ Min, Max int }

// Update narrows the range to the days that are consistent with st.
func (d *DayOfMonthRange) Update(st *Timestamp) {
	if d.Min > d.Max {
		return
	}
	d.Min = max(d.Min, st.Day)
	if st.Day < 28 || st.Day < time.Date(st.Year, time.Month(st.Month+1), 0, 0, 0, 0, 0, time.UTC).Day() {
		d.Max = min(d.Max, st.Day)
	}
}

// ConvertToDates converts times that are midnights at the UTC offset to Days or, if inMonths, to Months with the given
// day. Rounding absorbs daylight saving changes.
func (a *Axis) ConvertToDates(offset int, inMonths bool, day int) {
	days := Axis{Unit: Days}
	if a.Unit = Days; inMonths {
		a.Unit, a.Day = Months, day
	}
	for i, at := range a.Times {
		if a.Times[i] = math.Round((at + float64(offset)) / SecondsPerDay); inMonths {
			date, _ := days.ToDate(a.Times[i])
			a.Times[i] = a.FromDate(date)
		}
	}
}

// OffsetChange is the index of a row whose UTC offset differs from that of the row above, and that offset in seconds.
type OffsetChange struct{ Index, Offset int }

// AlignLocalTimes returns the instants with each local time kept and its UTC offset replaced by the first row's,
// if those lie on a grid of at least two hours that is coarser than the grid of the instants. Otherwise it returns nil.
func AlignLocalTimes(instants []float64, changes []OffsetChange) []float64 {
	if len(changes) < 2 || len(instants) < 3 {
		return nil
	}
	local, firstOffset := slices.Clone(instants), changes[0].Offset
	for i := range local {
		if len(changes) > 1 && changes[1].Index == i {
			changes = changes[1:]
		}
		local[i] += float64(changes[0].Offset - firstOffset)
	}
	// The divisor is in quarters of an hour, which absorbs jitter.
	findDivisor := func(times []float64) (divisor float64) {
		for _, at := range times {
			for difference := math.Abs(math.Round((at - times[0]) / 900)); difference > 0; {
				divisor, difference = difference, math.Mod(divisor, difference)
			}
		}
		return divisor
	}
	if divisor := findDivisor(local); divisor < 8 || divisor <= findDivisor(instants) {
		return nil
	}
	return local
}

// FormatSerialDate formats a spreadsheet serial date in ISO 8601, to the millisecond.
func FormatSerialDate(serial float64, from1904 bool) string {
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if from1904 {
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if 1 <= serial && serial < 60 {
		serial++ // spreadsheets count a 29 February 1900
	}
	localTime := time.UnixMilli(epoch.UnixMilli() + int64(math.Round(serial*864e5))).UTC()
	switch {
	case 0 <= serial && serial < 1:
		return localTime.Format("15:04:05.999")
	case serial == math.Floor(serial):
		return localTime.Format(time.DateOnly)
	}
	return localTime.Format("2006-01-02 15:04:05.999")
}

// FormatStep formats step with the unit of the axis, as in "7 days".
func (a Axis) FormatStep(step float64) string {
	unit := string(a.Unit)
	if a.Unit == TimeOfDay {
		unit = string(Seconds)
	}
	if step == 1 {
		unit = strings.TrimSuffix(unit, "s")
	}
	return strings.TrimSpace(fmt.Sprintf("%.7g %s", step, unit))
}
