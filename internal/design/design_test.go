package design

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/internal/dataset"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/timeaxis"
)

func ExampleEncoding_Encode() {
	matrix, _ := new(Encoding).Clone().Encode(dataset.Data{Ends: []int{3}}, []string{"trend"}, true, nil)
	fmt.Println(matrix.Covariates[0].Name, matrix.Columns)
	// Output: trend [[-1 0 1]]
}

func TestLevelNamesAreDistinct(t *testing.T) {
	for _, c := range []struct{ levels, expected []string }{
		{[]string{"A+", "A-", "B+", "B-", "O"}, []string{"Aplus", "Aminus", "Bplus", "Bminus", "O"}},
		{[]string{"0", "<5", ">5", "x y"}, []string{"0", "lt5", "gt5", "x_y"}},
		{[]string{"0", "a b", "a.b"}, []string{"0", "a_b_level2", "a_b_level3"}},
		{[]string{"A+", "A-", "-1", "1"}, []string{"A", "A", "minus1", "1"}}, // the reference has no coefficient
	} {
		require.Equal(t, c.expected, nameLevels(c.levels, 0))
	}
}

func TestUnobservedLevelsHaveNoCoefficient(t *testing.T) {
	data := dataset.Data{Ends: []int{6}, Columns: []dataset.Column{{Name: "g", Values: []float64{0, 1, 2, 0, 1, 2}, Levels: []string{"a", "b", "c"}}}}
	for _, c := range []struct {
		isObserved func(int) bool
		expected   []string
	}{
		{func(step int) bool { return step%3 != 2 }, []string{"g_b"}},
		{func(step int) bool { return step%3 != 0 }, []string{"g_c"}},
		{nil, []string{"g_b", "g_c"}},
	} {
		encoding := new(Encoding).Clone()
		fitted, err := encoding.Encode(data, []string{"g"}, true, c.isObserved)
		require.NoError(t, err)
		require.Equal(t, c.expected, numeric.Map(fitted.Covariates, func(c Covariate) string { return c.Name }))

		text, err := json.Marshal(encoding)
		require.NoError(t, err)
		var saved Encoding
		require.NoError(t, json.Unmarshal(text, &saved))
		restored, err := saved.Clone().Encode(data, []string{"g"}, false, nil)
		require.NoError(t, err)
		require.Equal(t, fitted.Columns, restored.Columns)
	}
}

func TestStepNumbersFollowTheEncoding(t *testing.T) {
	type axis = timeaxis.Axis
	hourly := axis{Name: "t", Unit: timeaxis.Seconds, Step: 3600, Times: []float64{0, 3600, 7200}}
	irregular := axis{Name: "t", Times: []float64{1, 5, 6}}
	for _, c := range []struct {
		fitted, later axis
		expected      []float64
	}{
		{hourly, axis{Unit: timeaxis.Seconds, Step: 7200, Times: []float64{7200, 14400, 21600}}, []float64{3, 5, 7}},
		{hourly, axis{Unit: timeaxis.Seconds, Step: 1800, Times: []float64{0, 1800, 3600}}, []float64{1, 1.5, 2}},
		{hourly, axis{Unit: timeaxis.Days, Step: 1, Times: []float64{0, 1, 2}}, []float64{1, 25, 49}},
		{hourly, axis{}, []float64{1, 2, 3}},
		{irregular, irregular, []float64{1, 2, 3}},
		{irregular, axis{Times: []float64{7, 7, 7}, StepNumbers: []float64{4, 5, 6}}, []float64{4, 5, 6}},
	} {
		var encoding Encoding
		_, err := encoding.evaluateVariable(dataset.Data{Ends: []int{3}, TimeAxis: c.fitted}, termVariable{text: "trend"})
		require.NoError(t, err)
		actual, err := encoding.evaluateVariable(dataset.Data{Ends: []int{3}, TimeAxis: c.later}, termVariable{text: "trend"})
		require.NoError(t, err)
		require.Equal(t, c.expected, actual.Values)
	}
}

func TestSubsetKeepsRowNumbersOfIrregularTimes(t *testing.T) {
	data := dataset.Data{Ends: []int{3}, TimeAxis: timeaxis.Axis{Name: "t", Times: []float64{1, 5, 6}}}
	actual, err := (&Encoding{CountRows: true}).evaluateVariable(data.Subset([]dataset.Window{{Begin: 1, End: 3}}), termVariable{text: "trend"})
	require.NoError(t, err)
	require.Equal(t, []float64{2, 3}, actual.Values)
}
