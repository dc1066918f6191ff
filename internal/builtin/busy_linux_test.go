package builtin_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/inject"
)

var (
	busyFor  = flag.Duration("busy.for", 4*time.Second, "how long each busy program must keep its term")
	spinners = flag.Int("busy.spinners", 2000, "how many goroutines spin in each busy program")
	tickers  = flag.Int("busy.tickers", 4, "how many goroutines in each program wake every 10 ms, and so compete to go first")
	garbage  = flag.Int("busy.garbage", 0, "how many bytes each spinning goroutine allocates in each turn")
	busyAll  = flag.Bool("busy.all", false, "try every arrangement of nodes, at the default ride-out")
)

// programVariable makes the test binary run as the program that it describes.
const programVariable = "CAUCUS_TEST_BUSY_PROGRAM"

// program is a process on two processors. Its nodes' sockets are its files from 3 on.
type program struct {
	Nodes    []string
	Spinners int

	Peers   map[string]string
	Secret  string
	Dir     string
	RideOut time.Duration
}

// arrangements says which programs hold which nodes. A node's name tells whether it is a client or
// solo, and the one whose name ends in "leader" stands first.
func arrangements(busy int) map[string][]program {
	idle := program{Nodes: []string{"b", "c"}}
	all := map[string][]program{
		"solo":   {{Nodes: []string{"solo-leader"}, Spinners: busy}},
		"member": {{Nodes: []string{"leader"}, Spinners: busy}, idle},
		"client": {{Nodes: []string{"client-leader"}, Spinners: busy}, {Nodes: []string{"a"}}, idle},
	}
	if *busyAll {
		all["one program"] = []program{{Nodes: []string{"leader", "b", "c"}, Spinners: busy}}
		all["every member"] = []program{
			{Nodes: []string{"leader"}, Spinners: busy}, {Nodes: []string{"b"}, Spinners: busy}, {Nodes: []string{"c"}, Spinners: busy},
		}
	}
	return all
}

func TestABusyProgramKeepsItsTerm(t *testing.T) {
	if description := os.Getenv(programVariable); description != "" {
		runProgram(t, description)
	}
	all := arrangements(*spinners)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		t.Run(name, func(t *testing.T) {
			if outcome := spin(t, all[name]); outcome != "kept" {
				t.Error(outcome)
			}
		})
	}
}

// spin has the programs spin once a term has begun, and returns what they say next.
func spin(t *testing.T, programs []program) string {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	commands, events := startPrograms(ctx, t, programs)
	select {
	case event := <-events:
		if event != "began" {
			t.Fatal(event)
		}
	case <-time.After(time.Minute):
		t.Fatal("no term began")
	}
	for _, input := range commands {
		fmt.Fprintln(input, "spin")
	}
	return <-events
}

func startPrograms(ctx context.Context, t *testing.T, programs []program) (commands []io.Writer, events chan string) {
	peers, sockets := map[string]string{}, map[string]*os.File{}
	for _, p := range programs {
		for _, name := range p.Nodes {
			conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
			must(t, err)
			sockets[name], err = conn.File()
			must(t, err)
			if !strings.HasPrefix(name, "client") {
				peers[name] = conn.LocalAddr().String()
			}
			must(t, conn.Close())
			defer sockets[name].Close()
		}
	}
	secret, events := caucus.NewSecret(), make(chan string, 100)
	for _, p := range programs {
		if p.Peers, p.Secret, p.Dir = peers, secret, t.TempDir(); !*busyAll {
			p.RideOut = 2 * time.Second // other tests share the host
		}
		description, err := json.Marshal(p)
		must(t, err)
		cmd := exec.CommandContext(ctx, os.Args[0], "-test.run=^TestABusyProgramKeepsItsTerm$", "-test.timeout=0",
			"-busy.for="+busyFor.String(), fmt.Sprint("-busy.garbage=", *garbage), fmt.Sprint("-busy.tickers=", *tickers))
		cmd.Env, cmd.Stderr = append(os.Environ(), "GOMAXPROCS=2", programVariable+"="+string(description)), t.Output()
		if !*busyAll {
			// On a host that other tests overload, the collector itself is often preempted, and then
			// blocks every allocation. The long run leaves it on.
			cmd.Env = append(cmd.Env, "GOGC=off")
		}
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		for _, name := range p.Nodes {
			cmd.ExtraFiles = append(cmd.ExtraFiles, sockets[name])
		}
		input, err := cmd.StdinPipe()
		must(t, err)
		output, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() }) // it is killed
		go func() {
			for lines := bufio.NewScanner(output); lines.Scan(); {
				events <- lines.Text()
			}
			events <- "a program ended"
		}()
		commands = append(commands, input)
	}
	return commands, events
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runProgram never returns.
func runProgram(t *testing.T, description string) {
	var p program
	must(t, json.Unmarshal([]byte(description), &p))
	var work atomic.Pointer[context.Context]
	var rivals []*caucus.Node
	var heap atomic.Pointer[[]byte]
	var preempt atomic.Bool
	for i, name := range p.Nodes {
		ctx := t.Context()
		if strings.HasSuffix(name, "leader") {
			ctx = inject.With(ctx, inject.Parts{Clock: preemptingClock(&preempt)})
		}
		node, err := caucus.Start(ctx, p.config(t, i))
		must(t, err)
		if strings.HasSuffix(name, "leader") {
			go stand(t.Context(), node, &work)
		} else {
			rivals = append(rivals, node)
		}
	}
	_, err := fmt.Scanln(new(string))
	must(t, err)
	for _, node := range rivals {
		go stand(t.Context(), node, new(atomic.Pointer[context.Context]))
	}
	time.Sleep(time.Second) // for the last handshakes, which a busy program cannot make
	for range *tickers {
		go func() {
			for range time.Tick(10 * time.Millisecond) { //nolint:revive // Waking is all that it is for.
			}
		}()
	}
	time.AfterFunc(500*time.Millisecond, func() { preempt.Store(true) })
	began, ended := time.Now(), make(chan struct{})
	for range p.Spinners {
		go func() {
			for time.Since(began) < *busyFor {
				if *garbage > 0 {
					heap.Store(new(make([]byte, *garbage)))
				}
			}
			ended <- struct{}{}
		}()
	}
	for range p.Spinners {
		<-ended
	}
	time.Sleep(time.Second) // for a node that was held up to run again
	if ctx := work.Load(); ctx != nil && preempt.Load() {
		fmt.Println("the node was never held up")
	} else if ctx != nil && (*ctx).Err() == nil {
		fmt.Println("kept")
	}
	<-t.Context().Done()
}

// preemptingClock, once asked to, sends a goroutine that holds the node's lock to the back of the run
// queue. A collection of garbage or a slow host does that now and then.
func preemptingClock(asked *atomic.Bool) clock.Source {
	return func() clock.Time {
		if asked.Load() && bytes.Contains(debug.Stack(), []byte("(*Backend).step")) && asked.Swap(false) {
			runtime.Gosched()
		}
		return clock.Now()
	}
}

func stand(ctx context.Context, node *caucus.Node, work *atomic.Pointer[context.Context]) {
	fmt.Println(node.Lead(ctx, func(ctx context.Context, _ *caucus.Term) error {
		work.Store(&ctx)
		fmt.Println("began")
		<-ctx.Done()
		fmt.Println(context.Cause(ctx))
		return nil
	}))
}

func (p program) config(t *testing.T, node int) caucus.Config {
	name := p.Nodes[node]
	config := caucus.Config{Name: name, RideOut: p.RideOut, Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)).With("node", name)}
	if config.Solo = strings.HasPrefix(name, "solo"); config.Solo {
		return config
	}
	conn, err := net.FilePacketConn(os.NewFile(uintptr(3+node), name))
	must(t, err)
	config.Conn, config.Secrets = conn, []string{p.Secret}
	if strings.HasPrefix(name, "client") {
		config.Join = slices.Collect(maps.Values(p.Peers))
	} else {
		config.Peers, config.DataDir = p.Peers, filepath.Join(p.Dir, name)
	}
	return config
}
