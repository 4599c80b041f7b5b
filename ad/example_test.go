package ad_test

import (
	"fmt"

	"github.com/hmmc-dev/hmmc/ad"
)

func Example() {
	var t ad.Tape
	x := t.Input(1, 2, 3)
	y := t.Sum(t.Mul(x, x))
	t.Backward(y)
	fmt.Println(t.Scalar(y), t.Adjoint(x))
	// Output: 14 [2 4 6]
}
