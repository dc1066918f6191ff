package conformance

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/testkit/testserver"
)

const (
	suiteLease    = 6 * time.Second
	realTimeLease = 10 * time.Second
	// offerPeriod is how long a node on a server may take to pass on a round trip that it has measured.
	offerPeriod = 5 * time.Second
)

// tests are run side by side.
type tests = map[string]func(*testing.T)

var serverVariables = map[string]string{"etcd": "CAUCUS_TEST_ETCD", "kube": "CAUCUS_TEST_KUBE_APISERVER", "postgres": "CAUCUS_TEST_POSTGRES"}

// TestOnServers waits out real leases for over a minute, so a server that is merely on PATH is not used.
// It runs no test until every shared server has started, since that keeps the host busy.
func TestOnServers(t *testing.T) {
	var running, starting sync.WaitGroup
	started, servers := make(chan struct{}), make(chan backend, 16)
	for name, start := range map[string]func(*testing.T, chan<- backend) tests{
		"etcd": etcdTests, "kube": kubeTests, "postgres": postgresTests,
	} {
		starting.Add(1)
		ready := sync.OnceFunc(starting.Done)
		running.Go(func() {
			defer ready() // it may have been skipped
			t.Run(name, func(t *testing.T) {
				testserver.OnlyIfAsked(t, serverVariables[name])
				all := start(t, servers)
				ready()
				<-started
				together(t, all)
			})
		})
	}
	starting.Wait()
	close(servers)
	var probes []engine.Engine
	for b := range servers {
		probes = append(probes, b.engine(t, b.server))
	}
	hostClock.keepPace(t, probes)
	close(started)
	running.Wait()
}

// suite is what every engine must do. Those on a server do it with no peers, unless a test names some.
var suite = map[string]func(*testing.T, *group){
	"OneLeaderStays":                  oneLeaderStays,
	"SuccessorWaitsForSlowWork":       successorWaitsForSlowWork,
	"StuckWorkIsNotReleased":          stuckWorkIsNotReleased,
	"CutOffLeaderIsReplaced":          cutOffLeaderIsReplaced,
	"TokensRiseAcrossRestarts":        tokensRiseAcrossRestarts,
	"UnhealthyLeaderMakesWay":         unhealthyLeaderMakesWay,
	"NearestLeads":                    nearestLeads,
	"ShardsSpreadAndFailOver":         shardsSpreadAndFailOver,
	"CheckpointsAreHandedOn":          checkpointsAreHandedOn,
	"CountsOfShardsMustAgree":         countsOfShardsMustAgree,
	"OperatorMovesTheDefaultElection": func(t *testing.T, g *group) { operatorMovesTheLead(t, g, caucus.DefaultElection) },
	"OperatorMovesANamedElection":     func(t *testing.T, g *group) { operatorMovesTheLead(t, g, "billing") },
	"BetterPlaceTakesTheLead":         betterPlaceTakesTheLead,
	"WitnessesClientsCount":           witnessesClientsCount,
	"TransferPins":                    transferPins,
	"BestPlacedLeads":                 bestPlacedLeads,
	"PriorityTakesTheLeadBack":        priorityTakesTheLeadBack,
}

func oneLeaderStays(t *testing.T, g *group) {
	g.candidates("a", "b", "c")
	first := g.next()
	if cause := g.agree(first); cause != caucus.CauseElected {
		t.Errorf("the first term's cause is %q", cause)
	}
	g.stays(first, 3*g.lease)
	for name, m := range g.members {
		watched, status := <-m.Watch(t.Context()), m.Status()
		if watched.Token != first.Token() || status.Leader != first.name || status.Token != first.Token() || !status.Ready {
			t.Errorf("%s watches %+v and has the status %+v", name, watched, status)
		}
		if leads := m.Term() != nil; leads != (name == first.name) {
			t.Errorf("%s has a term: %v", name, leads)
		}
	}
}

func successorWaitsForSlowWork(t *testing.T, g *group) {
	var lapsed atomic.Bool
	for _, name := range []string{"a", "b", "c"} {
		g.stand(g.start(name), func(term *term) {
			if t.Context().Err() == nil {
				g.sleep(g.lease * 3 / 2)
				lapsed.Store(!term.Valid())
			}
		})
	}
	g.members[g.next().name].resign()
	if cause := g.agree(g.next()); cause != caucus.CauseResigned {
		t.Errorf("the cause is %q", cause)
	}
	if lapsed.Load() {
		t.Error("the lease was not renewed while the work stopped")
	}
}

func stuckWorkIsNotReleased(t *testing.T, g *group) {
	const grace = time.Second
	for _, name := range []string{"a", "b", "c"} {
		g.stand(g.start(name, func(c *caucus.Config) { c.Grace = grace }), func(*term) { <-t.Context().Done() })
	}
	first := g.next()
	g.mu.Lock()
	first.stuck = true
	g.mu.Unlock()
	resigned := g.parts.Clock()
	g.members[first.name].resign()
	if second := g.next(); second.name == first.name || second.began.Sub(resigned) < grace {
		t.Errorf("%s took over from %s after %v", second.name, first.name, second.began.Sub(resigned))
	}
}

func cutOffLeaderIsReplaced(t *testing.T, g *group) {
	g.candidates("a", "b", "c")
	first := g.next()
	g.agree(first)
	heal := g.cut(first.name)
	second := g.next()
	if cause := context.Cause(first.ctx); !errors.Is(cause, caucus.ErrTermEnded) {
		t.Errorf("the first term ended with %v", cause)
	}
	if status := g.members[first.name].Status(); status.Leader != "" || status.Why == "" {
		t.Errorf("while cut off, the old leader has the status %+v", status)
	}
	heal()
	if cause := g.agree(second); cause != caucus.CauseFailover {
		t.Errorf("the cause is %q", cause)
	}
	g.stays(second, g.lease)
}

func tokensRiseAcrossRestarts(_ *testing.T, g *group) {
	for range 3 {
		g.candidates("a", "b", "c")
		leader := g.next().name
		for name := range g.members {
			if name != leader {
				g.members[name].resign()
			}
		}
		g.close(leader)
		for name := range g.members {
			g.close(name)
		}
		for len(g.terms) > 0 {
			g.next()
		}
	}
}

func unhealthyLeaderMakesWay(t *testing.T, g *group) {
	var sick atomic.Value
	for _, name := range []string{"a", "b", "c"} {
		g.stand(g.start(name, func(c *caucus.Config) {
			c.Health = func(context.Context) error {
				if sick.Load() == name {
					return errors.New("sick")
				}
				return nil
			}
		}))
	}
	first := g.next()
	sick.Store(first.name)
	if second := g.next(); second.name == first.name || g.agree(second) != caucus.CauseHealth {
		t.Errorf("%s took over from %s: %+v", second.name, first.name, g.members[second.name].Leader())
	}
}

func bestPlacedLeads(t *testing.T, g *group) {
	step := 5 * time.Millisecond
	if g.server != "" {
		step *= 2 // a busy host adds tens of milliseconds to each round trip
	}
	inLine(g, map[string]time.Duration{"a": 0, "d": 40 * step, "witness": 41 * step, "c": 60 * step, "b": 70 * step})
	witness := g.start("witness", func(c *caucus.Config) { c.Witness = true })
	nodes := []*member{witness, g.start("a"), g.start("b"), g.start("c"), g.start("d")}
	for _, m := range nodes {
		eventually(t, m.Name()+" has measured every link", func() bool { return g.hasMeasured(m) })
	}
	if g.engine != nil {
		g.sleep(offerPeriod)
	}
	g.standAll(nodes...)
	g.agree(g.nextOf("d"))
	eventually(t, "the succession is c, b, a", func() bool {
		return slices.Equal(g.members["d"].Status().Succession, []string{"c", "b", "a"})
	})
	g.cut("d")
	g.nextOf("c")
}

// The members alone would choose b, which is in the middle.
func witnessesClientsCount(_ *testing.T, g *group) {
	const ms = time.Millisecond
	inLine(g, map[string]time.Duration{"a": 0, "b": 60 * ms, "c": 200 * ms, "witness": 240 * ms, "d": 20 * ms})
	g.start("witness", func(c *caucus.Config) { c.Witness, c.Clients = true, 20 })
	g.candidates("a", "b", "c", "d")
	g.spread(caucus.DefaultElection, map[string]int{"c": 1})
}

func priorityTakesTheLeadBack(t *testing.T, g *group) {
	g.standAll(g.start("a"), g.start("b", withPriority(1)), g.start("c", withPriority(2)))
	g.stays(g.nextOf("c"), g.lease)
	g.close("c")
	g.nextOf("b")
	back := g.parts.Clock()
	g.stand(g.start("c", withPriority(2)))
	third := g.nextOf("c")
	if cause := g.agree(third); cause != caucus.CausePriority || third.began.Sub(back) < place.HoldTime {
		t.Errorf("the lead came back after %v, for %q", third.began.Sub(back), cause)
	}
}

func betterPlaceTakesTheLead(t *testing.T, g *group) {
	inLine(g, map[string]time.Duration{"a": 0, "b": 100 * time.Millisecond, "c": 200 * time.Millisecond})
	g.candidates("a")
	b, c := g.start("b"), g.start("c")
	g.nextOf("a")
	g.standAll(b, c)
	if cause := g.agree(g.nextOf("b")); cause != caucus.CauseLatency {
		t.Errorf("the cause is %q", cause)
	}
}

// Beside a real server, the orders come from outside and go through the peers, which needs real sockets.
func transferPins(t *testing.T, g *group) {
	g.withMesh("a", "b", "witness")
	conns := map[string]net.PacketConn{}
	for name := range g.peers {
		if g.server != "" {
			conn, err := net.ListenPacket("udp", "127.0.0.1:0")
			must(t, err)
			g.network, conns[name], g.peers[name] = nil, conn, conn.LocalAddr().String()
		}
	}
	for name, priority := range map[string]int{"a": 1, "b": 0, "witness": 0} {
		g.start(name, func(c *caucus.Config) { c.Conn, c.Priority, c.Witness = conns[name], priority, name == "witness" })
	}
	g.standAll(g.members["a"], g.members["witness"])
	g.nextOf("a")
	g.stand(g.members["b"])
	eventually(t, "b is next", func() bool { return slices.Equal(g.members["a"].Status().Succession, []string{"b"}) })
	ctx, client := g.patient(), g.members["b"].Client()
	if g.server != "" {
		client = caucus.Client{Peers: g.peers, Secrets: g.secrets, Cluster: g.cluster}
	}
	if g.engine != nil {
		wantError(t, client.RemoveMember(ctx, "b"), "an engine stores no members")
	}
	wantError(t, client.Transfer(ctx, "witness"), "witness")
	wantError(t, client.Transfer(ctx, "nobody"), `no node named "nobody"`)

	g.order(client.Transfer, "b")
	pinned := g.nextOf("b")
	g.stays(pinned, place.HoldTime+2*time.Second)
	if status, err := client.Status(ctx); err != nil || status.Pin != "b" || g.agree(pinned) != caucus.CauseTransfer {
		t.Errorf("the status is %+v, with the error %v", status, err)
	}
	must(t, client.Unpin(ctx))
	g.nextOf("a")
}
