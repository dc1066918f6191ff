package testserver

import "testing"

// Program returns the path in an environment variable, or else that of the program on PATH.
func Program(t testing.TB, variable, name string) string {
	t.Helper()
	return binaries(t, variable, name)[0]
}
