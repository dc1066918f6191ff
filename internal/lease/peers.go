package lease

import (
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/mesh/route"
)

const (
	// writeGrain is coarse, so that a note seldom changes.
	writeGrain = 40 * time.Millisecond
	maxTrouble = 120 // bytes of a disk's error that a note carries
)

// note is what a member tells all others through the mesh, leader or no leader.
type note struct {
	place.Profile
	facts
	Disk string // what is wrong with it
}

type facts struct {
	ID, Cluster uint64
	Version     uint64        // of the latest roster that it knows
	List        uint64        // a hash of the names in its list of peers
	Write       time.Duration // how long its disk takes, roughly
}

func (n note) encode() []byte {
	return append(appendFixed(n.Append(nil), &n.facts), n.Disk...)
}

func decodeNote(data []byte) (n note, err error) {
	if n.Profile, data, err = place.ReadProfile(data); err != nil {
		return n, err
	}
	data, err = readFixed(data, &n.facts)
	n.Disk = string(data)
	return n, err
}

// peers is what a member knows of the others from the mesh. Safety rests on none of it.
type peers struct {
	view  *route.View
	notes map[string]note // of the reachable
	stale bool            // the roster has changed since they were read
	own   note
	list  uint64

	ids       map[string]uint64 // as messages have given them
	rumour    roster
	addresses map[string]string

	lagging                   bool // some member lacks the roster
	completeAt, majoritySince clock.Time
	rtt                       roundTripCache
}

type roundTripCache struct {
	view    *route.View
	without string
	value   time.Duration
}

func hashNames(peers map[string]string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(strings.Join(slices.Sorted(maps.Keys(peers)), ",")))
	return hash.Sum64()
}

func (p *peers) note(name string) (note, bool) {
	n, ok := p.notes[name]
	return n, ok
}

func (p *peers) reachable(name string) bool {
	_, ok := p.notes[name]
	return ok
}

// slowestWrite is the longest that a vote may take to reach a disk.
func (p *peers) slowestWrite() (slowest time.Duration) {
	for _, n := range p.notes {
		slowest = max(slowest, min(n.Write, stallAfter))
	}
	return slowest
}

// roundTrip returns the time to a member and back by the best known path, or 0 if there is none.
func (p *peers) roundTrip(name string) time.Duration {
	_, rtt, _ := place.Survey{View: p.view}.Path(p.view.Names[p.view.Self], name)
	return min(rtt, maxRoundTrip)
}

func (p *peers) remember(name string, id uint64) {
	if p.ids == nil {
		p.ids = map[string]uint64{}
	}
	p.ids[name] = id
}

func (p *peers) nameOf(id uint64) string {
	for name, known := range p.ids {
		if known == id {
			return name
		}
	}
	return ""
}

// observe reads the host's view, if it or the roster has changed.
func (m *Machine) observe() {
	p := &m.peers
	if p.stale || p.view == nil {
		m.connect()
	}
	view := m.host.View()
	if view == p.view && !p.stale {
		return
	}
	earlier := p.notes
	p.view, p.stale, p.lagging, p.rtt = view, false, false, roundTripCache{}
	p.notes = make(map[string]note, len(view.Names))
	for i, name := range view.Names {
		if n, err := decodeNote(view.Notes[i]); err == nil && view.Reachable[i] && i != view.Self {
			p.notes[name] = n
			p.lagging = p.lagging || m.lacksRoster(n)
		}
	}
	p.notes[m.config.Name] = p.own
	if !maps.Equal(earlier, p.notes) {
		m.reviewSoon()
		m.logDisagreements(earlier)
	}
	if m.following.cold() && m.raft != nil {
		m.timeMeasurements()
	}
}

// connect tells the host whom to keep in touch with. An address from the list of peers wins over a
// stored one. Listed peers that are not members stay, so that each can learn of the other's roster.
func (m *Machine) connect() {
	addresses := map[string]string{m.config.Name: ""}
	for _, member := range m.latestRoster().Members {
		addresses[member.Name] = member.Address
	}
	for _, name := range m.listed() {
		if _, member := addresses[name]; member || len(addresses) < route.MaxNodes {
			addresses[name] = m.config.Peers[name]
		}
	}
	if !maps.Equal(addresses, m.peers.addresses) {
		m.peers.addresses = addresses
		maps.DeleteFunc(m.peers.ids, func(name string, _ uint64) bool { _, kept := addresses[name]; return !kept })
		m.host.SetPeers(addresses)
	}
}

// announce publishes this member's note if it has changed.
func (m *Machine) announce() {
	own := note{
		Profile: m.seat.Profile(),
		facts: facts{
			ID: m.config.ID, Cluster: m.roster.Cluster, Version: m.latestRoster().Version, List: m.peers.list,
			Write: m.journal.latency.Round(writeGrain),
		},
	}
	if j := &m.journal; j.failure != nil {
		text := "its disk fails: " + j.failure.Error()
		own.Disk = strings.ToValidUTF8(text[:min(len(text), maxTrouble)], "")
	} else if j.stalled(m.now) {
		own.Disk = "its disk is stalled"
	}
	if own == m.peers.own {
		return
	}
	m.logDisk(m.peers.own.Disk, own.Disk)
	m.peers.own, m.peers.notes[m.config.Name] = own, own
	m.host.SetNote(own.encode())
}

// present reports whether a member is in touch, with the data directory that the roster names.
func (m *Machine) present(member member) bool {
	n, heard := m.peers.note(member.Name)
	return member.ID == m.config.ID || heard && n.ID == member.ID && n.Cluster == m.roster.Cluster
}

func (m *Machine) seesMajority() bool { return m.roster.countVoters(m.present) >= m.roster.majority() }

// survey gathers what placement needs.
func (m *Machine) survey() place.Survey {
	survey := place.Survey{View: m.peers.view, Rule: m.seat.Profile().Rule, Pin: m.roster.Pin, Seed: m.roster.Cluster}
	for _, member := range m.roster.Members {
		n, _ := m.peers.note(member.Name)
		profile := n.Profile
		if member.Name == m.config.Name {
			profile = m.seat.Profile()
		}
		// It takes a disk to be elected, though not to go on leading.
		leads := member.Name == m.config.Name && m.reign != nil || member.Name == m.following.leader.name && m.following.live(m.now)
		profile.Standing = profile.Standing && member.Voter && (n.Disk == "" || leads)
		survey.Members = append(survey.Members, place.Member{Name: member.Name, Profile: profile, Reachable: m.present(member)})
	}
	return survey
}

// quorumRTT estimates how long a majority would take to answer this member, without the leader
// that it suspects.
func (m *Machine) quorumRTT() time.Duration {
	p, without := &m.peers, ""
	if !m.following.gone {
		without = m.following.leader.name
	}
	if p.rtt.view == p.view && p.rtt.without == without {
		return p.rtt.value
	}
	trips := []time.Duration{0}
	for _, member := range m.roster.Members {
		if rtt := p.roundTrip(member.Name); rtt > 0 && member.Voter && member.Name != without {
			trips = append(trips, rtt)
		}
	}
	slices.Sort(trips)
	p.rtt = roundTripCache{p.view, without, trips[min(m.roster.majority(), len(trips))-1]}
	return p.rtt.value
}

func (m *Machine) timeMeasurements() {
	p := &m.peers
	if !m.seesMajority() {
		p.majoritySince = 0
	} else if p.majoritySince == 0 {
		p.majoritySince = m.now
	}
	if p.completeAt == 0 && m.survey().Complete() {
		p.completeAt = m.now
	}
}

// measuredAt is when a member that has known no leader has measured enough to elect the right one.
func (m *Machine) measuredAt() clock.Time {
	switch p := &m.peers; {
	case len(m.roster.Members) == 1:
		return 0
	case p.majoritySince == 0:
		return clock.Never
	case p.completeAt == 0:
		return p.majoritySince.Add(place.AwaitStragglers)
	default:
		return min(p.completeAt.Add(place.SettleFor), p.majoritySince.Add(place.AwaitStragglers))
	}
}
