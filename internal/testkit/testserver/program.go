package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// allWanted reports whether a test that would be skipped must run, or else fail.
func allWanted() bool { return os.Getenv("CAUCUS_TEST_ALL") == "1" }

// Missing skips a test that lacks a part of the real world, or fails it if CAUCUS_TEST_ALL is 1.
func Missing(t testing.TB, what string) {
	t.Helper()
	if allWanted() {
		t.Fatal(what)
	}
	t.Skip(what)
}

// OnlyIfAsked skips a slow test, unless the variable that names its program is set, or CAUCUS_TEST_ALL is 1.
func OnlyIfAsked(t testing.TB, variable string) {
	t.Helper()
	if os.Getenv(variable) == "" && !allWanted() {
		t.Skip(variable + " is not set")
	}
}

// Program returns the path in an environment variable, or else that of the program on PATH.
func Program(t testing.TB, variable, name string) string {
	t.Helper()
	return programs(t, variable, name)[0]
}

// programs is like Program, for a variable that may list several paths.
func programs(t testing.TB, variable, name string) []string {
	t.Helper()
	if list := os.Getenv(variable); list != "" {
		return filepath.SplitList(list)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, fmt.Sprintf("%s is not on PATH, and %s is not set", name, variable))
	}
	return []string{path}
}
