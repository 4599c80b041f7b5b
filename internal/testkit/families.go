package testkit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/model"
)

// Families holds, for every family, the parameters of two states that 600 steps identify.
var Families = map[string]string{
	"poisson":       `"lambda": [2, 9]`,
	"negbinomial":   `"lambda": [3, 40], "phi": [2, 8]`,
	"zipoisson":     `"lambda": [3, 15], "zero": [0.3, 0.1]`,
	"zinegbinomial": `"lambda": [6, 60], "phi": [6, 8], "zero": [0.3, 0.1]`,
	"zigamma":       `"mu": [1, 6], "sigma": [0.8, 2], "zero": [0.5, 0.1]`,
	"zilognormal":   `"mu": [0, 2], "sigma": [0.5, 0.3], "zero": [0.5, 0.1]`,
	"binomial":      `"p": [0.15, 0.7], "trials": "n"`,
	"categorical":   `"B": [[0.7, 0.25, 0.05], [0.05, 0.15, 0.8]], "symbols": ["dry", "mist", "rain"]`,
	"normal":        `"mu": [-2, 3], "sigma": [1, 2]`,
	"student_t":     `"mu": [-2, 5], "sigma": [1, 1.5], "nu": [3, 3]`,
	"lognormal":     `"mu": [0, 2], "sigma": [0.5, 0.3]`,
	"gamma":         `"mu": [1, 6], "sigma": [0.8, 2]`,
	"exponential":   `"rate": [0.1, 3]`,
	"weibull":       `"scale": [1, 8], "shape": [0.9, 3]`,
	"ziweibull":     `"scale": [1, 8], "shape": [1.2, 3], "zero": [0.5, 0.1]`,
	"beta":          `"mu": [0.2, 0.75], "phi": [8, 20]`,
	"betabinomial":  `"p": [0.15, 0.75], "phi": [8, 6], "trials": "n"`,
	"wrappedcauchy": `"mu": [0.2, 3], "rho": [0.6, 0.9]`,
	"vonmises":      `"mu": [0.2, 3], "kappa": [3, 8]`,
}

// FamilyParams returns the text of a PARAMS file for one of the Families, with any further keys.
func FamilyParams(family, extraKeys string) string {
	return fmt.Sprintf(`{"family": %q, "pi": [0.5, 0.5], "A": [[0.9, 0.1], [0.2, 0.8]], %s%s}`, family, Families[family], extraKeys)
}

// Design returns one sequence with a standard normal covariate x, and integers n from 1 to 8.
func Design(steps int, seed uint64) model.Data {
	rng := rand.New(rand.NewPCG(seed, 1))
	x, n := make([]float64, steps), make([]float64, steps)
	for t := range x {
		x[t], n[t] = rng.NormFloat64(), float64(1+rng.IntN(8))
	}
	return model.Data{Ends: []int{steps}, Columns: []model.Column{{Name: "x", Values: x}, {Name: "n", Values: n}}}
}

// Sticky returns the text of a PARAMS file whose self-transition probabilities are 0.9, with the given emission keys.
func Sticky(states int, emissions string) string {
	rows := make([]string, states)
	for i := range rows {
		row := slices.Repeat([]string{fmt.Sprint(0.1 / float64(states-1))}, states)
		row[i] = "0.9"
		rows[i] = "[" + strings.Join(row, ",") + "]"
	}
	return `{"pi": "uniform", "A": [` + strings.Join(rows, ",") + `], ` + emissions + `}`
}
