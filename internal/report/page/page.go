package page

import (
	"cmp"
	"context"
	_ "embed" // for the template
	"errors"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/internal/report/plot"
	"github.com/hmmc-dev/hmmc/model"
)

// maxPlottedColumns is the maximum number of observed columns that are plotted.
const maxPlottedColumns = 8

// maxNoteCount is the maximum number of notes in a section.
const maxNoteCount = 40

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	css template.CSS
	//go:embed page.js
	script template.JS

	getTemplate = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("page").Funcs(template.FuncMap{
			// A line must not break at the hyphens of a flag.
			"splitWords": func(text string) []string { return strings.Split(text, " ") },
			"hasFlags":   func(text string) bool { return strings.Contains(text, "--states ") },
			"isFlag":     func(word string) bool { return strings.HasPrefix(word, "--") && len(word) < 24 },
		}).Parse(markup))
	})
)

// Options holds the provenance that a [fit.Result] lacks.
type Options struct {
	Command, Version string
	// Group is the name of the fitted group, if the data were grouped.
	Group string
	// Notes describe how the data were parsed.
	Notes []string
}

// Write writes the page of r and its decoding to w.
func Write(ctx context.Context, w io.Writer, r *fit.Result, decoding *analysis.Decoding, options Options) (err error) {
	result, maximum := *r, *r.Maximum
	result.Maximum, maximum.Options.Progress = &maximum, nil // concurrent sections would interleave their progress
	b := &builder{Result: &result, options: options, decoding: decoding, data: r.Model.Data(), stateCount: r.Model.States()}
	b.columns = b.data.Columns[:min(len(r.Model.Families()), maxPlottedColumns)]
	b.summariseDecoding()
	if b.diagnosis, err = b.Diagnosis(ctx); err != nil {
		return err
	}
	builders := []func(context.Context) section{
		b.buildSeries, b.buildEpisodes, b.buildCandidates, b.buildDistributions, b.buildTransitions, b.buildEffects, b.buildParameters,
		b.buildLabels, b.buildRanks, b.buildChecks, b.buildForecast, b.buildProvenance,
	}
	sections := make([]section, len(builders))
	err = parallel.For(ctx, r.Options.Threads, len(builders), func(i int) { sections[i] = builders[i](ctx) })
	if err = cmp.Or(err, errors.Join(numeric.Map(sections, func(s section) error { return s.err })...)); err != nil {
		return err
	}
	sections = slices.DeleteFunc(sections, func(s section) bool { return s.Parts == nil })
	return getTemplate().Execute(w, map[string]any{"Header": b.buildHeader(), "Sections": sections, "CSS": css, "Script": script})
}

// builder holds the inputs of the sections, which read it concurrently.
type builder struct {
	*fit.Result
	options     Options
	decoding    *analysis.Decoding
	diagnosis   *fit.Diagnosis
	data        model.Data
	columns     []model.Column // the plotted columns
	stateCount  int
	modalStates []uint8   // each step's most probable state
	occupancy   []float64 // each state's expected step count
}

func (b *builder) summariseDecoding() {
	b.modalStates, b.occupancy = make([]uint8, b.data.StepCount()), make([]float64, b.stateCount)
	for t := range b.modalStates {
		maxProbability := 0.0
		for k := range b.occupancy {
			p := b.decoding.Smoothed(t, k)
			if b.occupancy[k] += p; p > maxProbability {
				maxProbability, b.modalStates[t] = p, uint8(k)
			}
		}
	}
}

// section is a heading and its parts. A section without parts is omitted.
type section struct {
	ID, Title string
	Parts     []part
	err       error
}

// part is one of a paragraph, a figure, a table and a command.
type part struct {
	Text, Code string
	Figure     *figure
	Table      *table
}

func (s *section) addParagraph(format string, arguments ...any) {
	s.Parts = append(s.Parts, part{Text: fmt.Sprintf(format, arguments...)})
}

func (s *section) addFigure(f figure) {
	if len(f.Panels) > 0 {
		s.Parts = append(s.Parts, part{Figure: &f})
	}
}

// addTable adds t, unless it has no rows, with its labels truncated to 60 characters and other cells to 300.
func (s *section) addTable(t table) {
	for _, row := range t.Rows {
		for j, cell := range row {
			row[j] = plot.Truncate(cell, 300)
		}
		row[0] = plot.Truncate(row[0], 60)
	}
	if len(t.Rows) > 0 {
		s.Parts = append(s.Parts, part{Table: &t})
	}
}

// addTruncationNote adds a paragraph, ending in hint, if shownCount is less than totalCount.
func (s *section) addTruncationNote(shownCount, totalCount int, noun, hint string) {
	if shownCount < totalCount {
		s.addParagraph("This shows %s of the %s %s. %s", formatThousands(shownCount), formatThousands(totalCount), noun, hint)
	}
}

// figure is a set of panels with a legend and a caption. It is exported as Name.svg.
type figure struct {
	Name string
	// Layout is "stack", "halves" or "quarters".
	Layout string
	Panels []*plot.Panel
	Legend []legendEntry
	// Caption describes the plot, and Guidance describes that of a good fit.
	Caption, Guidance string
}

// MeasureLeftMargin returns the largest left margin of the panels, which aligns their axes.
func (f figure) MeasureLeftMargin() (pixels int) {
	for _, p := range f.Panels {
		pixels = max(pixels, p.MeasureLeftMargin())
	}
	return pixels
}

type legendEntry struct{ Colour, Text string }

type table struct {
	Title, Note string
	Header      []string
	Rows        [][]string
	// IsText aligns every column to the left. IsCollapsed hides the table until it is expanded.
	IsText, IsCollapsed bool
}

func (t *table) addRow(cells ...string) { t.Rows = append(t.Rows, cells) }
