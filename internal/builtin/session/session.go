// Package session is the requesting side of the built-in engine, which members and clients share.
// It opens a session, renews its lease straight with a majority of the voters, and gets its
// operations into the log. It does no I/O and reads no clock.
package session

import (
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/transport"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/mesh/route"
)

// Config describes a node's sessions.
type Config struct {
	Name, Advertise             string
	Member                      bool
	CrashHash                   []byte
	RideOut, StopTime, MinLease time.Duration
	Logger                      *slog.Logger
}

// Requester keeps one session after another open for a participant.
type Requester struct {
	// Standby alone is safe for concurrent use.
	Standby Standby

	config      Config
	participant *election.Participant
	transport   transport.Transport
	random      *rand.Rand

	membership *wire.Membership
	key        uint64   // of the session that is open, or being opened
	open       *pb.Open // once it has been asked for
	admitted   bool     // some session has been opened
	refusal    error
	ending     *pb.Reason // set once the session is to end

	renewal
	requests
	sources
	leaving leaving
}

// leaving is the end of the last session.
type leaving struct {
	begun, done         bool
	flushBy, lingerTill clock.Time
	repeatAt            clock.Time
}

var (
	revoked = &pb.Reason{Cause: pb.Cause_FAILOVER, Detail: "its session was revoked for silence"}
	removed = &pb.Reason{Cause: pb.Cause_DRAIN, Detail: "it was removed from the cluster"}
	left    = &pb.Reason{Cause: pb.Cause_RESIGNED}
)

// New returns a requester that does nothing until it is given a membership.
func New(config Config, participant *election.Participant, transport transport.Transport, random *rand.Rand) *Requester {
	r := &Requester{config: config, participant: participant, transport: transport, random: random, key: random.Uint64()}
	r.dueAt, r.members = clock.Never, map[string]*source{}
	return r
}

// SetMembership tells of the latest members heard of. A new cluster takes a new session, so call
// [Requester.Wind] first, and wait until the participant is not acting.
func (r *Requester) SetMembership(now clock.Time, membership *wire.Membership) {
	if r.membership != nil && membership.Cluster != r.membership.Cluster {
		r.reset(now)
		r.participant.Forget()
		r.contact, r.sources = contact{}, sources{members: map[string]*source{}}
	}
	r.membership = membership
	r.keep(membership)
	if r.excluded() && r.open != nil {
		r.Wind(now, removed)
	}
}

// excluded reports whether this node runs as a member and is not one. It then has no session, or it
// could lead again as a client would.
func (r *Requester) excluded() bool {
	return r.config.Member && r.membership.Named(r.config.Name) == nil
}

// Wind ends the present session once its terms have stopped. Another is then opened.
func (r *Requester) Wind(now clock.Time, reason *pb.Reason) {
	if r.ending == nil {
		r.ending = reason
		r.participant.Wind(now, reason)
	}
}

// Leave ends the session for good. See [Requester.Left].
func (r *Requester) Leave(now clock.Time) {
	r.Wind(now, left)
	patience := 250*time.Millisecond + 2*r.transport.Farthest()
	r.leaving = leaving{begun: true, flushBy: now.Add(patience), lingerTill: now.Add(2 * patience)}
}

// Left reports whether there is nothing more to wait for after Leave.
func (r *Requester) Left() bool { return r.leaving.done }

// Refusal says why the cluster will not open a session, or is nil.
func (r *Requester) Refusal() error { return r.refusal }

// Receive takes in a member's message.
func (r *Requester) Receive(now clock.Time, from string, message *wire.Message) {
	switch kind := message.Kind.(type) {
	case *wire.Message_Grant:
		if kind.Grant.GetKey() == r.key {
			r.granted(now, from, kind.Grant)
		}
	case *wire.Message_Reply:
		if kind.Reply.GetKey() == r.key {
			r.replied(now, kind.Reply)
		}
	}
}

func (r *Requester) replied(now clock.Time, reply *wire.Reply) {
	switch {
	case reply.Ended:
		r.leaving.done = r.leaving.begun
		r.Wind(now, revoked)
	case r.participant.Session() != 0:
		r.acknowledged(now, reply)
	case r.open == nil || r.ending != nil:
	case reply.Refusal != "" && !r.admitted: // otherwise its own last session may be what fills the cluster
		r.refusal = errors.New(reply.Refusal)
	case reply.Session != 0:
		r.participant.Open(election.SessionID(reply.Session), r.open.Profile)
		r.requests, r.roundAt, r.admitted = requests{}, 0, true
	}
}

// Tick does what is due, and returns when more will be. Call it after every other call, on the
// requester or on its participant.
func (r *Requester) Tick(now clock.Time) (wake clock.Time) {
	r.participant.Tick(now)
	if r.membership == nil || r.leaving.done {
		r.leaving.done = r.leaving.begun
		return r.participant.Wake()
	}
	wake = r.announceReleases(now)
	if r.leaving.begun {
		wake = min(wake, r.leave(now))
	} else if r.ending != nil && !r.participant.Acting() && wake == clock.Never {
		if !r.excluded() {
			r.config.Logger.Warn("opening a new session", "cause", r.ending.Detail)
		}
		r.sayEnded()
		r.reset(now)
	}
	return min(wake, r.renew(now), r.request(now), r.participant.Wake())
}

// leave lets the last operations reach the log, since they hold the history, and then ends the session.
func (r *Requester) leave(now clock.Time) (wake clock.Time) {
	l := &r.leaving
	flushed := r.participant.Outbox.Empty() || now >= l.flushBy || !r.connected
	switch {
	case r.participant.Acting() || r.open == nil: // work that still runs must be waited out
		l.done = true
	case !flushed:
		return l.flushBy
	case now >= l.repeatAt:
		r.sayEnded()
		l.done, l.repeatAt = now >= l.lingerTill || !r.connected, now.Add(memberInterval)
	}
	return max(l.repeatAt, now+1)
}

func (r *Requester) sayEnded() {
	r.transport.Broadcast(&wire.Message{Kind: &wire.Message_Ended{Ended: &wire.Ended{Key: r.key, Reason: r.ending}}}, route.Flood)
}

// reset forgets the session. Answers to it then fail the test of the key.
func (r *Requester) reset(now clock.Time) {
	r.participant.Close(now, revoked)
	r.key, r.open, r.ending = r.random.Uint64(), nil, nil
	r.lease, r.requests = lease{}, requests{}
}
