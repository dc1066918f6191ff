// Package lease keeps a lease among the members themselves, on etcd's Raft.
//
// Raft allows one leader for each term, not one at a time, so a lease sits on top. The Raft leader
// sends renewals, and may act while a majority's answers last (reign.go). Whoever answers keeps a
// horizon (horizon.go), and passes it on with its next vote, so that the next leader waits the old
// lease out (campaign.go). The log holds only the roster.
//
// A Machine has no I/O, goroutine or clock of its own: time and messages go in, and messages and
// writes come out. The same code therefore runs in a node and in the simulator.
package lease

import (
	"log/slog"
	"math/rand/v2"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/mesh/route"
	"github.com/caucus/caucus/internal/tenure"
)

// DefaultLength is the shortest lease unless one is configured.
const DefaultLength = 500 * time.Millisecond

// Host is the world around a Machine. No method may block or call the Machine.
type Host interface {
	tenure.Network
	// Save starts to replace the stored state. Machine.Saved must follow, before which Save is not
	// called again.
	Save(state []byte)
}

// Config describes one member.
type Config struct {
	Name      string
	ID        uint64            // the data directory's, and so new after a wipe
	Peers     map[string]string // name to address, this member included
	Lease     time.Duration     // the shortest lease
	Grace     time.Duration
	Profile   place.Profile
	Seed      uint64
	WallClock func() time.Time // read once, by the founder
	Logger    *slog.Logger
}

// Machine is one member's side of the lease. Each call gives it the time, which never goes back.
// After any call, State may have changed, and Tick is due at Wake.
type Machine struct {
	config Config
	host   Host
	random *rand.Rand

	now  clock.Time
	wake clock.Time

	seat     tenure.Seat
	horizons horizons
	strain   strain
	mover    place.Mover

	journal journal
	roster  roster
	raft    *raft.RawNode // nil until the cluster is founded
	role    raft.StateType

	peers     peers
	founding  founding
	following following
	campaign  campaign
	ballot    ballot
	reign     *reign // while this member is the Raft leader
	parting   parting
}

// New restores a member from what it last saved, which is nil for a new data directory.
func New(now clock.Time, config Config, stored []byte, host Host) (*Machine, error) {
	m := &Machine{
		config: config, host: host, now: now, wake: now,
		random: rand.New(rand.NewPCG(config.Seed, config.ID)),
		seat:   tenure.Seat{Grace: config.Grace, Notice: tenure.Notice(config.Lease)},
	}
	m.seat.Offer(now, config.Profile)
	m.peers.list = hashNames(config.Peers)
	if stored == nil {
		return m, nil
	}
	state, err := decodeState(stored)
	if err != nil {
		return nil, err
	}
	// Whatever this member promised before it stopped, it promised for no longer than this.
	m.horizons.assume(now.Add(state.Ceiling))
	m.journal.restore(state)
	m.startRaft(state.Roster)
	return m, nil
}

// Wake returns when Tick is next due.
func (m *Machine) Wake() clock.Time { return m.wake }

// Tick lets time pass. Call it also when the host's view has changed.
func (m *Machine) Tick(now clock.Time) {
	m.begin(now)
	m.settle()
}

// Receive takes in another member's message.
func (m *Machine) Receive(now clock.Time, from string, payload []byte) {
	m.begin(now)
	if msg, err := decodeMessage(payload); err == nil && m.addressedHere(msg.envelope) {
		m.peers.remember(from, msg.From)
		m.dispatch(sender{from, msg.From}, msg)
	}
	m.settle()
}

// Offer states on what terms this member would lead.
func (m *Machine) Offer(now clock.Time, profile place.Profile) {
	m.begin(now)
	m.seat.Offer(now, profile)
	m.reviewSoon()
	m.settle()
}

// Saved reports the outcome of the last Host.Save.
func (m *Machine) Saved(now clock.Time, err error) {
	m.begin(now)
	m.journal.saved(now, err)
	m.pump()
	m.settle()
}

// State returns who leads, and this member's own term.
func (m *Machine) State() tenure.State {
	state := tenure.State{Hold: m.seat.Hold()}
	switch f := &m.following; {
	case m.now < state.Hold.Deadline:
		state.Leader = tenure.Leader{Name: m.config.Name, Token: state.Hold.Token, Cause: m.parting.began}
	case f.renewal.Holding && f.live(m.now):
		state.Leader = tenure.Leader{Name: f.leader.name, Token: m.roster.token(f.renewal.Term), Cause: f.renewal.Cause}
	}
	return state
}

// sender is a member as one message names it.
type sender struct {
	name string
	id   uint64
}

// addressedHere keeps clusters apart, and keeps a wiped member from answering for its old self.
func (m *Machine) addressedHere(e envelope) bool {
	return (e.To == everyone || e.To == m.config.ID) && (e.Cluster == m.roster.Cluster || e.Kind == kindWelcome)
}

func (m *Machine) dispatch(from sender, msg message) {
	switch body := msg.body.(type) {
	case *question:
		m.answerFounder(from, body)
	case *blank:
		m.countBlank(from, body)
	case *welcome:
		m.heedWelcome(body)
	case *renewal:
		m.answerRenewal(from, body)
	case *answer:
		m.countAnswer(from, body)
	case *release:
		m.heedRelease(from, body)
	case *raftMessage:
		m.receiveRaft(from, body)
	}
}

func (m *Machine) begin(now clock.Time) {
	if m.reign != nil {
		m.strain.stalled(now, now.Sub(m.wake))
	}
	m.now = now
	m.seat.Advance(now)
}

// settle does whatever is due, and works out when more will be.
func (m *Machine) settle() {
	m.wake = clock.Never
	m.observe()
	if m.raft == nil {
		m.tryFounding()
	}
	if m.raft != nil {
		if m.reign == nil {
			m.follow()
			m.stand()
		}
		if m.reign != nil {
			m.lead()
		}
		m.repeatRelease()
		m.welcomePeers()
		m.write()
	}
	m.announce()
	m.wakeBy(m.seat.Wake(m.now))
}

// due reports whether at has come. If not, it asks to be woken then.
func (m *Machine) due(at clock.Time) bool {
	if m.now >= at {
		return true
	}
	m.wakeBy(at)
	return false
}

// schedule returns the instant after delay, and asks to be woken then.
func (m *Machine) schedule(delay time.Duration) clock.Time {
	at := m.now.Add(delay)
	m.wakeBy(at)
	return at
}

func (m *Machine) wakeBy(at clock.Time) { m.wake = min(m.wake, at) }

func (m *Machine) upTo(limit time.Duration) time.Duration {
	return time.Duration(m.random.Int64N(int64(limit)))
}

func (m *Machine) send(to sender, body body, reach route.Reach) {
	m.host.Send(to.name, m.seal(to.id, body), reach)
}

func (m *Machine) broadcast(body body, reach route.Reach) {
	m.host.Broadcast(m.seal(everyone, body), reach)
}

func (m *Machine) seal(to uint64, body body) []byte {
	return message{envelope{Kind: body.kind(), Cluster: m.roster.Cluster, From: m.config.ID, To: to}, body}.encode()
}

func reachFor(urgent bool) route.Reach {
	if urgent {
		return route.Flood
	}
	return route.Shortest
}
