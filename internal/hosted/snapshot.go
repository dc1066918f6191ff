package hosted

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// mergedTable shows the two tables as one, in which a process that is in both has one session.
type mergedTable struct {
	table  *election.Table
	from   [2]*election.Table
	single map[election.SessionID]election.SessionID // to its ID in the default record
}

// Snapshot returns the node's account of its cluster. Its Silent is valid until the next event.
func (m *Machine) Snapshot() election.Snapshot {
	single, named := m.single.table, m.named.table
	from := [2]*election.Table{single.contents, named.contents}
	if single.State == engine.Foreign {
		from[0] = m.single.shown
	}
	if m.merged.from != from {
		m.merged = merge(from)
	}
	own := single.lease.pace
	if named.key != 0 && single.key == 0 {
		own = named.lease.pace
	}
	trouble := m.contact.trouble()
	snapshot := election.Snapshot{
		Table: m.merged.table, Silent: m.silent,
		Connected: trouble == nil, CaughtUp: trouble == nil && m.caughtUp(), Waiting: m.waiting(trouble),
		Lease: own.length, RideOut: m.timing.ridesOut(own), StopTime: m.timing.stopTime,
	}
	if m.denied() {
		snapshot.NamedDenied = m.contact.wide.err
	}
	return snapshot
}

func (m *Machine) silent(id election.SessionID) bool {
	if m.named.table.contents.Sessions[id] != nil {
		return m.named.silent(id)
	}
	if t := m.single.table; t.State == engine.Foreign {
		return m.due(t.seenAt.Add(m.single.foreignEndsAt().Sub(t.seenAt) / 2))
	}
	return m.single.silent(m.merged.single[id])
}

// caughtUp reports whether the records have been read. A node that wants to know everything must also
// have found out who is alive, since a record says nothing of how long ago it was written.
func (m *Machine) caughtUp() bool {
	s, n := &m.single, &m.named
	if !s.table.known() || n.wide && !n.table.known() && !m.denied() {
		return false
	}
	if !m.everything {
		return true
	}
	for id, session := range m.merged.table.Sessions {
		sure := true
		switch {
		case n.table.contents.Sessions[id] != nil:
			sure = session.Key == n.table.key || n.session(session.Key).lease.alive
		case s.table.State == engine.Foreign:
			sure = s.renewed
		case s.holder.lease != nil && session.Key == s.holder.lease.Key:
			sure = s.holder.alive
		}
		if !sure && !m.silent(id) {
			return false
		}
	}
	return true
}

func (m *Machine) waiting(trouble error) string {
	if trouble != nil {
		return fmt.Sprintf("cannot use %s: %v", m.config.Info.Location, trouble)
	}
	missing := func(t *tableRecord) bool { return t.known() && t.State == engine.Missing }
	if missing(m.single.table) && (missing(m.named.table) || !m.named.wide || m.denied()) {
		return fmt.Sprintf("there is no %s; the first candidate will make it", m.config.Info.Location)
	}
	for _, t := range m.tables() {
		switch {
		case fromLaterRelease(t.Record):
			return fmt.Sprintf("a later release of Caucus has written %s; upgrade this node", m.config.Info.Location)
		case t.sound && t.trusted.Quarantine > 0:
			return quarantineReason(time.Duration(t.trusted.Quarantine))
		}
	}
	return ""
}

func merge(from [2]*election.Table) mergedTable {
	single, all := proto.CloneOf(from[0].Encode()), from[1].Encode()
	merged := mergedTable{from: from, single: map[election.SessionID]election.SessionID{}}
	ids := map[uint64]uint64{}
	for _, s := range single.Sessions {
		was := s.Id
		twin := slices.IndexFunc(all.Sessions, func(other *pb.Session) bool { return processOf(other.Open.Key) == processOf(s.Open.Key) })
		if twin >= 0 {
			s.Id = all.Sessions[twin].Id
		} else {
			s.Id, all.Sessions = all.Index+was, append(all.Sessions, s)
		}
		ids[was], merged.single[election.SessionID(s.Id)] = s.Id, election.SessionID(was)
	}
	for _, e := range single.Elections {
		for _, candidate := range e.Candidates {
			candidate.Session = ids[candidate.Session]
		}
		for _, queue := range e.Queues {
			for _, claim := range queue.Claims {
				claim.Session = ids[claim.Session]
			}
		}
	}
	for _, term := range single.History {
		term.Session = ids[term.Session]
	}
	all.Index, all.LastToken = all.Index+single.Index, max(all.LastToken, single.LastToken)
	all.Elections = slices.DeleteFunc(all.Elections, func(e *pb.Election) bool { return e.Name == election.Default })
	all.Elections = append(all.Elections, slices.DeleteFunc(single.Elections, func(e *pb.Election) bool { return e.Name != election.Default })...)
	all.Drained, all.History = append(all.Drained, single.Drained...), append(all.History, single.History...)
	slices.SortStableFunc(all.History, func(a, b *pb.Term) int { return cmp.Compare(a.Began, b.Began) })
	merged.table, _ = withVoters(mustDecode(all))
	return merged
}
