//go:build linux

package trial

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/caucus/caucus/bench/internal/beat"
	"github.com/caucus/caucus/bench/internal/results"
)

func (t *trial) touchesLeader(from, to int) bool { return from == t.leader || to == t.leader }

func isolate(t *trial) error {
	return t.failover(func() error {
		t.net.Cut(t.touchesLeader)
		return nil
	}, nil)
}

func stop(signal syscall.Signal) func(*trial) error {
	return func(t *trial) error {
		return t.failover(func() error { return t.cluster.Signal(t.leader, signal) }, nil)
	}
}

// freeze stops the leader until it has been replaced, then lets it go on.
func freeze(t *trial) error {
	return t.failover(func() error { return t.cluster.Signal(t.leader, syscall.SIGSTOP) }, func() error {
		err := t.sleep(time.Second)
		_ = t.cluster.Signal(t.leader, syscall.SIGCONT) // its own watchdog may have ended it
		return err
	})
}

// failover injects a fault and watches until another node leads, the old leader has stopped, and a
// second more has passed.
func (t *trial) failover(inject, afterwards func() error) error {
	start, took := beat.Now(), patience
	if err := inject(); err != nil {
		return err
	}
	recovered, err := t.until(patience, func() bool {
		i := slices.IndexFunc(t.timeline, func(s beat.Span) bool { return s.Node != t.leader && s.From > start })
		if i >= 0 {
			took = t.timeline[i].From - start
		}
		return i >= 0
	})
	if err == nil && afterwards != nil {
		err = afterwards()
	}
	if err == nil {
		err = t.sleep(time.Second)
	}
	if err == nil {
		_, err = t.until(patience, func() bool { return len(t.timeline.Current()) <= 1 })
	}
	if err == nil {
		_, err = t.finish(start)
	}
	if err != nil {
		return err
	}
	justBefore := t.timeline.At(start - beat.Silence(beat.Interval)/2)
	if !slices.ContainsFunc(justBefore, func(s beat.Span) bool { return s.Node == t.leader }) {
		return errors.New("the leader had stepped down just before the fault")
	}
	t.ms(results.FailoverMs, took)
	t.flag(results.Recovered, recovered)
	return nil
}

// outageLengths is how many are tried, from half of what a system is expected to ride out, by tenths of it.
const outageLengths = 10

// outage cuts the leader off once. A fresh cluster meets each length, so a system that lengthens
// its lease after a near miss gains nothing from the shorter ones.
func outage(t *trial) error {
	const aftermath = 3 * time.Second
	length := t.cluster.System.Expected * time.Duration(5+t.index%outageLengths) / 10
	start, before := beat.Now(), t.timeline.Current()[0]
	t.interrupt(length)
	if err := t.sleep(aftermath); err != nil {
		return err
	}
	end, err := t.finish(start)
	t.ms(results.OutageMs, length)
	t.flag(results.Survived, t.metrics[results.Changes] == 0 && slices.Contains(t.timeline.At(end), before))
	return err
}

// interrupt cuts the leader off for a moment, as a stalled host or switch would.
func (t *trial) interrupt(length time.Duration) {
	t.net.Cut(t.touchesLeader)
	time.Sleep(length)
	t.net.Cut(nil)
}
