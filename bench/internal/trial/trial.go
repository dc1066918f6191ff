//go:build linux

// Package trial runs experiments, each on a fresh cluster and a fresh network.
package trial

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/caucus/caucus/bench/internal/beat"
	"github.com/caucus/caucus/bench/internal/cluster"
	"github.com/caucus/caucus/bench/internal/netlab"
	"github.com/caucus/caucus/bench/internal/results"
)

const (
	pollEvery  = 50 * time.Millisecond
	settleTime = 3 * time.Second
	// patience is the longest wait for a leader.
	patience = 20 * time.Second
)

// trial is one scenario on one system.
type trial struct {
	ctx      context.Context
	settings results.Settings
	index    int
	rng      *rand.Rand // the same draws for every system at the same seed and index
	net      *netlab.Net
	cluster  cluster.Cluster
	timeline beat.Timeline
	leader   int // before any fault
	metrics  map[results.Metric]float64
}

func (p Plan) runTrial(ctx context.Context, j job) (err error) {
	t := &trial{
		ctx: ctx, settings: p.Settings, index: j.sample.Trial,
		rng: rand.New(rand.NewPCG(p.Settings.Seed, uint64(j.sample.Trial))), metrics: map[results.Metric]float64{},
	}
	dir := filepath.Join(p.Dir, fmt.Sprintf("%s-%s-%s-%d", j.system.Name, j.scenario.Name, j.network.Label, t.index))
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if !p.Keep {
		defer os.RemoveAll(dir)
	}
	if t.net, err = netlab.New(j.network, t.rng.Uint64()); err != nil {
		return err
	}
	t.cluster = cluster.Cluster{
		System: j.system, Programs: p.Programs, Net: t.net, Dir: dir, BeatInterval: max(j.scenario.beatInterval, beat.Interval),
	}
	defer func() {
		j.sample.Packets = t.net.Health()
		t.cluster.Stop()
		err = errors.Join(err, t.net.Close())
	}()
	if err := t.settle(); err != nil {
		return err
	}
	j.sample.Leader = t.net.Names[t.leader]
	t.metrics[results.LeaderRTT], t.metrics[results.BestRTT] = t.net.MeanRTT(t.leader), t.net.MeanRTT(0)
	for i := range t.net.Len() {
		t.metrics[results.BestRTT] = min(t.metrics[results.BestRTT], t.net.MeanRTT(i))
	}
	if err := j.scenario.run(t); err != nil {
		return err
	}
	if j.system.Fenced {
		t.flag(results.TokensFell, !t.timeline.TokensRose())
	}
	j.sample.Metrics = t.metrics
	return nil
}

// settle starts the nodes, waits for a first leader, lets settleTime pass, and then waits until one
// node alone has led for a second. The random extra keeps faults out of phase with a system's timers.
func (t *trial) settle() error {
	for _, i := range t.rng.Perm(t.net.Len()) { // no node is always first
		if err := t.cluster.Start(i); err != nil {
			return err
		}
	}
	extra := time.Duration(t.rng.Int64N(int64(time.Second)))
	ok, err := t.until(patience, func() bool { return len(t.timeline) > 0 })
	if ok {
		if err := t.sleep(settleTime + extra); err != nil {
			return err
		}
		ok, err = t.until(patience, func() bool {
			now := t.timeline.Current()
			return len(now) == 1 && beat.Now()-now[0].From > time.Second
		})
	}
	if err != nil {
		return err
	}
	if !ok {
		return fmt.Errorf("no steady leader within %s on a healthy network", patience)
	}
	t.leader = t.timeline.Current()[0].Node
	return nil
}

// until follows the beats until done reports true or limit has passed.
func (t *trial) until(limit time.Duration, done func() bool) (bool, error) {
	for end := beat.Now() + limit; ; {
		events, err := t.cluster.Events()
		if err != nil {
			return false, err
		}
		t.timeline.Add(events)
		if done() {
			return true, nil
		}
		left := end - beat.Now()
		if left <= 0 {
			return false, nil
		}
		select {
		case <-time.After(min(left, pollEvery)):
		case <-t.ctx.Done():
			return false, context.Cause(t.ctx)
		}
	}
}

func (t *trial) sleep(d time.Duration) error {
	_, err := t.until(d, func() bool { return false })
	return err
}

// finish ends the period measured since start, waits until every stop within it is known, and
// records what every fault is judged on.
func (t *trial) finish(start time.Duration) (end time.Duration, err error) {
	end = beat.Now()
	err = t.sleep(beat.Silence(t.cluster.BeatInterval) + pollEvery)
	_, _, many := t.timeline.Cover(start, end)
	t.ms(results.OverlapMs, many)
	t.flag(results.Overlapped, t.timeline.Overlapped(start, end))
	t.metrics[results.Changes] = float64(t.timeline.Changes(start, end))
	return end, err
}

// follower draws a node other than the leader.
func (t *trial) follower() int {
	return (t.leader + 1 + t.rng.IntN(t.net.Len()-1)) % t.net.Len()
}

func (t *trial) ms(metric results.Metric, d time.Duration) {
	t.metrics[metric] = float64(d.Microseconds()) / 1000
}

func (t *trial) flag(metric results.Metric, yes bool) {
	t.metrics[metric] = 0
	if yes {
		t.metrics[metric] = 1
	}
}
