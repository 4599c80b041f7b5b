package numeric_test

import (
	"fmt"
	"math"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

func Example() {
	fmt.Println(numeric.IsFinite(math.MaxFloat64), numeric.IsFinite(math.NaN()))
	fmt.Println(numeric.AllFinite(nil), numeric.AllFinite([]float64{1, math.Inf(-1)}))
	fmt.Println(numeric.Indicator(true), numeric.Indicator(false))
	// Output:
	// true false
	// true false
	// 1 0
}
