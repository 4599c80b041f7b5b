package sampler

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// maxDenseDim limits the O(dim^3) dense estimate. Above it, only the scales of the initial metric's axes adapt.
const maxDenseDim = 200

// estimateMetric updates base from draws z and their gradients g, one per row, in the whitened coordinates of
// base. It overwrites z and g.
//
// The estimate is the geometric mean of Cov(z) and inv(Cov(g)) (Seyboldt, Carlson and Carpenter, arXiv:2603.18845), first
// diagonal and then dense. Each correction is shrunk by the proportion of it attributable to sampling noise. The noise is
// estimated from z + g in the corrected coordinates, which is zero for a Gaussian target, where the estimate is exact.
//
// unexplained is the proportion of the variance of g that z does not explain, 1 - correlation^2.
func estimateMetric(base Gaussian, z, g *mat.Dense) (inverseMetric Gaussian, unexplained float64) {
	drawCount, dim := z.Dims()
	scale, unexplained := estimateScales(z, g)
	inverseMetric = base.scaleAxes(scale)
	if dim == 1 || dim > maxDenseDim || drawCount < dim+dim/4+8 {
		return inverseMetric, unexplained
	}
	if precision, unexplained, ok := estimatePrecision(z, g); ok {
		if dense, err := inverseMetric.withPrecision(precision); err == nil {
			return dense, unexplained
		}
	}
	return inverseMetric, unexplained // Cov(z) or Cov(g) is singular
}

// estimateScales returns a standard deviation for each coordinate, and rescales z and g to match.
func estimateScales(z, g *mat.Dense) (scale []float64, unexplained float64) {
	drawCount, dim := z.Dims()
	scale = make([]float64, dim)
	zColumn, gColumn := make([]float64, drawCount), make([]float64, drawCount)
	var signal float64
	for j := range scale {
		mat.Col(zColumn, j, z)
		mat.Col(gColumn, j, g)
		logVariance := math.Log(stat.Variance(zColumn, nil)/stat.Variance(gColumn, nil)) / 2
		correlation := stat.Correlation(zColumn, gColumn, nil)
		if !numeric.IsFinite(logVariance) || !numeric.IsFinite(correlation) || floats.Min(zColumn) == floats.Max(zColumn) || floats.Min(gColumn) == floats.Max(gColumn) {
			continue // constant draws or gradients do not identify the scale
		}
		scale[j] = logVariance
		signal += logVariance * logVariance
		unexplained += (1 - correlation*correlation) / float64(dim)
	}
	shrinkageFactor := computeShrinkageFactor(signal, float64(dim)*unexplained/float64(drawCount))
	for j, logVariance := range scale {
		scale[j] = math.Exp(shrinkageFactor * logVariance / 2)
	}
	for i := range drawCount {
		floats.Div(z.RawRowView(i), scale)
		floats.Mul(g.RawRowView(i), scale)
	}
	return scale, unexplained
}

// estimatePrecision returns the shrunk solution P of P Cov(z) P = Cov(g).
func estimatePrecision(z, g *mat.Dense) (precision *mat.SymDense, unexplained float64, ok bool) {
	drawCount, dim := z.Dims()
	var zCovariance, gCovariance mat.SymDense
	stat.CovarianceMatrix(&zCovariance, z, nil)
	stat.CovarianceMatrix(&gCovariance, g, nil)

	// With Cov(z) = U'U, P = inv(U) sqrt(U Cov(g) U') inv(U)'.
	var cholesky mat.Cholesky
	var inverse mat.TriDense
	if !cholesky.Factorize(&zCovariance) || inverse.InverseTri(cholesky.RawU()) != nil {
		return nil, 0, false
	}
	root, ok := mapEigenvalues(applyCongruence(cholesky.RawU(), &gCovariance), math.Sqrt)
	if !ok {
		return nil, 0, false
	}
	logPrecision, ok := mapEigenvalues(applyCongruence(&inverse, root), math.Log)
	if !ok {
		return nil, 0, false
	}

	// In the corrected coordinates z and g both have total variance trace(root), and their total
	// covariance is the same in any coordinates.
	var covariance float64
	zColumn, gColumn := make([]float64, drawCount), make([]float64, drawCount)
	for j := range dim {
		covariance += stat.Covariance(mat.Col(zColumn, j, z), mat.Col(gColumn, j, g), nil)
	}
	correlation := covariance / root.Trace()
	// The fit has used dim/2 of each coordinate's degrees of freedom.
	unexplained = (1 - correlation*correlation) * float64(drawCount) / float64(drawCount-dim/2)
	noise := float64(dim*(dim+1)) / 2 * unexplained / float64(drawCount-dim)
	size := logPrecision.Norm(2)
	shrinkageFactor := computeShrinkageFactor(size*size, noise)
	precision, ok = mapEigenvalues(logPrecision, func(v float64) float64 { return math.Exp(shrinkageFactor * v) })
	return precision, unexplained, ok
}

// computeShrinkageFactor returns the James-Stein factor for an estimate with squared norm signal and total
// variance noise. noise is doubled, because the squares of successive draws are autocorrelated.
func computeShrinkageFactor(signal, noise float64) float64 {
	noise = 2 * max(noise, 0)
	if signal <= noise {
		return 0
	}
	return 1 - noise/signal
}

// applyCongruence returns a s a'.
func applyCongruence(a mat.Matrix, s mat.Symmetric) *mat.SymDense {
	var left, product mat.Dense
	left.Mul(a, s)
	product.Mul(&left, a.T())
	return symmetrise(&product)
}
