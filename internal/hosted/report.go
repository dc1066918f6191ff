package hosted

import (
	"errors"
	"fmt"

	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/tenure"
)

// Report implements tenure.Keeper.
func (k *Keeper) Report() tenure.Report {
	report := tenure.Report{Waiting: "this node is closed"}
	k.drive(func() { report = k.report() })
	return report
}

func (k *Keeper) report() tenure.Report {
	report := tenure.Report{Survey: k.survey()}
	for _, member := range report.Survey.Members {
		report.Members = append(report.Members, tenure.Member{
			Name: member.Name, Address: k.setup.Peers[member.Name], Trouble: k.troubleOf(member.Name),
		})
	}
	if k.sight.Held() && k.now < k.sight.freeAt {
		report.Lease = k.sight.honour
	}
	leader := k.leader().Name
	if leader == "" {
		report.Waiting = k.waiting(report.Survey)
		return report
	}
	if _, listed := k.setup.Peers[leader]; !listed {
		report.Members = append(report.Members, tenure.Member{Name: leader})
	}
	if report.Survey.Member(leader).Reachable {
		report.Succession = place.Names(report.Survey.Succession(leader))
	} else if k.hasPeers() {
		report.Succession = place.Names(report.Survey.Order())
	}
	return report
}

func (k *Keeper) troubleOf(name string) string {
	switch n, _ := k.noteOf(name); {
	case !n.cutOff:
		return ""
	case name == k.setup.Name:
		return fmt.Sprintf("it cannot use %v: %v", k.store, k.trouble())
	}
	return "it cannot use the engine's server; its log says why"
}

// waiting says what stands between the cluster and a leader.
func (k *Keeper) waiting(survey place.Survey) string {
	switch s, err := &k.sight, k.trouble(); {
	case err != nil:
		return fmt.Sprintf("%v: %v", k.store, err)
	case s.missing():
		return fmt.Sprintf("there is no %v; the first candidate will make it", k.store)
	case s.Vacant && k.now < s.freeAt:
		return fmt.Sprintf("the record is new, so one lease of %v must pass, in case an earlier one had a holder", s.honour)
	case s.Held() && !s.changed && k.now < s.freeAt:
		return fmt.Sprintf("the record names %s, which has not yet been seen to renew it", s.term.Name)
	case k.hasPeers() && len(survey.Order()) == 0:
		return tenure.NoCandidate
	case s.Held():
		return fmt.Sprintf("the lease of %s has run out, and no candidate has taken it", s.term.Name)
	}
	return "the lease is free, and no candidate has taken it"
}

// Do implements tenure.Keeper.
func (k *Keeper) Do(command tenure.Command) (done bool, err error) {
	if command.Op != tenure.OpPin && command.Op != tenure.OpUnpin {
		return false, errors.New("an engine stores no members; change each node's list of peers instead, one node at a time")
	}
	err = tenure.ErrNotLeader
	k.drive(func() { done, err = k.pin(command.Name) })
	return done, err
}
