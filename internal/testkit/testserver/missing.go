package testserver

import "testing"

// Missing skips a test that lacks a part of the real world, or fails it if CAUCUS_TEST_ALL is 1.
func Missing(t testing.TB, what string) {
	t.Helper()
	missing(t, what)
}
