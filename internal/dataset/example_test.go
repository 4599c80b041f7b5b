package dataset_test

import (
	"fmt"

	"github.com/hmmc-dev/hmmc/internal/dataset"
)

func Example() {
	codes := dataset.EncodeValues([]float64{7, 2.5, 7, 7}).Combine(dataset.EncodeValues([]float64{0, 0, 1, 0}))
	fmt.Println(codes.ByStep, codes.FirstStep)
	// Output: [0 1 2 0] [0 1 2]
}
