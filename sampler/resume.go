package sampler

import "errors"

// Resume ends w, which has run no iteration, with the adaptation of an earlier chain on a similar target: it estimates
// the metric from that chain's draws, and adopts its stepSize. The Warmup must not be used again.
func (w *Warmup) Resume(draws [][]float64, stepSize float64) (*Chain, error) {
	chain := w.chain
	if !(stepSize > 0) || len(draws) < minWindowEnd {
		return nil, errors.New("sampler: resuming needs a positive stepSize and at least 12 draws")
	}
	for _, draw := range draws {
		if err := chain.SetPosition(draw); err != nil {
			return nil, err
		}
		w.storeDraw()
	}
	w.iteration = len(draws)
	w.updateMetric()
	chain.setStepSize(min(stepSize, maxStepSize))
	*w = Warmup{}
	return chain, nil
}

// SetPosition moves the chain to x, which must be inside the target's support.
func (c *Chain) SetPosition(x []float64) error {
	point, err := newInitialPoint(c.target, x)
	if c.gradientCount++; err != nil {
		return err
	}
	c.current.copyFrom(point)
	c.storeQuantities(c.current)
	c.metric.toForce.apply(c.current.force, c.current.gradient)
	return nil
}
