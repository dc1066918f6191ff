//go:build linux

package main

import (
	"strings"
	"testing"
)

func TestAWindowThatTheBeatsWouldNotLastIsRefused(t *testing.T) {
	cmd := newRunCommand(new(""))
	cmd.SetArgs([]string{"--window", "2h"})
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	if err := cmd.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), "--window") {
		t.Errorf("got %v", err)
	}
}
