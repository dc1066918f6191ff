package hosted

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

const (
	// A start tries this often and this long, so that one silent server among several cannot fail it.
	checkTries   = 3
	checkTimeout = 4 * time.Second
	// lingerFor bounds how long Close waits for its last writes. A busy server can need seconds for a
	// write, a read and a second try, and without them the successor waits out the whole lease.
	lingerFor = 5 * time.Second
	// A timer may stand still while the host is suspended, so the clock is read at least this often.
	longestSleep = time.Second
)

// backend drives a [Machine] against a store. Every decision is made under one lock, which no call of
// the store holds, so a term ends on time however long the server takes.
type backend struct {
	store engine.Store
	clock clock.Source
	ctx   context.Context // of every call; it ends at Close
	stop  context.CancelFunc
	calls sync.WaitGroup

	mu      sync.Mutex
	machine *Machine
	timer   *time.Timer
	watches map[*Request]context.CancelFunc
	left    chan struct{} // made by Close, and closed when there is nothing to linger for
	leaveBy clock.Time    // when it is closed anyway
	closed  bool
}

// Open checks that the server can be used, and returns a backend that stands for nothing yet.
func Open(ctx context.Context, server engine.Engine, setup election.Setup) (election.Backend, error) {
	store, err := server.Open(setup.Cluster)
	if err != nil {
		return nil, err
	}
	if err := check(ctx, store, engine.Access{Scope: engine.DefaultOnly, Write: !setup.Profile.GetWitness()}); err != nil {
		defer store.Close()
		return nil, fmt.Errorf("%s: %w", store.Info().Location, err)
	}
	_, confirms := store.(engine.Confirmer)
	config := Config{Setup: setup, Info: store.Info(), Confirms: confirms, Seed: [2]uint64{rand.Uint64(), rand.Uint64()}}
	b := &backend{store: store, clock: setup.Clock, machine: NewMachine(config, setup.Clock()), watches: map[*Request]context.CancelFunc{}}
	b.ctx, b.stop = context.WithCancel(context.WithoutCancel(ctx))
	setup.Logger.Info("using an engine", "records", config.Info.Location, "lease", b.machine.single.table.lease.length)
	b.event(func(*Machine) { b.timer = time.AfterFunc(longestSleep, func() { b.event(func(*Machine) {}) }) })
	return b, nil
}

func check(ctx context.Context, store engine.Store, access engine.Access) error {
	for range checkTries {
		attempt, cancel := context.WithTimeout(ctx, checkTimeout)
		err := store.Check(attempt, access)
		if err == nil {
			_, err = store.Read(attempt, engine.Default) // it may hold something that is not Caucus's
		}
		timedOut := attempt.Err() != nil && ctx.Err() == nil
		cancel()
		if err == nil || !timedOut {
			return err
		}
	}
	return errors.New("the server does not answer; check its address, and that it has a quorum")
}

// event gives the machine one event, and starts the calls that follow from it.
func (b *backend) event(happen func(*Machine)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.machine.Advance(b.clock(), time.Now())
	if happen(b.machine); b.closed {
		return
	}
	requests, wake := b.machine.Step()
	for _, request := range requests {
		b.start(request)
	}
	now := b.clock()
	switch {
	case b.left == nil:
	case now < b.leaveBy && b.machine.Lingering():
		wake = min(wake, b.leaveBy)
	default:
		close(b.left)
		b.left = nil
	}
	b.timer.Reset(min(wake, now.Add(longestSleep)).Sub(now))
}

func (b *backend) start(request *Request) {
	switch request.Call {
	case StopWatch:
		if stop := b.watches[request.Stops]; stop != nil {
			stop()
		}
	case Watch:
		ctx, stop := context.WithCancel(b.ctx)
		b.watches[request] = stop
		b.calls.Go(func() {
			defer stop()
			err := b.store.Watch(ctx, request.Scope, func(update engine.Update) {
				b.event(func(m *Machine) { m.Watched(request, update) })
			})
			b.event(func(m *Machine) {
				delete(b.watches, request)
				m.Answer(request, Result{Err: err})
			})
		})
	default:
		b.calls.Go(func() {
			result := b.call(request)
			b.event(func(m *Machine) { m.Answer(request, result) })
		})
	}
}

func (b *backend) call(request *Request) (result Result) {
	ctx, cancel := context.WithTimeout(b.ctx, request.Timeout)
	defer cancel()
	switch request.Call {
	case Read:
		result.Record, result.Err = b.store.Read(ctx, request.Record.Name)
	case Swap:
		result.Record, result.Err = b.store.Swap(ctx, request.Record, request.Next)
	case Delete:
		result.Err = b.store.Delete(ctx, request.Record)
	case Confirm:
		result.Err = b.store.(engine.Confirmer).Confirm(ctx, request.Record)
	case Announce:
		result.Err = b.store.(engine.Confirmer).Announce(ctx, request.Process)
	case Absence:
		result.Silence, result.Err = b.store.(engine.Confirmer).Absence(ctx, request.Process)
	default:
		result.Silence, result.Err = b.store.(engine.Confirmer).Silence(ctx, request.Record)
	}
	return result
}

func (b *backend) Follow(name string, follow bool) {
	b.event(func(m *Machine) { m.Follow(name, follow) })
}

func (b *backend) Stand(name string, candidacy *pb.Candidacy) {
	b.event(func(m *Machine) { m.Stand(name, candidacy) })
}

func (b *backend) Withdraw(name string)      { b.event(func(m *Machine) { m.Withdraw(name) }) }
func (b *backend) Offer(profile *pb.Profile) { b.event(func(m *Machine) { m.Offer(profile) }) }

func (b *backend) Finish(term *election.Term, failure error) {
	b.event(func(m *Machine) { m.Participant(term).Finish(m.now, term, failure) })
}

func (b *backend) SetBusy(term *election.Term, busy bool) (goesOn bool) {
	b.event(func(m *Machine) { goesOn = m.Participant(term).SetBusy(m.now, term, busy) })
	return goesOn
}

func (b *backend) ReadCheckpoint(term *election.Term, done func(election.Saved, error)) {
	b.event(func(m *Machine) { m.Participant(term).ReadCheckpoint(term, done) })
}

func (b *backend) WriteCheckpoint(term *election.Term, value []byte, done func(election.Saved, error)) {
	b.event(func(m *Machine) { m.Participant(term).WriteCheckpoint(term, value, done) })
}

func (b *backend) Inspect(look func(election.Snapshot)) {
	b.event(func(m *Machine) { look(m.Snapshot()) })
}

func (b *backend) Do(order election.Order) (done bool, err error) {
	b.event(func(m *Machine) { done, err = m.Do(order) })
	return done, err
}

func (b *backend) Close() error {
	left, first := make(chan struct{}), false
	b.event(func(m *Machine) {
		if first = !m.closing; first {
			b.left, b.leaveBy = left, m.now.Add(lingerFor)
			m.Leave()
		}
	})
	if !first {
		return nil
	}
	<-left
	b.event(func(m *Machine) {
		b.closed = true
		b.timer.Stop()
		m.Stop()
	})
	b.stop()
	b.calls.Wait()
	b.store.Close()
	return nil
}
