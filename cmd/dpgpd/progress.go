package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// Off a terminal, the gaps between lines of progress double from the first to the longest.
const (
	firstLineGap   = 2 * time.Second
	longestLineGap = time.Minute
)

// progress shows how a job is going: as a bar on a terminal, and as occasional lines elsewhere.
// It is safe for concurrent use. Close it before printing the result.
type progress struct {
	console *console
	label   string
	total   int
	bars    *mpb.Progress // nil off a terminal
	bar     *mpb.Bar

	mutex    sync.Mutex
	done     int
	detail   func() string
	lineGap  time.Duration
	lastLine time.Time
}

// progress starts to show a job of total parts, or 0 if their number is unknown.
func (c *console) progress(label string, total int) *progress {
	p := &progress{console: c, label: label, total: total, lineGap: firstLineGap, lastLine: time.Now()}
	if file, ok := c.err.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return p
	}
	var style mpb.BarFillerBuilder = mpb.BarStyle()
	width := 20
	if total == 0 {
		style, width = mpb.SpinnerStyle(), 1
	}
	p.bars = mpb.New(mpb.WithOutput(c.err), mpb.WithWidth(width))
	c.aboveBar = p.bars
	p.bar = p.bars.New(0, style, mpb.BarRemoveOnComplete(), mpb.AppendDecorators(decor.Any(func(decor.Statistics) string {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		return p.text()
	})))
	p.bar.SetTotal(int64(total), false)
	return p
}

func (p *progress) text() string {
	text := fmt.Sprintf("%s %d", p.label, p.done)
	if p.total > 0 {
		text += fmt.Sprintf("/%d", p.total)
	}
	if p.detail != nil {
		text += ": " + p.detail()
	}
	return text
}

// update records how many parts are done. detail may be nil; it is called only when shown, and
// perhaps from another goroutine.
func (p *progress) update(done int, detail func() string) {
	if p.bar != nil {
		p.bar.SetCurrent(int64(done))
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.done, p.detail = done, detail
	if p.bar == nil && time.Since(p.lastLine) >= p.lineGap {
		p.console.note("%s", p.text())
		p.lastLine, p.lineGap = time.Now(), min(2*p.lineGap, longestLineGap)
	}
}

// note writes a line that stays, above the bar.
func (p *progress) note(format string, args ...any) {
	if p.bars != nil {
		fmt.Fprintf(p.bars, format+"\n", args...)
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.console.note(format, args...)
}

// close takes the bar off the terminal.
func (p *progress) close() {
	if p.bars != nil {
		p.bar.Abort(true)
		p.bars.Wait()
		p.console.aboveBar = nil
	}
}
