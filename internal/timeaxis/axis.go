package timeaxis

import (
	"math"
	"strconv"
	"time"
)

// Unit specifies what the times of an Axis count.
type Unit string

// The units of an Axis.
const (
	Numbers   Unit = ""            // plain numbers without a calendar
	TimeOfDay Unit = "time of day" // seconds since midnight
	Seconds   Unit = "seconds"     // since 1970-01-01 00:00 UTC
	Days      Unit = "days"        // since 1970-01-01
	Weeks     Unit = "weeks"       // since the week that holds 1970-01-01
	Months    Unit = "months"      // 12 year + month - 1
	Quarters  Unit = "quarters"    // 4 year + quarter - 1
	// BusinessDays counts Mondays to Fridays since Monday 1969-12-29.
	BusinessDays Unit = "business days"
)

// SecondsPerDay ignores leap seconds, as Unix time does.
const SecondsPerDay = 24 * 60 * 60

// Axis is the time axis of a dataset. Times increase by Step, so they can be extended beyond the data.
type Axis struct {
	// Name is the name of the time column.
	Name string `json:"name,omitempty"`
	// Times[t] is the time of step t. If nil, each sequence counts its steps from 1.
	Times []float64 `json:"-"`
	// Step is the time between steps, or 0 if they are not regular.
	Step float64 `json:"step,omitempty"`
	Unit Unit    `json:"unit,omitempty"`
	// Layout is the format of a time; empty means ISO 8601. It is literal text except for %Y and %y (year), %m, %n, %b and
	// %B (month: 01, 1, Jan, January), %d and %e (day: 02, 2), %V (week), %q (quarter), %H, %M, %S, %f and %F (milli- and
	// microseconds).
	Layout string `json:"layout,omitempty"`
	// Day is the day of the month for Months, clamped to the length of each month.
	Day int `json:"day,omitempty"`
	// Offset is the time zone of Seconds, in seconds east of UTC.
	Offset int `json:"offset,omitempty"`
	// Sunday starts Weeks on Sunday, as US epidemiological (MMWR) weeks do. ISO weeks start on Monday.
	Sunday bool `json:"sunday,omitempty"`
	// StepNumbers[t] is the value of trend at step t if Step is 0. It applies only if it has the length of Times; otherwise
	// each sequence counts from 1.
	StepNumbers []float64 `json:"-"`
}

// FormatTime formats at in the layout of the axis.
func (a Axis) FormatTime(at float64) string { return string(a.AppendTime(nil, at)) }

// AppendTime appends FormatTime(at) to dst.
func (a Axis) AppendTime(dst []byte, at float64) []byte {
	if a.Unit == Numbers {
		if isInteger := int64(at); float64(isInteger) == at {
			return strconv.AppendInt(dst, isInteger, 10)
		}
		// Fifteen digits hide the rounding error of a sum of steps.
		return strconv.AppendFloat(dst, at, 'g', 15, 64)
	}
	localTime := a.toLocalTime(at)
	if a.Unit == Weeks {
		localTime = localTime.Add(3 * 24 * time.Hour) // a week belongs to the year of its middle day
	}
	year, month, day := localTime.Date()
	layout := a.selectLayout(at)
	for i := 0; i < len(layout); i++ {
		if layout[i] != '%' || i+1 == len(layout) {
			dst = append(dst, layout[i])
			continue
		}
		switch i++; layout[i] {
		case 'Y':
			dst = appendPadded(dst, year, 1000)
		case 'y':
			dst = appendPadded(dst, year%100, 10)
		case 'm':
			dst = appendPadded(dst, int(month), 10)
		case 'n':
			dst = appendPadded(dst, int(month), 1)
		case 'b':
			dst = append(dst, month.String()[:3]...)
		case 'B':
			dst = append(dst, month.String()...)
		case 'd':
			dst = appendPadded(dst, day, 10)
		case 'e':
			dst = appendPadded(dst, day, 1)
		case 'V':
			dst = appendPadded(dst, (localTime.YearDay()+6)/7, 10)
		case 'q':
			dst = appendPadded(dst, (int(month)+2)/3, 1)
		case 'H':
			dst = appendPadded(dst, localTime.Hour(), 10)
		case 'M':
			dst = appendPadded(dst, localTime.Minute(), 10)
		case 'S':
			dst = appendPadded(dst, localTime.Second(), 10)
		case 'f':
			dst = appendPadded(dst, localTime.Nanosecond()/1e6, 100)
		case 'F':
			dst = appendPadded(dst, localTime.Nanosecond()/1e3, 100_000)
		default:
			dst = append(dst, layout[i])
		}
	}
	return dst
}

// appendPadded appends n, zero-padded to the digit count of power, a power of ten.
func appendPadded(dst []byte, n, power int) []byte {
	if power == 10 && 0 <= n && n < 100 {
		return append(dst, byte('0'+n/10), byte('0'+n%10))
	}
	for ; power > 1 && n < power; power /= 10 {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, int64(n), 10)
}

func (a Axis) selectLayout(at float64) string {
	switch isInteger := at == math.Floor(at); {
	case a.Layout != "":
		return a.Layout
	case a.Unit == TimeOfDay && isInteger:
		return "%H:%M:%S"
	case a.Unit == TimeOfDay:
		return "%H:%M:%S.%F"
	case a.Unit == Seconds && isInteger:
		return "%Y-%m-%dT%H:%M:%S"
	case a.Unit == Seconds:
		return "%Y-%m-%dT%H:%M:%S.%F"
	case a.Unit == Weeks:
		return "%Y-W%V"
	case a.Unit == Quarters:
		return "%Y-Q%q"
	case a.Unit == Months && a.Day == 0:
		return "%Y-%m"
	}
	return "%Y-%m-%d"
}

// toLocalTime returns the local date and time of at, represented in UTC.
func (a Axis) toLocalTime(at float64) time.Time {
	n := int64(math.Floor(at))
	switch a.Unit {
	case Days:
		return time.Unix(n*SecondsPerDay, 0).UTC()
	case BusinessDays:
		weekends := int64(math.Floor(at / 5))
		return time.Unix((n+2*weekends-3)*SecondsPerDay, 0).UTC()
	case Weeks:
		return time.Unix((7*n-a.getWeekOffset())*SecondsPerDay, 0).UTC()
	case Months:
		last := time.Date(0, time.Month(n+2), 0, 0, 0, 0, 0, time.UTC)
		return last.Add(time.Duration(min(max(a.Day, 1)-last.Day(), 0)) * 24 * time.Hour)
	case Quarters:
		return time.Date(0, time.Month(3*n+1), 1, 0, 0, 0, 0, time.UTC)
	}
	return time.Unix(n+int64(a.Offset), 1000*int64(math.Round((at-float64(n))*1e6))).UTC()
}

// getWeekOffset returns the number of days from the start of week 0 to Thursday 1970-01-01.
func (a Axis) getWeekOffset() int64 {
	if a.Sunday {
		return 4
	}
	return 3
}

// ToDate converts at to a date, and reports whether the unit has dates. A week, a month or a quarter maps to its first
// day, or to a.Day.
func (a Axis) ToDate(at float64) (date time.Time, ok bool) {
	if a.Unit == Numbers || a.Unit == TimeOfDay {
		return time.Time{}, false
	}
	date = a.toLocalTime(at)
	if a.Offset != 0 {
		date = date.Add(-time.Duration(a.Offset) * time.Second).In(time.FixedZone("", a.Offset))
	}
	return date, true
}

// FromDate is the inverse of ToDate. It returns the day, week, month or quarter that contains date, or its seconds to
// the microsecond. In BusinessDays a weekend maps to the next Monday.
func (a Axis) FromDate(date time.Time) float64 {
	_, offset := date.Zone()
	days := math.Floor(float64(date.Unix()+int64(offset)) / SecondsPerDay)
	switch a.Unit {
	case Days:
		return days
	case BusinessDays:
		weeks := math.Floor((days + 3) / 7)
		return 5*weeks + min(days+3-7*weeks, 5)
	case Weeks:
		return math.Floor((days + float64(a.getWeekOffset())) / 7)
	case Months:
		return float64(12*date.Year() + int(date.Month()) - 1)
	case Quarters:
		return float64(4*date.Year() + (int(date.Month())-1)/3)
	}
	return float64(date.Unix()) + float64(date.Nanosecond()/1000)/1e6
}

// YearWeek returns the year and the week number of a time in Weeks.
func (a Axis) YearWeek(at float64) (year, week int) {
	middle := a.toLocalTime(at).AddDate(0, 0, 3)
	return middle.Year(), (middle.YearDay() + 6) / 7
}

// CountWeeks returns the number of weeks of year in the ISO and in the US (MMWR) calendar.
func CountWeeks(year int) (iso, us int) {
	date := time.Date(year, 12, 28, 0, 0, 0, 0, time.UTC) // always in the last week
	isoAxis, usAxis := Axis{Unit: Weeks}, Axis{Unit: Weeks, Sunday: true}
	_, iso = isoAxis.YearWeek(isoAxis.FromDate(date))
	_, us = usAxis.YearWeek(usAxis.FromDate(date))
	return iso, us
}

// ConvertTime expresses a time in the unit of target. It reports false if the units differ and either has no dates.
func (a Axis) ConvertTime(at float64, target Axis) (converted float64, ok bool) {
	if a.Unit == target.Unit {
		return at, true
	}
	date, dated := a.ToDate(at)
	_, targetDated := target.ToDate(0)
	return target.FromDate(date), dated && targetDated
}

// AddSteps returns at + steps*Step, and reports whether the axis is regular.
func (a Axis) AddSteps(at float64, steps int) (later float64, ok bool) {
	step := a.Step
	if step == 0 && a.Times == nil && a.Name == "" {
		step = 1
	}
	later = at + float64(steps)*step
	if a.Unit == Seconds || a.Unit == TimeOfDay {
		later = a.FromDate(Axis{}.toLocalTime(later)) // to the microsecond, as labels are
	}
	return later, step > 0
}

// CountStepsPerDay returns the number of steps in a day, or 0 unless a has regular calendar times.
func (a Axis) CountStepsPerDay() float64 {
	perDay := map[Unit]float64{
		TimeOfDay: 86400, Seconds: 86400, Days: 1, BusinessDays: 5.0 / 7, Weeks: 1.0 / 7, Months: 12 / 365.25, Quarters: 4 / 365.25,
	}
	if a.Step <= 0 {
		return 0
	}
	return perDay[a.Unit] / a.Step
}
