package lease

import (
	"maps"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/route"
)

const (
	askEvery = 100 * time.Millisecond
	// Answers older than this no longer show that a member is empty.
	freshFor = 3 * time.Second
)

// founding is the first name's poll of the others. Only that member founds, and only when every
// listed peer has just said that it is empty, so that no partition or wiped minority can start a
// second cluster.
type founding struct {
	nonce     uint64
	expires   clock.Time
	askAt     clock.Time
	blanks    map[string]uint64 // each empty directory's ID
	welcomeAt clock.Time
}

func (m *Machine) listed() []string {
	return slices.SortedFunc(maps.Keys(m.config.Peers), latency.CompareNames)
}

func (m *Machine) tryFounding() {
	f, names := &m.founding, m.listed()
	if names[0] != m.config.Name {
		return
	}
	if m.now >= f.expires {
		f.nonce, f.expires = m.random.Uint64(), m.now.Add(freshFor)
		f.blanks = map[string]uint64{m.config.Name: m.config.ID}
	}
	if len(f.blanks) < len(names) {
		if m.due(f.askAt) {
			m.broadcast(&question{Nonce: f.nonce, List: m.peers.list}, route.Shortest)
			f.askAt = m.schedule(askEvery)
		}
		return
	}
	first := roster{Cluster: m.random.Uint64() | 1, Founded: uint64(m.config.WallClock().UnixMilli()), Version: 1}
	for _, name := range names {
		first.Members = append(first.Members, member{Name: name, Address: m.config.Peers[name], ID: f.blanks[name], Voter: true})
	}
	m.adopt(checkpoint{Index: 1, LogTerm: 1, Roster: first})
}

func (m *Machine) answerFounder(from sender, q *question) {
	if q.List == m.peers.list {
		m.send(from, &blank{Nonce: q.Nonce}, route.Shortest)
	}
}

func (m *Machine) countBlank(from sender, b *blank) {
	f := &m.founding
	_, listed := m.config.Peers[from.name]
	// A copied directory has the ID of its original, and one ID must not vote twice.
	copied := slices.Contains(slices.Collect(maps.Values(f.blanks)), from.id)
	if listed && !copied && f.blanks != nil && b.Nonce == f.nonce {
		f.blanks[from.name] = from.id
	}
}

func (m *Machine) adopt(start checkpoint) {
	m.journal.restore(stored{checkpoint: start, Term: start.LogTerm, Commit: start.Index})
	m.journal.dirty = true
	m.journal.allow(m.config.Lease)
	m.startRaft(start.Roster)
}

// heedWelcome joins the cluster whose roster names this directory. To a member that has joined, a
// newer roster gives only addresses, so that it can reach a leader that it has never heard of.
func (m *Machine) heedWelcome(w *welcome) {
	switch {
	case m.raft == nil && w.Roster.withID(m.config.ID).Name == m.config.Name:
		m.adopt(w.checkpoint)
	case w.Roster.Cluster == m.roster.Cluster && w.Roster.Version > m.latestRoster().Version:
		m.peers.rumour, m.peers.stale = w.Roster, true
	}
}

// latestRoster is the newest that this member has heard of, which it may not have applied.
func (m *Machine) latestRoster() *roster {
	if m.peers.rumour.Version > m.roster.Version {
		return &m.peers.rumour
	}
	return &m.roster
}

// welcomePeers sends the roster to those who lack it. Where there is a leader, the others leave
// that to it at first, but the newcomer may not list the leader among its peers.
func (m *Machine) welcomePeers() {
	f := &m.founding
	if !m.peers.lagging {
		f.welcomeAt = m.now
		if m.following.live(m.now) {
			f.welcomeAt = m.now.Add(time.Second)
		}
		return
	}
	// A founder that told others before its own disk could crash and found a second cluster.
	if m.journal.durable == 0 || !m.due(f.welcomeAt) {
		return
	}
	f.welcomeAt = m.schedule(2 * askEvery)
	for _, name := range m.peers.view.Names {
		if note, heard := m.peers.note(name); heard && m.lacksRoster(note) {
			m.send(sender{name, note.ID}, &welcome{m.checkpoint()}, route.Shortest)
		}
	}
}

func (m *Machine) lacksRoster(n note) bool {
	if n.Cluster == 0 {
		return m.roster.withID(n.ID).ID != 0
	}
	return n.Cluster == m.roster.Cluster && n.Version < m.roster.Version
}
