package caucus

import (
	"encoding/json"
	"time"

	"github.com/caucus/caucus/internal/job/cron/jobstate"
	"github.com/caucus/caucus/vote"
)

// A Status stays small in any cluster, because its lists are cut at these lengths. Totals counts all.
const (
	maxListedElections = 4096
	maxListedClients   = 200
	maxListedChoices   = 64 // on a ballot, and in the succession
	maxListedTerms     = 64
)

// Status is one node's account of its cluster, with one election in detail. In JSON, what is
// undefined is null.
type Status struct {
	// These describe the election. One with several shards has Owners in place of a leader.
	Election  string `json:"election"`
	Shards    int    `json:"shards"` // 0 if there is no such election
	Leader    string `json:"leader"` // empty if none is known
	Token     uint64 `json:"token"`
	Advertise string `json:"advertise,omitempty"`
	// Why is a sentence: why that node leads, or with no leader, what is missing.
	Why string `json:"why"`
	// Succession is who would take over, in order.
	Succession []string  `json:"succession"`
	Rule       vote.Rule `json:"rule"`
	Pin        string    `json:"pin,omitempty"`
	// These are the leader's, or with shards, those of the owner that rides out least. With no holder,
	// they are those of the node whose account this is.
	Lease    Millis `json:"lease_ms"`
	RideOut  Millis `json:"ride_out_ms"`  // the longest outage or pause that would not end the term
	StopTime Millis `json:"stop_time_ms"` // how long the work has to stop in, at the least
	// Owners lists every shard, in order. It is set only when the election was asked for by name.
	Owners []ShardStatus `json:"owners,omitempty"`
	// Targets are the voters when the candidates name what to be near. Otherwise the members are.
	Targets []TargetStatus `json:"targets,omitempty"`
	Terms   []Leadership   `json:"terms"` // the latest 64, oldest first

	// Ready is set when every member is a live voter, and each shard of the election has a live holder.
	// A cluster of members with no default election is ready without one.
	Ready bool `json:"ready"`
	// Nodes lists every member and up to 200 clients: the election's candidates best first, then the rest.
	Nodes []NodeStatus `json:"nodes"`
	Links []LinkStatus `json:"links"` // among the members
	// Elections lists the first 4,096 by name.
	Elections []ElectionStatus `json:"elections"`
	Drained   []string         `json:"drained"` // names, whether or not those nodes are running
	Totals    Totals           `json:"totals"`
	Cluster   string           `json:"cluster"`

	// The rest is about the node whose account this is.
	Node   string `json:"node"`
	Client bool   `json:"client,omitempty"` // it has joined members, and has no vote
	// Connected is set when it is in touch with a majority and up to date, or with the engine's server.
	// Otherwise the account may be stale.
	Connected bool   `json:"connected"`
	Missing   string `json:"missing,omitempty"` // what it lacks, while it is not connected
	Healthy   bool   `json:"healthy"`
	Held      int    `json:"held"` // how many terms it is running
	// Changes counts the terms that it has heard of since it started, in the elections that it follows.
	Changes map[Cause]uint64 `json:"changes"`
}

// Totals counts what the whole cluster has.
type Totals struct {
	Elections int `json:"elections"`
	Shards    int `json:"shards"`
	Unowned   int `json:"unowned"` // shards with no holder, in elections that have candidates
	Clients   int `json:"clients"`
	Unhealthy int `json:"unhealthy"` // nodes
	Pins      int `json:"pins"`
	Demotions int `json:"demotions"`
}

// ElectionStatus sums up one election.
type ElectionStatus struct {
	Name       string         `json:"name"`
	Shards     int            `json:"shards"`
	Holders    map[string]int `json:"holders"` // how many shards each node holds
	Candidates int            `json:"candidates"`
	Pins       int            `json:"pins,omitempty"`
	Group      string         `json:"group,omitempty"`
	Checkpoint []byte         `json:"checkpoint,omitempty"` // only of an election in a group, other than a job's
	Job        *JobStatus     `json:"job,omitempty"`        // if it is a job of 'caucus cron'
}

// JobStatus is a scheduled job's last run, its result, its next run, and counts of all its runs.
type JobStatus = jobstate.Job

// ShardStatus describes one shard.
type ShardStatus struct {
	Shard     int    `json:"shard"`
	Leader    string `json:"leader"` // empty if it has no owner
	Token     uint64 `json:"token"`
	Advertise string `json:"advertise,omitempty"`
	Next      string `json:"next,omitempty"` // who would take over
	Pin       string `json:"pin,omitempty"`
}

// NodeStatus describes one member or client. Clients may share a name.
type NodeStatus struct {
	Name      string    `json:"name"`
	Address   string    `json:"address,omitempty"`
	Client    bool      `json:"client,omitempty"` // it has no vote
	Advertise string    `json:"advertise,omitempty"`
	Role      Role      `json:"role"` // in the status's election
	Held      int       `json:"held"` // how many shards it holds, in all elections
	Priority  int       `json:"priority"`
	Clients   int       `json:"clients"` // its Config.Clients
	Rule      vote.Rule `json:"rule"`
	Trouble   string    `json:"trouble,omitempty"`
	Unhealthy string    `json:"unhealthy,omitempty"` // why it fails its health check
	Drained   bool      `json:"drained,omitempty"`
	Demotion  *Demotion `json:"demotion,omitempty"`

	// These are set for candidates. Score is nil under a rule that has no ballots.
	Score     *float64 `json:"score"`
	MeanRTT   Millis   `json:"mean_rtt_ms"`
	QuorumRTT Millis   `json:"quorum_rtt_ms"`

	// Ballot is how this member ranks the other candidates, favourite first. BallotRTT holds the round
	// trips that it ranks them by.
	Ballot    []string `json:"ballot"`
	BallotRTT []Millis `json:"ballot_rtt_ms"`
}

// Demotion says that a candidate has gone to the back, because its work keeps failing soon after it starts.
type Demotion struct {
	Failures int       `json:"failures"`
	Until    time.Time `json:"until"`
	Detail   string    `json:"detail,omitempty"` // the last failure
}

// TargetStatus is the ballot of one address that the leader should be near.
type TargetStatus struct {
	Address   string   `json:"address"`
	Weight    float64  `json:"weight"`
	Ballot    []string `json:"ballot"`
	BallotRTT []Millis `json:"ballot_rtt_ms"` // undefined for a candidate that cannot reach it
}

// Role is a node's part in an election at the moment.
type Role string

// The roles.
const (
	RoleLeader      Role = "leader" // it holds the election, or some of its shards
	RoleCandidate   Role = "candidate"
	RoleVoter       Role = "voter"  // a member that does not stand
	RoleClient      Role = "client" // a client that does not stand
	RoleWitness     Role = "witness"
	RoleUnhealthy   Role = "unhealthy"
	RoleDrained     Role = "drained"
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
