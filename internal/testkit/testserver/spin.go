package testserver

import "testing"

// Spin returns the path of the model checker, which needs a C compiler too. Its searches take most of
// a minute, so it must be asked for: by CAUCUS_TEST_SPIN, or by CAUCUS_TEST_ALL if it is on PATH.
func Spin(t testing.TB) string {
	t.Helper()
	OnlyIfAsked(t, "CAUCUS_TEST_SPIN")
	return Program(t, "CAUCUS_TEST_SPIN", "spin")
}
