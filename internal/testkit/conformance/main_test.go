package conformance

import (
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/caucus/caucus/internal/cli"
)

const (
	// patience bounds every wait for something that must happen. It is no measure of speed.
	patience = 60 * time.Second
	// hangTime bounds a whole test, with the closing of its nodes.
	hangTime = 4 * patience
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"caucus": func() { os.Exit(cli.Main()) },
	})
}

// together runs subtests all at once. They mostly wait, and t.Parallel runs only one for each core.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
		hostClock.stagger()
	}
	running.Wait()
}

// failIfHung ends the program with the stack of every goroutine, if a test has not finished in time.
func failIfHung(t *testing.T) {
	finished := make(chan struct{})
	t.Cleanup(func() { close(finished) })
	go func() {
		if !await(hostClock.now, hangTime, finished) {
			debug.SetTraceback("all")
			panic(t.Name() + " hangs")
		}
	}()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func receive[T any](t testing.TB, what string, values <-chan T) T {
	t.Helper()
	for deadline := hostClock.now().Add(patience); ; {
		select {
		case value := <-values:
			return value
		case <-time.After(time.Second):
			if hostClock.now() > deadline {
				t.Fatalf("gave up waiting for %s", what)
			}
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	within(t, patience, what, holds)
}

func within(t testing.TB, span time.Duration, what string, holds func() bool) {
	t.Helper()
	for deadline := hostClock.now().Add(span); !holds(); time.Sleep(50 * time.Millisecond) {
		if hostClock.now() > deadline {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %q, want one with %q", err, part)
		}
	}
}

func TestImportsLinkOnlyWhatTheyNeed(t *testing.T) {
	t.Parallel()
	const module = "github.com/caucus/caucus"
	for _, c := range []struct {
		pkg, has string
		lacks    []string
	}{
		{module, "go.etcd.io/raft/v3", []string{"go.etcd.io/etcd/", "k8s.io/", "google.golang.org/grpc"}},
		{module + "/etcd", "go.etcd.io/etcd/client/v3", []string{"k8s.io/"}},
		{module + "/kube", "k8s.io/client-go/rest", []string{"go.etcd.io/etcd/"}},
		{module + "/cmd/caucus", "k8s.io/api/coordination/v1", []string{"k8s.io/client-go/kubernetes", "k8s.io/api/core/"}},
	} {
		output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", c.pkg).Output()
		must(t, err)
		links := func(prefix string) bool { return strings.Contains("\n"+string(output), "\n"+prefix) }
		if !links(c.has) {
			t.Errorf("%s does not link %s", c.pkg, c.has)
		}
		for _, prefix := range c.lacks {
			if links(prefix) {
				t.Errorf("%s links %s", c.pkg, prefix)
			}
		}
	}
}
