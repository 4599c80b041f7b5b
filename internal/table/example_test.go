package table_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/table"
)

func ExampleRead() {
	file := strings.NewReader("Date;Cases\n04.03.2024;7\n02.03.2024;12\n01.03.2024;9\nTotal;28\n")
	dataset, err := table.Read(context.Background(), "cases.csv", file, table.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(dataset.Describe())
	fmt.Println(dataset.Data.Columns[0].Values)
	// Output:
	// Read cases.csv: "Cases" by "Date", 4 steps (01.03.2024 to 04.03.2024), 1 missing
	// [9 12 NaN 7]
}
