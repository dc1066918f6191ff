//go:build linux

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/caucus/caucus/bench/internal/beat"
	"github.com/caucus/caucus/bench/internal/netlab"
)

// The target is a closed port in one of the regions, since a refusal counts as an answer. Each node
// finds its name in a hosts file of the test's own, and has no other way to look a name up.
func TestNearFollowsItsTargetAcrossRegions(t *testing.T) {
	if err := netlab.Check(); err != nil && os.Getenv("CAUCUS_TEST_ALL") != "1" {
		t.Skip(err)
	}
	t.Chdir("../..")
	dir, built, wrapped := t.TempDir(), Programs(t.TempDir()), Programs(t.TempDir())
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	write := func(name, text string) { check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700)) }
	moveTarget := func(region int) { write("hosts", fmt.Sprintln(netlab.Addr(region), "database.test")) }
	const first, second = 4, 2 // neither is the region that the members would vote for
	moveTarget(first)
	write("nsswitch.conf", "hosts: files\n")
	write("caucus", fmt.Sprintf(`#!/bin/sh
exec unshare --mount sh -c 'mount --bind %[1]s/hosts /etc/hosts && mount --bind %[1]s/nsswitch.conf /etc/nsswitch.conf && exec %s "$@"' sh "$@"
`, dir, built.path(caucusProgram)))
	system := System{program: caucusProgram, flags: []string{"--near", "database.test:5432", "--rebalance"}}
	check(built.build(t.Context(), "..", "./cmd/caucus"))
	check(wrapped.addCaucus(t.Context(), filepath.Join(dir, "caucus")))
	check(wrapped.build(t.Context(), ".", "./cmd/"+beatProgram))

	table, err := os.Open("../delay/aws.csv")
	check(err)
	defer table.Close()
	regions, err := netlab.Select("wan", table)
	check(err)
	net, err := netlab.New(regions, 1)
	check(err)
	defer net.Close()
	c := &Cluster{System: system, Programs: wrapped, Net: net, Dir: dir, BeatInterval: beat.Interval}
	defer c.Stop()
	for i := range net.Len() {
		check(c.Start(i))
	}
	awaitLeader := func(region int) {
		began := time.Now()
		for ; time.Since(began) < 2*time.Minute; time.Sleep(100 * time.Millisecond) {
			events, err := c.Events()
			if check(err); slices.ContainsFunc(events, func(e beat.Event) bool { return e.Node == region }) {
				t.Logf("%s leads after %v", net.Names[region], time.Since(began).Round(100*time.Millisecond))
				return
			}
		}
		t.Fatalf("%s, where the target is, does not lead", net.Names[region])
	}
	awaitLeader(first)
	moveTarget(second)
	awaitLeader(second)
}
