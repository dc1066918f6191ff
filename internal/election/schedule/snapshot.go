package schedule

import (
	"cmp"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/vote"
)

const (
	// maxTargets bounds the voters of an election whose candidates all name different addresses.
	maxTargets = 64
	// Profiles come from other processes, so their figures are kept within what the sums can hold.
	maxWeight    = 1e6
	maxRoundTrip = time.Hour
)

// snapshot is the table as one plan or description sees it.
type snapshot struct {
	Input
	passedOver map[election.SessionID]bool // if set, it collects the sessions found silent
	voters     []*election.Session         // see members
}

// Unfit says why a candidate is given no claims. It is empty if the candidate is fit.
type Unfit string

// The reasons.
const (
	Gone      Unfit = "gone" // its session is revoked or expelled
	Drained   Unfit = "drained"
	Witness   Unfit = "witness"
	Unhealthy Unfit = "unhealthy"
	Paused    Unfit = "paused" // it is stopping, or its work has outlived a term
	Silent    Unfit = "silent"
)

func gone(s *election.Session) bool { return s.Revoked || s.Expelled }

func (v *snapshot) isSilent(s *election.Session) bool {
	silent := v.Silent != nil && v.Silent(s.ID)
	if silent && v.passedOver != nil {
		v.passedOver[s.ID] = true
	}
	return silent
}

func (v *snapshot) live(s *election.Session) bool { return !gone(s) && !v.isSilent(s) }

func (v *snapshot) unfit(e *election.Election, s *election.Session) Unfit {
	switch {
	case gone(s):
		return Gone
	case v.Table.Drained[s.Name] || s.Member && v.Leaving != "" && s.Name == v.Leaving:
		return Drained
	case s.Profile.GetWitness():
		return Witness
	case !s.Profile.GetHealthy():
		return Unhealthy
	case e.Candidates[s.ID].GetPaused():
		return Paused
	case v.isSilent(s):
		return Silent
	}
	return ""
}

// age is how long ago a stamp was made. One from a clock that is ahead counts as old, so that such
// a clock holds nothing up for long.
func (v *snapshot) age(stamp int64) time.Duration { return v.Wall.Sub(time.UnixMicro(stamp)).Abs() }

// demotion returns how much longer a node stays at the back.
func (v *snapshot) demotion(e *election.Election, node string) time.Duration {
	if until := e.Failures[node].GetUntil(); until != 0 {
		return max(0, time.UnixMicro(until).Sub(v.Wall))
	}
	return 0
}

func (v *snapshot) recentMoves(e *election.Election) (count int) {
	for _, stamp := range e.LatencyMoves {
		if v.age(stamp) < place.MoveMemory {
			count++
		}
	}
	return count
}

// candidates lists an election's sessions, oldest first.
func (v *snapshot) candidates(e *election.Election) []*election.Session {
	sessions := make([]*election.Session, 0, len(e.Candidates))
	for _, id := range slices.Sorted(maps.Keys(e.Candidates)) {
		sessions = append(sessions, v.Table.Sessions[id])
	}
	return sessions
}

// members lists the newest live session of each voter that has one.
func (v *snapshot) members() []*election.Session {
	if v.voters != nil || len(v.Members) == 0 {
		return v.voters
	}
	newest := make([]*election.Session, len(v.Members))
	for _, s := range v.Table.Sessions {
		if !s.Member {
			continue
		}
		if i := slices.Index(v.Members, s.Name); i >= 0 && v.live(s) && (newest[i] == nil || newest[i].ID < s.ID) {
			newest[i] = s
		}
	}
	v.voters = slices.DeleteFunc(newest, func(s *election.Session) bool { return s == nil })
	return v.voters
}

// rule returns the holder's rule, or else the oldest candidate's.
func (v *snapshot) rule(e *election.Election, candidates []*election.Session) vote.Rule {
	chooser := v.Table.Holder(&e.Shards[0])
	if chooser == nil && len(candidates) > 0 {
		chooser = candidates[0]
	}
	if chooser == nil || chooser.Profile.GetRule() > uint32(vote.Quorum) {
		return vote.Borda // also for a rule of a later release
	}
	return vote.Rule(chooser.Profile.GetRule())
}

// matrix sets out the vote among some of an election's candidates. If without is set, the vote is
// held as if that session had died.
func (v *snapshot) matrix(e *election.Election, rule vote.Rule, seed uint64, sessions []*election.Session, without election.SessionID) *place.Matrix {
	name := fnv.New64a()
	name.Write([]byte(e.Name))
	m := &place.Matrix{Rule: rule, Seed: seed ^ name.Sum64(), Entrants: make([]place.Entrant, len(sessions))}
	for i, s := range sessions {
		m.Entrants[i] = v.entrant(e, s)
	}
	m.Voters = targetVoters(sessions)
	v.addMembers(m, sessions, without)
	return m
}

func (v *snapshot) entrant(e *election.Election, s *election.Session) place.Entrant {
	return place.Entrant{
		ID: uint64(s.ID), Name: s.Name, Pinned: len(e.Shards) == 1 && e.Pin(0) == s.Name,
		Demoted: v.demotion(e, s.Name) > 0, Sticky: s.Profile.GetSticky(), Priority: s.Profile.GetPriority(),
	}
}

func newVoter(name string, weight float64, candidates int) place.Voter {
	return place.Voter{Name: name, Weight: weight, Self: place.NoCandidate, RoundTrips: slices.Repeat([]time.Duration{place.Unreachable}, candidates)}
}

func figure(trip *pb.RoundTrip) time.Duration {
	if trip.GetDuration() <= 0 {
		return place.Unreachable
	}
	return min(time.Duration(trip.Duration), maxRoundTrip)
}

// targetVoters returns every address that a candidate names, with the weight that the oldest gives it.
func targetVoters(sessions []*election.Session) (voters []place.Voter) {
	for i, s := range sessions {
		for _, trip := range s.Profile.GetTargets() {
			at := slices.IndexFunc(voters, func(voter place.Voter) bool { return voter.Name == trip.GetTo() })
			if at < 0 && len(voters) < maxTargets {
				weight := 1.0
				if trip.GetWeight() > 0 {
					weight = min(max(trip.Weight, 1/maxWeight), maxWeight)
				}
				at, voters = len(voters), append(voters, newVoter(trip.GetTo(), weight, len(sessions)))
			}
			if at >= 0 {
				voters[at].RoundTrips[i] = figure(trip)
			}
		}
	}
	return voters
}

// addMembers counts each candidate's dead links, and makes the members the voters if there are no others.
func (v *snapshot) addMembers(m *place.Matrix, sessions []*election.Session, without election.SessionID) {
	members, hasTargets := v.members(), len(m.Voters) > 0
	voters, relayed := memberVoters(members, sessions)
	if !hasTargets {
		m.Absent = float64(len(v.Members))
	}
	for at, voter := range voters {
		present := members[at].ID != without
		for i := range sessions {
			if present && i != voter.Self && (relayed[at][i] || !hasTargets && voter.RoundTrips[i] < 0) {
				m.Entrants[i].Indirect++
			}
		}
		if present && !hasTargets {
			m.Voters, m.Absent = append(m.Voters, voter), m.Absent-1
		}
		if clients := members[at].Profile.GetClients(); clients > 0 && !hasTargets {
			m.Voters = append(m.Voters, voter.ClientsBeside(int(min(clients, place.MaxClients))))
		}
	}
}

// memberVoters gives each member's round trip to each session. Where both ends have measured it,
// that is the mean of the two.
func memberVoters(members, sessions []*election.Session) (voters []place.Voter, relayed [][]bool) {
	index := make(map[string]int, len(members))
	for at, member := range members {
		index[member.Name] = at
		voters, relayed = append(voters, newVoter(member.Name, 1, len(sessions))), append(relayed, make([]bool, len(sessions)))
	}
	note := func(at, i int, trip *pb.RoundTrip) {
		if cell, rtt := &voters[at].RoundTrips[i], figure(trip); rtt > 0 {
			*cell, relayed[at][i] = (cmp.Or(max(*cell, 0), rtt)+rtt)/2, relayed[at][i] || trip.Relayed
		}
	}
	column := map[string]int{} // of each member that is a candidate
	for i, s := range sessions {
		if s.Member {
			column[s.Name] = i
		}
		for _, trip := range s.Profile.GetMembers() {
			if at, ok := index[trip.GetTo()]; ok {
				note(at, i, trip)
			}
		}
	}
	for at, member := range members {
		for _, trip := range member.Profile.GetMembers() {
			if i, ok := column[trip.GetTo()]; ok {
				note(at, i, trip)
			}
		}
		if i, ok := column[member.Name]; ok {
			voters[at].Self, voters[at].RoundTrips[i] = i, 0
		}
	}
	return voters, relayed
}
