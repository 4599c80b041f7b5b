package main

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSearchFindsTheTrueStatesOfEveryKind(t *testing.T) {
	proportion, err := runStudy(t.Context(), io.Discard, "", 1, 1)
	require.NoError(t, err)
	require.Equal(t, 1.0, proportion)
}
