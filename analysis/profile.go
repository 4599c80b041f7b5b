package analysis

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"

	"gonum.org/v1/gonum/floats"

	"github.com/hmmc-dev/hmmc/internal/lbfgs"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/model"
)

const (
	// profileBatchSize is the number of parameters profiled between checks of the budget.
	profileBatchSize = 4
	// maxProfileDistance is the distance on the link scale beyond which an endpoint is treated as infinite.
	maxProfileDistance = 20
	// relativePenaltyWeight is the weight of the quadratic penalty, as a multiple of the profile's curvature.
	relativePenaltyWeight = 25
	// maxProfileIterations bounds the maximisations for one endpoint, which usually takes 2 to 5.
	maxProfileIterations = 200
	// maxProfileRestarts bounds the restarts of MaximiseByProfiles.
	maxProfileRestarts = 5
)

// addProfiles finds where each profile log-likelihood is z^2/2 below the maximum, until budget is exhausted.
func (c *ConfidenceTable) addProfiles(ctx context.Context, info *information, z, budget float64) error {
	if budget == 0 {
		return nil
	}
	m, indices := info.Model, c.listProfileIndices()
	cost := m.EstimateGradientCost() + float64(len(info.x)*len(info.x))/2 // of a gradient and its preconditioning
	advance, covariance := info.Options.StartStage("profiles", 2*len(indices)), info.approximateCovariance()
	endpoints, best, spent, overBudget := map[int][2]float64{}, profilePoint{}, 0.0, false
	for batch := range slices.Chunk(indices, profileBatchSize) {
		searches := make([]profileSearch, 2*len(batch))
		// One endpoint may use a quarter of the remaining budget. A batch is skipped if that is at most 15 gradients.
		maxGradientCount := (budget - spent) / cost / 4
		if overBudget = overBudget || maxGradientCount <= 15; maxGradientCount > 15 {
			if err := parallel.For(ctx, info.Options.Threads, len(searches), func(s int) {
				searches[s] = profileSearch{info: info, covariance: covariance, index: batch[s/2], side: float64(2*(s%2) - 1), z: z, maxGradientCount: maxGradientCount}
				searches[s].findEndpoint(ctx, c.Parameters[batch[s/2]])
			}); err != nil {
				return err
			}
			for s, search := range searches {
				if spent += search.gradientCount * cost; search.best.loss < best.loss {
					best = search.best
				}
				overBudget = overBudget || search.gradientCount > maxGradientCount
				if s%2 == 1 && searches[s-1].endpoint+search.endpoint > 1e-3*search.scale { // both endpoints were found, and they differ
					endpoints[search.index] = [2]float64{-searches[s-1].endpoint, search.endpoint}
				}
			}
		}
		advance(len(searches))
	}
	freeCount, missingCount := 0, 0
	for i := range c.Parameters {
		if p := &c.Parameters[i]; !p.Fixed {
			freeCount++
			if linked, found := endpoints[p.Alias.Index]; found {
				p.Profile = newProfileInterval(m, i, p.MLE, p.Alias.Sign*linked[0], p.Alias.Sign*linked[1])
			} else {
				missingCount++
			}
		}
	}
	if missingCount > 0 && overBudget {
		c.notef("The profiles of %d of %d parameters are omitted, to save time; hmmc mle and hmmc compare compute them with {IntervalOptions.Effort=all}.", missingCount, freeCount)
	} else if missingCount > 0 {
		c.notef("The profiles of %d of %d parameters did not converge.", missingCount, freeCount)
	}
	if best.loss >= -0.01 {
		return nil
	}
	if point := m.NewOrderedLikelihood(model.Tape).Constrain(best.x); !m.NewMaximiser(point).IsCollapsed() {
		c.higherPoint = point
		c.notef("A profile found a log-likelihood %.2f above the estimate's, so the search missed the maximum. Try another {Options.Seed}, or fewer states.", -best.loss)
	}
	return nil
}

// MaximiseByProfiles computes the [Intervals] of maximum, and restarts from any profile point with
// a higher likelihood until there is none. It returns the final maximum with its intervals.
func MaximiseByProfiles(ctx context.Context, maximum *fit.Maximum, options IntervalOptions) (*fit.Maximum, *ConfidenceTable, error) {
	for restartCount := 0; ; restartCount++ {
		table, err := Intervals(ctx, maximum, options)
		if err != nil || table.higherPoint == nil || restartCount == maxProfileRestarts {
			return maximum, table, err
		}
		improved, err := maximum.Restart(ctx, table.higherPoint)
		if err != nil || improved == maximum {
			return maximum, table, err
		}
		maximum = improved
	}
}

// listProfileIndices returns the indices of the parameters that are neither fixed nor aliases, in order of priority.
func (c *ConfidenceTable) listProfileIndices() (indices []int) {
	for i, p := range c.Parameters {
		if !p.Fixed && p.Alias.Index == i {
			indices = append(indices, i)
		}
	}
	rank := func(i int) int {
		p := c.Parameters[i]
		return slices.Index([]bool{
			p.IsFamilyParameter(), p.IsTransitionProbability() && p.State == p.To, p.IsTransitionProbability(), p.Derived,
			p.Component == model.EmissionComponent, p.Component == model.TransitionComponent, true,
		}, true)
	}
	slices.SortStableFunc(indices, func(i, j int) int { return cmp.Compare(rank(i), rank(j)) })
	return indices
}

// newProfileInterval transforms endpoints a and b from the link scale, on which an unreached endpoint is infinite.
func newProfileInterval(m *model.Model, i int, estimate, a, b float64) Interval {
	lowerBound, upperBound := getBounds(m, i, estimate)
	lower, upper := m.Parameters()[i].InverseLink(min(a, b)), m.Parameters()[i].InverseLink(max(a, b))
	if lower > estimate || upper < estimate { // by rounding, if the estimate is on a constraint boundary
		lower, upper = min(lower, estimate), max(upper, estimate)
	}
	return Interval{max(lower, lowerBound), min(upper, upperBound), lower <= lowerBound, upper >= upperBound}
}

// approximateCovariance returns the inverse of the information, with a variance of at most 2 along any axis.
func (info *information) approximateCovariance() [][]float64 {
	rows := make([][]float64, len(info.x))
	for j := range rows {
		rows[j] = make([]float64, len(rows))
	}
	for _, axis := range slices.Concat(info.curved, info.flat) {
		weight := min(1, 2/floats.Dot(axis, axis))
		for j, a := range axis {
			if a != 0 {
				floats.AddScaled(rows[j], weight*a, axis)
			}
		}
	}
	return rows
}

// profilePoint is a point on a profile. linkValue is multiplied by the search's side, so it increases away from the MLE.
type profilePoint struct {
	x         []float64
	linkValue float64
	// loss is the decrease in log-likelihood from the maximum, and derivative is d loss / d linkValue.
	loss, derivative float64
}

// computeRoot returns the root of the likelihood-ratio statistic, which is linear in linkValue for a quadratic profile.
func (p profilePoint) computeRoot() float64 { return math.Sqrt(2 * max(p.loss, 0)) }

// profileSearch finds one endpoint of one parameter's profile interval.
type profileSearch struct {
	info                      *information
	covariance                [][]float64
	index                     int
	side, z, maxGradientCount float64

	evaluator *model.Evaluator
	scale     float64 // of the profile, on the link scale: the smaller of the standard error and one unit

	endpoint      float64 // as a linkValue: +Inf if it is never reached, NaN if the search failed
	gradientCount float64
	best          profilePoint
}

// findEndpoint solves root = z by Newton's method, bracketed by the latest points inside and outside the interval.
func (s *profileSearch) findEndpoint(ctx context.Context, p ConfidenceRow) {
	s.evaluator = s.info.Model.NewOrderedLikelihood(model.Kernel)
	gradient := make([]float64, len(s.info.x))
	inner := profilePoint{x: s.info.x, linkValue: s.side * s.evaluator.EvaluateLink(s.index, s.info.x, gradient)}
	unit, end := 1.0, max(inner.linkValue, 0)+maxProfileDistance
	switch lowerBound := p.Min; {
	case p.Support == model.Circle:
		end = inner.linkValue + math.Pi
	case p.Support == model.Real:
		unit = floats.Norm(gradient, math.Inf(1))
		end = inner.linkValue + 2*maxProfileDistance*unit
	case p.Support != model.Positive || lowerBound > 0: // beyond this, 1 - p has too few digits
		end = maxProfileDistance
	}
	if s.endpoint = math.Inf(1); inner.linkValue >= end || p.Boundary && inner.linkValue > boundaryCoordinate {
		return
	}
	s.scale = unit
	if _, derivative := s.info.Model.Parameters()[s.index].Link(p.MLE); p.StandardError*derivative < unit {
		s.scale = p.StandardError * derivative
	}
	maxStep := min(s.z*s.scale, unit)
	target, derivative := inner.linkValue+maxStep, maxStep/s.scale/s.scale
	if p.Boundary { // the profile is flat until about one event is expected
		target, derivative = max(target, -math.Log(float64(10*s.info.Model.Data().StepCount()))), 0
	}
	outer, retried, hitConstraint := math.Inf(1), math.Inf(-1), false
	for range maxProfileIterations {
		// Each maximisation starts inside: a point outside may be on a lower branch, such as one with an empty state.
		point := s.maximisePenalised(ctx, inner.x, target, derivative)
		isNearRoot := func() bool { return math.Abs(point.computeRoot()-s.z) < 0.01*s.z }
		if isNearRoot() || outer-inner.linkValue < 0.01*s.scale {
			if candidate := s.retryFromInterior(ctx, point); candidate.loss < point.loss {
				point, outer = candidate, math.Inf(1)
			}
		}
		if s.gradientCount > s.maxGradientCount || ctx.Err() != nil {
			break
		}
		step := (s.z - point.computeRoot()) * point.computeRoot() / point.derivative
		switch inside := point.computeRoot() < s.z; {
		case point.derivative > 0 && isNearRoot() && math.Abs(step) < 0.05*s.scale:
			s.endpoint = point.linkValue + step
			return
		case inside && point.derivative*s.scale > 1e5 && !hitConstraint: // a constraint boundary, unless parameters on their bounds cause it
			inner, hitConstraint = profilePoint{x: s.projectToInterior(point.x), linkValue: point.linkValue}, true
			target, derivative, maxStep = point.linkValue+s.scale, 0, s.scale
			continue
		case inside && point.derivative*s.scale > 1e5: // a constraint boundary from fixed parameters or a lower bound
			s.endpoint = point.linkValue
			return
		case inside && point.linkValue > end-0.05*unit:
			return
		case inside:
			inner, maxStep = point, 2*maxStep
		default:
			outer = min(point.linkValue, target)
		}
		if target, derivative = point.linkValue+step, point.derivative; outer-inner.linkValue < 0.01*s.scale && inner.linkValue > retried {
			// An outer point found from a distant start is retried from a nearby one.
			outer, retried, maxStep = math.Inf(1), inner.linkValue+0.1*s.scale, 0.05*s.scale
		} else if outer-inner.linkValue < 1e-3*s.scale {
			s.endpoint = inner.linkValue
			return
		}
		if !(point.derivative > 0 && point.computeRoot() > 0.05 && target > inner.linkValue && target < outer) {
			target, derivative = (inner.linkValue+outer)/2, inner.derivative
		}
		target = min(target, inner.linkValue+maxStep, end)
	}
	s.endpoint = math.NaN()
}

// maximisePenalised finds a point of the profile near target, given the expected derivative there. It maximises
// the likelihood with a quadratic penalty, whose derivative at the optimum equals that of the profile.
func (s *profileSearch) maximisePenalised(ctx context.Context, start []float64, target, derivative float64) profilePoint {
	e, n := s.evaluator, len(start)
	derivative = max(derivative, 0)
	penaltyWeight := relativePenaltyWeight * math.Pow(max(1/s.scale, derivative/max(s.z, 1)), 2)
	penaltyCentre := target + derivative/penaltyWeight
	x, normal, direction, scratch := slices.Clone(start), make([]float64, n), make([]float64, n), make([]float64, n)
	multiplyCovariance := func(dst, v []float64) {
		for j, row := range s.covariance {
			dst[j] = floats.Dot(row, v)
		}
	}
	e.EvaluateLink(s.index, x, normal)
	multiplyCovariance(direction, normal)
	// The Sherman-Morrison formula adds the penalty's curvature to the information.
	shrinkage := penaltyWeight / (1 + penaltyWeight*floats.Dot(normal, direction))
	settings := lbfgs.Settings{MaxIterations: int(min(s.maxGradientCount-s.gradientCount+1, 500)), Tolerance: 1e-5 * min(s.z*s.z, 1), Precondition: func(v []float64) {
		multiplyCovariance(scratch, v)
		floats.AddScaledTo(v, scratch, -shrinkage*floats.Dot(direction, v), direction)
	}}
	objective := func(x, gradient []float64) float64 {
		s.gradientCount++
		return e.PenalisedLogDensity(s.index, s.side*penaltyCentre, penaltyWeight, x, gradient)
	}
	maxObjective, _ := lbfgs.Maximise(ctx, objective, x, settings)
	point := profilePoint{x: x, linkValue: s.side * e.EvaluateLink(s.index, x, scratch)}
	point.derivative = penaltyWeight * (penaltyCentre - point.linkValue)
	if point.loss = s.info.LogLikelihood - maxObjective - point.derivative*point.derivative/penaltyWeight/2; !numeric.IsFinite(point.loss) {
		return profilePoint{x: start, linkValue: target, loss: math.Inf(1)}
	}
	if point.loss < s.best.loss {
		s.best = point
	}
	return point
}

// projectToInterior moves the parameters on a boundary to where about two events are expected.
func (s *profileSearch) projectToInterior(x []float64) []float64 {
	return s.evaluator.Unconstrain(s.evaluator.Constrain(x), min(0.02, 2/float64(s.info.Model.Data().StepCount())))
}

// retryFromInterior maximises again from projectToInterior, because the gradient vanishes on a boundary.
// It returns point unless that finds a higher likelihood.
func (s *profileSearch) retryFromInterior(ctx context.Context, point profilePoint) profilePoint {
	inside := s.projectToInterior(point.x)
	if floats.Distance(inside, point.x, math.Inf(1)) < 1 {
		return point
	}
	candidate := s.maximisePenalised(ctx, inside, point.linkValue, point.derivative)
	if candidate.loss-point.derivative*(candidate.linkValue-point.linkValue) < point.loss-2e-3 && candidate.computeRoot() < 1.01*s.z {
		return candidate
	}
	return point
}
