package sampler

// metric is the linear transform to the whitened coordinates of a Gaussian, in which the mass matrix is the identity.
type metric struct {
	inverseMetric Gaussian
	toVelocity    linearMap // L: momentum to the rate of change of the position
	toForce       linearMap // L': gradient to the rate of change of the momentum
}

func newMetric(inverseMetric Gaussian) metric {
	dim, factor := inverseMetric.Dim(), inverseMetric.factor.Data
	return metric{inverseMetric, newLinearMap(factor, dim, dim, 1), newLinearMap(factor, dim, 1, dim)}
}

// linearMap is a square matrix stored in panels of four rows, so that a product has four independent accumulators.
// A panel omits its leading and trailing zero columns, which exploits triangular and diagonal structure.
type linearMap []panel

type panel struct {
	first   int
	columns [][panelRows]float64
}

const panelRows = 4

func newLinearMap(data []float64, dim, rowStride, columnStride int) linearMap {
	var m linearMap
	columns := make([][panelRows]float64, dim)
	for firstRow := 0; firstRow < dim; firstRow += panelRows {
		clear(columns)
		first, last := firstRow, firstRow
		for i := firstRow; i < min(firstRow+panelRows, dim); i++ {
			for j := range dim {
				if v := data[i*rowStride+j*columnStride]; v != 0 {
					columns[j][i-firstRow] = v
					first, last = min(first, j), max(last, j)
				}
			}
		}
		m = append(m, panel{first, append([][panelRows]float64(nil), columns[first:last+1]...)})
	}
	return m
}

// newPaddedVector returns a vector of length dim with the extra capacity that apply writes to.
func newPaddedVector(dim int) []float64 { return make([]float64, dim, dim+panelRows-1) }

// apply sets dst = m v. dst must come from newPaddedVector.
func (m linearMap) apply(dst, v []float64) {
	for i := range m {
		columns := m[i].columns
		var s0, s1, s2, s3 float64
		for j, x := range v[m[i].first:][:len(columns)] {
			column := &columns[j]
			s0 += column[0] * x
			s1 += column[1] * x
			s2 += column[2] * x
			s3 += column[3] * x
		}
		out := dst[panelRows*i : panelRows*(i+1)]
		out[0], out[1], out[2], out[3] = s0, s1, s2, s3
	}
}
