//go:build unix

package job

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/caucus/caucus/internal/job/guard"
)

func forwardSignals(g *guard.Guard) {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	go func() {
		for s := range signals {
			g.Signal(s.(syscall.Signal))
		}
	}()
}
