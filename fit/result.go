package fit

import (
	"context"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/model"
	"github.com/hmmc-dev/hmmc/sampler"
)

// Result is a fitted model with its checks.
type Result struct {
	*Maximum
	Sampling

	// Draws[c][d] is draw d of chain c, ordered as Model.Parameters. If no ordering is imposed, the draws are relabelled.
	Draws [][][]float64
	// Parameters summarises each parameter over Draws.
	Parameters []Estimate
	// Current holds each sequence's state probabilities at its last step.
	Current [][]float64
	// Modes lists the modes with at least 1% of the draws, highest weight first.
	Modes  []Mode
	Labels Labels
	// Goodness holds the checks of the model against the data. It is empty after an interruption.
	Goodness Goodness
	// Findings lists the failed checks, root causes first.
	Findings []Finding

	laplace []sampler.Mode // at ModeLocations
}

// Sampling is what the sampler produced. With a Maximum, it is all that [Restore] needs.
type Sampling struct {
	Chains []Chain
	// ModeLocations holds the parameters at each mode that the chains jumped between.
	ModeLocations         [][]float64
	Warmup, GradientCount int
	// Interrupted marks a run that was stopped early. Only its convergence has been checked.
	Interrupted bool
}

// Chain is one chain's draws as they were sampled. All chains have the same length.
type Chain struct {
	Draws                    [][]float64
	Info                     []Info
	WarmupTime, SamplingTime time.Duration
}

// Info describes the iteration that produced a draw.
type Info struct {
	sampler.Info
	// LogLikelihood is averaged over pi where that is integrated out. LogPrior lacks its constant.
	LogLikelihood, LogPrior float64
}

// Estimate summarises one parameter. An undefined statistic is NaN.
type Estimate struct {
	model.Parameter
	MLE      float64
	Boundary bool
	diagnostics.Summary
	// Interval is the central posterior interval, at the Options' level.
	Interval [2]float64
}

// Restore repeats the summaries and checks of an earlier run.
func Restore(ctx context.Context, maximum *Maximum, sampling Sampling) (*Result, error) {
	r := &Result{Maximum: maximum, Sampling: sampling}
	if err := r.analyseChains(ctx); err != nil {
		return nil, err
	}
	if r.Interrupted {
		r.addFindings(newInterruptedFinding(len(r.Draws[0])))
	}
	return r, r.checkFit(ctx)
}

// Parameter returns the estimate with a name such as "lambda[2]". Indices start at 1.
// For an unknown name, Name is empty and every statistic is NaN.
func (r *Result) Parameter(name string) Estimate {
	estimate, _ := r.LookupParameter(name)
	return estimate
}

// LookupParameter is [Result.Parameter], and also reports whether the name exists.
func (r *Result) LookupParameter(name string) (Estimate, bool) {
	if i := slices.IndexFunc(r.Parameters, func(e Estimate) bool { return e.Name == name }); i >= 0 {
		return r.Parameters[i], true
	}
	nan := math.NaN()
	return Estimate{MLE: nan, Interval: [2]float64{nan, nan},
		Mean: nan, SD: nan, Median: nan, Lower: nan, Upper: nan, MCSE: nan, RHat: nan, ESSBulk: nan, ESSTail: nan}, false
}

// ThinDraws returns at most n of the Draws, evenly spaced over the chains.
func (r *Result) ThinDraws(n int) (thinned [][]float64) {
	length := len(r.Draws[0])
	total := length * len(r.Draws)
	n = min(n, total)
	for i := range n {
		index := i * total / n
		thinned = append(thinned, r.Draws[index/length][index%length])
	}
	return thinned
}

// ExtractColumn returns parameter i of every draw, by chain.
func ExtractColumn(draws [][][]float64, i int) [][]float64 {
	return numeric.Map(draws, func(chain [][]float64) []float64 { return selectColumn(chain, i) })
}

func selectColumn(rows [][]float64, i int) []float64 {
	return numeric.Map(rows, func(row []float64) float64 { return row[i] })
}

// RawDraws returns the draws as they were sampled, by chain.
func (s Sampling) RawDraws() [][][]float64 {
	return numeric.Map(s.Chains, func(chain Chain) [][]float64 { return chain.Draws })
}

// CountDivergences counts the draws whose trajectory diverged.
func (s Sampling) CountDivergences() (n int) {
	for _, chain := range s.Chains {
		for _, info := range chain.Info {
			n += int(numeric.Indicator(info.Divergent))
		}
	}
	return n
}

// EBFMI returns each chain's energy fraction of missing information. Under 0.3, the sampler explores the tails poorly.
func (s Sampling) EBFMI() []float64 {
	return numeric.Map(s.Chains, func(chain Chain) float64 {
		return diagnostics.EBFMI(numeric.Map(chain.Info, func(info Info) float64 { return info.Energy }))
	})
}

// analyseChains relabels, summarises and checks the chains.
func (r *Result) analyseChains(ctx context.Context) error {
	r.Draws, r.Findings = r.RawDraws(), nil
	r.centreAngles()
	for _, step := range []func(context.Context) error{r.relabel, r.summarise, r.summariseStates, r.estimateModeWeights} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	r.addFindings(r.SearchFindings...)
	r.addFindings(r.checkLabels()...)
	r.addFindings(r.checkModes()...)
	r.addFindings(checkConvergence(r.Parameters, len(r.Chains), r.CountDivergences())...)
	r.addFindings(r.checkPriorSensitivity()...)
	return ctx.Err()
}

// summariseInterrupted summarises the draws so far, without a pass over the data.
func (r *Result) summariseInterrupted() {
	r.Interrupted, r.Draws, r.Findings = true, r.RawDraws(), nil
	r.Current, r.Modes, r.Labels, r.Goodness = nil, nil, Labels{}, Goodness{}
	_ = r.summarise(context.Background()) // only a context can make it fail
	r.addFindings(newInterruptedFinding(len(r.Draws[0])))
}

// centreAngles unwraps each angle's draws, and its MLE, to within π of their circular mean.
func (r *Result) centreAngles() {
	for i, p := range r.Model.Parameters() {
		if p.Support == model.Circle && !p.Fixed {
			all := append(slices.Concat(r.Draws...), r.ParameterValues)
			mean := stat.CircularMean(selectColumn(all, i), nil)
			for _, draw := range all {
				draw[i] = mean + numeric.WrapAngle(draw[i]-mean)
			}
		}
	}
}

func (r *Result) summarise(ctx context.Context) (err error) {
	if r.Parameters, err = Summarise(ctx, r.Model.Parameters(), r.Draws, r.Options); err != nil {
		return err
	}
	for i := range r.Parameters {
		e := &r.Parameters[i]
		e.MLE, e.Boundary = r.Estimate(i), r.Boundary[i] && !r.Collapsed
		if e.HeavyTailed { // the mean of a dwell time can be infinite
			e.Mean, e.SD, e.MCSE = math.NaN(), math.NaN(), math.NaN()
		}
	}
	return nil
}

// Summarise describes each parameter's draws. The estimates have no MLE.
func Summarise(ctx context.Context, parameters []model.Parameter, draws [][][]float64, options Options) ([]Estimate, error) {
	estimates := make([]Estimate, len(parameters))
	return estimates, parallel.ForChunks(ctx, options.Threads, len(parameters), func(int) func(int) {
		var workspace diagnostics.SummaryWorkspace
		return func(i int) {
			s := workspace.Summarise(ExtractColumn(draws, i), options.Level)
			estimates[i] = Estimate{Parameter: parameters[i], MLE: math.NaN(), Summary: s, Interval: [2]float64{s.Lower, s.Upper}}
		}
	})
}
