package simulator

import (
	"fmt"
	"time"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// Term is one term, in true time.
type Term struct {
	Election string
	Shard    int
	Token    uint64
	Holder   *Host
	Cause    pb.Cause
	Start    time.Duration

	Told   time.Duration // when its work was told to stop, or 0
	Notice time.Duration // how long it then had
	Ending pb.Cause

	term    *election.Term
	process *process
	ended   time.Duration // when its work was gone
}

// End returns until when the term's work may run, as things stand.
func (t *Term) End() time.Duration { return min(t.ended, t.process.trueTime(t.term.Deadline())) }

func (t *Term) end() { t.ended = min(t.End(), t.process.world.Now) }

func (t *Term) String() string {
	return fmt.Sprintf("%s's term %d of %s/%d", t.Holder.Name, t.Token%1e9, t.Election, t.Shard)
}

// oracle checks the promises. It goes by what the work would see, and by true time.
type oracle struct {
	shards  map[shardID]*shardRecord
	cluster uint64
}

type shardID struct {
	election string
	shard    int
}

type shardRecord struct {
	latest  *Term
	counted uint64 // the highest count that any term was told is saved
	counts  map[uint64]*Term
}

func (w *World) record(term *Term) *shardRecord {
	id := shardID{term.Election, term.Shard}
	if w.shards[id] == nil {
		w.shards[id] = &shardRecord{counts: map[uint64]*Term{}}
	}
	return w.shards[id]
}

// Leading returns the term that holds a shard and has not been told to stop, or nil.
func (w *World) Leading(name string, shard int) *Term {
	if record := w.shards[shardID{name, shard}]; record != nil && record.latest != nil {
		if term := record.latest; term.Told == 0 && term.End() > w.Now && !term.process.dead {
			return term
		}
	}
	return nil
}

// begin need only look at the last term, since each was checked against the one before.
func (w *World) begin(term *Term) {
	w.tracef("%v begins, after %v", term, term.Cause)
	record := w.record(term)
	switch last := record.latest; {
	case term.Token >= 1<<53:
		w.fail("token: %v is too large", term)
	case term.Holder.profile.Witness:
		w.fail("witness: %v", term)
	case last == nil:
	case last.End() > w.Now+1: // the nanosecond is rounding
		w.fail("overlap: %v begins %v before the end of %v", term, last.End()-w.Now, last)
	case term.Token <= last.Token:
		w.fail("token: %v follows %v", term, last)
	}
	record.latest, w.Terms = term, append(w.Terms, term)
}

func (w *World) checkRenewal(term *Term) {
	if latest := w.record(term).latest; latest != term && term.End() > w.Now+1 {
		w.fail("overlap: %v is renewed after %v began", term, latest)
	}
}

// count takes a saved checkpoint as leave to do a step of work, which no other term may then do.
func (w *World) count(term *Term, count uint64) {
	record := w.record(term)
	if other := record.counts[count]; other != nil {
		w.fail("checkpoint: %v saves %d, as %v did", term, count, other)
	}
	record.counts[count], record.counted = term, max(record.counted, count)
	w.Seen["checkpoint saved"]++
}

// noteCluster forgets the checkpoints when a new cluster is founded, which starts with none.
func (w *World) noteCluster(cluster uint64) {
	if cluster == 0 || cluster == w.cluster {
		return
	}
	for _, host := range w.Hosts {
		if other := host.Disk.stored.GetSnapshot().GetMembership().GetCluster(); other != 0 && other != cluster {
			w.fail("second cluster: one is founded while %s still holds the last", host.Name)
		}
	}
	w.cluster = cluster
	for _, record := range w.shards {
		record.counted, record.counts = 0, map[uint64]*Term{}
	}
}
