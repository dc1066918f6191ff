package hosted

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

var takenOver = &pb.Reason{Cause: pb.Cause_FAILOVER, Detail: "another program took the record"}

// foreign is what a node knows of another program that has the default record, such as client-go or
// the first release. Any write would take the record from it, so nobody joins until it is free.
type foreign struct {
	identity string
	token    uint64
	renewed  bool            // the record has changed since it was first seen to be foreign
	shown    *election.Table // has that program as its one session, for those who ask who leads
}

// taken follows each revision of a record that another program has written.
func (s *single) taken() {
	t, now := s.table, s.m.now
	if t.participant.Session() != 0 {
		t.participant.Close(now, takenOver)
		t.retire()
	}
	s.holder, s.renewed = otherLease{}, s.shown != nil
	if s.shown != nil && t.Holder == s.identity && (t.Token == 0 || t.Token == s.token) {
		return
	}
	// A holder that has no token is given one that falls between those of the terms before and after.
	s.identity, s.token = t.Holder, cmp.Or(t.Token, t.lastToken+1)
	t.lastToken = max(t.lastToken, s.token)
	stored := &pb.Table{Index: 1, LastToken: s.token, History: t.contents.Encode().History}
	if t.Holder != "" {
		stored.Sessions = []*pb.Session{{Id: 1, Open: &pb.Open{Name: foreignName(t.Record), Profile: &pb.Profile{Healthy: true}}}}
		stored.Elections = []*pb.Election{{
			Name: election.Default, Shards: 1, Candidates: []*pb.Candidate{{Session: 1}},
			Queues: []*pb.Queue{{Claims: []*pb.Claim{{Session: 1, Token: s.token, Began: s.m.wall.UnixMicro()}}}},
		}}
	}
	s.shown = mustDecode(stored)
	t.participant.Forget()
	s.showForeign()
}

func (s *single) showForeign() {
	if s.table.State == engine.Foreign {
		s.table.participant.Observe(s.m.now, wholeView(s.shown, election.Default))
	}
}

// foreignName returns a name for the holder that is safe to print.
func foreignName(record engine.Record) string {
	name := record.Holder
	if cut := strings.LastIndexByte(name, '_'); record.Token != 0 && cut > 0 {
		name = name[:cut] // the first release adds a random suffix to a node's name
	}
	if name = election.Clip(name); strings.ContainsFunc(name, func(c rune) bool { return !unicode.IsPrint(c) }) {
		return strconv.Quote(name)
	}
	return name
}

// foreignEndsAt returns when the other program can no longer be acting, if the record stays as it is.
func (s *single) foreignEndsAt() clock.Time {
	t := s.table
	if t.Holder == "" {
		return t.seenAt
	}
	return t.seenAt.Add(cmp.Or(max(t.Lease, 0), t.maxLease))
}

// takeBack completes the write that takes the record from another program, which has released it or
// been waited out. That program had done the same for every session before it, unless it found the
// record missing or blank: client-go takes such a record at once.
func (s *single) takeBack(d *draft) {
	t := s.table
	if t.lostAt == 0 || s.m.now >= t.lostAt.Add(t.quarantine()) {
		d.body.Quarantine = 0
	}
	for _, id := range d.copy.SessionIDs() {
		d.end(d.copy.Sessions[id], nil)
	}
	d.body.Lease = nil
	if d.body.Quarantine > 0 || !t.participant.Profile().GetHealthy() {
		return
	}
	// The lease is taken in this same write, or the other program's candidates would see it free.
	t.open(d)
	d.body.Lease = t.renewal(d.body.Serial)
}
