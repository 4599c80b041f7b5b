package timeaxis

import "time"

// Timestamp holds the fields of a date and a time. An absent field is 0.
type Timestamp struct {
	Year, Quarter, Month, Week, Day int

	HasTimeOfDay, HasSeconds bool
	TimeOfDay                time.Duration // since midnight
	Zone                     []byte        // as written in the file
	Offset                   int           // seconds east of UTC
}

// InferUnit returns the unit of the finest field that is set.
func (s *Timestamp) InferUnit() Unit {
	switch {
	case s.Year == 0:
		return TimeOfDay
	case s.HasTimeOfDay:
		return Seconds
	case s.Day > 0:
		return Days
	case s.Week > 0:
		return Weeks
	case s.Quarter > 0:
		return Quarters
	}
	return Months
}

// ToTime returns the time of s on axis, and reports whether its day or week exists. If Month is 0, Day is the day of the
// year.
func (s *Timestamp) ToTime(axis *Axis) (at float64, ok bool) {
	switch axis.Unit {
	case TimeOfDay:
		return axis.FromDate(time.Unix(0, int64(s.TimeOfDay))), true
	case Weeks:
		firstWeek := func(year int) float64 { return axis.FromDate(time.Date(year, 1, 4, 0, 0, 0, 0, time.UTC)) }
		at = firstWeek(s.Year) + float64(s.Week-1)
		return at, s.Week > 0 && at < firstWeek(s.Year+1)
	}
	date := time.Date(s.Year, time.Month(max(s.Month, 3*s.Quarter, 1)), max(s.Day, 1), 0, 0, 0, 0, time.UTC)
	ok = s.Day <= 28 || date.Year() == s.Year && (s.Month == 0 || date.Day() == s.Day)
	if axis.Unit == Seconds {
		date = date.Add(s.TimeOfDay - time.Duration(s.Offset)*time.Second)
	}
	return axis.FromDate(date), ok
}

// SetField sets the field with the given verb of Axis.Layout, and reports whether value is in range.
func (s *Timestamp) SetField(verb byte, value int) bool {
	maxValue := 9999
	switch verb {
	case 'y':
		s.Year = 1950 + (value+50)%100
		return true
	case 'Y':
		s.Year = value
	case 'm', 'b':
		s.Month, maxValue = value, 12
	case 'd':
		s.Day, maxValue = value, 31
	case 'j':
		s.Day, maxValue = value, 366
	case 'V':
		s.Week, maxValue = value, 53
	case 'q':
		s.Quarter, maxValue = value, 4
	case 'H':
		s.HasTimeOfDay, s.TimeOfDay = true, time.Duration(value)*time.Hour
		return 0 <= value && value <= 24
	case 'M':
		s.TimeOfDay += time.Duration(value) * time.Minute
		return value < 60
	case 'S':
		s.HasSeconds, s.TimeOfDay = true, s.TimeOfDay+time.Duration(value)*time.Second
		return value < 60
	default:
		return true
	}
	return 1 <= value && value <= maxValue
}
