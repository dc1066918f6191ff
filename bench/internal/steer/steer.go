//go:build linux

// Package steer measures what 'caucus steer etcd --apply' does for the write latency of a real etcd.
package steer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caucus/caucus/bench/internal/part"
	"github.com/caucus/caucus/internal/clock"
)

const writes = 101

// Run tries every member as leader, then lets Caucus steer away from the worst.
func Run(ctx context.Context, lab part.Lab) error {
	matrix, err := lab.Network("wan")
	if err != nil {
		return err
	}
	lab.Try(ctx, "steering", 4*time.Minute, func(ctx context.Context) error {
		c, err := startEtcd(ctx, matrix, lab.Path("server"), lab.Dir)
		if err != nil {
			return err
		}
		defer c.stop()
		return compare(ctx, lab, c)
	})
	return nil
}

func compare(ctx context.Context, lab part.Lab, c *etcdCluster) error {
	record := lab.Column(fmt.Sprintf("A write at etcd's leader: median of %d", writes), "ms")
	var (
		medians []time.Duration
		total   time.Duration
	)
	for i := range c.names {
		median, err := c.medianUnder(ctx, i, writes)
		if err != nil {
			return err
		}
		medians, total = append(medians, median), total+median
	}
	worst := slices.Index(medians, slices.Max(medians))
	before, err := c.medianUnder(ctx, worst, writes)
	if err != nil {
		return err
	}
	record("the average of the five leaders", clock.Milliseconds(total)/float64(len(medians)))
	record("before: the worst, "+c.names[worst], clock.Milliseconds(before))

	steer := lab.Command(ctx, lab.Path("caucus"), "steer", "etcd", "--endpoints", clientURL(worst), "--apply")
	var output strings.Builder
	steer.Stdout, steer.Stderr = &output, &output
	if err := c.net.Do(worst, steer.Run); err != nil {
		return fmt.Errorf("caucus steer etcd: %w: %s", err, &output)
	}
	leader, err := c.leader(ctx)
	if err != nil {
		return err
	}
	after, err := c.medianWrite(ctx, leader, writes)
	if err == nil {
		record("after `caucus steer etcd --apply`: "+c.names[leader], clock.Milliseconds(after))
	}
	return err
}
