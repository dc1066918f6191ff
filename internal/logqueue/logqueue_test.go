package logqueue_test

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/caucus/caucus/internal/logqueue"
)

type gatedWriter struct {
	open <-chan struct{}
	text *strings.Builder
}

func (w gatedWriter) Write(line []byte) (int, error) {
	<-w.open
	return w.text.Write(line)
}

func TestBlockedHandlerCostsLinesAndTheLossIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open, text := make(chan struct{}), new(strings.Builder)
		logger, flush := logqueue.New(slog.New(slog.NewTextHandler(gatedWriter{open, text}, nil)))
		logger.With("node", "a").WithGroup("term").Info("first", "token", 7)
		synctest.Wait()
		for range 1024 + 5 {
			logger.Debug("unwanted")
			logger.Info("next")
		}
		close(open)
		flush()
		log := text.String()
		if !strings.Contains(log, "msg=first node=a term.token=7") || strings.Count(log, "msg=next") != 1024 || !strings.HasSuffix(log, "dropped=5\n") {
			t.Errorf("the log has %d lines, begins %.100q and ends %q", strings.Count(log, "\n"), log, log[max(0, len(log)-100):])
		}
	})
}
