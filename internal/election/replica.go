package election

import (
	"cmp"
	"slices"

	"github.com/caucus/caucus/internal/clock"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// replica is what a participant knows of one election's queues.
type replica struct {
	index  uint64 // of the newest view seen
	queues []queueCopy
}

// queueCopy holds every claim up to lastToken that is not known to be over.
type queueCopy struct {
	claims    []ownedClaim
	lastToken uint64
	vacated   *pb.Reason
	told      uint64 // the token of the leader that the listener last heard of
}

type ownedClaim struct {
	Claim
	owner *pb.Owner
}

// merge takes in another copy, older or newer. A claim that one copy lacks, though it covers the
// claim's token, is over. So no claim ever comes back, in whatever order the copies arrive.
func (q *queueCopy) merge(other *pb.Queue, lastToken uint64, owners map[SessionID]*pb.Owner) {
	merged := make([]ownedClaim, 0, max(len(q.claims), len(other.GetClaims())))
	for _, encoded := range other.GetClaims() {
		claim := ownedClaim{decodeClaim(encoded), owners[SessionID(encoded.GetSession())]}
		switch i := q.index(claim.Token); {
		case i >= 0:
			known := q.claims[i]
			claim.Asked, claim.AskedFor = claim.Asked || known.Asked, cmp.Or(claim.AskedFor, known.AskedFor)
		case claim.Token <= q.lastToken:
			continue
		}
		merged = append(merged, claim)
	}
	if len(merged) == 0 || merged[0].Token == other.Claims[0].GetToken() {
		q.vacated = other.GetVacated()
	}
	for _, claim := range q.claims {
		if claim.Token > lastToken {
			merged = append(merged, claim)
		}
	}
	q.claims, q.lastToken = merged, max(q.lastToken, lastToken)
}

func (q *queueCopy) index(token uint64) int {
	return slices.IndexFunc(q.claims, func(c ownedClaim) bool { return c.Token == token })
}

func (q *queueCopy) count(id SessionID) (count int) {
	for _, claim := range q.claims {
		if claim.Session == id {
			count++
		}
	}
	return count
}

// reason says why the term of the first claim begins.
func (q *queueCopy) reason() *pb.Reason {
	if q.vacated == nil {
		return &pb.Reason{Cause: pb.Cause_ELECTED}
	}
	return q.vacated
}

// Observe takes in copies of queues from any copy of the table, and acts on them.
func (p *Participant) Observe(now clock.Time, view *pb.View) {
	e := p.elections[view.GetElection()]
	if e == nil || view.Shards > MaxShards {
		return
	}
	if int(view.Shards) != len(e.queues) {
		if view.Index < e.index {
			return
		}
		// The election was made or deleted. It cannot be deleted under a candidate, so any term is over.
		p.forgetQueues(e)
		e.queues = make([]queueCopy, view.Shards)
		for _, term := range inOrder(e.terms) {
			p.cut(now, term, overtaken)
		}
	}
	e.index = max(e.index, view.Index)
	owners := make(map[SessionID]*pb.Owner, len(view.Owners))
	for _, owner := range view.Owners {
		owners[SessionID(owner.GetSession())] = owner
	}
	for _, queue := range view.Queues {
		if shard := int(queue.GetShard()); shard < len(e.queues) {
			q := &e.queues[shard]
			p.claims -= q.count(p.session)
			q.merge(queue, view.LastToken, owners)
			p.claims += q.count(p.session)
			p.review(now, e, shard)
		}
	}
}

func (p *Participant) forgetQueues(e *local) {
	for shard := range e.queues {
		q := &e.queues[shard]
		p.claims -= q.count(p.session)
		q.claims = nil
		p.announce(e, shard)
	}
	e.replica = replica{}
}

// SetConnected says whether the participant is in touch with the table. While it is not, it knows
// of no leader but itself.
func (p *Participant) SetConnected(connected bool) {
	if connected == p.connected {
		return
	}
	p.connected = connected
	for _, e := range inOrder(p.elections) {
		for shard := range e.queues {
			p.announce(e, shard)
		}
	}
}

// Leader returns a shard's holder, as far as the participant knows.
func (p *Participant) Leader(election string, shard int) Leader {
	if e := p.elections[election]; e != nil && shard >= 0 && shard < len(e.queues) {
		return p.leader(e, shard)
	}
	return Leader{}
}

func (p *Participant) leader(e *local, shard int) Leader {
	q := &e.queues[shard]
	if len(q.claims) == 0 {
		return Leader{}
	}
	first, term := q.claims[0], e.terms[shard]
	if leads := term != nil && !term.released && term.Token == first.Token; !leads && (!p.connected || first.Session == p.session) {
		return Leader{}
	}
	reason := q.reason()
	return Leader{Name: first.owner.GetName(), Advertise: first.owner.GetAdvertise(), Token: first.Token, Cause: reason.Cause, Detail: reason.Detail}
}

func (p *Participant) announce(e *local, shard int) {
	if q, leader := &e.queues[shard], p.leader(e, shard); leader.Token != q.told {
		q.told = leader.Token
		p.listener.Leader(e.name, shard, leader)
	}
}
