package schema

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/table"
)

// Group is the result of one group of a --by fit.
type Group struct {
	Name     string    `json:"group"`
	OK       bool      `json:"ok"`
	Findings []Finding `json:"findings"`
	// Error is why the group could not be fitted. A Pending group is not fitted yet.
	Error   string `json:"error,omitempty"`
	Pending bool   `json:"pending,omitempty"`

	Directory string `json:"folder,omitempty"`
	States    int    `json:"states,omitempty"`
	Family    string `json:"family,omitempty"`
	*Structure
	// LastTime, LastValue, Filtered and Outlook belong to the sequence that ends last.
	LastTime  string   `json:"last_time,omitempty"`
	LastValue string   `json:"last_value,omitempty"`
	Outlook   *Outlook `json:"-"`
	Filtered  []Number `json:"filtered,omitempty"`
	Medians   []Median `json:"parameters,omitempty"`
}

// Median is a parameter's posterior median.
type Median struct {
	Name   string `json:"name"`
	Median Number `json:"median"`
}

// SetRun copies the results of the group's run, which is in directory.
func (g *Group) SetRun(directory string, s Summary) {
	g.OK, g.Findings, g.Directory, g.States, g.Family, g.LastTime = s.OK, s.Findings, directory, s.States, s.Family, s.Run.LastTime
	g.Structure, g.LastValue, g.Outlook = s.Structure, s.Run.LastValue, s.Run.Outlook
	if last := s.Run.LastSequence; last >= 0 && last < len(s.Current) {
		g.Filtered = s.Current[last]
	}
	for _, p := range s.Parameters {
		g.Medians = append(g.Medians, Median{p.Name, p.Median})
	}
}

// HasRun reports whether the group has a complete run.
func (g Group) HasRun() bool { return g.Directory != "" }

// ListKinds lists the kinds of the findings, or "pending" or "error" if there is no run.
func (g Group) ListKinds() (kinds []string) {
	switch {
	case g.Pending:
		return []string{"pending"}
	case g.Error != "":
		return []string{"error"}
	}
	for _, f := range g.Findings {
		kinds = append(kinds, string(f.Kind))
	}
	return slices.Compact(kinds)
}

// Groups is the document of a --by fit.
type Groups struct {
	Document
	Groups    []Group `json:"groups"`
	Seed      uint64  `json:"seed"`
	Directory string  `json:"folder"`
}

// NewGroupsDocument returns a document that is OK if every group is.
func NewGroupsDocument(groups []Group, seed uint64, directory string) Groups {
	d := Groups{NewDocument(), groups, seed, directory}
	d.OK = !slices.ContainsFunc(groups, func(g Group) bool { return !g.OK })
	return d
}

// listParameterNames lists every group's parameters, block by block and with the first index fastest.
func listParameterNames(groups []Group) []string {
	keys, blocks := map[string][]int{}, map[string]int{}
	for _, g := range groups {
		for _, m := range g.Medians {
			if keys[m.Name] != nil {
				continue
			}
			parts := strings.FieldsFunc(m.Name+",", func(r rune) bool { return strings.ContainsRune("[,]", r) })
			block, _, _ := strings.Cut(m.Name, "[")
			blocks[block] = cmp.Or(blocks[block], len(blocks)+1)
			keys[m.Name] = []int{blocks[block]}
			for _, part := range slices.Backward(parts) {
				index, _ := strconv.Atoi(part) // the block's name counts as 0
				keys[m.Name] = append(keys[m.Name], index)
			}
		}
	}
	return slices.SortedFunc(maps.Keys(keys), func(a, b string) int { return slices.Compare(keys[a], keys[b]) })
}

// WriteGroups writes a row for each group. A cell is empty where the group's model has no such state or parameter.
// The columns lags, emission_on and share are present if any group has one of those.
func WriteGroups(w io.Writer, groups []Group) error {
	out, names, stateCount := table.NewWriter(w), listParameterNames(groups), 0
	for _, g := range groups {
		stateCount = max(stateCount, len(g.Filtered))
	}
	out.WriteText("group", "ok", "findings", "last_time")
	for k := range stateCount {
		out.WriteText(fmt.Sprint("filtered_", k+1))
	}
	out.WriteText(names...)
	out.WriteText("states", "family", "folder", "error")
	hasStructure := slices.ContainsFunc(groups, func(g Group) bool { return g.Structure != nil && g.Lags+len(g.EmissionOn)+len(g.Share) > 0 })
	if hasStructure {
		out.WriteText("lags", "emission_on", "share")
	}
	_ = out.EndRow() // Flush reports a failure
	for _, g := range groups {
		out.WriteText(g.Name, strconv.FormatBool(g.OK), strings.Join(g.ListKinds(), " "), g.LastTime)
		for _, p := range g.Filtered {
			out.WriteFloat(float64(p))
		}
		out.WriteText(make([]string, stateCount-len(g.Filtered))...)
		medians := map[string]Number{}
		for _, m := range g.Medians {
			medians[m.Name] = m.Median
		}
		for _, name := range names {
			if median, found := medians[name]; found {
				out.WriteFloat(float64(median))
			} else {
				out.WriteText("")
			}
		}
		out.WriteText(strings.TrimPrefix(strconv.Itoa(g.States), "0"), g.Family, g.Directory, g.Error)
		if hasStructure && g.Structure != nil {
			out.WriteText(strconv.Itoa(g.Lags), strings.Join(g.EmissionOn, ","), strings.Join(g.Share, ","))
		} else if hasStructure {
			out.WriteText("", "", "")
		}
		_ = out.EndRow()
	}
	return out.Flush()
}
