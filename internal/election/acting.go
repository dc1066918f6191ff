package election

import (
	"cmp"
	"maps"
	"slices"

	"github.com/caucus/caucus/internal/clock"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// Lapsing is why a term ends when its deadline comes near.
var Lapsing = &pb.Reason{Cause: pb.Cause_FAILOVER, Detail: "the lease could not be renewed in time"}

var (
	resigned  = &pb.Reason{Cause: pb.Cause_RESIGNED}
	overtaken = &pb.Reason{Cause: pb.Cause_FAILOVER, Detail: "the claim is no longer in its queue"}
)

func (p *Participant) reviewAll(now clock.Time) {
	p.starved = false
	for _, e := range inOrder(p.elections) {
		p.reviewElection(now, e)
	}
}

func (p *Participant) reviewElection(now clock.Time, e *local) {
	for shard := 0; shard < len(e.queues); shard++ { //nolint:intrange // a review may forget the queues
		p.review(now, e, shard)
	}
}

// review brings one shard's term and claims into line with its queue and the process's wishes.
func (p *Participant) review(now clock.Time, e *local, shard int) {
	q := &e.queues[shard]
	if term := e.terms[shard]; term != nil && !term.released {
		p.reviewTerm(now, e, term)
	}
	for i := 0; e.accepted && i < len(q.claims); i++ {
		claim, term := q.claims[i], e.terms[shard]
		switch {
		case claim.Session != p.session || term != nil && term.Token == claim.Token:
		case claim.Asked || claim.Token <= e.floor || !p.willing(e):
			p.release(e, shard, claim.Token, &pb.Release{})
			i--
		case i > 0 || term != nil || p.frozen:
		case p.lease.Deadline().Sub(now) <= p.lease.StopTime:
			p.starved = true
		default:
			p.begin(now, e, shard)
		}
	}
	p.announce(e, shard)
}

func (p *Participant) willing(e *local) bool {
	return e.candidacy != nil && e.overdue == 0 && !p.closing && p.profile.GetHealthy() && !p.profile.GetWitness()
}

func (p *Participant) reviewTerm(now clock.Time, e *local, term *Term) {
	q := &e.queues[term.Shard]
	switch i := q.index(term.Token); {
	case i < 0:
		p.cut(now, term, overtaken)
	case !p.profile.GetHealthy():
		p.stop(now, term, &pb.Reason{Cause: pb.Cause_HEALTH, Detail: p.profile.GetHealthDetail()})
		p.endGrace(term)
	case e.candidacy == nil:
		p.stop(now, term, resigned)
	case q.claims[i].AskedFor != pb.Cause_NONE && !term.busy:
		p.stop(now, term, &pb.Reason{Cause: q.claims[i].AskedFor})
	}
}

func (p *Participant) begin(now clock.Time, e *local, shard int) {
	q := &e.queues[shard]
	term := &Term{Election: e.name, Shard: shard, Token: q.claims[0].Token, Lease: p.lease, began: now}
	term.limit.Store(int64(clock.Never))
	e.terms[shard] = term
	p.acting++
	p.running++
	p.emit(&pb.Operation{Election: e.name, Shard: uint32(shard), Token: term.Token, Kind: &pb.Operation_Begin{Begin: q.reason()}}, nil)
	p.announce(e, shard) // first, so that the work never sees another leader
	p.listener.Begin(term)
}

// stop tells the work to stop, and lets renewals count for at most the grace.
func (p *Participant) stop(now clock.Time, term *Term, reason *pb.Reason) {
	if term.ending != nil {
		return
	}
	p.lease.ForbidProlonging()
	term.ending, term.renewUntil = reason, now.Add(p.grace)
	p.running--
	p.stopping[term] = struct{}{}
	p.stoppingDue = min(p.stoppingDue, term.renewUntil)
	p.listener.Stop(term, reason)
}

// endGrace leaves a term only what the lease has left.
func (p *Participant) endGrace(term *Term) {
	term.freeze(clock.Never)
	p.stoppingDue = min(p.stoppingDue, term.Deadline())
}

// cut ends a term at this instant, whatever its work is doing.
func (p *Participant) cut(now clock.Time, term *Term, reason *pb.Reason) {
	if term.released {
		return
	}
	p.lease.ForbidProlonging()
	term.freeze(now)
	p.stop(now, term, reason)
	p.listener.Cut(term)
	p.releaseOverdue(now, term)
}

// releaseOverdue gives up a term whose deadline has passed under its work. Until that work returns,
// the process takes no claim in the election, since it could not act on one.
func (p *Participant) releaseOverdue(now clock.Time, term *Term) {
	e := p.elections[term.Election]
	p.releaseTerm(now, e, term, false)
	if e.overdue++; e.overdue == 1 {
		p.state(e)
		p.reviewElection(now, e)
	}
}

func (p *Participant) releaseTerm(now clock.Time, e *local, term *Term, failed bool) {
	term.freeze(now)
	term.released = true
	p.acting--
	delete(p.stopping, term)
	p.release(e, term.Shard, term.Token, &pb.Release{Reason: term.ending, Lasted: int64(now.Sub(term.began)), Failed: failed})
}

// release is final: once out of the copy, no merge brings the claim back.
func (p *Participant) release(e *local, shard int, token uint64, release *pb.Release) {
	serial := p.emit(&pb.Operation{Election: e.name, Shard: uint32(shard), Token: token, Kind: &pb.Operation_Release{Release: release}}, nil)
	if shard >= len(e.queues) {
		return
	}
	q := &e.queues[shard]
	if i := q.index(token); i >= 0 {
		q.claims, q.vacated = slices.Delete(q.claims, i, i+1), cmp.Or(release.Reason, q.vacated)
		if p.claims--; serial != 0 && i < len(q.claims) {
			p.Outbox.pending[len(p.Outbox.pending)-1].awaited = true
		}
		p.announce(e, shard)
	}
}

// Finish reports that a term's work has returned, so that its claim may be released. Failure is the
// error that the work returned of its own accord, or nil.
func (p *Participant) Finish(now clock.Time, term *Term, failure error) {
	e := p.elections[term.Election]
	if e == nil || e.terms[term.Shard] != term {
		return
	}
	delete(e.terms, term.Shard)
	if term.released {
		e.overdue--
	} else {
		if term.ending == nil {
			term.ending = resigned
			p.running--
		}
		if failure != nil && term.ending == resigned {
			term.ending = &pb.Reason{Cause: pb.Cause_RESIGNED, Detail: Clip(failure.Error())}
		}
		p.releaseTerm(now, e, term, failure != nil)
	}
	if term.Shard < len(e.queues) {
		p.review(now, e, term.Shard)
	}
	p.state(e)
}

// SetBusy makes every move wait while a term is busy. It reports whether the term
// may go on, so that work can check and become busy in one step.
func (p *Participant) SetBusy(now clock.Time, term *Term, busy bool) bool {
	if term.busy = busy; term.ending == nil {
		p.reviewTerm(now, p.elections[term.Election], term)
	}
	return term.ending == nil
}

// Extend moves the lease's deadline later. It revives no term whose deadline has passed.
func (p *Participant) Extend(now, deadline clock.Time) {
	p.Tick(now)
	if p.session == 0 {
		return
	}
	if p.lease.extend(deadline, len(p.stopping) == 0) {
		p.listener.Renewed(p.lease)
	}
	if p.starved && p.lease.Deadline().Sub(now) > p.lease.StopTime {
		p.reviewAll(now)
	}
}

// Tick does what time alone has made due.
func (p *Participant) Tick(now clock.Time) {
	deadline := p.lease.Deadline()
	if p.running > 0 && deadline.Sub(now) <= p.lease.StopTime {
		p.eachTerm(func(term *Term) { p.stop(now, term, Lapsing) })
	}
	if len(p.stopping) == 0 || now < min(p.stoppingDue, deadline) {
		return
	}
	p.stoppingDue = clock.Never
	for _, term := range slices.SortedFunc(maps.Keys(p.stopping), func(a, b *Term) int { return cmp.Compare(a.Token, b.Token) }) {
		switch {
		case term.released:
		case now >= term.Deadline():
			p.releaseOverdue(now, term)
		case now >= term.renewUntil || term.frozen():
			p.endGrace(term)
		default:
			p.stoppingDue = min(p.stoppingDue, term.renewUntil)
		}
	}
}

// Wake returns when Tick next has something to do.
func (p *Participant) Wake() clock.Time {
	wake := clock.Never
	if p.running > 0 {
		wake = p.lease.Deadline().Add(-p.lease.StopTime)
	}
	if len(p.stopping) > 0 {
		wake = min(wake, p.stoppingDue, p.lease.Deadline())
	}
	return wake
}

func (p *Participant) eachTerm(visit func(*Term)) {
	for _, e := range inOrder(p.elections) {
		for _, term := range inOrder(e.terms) {
			visit(term)
		}
	}
}
