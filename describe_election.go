package caucus

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/vote"
)

// describeElection fills in the part of a status that is about one election, and the nodes' roles in it.
func (r *report) describeElection() {
	members := r.members()
	r.leads = map[election.SessionID]int{}
	if r.focus != nil {
		r.Shards, r.Pin = len(r.focus.Shards), r.focus.Pins[election.AllShards]
		r.listOwners()
		r.adoptHoldersTiming()
	}
	placed := r.place(members)
	r.listNodes(members, placed)
	r.Ready = r.ready(members)
	if !r.Snapshot.Connected {
		// A table that is out of touch may name a leader that is long gone.
		r.Leader, r.Token, r.Advertise = "", 0, ""
		r.Why = fmt.Sprintf("No leader: %s.", cmp.Or(r.Waiting, "this node is out of touch"))
	} else if r.Waiting != "" && r.Leader == "" && (len(r.Members) == 0 || !r.CaughtUp) {
		r.Why = fmt.Sprintf("No leader: %s.", r.Waiting)
	}
}

// members lists the built-in engine's members, or the peers of a node that has an engine.
func (r *report) members() []election.Member {
	if len(r.Members) > 0 || r.view == nil {
		return r.Members
	}
	members := make([]election.Member, len(r.view.Names))
	for i, name := range r.view.Names {
		members[i] = election.Member{Name: name, Address: r.peers[name], Reachable: r.view.Reachable[i]}
	}
	return members
}

func (r *report) listOwners() {
	for number := range r.focus.Shards {
		shard := &r.focus.Shards[number]
		owner := ShardStatus{Shard: number, Pin: r.focus.Pin(number)}
		holder := r.holder(shard)
		if holder != nil {
			r.leads[holder.ID]++
			owner.Leader, owner.Token, owner.Advertise = holder.Name, shard.Queue[0].Token, holder.Advertise
		}
		if next := slices.IndexFunc(shard.Queue, func(c election.Claim) bool {
			return (holder == nil || c.Session != holder.ID) && !c.Asked && r.alive(r.Table.Sessions[c.Session])
		}); next >= 0 {
			owner.Next = r.Table.Sessions[shard.Queue[next].Session].Name
		}
		if r.named {
			r.Owners = append(r.Owners, owner)
		}
		if r.Shards == 1 {
			r.Leader, r.Token, r.Advertise, r.Pin = owner.Leader, owner.Token, owner.Advertise, owner.Pin
		}
	}
}

// adoptHoldersTiming gives the timing of the holder that rides out least. If that one has this node's
// settings, this node's figures stay, since they also follow the round trips.
func (r *report) adoptHoldersTiming() {
	var least *pb.Timing
	for id := range r.leads {
		if timing := r.Table.Sessions[id].Profile.GetTiming(); timing != nil && (least == nil ||
			cmp.Or(cmp.Compare(timing.RideOut, least.RideOut), cmp.Compare(timing.Lease, least.Lease)) < 0) {
			least = timing
		}
	}
	if least != nil && !proto.Equal(least, r.timing) {
		r.Status.Lease, r.Status.RideOut = millis(time.Duration(least.Lease)), millis(time.Duration(least.RideOut))
		r.Status.StopTime = millis(time.Duration(least.StopTime))
	}
}

// alive reports whether a session is heard from. The mesh misses a member long before a long lease ends.
func (r *report) alive(s *election.Session) bool {
	if s.Revoked || s.Expelled || r.Silent != nil && r.Silent(s.ID) {
		return false
	}
	return !s.Member || !slices.ContainsFunc(r.Members, func(m election.Member) bool { return m.Name == s.Name && !m.Reachable })
}

// listNodes lists the candidates in their order, then the other members, then the other clients.
func (r *report) listNodes(members []election.Member, placed placement) {
	// A member's newest session stands for it. With an engine, a peer's session is not marked as a member's.
	memberOf, sessionOf := map[string]*election.Member{}, map[string]*election.Session{}
	for i := range members {
		memberOf[members[i].Name] = &members[i]
	}
	var clients []*election.Session
	for _, id := range r.Table.SessionIDs() {
		s := r.Table.Sessions[id]
		switch earlier := sessionOf[s.Name]; {
		case s.Member && len(r.Members) > 0 && memberOf[s.Name] == nil && r.held[s.ID] == 0:
			// It has been removed, and its session is about to end.
		case memberOf[s.Name] == nil || !s.Member && len(r.Members) > 0:
			clients = append(clients, s)
		case earlier == nil || r.leads[earlier.ID] == 0:
			sessionOf[s.Name] = s
		}
	}
	type ranked struct {
		NodeStatus
		rank int
	}
	var nodes []ranked
	for _, member := range members {
		node := ranked{r.describeMember(member, sessionOf[member.Name]), placed.rank(sessionOf[member.Name])}
		placed.annotate(&node.NodeStatus, sessionOf[member.Name])
		nodes = append(nodes, node)
	}
	for _, s := range r.chooseClients(clients, placed) {
		node := ranked{r.describeSession(s), placed.rank(s)}
		if node.Client = len(r.Members) > 0; node.Role == RoleVoter {
			node.Role = RoleClient
		}
		placed.annotate(&node.NodeStatus, s)
		nodes = append(nodes, node)
	}
	slices.SortStableFunc(nodes, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	for _, node := range nodes {
		r.Nodes = append(r.Nodes, node.NodeStatus)
	}
}

// chooseClients keeps, of too many clients, those that an operator would look for first.
func (r *report) chooseClients(clients []*election.Session, placed placement) []*election.Session {
	if len(clients) <= maxListedClients {
		return clients
	}
	order := make(map[election.SessionID]int, len(clients))
	for _, s := range clients {
		switch {
		case r.Shards == 1 && r.leads[s.ID] > 0:
			order[s.ID] = -2
		case !r.alive(s) || !s.Profile.GetHealthy() || r.Table.Drained[s.Name] || r.demotion(s.Name) != nil:
			order[s.ID] = -1
		default:
			order[s.ID] = placed.rank(s)
		}
	}
	slices.SortStableFunc(clients, func(a, b *election.Session) int { return cmp.Compare(order[a.ID], order[b.ID]) })
	return clients[:maxListedClients]
}

func (r *report) describeMember(member election.Member, s *election.Session) NodeStatus {
	node := NodeStatus{Name: member.Name, Role: RoleVoter, Rule: r.Rule, Drained: r.Table.Drained[member.Name], Ballot: []string{}, BallotRTT: []Millis{}}
	if s != nil {
		node = r.describeSession(s)
	} else if len(r.Members) == 0 {
		node.Role = RoleWitness // with an engine, a peer that stands for nothing has no session
	}
	node.Address, node.Trouble = member.Address, member.Trouble
	switch {
	case member.Joining && (member.Reachable || member.Trouble != ""):
		node.Role = RoleJoining
	case !member.Reachable && (len(r.Members) > 0 || node.Role != RoleLeader):
		node.Role = RoleUnreachable
		if err := r.troubles[member.Name]; err != nil && node.Trouble == "" {
			node.Trouble = err.Error()
		}
	case node.Role == RoleUnreachable && len(r.Members) > 0 && !r.CaughtUp:
		node.Role = RoleVoter // it is reached, and its session is silent only for want of a majority
	}
	return node
}

func (r *report) describeSession(s *election.Session) NodeStatus {
	profile := s.Profile
	node := NodeStatus{
		Name: s.Name, Advertise: s.Advertise, Role: RoleVoter, Held: r.held[s.ID],
		Priority: int(profile.GetPriority()), Clients: int(profile.GetClients()), Rule: knownRule(profile.GetRule()),
		Drained: r.Table.Drained[s.Name], Demotion: r.demotion(s.Name), Ballot: []string{}, BallotRTT: []Millis{},
	}
	if !profile.GetHealthy() {
		node.Unhealthy = cmp.Or(profile.GetHealthDetail(), "it has not passed its first check yet")
	}
	switch {
	case !r.alive(s):
		node.Role = RoleUnreachable
	case r.leads[s.ID] > 0:
		node.Role = RoleLeader
	case profile.GetWitness():
		node.Role = RoleWitness
	case node.Unhealthy != "":
		node.Role = RoleUnhealthy
	case node.Drained:
		node.Role = RoleDrained
	case r.focus != nil && r.focus.Candidates[s.ID] != nil && !r.focus.Candidates[s.ID].Paused:
		node.Role = RoleCandidate
	}
	return node
}

// knownRule takes a later release's rule for the default, as the scheduler does.
func knownRule(number uint32) vote.Rule {
	if rule := vote.Rule(number); uint32(rule) == number && checkRule(rule) == nil {
		return rule
	}
	return vote.Borda
}

func (r *report) demotion(node string) *Demotion {
	if r.focus == nil {
		return nil
	}
	failure := r.focus.Failures[node]
	if until := stampTime(failure.GetUntil()); time.Now().Before(until) {
		return &Demotion{Failures: int(failure.Count), Until: until, Detail: failure.Detail}
	}
	return nil
}

func (r *report) ready(members []election.Member) bool {
	lacking := func(m election.Member) bool { return !m.Reachable || m.Joining || m.Trouble != "" }
	if !r.Status.Connected || slices.ContainsFunc(members, lacking) {
		return false
	}
	if r.focus == nil || len(r.focus.Candidates) == 0 {
		return !r.named && (len(r.Members) > 0 || len(r.held) > 0)
	}
	owned := 0
	for id, count := range r.leads {
		if r.alive(r.Table.Sessions[id]) {
			owned += count
		}
	}
	return owned == r.Shards
}
