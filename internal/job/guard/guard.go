package guard

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/job/cpu"
	"github.com/caucus/caucus/internal/job/tree"
)

// respawnPause keeps a guard that dies as it starts from being replaced in a tight loop.
const respawnPause = 100 * time.Millisecond

// Options says what a guard is for.
type Options struct {
	// Commands lets the guard run plans. The calling process then adopts its orphans, and runs
	// ahead of its commands. Without it the guard only proves a crash, and the caller is left as it is.
	Commands bool
	// Work says that plans will be more than health checks, and so may crowd out the guard.
	Work bool
	// Env is the guard's own environment.
	Env []string
}

// Guard is the caller's end of a guard process, which it replaces whenever it dies. A process has
// at most one. It is a proof.Guard, and safe for concurrent use.
type Guard struct {
	options Options
	shared  *shared
	spawn   func() (*link, error)
	value   [32]byte
	members atomic.Pointer[[]netip.AddrPort]
	done    chan struct{}

	mu      sync.Mutex
	link    *link // nil if the guard could not be replaced
	problem error // why not
	running map[int]*running
	free    []int // slots, to be used before a new one
	closed  bool
}

// running is a plan that the guard has been given.
type running struct {
	plan      Plan
	target    atomic.Int64
	guardLost bool
	result    chan Result
}

// Start returns a guard that is ready, so that a command costs one message and one fork.
func Start(options Options) (_ *Guard, err error) {
	g := &Guard{options: options, running: map[int]*running{}, done: make(chan struct{})}
	_, _ = rand.Read(g.value[:]) // it never fails
	if g.shared, g.spawn, err = prepare(options); err != nil {
		return nil, fmt.Errorf("cannot start the guard process: %w", err)
	}
	if g.connect(); g.link == nil {
		return nil, g.problem
	}
	go g.supervise()
	return g, nil
}

func (g *Guard) connect() {
	hello := order{Kind: orderHello, Commands: g.options.Commands}
	if g.options.Work {
		hello.Class = cpu.Reserve()
	} else if hello.Commands {
		hello.Class = cpu.Prefer()
	}
	link, err := g.spawn()
	if err == nil {
		link.send(hello)
		if answer, alive := <-link.reports; alive && answer.Problem == "" {
			g.link = link
			return
		} else if err = ErrGuardLost; alive {
			err = errors.New(answer.Problem)
		}
		link.close(nil)
	}
	g.link, g.problem = nil, fmt.Errorf("cannot start the guard process: %w", err)
}

func (g *Guard) supervise() {
	defer close(g.done)
	for {
		began := time.Now()
		if g.link != nil {
			for r := range g.link.reports {
				g.deliver(r)
			}
		}
		if !g.replace() {
			return
		}
		if time.Since(began) < respawnPause {
			time.Sleep(respawnPause)
		}
	}
}

func (g *Guard) deliver(r report) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.Ended {
		g.finish(r.Slot, r.Result)
	} else {
		g.running[r.Slot].target.Store(int64(r.Target))
	}
}

func (g *Guard) finish(slot int, result Result) {
	g.running[slot].result <- result
	g.running[slot] = nil // the slot stays taken until Run has stopped writing its deadline
}

// replace cleans up after a guard that has gone, and reports whether to carry on.
func (g *Guard) replace() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.link != nil {
		var targets []int
		for _, r := range g.running {
			if r != nil {
				targets = append(targets, int(r.target.Swap(0)))
			}
		}
		g.link.close(targets)
	}
	if g.link = nil; !g.closed {
		g.connect()
	}
	for slot, r := range g.running {
		if r == nil {
			continue
		}
		if r.guardLost = true; r.plan.Loss != nil && g.link != nil {
			g.link.send(order{Kind: orderStart, Slot: slot, Plan: &r.plan, LossOnly: true})
		} else {
			g.finish(slot, Result{})
		}
	}
	g.sendProof() // last, so that the new guard proves nothing before it knows every hook that is owed
	return !g.closed
}

func (g *Guard) sendProof() {
	if members := g.members.Load(); members != nil && g.link != nil && !g.closed {
		g.link.send(order{Kind: orderProve, Value: g.value, Members: *members})
	}
}

func (g *Guard) send(o order) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.link != nil {
		g.link.send(o)
	}
}

// Run carries out the plan, and returns when nothing is left of its trees. When ctx ends, the
// running tree gets SIGTERM, and SIGKILL after the grace. It gets SIGKILL before the lease ends in any case.
func (g *Guard) Run(ctx context.Context, lease Lease, plan Plan) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	r := &running{plan: plan, result: make(chan Result, 1)}
	slot, renewed, err := g.begin(r, lease)
	if err != nil {
		return Result{}, err
	}
	defer g.vacate(slot)
	deadline := &g.shared.deadlines[slot]
	// The guard has half the margin to itself. After that this process strikes too, in case the guard is stuck.
	untilOverdue := func() time.Duration { return deadline.get().Sub(clock.Now()) - plan.LossTime - plan.Margin/2 }
	overdue := time.NewTimer(untilOverdue())
	defer overdue.Stop()
	for stop := ctx.Done(); ; {
		select {
		case <-renewed:
			renewed = publish(lease, deadline)
			g.cutIfOver(lease, deadline)
		case <-stop:
			stop = nil
			g.cutIfOver(lease, deadline)
			g.send(order{Kind: orderStop, Slot: slot})
		case <-overdue.C:
			if left := untilOverdue(); left > 0 {
				overdue.Reset(left)
			} else if target := r.target.Load(); target != 0 {
				tree.Strike(int(target))
			}
		case result := <-r.result:
			if r.guardLost {
				return result, ErrGuardLost
			}
			return result, nil
		}
	}
}

func (g *Guard) begin(r *running, lease Lease) (slot int, renewed <-chan struct{}, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch slot = len(g.running); {
	case g.closed:
		return 0, nil, ErrGuardLost
	case g.link == nil:
		return 0, nil, g.problem
	case slot == maxPlans:
		return 0, nil, fmt.Errorf("%d commands are running, which is the limit", maxPlans)
	case len(g.free) > 0:
		slot, g.free = g.free[len(g.free)-1], g.free[:len(g.free)-1]
	}
	g.running[slot] = r
	g.shared.deadlines[slot].Store(0)
	renewed = publish(lease, &g.shared.deadlines[slot])
	g.link.send(order{Kind: orderStart, Slot: slot, Plan: &r.plan})
	return slot, renewed, nil
}

func (g *Guard) vacate(slot int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.running, slot)
	g.free = append(g.free, slot)
}

// cutIfOver takes back the time that a lease had granted, if it has ended early.
func (g *Guard) cutIfOver(lease Lease, deadline *instant) {
	if lease.Remaining() <= 0 {
		deadline.Store(int64(clock.Now()))
		g.send(order{Kind: orderCut})
	}
}

// publish shows the guard when the lease ends, and returns the channel of its next renewal.
func publish(lease Lease, deadline *instant) (renewed <-chan struct{}) {
	renewed = lease.Renewed()
	now := clock.Now() // read first, so that a pause here errs on the early side
	deadline.raise(now.Add(lease.Remaining()))
	return renewed
}

// Signal passes a signal to the work of every plan, but not to hooks or checks.
func (g *Guard) Signal(signal syscall.Signal) { g.send(order{Kind: orderSignal, Signal: signal}) }

// Hash returns the SHA-256 of the value that proves this process's crash.
func (g *Guard) Hash() [32]byte { return sha256.Sum256(g.value[:]) }

// SetMembers replaces the addresses that the proof goes to.
func (g *Guard) SetMembers(members []netip.AddrPort) {
	g.members.Store(&members)
	go func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.sendProof()
	}()
}

// Reserve holds the proof back until the given time.
func (g *Guard) Reserve(until clock.Time) { g.shared.reserved.raise(until) }

// Close ends the guard, after any plan that still runs has been killed. It sends no proof.
func (g *Guard) Close() {
	g.mu.Lock()
	if !g.closed && g.link != nil {
		g.link.send(order{Kind: orderProve})
		g.link.hangUp()
	}
	g.closed = true
	g.mu.Unlock()
	<-g.done
}
