package testserver

import "testing"

// Helm returns the program named by CAUCUS_TEST_HELM, or else the helm on PATH.
func Helm(t testing.TB) string {
	t.Helper()
	return Program(t, "CAUCUS_TEST_HELM", "helm")
}
