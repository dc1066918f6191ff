package e2e

import (
	"encoding/json"
	"os"
	"syscall"
	"testing"
)

func TestDemoEndsByItselfAndLeavesNothingBehind(t *testing.T) {
	// It is long, so it starts at once, and only the waiting takes its turn among the other tests.
	c := newSerialCluster(t)
	c.useAllThreads()
	c.must(os.Mkdir(c.path("scratch"), 0o700))
	c.env = append(c.env, "TMPDIR="+c.path("scratch"))
	tour := c.launch("demo", c.command(t.Context(), "demo", "--json"))
	_ = syscall.Setpriority(syscall.PRIO_PGRP, tour.cmd.Process.Pid, -20) // if it may not, nor may the other tests' nodes
	t.Parallel()
	tour.expectExit(0)

	var result struct {
		Steps      []struct{ Name string }
		TokensRise bool     `json:"tokens_rise"`
		Overlap    *float64 `json:"overlap_ms"`
	}
	c.must(json.Unmarshal([]byte(c.read("demo.log")), &result)) // which holds stderr too
	if !result.TokensRise || result.Overlap == nil || *result.Overlap != 0 || len(result.Steps) < 2 || result.Steps[1].Name != "crash the leader" {
		t.Error("the result is not that of a whole, clean tour")
	}
	c.must(os.Remove(c.path("scratch"))) // only an empty directory goes
}
