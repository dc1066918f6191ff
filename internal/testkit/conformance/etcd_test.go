package conformance

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/etcd"
	"github.com/caucus/caucus/internal/testkit/testserver"
)

func etcdBackend(server *testserver.Etcd) backend {
	return backend{
		lease: suiteLease, server: server.Members[0].Address,
		engine: func(t testing.TB, address string) caucus.Engine { return etcd.New(server.Client(t, address)) },
	}
}

func etcdTests(t *testing.T, servers chan<- backend) tests {
	all := tests{}
	for i, binary := range testserver.EtcdBinaries(t) {
		for name, test := range testsOfEtcdRelease(t, binary, servers) {
			all[fmt.Sprint(i, "-", filepath.Base(binary), "/", name)] = test
		}
	}
	all["IdleCostIsLow"] = func(t *testing.T) {
		server := testserver.StartEtcd(t, testserver.EtcdOptions{Volatile: true})
		idleCostIsLow(t, etcdBackend(server), func() float64 { return server.Metric(t, "grpc_server_msg_received_total") })
	}
	return all
}

func testsOfEtcdRelease(t *testing.T, binary string, servers chan<- backend) tests {
	server := testserver.StartEtcd(t, testserver.EtcdOptions{Binary: binary, Volatile: true})
	servers <- etcdBackend(server)
	client := server.Client(t)
	tests := onServer(etcdBackend(server))
	tests["ReleasedBinary"] = func(t *testing.T) { releasedOnEtcd(t, server) }
	tests["IdleElectionsWriteNothing"] = func(t *testing.T) { idleElectionsWriteNothing(t, binary) }
	tests["TokensRiseAcrossARestore"] = func(t *testing.T) { tokensRiseAcrossARestore(t, binary) }
	tests["FollowerOutlivesItsLogin"] = func(t *testing.T) { followerOutlivesItsLogin(t, binary) }
	tests["ForeignKeyIsLeftAlone"] = func(t *testing.T) { foreignKeyIsLeftAlone(t, client) }
	tests["RestartResumesNoTerm"] = func(t *testing.T) { restartResumesNoTerm(t, binary) }
	for name, test := range map[string]func(*testing.T, *testserver.Etcd){
		"MovesOfEtcdsLeaderDelayNoFailover": movesDelayNoFailover,
		"StallOfEtcdsLeaderEndsTheTerm":     stallEndsTheTerm,
		"SilentFollowerChangesNothing":      silentFollowerChangesNothing,
	} {
		tests[name] = func(t *testing.T) {
			test(t, testserver.StartEtcd(t, testserver.EtcdOptions{Binary: binary, Members: 3, Volatile: true}))
		}
	}
	tests["Commands"] = func(t *testing.T) { etcdCommands(t, binary) }
	return tests
}

func restartResumesNoTerm(t *testing.T, binary string) {
	server := testserver.StartEtcd(t, testserver.EtcdOptions{Binary: binary})
	g := newGroup(t, etcdBackend(server))
	g.candidates("a")
	first := g.nextOf("a")
	server.Members[0].Stop()
	g.sleep(2 * g.lease)
	if status := g.members["a"].Status(); !first.over() || !strings.Contains(status.Why, "etcd at") {
		t.Errorf("without etcd, the term is over: %v; and the status says %q", first.over(), status.Why)
	}
	server.Members[0].Start()
	server.Await()
	g.candidates("b")
	second := g.next()
	g.agree(second)
	g.stays(second, g.lease)
	if first.Valid() {
		t.Error("the first term was resumed")
	}
}

func idleElectionsWriteNothing(t *testing.T, binary string) {
	server := testserver.StartEtcd(t, testserver.EtcdOptions{Binary: binary, Volatile: true})
	client, g := server.Client(t), newGroup(t, etcdBackend(server))
	for _, name := range []string{"a", "b", "c"} {
		m := g.start(name)
		g.stand(m)
		g.standIn(m, "orders", 6)
	}
	g.spread("orders", map[string]int{"a": 2, "b": 2, "c": 2})
	revision := func() int64 {
		response, err := client.Get(g.patient(), "any")
		must(t, err)
		return response.Header.Revision
	}
	// A host that stalls for seconds earns a challenge, so one quiet stretch is asked for, not the first.
	last, since := revision(), hostClock.now()
	eventually(t, "nothing is written for longer than a lease", func() bool {
		time.Sleep(200 * time.Millisecond)
		if now := revision(); now != last {
			last, since = now, hostClock.now()
		}
		return hostClock.now().Sub(since) > g.lease*3/2
	})
	if len(g.owners("orders")) != 6 || len(g.owners(caucus.DefaultElection)) != 1 {
		t.Error("the terms did not last")
	}
}

// The group checks each token. The copy is of the keys, so its revisions start again from the bottom.
func tokensRiseAcrossARestore(t *testing.T, binary string) {
	start := func() *testserver.Etcd {
		return testserver.StartEtcd(t, testserver.EtcdOptions{Binary: binary, Volatile: true})
	}
	original, restored, empty := start(), start(), start()
	g := newGroup(t, etcdBackend(original))
	lead := func(server *testserver.Etcd, terms int) {
		g.server = server.Members[0].Address
		for range terms {
			g.candidates("a")
			g.nextOf("a")
			g.close("a")
		}
	}
	lead(original, 1)
	backup, err := original.Client(t).Get(t.Context(), "/caucus/", clientv3.WithPrefix())
	must(t, err)
	for _, pair := range backup.Kvs {
		_, err := restored.Client(t).Put(t.Context(), string(pair.Key), string(pair.Value))
		must(t, err)
	}
	lead(original, 5)
	lead(restored, 2)
	lead(empty, 1)
}

// Whatever the follower does meanwhile, every login that it had when it started has expired.
func followerOutlivesItsLogin(t *testing.T, binary string) {
	server := testserver.StartEtcd(t, testserver.EtcdOptions{
		Binary: binary, Volatile: true, RootPassword: "sesame",
		Extra: func(int) (args, env []string) { return []string{"--auth-token-ttl=2", "--bcrypt-cost=4"}, nil },
	})
	g := newGroup(t, etcdBackend(server))
	g.candidates("a")
	first := g.nextOf("a")
	g.candidates("b")
	heal := g.cut("b")
	g.stays(first, g.lease)
	heal()
	g.close("a")
	g.nextOf("b")
}

func movesDelayNoFailover(t *testing.T, server *testserver.Etcd) {
	g := newGroup(t, etcdBackend(server))
	g.candidates("a", "b")
	g.cut(g.next().name)
	// The moves never stop, so a lease that each of them extended would never end.
	moves := 0
	for deadline := hostClock.now().Add(patience); len(g.terms) == 0; time.Sleep(g.lease / 6) {
		if hostClock.now() > deadline {
			t.Fatalf("no successor after %d moves", moves)
		}
		server.MoveLeader((server.Leader() + 1) % 3)
		moves++
	}
	t.Logf("etcd's leader moved %d times", moves)
}

func stallEndsTheTerm(t *testing.T, server *testserver.Etcd) {
	leader := server.Leader()
	g := newGroup(t, etcdBackend(server))
	g.server = server.Members[leader].Address
	g.candidates("a")
	first := g.nextOf("a")
	g.server = server.Members[(leader+1)%3].Address
	g.candidates("b")
	server.Members[leader].Pause()
	second := g.nextOf("b")
	server.Members[leader].Resume()
	g.agree(second)
	g.stays(second, g.lease)
	if first.Valid() {
		t.Error("the first term was resumed")
	}
}

// The client sends every third request to the silent member.
func silentFollowerChangesNothing(t *testing.T, server *testserver.Etcd) {
	b := etcdBackend(server)
	b.engine = func(t testing.TB, _ string) caucus.Engine { return etcd.New(server.Client(t)) }
	g := newGroup(t, b)
	g.candidates("a", "b")
	first := g.next()
	follower := server.Members[(server.Leader()+1)%3]
	follower.Pause()
	defer follower.Resume()
	g.stays(first, 2*g.lease)
	g.close(first.name)
	g.next()
}

func foreignKeyIsLeftAlone(t *testing.T, client *clientv3.Client) {
	_, err := client.Put(t.Context(), "/caucus/foreign", "{}")
	must(t, err)
	_, err = caucus.Start(t.Context(), caucus.Config{Name: "a", Cluster: "foreign", Engine: etcd.New(client)})
	wantError(t, err, "/caucus/foreign", "something other than this cluster's lease")
}
