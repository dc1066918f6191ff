//go:build linux

// Command soak puts real members and clients through random faults, and then judges what their work
// recorded. It needs root, for network namespaces and cgroups. docs/testing.md has the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus/bench/internal/netlab"
	"github.com/caucus/caucus/bench/internal/soak/record"
	"github.com/caucus/caucus/internal/clock"
)

const sampleInterval = 5 * time.Second

type settings struct {
	duration time.Duration
	seed     uint64
	members  int
	cores    float64
	dir      string
}

func main() {
	ctx, stop := netlab.UntilSignal()
	var s settings
	root := &cobra.Command{
		Use: "soak", Short: "Put Caucus through random faults, and check its promises",
		Example: "  go -C bench run ./cmd/soak --duration 5m", Args: cobra.NoArgs, SilenceUsage: true,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context()) },
	}
	flags := root.Flags()
	flags.DurationVar(&s.duration, "duration", time.Hour, "how long to go on; the last round is finished")
	flags.Uint64Var(&s.seed, "seed", 0, "fixes the faults, though not how the processes race; 0 draws one")
	flags.IntVar(&s.members, "members", 3, "how many members, from 3 to 9")
	flags.Float64Var(&s.cores, "cores", 0.25, "each host's CPU limit")
	flags.StringVar(&s.dir, "dir", "", "a new `DIRECTORY` for the records and logs, which are kept (default a temporary one)")
	root.AddCommand(&cobra.Command{
		Use: "check DIRECTORY", Short: "Judge the records of a soak again, or of one that still runs", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return judge(args[0]) },
	})
	root.CompletionOptions.DisableDefaultCmd = true
	err := root.ExecuteContext(ctx)
	if stop(); err != nil {
		os.Exit(1)
	}
}

func (s settings) run(ctx context.Context) (err error) {
	switch {
	case s.members < 3 || s.members > 9:
		return fmt.Errorf("--members is %d, and must be from 3 to 9", s.members)
	case s.duration <= 0:
		return fmt.Errorf("--duration is %v, and must be positive", s.duration)
	case !(s.cores >= 0.1):
		return fmt.Errorf("--cores is %v, and must be at least 0.1", s.cores)
	}
	if err := netlab.Check(); err != nil {
		return err
	}
	if s.dir == "" {
		s.dir, err = os.MkdirTemp("", "caucus-soak-")
	} else if s.dir, err = filepath.Abs(s.dir); err == nil {
		err = os.Mkdir(s.dir, 0o700)
	}
	if err != nil {
		return err
	}
	if s.seed == 0 {
		s.seed = 1 + rand.Uint64N(1e9)
	}
	fmt.Printf("Seed %d. The records and logs are in %s.\n", s.seed, s.dir)
	if err := prepare(ctx, s.dir); err != nil {
		return err
	}
	l := &lab{settings: s}
	if err := errors.Join(l.soak(ctx), l.close()); err != nil {
		return err
	}
	return errors.Join(judge(s.dir), context.Cause(ctx))
}

func (l *lab) soak(ctx context.Context) error {
	roles := roles(l.members)
	if err := l.open(roles); err != nil {
		return err
	}
	var sampler sync.WaitGroup
	defer sampler.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	sampler.Go(func() {
		for clock.Sleep(ctx, sampleInterval) {
			for _, h := range l.hosts {
				h.sample()
			}
		}
	})

	l.insist(ctx, "status", "--wait")
	began, random, total := time.Now(), rand.New(rand.NewPCG(l.seed, 0)), 0
	earlyRounds := max(1, int(l.duration/time.Minute/6))
	for round := 0; time.Since(began) < l.duration; round++ {
		faults := plan(random, roles, round < earlyRounds)
		if err := l.storm(ctx, faults); err != nil {
			return err
		}
		l.note(record.Calm, "", "")
		if !clock.Sleep(ctx, calmTime) {
			break
		}
		l.note(record.CalmOver, "", "")
		total += len(faults)
		// On a busy machine the switch delays packets, which is a fault that the list does not show.
		health := l.net.Health()
		fmt.Printf("%v of %v: %d faults; the switch was late with %d of %d packets\n",
			time.Since(began).Round(time.Second), l.duration, total, health.Late, health.Delivered)
	}
	return nil
}
