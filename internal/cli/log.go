package cli

import (
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/charmbracelet/colorprofile"
	"github.com/lmittmann/tint"
)

const (
	logBacklog = 1024
	// logTime ends in the program's name, since its lines mix with a command's.
	logTime      = "2006-01-02 15:04:05.000 caucus"
	logFlushTime = time.Second
)

// newLogger returns a logger for a long-running command, and what to call before exiting. It never
// blocks, so a full pipe or a paused terminal costs lines of log and not a term.
func newLogger(w io.Writer) (logger *slog.Logger, flush func()) {
	lines := make(logQueue, logBacklog)
	flushed := make(chan struct{})
	go func() {
		defer close(flushed)
		out := colorprofile.NewWriter(w, os.Environ())
		for line := <-lines; line != nil; line = <-lines {
			_, _ = out.Write(line) // there is nowhere else to say so
		}
	}()
	return slog.New(tint.NewTextHandler(lines, &tint.Options{TimeFormat: logTime})), func() {
		_, _ = lines.Write(nil)
		select {
		case <-flushed:
		case <-time.After(logFlushTime):
		}
	}
}

// logQueue drops what it has no room for. A nil line is the last.
type logQueue chan []byte

func (q logQueue) Write(line []byte) (int, error) {
	select {
	case q <- slices.Clone(line):
	default:
	}
	return len(line), nil
}
