package member

import (
	"crypto/sha256"
	"maps"
	"slices"
	"time"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/transport"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/mesh/route"
)

// proposeAgain is how long a proposal may take before it counts as lost. For that long a member also
// leaves an ending to the log's leader, which has usually heard the same.
func (m *Member) proposeAgain() time.Duration {
	return 400*time.Millisecond + m.host.Farthest() + m.log.State().Membership.Allowance(100*time.Millisecond)
}

// endings is how a member removes claims that are over, ahead of the log, and then gets that logged.
type endings struct {
	over      map[election.SessionID]*pb.Reason // sessions proved to have ended, until the log agrees
	proposeAt clock.Time
	// Sessions may end by the thousand, so each new one does not have the rest proposed again.
	proposed map[ending]bool
	repeatAt clock.Time       // when those count as lost
	vacating map[string][]int // while claims are being removed, the shards that have changed
}

// ending is a session's revocation, or its end once it is over.
type ending struct {
	session election.SessionID
	over    bool
}

// released removes claims that their owner has given up. The owner gets that into the log.
func (m *Member) released(released *wire.Released) {
	if s := m.table().SessionWithKey(released.Key); s != nil && uint64(s.ID) == released.Session {
		m.vacate(func() {
			for _, op := range released.Operations {
				m.table().Release(s.ID, op)
			}
		})
	}
}

// ended takes a session's own word, or another member's, that all its claims are over.
func (m *Member) ended(now clock.Time, from string, ended *wire.Ended) {
	s := m.table().SessionWithKey(ended.Key)
	if ended.Crashed {
		if s != nil && !s.Expelled {
			m.lost(now, s, ended.Reason)
		}
		return
	}
	if s != nil {
		m.expel(now, s, ended.Reason)
	}
	m.await(ended.Key, &request{from: from, at: now})
}

// Crashed takes the value that a guard reveals once its process and all its work are gone.
func (m *Member) Crashed(now clock.Time, value [32]byte) {
	if m.log.State() == nil {
		return
	}
	hash := sha256.Sum256(value[:])
	for _, s := range m.table().SessionsWithCrashHash(hash) {
		if !s.Expelled {
			reason := &pb.Reason{Cause: pb.Cause_FAILOVER, Detail: s.Name + " crashed"}
			// The guard may reach only some of the members. Among many, the log alone tells the rest.
			if m.lost(now, s, reason); m.log.State().Membership.Few() {
				m.host.Broadcast(&wire.Message{Kind: &wire.Message_Ended{Ended: &wire.Ended{Key: s.Key, Reason: reason, Crashed: true}}}, route.Flood)
			}
		}
	}
}

// lost ends a session whose process is dead or out of reach. If it led the log, another must.
func (m *Member) lost(now clock.Time, s *election.Session, reason *pb.Reason) {
	if leader := m.log.State().Membership.WithID(m.log.Leader()); s.Member && s.Name == leader.GetName() && s.Name != m.config.Name {
		m.log.ForgetLeader()
		m.Hasten(now, s.Name)
	}
	m.expel(now, s, reason)
}

func (m *Member) expel(now clock.Time, s *election.Session, reason *pb.Reason) {
	if !s.Expelled {
		m.over[s.ID] = reason
		m.vacate(func() { m.table().Expel(s.ID, reason) })
		m.proposeSoon(now)
	}
}

func (m *Member) expelAgain(now clock.Time) {
	for _, id := range slices.Sorted(maps.Keys(m.over)) {
		m.table().Expel(id, m.over[id])
	}
	m.proposeAt = now // the disk may hold revocations that the log lacks
}

// vacate removes claims, and tells each client that is now first in a queue. The member that feeds
// it would too, but that member may be the one that has just died.
func (m *Member) vacate(remove func()) {
	m.vacating = map[string][]int{}
	remove()
	vacated, table := m.vacating, m.table()
	m.vacating = nil
	for _, name := range slices.Sorted(maps.Keys(vacated)) {
		successors := map[string][]int{}
		for _, shard := range vacated[name] {
			if queue := table.Elections[name].Shards[shard].Queue; len(queue) > 0 && queue[0].Began == 0 {
				address := m.voter.Address(queue[0].Session)
				successors[address] = append(successors[address], shard)
			}
		}
		for _, address := range slices.Sorted(maps.Keys(successors)) {
			if transport.IsClient(address) && !m.publisher.Feeds(address) {
				m.sendQueues(address, name, successors[address])
			}
		}
	}
}

func (m *Member) sendQueues(address, election string, shards []int) {
	const perMessage, most = 64, 1024 // the feed brings the rest
	for some := range slices.Chunk(shards[:min(len(shards), most)], perMessage) {
		update := &wire.Update{Views: []*pb.View{m.table().View(election, some)}}
		m.host.Send(address, &wire.Message{Kind: &wire.Message_Update{Update: update}}, route.Shortest)
	}
}

func (m *Member) proposeSoon(now clock.Time) {
	if m.leader == nil {
		now = now.Add(m.proposeAgain())
	}
	m.proposeAt = min(m.proposeAt, now)
}

// tendEndings ends the sessions that have been waited out, and proposes what the log lacks.
func (m *Member) tendEndings(now clock.Time) (wake clock.Time) {
	table := m.table()
	over, wake := m.waiter.Tick(now)
	for _, id := range over {
		s := table.Sessions[id]
		m.lost(now, s, &pb.Reason{Cause: pb.Cause_FAILOVER, Detail: s.Name + " fell silent"})
	}
	if now < m.proposeAt {
		return min(wake, m.proposeAt)
	}
	m.proposeAt = clock.Never
	maps.DeleteFunc(m.over, func(id election.SessionID, _ *pb.Reason) bool { return table.Ended(id) })
	if now >= m.repeatAt {
		clear(m.proposed)
		m.repeatAt = now.Add(m.proposeAgain())
	}
	for _, id := range slices.Concat(m.voter.Unlogged(), slices.Sorted(maps.Keys(m.over))) {
		m.proposeEnding(now, id)
		m.proposeAt = m.repeatAt
	}
	return min(wake, m.proposeAt)
}

func (m *Member) proposeEnding(now clock.Time, id election.SessionID) {
	reason, over := m.over[id]
	if m.proposed[ending{id, over}] {
		return
	}
	if m.proposed[ending{id, over}] = true; over {
		m.propose(now, &pb.Command{Kind: &pb.Command_End{End: &pb.End{Session: uint64(id), Reason: reason}}})
	} else {
		m.propose(now, &pb.Command{Kind: &pb.Command_Revoke{Revoke: uint64(id)}})
	}
}
