package gof_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/gof"
	"github.com/hmmc-dev/hmmc/model"
)

// A constant rate does not fit counts that repeat every 4 steps.
func ExampleCheck() {
	var params model.Params
	if err := json.Unmarshal([]byte(`{"pi": [1], "A": [[1]], "lambda": [10]}`), &params); err != nil {
		log.Fatal(err)
	}
	m, parameters, err := params.Load(model.Series(slices.Repeat([]int{10, 15, 10, 5}, 50)))
	if err != nil {
		log.Fatal(err)
	}
	goodness, err := gof.Check(context.Background(), m, parameters, [][]float64{parameters}, gof.Options{Seed: 1, Threads: 1})
	if err != nil {
		log.Fatal(err)
	}
	cause := goodness.Columns[0].ListCauses()[0]
	fmt.Println(cause.Kind == gof.Season, cause.Period, cause.Description)
	// Output: true 4 Its residuals repeat every 4 steps
}
