package table

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
	"gonum.org/v1/gonum/floats"
)

func loadInputFile(t *testing.T, name string) string {
	content, err := os.ReadFile(filepath.Join("testdata", "input", name))
	require.NoError(t, err)
	return string(content)
}

func TestInputFileValues(t *testing.T) {
	cases, point := Options{Columns: list("cases")}, Options{Thousands: "."}
	for _, c := range []struct {
		file            string
		options         Options
		expectedSum     float64
		expectedSummary string
	}{
		{"hash-labels.csv", cases, 350, "40 steps"},
		{"lone-quotes.csv", cases, 350, "40 steps"},
		{"total-first.csv", cases, 350, "40 steps"},
		{"thousands-point.csv", point, 46213, "40 steps"},
		{"thousands-tab.tsv", point, 70209, "40 steps"},
		{"thousands-text.xlsx", point, 41163, "40 steps"},
		{"us-thousands.csv", Options{}, 38860, "40 steps"},
		{"format-yyyymm.xlsx", Options{}, 224, "40 steps (2020-01-01 to 2023-04-01)"},
		{"format-unit.xlsx", Options{}, 224, "40 steps (2023-01-02 to 2023-02-10)"},
		{"zero-padded.csv.gz", Options{}, 224, "40 steps"},
	} {
		t.Run(c.file, func(t *testing.T) {
			r, err := readText(loadInputFile(t, c.file), c.options)
			require.NoError(t, err)
			require.Contains(t, r.Describe(), c.expectedSummary)
			require.Equal(t, c.expectedSum, floats.Sum(r.Data.Columns[0].Values))
		})
	}
}

func TestInputFileErrors(t *testing.T) {
	for file, expected := range map[string]string{
		"thousands-point.csv":  `row 27, column "casos": 1.945 may be 1945 .* Options.Thousands = "\."`,
		"thousands-tab.tsv":    `row 2, column "Faelle": 1.307 may be 1307 .* Options.Thousands = "\."`,
		"thousands-text.xlsx":  `column "cases": 1\.\d{3} may be .* Options.Thousands = "\."`,
		"truncated-sheet.xlsx": "corrupt after row 20",
	} {
		_, err := readText(loadInputFile(t, file), Options{})
		require.Regexp(t, expected, err, file)
	}
}

func TestHashGroupsKeepAllRows(t *testing.T) {
	groups, err := ReadGroups(t.Context(), "f.csv", strings.NewReader(loadInputFile(t, "hash-groups.csv")), Options{}, "store")
	require.NoError(t, err)
	require.Len(t, groups, 3)
	sum := 0.0
	for _, group := range groups {
		require.NoError(t, group.Err)
		require.Equal(t, 30, group.Dataset.Data.StepCount())
		sum += floats.Sum(group.Dataset.Data.Columns[0].Values)
	}
	require.Equal(t, 584.0, sum)
}

func TestNumericCovariates(t *testing.T) {
	text := loadInputFile(t, "numeric-covariates.csv")
	r, err := readText(text, Options{Columns: list("y"), Extra: list("pct")})
	require.NoError(t, err)
	require.Equal(t, []float64{0.004, 0.046}, r.Data.Columns[1].Values[:2])
	_, err = readText(text, Options{Columns: list("y"), Extra: list("xs")})
	require.Regexp(t, `row 3, column "xs": "-" is not a number.* Options.Missing = "-"`, err)
}

func compressText(t *testing.T, text string) string {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	fmt.Fprint(w, text)
	require.NoError(t, w.Close())
	return compressed.String()
}

// buildWorkbook returns a workbook with the given sheetData content. Style 1 has numberFormat.
func buildWorkbook(t *testing.T, numberFormat, sheetData string) string {
	book := excelize.NewFile()
	_, err := book.NewStyle(&excelize.Style{CustomNumFmt: &numberFormat})
	require.NoError(t, err)
	template, err := book.WriteToBuffer()
	require.NoError(t, err)
	parts, err := zip.NewReader(bytes.NewReader(template.Bytes()), int64(template.Len()))
	require.NoError(t, err)
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, part := range parts.File {
		if part.Name != "xl/worksheets/sheet1.xml" {
			require.NoError(t, w.Copy(part))
		}
	}
	sheet, err := w.Create("xl/worksheets/sheet1.xml")
	require.NoError(t, err)
	_, err = io.WriteString(sheet, `<worksheet><sheetData><row><c t="str"><v>t</v></c><c t="str"><v>y</v></c></row>`+sheetData+"</sheetData></worksheet>")
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return archive.String()
}

// formatRows returns worksheet rows with the times 1, 2, ... and the given y cells.
func formatRows(cells ...string) (sheetData string) {
	for i, cell := range cells {
		sheetData += fmt.Sprintf("<row><c><v>%d</v></c>%s</row>", i+1, cell)
	}
	return sheetData
}

func TestInputVariantValues(t *testing.T) {
	withX := Options{Columns: list("y"), Extra: list("x")}
	const four, formula = "<c><v>4</v></c>", "<c><f>B2*2</f><v/></c>"
	const dateRows = `<row><c s="1"><v>43831</v></c><c><v>4</v></c></row><row><c s="1"><v>43862</v></c><c><v>9</v></c></row>`
	for _, c := range []struct {
		name, text string
		options    Options
		expected   string
	}{
		{"hash labels between comments", "# export\nid;y\n#a;4\n# b;1\n#c;7\n# end\n", y, "4 1 7"},
		{"hash labels without a header", "#a,4\n#b,1\nc,7\n", Options{Columns: list("#2")}, "4 1 7"},
		{"hash header", "#id,y\n#a,4\n#b,1\n#c,\n", y, "4 1 _"},
		{"hash levels", "colour\n#f00\n#0f0\n#f00\n", Options{}, "#f00#1 #0f0#0 #f00#1"},
		{"comment with a number", "# rate,10\nid,y\na,4\nb,1\n# end, at last\n", y, "4 1"},
		{"padded comment", "t,y\n1,4\n# pause,\n2,1\n", y, "1=4 2=1"},
		{"three ditto marks", "y,note\n4,a\n1,\"\n7,\"\n2,\"\n", y, "4 1 7 2"},
		{"multi-line note", "note,y\n\"a, b\nc\",4\nd,1\n", y, "4 1"},
		{"total above dates", "date,y\nTotal,12\n2020-01-01,4\n2020-01-02,1\n2020-01-03,7\n", Options{}, "2020-01-01=4 2020-01-02=1 2020-01-03=7"},
		{"totals at both ends", "id;y\nGesamt;12\na;4\nb;1\nc;7\nGesamt;12\n", y, "4 1 7"},
		{"leading total kept", "id,y\nTotal,12\na,4\nb,1\nc,7\n", Options{Columns: list("y"), SkipLast: new(0)}, "12 4 1 7"},
		{"leading group named Total", "id,y\nTotal,3\nTotal,4\na,1\na,2\n", byID, "3 4 | 1 2"},
		{"dash as a unit", "date,y\n,-\n2020-01-01,4\n2020-01-02,1\n", y, "2020-01-01=4 2020-01-02=1"},
		{"Total in every row", "age,y\nTotal,4\nTotal,1\nTotal,7\n", y, "4 1 7"},
		{"gzip members with padding", compressText(t, "y\n4\n") + compressText(t, "1\n") + "\x00", Options{}, "4 1"},
		{"gzip padding above the buffer size", compressText(t, "y\n4\n1\n") + strings.Repeat("\x00", 10240), Options{}, "4 1"},
		{"comma thousands with tabs", "id\ty\na\t850\nb\t1,201\nc\t2,220\nd\t12,001\n", y, "850 1201 2220 12001"},
		{"comma thousands in one column", "y\n850\n1,201\n2,220\n1,001\n", y, "850 1201 2220 1001"},
		{"three decimals in one column", "y\n5.123\n4.876\n5.120\n", y, "5.123 4.876 5.12"},
		{"three decimals with commas", "d,y\n02.01.2023,5.123\n03.01.2023,4.870\n", y, "02.01.2023=5.123 03.01.2023=4.87"},
		{"three decimals with tabs", "d\ty\n2023-01-02\t5.123\n2023-01-03\t4.876\n", y, "2023-01-02=5.123 2023-01-03=4.876"},
		{"three decimals in a covariate", "y,x\n4,5.123\n1,4.876\n", withX, "4,5.123 1,4.876"},
		{"separator from another column", "x,y\n0.5,1.021\n7,2.340\n", y, "1.021 2.34"},
		{"percent with a decimal comma", "y;x\n4;4,6 %\n1;-50 %\n3;0\n", withX, "4,0.046 1,-0.5 3,0"},
		{"observed percent", "y\n5%\n1.250%\n", y, "0.05 0.0125"},
		{"dose levels", "y,x\n4,10mg\n1,20mg\n", withX, "4,10mg#0 1,20mg#1"},
		{"month name format", buildWorkbook(t, "[$-409]mmmm", dateRows), y, "2020-01-01=4 2020-02-01=9"},
		{"compact date format", buildWorkbook(t, "ddmmyyyy", dateRows), y, "2020-01-01=4 2020-02-01=9"},
		{"month name as a unit", buildWorkbook(t, `0" may"`, formatRows(`<c s="1"><v>7</v></c>`, `<c s="1"><v>2</v></c>`)), y, "1=7 2=2"},
		{"escaped unit", buildWorkbook(t, `[Red]0\/\h`, formatRows(`<c s="1"><v>707</v></c>`, `<c s="1"><v>1.945</v></c>`)), y, "1=707 2=1.945"},
		{"stored formula values", buildWorkbook(t, "0", formatRows(four, `<c t="str"><f>""</f><v/></c>`, "<c><f>B2*2</f><v>8</v></c>")), y, "1=4 2=_ 3=8"},
		{"formula in an unused column", buildWorkbook(t, "0", formatRows(four+formula, four+formula)), y, "1=4 2=4"},
		{"formula in a total", buildWorkbook(t, "0", formatRows(four, four)+`<row><c t="str"><v>Total</v></c>`+formula+"</row>"), y, "1=4 2=4"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, err := readText(c.text, c.options)
			require.NoError(t, err)
			require.Equal(t, c.expected, formatSteps(r.Data))
		})
	}
}

func TestInputVariantErrors(t *testing.T) {
	withX := Options{Columns: list("y"), Extra: list("x")}
	const four, formula = "<c><v>4</v></c>", "<c><f>B2*2</f><v/></c>"
	prices := "y,x\n"
	for i := range maxNumericLevels + 1 {
		prices += fmt.Sprintf("1,$%d.50\n", i)
	}
	for _, c := range []struct {
		name, text string
		options    Options
		expected   string
	}{
		{"quote closed by an inch mark", "note,y\na,4\n\"big,1\nb,7\n12\",2\nc,5\n", y, "row 3 has a quote"},
		{"quote in the last column", "y,note\n4,\"a\n1,b\n7,c\"\n2,d\n3,e\n", y, "row 2 has a quote"},
		{"unlabelled leading total", "id,y\nAll wards,20\na,4\nb,5\nc,6\nd,5\n", y, "row 2.* 20 is the sum of the rows below.*Options.SkipLast = 0"},
		{"total label after the sample", "id,y\nTotal,3\n" + strings.Repeat("a,1\n", 200) + "Total,4\na,1\n", y, "rows 2 and 203.*Options.SkipLast = 0"},
		{"bound in a covariate", "id,y,x\na,<5,<5\nb,7,9\nc,8,6\nd,9,6\n", withX, `row 2, column "x": "<5" is not a number`},
		{"range among numbers", "y\n<5\n7\n5-10\n8\n", y, `row 4.*"5-10" is not a number`},
		{"bound with another decimal separator", "t;y\n1;1.5\n2;<0,5\n3;2.5\n", y, `row 3.*"<0,5" is not a number with "."`},
		{"strings in the first row", "id,y,x\na,ND,ND\na,7,9\nb,8,6\nb,9,6\n", y, `row 2, column "y".*Options.Missing = "ND"`},
		{"subtotals", "id,y\na,4\nb,1\nTotal,5\nc,7\nd,2\nTotal,9\n", y, "row 4 is labelled as a total.*Options.SkipLast = 0"},
		{"text after gzip padding", compressText(t, "y\n4\n") + "\x00\x00not a gzip header", Options{}, "gzip file is corrupt"},
		{"three digits with semicolons", "id;y\na;1.307\nb;2.545\n", y, "1.307 may be 1307"},
		{"three digits beside decimal commas", "x\ty\n0,5\t1.307\n7\t2.545\n", y, "1.307 may be 1307"},
		{"three digits beside dotted dates", "d\ty\n02.01.2023\t1.307\n03.01.2023\t2.545\n", y, "1.307 may be 1307"},
		{"thousands beside coordinates", "x,y\n40.41,707\n40.41,1.945\n", y, "1.945 may be 1945"},
		{"commas with semicolons", "id;y\na;850\nb;1,201\nc;2,220\nd;1,001\n", y, "1,201 may be 1201"},
		{"mixed percent", "y,x\n4,5\n1,4.6%\n", withX, "row 3.*percent sign"},
		{"mostly dashes", "y,x\n4,-\n1,-\n2,-\n3,7\n5,2\n", withX, "row 2.*Options.Missing = \"-\""},
		{"prices", prices, withX, `row 2.*"\$0.50" is not a number`},
		{"malformed cell", buildWorkbook(t, "0", formatRows(four, "<c><v>4</c>", four)), y, "corrupt after row 2"},
		{"repeated row number", buildWorkbook(t, "0", formatRows(four)+`<row r="2">`+four+"</row>"), y, "corrupt after row 2"},
		{"absent shared string", buildWorkbook(t, "0", formatRows(four, `<c t="s"><v>9</v></c>`)), y, `shared string "9"`},
		{"one formula", buildWorkbook(t, "0", formatRows(four, formula, four)), y, `row 3, column "y" is a formula with no stored value`},
		{"only formulas", buildWorkbook(t, "0", formatRows(formula, formula)), Options{}, `row 2, column "y" is a formula with no stored value`},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := readText(c.text, c.options)
			require.Regexp(t, c.expected, err)
		})
	}
}
