package caucus

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/job/cron/jobstate"
	"github.com/caucus/caucus/internal/mesh"
	"github.com/caucus/caucus/internal/mesh/route"
)

// statusTime is how long a client waits for a member's account.
const statusTime = 2 * time.Second

// Status describes the cluster, and the default election in detail. A client asks a member, and waits
// for up to two seconds; if none answers, the status has only what the client itself knows.
func (n *Node) Status() Status { return n.status("") }

// Status is [Node.Status] with this election in detail.
func (e *Election) Status() Status { return e.node.status(e.name) }

// Status is [Node.Status] with this election in detail, and each shard's owner.
func (s *Shards) Status() Status { return s.node.status(s.name) }

// LocalStatus is a Status that asks no other node, with the named election in detail. An empty name
// gives the same detail as [Node.Status]. It differs only on a client, which then describes itself and
// the elections that it stands in.
func (n *Node) LocalStatus(election string) Status { return n.ownStatus(election) }

func (n *Node) status(name string) Status {
	own := n.ownStatus(name)
	if len(n.config.Join) == 0 || !own.Connected {
		return own
	}
	ctx, cancel := context.WithTimeout(n.afterClose, statusTime)
	defer cancel()
	client := n.Client()
	client.Election = name
	status, err := client.Status(ctx)
	if err != nil {
		own.Why = "The cluster cannot be described: " + err.Error() + "."
		return own
	}
	status.Node, status.Healthy, status.Held, status.Changes = own.Node, own.Healthy, own.Held, own.Changes
	status.Client = true
	if c := n.candidacy(own.Election); c != nil && c.held.Load() > 0 {
		status.Lease, status.RideOut, status.StopTime = own.Lease, own.RideOut, own.StopTime
	}
	return status
}

// ownStatus asks no other node.
func (n *Node) ownStatus(name string) Status {
	if n.config.Engine != nil && name != "" {
		n.owner(name, 0) // with an engine, a node knows only the elections that it follows
	}
	around := surroundings{timing: n.timing, peers: n.config.Peers}
	if n.mesh != nil {
		around.view, around.troubles = n.mesh.View(), n.mesh.Troubles()
	}
	status := describe(n.backend, name, around)
	status.Cluster, status.Node, status.Changes = n.config.Cluster, n.config.Name, n.changes.byCause()
	status.Client = len(n.config.Join) > 0
	n.mu.Lock()
	status.Healthy = n.profile.Healthy
	n.mu.Unlock()
	for _, state := range n.elections.Range {
		if c := state.(*electionState).candidacy.Load(); c != nil {
			status.Held += int(c.held.Load())
			if status.Client {
				status.Elections = append(status.Elections, c.describe())
			}
		}
	}
	slices.SortFunc(status.Elections, func(a, b ElectionStatus) int { return cmp.Compare(a.Name, b.Name) })
	status.Elections = status.Elections[:min(len(status.Elections), maxListedElections)]
	err := n.Err()
	if err == nil && status.Client && !status.Connected {
		err = n.refusal()
	}
	if err != nil {
		status.Ready, status.Connected, status.Missing = false, false, err.Error()
		if status.Leader == "" {
			status.Why = "No leader: " + err.Error() + "."
		}
	}
	return status
}

// refusal returns why a member has turned this client away, if one has. The backend sees only silence.
func (n *Node) refusal() error {
	troubles := n.endpoint.Troubles()
	for _, name := range slices.Sorted(maps.Keys(troubles)) {
		if mesh.Refused(troubles[name]) {
			return troubles[name]
		}
	}
	return nil
}

// describe sums up an election as a client knows it, which is by its own part alone.
func (c *candidacy) describe() ElectionStatus {
	summary := ElectionStatus{Name: c.election, Shards: len(c.terms), Holders: map[string]int{}, Candidates: 1}
	if held := int(c.held.Load()); held > 0 {
		summary.Holders[c.node.Name()] = held
	}
	return summary
}

// surroundings is what a node adds to its backend's account. Without peers, it has only the timing.
type surroundings struct {
	timing   *pb.Timing
	peers    map[string]string
	view     *route.View
	troubles map[string]error
}

// report is a status in the making. Its methods run under the backend's lock.
type report struct {
	Status
	election.Snapshot
	surroundings

	named bool               // the election was asked for by name
	focus *election.Election // nil if there is no such election
	held  map[election.SessionID]int
	// leads counts the shards of the focus that each session holds.
	leads map[election.SessionID]int
}

// describe gives a backend's account of the named election, or with no name, of the default one.
func describe(backend election.Backend, name string, around surroundings) Status {
	// Sorting many names takes too long to do under the lock.
	var names []string
	backend.Inspect(func(s election.Snapshot) {
		if s.Table != nil {
			names = slices.AppendSeq(make([]string, 0, len(s.Table.Elections)), maps.Keys(s.Table.Elections))
		}
	})
	slices.Sort(names)

	r := report{surroundings: around, named: name != "", Status: Status{
		Election: cmp.Or(name, DefaultElection), Links: describeLinks(around.view), Changes: map[Cause]uint64{},
		Succession: []string{}, Terms: []Leadership{}, Nodes: []NodeStatus{}, Elections: []ElectionStatus{}, Drained: []string{},
	}}
	backend.Inspect(func(s election.Snapshot) {
		if r.Snapshot = s; s.Table == nil {
			r.Table = election.NewTable()
		}
		if r.Status.Connected = s.Connected && s.CaughtUp; !r.Status.Connected {
			r.Missing = cmp.Or(s.Waiting, "this node has not caught up yet")
		}
		r.Status.Lease, r.Status.RideOut, r.Status.StopTime = millis(s.Lease), millis(s.RideOut), millis(s.StopTime)
		r.focus = r.Table.Elections[r.Election]
		r.count()
		r.listElections(names[:min(len(names), maxListedElections)])
		r.listTerms()
		r.describeElection()
	})
	return r.Status
}

// begun reports whether there is a term on a shard's first claim.
func (r *report) begun(shard *election.Shard) bool {
	if len(shard.Queue) == 0 {
		return false
	}
	began := shard.Queue[0].Began != 0
	if len(r.Members) == 0 {
		// An engine's record goes on naming a dead holder until another candidate replaces it.
		return began && r.alive(r.Table.Holder(shard))
	}
	// A successor does not wait for the log, which may have no leader yet.
	return began || !r.CaughtUp && r.alive(r.Table.Holder(shard))
}

// holder returns the session that has a term on a shard, or nil.
func (r *report) holder(shard *election.Shard) *election.Session {
	if !r.begun(shard) {
		return nil
	}
	return r.Table.Holder(shard)
}

func (r *report) count() {
	r.held = map[election.SessionID]int{}
	r.Drained = append(r.Drained, slices.Sorted(maps.Keys(r.Table.Drained))...)
	now := time.Now().UnixMicro()
	for _, e := range r.Table.Elections {
		r.Totals.Elections++
		r.Totals.Shards += len(e.Shards)
		r.Totals.Pins += len(e.Pins)
		for i := range e.Shards {
			if shard := &e.Shards[i]; r.begun(shard) {
				r.held[shard.Queue[0].Session]++
			} else if len(e.Candidates) > 0 {
				r.Totals.Unowned++
			}
		}
		for _, failure := range e.Failures {
			if failure.Until > now {
				r.Totals.Demotions++
			}
		}
	}
	for _, session := range r.Table.Sessions {
		if !session.Member {
			r.Totals.Clients++
		}
		if !session.Profile.GetHealthy() {
			r.Totals.Unhealthy++
		}
	}
}

func (r *report) listElections(names []string) {
	for _, name := range names {
		e := r.Table.Elections[name]
		if e == nil {
			continue // it has gone since the names were read
		}
		summary := ElectionStatus{
			Name: name, Shards: len(e.Shards), Holders: map[string]int{}, Candidates: len(e.Candidates), Pins: len(e.Pins), Group: e.Group,
		}
		for i := range e.Shards {
			if holder := r.holder(&e.Shards[i]); holder != nil {
				summary.Holders[holder.Name]++
			}
		}
		if e.Group == jobstate.Group && strings.HasPrefix(name, jobstate.Prefix) {
			job, _ := jobstate.Decode(e.Shards[0].Checkpoint.GetValue()) // a job that is just starting has none
			summary.Job = &job
		} else if e.Group != "" {
			summary.Checkpoint = slices.Clone(e.Shards[0].Checkpoint.GetValue())
		}
		r.Elections = append(r.Elections, summary)
	}
}

func (r *report) listTerms() {
	terms := recordedTerms(r.Table, r.Election)
	for _, term := range terms[max(0, len(terms)-maxListedTerms):] {
		r.Terms = append(r.Terms, Leadership{
			Election: term.Election, Shard: int(term.Shard), Leader: term.Leader, Token: term.Token,
			Cause: causeOf(term.Reason.GetCause()), Detail: term.Reason.GetDetail(), Since: stampTime(term.Began), Until: stampTime(term.Ended),
		})
	}
}

func describeLinks(view *route.View) []LinkStatus {
	links := []LinkStatus{}
	if view == nil {
		return links
	}
	for i, from := range view.Names {
		for j := i + 1; j < len(view.Names); j++ {
			hops, rtt, ok := view.Path(i, j)
			link := LinkStatus{From: from, To: view.Names[j], State: LinkDirect, RTT: millis(rtt)}
			if !ok {
				link.State = LinkDead
			}
			for k := 1; k < len(hops)-1; k++ {
				link.State, link.Via = LinkRelayed, append(link.Via, view.Names[hops[k]])
			}
			links = append(links, link)
		}
	}
	return links
}
