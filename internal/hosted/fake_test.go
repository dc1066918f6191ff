package hosted

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/mesh/route"
	"github.com/caucus/caucus/internal/tenure"
)

const (
	lease = 8 * time.Second
	grace = 2 * lease
	hop   = 5 * time.Millisecond // to the server, one way
)

// world is a server and its nodes, on fake time. It checks safety as each term begins.
type world struct {
	t       *testing.T
	now     clock.Source
	running sync.WaitGroup
	peers   map[string]string
	view    *route.View

	mu       sync.Mutex
	entry    Entry
	revision uint64
	changed  chan struct{}
	requests int
	nodes    []*node
	terms    []began
}

type began struct {
	name  string
	token uint64
	at    clock.Time
}

func newWorld(t *testing.T, peers ...string) *world {
	w := &world{t: t, now: clock.Runtime(), changed: make(chan struct{}), peers: map[string]string{}}
	w.view = &route.View{Names: peers, Notes: make([][]byte, len(peers)), Reachable: slices.Repeat([]bool{true}, len(peers))}
	for i, name := range peers {
		w.peers[name] = name
		w.view.RTT = append(w.view.RTT, slices.Repeat([]time.Duration{time.Millisecond}, len(peers)))
		w.view.RTT[i][i] = 0
	}
	t.Cleanup(w.running.Wait)
	return w
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// put needs the lock.
func (w *world) put(entry Entry) {
	w.entry = entry
	close(w.changed)
	w.changed = make(chan struct{})
}

func (w *world) history() (terms []began) {
	w.locked(func() { terms = slices.Clone(w.terms) })
	return terms
}

// wantLeaders checks who has led so far, and returns the latest term.
func (w *world) wantLeaders(want ...string) began {
	w.t.Helper()
	var names []string
	terms := w.history()
	for _, term := range terms {
		names = append(names, term.name)
	}
	if !slices.Equal(names, want) {
		w.t.Fatalf("the leaders were %v, want %v", names, want)
	}
	return terms[len(terms)-1]
}

// node is a keeper, with work that takes a while to stop, and its link to the server.
type node struct {
	*world
	tenure.Keeper
	tenure.Network
	name    string
	clock   clock.Source
	profile place.Profile

	// These are under the world's lock.
	faults
	hold tenure.Hold
}

type faults struct {
	// there and back give the delay of each request and each answer or event.
	there, back func() time.Duration
	refused     bool // writes
	deaf        bool // its watches hang for good
	stopping    time.Duration
}

func always(d time.Duration) func() time.Duration { return func() time.Duration { return d } }

func healthy() faults { return faults{there: always(hop), back: always(hop)} }

func (n *node) set(change func(*faults)) { n.locked(func() { change(&n.faults) }) }

func (n *node) cut() {
	n.set(func(f *faults) { f.there, f.back = always(time.Hour), always(time.Hour) })
}

// start runs a candidate whose clock runs at the given percentage of the true rate.
func (w *world) start(name string, priority int32, percent clock.Time, length time.Duration) *node {
	n := &node{
		world: w, Network: tenure.Alone(name), name: name, faults: healthy(),
		clock:   func() clock.Time { return w.now() / 100 * percent },
		profile: place.Profile{Standing: true, Healthy: true, Priority: priority},
	}
	if percent == 100 {
		n.clock = w.now
	}
	peers := map[string]string{name: ""}
	if len(w.peers) > 0 {
		peers, n.Network = maps.Clone(w.peers), meshOf{n.Network, n}
	}
	keeper, err := Open(w.t.Context(), Opener(func(string) (Store, error) { return link{n}, nil }), tenure.Setup{
		Name: name, Peers: peers, Network: n.Network, Lease: length, Grace: grace, Profile: n.profile,
		Clock: n.clock, Logger: slog.New(slog.DiscardHandler), Publish: n.publish,
	})
	if err != nil {
		w.t.Fatal(err)
	}
	w.locked(func() { n.Keeper, w.nodes = keeper, append(w.nodes, n) })
	w.t.Cleanup(func() { _ = keeper.Close() })
	keeper.Observe()
	return n
}

func (n *node) stand(standing bool) {
	profile := n.profile
	profile.Standing = standing
	n.Offer(profile)
}

func (n *node) valid() bool { return n.clock() < n.hold.Deadline }

func (n *node) publish(state tenure.State) {
	n.mu.Lock()
	defer n.mu.Unlock()
	was, is := n.hold, state.Hold
	if is.Token == was.Token && is.Deadline > was.Deadline && !n.valid() {
		n.t.Errorf("%s resumed a term that had lapsed", n.name)
	}
	if is.Token != 0 && is.Token != was.Token {
		if last := len(n.terms) - 1; last >= 0 && is.Token <= n.terms[last].token {
			n.t.Errorf("%s has the token %d, after %d", n.name, is.Token, n.terms[last].token)
		}
		n.terms = append(n.terms, began{n.name, is.Token, n.now()})
	}
	n.hold = is
	for _, other := range n.nodes {
		if other != n && other.valid() && n.valid() {
			n.t.Errorf("%s and %s both lead", n.name, other.name)
		}
	}
	if stopping := n.stopping; is.Ending != tenure.NoCause && was.Ending == tenure.NoCause {
		n.running.Go(func() {
			time.Sleep(stopping)
			n.Finish(is.Token)
		})
	}
}

// meshOf is a mesh on which notes arrive at once.
type meshOf struct {
	tenure.Network
	n *node
}

func (m meshOf) View() *route.View {
	var view route.View
	m.n.locked(func() { view = *m.n.view })
	view.Self = slices.Index(view.Names, m.n.name)
	return &view
}

func (m meshOf) SetNote(note []byte) {
	w := m.n.world
	w.locked(func() {
		w.view.Notes = slices.Clone(w.view.Notes)
		w.view.Notes[slices.Index(w.view.Names, m.n.name)] = note
		for _, other := range w.nodes {
			w.running.Go(other.Observe)
		}
	})
}

// link is a node's Store. A request takes effect however late it arrives.
type link struct{ n *node }

func (link) String() string                              { return "the record" }
func (link) Length(shortest time.Duration) time.Duration { return shortest }
func (link) Close()                                      {}

func (l link) call(ctx context.Context, write bool, apply func() (Entry, error)) (Entry, error) {
	var (
		n           = l.n
		there, back time.Duration
		entry       Entry
		err         = errors.New("refused")
		answered    = make(chan struct{})
	)
	n.locked(func() { there, back, n.requests = n.there(), n.back(), n.requests+1 })
	n.running.Go(func() {
		time.Sleep(there)
		n.locked(func() {
			if !write || !n.refused {
				entry, err = apply()
			}
		})
		time.Sleep(back)
		close(answered)
	})
	select {
	case <-answered:
		return entry, err
	case <-ctx.Done():
		return Entry{}, ctx.Err()
	}
}

func (l link) Check(ctx context.Context, write bool) error {
	_, err := l.call(ctx, write, func() (Entry, error) { return Entry{}, nil })
	return err
}

func (l link) Read(ctx context.Context) (Entry, error) {
	return l.call(ctx, false, func() (Entry, error) { return l.n.entry, nil })
}

func (l link) Swap(ctx context.Context, old Entry, next Record) (Entry, error) {
	w := l.n.world
	return l.call(ctx, true, func() (Entry, error) {
		if w.entry.Revision != old.Revision {
			return Entry{}, ErrConflict
		}
		w.revision++
		w.put(Entry{Record: next, Revision: w.revision})
		return w.entry, nil
	})
}

func (l link) Watch(ctx context.Context, see func(Entry)) error {
	for n := l.n; ; {
		n.mu.Lock()
		entry, changed, delay, deaf := n.entry, n.changed, n.back(), n.deaf
		n.mu.Unlock()
		arrival := time.After(delay)
		if deaf {
			arrival = nil
		}
		select {
		case <-arrival:
			see(entry)
		case <-ctx.Done():
			return ctx.Err()
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
