package steer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/vote"
)

// Policy says which member should lead. Its keys are members' names.
type Policy struct {
	Rule       vote.Rule
	Clients    map[string]int
	Priorities map[string]int
}

// check refuses a name that could have no effect, which is most likely a slip.
func (p Policy) check(s Snapshot) error {
	for _, name := range slices.Sorted(maps.Keys(p.Clients)) {
		if count := p.Clients[name]; count < 0 || count > vote.MaxClients {
			return fmt.Errorf("%d clients at %q is out of range; give from 0 to %d", count, name, vote.MaxClients)
		}
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(p.Clients)), slices.Sorted(maps.Keys(p.Priorities))) {
		if m, ok := s.named(name); !ok {
			return fmt.Errorf("no etcd member is named %q; the members are %s", name, strings.Join(names(s.Members), ", "))
		} else if m.Learner {
			return fmt.Errorf("%s is a learner, which neither votes nor leads; name the voting member nearest to it", name)
		}
	}
	return nil
}

// order ranks the members in delays, best first. The barred vote but do not stand.
func (p Policy) order(delays *delay.Matrix, absent int, barred map[string]string) []place.Result {
	m := place.Matrix{Rule: p.Rule, Absent: float64(absent)}
	for site, name := range delays.Names() {
		if barred[name] == "" {
			m.Entrants = append(m.Entrants, place.Entrant{ID: uint64(site), Name: name, Priority: int32(p.Priorities[name])})
		}
	}
	for site, name := range delays.Names() {
		voter := place.Voter{Name: name, Weight: 1, Self: place.NoCandidate}
		for i, entrant := range m.Entrants {
			if voter.RoundTrips = append(voter.RoundTrips, delays.RoundTrip(site, int(entrant.ID))); entrant.Name == name {
				voter.Self = i
			}
		}
		if m.Voters = append(m.Voters, voter); p.Clients[name] > 0 {
			m.Voters = append(m.Voters, voter.ClientsBeside(p.Clients[name]))
		}
	}
	return m.Rank()
}

func index(order []place.Result, name string) int {
	return slices.IndexFunc(order, func(r place.Result) bool { return r.Name == name })
}
