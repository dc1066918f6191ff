//go:build linux

package main

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAnHourHasEveryFaultAndKillsNoSparedHost(t *testing.T) {
	roles, random := roles(3), rand.New(rand.NewPCG(1, 0))
	seen, restartsOfAll := map[string]bool{}, 0
	for round := range 60 {
		early := round < 10
		for _, f := range plan(random, roles, early) {
			seen[f.kind.name] = true
			if f.kind.target == allMembers && early && len(f.hosts) == 3 {
				restartsOfAll++
				continue
			}
			fatal := slices.Contains([]target{mortalHost, guardedHost, allMembers}, f.kind.target)
			if fatal && slices.ContainsFunc(f.hosts, func(i int) bool { return roles[i].spared }) {
				t.Errorf("round %d has a %s on hosts %v", round, f.kind.name, f.hosts)
			}
		}
	}
	if len(seen) != len(kinds) || restartsOfAll == 0 {
		t.Errorf("drew %v, with %d restarts of all members", seen, restartsOfAll)
	}
}

func TestASeedFixesTheFaults(t *testing.T) {
	draw := func(seed uint64) []fault { return plan(rand.New(rand.NewPCG(seed, 0)), roles(3), true) }
	same := func(a, b fault) bool {
		return a.kind.name == b.kind.name && a.at == b.at && a.span == b.span && a.seed == b.seed && slices.Equal(a.hosts, b.hosts)
	}
	if !slices.EqualFunc(draw(1), draw(1), same) || slices.EqualFunc(draw(1), draw(2), same) {
		t.Error("the faults do not follow from the seed")
	}
}
