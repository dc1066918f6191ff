package place

import (
	"fmt"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

// Explain answers "why does this member lead?" in a sentence, given the survey's order.
func (s Survey) Explain(leader string, order []Candidate) string {
	at := Index(order, leader)
	switch {
	case at < 0 && s.Member(leader).Reachable:
		return leader + " leads until its work has stopped."
	case at < 0 || len(s.Members) == 1:
		return leader + " leads because it holds the lease."
	case at > 0:
		return explainRunnerUp(order[at], order[0])
	case order[0].Pinned:
		return leader + " leads because the lead was transferred to it."
	case len(order) == 1:
		return leader + " leads because it is the only candidate."
	}
	first, second := order[0], order[1]
	switch {
	case first.Priority > second.Priority:
		return fmt.Sprintf("%s leads because it has the highest priority, %d.", leader, first.Priority)
	case first.Direct > second.Direct:
		return fmt.Sprintf("%s leads because the most members, %d, reach it directly.", leader, first.Direct)
	}
	return fmt.Sprintf("%s leads because it wins by the %v rule: its mean round trip is %s, against %s for %s.",
		leader, s.Rule, spell(first.MeanRTT), spell(second.MeanRTT), second.Name)
}

func explainRunnerUp(leader, best Candidate) string {
	movable := leader
	movable.Sticky = false
	switch reason := Advantage(best, leader); {
	case reason == ForPin:
		return fmt.Sprintf("%s leads until the transfer to %s is done.", leader.Name, best.Name)
	case reason == ForPriority:
		return fmt.Sprintf("%s leads until %s, which has a higher priority, has stayed fit for %v.", leader.Name, best.Name, HoldTime)
	case reason == ForLatency:
		return fmt.Sprintf("%s leads for now, and hands over to %s if its round trip stays lower: %s against %s.",
			leader.Name, best.Name, spell(best.Figure), spell(leader.Figure))
	case Advantage(best, movable) == ForLatency:
		return fmt.Sprintf("%s leads because its work is not moved for latency alone, though %s is better placed: %s against %s.",
			leader.Name, best.Name, spell(best.Figure), spell(leader.Figure))
	}
	return fmt.Sprintf("%s leads because it won the last election, and a move to %s would gain too little.", leader.Name, best.Name)
}

func spell(d time.Duration) string {
	if d < 10*time.Millisecond {
		return fmt.Sprintf("%.2f ms", clock.Milliseconds(d))
	}
	return fmt.Sprintf("%.1f ms", clock.Milliseconds(d))
}
