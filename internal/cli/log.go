package cli

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/charmbracelet/colorprofile"
	"github.com/lmittmann/tint"
	"github.com/spf13/pflag"

	"github.com/caucus/caucus/internal/logqueue"
)

// logTime ends in the program's name, since its lines mix with a command's.
const logTime = "2006-01-02 15:04:05.000 caucus"

// logFormat is the value of --log-format. Its zero value is text.
type logFormat struct{ json bool }

func (f *logFormat) register(flags *pflag.FlagSet) {
	flags.Var(f, "log-format", "how to write the log: `text|json`")
}

func (f *logFormat) Type() string { return "format" }

func (f *logFormat) String() string {
	if f.json {
		return "json"
	}
	return "text"
}

func (f *logFormat) Set(name string) error {
	if name != "text" && name != "json" {
		return errors.New("choose text or json")
	}
	f.json = name == "json"
	return nil
}

// withLogger calls body with a logger. In JSON, body's error is logged too, so that no line is of another kind.
func (f *logFormat) withLogger(w io.Writer, body func(*slog.Logger) error) error {
	logger, flush := f.newLogger(w)
	defer flush()
	err := body(logger)
	if exit, ok := errors.AsType[*exitError](err); ok && f.json && exit.cause != nil {
		logger.Error(err.Error(), "status", exit.status)
		return &exitError{status: exit.status}
	}
	return err
}

func (f *logFormat) handler(w io.Writer) slog.Handler {
	if !f.json {
		return tint.NewTextHandler(w, &tint.Options{TimeFormat: logTime})
	}
	return slog.NewJSONHandler(w, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Value.Kind() == slog.KindDuration { // or it would be a number with no unit
			return slog.String(attr.Key, attr.Value.String())
		}
		return attr
	}})
}

func newLogger(w io.Writer) (logger *slog.Logger, flush func()) { return new(logFormat).newLogger(w) }

// newLogger returns a logger for a long-running command, and what to call before exiting. It never
// blocks, so a full or closed pipe or a paused terminal costs lines of log and not a term.
func (f *logFormat) newLogger(w io.Writer) (logger *slog.Logger, flush func()) {
	// Go dies of a broken stderr unless the signal is caught. Ignoring it would pass on to commands.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return logqueue.New(slog.New(f.handler(colorprofile.NewWriter(w, os.Environ()))))
}
