package conformance

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/inject"
	"github.com/caucus/caucus/internal/testkit/testserver"
	"github.com/caucus/caucus/internal/testkit/wan"
)

// backend is an engine, as a test needs it. With no server, it is the built-in one.
type backend struct {
	lease  time.Duration
	server string
	// engine returns one that reaches the server at the given address.
	engine func(t testing.TB, address string) caucus.Engine
}

// group is the nodes of one cluster. It checks the promises of safety as each term begins.
type group struct {
	backend
	t       testing.TB
	cluster string
	dir     string
	secrets []string
	peers   map[string]string // nil for no mesh
	network *wan.Network      // nil for real sockets
	members map[string]*member
	parts   inject.Parts

	terms   chan *term
	mu      sync.Mutex
	history []*term
	tokens  map[shardID]uint64
	// Two terms of client-go's can overlap. With ReleaseOnCancel, a leader that is cut off tries to
	// release before it tells its work to stop.
	clientGoOverlaps int
}

type shardID struct {
	election string
	shard    int
}

type member struct {
	*caucus.Node
	link *testserver.Proxy // to the server
	// resign ends the node's Lead, and does not wait for it.
	resign func()
}

// term is one call of a candidate's work.
type term struct {
	*caucus.Term // nil for client-go's
	id           shardID
	name         string
	ctx          context.Context
	began        time.Time
	returned     chan struct{}
	stuck        bool // its work outlasts the lease on purpose
}

func newGroup(t testing.TB, b backend) *group {
	g := &group{
		backend: b, t: t, cluster: "c" + strings.ToLower(rand.Text()[:8]), dir: t.TempDir(),
		members: map[string]*member{}, terms: make(chan *term, 10_000), tokens: map[shardID]uint64{},
		parts: inject.Parts{Clock: clock.Now},
	}
	if test, ok := t.(*testing.T); ok && b.engine != nil {
		failIfHung(test)
		g.parts.Clock = hostClock.now
	}
	return g
}

// onRealTime is for a group that also has candidates whose clock a test cannot choose. A longer lease is
// all that protects its terms from a busy host.
func (g *group) onRealTime() *group {
	g.parts.Clock, g.lease = clock.Now, realTimeLease
	return g
}

func (g *group) sleep(span time.Duration) { await(g.parts.Clock, span, nil) }

// withMesh joins the named nodes by an emulated network.
func (g *group) withMesh(names ...string) *group {
	g.network = wan.New(1)
	g.peers, g.secrets = g.network.Peers(names...), []string{caucus.NewSecret()}
	return g
}

func (g *group) setRoundTrip(a, b string, roundTrip time.Duration) {
	g.network.SetDelay(a, b, roundTrip/2)
	g.network.SetDelay(b, a, roundTrip/2)
}

// start runs a node that does not stand yet.
func (g *group) start(name string, changes ...func(*caucus.Config)) *member {
	g.t.Helper()
	m := &member{}
	config := caucus.Config{
		Name: name, Cluster: g.cluster, Peers: g.peers, Secrets: g.secrets, Lease: g.lease, RideOut: g.lease / 2,
		Logger: slog.New(slog.NewTextHandler(g.t.Output(), nil)).With("node", name),
	}
	if _, measuring := g.t.(*testing.B); measuring {
		config.Logger = nil
	}
	if g.engine == nil {
		config.DataDir = filepath.Join(g.dir, name)
	} else {
		m.link = testserver.NewProxy(g.t, g.server)
		config.Engine = g.engine(g.t, m.link.Address)
	}
	for _, change := range changes {
		change(&config)
	}
	var err error
	eventually(g.t, name+" starts", func() bool {
		if g.network != nil {
			config.Conn = g.network.Listen(name) // a start that fails closes it
		}
		// A node gives up on its server by real time, which a stall of the host uses up.
		m.Node, err = caucus.Start(inject.With(g.t.Context(), g.parts), config)
		return err == nil || !hostClock.stalled.Load()
	})
	must(g.t, err)
	g.t.Cleanup(func() { must(g.t, m.Close()) })
	g.members[name] = m
	return m
}

// stand makes a node a candidate whose work runs until it is told to stop, then calls each of stop.
func (g *group) stand(m *member, stop ...func(*term)) {
	g.standIn(m, caucus.DefaultElection, 1, stop...)
}

func (g *group) standIn(m *member, election string, shards int, stop ...func(*term)) {
	ctx, cancel := context.WithCancel(g.t.Context())
	m.resign = cancel
	var leading sync.WaitGroup
	g.t.Cleanup(leading.Wait)
	leading.Go(func() {
		_ = m.Shards(election, shards).Lead(ctx, func(ctx context.Context, own *caucus.Term) error {
			term := g.begin(ctx, m.Name(), own)
			defer close(term.returned)
			<-ctx.Done()
			for _, step := range stop {
				step(term)
			}
			return nil
		})
	})
}

func (g *group) candidates(names ...string) {
	g.t.Helper()
	var started []*member
	for _, name := range names {
		started = append(started, g.start(name))
	}
	g.standAll(started...)
}

// standAll makes candidates of nodes that have all started, so that a slow start decides nothing.
func (g *group) standAll(members ...*member) {
	for _, m := range members {
		g.stand(m)
	}
}

func (g *group) begin(ctx context.Context, name string, own *caucus.Term) *term {
	g.mu.Lock()
	defer g.mu.Unlock()
	next := &term{Term: own, name: name, ctx: ctx, began: time.Now(), returned: make(chan struct{})}
	if next.id = (shardID{election: caucus.DefaultElection}); own != nil {
		next.id = shardID{own.Election(), own.Shard()}
		if own.Token() <= g.tokens[next.id] || own.Token() >= 1<<53 {
			g.t.Errorf("%s has the token %d, after %d", name, own.Token(), g.tokens[next.id])
		}
		g.tokens[next.id] = own.Token()
	}
	for _, earlier := range g.history {
		switch acts := earlier.Term != nil && earlier.Valid() || !earlier.stuck && !earlier.over(); {
		case earlier.id != next.id || !acts:
		case earlier.Term == nil && own == nil:
			g.clientGoOverlaps++
		default:
			g.t.Errorf("a term of %s began during one of %s", name, earlier.name)
		}
	}
	g.history = append(g.history, next)
	g.terms <- next
	return next
}

func (t *term) over() bool {
	select {
	case <-t.returned:
		return true
	default:
		return false
	}
}

// next waits for the next term.
func (g *group) next() *term {
	g.t.Helper()
	return receive(g.t, "a term", g.terms)
}

func (g *group) nextOf(name string) *term {
	g.t.Helper()
	term := g.next()
	if term.name != name {
		g.t.Fatalf("%s leads, want %s", term.name, name)
	}
	return term
}

// stays checks that a term goes on for a while.
func (g *group) stays(term *term, span time.Duration) {
	g.t.Helper()
	if await(g.parts.Clock, span, term.ctx.Done()) {
		g.t.Fatalf("the term of %s ended: %v", term.name, context.Cause(term.ctx))
	}
}

// agree waits until every node names the term, and returns the cause that its holder gives.
func (g *group) agree(term *term) caucus.Cause {
	g.t.Helper()
	for name, m := range g.members {
		eventually(g.t, name+" names "+term.name, func() bool {
			leader := m.Leader()
			return leader.Leader == term.name && leader.Token == term.Token()
		})
	}
	return g.members[term.name].Leader().Cause
}

// cut parts a node from its server and its peers, until heal is called.
func (g *group) cut(name string) (heal func()) {
	link := g.members[name].link
	eachLink := func(set func(from, to string)) {
		for other := range g.peers {
			set(name, other)
			set(other, name)
		}
	}
	if eachLink(g.network.Cut); link != nil {
		link.Cut()
	}
	return func() {
		if eachLink(g.network.Heal); link != nil {
			link.Heal()
		}
	}
}

func (g *group) close(name string) {
	g.t.Helper()
	must(g.t, g.members[name].Close())
	delete(g.members, name)
}

func withLease(lease time.Duration) func(*caucus.Config) {
	return func(c *caucus.Config) { c.Lease = lease }
}

func withPriority(priority int) func(*caucus.Config) {
	return func(c *caucus.Config) { c.Priority = priority }
}

// client reaches the cluster as an operator does: through a member, or straight through the engine.
func (g *group) client(election string) caucus.Client {
	client := caucus.Client{Cluster: g.cluster}
	if g.engine == nil {
		client = g.members["a"].Client()
	} else {
		client.Engine = g.engine(g.t, g.server)
	}
	client.Election = election
	return client
}

// transfer tries again while the node is out of reach, as it seems to be just after a stall of the host.
func (g *group) transfer(client caucus.Client, name string) {
	g.t.Helper()
	var err error
	eventually(g.t, name+" is in reach", func() bool {
		err = client.Transfer(g.patient(), name)
		return err == nil || !strings.Contains(err.Error(), "out of reach")
	})
	must(g.t, err)
}

// patient returns a context for a command that must succeed.
func (g *group) patient() context.Context {
	ctx, cancel := context.WithTimeout(inject.With(g.t.Context(), g.parts), 2*patience)
	g.t.Cleanup(cancel)
	return ctx
}

// owners returns the running terms of an election, by shard.
func (g *group) owners(election string) map[int]*term {
	g.mu.Lock()
	defer g.mu.Unlock()
	owners := map[int]*term{}
	for _, term := range g.history {
		if term.id.election == election && term.ctx.Err() == nil {
			owners[term.id.shard] = term
		}
	}
	return owners
}

// spread waits until each node holds as many shards as given, and returns the terms.
func (g *group) spread(election string, want map[string]int) (owners map[int]*term) {
	g.t.Helper()
	eventually(g.t, fmt.Sprint("the shards are spread as ", want), func() bool {
		held := map[string]int{}
		owners = g.owners(election)
		for _, term := range owners {
			held[term.name]++
		}
		return maps.Equal(held, want)
	})
	return owners
}
