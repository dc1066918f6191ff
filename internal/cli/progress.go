package cli

import (
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const (
	// quietFor is how long a command may take without showing its progress.
	quietFor = 2 * time.Second
	// A terminal's bar is redrawn often. Anything else, such as a log, gets a line now and then.
	redrawEvery, lineEvery = 200 * time.Millisecond, 5 * time.Second
	barSteps               = 1000
)

// progress shows how far a long command has come, one step after another.
type progress struct {
	out io.Writer
	// share holds the bits of a float64, which is 0 while it is not known.
	share atomic.Uint64
	ended chan struct{}

	mutex    sync.Mutex
	activity string                   // empty between steps
	bar      *progressbar.ProgressBar // nil until it is drawn
	lastLine time.Time
}

// startProgress starts the clock. The caller must call stop.
func startProgress(out io.Writer) *progress {
	p := &progress{out: out, ended: make(chan struct{})}
	file, isFile := out.(*os.File)
	terminal := isFile && term.IsTerminal(int(file.Fd()))
	go func() {
		for wait := quietFor; ; wait = redrawEvery {
			select {
			case <-p.ended:
				return
			case <-time.After(wait):
				p.draw(terminal)
			}
		}
	}()
	return p
}

// step begins an activity, and returns how to tell the share of it that is done, from any goroutine.
func (p *progress) step(activity string) func(share float64) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.wipe()
	p.activity = activity
	p.share.Store(0)
	return func(share float64) { p.share.Store(math.Float64bits(share)) }
}

// pause clears the line for other output, until the next step.
func (p *progress) pause() { p.step("") }

func (p *progress) stop() {
	p.pause()
	close(p.ended)
}

// A bar that cannot be drawn or wiped is no reason to lose the results, so its errors are dropped.
func (p *progress) wipe() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	p.bar = nil
}

func (p *progress) draw(terminal bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	share := math.Float64frombits(p.share.Load())
	switch {
	case p.activity == "":
	case terminal:
		p.drawBar(share)
	case time.Since(p.lastLine) < lineEvery:
	case share == 0:
		p.lastLine = time.Now()
		fmt.Fprintf(p.out, "%s...\n", p.activity)
	default:
		p.lastLine = time.Now()
		fmt.Fprintf(p.out, "%s: %.0f%%\n", p.activity, 100*share)
	}
}

// drawBar shows a spinner while the share is not known.
func (p *progress) drawBar(share float64) {
	if p.bar != nil && p.bar.GetMax() != barSteps && share > 0 {
		p.wipe()
	}
	if p.bar == nil {
		steps := barSteps
		if share == 0 {
			steps = -1
		}
		p.bar = progressbar.NewOptions(steps, progressbar.OptionSetWriter(p.out), progressbar.OptionSetDescription(p.activity),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	if share == 0 {
		_ = p.bar.Add(1)
	} else {
		_ = p.bar.Set(min(max(int(share*barSteps), 1), barSteps-1)) // a full bar would stay on the screen
	}
}
