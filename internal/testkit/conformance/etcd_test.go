package conformance

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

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

func testEtcdVersions(t *testing.T) {
	versions := map[string]func(*testing.T){}
	for i, binary := range testserver.EtcdBinaries(t) {
		versions[fmt.Sprint(i, "-", filepath.Base(binary))] = func(t *testing.T) { testEtcd(t, binary) }
	}
	together(t, versions)
}

func testEtcd(t *testing.T, binary string) {
	server := testserver.StartEtcd(t, testserver.EtcdOptions{Binary: binary, Volatile: true})
	client := server.Client(t)
	tests := onServer(etcdBackend(server), func(t testing.TB, cluster string) {
		_, err := client.Delete(t.Context(), "/caucus/"+cluster)
		must(t, err)
	})
	tests["PausedClaimantTakesNoTerm"] = func(t *testing.T) { pausedClaimantTakesNoTerm(t, server) }
	tests["ForeignKeyIsLeftAlone"] = func(t *testing.T) { foreignKeyIsLeftAlone(t, client) }
	tests["RestartResumesNoTerm"] = func(t *testing.T) { restartResumesNoTerm(t, binary) }
	tests["FaultsOfEtcdsLeader"] = func(t *testing.T) {
		server := testserver.StartEtcd(t, testserver.EtcdOptions{Binary: binary, Members: 3, Volatile: true})
		t.Run("MovesDelayNoFailover", func(t *testing.T) { movesDelayNoFailover(t, server) })
		t.Run("StallEndsTheTerm", func(t *testing.T) { stallEndsTheTerm(t, server) })
		t.Run("SilentFollowerChangesNothing", func(t *testing.T) { silentFollowerChangesNothing(t, server) })
	}
	tests["Commands"] = func(t *testing.T) { etcdCommands(t, binary) }
	together(t, tests)
}

func restartResumesNoTerm(t *testing.T, binary string) {
	server := testserver.StartEtcd(t, testserver.EtcdOptions{Binary: binary})
	g := newGroup(t, etcdBackend(server))
	g.candidates("a")
	first := g.nextOf("a")
	server.Members[0].Stop()
	time.Sleep(2 * g.lease)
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

// etcdCandidate is a process that prints each of its tokens. Before its first claim it prints
// "claiming", and waits for a line.
func etcdCandidate() {
	gate := sync.OnceFunc(func() {
		fmt.Println("claiming")
		_, _ = fmt.Scanln()
	})
	intercept := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if txn, ok := request.(*etcdserverpb.TxnRequest); ok && len(txn.Success[0].GetRequestPut().Value) > 0 {
			gate()
		}
		return invoke(ctx, method, request, reply, conn, options...)
	}
	client, err := clientv3.New(clientv3.Config{
		Endpoints: os.Args[1:2], Logger: zap.NewNop(), DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(intercept)},
	})
	if err != nil {
		panic(err)
	}
	node, err := caucus.Start(client.Ctx(), caucus.Config{Name: "b", Cluster: os.Args[2], Engine: etcd.New(client), Lease: 3 * time.Second})
	if err != nil {
		panic(err)
	}
	fmt.Println("standing")
	panic(node.Lead(client.Ctx(), func(ctx context.Context, term *caucus.Term) error {
		fmt.Println(term.Token())
		<-ctx.Done()
		return nil
	}))
}

func pausedClaimantTakesNoTerm(t *testing.T, server *testserver.Etcd) {
	g := newGroup(t, etcdBackend(server))
	g.candidates("a")
	g.nextOf("a")
	a, link := g.members["a"], testserver.NewProxy(t, g.server)
	b := exec.CommandContext(t.Context(), "etcd-candidate", link.Address, g.cluster)
	input, err := b.StdinPipe()
	must(t, err)
	output, err := b.StdoutPipe()
	must(t, err)
	b.Stderr = t.Output()
	must(t, b.Start())
	t.Cleanup(func() { _ = b.Wait() })
	lines := make(chan string, 100)
	go func() {
		for scanner := bufio.NewScanner(output); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()

	// B's claim lands, and B is paused with the answer on its way.
	receive(t, "b to stand", lines)
	a.resign()
	receive(t, "b to claim", lines)
	link.HoldAnswers()
	fmt.Fprintln(input)
	eventually(t, "the claim has landed", func() bool { return a.Leader().Leader == "b" })
	testserver.Pause(t, b.Process)
	link.Heal()
	g.stand(a)
	term := g.nextOf("a")
	g.stays(term, 2*g.lease)
	testserver.Resume(t, b.Process)
	g.stays(term, g.lease)
	if len(lines) > 0 {
		t.Fatalf("b took the term %s", <-lines)
	}

	a.resign()
	if token, err := strconv.ParseUint(receive(t, "b to lead", lines), 10, 64); err != nil || token <= term.Token() {
		t.Errorf("b leads with the token %d (%v), after %d", token, err, term.Token())
	}
}

func movesDelayNoFailover(t *testing.T, server *testserver.Etcd) {
	g := newGroup(t, etcdBackend(server))
	g.lease = suiteLease / 2 // no term has to last
	g.candidates("a", "b")
	g.cut(g.next().name)
	// The moves never stop, so a lease that each of them extended would never end.
	moves := 0
	for deadline := time.Now().Add(5 * g.lease); len(g.terms) == 0; time.Sleep(g.lease / 6) {
		if time.Now().After(deadline) {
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
