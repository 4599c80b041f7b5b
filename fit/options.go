package fit

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"

	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

// Limits and defaults of the sampler's settings.
const (
	MaxChains     = 256
	MaxDraws      = 1_000_000 // per chain, and likewise for warm-up
	DefaultChains = 4
	DefaultDraws  = 1000
	DefaultLevel  = 0.95
)

// Sampler is the kind of Hamiltonian Monte Carlo.
type Sampler string

// The samplers.
const (
	NUTS Sampler = "nuts"
	HMC  Sampler = "hmc" // static, with a jittered path length
)

// Options configure a fit. The zero value of each field is its default.
type Options struct {
	// Seed determines every random choice, independently of Threads. If it is 0,
	// a seed is generated and recorded, unless ZeroSeed is set.
	Seed     uint64 `json:"seed"`
	ZeroSeed bool   `json:"-"`
	Chains   int    `json:"chains,omitempty"`
	Warmup   int    `json:"warmup,omitempty"`
	// Draws is the exact number per chain. If it is 0, sampling is extended until the effective sample size suffices.
	Draws   int          `json:"draws,omitempty"`
	Sampler Sampler      `json:"sampler,omitempty"`
	Engine  model.Engine `json:"engine,omitempty"`
	// Level is the probability of the intervals.
	Level   float64 `json:"level,omitempty"`
	Threads int     `json:"-"`
	// MemoryLimit, if set, is the maximum estimated memory use in bytes.
	MemoryLimit int64 `json:"-"`
	// CostBudget, if set, is the cost past which a fit that fails its checks is not sampled further, in the nanoseconds of [model.Model.EstimateGradientCost].
	CostBudget float64 `json:"-"`
	// Progress, if set, receives progress updates, from one goroutine at a time.
	Progress func(Progress) `json:"-"`
}

// Progress reports the completed and total units of a stage.
type Progress struct {
	Stage       string
	Done, Total int
}

// Resolve validates the options and applies their defaults, except that of Draws.
func (o Options) Resolve() (Options, error) {
	if o.Seed == 0 && !o.ZeroSeed {
		o.Seed = 1 + rand.Uint64N(999_999_999)
	}
	o.ZeroSeed = o.Seed == 0
	o.Chains, o.Threads, o.Level = cmp.Or(o.Chains, DefaultChains), cmp.Or(o.Threads, runtime.GOMAXPROCS(0)), cmp.Or(o.Level, DefaultLevel)
	o.Sampler, o.Engine = cmp.Or(o.Sampler, NUTS), cmp.Or(o.Engine, model.Kernel)
	switch {
	case o.Chains < 1 || o.Chains > MaxChains:
		return o, message.Errorf("{Options.Chains=%d}: use 1 to %d", o.Chains, MaxChains)
	case o.Draws < 0 || o.Draws > MaxDraws:
		return o, message.Errorf("{Options.Draws=%d}: use 1 to %d", o.Draws, MaxDraws)
	case o.Warmup < 0 || o.Warmup > MaxDraws:
		return o, message.Errorf("{Options.Warmup=%d}: use 1 to %d", o.Warmup, MaxDraws)
	case o.Threads < 1:
		return o, message.Errorf("{Options.Threads=%d}: use 1 or more", o.Threads)
	case !(o.Level > 0 && o.Level < 1):
		return o, message.Errorf("{Options.Level=%v}: use a probability between 0 and 1, such as 0.95", o.Level)
	case o.Sampler != NUTS && o.Sampler != HMC:
		return o, message.Errorf("{Options.Sampler=%s}: use nuts or hmc", o.Sampler)
	case o.Engine != model.Kernel && o.Engine != model.Tape:
		return o, message.Errorf("{Options.Engine=%s}: use kernel or tape", o.Engine)
	}
	return o, nil
}

// StartStage reports the start of a stage of total units, and returns a function
// that reports completed units. That function is safe for concurrent use.
func (o Options) StartStage(name string, total int) (advance func(units int)) {
	if o.Progress == nil {
		return func(int) {}
	}
	var mutex sync.Mutex
	p := Progress{Stage: name, Total: total}
	o.Progress(p)
	return func(units int) {
		mutex.Lock()
		defer mutex.Unlock()
		p.Done += units
		o.Progress(p)
	}
}

// estimateMemory returns the approximate bytes that a fit needs for drawCount draws per chain.
func (o Options) estimateMemory(m *model.Model, drawCount int) float64 {
	dimension, width := float64(m.Dimension()), float64(len(m.Parameters())+12)
	return 8*dimension*dimension*float64(6+o.Chains) + 8*width*float64(o.Chains*drawCount) +
		m.EstimateMemory(o.Engine)*float64(max(o.Chains, min(o.Threads, 8)))
}

// checkMemory returns an error if the estimated memory exceeds MemoryLimit.
func (o Options) checkMemory(m *model.Model, drawCount int) error {
	if required := o.estimateMemory(m, drawCount); o.MemoryLimit > 0 && required > float64(o.MemoryLimit) {
		return fmt.Errorf("this fit needs about %.1f GiB of memory and %.1f GiB is free; use fewer states, chains or draws, or a shorter series",
			required/(1<<30), float64(o.MemoryLimit)/(1<<30))
	}
	return nil
}
