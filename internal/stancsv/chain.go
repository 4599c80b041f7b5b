package stancsv

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/sampler"
)

// Limits on a file.
const (
	maxRowSize    = 64 << 20    // bytes
	maxValueCount = 250_000_000 // rows times columns
)

// InfoColumns names the columns of a [fit.Info]: CmdStan's seven, in its order, then two that only hmmc writes.
var InfoColumns = []string{"lp__", "accept_stat__", "stepsize__", "treedepth__", "n_leapfrog__", "divergent__", "energy__", "log_likelihood__", "log_prior__"}

// Chain is a file in CmdStan's CSV layout.
type Chain struct {
	// Names are the columns as the header has them, such as "lp__" and "A.1.2".
	Names []string
	// Rows are the draws after warm-up.
	Rows [][]float64
	// ID identifies the chain within its run. Warmup counts iterations that are not in Rows.
	ID, Warmup int
	// MaxDepth is the sampler's maximum tree depth, or 0 for the default.
	MaxDepth                 int
	WarmupTime, SamplingTime time.Duration
	// Incomplete reports whether the run was interrupted.
	Incomplete bool
}

// ColumnName converts a parameter name such as "A[1,2]" to "A.1.2".
func ColumnName(name string) string {
	name, index, _ := strings.Cut(strings.TrimSuffix(name, "]"), "[")
	if index == "" {
		return name
	}
	return name + "." + strings.ReplaceAll(index, ",", ".")
}

// ParameterName is the inverse of [ColumnName].
func ParameterName(column string) string {
	name, index, found := strings.Cut(column, ".")
	if !found {
		return name
	}
	return name + "[" + strings.ReplaceAll(index, ".", ",") + "]"
}

// IsHMMCOutput reports whether hmmc sampled the chain.
func (c Chain) IsHMMCOutput() bool { return slices.Contains(c.Names, "log_prior__") }

// ListInfo returns the [InfoColumns] of each row. A column that the file lacks is 0.
func (c Chain) ListInfo() []fit.Info {
	indices := numeric.Map(InfoColumns, func(name string) int { return slices.Index(c.Names, name) })
	v := make([]float64, len(indices))
	return numeric.Map(c.Rows, func(row []float64) fit.Info {
		for i, j := range indices {
			if j >= 0 {
				v[i] = row[j]
			}
		}
		return fit.Info{LogLikelihood: v[7], LogPrior: v[8],
			LogDensity: v[0], AcceptStat: v[1], StepSize: v[2], TreeDepth: int(v[3]), LeapfrogCount: int(v[4]), Divergent: v[5] != 0, Energy: v[6]}
	})
}

// AppendInfo appends the [InfoColumns] of info to row.
func AppendInfo(row []float64, info *fit.Info) []float64 {
	return append(row, info.LogDensity, info.AcceptStat, info.StepSize, float64(info.TreeDepth), float64(info.LeapfrogCount),
		numeric.Indicator(info.Divergent), info.Energy, info.LogLikelihood, info.LogPrior)
}

// Read parses the output of CmdStan's sampler or of hmmc, and discards any saved warm-up.
func Read(r io.Reader) (c Chain, err error) {
	lines, settings, truncated := bufio.NewScanner(r), map[string]string{}, false
	lines.Buffer(make([]byte, 64<<10), maxRowSize)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		truncated = atEOF && len(data) > 0 && !bytes.Contains(data, []byte("\n")) || truncated && len(data) == 0
		return bufio.ScanLines(data, atEOF)
	})
	warmupRowCount := -1
	for n := 1; lines.Scan(); n++ {
		line := strings.TrimSpace(strings.TrimPrefix(lines.Text(), "\ufeff"))
		switch comment, isComment := strings.CutPrefix(line, "#"); {
		case line == "":
		case isComment && strings.Contains(comment, "Adaptation terminated"):
			warmupRowCount = len(c.Rows)
		case isComment:
			c.parseComment(comment, settings)
		case c.Names == nil:
			c.Names, err = parseHeader(line)
		case truncated:
			err = errors.New("the file is truncated")
		case (len(c.Rows)+1)*len(c.Names) > maxValueCount:
			err = fmt.Errorf("the file exceeds the limit of %d values; thin it, or drop some columns", maxValueCount)
		default:
			var row []float64
			row, err = parseRow(line, c.Names)
			c.Rows = append(c.Rows, row)
		}
		if err != nil {
			return Chain{}, fmt.Errorf("line %d: %w", n, err)
		}
	}
	if err := lines.Err(); err != nil {
		return Chain{}, err
	}
	if method := settings["method"]; method != "" && method != "sample" {
		return Chain{}, fmt.Errorf("this is the output of the method %q, not of a sampler", method)
	}
	getInteger := func(key string) int {
		n, _ := strconv.ParseInt(settings[key], 10, 32) // an absent setting is 0
		return max(int(n), 0)
	}
	c.ID, c.Warmup, c.MaxDepth, c.Incomplete = getInteger("id"), getInteger("num_warmup"), getInteger("max_depth"), settings["incomplete"] == "1"
	thin := max(getInteger("thin"), 1)
	if saved := settings["save_warmup"]; warmupRowCount < 0 && (saved == "1" || saved == "true") && settings["algorithm"] != "fixed_param" {
		warmupRowCount = min((c.Warmup+thin-1)/thin, len(c.Rows))
	}
	if c.Rows = c.Rows[max(warmupRowCount, 0):]; len(c.Rows) == 0 {
		return Chain{}, errors.New("the file holds no draws after warm-up")
	}
	if expected := (getInteger("num_samples") + thin - 1) / thin; len(c.Rows) < expected {
		return Chain{}, fmt.Errorf("it has %d draws of %d that its header specifies: the sampler was killed or is still running, or the file is truncated", len(c.Rows), expected)
	}
	return c, nil
}

// parseComment parses "key = value (Default)", or one of the times at the file's end.
func (c *Chain) parseComment(comment string, settings map[string]string) {
	fields := strings.Fields(strings.ReplaceAll(strings.TrimPrefix(strings.TrimSpace(comment), "Elapsed Time:"), "=", " = "))
	if len(fields) < 3 {
		return
	}
	switch elapsed, _ := time.ParseDuration(fields[0] + "s"); {
	case fields[1] == "=" && settings[fields[0]] == "":
		settings[fields[0]] = fields[2]
	case fields[2] == "(Warm-up)":
		c.WarmupTime = elapsed
	case fields[2] == "(Sampling)":
		c.SamplingTime = elapsed
	}
}

func parseHeader(line string) ([]string, error) {
	names, seen := strings.Split(line, ","), map[string]bool{}
	for j, name := range names {
		name = strings.Trim(name, `" `)
		if name == "" || seen[name] || strings.ContainsAny(name[:1], "0123456789+-.=@#") {
			return nil, fmt.Errorf("%.40q cannot name column %d; expected CmdStan's header, with names such as lp__ and A.1.2", name, j+1)
		}
		names[j], seen[name] = name, true
	}
	return names, nil
}

func parseRow(line string, names []string) (row []float64, err error) {
	if n := strings.Count(line, ",") + 1; n != len(names) {
		return nil, fmt.Errorf("%d values for %d columns", n, len(names))
	}
	row = make([]float64, len(names))
	for j := range row {
		var cell string
		cell, line, _ = strings.Cut(line, ",")
		if cell = strings.TrimSpace(cell); cell == "-nan" { // as C++ prints it
			cell = "nan"
		}
		if row[j], err = strconv.ParseFloat(cell, 64); err != nil {
			return nil, fmt.Errorf("%.40q in column %.40q is not a number", cell, names[j])
		}
	}
	return row, nil
}

// Write writes the chain with round-trip precision.
func (c Chain) Write(w io.Writer) error {
	return c.WriteRows(w, len(c.Rows), make([]bool, len(c.Names)), func(d int) []float64 { return c.Rows[d] })
}

// WriteRows writes rowCount rows from getRow, which may reuse one slice, instead of c.Rows.
// Column j may be rounded to seven significant digits if rounded[j] is true.
func (c Chain) WriteRows(w io.Writer, rowCount int, rounded []bool, getRow func(d int) []float64) error {
	const bufferSize = 32 << 10
	text := fmt.Appendf(make([]byte, 0, bufferSize+4096), `# model = hmmc
# method = sample
# num_samples = %d
# num_warmup = %d
# save_warmup = 0
# thin = 1
# algorithm = hmc
# max_depth = %d
# metric = unit_e
# id = %d
`, rowCount, c.Warmup, cmp.Or(c.MaxDepth, sampler.DefaultMaxDepth), c.ID)
	if c.Incomplete {
		text = append(text, "# incomplete = 1\n"...)
	}
	stepSize := 1.0
	if j := slices.Index(c.Names, "stepsize__"); j >= 0 && rowCount > 0 {
		stepSize = getRow(0)[j]
	}
	text = fmt.Appendf(text, "%s\n# Adaptation terminated\n# Step size = %v\n", strings.Join(c.Names, ","), stepSize)
	// A value equal to that in the previous row is copied, not formatted again.
	type cell struct {
		value      float64
		begin, end int
	}
	previous := make([]cell, len(c.Names))
	for d := range rowCount {
		for j, x := range getRow(d) {
			begin := len(text)
			if a := previous[j]; a.value == x && a.end > 0 {
				text = append(text, text[a.begin:a.end]...)
			} else {
				text = append(appendNumber(text, x, rounded[j]), ',')
			}
			previous[j] = cell{x, begin, len(text)}
		}
		if text = append(text[:len(text)-1], '\n'); len(previous) > 0 {
			previous[len(previous)-1].end = 0
		}
		if len(text) >= bufferSize {
			if _, err := w.Write(text); err != nil {
				return err
			}
			text = text[:0]
			clear(previous)
		}
	}
	_, err := w.Write(fmt.Appendf(text, "#  Elapsed Time: %.3f seconds (Warm-up)\n#                %.3f seconds (Sampling)\n#                %.3f seconds (Total)\n",
		c.WarmupTime.Seconds(), c.SamplingTime.Seconds(), (c.WarmupTime + c.SamplingTime).Seconds()))
	return err
}

// appendNumber formats x. If rounded, it uses eight decimals where that keeps seven significant digits, which is four times as fast.
func appendNumber(text []byte, x float64, rounded bool) []byte {
	switch integer := int32(x); {
	case float64(integer) == x:
		return strconv.AppendInt(text, int64(integer), 10)
	case rounded && math.Abs(x) > 0.01 && math.Abs(x) < 1e9:
		if x < 0 {
			text = append(text, '-')
		}
		units := uint64(math.Abs(x)*1e8 + 0.5)
		text = strconv.AppendUint(strconv.AppendUint(text, units/1e8, 10), 1e8+units%1e8, 10)
		text[len(text)-9] = '.' // overwrites the 1 that preserved the leading zeros
		return text
	case !numeric.IsFinite(x):
		return append(text, strings.TrimPrefix(strings.ToLower(fmt.Sprint(x)), "+")...)
	}
	return strconv.AppendFloat(text, x, 'g', -1, 64)
}
