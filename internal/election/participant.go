package election

import (
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/caucus/caucus/internal/clock"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// Participant is one process's side of its elections, through one session after another. Wishes,
// copies of queues and a lease go in. Terms come out to its [Listener], and operations for the table
// come out of its [Outbox]. It is not safe for concurrent use.
type Participant struct {
	Outbox Outbox
	// NeedChanged, if set, is told when the participant starts or stops needing an election's queues.
	NeedChanged func(election string)

	listener Listener
	grace    time.Duration
	lease    *Lease
	profile  *pb.Profile

	session   SessionID // 0 between sessions
	closing   bool      // the session will begin no more terms
	frozen    bool      // the engine allows no new term for now
	connected bool      // what it knows of leaders is worth telling

	elections map[string]*local

	stands  int  // how often it has told the table of a candidacy
	claims  int  // the session's, in all the copies
	acting  int  // terms that have not been released
	running int  // of those, the ones that have not been told to stop
	starved bool // a claim is first in its queue, and waits for the lease

	stopping    map[*Term]struct{} // told to stop, and not yet released
	stoppingDue clock.Time         // none of them needs attention before this
}

// local is a participant's state for one election.
type local struct {
	name      string
	followed  bool
	candidacy *pb.Candidacy // what the process wishes; nil if it does not stand
	stated    *pb.Candidacy // what the session last told the table; nil once it has withdrawn
	statedIn  uint64        // the serial of that operation
	// A withdrawal releases claims that the session never saw, and a stale copy may still show them.
	// So it acts only on claims above the floor that the table gave this candidacy.
	floor    uint64
	accepted bool

	terms   map[int]*Term // by shard, until the work returns
	overdue int           // of those, the ones released while their work still runs
	replica
}

// NewParticipant returns a participant with no session. Grace is how long a term's lease is kept
// after its work was told to stop.
func NewParticipant(listener Listener, profile *pb.Profile, grace, stopTime time.Duration) *Participant {
	return &Participant{
		listener: listener, grace: grace, lease: &Lease{StopTime: stopTime}, profile: profile,
		elections: map[string]*local{}, stopping: map[*Term]struct{}{}, stoppingDue: clock.Never,
	}
}

// Profile returns the profile last offered.
func (p *Participant) Profile() *pb.Profile { return p.profile }

// Lease returns the lease that all the terms of the present session share.
func (p *Participant) Lease() *Lease { return p.lease }

// Acting reports whether any term has yet to be released.
func (p *Participant) Acting() bool { return p.acting > 0 }

// Queued reports whether the session has any claim.
func (p *Participant) Queued() bool { return p.claims > 0 }

// Stands counts the candidacies that the participant has stated. A claim may soon follow each.
func (p *Participant) Stands() int { return p.stands }

// Elections lists those whose queues the participant needs.
func (p *Participant) Elections() (names []string) {
	for _, e := range inOrder(p.elections) {
		names = append(names, e.name)
	}
	return names
}

// Needs reports whether the participant needs an election's queues.
func (p *Participant) Needs(election string) bool { return p.elections[election] != nil }

// NeedsAll reports whether it needs every queue of an election. A candidate among many shards that
// does not follow their leaders needs only the queues that it is in.
func (p *Participant) NeedsAll(election string) bool {
	e := p.elections[election]
	return e != nil && (e.followed || e.candidacy.GetShards() == 1)
}

func (p *Participant) local(name string) *local {
	if p.elections[name] == nil {
		p.elections[name] = &local{name: name, terms: map[int]*Term{}}
		p.needChanged(name)
	}
	return p.elections[name]
}

func (p *Participant) needChanged(name string) {
	if p.NeedChanged != nil {
		p.NeedChanged(name)
	}
}

// Follow starts or stops keeping track of an election's leaders. Standing in it does that too.
func (p *Participant) Follow(name string, follow bool) {
	e := p.local(name)
	if e.followed != follow {
		e.followed = follow
		p.needChanged(name)
	}
	p.state(e)
}

// Stand makes the process a candidate, in this session and in later ones.
func (p *Participant) Stand(now clock.Time, name string, candidacy *pb.Candidacy) {
	e := p.local(name)
	if len(e.terms) > 0 && e.stated != nil && e.stated.Shards != candidacy.Shards {
		p.listener.Refused(name, errors.New("terms with another count of shards are still ending in this process"))
		return
	}
	if e.candidacy = candidacy; len(e.terms) > 0 {
		p.needChanged(name) // it may have needed less while it withdrew
	}
	p.state(e)
	p.reviewElection(now, e)
}

// Withdraw ends a candidacy. Its terms get the grace to stop.
func (p *Participant) Withdraw(now clock.Time, name string) {
	if e := p.elections[name]; e != nil {
		e.candidacy = nil
		p.reviewElection(now, e)
		p.state(e)
	}
}

// Offer replaces the profile, which must not be changed afterwards. The terms of a process that
// turns unhealthy get only what is left of the lease.
func (p *Participant) Offer(now clock.Time, profile *pb.Profile) {
	if proto.Equal(profile, p.profile) {
		return
	}
	was := p.profile
	p.profile = profile
	p.emit(&pb.Operation{Kind: &pb.Operation_Profile{Profile: profile}}, nil)
	if was.GetHealthy() != profile.GetHealthy() {
		p.reviewAll(now)
	}
}

// state tells the table what has changed about a candidacy, and forgets an election that is done with.
func (p *Participant) state(e *local) {
	var want *pb.Candidacy
	switch {
	case e.candidacy != nil:
		want = &pb.Candidacy{Shards: e.candidacy.Shards, Group: e.candidacy.Group, Paused: e.overdue > 0 || p.closing}
	case e.stated != nil && len(e.terms) > 0:
		want = &pb.Candidacy{Shards: e.stated.Shards, Group: e.stated.Group, Paused: true}
	}
	switch {
	case p.session == 0 || proto.Equal(want, e.stated):
	case want == nil:
		e.stated, e.accepted = nil, false
		p.emit(&pb.Operation{Election: e.name, Kind: &pb.Operation_Withdraw{Withdraw: true}}, nil)
	default:
		// A term must not begin under one count of shards in a process that now believes in another.
		e.stated, e.accepted = want, e.accepted && e.stated.Shards == want.Shards
		p.emitStand(e)
	}
	if want == nil && len(e.terms) == 0 && !e.followed {
		p.forgetQueues(e)
		delete(p.elections, e.name)
		p.needChanged(e.name)
	}
}

func (p *Participant) emitStand(e *local) {
	op := &pb.Operation{Election: e.name, Kind: &pb.Operation_Stand{Stand: e.stated}}
	p.stands++
	e.statedIn = p.emit(op, func(now clock.Time, outcome *pb.Outcome) {
		switch {
		case outcome == nil || p.elections[e.name] != e || e.stated == nil || e.statedIn != outcome.Serial:
		case outcome.Again:
			p.emitStand(e)
		case outcome.Refusal != "":
			p.listener.Refused(e.name, errors.New(outcome.Refusal))
			p.Withdraw(now, e.name)
		case !e.accepted:
			e.accepted, e.floor = true, outcome.Floor
			p.reviewElection(now, e)
		}
	})
}

// emit queues an operation and returns its serial. Between sessions there is nobody to tell, and
// the next session starts from the present wishes.
func (p *Participant) emit(op *pb.Operation, done func(clock.Time, *pb.Outcome)) uint64 {
	if p.session == 0 {
		return 0
	}
	return p.Outbox.add(op, done)
}

// RaiseMaxLease asks the table to allow the session a longer lease.
func (p *Participant) RaiseMaxLease(length time.Duration) {
	p.emit(&pb.Operation{Kind: &pb.Operation_MaxLease{MaxLease: int64(length)}}, nil)
}

// Session returns the present session, or 0.
func (p *Participant) Session() SessionID { return p.session }

// Open begins a session that the table has opened with the given profile.
func (p *Participant) Open(id SessionID, opened *pb.Profile) {
	p.session, p.closing = id, false
	if !proto.Equal(opened, p.profile) {
		p.emit(&pb.Operation{Kind: &pb.Operation_Profile{Profile: p.profile}}, nil)
	}
	for _, e := range inOrder(p.elections) {
		p.state(e)
	}
}

// Freeze keeps new terms from beginning, or lets them again. Terms that have begun go on.
func (p *Participant) Freeze(now clock.Time, frozen bool) {
	was := p.frozen
	if p.frozen = frozen; was && !frozen {
		p.reviewAll(now)
	}
}

// Wind tells all terms to stop and begins no more in this session. Once Acting is false, every claim
// of the session is over.
func (p *Participant) Wind(now clock.Time, reason *pb.Reason) {
	p.closing = true
	for _, e := range inOrder(p.elections) {
		p.state(e) // or the scheduler would replace each claim that is released
	}
	p.eachTerm(func(term *Term) { p.stop(now, term, reason) })
	p.reviewAll(now)
}

// Close forgets the session. Any term that is left loses its lease at once.
func (p *Participant) Close(now clock.Time, reason *pb.Reason) {
	p.closing = true
	p.eachTerm(func(term *Term) { p.cut(now, term, reason) })
	p.lease.end()
	p.lease = &Lease{StopTime: p.lease.StopTime}
	p.session, p.claims, p.starved = 0, 0, false
	p.Outbox.Abandon(now)
	for _, e := range inOrder(p.elections) {
		e.stated, e.accepted = nil, false
		p.state(e)
	}
}

// Forget drops every copy of a queue. Call it between sessions, before joining another table.
func (p *Participant) Forget() {
	for _, e := range inOrder(p.elections) {
		p.forgetQueues(e)
	}
}
