package timeaxis_test

import (
	"fmt"
	"time"

	"github.com/hmmc-dev/hmmc/internal/timeaxis"
)

func ExampleAxis_AddSteps() {
	axis := timeaxis.Axis{Unit: timeaxis.BusinessDays, Step: 1}
	friday := axis.FromDate(time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC))
	next, _ := axis.AddSteps(friday, 1)
	fmt.Println(axis.FormatTime(next))
	// Output: 2024-03-04
}
