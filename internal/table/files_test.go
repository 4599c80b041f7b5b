package table

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
)

func TestPublishedFiles(t *testing.T) {
	shared := os.Getenv("HMMC_SHARED")
	if shared == "" {
		t.Skip("HMMC_SHARED does not name the shared data directory")
	}
	open := func(name string, o Options) (Dataset, error) {
		text, err := os.ReadFile(filepath.Join(shared, "data", name))
		require.NoError(t, err)
		return readText(string(text), o)
	}
	for _, c := range []struct {
		file     string
		options  Options
		expected string
		last     float64
	}{
		{"as-published/california_births_1959.csv", Options{}, "365 steps (1959-01-01 to 1959-12-31), none missing", 50},
		{"as-published/cdc_ilinet_2024_25.csv", Options{Columns: list("ilitotal")}, "26 steps (2024-W40 to 2025-W13), none missing", 75523},
		{"as-published/denmark_covid_deaths.csv", Options{}, "1,065 steps (2020-03-11 to 2023-02-08), none missing", 0},
		{"as-published/denmark_covid_tests.csv", Options{Columns: list("NewPositive"), Thousands: "."}, "1,108 steps (2020-01-27 to 2023-02-07), none missing", 141},
		{"as-published/france_sentinelles_ili.csv", Options{Columns: list("inc"), Time: list("week")}, "1,832 steps (198444 to 201949), none missing", 25975},
		{"as-published/france_sentinelles_ili.csv", Options{Columns: list("inc")}, "1,832 steps (198444 to 201949), none missing", 25975},
		{"as-published/japan_pcr_positive_daily.csv", Options{}, "335 steps (2020/1/16 to 2020/12/15), none missing", 2402},
		{"as-published/montreal_bikes_2012.csv", Options{Columns: list("Berri 1")}, "310 steps (01/01/2012 to 05/11/2012), none missing", 2247},
		{"bike_hourly.csv", Options{Columns: list("count"), Time: list("date", "hour")}, "17,544 steps (2011-01-01 00:00 to 2012-12-31 23:00), 165 missing", 49},
		{"coal_disasters.csv", Options{}, `"count" by "year", 112 steps (1851-1962), none missing`, 1},
	} {
		r, err := open(c.file, c.options)
		require.NoError(t, err)
		require.Contains(t, r.Describe(), c.expected)
		require.Equal(t, c.last, r.Data.Columns[0].Values[r.Data.StepCount()-1], c.file)
	}
	_, err := open("as-published/denmark_covid_tests.csv", Options{Columns: list("NewPositive")})
	require.ErrorContains(t, err, "Options.Thousands = \".\"")
	_, err = open("hospital_arrivals.csv", withTime("date"))
	require.ErrorContains(t, err, "rows 2 and 3 have the same time")
	r, err := open("hospital_arrivals.csv", Options{Columns: list("count")})
	require.NoError(t, err)
	require.IsIncreasing(t, r.Data.Rows)
	require.Len(t, r.Data.Rows, 87648)
}

func TestWorkbook(t *testing.T) {
	book := excelize.NewFile()
	require.NoError(t, book.SetCellValue("Sheet1", "A1", "About these data"))
	_, err := book.NewSheet("Data")
	require.NoError(t, err)
	require.NoError(t, book.SetSheetRow("Data", "B2", &[]any{"when", "y"}))
	rounded, err := book.NewStyle(&excelize.Style{NumFmt: 1})
	require.NoError(t, err)
	require.NoError(t, book.SetColStyle("Data", "C", rounded))
	for i, cell := range list("B3", "B4", "B5") {
		require.NoError(t, book.SetSheetRow("Data", cell, &[]any{time.Date(2020, 2, 28+i, 0, 0, 0, 0, time.UTC), []float64{2.625, 7, 1.021}[i]}))
	}
	file, err := book.WriteToBuffer()
	require.NoError(t, err)
	r, err := readText(file.String(), Options{})
	require.NoError(t, err)
	require.Equal(t, "2020-02-28=2.625 2020-02-29=7 2020-03-01=1.021", formatSteps(r.Data))
	require.Equal(t, []int32{3, 4, 5}, r.Data.Rows)

	require.NoError(t, book.SetSheetCol("Sheet1", "A2", &[]any{4, nil, 9}))
	file, err = book.WriteToBuffer()
	require.NoError(t, err)
	_, err = readText(file.String(), Options{})
	require.ErrorContains(t, err, "Options.Sheet")
	_, err = readText(file.String(), Options{Sheet: "sheet1"})
	require.ErrorContains(t, err, "row 3 is empty")
	r, err = readText(file.String(), Options{Sheet: "sheet1", Blank: "missing"})
	require.NoError(t, err)
	require.Equal(t, "4 _ 9", formatSteps(r.Data))
}

func TestWorkbookSizeLimit(t *testing.T) {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	_, err := w.CreateRaw(&zip.FileHeader{Name: "xl/worksheets/sheet1.xml", UncompressedSize64: MaxWorkbookBytes + 1})
	require.NoError(t, err)
	require.NoError(t, w.Close())
	_, err = readText(file.String(), Options{})
	require.ErrorIs(t, err, errLargeWorkbook)
}

func TestScoreCasesNeedNoOptions(t *testing.T) {
	params, err := filepath.Glob("../../testdata/score/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, params)
	for _, name := range params {
		text, err := os.ReadFile(strings.TrimSuffix(name, "json") + "csv")
		require.NoError(t, err)
		var o Options
		if bytes.HasPrefix(text, []byte("id,")) {
			o = byID
		}
		r, err := readText(string(text), o)
		require.NoError(t, err)
		require.Equal(t, list("count"), r.Observed)
		require.Equal(t, bytes.Count(text, []byte("\n"))-1, r.Data.StepCount())
	}
}
