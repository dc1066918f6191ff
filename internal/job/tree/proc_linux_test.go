package tree

import (
	"os"
	"os/exec"
	"slices"
	"testing"
)

func TestBothWaysOfListingChildrenFindOne(t *testing.T) {
	sleeper := exec.CommandContext(t.Context(), "sleep", "600")
	if err := sleeper.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = sleeper.Process.Kill(), sleeper.Wait() }()
	for _, found := range [][]int{children(os.Getpid()), scanParents()[os.Getpid()]} {
		if !slices.Equal(found, []int{sleeper.Process.Pid}) {
			t.Errorf("found %v, want %d", found, sleeper.Process.Pid)
		}
	}
}
