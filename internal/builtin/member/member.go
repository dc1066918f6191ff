// Package member puts together what only a member has: the log, the voter, the feeds, and while it
// leads the log, the scheduler and changes of members. It does no I/O and reads no clock.
package member

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/feed"
	"github.com/caucus/caucus/internal/builtin/raftlog"
	"github.com/caucus/caucus/internal/builtin/state"
	"github.com/caucus/caucus/internal/builtin/transport"
	"github.com/caucus/caucus/internal/builtin/voter"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/mesh/route"
)

// Host is the node around a member. No method calls the member back.
type Host interface {
	transport.Transport
	// Save starts a write, and in time calls [Member.Saved].
	Save(*wire.Record)
	// Membership returns the latest that the node has heard of, or nil.
	Membership() *wire.Membership
	// Applied tells of a membership that the member's disk holds.
	Applied(now clock.Time, membership *wire.Membership)
	// Reachable reports whether any working path leads to a member.
	Reachable(name string) bool
}

// Config describes a member.
type Config struct {
	Name   string
	ID     uint64
	MinLog int // see raftlog.New
	Wall   func() time.Time
	Logger *slog.Logger
}

// Member is one member's state. It is not safe for concurrent use.
type Member struct {
	config Config
	host   Host
	random *rand.Rand

	log       *raftlog.Log
	voter     *voter.Voter
	waiter    *voter.Waiter
	publisher *feed.Publisher
	leader    *leaderState // nil unless it leads the log

	names      map[uint64]string // of IDs that messages came from, which the membership may lack
	lastLeader uint64
	campaignAt clock.Time
	leaving    bool

	pending
	endings
}

// New restores a member from its disk, and tells its host nothing until [Member.Start].
func New(config Config, stored *wire.Record, host Host, random *rand.Rand) (*Member, error) {
	m := &Member{config: config, host: host, random: random, names: map[uint64]string{}, campaignAt: clock.Never}
	m.requests = map[uint64]*request{}
	m.endings = endings{over: map[election.SessionID]*pb.Reason{}, proposed: map[ending]bool{}, proposeAt: clock.Never}
	m.voter = voter.New(config.ID, stored.Revoked, voterHost{host, m})
	m.waiter, m.publisher = voter.NewWaiter(m.voter), feed.NewPublisher(host)
	var err error
	if m.log, err = raftlog.New(config.ID, stored, config.MinLog, logHost{m}); err != nil {
		return nil, fmt.Errorf("its state is damaged (%w)", err)
	}
	return m, nil
}

// Start begins to answer.
func (m *Member) Start(now clock.Time) { m.log.Start(now) }

// Log returns the member's log.
func (m *Member) Log() *raftlog.Log { return m.log }

// Silent reports whether a session has missed several rounds.
func (m *Member) Silent(id election.SessionID) bool { return m.voter.Silent(id) }

func (m *Member) table() *election.Table { return m.log.State().Table }

// Receive takes in a message of this member's cluster.
func (m *Member) Receive(now clock.Time, from string, message *wire.Message) {
	switch kind := message.Kind.(type) {
	case *wire.Message_Raft:
		if id := m.log.Step(now, kind.Raft); id != 0 && len(m.names) < 2*route.MaxNodes && m.host.Membership().WithID(id) == nil {
			m.names[id] = from
		}
	case *wire.Message_Chunk:
		m.log.Take(now, kind.Chunk)
	}
	if m.log.State() == nil {
		return
	}
	switch kind := message.Kind.(type) {
	case *wire.Message_Renew:
		m.voter.Renew(now, from, kind.Renew)
	case *wire.Message_Silence:
		m.voter.Hear(now, kind.Silence)
		m.waiter.Hear(now, kind.Silence)
	case *wire.Message_Request:
		m.request(now, from, kind.Request)
	case *wire.Message_Released:
		m.released(kind.Released)
	case *wire.Message_Ended:
		m.ended(now, from, kind.Ended)
	case *wire.Message_Subscribe:
		m.publisher.Subscribe(now, from, kind.Subscribe)
	case *wire.Message_Received:
		m.publisher.Received(now, from, kind.Received)
	case *wire.Message_Fetch:
		m.log.Serve(now, m.host.Membership().Named(from).GetId(), kind.Fetch)
	case *wire.Message_Poll:
		m.host.Send(from, &wire.Message{Kind: &wire.Message_Progress{Progress: &wire.Progress{
			Sent: kind.Poll.Sent, Id: m.config.ID, Version: m.log.State().Membership.Version,
			Settled: len(m.voter.Unlogged()) == 0, Applied: m.table().Index,
		}}}, route.Shortest)
	default:
		m.receiveAsLeader(now, from, message)
	}
}

// Tick does what is due, and returns when more will be. Call it after every other call.
func (m *Member) Tick(now clock.Time) (wake clock.Time) {
	if now >= m.campaignAt {
		m.campaignAt = clock.Never
		m.log.Campaign(now)
	}
	if wake = m.log.Tick(now); m.log.State() == nil {
		return wake
	}
	if leader := m.log.Leader(); leader != m.lastLeader {
		// Whatever went to the last leader may be lost.
		m.lastLeader, m.proposeAt, m.repeatAt = leader, now, now
		m.proposeRequests(now)
	}
	m.answerRequests(now)
	wake = min(m.voter.Tick(now), m.tendEndings(now), m.lead(now))
	return min(wake, m.log.Tick(now), m.publisher.Tick(now), m.campaignAt)
}

// Hasten starts an election of the log's leader without waiting for Raft's time-out, if none is
// known. Two voters try, one after the other, so that they do not split the vote.
func (m *Member) Hasten(now clock.Time, without string) {
	if m.log.State() == nil || m.leaving {
		return
	}
	farthest, rank := m.host.Farthest(), 0
	for _, name := range m.log.State().Membership.VoterNames() {
		if name == m.config.Name && rank < 2 {
			// The other voters need half a round trip to learn what this one has.
			m.campaignAt = now.Add(farthest/2 + time.Duration(rank)*(3*farthest+100*time.Millisecond))
		}
		if name != without && m.host.Reachable(name) {
			rank++
		}
	}
}

// Leave hands over the lead of the log, and reports whether this member still has it.
func (m *Member) Leave() (leading bool) {
	m.leaving, m.campaignAt = true, clock.Never
	return m.log.Leader() == m.config.ID && m.handOver()
}

// handOver reports whether there is anyone to hand over to.
func (m *Member) handOver() (possible bool) {
	m.log.HandOver(func(id uint64) bool {
		reachable := logHost{m}.Reaches(id)
		possible = possible || reachable
		return reachable
	})
	return possible
}

func (m *Member) propose(now clock.Time, command *pb.Command) {
	command.Stamp = m.config.Wall().UnixMicro()
	m.log.Propose(now, &wire.Change{Command: command})
}

// logHost is the member as its log sees it.
type logHost struct{ *Member }

func (h logHost) Reaches(id uint64) bool {
	return h.host.Reachable(h.log.State().Membership.WithID(id).GetName())
}

func (h logHost) SendTo(id uint64, message *wire.Message, reach route.Reach) {
	// This member may need the vote of one that has been removed, to find out that it has been.
	if member := cmp.Or(h.host.Membership().WithID(id), h.log.Membership().WithID(id)); member != nil {
		h.host.Send(member.Name, message, reach)
	} else if name, ok := h.names[id]; ok {
		h.host.Send(name, message, reach)
	}
}

func (h logHost) Save(record *wire.Record) { h.host.Save(record) }

func (h logHost) Unlogged() []election.SessionID { return h.voter.Unlogged() }

func (h logHost) RevocationSaved(now clock.Time, id election.SessionID) {
	h.voter.Saved(now, id)
	h.proposeSoon(now)
}

func (h logHost) Restored(now clock.Time, restored *state.State) {
	restored.Table.Changed = h.tableChanged
	h.voter.Restore(now, restored)
	h.publisher.Restore(restored.Table)
	h.expelAgain(now)
	h.allTouched = true
	h.host.Applied(now, restored.Membership)
}

func (h logHost) Applied(now clock.Time, change *wire.Change) {
	if state.BindsVoters(change) {
		h.voter.Applied(now, change.Command)
	}
	if change.Membership != nil {
		h.host.Applied(now, h.log.State().Membership)
	}
	h.commandApplied(change.Command)
}

func (m *Member) tableChanged(name string, shard int) {
	m.publisher.Changed(name, shard)
	if m.leader != nil {
		m.leader.touch(name, shard)
	}
	if m.vacating != nil && shard != election.AllShards {
		m.vacating[name] = append(m.vacating[name], shard)
	}
}

// voterHost is the member as its voter sees it.
type voterHost struct {
	transport.Transport
	member *Member
}

func (h voterHost) SaveRevocation(id election.SessionID) { h.member.log.SaveRevocation(id) }

func (h voterHost) SilenceChanged(id election.SessionID) {
	if h.member.leader != nil {
		for _, name := range slices.Sorted(maps.Keys(h.member.table().Sessions[id].Elections)) {
			h.member.leader.touch(name, election.AllShards)
		}
	}
}
