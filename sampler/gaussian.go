package sampler

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// Gaussian is the distribution of mean + L z, for standard normal z and an upper triangular Cholesky factor L of
// the covariance L L'. The vector z is a point's whitened coordinates.
type Gaussian struct {
	mean           []float64
	factor         blas64.Triangular
	logDeterminant float64 // log |L|: half the log determinant of the covariance
}

// NewGaussian returns the Gaussian with the given mean and precision, such as a negative Hessian. If precision is
// not positive definite, each eigenvalue v of its unit-diagonal form is replaced by max(|v|, 1e-8).
func NewGaussian(mean []float64, precision mat.Symmetric) (Gaussian, error) {
	dim := len(mean)
	if dim == 0 || precision.SymmetricDim() != dim {
		return Gaussian{}, fmt.Errorf("sampler: mean has length %d and precision has order %d; they must be equal and positive",
			dim, precision.SymmetricDim())
	}
	// Scaling to a unit diagonal makes the regularisation independent of the coordinates' units.
	scale := make([]float64, dim)
	for i := range scale {
		scale[i] = 1
		if p := math.Abs(precision.At(i, i)); p > 0 {
			scale[i] = 1 / math.Sqrt(p)
		}
	}
	unit := mat.NewSymDense(dim, nil)
	for i := range dim {
		for j := i; j < dim; j++ {
			unit.SetSym(i, j, precision.At(i, j)*scale[i]*scale[j])
		}
	}
	if !numeric.AllFinite(mean) || !numeric.AllFinite(unit.RawSymmetric().Data) {
		return Gaussian{}, errors.New("sampler: the mean or the precision is not finite")
	}
	var cholesky mat.Cholesky
	if !cholesky.Factorize(unit) {
		regularised, ok := mapEigenvalues(unit, func(v float64) float64 { return max(math.Abs(v), 1e-8) })
		if !ok || !cholesky.Factorize(regularised) {
			return Gaussian{}, errors.New("sampler: precision is not positive definite after regularising its eigenvalues")
		}
	}
	// The precision is U'U, so L is the inverse of U.
	var factor mat.TriDense
	if err := factor.InverseTri(cholesky.RawU()); err != nil {
		return Gaussian{}, fmt.Errorf("sampler: inverting the precision: %w", err)
	}
	raw := factor.RawTriangular()
	for i, s := range scale {
		floats.Scale(s, raw.Data[i*dim:(i+1)*dim])
	}
	return newGaussianFromFactor(slices.Clone(mean), raw.Data), nil
}

// newGaussianFromFactor takes ownership of mean and of factor, a row-major upper triangular matrix.
func newGaussianFromFactor(mean, factor []float64) Gaussian {
	dim := len(mean)
	g := Gaussian{mean: mean, factor: blas64.Triangular{Uplo: blas.Upper, Diag: blas.NonUnit, N: dim, Stride: dim, Data: factor}}
	for i := range dim {
		g.logDeterminant += math.Log(factor[i*dim+i])
	}
	return g
}

// newIsotropicGaussian returns the Gaussian with covariance standardDeviation^2 I.
func newIsotropicGaussian(mean []float64, standardDeviation float64) Gaussian {
	dim := len(mean)
	factor := make([]float64, dim*dim)
	for i := range dim {
		factor[i*dim+i] = standardDeviation
	}
	return newGaussianFromFactor(slices.Clone(mean), factor)
}

// Dim is the number of coordinates.
func (g Gaussian) Dim() int { return len(g.mean) }

// Mean returns the mean, which the caller must not modify.
func (g Gaussian) Mean() []float64 { return g.mean }

// Draw sets dst to a draw whose deviation from the mean is multiplied by scale.
func (g Gaussian) Draw(dst []float64, scale float64, rng *rand.Rand) {
	for i := range dst {
		dst[i] = scale * rng.NormFloat64()
	}
	g.unwhiten(dst)
}

// MahalanobisDistance is the Mahalanobis distance of x from the mean.
func (g Gaussian) MahalanobisDistance(x []float64) float64 {
	return math.Sqrt(g.whiten(make([]float64, len(x)), x))
}

// LogDensity is the normalised log density at x.
func (g Gaussian) LogDensity(x []float64) float64 {
	return g.logDensityAtMean() - g.whiten(make([]float64, len(x)), x)/2
}

// logDensityAtMean returns -log |L| - Dim/2 log(2 pi).
func (g Gaussian) logDensityAtMean() float64 {
	return -g.logDeterminant - float64(g.Dim())/2*math.Log(2*math.Pi)
}

// whiten sets z to inv(L) (x - mean) and returns its squared norm.
func (g Gaussian) whiten(z, x []float64) float64 {
	floats.SubTo(z, x, g.mean)
	blas64.Trsv(blas.NoTrans, g.factor, toBLASVector(z))
	return floats.Dot(z, z)
}

// unwhiten replaces z by mean + L z.
func (g Gaussian) unwhiten(z []float64) {
	blas64.Trmv(blas.NoTrans, g.factor, toBLASVector(z))
	floats.Add(z, g.mean)
}

// whitenGradient replaces a gradient with respect to x by that with respect to z.
func (g Gaussian) whitenGradient(gradient []float64) {
	blas64.Trmv(blas.Trans, g.factor, toBLASVector(gradient))
}

// scaleAxes multiplies the standard deviation of whitened coordinate i by scale[i].
func (g Gaussian) scaleAxes(scale []float64) Gaussian {
	factor := slices.Clone(g.factor.Data)
	for row := range slices.Chunk(factor, g.Dim()) {
		floats.Mul(row, scale)
	}
	return newGaussianFromFactor(g.mean, factor)
}

// withPrecision returns the Gaussian with g's mean that has the given precision in g's whitened coordinates.
func (g Gaussian) withPrecision(precision mat.Symmetric) (Gaussian, error) {
	inner, err := NewGaussian(g.mean, precision)
	if err != nil {
		return Gaussian{}, err
	}
	dim := g.Dim()
	blas64.Trmm(blas.Left, blas.NoTrans, 1, g.factor, blas64.General{Rows: dim, Cols: dim, Stride: dim, Data: inner.factor.Data})
	return newGaussianFromFactor(g.mean, inner.factor.Data), nil
}

// mapEigenvalues applies f to the eigenvalues of a.
func mapEigenvalues(a mat.Symmetric, f func(float64) float64) (*mat.SymDense, bool) {
	var eigen mat.EigenSym
	if !eigen.Factorize(a, true) {
		return nil, false
	}
	values := eigen.Values(nil)
	for i, v := range values {
		values[i] = f(v)
	}
	var vectors, scaled, product mat.Dense
	eigen.VectorsTo(&vectors)
	scaled.Apply(func(_, j int, v float64) float64 { return v * values[j] }, &vectors)
	product.Mul(&scaled, vectors.T())
	return symmetrise(&product), numeric.AllFinite(values)
}

// symmetrise returns (a + a') / 2.
func symmetrise(a *mat.Dense) *mat.SymDense {
	dim, _ := a.Dims()
	s := mat.NewSymDense(dim, nil)
	for i := range dim {
		for j := i; j < dim; j++ {
			s.SetSym(i, j, (a.At(i, j)+a.At(j, i))/2)
		}
	}
	return s
}

func toBLASVector(v []float64) blas64.Vector { return blas64.Vector{N: len(v), Inc: 1, Data: v} }
