package table

import (
	"slices"
	"strings"
	"time"

	"github.com/hmmc-dev/hmmc/internal/timeaxis"
)

// token is a sequence of digits or of letters in a date.
type token struct {
	begin, end, value int
	verb              byte // of timeaxis.Axis.Layout, or '-' for literal text
}

// timestampParser parses dates and times, and records their format.
type timestampParser struct {
	order  string // "dmy", "mdy" or "ymd", for ambiguous dates
	period byte   // implied by the column name: 'V' makes 2020-05 a week, and 'm' makes Jan-20 a month
	// compact is the verb of the last field of 202005, 20201 or 20200531. If 0, such cells are not dates.
	compact byte

	tokens               [6]token
	shape                [6]byte // per token: Y four digits, n one or two, b a month, or a letter
	tokenCount           int
	shortMonth, shortDay bool // a value had no leading zero
}

// parse reads a date, a time of day, or both, into s.
func (p *timestampParser) parse(cell []byte, s *timeaxis.Timestamp) bool {
	rest, ok := p.tokenise(cell)
	if !ok {
		return false
	}
	verbs := p.resolveVerbs()
	if len(verbs) != p.tokenCount || p.tokenCount == 0 && len(rest) == 0 {
		return false
	}
	for i := range p.tokenCount {
		t := &p.tokens[i]
		if t.verb = verbs[i]; !s.SetField(t.verb, t.value) {
			return false
		}
		if t.end-t.begin == 1 {
			p.shortMonth, p.shortDay = p.shortMonth || t.verb == 'm', p.shortDay || t.verb == 'd'
		}
	}
	return len(rest) == 0 || (p.tokenCount == 0 || s.Day > 0) && parseTimeOfDay(rest, s)
}

// tokenise splits the date, and returns the time of day that follows it.
func (p *timestampParser) tokenise(cell []byte) (axis []byte, ok bool) {
	p.tokenCount = 0
	for i := 0; i < len(cell); {
		begin := i
		switch b := cell[i]; {
		case p.tokenCount > 3:
			return nil, false
		case isDigit(b):
			if i = skipDigits(cell, i); i < len(cell) && cell[i] == ':' {
				return cell[begin:], true
			}
			if !p.addNumber(cell, begin, i) {
				return nil, false
			}
		case isLetter(b):
			for i < len(cell) && isLetter(cell[i]) {
				i++
			}
			if !p.addWord(cell, begin, i) {
				return nil, false
			}
		case b == '-' && i > 0 || b == '/' || b == '.' || b == ' ' || b == ',' || b == '_':
			i++
		case i+3 <= len(cell) && slices.Contains([]string{"年", "月", "日", "년", "월", "일"}, string(cell[i:i+3])):
			i += 3
		default:
			return nil, false
		}
	}
	return nil, true
}

func (p *timestampParser) addToken(shape byte, begin, end, value int) {
	p.shape[p.tokenCount], p.tokens[p.tokenCount] = shape, token{begin: begin, end: end, value: value}
	p.tokenCount++
}

func (p *timestampParser) addNumber(cell []byte, begin, end int) bool {
	value, _ := parseDigits(cell[begin:end])
	switch size := end - begin; {
	case size <= 2:
		p.addToken('n', begin, end, int(value))
	case size == 4:
		p.addToken('Y', begin, end, int(value))
	case p.tokenCount == 0 && p.compact != 0 && size == compactLengths[p.compact]:
		p.addNumber(cell, begin, begin+4)
		for i := begin + 4; i < end; i += 2 {
			p.addNumber(cell, i, min(i+2, end))
		}
	default:
		return false
	}
	return true
}

// compactLengths is the digit count of a compact date, by the verb of its last field.
var compactLengths = [...]int{'q': len("20201"), 'm': len("202005"), 'V': len("202005"), 'd': len("20200531")}

func (p *timestampParser) addWord(cell []byte, begin, end int) bool {
	word := cell[begin:end]
	if len(word) == 1 {
		letter := word[0] | 0x20
		if letter != 't' {
			p.addToken(letter, begin, end, 0)
		}
		return letter == 'w' || letter == 'q' || letter == 'm' || letter == 't' && p.tokenCount == 3
	}
	if month := parseMonthName(word); month > 0 {
		p.addToken('b', begin, end, month)
		return true
	}
	for day := range time.Weekday(7) {
		if p.tokenCount == 0 && isAbbreviation(word, day.String()) {
			return true
		}
	}
	return false
}

func isAbbreviation(word []byte, name string) bool {
	return 3 <= len(word) && len(word) <= len(name) && strings.EqualFold(string(word), name[:len(word)])
}

func parseMonthName(word []byte) int {
	for month := time.January; month <= time.December; month++ {
		if isAbbreviation(word, month.String()) {
			return int(month)
		}
	}
	return 0
}

// fixedShapes maps each token shape that has one interpretation to its layout verbs.
var fixedShapes = map[string]string{
	"nbY": "dbY", "nbn": "dby", "bnY": "bdY", "Ybn": "Ybd", "Yb": "Yb", "bY": "bY",
	"Ymn": "Y-m", "Ywn": "Y-V", "wnY": "-VY", "Yqn": "Y-q", "qnY": "-qY",
}

// resolveVerbs returns the layout verb of each token, or "" if the tokens are not a date.
func (p *timestampParser) resolveVerbs() string {
	switch shape := string(p.shape[:p.tokenCount]); {
	case shape == "Ynn":
		return "Ymd"
	case shape == "nnY" && p.order == "mdy":
		return "mdY"
	case shape == "nnY":
		return "dmY"
	case shape == "nnn":
		return p.order
	case shape == "Yn" && (p.period == 'V' || p.compact == 'V'):
		return "YV"
	case shape == "Yn" && (p.period == 'q' || p.compact == 'q'):
		return "Yq"
	case shape == "Yn":
		return "Ym"
	case shape == "nY" && p.period == 'V':
		return "VY"
	case shape == "nY":
		return "mY"
	case shape == "bn" && p.period == 'm':
		return "by"
	default:
		return fixedShapes[shape]
	}
}

// inferLayout returns the timeaxis.Axis.Layout of the date in cell, and its separator from the time of day.
func (p *timestampParser) inferLayout(cell []byte) (date, separator string) {
	if !p.parse(cell, new(timeaxis.Timestamp)) || p.tokenCount == 0 {
		return "", ""
	}
	at := p.tokens[0].begin
	for _, t := range p.tokens[:p.tokenCount] {
		date += string(cell[at:t.begin])
		switch at = t.end; {
		case t.verb == '-':
			date += string(cell[t.begin:t.end])
		case t.verb == 'm' && p.shortMonth:
			date += "%n"
		case t.verb == 'd' && p.shortDay:
			date += "%e"
		case t.verb == 'b' && t.end-t.begin > 4:
			date += "%B"
		default:
			date += "%" + string(t.verb)
		}
	}
	if at < len(cell) && cell[at] == 'T' {
		return date, "T"
	}
	if at < len(cell) && cell[at] >= 0x80 {
		date += string(cell[at : at+3]) // the CJK character for day or month
	}
	return date, " "
}

// parseTimeOfDay parses a time of day such as 9:05, 09:05:30.25 or 9:05 PM, with an optional time zone.
func parseTimeOfDay(cell []byte, s *timeaxis.Timestamp) bool {
	var parts [3]int64
	i, n := 0, 0
	for ; n < 3 && (n == 0 || i < len(cell) && cell[i] == ':'); n++ {
		begin := i + min(n, 1)
		if i = skipDigits(cell, begin); i == begin || i > begin+2 {
			return false
		}
		parts[n], _ = parseDigits(cell[begin:i])
	}
	var fraction time.Duration
	if n == 3 && i < len(cell) && (cell[i] == '.' || cell[i] == ',') {
		scale := time.Second
		for i++; i < len(cell) && isDigit(cell[i]); i++ {
			scale /= 10
			fraction += time.Duration(cell[i]-'0') * scale
		}
	}
	rest := cell[i:]
	if word := strings.TrimSpace(string(rest)); strings.EqualFold(word, "am") || strings.EqualFold(word, "pm") {
		if parts[0] > 12 {
			return false
		}
		if parts[0], rest = parts[0]%12, nil; word[0]|0x20 == 'p' {
			parts[0] += 12
		}
	}
	s.HasTimeOfDay, s.HasSeconds, s.Zone = true, n == 3, rest
	s.TimeOfDay = time.Duration(3600*parts[0]+60*parts[1]+parts[2])*time.Second + fraction.Truncate(time.Microsecond)
	return n >= 2 && parts[1] < 60 && parts[2] < 60 && s.TimeOfDay <= 24*time.Hour && parseZone(rest, s)
}

func parseZone(zone []byte, s *timeaxis.Timestamp) bool {
	if len(zone) > 0 && zone[0] == ' ' {
		zone = zone[1:]
	}
	switch string(zone) {
	case "", "Z", "UTC", "GMT":
		return true
	}
	if len(zone) < 3 || zone[0] != '+' && zone[0] != '-' {
		return false
	}
	hours, ok := parseDigits(zone[1:3])
	var minutes int64
	if ok && len(zone) > 3 {
		minutes, ok = parseDigits(zone[len(zone)-2:])
		ok = ok && (len(zone) == 5 || len(zone) == 6 && zone[3] == ':')
	}
	if s.Offset = int(3600*hours + 60*minutes); zone[0] == '-' {
		s.Offset = -s.Offset
	}
	return ok && hours <= 18 && minutes < 60
}

// isTimestamp reports whether cell is a date or a time in any field order.
func isTimestamp(cell []byte) bool {
	for _, p := range []timestampParser{{order: "dmy", period: 'm'}, {order: "mdy", period: 'V'}, {order: "ymd"}} {
		if p.parse(cell, new(timeaxis.Timestamp)) {
			return true
		}
	}
	return false
}
