package table

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

func readText(text string, o Options) (Dataset, error) {
	return Read(context.Background(), "f.csv", strings.NewReader(text), o)
}

func list(names ...string) []string { return names }

// formatSteps formats the steps as time=value, with _ for a missing value and | between sequences.
func formatSteps(d model.Data) string {
	var steps []string
	for s := range d.Ends {
		if s > 0 {
			steps = append(steps, "|")
		}
		for t, end := d.SequenceRange(s); t < end; t++ {
			var values []string
			for _, c := range d.Columns {
				switch v := c.Values[t]; {
				case math.IsNaN(v):
					values = append(values, "_")
				case c.Levels != nil:
					values = append(values, fmt.Sprintf("%s#%v", c.Levels[int(v)], v))
				default:
					values = append(values, fmt.Sprint(v))
				}
			}
			step := strings.Join(values, ",")
			if d.TimeAxis.Times != nil {
				step = d.TimeAxis.FormatTime(d.TimeAxis.Times[t]) + "=" + step
			}
			steps = append(steps, step)
		}
	}
	return strings.Join(steps, " ")
}

var (
	y     = Options{Columns: list("y")}
	byID  = Options{Sequence: "id"}
	timeT = Options{Time: list("t")}
)

var validCases = []struct {
	name, text     string
	options        Options
	expected, note string
}{
	{"bare", "0\n3", Options{}, "0 3", ""},
	{"a single column is not the time", "time\n1\n2\n3\n4\n", Options{}, "1 2 3 4", ""},
	{"zeros beside a constant id", "id,count\n1,0\n1,0\n", Options{}, "0 0", ""},
	{"even counts beside years", "year,n\n2001,1\n2002,2\n2003,3\n", Options{}, "2001=1 2002=2 2003=3", ""},
	{"line ends", "y\r\n1\r5\n2\r\n\r\n\n", Options{}, "1 5 2", ""},
	{"count formats", "y\n3.0\n1e+05\n+2\n 7 \n\"4\"\n", Options{}, "3 100000 2 7 4", ""},
	{"missing", "y\nNA\n1\nnan\n\"\"\n.\n#N/A\n-999.0\nX\n", Options{Missing: list("-999", "X")}, "_ 1 _ _ _ _ _ _", ""},
	{"blank is missing", "y\n1\n\n2\n\n", Options{Blank: "missing"}, "1 _ 2", ""},
	{"blank is skipped", "y\n1\n\n2\n", Options{Blank: "skip"}, "1 2", ""},
	{"blank among times", "t,y\n1,4\n\n,\n2,9\n", Options{}, "1=4 2=9", ""},
	{"blank among columns", "x,y\n7,4\n\n2,9\n", y, "4 9", "Empty rows"},
	{"title and units", "Report\n\nday,y\n,kg\n1,5\n2,3\n3,9\n", Options{}, "1=5 2=3 3=9", "row of units"},
	{"details above", "Station,12\n\nid,Y\na,5\na,3\n", y, "5 3", "Skipped 1 row above"},
	{"comments", "sep=;\n# made by \"x\", y\nt;y\n1;2\n# pause\n2;7\n# end\n", Options{}, "1=2 2=7", ""},
	{"skip", "Report\ny\n4\n2\n9\n", Options{Skip: new(1), SkipLast: new(1)}, "4 2", "Options.SkipLast"},
	{"decimal commas", "t;y\n1;1,5\n2;1.234,5\n3;−2\n", Options{}, "1=1.5 2=1234.5 3=-2", ""},
	{"decimal commas alone", "y\n1,5\n2,25\n", Options{}, "1.5 2.25", ""},
	{"thousands", "y\n1,234,567\n1,021\n1 500\n12\n", Options{}, "1.234567e+06 1021 1500 12", ""},
	{"thousands by option", "y\n987\n1.021\n", Options{Thousands: "."}, "987 1021", ""},
	{"three decimals", "y\n1.021\n2.340\n", Options{}, "1.021 2.34", ""},
	{"tabs", "a b\ty\n1,5\t2\n3,5\t8\n", y, "2 8", ""},
	{"spaces, from R", "\"x\" \"y\"\n\"1\" 9 2\n\"2\"  3  8\n", y, "2 8", ""},
	{"row numbers, from pandas", ",0\n0,5\n1,3\n2,8\n", Options{}, "0=5 1=3 2=8", ""},
	{"by position", "5,1\n3,7\n9,2\n", Options{Columns: list("#2")}, "1 7 2", ""},
	{"UTF-16", "\xff\xfey\x00\n\x004\x00\n\x00", Options{}, "4", ""},
	{"Latin-1", "d\xf8de\n4\n", Options{Columns: list("DØDE"), Encoding: "latin1"}, "4", ""},
	{"categorical", "sky\nsun\nrain\nNA\nnone\nsun\n", Options{}, "sun#2 rain#1 _ none#0 sun#2", ""},
	{"strings without a header", "b\na\nb\n", Options{}, "b#1 a#0 b#1", ""},
	{"numbers as levels", "y\n10\n9\n10.0\n", Options{AllCategorical: true}, "10#1 9#0 10#1", ""},
	{"extras", "t,y,w,x\n1,4,b,.5\n2,1,a,\n4,2,b,1\n", Options{Extra: list("x", "w")}, "1=4,0.5,b#1 2=1,_,a#0 3=_,_,_ 4=2,1,b#1", "lacks 1 step"},
	{"extras alone", "x,z\n4,1\n2,1\n", Options{NoObservations: true, Columns: list("y"), Extra: list("x")}, "4 2", ""},
	{"a cyclic covariate", "hour,y\n0,1\n1,5\n2,3\n0,2\n1,2\n", Options{Extra: list("hour")}, "1,0 5,1 3,2 2,0 2,1", "may be a time"},
	{"labelled total", "id,y\na,1\na,2\nTotal,3\n", byID, "1 2", "Total"},
	{"a sequence called Total", "id,y\na,1\nTotal,3\nTotal,4\n", byID, "1 | 3 4", ""},
	{"free text that is not a total", "day,y,note\n1,4,\n2,3,total\n", y, "1=4 2=3", ""},
	{"total kept", "y\n5\n5\n5\n15\n", Options{SkipLast: new(0)}, "5 5 5 15", ""},
	{"sequences unnamed", "id,y\na,4\nb,1\nb,2\n", y, "4 1 2", "Options.Sequence = \"id\""},
	{"sequences interleaved", "t,id,y\n1,b,4\n1,a,5\n2,a,6\n2,b,7\n3,a,1\n", byID, "1=4 2=7 | 1=5 2=6 3=1", ""},
	{"sequences scattered", "id,y\nb,4\na,5\nb,7\n", byID, "4 7 | 5", "not all together"},
	{"one simulated sequence", "sequence,time,state,y\n1,1,1,4\n1,2,2,0\n", y, "1=4 2=0", ""},
	{"newest first", "date,y\n2020-03-01,1\n2020-02-29,5\n2020-02-27,2\n", Options{}, "2020-02-27=2 2020-02-28=_ 2020-02-29=5 2020-03-01=1", "sorted"},
	{"shuffled", "t,y\n3,1\n1,5\n2,2\n", timeT, "1=5 2=2 3=1", "sorted"},
	{"file order", "t,y\n3,1\n1,5\n3,2\n", Options{Time: list("none")}, "1 5 2", ""},
	{"gaps ignored", "t,y\n1,1\n2,5\n9,2\n", Options{Gaps: "ignore"}, "1=1 2=5 9=2", ""},
	{"uneven", "time,y\n0.13,1\n0.5,5\n1.7,2\n", Options{Gaps: "ignore"}, "0.13=1 0.5=5 1.7=2", ""},
	{"tenths", "t,y\n0.1,1\n0.2,5\n0.4,2\n", timeT, "0.1=1 0.2=5 0.3=_ 0.4=2", "lacks"},
	{"twos and threes", "t,y\n1,1\n3,5\n6,2\n", timeT, "1=1 2=_ 3=5 4=_ 5=_ 6=2", "lacks"},
	{"the step of an earlier file", "t,y\n1,1\n3,5\n", Options{Time: list("t"), Step: 1}, "1=1 2=_ 3=5", "lacks"},
	{"day first", "d,y\n12/01/2020,1\n13/01/2020,2\n", Options{}, "12/01/2020=1 13/01/2020=2", ""},
	{"month first", "d,y\n1/31/20,1\n2/2/20,2\n2/3/20,7\n", Options{}, "1/31/20=1 2/1/20=_ 2/2/20=2 2/3/20=7", "Two-digit"},
	{"month names", "d,y\n\"Feb 28, 2021\",1\n\"Mar 1, 2021\",2\n", Options{}, "Feb 28, 2021=1 Mar 1, 2021=2", ""},
	{"compact days", "d,y\n20201231,1\n20210101,2\n20210103,7\n", withTime("d"), "20201231=1 20210101=2 20210102=_ 20210103=7", "lacks"},
	{"month ends", "d,y\n2019-12-31,1\n2020-01-31,2\n2020-04-30,7\n", Options{}, "2019-12-31=1 2020-01-31=2 2020-02-29=_ 2020-03-31=_ 2020-04-30=7", "lacks"},
	{"months", "m,y\n2019-12,1\n2020-01,2\n", Options{}, "2019-12=1 2020-01=2", ""},
	{"months as a spreadsheet shows them", "Month,y\nJan-20,2\nDec-19,1\n", Options{}, "Dec-19=1 Jan-20=2", "sorted"},
	{"an hour beside daily dates", "date,hour,y\n2020-01-01,9,4\n2020-01-02,11,1\n2020-01-03,8,1\n2020-01-04,9,2\n", y, "2020-01-01=4 2020-01-02=1 2020-01-03=1 2020-01-04=2", ""},
	{"a time in an unknown format", "week,y\nS2,2\nS1,1\n", Options{}, "2 1", "may be a time"},
	{"quarters", "q,y\nQ4 2019,1\nQ1 2020,2\n", Options{}, "Q4 2019=1 Q1 2020=2", ""},
	{"ISO weeks", "w,y\n2020-W51,4\n2020-W52,1\n2021-W01,2\n", Options{}, "2020-W51=4 2020-W52=1 2020-W53=_ 2021-W01=2", "lacks"},
	{"US weeks", "year,week,y\n2014,52,1\n2014,53,5\n2015,1,2\n", Options{}, "2014-W52=1 2014-W53=5 2015-W01=2", ""},
	{"US weeks by option", "year,week,y\n2015,51,9\n2015,52,1\n2016,1,2\n", Options{Dates: "mmwr"}, "2015-W51=9 2015-W52=1 2016-W01=2", ""},
	{"month and year", "mo,year,y\nDec,2019,1\nJan,2020,2\n", withTime("mo", "year"), "2019-12=1 2020-01=2", ""},
	{"year, month and day", "year,month,day,y\n2020,2,29,1\n2020,3,1,2\n", Options{}, "2020-02-29=1 2020-03-01=2", ""},
	{"date and hour", "date,hour,y\n2020-01-01,23,1\n2020-01-01,24,5\n2020-01-02,1,2\n", Options{}, "2020-01-01 23:00=1 2020-01-02 00:00=5 2020-01-02 01:00=2", ""},
	{"date and time of day", "day,at,y\n2020-01-01,11:30 AM,1\n2020-01-01,12:00 PM,5\n", Options{}, "2020-01-01 11:30=1 2020-01-01 12:00=5", ""},
	{"daylight saving time", "t,y\n2020-03-29T01:00+01:00,1\n2020-03-29T03:00+02:00,5\n", Options{}, "2020-03-29T01:00+01:00=1 2020-03-29T02:00+01:00=5", ""},
	{"local midnights", "t,y\n2020-03-29T00:00+01:00,1\n2020-03-30T00:00+02:00,5\n", Options{}, "2020-03-29=1 2020-03-30=5", ""},
	{"milliseconds", "t,y\n2020-01-01 10:00:00.1,1\n2020-01-01 10:00:00.2,5\n2020-01-01 10:00:00.4,2\n", Options{},
		"2020-01-01 10:00:00.100=1 2020-01-01 10:00:00.200=5 2020-01-01 10:00:00.300=_ 2020-01-01 10:00:00.400=2", "lacks"},
	{"times of day", "t,y\n9:59,1\n10:00,5\n", Options{}, "09:59=1 10:00=5", ""},
}

func withTime(names ...string) Options { return Options{Time: names} }

func TestRead(t *testing.T) {
	for _, c := range validCases {
		t.Run(c.name, func(t *testing.T) {
			r, err := readText(c.text, c.options)
			require.NoError(t, err)
			require.Equal(t, c.expected, formatSteps(r.Data))
			if c.note == "" {
				require.Empty(t, r.Notes)
			} else {
				require.Contains(t, message.Join(r.Notes, " ").String(), c.note)
			}
			requireRoundTrip(t, r.Data)

			again, err := Read(t.Context(), "f.csv", iotest.OneByteReader(strings.NewReader(c.text)), roundTripJSON(t, r.Options))
			require.NoError(t, err, "with the resolved options")
			require.Equal(t, c.expected, formatSteps(again.Data))
		})
	}
}

func roundTripJSON[T any](t require.TestingT, value T) (back T) {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &back))
	return back
}

var invalidCases = []struct {
	text     string
	options  Options
	expected []string
}{
	{"", Options{}, list("no data")},
	{"y\n", Options{}, list("no rows")},
	{"y\nNA\nNA\n", Options{}, list("no value")},
	{"a,b\n5,1\n2,7\n9,3\n", Options{}, list(`"a", "b"`, "Options.Columns")},
	{"a,b\n0,1\n0,7\n0,3\n", Options{}, list(`"a", "b"`, "Options.Columns")},
	{"a,b\n5,1\n", y, list(`no column "y"`, `"a", "b"`)},
	{"y,y\n5,1\n", y, list(`"y#1", "y#2"`)},
	{"y\n1\n\n2\n", Options{}, list("row 3", "Options.Blank")},
	{"x,y\n1,5\n,\n2,3\n", y, list("row 3", "Options.Blank")},
	{"y\n1\n4\nfew\n2\n", Options{}, list("row 4", `"few"`, "Options.Missing = \"few\"")},
	{"y\n1\n-\n2\n", Options{}, list("row 3", "Options.Missing = \"-\"")},
	{"y\n1\nInf\n2\n", Options{}, list("row 3", "not a number")},
	{"y\n$5\n$7\n$5\n", y, list("row 2", "not a number")},
	{"y\nabout 7\n3\n4\n", Options{}, list("Options.Skip = 0 or Options.Skip = 1")},
	{"y\n987\n1.021\n", Options{}, list("row 3", "Options.Thousands = \".\"", "Options.Decimal = \".\"")},
	{"t,y\n1,987\n2,1.020\n", Options{}, list("row 3", "Options.Thousands = \".\"")},
	{"t,y\n1,\"1,021\"\n", Options{}, list("Options.Thousands = \",\"")},
	{"y\n1.5\n2.5\n\"3,5\"\n", Options{}, list("row 4", "Options.Decimal")},
	{"1,5\n2,7\n", Options{}, list("Options.Delimiter", "Options.Decimal")},
	{"t,y\n1,2\n2,3,5\n3,1\n", Options{}, list("row 3", "more cells")},
	{"t,y\n1,\"2\n2,3\n", Options{}, list("row 2", "quote")},
	{"y\n5\n9\n4\n8\n26\n", Options{}, list("row 6", "Options.SkipLast = 1")},
	{"t,y\n1,5\n2,9\n,14\n", Options{}, list("row 4", "Options.SkipLast = 1")},
	{"id,y\na,1\n,2\n", byID, list("row 3", "empty")},
	{"id,y\n\xe9,1\n", byID, list("row 2", "Options.Encoding")},
	{"d\xf8de\n1\n", Options{}, list("Options.Encoding")},
	{"y\x00\n\x001\x00\n\x00", Options{}, list("Options.Encoding")},
	{"t,y\n1,5\n2,3\n1,4\n", timeT, list("rows 2 and 4")},
	{"sequence,time,state,y\n1,1,1,4\n1,2,1,0\n2,1,2,3\n2,2,1,3\n", y, list("Options.Sequence = \"sequence\"")},
	{"year,y\n2001,5\n2002,3\n2003,3\n1998,4\n1999,1\n", Options{}, list("row 5", "Options.Sequence", "Options.Time = \"year\"")},
	{"t,y\n23:00,5\n00:00,3\n", timeT, list("midnight")},
	{"d,y\n01/02/2020,5\n01/03/2020,3\n", Options{}, list("Options.Dates = \"dmy\"")},
	{"d,y\n2021-02-28,5\n2021-02-29,3\n", Options{}, list("row 3", "not a time")},
	{"year,week,y\n2019,52,5\n2019,53,3\n", Options{}, list("row 3", "no week 53")},
	{"t,y\n0.13,1\n0.5,5\n1.7,2\n", timeT, list("Options.Gaps = \"ignore\"")},
	{"t,y\n1,1\n2,5\n1000000003,2\n", Options{}, list("gap of 1000000000", "row 4")},
	{"t,y\n1,1\n", Options{Columns: list("t"), Time: list("T")}, list("twice")},
	{"y\n1\n", Options{Gaps: "fill"}, list("Options.Gaps")},
	{"y\n1\n", Options{Encoding: "runes"}, list("Options.Encoding")},
	{"y\n1\n", Options{Decimal: ",", Thousands: ","}, list("both")},
	{"y\n1\n", Options{Sheet: "a"}, list("Options.Sheet")},
	{"PK\x03\x04rest", Options{}, list("zip")},
}

func TestInvalidInputIsRejected(t *testing.T) {
	for _, c := range invalidCases {
		_, err := readText(c.text, c.options)
		for _, part := range c.expected {
			require.ErrorContains(t, err, part, "%q", c.text)
		}
	}
}

func TestRowNumbersFollowSorting(t *testing.T) {
	r, err := readText("Title\nt,y\n4,40\n\n1,10\n2,20\n", timeT)
	require.NoError(t, err)
	require.Equal(t, []int32{5, 6, 0, 3}, r.Data.Rows)
	require.Equal(t, `Read f.csv: "y" by "t", 4 steps (1-4), 1 missing`, r.Describe())
}

func TestResolvedOptionsReadAShorterFile(t *testing.T) {
	first, err := readText("d;y\n01/11/2020;1,5\n01/12/2020;2\n01/01/2021;2\n", Options{Dates: "dmy"})
	require.NoError(t, err)
	later, err := readText("d;y\n01/02/2021;1.021\n01/04/2021;3\n", first.Options)
	require.NoError(t, err)
	require.Equal(t, "01/02/2021=1021 01/03/2021=_ 01/04/2021=3", formatSteps(later.Data))
}

func TestGroupErrorsAreIndependent(t *testing.T) {
	text := "d,site,y\n01/02/2020,a,1\n13/02/2020,b,5\n02/02/2020,a,2\n14/02/2020,b,lots\n01/02/2020,c,0\n01/02/2020,c,0\n03/02/2020,a,9\n02/02/2020,c,0\n"
	groups, err := ReadGroups(t.Context(), "f.csv", strings.NewReader(text), Options{}, "SITE")
	require.NoError(t, err)
	require.Len(t, groups, 3)
	require.Equal(t, "a", groups[0].Name)
	require.Equal(t, "01/02/2020=1 02/02/2020=2 03/02/2020=9", formatSteps(groups[0].Dataset.Data))
	require.Equal(t, []int32{2, 4, 8}, groups[0].Dataset.Data.Rows)
	require.ErrorContains(t, groups[1].Err, "row 5")
	require.ErrorContains(t, groups[2].Err, "rows 6 and 7")
}

func TestGzip(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, "y\n4\n1\n")
	require.NoError(t, w.Close())
	r, err := readText(packed.String(), Options{})
	require.NoError(t, err)
	require.Equal(t, "4 1", formatSteps(r.Data))
	_, err = readText(packed.String()[:packed.Len()-3], Options{})
	require.ErrorContains(t, err, "truncated")

	compressed := bufio.NewReader(&packed)
	member, err := gzip.NewReader(compressed)
	require.NoError(t, err)
	_, err = io.ReadAll(&gzipReader{member, compressed, 3})
	require.ErrorContains(t, err, "limit")
}

func TestLimits(t *testing.T) {
	var words, gaps strings.Builder
	for i := range MaxLevels + 2 {
		fmt.Fprintf(&words, "w%d\n", i)
	}
	for i := range 60 {
		fmt.Fprintf(&gaps, "%d,1\n%d,1\n", i*MaxGap, i*MaxGap+1)
	}
	for _, text := range []string{
		strings.Repeat("7", 3*MaxRowBytes), strings.Repeat("1,", MaxColumns+1) + "\n", words.String(), "t,y\n" + gaps.String(),
	} {
		_, err := readText(text, Options{Gaps: "missing"})
		require.ErrorContains(t, err, "limit")
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Read(ctx, "f.csv", strings.NewReader(generateCounts(5000)), byID)
	require.ErrorIs(t, err, context.Canceled)
}

func generateCounts(rows int) string {
	var text strings.Builder
	text.WriteString("id,count\n")
	for i := range rows {
		fmt.Fprintf(&text, "s%d,%d\n", i/1000, i*i%23)
	}
	return text.String()
}

func BenchmarkRead(b *testing.B) {
	for _, rows := range []int{10_000, 100_000, 1_000_000, 10_000_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			text := generateCounts(rows)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := readText(text, byID); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
