package session

import (
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/quorum"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
)

const (
	// standbyAfter is how far the requester's renewals may fall behind before the standby takes over.
	standbyAfter = 120 * time.Millisecond
	// standbyFor keeps a node that is stuck for good from holding its terms for good.
	standbyFor = 5 * time.Minute
)

// Standby repeats a requester's last round while the requester cannot run. That happens in a busy
// program, where a goroutine that is preempted under the node's lock waits behind all the others.
//
// The same may befall whoever calls a Standby, so it takes no lock, and any number may call at once.
// Voters cannot tell its rounds from the requester's, so the same argument makes them safe.
type Standby struct{ last atomic.Pointer[lastRound] }

// lastRound is the requester's latest round that extended a lease on which terms rest.
type lastRound struct {
	round   *wire.Renew
	cluster uint64
	lease   *election.Lease
	at      clock.Time
	pace    pace

	repeatAt atomic.Int64 // a clock.Time
	promises atomic.Pointer[quorum.Tally]
}

// Needed reports whether terms rest on a lease that the requester has stopped extending.
func (s *Standby) Needed(now clock.Time) bool { return s.last.Load().overdue(now) }

func (l *lastRound) overdue(now clock.Time) bool {
	return l != nil && now.Sub(l.at) > l.pace.interval+standbyAfter && now.Sub(l.at) < standbyFor &&
		l.lease.Prolongable() && l.lease.Deadline().Sub(now) > l.lease.StopTime
}

// Round returns a round to send to every member, or nil if none is due.
func (s *Standby) Round(now clock.Time) *wire.Message {
	l := s.last.Load()
	if !l.overdue(now) || now < clock.Time(l.repeatAt.Load()) {
		return nil
	}
	l.repeatAt.Store(int64(now.Add(l.pace.retry)))
	round := proto.CloneOf(l.round)
	round.Sent, round.Deaf = int64(now), false
	return &wire.Message{Cluster: l.cluster, Kind: &wire.Message_Renew{Renew: round}}
}

// Granted takes in an answer, which may be a repeat. It returns the lease if that has grown.
func (s *Standby) Granted(now clock.Time, grant *wire.Grant) *election.Lease {
	l := s.last.Load()
	if !l.overdue(now) || grant == nil || grant.Key != l.round.Key || clock.Time(grant.Sent) > now {
		return nil
	}
	// Of two answers that are counted at once, one may be lost, as it could have been on the way.
	promises := l.promises.Load().Clone()
	deadline, ok := count(promises, grant)
	if l.promises.Store(promises); ok && l.lease.Prolong(deadline) {
		return l.lease
	}
	return nil
}
