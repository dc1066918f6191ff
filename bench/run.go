//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus/bench/internal/beat"
	"github.com/caucus/caucus/bench/internal/cluster"
	"github.com/caucus/caucus/bench/internal/engines"
	"github.com/caucus/caucus/bench/internal/netlab"
	"github.com/caucus/caucus/bench/internal/part"
	"github.com/caucus/caucus/bench/internal/results"
)

type runFlags struct {
	lab                                  part.Lab
	servers                              engines.Servers
	wanted, systems, scenarios, networks []string
	caucus                               string
	keep                                 bool
}

func newRunCommand(file *string) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure Caucus beside etcd, hashicorp/raft, client-go, SciPy and NumPy",
		Long: `Measure Caucus beside its peers, as real processes in network namespaces.
It needs Linux, root and iproute2. Paths are relative to bench/. Ctrl-C keeps what has finished.`,
		Example: `  go -C bench run . && go -C bench run . publish
  go -C bench run . --results mine.json --parts failover --systems caucus,etcd --net eu-west-1,us-east-1,sa-east-1`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if f.lab.Name != "" {
				return f.runInside(cmd.Context())
			}
			return f.runAll(cmd.Context(), *file)
		},
	}
	flags, s := cmd.Flags(), &f.lab.Settings
	flags.SortFlags = false
	flags.StringSliceVar(&f.wanted, "parts", []string{"all"}, "any of failover, curve, faults, engines, steer, fleet, features, scale and analysis")
	flags.IntVar(&s.Trials, "trials", 5, "trials of each failover")
	flags.IntVar(&s.SlowTrials, "slow-trials", 1, "trials of each partition, kind of noise and length of outage")
	flags.IntVar(&s.Parallel, "parallel", min(3*runtime.NumCPU(), 32), "clusters that run at once")
	flags.Uint64Var(&s.Seed, "seed", 1, "decides start order, the moment of a fault, cuts, loss and jitter")
	flags.DurationVar(&s.Window, "window", 15*time.Second, "length of the partition, noise and idle scenarios")
	flags.DurationVar(&s.Blip, "blip", 740*time.Millisecond, "length of each outage in the blip scenario")
	flags.IntVar(&s.Shards, "shards", 10_000, "shards in the fleet; the scale part also tries ten times as many")
	flags.IntVar(&s.Clients, "clients", 2000, "clients in the largest crowd")
	flags.IntVar(&s.Terms, "terms", 1_000_000, "terms over which a member's memory and disk are watched")
	flags.IntVar(&s.Sites, "sites", 10_000, "sites in the largest matrices for plan")
	flags.StringSliceVar(&f.systems, "systems", nil, "the systems of failover, curve and faults, such as caucus@250ms,etcd, in place of their own")
	flags.StringSliceVar(&f.scenarios, "scenarios", nil, "their scenarios or groups of scenarios, in place of their own")
	flags.StringArrayVar(&f.networks, "net", nil, "their network: wan, europe, south, lan, lan:N or `REGION,...`; may be repeated")
	flags.StringVar(&f.lab.Matrix, "matrix", "../delay/aws.csv", "CSV `FILE` of the regions' round trips, in ms")
	flags.StringVar(&f.servers.KubeAPIServer, "kube-apiserver", os.Getenv(engines.KubeVariable), "that `PROGRAM`, for the engines; or set "+engines.KubeVariable)
	flags.StringVar(&f.servers.Postgres, "postgres", os.Getenv(engines.PostgresVariable), "that `PROGRAM`, for the engines; or set "+engines.PostgresVariable)
	flags.StringVar(&f.caucus, "caucus", "", "take this executable `FILE` as the command, and not the checkout's")
	flags.BoolVar(&f.keep, "keep", false, "keep each trial's data, logs and beats")
	// With these two, the run starts itself again for one part.
	flags.StringVar(&f.lab.Name, "inside", "", "")
	flags.StringVar(&f.lab.Programs, "programs", "", "")
	flags.Lookup("inside").Hidden, flags.Lookup("programs").Hidden = true, true
	return cmd
}

// check returns the wanted parts. It finds a bad flag before a long run, not in the middle of it.
func (f *runFlags) check() ([]benchPart, error) {
	if s := f.lab.Settings; min(s.Trials, s.SlowTrials, s.Parallel, s.Shards, s.Clients, s.Terms, s.Sites) < 1 || min(s.Window, s.Blip) <= 0 {
		return nil, errors.New("counts and times must be positive")
	}
	// The rest of a beat's life is room for settling, and for the outages of blip.
	if longest := beat.MaxLife / 2; f.lab.Window > longest {
		return nil, fmt.Errorf("--window may be %v at most, since a leader stops beating after %v; raise --slow-trials instead", longest, beat.MaxLife)
	}
	parts, err := pick("--parts", f.wanted, f.parts(), func(p benchPart) []string { return []string{p.name} })
	for _, p := range parts {
		if p.run == nil && err == nil {
			_, err = f.plan(p, f.lab)
		}
	}
	return parts, errors.Join(err, netlab.Check())
}

func (f *runFlags) runAll(ctx context.Context, file string) error {
	parts, err := f.check()
	if err != nil {
		return err
	}
	run, err := results.Load(file)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = run.Save(file)
	}
	if err != nil {
		return fmt.Errorf("--results: %w", err)
	}
	programs, err := os.MkdirTemp("", "caucus-bench-")
	if err != nil {
		return err
	}
	if f.keep {
		log.Print("The trials' files are in ", programs)
	} else {
		defer os.RemoveAll(programs)
	}
	log.Print("Building.")
	err = cluster.Programs(programs).Build(ctx, f.caucus)
	if err == nil && slices.ContainsFunc(parts, func(p benchPart) bool { return p.name == "engines" }) {
		err = engines.Build(ctx, programs)
	}
	if err != nil {
		return err
	}

	var (
		running sync.WaitGroup
		mu      sync.Mutex
		fresh   results.Run
	)
	for i, p := range parts {
		if i > 0 && (!p.sleepy || !parts[i-1].sleepy) {
			running.Wait()
		}
		if ctx.Err() != nil {
			break
		}
		running.Go(func() {
			done := f.isolate(ctx, p.name, programs)
			mu.Lock()
			defer mu.Unlock()
			run.Put(done)
			fresh.Put(done)
			err = errors.Join(err, run.Save(file))
		})
	}
	running.Wait()
	return errors.Join(err, fresh.Print(os.Stdout), fresh.Failures(), context.Cause(ctx))
}

// isolate runs this program again for one part, where loopback is its own, and gathers what it reports.
func (f *runFlags) isolate(ctx context.Context, name, programs string) results.Part {
	log.Printf("%s begins.", name)
	done := results.Part{
		Name: name, Date: time.Now(), Settings: f.lab.Settings,
		Machine: fmt.Sprintf("%d cores of %s/%s, %s", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version()),
	}
	inner := exec.CommandContext(ctx, "/proc/self/exe", slices.Concat(os.Args[1:], []string{"--inside", name, "--programs", programs})...)
	inner.Stderr, inner.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGTERM}
	inner.Cancel, inner.WaitDelay = func() error { return inner.Process.Signal(syscall.SIGTERM) }, 15*time.Second
	output, err := inner.Output()
	for records := json.NewDecoder(bytes.NewReader(output)); ; {
		var record results.Record
		if records.Decode(&record) != nil {
			break // the end, or a line that a crash cut short
		}
		done.Records = append(done.Records, record)
	}
	if err != nil {
		done.Records = append(done.Records, results.Record{Failed: fmt.Sprint("it ended early: ", err)})
	}
	done.Took = time.Since(done.Date)
	log.Printf("%s took %.0f s.", name, done.Took.Seconds())
	return done
}

func (f *runFlags) runInside(ctx context.Context) error {
	if out, err := exec.CommandContext(ctx, "ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
		return fmt.Errorf("ip link set lo up: %w: %s", err, out)
	}
	f.lab.Dir = filepath.Join(f.lab.Programs, f.lab.Name+".files")
	parts, err := pick("--inside", []string{f.lab.Name}, f.parts(), func(p benchPart) []string { return []string{p.name} })
	if err := errors.Join(err, os.Mkdir(f.lab.Dir, 0o700)); err != nil {
		return err
	}
	return f.measure(ctx, parts[0], f.lab)
}
