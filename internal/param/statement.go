package param

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/message"
)

// sumTolerance is the error allowed in a sum of probabilities written with few digits.
const sumTolerance = 1e-4

// Share gives the blocks that name denotes one value for all states.
func (l *Layout) Share(name string) error {
	blocks, err := l.Find(name)
	for _, b := range blocks {
		if len(b.Axes) > 1 || b.Support == Simplex {
			return errors.New("only a parameter with one number per state can be shared")
		}
		b.Shared = true
	}
	return err
}

// SetPrior applies a statement such as "lambda[2] ~ gamma(1, 0.01)". It returns the blocks that it names.
func (l *Layout) SetPrior(statement string) ([]*Block, error) {
	return l.applyStatement(statement, "~", "lambda ~ gamma(1, 0.01)", func(b *Block, entries []int, text string) error {
		for _, e := range entries {
			b.hasStatedPrior[e] = true
		}
		return b.setPrior(entries, text)
	})
}

// Fix applies a statement such as "A[2,1] = 0". It returns the blocks that it names.
func (l *Layout) Fix(statement string) ([]*Block, error) {
	return l.applyStatement(statement, "=", "A[2,1] = 0", (*Block).fixEntries)
}

func (l *Layout) applyStatement(statement, operator, example string, apply func(b *Block, entries []int, operand string) error) ([]*Block, error) {
	target, operand, ok := strings.Cut(strings.TrimSuffix(strings.TrimSpace(statement), ";"), operator)
	name, indices, indexed := strings.Cut(strings.TrimSpace(target), "[")
	if !ok || indexed && !strings.HasSuffix(indices, "]") {
		return nil, fmt.Errorf("write it like '%s'", example)
	}
	blocks, err := l.Find(name)
	for _, b := range blocks {
		var prefix []int
		if indexed {
			prefix, err = b.parseIndices(indices)
		}
		if err == nil {
			err = apply(b, b.SelectEntries(prefix...), operand)
		}
		if err != nil {
			break
		}
	}
	return blocks, err
}

// parseIndices returns the indices in text, counted from 0.
func (b *Block) parseIndices(text string) (indices []int, err error) {
	numbers, err := parseNumbers(text)
	switch {
	case err != nil:
		return nil, err
	case b.Shared:
		return nil, fmt.Errorf("%s is shared by all states, so it takes no index", b.Name)
	case len(numbers) > len(b.Axes):
		return nil, fmt.Errorf("too many indices for %s", b.Name)
	}
	for i, x := range numbers {
		if !numeric.IsCount(x) || x < 1 || x > float64(b.Axes[i].Size) {
			return nil, fmt.Errorf("the index %v of %s is not from 1 to %d", x, b.Name, b.Axes[i].Size)
		}
		indices = append(indices, int(x)-1)
	}
	return indices, nil
}

func (b *Block) setPrior(entries []int, text string) error {
	expression, err := ParseExpression(text)
	if err != nil {
		return err
	}
	if b.Support != Simplex {
		p, err := newPrior(expression, b.Definition)
		for _, e := range entries {
			b.priors[e] = p
		}
		return err
	}
	size, alpha := b.Size()/b.DistributionCount(), expression.Arguments
	switch {
	case expression.Name != "dirichlet" || len(entries)%size != 0:
		return fmt.Errorf("%s takes dirichlet(...) on all %d probabilities of a distribution together", b.Name, size)
	case len(alpha) != 1 && len(alpha) != size:
		return fmt.Errorf("dirichlet needs 1 or %d numbers here", size)
	case slices.Min(alpha) <= 0:
		return message.Errorf("dirichlet's concentrations must be above 0; for a structural zero use {Spec.Fix}")
	}
	for i, e := range entries {
		b.concentration[e] = alpha[i%len(alpha)]
	}
	return nil
}

// getPrior returns the prior of entry, or of the distribution that contains it.
func (b *Block) getPrior(entry int) Expression {
	if b.Support != Simplex {
		return b.priors[entry].Expression
	}
	var alpha []float64
	for e := entry % b.DistributionCount(); e < b.Size(); e += b.DistributionCount() {
		alpha = append(alpha, b.concentration[e])
	}
	if slices.Min(alpha) == slices.Max(alpha) {
		alpha = alpha[:1]
	}
	return Expression{"dirichlet", alpha}
}

// FormatPriors returns statements that reproduce every prior exactly under [Layout.SetPrior].
func (l *Layout) FormatPriors() (statements []string) {
	for _, b := range l.Filter(func(b *Block) bool { return b.Prior != "" }) {
		targets := numeric.Map(b.SelectEntries(), b.FormatEntry)
		priors := numeric.Map(b.SelectEntries(), b.getPrior)
		if !slices.ContainsFunc(priors, func(p Expression) bool { return !p.equals(priors[0]) }) {
			targets, priors = []string{b.Name}, priors[:1]
		}
		for i, target := range targets {
			if row, _, ok := strings.Cut(target, ","); ok && b.Support == Simplex {
				target = row + "]"
			}
			statements = append(statements, target+" ~ "+priors[i].Format(-1))
		}
	}
	return slices.Compact(statements)
}

func (b *Block) fixEntries(entries []int, text string) error {
	values, err := parseNumbers(text)
	switch {
	case err != nil:
		return err
	case len(values) != 1 && (len(values) != len(entries) || b.Shared):
		return fmt.Errorf("%d numbers for the %d entries named", len(values), len(entries))
	}
	for i, e := range entries {
		x := values[i%len(values)]
		if err := b.validateValue(e, x); err != nil {
			return err
		}
		if !b.IsFree(e) && b.Fixed[e] != x {
			return fmt.Errorf("%s is already fixed at %v", b.FormatEntry(e), b.Fixed[e])
		}
		if b.Covariate != "" && b.GetIndex(e, DestinationAxis) == b.GetIndex(e, StateAxis) && x != 0 && len(entries) == 1 {
			return fmt.Errorf("the self-transition is the reference, so the diagonal of %s is 0", b.Name)
		}
		b.Fixed[e] = x
	}
	return nil
}

func (b *Block) validateValue(entry int, x float64) error {
	switch {
	case !numeric.IsFinite(x):
		return fmt.Errorf("%s is %v; expected a finite number", b.FormatEntry(entry), x)
	case b.Support == Positive && (x < 0 || x == 0 && !b.AllowsZero):
		return fmt.Errorf("%s must be above 0, and %v is not", b.Name, x)
	case (b.Support == Probability || b.Support == Simplex) && (x < 0 || x > 1):
		return fmt.Errorf("%s is a probability, and %v is not", b.Name, x)
	}
	return nil
}

// FixDeterminedEntries fixes each probability that the fixed entries of its distribution determine.
func (l *Layout) FixDeterminedEntries() error {
	for _, b := range l.Filter(func(b *Block) bool { return b.Support == Simplex && !b.Derived }) {
		for i := range b.DistributionCount() {
			entries, mass := b.listFreeEntries(i)
			if mass < -sumTolerance || len(entries) == 0 && mass > sumTolerance {
				return fmt.Errorf("the fixed probabilities in %s sum to %.6g, and a distribution sums to 1", b.describeDistribution(i), 1-mass)
			}
			if mass < 1e-12 || len(entries) == 0 {
				for e := i; e < b.Size(); e += b.DistributionCount() {
					b.Fixed[e] /= 1 - mass
				}
				mass = 0
			}
			if mass == 0 || len(entries) == 1 {
				for _, e := range entries {
					b.Fixed[e] = mass
				}
			}
		}
	}
	return nil
}

func (b *Block) describeDistribution(i int) string {
	if len(b.Axes) == 1 {
		return b.Name
	}
	return fmt.Sprintf("row %d of %s", i+1, b.Name)
}

// SetRows validates rows, which has one row per index of the first axis, and copies it into parameters.
// For a vector that is not a distribution, a single number serves every state.
func (b *Block) SetRows(parameters []float64, rows [][]float64) error {
	values, rowCount := b.Slice(parameters), b.Axes[0].Size
	if len(rows) == 1 && len(b.Axes) == 1 && b.Support != Simplex {
		rows = slices.Repeat(rows, rowCount)
	}
	switch {
	case rows == nil:
		return fmt.Errorf("%q is missing", b.BaseName)
	case len(rows) == rowCount && !slices.ContainsFunc(rows, func(row []float64) bool { return len(row) != b.Size()/rowCount }):
	case len(b.Axes) > 1:
		return fmt.Errorf("%s needs %d rows of %d numbers", b.Name, rowCount, b.Size()/rowCount)
	default:
		return fmt.Errorf("%s needs %d numbers, one for each row of A", b.Name, rowCount)
	}
	sums := make([]float64, b.DistributionCount())
	for e := range values {
		values[e] = rows[e%rowCount][e/rowCount]
		if err := b.validateValue(e, values[e]); err != nil {
			return err
		}
		sums[e%len(sums)] += values[e]
	}
	for e, fixed := range b.Fixed {
		if sum := sums[e%len(sums)]; b.Support == Simplex && math.Abs(sum-1) > sumTolerance {
			return fmt.Errorf("%s sums to %.6g, and a distribution sums to 1", b.describeDistribution(e%len(sums)), sum)
		} else if b.Support == Simplex {
			values[e] /= sum
		}
		if math.Abs(values[e]-fixed) > sumTolerance*max(1, math.Abs(fixed)) {
			return fmt.Errorf("%s is %v, but the model fixes it at %v", b.FormatEntry(e), values[e], fixed)
		}
	}
	return nil
}

// GetRows is the inverse of [Block.SetRows].
func (b *Block) GetRows(parameters []float64) [][]float64 {
	rows := make([][]float64, b.Axes[0].Size)
	for e, v := range b.Slice(parameters) {
		rows[e%len(rows)] = append(rows[e%len(rows)], v)
	}
	return rows
}
