package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/mattn/go-isatty"
)

// A meter shows how far a long job has come, on one line of a terminal. Where
// standard error is not a terminal, it shows nothing.
type meter struct {
	terminal, shown bool
	next            time.Time
}

func newMeter() *meter {
	return &meter{terminal: isatty.IsTerminal(os.Stderr.Fd()), next: time.Now().Add(300 * time.Millisecond)}
}

func (m *meter) report(what string, done, total int64) {
	if !m.terminal || time.Now().Before(m.next) {
		return
	}
	text := fmt.Sprintf("%d %s", done, what)
	if total > 0 {
		text = fmt.Sprintf("%d of %d %s (%d%%)", done, total, what, 100*done/total)
	}
	fmt.Fprintf(os.Stderr, "\r%-60s", text)
	m.shown, m.next = true, time.Now().Add(100*time.Millisecond)
}

// clear takes the line away, before anything else is printed.
func (m *meter) clear() {
	if m.shown {
		fmt.Fprintf(os.Stderr, "\r%60s\r", "")
		m.shown = false
	}
}
