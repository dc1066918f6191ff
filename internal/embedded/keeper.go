// Package embedded is the built-in engine: it gives a lease machine a real clock, mesh and disk.
package embedded

import (
	"cmp"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/lease"
	"github.com/caucus/caucus/internal/tenure"
)

// Disk is where a member keeps its state.
type Disk interface {
	ID() uint64
	State() []byte
	Save(state []byte) error
	Close() error
}

// Keeper runs the machine on its callers' goroutines, under one lock, so that a packet costs no
// hand-off. Only writes to the disk have a goroutine of their own.
type Keeper struct {
	setup tenure.Setup
	disk  Disk

	writes chan []byte
	writer chan struct{} // closed when the writer has ended

	mu        sync.Mutex
	machine   *lease.Machine
	published tenure.State
	timer     *time.Timer
	timerAt   clock.Time
	closed    bool
}

// New restores a member from its disk, which it then owns. Nothing happens until the first call.
func New(setup tenure.Setup, disk Disk) (*Keeper, error) {
	k := &Keeper{setup: setup, disk: disk, writes: make(chan []byte, 1), writer: make(chan struct{}), timerAt: clock.Never}
	machine, err := lease.New(setup.Clock(), lease.Config{
		Name: setup.Name, ID: disk.ID(), Peers: setup.Peers, Profile: setup.Profile,
		Lease: cmp.Or(setup.Lease, lease.DefaultLength), Grace: setup.Grace,
		Seed: rand.Uint64(), WallClock: time.Now, Logger: setup.Logger,
	}, disk.State(), host{setup.Network, k.writes})
	if err != nil {
		return nil, err
	}
	k.machine = machine
	k.timer = time.AfterFunc(time.Duration(clock.Never), k.ring)
	go k.write()
	return k, nil
}

type host struct {
	tenure.Network
	writes chan<- []byte
}

// Save never blocks, since the machine has one write under way at most.
func (h host) Save(state []byte) { h.writes <- state }

func (k *Keeper) write() {
	defer close(k.writer)
	for state := range k.writes {
		err := k.disk.Save(state)
		k.drive(func(now clock.Time) { k.machine.Saved(now, err) })
	}
}

// drive makes one call of the machine, then acts on its new state.
func (k *Keeper) drive(call func(now clock.Time)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed {
		return
	}
	call(k.setup.Clock())
	if state := k.machine.State(); state != k.published {
		k.published = state
		k.setup.Publish(state)
	}
	if wake := k.machine.Wake(); wake != k.timerAt {
		k.timerAt = wake
		k.timer.Reset(wake.Sub(k.setup.Clock()))
	}
}

func (k *Keeper) ring() {
	k.drive(func(now clock.Time) {
		k.timerAt = clock.Never
		k.machine.Tick(now)
	})
}

// Receive implements tenure.Keeper.
func (k *Keeper) Receive(from string, payload []byte) {
	k.drive(func(now clock.Time) { k.machine.Receive(now, from, payload) })
}

// Observe implements tenure.Keeper.
func (k *Keeper) Observe() { k.drive(k.machine.Tick) }

// Offer implements tenure.Keeper.
func (k *Keeper) Offer(profile place.Profile) {
	k.drive(func(now clock.Time) { k.machine.Offer(now, profile) })
}

// Finish implements tenure.Keeper.
func (k *Keeper) Finish(token uint64) {
	k.drive(func(now clock.Time) { k.machine.Finish(now, token) })
}

// Report implements tenure.Keeper.
func (k *Keeper) Report() tenure.Report {
	report := tenure.Report{Waiting: "this node is closed"}
	k.drive(func(now clock.Time) { report = k.machine.Report(now) })
	return report
}

// Do implements tenure.Keeper.
func (k *Keeper) Do(command tenure.Command) (done bool, err error) {
	err = tenure.ErrNotLeader
	k.drive(func(now clock.Time) { done, err = k.machine.Do(now, command) })
	return done, err
}

// Close implements tenure.Keeper.
func (k *Keeper) Close() error {
	k.drive(k.machine.Leave)
	for k.lingering() {
		time.Sleep(5 * time.Millisecond)
	}
	k.mu.Lock()
	k.closed = true
	k.timer.Stop()
	close(k.writes)
	k.mu.Unlock()
	<-k.writer
	return k.disk.Close()
}

func (k *Keeper) lingering() (lingering bool) {
	k.drive(func(now clock.Time) {
		k.machine.Tick(now)
		lingering = k.machine.Lingering()
	})
	return lingering
}

// NoDisk is the disk of a solo node that has no data directory. Its tokens still rise from run to
// run, since each run is a new founding.
type NoDisk struct{}

// ID implements Disk.
func (NoDisk) ID() uint64 { return 1 }

// State implements Disk.
func (NoDisk) State() []byte { return nil }

// Save implements Disk.
func (NoDisk) Save([]byte) error { return nil }

// Close implements Disk.
func (NoDisk) Close() error { return nil }
