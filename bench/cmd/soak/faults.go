//go:build linux

package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/caucus/caucus/bench/internal/soak/record"
	"github.com/caucus/caucus/internal/clock"
)

// target is the hosts that a kind of fault strikes.
type target int

const (
	anyHost     target = iota
	mortalHost         // one that is not spared
	guardedHost        // one that is not spared, and has a guard
	candidate          // one that stands in an election
	allMembers         // or all but the spared one, once that is being measured
	network
)

// kind is a way to do harm. Its strike lasts while hold runs, and mends the harm before it returns.
type kind struct {
	name   string
	target target
	weight int
	strike func(s strike) error
}

// strike is a fault in progress.
type strike struct {
	*lab
	ctx    context.Context
	host   *host // nil for a fault of the network
	random *rand.Rand
	hold   func()
}

var kinds = []kind{
	{"SIGKILL", mortalHost, 4, restartAfter(syscall.SIGKILL)},
	{"SIGTERM", mortalHost, 3, restartAfter(syscall.SIGTERM)},
	{"SIGKILL of every process", mortalHost, 2, powerCycle},
	{"SIGKILL of the guard", guardedHost, 1, func(s strike) error { s.host.killGuard(); s.hold(); return nil }},
	{"SIGKILL of the members", allMembers, 1, restartAfter(syscall.SIGKILL)},
	{"SIGTERM of the members", allMembers, 1, restartAfter(syscall.SIGTERM)},
	{"SIGSTOP", anyHost, 4, func(s strike) error { return pause(s, s.host.node.Load().signal) }},
	{"SIGSTOP of every process", anyHost, 2, func(s strike) error { return pause(s, s.host.cgroup.signal) }},
	{"busy loop", anyHost, 2, busyLoop},
	{"full cut", anyHost, 3, func(s strike) error {
		return s.holdCut(func(from, to int) bool { return from == s.host.index || to == s.host.index })
	}},
	{"inward cut", anyHost, 2, func(s strike) error { return s.holdCut(func(_, to int) bool { return to == s.host.index }) }},
	{"outward cut", anyHost, 2, func(s strike) error { return s.holdCut(func(from, _ int) bool { return from == s.host.index }) }},
	{"partial cut", network, 2, partialCut},
	{"split", network, 2, split},
	{"packet loss", network, 1, func(s strike) error { s.net.Degrade(0.2, 1); s.hold(); s.net.Degrade(0, 0); return nil }},
	{"drain", candidate, 2, drain},
	{"transfer", candidate, 2, transfer},
}

func restartAfter(signal syscall.Signal) func(strike) error {
	return func(s strike) error {
		s.host.end(signal)
		s.hold()
		return s.host.start()
	}
}

func powerCycle(s strike) error {
	s.host.powerOff()
	s.hold()
	return s.host.start()
}

func pause(s strike, signal func(syscall.Signal)) error {
	signal(syscall.SIGSTOP)
	s.hold()
	signal(syscall.SIGCONT)
	return nil
}

// busyLoop uses up the host's CPU limit.
func busyLoop(s strike) error {
	p, err := s.host.spawn("sh", "-c", "while :; do :; done")
	if err != nil {
		return err
	}
	s.hold()
	p.doomed.Store(true)
	p.signal(syscall.SIGKILL)
	<-p.done
	return nil
}

func (s strike) holdCut(down cut) error {
	defer s.cut(down)()
	s.hold()
	return nil
}

// partialCut takes down a third of the directed links.
func partialCut(s strike) error {
	down := map[[2]int]bool{}
	for from := range s.hosts {
		for to := range s.hosts {
			down[[2]int{from, to}] = s.random.IntN(3) == 0
		}
	}
	return s.holdCut(func(from, to int) bool { return down[[2]int{from, to}] })
}

func split(s strike) error {
	sides := s.random.Uint64()
	return s.holdCut(func(from, to int) bool { return sides>>from&1 != sides>>to&1 })
}

func drain(s strike) error {
	_ = s.operate("drain", s.host.name) // another fault may be in its way
	s.hold()
	s.insist(s.ctx, "undrain", s.host.name)
	return nil
}

func transfer(s strike) error {
	which := []string{"--election", s.host.election}
	if s.host.shards > 0 && s.random.IntN(2) == 0 {
		which = append(which, "--shard", strconv.Itoa(s.random.IntN(s.host.shards)))
	}
	_ = s.operate(slices.Concat([]string{"transfer", s.host.name}, which)...) // another fault may be in its way
	s.hold()
	s.insist(s.ctx, slices.Concat([]string{"transfer", "--auto"}, which)...)
	return nil
}

// inflict carries out one fault, on all its hosts at once.
func (l *lab) inflict(ctx context.Context, f fault) error {
	hosts, names := []*host{nil}, []string(nil)
	if len(f.hosts) > 0 {
		hosts = nil
	}
	for _, i := range f.hosts {
		hosts, names = append(hosts, l.hosts[i]), append(names, l.hosts[i].name)
	}
	l.note(record.Fault, f.kind.name, strings.Join(names, ","))
	defer l.note(record.Mended, f.kind.name, strings.Join(names, ","))
	errs := make([]error, len(hosts))
	var strikes sync.WaitGroup
	for i, h := range hosts {
		strikes.Go(func() {
			errs[i] = f.kind.strike(strike{l, ctx, h, rand.New(rand.NewPCG(f.seed, 0)), func() { clock.Sleep(ctx, f.span) }})
		})
	}
	strikes.Wait()
	return errors.Join(errs...)
}

// storm carries out a round's faults, and returns once all are mended. A fault whose host is still
// busy with an earlier one waits for it.
func (l *lab) storm(ctx context.Context, faults []fault) error {
	began, errs := time.Now(), make([]error, len(faults))
	latest := map[int]chan struct{}{}
	var running sync.WaitGroup
	for i, f := range faults {
		var earlier []chan struct{}
		done := make(chan struct{})
		for _, host := range f.hosts {
			if latest[host] != nil {
				earlier = append(earlier, latest[host])
			}
			latest[host] = done
		}
		running.Go(func() {
			defer close(done)
			clock.Sleep(ctx, f.at-time.Since(began))
			for _, mended := range earlier {
				<-mended
			}
			if ctx.Err() == nil {
				errs[i] = l.inflict(ctx, f)
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}
