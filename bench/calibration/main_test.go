package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSmallStudyPasses(t *testing.T) {
	for _, arguments := range []string{"-only 2-uniform -sets 60 -draws 20", "-sets 20 -draws 50"} {
		assert.NoError(t, run(t.Context(), strings.Fields(arguments), t.Output()))
	}
}

// On 3 steps the posterior is close to the prior, so the Jacobian has a large effect.
func TestStudyFailsOnlyWithoutJacobian(t *testing.T) {
	arguments := strings.Fields("-only 2-uniform -sets 200 -steps 3 -draws 100")
	assert.NoError(t, run(t.Context(), arguments, t.Output()))
	assert.ErrorIs(t, run(t.Context(), append(arguments, "-without-jacobian"), t.Output()), errNotUniform)
}
