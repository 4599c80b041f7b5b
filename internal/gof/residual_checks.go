package gof

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/model"
)

const (
	maxQQPoints, plottedLagCount, testedLagCount = 200, 50, 10
	// minResidualCount is the smallest sample for which the tests' asymptotic distributions hold.
	minResidualCount = 20
	testCount        = 7
)

// runTests runs the residual tests at the family-wise significance level alpha.
func (r residuals) runTests(alpha float64) ColumnGoodness {
	n := len(r.steps)
	g := ColumnGoodness{Name: r.model.Data().Columns[r.column].Name, Residuals: n, QQ: r.computeQQ()}
	if n < 2 {
		return g
	}
	centred := r.standardise(func(z float64) float64 { return z })
	g.Autocorrelation, g.Band = r.computeAutocorrelation(centred, plottedLagCount), 1.96/math.Sqrt(float64(n))
	if n < minResidualCount {
		return g
	}
	alpha /= testCount
	// Root causes come first: an omitted season also disperses and correlates the residuals.
	g.Tests = slices.Concat(r.testSeason(centred, alpha), r.testWeekdays(centred), []ResidualTest{r.testDispersion()},
		r.testSerialCorrelation(g.Autocorrelation), []ResidualTest{r.testShape(), r.testOutlier()})
	for i := range g.Tests {
		g.Tests[i].Failed = g.Tests[i].P < alpha
	}
	return g
}

// standardise returns f of each step's residual, scaled to mean 0 and variance 1.
func (r residuals) standardise(f func(z float64) float64) []float64 {
	x, n := make([]float64, len(r.z)), float64(len(r.steps))
	for _, t := range r.steps {
		x[t] = f(r.z[t])
	}
	mean := floats.Sum(x) / n
	for _, t := range r.steps {
		x[t] -= mean
	}
	floats.Scale(1/math.Sqrt(floats.Dot(x, x)/n+1e-20), x)
	return x
}

// computeAutocorrelation returns the autocorrelations of standardised x within sequences, at lags 1 to at most maxLag.
func (r residuals) computeAutocorrelation(x []float64, maxLag int) (correlations []float64) {
	data, maxLength := r.model.Data(), 0
	for s := range data.Ends {
		begin, end := data.SequenceRange(s)
		maxLength = max(maxLength, end-begin)
	}
	for lag := range min(maxLag, maxLength-1, max(len(r.steps)/4, 1)) {
		correlations = append(correlations, diagnostics.ComputeAutocovariance(x, data.Ends, lag+1, float64(len(r.steps))))
	}
	return correlations
}

// computeQQ uses a counting sort, with bins narrower than a plot can resolve.
func (r residuals) computeQQ() (points []QQPoint) {
	const maxResidual, binsPerUnit = 8, 256 // binsPerUnit sets the resolution
	counts := make([]int32, 2*maxResidual*binsPerUnit)
	for _, t := range r.steps {
		counts[int((r.z[t]+maxResidual)*binsPerUnit)]++
	}
	n, bin, cumulativeCount := float64(len(r.steps)), -1, 0.0
	first := mathext.NormalQuantile(0.5 / max(n, 1))
	for rank := 1.0; rank <= n; {
		for ; cumulativeCount < rank; cumulativeCount += float64(counts[bin]) {
			bin++
		}
		p := (rank - 0.5) / n
		z := mathext.NormalQuantile(p)
		halfWidth := 1.96 * math.Sqrt(p*(1-p)/n) / distuv.UnitNormal.Prob(z)
		points = append(points, QQPoint{z, (float64(bin)+0.5)/binsPerUnit - maxResidual, z - halfWidth, z + halfWidth})
		if rank++; n > maxQQPoints && rank < n { // even spacing in z keeps every point in the tails
			rank = min(max(rank, math.Ceil(n*distuv.UnitNormal.CDF(z-2*first/(maxQQPoints-2))+0.5)), n)
		}
	}
	return points
}

// testDispersion compares the sum of squares with chi-squared. Each fitted parameter may remove one degree of freedom.
func (r residuals) testDispersion() ResidualTest {
	n, sumOfSquares := float64(len(r.steps)), floats.Dot(r.z, r.z)
	upperTail, lowerTail := distuv.ChiSquared{K: n}.Survival(sumOfSquares), distuv.ChiSquared{K: max(n-float64(r.model.Dimension()), 1)}.CDF(sumOfSquares)
	cause := Cause{Kind: Overdispersion, Description: fmt.Sprintf("Its residuals have %.2f times the variance that they should", sumOfSquares/n)}
	if lowerTail < upperTail {
		cause.Kind = Underdispersion
	} else if r.model.Families()[r.column].Kind() == model.Counts {
		cause.Description += " (overdispersion)"
	}
	return ResidualTest{Name: "spread", P: min(2*upperTail, 2*lowerTail, 1), Cause: cause}
}

// testSerialCorrelation tests the autocorrelations of the residuals and of their absolute values.
func (r residuals) testSerialCorrelation(autocorrelation []float64) []ResidualTest {
	if len(autocorrelation) == 0 {
		return nil
	}
	n, first := float64(len(r.steps)), autocorrelation[:min(len(autocorrelation), testedLagCount)]
	strongest := slices.MaxFunc(first, func(a, b float64) int { return cmp.Compare(math.Abs(a), math.Abs(b)) })
	// A missing state causes a small correlation at every lag, which their sum detects.
	inflation := 1 + 3/math.Sqrt(n) // allows for the sum's long right tail in a short series
	testSum := func(x []float64) float64 {
		return computeTwoSidedP(floats.Sum(x) * math.Sqrt(n/float64(len(x))) / inflation)
	}
	p := min(float64(2*len(first))*computeTwoSidedP(strongest*math.Sqrt(n)), 2*testSum(first), 1)
	description := fmt.Sprintf("Its residuals follow those before them (autocorrelation %.2f at lag %d)", strongest, slices.Index(first, strongest)+1)
	return []ResidualTest{
		{Name: "autocorrelation", P: p, Cause: Cause{Kind: SerialCorrelation, Description: description}},
		{Name: "clustering", P: testSum(r.computeAutocorrelation(r.standardise(math.Abs), testedLagCount)), Cause: Cause{Kind: SerialCorrelation, Description: "Its large residuals come in clusters"}},
	}
}

// computeTwoSidedP returns P(|Z| > |z|) for a standard normal Z.
func computeTwoSidedP(z float64) float64 { return math.Erfc(math.Abs(z) / math.Sqrt2) }

func (r residuals) testShape() ResidualTest {
	return ResidualTest{
		Name: "shape", P: diagnostics.UniformityPValue(r.uniform, min(max(len(r.uniform)/20, 3), 20)),
		Cause: Cause{Kind: Shape, Description: "Its residuals are not normal in shape"},
	}
}

func (r residuals) testOutlier() ResidualTest {
	t := floats.MaxIdx(r.z)
	if minIndex := floats.MinIdx(r.z); -r.z[minIndex] > r.z[t] {
		t = minIndex
	}
	data := r.model.Data()
	label := data.TimeAxis.FormatTime(data.TimeAt(t))
	if r.sequenceNames != nil {
		label += fmt.Sprintf(" of sequence %q", r.sequenceNames[data.FindSequence(t)])
	}
	cause := Cause{Kind: Outlier, Description: fmt.Sprintf("The value at time %s is far from what the steps before it predict", label)}
	return ResidualTest{Name: "outlier", P: min(float64(len(r.steps))*computeTwoSidedP(r.z[t]), 1), Cause: cause}
}
