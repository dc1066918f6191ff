//go:build linux

package netlab

import (
	"os"
	"os/signal"
	"syscall"
	"testing"
)

func TestAHangUpEndsARunExceptUnderNohup(t *testing.T) {
	signal.Ignore(syscall.SIGHUP)
	_, stop := UntilSignal()
	if stop(); !signal.Ignored(syscall.SIGHUP) {
		t.Error("SIGHUP is no longer ignored")
	}

	// Only catching a signal undoes Ignore.
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGHUP)
	defer signal.Stop(caught)
	ctx, stop := UntilSignal()
	defer stop()
	if err := syscall.Kill(os.Getpid(), syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	<-ctx.Done()
}
