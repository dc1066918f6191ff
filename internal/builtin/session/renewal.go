package session

import (
	"time"

	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/quorum"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	"github.com/caucus/caucus/internal/mesh/route"
)

const (
	// stayReady is how long a session keeps its lease after its last claim, so that work which takes one
	// election after another does not wait for a round each time.
	stayReady = 3 * time.Second
	// expectClaim is how long it keeps one after the node starts, or stands. That does not wait for the
	// log's answer, or a crowd would renew fastest just when the members are slowest.
	expectClaim = time.Second
)

// deafAfter is how late answers may be before a session tells the voters that it hears too few of them.
const deafAfter = 300 * time.Millisecond

// renewal is the state of the rounds.
type renewal struct {
	lease
	contact
	quorumRTT roundTrip
	margin    adaptiveMargin

	roundAt    clock.Time // when the last was sent
	sentRound  *wire.Renew
	sentPace   pace
	dueAt      clock.Time
	readyUntil clock.Time
	stands     int // the participant's count, when last seen
}

// lease is what one session has been promised.
type lease struct {
	promises  quorum.Tally  // until when each voter lets it act
	promised  clock.Time    // until when a majority does
	maxLength time.Duration // the greatest that it has asked the log to allow
}

// contact is whether a majority answers at all.
type contact struct {
	answers    quorum.Tally // the latest round that each voter has answered
	answered   clock.Time   // the latest that a majority has
	unanswered clock.Time   // the first round after that, or 0
	connected  bool
}

// Connected reports whether a majority of the voters has answered lately.
func (r *Requester) Connected() bool { return r.connected }

// Answered returns when the latest round that a majority has answered was sent.
func (r *Requester) Answered() clock.Time { return r.answered }

// Late reports whether a majority should have answered a later round by now.
func (r *Requester) Late(now clock.Time) bool {
	return r.unanswered != 0 && now.Sub(r.unanswered) > r.quorumRTT.overdue()
}

// Timing returns the lease that a term would have, and the outage that it would ride out.
func (r *Requester) Timing(now clock.Time) (length, rideOut time.Duration) {
	p := r.holding(now)
	return p.length, p.rideOut
}

func (r *Requester) holding(now clock.Time) pace {
	return r.config.holding(r.membership.Few(), r.quorumRTT.typical(), r.transport.Farthest(), r.margin.value(now))
}

func (r *Requester) pace(now clock.Time) pace {
	p := r.participant
	if p.Queued() {
		r.readyUntil = now.Add(stayReady)
	} else if r.readyUntil == 0 || r.stands != p.Stands() {
		r.readyUntil = max(r.readyUntil, now.Add(expectClaim))
	}
	r.stands = p.Stands()
	switch holding := r.holding(now); {
	case p.Acting():
		return holding
	case p.Queued() || r.membership.Few() && now < r.readyUntil:
		return holding.waiting()
	default:
		return r.config.idle(holding, len(r.membership.Members))
	}
}

// renew sends a round if one is due.
func (r *Requester) renew(now clock.Time) (wake clock.Time) {
	p, acting := r.pace(now), r.participant.Acting()
	if !acting && r.Standby.last.Load() != nil {
		r.Standby.last.Store(nil)
	}
	if acting && now > r.dueAt {
		// A stall of this process could as well have come in the middle of an outage.
		r.margin.raise(now, min(now.Sub(r.dueAt), r.config.RideOut)-ordinaryStall)
	}
	if r.connected && now.Sub(r.answered) > r.sentPace.patience+r.quorumRTT.overdue() {
		r.setConnected(false)
	}
	// The voters must hear at once of a session that now wants more of them.
	raised := p.length > 0 && r.sentPace.length == 0 || acting && !r.sentRound.GetActing()
	if due, late := r.nextRound(p); now >= due || raised && r.connected {
		r.sendRound(now, p, late)
	}
	r.dueAt, _ = r.nextRound(p)
	return r.dueAt
}

// nextRound returns when the next round is due, and whether answers will be late by then.
func (r *Requester) nextRound(p pace) (due clock.Time, late bool) {
	// The voters expect the next round as the last one said, even if the pace has slowed since.
	due = r.roundAt.Add(min(p.interval, r.sentPace.interval))
	if r.unanswered == 0 {
		return due, false
	}
	lateAt := r.unanswered.Add(r.quorumRTT.retryAfter())
	if due < lateAt {
		return due, false
	}
	return max(lateAt, r.roundAt.Add(p.retry)), true
}

func (r *Requester) sendRound(now clock.Time, p pace, late bool) {
	round := &wire.Renew{Key: r.key, Sent: int64(now), Interval: int64(p.interval), Version: r.membership.Version}
	// A session that hears no majority asks for nothing, and stays silent as far as revocation goes.
	// Otherwise one that can send but not hear would block its queues for ever.
	round.Session, round.Acting = uint64(r.participant.Session()), r.participant.Acting()
	round.Deaf = r.Late(now.Add(-deafAfter))
	if round.Session != 0 && r.connected {
		round.Length, round.Patience = int64(p.length), int64(p.patience)
		if p.length > r.maxLength {
			r.maxLength = withHeadroom(p.length)
			r.participant.RaiseMaxLease(r.maxLength)
		}
	}
	reach := route.Shortest
	if late && (p.length > 0 || r.membership.Few()) {
		reach = route.Flood
	}
	r.transport.Broadcast(&wire.Message{Kind: &wire.Message_Renew{Renew: round}}, reach)
	r.roundAt, r.sentRound, r.sentPace = now, round, p
	if r.unanswered == 0 {
		r.unanswered = now
	}
}

// withHeadroom keeps noise out of the log. It is small, because a restarted voter assumes that it
// has just promised the whole of it.
func withHeadroom(length time.Duration) time.Duration {
	return length + min(length/8, 500*time.Millisecond)
}

func (r *Requester) granted(now clock.Time, from string, grant *wire.Grant) {
	sent := clock.Time(grant.Sent)
	if sent > now {
		return
	}
	r.heard(now, from, grant)
	if grant.Revoked {
		r.Wind(now, revoked)
	}
	r.answers.Raise(grant.Electorate, sent)
	if answered, ok := r.answers.Latest(); ok && answered > r.answered {
		r.majorityAnswered(now, answered, !grant.Repeated && answered == sent)
	}
	deadline, ok := count(&r.promises, grant)
	if !ok {
		return
	}
	if r.participant.Extend(now, deadline); deadline > r.promised && r.sentRound.GetLength() > 0 && r.participant.Acting() {
		round := proto.CloneOf(r.sentRound)
		round.Length = grant.Length
		r.Standby.last.Store(&lastRound{round: round, cluster: r.membership.Cluster, lease: r.participant.Lease(), at: now, pace: r.sentPace})
	}
	r.promised = deadline
}

// count adds a grant to the promises, and returns the deadline that a majority of them gives.
func count(promises *quorum.Tally, grant *wire.Grant) (deadline clock.Time, ok bool) {
	if grant.Length <= 0 {
		return 0, false
	}
	// The lease counts from the sending of the round, which is before any voter began to count.
	promises.Raise(grant.Electorate, clock.Time(grant.Sent).Add(election.Usable(time.Duration(grant.Length))))
	return promises.Latest()
}

func (r *Requester) majorityAnswered(now, round clock.Time, measures bool) {
	const nearMiss = 4 * slack
	took := now.Sub(round)
	if spent := now.Sub(r.answered); r.connected && r.sentRound.GetActing() && spent > r.config.RideOut-nearMiss {
		// After a near miss, the same again and a little more will pass.
		r.margin.raise(now, min(spent-r.quorumRTT.mean+nearMiss-r.config.RideOut, r.config.RideOut/4))
	}
	if measures {
		r.quorumRTT.add(took)
	}
	// Rounds in between are not kept, so the next is taken to have left on time.
	r.answered, r.unanswered = round, 0
	if r.roundAt > round {
		r.unanswered = min(r.roundAt, round.Add(r.sentPace.interval))
	}
	if !r.connected && took < maxRoundTrip {
		r.setConnected(true)
		r.roundAt, r.unanswered = 0, 0
	}
}

func (r *Requester) setConnected(connected bool) {
	r.connected = connected
	r.participant.SetConnected(connected)
}
