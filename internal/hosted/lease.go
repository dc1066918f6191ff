package hosted

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	"github.com/caucus/caucus/internal/hosted/hostedpb"
)

// ownLease is the holder's side of a lease.
type ownLease struct {
	pace
	renewedAt clock.Time // when the latest renewal that took effect was sent
	until     clock.Time // 0 if the session has no lease
	confirmAt clock.Time // no confirmation is sent before this
}

func (l *ownLease) held() bool { return l.until != 0 }

func (l *ownLease) renewAt() clock.Time { return l.renewedAt.Add(l.interval) }

// renewal returns the lease to put into a write with the given serial.
func (t *tableRecord) renewal(serial uint64) *hostedpb.Lease {
	return &hostedpb.Lease{
		Key: t.key, Length: int64(t.lease.length), Interval: int64(t.lease.interval),
		Serial: serial, Sent: int64(t.m.now), Confirms: t.m.config.Confirms,
	}
}

// credit extends the session's lease by a renewal that has taken effect. Advance has already begun
// to end a session whose lease has run out, so no lease is revived.
func (t *tableRecord) credit(sent clock.Time, length time.Duration) {
	if t.leaving || t.lease.held() && sent <= t.lease.renewedAt {
		return
	}
	t.lease.renewedAt, t.lease.until = sent, max(t.lease.until, sent.Add(election.Usable(length)))
	t.participant.Extend(t.m.now, t.lease.until)
}

// confirm renews the lease in a record without a write, when that is due.
func (t *tableRecord) confirm(r *record) {
	m := t.m
	if !m.due(max(t.lease.renewAt(), t.lease.confirmAt)) {
		return
	}
	t.lease.confirmAt = m.now.Add(min(t.retry(), t.lease.interval))
	m.due(t.lease.confirmAt)
	sent, lease, epoch := m.now, r.body.Lease, r.body.Epoch
	m.send(Confirm, r, engine.Record{}, func(result Result) {
		// The session may have given the lease up since, or its table may have been rebuilt.
		if result.Err == nil && t.key == lease.Key && t.lease.held() && r.body.GetEpoch() == epoch {
			t.credit(sent, time.Duration(lease.Length))
		}
	})
}

// retry returns how long to wait for an answer before trying again. A holder tries more often as its
// lease runs down, so that it catches the end of an outage without flooding the server throughout.
func (t *tableRecord) retry() time.Duration {
	left := t.lease.until.Sub(t.m.now) - t.m.timing.stopTime
	if !t.lease.held() {
		return maxRetry
	}
	return min(max(left/4, minRetry), maxRetry)
}

// otherLease is what a node has seen of another's lease.
type otherLease struct {
	lease *hostedpb.Lease // nil if there is none
	since clock.Time      // when this renewal, or the challenge to it, was first seen
	alive bool            // there has been a sign of life since the node began to look

	pollAt, firstAnswerAt clock.Time
	quiet                 bool // the engine says that confirmations have stopped
}

func (o *otherLease) see(now clock.Time, lease *hostedpb.Lease) {
	if proto.Equal(lease, o.lease) {
		return
	}
	alive := o.lease != nil && (o.alive || lease.GetSerial() != o.lease.Serial)
	*o = otherLease{lease: lease, since: now, alive: alive}
}

// endsAt returns when the holder can no longer be acting, provided that the record still shows this lease.
func (o *otherLease) endsAt() clock.Time {
	if o.lease.GetConfirms() && !o.lease.GetChallenged() {
		return clock.Never
	}
	return o.since.Add(time.Duration(o.lease.GetLength()))
}

// silent reports whether the holder has missed renewals, counting from no earlier than from.
func (o *otherLease) silent(m *Machine, from clock.Time) bool {
	if o.endsAt() == clock.Never {
		return o.quiet
	}
	wait := time.Second
	if !o.lease.GetConfirms() {
		wait += 2 * time.Duration(o.lease.GetInterval())
	}
	return m.due(max(o.since, from).Add(wait))
}

// wantsChallenge reports whether the holder can be waited out only after a challenge, and should be.
func (o *otherLease) wantsChallenge() bool { return o.quiet && o.endsAt() == clock.Never }

// poll asks the engine how long the holder has been silent. With a greater slack it asks less often.
func (o *otherLease) poll(m *Machine, r *record, slack time.Duration) {
	if o.endsAt() != clock.Never || !m.due(o.pollAt) {
		return
	}
	lease, interval := o.lease, time.Duration(o.lease.Interval)
	if !m.config.Confirms {
		o.quiet = m.due(o.since.Add(interval + slack)) // with no hint to go by, it can only challenge
		return
	}
	sent, known := m.now, m.now.Sub(r.seenAt)
	o.pollAt = sent.Add(max(interval, slack*4/5))
	if m.everything && !o.alive && !o.quiet {
		o.pollAt = sent.Add(maxRetry / 3) // an operator is waiting
	}
	m.due(o.pollAt)
	m.send(Silence, r, engine.Record{}, func(result Result) {
		if o.lease != lease || result.Err != nil {
			return
		}
		// An engine may round a silence down by a second, and count it from the first time it was asked.
		o.firstAnswerAt = cmp.Or(o.firstAnswerAt, m.now)
		o.alive = o.alive || result.Silence+time.Second+margin < sent.Sub(o.firstAnswerAt)
		left := interval + slack - min(result.Silence, known)
		if o.quiet = left <= 0; !o.quiet {
			o.pollAt = min(o.pollAt, sent.Add(max(left, maxRetry/2)))
		}
	})
}

func challenged(lease *hostedpb.Lease) *hostedpb.Lease {
	lease = proto.CloneOf(lease)
	lease.Challenged = true
	return lease
}
