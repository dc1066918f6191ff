package member

import (
	"maps"
	"slices"
	"time"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/transport"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/mesh/route"
)

const (
	// requestLife is how long a request waits for the log. Its session repeats it sooner.
	requestLife = 10 * time.Second
	maxRequests = 2 * (election.MaxClients + route.MaxNodes)
)

// pending holds each session's latest request, until the log has applied it.
type pending struct {
	requests   map[uint64]*request // by the session's key
	touched    []uint64            // keys whose requests may now have an answer
	allTouched bool
	expireAt   clock.Time
}

// request waits for an Open or a Batch, or with neither, for the session's end.
type request struct {
	from       string
	at         clock.Time
	proposedAt clock.Time
	open       *pb.Open
	batch      *pb.Batch
}

func (m *Member) request(now clock.Time, from string, asked *wire.Request) {
	r := &request{from: from, at: now, open: asked.GetOpen(), batch: asked.GetBatch()}
	// A repeat may only mean that the log is slow, and proposing it again would make that worse.
	if last := m.requests[asked.Key]; last != nil && last.batch.GetFirstSerial() == r.batch.GetFirstSerial() {
		r.proposedAt = last.proposedAt
	}
	if (r.open != nil || r.batch != nil) && m.await(asked.Key, r) && now.Sub(r.proposedAt) >= m.proposeAgain() {
		m.proposeRequest(now, asked.Key, r)
	}
}

// await answers a request or keeps it, and reports whether it was kept.
func (m *Member) await(key uint64, r *request) bool {
	delete(m.requests, key)
	if m.answer(key, r) || len(m.requests) >= maxRequests {
		return false
	}
	m.requests[key] = r
	return true
}

func (m *Member) proposeRequest(now clock.Time, key uint64, r *request) {
	if r.proposedAt = now; r.open != nil {
		m.propose(now, &pb.Command{Kind: &pb.Command_Open{Open: r.open}})
	} else if s := m.table().SessionWithKey(key); s != nil && r.batch.GetSession() == uint64(s.ID) {
		m.propose(now, &pb.Command{Kind: &pb.Command_Batch{Batch: r.batch}})
	}
}

func (m *Member) proposeRequests(now clock.Time) {
	for _, key := range slices.Sorted(maps.Keys(m.requests)) {
		m.proposeRequest(now, key, m.requests[key])
	}
}

// answer replies if the table has the answer, and reports whether it did.
func (m *Member) answer(key uint64, r *request) bool {
	table := m.table()
	s, reply := table.SessionWithKey(key), &wire.Reply{Key: key}
	switch id := election.SessionID(r.batch.GetSession()); {
	case r.open != nil && s != nil:
		reply.Session = uint64(s.ID)
	case r.open != nil:
		err := table.CheckOpen(r.open)
		if err == nil {
			return false
		}
		reply.Refusal = err.Error()
	case s != nil && s.ID == id:
		reply.Session = uint64(id)
		if reply.Through, reply.Outcomes = table.Answer(r.batch, transport.MaxMessage); reply.Through == 0 {
			return false
		}
	case uint64(id) > table.Index || r.batch == nil && s != nil:
		return false
	default:
		reply.Ended = true
	}
	m.host.Send(r.from, &wire.Message{Kind: &wire.Message_Reply{Reply: reply}}, route.Shortest)
	return true
}

func (m *Member) commandApplied(command *pb.Command) {
	switch kind := command.GetKind().(type) {
	case *pb.Command_Open:
		m.touched = append(m.touched, kind.Open.GetKey())
	case *pb.Command_Batch:
		if s := m.table().Sessions[election.SessionID(kind.Batch.GetSession())]; s != nil {
			m.touched = append(m.touched, s.Key)
		}
	case *pb.Command_End:
		m.allTouched = true
	}
}

func (m *Member) answerRequests(now clock.Time) {
	if m.allTouched {
		m.touched, m.allTouched = slices.Sorted(maps.Keys(m.requests)), false
	}
	for _, key := range m.touched {
		if r := m.requests[key]; r != nil && m.answer(key, r) {
			delete(m.requests, key)
		}
	}
	if m.touched = m.touched[:0]; now >= m.expireAt {
		maps.DeleteFunc(m.requests, func(_ uint64, r *request) bool { return now.Sub(r.at) >= requestLife })
		m.expireAt = now.Add(requestLife)
	}
}
