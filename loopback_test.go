package caucus_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caucus/caucus"
)

var (
	loopbackMembers = flag.Int("members", 5, "how many members fail over on loopback")
	soakTerms       = flag.Int("terms", 10_000, "over how many terms memory and disk must stay flat")
)

// patience is long, since these tests run on real time and must pass on a busy machine.
const patience = time.Minute

// loopback returns the configs of a cluster on real sockets and disks.
func loopback(t *testing.T, size int) []caucus.Config {
	t.Helper()
	peers, secrets := map[string]string{}, []string{caucus.NewSecret()}
	configs := make([]caucus.Config, size)
	for i := range configs {
		conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			t.Fatal(err)
		}
		name := fmt.Sprint("n", i)
		peers[name] = conn.LocalAddr().String()
		configs[i] = caucus.Config{Name: name, Peers: peers, Secrets: secrets, DataDir: t.TempDir(), Conn: conn}
	}
	return configs
}

// leadAll starts the nodes, and has each stand again and again until the test ends.
func leadAll(t *testing.T, configs []caucus.Config, work func(context.Context, int, *caucus.Term)) {
	t.Helper()
	for i, config := range configs {
		node, err := caucus.Start(t.Context(), config)
		if err != nil {
			t.Fatal(err)
		}
		var leading sync.WaitGroup
		leading.Go(func() {
			for err := error(nil); err == nil; {
				err = node.Lead(t.Context(), func(ctx context.Context, term *caucus.Term) error { work(ctx, i, term); return nil })
			}
			_ = node.Close() // a test may have closed the socket under it
		})
		t.Cleanup(leading.Wait)
	}
}

func TestMembersElectAndFailOverOnLoopback(t *testing.T) {
	t.Parallel()
	type won struct {
		member int
		term   *caucus.Term
	}
	configs, terms := loopback(t, *loopbackMembers), make(chan won, 100)
	leadAll(t, configs, func(ctx context.Context, member int, term *caucus.Term) {
		terms <- won{member, term}
		<-ctx.Done()
	})
	first := within(t, patience, terms)
	operator := caucus.Client{Join: []string{configs[0].Peers["n1"]}, Secrets: configs[0].Secrets}
	if status, err := operator.Status(t.Context()); err != nil || len(status.Nodes) != len(configs) {
		t.Errorf("got %+v, %v", status, err)
	}
	if err := configs[first.member].Conn.Close(); err != nil {
		t.Fatal(err)
	}
	for second := first; second.member == first.member; {
		second = within(t, patience, terms)
		if first.term.Valid() || second.term.Token() <= first.term.Token() {
			t.Errorf("token %d, valid %v; then token %d", first.term.Token(), first.term.Valid(), second.term.Token())
		}
	}
}

func TestMemoryAndDiskStayFlat(t *testing.T) {
	dir := t.TempDir()
	node, err := caucus.Start(t.Context(), caucus.Config{Solo: true, DataDir: dir, RideOut: patience})
	must(t, err)
	defer node.Close()
	// The log grows and is compacted in turn, so it is the peaks that must not rise.
	peaks := func(terms int) (heap uint64, disk int64) {
		const samples = 20
		for range samples {
			takeDistinct(t, node, terms/samples)
			runtime.GC()
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			heap, disk = max(heap, memory.HeapAlloc), max(disk, logSize(t, dir))
		}
		return heap, disk
	}
	heapBefore, diskBefore := peaks(10_000) // until the history is full, and the log has been compacted since
	heap, disk := peaks(*soakTerms)
	t.Logf("the heap's peak went from %d to %d bytes, and the log's from %d to %d", heapBefore, heap, diskBefore, disk)
	if heap > heapBefore+512<<10 || disk > diskBefore+128<<10 {
		t.Error("that is not flat")
	}
}

func logSize(t *testing.T, dir string) int64 {
	t.Helper()
	info, err := os.Stat(filepath.Join(dir, "caucus.log"))
	must(t, err)
	return info.Size()
}

// The directory was written by the first release. It must open in every later one.
func TestFormatOneOpens(t *testing.T) {
	t.Parallel()
	const lastToken = 1798877210348
	configs, tokens := loopback(t, 3), make(chan uint64, 100)
	for _, config := range configs {
		if err := os.CopyFS(config.DataDir, os.DirFS(filepath.Join("testdata", "format1", config.Name))); err != nil {
			t.Fatal(err)
		}
	}
	// Two of three can elect only if they remember the founding.
	leadAll(t, configs[1:], func(ctx context.Context, _ int, term *caucus.Term) {
		tokens <- term.Token()
		<-ctx.Done()
	})
	if token := within(t, patience, tokens); token <= lastToken {
		t.Errorf("the token is %d, and the last one stored was %d", token, uint64(lastToken))
	}
	if err := configs[0].Conn.Close(); err != nil {
		t.Error(err)
	}
}

func TestBadConfigIsRefusedAndTouchesNoDisk(t *testing.T) {
	for want, change := range map[string]func(*caucus.Config){
		"no peers":          func(c *caucus.Config) { c.Peers = nil },
		"no data directory": func(c *caucus.Config) { c.DataDir = "" },
		"solo":              func(c *caucus.Config) { c.Solo = true },
		"stranger":          func(c *caucus.Config) { c.Name = "stranger" },
		"<b>":               func(c *caucus.Config) { c.Name = "<b>" },
		"secret":            func(c *caucus.Config) { c.Secrets = []string{"hunter2"} },
		"lease of 1ms":      func(c *caucus.Config) { c.Lease = time.Millisecond },
		"-1 clients":        func(c *caucus.Config) { c.Clients = -1 },
		"rule":              func(c *caucus.Config) { c.Rule = 99 },
		"cluster's name":    func(c *caucus.Config) { c.Cluster = "a b" },
		"listen on;":        func(c *caucus.Config) { c.Conn, c.Listen = nil, "7420" },
		"ride-out of -1s":   func(c *caucus.Config) { c.RideOut = -time.Second },
		"stop time of 2h":   func(c *caucus.Config) { c.StopTime = 2 * time.Hour },
		"health time-out":   func(c *caucus.Config) { c.HealthTimeout = -1 },
		"257 bytes":         func(c *caucus.Config) { c.Advertise = strings.Repeat("x", 257) },
		"control":           func(c *caucus.Config) { c.Advertise = "a\r\nSet-Cookie: b" },
		"db-without-port":   func(c *caucus.Config) { c.Near = []string{"db-without-port"} },
		"a client joins":    func(c *caucus.Config) { c.Join = []string{"127.0.0.1:1"} },
		"has no disk":       func(c *caucus.Config) { c.Peers, c.Join = nil, []string{"127.0.0.1:1"} },
		"nowhere":           func(c *caucus.Config) { c.Peers, c.DataDir, c.Join = nil, "", []string{"nowhere"} },
		"in use":            func(c *caucus.Config) { c.Conn = nil },
	} {
		config := loopback(t, 1)[0]
		conn, dir := config.Conn, filepath.Join(config.DataDir, "state")
		config.DataDir = dir
		change(&config)
		_, err := caucus.Start(t.Context(), config)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if matches := errors.Is(err, caucus.ErrConfig); matches != (want != "in use") {
			t.Errorf("%s: matches ErrConfig: %t", want, matches)
		}
		if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("%s: the directory was made", want)
		}
		_ = conn.Close() // the node may have
	}
}

func TestSoloDirectoryCannotJoinACluster(t *testing.T) {
	config := loopback(t, 1)[0]
	solo, err := caucus.Start(t.Context(), caucus.Config{Name: config.Name, Solo: true, DataDir: config.DataDir})
	if err != nil {
		t.Fatal(err)
	}
	if err := solo.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := caucus.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), "solo") {
		t.Errorf("got %v", err)
	}
}
