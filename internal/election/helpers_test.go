package election

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/clock"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

const (
	ms       = time.Millisecond
	grace    = 5 * time.Second
	stopTime = 100 * ms
	lease    = time.Second
)

// fixture is a table, on fake time, whose commands the test orders by hand. Its stamps start at 0,
// so that tokens count from 1.
type fixture struct {
	testing.TB
	*Table
	now   clock.Time
	stamp int64
}

func newFixture(t testing.TB) *fixture { return &fixture{TB: t, Table: NewTable(), now: 1} }

func (f *fixture) apply(command *pb.Command) {
	command.Stamp = f.stamp
	f.Apply(f.Index+1, command)
}

func (f *fixture) open(name string) SessionID {
	f.apply(&pb.Command{Kind: &pb.Command_Open{Open: &pb.Open{Key: f.Index + 1, Name: name, Profile: &pb.Profile{Healthy: true}}}})
	return SessionID(f.Index)
}

func (f *fixture) end(id SessionID) {
	f.apply(&pb.Command{Kind: &pb.Command_End{End: &pb.End{Session: uint64(id), Reason: &pb.Reason{Cause: pb.Cause_FAILOVER}}}})
}

// do applies a session's next operation, and returns its outcome.
func (f *fixture) do(id SessionID, op *pb.Operation) *pb.Outcome {
	s := f.Sessions[id]
	f.batch(&pb.Batch{Session: uint64(id), FirstSerial: s.Serial + 1, Operations: []*pb.Operation{op}})
	return f.Outcome(s, s.Serial, op)
}

func (f *fixture) batch(batch *pb.Batch) { f.apply(&pb.Command{Kind: &pb.Command_Batch{Batch: batch}}) }

func stand(election string, shards int) *pb.Operation {
	return &pb.Operation{Election: election, Kind: &pb.Operation_Stand{Stand: &pb.Candidacy{Shards: uint32(shards)}}}
}

func withdraw() *pb.Operation {
	return &pb.Operation{Election: "e", Kind: &pb.Operation_Withdraw{Withdraw: true}}
}

func begin(token uint64, cause pb.Cause) *pb.Operation {
	return &pb.Operation{Election: "e", Token: token, Kind: &pb.Operation_Begin{Begin: &pb.Reason{Cause: cause}}}
}

func release(token uint64, how *pb.Release) *pb.Operation {
	return &pb.Operation{Election: "e", Token: token, Kind: &pb.Operation_Release{Release: how}}
}

func write(token uint64, value string) *pb.Operation {
	return &pb.Operation{Election: "e", Token: token, Kind: &pb.Operation_WriteCheckpoint{WriteCheckpoint: []byte(value)}}
}

// candidate opens a session that stands for the one shard of the election "e".
func (f *fixture) candidate(name string) SessionID {
	id := f.open(name)
	f.do(id, stand("e", 1))
	return id
}

func (f *fixture) append(ids ...SessionID) {
	plan := &pb.Plan{Election: "e"}
	for _, id := range ids {
		plan.AppendShards, plan.AppendSessions = append(plan.AppendShards, 0), append(plan.AppendSessions, uint64(id))
	}
	f.apply(&pb.Command{Kind: &pb.Command_Plan{Plan: plan}})
}

func (f *fixture) ask(token uint64, cause pb.Cause) {
	f.apply(&pb.Command{Kind: &pb.Command_Plan{Plan: &pb.Plan{Election: "e", Asks: []*pb.Ask{{Token: token, Cause: cause}}}}})
}

func (f *fixture) view() *pb.View { return f.View("e", []int{0}) }

// wantQueue checks the queue, in which each claim is spelled as a name and a token.
func (f *fixture) wantQueue(want string) {
	f.Helper()
	var got []string
	for _, claim := range f.Elections["e"].Shards[0].Queue {
		got = append(got, fmt.Sprint(f.Sessions[claim.Session].Name, claim.Token))
	}
	if strings.Join(got, " ") != want {
		f.Fatalf("the queue is %q, want %q", got, want)
	}
}

// process is a participant, and a record of what its listener heard.
type process struct {
	*Participant
	f      *fixture
	id     SessionID
	term   *Term // the latest
	events []string
	leader string
}

// process starts one that is a candidate for "e", and has a lease.
func (f *fixture) process(name string) *process {
	p := &process{f: f}
	p.Participant = NewParticipant(recorder{p}, &pb.Profile{Healthy: true}, grace, stopTime)
	p.Stand(f.now, "e", &pb.Candidacy{Shards: 1})
	p.reopen(name)
	return p
}

func (p *process) reopen(name string) {
	p.id = p.f.open(name)
	p.Open(p.id, p.Profile())
	p.flush()
	p.renew()
}

func (p *process) renew()   { p.Extend(p.f.now, p.f.now.Add(lease)) }
func (p *process) observe() { p.Observe(p.f.now, p.f.view()) }
func (p *process) finish()  { p.Finish(p.f.now, p.term, nil) }

// flush has the table apply and answer all that is in the outbox.
func (p *process) flush() {
	for !p.Outbox.Empty() {
		batch := p.Outbox.Batch(p.id, 1<<20)
		p.f.batch(batch)
		p.ack(batch)
	}
}

func (p *process) ack(batch *pb.Batch) {
	through, outcomes := p.f.Answer(batch, 1<<20)
	p.Outbox.Ack(p.f.now, through, outcomes)
}

// wait lets time pass, and ticks only when the participant has asked for it.
func (p *process) wait(d time.Duration) {
	end := p.f.now.Add(d)
	for p.Wake() <= end {
		p.f.now = max(p.f.now, p.Wake())
		p.Tick(p.f.now)
	}
	p.f.now = end
}

// want checks what the listener has heard since the last call.
func (p *process) want(events ...string) {
	p.f.Helper()
	if !slices.Equal(p.events, events) {
		p.f.Fatalf("the listener heard %q, want %q", p.events, events)
	}
	p.events = nil
}

type recorder struct{ *process }

func (r recorder) note(words ...any) {
	r.events = append(r.events, strings.TrimSpace(fmt.Sprintln(words...)))
}

func (r recorder) Begin(term *Term)                      { r.term = term; r.note("begin", term.Token) }
func (r recorder) Stop(_ *Term, reason *pb.Reason)       { r.note("stop", reason.Cause) }
func (r recorder) Renewed(*Lease)                        {}
func (r recorder) Cut(*Term)                             { r.note("cut") }
func (r recorder) Leader(_ string, _ int, leader Leader) { r.leader = leader.Name }
func (r recorder) Refused(_ string, err error)           { r.note("refused:", err) }
func (r recorder) Failed(err error)                      { r.note("failed:", err) }

// pair returns a holder, on token 1, and its successor, on token 2.
func pair(t testing.TB) (f *fixture, a, b *process) {
	f = newFixture(t)
	a, b = f.process("a"), f.process("b")
	f.append(a.id, b.id)
	a.observe()
	b.observe()
	a.flush()
	a.want("begin 1")
	b.want()
	return f, a, b
}
