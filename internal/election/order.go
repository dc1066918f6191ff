package election

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// Order is an operator's request. Repeating one is harmless.
type Order struct {
	Verb     Verb   `json:"verb"`
	Node     string `json:"node,omitempty"`
	Address  string `json:"address,omitempty"`
	Election string `json:"election,omitempty"`
	Shard    int    `json:"shard"` // or AllShards
}

// Verb says what an Order asks for.
type Verb string

// The verbs. Only the built-in engine knows the last two.
const (
	Pin          Verb = "pin"
	Unpin        Verb = "unpin"
	Drain        Verb = "drain"
	Undrain      Verb = "undrain"
	Delete       Verb = "delete"
	AddMember    Verb = "add"
	RemoveMember Verb = "remove"
)

// ErrNotLeader means that another member must be given the order.
var ErrNotLeader = errors.New("this member does not lead the log")

// Obey works out an order's next step, and changes nothing. It returns a command to propose, or that
// the order is done, or why it is refused, or none of these while its effect is awaited.
func (t *Table) Obey(order Order, silent func(SessionID) bool) (next *pb.Command, done bool, err error) {
	e := t.Elections[order.Election]
	switch order.Verb {
	case Pin, Unpin:
		return t.obeyPin(order, silent)
	case Drain, Undrain:
		drain := order.Verb == Drain
		if t.Drained[order.Node] == drain {
			return nil, !drain || !t.HasClaims(order.Node), nil
		}
		if drain && len(t.sessionsNamed(order.Node)) == 0 {
			return nil, false, fmt.Errorf("no node named %q is running; the nodes are %s", order.Node, t.nameList(t.SessionIDs()))
		}
		return &pb.Command{Kind: &pb.Command_Drain{Drain: &pb.Drain{Node: order.Node, Drained: drain}}}, false, nil
	case Delete:
		if e == nil {
			return nil, true, nil
		}
		if len(e.Candidates) > 0 {
			return nil, false, fmt.Errorf("election %s still has candidates; stop them first: %s", e.Name, t.nameList(slices.Collect(maps.Keys(e.Candidates))))
		}
		return &pb.Command{Kind: &pb.Command_Delete{Delete: e.Name}}, false, nil
	}
	return nil, false, fmt.Errorf("the order %q is not known here", order.Verb)
}

func (t *Table) obeyPin(order Order, silent func(SessionID) bool) (next *pb.Command, done bool, err error) {
	e := t.Elections[order.Election]
	pin := &pb.Pin{Election: order.Election, Shard: int32(order.Shard)}
	next = &pb.Command{Kind: &pb.Command_Pin{Pin: pin}}
	switch {
	case e == nil && order.Verb == Unpin:
		return nil, true, nil
	case e == nil:
		return nil, false, fmt.Errorf("election %s has no candidates", order.Election)
	case order.Shard < AllShards || order.Shard >= len(e.Shards):
		return nil, false, fmt.Errorf("election %s has no shard %d; they run from 0 to %d", e.Name, order.Shard, len(e.Shards)-1)
	case order.Verb == Unpin && (len(e.Pins) == 0 || order.Shard != AllShards && e.Pins[order.Shard] == ""):
		return nil, true, nil
	case order.Verb == Unpin:
		return next, false, nil
	}
	if err := t.checkCandidate(e, order.Node, silent); err != nil {
		return nil, false, err
	}
	if pin.Node = order.Node; e.Pins[order.Shard] != order.Node || order.Shard == AllShards && len(e.Pins) > 1 {
		return next, false, nil
	}
	for number := range e.Shards {
		shard := &e.Shards[number]
		leads := t.Holder(shard) != nil && t.Holder(shard).Name == order.Node && shard.Queue[0].Began != 0 && shard.Queue[0].AskedFor == pb.Cause_NONE
		if !leads && (order.Shard == AllShards || order.Shard == number) {
			return nil, false, nil
		}
	}
	return nil, true, nil
}

// checkCandidate says why no session of the named node can lead in an election, if none can.
func (t *Table) checkCandidate(e *Election, node string, silent func(SessionID) bool) error {
	err := fmt.Errorf("no node named %q is running; the candidates are %s", node, t.nameList(slices.Collect(maps.Keys(e.Candidates))))
	for _, s := range t.sessionsNamed(node) {
		switch candidate := e.Candidates[s.ID]; {
		case s.Revoked || s.Expelled || silent(s.ID):
			err = fmt.Errorf("%s is out of reach; start it, or mend its links", node)
		case s.Profile.GetWitness():
			err = fmt.Errorf("%s is a witness, which never leads; name a candidate", node)
		case !s.Profile.GetHealthy():
			err = fmt.Errorf("%s fails its health check; try again once it passes", node)
		case t.Drained[node]:
			err = fmt.Errorf("%s is drained; undrain it first", node)
		case candidate == nil || candidate.Paused:
			err = fmt.Errorf("%s is not standing in election %s: it has no work to run", node, e.Name)
		default:
			return nil
		}
	}
	return err
}

// HasClaims reports whether the named node is in any queue.
func (t *Table) HasClaims(node string) bool {
	for _, s := range t.sessionsNamed(node) {
		for _, e := range s.Elections {
			for _, shard := range e.Shards {
				if slices.ContainsFunc(shard.Queue, func(c Claim) bool { return c.Session == s.ID }) {
					return true
				}
			}
		}
	}
	return false
}

func (t *Table) sessionsNamed(node string) []*Session {
	return slices.DeleteFunc(inOrder(t.Sessions), func(s *Session) bool { return s.Name != node })
}

func (t *Table) nameList(ids []SessionID) string {
	const longest = 12
	var names []string
	for _, id := range ids {
		names = append(names, t.Sessions[id].Name)
	}
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) > longest {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:longest], ", "), len(names)-longest)
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}
