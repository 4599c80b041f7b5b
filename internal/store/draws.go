package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/stancsv"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/model"
)

func formatChainPath(c int) string { return fmt.Sprintf("%s/chain-%d.csv", drawsDirectory, c+1) }

// listChainFiles returns the files of r's raw draws and their permutations.
func listChainFiles(r *fit.Result) (files []File) {
	// The columns that a run is restored from are not rounded.
	names, indices := slices.Clone(stancsv.InfoColumns), selectFiniteParameters(r)
	rounded := numeric.Map(names, func(name string) bool { return name != "stepsize__" && name != "log_prior__" })
	for _, i := range indices {
		p := r.Model.Parameters()[i]
		names, rounded = append(names, stancsv.ColumnName(p.Name)), append(rounded, p.Derived)
	}
	for c, chain := range r.Chains {
		files = append(files, File{formatChainPath(c), func(w io.Writer) error {
			row := make([]float64, 0, len(names))
			header := stancsv.Chain{Names: names, ID: c + 1, Warmup: r.Warmup, WarmupTime: chain.WarmupTime, SamplingTime: chain.SamplingTime, Incomplete: r.Interrupted}
			return header.WriteRows(w, len(chain.Draws), rounded, func(d int) []float64 {
				row = stancsv.AppendInfo(row[:0], &chain.Info[d])
				for _, i := range indices {
					row = append(row, chain.Draws[d][i])
				}
				return row
			})
		}})
	}
	if r.Labels.Permutations != nil && (r.Labels.Applied || r.Model.Spec().Order == model.Unordered) {
		files = append(files, File{permutationsFile, func(w io.Writer) error { return writePermutations(w, r) }})
	}
	return files
}

// selectFiniteParameters omits each derived block with a non-finite draw, which other programs' readers reject.
func selectFiniteParameters(r *fit.Result) (indices []int) {
	parameters, isOmitted := r.Model.Parameters(), map[string]bool{}
	firstDerived := findFirstDerived(r.Model)
	for _, chain := range r.Chains {
		for _, draw := range chain.Draws {
			for i, x := range draw[firstDerived:] {
				if !numeric.IsFinite(x) {
					isOmitted[parameters[firstDerived+i].Block] = true
				}
			}
		}
	}
	for i, p := range parameters {
		if !isOmitted[p.Block] {
			indices = append(indices, i)
		}
	}
	return indices
}

func findFirstDerived(m *model.Model) int {
	return slices.IndexFunc(m.Parameters(), func(p model.Parameter) bool { return p.Derived })
}

// writePermutations writes, for each draw, the raw label of each state of the summaries.
func writePermutations(w io.Writer, r *fit.Result) error {
	out := table.NewWriter(w)
	out.WriteText("chain", "draw")
	for k := range r.Model.States() {
		out.WriteText(fmt.Sprint("state_", k+1))
	}
	for c, permutations := range r.Labels.Permutations {
		for d, permutation := range permutations {
			_ = out.EndRow() // Flush reports a failure
			out.WriteInt(c + 1)
			out.WriteInt(d + 1)
			for _, from := range permutation {
				out.WriteInt(from + 1)
			}
		}
	}
	_ = out.EndRow()
	return out.Flush()
}

// readChain reads and validates one chain, and recomputes its derived parameters.
func (r *Run) readChain(chainIndex int) (fit.Chain, error) {
	m, drawCount := r.Maximum.Model, r.Summary.Sampler.Draws
	file, err := os.Open(filepath.Join(r.Dir, formatChainPath(chainIndex)))
	if err != nil {
		return fit.Chain{}, err
	}
	defer file.Close()
	c, err := stancsv.Read(file)
	if err != nil {
		return fit.Chain{}, err
	}
	if len(c.Rows) != drawCount {
		return fit.Chain{}, fmt.Errorf("it has %d draws of %d", len(c.Rows), drawCount)
	}
	chain := fit.Chain{Draws: make([][]float64, drawCount), Info: c.ListInfo(), WarmupTime: c.WarmupTime, SamplingTime: c.SamplingTime}
	names := numeric.Map(m.Parameters()[:findFirstDerived(m)], func(p model.Parameter) string { return stancsv.ColumnName(p.Name) })
	columns := numeric.Map(names, func(name string) int { return slices.Index(c.Names, name) })
	if i := slices.Index(columns, -1); i >= 0 {
		return chain, fmt.Errorf("it has no column %s", names[i])
	}
	for d, row := range c.Rows {
		if chain.Draws[d], err = schema.DecodeParameters(m, func(i int) float64 { return row[columns[i]] }); err != nil {
			return chain, fmt.Errorf("%w in draw %d", err, d+1)
		}
	}
	if !r.matchesSummary(chainIndex, chain) {
		return chain, errors.New("its draws are not those that " + summaryFile + " describes, so the file is edited or from another run")
	}
	m.ComputeDerived(chain.Draws...)
	return chain, nil
}

// matchesSummary reports whether chain has the checksum, or else the E-BFMI, in the summary.
// The E-BFMI depends on the energy of every draw, so it identifies a chain in a run without checksums.
func (r *Run) matchesSummary(chainIndex int, chain fit.Chain) bool {
	if chainIndex < len(r.checksums) {
		return r.checksums[chainIndex] == computeChecksum(r.Maximum.Model, chain.Draws)
	}
	expected, actual := r.Summary.Sampler.EBFMI, fit.Sampling{Chains: []fit.Chain{chain}}.EBFMI()[0]
	return chainIndex >= len(expected) || !(math.Abs(actual-float64(expected[chainIndex])) > 1e-6) // energies have 8 decimals
}

// computeChecksum returns the CRC-32 of the draws' values, without the derived ones, as little-endian float64.
func computeChecksum(m *model.Model, draws [][]float64) (checksum uint32) {
	valueCount := findFirstDerived(m)
	buffer := make([]byte, 8*valueCount)
	for _, draw := range draws {
		for i, x := range draw[:valueCount] {
			if x == 0 {
				x = 0 // -0 is written as 0
			}
			binary.LittleEndian.PutUint64(buffer[8*i:], math.Float64bits(x))
		}
		checksum = crc32.Update(checksum, crc32.IEEETable, buffer)
	}
	return checksum
}
