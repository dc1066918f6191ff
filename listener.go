package caucus

import (
	"context"
	"log/slog"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// listener takes in what the backend decides. It runs under the lock that renewals need, so it never
// waits for a lock that a polling caller takes, and never runs a user's code.
type listener struct{ node *Node }

// Begin finds a candidacy, since one is registered from before its Stand until after its Withdraw.
func (l listener) Begin(claim *election.Term) { l.node.candidacy(claim.Election).begin(claim) }

func (listener) Stop(claim *election.Term, reason *pb.Reason) {
	claim.Handle.(*Term).end(termEnded(reason))
}

func (listener) Renewed(lease *election.Lease) {
	if shared, ok := lease.Handle.(*sharedLease); ok {
		shared.renewed()
	}
}

func (listener) Cut(claim *election.Term) { claim.Handle.(*Term).lease.announce() }

func (l listener) Leader(name string, shard int, leader election.Leader) {
	state := l.node.followed(name)
	if state == nil {
		return
	}
	if state.record(shard, leader) {
		l.node.changes.add(leader.Cause)
	}
	l.log(state, shard, leader)
}

func (l listener) log(state *electionState, shard int, leader election.Leader) {
	level, message := slog.LevelInfo, "new leader"
	// Thousands of shards may change at once. A client follows the default election unasked, and a line
	// about that one would be taken for news of its own.
	if state.sharded() || state.name == DefaultElection && len(l.node.config.Join) > 0 && state.candidacy.Load() == nil {
		level = slog.LevelDebug
	}
	if !l.node.logger.Enabled(context.Background(), level) {
		return
	}
	var attrs []any
	if state.name != DefaultElection {
		attrs = append(attrs, "election", state.name)
	}
	if state.sharded() {
		attrs = append(attrs, "shard", shard)
	}
	if leader.Name == "" {
		message = "no leader"
	} else {
		attrs = append(attrs, "leader", leader.Name, "token", leader.Token, "cause", string(causeOf(leader.Cause)))
	}
	if leader.Detail != "" {
		attrs = append(attrs, "detail", leader.Detail)
	}
	l.node.logger.Log(context.Background(), level, message, attrs...)
}

func (l listener) Refused(name string, err error) {
	if c := l.node.candidacy(name); c != nil {
		c.end(err)
	}
}

func (l listener) Failed(err error) { l.node.cancel(err) }
