package table

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/model"
)

func formatCensoredValues(column model.Column) string {
	var cells []string
	for t, v := range column.Values {
		cells = append(cells, fmt.Sprint(column.CensoringAt(t), v))
	}
	return strings.ReplaceAll(strings.Join(cells, "|"), " ", "")
}

func TestCensoredCells(t *testing.T) {
	textCell := func(text string) string { return `<c t="str"><v>` + text + "</v></c>" }
	for _, c := range []struct {
		name, text string
		options    Options
		expected   string
	}{
		{"operators", "y\n<5\n<=5\n7\n>100\n>=100\n≤4\n≥ 90\n< -2.5\n", Options{}, "<5|<=5|7|>100|>=100|<=4|>=90|<-2.5"},
		{"mostly bounds", "year,y\n2001,≤5\n2002,≤5\n2003,≤5\n2004,7\n2005,≤5\n", Options{}, "<=5|<=5|<=5|7|<=5"},
		{"only bounds", "y\n<5\n<5\n", Options{}, "<5|<5"},
		{"no header", "<5\n7\n8\n9\n", Options{}, "<5|7|8|9"},
		{"no header and mostly bounds", "<4\n7\n<5\n<5\n<5\n", Options{}, "<4|7|<5|<5|<5"},
		{"first row", "id,y,x\na,<5,<5\nb,7,9\nc,8,6\nd,9,6\n", Options{Columns: list("#2")}, "<5|7|8|9"},
		{"decimal comma in the bound only", "t;y\n1;<0,5\n2;3\n3;4\n", y, "<0.5|3|4"},
		{"decimal commas in one column", "y\n<0,5\n1,25\n2,5\n<0,5\n", Options{}, "<0.5|1.25|2.5|<0.5"},
		{"percentages", "y\n<1%\n4%\n", Options{}, "<0.01|0.04"},
		{"sorted with a gap", "year,y\n2004,<5\n2002,7\n2001,>9\n", Options{}, ">9|7|NaN|<5"},
		{"bound listed as missing", "y\n<5\n7\n>9\n", Options{Missing: list("<5")}, "NaN|7|>9"},
		{"threshold listed as missing", "y\n<5\n7\n5\n", Options{Missing: list("5")}, "<5|7|NaN"},
		{"workbook", buildWorkbook(t, "0", formatRows(textCell("&lt;0.5"), "<c><v>1.945</v></c>", textCell("≥ 9"))), y, "<0.5|1.945|>=9"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, err := readText(c.text, c.options)
			require.NoError(t, err)
			require.Equal(t, c.expected, formatCensoredValues(r.Data.Columns[0]))
			require.Contains(t, r.Describe(), fmt.Sprintf(", %d censored, ", strings.Count(c.expected, "<")+strings.Count(c.expected, ">")))
			var saved bytes.Buffer
			require.NoError(t, WriteData(&saved, r.Data))
			restored, err := ReadData(&saved, NewLayout(r.Data))
			require.NoError(t, err)
			require.Equal(t, c.expected, formatCensoredValues(restored.Columns[0]))
		})
	}
}

func TestBoundsAsLevels(t *testing.T) {
	for text, options := range map[string]Options{
		"y\n<5\n5-10\n>10\n<5\n":         {},
		"y\n<5\n>=5\n<5\n":               {},
		"y\n<5\n6\n7\n":                  {AllCategorical: true},
		"y,x\n1,<5\n2,5-10\n4,<5\n3,6\n": {Columns: list("y"), Extra: list("x")},
	} {
		r, err := readText(text, options)
		require.NoError(t, err, text)
		column := r.Data.Columns[len(r.Data.Columns)-1]
		require.Contains(t, column.Levels, "<5", text)
		require.Nil(t, column.Censoring, text)
	}
}

func TestUnitsRowOfDashes(t *testing.T) {
	for _, units := range []string{",-", "-,-"} {
		r, err := readText("year,level\n"+units+"\n2001,4\n2002,7\n2003,5\n", Options{})
		require.NoError(t, err)
		require.Equal(t, "2001=4 2002=7 2003=5", formatSteps(r.Data))
	}
}
