package lease

import (
	"math"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/caucus/caucus/internal/clock"
)

const (
	// A disk that has been busy with one small write for this long counts as stalled.
	stallAfter = 2 * time.Second
	// A quiet cluster writes nothing, so without these a dead disk would show only when a vote
	// needed it.
	probeEvery   = 5 * time.Second
	retryFailure = 250 * time.Millisecond
)

// journal is Raft's log, and what stands between it and the disk. Raft sees each change at once.
// A message that depends on a change waits here until a write that covers it has returned.
type journal struct {
	log         *raft.MemoryStorage
	hard        *pb.HardState
	applied     uint64
	appliedTerm uint64 // the term of that entry

	dirty   bool // the log has changed since the last write began
	writing bool
	since   clock.Time // when the latest write began
	// latency is the lesser of the last two writes' times. One alone may have waited out a pause, and
	// every member's turn to campaign grows with the slowest disk.
	latency, took time.Duration
	failure       error
	nextAt        clock.Time // of the next probe or retry

	afterNext, afterCurrent, cleared []*pb.Message

	// The ceiling is the longest promise that a restart will honour.
	wanted, inFlight, durable time.Duration
}

func (j *journal) restore(state stored) {
	j.log = raft.NewMemoryStorage()
	j.install(state.snapshot())
	insist(j.log.Append(state.logEntries()))
	j.setHard(state.Term, state.Vote, state.Commit)
	j.wanted, j.inFlight, j.durable = state.Ceiling, state.Ceiling, state.Ceiling
}

func (j *journal) install(snapshot *pb.Snapshot) {
	insist(j.log.ApplySnapshot(snapshot))
	j.applied, j.appliedTerm = snapshot.GetMetadata().GetIndex(), snapshot.GetMetadata().GetTerm()
}

func (j *journal) setHard(term, vote, commit uint64) {
	j.hard = &pb.HardState{Term: &term, Vote: &vote, Commit: &commit}
	insist(j.log.SetHardState(j.hard))
}

func (j *journal) term() uint64 { return j.hard.GetTerm() }

func (j *journal) lastIndex() uint64 { return must(j.log.LastIndex()) }

func (j *journal) allApplied() bool { return j.applied == j.lastIndex() }

// record takes in a MsgStorageAppend.
func (j *journal) record(msg *pb.Message) {
	if snapshot := msg.GetSnapshot(); snapshot != nil {
		j.install(snapshot)
	}
	insist(j.log.Append(msg.GetEntries()))
	if msg.GetTerm() != 0 {
		j.setHard(msg.GetTerm(), msg.GetVote(), msg.GetCommit())
	}
	j.dirty = j.dirty || msg.GetSnapshot() != nil || len(msg.GetEntries()) > 0 || msg.GetTerm() != 0
	j.hold(msg.GetResponses()...)
}

// compact drops the log up to an applied entry, so it stays a few entries long for ever.
func (j *journal) compact(last *pb.Entry, r roster) {
	j.applied, j.appliedTerm = last.GetIndex(), last.GetTerm()
	must(j.log.CreateSnapshot(j.applied, r.confState(), toJSON(r)))
	insist(j.log.Compact(j.applied))
}

// hold keeps messages until all that has been recorded so far is on disk.
func (j *journal) hold(msgs ...*pb.Message) {
	switch {
	case j.dirty:
		j.afterNext = append(j.afterNext, msgs...)
	case j.writing:
		j.afterCurrent = append(j.afterCurrent, msgs...)
	default:
		j.cleared = append(j.cleared, msgs...)
	}
}

// dropLocal forgets the messages that a discarded RawNode sent to itself.
func (j *journal) dropLocal(id uint64) {
	for _, queue := range []*[]*pb.Message{&j.afterNext, &j.afterCurrent, &j.cleared} {
		*queue = slices.DeleteFunc(*queue, func(msg *pb.Message) bool { return msg.GetTo() == id })
	}
}

func (j *journal) saved(now clock.Time, err error) {
	j.writing, j.failure = false, err
	if err != nil {
		// The disk may hold either state.
		j.durable = min(j.durable, j.inFlight)
		j.dirty, j.nextAt = true, now.Add(retryFailure)
		j.afterNext, j.afterCurrent = append(j.afterCurrent, j.afterNext...), nil
		return
	}
	if took := now.Sub(j.since); took < stallAfter {
		j.latency, j.took = min(took, j.took), took
	}
	j.durable, j.nextAt = j.inFlight, now.Add(probeEvery)
	j.cleared, j.afterCurrent = append(j.cleared, j.afterCurrent...), nil
}

func (j *journal) stalled(now clock.Time) bool {
	return j.failure != nil || j.writing && now.Sub(j.since) >= stallAfter
}

// allow returns how much of length may be promised now. It keeps the ceiling well above what is
// asked, in the background, so that a renewal never waits for the disk.
func (j *journal) allow(length time.Duration) time.Duration {
	if j.wanted < length+length/5 {
		j.wanted, j.dirty = length+length/2, true
	} else if j.wanted > 3*length {
		j.wanted = length + length/2
	}
	return min(length, j.durable, j.inFlight)
}

func (m *Machine) checkpoint() checkpoint {
	return checkpoint{Index: m.journal.applied, LogTerm: m.journal.appliedTerm, Roster: m.roster}
}

// write starts a write if one is due and none is under way.
func (m *Machine) write() {
	j := &m.journal
	if j.writing {
		m.due(j.since.Add(stallAfter))
		return
	}
	if urgent := j.dirty && j.failure == nil; !urgent && !m.due(j.nextAt) {
		return
	}
	j.inFlight = max(j.wanted, m.horizons.promised.Sub(m.now))
	state := stored{
		checkpoint: m.checkpoint(), Ceiling: j.inFlight,
		Term: j.term(), Vote: j.hard.GetVote(), Commit: j.hard.GetCommit(),
	}
	if last := j.lastIndex(); last > j.applied {
		for _, entry := range must(j.log.Entries(j.applied+1, last+1, math.MaxUint64)) {
			state.Entries = append(state.Entries, storedEntry{entry.GetTerm(), entry.GetType() == pb.EntryConfChange, entry.GetData()})
		}
	}
	j.dirty, j.writing, j.since = false, true, m.now
	j.afterCurrent, j.afterNext = j.afterNext, nil
	m.wakeBy(m.now.Add(stallAfter))
	m.host.Save(toJSON(state))
}
