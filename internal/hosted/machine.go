package hosted

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// Config is what a [Machine] is built from. It does not use the Setup's Clock.
type Config struct {
	election.Setup
	Info     engine.Info
	Confirms bool      // the store is an [engine.Confirmer]
	Seed     [2]uint64 // random, since it tells this process from all others
}

// Machine is one node's side of the protocol. It is not safe for concurrent use.
//
// Each event is a call of [Machine.Advance], then of any other methods, then of [Machine.Step].
// The methods that share a name with one of [election.Backend] do the same.
type Machine struct {
	config  Config
	timing  timing
	random  *rand.Rand
	process uint64 // the high bits of each of its sessions' keys
	opened  uint64 // how many sessions it has had

	now      clock.Time
	wall     time.Time
	wake     clock.Time
	requests []*Request

	sightings uint64 // counts the states taken in, to order them against requests
	contact   contact
	single    single
	named     named

	everything bool // the node wants to know of every election
	closing    bool
	merged     mergedTable
}

const sessionBits = 16

func processOf(key uint64) uint64 { return key &^ (1<<sessionBits - 1) }

// NewMachine returns a machine that stands for nothing yet.
func NewMachine(config Config, now clock.Time) *Machine {
	m := &Machine{config: config, timing: newTiming(config), random: rand.New(rand.NewPCG(config.Seed[0], config.Seed[1])), now: now}
	m.contact = contact{m: m, heardAt: now, wide: watch{scope: engine.All, startedAt: now.Add(-maxRetry)}}
	m.contact.narrow.startedAt = m.contact.wide.startedAt
	m.single = single{m: m, rollCall: rollCall{callAt: clock.Never}}
	m.single.table = newTableRecord(m, engine.Default, &m.single, m.timing.pace(1).length)
	m.named = named{m: m, sessions: map[uint64]*sessionRecord{}, listedAt: clock.Never}
	m.named.table = newTableRecord(m, tableName, &m.named, m.timing.slowest().length)
	m.process = processOf(m.random.Uint64() | 1<<63)
	return m
}

// newKey never repeats one, since an ended session's record must not be made again.
func (m *Machine) newKey() uint64 {
	if m.opened++; m.opened == 1<<sessionBits {
		m.process, m.opened = processOf(m.random.Uint64()|1<<63), 1
	}
	return m.process | m.opened
}

func (m *Machine) tables() [2]*tableRecord { return [2]*tableRecord{m.single.table, m.named.table} }

// tableOf returns the table that an election is in, and makes sure that it is watched.
func (m *Machine) tableOf(name string) *tableRecord {
	if name == election.Default {
		return m.single.table
	}
	m.named.wide = true
	return m.named.table
}

// denied reports whether the node has the rights to the default record only.
func (m *Machine) denied() bool { return m.contact.wide.denied() }

// record returns the state kept for a record that the watch shows, or nil if it is of no interest.
func (m *Machine) record(heard engine.Record) *record {
	for _, t := range m.tables() {
		if t.Name == heard.Name {
			return t.record
		}
	}
	key, ok := sessionKey(heard.Name)
	if !ok || heard.State == engine.Missing && m.named.sessions[key] == nil {
		return nil
	}
	return m.named.session(key).record
}

func (m *Machine) records(scope engine.Scope) []*record {
	records := []*record{m.single.table.record}
	if scope == engine.All {
		records = append(records, m.named.table.record)
		for _, s := range m.named.ring {
			records = append(records, s.record)
		}
	}
	return records
}

// due reports whether an instant has come. If not, it also asks for a step at that instant.
func (m *Machine) due(at clock.Time) bool {
	if m.now < at {
		m.wake = min(m.wake, at)
	}
	return m.now >= at
}

// Advance begins an event. Now must have been read after whatever the event reports had happened.
func (m *Machine) Advance(now clock.Time, wall time.Time) {
	m.now, m.wall = now, wall
	for _, t := range m.tables() {
		t.advance()
	}
}

// Step ends an event. It returns the calls to make, and when to step again if nothing else happens.
func (m *Machine) Step() (requests []*Request, wake clock.Time) {
	m.wake = clock.Never
	for _, t := range m.tables() {
		t.advance() // a renewal may have been credited too late to be of use
	}
	if m.denied() && !m.named.table.lease.held() {
		m.named.table.refuseAll(m.contact.wide.err)
	}
	m.single.step()
	m.named.step()
	m.contact.step()
	requests, m.requests = m.requests, nil
	return requests, m.wake
}

// Answer takes in what a call returned.
func (m *Machine) Answer(request *Request, result Result) { request.done(result) }

// Follow starts or stops keeping track of an election's leaders.
func (m *Machine) Follow(name string, follow bool) {
	if name == election.Everything {
		m.everything, m.named.wide = follow, m.named.wide || follow
		return
	}
	t := m.tableOf(name)
	t.participant.Follow(name, follow)
	t.observe(name)
	m.single.showForeign()
}

// Stand makes the node a candidate.
func (m *Machine) Stand(name string, candidacy *pb.Candidacy) {
	if name == election.Default && candidacy.GetShards() != 1 {
		m.config.Listener.Refused(name, errors.New("on an engine the default election has one shard; give the shards a name"))
		return
	}
	t := m.tableOf(name)
	t.standing[name] = true
	t.participant.Stand(m.now, name, candidacy)
	t.observe(name)
	m.single.showForeign()
}

// Withdraw ends a candidacy.
func (m *Machine) Withdraw(name string) {
	t := m.tableOf(name)
	delete(t.standing, name)
	t.participant.Withdraw(m.now, name)
}

// Offer replaces the node's profile.
func (m *Machine) Offer(profile *pb.Profile) {
	for _, t := range m.tables() {
		t.participant.Offer(m.now, profile)
	}
}

// Participant returns the participant that a term belongs to.
func (m *Machine) Participant(term *election.Term) *election.Participant {
	return m.tableOf(term.Election).participant
}

// Leave ends the node's sessions as soon as their terms have finished, and opens no more.
func (m *Machine) Leave() {
	m.closing = true
	for _, t := range m.tables() {
		t.participant.Wind(m.now, &pb.Reason{Cause: pb.Cause_RESIGNED})
	}
}

// Lingering reports, after Leave, whether stopping now would make others wait for nothing. A node that
// has been out of touch for a whole lease has no wait left to spare them.
func (m *Machine) Lingering() bool {
	if m.contact.lapsed {
		return false
	}
	for _, t := range m.tables() {
		if t.sound && (!t.current() || t.trying && t.key == 0) {
			return true
		}
	}
	for _, s := range m.named.sessions {
		if processOf(s.key) == m.process && s.retired && s.State != engine.Missing && !s.deleted {
			return true
		}
	}
	return m.named.deleting > 0
}

// Stop ends any term that is left, and answers every checkpoint operation. No Step may follow, so the
// lease of an unfinished term is left to run out.
func (m *Machine) Stop() {
	for _, t := range m.tables() {
		t.leaving = true
		t.participant.Close(m.now, &pb.Reason{Cause: pb.Cause_RESIGNED})
	}
}
