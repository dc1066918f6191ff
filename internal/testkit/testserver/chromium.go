package testserver

import "testing"

// Chromium returns the path of a browser to test pages in.
func Chromium(t testing.TB) string {
	t.Helper()
	return Program(t, "CAUCUS_TEST_CHROMIUM", "chromium")
}
