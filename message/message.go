// Package message represents errors, notes and findings that refer to options.
//
// A [Text] holds each reference as a field name and a value. It prints as Go
// (Spec.Family = "normal"), and a front end can render it in its own syntax.
package message

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Segment is literal text if Field is empty. Otherwise it refers to an option,
// such as "Spec.Family", and Value is the option's value, or empty if none is meant.
type Segment struct{ Field, Value string }

// Text is a message.
type Text []Segment

// directive matches a reference, {Type.Field} or {Type.Field=value}, or a verb of package fmt.
var (
	verb      = regexp.MustCompile(`%[-+# 0-9.]*[a-zA-Z%]`)
	directive = regexp.MustCompile(`\{(\w+\.\w+)(?:=([^}]*))?\}|` + verb.String())
)

// Format is like [fmt.Sprintf]. In format, {Type.Field} and {Type.Field=value} are
// references to options, and value may contain verbs. An argument that is a Text or
// an error keeps its references; no other argument is ever parsed.
func Format(format string, arguments ...any) (text Text) {
	consume := func(verb string) (argument any) {
		if verb != "%%" && len(arguments) > 0 {
			argument, arguments = arguments[0], arguments[1:]
		}
		return argument
	}
	expand := func(verb string, argument any) string {
		if verb == "%%" {
			return "%"
		}
		return fmt.Sprintf(verb, argument)
	}
	end := 0
	for _, match := range directive.FindAllStringSubmatchIndex(format, -1) {
		text, end = append(text, Segment{Value: format[end:match[0]]}), match[1]
		if match[2] >= 0 {
			value := format[max(match[4], 0):max(match[5], 0)]
			text = append(text, Segment{format[match[2]:match[3]], verb.ReplaceAllStringFunc(value, func(v string) string { return expand(v, consume(v)) })})
			continue
		}
		switch argument := consume(format[match[0]:end]).(type) {
		case Text:
			text = append(text, argument...)
		case error:
			text = append(text, FromError(argument)...)
		default:
			text = append(text, Segment{Value: expand(format[match[0]:end], argument)})
		}
	}
	return append(text, Segment{Value: format[end:]})
}

// Literal returns a Text without references.
func Literal(text string) Text { return Text{{Value: text}} }

// Join concatenates texts with separator between them.
func Join(texts []Text, separator string) (joined Text) {
	for i, text := range texts {
		if i > 0 {
			joined = append(joined, Segment{Value: separator})
		}
		joined = append(joined, text...)
	}
	return joined
}

// Render returns the text with each reference replaced by formatOption(field, value).
func (t Text) Render(formatOption func(field, value string) string) string {
	var rendered strings.Builder
	for _, s := range t {
		if s.Field != "" {
			s.Value = formatOption(s.Field, s.Value)
		}
		rendered.WriteString(s.Value)
	}
	return rendered.String()
}

// String renders references in Go syntax.
func (t Text) String() string {
	return t.Render(func(field, value string) string {
		if value == "" {
			return field
		} else if _, err := strconv.ParseFloat(value, 64); err != nil {
			value = strconv.Quote(value)
		}
		return field + " = " + value
	})
}

// Error is an error whose message refers to options.
type Error struct {
	Text   Text
	causes []error
}

// Errorf is like [Format], and returns an [*Error] that wraps each error among arguments.
func Errorf(format string, arguments ...any) error {
	e := &Error{Text: Format(format, arguments...)}
	for _, argument := range arguments {
		if cause, ok := argument.(error); ok {
			e.causes = append(e.causes, cause)
		}
	}
	return e
}

func (e *Error) Error() string   { return e.Text.String() }
func (e *Error) Unwrap() []error { return e.causes }

// FromError returns the message of err, with the references of the first [*Error] that it wraps.
func FromError(err error) Text {
	if inner, ok := errors.AsType[*Error](err); ok {
		if prefix, suffix, found := strings.Cut(err.Error(), inner.Error()); found {
			return Join([]Text{Literal(prefix), inner.Text, Literal(suffix)}, "")
		}
	}
	return Literal(err.Error())
}
