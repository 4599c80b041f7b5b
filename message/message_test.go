package message_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hmmc-dev/hmmc/message"
)

func Example() {
	text := message.Format("%.0f%% are zeros: try {Spec.Family=zi%s} or {Spec.States=%d}", 40.0, "poisson", 3)
	fmt.Println(text)
	fmt.Println(text.Render(func(field, value string) string { return field + ":" + value }))
	// Output:
	// 40% are zeros: try Spec.Family = "zipoisson" or Spec.States = 3
	// 40% are zeros: try Spec.Family:zipoisson or Spec.States:3
}

func bracketOption(field, value string) string { return "<" + field + " " + value + ">" }

func TestReferencesSurviveWrapping(t *testing.T) {
	inner := message.Errorf("%w; set {Options.Draws}", io.EOF)
	outer := message.Errorf("{Spec.Order=%s}: %w", "mu", fmt.Errorf("file: %w (line 1)", inner))
	assert.Equal(t, "<Spec.Order mu>: file: EOF; set <Options.Draws > (line 1)", message.FromError(outer).Render(bracketOption))
	assert.ErrorIs(t, outer, io.EOF)
}

func TestArgumentsAreNotParsed(t *testing.T) {
	const name = "{Spec.Family=%d}"
	assert.Equal(t, name+" <Spec.Order "+name+">", message.Format("%s {Spec.Order=%s}", name, name).Render(bracketOption))
}
