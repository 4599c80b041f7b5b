package dataset_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/internal/dataset"
	"github.com/hmmc-dev/hmmc/internal/table"
)

// readRows parses rows, which are separated by spaces, under header.
func readRows(t *testing.T, header, rows string, options table.Options) table.Dataset {
	t.Helper()
	read, err := table.Read(t.Context(), "rows.csv", strings.NewReader(header+"\n"+strings.ReplaceAll(rows, " ", "\n")+"\n"), options)
	require.NoError(t, err)
	return read
}

// formatRows returns the sequence, time and first value of each step.
func formatRows(data dataset.Data) string {
	var rows []string
	for t := range data.StepCount() {
		rows = append(rows, fmt.Sprintf("%s,%v,%s", data.SequenceName(data.FindSequence(t)), data.TimeAt(t), table.FormatValue(data.Columns[0], t)))
	}
	return strings.Join(rows, " ")
}

func TestMergeByTime(t *testing.T) {
	history := readRows(t, "id,t,y", "a,2,5 a,4,6 a,6,7 b,2,1 b,4,2", table.Options{Columns: []string{"y"}, Time: []string{"t"}, Sequence: "id"})
	for name, c := range map[string]struct {
		rows, merged, continued string
		added, revised          []int
	}{
		"next step":    {"b,6,3", "a,2,5 a,4,6 a,6,7 b,2,1 b,4,2 b,6,3", "b,2,1 b,4,2 b,6,3", []int{5}, nil},
		"gap":          {"b,8,<3", "a,2,5 a,4,6 a,6,7 b,2,1 b,4,2 b,6, b,8,<3", "b,2,1 b,4,2 b,6, b,8,<3", []int{6}, nil},
		"revision":     {"a,4,9 a,8,8", "a,2,5 a,4,9 a,6,7 a,8,8 b,2,1 b,4,2", "a,2,5 a,4,9 a,6,7 a,8,8", []int{3}, []int{1}},
		"withdrawal":   {"a,4,NA a,6,7", "a,2,5 a,4, a,6,7 b,2,1 b,4,2", "a,4, a,6,7", nil, []int{1}},
		"whole series": {"b,2,1 b,4,2 b,6,3", "a,2,5 a,4,6 a,6,7 b,2,1 b,4,2 b,6,3", "b,2,1 b,4,2 b,6,3", []int{5}, nil},
		"earlier step": {"b,0,4", "a,2,5 a,4,6 a,6,7 b,0,4 b,2,1 b,4,2", "b,0,4", []int{3}, nil},
		"new sequence": {"c,8,4", "a,2,5 a,4,6 a,6,7 b,2,1 b,4,2 c,8,4", "c,8,4", []int{5}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			later := readRows(t, "id,t,y", c.rows, history.Options).Data
			merged, err := history.Data.Merge(later, false)
			require.NoError(t, err)
			require.NoError(t, merged.Data.Validate())
			assert.Equal(t, c.merged, formatRows(merged.Data))
			assert.Equal(t, c.added, merged.AddedSteps)
			assert.Equal(t, c.revised, merged.RevisedSteps)
			continued, err := history.Data.Continue(later, false)
			require.NoError(t, err)
			assert.Equal(t, c.continued, formatRows(continued.Data))
			assert.Equal(t, continued.Data.StepCount() > later.StepCount(), history.Data.IsContinuedBy(later))
		})
	}

	_, err := history.Data.Merge(readRows(t, "id,t,y", "a,7,1", history.Options).Data, false)
	require.ErrorContains(t, err, "rows.csv row 2: the time 7 is not on the grid")
	_, err = history.Data.Merge(readRows(t, "id,t,y", "a,1e12,1", history.Options).Data, false)
	require.ErrorContains(t, err, "steps from the earlier data")
	closed, err := history.Data.Merge(readRows(t, "id,t,y", "b,10,3", history.Options).Data, true)
	require.NoError(t, err)
	assert.Equal(t, "a,2,5 a,4,6 a,6,7 b,2,1 b,4,2 b,10,3", formatRows(closed.Data))
	assert.Zero(t, closed.Data.TimeAxis.Step)
}

func TestMergeLevelsWithoutTimes(t *testing.T) {
	history := readRows(t, "y", "dry wet wet", table.Options{Columns: []string{"y"}, AllCategorical: true})
	for rows, expected := range map[string]string{
		"wet":             "1,1,dry 1,2,wet 1,3,wet 1,4,wet",
		"dry wet wet dry": "1,1,dry 1,2,wet 1,3,wet 1,4,dry",
		"wet cold dry":    "1,1,dry 1,2,wet 1,3,wet 1,4,wet 1,5,cold 1,6,dry",
	} {
		later := readRows(t, "y", rows, history.Options).Data
		merged, err := history.Data.Merge(later, false)
		require.NoError(t, err)
		assert.Equal(t, expected, formatRows(merged.Data))
		assert.False(t, history.Data.IsContinuedBy(later))
	}
}
