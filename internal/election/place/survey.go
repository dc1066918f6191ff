package place

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caucus/caucus/internal/mesh/route"
	"github.com/caucus/caucus/vote"
)

// Survey is all that placement goes by.
type Survey struct {
	Members []Member
	View    *route.View
	Rule    vote.Rule
	Pin     string
	Seed    uint64 // for the random rule; the same on every member
}

// Member is one member of the cluster. Its profile means nothing unless it is reachable.
type Member struct {
	Name string
	Profile
	Reachable bool
}

// Member returns the named member, or the zero Member.
func (s Survey) Member(name string) Member {
	if i := slices.IndexFunc(s.Members, func(m Member) bool { return m.Name == name }); i >= 0 {
		return s.Members[i]
	}
	return Member{}
}

// Path returns the relays between two members, and the round trip through them.
func (s Survey) Path(from, to string) (via []string, rtt time.Duration, ok bool) {
	i, j := s.index(from), s.index(to)
	if i < 0 || j < 0 {
		return nil, 0, false
	}
	hops, rtt, ok := s.View.Path(i, j)
	for k := 1; k < len(hops)-1; k++ {
		via = append(via, s.View.Names[hops[k]])
	}
	return via, rtt, ok
}

func (s Survey) index(name string) int {
	if s.View == nil {
		return -1
	}
	return slices.Index(s.View.Names, name)
}

// Complete reports whether every member is reachable, and every link has been measured from both ends.
func (s Survey) Complete() bool {
	for _, from := range s.Members {
		i := s.index(from.Name)
		if !from.Reachable || i < 0 {
			return false
		}
		for _, to := range s.Members {
			if j := s.index(to.Name); j < 0 || i != j && s.View.RTT[i][j] == 0 {
				return false
			}
		}
	}
	return true
}

// CheckCandidate says why the named member cannot lead, if it cannot.
func (s Survey) CheckCandidate(name string) error {
	switch member := s.Member(name); {
	case member.Name == "":
		var names []string
		for _, m := range s.Members {
			names = append(names, m.Name)
		}
		return fmt.Errorf("%q is not a member; the members are %s", name, strings.Join(names, ", "))
	case !member.Reachable:
		return fmt.Errorf("%s is out of reach; start it, or mend its links", name)
	case member.Witness:
		return fmt.Errorf("%s is a witness, which never leads; name a candidate", name)
	case !member.Healthy:
		return fmt.Errorf("%s fails its health check; try again once it passes", name)
	case !member.Standing:
		return fmt.Errorf("%s is not standing: it has no work to run, or its disk is stalled", name)
	}
	return nil
}
