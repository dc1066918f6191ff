package lease

import (
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/route"
	"github.com/caucus/caucus/internal/tenure"
)

// following is what a member knows of the last Raft leader, which may be itself.
type following struct {
	leader  sender // zero until this run has known one
	renewal renewal
	heard   clock.Time // when the renewal came, or the leader went

	gone  bool         // the leader has stepped down
	heir  uint64       // whom it named
	cause tenure.Cause // and why

	answer   answer
	repeatAt clock.Time
}

func (f *following) cold() bool { return f.leader.id == 0 }

// live reports whether the leader's lease may still run.
func (f *following) live(now clock.Time) bool {
	return !f.cold() && !f.gone && now < f.heard.Add(f.renewal.Length)
}

// suspects goes by renewals alone: a leader that answers probes may still have stopped leading.
func (f *following) suspects(now clock.Time) bool {
	return f.cold() || f.gone || now >= f.heard.Add(f.renewal.suspectAfter())
}

func (m *Machine) answerRenewal(from sender, r *renewal) {
	f, c := &m.following, claim{r.Term, from.id}
	if r.Term < m.journal.term() {
		// This member may have voted since, and that vote's horizons must stay true.
		m.refuse(c)
		return
	}
	known := f.renewal.Term == r.Term && f.leader == from
	if known && (f.gone || r.Round <= f.renewal.Round) || m.horizons.released(c) {
		return
	}
	if !known {
		m.noteNewLeader(r.Cause)
	}
	if !known || m.role != raft.StateFollower || f.suspects(m.now) {
		m.stepFrom(from.id, r.Term, pb.MsgHeartbeat)
		m.campaign = campaign{}
	}
	if r.Holding {
		m.parting.retryMoveAt = 0
	}
	*f = following{leader: from, renewal: *r, heard: m.now, cause: tenure.Failover}
	f.answer = answer{
		Term: r.Term, Round: r.Round, Granted: m.promise(c, r.Round, r.Length),
		Applied: m.journal.applied, Strain: m.strain.value(m.now),
	}
	m.send(from, &f.answer, reachFor(r.Urgent))
}

// refuse has Raft tell a deposed leader of the higher term.
func (m *Machine) refuse(c claim) {
	if !m.journal.stalled(m.now) {
		m.stepFrom(c.Holder, c.Term, pb.MsgHeartbeat)
	}
}

// promise grants as much of length as a restart would honour.
func (m *Machine) promise(c claim, round clock.Time, length time.Duration) time.Duration {
	granted := m.journal.allow(length)
	m.horizons.grant(m.now, c, round, granted)
	return granted
}

// follow repeats the last answer while the leader is quiet. It promises nothing new, but it makes
// up for answers that an outage swallowed, and tells the leader to try other paths.
func (m *Machine) follow() {
	f := &m.following
	if !f.live(m.now) {
		return
	}
	m.wakeBy(f.heard.Add(f.renewal.Length))
	if m.due(max(f.heard.Add(f.renewal.suspectAfter()), f.repeatAt)) {
		f.answer.Repeat = true
		m.send(f.leader, &f.answer, route.Flood)
		f.repeatAt = m.schedule(m.retryInterval(f.renewal.pace))
	}
}

// retryInterval slows with the room that a long lease has, and in a large cluster, where each try
// is many packets.
func (m *Machine) retryInterval(p pace) time.Duration {
	const smallCluster = 9
	return min(p.Interval, max(p.Interval/4, retryInterval*time.Duration(max(smallCluster, len(m.roster.Members)))/smallCluster))
}

func (m *Machine) heedRelease(from sender, r *release) {
	c := claim{r.Term, from.id}
	if m.horizons.released(c) {
		return
	}
	if !r.Won && m.ballot.claim == c && m.backing() {
		m.standBack() // the loser, or its rival, is trying again
	}
	m.horizons.release(m.now, c)
	if !r.Won || r.Term < m.journal.term() {
		return
	}
	if from.id != m.config.ID {
		m.stepFrom(from.id, r.Term, pb.MsgHeartbeat)
	}
	f := &m.following
	f.leader, f.renewal.Term = from, r.Term
	f.heard, f.gone, f.heir, f.cause = m.now, true, r.Successor, r.Cause
	m.campaign = campaign{}
	if r.Successor == m.config.ID && m.mayCampaign() {
		// No pre-vote is needed. The leader is gone, and if this news is stale, the next term is no
		// higher than any newer leader's.
		m.beginAttempt()
		m.stepFrom(from.id, r.Term, pb.MsgTimeoutNow)
	}
}

// noteNewLeader learns from a change of leader, whoever the new one is.
func (m *Machine) noteNewLeader(cause tenure.Cause) {
	if cause == tenure.Latency {
		m.mover.Moved(m.now)
	}
	if m.now < m.parting.needlessUntil {
		m.strain.lostNeedlessly(m.now)
	}
	m.parting.needlessUntil = 0
}
