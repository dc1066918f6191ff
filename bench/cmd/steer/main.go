//go:build linux

// Command steer measures what 'caucus steer etcd --apply' does for the write latency of a real etcd,
// on an emulated network. docs/steer.md has the method.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/caucus/caucus/bench/internal/netlab"
)

type settings struct {
	etcd, caucus, network, matrix string
	writes                        int
}

func main() {
	var s settings
	flag.StringVar(&s.etcd, "etcd", "etcd", "the etcd `program`")
	flag.StringVar(&s.caucus, "caucus", "", "measure this `program`, and not the checkout")
	flag.StringVar(&s.network, "net", "wan", "wan, or a list of `regions`")
	flag.StringVar(&s.matrix, "matrix", "../delay/aws.csv", "CSV `file` of the regions' round trips, in ms")
	flag.IntVar(&s.writes, "writes", 101, "writes behind each median")
	flag.Parse()
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := s.run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (s settings) run(ctx context.Context) error {
	if s.writes < 1 {
		return errors.New("-writes must be positive")
	}
	table, err := os.ReadFile(s.matrix)
	if err != nil {
		return fmt.Errorf("%w; run 'go -C bench run ./cmd/steer' in a checkout", err)
	}
	matrix, err := netlab.Select(s.network, bytes.NewReader(table))
	if err := errors.Join(err, netlab.Check()); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "caucus-steer-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if s.caucus == "" {
		s.caucus = filepath.Join(dir, "caucus")
		build := exec.CommandContext(ctx, "go", "-C", "..", "build", "-buildvcs=false", "-o", s.caucus, "./cmd/caucus")
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("go build: %w: %s", err, out)
		}
	}
	cluster, err := startEtcd(ctx, matrix, s.etcd, dir)
	if err != nil {
		return err
	}
	defer cluster.stop()
	return s.compare(ctx, cluster)
}

// compare tries every member as leader, then lets Caucus steer away from the worst.
func (s settings) compare(ctx context.Context, c *etcdCluster) error {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	row := func(label string, median time.Duration) {
		fmt.Fprintf(out, "%s\t%6.1f ms\n", label, median.Seconds()*1000)
	}
	fmt.Fprintf(out, "\nleader\tmedian of %d writes at the leader\n", s.writes)

	var (
		medians []time.Duration
		total   time.Duration
	)
	for i, name := range c.names {
		log.Printf("Writing with %s as leader.", name)
		median, err := c.medianUnder(ctx, i, s.writes)
		if err != nil {
			return err
		}
		medians, total = append(medians, median), total+median
		row(name, median)
	}
	row("the average leader", total/time.Duration(len(medians)))

	worst := slices.Index(medians, slices.Max(medians))
	before, err := c.medianUnder(ctx, worst, s.writes)
	if err != nil {
		return err
	}
	row("before: "+c.names[worst], before)

	began := time.Now()
	steer := exec.CommandContext(ctx, s.caucus, "steer", "etcd", "--endpoints", clientURL(worst), "--apply")
	steer.Stdout, steer.Stderr, steer.Env = os.Stdout, os.Stderr, []string{}
	if err := c.net.Do(worst, steer.Run); err != nil {
		return fmt.Errorf("caucus steer etcd: %w", err)
	}
	took := time.Since(began)
	leader, err := c.leader(ctx)
	if err != nil {
		return err
	}
	after, err := c.medianWrite(ctx, leader, s.writes)
	if err != nil {
		return err
	}
	row("after: "+c.names[leader], after)

	health := c.net.Health()
	fmt.Fprintf(out, "\netcd %s. Steering took %.0f s. %d of %d packets were late.\n", c.version, took.Seconds(), health.Late, health.Delivered)
	return out.Flush()
}
