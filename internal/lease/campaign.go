package lease

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/mesh/route"
)

const (
	// electionSlack is for an election's two disk writes, and the scheduler.
	electionSlack = 100 * time.Millisecond
	// turnSlack is added to a round trip to separate one member's turn from the next.
	turnSlack = 60 * time.Millisecond
	// Attempts lengthen up to this many times, so that slow disks and long detours still elect.
	maxBackoff = 4
	// longDetour is a round trip through several relays on other continents.
	longDetour = 1500 * time.Millisecond
	// A member that sees no majority tries only this often, in case its view is wrong.
	hopelessInterval = 2 * time.Second
)

// campaign is a member's tries to be elected, since it last had a leader.
type campaign struct {
	attempts  int
	began     clock.Time // the latest attempt
	endsAt    clock.Time // when it stops asking
	notBefore clock.Time // the next one
	yieldedTo []uint64

	requests []*pb.Message // not yet answered
	resendAt clock.Time
	early    []*pb.Message // pre-votes that came while the leader might still be in office

	term    uint64            // while this member is a real candidate
	answers map[uint64]answer // the leases that came with its votes
	askedAt clock.Time        // when its requests went out, with the term on disk
	split   bool              // another member is a candidate in the same term
	lastRTT time.Duration     // of the latest of them
}

func (m *Machine) mayCampaign() bool {
	return m.roster.withID(m.config.ID).Voter && !m.parting.leaving && !m.journal.stalled(m.now)
}

// stand campaigns when this member's turn has come. Every voter has a turn, witnesses too, since
// only the longest logs can win.
func (m *Machine) stand() {
	c, f := &m.campaign, &m.following
	if !m.mayCampaign() || !f.suspects(m.now) {
		return
	}
	if len(c.early) > 0 && m.due(m.patientUntil()) {
		early := c.early
		c.early = nil
		for _, msg := range early {
			m.step(msg)
		}
	}
	if m.reign == nil && !m.backing() && m.due(c.notBefore) && m.due(m.turn()) && m.worthTrying() {
		m.beginAttempt()
		_ = m.raft.Campaign() // it never fails
		m.pump()
	}
	if len(c.requests) > 0 && m.now < c.endsAt && m.due(c.resendAt) {
		for _, request := range c.requests {
			m.sendRequest(request)
		}
		c.resendAt = m.schedule(m.resendInterval())
	}
}

// patientUntil is when to give up on a quiet leader. Deposing it sooner could end a term that
// would have ridden the outage out.
func (m *Machine) patientUntil() clock.Time {
	if f := &m.following; !f.cold() && !f.gone {
		return f.heard.Add(f.renewal.Patience)
	}
	return 0
}

// turn returns when this member first campaigns. The first in the succession starts so that its
// pre-vote, which harms nobody, ends with its patience, and its vote before the old lease does.
func (m *Machine) turn() clock.Time {
	f := &m.following
	if f.cold() {
		if measured := m.measuredAt(); m.now < measured {
			return measured
		}
		return m.measuredAt().Add(m.waitInLine(place.Names(m.survey().Order())))
	}
	wait := m.waitInLine(m.succession())
	if f.gone {
		return f.heard.Add(wait)
	}
	rtt, p := m.quorumRTT(), f.renewal.pace
	return f.heard.Add(wait + max(p.Length-2*rtt-2*m.peers.slowestWrite()-electionSlack, p.Patience-rtt, p.suspectAfter()))
}

// turnFor lets a candidate that far away finish a write that is under way, record its term, and be heard.
func (m *Machine) turnFor(rtt time.Duration) time.Duration {
	return rtt + 2*m.peers.slowestWrite() + turnSlack
}

func (m *Machine) turnLength() time.Duration { return m.turnFor(m.quorumRTT()) }

// waitInLine gives a turn to each member that comes before this one: a named heir, the order, the
// other voters, and last the leader that was lost.
func (m *Machine) waitInLine(order []string) (wait time.Duration) {
	f := &m.following
	line := append([]string{m.roster.withID(f.heir).Name}, order...)
	for _, member := range m.roster.Members {
		if member.Name != f.leader.name {
			line = append(line, member.Name)
		}
	}
	for i, name := range line {
		if name == m.config.Name {
			break
		}
		if slices.Index(line, name) == i && m.roster.named(name).Voter && m.peers.reachable(name) {
			wait += m.turnFor(m.peers.roundTrip(name))
		}
	}
	return wait
}

func (m *Machine) worthTrying() bool {
	return m.campaign.attempts < 2 || m.seesMajority() || m.due(m.campaign.began.Add(hopelessInterval))
}

func (m *Machine) beginAttempt() {
	c := &m.campaign
	c.attempts++
	c.began, c.requests, c.early = m.now, nil, nil
	m.allowTime()
}

// allowTime gives one phase of an election the time to finish. The random part keeps two members
// that split a vote from splitting the next.
func (m *Machine) allowTime() {
	c, turn := &m.campaign, m.turnLength()
	c.endsAt = max(m.now, m.patientUntil()).Add(3 * turn * time.Duration(min(max(c.attempts, 1), maxBackoff)))
	c.notBefore = c.endsAt.Add(m.upTo(2 * turn))
	c.resendAt = m.schedule(m.resendInterval())
}

func (m *Machine) resendInterval() time.Duration {
	return 2 * m.retryInterval(pace{Interval: 4 * retryInterval})
}

func (m *Machine) beginCandidacy(term uint64) {
	c := &m.campaign
	m.config.Logger.Debug("asking for votes", "term", term)
	c.term, c.answers, c.requests = term, map[uint64]answer{}, nil
	m.journal.allow(m.firstLength()) // so that the ceiling goes to disk with the term
	m.allowTime()
	// Votes may be on a detour that link state does not know of yet, and to start again would waste
	// them. So the candidacy stands for long, unless a rival shows that the vote is split.
	c.split = false
	c.endsAt = max(c.endsAt, m.now.Add(longDetour))
	c.notBefore = max(c.notBefore, c.endsAt)
}

// meetRival cuts a split vote short. The lower ID tries again first, so the two do not split the next.
func (m *Machine) meetRival(id uint64) {
	c, turn := &m.campaign, m.turnLength()
	if !c.split {
		c.split, c.notBefore = true, m.now.Add(2*turn+m.upTo(turn))
	}
	if id < m.config.ID {
		c.notBefore = max(c.notBefore, m.now.Add(5*turn+m.upTo(2*turn)))
	}
}

// failing reports whether a candidacy is split, or has had ample time for its votes.
func (c *campaign) failing(now clock.Time) bool {
	return c.term != 0 && (c.split || c.askedAt != 0 && now.Sub(c.askedAt) > longDetour)
}

// concede frees the voters from the lease that they promised to a candidacy which has failed.
// One that never asked must not: after a crash, this member could stand in that term again, and
// its voters would take the lease for released.
func (m *Machine) concede() {
	c := &m.campaign
	if c.askedAt != 0 {
		m.horizons.release(m.now, claim{c.term, m.config.ID})
		m.broadcast(&release{Term: c.term}, route.Flood)
	}
	c.term, c.answers, c.askedAt = 0, nil, 0
}

// firstLength is the lease that a candidate asks for. It must last through the vote and one more
// round, on paths that may just have grown longer. A link's first figures may be of a peer that was
// paused, and a voter that restarts waits for the whole lease, hence the bound.
func (m *Machine) firstLength() time.Duration {
	const allowance = 6
	return paceFor(m.config.Lease, min(allowance*m.quorumRTT(), maxRoundTrip), m.strain.value(m.now)).Length
}

func (m *Machine) requestVote(request *pb.Message) {
	if m.asking(request) {
		c := &m.campaign
		c.requests = append(c.requests, request)
		if request.GetType() == pb.MsgVote {
			c.askedAt = m.now
		}
		m.sendRequest(request)
	}
}

func (m *Machine) asking(request *pb.Message) bool {
	if request.GetType() == pb.MsgPreVote {
		return m.role == raft.StatePreCandidate
	}
	return m.role == raft.StateCandidate && request.GetTerm() == m.journal.term()
}

func (m *Machine) sendRequest(request *pb.Message) {
	if m.asking(request) {
		m.sendRaft(&raftMessage{Raft: request, Round: m.now, Length: m.firstLength()}, route.Flood)
	}
}

func (m *Machine) countVote(from sender, vote *raftMessage) {
	c, msg := &m.campaign, vote.Raft
	final := msg.GetType() == pb.MsgVoteResp
	if final && msg.GetTerm() == c.term || !final && m.role == raft.StatePreCandidate {
		c.requests = slices.DeleteFunc(c.requests, func(request *pb.Message) bool { return request.GetTo() == from.id })
	}
	switch {
	case !final && !msg.GetReject() && m.now < m.patientUntil():
		if m.role == raft.StatePreCandidate && len(c.early) < 4*route.MaxNodes {
			c.early = append(c.early, msg)
		}
		return
	case final && !msg.GetReject() && msg.GetTerm() == c.term:
		for _, told := range vote.Horizons {
			m.horizons.learn(m.now, told)
		}
		c.answers[from.id] = answer{Term: c.term, Round: vote.Round, Granted: vote.Length}
		if vote.Round != 0 {
			c.lastRTT = m.now.Sub(vote.Round)
		}
	}
	m.step(msg)
}
