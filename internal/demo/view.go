package demo

import (
	"context"
	"slices"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/vote"
)

// view shows the cluster to package web as if it were one node that cannot be killed. It passes each
// question to the best informed node.
type view struct{ *Cluster }

// observer returns the leader, or else the live node with the most working links.
func (c *Cluster) observer() *member {
	leader := c.terms.read().leader().Leader
	c.mu.Lock()
	defer c.mu.Unlock()
	best, most := c.members[regions()[0]], 0
	for _, name := range regions() {
		m := c.members[name]
		if m.killed() {
			continue
		}
		if name == leader {
			return m
		}
		reached := slices.DeleteFunc(regions(), func(peer string) bool {
			return c.members[peer].killed() || c.cuts[linkOf(name, peer)]
		})
		if len(reached) > most {
			best, most = m, len(reached)
		}
	}
	return best
}

func (v view) Name() string              { return v.observer().node.Name() }
func (v view) Term() *caucus.Term        { return v.observer().node.Term() }
func (v view) Leader() caucus.Leadership { return v.terms.read().leader() }

func (v view) Advertise() string                     { return v.observer().node.Advertise() }
func (v view) Client() caucus.Client                 { return v.observer().node.Client() }
func (v view) LocalStatus(name string) caucus.Status { return v.observer().node.LocalStatus(name) }
func (v view) Election(name string) *caucus.Election { return v.observer().node.Election(name) }

func (v view) Shards(name string, count int) *caucus.Shards {
	return v.observer().node.Shards(name, count)
}

func (v view) Status() caucus.Status {
	observer, terms := v.observer(), v.terms.read().of(caucus.DefaultElection, 0)
	status := observer.node.Status()
	if observer.killed() {
		status = deserted(v.faults().Rule)
	} else if last := len(terms) - 1; last >= 0 && terms[last].Token == status.Token && !terms[last].Until.IsZero() {
		status = vacated(status)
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
	status.Why = "No leader: " + status.Leader + " has stopped, and the next in line waits to be sure of that."
	status.Leader, status.Token, status.Ready = "", 0, false
	return status
}

// deserted is the status when no node is left to give one.
func deserted(rule vote.Rule) caucus.Status {
	status := caucus.Status{
		Cluster: clusterName, Node: "outside", Election: caucus.DefaultElection, Shards: 1, Rule: rule, Why: "No leader: every node has been killed.",
		Succession: []string{}, Terms: []caucus.Leadership{}, Elections: []caucus.ElectionStatus{}, Drained: []string{},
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
			changed := v.terms.nextChange()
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
