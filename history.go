package caucus

import (
	"time"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// History is a cluster's latest terms: up to 256 of each election, and 4,096 in all.
type History struct {
	Terms []TermRecord `json:"terms"` // oldest first
}

// TermRecord is one term, as the cluster has recorded it. Its times come from the hosts' wall clocks.
type TermRecord struct {
	Election string     `json:"election"`
	Shard    int        `json:"shard"`
	Leader   string     `json:"leader"`
	Token    uint64     `json:"token"`
	Cause    Cause      `json:"cause"`  // why the term began
	Detail   string     `json:"detail"` // such as a failed check's output, or who fell silent
	Began    time.Time  `json:"began"`
	Ended    *time.Time `json:"ended"` // nil while the term lasts
}

// historyOf lists one election's terms, or with no name, those of all.
func historyOf(backend election.Backend, name string) (history History, known bool) {
	var terms []*pb.Term
	backend.Inspect(func(s election.Snapshot) {
		if known = s.Table != nil; known {
			terms = recordedTerms(s.Table, name)
		}
	})
	history.Terms = make([]TermRecord, len(terms))
	for i, term := range terms {
		history.Terms[i] = TermRecord{
			Election: term.Election, Shard: int(term.Shard), Leader: term.Leader, Token: term.Token,
			Cause: causeOf(term.Reason.GetCause()), Detail: term.Reason.GetDetail(),
			Began: stampTime(term.Began), Ended: orNull(stampTime(term.Ended)),
		}
	}
	return history, known
}

// recordedTerms returns terms that are never changed, so they may be read after the table's lock is released.
func recordedTerms(table *election.Table, name string) (terms []*pb.Term) {
	for term := range table.History.All() {
		if name == "" || term.Election == name {
			terms = append(terms, term)
		}
	}
	return terms
}

func stampTime(stamp int64) time.Time {
	if stamp == 0 {
		return time.Time{}
	}
	return time.UnixMicro(stamp)
}
