package lease

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/tenure"
)

// A message is an envelope, then its body's fixed fields, then whatever varies in size. The mesh
// has authenticated it, and carries the wire version.
type message struct {
	envelope
	body body
}

type envelope struct {
	Kind     kind
	Cluster  uint64 // 0 before founding
	From, To uint64 // data directories' IDs
}

const everyone = 0

type kind uint8

const (
	kindQuestion kind = iota + 1
	kindBlank
	kindWelcome
	kindRenewal
	kindAnswer
	kindRelease
	kindRaft
)

type body interface {
	kind() kind
	append(buf []byte) []byte
	read(data []byte) error
}

func (m message) encode() []byte {
	return m.body.append(appendFixed(make([]byte, 0, 96), &m.envelope))
}

func decodeMessage(data []byte) (message, error) {
	var m message
	rest, err := readFixed(data, &m.envelope)
	if err != nil {
		return m, err
	}
	switch m.Kind {
	case kindQuestion:
		m.body = new(question)
	case kindBlank:
		m.body = new(blank)
	case kindWelcome:
		m.body = new(welcome)
	case kindRenewal:
		m.body = new(renewal)
	case kindAnswer:
		m.body = new(answer)
	case kindRelease:
		m.body = new(release)
	case kindRaft:
		m.body = new(raftMessage)
	default:
		return m, fmt.Errorf("unknown kind of message %d", m.Kind)
	}
	if founding := m.Kind == kindQuestion || m.Kind == kindBlank; founding != (m.Cluster == 0) {
		return m, errors.New("only founding messages name no cluster")
	}
	return m, m.body.read(rest)
}

// question is the founder's: are you empty, and is this your list of peers?
type question struct{ Nonce, List uint64 }

func (*question) kind() kind                 { return kindQuestion }
func (q *question) append(buf []byte) []byte { return appendFixed(buf, q) }
func (q *question) read(data []byte) error   { return readWhole(data, q) }

// blank says yes to a question.
type blank struct{ Nonce uint64 }

func (*blank) kind() kind                 { return kindBlank }
func (b *blank) append(buf []byte) []byte { return appendFixed(buf, b) }
func (b *blank) read(data []byte) error   { return readWhole(data, b) }

// welcome carries a committed roster to a member that lacks it.
type welcome struct{ checkpoint }

func (*welcome) kind() kind                 { return kindWelcome }
func (w *welcome) append(buf []byte) []byte { return append(buf, toJSON(w)...) }

func (w *welcome) read(data []byte) error {
	if err := json.Unmarshal(data, w); err != nil {
		return err
	}
	return w.check()
}

// renewal asks every member for a lease.
type renewal struct {
	renewalFields
	Succession []uint8 // indexes into the roster
}

type renewalFields struct {
	Term uint64
	// Round is the leader's clock when it sent this. An answer echoes it, and so can count for no
	// other round.
	Round clock.Time
	pace
	Holding bool // the leader has a Term
	Cause   tenure.Cause
	Urgent  bool // answer by every path
}

func (*renewal) kind() kind { return kindRenewal }

func (r *renewal) append(buf []byte) []byte {
	return append(appendFixed(buf, &r.renewalFields), r.Succession...)
}

func (r *renewal) read(data []byte) error {
	rest, err := readFixed(data, &r.renewalFields)
	r.Succession = append([]uint8(nil), rest...)
	return errors.Join(err, checkSpans(r.Length, r.Interval, r.Patience))
}

// answer grants a renewal.
type answer struct {
	Term    uint64
	Round   clock.Time
	Granted time.Duration
	Applied uint64        // how far the member's log is applied
	Strain  time.Duration // what the member learned when it led
	Repeat  bool          // sent again because the leader has gone quiet
}

func (*answer) kind() kind                 { return kindAnswer }
func (a *answer) append(buf []byte) []byte { return appendFixed(buf, a) }

func (a *answer) read(data []byte) error {
	err := readWhole(data, a)
	return errors.Join(err, checkSpans(a.Granted, a.Strain))
}

// release says that the sender will never act in Term, or never again.
type release struct {
	Term      uint64
	Won       bool   // the sender was that term's Raft leader, not a candidate that lost
	Successor uint64 // who should campaign at once; 0 for nobody
	Cause     tenure.Cause
}

func (*release) kind() kind                 { return kindRelease }
func (r *release) append(buf []byte) []byte { return appendFixed(buf, r) }
func (r *release) read(data []byte) error   { return readWhole(data, r) }

// raftMessage is one of Raft's own. A vote request is also the candidate's first renewal, and a
// granted vote is also its answer, and carries the voter's horizons.
type raftMessage struct {
	Round    clock.Time
	Length   time.Duration // asked for, or granted
	Horizons []toldHorizon
	Raft     *pb.Message
}

type raftFields struct {
	Round    clock.Time
	Length   time.Duration
	Horizons uint8
}

func (*raftMessage) kind() kind { return kindRaft }

func (r *raftMessage) append(buf []byte) []byte {
	buf = appendFixed(buf, &raftFields{r.Round, r.Length, uint8(len(r.Horizons))})
	return append(appendFixed(buf, r.Horizons), toProto(r.Raft)...)
}

func (r *raftMessage) read(data []byte) error {
	var fields raftFields
	rest, err := readFixed(data, &fields)
	if err != nil {
		return err
	}
	*r = raftMessage{fields.Round, fields.Length, make([]toldHorizon, fields.Horizons), new(pb.Message)}
	if rest, err = readFixed(rest, r.Horizons); err != nil {
		return err
	}
	for _, told := range r.Horizons {
		err = errors.Join(err, checkSpans(told.Left))
	}
	return errors.Join(err, checkSpans(r.Length), proto.Unmarshal(rest, r.Raft))
}

// maxSpan is far above any lease, and far below what would overflow a clock.
const maxSpan = 24 * time.Hour

func checkSpans(spans ...time.Duration) error {
	for _, span := range spans {
		if span < 0 || span > maxSpan {
			return fmt.Errorf("a length of %v is out of range", span)
		}
	}
	return nil
}
