package steer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/vote"
)

const (
	ms    = time.Millisecond
	round = 30 * time.Second
	week  = 7 * 24 * time.Hour
)

// world is a cluster on fake time, whose members a, b, c and so on stand on a line.
type world struct {
	start  time.Time
	age    time.Duration                                      // of the members at the start
	rtt    func(at time.Duration, from, to int) time.Duration // at is negative before the start
	edit   func(at time.Duration, s *Snapshot) error
	size   int
	leader ID
	refuse error

	moves    []time.Duration
	reports  []Decision
	troubles []error
}

func onLine(places ...time.Duration) func(time.Duration, int, int) time.Duration {
	return func(_ time.Duration, from, to int) time.Duration { return (places[from] - places[to]).Abs() }
}

// farLeader has c lead, 20 ms from b and 21 ms from a.
func farLeader() *world {
	return &world{age: week, size: 3, leader: 3, rtt: onLine(0, ms, 21*ms)}
}

func (w *world) Observe(context.Context) (Snapshot, error) {
	at, s := time.Since(w.start), Snapshot{Leader: w.leader}
	for i := range w.size {
		m := Member{ID: ID(i + 1), Name: string(rune('a' + i)), Links: map[ID]Link{}}
		m.Status = &Status{Leader: w.leader, Term: 2, Committed: 9000, Applied: 9000}
		for j := range w.size {
			if j != i {
				m.Links[ID(j+1)] = w.link(at, i, j)
			}
		}
		s.Members = append(s.Members, m)
	}
	if w.edit != nil {
		return s, w.edit(at, &s)
	}
	return s, nil
}

// link has a round of samples at 15 s, at 45 s and so on, both before the start and after it.
func (w *world) link(at time.Duration, from, to int) Link {
	rounds := uint64(w.age / round)
	link := Link{Active: true, Steady: true}
	link.Count, link.Sum = 2*rounds, 2*time.Duration(rounds)*w.rtt(-1, from, to)
	for taken := round / 2; taken <= at; taken += round {
		link.Count, link.Sum = link.Count+2, link.Sum+2*w.rtt(taken, from, to)
	}
	return link
}

func (w *world) MoveLeader(_ context.Context, from, to ID) error {
	w.moves = append(w.moves, time.Since(w.start))
	if from != w.leader {
		return errors.New("not leader")
	}
	if w.refuse == nil {
		w.leader = to
	}
	return w.refuse
}

// steer runs for an hour at most, and returns how long it took.
func (w *world) steer(t *testing.T, options Options) (took time.Duration, err error) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w.start = time.Now()
		if options.Policy.Clients == nil {
			options.Policy.Rule = vote.Quorum
		}
		options.Report = func(d Decision) error { w.reports = append(w.reports, d); return nil }
		options.Waiting = func(Decision) {}
		options.Trouble = func(err error) { w.troubles = append(w.troubles, err) }
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		err = Run(ctx, w, options)
		took = time.Since(w.start)
	})
	return took, err
}

func (w *world) outcome() string {
	d := w.reports[len(w.reports)-1]
	return strings.Join(strings.Fields(fmt.Sprint(d.Action, " ", d.Target.Name, " ", d.Basis)), " ")
}

func eachLink(s *Snapshot, change func(*Link)) {
	for _, m := range s.Members {
		for peer, link := range m.Links {
			change(&link)
			m.Links[peer] = link
		}
	}
}

func TestSingleRun(t *testing.T) {
	// In these, c is well placed until the start.
	turning := func(after func(at time.Duration) time.Duration) func(time.Duration, int, int) time.Duration {
		return func(at time.Duration, from, to int) time.Duration {
			if at < 0 {
				return onLine(0, ms, 2*ms)(at, from, to)
			}
			return onLine(0, ms, 2*ms+after(at))(at, from, to)
		}
	}
	echo := func(at time.Duration) time.Duration {
		return map[int]time.Duration{0: 100 * ms, 1: 37 * ms}[int(at/round)]
	}
	tests := map[string]struct {
		setup   func(*world, *Options)
		outcome string
		took    time.Duration
	}{
		"advice comes at once":         {func(_ *world, o *Options) { o.Apply = false }, "would-move b history", 0},
		"a move waits for fresh proof": {func(*world, *Options) {}, "moved b fresh", 16 * time.Second},
		"a long history cannot settle": {func(w *world, _ *Options) { w.leader = 1 }, "stay fresh", 16 * time.Second},
		"a short history can":          {func(w *world, _ *Options) { w.leader, w.age = 1, time.Minute }, "stay history", 0},
		"a first probe cannot":         {func(w *world, _ *Options) { w.leader, w.age = 1, 0 }, "stay fresh", 46 * time.Second},
		"a new cluster needs two rounds": {
			func(w *world, _ *Options) { w.age = 0 }, "moved b fresh", 46 * time.Second,
		},
		"an unsteady history gives no advice": {func(w *world, o *Options) {
			o.Apply = false
			w.edit = func(_ time.Duration, s *Snapshot) error { eachLink(s, func(l *Link) { l.Steady = false }); return nil }
		}, "would-move b fresh", 16 * time.Second},
		"a change needs two rounds": {func(w *world, _ *Options) {
			w.rtt = turning(func(time.Duration) time.Duration { return 20 * ms })
		}, "moved b fresh", 46 * time.Second},
		"a slow probe and its echo move nothing": {
			func(w *world, _ *Options) { w.rtt = turning(echo) }, "stay fresh", 76 * time.Second,
		},
		"a gain that is history moves nothing": {func(w *world, _ *Options) {
			w.rtt = func(at time.Duration, from, to int) time.Duration {
				return turning(func(time.Duration) time.Duration { return 20 * ms })(-at, from, to)
			}
		}, "stay fresh", 16 * time.Second},
		"a gain under 2 ms is too small": {func(w *world, _ *Options) { w.rtt = onLine(0, ms, 3900*time.Microsecond) }, "stay fresh", 16 * time.Second},
		"a gain under 10% is too small":  {func(w *world, _ *Options) { w.rtt = onLine(0, 100*ms, 210*ms) }, "stay fresh", 16 * time.Second},
		"priority outranks round trips": {func(w *world, o *Options) {
			w.leader, o.Policy.Priorities = 1, map[string]int{"c": 1}
		}, "moved c history", place.HoldTime},
		"clients draw the leader": {func(w *world, o *Options) {
			w.leader, o.Policy = 1, Policy{Rule: vote.Mean, Clients: map[string]int{"c": 10}}
		}, "moved c fresh", 16 * time.Second},
		"one member": {func(w *world, _ *Options) { w.size, w.leader = 1, 1 }, "stay fresh", 0},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			w, options := farLeader(), Options{Apply: true}
			test.setup(w, &options)
			took, err := w.steer(t, options)
			if err != nil {
				t.Fatal(err)
			}
			if len(w.reports) != 1 || w.outcome() != test.outcome || took != test.took {
				t.Errorf("%d reports, ending in %q after %v; want %q after %v", len(w.reports), w.outcome(), took, test.outcome, test.took)
			}
			if moved := strings.HasPrefix(test.outcome, "moved"); moved != (len(w.moves) == 1) || len(w.moves) > 1 {
				t.Errorf("moves at %v", w.moves)
			}
		})
	}
}

func TestUnfitMemberNeverLeads(t *testing.T) {
	for why, spoil := range map[string]func(s *Snapshot, a *Member){
		"learner":                    func(_ *Snapshot, a *Member) { a.Learner = true },
		"does not answer":            func(_ *Snapshot, a *Member) { a.Status, a.Links = nil, nil },
		"does not follow the leader": func(_ *Snapshot, a *Member) { a.Status.Term-- },
		"reports an alarm":           func(_ *Snapshot, a *Member) { a.Status.Alarmed = true },
		"lags in the log by 1":       func(_ *Snapshot, a *Member) { a.Status.Applied-- },
		"has no link to b":           func(s *Snapshot, a *Member) { s.Members[1].Links[a.ID] = Link{} },
	} {
		t.Run(why, func(t *testing.T) {
			w := farLeader()
			w.edit = func(_ time.Duration, s *Snapshot) error { spoil(s, &s.Members[0]); return nil }
			_, err := w.steer(t, Options{Apply: true})
			if err != nil || w.leader == 1 || w.reports[0].Barred["a"] != why {
				t.Errorf("leader %v, error %v, reports %+v", w.leader, err, w.reports)
			}
			w.reports, w.leader = nil, 3
			_, _ = w.steer(t, Options{Apply: true, Watch: true, Policy: Policy{Priorities: map[string]int{"a": 9}}})
			if w.leader == 1 {
				t.Error("its priority made it leader")
			}
		})
	}
}

func TestRestartedMemberDoesNotSeemNear(t *testing.T) {
	// All are 100 ms apart, but a's own figures rise from zero, as in etcd 3.4.
	w := &world{size: 5, leader: 3, rtt: func(at time.Duration, from, _ int) time.Duration {
		if from != 0 {
			return 100 * ms
		}
		return time.Duration(float64(100*ms) * (1 - math.Pow(0.875, 1+7.5*float64(at/round))))
	}}
	_, err := w.steer(t, Options{Apply: true, Watch: true})
	if err != nil || len(w.moves) > 0 {
		t.Errorf("error %v, moves at %v", err, w.moves)
	}
}

func TestBusyFollowerDoesNotLag(t *testing.T) {
	w := farLeader()
	w.edit = func(at time.Duration, s *Snapshot) error {
		for _, m := range s.Members { // 50,000 writes a second, applied 200 ms late
			m.Status.Committed = 100_000 + 50*uint64(at/ms)
			m.Status.Applied = m.Status.Committed - 10_000
		}
		return nil
	}
	if _, err := w.steer(t, Options{Apply: true}); err != nil || w.outcome() != "moved b fresh" {
		t.Errorf("%v, %q", err, w.outcome())
	}
}

func TestDeadMemberCountsForNoQuorum(t *testing.T) {
	// Of five, a would have its quorum in b and c. With c dead, d and e have theirs sooner.
	w := &world{age: week, size: 5, leader: 1, rtt: onLine(0, 20*ms, ms, 50*ms, 51*ms)}
	w.edit = func(_ time.Duration, s *Snapshot) error {
		s.Members[2].Status, s.Members[2].Links = nil, nil
		for _, m := range s.Members {
			if link, ok := m.Links[3]; ok {
				link.Active = false
				m.Links[3] = link
			}
		}
		return nil
	}
	if _, err := w.steer(t, Options{Apply: true}); err != nil || w.reports[0].Leader.Figure != 50*ms || w.reports[0].Target.Figure != 30*ms {
		t.Errorf("%v, %+v", err, w.reports)
	}
}

func TestWatchBringsTheLeaderBack(t *testing.T) {
	const forcedAt = 100 * time.Second
	w := &world{age: week, size: 5, leader: 1, rtt: onLine(0, ms/2, ms, 20*ms, 21*ms)}
	w.edit = func(at time.Duration, _ *Snapshot) error {
		if at == forcedAt { // just after a check
			w.leader = 5
		}
		return nil
	}
	_, err := w.steer(t, Options{Apply: true, Watch: true, Policy: Policy{Rule: vote.Mean, Clients: map[string]int{"a": 50}}})
	if err != nil || w.leader != 1 || len(w.moves) != 1 || w.moves[0] != forcedAt+place.HoldTime+CheckEvery {
		t.Errorf("error %v, leader %v, moves at %v", err, w.leader, w.moves)
	}
	if len(w.reports) != 4 {
		t.Errorf("%d reports, want stay, confirm, moved and stay", len(w.reports))
	}
}

func TestWatchLimitsItsMoves(t *testing.T) {
	for name, priorities := range map[string]map[string]int{"latency": nil, "priority": {"a": 1}} {
		t.Run(name, func(t *testing.T) {
			w := farLeader()
			w.refuse = errors.New("timed out")
			if _, err := w.steer(t, Options{Apply: true, Watch: true, Policy: Policy{Priorities: priorities}}); err != nil {
				t.Fatal(err)
			}
			if len(w.moves) <= MaxMoves || len(w.troubles) != len(w.moves) {
				t.Fatalf("%d failures reported, of attempts at %v", len(w.troubles), w.moves)
			}
			for i, at := range w.moves[MaxMoves:] {
				if at-w.moves[i] < MoveWindow {
					t.Errorf("attempts at %v", w.moves)
				}
			}
		})
	}
}

func TestWatchWithoutApplyMovesNothing(t *testing.T) {
	w := farLeader()
	if _, err := w.steer(t, Options{Watch: true}); err != nil || len(w.moves) > 0 || len(w.reports) != 1 {
		t.Errorf("error %v, moves at %v, %d reports", err, w.moves, len(w.reports))
	}
}

func TestWatchOutlivesAnOutageAndHoldsAnew(t *testing.T) {
	w := farLeader()
	w.edit = func(at time.Duration, _ *Snapshot) error {
		if at > 0 && at < time.Minute {
			return errors.New("no endpoint answers")
		}
		return nil
	}
	_, err := w.steer(t, Options{Apply: true, Watch: true})
	if err != nil || len(w.troubles) != 1 || len(w.moves) != 1 || w.moves[0] != time.Minute+place.HoldTime {
		t.Errorf("error %v, troubles %v, moves at %v", err, w.troubles, w.moves)
	}
}

func TestFailures(t *testing.T) {
	for want, setup := range map[string]func(*world, *Options){
		`no etcd member is named "z"; the members are a, b, c`: func(_ *world, o *Options) { o.Policy.Priorities = map[string]int{"z": 1} },
		"move the leader from c to b: timed out":               func(w *world, _ *Options) { w.refuse = errors.New("timed out") },
		"root role":                                            func(w *world, o *Options) { w.refuse, o.Watch = ErrDenied, true },
		"did not settle within 2m0s": func(w *world, _ *Options) {
			w.edit = func(_ time.Duration, s *Snapshot) error {
				eachLink(s, func(l *Link) { l.Totals = Totals{} })
				return nil
			}
		},
	} {
		w, options := farLeader(), Options{Apply: true}
		setup(w, &options)
		if _, err := w.steer(t, options); err == nil || !strings.Contains(err.Error(), want) || w.leader != 3 {
			t.Errorf("got %v with leader %v, want %q", err, w.leader, want)
		}
	}
}
