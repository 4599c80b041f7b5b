package report

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/hmmc-dev/hmmc/fit"
)

const (
	barWidth = 30
	// redrawInterval is the minimum time between draws. It also delays the first, so a short task shows no bar.
	redrawInterval = 150 * time.Millisecond
)

// Bar is a progress bar on one line of a terminal.
type Bar struct {
	mutex        sync.Mutex
	terminal     io.Writer
	lastDrawTime time.Time
	lineWidth    int // columns
}

// NewBar returns a Bar that writes to terminal.
func NewBar(terminal io.Writer) *Bar { return &Bar{terminal: terminal, lastDrawTime: time.Now()} }

// Show draws the bar, at most once per redrawInterval.
func (b *Bar) Show(p fit.Progress) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if time.Since(b.lastDrawTime) < redrawInterval {
		return
	}
	fraction := min(float64(p.Done)/float64(max(p.Total, 1)), 1)
	line := fmt.Sprintf("%-12s [%-*s] %3.0f%%", p.Stage, barWidth, strings.Repeat("=", int(fraction*barWidth)), 100*fraction)
	fmt.Fprintf(b.terminal, "\r%-*s", b.lineWidth, line)
	b.lastDrawTime, b.lineWidth = time.Now(), max(b.lineWidth, len(line))
}

// Clear erases the bar. It does nothing if b is nil.
func (b *Bar) Clear() {
	if b == nil {
		return
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.lineWidth > 0 {
		fmt.Fprintf(b.terminal, "\r%*s\r", b.lineWidth, "")
	}
	b.lastDrawTime, b.lineWidth = time.Now(), 0
}
