package fit_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/ad"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/model"
)

func Example() {
	counts := slices.Repeat([]int{1, 0, 2, 1, 1, 0, 3, 1, 9, 12, 7, 10, 8}, 4)
	result, err := fit.Run(context.Background(), model.Series(counts), model.Spec{States: 2}, fit.Options{Seed: 1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.0f %v\n", result.Parameter("lambda[2]").Interval, result.OK())
	// Output: [8 11] true
}

// geometric counts the failures before a success. It is its own Density, once it holds the sample.
type geometric struct{ y []float64 }

func (geometric) Name() string     { return "geometric" }
func (geometric) Kind() model.Kind { return model.Counts }

func (geometric) Check(y float64) error {
	if y < 0 || y != math.Floor(y) {
		return errors.New("is not a count")
	}
	return nil
}

func (geometric) Parameters(model.Sample) []model.FamilyParameter {
	return []model.FamilyParameter{{Name: "mean", Support: model.Positive, Prior: "lognormal(1, 3)"}}
}

func (geometric) Mean(theta []float64) float64 { return theta[0] }

func (geometric) CDF(theta []float64, y float64) float64 {
	return 1 - math.Pow(theta[0]/(1+theta[0]), math.Floor(max(y, -1))+1)
}

func (geometric) Draw(theta []float64, rng *rand.Rand) float64 {
	return math.Floor(rng.ExpFloat64() / math.Log1p(1/theta[0]))
}

func (geometric) Density(s model.Sample) model.Density { return geometric{s.Y} }

// Log is y log(mean) - (y+1) log(1+mean).
func (g geometric) Log(t *ad.Tape, theta []ad.Var) ad.Var {
	y, mean := t.Input(g.y...), theta[0]
	return t.AddScaled(t.Mul(y, t.Log(mean)), -1, t.Mul(t.Affine(y, 1, 1), t.Log(t.Affine(mean, 1, 1))))
}

func (g geometric) Estimate(theta, weights []float64) (exact bool) {
	theta[0] = floats.Dot(weights, g.y) / floats.Sum(weights)
	return true
}

// A family from outside the module gets every feature of a built-in one.
func Example_ownFamily() {
	rng := rand.New(rand.NewPCG(1, 1))
	waits := make([]float64, 2000)
	for t := range waits {
		waits[t] = geometric{}.Draw([]float64{1 + 19*float64(t/50%2)}, rng)
	}
	spec := model.Spec{States: 2, Family: "geometric", Families: []model.Family{geometric{}}}
	result, err := fit.Run(context.Background(), model.Series(waits), spec, fit.Options{Seed: 1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.0f %.0f %v\n", result.Parameter("mean[1]").Median, result.Parameter("mean[2]").Median, result.Findings)
	// Output: 1 20 []
}
