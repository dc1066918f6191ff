//go:build linux

// Package fleet measures many shards, elections and clients, on Caucus and on etcd's concurrency package.
package fleet

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/caucus/caucus/bench/internal/beat"
	"github.com/caucus/caucus/bench/internal/part"
	"github.com/caucus/caucus/internal/clock"
)

const (
	servers   = 3
	firstPort = 7420
)

// fleet is three servers on loopback, and their clients.
type fleet struct {
	lab              part.Lab
	system           string // caucus, caucus@RIDE-OUT or etcd
	port             int    // of the first server; the others follow it
	addresses        []string
	servers, clients []*exec.Cmd
	inputs           []io.Writer

	mu     sync.Mutex
	ready  int
	joined []time.Duration // when all the replicas of a client were connected
	events []event
	failed error
	doomed map[int]bool // clients that are meant to end
}

func newFleet(lab part.Lab, system string, port int) *fleet {
	return &fleet{lab: lab, system: system, port: port, doomed: map[int]bool{}}
}

// event is one line that a client printed.
type event struct {
	client, number int
	kind           string
	at             time.Duration
}

// try runs a scenario on a fresh fleet. If it fails, that is reported.
func try(ctx context.Context, lab part.Lab, what, system string, limit time.Duration, scenario func(context.Context, *fleet) error) {
	lab.Try(ctx, what+" on "+system, limit, func(ctx context.Context) error {
		f := newFleet(lab, system, firstPort)
		defer f.close()
		if err := f.start(ctx); err != nil {
			return err
		}
		return scenario(ctx, f)
	})
}

// start returns once the servers can take clients.
func (f *fleet) start(ctx context.Context) (err error) {
	if f.lab.Dir, err = os.MkdirTemp(f.lab.Dir, ""); err != nil {
		return err
	}
	var peers, urls []string
	for i := range servers {
		f.addresses = append(f.addresses, fmt.Sprint("127.0.0.1:", f.port+i))
		peers, urls = append(peers, fmt.Sprintf("s%d=%s", i, f.addresses[i])), append(urls, fmt.Sprintf("s%d=http://127.0.0.1:%d", i, 2380+i))
	}
	for i, address := range f.addresses {
		name, own := fmt.Sprint("s", i), fmt.Sprint("http://127.0.0.1:", 2380+i)
		program, args := "caucus", []string{"serve", "--peers", strings.Join(peers, ",")}
		if f.system == "etcd" {
			program, args = "server", []string{
				"--initial-cluster", strings.Join(urls, ","), "--listen-peer-urls", own, "--initial-advertise-peer-urls", own,
				"--listen-client-urls", "http://" + address, "--advertise-client-urls", "http://" + address, "--log-level", "fatal",
			}
		}
		f.servers = append(f.servers, f.lab.Command(ctx, f.lab.Path(program), append(args, "--name", name, "--data-dir", name)...))
		if err := f.servers[i].Start(); err != nil {
			return err
		}
	}
	clock.Sleep(ctx, 4*time.Second) // both kinds have elected by then
	return ctx.Err()
}

func (f *fleet) close() {
	part.Stop(append(f.clients, f.servers...)...)
	_ = os.RemoveAll(f.lab.Dir) // its parent goes in the end
}

// launch starts client processes that are each some replicas, lets them all go at once, and returns when.
func (f *fleet) launch(ctx context.Context, processes, nodes int, args ...string) (time.Duration, error) {
	for i := range processes {
		cmd := f.lab.Command(ctx, f.lab.Path("fleet-client"), append([]string{
			"--system", f.system, "--servers", strings.Join(f.addresses, ","), "--nodes", strconv.Itoa(nodes),
			"--index", strconv.Itoa(i * nodes), "--replicas", strconv.Itoa(processes * nodes),
		}, args...)...)
		input, inputErr := cmd.StdinPipe()
		output, outputErr := cmd.StdoutPipe()
		cmd.Stderr = cmd.Stdout
		if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
			return 0, err
		}
		f.clients, f.inputs = append(f.clients, cmd), append(f.inputs, input)
		go f.listen(i, output)
	}
	if err := f.await(ctx, func() bool { return f.ready == processes }); err != nil {
		return 0, err
	}
	start := beat.Now()
	for _, input := range f.inputs {
		fmt.Fprintln(input)
	}
	return start, nil
}

func (f *fleet) listen(client int, output io.Reader) {
	var last string
	for lines := bufio.NewScanner(output); lines.Scan(); {
		e, fields := event{client: client}, strings.Fields(lines.Text())
		f.mu.Lock()
		if last = lines.Text(); last == "ready" {
			f.ready++
		} else if last == "joined" {
			f.joined = append(f.joined, beat.Now())
		} else if len(fields) == 3 {
			number, numberErr := strconv.Atoi(fields[1])
			at, atErr := strconv.ParseInt(fields[2], 10, 64)
			if e.kind, e.number, e.at = fields[0], number, time.Duration(at); numberErr == nil && atErr == nil {
				f.events = append(f.events, e)
			}
		}
		f.mu.Unlock()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, event{client: client, kind: "gone", at: beat.Now()})
	if !f.doomed[client] && f.failed == nil {
		f.failed = fmt.Errorf("client %d ended with %q", client, last)
	}
}

// await asks done, under the lock, until it reports true.
func (f *fleet) await(ctx context.Context, done func() bool) error {
	for clock.Sleep(ctx, 200*time.Millisecond) {
		f.mu.Lock()
		ok, err := done(), f.failed
		f.mu.Unlock()
		if ok || err != nil {
			return err
		}
	}
	return ctx.Err()
}

// strike signals a client, and returns when. All that it owned counts as lost from then.
func (f *fleet) strike(client int, signal syscall.Signal) (time.Duration, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	at := beat.Now()
	f.doomed[client], f.events = true, append(f.events, event{client: client, kind: "gone", at: at})
	return at, f.clients[client].Process.Signal(signal)
}

// lost lists the clients that have lost a term, or have ended.
func (f *fleet) lost(since time.Duration) (clients []int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range f.events {
		if e.at > since && (e.kind == "loss" || e.kind == "gone") && !slices.Contains(clients, e.client) {
			clients = append(clients, e.client)
		}
	}
	return clients
}
