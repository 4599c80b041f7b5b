package sampler

import (
	"cmp"
	"fmt"
	"math/rand/v2"

	"github.com/hmmc-dev/hmmc/internal/numeric"
)

// Target is an unnormalised density on R^n.
type Target interface {
	Dim() int
	// LogDensity returns the log density at x and fills in its gradient. -Inf or NaN means that x is outside the support.
	LogDensity(x, gradient []float64) float64
}

// GeneratedQuantities is implemented by a Target that computes derived values to store with each draw.
type GeneratedQuantities interface {
	// QuantityCount is the number of values.
	QuantityCount() int
	// WriteQuantities writes the values of the latest call of LogDensity.
	// It is called only for points that may become a draw.
	WriteQuantities(dst []float64)
}

// Move is a Markov transition that leaves a Target invariant, and that a chain applies between its trajectories.
type Move interface {
	// Update replaces the point x in place, and returns its cost as a number of gradients.
	Update(x []float64, rng *rand.Rand) int
}

// Algorithm specifies the termination criterion of a trajectory.
type Algorithm int

const (
	// NUTS doubles a trajectory until it makes a U-turn.
	NUTS Algorithm = iota
	// HMC integrates for a random time with mean Settings.PathLength.
	HMC
)

// Defaults for the zero values of Settings.
const (
	DefaultTargetAccept = 0.8
	DefaultMaxDepth     = 10
	DefaultPathLength   = 2.0
	// DefaultWarmup applies when a mode provides the initial metric.
	DefaultWarmup = 150
	// DefaultColdWarmup applies when there is no mode.
	DefaultColdWarmup = 1000
)

const maxTreeDepth = 30

// Settings configure a Warmup and the Chain that follows it. A zero value means the default.
type Settings struct {
	Algorithm Algorithm
	// WarmupIterations is the planned number of warm-up iterations.
	WarmupIterations int
	// TargetAccept is the target of step size adaptation for the mean acceptance statistic.
	TargetAccept float64
	// MaxDepth limits a trajectory to 2^MaxDepth - 1 steps.
	MaxDepth int
	// MaxPathLength, if set, ends a NUTS trajectory once its integration time reaches this.
	MaxPathLength float64
	// PathLength is the mean integration time of an HMC trajectory. Pi is half the period of a standard Gaussian.
	PathLength float64
	// Modes is optional. The highest-weight mode provides the initial metric; two or more enable mode jumps.
	Modes []Mode
	// Periodic lists the coordinates with period 2 pi. The chain keeps each within pi of the nearest mode.
	Periodic []int
	// Move is optional.
	Move Move
	// Done, such as a context's channel, truncates trajectories once it is closed. Later draws are invalid and
	// must be discarded.
	Done <-chan struct{}
}

// resolve applies the defaults and validates the result.
func (s Settings) resolve(dim int) (Settings, error) {
	if len(s.Modes) == 0 {
		s.WarmupIterations = cmp.Or(s.WarmupIterations, DefaultColdWarmup)
	}
	s.WarmupIterations = cmp.Or(s.WarmupIterations, DefaultWarmup)
	s.TargetAccept = cmp.Or(s.TargetAccept, DefaultTargetAccept)
	s.MaxDepth = cmp.Or(s.MaxDepth, DefaultMaxDepth)
	s.PathLength = cmp.Or(s.PathLength, DefaultPathLength)
	switch {
	case s.Algorithm != NUTS && s.Algorithm != HMC:
		return s, fmt.Errorf("sampler: Algorithm is %d; it must be NUTS or HMC", s.Algorithm)
	case s.WarmupIterations < 0:
		return s, fmt.Errorf("sampler: WarmupIterations is %d; it must be positive", s.WarmupIterations)
	case !(s.TargetAccept > 0 && s.TargetAccept < 1):
		return s, fmt.Errorf("sampler: TargetAccept is %g; it must be between 0 and 1", s.TargetAccept)
	case s.MaxDepth < 0 || s.MaxDepth > maxTreeDepth:
		return s, fmt.Errorf("sampler: MaxDepth is %d; it must be from 1 to %d", s.MaxDepth, maxTreeDepth)
	case !(s.PathLength > 0 && numeric.IsFinite(s.PathLength)):
		return s, fmt.Errorf("sampler: PathLength is %g; it must be positive and finite", s.PathLength)
	}
	return s, validateModes(s.Modes, dim)
}

// Info describes one iteration. The first seven fields are CmdStan's sampler columns.
type Info struct {
	LogDensity    float64 // lp__
	AcceptStat    float64 // accept_stat__
	StepSize      float64 // stepsize__
	TreeDepth     int     // treedepth__; 0 under HMC
	LeapfrogCount int     // n_leapfrog__
	Divergent     bool    // divergent__
	Energy        float64 // energy__
	Jumped        bool    // the iteration began with a jump to another mode
}
