package testserver

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// HungScript holds up whoever executes it, as a hung mount would. They wait for a lease on its
// file, which Linux breaks after 45 s.
type HungScript struct {
	Path string
	held *os.File
}

// NewHungScript writes a shell script with the given body.
func NewHungScript(t testing.TB, body string) HungScript {
	t.Helper()
	path := filepath.Join(t.TempDir(), "hung")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	held, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = held.Close() })
	if _, err := unix.FcntlInt(held.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
		Missing(t, "cannot take a lease on a file: "+err.Error())
	}
	return HungScript{path, held}
}

// Awaited reports whether a process has begun to execute it.
func (s HungScript) Awaited() bool {
	wanted, _ := unix.FcntlInt(s.held.Fd(), unix.F_GETLEASE, 0)
	return wanted == unix.F_RDLCK
}

// Release ends the hang.
func (s HungScript) Release() error {
	_, err := unix.FcntlInt(s.held.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	return err
}
