package election

import (
	"maps"
	"slices"
	"time"

	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// AllShards stands for a whole election where a shard could be named.
const AllShards = -1

// SessionID is the index of the command that opened a session. An ID that is absent from a table,
// and not above its index, has ended for good.
type SessionID uint64

// Table holds the sessions, and each election's candidates, queues and checkpoints. Read its fields
// freely, and change them only through its methods.
//
// Copies that apply the same commands agree. [Table.Release] and [Table.Expel] may also run ahead
// of the commands that record them, since removing a claim that is over commutes with every command.
type Table struct {
	Index       uint64 // of the last command applied
	LastToken   uint64
	RecoveredAt int64 // a stamp; checkpoints from before it may have been lost
	Sessions    map[SessionID]*Session
	Elections   map[string]*Election
	Drained     map[string]bool // by node name
	History     History

	// Changed, if set, is told of each change to a shard's queue. With AllShards, it is told of any
	// other change that bears on the election, including its deletion.
	Changed func(election string, shard int)

	byKey           map[uint64]*Session
	byCrashHash     map[string][]*Session
	clients, shards int
}

// Session is one run of a member or a client.
type Session struct {
	ID        SessionID
	Key       uint64
	Name      string // two sessions may share one
	Member    bool
	Opened    int64 // a stamp
	Advertise string
	CrashHash []byte
	MaxLease  time.Duration // no voter promises it more
	Profile   *pb.Profile   // replaced whole, never changed
	Serial    uint64        // of its last operation applied
	Revoked   bool          // it gets no more renewals, though its lease may still run
	Expelled  bool          // its claims are over, though no command has ended it yet
	Elections map[string]*Election
}

// Election is a set of shards, and the sessions that stand for them.
type Election struct {
	Name, Group  string
	Shards       []Shard
	Candidates   map[SessionID]*pb.Candidate
	Pins         map[int]string         // a node's name, by shard or for AllShards
	Failures     map[string]*pb.Failure // by node name
	LatencyMoves []int64                // stamps of the latest, oldest first
}

// Shard is the unit that has one leader at a time.
type Shard struct {
	Queue      []Claim        // the first is the holder
	Vacated    *pb.Reason     // why the last term ended, or nil
	Checkpoint *pb.Checkpoint // nil until a term reads or writes it; replaced whole, never changed
}

// Claim is a place in a queue.
type Claim struct {
	Session  SessionID
	Token    uint64
	Began    int64    // a stamp, or 0 if the table knows of no term on this claim
	AskedFor pb.Cause // with a cause, the request ends a term that has begun
	Asked    bool     // the scheduler wants it released
}

// NewTable returns an empty table.
func NewTable() *Table {
	return &Table{
		Sessions: map[SessionID]*Session{}, Elections: map[string]*Election{}, Drained: map[string]bool{},
		byKey: map[uint64]*Session{}, byCrashHash: map[string][]*Session{},
	}
}

// SessionWithKey returns the session that was opened with key, or nil.
func (t *Table) SessionWithKey(key uint64) *Session { return t.byKey[key] }

// SessionsWithCrashHash returns the sessions of the process whose guard holds the hashed value.
func (t *Table) SessionsWithCrashHash(hash [32]byte) []*Session {
	return t.byCrashHash[string(hash[:])]
}

// Ended reports whether a session is known to have ended for good.
func (t *Table) Ended(id SessionID) bool { return t.Sessions[id] == nil && uint64(id) <= t.Index }

// SessionIDs lists the sessions, oldest first.
func (t *Table) SessionIDs() []SessionID { return slices.Sorted(maps.Keys(t.Sessions)) }

// ElectionNames lists the elections in order.
func (t *Table) ElectionNames() []string { return slices.Sorted(maps.Keys(t.Elections)) }

// Holder returns the session that is first in a shard's queue, or nil.
func (t *Table) Holder(shard *Shard) *Session {
	if len(shard.Queue) == 0 {
		return nil
	}
	return t.Sessions[shard.Queue[0].Session]
}

// Pin returns the name of the node that a shard is pinned to, if any.
func (e *Election) Pin(shard int) string {
	if node, ok := e.Pins[shard]; ok {
		return node
	}
	return e.Pins[AllShards]
}

// shard returns nil if there is no such shard.
func (t *Table) shard(election string, shard uint32) *Shard {
	if e := t.Elections[election]; e != nil && int(shard) < len(e.Shards) {
		return &e.Shards[shard]
	}
	return nil
}

func (s *Shard) index(token uint64) int {
	return slices.IndexFunc(s.Queue, func(c Claim) bool { return c.Token == token })
}

func (t *Table) changed(election string, shard int) {
	if t.Changed != nil {
		t.Changed(election, shard)
	}
}

func (t *Table) sessionChanged(s *Session) {
	for _, name := range slices.Sorted(maps.Keys(s.Elections)) {
		t.changed(name, AllShards)
	}
}
