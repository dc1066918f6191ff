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
func (p Policy) order(delays *delay.Matrix, absent int, barred map[string]string) ([]place.Candidate, error) {
	election := vote.Election{Rule: p.Rule, Absent: absent, Clients: map[string]int{}, Priorities: map[string]int{}}
	for _, name := range delays.Names() {
		election.Clients[name], election.Priorities[name] = p.Clients[name], p.Priorities[name]
		if barred[name] != "" {
			election.Witnesses = append(election.Witnesses, name)
		}
	}
	standings, err := election.Rank(delays)
	order := make([]place.Candidate, len(standings))
	for i, standing := range standings {
		order[i] = place.NewCandidate(standing, p.Rule)
	}
	return order, err
}

func find(order []place.Candidate, name string) place.Candidate {
	return order[place.Index(order, name)]
}
