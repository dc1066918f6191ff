//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/bench/internal/beat"
	"github.com/caucus/caucus/bench/internal/cluster"
	"github.com/caucus/caucus/internal/clock"
)

const servers = 3

// fleet is three servers on loopback, and their clients.
type fleet struct {
	system, programs, dir, secret string
	addresses                     []string
	servers, clients              []*exec.Cmd
	inputs                        []io.Writer

	mu     sync.Mutex
	ready  int
	events []event
	failed error
	doomed map[int]bool // clients that are meant to end
}

// event is one line that a client printed.
type event struct {
	client, number int
	kind           string
	at             time.Duration
}

// startFleet returns once the servers can take clients.
func startFleet(ctx context.Context, programs, system string) (f *fleet, err error) {
	f = &fleet{system: system, programs: programs, secret: caucus.NewSecret(), doomed: map[int]bool{}}
	if f.dir, err = os.MkdirTemp(programs, "run-"); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(f.dir, "secret"), []byte(f.secret), 0o600); err != nil {
		return nil, err
	}
	var peers, urls []string
	for i := range servers {
		f.addresses = append(f.addresses, fmt.Sprint("127.0.0.1:", 7420+i))
		peers, urls = append(peers, fmt.Sprintf("s%d=%s", i, f.addresses[i])), append(urls, fmt.Sprintf("s%d=http://127.0.0.1:%d", i, 2380+i))
	}
	for i, address := range f.addresses {
		name, own := fmt.Sprint("s", i), fmt.Sprint("http://127.0.0.1:", 2380+i)
		args := []string{"caucus", "serve", "--peers", strings.Join(peers, ","), "--secret-file", "secret"}
		if system == "etcd" {
			args = []string{
				"server", "--initial-cluster", strings.Join(urls, ","), "--listen-peer-urls", own, "--initial-advertise-peer-urls", own,
				"--listen-client-urls", "http://" + address, "--advertise-client-urls", "http://" + address, "--log-level", "fatal",
			}
		}
		f.servers = append(f.servers, f.command(append(args, "--name", name, "--data-dir", name)...))
		if err := f.servers[i].Start(); err != nil {
			return f, err
		}
	}
	clock.Sleep(ctx, 4*time.Second) // both kinds have elected by then
	return f, ctx.Err()
}

func (f *fleet) command(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(f.programs, args[0]), args[1:]...)
	cmd.Dir, cmd.Env = f.dir, []string{"FLEET_SECRET=" + f.secret}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (f *fleet) close() {
	for _, cmd := range append(f.clients, f.servers...) {
		if cmd.Process != nil {
			_ = cmd.Process.Kill() // it may have ended
			_, _ = cmd.Process.Wait()
		}
	}
	_ = os.RemoveAll(f.dir) // the whole directory of programs goes in the end
}

// launch starts client processes that are each some replicas, lets them all go at once, and returns when.
func (f *fleet) launch(ctx context.Context, processes, nodes int, args ...string) (time.Duration, error) {
	for i := range processes {
		cmd := f.command(append([]string{
			"fleet-client", "--system", f.system, "--servers", strings.Join(f.addresses, ","), "--nodes", strconv.Itoa(nodes),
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
	if !f.doomed[client] && f.failed == nil {
		f.failed = fmt.Errorf("client %d ended with %q", client, last)
	}
}

// await asks done, under the lock, until it reports true.
func (f *fleet) await(ctx context.Context, done func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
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

// usage returns what each server has used.
func (f *fleet) usage() (each []cluster.Usage, err error) {
	each = make([]cluster.Usage, len(f.servers))
	for i, server := range f.servers {
		err = errors.Join(err, each[i].Add(server.Process.Pid))
	}
	return each, err
}

func (f *fleet) diskBytes() (bytes int64, err error) {
	err = filepath.WalkDir(filepath.Join(f.dir, "s0"), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, gone := entry.Info(); gone == nil { // a compaction may have just replaced it
			bytes += info.Size()
		}
		return nil
	})
	return bytes, err
}

// loopbackBytes returns how much has crossed this namespace's loopback.
func loopbackBytes() (bytes int64, err error) {
	data, err := os.ReadFile("/proc/self/net/dev")
	if err == nil {
		_, line, _ := strings.Cut(string(data), "lo:")
		_, err = fmt.Sscan(line, &bytes)
	}
	return bytes, err
}
