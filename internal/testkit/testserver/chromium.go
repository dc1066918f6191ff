package testserver

import "testing"

// Chromium returns the path of a browser to test pages in.
func Chromium(t testing.TB) string {
	t.Helper()
	return binaries(t, "CAUCUS_TEST_CHROMIUM", "chromium")[0]
}
