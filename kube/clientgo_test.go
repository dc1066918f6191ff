package kube_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/tools/record"

	"github.com/caucus/caucus/internal/testkit/storetest"
	"github.com/caucus/caucus/internal/testkit/testserver"
	"github.com/caucus/caucus/kube/clientgo"
)

// These keep real time, so they must ride out a busy machine.
const (
	leaseDuration = 12 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = time.Second
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out before ", what)
		}
	}
}

// journal is what has happened in a test, in order.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(words ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	line := fmt.Sprintln(words...)
	j.lines = append(j.lines, line[:len(line)-1])
}

// index returns the place of the first line that matches the pattern in full, or -1.
func (j *journal) index(pattern string) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.IndexFunc(j.lines, regexp.MustCompile("^(?:"+pattern+")$").MatchString)
}

// await waits for a line of each pattern, and checks that they came in that order.
func (j *journal) await(t *testing.T, patterns ...string) {
	t.Helper()
	defer func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		if t.Failed() {
			t.Logf("the journal: %q", j.lines)
		}
	}()
	for i, pattern := range patterns {
		eventually(t, pattern, func() bool { return j.index(pattern) >= 0 })
		if i > 0 && j.index(pattern) < j.index(patterns[i-1]) {
			t.Errorf("%q came before %q", pattern, patterns[i-1])
		}
	}
}

// background runs f until the returned function is called or the test ends.
func background(t *testing.T, f func(context.Context)) (stop func()) {
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { f(ctx) })
	t.Cleanup(running.Wait)
	return stop
}

func (s apiServer) clientset() *kubernetes.Clientset {
	return kubernetes.NewForConfigOrDie(s.config(s.Address, testserver.Admin))
}

func (s apiServer) awaitEvent(t *testing.T, lease, pattern string) {
	t.Helper()
	subject, err := s.leases().Get(t.Context(), lease, metav1.GetOptions{})
	must(t, err)
	selector := "reason=LeaderElection,type=Normal,involvedObject.kind=Lease,involvedObject.uid=" + string(subject.UID)
	eventually(t, "the Event "+pattern, func() bool {
		events, err := s.clientset().CoreV1().Events("default").List(t.Context(), metav1.ListOptions{FieldSelector: selector})
		must(t, err)
		return slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return regexp.MustCompile(pattern).MatchString(e.Message) })
	})
}

// callbacks is a config as a user of client-go writes it. Work is told to stop by its context.
func (s apiServer) callbacks(t *testing.T, j *journal, lease, identity string, work func(context.Context)) leaderelection.LeaderElectionConfig {
	client, events := s.clientset(), record.NewBroadcaster(record.WithContext(t.Context()))
	events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.CoreV1().Events("default")})
	return leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: "default", Name: lease}, Client: client.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: identity, EventRecorder: events.NewRecorder(scheme.Scheme, corev1.EventSource{})},
		},
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(ctx context.Context) {
				j.add(identity, "started", clientgo.Token(ctx) > 0)
				work(ctx)
				j.add(identity, "returned")
			},
			OnStoppedLeading: func() { j.add(identity, "stopped") },
			OnNewLeader:      func(leader string) { j.add(identity, "sees", leader) },
		},
	}
}

func (s apiServer) runCallbacks(t *testing.T, j *journal, address string, config leaderelection.LeaderElectionConfig) (stop func()) {
	return background(t, func(ctx context.Context) {
		err := clientgo.Run(ctx, s.config(address, testserver.Admin), config)
		j.add(config.Lock.Identity(), "ended", errors.Is(err, clientgo.ErrLost), err)
	})
}

func slowToStop(ctx context.Context) {
	<-ctx.Done()
	time.Sleep(500 * time.Millisecond)
}

func (s apiServer) testCallbacksInAMixedFleet(t *testing.T) {
	var j journal
	const lease, a, b = "callbacks", "a:1/x", "b:1/x"
	stopOld := background(t, func(ctx context.Context) {
		leaderelection.RunOrDie(ctx, s.callbacks(t, &j, lease, "old", func(context.Context) {}))
	})
	j.await(t, "old started false")
	stopA := s.runCallbacks(t, &j, s.Address, s.callbacks(t, &j, lease, a, slowToStop))
	j.await(t, a+" sees old")
	j.add("stopping old")
	stopOld()
	j.await(t, "stopping old", a+" started true")
	stopB := s.runCallbacks(t, &j, s.Address, s.callbacks(t, &j, lease, b, slowToStop))
	j.await(t, b+" sees "+a)
	stopA()
	j.await(t, a+" returned", b+" started true")
	j.await(t, a+" returned", a+" stopped", a+" ended false <nil>")
	background(t, func(ctx context.Context) {
		leaderelection.RunOrDie(ctx, s.callbacks(t, &j, lease, "back", func(context.Context) {}))
	})
	j.await(t, "back sees b.*")
	stopB()
	j.await(t, b+" returned", "back started false")
	s.awaitEvent(t, lease, "^"+a+" became leader$")
	s.awaitEvent(t, lease, "^"+a+" stopped leading$")
}

func (s apiServer) testCallbacksThatIgnoreTheirContext(t *testing.T) {
	var j journal
	proxy := testserver.NewProxy(t, s.Address)
	s.runCallbacks(t, &j, proxy.Address, s.callbacks(t, &j, "deaf", "a", func(context.Context) { <-t.Context().Done() }))
	j.await(t, "a started true")
	s.runCallbacks(t, &j, s.Address, s.callbacks(t, &j, "deaf", "b", slowToStop))
	j.await(t, "b sees a")
	proxy.Cut()
	j.await(t, "a stopped", "a ended true .*", "b started true")
}

// Without ReleaseOnCancel, a program may leave work running until it exits.
func (s apiServer) testCallbacksThatDoNotRelease(t *testing.T) {
	var j journal
	config := s.callbacks(t, &j, "kept", "a", func(context.Context) {})
	config.ReleaseOnCancel = false
	stop := s.runCallbacks(t, &j, s.Address, config)
	j.await(t, "a returned")
	stop()
	j.await(t, "a stopped", "a ended false <nil>")
	time.Sleep(retryPeriod)
	if lease, err := s.leases().Get(t.Context(), "kept", metav1.GetOptions{}); err != nil || *lease.Spec.HolderIdentity == "" {
		t.Errorf("the Lease was released: %v", err)
	}
}

func (s apiServer) testCallbacksWithoutRights(t *testing.T) {
	var j journal
	s.Grant(t, "user15", "{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}")
	err := clientgo.Run(t.Context(), s.config(s.Address, "user15"), s.callbacks(t, &j, "denied", "a", slowToStop))
	storetest.WantError(t, err, `verbs: \[watch\]`)
}
