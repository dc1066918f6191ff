package caucus

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caucus/caucus/internal/election"
)

const (
	// A node goes on following an election for at least this long after the last call of Leader or Owner.
	followTime = time.Minute
	// firstNews is how long those calls wait to hear, when the node has only just begun to follow.
	firstNews = 500 * time.Millisecond
)

// electionState is what a node keeps for an election that it stands in, watches or was lately asked
// about. It is dropped with its last user.
type electionState struct {
	name  string
	since atomic.Pointer[time.Time] // when the node began to follow

	users     int         // guarded by the node's mu, as is following
	following bool        // the backend was asked to; standing alone needs no such request
	polled    atomic.Bool // calls of Leader and Owner together count as one user
	asked     atomic.Bool // there was such a call since the last sweep

	candidacy atomic.Pointer[candidacy]
	owners    atomic.Pointer[[]atomic.Pointer[owner]] // by shard; read with no lock, and replaced to grow

	mu       sync.Mutex // orders changes of owners with the start and end of watches
	watchers map[*watcher]struct{}
}

// owner is the last term heard of for a shard. It is never changed.
type owner struct {
	Leadership
	lostAt time.Time // set while no leader is known
}

func (n *Node) followed(name string) *electionState {
	state, _ := n.elections.Load(name)
	found, _ := state.(*electionState)
	return found
}

func (n *Node) candidacy(name string) *candidacy {
	if state := n.followed(name); state != nil {
		return state.candidacy.Load()
	}
	return nil
}

// use adds a user to an election's state. The caller holds n.mu.
func (n *Node) use(name string, follow bool) *electionState {
	state := n.followed(name)
	if state == nil {
		state = &electionState{name: name}
		state.owners.Store(new([]atomic.Pointer[owner]))
		n.elections.Store(name, state)
	}
	if state.users++; follow && !state.following {
		state.following = true
		state.since.Store(new(time.Now()))
		n.backend.Follow(name, true)
	}
	return state
}

// release undoes use. The caller holds n.mu.
func (n *Node) release(state *electionState) {
	if state.users--; state.users > 0 {
		return
	}
	n.elections.Delete(state.name)
	if state.following {
		n.backend.Follow(state.name, false)
	}
}

// enter registers a call of Lead, which Close then waits for.
func (n *Node) enter(c *candidacy) (*electionState, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.Err(); err != nil {
		return nil, err
	}
	if n.candidacy(c.election) != nil {
		return nil, fmt.Errorf("another call of Lead is running on this node for election %s", c.election)
	}
	state := n.use(c.election, false)
	state.candidacy.Store(c)
	n.leading++
	return state, nil
}

func (n *Node) leave(state *electionState) {
	n.mu.Lock()
	defer n.mu.Unlock()
	state.candidacy.Store(nil)
	n.release(state)
	if n.leading--; n.leading == 0 && n.idle != nil {
		close(n.idle)
		n.idle = nil
	}
}

func (n *Node) owner(name string, shard int) Leadership {
	state := n.followed(name)
	if state == nil || !state.polled.Load() {
		if state = n.poll(name); state == nil {
			return Leadership{Election: name, Shard: shard}
		}
	}
	if !state.asked.Load() {
		state.asked.Store(true)
	}
	n.awaitNews(state, shard)
	return state.owner(shard)
}

// awaitNews gives a node that has only just begun to follow an election the time to hear who leads.
func (n *Node) awaitNews(state *electionState, shard int) {
	if state.name == DefaultElection || n.hasTable {
		return
	}
	for state.last(shard) == nil && time.Since(*state.since.Load()) < firstNews && n.Err() == nil {
		time.Sleep(2 * time.Millisecond)
	}
}

// poll follows an election until nobody has asked about it for a while.
func (n *Node) poll(name string) *electionState {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed || election.CheckName(name) != nil {
		return nil
	}
	if n.polled[name] == nil {
		state := n.use(name, true)
		state.asked.Store(true)
		state.polled.Store(true)
		n.polled[name] = state
	}
	return n.polled[name]
}

// sweep stops following the elections that nobody has asked about since the last sweep.
func (n *Node) sweep() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for name, state := range n.polled {
		if !state.asked.Swap(false) && name != DefaultElection {
			state.polled.Store(false)
			delete(n.polled, name)
			n.release(state)
		}
	}
}

func (s *electionState) last(shard int) *owner {
	if owners := *s.owners.Load(); shard >= 0 && shard < len(owners) {
		return owners[shard].Load()
	}
	return nil
}

func (s *electionState) owner(shard int) Leadership {
	switch last := s.last(shard); {
	case last == nil:
		return Leadership{Election: s.name, Shard: shard}
	case !last.lostAt.IsZero():
		return Leadership{Election: s.name, Shard: shard, Since: last.lostAt}
	default:
		return last.Leadership
	}
}

// sharded reports whether the election is known to have more than one shard.
func (s *electionState) sharded() bool {
	c := s.candidacy.Load()
	return len(*s.owners.Load()) > 1 || c != nil && len(c.terms) > 1
}

// record takes in a change of owner, and reports whether it is a term not heard of before.
func (s *electionState) record(shard int, leader election.Leader) (fresh bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var next owner
	switch last := s.last(shard); {
	case leader.Name == "" && (last == nil || !last.lostAt.IsZero()):
		return false
	case leader.Name == "":
		next = owner{last.Leadership, time.Now()}
	case last != nil && last.Token == leader.Token: // this node lost touch with a term that went on
		next.Leadership = last.Leadership
	default:
		fresh = true
		next.Leadership = Leadership{
			Election: s.name, Shard: shard, Leader: leader.Name, Advertise: leader.Advertise, Token: leader.Token,
			Cause: causeOf(leader.Cause), Detail: leader.Detail, Since: time.Now(),
		}
	}
	s.slot(shard).Store(&next)
	for w := range s.watchers {
		w.changed(shard)
	}
	return fresh
}

func (s *electionState) slot(shard int) *atomic.Pointer[owner] {
	owners := *s.owners.Load()
	if shard >= len(owners) {
		grown := make([]atomic.Pointer[owner], max(shard+1, 2*len(owners)))
		for i := range owners {
			grown[i].Store(owners[i].Load())
		}
		s.owners.Store(&grown)
		return &grown[shard]
	}
	return &owners[shard]
}

// forgetOwners records that the node knows of no leader any more.
func (s *electionState) forgetOwners() {
	for shard := range *s.owners.Load() {
		s.record(shard, election.Leader{})
	}
}
