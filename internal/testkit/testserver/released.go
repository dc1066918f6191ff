package testserver

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"
)

// releasedCommit is the last release. It speaks caucus/1, and writes data directories of format 1.
const releasedCommit = "6d15e7c"

// Released returns the path of the last release's binary, for tests of upgrades. It is
// CAUCUS_TEST_RELEASED if that is set. Otherwise it is built from this repository's history and kept
// in the user's cache; that takes minutes, so it is done only if CAUCUS_TEST_ALL is 1.
func Released(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("CAUCUS_TEST_RELEASED"); path != "" {
		return path
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		Missing(t, "CAUCUS_TEST_RELEASED is not set, and "+err.Error())
	}
	path := filepath.Join(cache, "caucus-ci", "caucus-"+releasedCommit)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	if !allWanted() {
		t.Skip("CAUCUS_TEST_RELEASED is not set, and only CAUCUS_TEST_ALL=1 builds commit " + releasedCommit)
	}
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	lock := flock.New(path + ".lock") // the tests of several packages may ask at once
	must(t, lock.Lock())
	defer lock.Close()
	if _, err := os.Stat(path); err != nil {
		buildReleased(t, path)
	}
	return path
}

func buildReleased(t testing.TB, path string) {
	t.Helper()
	run := func(dir string, argv ...string) string {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("cannot build commit %s: %v: %v: %s", releasedCommit, argv, err, output)
		}
		return strings.TrimSpace(string(output))
	}
	source := t.TempDir()
	run(run(".", "git", "rev-parse", "--show-toplevel"), "git", "archive", "--output", filepath.Join(source, "source.tar"), releasedCommit)
	run(source, "tar", "-xf", "source.tar")
	run(source, "go", "build", "-buildvcs=false", "-o", path+".new", "./cmd/caucus")
	must(t, os.Rename(path+".new", path))
}
