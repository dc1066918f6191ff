package caucus

import (
	"context"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
)

const lingerPeriod = 50 * time.Millisecond

// Linger waits while closing this member would leave the others without a majority, and so cut short
// a term of theirs. Call it after Lead, when the work is done but the other nodes' may not be. It
// returns early if ctx ends, and at once on a client or with an Engine.
func (n *Node) Linger(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.ctx, cancel)()
	n.linger(ctx)
}

func (n *Node) linger(ctx context.Context) {
	for first := true; ctx.Err() == nil; first = false {
		var needed bool
		n.backend.Inspect(func(s election.Snapshot) { needed = n.hasTable && voteNeeded(s, n.config.Name) })
		if !needed {
			return
		}
		if first {
			n.logger.Info("staying to vote", "cause", "another node is leading, and would lose its majority")
		}
		clock.Sleep(ctx, lingerPeriod)
	}
}

// voteNeeded reports whether the live voters are a majority only with self, while another node has a claim.
func voteNeeded(s election.Snapshot, self string) bool {
	if s.Table == nil || !s.Connected {
		return false
	}
	// A member that has left ends its session at once, well before its links are seen to be dead.
	running, othersQueued := map[string]bool{}, false
	for _, session := range s.Table.Sessions {
		if session.Member && !session.Expelled && !session.Revoked {
			running[session.Name] = true
		}
	}
	var voters, others int
	for _, member := range s.Members {
		if member.Joining {
			continue
		}
		if voters++; member.Name != self && member.Reachable && running[member.Name] {
			others++
		}
	}
	if others > voters/2 {
		return false
	}
	for _, e := range s.Table.Elections {
		othersQueued = othersQueued || slices.ContainsFunc(e.Shards, func(shard election.Shard) bool {
			holder := s.Table.Holder(&shard)
			return holder != nil && (holder.Name != self || !holder.Member)
		})
	}
	return othersQueued
}
