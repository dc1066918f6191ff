package caucus

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/tenure"
	"github.com/caucus/caucus/vote"
)

// Status is one node's account of its cluster. In JSON, what is undefined is null.
type Status struct {
	Leader string `json:"leader"` // empty if none is known
	Token  uint64 `json:"token"`
	// Why is a sentence: why that member leads, or with no leader, what is missing.
	Why string `json:"why"`
	// Ready is set when there is a leader and every member is a live voter.
	Ready bool `json:"ready"`
	// Succession is who would take over, in order.
	Succession []string     `json:"succession"`
	Nodes      []NodeStatus `json:"nodes"` // candidates best first, then the rest
	Links      []LinkStatus `json:"links"`

	Cluster string    `json:"cluster"`
	Node    string    `json:"node"` // whose account this is
	Rule    vote.Rule `json:"rule"`
	Pin     string    `json:"pin,omitempty"`
	Lease   Millis    `json:"lease_ms"` // its current length

	Terms   []Leadership     `json:"terms"`   // the latest that the node has heard of, oldest first
	Changes map[Cause]uint64 `json:"changes"` // how many terms it has heard of since it started
}

// NodeStatus describes one member.
type NodeStatus struct {
	Name     string    `json:"name"`
	Address  string    `json:"address,omitempty"`
	Role     Role      `json:"role"`
	Priority int       `json:"priority"`
	Clients  int       `json:"clients"`
	Rule     vote.Rule `json:"rule"`
	Trouble  string    `json:"trouble,omitempty"`

	// These are set for candidates. Score is nil under a rule that has no ballots.
	Score     *float64 `json:"score"`
	MeanRTT   Millis   `json:"mean_rtt_ms"`
	QuorumRTT Millis   `json:"quorum_rtt_ms"`

	// Ballot is how this member ranks the other candidates, favourite first.
	Ballot []string `json:"ballot"`
}

// Role is a member's part in the cluster at the moment.
type Role string

// The roles.
const (
	RoleLeader      Role = "leader"
	RoleCandidate   Role = "candidate"
	RoleVoter       Role = "voter" // it does not stand
	RoleWitness     Role = "witness"
	RoleUnhealthy   Role = "unhealthy"
	RoleJoining     Role = "joining" // it has no vote yet
	RoleUnreachable Role = "unreachable"
)

// LinkStatus describes how two members reach each other. Each pair is listed once.
type LinkStatus struct {
	From  string    `json:"from"`
	To    string    `json:"to"`
	State LinkState `json:"state"`
	RTT   Millis    `json:"rtt_ms"`
	Via   []string  `json:"via,omitempty"` // the relays, in order
}

// LinkState says whether a link works.
type LinkState string

// The states of a link.
const (
	LinkDirect  LinkState = "direct"
	LinkRelayed LinkState = "relayed" // it is dead, and another path works
	LinkDead    LinkState = "dead"
)

// Millis is a time in milliseconds. Zero means undefined.
type Millis float64

func millis(d time.Duration) Millis { return Millis(d.Microseconds()) / 1000 }

// MarshalJSON writes an undefined time as null.
func (m Millis) MarshalJSON() ([]byte, error) { return json.Marshal(orNull(float64(m))) }

// MarshalJSON writes the leader and the token as null when there is no leader.
func (s Status) MarshalJSON() ([]byte, error) {
	type fields Status
	return json.Marshal(struct {
		Leader *string `json:"leader"`
		Token  *uint64 `json:"token"`
		fields
	}{orNull(s.Leader), orNull(s.Token), fields(s)})
}

func orNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

// Status tells who leads and why.
func (n *Node) Status() Status {
	report := n.keeper.Report()
	survey := report.Survey
	status := Status{
		Cluster: n.config.Cluster, Node: n.config.Name, Rule: survey.Rule, Pin: survey.Pin, Lease: millis(report.Lease),
		Succession: append([]string{}, report.Succession...), Links: describeLinks(survey), Changes: map[Cause]uint64{},
	}
	n.mu.Lock()
	status.Leader, status.Token = n.history.current.Leader, n.history.current.Token
	status.Terms = append([]Leadership{}, n.history.terms...)
	maps.Copy(status.Changes, n.history.changes)
	n.mu.Unlock()

	order := survey.Order()
	status.Nodes = describeNodes(report, order, status.Leader, n.troubles())
	if status.Leader == "" {
		status.Why = fmt.Sprintf("No leader: %s.", report.Waiting)
		return status
	}
	status.Why = survey.Explain(status.Leader, order)
	status.Ready = !slices.ContainsFunc(status.Nodes, func(node NodeStatus) bool {
		return node.Role == RoleUnreachable || node.Role == RoleJoining || node.Trouble != ""
	})
	return status
}

func describeNodes(report tenure.Report, order []place.Candidate, leader string, troubles map[string]error) []NodeStatus {
	rank := func(name string) int {
		if i := place.Index(order, name); i >= 0 {
			return i
		}
		return len(order)
	}
	nodes, ballots := []NodeStatus{}, report.Survey.Ballots()
	for _, member := range report.Members {
		surveyed := report.Survey.Member(member.Name)
		node := NodeStatus{
			Name: member.Name, Address: member.Address, Role: roleOf(member, surveyed, leader), Trouble: member.Trouble,
			Priority: int(surveyed.Priority), Clients: int(surveyed.Clients), Rule: surveyed.Rule,
			Ballot: append([]string{}, ballots[member.Name]...),
		}
		if err := troubles[member.Name]; err != nil && node.Role == RoleUnreachable && node.Trouble == "" {
			node.Trouble = err.Error()
		}
		if i := rank(member.Name); i < len(order) {
			node.Score, node.MeanRTT, node.QuorumRTT = order[i].Score, millis(order[i].MeanRTT), millis(order[i].QuorumRTT)
		}
		nodes = append(nodes, node)
	}
	slices.SortStableFunc(nodes, func(a, b NodeStatus) int { return rank(a.Name) - rank(b.Name) })
	return nodes
}

func roleOf(member tenure.Member, surveyed place.Member, leader string) Role {
	switch {
	case member.Name == leader:
		return RoleLeader
	case member.Joining && (surveyed.Reachable || member.Trouble != ""):
		return RoleJoining
	case !surveyed.Reachable:
		return RoleUnreachable
	case surveyed.Witness:
		return RoleWitness
	case !surveyed.Healthy:
		return RoleUnhealthy
	case surveyed.Standing:
		return RoleCandidate
	}
	return RoleVoter
}

func describeLinks(survey place.Survey) []LinkStatus {
	links := []LinkStatus{}
	for i, from := range survey.Members {
		for _, to := range survey.Members[i+1:] {
			via, rtt, ok := survey.Path(from.Name, to.Name)
			link := LinkStatus{From: from.Name, To: to.Name, State: LinkDirect, RTT: millis(rtt), Via: via}
			if !ok {
				link.State = LinkDead
			} else if len(via) > 0 {
				link.State = LinkRelayed
			}
			links = append(links, link)
		}
	}
	return links
}
