package caucus

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

const watchBacklog = 16

// Cause says why the lead changed hands.
type Cause string

// The causes.
const (
	CauseElected  Cause = "elected"  // there was no earlier term
	CauseFailover Cause = "failover" // the earlier leader crashed, fell silent or ran out of lease
	CauseResigned Cause = "resigned" // its work returned, or it shut down
	CauseHealth   Cause = "health"   // it failed its health check
	CauseTransfer Cause = "transfer" // an operator moved the lead
	CausePriority Cause = "priority" // a candidate with a higher priority was ready
	CauseLatency  Cause = "latency"  // a better placed candidate was ready
	CauseBalance  Cause = "balance"  // the term moved to even out the load
	CauseDrain    Cause = "drain"    // an operator drained or removed the earlier leader
)

var causes = [...]Cause{
	pb.Cause_ELECTED: CauseElected, pb.Cause_FAILOVER: CauseFailover, pb.Cause_RESIGNED: CauseResigned,
	pb.Cause_HEALTH: CauseHealth, pb.Cause_TRANSFER: CauseTransfer, pb.Cause_PRIORITY: CausePriority,
	pb.Cause_LATENCY: CauseLatency, pb.Cause_BALANCE: CauseBalance, pb.Cause_DRAIN: CauseDrain,
}

func causeOf(cause pb.Cause) Cause {
	if cause < 0 || int(cause) >= len(causes) {
		return "unknown" // a later release's
	}
	return causes[cause]
}

// changeCounts counts the terms that a node has heard of, by cause.
type changeCounts [len(causes)]atomic.Uint64

func (c *changeCounts) add(cause pb.Cause) {
	if cause >= 0 && int(cause) < len(c) {
		c[cause].Add(1)
	}
}

func (c *changeCounts) byCause() map[Cause]uint64 {
	counts := map[Cause]uint64{}
	for i := range c {
		if count := c[i].Load(); count > 0 {
			counts[causes[i]] = count
		}
	}
	return counts
}

// Leadership is a term as one node heard of it. It may be stale, so never act on it: only a [Term]
// allows that. Its Leader is empty when no leader is known.
type Leadership struct {
	Election  string    `json:"election"`
	Shard     int       `json:"shard"`
	Leader    string    `json:"leader"`
	Advertise string    `json:"advertise,omitempty"` // the leader's Config.Advertise
	Token     uint64    `json:"token"`
	Cause     Cause     `json:"cause"`
	Detail    string    `json:"detail,omitempty"` // of the cause, such as a failed check's output
	Since     time.Time `json:"since,omitzero"`
	Until     time.Time `json:"until,omitzero"` // set in Status.Terms, once the term has ended
}

// watcher is one call of Watch. Its functions run under the election's mu, and never block.
type watcher struct {
	changed func(shard int)
}

// watch calls start and then each change under the election's lock, and end once ctx has ended or the
// node has closed. It calls only end if there is nothing to watch.
func (n *Node) watch(ctx context.Context, name string, start func(*electionState) *watcher, end func()) {
	n.mu.Lock()
	if n.closed || election.CheckName(name) != nil {
		n.mu.Unlock()
		end()
		return
	}
	state := n.use(name, true)
	n.mu.Unlock()

	state.mu.Lock()
	w := start(state)
	if state.watchers == nil {
		state.watchers = map[*watcher]struct{}{}
	}
	state.watchers[w] = struct{}{}
	state.mu.Unlock()

	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(n.afterClose, cancel)
	context.AfterFunc(ctx, func() {
		stop()
		state.mu.Lock()
		delete(state.watchers, w)
		state.mu.Unlock()
		n.mu.Lock()
		n.release(state)
		n.mu.Unlock()
		end()
	})
}

func (n *Node) watchLeader(ctx context.Context, name string) <-chan Leadership {
	changes := make(chan Leadership, watchBacklog)
	n.watch(ctx, name, func(state *electionState) *watcher {
		changes <- state.owner(0)
		return &watcher{func(shard int) {
			if shard != 0 {
				return
			}
			if len(changes) == cap(changes) {
				select {
				case <-changes:
				default:
				}
			}
			changes <- state.owner(0)
		}}
	}, func() { close(changes) })
	return changes
}

func (n *Node) watchOwners(ctx context.Context, name string, count int) <-chan Leadership {
	changes := make(chan Leadership)
	if election.CheckShards(count) != nil {
		close(changes)
		return changes
	}
	// A shard waits in the queue at most once, so the queue always has room.
	queue, queued, ended := make(chan int, count), make([]atomic.Bool, count), make(chan struct{})
	enqueue := func(shard int) {
		if shard < count && !queued[shard].Swap(true) {
			queue <- shard
		}
	}
	var state *electionState
	n.watch(ctx, name, func(watched *electionState) *watcher {
		state = watched
		for shard := range count {
			enqueue(shard)
		}
		return &watcher{enqueue}
	}, func() { close(ended) })
	go func() {
		defer close(changes)
		for {
			select {
			case shard := <-queue:
				queued[shard].Store(false)
				select {
				case changes <- state.owner(shard):
				case <-ended:
					return
				}
			case <-ended:
				return
			}
		}
	}()
	return changes
}
