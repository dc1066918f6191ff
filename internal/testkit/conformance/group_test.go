package conformance

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/inject"
	"github.com/caucus/caucus/internal/testkit/testserver"
	"github.com/caucus/caucus/internal/testkit/wan"
)

// backend is an engine, as a test needs it. With no engine, it is the built-in one.
type backend struct {
	lease  time.Duration
	server string // empty for an engine in memory
	// engine returns one that reaches the server at the given address.
	engine func(t testing.TB, address string) caucus.Engine
}

// group is the nodes of one cluster.
type group struct {
	backend
	t       testing.TB
	cluster string
	dir     string
	secrets []string
	peers   map[string]string // nil for no mesh
	network *wan.Network      // nil for real sockets
	// places has the round trip from each node to the start of a line. Those that it lacks are at the start.
	places  map[string]time.Duration
	members map[string]*member
	parts   inject.Parts

	*oracle
}

// link is a node's way to its server.
type link interface {
	Cut()
	HoldAnswers()
	Heal()
}

type member struct {
	*caucus.Node
	link link
	// resign ends the node's Lead, and does not wait for it.
	resign func()
}

func newGroup(t testing.TB, b backend) *group {
	g := &group{
		backend: b, t: t, cluster: "c" + strings.ToLower(rand.Text()[:8]), dir: t.TempDir(),
		members: map[string]*member{},
		parts:   inject.Parts{Clock: clock.Now}, oracle: newOracle(t.Errorf),
	}
	if test, ok := t.(*testing.T); ok && b.server != "" {
		failIfHung(test)
		g.parts.Clock, g.paced = hostClock.now, true
	}
	return g
}

// onFakeTime runs a test of a backend that needs no socket. The bubble fails it if a goroutine is left.
func onFakeTime(t *testing.T, b backend, test func(*testing.T, *group)) {
	synctest.Test(t, func(t *testing.T) {
		g := newGroup(t, b)
		g.parts.Clock, g.paced = clock.Runtime(), true
		test(t, g)
	})
}

// onRealTime is for a group that also has candidates whose clock a test cannot choose. A longer lease is
// all that protects its terms from a busy host.
func (g *group) onRealTime() *group {
	g.parts.Clock, g.paced, g.lease = clock.Now, false, realTimeLease
	return g
}

func (g *group) sleep(span time.Duration) { await(g.parts.Clock, span, nil) }

// withMesh joins the named nodes by an emulated network.
func (g *group) withMesh(names ...string) *group {
	g.network = wan.New(1)
	g.peers, g.secrets = g.network.Peers(names...), []string{caucus.NewSecret()}
	return g
}

// proxy is the link of a node on a real server.
func (m *member) proxy() *testserver.Proxy { return m.link.(*testserver.Proxy) }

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
	switch {
	case g.engine == nil:
		config.DataDir = filepath.Join(g.dir, name)
	case g.server == "":
		link := &memoryLink{server: g.engine(g.t, "")}
		m.link, config.Engine = link, link
	default:
		proxy := testserver.NewProxy(g.t, g.server)
		m.link, config.Engine = proxy, g.engine(g.t, proxy.Address)
	}
	for _, change := range changes {
		change(&config)
	}
	var err error
	eventually(g.t, name+" starts", func() bool {
		if g.network != nil {
			config.Conn = g.listen(name) // a start that fails closes it
		}
		// A node gives up on its server by real time, which a stall of the host uses up.
		m.Node, err = caucus.Start(inject.With(g.t.Context(), g.parts), config)
		return err == nil || !hostClock.stalled.Load() && !passingFailure.MatchString(err.Error())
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
			term := caucusTerm(ctx, m.Name(), own)
			defer close(term.returned)
			g.begin(term, g.parts.Clock())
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

// passingFailure matches what a busy host does to a start or an operator's command. Both give up on their
// server by real time. A candidate may have yet to join, seem out of reach, or be joining again after a missed call.
var passingFailure = regexp.MustCompile(`the server does not answer|out of reach|no node named "[a-d]"`)

// operate returns the result of an operator's command, which it repeats after a passing failure.
func (g *group) operate(command func(context.Context) error) (err error) {
	g.t.Helper()
	eventually(g.t, "a command gets through", func() bool {
		err = command(g.patient())
		return err == nil || g.server == "" || !passingFailure.MatchString(err.Error())
	})
	return err
}

// order gives an order about a node, which must be carried out.
func (g *group) order(verb func(context.Context, string) error, name string) {
	g.t.Helper()
	must(g.t, g.operate(func(ctx context.Context) error { return verb(ctx, name) }))
}

// patient returns a context for a command that must succeed.
func (g *group) patient() context.Context {
	ctx, cancel := context.WithTimeout(inject.With(g.t.Context(), g.parts), 2*patience)
	g.t.Cleanup(cancel)
	return ctx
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
