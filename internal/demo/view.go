package demo

import (
	"context"
	"slices"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/vote"
)

// maxTermsShown keeps the status small however long the demo runs.
const maxTermsShown = 64

// view shows the cluster to package web as if it were one node that cannot be killed. The terms are
// the ledger's, and the rest is what the best informed node says.
type view struct{ *Cluster }

// observer returns the leader, or else the live node with the most working links.
func (c *Cluster) observer() *member {
	leader := c.ledger.read().current().Leader
	c.mu.Lock()
	defer c.mu.Unlock()
	best, most := c.members[regions()[0]], 0
	for _, name := range regions() {
		m := c.members[name]
		if m.killed.Load() {
			continue
		}
		if name == leader {
			return m
		}
		reached := slices.DeleteFunc(regions(), func(peer string) bool {
			return c.members[peer].killed.Load() || c.cuts[linkOf(name, peer)]
		})
		if len(reached) > most {
			best, most = m, len(reached)
		}
	}
	return best
}

func (v view) Name() string              { return v.observer().node.Name() }
func (v view) Term() *caucus.Term        { return v.observer().node.Term() }
func (v view) Leader() caucus.Leadership { return v.ledger.read().current() }

func (v view) Status() caucus.Status {
	observer, terms := v.observer(), v.ledger.read()
	status := observer.node.Status()
	if observer.killed.Load() {
		status = deserted(v.faults().Rule)
	} else if last := len(terms) - 1; last >= 0 && terms[last].Token == status.Token && !terms[last].Until.IsZero() {
		status = vacated(status)
	}
	status.Terms, status.Changes = []caucus.Leadership{}, map[caucus.Cause]uint64{}
	for i, term := range terms {
		status.Changes[term.Cause]++
		if i >= len(terms)-maxTermsShown {
			status.Terms = append(status.Terms, term.Leadership)
		}
	}
	return status
}

// vacated takes out a leader whose term has ended, before the observer has heard.
func vacated(status caucus.Status) caucus.Status {
	for i, node := range status.Nodes {
		if node.Role == caucus.RoleLeader {
			status.Nodes[i].Role = caucus.RoleVoter
		}
	}
	status.Why = "No leader: " + status.Leader + " has stopped, and the next in line waits for its lease to end."
	status.Leader, status.Token, status.Ready = "", 0, false
	return status
}

// deserted is the status when no node is left to give one.
func deserted(rule vote.Rule) caucus.Status {
	status := caucus.Status{
		Cluster: clusterName, Node: "outside", Rule: rule, Succession: []string{}, Why: "No leader: every node has been killed.",
	}
	for i, name := range regions() {
		status.Nodes = append(status.Nodes, caucus.NodeStatus{Name: name, Role: caucus.RoleUnreachable, Rule: rule, Ballot: []string{}})
		for _, other := range regions()[:i] {
			ends := linkOf(name, other)
			status.Links = append(status.Links, caucus.LinkStatus{From: ends[0], To: ends[1], State: caucus.LinkDead})
		}
	}
	return status
}

func (v view) Watch(ctx context.Context) <-chan caucus.Leadership {
	changes := make(chan caucus.Leadership)
	go func() {
		defer close(changes)
		for ctx.Err() == nil {
			changed := v.ledger.nextChange()
			select {
			case changes <- v.Leader():
			case <-ctx.Done():
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}()
	return changes
}
