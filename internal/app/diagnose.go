package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/stancsv"
	"github.com/hmmc-dev/hmmc/internal/store"
)

// DiagnoseRequest holds the options of Diagnose, which apply only to chain files.
type DiagnoseRequest struct {
	Chains          fit.ExternalChains
	OutputDirectory string
}

// Diagnose checks paths, which are one run directory or chain files.
func (s *Session) Diagnose(ctx context.Context, paths []string, r DiagnoseRequest) (*Response, error) {
	// A single path that does not exist is a run, unless its name is that of a chain file.
	info, err := os.Stat(paths[0])
	if isRun := err == nil && info.IsDir() || err != nil && filepath.Ext(paths[0]) != ".csv" && paths[0] != "-"; len(paths) > 1 || !isRun {
		return s.diagnoseChains(ctx, paths, r)
	}
	_, result, err := s.openRun(ctx, paths[0])
	if err != nil {
		return nil, err
	}
	if r.Chains.PerState != nil || r.Chains.Transition != nil || r.OutputDirectory != "" {
		return nil, fmt.Errorf("--per-state, --transition and --out are for chain files, such as %s", filepath.Join(paths[0], "draws", "chain-*.csv"))
	}
	diagnosis, err := result.Diagnosis(ctx)
	if err != nil {
		return nil, err
	}
	return newDiagnosisResponse(diagnosis, result), nil
}

func newDiagnosisResponse(diagnosis *fit.Diagnosis, result *fit.Result) *Response {
	return newResponse(report.NewDiagnosisDocument(diagnosis, result), diagnosis.OK(), func(w io.Writer) { report.PrintDiagnosis(w, diagnosis, result) })
}

func (s *Session) diagnoseChains(ctx context.Context, paths []string, r DiagnoseRequest) (*Response, error) {
	if entries, err := os.ReadDir(r.OutputDirectory); len(entries) > 0 || r.OutputDirectory != "" && err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not an empty directory; choose another --out", r.OutputDirectory)
	}
	var chains []stancsv.Chain
	for _, path := range paths {
		chain, err := readChain(path)
		if err != nil {
			return nil, err
		}
		if len(chains) > 0 && !alignColumns(&chain, chains[0].Names) {
			return nil, fmt.Errorf("%s and %s have different columns; give the chains of one model", paths[0], path)
		}
		if chains = append(chains, chain); chain.Incomplete {
			s.PrintNotes(path + " is from a run that was interrupted.")
		}
		r.Chains.Draws = append(r.Chains.Draws, chain.Rows)
	}
	r.Chains.Columns, r.Chains.IsHMMCOutput = chains[0].Names, chains[0].IsHMMCOutput()
	diagnosis, err := fit.Diagnose(ctx, r.Chains, s.Options)
	if err == nil && r.OutputDirectory != "" {
		err = s.writeRelabelledChains(r.OutputDirectory, chains, diagnosis)
	}
	if err != nil {
		return nil, err
	}
	return newDiagnosisResponse(diagnosis, nil), nil
}

func readChain(path string) (stancsv.Chain, error) {
	file, err := openInput(path)
	if err != nil {
		return stancsv.Chain{}, err
	}
	defer file.Close()
	chain, err := stancsv.Read(file)
	return chain, prefixError(formatSource(path), err)
}

// alignColumns permutes the columns of chain into the order of names, and reports whether it has exactly those.
func alignColumns(chain *stancsv.Chain, names []string) bool {
	numberByName := map[string]int{}
	for j, name := range chain.Names {
		numberByName[name] = j + 1
	}
	indices := numeric.Map(names, func(name string) int { return numberByName[name] - 1 })
	if len(chain.Names) != len(names) || slices.Contains(indices, -1) {
		return false
	}
	for _, row := range chain.Rows {
		copy(row, numeric.Map(indices, func(j int) float64 { return row[j] }))
	}
	chain.Names = names
	return true
}

func (s *Session) writeRelabelledChains(directory string, chains []stancsv.Chain, diagnosis *fit.Diagnosis) error {
	s.BeginSave()
	if err := os.MkdirAll(directory, 0o777); err != nil {
		return err
	}
	for i, chain := range chains {
		chain.ID, chain.Rows = i+1, diagnosis.Draws[i]
		if err := store.WriteFile(filepath.Join(directory, fmt.Sprintf("chain-%d.csv", i+1)), chain.Write); err != nil {
			return err
		}
	}
	s.printNotef("Wrote %s to %s", report.FormatCount(len(chains), "relabelled chain"), directory)
	return nil
}
