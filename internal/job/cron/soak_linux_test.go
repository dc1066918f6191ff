package cron_test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/inject"
	"github.com/caucus/caucus/internal/job"
	"github.com/caucus/caucus/internal/job/cron"
	"github.com/caucus/caucus/internal/job/cron/crontab"
	"github.com/caucus/caucus/internal/job/proof"
)

var (
	soakFor   = flag.Duration("soak", 0, "how long random faults go on, after one of each kind")
	soakEvery = flag.Duration("every", time.Second, "the time between the ticks of the soak's jobs")
	soakSkew  = flag.Duration("skew", 500*time.Millisecond, "how wrong a wall clock is in the soak, at most")
	soakJobs  = flag.Int("jobs", 10, "how many jobs the soak runs")
	soakSeed  = flag.Uint64("seed", 1, "the soak's seed")
)

const (
	hostVariable = "CRON_SOAK_HOST"
	// pastTheLease is a fault long enough for the host's jobs to move.
	pastTheLease = 1300 * time.Millisecond
)

func TestMain(m *testing.M) {
	if settings := os.Getenv(hostVariable); settings != "" {
		if err := soakHost(strings.Fields(settings)); err != nil {
			log.Print(err)
		}
		return
	}
	m.Run()
}

// cuttable is a socket that can be made to lose everything.
type cuttable struct {
	net.PacketConn
	cut atomic.Bool
}

func (c *cuttable) WriteTo(data []byte, to net.Addr) (int, error) {
	if c.cut.Load() {
		return len(data), nil
	}
	return c.PacketConn.WriteTo(data, to)
}

func (c *cuttable) ReadFrom(data []byte) (int, net.Addr, error) {
	for {
		if size, from, err := c.PacketConn.ReadFrom(data); err != nil || !c.cut.Load() {
			return size, from, err
		}
	}
}

// soakHost is 'caucus cron' with a wrong wall clock. Each line of its input cuts or mends its socket.
func soakHost(settings []string) error {
	name, peers, secret := settings[0], must(caucus.ParsePeers(settings[1])), settings[2]
	skew, conn := must(time.ParseDuration(settings[3])), &cuttable{PacketConn: must(net.FilePacketConn(os.NewFile(3, "socket")))}
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			conn.cut.Store(lines.Text() == "cut")
		}
	}()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	runner := must(job.NewRunner(job.Config{Env: []string{"PATH=" + os.Getenv("PATH")}, Grace: time.Second, Logger: logger}))
	defer runner.Close()
	var jobs []cron.Job
	for _, line := range must(crontab.Read(must(os.Open("crontab")), time.UTC)) {
		jobs = append(jobs, must(cron.Prepare(runner, line)))
	}
	config := caucus.Config{Name: name, Peers: peers, Secrets: []string{secret}, DataDir: name, Conn: conn, Logger: logger}
	job.Fit(&config, time.Second, false)
	// The test made the sockets, so no earlier cluster needs to be listened for.
	node := must(caucus.Start(inject.With(ctx, inject.Parts{Isolated: true, Guard: proof.Current()}), config))
	defer node.Close()
	return cron.Host{Node: node, Logger: logger, Now: func() time.Time { return time.Now().Add(skew) }, Finish: 5 * time.Second}.Run(ctx, jobs)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type soakProcess struct {
	*exec.Cmd
	input io.Writer
}

// TestSoak runs real hosts, whose clocks disagree, through kills, pauses, cuts and restarts.
// Each run appends to its job's file as it begins and ends, so the file's order is the true order.
func TestSoak(t *testing.T) {
	t.Parallel()
	t.Logf("seed %d", *soakSeed)
	dir, secret, random := t.TempDir(), caucus.NewSecret(), rand.New(rand.NewPCG(*soakSeed, 0))
	var text strings.Builder
	for i := range *soakJobs {
		fmt.Fprintf(&text, "# name: job%d\n@every %v echo begin $CAUCUS_TICK >>$CAUCUS_JOB; sleep 0.05; echo end $CAUCUS_TICK >>$CAUCUS_JOB\n", i, *soakEvery)
	}
	if err := os.WriteFile(filepath.Join(dir, "crontab"), []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	var (
		sockets [5]*os.File // held here, so that no other test takes a port during a restart
		hosts   [5]soakProcess
		peers   []string
	)
	for i := range sockets {
		conn := must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
		sockets[i], peers = must(conn.File()), append(peers, fmt.Sprintf("h%d=%v", i, conn.LocalAddr()))
		t.Cleanup(func() { _, _ = conn.Close(), sockets[i].Close() })
	}
	logs := must(os.Create(filepath.Join(dir, "log")))
	defer logs.Close()
	start := func(i int) {
		cmd := exec.Command(must(os.Executable()))
		cmd.Dir, cmd.ExtraFiles, cmd.Stderr = dir, sockets[i:i+1], logs
		cmd.Env = append(os.Environ(), fmt.Sprintf("%s=h%d %s %s %v", hostVariable, i, strings.Join(peers, ","), secret, time.Duration(i-2)**soakSkew/2))
		hosts[i] = soakProcess{cmd, must(cmd.StdinPipe())}
		if err := cmd.Start(); err != nil {
			panic(err) // this may not be the test's goroutine
		}
	}
	end := func(i int, signal os.Signal) { _, _ = hosts[i].Process.Signal(signal), hosts[i].Wait() }
	for i := range hosts {
		start(i)
		t.Cleanup(func() { end(i, os.Kill) })
	}
	client := caucus.Client{Peers: must(caucus.ParsePeers(strings.Join(peers, ","))), Secrets: []string{secret}}
	awaitJobs(t, client, func(job *caucus.JobStatus) bool { return job.Runs > 0 })

	strike := func(i int, fault string, span time.Duration) {
		switch fault {
		case "kill", "restart":
			end(i, map[string]os.Signal{"kill": os.Kill, "restart": syscall.SIGTERM}[fault])
			time.Sleep(span)
			start(i)
		case "pause":
			_ = hosts[i].Process.Signal(syscall.SIGSTOP) // it is running, since nothing else ends it
			time.Sleep(span)
			_ = hosts[i].Process.Signal(syscall.SIGCONT)
		default:
			fmt.Fprintln(hosts[i].input, "cut")
			time.Sleep(span)
			fmt.Fprintln(hosts[i].input, "mend")
		}
	}
	kinds, faults := []string{"kill", "restart", "pause", "cut"}, map[string]int{}
	var together sync.WaitGroup
	for _, minority := range [][]int{{0, 2}, {1, 3}} {
		for _, i := range minority {
			faults[kinds[i]]++
			together.Go(func() { strike(i, kinds[i], pastTheLease) })
		}
		together.Wait()
	}
	for until := time.Now().Add(*soakFor); time.Now().Before(until); time.Sleep(time.Duration(random.Int64N(int64(3 * time.Second)))) {
		i, span, fault := random.IntN(len(hosts)), time.Duration(random.Int64N(int64(3*time.Second))), kinds[random.IntN(len(kinds))]
		faults[fault]++
		strike(i, fault, span)
	}
	// Even the slowest clock must have caught up, with nothing left running.
	caughtUp := time.Now().Add(-*soakSkew)
	jobs := awaitJobs(t, client, func(job *caucus.JobStatus) bool { return job.Through.After(caughtUp) })
	for i := range hosts {
		together.Go(func() { end(i, syscall.SIGTERM) })
	}
	together.Wait()
	checkSoak(t, dir, jobs, faults)
}

func awaitJobs(t *testing.T, client caucus.Client, ready func(*caucus.JobStatus) bool) map[string]*caucus.JobStatus {
	for until := time.Now().Add(2 * time.Minute); time.Now().Before(until); time.Sleep(100 * time.Millisecond) {
		status, _ := client.Status(t.Context()) // with none, no job is ready
		jobs := map[string]*caucus.JobStatus{}
		for _, e := range status.Elections {
			if e.Job != nil && ready(e.Job) && len(e.Holders) == 1 {
				jobs[strings.TrimPrefix(e.Name, "cron:")] = e.Job
			}
		}
		if len(jobs) == *soakJobs {
			return jobs
		}
	}
	t.Fatal("the jobs are not all running")
	return nil
}

// checkSoak allows a tick to be missing only if the job owns up to it: its host was lost after saving
// it, or on a starved machine the run before it outlasted the time between ticks.
func checkSoak(t *testing.T, dir string, jobs map[string]*caucus.JobStatus, faults map[string]int) {
	var runs, missed, skipped uint64
	for name, job := range jobs {
		var last time.Time
		var missing uint64
		for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(dir, name))))) {
			fields := strings.Fields(line)
			switch tick := must(time.Parse(time.RFC3339, fields[1])); {
			case fields[0] == "end" && !tick.Equal(last):
				t.Errorf("%s: the run of %v ended after that of %v began", name, tick, last)
			case fields[0] == "end":
			case !tick.After(last):
				t.Errorf("%s: %v ran after %v", name, tick, last)
			default:
				if !last.IsZero() && !tick.After(job.Through) {
					missing += uint64(tick.Sub(last) / *soakEvery - 1)
				}
				last, runs = tick, runs+1
			}
		}
		if missed, skipped = missed+missing, skipped+job.Skipped; missing > job.Failed+job.Skipped {
			t.Errorf("%s misses %d ticks, but counts %+v", name, missing, job)
		}
	}
	t.Logf("%d runs through %v; %d ticks missed, of which %d were skipped after a long run", runs, faults, missed, skipped)
}
