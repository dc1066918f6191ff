package hosted

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/tenure"
)

// ledByA runs a test in which a leads, b and c follow, and a has just renewed.
func ledByA(t *testing.T, peers []string, test func(t *testing.T, w *world, a, b, c *node)) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, peers...)
		a := w.start("a", 2, 100, lease)
		time.Sleep(2 * lease)
		b, c := w.start("b", 1, 100, lease), w.start("c", 0, 100, lease)
		time.Sleep(lease)
		var renewed chan struct{}
		w.locked(func() { renewed = w.changed })
		<-renewed
		time.Sleep(2 * hop)
		w.wantLeaders("a")
		test(t, w, a, b, c)
	})
}

func abc() []string { return []string{"a", "b", "c"} }

func wantBetween(t *testing.T, got, least, most time.Duration) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("it took %v, want from %v to %v", got, least, most)
	}
}

func TestOnlyTheHolderSendsRequests(t *testing.T) {
	ledByA(t, nil, func(t *testing.T, w *world, _, _, _ *node) {
		w.locked(func() { w.requests = 0 })
		time.Sleep(10 * lease)
		w.locked(func() {
			if w.requests != 10*renewalsPerLease {
				t.Errorf("%d requests in 10 leases", w.requests)
			}
		})
	})
}

func TestHandoverTakesTwoRoundTrips(t *testing.T) {
	ledByA(t, abc(), func(t *testing.T, w *world, a, _, _ *node) {
		start := w.now()
		a.stand(false)
		time.Sleep(lease)
		wantBetween(t, w.wantLeaders("a", "b").at.Sub(start), 4*hop, 4*hop)
	})
}

func TestFailoverTakesOneLease(t *testing.T) {
	ledByA(t, abc(), func(t *testing.T, w *world, a, _, _ *node) {
		start := w.now()
		a.cut()
		time.Sleep(2 * lease)
		wantBetween(t, w.wantLeaders("a", "b").at.Sub(start), lease, lease+2*hop)
	})
}

func TestFavouriteThatFailsUnnoticedCostsLittle(t *testing.T) {
	ledByA(t, abc(), func(t *testing.T, w *world, a, b, _ *node) {
		start := w.now()
		a.cut()
		time.Sleep(lease - 2*hop)
		b.cut()
		time.Sleep(lease)
		wantBetween(t, w.wantLeaders("a", "c").at.Sub(start), lease, lease*14/10)
	})
}

func TestFavouriteThatStartsLastLeadsFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "a", "b")
		w.start("a", 0, 100, lease)
		time.Sleep(lease * 3 / 4)
		w.start("b", 1, 100, lease)
		time.Sleep(lease / 2)
		w.wantLeaders("b")
	})
}

func TestOutageOfAThirdOfALeaseChangesNothing(t *testing.T) {
	for phase := range 10 {
		ledByA(t, nil, func(_ *testing.T, w *world, a, _, _ *node) {
			time.Sleep(time.Duration(phase) * lease / 40)
			a.cut()
			time.Sleep(lease / 3)
			a.set(func(f *faults) { *f = healthy() })
			time.Sleep(2 * lease)
			w.wantLeaders("a")
		})
	}
}

func TestDeadlineCountsFromSending(t *testing.T) {
	ledByA(t, nil, func(t *testing.T, w *world, a, _, _ *node) {
		a.set(func(f *faults) { f.back = always(lease / 5) })
		time.Sleep(lease/4 + lease/5)
		w.locked(func() { wantBetween(t, a.hold.Deadline.Sub(w.now()), lease*7/10-3*hop, lease*7/10) })
	})
}

func TestStuckWorkIsRenewedOnlyForTheGrace(t *testing.T) {
	ledByA(t, abc(), func(t *testing.T, w *world, a, _, _ *node) {
		start := w.now()
		a.set(func(f *faults) { f.stopping = time.Hour })
		a.stand(false)
		time.Sleep(grace + 2*lease)
		wantBetween(t, w.wantLeaders("a", "b").at.Sub(start), grace, grace+lease+2*hop)
	})
}

func TestDeadWatchIsReplaced(t *testing.T) {
	ledByA(t, abc(), func(t *testing.T, w *world, a, b, _ *node) {
		b.set(func(f *faults) { f.deaf = true })
		time.Sleep(lease / 3)
		b.set(func(f *faults) { f.deaf = false })
		time.Sleep(lease)
		start := w.now()
		a.stand(false)
		time.Sleep(lease)
		wantBetween(t, w.wantLeaders("a", "b").at.Sub(start), 4*hop, 4*hop)
	})
}

func TestFavouriteThatMayNotWriteIsNotHandedTheLead(t *testing.T) {
	ledByA(t, abc(), func(_ *testing.T, w *world, a, _, _ *node) {
		a.set(func(f *faults) { f.refused = true })
		time.Sleep(10 * place.HoldTime)
		w.wantLeaders("a", "b")
		a.set(func(f *faults) { f.refused = false })
		time.Sleep(2 * place.HoldTime)
		w.wantLeaders("a", "b", "a")
	})
}

func TestPinEndsWithItsMember(t *testing.T) {
	ledByA(t, abc(), func(t *testing.T, w *world, a, _, c *node) {
		if _, err := a.Do(tenure.Command{Op: tenure.OpPin, Name: "c"}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(3 * place.HoldTime)
		w.wantLeaders("a", "c")
		c.cut()
		time.Sleep(2 * lease)
		c.set(func(f *faults) { *f = healthy() })
		time.Sleep(3 * place.HoldTime)
		w.wantLeaders("a", "c", "a")
	})
}

func TestDeletedRecordKeepsItsHoldersLength(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		a := w.start("a", 0, 100, 4*lease)
		time.Sleep(5 * lease)
		w.start("b", 0, 100, lease)
		a.cut()
		w.locked(func() { w.put(Entry{}) })
		time.Sleep(5 * lease)
		w.wantLeaders("a", "b")
	})
}

func TestServerRestoredWithARevisionBumpIsFollowed(t *testing.T) {
	ledByA(t, nil, func(t *testing.T, w *world, _, b, _ *node) {
		b.stand(false)
		w.locked(func() { w.entry, w.revision = Entry{Record: Record{Holder: "old", Length: lease}, Revision: 1}, 1000 })
		time.Sleep(3 * lease)
		if terms := w.history(); len(terms) != 2 {
			t.Errorf("the terms are %v", terms)
		}
	})
}

func TestAnotherProgramsIdentityStaysText(t *testing.T) {
	for record, want := range map[Record]string{
		{Holder: "my_node_x7", Sent: 1}: "my_node",
		{Holder: "pod_1234"}:            "pod_1234",
		{Holder: "a\x1b[2J"}:            `"a\x1b[2J"`,
	} {
		if got := record.name(); got != want {
			t.Errorf("%q is shown as %s", record.Holder, got)
		}
	}
}

// The seed fixes the faults. The order of goroutines at one instant is still the runtime's.
func TestRandomFaultsKeepOneLeader(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { sufferFaults(t, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func sufferFaults(t *testing.T, random *rand.Rand) {
	w := newWorld(t, abc()[:3*random.IntN(2)]...)
	var nodes []*node
	for _, name := range abc() {
		// Timers keep true time, so a clock that is ahead of them is only ever late to act.
		nodes = append(nodes, w.start(name, random.Int32N(2), clock.Time(100+10*random.IntN(2)), lease))
	}
	upTo := func(most time.Duration) func() time.Duration {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		return func() time.Duration { return time.Duration(own.Int64N(int64(most))) + hop }
	}
	for range 100 {
		switch n := nodes[random.IntN(len(nodes))]; random.IntN(12) {
		case 0:
			n.set(func(f *faults) { f.there = upTo(2 * lease) })
		case 1:
			n.set(func(f *faults) { f.back = upTo(2 * lease) })
		case 2:
			n.set(func(f *faults) { f.deaf = true })
		case 3:
			n.set(func(f *faults) { f.refused, f.stopping = random.IntN(2) == 0, upTo(3*lease)() })
		case 4:
			n.cut()
		case 5:
			w.locked(func() { w.put(Entry{}) })
		case 6:
			n.stand(false)
		default:
			n.set(func(f *faults) { *f = healthy() })
			n.stand(true)
		}
		time.Sleep(upTo(lease)())
	}
	for _, n := range nodes {
		n.set(func(f *faults) { *f = healthy() })
		n.stand(true)
	}
	time.Sleep(8 * lease)
	settled := len(w.history())
	time.Sleep(4 * lease)
	w.locked(func() {
		if len(w.terms) != settled || !nodes[0].valid() && !nodes[1].valid() && !nodes[2].valid() {
			t.Errorf("there is no steady leader after the faults have ended: %v", w.terms[max(0, settled-1):])
		}
	})
}
