package lease

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/caucus/caucus/internal/mesh/route"
)

// roster is all that Raft replicates. Each change to it is logged as the whole new roster.
type roster struct {
	Cluster uint64   `json:"cluster"`    // random; 0 before founding
	Founded uint64   `json:"founded_ms"` // the founder's wall clock
	Version uint64   `json:"version"`
	Members []member `json:"members"`
	Pin     string   `json:"pin,omitempty"`
}

// member joins in three steps: it is named, then its data directory's ID is known and it learns
// the log, then it votes.
type member struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	ID      uint64 `json:"id,omitempty"`
	Voter   bool   `json:"voter,omitempty"`
}

// token rises with the Raft term, and from one founding to the next, since a Term takes longer
// than a millisecond to win.
func (r *roster) token(term uint64) uint64 { return r.Founded + term }

func (r *roster) termOf(token uint64) uint64 { return token - r.Founded }

func (r *roster) index(name string) int {
	return slices.IndexFunc(r.Members, func(m member) bool { return m.Name == name })
}

// named and withID return the zero member if there is none.
func (r *roster) named(name string) member {
	if i := r.index(name); i >= 0 {
		return r.Members[i]
	}
	return member{}
}

func (r *roster) withID(id uint64) member {
	for _, m := range r.Members {
		if m.ID == id && id != 0 {
			return m
		}
	}
	return member{}
}

func (r *roster) countVoters(counts func(member) bool) int {
	count := 0
	for _, m := range r.Members {
		if m.Voter && counts(m) {
			count++
		}
	}
	return count
}

func (r *roster) voters() int { return r.countVoters(func(member) bool { return true }) }

func (r *roster) majority() int { return r.voters()/2 + 1 }

// with returns the roster with one member added or replaced.
func (r *roster) with(m member) roster {
	next := *r
	next.Members = slices.Clone(r.Members)
	if i := r.index(m.Name); i >= 0 {
		next.Members[i] = m
	} else {
		next.Members = append(next.Members, m)
	}
	return next
}

func (r *roster) without(name string) roster {
	next := *r
	next.Members = slices.DeleteFunc(slices.Clone(r.Members), func(m member) bool { return m.Name == name })
	return next
}

func (r *roster) pinned(name string) roster {
	next := *r
	next.Pin = name
	return next
}

func (r *roster) confState() *pb.ConfState {
	state := &pb.ConfState{AutoLeave: new(false)}
	for _, m := range r.Members {
		if m.Voter {
			state.Voters = append(state.Voters, m.ID)
		} else if m.ID != 0 {
			state.Learners = append(state.Learners, m.ID)
		}
	}
	return state
}

// changeTo returns the one change to Raft's members that next makes, or nil.
func (r *roster) changeTo(next roster) *pb.ConfChange {
	for _, m := range r.Members {
		if m.ID != 0 && next.withID(m.ID).ID == 0 {
			return &pb.ConfChange{Type: pb.ConfChangeRemoveNode.Enum(), NodeId: new(m.ID)}
		}
	}
	for _, m := range next.Members {
		switch was := r.withID(m.ID); {
		case m.Voter && !was.Voter:
			return &pb.ConfChange{Type: pb.ConfChangeAddNode.Enum(), NodeId: new(m.ID)}
		case m.ID != was.ID:
			return &pb.ConfChange{Type: pb.ConfChangeAddLearnerNode.Enum(), NodeId: new(m.ID)}
		}
	}
	return nil
}

func (r *roster) check() error {
	if r.Cluster == 0 || r.voters() == 0 || len(r.Members) > route.MaxNodes {
		return errors.New("the roster has no cluster, no voter or too many members")
	}
	for i, m := range r.Members {
		unique := r.index(m.Name) == i && (m.ID == 0 || r.withID(m.ID) == m)
		if !unique || m.Name == "" || m.Voter && m.ID == 0 || !validID(m.ID) {
			return fmt.Errorf("the roster's member %q is malformed", m.Name)
		}
	}
	return nil
}

func decodeRoster(data []byte) (roster, error) {
	var r roster
	if err := json.Unmarshal(data, &r); err != nil {
		return r, err
	}
	return r, r.check()
}

// decodeEntry returns the roster that a log entry holds, if any, and its change to Raft's members.
func decodeEntry(entry *pb.Entry) (*roster, *pb.ConfChange, error) {
	data := entry.GetData()
	var change *pb.ConfChange
	switch {
	case entry.GetType() == pb.EntryConfChange:
		change = new(pb.ConfChange)
		if err := proto.Unmarshal(data, change); err != nil {
			return nil, nil, err
		}
		data = change.GetContext()
	case len(data) == 0: // each leader's first entry
		return nil, nil, nil
	}
	next, err := decodeRoster(data)
	return &next, change, err
}
