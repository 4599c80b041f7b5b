package sampler

import (
	"errors"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// minComponentDraws is the number of draws below which a mode keeps its Laplace approximation.
const minComponentDraws = 16

// mixture is the proposal of bridge sampling.
type mixture struct {
	components []Gaussian
	weights    []float64
}

// fitMixture fits one component to the draws nearest each mode.
func fitMixture(draws [][]float64, modes []Mode) (mixture, error) {
	if len(modes) == 0 {
		modes = []Mode{{Gaussian: newIsotropicGaussian(draws[0], 1)}}
	}
	groups := make([][][]float64, len(modes))
	for _, x := range draws {
		i := FindNearestMode(modes, x)
		groups[i] = append(groups[i], x)
	}
	var m mixture
	for i, group := range groups {
		component := modes[i].Gaussian
		if len(group) >= minComponentDraws {
			var err error
			if component, err = fitGaussian(group, component); err != nil {
				return mixture{}, err
			}
		}
		m.components = append(m.components, component)
		m.weights = append(m.weights, float64(len(group)+1)/float64(len(draws)+len(modes)))
	}
	return m, nil
}

// fitGaussian matches the moments of draws. The correlations, in the whitened coordinates of base, are shrunk
// towards 0, so it needs far fewer draws than there are covariances.
func fitGaussian(draws [][]float64, base Gaussian) (Gaussian, error) {
	drawCount, dim := len(draws), base.Dim()
	z, mean := mat.NewDense(drawCount, dim, nil), make([]float64, dim)
	for i, x := range draws {
		base.whiten(z.RawRowView(i), x)
		floats.AddScaled(mean, 1/float64(drawCount), x)
	}
	var covariance, precision mat.SymDense
	stat.CovarianceMatrix(&covariance, z, nil)
	var signal, noise float64
	for i := range dim {
		for j := range i {
			c := covariance.At(i, j)
			square := c * c / (covariance.At(i, i) * covariance.At(j, j))
			signal += square
			noise += (1 - square) * (1 - square) / float64(drawCount)
		}
	}
	shrinkageFactor := computeShrinkageFactor(signal, noise)
	for i := range dim {
		for j := range i {
			covariance.SetSym(i, j, shrinkageFactor*covariance.At(i, j))
		}
	}
	var cholesky mat.Cholesky
	if !cholesky.Factorize(&covariance) || cholesky.InverseTo(&precision) != nil {
		return Gaussian{}, errors.New("sampler: the draws do not vary in every direction; bridge sampling needs chains that mix")
	}
	base.mean = mean
	return base.withPrecision(&precision)
}

func (m mixture) draw(dst []float64, rng *rand.Rand) {
	i := 0
	for u := rng.Float64(); i < len(m.weights)-1 && u >= m.weights[i]; i++ {
		u -= m.weights[i]
	}
	m.components[i].Draw(dst, 1, rng)
}

func (m mixture) logDensity(x []float64) float64 {
	terms := make([]float64, len(m.components))
	for i, component := range m.components {
		terms[i] = math.Log(m.weights[i]) + component.LogDensity(x)
	}
	return floats.LogSumExp(terms)
}
