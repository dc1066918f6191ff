package voter

import (
	"slices"
	"time"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/transport"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
)

// Safety rests on none of this file: any voter may revoke any session at any time. It decides when
// that is worth doing.

const (
	slack = 20 * time.Millisecond
	// repeatGap is the time between repeats of the last answer to a member that has gone quiet.
	repeatGap = 20 * time.Millisecond
	// Every voter reports to every member, so the gap between reports grows with the square of their
	// number. A few may come closer, so that one failover waits for none.
	minReportGap     = 50 * time.Millisecond
	reportGapPerPair = 500 * time.Microsecond
	reportBurst      = 4
	// maxReported keeps a report within one message. The rest wait their turn.
	maxReported = 500
	// earlyScan lets a scan ride on another wake-up, rather than cause one of its own.
	earlyScan = 60 * time.Millisecond
	// A scan looks at every session, so the least gap between two grows with their number.
	scanGapPerSession = 10 * time.Microsecond
)

// listening is how a voter follows one session's silence.
type listening struct {
	silentAt, revokeAt clock.Time
	patience           time.Duration
	silent             bool

	lastGrant *wire.Grant // to repeat, if a term rests on it
	repeatAt  clock.Time
	repeatGap time.Duration
	repeating bool

	agreedAt clock.Time // since when a majority has suspected it, or 0
}

// watch is the state of the reports that voters exchange.
type watch struct {
	reports              map[uint64]report // by voter
	scanAt, scannedAt    clock.Time
	reportAt, reportedAt clock.Time
	reported             *wire.Silence
	paidUntil            clock.Time // the reports so far would have been sent by then, at one for each gap
}

type report struct {
	at        clock.Time
	suspected []uint64 // in order
}

// Silent reports whether a session has missed several rounds, or several answers.
func (v *Voter) Silent(id election.SessionID) bool {
	return v.promises[id] == nil || v.promises[id].silent
}

func (v *Voter) heard(now clock.Time, from string, id election.SessionID, round *wire.Renew, grant *wire.Grant) {
	p, interval := v.promises[id], time.Duration(round.Interval)
	if clock.Time(round.Sent) <= p.sent && p.address != "" {
		return // a later round overtook it
	}
	p.sent, p.receivedAt, p.address = clock.Time(round.Sent), now, from
	if round.Patience <= 0 {
		return
	}
	if now >= v.suspectAt(p) {
		v.scanAt = now // to take the suspicion back
	}
	p.patience, p.agreedAt, p.lastGrant = time.Duration(round.Patience), 0, nil
	p.silentAt, p.revokeAt = now.Add(3*interval+300*time.Millisecond), now.Add(p.patience)
	if round.Deaf {
		p.silentAt = now
	}
	v.scanAt = min(v.scanAt, p.silentAt, v.suspectAt(p))
	if round.Acting && grant.Length > 0 {
		p.lastGrant, p.repeatAt, p.repeatGap = grant, now.Add(2*interval+slack), repeatGap
		if transport.IsClient(from) {
			p.repeatGap = interval / 2
		} else if !v.state.Membership.Few() {
			p.repeatGap = interval
		}
		v.scanAt = min(v.scanAt, p.repeatAt)
	}
	v.setSilent(id, p, round.Deaf)
}

func (v *Voter) setSilent(id election.SessionID, p *promise, silent bool) {
	if p.silent != silent {
		p.silent = silent
		v.host.SilenceChanged(id)
	}
}

// suspectAt is early enough for the other voters' reports to be in when the patience ends.
func (v *Voter) suspectAt(p *promise) clock.Time {
	return p.revokeAt.Add(-min(v.host.Farthest()+slack, p.patience/2))
}

// Hear takes in a voter's report, which may be this one's own.
func (v *Voter) Hear(now clock.Time, silence *wire.Silence) {
	if v.state == nil || !v.state.Membership.WithID(silence.GetElectorate().GetVoter()).GetVoter() {
		return
	}
	voter := silence.Electorate.Voter
	if earlier := v.reports[voter]; !slices.Equal(earlier.suspected, silence.Suspected) || !v.fresh(now, earlier) {
		v.scanAt = now
	}
	v.reports[voter] = report{now, silence.Suspected}
	for _, revocation := range silence.Revoked {
		// The log will revoke it everywhere, so holding out would only delay its successor.
		if s := v.state.Table.Sessions[election.SessionID(revocation.GetSession())]; s != nil {
			v.revoke(s)
		}
	}
}

func (v *Voter) reportGap() time.Duration {
	members := len(v.state.Membership.Members)
	return max(minReportGap, time.Duration(members*members)*reportGapPerPair)
}

func (v *Voter) fresh(now clock.Time, r report) bool { return now.Sub(r.at) < 4*v.reportGap() }

// Tick does what is due, and returns when more will be.
func (v *Voter) Tick(now clock.Time) (wake clock.Time) {
	early := now.Add(earlyScan) >= v.scanAt && now.Sub(v.scannedAt) >= earlyScan
	if v.state != nil && (now >= v.nextScan() || early) {
		v.scan(now)
	}
	return v.nextScan()
}

func (v *Voter) nextScan() clock.Time {
	return max(min(v.scanAt, v.reportAt), v.scannedAt.Add(time.Duration(len(v.promises))*scanGapPerSession))
}

func (v *Voter) scan(now clock.Time) {
	v.scanAt, v.scannedAt = clock.Never, now
	var overdue []election.SessionID
	for id, p := range v.promises {
		next := v.suspectAt(p)
		if !p.silent {
			next = min(next, p.silentAt)
		}
		if p.lastGrant != nil {
			next = min(next, p.repeatAt)
		}
		if s := v.state.Table.Sessions[id]; now >= next || v.revoked(s) {
			overdue = append(overdue, id)
		} else {
			v.scanAt = min(v.scanAt, next)
		}
	}
	slices.Sort(overdue)
	silence := &wire.Silence{Electorate: v.electorate}
	for _, id := range overdue {
		v.attend(now, v.state.Table.Sessions[id], silence)
	}
	v.report(now, silence)
}

// attend deals with one session that is quiet or revoked, and adds it to the report.
func (v *Voter) attend(now clock.Time, s *election.Session, silence *wire.Silence) {
	p := v.promises[s.ID]
	v.setSilent(s.ID, p, now >= p.silentAt || v.revoked(s))
	if v.revoked(s) {
		if revocation := v.revocation(now, s); revocation != nil && len(silence.Revoked) < maxReported {
			silence.Revoked = append(silence.Revoked, revocation)
			return
		}
	}
	if now >= v.suspectAt(p) && len(silence.Suspected) < maxReported {
		silence.Suspected = append(silence.Suspected, uint64(s.ID))
		v.judge(now, s, p)
	}
	v.repeat(now, p)
	for _, next := range []clock.Time{p.silentAt, v.suspectAt(p), p.revokeAt} {
		if next > now {
			v.scanAt = min(v.scanAt, next)
		}
	}
}

// repeat makes up for answers that an outage swallowed. Without it, a distant holder would need a
// whole round trip after the outage before it heard anything.
func (v *Voter) repeat(now clock.Time, p *promise) {
	if now >= p.revokeAt {
		p.lastGrant = nil
	}
	if p.lastGrant == nil {
		return
	}
	if g := p.lastGrant; now >= p.repeatAt {
		again := &wire.Grant{Key: g.Key, Sent: g.Sent, Length: g.Length, Electorate: g.Electorate, Repeated: true}
		v.host.Send(p.address, &wire.Message{Kind: &wire.Message_Grant{Grant: again}}, v.state.Membership.Reach())
		p.repeatAt, p.repeating = now.Add(p.repeatGap), true
	}
	v.scanAt = min(v.scanAt, p.repeatAt)
}

// judge revokes a session once its patience has run out here and a majority suspects it.
func (v *Voter) judge(now clock.Time, s *election.Session, p *promise) {
	agreed := v.state.Membership.HasMajority(func(member *wire.Member) bool {
		r := v.reports[member.Id]
		_, suspected := slices.BinarySearch(r.suspected, uint64(s.ID))
		return member.Id == v.id || suspected && v.fresh(now, r)
	})
	if !agreed {
		p.agreedAt = 0
		return
	}
	if p.agreedAt == 0 {
		p.agreedAt = now
	}
	due := p.revokeAt
	if p.agreedAt.Sub(p.revokeAt) > 5*slack {
		// The voters were out of touch with each other, so the silence may have been theirs. The
		// session gets the time to probe, hear a majority and renew.
		due = p.agreedAt.Add(250*time.Millisecond + 2*v.host.Farthest())
	}
	if now >= due {
		v.revoke(s)
	} else {
		v.scanAt = min(v.scanAt, due)
	}
}

// report sends a change soon, and repeats it for as long as there is anything to say.
func (v *Voter) report(now clock.Time, silence *wire.Silence) {
	sameSession := func(a, b *wire.Revocation) bool { return a.Session == b.Session }
	changed := !slices.Equal(silence.Suspected, v.reported.GetSuspected()) || !slices.EqualFunc(silence.Revoked, v.reported.GetRevoked(), sameSession)
	empty := len(silence.Suspected)+len(silence.Revoked) == 0
	switch gap := v.reportGap(); {
	case v.electorate == nil || empty && !changed:
		v.reportAt = clock.Never
		return
	case changed:
		v.reportAt = v.paidUntil.Add(-reportBurst * gap)
	default:
		v.reportAt = v.reportedAt.Add(gap)
	}
	if now >= v.reportAt {
		v.host.Broadcast(&wire.Message{Kind: &wire.Message_Silence{Silence: silence}}, v.state.Membership.Reach())
		v.paidUntil = max(v.paidUntil, now).Add(v.reportGap())
		v.reported, v.reportedAt, v.reportAt = silence, now, now.Add(v.reportGap())
	}
}
