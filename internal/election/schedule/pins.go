package schedule

import (
	"maps"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// restartWindow is how soon after a restart of the whole cluster the old sessions are found dead.
const restartWindow = 5 * time.Second

// endPins ends each pin whose node has failed, once another has taken over.
func (p *pass) endPins(e *state) {
	earlier := e.survivors
	if e.survivors = nil; len(e.table.Pins) == 0 {
		return
	}
	e.survivors = map[string][]election.SessionID{}
	silent := map[string]bool{}
	for _, c := range e.candidates {
		silent[c.session.Name] = silent[c.session.Name] || c.unfit == Silent
	}
	for _, shard := range slices.Sorted(maps.Keys(e.table.Pins)) {
		node := e.table.Pins[shard]
		if e.named[node] != nil {
			continue
		}
		// Whether it failed alone is judged once, when it is first missed.
		if _, judged := e.survivors[node]; !judged {
			if e.survivors[node], judged = earlier[node]; !judged {
				e.survivors[node] = p.survivors(e, node)
			}
		}
		failed := !silent[node] && (p.Table.Drained[node] || slices.ContainsFunc(e.survivors[node], e.isFit))
		if failed && e.takenOver(shard) {
			p.endPin(e, shard)
		}
	}
}

func (p *pass) endPin(e *state, shard int) {
	pin := func(shard int, node string) {
		p.commands = append(p.commands, &pb.Command{Kind: &pb.Command_Pin{Pin: &pb.Pin{Election: e.name, Shard: int32(shard), Node: node}}})
	}
	if pin(shard, ""); shard == election.AllShards { // that ends every pin, so the others are made again
		for _, other := range slices.Sorted(maps.Keys(e.table.Pins))[1:] {
			pin(other, e.table.Pins[other])
		}
	}
}

func (e *state) isFit(id election.SessionID) bool {
	return e.candidates[id] != nil && e.candidates[id].unfit == ""
}

// survivors lists the candidates that were already running while a node was. If none of them is
// fit, they have all restarted, and the node is likely to follow.
func (p *pass) survivors(e *state, node string) (ids []election.SessionID) {
	var led int64
	for term := range p.Table.History.All() {
		if term.Election == e.name && term.Leader == node {
			led = term.Began
		}
	}
	for _, c := range e.candidates {
		if c.session.Opened <= led || p.age(c.session.Opened) >= restartWindow {
			ids = append(ids, c.session.ID)
		}
	}
	return ids
}

// takenOver reports whether a fit candidate has begun a term on a shard that the given pin covers.
func (e *state) takenOver(pin int) bool {
	begun := func(shard int) bool {
		queue := e.table.Shards[shard].Queue
		return len(queue) > 0 && queue[0].Began != 0 && e.candidates[queue[0].Session].unfit == ""
	}
	if pin != election.AllShards {
		return pin >= 0 && pin < len(e.slots) && begun(pin)
	}
	for shard := range e.slots {
		if _, own := e.table.Pins[shard]; !own && begun(shard) {
			return true
		}
	}
	return false
}
