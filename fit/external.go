package fit

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/diagnostics"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/message"
)

// Chains are in different modes if their joint R-hat exceeds minBetweenModeRHat and each one's split R-hat is under maxWithinModeRHat.
const minBetweenModeRHat, maxWithinModeRHat = 1.2, 1.1

// Diagnosis compares chains before and after relabelling.
type Diagnosis struct {
	States int
	// Raw and Relabelled summarise each column under the two labellings.
	Raw, Relabelled []Estimate
	// Draws[c][d] is draw d of chain c, relabelled.
	Draws       [][][]float64
	Labels      Labels
	Divergences int
	Findings    []Finding
	// Unpermuted names the parameters of external chains that were not relabelled, and Notes describe the consequences.
	Unpermuted []string
	Notes      []message.Text
}

// OK reports whether the draws can be trusted to represent the posterior.
func (d *Diagnosis) OK() bool { return !slices.ContainsFunc(d.Findings, Finding.IsFatal) }

// Estimates are the summaries to report: the relabelled ones, unless the draws keep an ordering.
func (d *Diagnosis) Estimates() []Estimate {
	if d.Labels.Applied {
		return d.Relabelled
	}
	return d.Raw
}

// Diagnosis summarises the run under both the raw and the common labelling.
func (r *Result) Diagnosis(ctx context.Context) (d *Diagnosis, err error) {
	d = &Diagnosis{
		States: r.Model.States(), Raw: r.Parameters, Relabelled: r.Parameters, Draws: r.Draws,
		Labels: r.Labels, Divergences: r.CountDivergences(), Findings: r.Findings,
	}
	if r.Labels.Applied {
		d.Raw, err = Summarise(ctx, r.Model.Parameters(), r.RawDraws(), r.Options)
	} else if r.Labels.isPermuted() {
		d.Draws = r.RelabelDraws()
		d.Relabelled, err = Summarise(ctx, r.Model.Parameters(), d.Draws, r.Options)
	}
	return d, err
}

// ExternalChains is the output of any sampler that names its columns as CmdStan does.
type ExternalChains struct {
	// Columns are names such as "lambda.1" or "A.1.2". Those that end in "__" are sampler diagnostics.
	Columns []string
	// Draws[c][d] is draw d of chain c, with a value per column.
	Draws [][][]float64
	// PerState names the parameters whose first index is the state. The default is lambda.
	PerState []string
	// Transition names the transition matrix, or each of its rows in order. The default is A, if there is one.
	Transition []string
	// IsHMMCOutput specifies that hmmc wrote the chains, so the first index of every parameter is the state.
	IsHMMCOutput bool
}

// Diagnose relabels chains by their parameters alone, and checks their convergence. States are numbered
// by the ascending mean of the first per-state parameter. Only Level and Threads of options apply.
func Diagnose(ctx context.Context, chains ExternalChains, options Options) (*Diagnosis, error) {
	options, err := options.Resolve()
	if err != nil {
		return nil, err
	}
	f, err := newChainLayout(chains)
	if err != nil {
		return nil, err
	}
	d := &Diagnosis{States: f.states, Labels: f.relabel()}
	if d.Draws, err = f.permute(d.Labels.Permutations); err != nil {
		return nil, err
	}
	if d.Raw, err = f.summarise(ctx, f.Draws, options); err != nil {
		return nil, err
	}
	if d.Relabelled = d.Raw; d.Labels.isPermuted() {
		if d.Relabelled, err = f.summarise(ctx, d.Draws, options); err != nil {
			return nil, err
		}
	}
	if i := slices.Index(f.Columns, "divergent__"); i >= 0 {
		for _, divergent := range slices.Concat(ExtractColumn(f.Draws, i)...) {
			d.Divergences += int(numeric.Indicator(divergent > 0))
		}
	}
	permuted, unpermuted := f.partitionEstimates(d.Estimates())
	raw, _ := f.partitionEstimates(d.Raw)
	relabelled, _ := f.partitionEstimates(d.Relabelled)
	d.Labels.RawRHat, d.Labels.RelabelledRHat = findMaxRHat(raw).RHat, findMaxRHat(relabelled).RHat
	d.Findings = f.checkLabels(d, findMaxRHat(permuted))
	d.Findings = append(d.Findings, checkConvergence(permuted, len(f.Draws), d.Divergences)...)
	f.checkUnpermuted(d, unpermuted)
	isSamplerColumn := func(e Estimate) bool { return e.Block == "" }
	d.Raw, d.Relabelled = slices.DeleteFunc(slices.Clone(d.Raw), isSamplerColumn), slices.DeleteFunc(slices.Clone(d.Relabelled), isSamplerColumn)
	return d, ctx.Err()
}

// relabel finds each draw's permutation by the pivot method.
func (f *chainLayout) relabel() (l Labels) {
	all, k := slices.Concat(f.Draws...), f.states
	gather := func(columns []int) (values []float64) {
		for _, draw := range all {
			for _, c := range columns {
				values = append(values, draw[c])
			}
		}
		return values
	}
	parameters := diagnostics.StateParameters{States: k, Transitions: gather(f.transition), PerState: numeric.Map(f.perState, gather)}
	// If the sampler imposed an ordering, its labels are the ones to report.
	ordered := slices.ContainsFunc(parameters.PerState, func(values []float64) bool {
		return !slices.ContainsFunc(slices.Collect(slices.Chunk(values, k)), func(draw []float64) bool { return !slices.IsSorted(draw) }) && values[0] < values[k-1]
	})
	permutations := diagnostics.RelabelByPivot(parameters, nil)
	sums, toAscending := make([]float64, k), diagnostics.IdentityPermutation(k)
	for d, p := range permutations {
		for state, from := range p {
			sums[state] += parameters.PerState[0][d*k+from]
		}
	}
	slices.SortStableFunc(toAscending, func(a, b int) int { return cmp.Compare(sums[a], sums[b]) })
	for d, p := range permutations {
		permutations[d] = p.Compose(toAscending)
	}
	for _, chain := range f.Draws {
		l.Permutations, permutations = append(l.Permutations, permutations[:len(chain)]), permutations[len(chain):]
	}
	l.Labellings = diagnostics.CountLabellings(l.Permutations)
	l.Applied = l.isPermuted() && (!ordered || l.OtherProportion == 0)
	return l
}

// permute returns the draws with their columns permuted.
func (f *chainLayout) permute(permutations [][]diagnostics.Permutation) ([][][]float64, error) {
	layout, err := diagnostics.NewLayout(f.roles, f.states)
	if err != nil {
		return nil, err
	}
	draws := make([][][]float64, len(f.Draws))
	var sources []int
	for c, chain := range f.Draws {
		draws[c] = slices.Clone(chain)
		for d, p := range permutations[c] {
			if p.IsIdentity() {
				continue
			}
			if sources, err = layout.SourceIndices(sources, p); err != nil {
				return nil, err
			}
			draws[c][d] = numeric.Map(sources, func(source int) float64 { return chain[d][source] })
		}
	}
	return draws, nil
}

// summarise marks constants as fixed, so that their lack of an R-hat is no failure.
func (f *chainLayout) summarise(ctx context.Context, draws [][][]float64, options Options) ([]Estimate, error) {
	estimates, err := Summarise(ctx, f.parameters, draws, options)
	for i := range estimates {
		e := &estimates[i]
		values := slices.Concat(ExtractColumn(draws, i)...)
		e.Fixed = len(draws[0]) > 1 && slices.Min(values) == slices.Max(values)
		if e.HeavyTailed {
			e.Mean, e.SD, e.MCSE = math.NaN(), math.NaN(), math.NaN()
		}
	}
	return estimates, err
}

// partitionEstimates partitions the estimates of the model's columns by whether relabelling permutes them.
func (f *chainLayout) partitionEstimates(estimates []Estimate) (permuted, unpermuted []Estimate) {
	for i, e := range estimates {
		if f.roles[i].States != nil {
			permuted = append(permuted, e)
		} else if e.Block != "" {
			unpermuted = append(unpermuted, e)
		}
	}
	return permuted, unpermuted
}

func (f *chainLayout) checkLabels(d *Diagnosis, worst Estimate) (findings []Finding) {
	if worst.RHat > minBetweenModeRHat {
		chains := ExtractColumn(d.Draws, f.column[worst.Name])
		if !slices.ContainsFunc(chains, func(chain []float64) bool {
			return !(diagnostics.Summarise([][]float64{chain}, DefaultLevel).RHat < maxWithinModeRHat)
		}) {
			return []Finding{NewFinding(MultipleModes,
				"Each chain is stationary, yet they disagree on %s even after relabelling, so they sit in different modes. The proportion of chains in a mode is not its weight: that needs the data, as in hmmc fit.", worst.Name)}
		}
	}
	if d.Labels.Applied {
		if float64(slices.Min(d.Labels.SwitchCounts)) >= maxAmbiguousProportion*float64(len(f.Draws[0])) {
			d.Notes = append(d.Notes, message.Format("Labels that change this often usually belong to states that are alike, which relabelling then pulls apart. Try fewer states."))
		}
		return checkSwitching(d.Labels.Labellings)
	}
	if d.Labels.OtherProportion >= maxAmbiguousProportion {
		findings = append(findings, NewFinding(WeakOrder,
			"The draws keep an ordering that cuts through the posterior: in %.0f%% of them states switch labels, so their summaries mix. Fit fewer states, or sample without the ordering.", 100*d.Labels.OtherProportion))
	}
	return findings
}

// checkUnpermuted checks the convergence of the parameters that were not relabelled. One whose
// chains disagree only because it is state-dependent gets a note instead of a finding.
func (f *chainLayout) checkUnpermuted(d *Diagnosis, unpermuted []Estimate) {
	byBlock := map[string][]Estimate{}
	for _, e := range unpermuted {
		if byBlock[e.Block] == nil {
			d.Unpermuted = append(d.Unpermuted, e.Block)
		}
		byBlock[e.Block] = append(byBlock[e.Block], e)
	}
	for _, name := range d.Unpermuted {
		worst, hint := findMaxRHat(byBlock[name]), message.Text{}
		if d.Labels.Applied && len(worst.Index) > 0 {
			if f.isStateDependent(name, d.Labels.Permutations, worst) {
				suggestion := message.Literal("Do not pool its draws.")
				if f.computeShape(name)[0] == f.states {
					suggestion = message.Format("If its first index is the state, add it to {ExternalChains.PerState}.")
				}
				d.Notes = append(d.Notes, message.Format("%s follows the labels of the states, so its summaries mix them and the convergence check omits it. %v", name, suggestion))
				continue
			}
			hint = message.Format(" It was not relabelled: if it belongs to the states, name it in {ExternalChains.PerState}.")
		}
		if worst.RHat > maxRHat && !slices.ContainsFunc(d.Findings, func(f Finding) bool { return f.Kind == NotConverged }) {
			finding := checkConvergence([]Estimate{worst}, len(f.Draws), 0)[0]
			d.Findings = append(d.Findings, NewFinding(finding.Kind, "%v%v", finding.Text, hint))
		}
	}
}

// isStateDependent reports whether relabelling block, by one or two of its indices or by its value,
// makes the chains of worst agree or halves their standard deviation.
func (f *chainLayout) isStateDependent(block string, permutations [][]diagnostics.Permutation, worst Estimate) bool {
	improvesAgreement := func(value func(draw []float64, p diagnostics.Permutation) float64) bool {
		chains := ExtractColumn(f.Draws, 0)
		for c, chain := range f.Draws {
			for d, draw := range chain {
				chains[c][d] = value(draw, permutations[c][d])
			}
		}
		s := diagnostics.Summarise(chains, DefaultLevel)
		return !(s.RHat > maxRHat) && (worst.RHat > maxRHat || s.SD < worst.SD/2)
	}
	column, shape := f.column[worst.Name], f.computeShape(block)
	if !slices.ContainsFunc(slices.Concat(ExtractColumn(f.Draws, column)...), func(v float64) bool { return v != math.Floor(v) || v < 1 || v > float64(f.states) }) {
		return improvesAgreement(func(draw []float64, p diagnostics.Permutation) float64 {
			return float64(slices.Index(p, int(draw[column])-1))
		})
	}
	for _, axes := range [][]int{{0}, {1}, {0, 1}, {2}, {1, 2}} {
		if slices.ContainsFunc(axes, func(axis int) bool { return axis >= len(shape) || shape[axis] != f.states }) {
			continue
		}
		index := slices.Clone(worst.Index)
		if improvesAgreement(func(draw []float64, p diagnostics.Permutation) float64 {
			for _, axis := range axes {
				index[axis] = p[worst.Index[axis]-1] + 1
			}
			return draw[f.column[formatIndexedName(block, index)]]
		}) {
			return true
		}
	}
	return false
}
