package hosted_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

var (
	seeds     = flag.Uint64("seeds", 10, "how many random histories each chaos test runs")
	firstSeed = flag.Uint64("seed", 0, "the first of them")
	logLines  = flag.Int("lines", 30, "how much of a failed history to print")
)

const chaosShards = 5

// Processes and the network fail in every way, and clocks are a minute apart.
func TestChaos(t *testing.T) {
	eachSeed(t, func(w *world) {
		w.skew = time.Minute
		w.chaos(w.harmProcess)
	})
}

// Records are also deleted, blanked, rolled back and restored.
func TestChaosWithLostRecords(t *testing.T) {
	eachSeed(t, func(w *world) {
		w.skew = time.Second
		w.chaos(w.harmProcess, w.harmRecords)
	})
}

// Another program, which follows client-go's rules, competes for the default record.
func TestChaosWithAnotherProgram(t *testing.T) {
	eachSeed(t, func(w *world) {
		w.server.confirms = false // as on Kubernetes, the one engine where the two can mix
		stop := w.runForeign()
		w.after(2*time.Minute, stop)
		w.chaos(w.harmProcess)
	})
}

func eachSeed(t *testing.T, test func(*world)) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(newWorld(t, seed, seed%2 == 1)) })
	}
}

func (w *world) candidate(name string) {
	p := w.start(name).stand(election.Default, 1).stand("orders", chaosShards)
	if p.stopping = 100 * time.Millisecond; w.chance(0.3) {
		p.stopping = 3 * w.rideOut
	}
}

// chaos does harm for two minutes, and then requires that everything comes right by itself.
func (w *world) chaos(harms ...func()) {
	w.saves, w.mishaps = true, []float64{0, 0.005, 0.05}[w.random.IntN(3)]
	w.latency = []time.Duration{time.Millisecond, 20 * time.Millisecond, 200 * time.Millisecond}[w.random.IntN(3)]
	for i := range 2 + w.random.IntN(3) {
		w.candidate(fmt.Sprint("n", i))
	}
	for w.run(w.upTo(20 * time.Second)); w.now < 2*time.Minute; w.run(w.upTo(w.rideOut)) {
		harms[w.random.IntN(len(harms))]()
	}
	w.mishaps, w.saves, w.latency = 0, false, min(w.latency, 20*time.Millisecond)
	for _, p := range w.processes {
		p.stopping = 0
		p.event(func() { p.machine.Offer(&pb.Profile{Healthy: true}) })
		p.stand(election.Default, 1).stand("orders", chaosShards)
	}
	w.note("calm")
	w.run(90 * time.Second)
	w.requireSettled()
}

func (w *world) requireSettled() {
	terms, revisions, held := len(w.terms), w.server.revisions, map[*process]int{}
	for _, p := range w.processes {
		held[p] = 0
	}
	for shard := -1; shard < chaosShards; shard++ {
		id := shardID{"orders", shard}
		if shard < 0 {
			id = shardID{election.Default, 0}
		}
		owner := w.owner(id.election, id.shard)
		if owner == nil {
			w.fail("no leader: nobody acts on %v", id)
		}
		for _, p := range w.processes {
			if p.leaders[id].Token != owner.Token {
				w.fail("%s takes %+v for the leader of %v, not %s", p.name, p.leaders[id], id, owner.p.name)
			}
		}
		if shard >= 0 {
			held[owner.p]++
		}
	}
	if counts := slices.Collect(maps.Values(held)); slices.Max(counts)-slices.Min(counts) > 1 {
		w.fail("the shards are spread as %v", counts)
	}
	if names := w.server.names(); len(names) != 2+len(w.processes) {
		w.fail("%d processes have left the records %v", len(w.processes), names)
	}
	if w.run(30 * time.Second); len(w.terms) != terms || w.server.confirms && w.server.revisions != revisions {
		w.fail("while idle, there were %d terms and %d writes", len(w.terms)-terms, w.server.revisions-revisions)
	}
}

func (w *world) harmProcess() {
	p := w.processes[w.random.IntN(len(w.processes))]
	if owner := w.owner(election.Default, 0); owner != nil && slices.Contains(w.processes, owner.p) && w.chance(0.5) {
		p = owner.p
	}
	span := w.upTo(4 * w.rideOut)
	switch w.random.IntN(10) {
	case 0:
		p.crash()
		w.candidate(p.name)
	case 1:
		p.quit()
		w.candidate(p.name)
	case 2:
		w.note("%s pauses for %v", p.name, span)
		p.pausedUntil = w.now + span
	case 3, 4:
		w.note("%s is cut off for %v", p.name, span)
		p.cutUntil = w.now + span
	case 5:
		w.note("the server is down for %v", span)
		w.server.downUntil = max(w.server.downUntil, w.now+span)
	case 6:
		w.note("the watches of %s hang", p.name)
		p.blindUntil = w.now + span
	case 7:
		profile := &pb.Profile{Healthy: w.chance(0.6), Priority: w.random.Int32N(2)}
		w.note("%s offers %v", p.name, profile)
		p.event(func() { p.machine.Offer(profile) })
	default:
		name, shards := election.Default, 1
		if w.chance(0.5) {
			name, shards = "orders", chaosShards
		}
		w.note("%s withdraws from %s", p.name, name)
		p.event(func() { p.machine.Withdraw(name) })
		w.after(w.upTo(span), func() { p.stand(name, shards) })
	}
}

func (w *world) harmRecords() {
	s := w.server
	names := append(s.names(), engine.Default, "table")
	name := names[w.random.IntN(len(names))]
	backup := maps.Clone(s.records)
	s.damaged = true
	switch w.random.IntN(6) {
	case 0, 1:
		w.note("%s is deleted", name)
		s.put(engine.Record{Name: name})
	case 2:
		w.note("%s is blanked", name)
		s.put(engine.Record{Name: name, State: engine.Suspect})
	case 3:
		w.note("the server comes back empty")
		s.restore(map[string]engine.Record{}, false)
	case 4:
		w.after(w.upTo(2*w.rideOut), func() {
			w.note("the server fails over to a replica that lags")
			s.restore(backup, true)
		})
	default:
		// Nothing shows that these records are old, so safety needs the leases to have run out.
		w.run(w.upTo(2 * w.rideOut))
		w.note("the server stops, to be restored")
		s.downUntil = max(s.downUntil, w.now+4*w.rideOut)
		w.run(4 * w.rideOut)
		s.restore(backup, false)
	}
}

func (s *server) foreignActs() bool { return s.w.now < s.foreignUntil }

// runForeign plays a candidate of client-go. It takes a record that is released, or unchanged for its
// lease, and now and then falls silent or releases.
func (w *world) runForeign() (stop func()) {
	const identity, lease, acts = "other", 15 * time.Second, 10 * time.Second
	s, stopped := w.server, false
	var seen engine.Revision
	var seenAt time.Duration
	var try func()
	try = func() {
		record, pause := s.get(engine.Default), w.upTo(2*time.Second)
		if record.Revision != seen {
			seen, seenAt = record.Revision, w.now
		}
		next := engine.Record{Name: engine.Default, State: engine.Foreign, Data: record.Data, Holder: identity, Lease: lease}
		switch {
		case stopped:
			return
		case record.State == engine.Missing:
		case record.Holder == identity && w.chance(0.05):
			next.Holder, s.foreignUntil, pause = "", w.now, lease
			s.put(next)
		case record.Holder == identity || record.Holder == "" || w.now >= seenAt+record.Lease:
			s.foreignUntil = w.now + acts
			s.put(next)
			for _, k := range w.shard(shardID{election.Default, 0}).works {
				k.p.checkAlone(k)
			}
			if w.chance(0.05) {
				pause = 2 * lease
			}
		}
		w.after(pause, try)
	}
	try()
	return func() { stopped = true }
}
