package app

import (
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/table"
)

// Session holds the options and callbacks that all commands share.
type Session struct {
	schema.Settings
	ModelPath, ParamsPath string
	// HasTableFlags reports whether the command line, and not only a model file, sets an option of Table.
	HasTableFlags bool
	Version       string
	History       History

	// PrintDataset receives the description of each dataset that is read, and PrintNotes paragraphs.
	PrintDataset func(description string)
	PrintNotes   func(notes ...string)
	// BeginSave is called before work that writes files. After it, an interrupted process must wait for the Response.
	BeginSave func()

	groupCache *groupCache // set while a command visits the groups of a directory
}

// Response is the output of a command. It can accompany an error, if the work finished but was not saved.
type Response struct {
	// Document is the JSON form, or nil if the command has none.
	Document any
	// Write writes the text or CSV form.
	Write func(w io.Writer) error
	// FailedChecks reports whether the work has a fatal finding.
	FailedChecks bool
}

// newResponse returns a Response whose text form ignores write errors, which the caller's writer must record.
func newResponse(document any, ok bool, printText func(w io.Writer)) *Response {
	return &Response{document, func(w io.Writer) error { printText(w); return nil }, !ok}
}

func (s *Session) printNotef(format string, arguments ...any) {
	s.PrintNotes(fmt.Sprintf(format, arguments...))
}

func (s *Session) describeDataset(dataset table.Dataset) {
	description := dataset.Describe()
	if source, contents, found := strings.Cut(description, `: "`); found && report.CountLines(description) > 1 { // a long path gets its own line
		s.PrintDataset(source + ":")
		description = `"` + contents
	}
	s.PrintDataset(description)
	s.PrintNotes(schema.FormatTexts(dataset.Notes)...)
}

// maxNoteLineCount is the number of lines of standard error that may precede a summary.
const maxNoteLineCount = 14

// maxDescriptionLength limits the description of a dataset that precedes a summary, in characters.
const maxDescriptionLength = 200

// noteLimiter counts the lines that a session prints on standard error, and omits the notes beyond maxNoteLineCount.
type noteLimiter struct {
	lineCount int
	isFull    bool
}

// wrapSession returns a copy of s whose notes pass through l.
func (l *noteLimiter) wrapSession(s *Session) *Session {
	wrapped := *s
	wrapped.PrintDataset = func(description string) {
		description = report.TruncateMiddle(description, maxDescriptionLength)
		l.lineCount += report.CountLines(description)
		s.PrintDataset(description)
	}
	wrapped.PrintNotes = func(notes ...string) {
		for _, note := range notes {
			if l.isFull {
				return
			}
			if l.isFull = l.lineCount+report.CountLines(note) >= maxNoteLineCount; l.isFull {
				note = "There are more notes on the data; --verbose and summary.json have them."
			}
			l.lineCount += report.CountLines(note)
			s.PrintNotes(note)
		}
	}
	return &wrapped
}

// hasDataOptions reports whether any data or file option is set.
func (s *Session) hasDataOptions() bool {
	return s.Columns != nil || !reflect.ValueOf(s.Table).IsZero()
}
