package table

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/model"
)

func requireRoundTrip(t require.TestingT, data model.Data) {
	var file bytes.Buffer
	require.NoError(t, WriteData(&file, data))
	back, err := ReadData(bytes.NewReader(file.Bytes()), roundTripJSON(t, NewLayout(data)))
	require.NoError(t, err, "%s", &file)
	require.Equal(t, data.TimeAxis, back.TimeAxis)
	require.Equal(t, data.Ends, back.Ends)
	require.Equal(t, data.Sequences, back.Sequences)
	require.Len(t, back.Columns, len(data.Columns))
	for j, column := range data.Columns {
		require.Equal(t, column.Name, back.Columns[j].Name)
		require.Equal(t, column.Levels, back.Columns[j].Levels)
		require.True(t, slices.EqualFunc(column.Values, back.Columns[j].Values, func(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }))
	}
}

// Shuffled rows with gaps, written by encoding/csv and package time, come back as the series they were drawn from.
func TestAnySeriesIsRecovered(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		layout := rapid.SampledFrom(list("2006-01-02", "2006/1/2", "02.01.2006", "2 Jan 2006", "20060102", "2006-01-02T15:04:05Z", "2006-01-02 15:04")).Draw(t, "layout")
		step := 24 * time.Hour
		if strings.Contains(layout, "15") {
			step = 90 * time.Minute
		}
		start := time.Date(1900, 1, 1+rapid.IntRange(0, 50000).Draw(t, "start"), 0, 0, 0, 0, time.UTC)
		expected := rapid.SliceOfN(rapid.Float64Range(-1e9, 1e9), 2, 15).Draw(t, "values")
		var rows [][]string
		for i, v := range expected {
			if 1 < i && i < len(expected)-1 && rapid.IntRange(0, 4).Draw(t, "gap") == 0 {
				expected[i] = math.NaN()
				continue
			}
			rows = append(rows, list(start.Add(time.Duration(i)*step).Format(layout), fmt.Sprint(v), rapid.SampledFrom(list("=1+1", "'=1+1", "a,\"b\"", "c;d", "-", "é\x1b")).Draw(t, "word")))
		}
		var file strings.Builder
		w := csv.NewWriter(&file)
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(",;\t|")).Draw(t, "delimiter"), rapid.Bool().Draw(t, "CRLF")
		require.NoError(t, w.WriteAll(append([][]string{{"when", "y", "w"}}, rapid.Permutation(rows).Draw(t, "rows")...)))

		r, err := readText(file.String(), Options{Time: list("when"), Extra: list("w"), Decimal: "."})
		require.NoError(t, err)
		require.Equal(t, fmt.Sprint(expected), fmt.Sprint(r.Data.Columns[0].Values))
		for i, at := range r.Data.TimeAxis.Times {
			date, _ := r.Data.TimeAxis.ToDate(at)
			require.Equal(t, start.Add(time.Duration(i)*step), date)
		}
		requireRoundTrip(t, r.Data)
	})
}

func TestCorruptDataAreRejected(t *testing.T) {
	layout := NewLayout(model.Series([]int{3, 41}))
	for _, rows := range list("1,1,3\n", "1,1,3\n1,2,4", "1,1,3\n1,2,x\n", "1,1,3\n1,2\n", "1,1,3\n1,2,41\n1,3,0\n") {
		_, err := ReadData(strings.NewReader("sequence,time,y\n"+rows), layout)
		require.ErrorContains(t, err, "saved data", rows)
	}
}

func TestWriterKeepsTextAsText(t *testing.T) {
	var file strings.Builder
	w := NewWriter(&file)
	w.WriteText("=1+1", " @a", "-2+3", "-2", "\t=1", "a\x1b[31m\u202e\xff", `b,"c"`, "x;=1", "é")
	w.WriteFloat(math.NaN())
	w.WriteRounded(2.0/3, 3)
	require.NoError(t, w.EndRow())
	w.WriteFloat(math.Inf(1))
	require.NoError(t, w.EndRow())
	require.NoError(t, w.Flush())
	require.Equal(t, `'=1+1,' @a,'-2+3,-2,\t=1,a\x1b[31m\u202e\xff,"b,""c""","x;=1",é,,0.667`+"\n\"\"\n", file.String())
}

func TestWriterDoesNotAllocate(t *testing.T) {
	w := NewWriter(io.Discard)
	require.Zero(t, testing.AllocsPerRun(10000, func() {
		w.WriteText("site 1")
		w.WriteTime(model.TimeAxis{Unit: timeaxis.Days, Layout: "%d/%m/%Y"}, 18000)
		w.WriteInt(3)
		w.WriteFloat(0.1234)
		_ = w.EndRow()
	}))
}

func TestWriterReportsAFailedWrite(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	require.ErrorIs(t, WriteData(w, model.Series([]int{1})), io.ErrClosedPipe)
}
