package hosted_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/hosted"
)

// eachElection runs a test on both kinds of engine, for the default election and for a named one.
func eachElection(t *testing.T, test func(w *world, name string)) {
	t.Helper()
	for _, name := range []string{election.Default, "billing"} {
		t.Run(name, func(t *testing.T) { bothKinds(t, func(w *world) { test(w, name) }) })
	}
}

// fleet starts candidates named a, b and so on, and returns the first term once all is quiet.
func (w *world) fleet(name string, count int, changes ...func(*hosted.Config)) *work {
	for i := range count {
		w.start(string(rune('a'+i)), changes...).stand(name, 1)
	}
	first := w.next(name, nil)
	w.run(10 * time.Second)
	return first
}

// next waits for a term other than the given one.
func (w *world) next(name string, last *work) *work {
	w.t.Helper()
	w.until("a new term begins", 5*time.Minute, func() bool { return w.owner(name, 0) != nil && w.owner(name, 0) != last })
	return w.owner(name, 0)
}

func (w *world) stays(k *work, span time.Duration) {
	w.t.Helper()
	if w.run(span); w.owner(k.Election, k.Shard) != k {
		w.fail("the term of %s ended: %v", k.p.name, k.stopped)
	}
}

func withPriority(priority int32) func(*hosted.Config) {
	return func(c *hosted.Config) { c.Profile = &pb.Profile{Healthy: true, Priority: priority} }
}

func TestTermRidesOutAnOutageAtAnyInstant(t *testing.T) {
	eachElection(t, func(w *world, name string) {
		first := w.fleet(name, 3)
		for round := range 40 {
			w.run(w.upTo(time.Second))
			switch end := w.now + w.rideOut; round % 3 {
			case 0:
				w.server.downUntil = end
			case 1:
				first.p.cutUntil = end
			default:
				first.p.pausedUntil = end
			}
			w.stays(first, w.rideOut+10*time.Second)
		}
	})
}

func TestFailoverTakesALeaseAndHandoverNone(t *testing.T) {
	eachElection(t, func(w *world, name string) {
		term := w.fleet(name, 3)
		limit := term.p.snapshot().Lease*102/100 + 50*time.Millisecond
		if w.server.confirms {
			limit += 3500 * time.Millisecond // for the silence to show
		}
		for round := range 20 {
			w.run(w.upTo(time.Second))
			start, old, limit := w.now, term.p, limit
			if round%2 == 0 {
				old.crash()
			} else {
				limit = 50 * time.Millisecond
				old.quit()
			}
			if term = w.next(name, term); term.began-start > limit {
				w.fail("the successor began after %v, not within %v", term.began-start, limit)
			}
			w.start(old.name).stand(name, 1)
			w.stays(term, 10*time.Second)
			for _, token := range slices.Concat(old.announced, term.p.announced) {
				if token != 0 && !slices.ContainsFunc(w.terms, func(k *work) bool { return k.Token == token }) {
					w.fail("a leader was named with the token %d, which no term had", token)
				}
			}
		}
	})
}

func TestCutOffHolderKnowsItOnceItsLeaseIsOver(t *testing.T) {
	eachElection(t, func(w *world, name string) {
		p := w.fleet(name, 3).p
		lease := p.snapshot().Lease
		p.cutUntil = w.now + 2*lease
		if w.run(lease); p.snapshot().Connected {
			w.fail("the holder still trusts a table that names it as the leader")
		}
		w.until("it is connected again", 3*lease, func() bool { return p.snapshot().Connected })
	})
}

func TestSettingsShapeTheLease(t *testing.T) {
	for _, c := range []struct {
		setup                    election.Setup
		confirms                 bool
		lease, rideOut, stopTime time.Duration
	}{
		{election.Setup{}, false, 10908 * time.Millisecond, 8 * time.Second, 1440 * time.Millisecond},
		{election.Setup{}, true, 5 * time.Second, 3 * time.Second, 900 * time.Millisecond},
		{election.Setup{RideOut: 2 * time.Second, StopTime: 6550 * time.Millisecond}, false, 10 * time.Second, 2 * time.Second, 6550 * time.Millisecond},
		{election.Setup{MinLease: time.Minute}, false, time.Minute, 42750 * time.Millisecond, 10800 * time.Millisecond},
	} {
		got := newWorld(t, 1, c.confirms).start("a", func(config *hosted.Config) {
			config.RideOut, config.StopTime, config.MinLease = c.setup.RideOut, c.setup.StopTime, c.setup.MinLease
		}).snapshot()
		if got.Lease != c.lease || got.RideOut != c.rideOut || got.StopTime != c.stopTime {
			t.Errorf("%+v gives the lease %v, the ride-out %v and the stop time %v", c, got.Lease, got.RideOut, got.StopTime)
		}
	}
}

func TestSuccessorWaitsOutTheHoldersLeaseAndNotItsOwn(t *testing.T) {
	eachElection(t, func(w *world, name string) {
		first := w.fleet(name, 1, func(c *hosted.Config) { c.MinLease = time.Minute })
		w.start("b").stand(name, 1)
		w.stays(first, time.Minute)
		first.p.cutUntil = w.now + time.Hour
		w.next(name, first)
	})
}

func TestIdleCostFollowsProcessesAndNotShards(t *testing.T) {
	t.Parallel()
	const replicas, shards, span = 20, 1024, time.Minute
	bothKinds(t, func(w *world) {
		for i := range replicas {
			w.start(fmt.Sprint("n", i)).stand("orders", shards)
		}
		w.until("every shard has an owner", time.Minute, func() bool { return len(w.terms) >= shards })
		w.t.Logf("every shard has an owner after %v and %d requests", w.now, w.server.requests)
		w.run(20 * time.Second)
		requests, revisions := w.server.requests, w.server.revisions
		w.run(span)
		rate := float64(w.server.requests-requests) / span.Seconds()
		w.t.Logf("%.1f requests a second; the table has %d bytes", rate, w.server.largest)
		if rate > 15 || len(w.terms) != shards || w.server.confirms && w.server.revisions != revisions {
			w.fail("%.1f requests a second, %d terms and %d writes", rate, len(w.terms), w.server.revisions-revisions)
		}
		for _, p := range w.processes {
			if watches := w.server.watchesOf(p); watches != 1 {
				w.fail("%s has %d watches", p.name, watches)
			}
		}
	})
}

// A node lists the sessions just as it makes its own, and the listing may be the first to come back.
func TestFirstStartAbandonsNoSession(t *testing.T) {
	const replicas = 20
	bothKinds(t, func(w *world) {
		for i := range replicas {
			w.start(fmt.Sprint("n", i)).stand("orders", 4)
			w.run(20 * time.Millisecond)
		}
		made := map[string]bool{}
		w.until("every shard has an owner", time.Minute, func() bool {
			for _, name := range w.server.names() {
				made[name] = true
			}
			return len(w.terms) >= 4
		})
		if len(made) != replicas+1 {
			w.fail("%d records were made, for %d sessions and their table", len(made), replicas)
		}
	})
}

func TestHoldersKeepTheirTermsWhenRecordsAreDamaged(t *testing.T) {
	for harm, do := range map[string]func(s *server, record string){
		"deleted": func(s *server, record string) { s.put(engine.Record{Name: record}) },
		"blanked": func(s *server, record string) { s.put(engine.Record{Name: record, State: engine.Suspect}) },
		"restart": func(s *server, _ string) { s.restore(s.records, true) },
	} {
		t.Run(harm, func(t *testing.T) {
			eachElection(t, func(w *world, name string) {
				first := w.fleet(name, 3)
				do(w.server, recordOf(name))
				w.stays(first, time.Minute)
				first.p.quit()
				if start := w.now; w.next(name, first).began-start > time.Second {
					w.fail("the quarantine was not lifted")
				}
			})
		})
	}
}

func recordOf(name string) string {
	if name == election.Default {
		return engine.Default
	}
	return "table"
}

// The newcomer has never seen the record, and the holder does not see that it is gone.
func TestDeletedRecordIsWaitedOut(t *testing.T) {
	eachElection(t, func(w *world, name string) {
		first := w.fleet(name, 1)
		first.p.cutUntil = w.now + time.Hour
		w.server.restore(map[string]engine.Record{}, false)
		w.start("b").stand(name, 1)
		w.next(name, first)
	})
}

// The holder goes on renewing its own record, and does not learn that the table has gone.
func TestBlindHolderKeepsARebuiltTableInQuarantine(t *testing.T) {
	bothKinds(t, func(w *world) {
		first := w.fleet("billing", 1)
		first.p.blindUntil = w.now + time.Minute
		w.server.put(engine.Record{Name: "table"})
		w.start("b").stand("billing", 1)
		w.stays(first, 50*time.Second)
		w.next("billing", first)
	})
}

// The last answer that the holder gets is seconds late, and its work never stops.
func TestLateConfirmationCountsFromSending(t *testing.T) {
	w := newWorld(t, 1, true)
	first := w.fleet(election.Default, 2)
	first.p.stopping = time.Hour
	for last := w.server.confirmed[engine.Default]; w.server.confirmed[engine.Default] == last; {
		w.run(10 * time.Microsecond)
	}
	first.p.pausedUntil, first.p.cutUntil = w.now+3500*time.Millisecond, w.now+time.Hour
	w.next(election.Default, first)
}

func TestOlderRecordIsWaitedOut(t *testing.T) {
	bothKinds(t, func(w *world) {
		first := w.fleet(election.Default, 1)
		first.p.quit()
		w.run(time.Second)
		released := w.server.get(engine.Default)
		w.start("b").stand(election.Default, 1)
		second := w.next(election.Default, first)
		w.start("c").stand(election.Default, 1)
		w.run(10 * time.Second)
		second.p.cutUntil = w.now + time.Hour
		w.server.put(released)
		w.next(election.Default, second)
	})
}

func TestLaterFormatIsLeftAlone(t *testing.T) {
	w := newWorld(t, 1, false)
	w.server.put(engine.Record{Name: engine.Default, State: engine.Intact, Data: []byte("caucus\x03")})
	p := w.start("a").stand(election.Default, 1)
	if w.run(time.Minute); w.server.revisions != 1 || len(w.terms) > 0 {
		t.Errorf("there were %d writes and %d terms", w.server.revisions-1, len(w.terms))
	}
	wantText(t, p.snapshot().Waiting, "upgrade this node")
}

// The successor has heard nothing since the backup, so it cannot tell that its claim is an old one.
func TestTokensRiseAfterARestoreThatNobodyNotices(t *testing.T) {
	eachElection(t, func(w *world, name string) {
		first := w.fleet(name, 2)
		backup, successor := maps.Clone(w.server.records), w.processes[0]
		if successor == first.p {
			successor = w.processes[1]
		}
		successor.cutUntil = w.now + time.Minute
		first.p.quit()
		later := w.start("c").stand(name, 1)
		second := w.next(name, first)
		later.crash()
		w.server.restore(backup, false)
		w.next(name, second)
	})
}

// A is first in the queue again while its old lease still runs, and is cut off before it can write.
func TestOldLeaseBeginsNoNewTerm(t *testing.T) {
	w := newWorld(t, 1, false)
	a := w.start("a", withPriority(1)).stand(election.Default, 1)
	w.start("c").stand(election.Default, 1)
	w.wantLeader(election.Default, "a", pb.Cause_ELECTED)
	b := w.start("b", withPriority(2)).stand(election.Default, 1)
	w.stays(w.wantLeader(election.Default, "b", pb.Cause_PRIORITY), time.Second)
	for b.quit(); w.server.get(engine.Default).Holder != ""; {
		w.run(10 * time.Microsecond)
	}
	a.cutUntil = w.now + time.Hour
	w.until("c leads", time.Minute, func() bool { return w.terms[len(w.terms)-1].p.name == "c" })
}

func TestStuckWorkIsNotNamedAsLeaderOnceItsLeaseIsOver(t *testing.T) {
	eachElection(t, func(w *world, name string) {
		first := w.fleet(name, 1)
		p := first.p
		p.stopping, p.cutUntil, p.announced = 24*time.Hour, w.now+time.Hour, nil
		if w.run(time.Minute); slices.Contains(p.announced, first.Token) || p.leaders[shardID{name, 0}].Token != 0 {
			w.fail("it has named the leaders %v", p.announced)
		}
	})
}
