package store

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

// The files beside the groups' runs. No group's directory name contains a dot.
const (
	manifestFile = "groups.json"
	TableFile    = "groups.csv"
	// failureSuffix marks the file that records why a group has no run.
	failureSuffix = ".failed.json"
	// outdatedSuffix marks a result that does not match the current manifest.
	outdatedSuffix = ".outdated"
)

// Manifest lists the groups of a directory. It is written first, so that shards
// agree on it and a result from other data is detected.
type Manifest struct {
	Format int          `json:"format"`
	By     string       `json:"by"`
	Seed   uint64       `json:"seed"`
	Groups []GroupEntry `json:"groups"`
	// Spec holds the model as it was requested, for a group that an update adds. Format 1 lacks it.
	Spec *schema.Spec `json:"spec,omitempty"`

	// Dir is set by [ReadManifest] or [Manifest.Begin].
	Dir string `json:"-"`
}

// GroupEntry is one group of a Manifest.
type GroupEntry struct {
	Name      string `json:"name"`
	Directory string `json:"folder"`
	// Fingerprint changes with the group's data, the model, the sampler's settings or the seed.
	Fingerprint string `json:"fingerprint"`
}

// failure is the file of a group that could not be fitted.
type failure struct {
	Format      int    `json:"format"`
	Fingerprint string `json:"fingerprint"`
	Error       string `json:"error"`
}

// GroupSeed derives the seed of the group name, independently of the other groups.
func GroupSeed(seed uint64, name string) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", seed, name))
	return 1 + binary.BigEndian.Uint64(sum[:])%999_999_999
}

// NewManifest describes the fits of groups under spec and resolved options.
func NewManifest(by string, groups []table.Group, spec model.Spec, options fit.Options) *Manifest {
	m := &Manifest{Format: schema.Format, By: by, Seed: options.Seed, Groups: make([]GroupEntry, len(groups)), Spec: new(schema.EncodeSpec(spec))}
	_ = parallel.ForChunks(context.Background(), options.Threads, len(groups), func(int) func(int) { // only a context fails
		hash := sha256.New()
		w := bufio.NewWriter(hash) // which cannot fail
		return func(g int) {
			group, data := groups[g], groups[g].Dataset.Data
			_ = json.NewEncoder(w).Encode(schema.ListFingerprintFields(group, spec, options))
			for _, column := range append(slices.Clip(data.Columns), model.Column{Values: data.TimeAxis.Times}) {
				for _, v := range column.Values {
					_, _ = w.Write(binary.LittleEndian.AppendUint64(w.AvailableBuffer(), math.Float64bits(v)))
				}
				for _, censoring := range column.Censoring {
					_ = w.WriteByte(byte(censoring))
				}
			}
			_ = w.Flush()
			m.Groups[g] = GroupEntry{Name: group.Name, Fingerprint: fmt.Sprintf("%.16x", hash.Sum(nil))}
			hash.Reset()
		}
	})
	m.assignDirectories()
	return m
}

// GetSpec returns the requested model, or the zero Spec if the manifest lacks it.
func (m *Manifest) GetSpec() model.Spec { return cmp.Or(m.Spec, &schema.Spec{}).Decode() }

// NewUpdate describes the update of m to groups. Its fingerprints match no fit, since an update keeps the earlier priors.
func (m *Manifest) NewUpdate(groups []table.Group, options fit.Options) *Manifest {
	update := NewManifest(m.By, groups, m.GetSpec(), options)
	update.Spec = m.Spec
	for g := range update.Groups {
		update.Groups[g].Fingerprint += "-update"
	}
	return update
}

func (m *Manifest) assignDirectories() {
	for g, directory := range assignDirectoryNames(numeric.Map(m.Groups, func(entry GroupEntry) string { return entry.Name })) {
		m.Groups[g].Directory = directory
	}
}

// ErrNoManifest is the error of a directory that is absent or empty.
var ErrNoManifest = message.Errorf("hmmc fit {Manifest.By} has written nothing there")

// HasGroups reports whether dir is the directory of a fit by groups.
func HasGroups(dir string) bool { return exists(filepath.Join(dir, manifestFile)) && !IsRun(dir) }

// ReadManifest reads the manifest of a directory of groups.
func ReadManifest(dir string) (*Manifest, error) {
	entries, err := os.ReadDir(dir)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, err
	case errors.Is(err, fs.ErrNotExist), err == nil && isEmptyDirectory(entries):
		return nil, message.Errorf("%s: %w", dir, ErrNoManifest)
	case !exists(filepath.Join(dir, manifestFile)):
		return nil, message.Errorf("%s is not a directory that hmmc fit {Manifest.By} wrote: it has no %s", dir, manifestFile)
	}
	m := &Manifest{Dir: dir}
	if err := readVersioned(dir, manifestFile, m); err != nil {
		return nil, err
	}
	if len(m.Groups) == 0 {
		return nil, newReadError(dir, manifestFile, errors.New("it lists no groups"))
	}
	m.assignDirectories() // a path is never taken from a file
	return m, nil
}

// IsEquivalent reports whether two manifests specify the same runs.
func (m *Manifest) IsEquivalent(other *Manifest) bool { return slices.Equal(m.Groups, other.Groups) }

// Begin writes the manifest. If earlier differs, it marks as outdated the table, and the runs of the groups that only earlier has.
func (m *Manifest) Begin(output OutputDirectory, earlier *Manifest) (err error) {
	if m.Dir = output.Path; output.Numbered {
		m.Dir, err = reservePath(output.Path, func(path string) error { return os.Mkdir(path, 0o777) })
	} else {
		err = os.MkdirAll(m.Dir, 0o777)
	}
	if err != nil {
		return newWriteError(m.Dir, err)
	}
	if err := CheckOwnership(m.Dir, TableFile); err != nil {
		return err
	}
	if earlier != nil && !m.IsEquivalent(earlier) {
		kept := map[string]bool{}
		for _, entry := range m.Groups {
			kept[entry.Directory] = true
		}
		path := filepath.Join(m.Dir, TableFile)
		_ = os.Rename(path, path+outdatedSuffix) // there may be none
		if CheckOwnership(m.Dir, ReportFile) == nil {
			_ = os.Remove(filepath.Join(m.Dir, ReportFile)) // likewise
		}
		for _, entry := range earlier.Groups {
			if !kept[entry.Directory] {
				err = cmp.Or(err, m.markOutdated(entry))
			}
		}
	}
	return cmp.Or(err, WriteFile(filepath.Join(m.Dir, manifestFile), func(w io.Writer) error { return schema.WriteJSON(w, m) }))
}

func (m *Manifest) getPath(entry GroupEntry) string { return filepath.Join(m.Dir, entry.Directory) }

// markOutdated renames a group's run, if it has one.
func (m *Manifest) markOutdated(entry GroupEntry) error {
	if _ = os.Remove(m.getPath(entry) + failureSuffix); !IsRun(m.getPath(entry)) {
		return nil
	}
	if err := checkOutsideWorkingDirectory(m.getPath(entry)); err != nil {
		return err
	}
	_, err := reservePath(m.getPath(entry)+outdatedSuffix, func(path string) error { return os.Rename(m.getPath(entry), path) })
	if errors.Is(err, fs.ErrNotExist) { // another shard was first
		return nil
	}
	return err
}

// HasBegun reports whether a group has a run of any kind.
func (m *Manifest) HasBegun(entry GroupEntry) bool { return exists(m.getPath(entry)) }

// IsComplete reports whether a group has the complete run that the manifest specifies, with valid data and draws, and the given further files.
func (m *Manifest) IsComplete(entry GroupEntry, files []string) bool {
	s, err := readSummary(m.getPath(entry))
	if err != nil || s.Run.Fingerprint != entry.Fingerprint || s.Incomplete {
		return false
	}
	run, err := Open(m.getPath(entry))
	if err == nil {
		_, err = run.ReadSampling(context.Background())
	}
	return err == nil && !slices.ContainsFunc(files, func(name string) bool { return !exists(filepath.Join(m.getPath(entry), name)) })
}

// SaveGroup saves a group's run. An interrupted one is dropped if the group has an earlier run.
func (m *Manifest) SaveGroup(ctx context.Context, entry GroupEntry, c Contents) error {
	if ctx.Err() != nil && m.HasBegun(entry) {
		return nil
	}
	c.fingerprint, c.By = entry.Fingerprint, m.By
	output := OutputDirectory{Path: m.getPath(entry), Replace: true}
	if _, _, err := output.inspect(); err != nil { // Save would use a numbered name, which may be another group's
		return err
	}
	_, err := Save(context.WithoutCancel(ctx), output, c)
	_ = os.Remove(m.getPath(entry) + failureSuffix) // there may be none
	return err
}

// SaveFailure records why a group has no run, and marks any earlier run as outdated.
func (m *Manifest) SaveFailure(entry GroupEntry, cause error) error {
	return cmp.Or(m.markOutdated(entry), WriteFile(m.getPath(entry)+failureSuffix, func(w io.Writer) error {
		return schema.WriteJSON(w, failure{schema.Format, entry.Fingerprint, schema.FormatError(cause)})
	}))
}

// ReadResults reads the result of each of entries.
func (m *Manifest) ReadResults(ctx context.Context, entries []GroupEntry) ([]schema.Group, error) {
	results := make([]schema.Group, len(entries))
	return results, parallel.For(ctx, 0, len(entries), func(g int) {
		entry, result := entries[g], &results[g]
		*result = schema.Group{Name: entry.Name, Findings: []schema.Finding{}}
		var f failure
		switch s, err := readSummary(m.getPath(entry)); {
		case err == nil && s.Run.Fingerprint == entry.Fingerprint && !s.Incomplete:
			result.SetRun(entry.Directory, s)
		case readVersioned(m.Dir, entry.Directory+failureSuffix, &f) == nil && f.Fingerprint == entry.Fingerprint:
			result.Error = f.Error
		case err != nil && m.HasBegun(entry):
			result.Error = schema.FormatError(err)
		default:
			result.Pending = true
		}
	})
}

// WriteTable writes groups.csv.
func (m *Manifest) WriteTable(results []schema.Group) error {
	if err := CheckOwnership(m.Dir, TableFile); err != nil {
		return err
	}
	path := filepath.Join(m.Dir, TableFile)
	err := WriteFile(path, func(w io.Writer) error { return schema.WriteGroups(w, results) })
	if err == nil && !slices.ContainsFunc(results, func(g schema.Group) bool { return g.Pending }) {
		_ = os.Remove(path + outdatedSuffix) // there may be none
	}
	return err
}

// RemoveTemporaryFiles removes the temporary files of killed processes. No other process may be writing to Dir.
func (m *Manifest) RemoveTemporaryFiles() {
	entries, _ := os.ReadDir(m.Dir)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), temporaryPrefix) {
			removeRun(filepath.Join(m.Dir, e.Name()))
		}
	}
}
