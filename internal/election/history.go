package election

import (
	"container/list"
	"iter"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// Each election has a bound of its own, so that one with many shards does not push out the rest.
const (
	HistoryLength     = 4096
	HistoryOfElection = 256
)

// History is the latest terms. Its zero value is empty.
type History struct {
	terms      list.List // of *pb.Term, which are replaced whole and never changed
	byElection map[string][]*list.Element
}

// All yields the terms, oldest first.
func (h *History) All() iter.Seq[*pb.Term] {
	return func(yield func(*pb.Term) bool) {
		for at := h.terms.Front(); at != nil && yield(termAt(at)); {
			at = at.Next()
		}
	}
}

func termAt(element *list.Element) *pb.Term { return element.Value.(*pb.Term) }

// begin also ends the shard's earlier term, whose end may be recorded only later.
func (h *History) begin(term *pb.Term) {
	for _, element := range slices.Backward(h.byElection[term.Election]) {
		if earlier := termAt(element); earlier.Shard == term.Shard && earlier.Token < term.Token {
			endTerm(element, term.Began)
			break
		}
	}
	h.add(term)
}

func (h *History) add(term *pb.Term) {
	if h.byElection == nil {
		h.byElection = map[string][]*list.Element{}
	}
	if len(h.byElection[term.Election]) == HistoryOfElection {
		h.dropOldest(term.Election)
	} else if h.terms.Len() == HistoryLength {
		h.dropOldest(termAt(h.terms.Front()).Election)
	}
	h.byElection[term.Election] = append(h.byElection[term.Election], h.terms.PushBack(term))
}

func (h *History) dropOldest(election string) {
	elements := h.byElection[election]
	h.terms.Remove(elements[0])
	if h.byElection[election] = elements[1:]; len(elements) == 1 {
		delete(h.byElection, election)
	}
}

func (h *History) end(election string, token uint64, stamp int64) {
	for _, element := range slices.Backward(h.byElection[election]) {
		if termAt(element).Token == token {
			endTerm(element, stamp)
			return
		}
	}
}

func (h *History) endSession(id SessionID, stamp int64) {
	for at := h.terms.Front(); at != nil; at = at.Next() {
		if SessionID(termAt(at).Session) == id {
			endTerm(at, stamp)
		}
	}
}

func endTerm(element *list.Element, stamp int64) {
	if termAt(element).Ended == 0 {
		term := proto.CloneOf(termAt(element))
		term.Ended = max(stamp, term.Began) // the stamps may come from two clocks
		element.Value = term
	}
}
