package election

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// Encode returns the table's stored form. Later changes to the table leave it as it is, so it may
// be marshalled on another goroutine.
func (t *Table) Encode() *pb.Table {
	stored := &pb.Table{
		Index: t.Index, LastToken: t.LastToken, RecoveredAt: t.RecoveredAt,
		Drained: slices.Sorted(maps.Keys(t.Drained)), History: slices.Collect(t.History.All()),
	}
	for _, s := range inOrder(t.Sessions) {
		stored.Sessions = append(stored.Sessions, &pb.Session{Id: uint64(s.ID), Serial: s.Serial, Revoked: s.Revoked, Opened: s.Opened, Open: &pb.Open{
			Key: s.Key, Name: s.Name, Member: s.Member, Advertise: s.Advertise, CrashHash: s.CrashHash,
			MaxLease: int64(s.MaxLease), Profile: s.Profile,
		}})
	}
	for _, e := range inOrder(t.Elections) {
		stored.Elections = append(stored.Elections, encodeElection(e))
	}
	return stored
}

func inOrder[K cmp.Ordered, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

func encodeElection(e *Election) *pb.Election {
	stored := &pb.Election{
		Name: e.Name, Group: e.Group, Shards: uint32(len(e.Shards)),
		Candidates: inOrder(e.Candidates), Failures: inOrder(e.Failures), LatencyMoves: slices.Clone(e.LatencyMoves),
	}
	for number := range e.Shards {
		shard := &e.Shards[number]
		if len(shard.Queue) > 0 || shard.Vacated != nil {
			stored.Queues = append(stored.Queues, encodeQueue(number, shard))
		}
		if shard.Checkpoint != nil {
			stored.Checkpoints = append(stored.Checkpoints, shard.Checkpoint)
		}
	}
	for _, shard := range slices.Sorted(maps.Keys(e.Pins)) {
		stored.Pins = append(stored.Pins, &pb.Pin{Shard: int32(shard), Node: e.Pins[shard]})
	}
	return stored
}

func encodeQueue(number int, shard *Shard) *pb.Queue {
	queue := &pb.Queue{Shard: uint32(number), Vacated: shard.Vacated, Claims: make([]*pb.Claim, len(shard.Queue))}
	for i, c := range shard.Queue {
		queue.Claims[i] = &pb.Claim{Session: uint64(c.Session), Token: c.Token, Asked: c.Asked, AskedFor: c.AskedFor, Began: c.Began}
	}
	return queue
}

func decodeClaim(c *pb.Claim) Claim {
	return Claim{Session: SessionID(c.GetSession()), Token: c.GetToken(), Asked: c.GetAsked(), AskedFor: c.GetAskedFor(), Began: c.GetBegan()}
}

// DecodeTable rebuilds a table, and refuses one that contradicts itself.
func DecodeTable(stored *pb.Table) (*Table, error) {
	t := NewTable()
	t.Index, t.LastToken, t.RecoveredAt = stored.GetIndex(), stored.GetLastToken(), stored.GetRecoveredAt()
	for _, session := range stored.GetSessions() {
		id := SessionID(session.GetId())
		if id == 0 || uint64(id) > t.Index || t.Sessions[id] != nil {
			return nil, fmt.Errorf("session %d is listed twice, or is out of range", id)
		}
		s := t.addSession(id, session.GetOpen())
		s.Serial, s.Revoked, s.Opened = session.GetSerial(), session.GetRevoked(), session.GetOpened()
	}
	for _, election := range stored.GetElections() {
		if err := t.decodeElection(election); err != nil {
			return nil, fmt.Errorf("election %.80q: %w", election.GetName(), err)
		}
	}
	for _, node := range stored.GetDrained() {
		t.Drained[node] = true
	}
	for _, term := range stored.GetHistory() {
		t.History.add(term)
	}
	return t, nil
}

func (t *Table) decodeElection(stored *pb.Election) error {
	if t.Elections[stored.GetName()] != nil {
		return errors.New("it is listed twice")
	}
	if err := t.checkStand(stored.GetName(), &pb.Candidacy{Shards: stored.GetShards()}); err != nil {
		return err
	}
	e := t.addElection(stored.Name, int(stored.Shards))
	e.Group, e.LatencyMoves = stored.Group, slices.Clone(stored.LatencyMoves)
	for _, candidate := range stored.Candidates {
		s := t.Sessions[SessionID(candidate.GetSession())]
		if s == nil {
			return fmt.Errorf("its candidate %d has no session", candidate.GetSession())
		}
		e.Candidates[s.ID], s.Elections[e.Name] = candidate, e
	}
	for _, queue := range stored.Queues {
		if err := t.decodeQueue(e, queue); err != nil {
			return err
		}
	}
	for _, checkpoint := range stored.Checkpoints {
		shard := t.shard(e.Name, checkpoint.GetShard())
		if shard == nil {
			return fmt.Errorf("it has no shard %d", checkpoint.GetShard())
		}
		shard.Checkpoint = checkpoint
	}
	for _, pin := range stored.Pins {
		e.Pins[int(pin.GetShard())] = pin.GetNode()
	}
	for _, failure := range stored.Failures {
		e.Failures[failure.GetNode()] = failure
	}
	return nil
}

func (t *Table) decodeQueue(e *Election, queue *pb.Queue) error {
	shard := t.shard(e.Name, queue.GetShard())
	if shard == nil {
		return fmt.Errorf("it has no shard %d", queue.GetShard())
	}
	shard.Vacated, shard.Queue = queue.Vacated, make([]Claim, len(queue.Claims))
	var previous uint64
	for i, stored := range queue.Claims {
		claim := decodeClaim(stored)
		if e.Candidates[claim.Session] == nil || claim.Token <= previous || claim.Token > t.LastToken {
			return fmt.Errorf("the queue of shard %d is malformed", queue.Shard)
		}
		shard.Queue[i], previous = claim, claim.Token
	}
	return nil
}
