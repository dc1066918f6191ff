package conformance

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	leases "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/testkit/testserver"
	"github.com/caucus/caucus/kube"
)

const namespace = "default"

type apiServer struct {
	*testserver.Kube
	leases leases.LeaseInterface
}

func startAPIServer(t testing.TB) apiServer {
	s := apiServer{Kube: testserver.StartKube(t)}
	config := s.config(s.Address, testserver.Admin)
	config.QPS = -1
	s.leases = leases.NewForConfigOrDie(config).Leases(namespace)
	return s
}

func (s apiServer) config(address, user string) *rest.Config {
	return &rest.Config{Host: "https://" + address, BearerToken: user, TLSClientConfig: rest.TLSClientConfig{CAFile: s.Certificate.CertFile}}
}

func (s apiServer) backend() backend {
	return backend{lease: suiteLease, server: s.Address, engine: func(_ testing.TB, address string) caucus.Engine {
		return kube.New(s.config(address, testserver.Admin), namespace)
	}}
}

func (s apiServer) patch(t testing.TB, name, patch string) {
	t.Helper()
	_, err := s.leases.Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	must(t, err)
}

func (s apiServer) get(t testing.TB, name string) *coordinationv1.Lease {
	t.Helper()
	lease, err := s.leases.Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	return lease
}

func (s apiServer) forward() *httputil.ReverseProxy {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: s.Address})
	forward.Transport, forward.FlushInterval = &http.Transport{TLSClientConfig: s.Certificate.TLS}, -1
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return forward
}

// through makes a node's writes go to a handler instead of the server, while divert is set.
func (s apiServer) through(t *testing.T, divert *atomic.Bool, writes http.HandlerFunc) func(*caucus.Config) {
	forward := s.forward()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && divert.Load() {
			writes(w, r)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	return func(c *caucus.Config) {
		c.Engine = kube.New(&rest.Config{Host: proxy.URL, BearerToken: testserver.Admin}, namespace)
	}
}

func kubeTests(t *testing.T, servers chan<- backend) tests {
	s := startAPIServer(t)
	servers <- s.backend()
	tests := onServer(s.backend())
	for name, test := range map[string]func(*testing.T, apiServer){
		"RefusedWritesEndTheTerm":           refusedWritesEndTheTerm,
		"UnansweredRenewalEndsTheTerm":      unansweredRenewalEndsTheTerm,
		"OnlyALongOutageEndsTheTerm":        onlyALongOutageEndsTheTerm,
		"RivalWaitsTheHoldersLength":        rivalWaitsTheHoldersLength,
		"LabelsDisturbNothing":              labelsDisturbNothing,
		"ClearedHolderIsWaitedOut":          clearedHolderIsWaitedOut,
		"LateRenewalRevivesNoLease":         lateRenewalRevivesNoLease,
		"BareManifestIsWaitedOut":           bareManifestIsWaitedOut,
		"DefaultTermRidesOutAPause":         defaultTermRidesOutAPause,
		"FirstRoleCoversTheDefaultElection": firstRoleCoversTheDefaultElection,
		"ReleasedBinary":                    releasedOnKubernetes,
		"MixedFleet":                        mixedFleet,
		"Commands":                          kubeCommands,
		"TooManyShardsAreRefused":           tooManyShardsAreRefused,
		"Cron":                              kubeCron,
	} {
		tests[name] = func(t *testing.T) { test(t, s) }
	}
	return tests
}

func refusedWritesEndTheTerm(t *testing.T, s apiServer) {
	var refusing atomic.Bool
	var told atomic.Int32
	g := newGroup(t, s.backend())
	refuse := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }
	g.stand(g.start("a", s.through(t, &refusing, refuse)), func(*term) { told.Add(1) })
	g.nextOf("a")
	g.candidates("b")
	refusing.Store(true)
	second := g.nextOf("b")
	g.agree(second)
	refusing.Store(false)
	g.stays(second, g.lease)
	if status := g.members["a"].Status(); told.Load() != 1 || status.Leader != "b" {
		t.Errorf("a was told %d times, and has the status %+v", told.Load(), status)
	}
}

func unansweredRenewalEndsTheTerm(t *testing.T, s apiServer) {
	var swallowing atomic.Bool
	var pending atomic.Int32
	g := newGroup(t, s.backend())
	swallow := func(_ http.ResponseWriter, r *http.Request) {
		pending.Add(1)
		defer pending.Add(-1)
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}
	var pendingAtEnd atomic.Int32
	g.stand(g.start("a", s.through(t, &swallowing, swallow)), func(*term) { pendingAtEnd.Store(pending.Load()) })
	g.nextOf("a")
	g.candidates("b")
	swallowing.Store(true)
	g.nextOf("b")
	if pendingAtEnd.Load() == 0 {
		t.Error("the term ended only after its renewals had")
	}
}

func onlyALongOutageEndsTheTerm(t *testing.T, s apiServer) {
	g := newGroup(t, s.backend())
	shared := testserver.NewProxy(t, s.Address)
	g.server = shared.Address
	g.candidates("a", "b")
	first := g.next()
	g.stays(first, g.lease/5) // so that the outage catches a renewal
	shared.Cut()
	g.stays(first, g.lease/4)
	shared.Heal()
	g.stays(first, g.lease)

	shared.Cut()
	g.sleep(2 * g.lease)
	if !first.over() || len(g.terms) > 0 {
		t.Errorf("in a long outage, the term is over: %v; and %d more began", first.over(), len(g.terms))
	}
	shared.Heal()
	g.agree(g.next())
}

func rivalWaitsTheHoldersLength(t *testing.T, s apiServer) {
	const long = 15 * time.Second
	g := newGroup(t, s.backend())
	g.stand(g.start("a", withLease(long)))
	first := g.nextOf("a")
	g.candidates("b")
	g.cut("a")
	if waited := g.nextOf("b").began.Sub(first.began); waited < long*9/10 {
		t.Errorf("b took over after %v", waited)
	}
}

// Edits come many times as often as renewals. They end no term, and hold up no failover. They pause only
// from a write's refusal until one has landed, since a busy host could take any time to repeat it.
func labelsDisturbNothing(t *testing.T, s apiServer) {
	var refused atomic.Bool
	forward := s.forward()
	forward.ModifyResponse = func(answer *http.Response) error {
		if answer.Request.Method == http.MethodPut {
			refused.Store(answer.StatusCode == http.StatusConflict)
		}
		return nil
	}
	proxy := httptest.NewServer(forward)
	t.Cleanup(proxy.Close)
	g := newGroup(t, backend{lease: 2 * suiteLease, server: proxy.Listener.Addr().String(), engine: func(_ testing.TB, address string) caucus.Engine {
		return kube.New(&rest.Config{Host: "http://" + address, BearerToken: testserver.Admin}, namespace)
	}})
	g.candidates("a", "b")
	first, edits := g.next(), 0
	editUntil := func(what string, holds func() bool) {
		eventually(t, what, func() bool {
			if !refused.Load() {
				edits++
				s.patch(t, g.cluster, fmt.Sprintf(`{"metadata": {"labels": {"edit": "%d"}}}`, edits))
			}
			return holds()
		})
	}
	editUntil("a lease has passed", func() bool { return g.parts.Clock().Sub(first.began) > g.lease })
	g.stays(first, 0)
	t.Logf("%d edits in %v", edits, g.lease)
	g.cut(first.name)
	editUntil("there is a successor", func() bool { return len(g.terms) > 0 })
	second := g.next()
	recovered, err := second.RecoveredAt(g.patient())
	must(t, err)
	if recovered.After(first.date) {
		t.Errorf("the record was taken for lost %v into the first term", recovered.Sub(first.date))
	}
	if labels := s.get(t, g.cluster).Labels; labels["edit"] != fmt.Sprint(edits) {
		t.Errorf("after %d edits the labels are %v", edits, labels)
	}
}

func clearedHolderIsWaitedOut(t *testing.T, s apiServer) {
	g := newGroup(t, s.backend())
	g.candidates("a")
	g.nextOf("a")
	g.candidates("b")
	g.cut("a")
	s.patch(t, g.cluster, `{"spec": {"holderIdentity": "", "leaseDurationSeconds": 1}}`)
	g.nextOf("b")
}

// The API server creates a missing Lease on an update, whatever version that names.
func lateRenewalRevivesNoLease(t *testing.T, s apiServer) {
	g := newGroup(t, s.backend())
	var late atomic.Bool
	answers := make(chan int, 100)
	g.stand(g.start("a", s.through(t, &late, func(w http.ResponseWriter, r *http.Request) {
		if late.CompareAndSwap(true, false) {
			if err := s.leases.Delete(t.Context(), g.cluster, metav1.DeleteOptions{}); err != nil {
				t.Error(err)
			}
			answer := httptest.NewRecorder()
			s.forward().ServeHTTP(answer, r.WithContext(t.Context()))
			answers <- answer.Code
		}
		w.WriteHeader(http.StatusBadGateway)
	})))
	g.nextOf("a")
	late.Store(true)
	if code := receive(t, "a renewal", answers); code != http.StatusConflict {
		t.Errorf("a renewal of a deleted Lease got the status %d", code)
	}
}

// The holder is cut off, so only the successor's patience keeps the two apart.
func bareManifestIsWaitedOut(t *testing.T, s apiServer) {
	g := newGroup(t, s.backend())
	g.candidates("a")
	for name, replace := range map[string]func(*coordinationv1.Lease) error{
		"replaced": func(bare *coordinationv1.Lease) error {
			return retry.RetryOnConflict(retry.DefaultRetry, func() error {
				bare.ResourceVersion = s.get(t, g.cluster).ResourceVersion
				_, err := s.leases.Update(t.Context(), bare, metav1.UpdateOptions{})
				return err
			})
		},
		"remade": func(bare *coordinationv1.Lease) error {
			must(t, s.leases.Delete(t.Context(), g.cluster, metav1.DeleteOptions{}))
			_, err := s.leases.Create(t.Context(), bare, metav1.CreateOptions{})
			return err
		},
	} {
		g.cut(g.next().name)
		must(t, replace(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: g.cluster}}))
		g.candidates(name)
	}
	g.next()
}

// The link holds every byte back and then delivers it, as a paused server does.
func defaultTermRidesOutAPause(t *testing.T, s apiServer) {
	g := newGroup(t, s.backend())
	shared := testserver.NewProxy(t, s.Address)
	g.server, g.lease = shared.Address, 0
	g.candidates("a", "b")
	first := g.next()
	shared.Cut()
	g.stays(first, 6*time.Second)
	shared.Heal()
	g.stays(first, 8*time.Second)
}

func firstRoleCoversTheDefaultElection(t *testing.T, s apiServer) {
	const user = "user9"
	b := s.backend()
	b.engine = func(_ testing.TB, address string) caucus.Engine { return kube.New(s.config(address, user), namespace) }
	g := newGroup(t, b)
	s.Grant(t, user, fmt.Sprintf(`
		{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, watch, update], resourceNames: [%s]},
		{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}`, g.cluster))
	g.standAll(g.start("a", withPriority(1)), g.start("b"))
	first := g.nextOf("a")
	err := g.members["a"].Election("billing").Lead(g.patient(), func(context.Context, *caucus.Term) error { return nil })
	wantError(t, err, "forbidden", "resources: [leases]")
	_, err = g.client("billing").Status(g.patient())
	wantError(t, err, "forbidden", "resources: [leases]")
	_, err = g.client("billing").History(g.patient())
	wantError(t, err, "forbidden", "resources: [leases]")
	g.stays(first, time.Second)
	g.order(g.client("").Drain, "a")
	g.nextOf("b")
}
