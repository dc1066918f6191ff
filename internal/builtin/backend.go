package builtin

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/caucus/caucus/internal/builtin/node"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/clock/alarm"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// Backend implements election.Backend. It runs the node on its callers' goroutines, under one lock,
// so that a packet costs no hand-off. Only the disk has goroutines of its own.
type Backend struct {
	clock    clock.Source
	name     string
	listener election.Listener
	// soloRound is the last that a solo node's standby granted itself, and that its voter has yet to hear.
	soloRound atomic.Pointer[[]byte]
	bypass    bypass       // nil on a solo node
	changed   func()       // follows a change in the mesh
	release   func() error // frees what the node runs on

	mu      sync.Mutex
	node    *node.Node
	alarm   *alarm.Alarm
	alarmAt clock.Time
	left    chan struct{} // while Close waits
	closed  bool
}

func newBackend(setup election.Setup, n *node.Node, bypass bypass) *Backend {
	b := &Backend{clock: setup.Clock, name: setup.Name, listener: setup.Listener, bypass: bypass, node: n, alarmAt: clock.Never}
	b.alarm = alarm.New(alarm.Calls{Ring: func() { b.step(func(clock.Time) { b.alarmAt = clock.Never }) }, StandIn: b.standIn})
	return b
}

// drive is step for any goroutine but those that renew the lease. One that was preempted under the
// lock in a busy program would keep them out for seconds.
func (b *Backend) drive(call func(now clock.Time)) bool {
	alarm.BeforeLock()
	return b.step(call)
}

// step makes one call of the node, then lets it do whatever that made due. It reports whether the
// backend was still open.
func (b *Backend) step(call func(now clock.Time)) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return false
	}
	now := b.clock()
	if round := b.soloRound.Swap(nil); round != nil {
		b.node.Receive(now, b.name, *round)
	}
	call(now)
	if b.left != nil && b.node.Left(now) {
		close(b.left)
		b.left = nil
	}
	// An alarm that rings early costs less than moving it for every packet.
	if wake := b.node.Tick(now); wake < b.alarmAt {
		b.alarmAt = wake
		b.alarm.Set(max(wake, now).Sub(b.clock()))
	}
	return true
}

// Receive takes in a message from the mesh.
func (b *Backend) Receive(from string, payload []byte) {
	b.step(func(now clock.Time) { b.node.Receive(now, from, payload) })
}

// Changed is called once to begin, and then whenever the mesh has changed.
func (b *Backend) Changed() {
	b.changed()
	b.drive(func(clock.Time) {})
}

// Introduce returns what the mesh tells another node in a handshake.
func (b *Backend) Introduce() (introduction []byte) {
	b.drive(func(clock.Time) { introduction = b.node.Introduce() })
	return introduction
}

// Meet takes in another node's introduction.
func (b *Backend) Meet(name string, introduction []byte) {
	b.drive(func(now clock.Time) { b.node.Meet(now, name, introduction) })
}

// Acting reports whether any term has yet to be released.
func (b *Backend) Acting() (acting bool) {
	b.drive(func(clock.Time) { acting = b.node.Participant.Acting() })
	return acting
}

// Crashed takes in a guard's proof.
func (b *Backend) Crashed(value [32]byte) {
	b.step(func(now clock.Time) { b.node.Crashed(now, value) })
}

// Follow implements election.Backend.
func (b *Backend) Follow(name string, follow bool) {
	b.drive(func(clock.Time) { b.node.Participant.Follow(name, follow) })
}

// Stand implements election.Backend.
func (b *Backend) Stand(name string, candidacy *pb.Candidacy) {
	b.drive(func(now clock.Time) { b.node.Participant.Stand(now, name, candidacy) })
}

// Withdraw implements election.Backend.
func (b *Backend) Withdraw(name string) {
	b.drive(func(now clock.Time) { b.node.Participant.Withdraw(now, name) })
}

// Offer implements election.Backend.
func (b *Backend) Offer(profile *pb.Profile) {
	b.drive(func(now clock.Time) { b.node.Offer(now, profile) })
}

// Finish implements election.Backend.
func (b *Backend) Finish(term *election.Term, failure error) {
	b.drive(func(now clock.Time) { b.node.Participant.Finish(now, term, failure) })
}

// SetBusy implements election.Backend.
func (b *Backend) SetBusy(term *election.Term, busy bool) (goesOn bool) {
	b.drive(func(now clock.Time) { goesOn = b.node.Participant.SetBusy(now, term, busy) })
	return goesOn
}

// ReadCheckpoint implements election.Backend.
func (b *Backend) ReadCheckpoint(term *election.Term, done func(election.Saved, error)) {
	if !b.drive(func(clock.Time) { b.node.Participant.ReadCheckpoint(term, done) }) {
		done(election.Saved{}, election.ErrTermOver)
	}
}

// WriteCheckpoint implements election.Backend.
func (b *Backend) WriteCheckpoint(term *election.Term, value []byte, done func(election.Saved, error)) {
	if !b.drive(func(clock.Time) { b.node.Participant.WriteCheckpoint(term, value, done) }) {
		done(election.Saved{}, election.ErrTermOver)
	}
}

// Inspect implements election.Backend.
func (b *Backend) Inspect(look func(election.Snapshot)) {
	if !b.drive(func(now clock.Time) { look(b.node.Snapshot(now)) }) {
		look(election.Snapshot{Waiting: "this node is closed"})
	}
}

// Do implements election.Backend.
func (b *Backend) Do(order election.Order) (done bool, err error) {
	err = election.ErrNotLeader
	b.drive(func(now clock.Time) { done, err = b.node.Do(now, order) })
	return done, err
}

// Close implements election.Backend.
func (b *Backend) Close() error {
	left := make(chan struct{})
	if !b.drive(func(now clock.Time) { b.node.Leave(now); b.left = left }) {
		return nil
	}
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for waiting := true; waiting; {
		select {
		case <-left:
			waiting = false
		case <-ticker.C:
			b.drive(func(clock.Time) {})
		}
	}
	b.mu.Lock()
	b.closed = true
	b.alarm.Close()
	b.node.Participant.Outbox.Abandon(b.clock())
	b.mu.Unlock()
	return b.release()
}
