package conformance

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/caucus/caucus/internal/cli"
)

// patience bounds every wait for something that must happen. It is no measure of speed.
const patience = 60 * time.Second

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
		time.Sleep(200 * time.Millisecond) // starting is what costs processor time
	}
	running.Wait()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func receive[T any](t testing.TB, what string, values <-chan T) T {
	t.Helper()
	select {
	case value := <-values:
		return value
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
		panic("unreachable")
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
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
