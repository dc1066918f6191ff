// Package voter is the granting side of the built-in engine. A [Voter] promises leases, and revokes
// sessions that a majority has stopped hearing. A [Waiter] counts the voters' revocations, and says
// when a session's claims are over. Neither does any I/O or reads a clock.
package voter

import (
	"maps"
	"slices"
	"time"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/state"
	"github.com/caucus/caucus/internal/builtin/transport"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/mesh/route"
)

// firstPatience is the least time that a session has to be heard, by a voter that has just learned
// of it or has just restarted.
// Many members take longer to shake hands, and their idle sessions are heard less often.
const (
	firstPatience          = 1500 * time.Millisecond
	firstPatiencePerMember = 250 * time.Millisecond
)

// Host is the member around a voter.
type Host interface {
	transport.Transport
	// SaveRevocation writes one to the disk, and in time calls [Voter.Saved].
	SaveRevocation(election.SessionID)
	// SilenceChanged follows each change of [Voter.Silent].
	SilenceChanged(election.SessionID)
}

// Voter answers renewals from committed state that its disk holds. A member without a vote keeps
// one too, which promises nothing.
type Voter struct {
	id   uint64
	host Host

	state      *state.State
	electorate *wire.Electorate // nil if it has no vote
	version    uint64
	promises   map[election.SessionID]*promise
	// copies holds this voter's revocations until the log has them, each true once it is on disk.
	copies map[election.SessionID]bool

	watch
}

// promise is what a voter knows of one session.
type promise struct {
	until   clock.Time // no granted round runs past this; it never moves back
	expiry  clock.Time // the same on the session's own clock
	assumed clock.Time // nor does any that this voter may have forgotten, or that another granted

	// The session's clock read sent before this voter's read receivedAt.
	sent, receivedAt clock.Time
	address          string

	listening
}

// New returns a voter with the revocations that its disk held. It answers nothing until Restore.
func New(id uint64, revoked []uint64, host Host) *Voter {
	v := &Voter{id: id, host: host, promises: map[election.SessionID]*promise{}, copies: map[election.SessionID]bool{}}
	v.watch = watch{reports: map[uint64]report{}, scanAt: clock.Never, reportAt: clock.Never}
	for _, session := range revoked {
		v.copies[election.SessionID(session)] = true
	}
	return v
}

// Restore takes a state from the disk or from a snapshot. The voter cannot know what was promised
// before, so it assumes the most.
func (v *Voter) Restore(now clock.Time, restored *state.State) {
	v.state = restored
	for _, id := range slices.Concat(slices.Collect(maps.Keys(v.promises)), restored.Table.SessionIDs()) {
		v.follow(now, id)
	}
	v.Applied(now, nil)
	v.assumePromises(now)
}

// Applied follows each entry that binds the voters, with its command if it has one.
func (v *Voter) Applied(now clock.Time, command *pb.Command) {
	if end := command.GetEnd(); end != nil {
		v.follow(now, election.SessionID(end.Session))
	} else if command.GetOpen() != nil {
		v.follow(now, election.SessionID(v.state.Table.Index))
	}
	if membership := v.state.Membership; membership.Version != v.version {
		// Leases counted under the last version may rest on voters that are now gone.
		v.version, v.electorate = membership.Version, membership.ElectorateOf(v.id)
		v.assumePromises(now)
	}
	v.scanAt = now
}

// follow keeps a promise for a session for as long as the table has it.
func (v *Voter) follow(now clock.Time, id election.SessionID) {
	if s := v.state.Table.Sessions[id]; s == nil {
		delete(v.promises, id)
	} else if v.promises[id] == nil {
		first := firstPatience + v.state.Membership.Allowance(firstPatiencePerMember)
		patience := max(first, s.MaxLease)
		v.promises[id] = &promise{listening: listening{silentAt: now.Add(first), revokeAt: now.Add(patience), patience: patience}}
	}
}

func (v *Voter) assumePromises(now clock.Time) {
	for id, p := range v.promises {
		p.assumed = max(p.assumed, now.Add(v.state.Table.Sessions[id].MaxLease))
	}
}

// Renew answers a round. It touches no disk.
func (v *Voter) Renew(now clock.Time, from string, round *wire.Renew) {
	if v.state == nil {
		return
	}
	table, id := v.state.Table, election.SessionID(round.Session)
	grant := &wire.Grant{Key: round.Key, Sent: round.Sent, Electorate: v.electorate, Applied: table.Index}
	switch s := table.Sessions[id]; {
	case s == nil:
		grant.Revoked = id != 0 && table.Ended(id)
	case s.Key != round.Key: // the ID was given out again, by a log that was put back from a backup
		grant.Revoked = true
	case v.revoked(s):
		grant.Revoked = true
	default:
		v.grant(now, s, round, grant)
		v.heard(now, from, id, round, grant)
	}
	reach := route.Shortest
	if p := v.promises[id]; p != nil && p.repeating {
		p.repeating, reach = false, route.Flood // the usual path has just failed
	}
	v.host.Send(from, &wire.Message{Kind: &wire.Message_Grant{Grant: grant}}, reach)
}

func (v *Voter) grant(now clock.Time, s *election.Session, round *wire.Renew, grant *wire.Grant) {
	// A restart assumes the logged length, so no more than that may be promised.
	length := min(time.Duration(round.Length), s.MaxLease)
	if length <= 0 || v.electorate == nil {
		return
	}
	p := v.promises[s.ID]
	p.until = max(p.until, now.Add(length))
	p.expiry = max(p.expiry, clock.Time(round.Sent).Add(election.Usable(length)))
	grant.Length = int64(length)
}

func (v *Voter) revoked(s *election.Session) bool {
	_, copied := v.copies[s.ID]
	return copied || s.Revoked || s.Expelled
}

// revoke stops promising at once, but tells nobody until that would survive a restart.
func (v *Voter) revoke(s *election.Session) {
	if !v.revoked(s) && v.electorate != nil {
		v.copies[s.ID] = false
		v.host.SaveRevocation(s.ID)
	}
}

// Saved reports that a revocation is on the disk.
func (v *Voter) Saved(now clock.Time, id election.SessionID) {
	if _, kept := v.copies[id]; kept {
		v.copies[id], v.scanAt = true, now
	}
}

// Unlogged lists this voter's revocations that the log lacks, and forgets the rest. It must get them there.
func (v *Voter) Unlogged() []election.SessionID {
	if v.state != nil {
		table := v.state.Table
		maps.DeleteFunc(v.copies, func(id election.SessionID, _ bool) bool {
			return table.Ended(id) || table.Sessions[id] != nil && table.Sessions[id].Revoked
		})
	}
	return slices.Sorted(maps.Keys(v.copies))
}

// revocation returns nil unless the session is revoked here in a way that a restart would keep.
func (v *Voter) revocation(now clock.Time, s *election.Session) *wire.Revocation {
	if !v.copies[s.ID] && !s.Revoked {
		return nil
	}
	p := v.promises[s.ID]
	return &wire.Revocation{
		Session: uint64(s.ID), Expiry: int64(p.expiry),
		Left: int64(max(p.until, p.assumed, now).Sub(now)), Assumed: int64(max(p.assumed, now).Sub(now)),
	}
}

// Address returns where a session was last heard from, or "".
func (v *Voter) Address(id election.SessionID) string {
	if p := v.promises[id]; p != nil {
		return p.address
	}
	return ""
}
