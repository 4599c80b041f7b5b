package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWrapTextKeepsFlagsCopyable(t *testing.T) {
	const flags = "--states 2 --family negbinomial --emission-on 'trend,season(52.18,6)'"
	assert.Equal(t, []string{"The best model with regimes is", flags + "."}, wrapText("", "The best model with regimes is "+flags+"."))
	assert.Equal(t, []string{"Chose " + flags + ` \`, "--prior 'phi ~ gamma(2, 1)' --lags 2"}, wrapText("", "Chose "+flags+" --prior 'phi ~ gamma(2, 1)' --lags 2"))
}

func TestScreenShortensDetailsBeforeFindings(t *testing.T) {
	var s screen
	for _, p := range []priority{detailPriority, findingPriority, requiredPriority} {
		s.addLine(p, "", "%s", strings.Repeat("word ", 70)) // 5 lines
	}
	assert.False(t, s.shorten(15))
	assert.True(t, s.shorten(11))
	assert.Equal(t, []int{2, 4, 5}, []int{s.blocks[0].visibleCount, s.blocks[1].visibleCount, s.blocks[2].visibleCount})
	var output strings.Builder
	s.printBlocks(&output)
	assert.Equal(t, 2, strings.Count(output.String(), ellipsis+"\n"))
}
