package schedule

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/vote"
)

// note says what is wrong with a candidate, in words that can follow its name.
func (v *snapshot) note(e *election.Election, s *election.Session) string {
	switch v.unfit(e, s) {
	case Gone:
		return "is out of reach, and its session is ending"
	case Silent:
		return "is out of reach"
	case Drained:
		return "is drained"
	case Witness:
		return "is a witness"
	case Unhealthy:
		return withDetail("fails its health check", s.Profile.GetHealthDetail())
	case Paused:
		return "is waiting for its work to stop"
	}
	if left, failure := v.demotion(e, s.Name), e.Failures[s.Name]; left > 0 {
		return withDetail(fmt.Sprintf("is at the back for another %s, because its work has failed %d times in a row", spellWait(left), failure.Count), failure.Detail)
	}
	return ""
}

func withDetail(text, detail string) string {
	if detail == "" {
		return text
	}
	return text + " (" + detail + ")"
}

// explanation answers "why does this node lead?". The description's fit candidates match order, one for one.
type explanation struct {
	*snapshot
	election *election.Election
	*Description
	order []place.Result
}

func (x explanation) why() string {
	holder := x.Table.Holder(&x.election.Shards[0])
	switch {
	case len(x.Candidates) == 0:
		return "Nobody leads, because there are no candidates."
	case len(x.order) == 0 && !slices.ContainsFunc(x.Candidates, func(c Candidate) bool { return c.Holds > 0 }):
		return fmt.Sprintf("Nobody leads, because no candidate is fit: %s %s.", x.Candidates[0].Name, x.Candidates[0].Note)
	case len(x.election.Shards) > 1:
		return x.whySpread()
	case holder == nil:
		return "Nobody leads yet: the election is under way."
	}
	at := slices.IndexFunc(x.order, func(r place.Result) bool { return r.ID == uint64(holder.ID) })
	switch head := x.election.Shards[0].Queue[0]; {
	case gone(holder) || x.isSilent(holder):
		return holder.Name + " is out of reach. Nobody else can lead until its lease has run out."
	case at < 0:
		return fmt.Sprintf("%s %s, and leads only until its term has ended.", holder.Name, x.note(x.election, holder))
	case head.AskedFor != pb.Cause_NONE:
		return fmt.Sprintf("%s leads until its work has stopped, and then hands over %s.", holder.Name, purposes[head.AskedFor])
	case x.order[at].Pinned:
		return holder.Name + " leads because the lead was transferred to it."
	case x.election.Group != "" && !x.order[0].Pinned && x.order[at].Priority >= x.order[0].Priority:
		return holder.Name + " leads because the jobs of its group are spread evenly over the candidates."
	case at > 0:
		return x.whyNotTheBest(at, head)
	}
	return x.whyTheBest() + x.demotedFavourite()
}

var purposes = map[pb.Cause]string{
	pb.Cause_TRANSFER: "for a transfer", pb.Cause_PRIORITY: "to a higher priority", pb.Cause_LATENCY: "to a better placed candidate",
	pb.Cause_BALANCE: "to even out the load", pb.Cause_DRAIN: "because it was drained",
}

func (x explanation) whySpread() string {
	if node := x.election.Pins[election.AllShards]; node != "" {
		return "The shards were transferred to " + node + "."
	}
	pool := slices.IndexFunc(x.order, func(r place.Result) bool { return r.CompareClass(&x.order[0].Entrant) != 0 })
	over := fmt.Sprintf("the %d fit candidates", len(x.order))
	switch {
	case len(x.order) == 0:
		return "No candidate is fit to take over the shards."
	case len(x.order) == 1:
		return fmt.Sprintf("The %d shards go to %s, which is the only fit candidate.", len(x.election.Shards), x.order[0].Name)
	case pool > 0 && x.order[pool].Demoted:
		over = "the candidates whose work does not keep failing"
	case pool > 0:
		over = fmt.Sprintf("the fit candidates with the highest priority, %d", x.order[0].Priority)
	}
	if pins := len(x.election.Pins); pins > 0 {
		over += fmt.Sprintf(", apart from %d that an operator transferred", pins)
	}
	return fmt.Sprintf("The %d shards are spread evenly over %s.", len(x.election.Shards), over)
}

// whyTheBest names the first thing that sets the leader ahead of the runner-up.
func (x explanation) whyTheBest() string {
	first := &x.order[0]
	because := first.Name + " leads because "
	switch {
	case len(x.Candidates) == 1:
		return because + "it is the only candidate."
	case len(x.order) == 1:
		return because + "it is the only fit candidate."
	}
	switch second := &x.order[1]; {
	case second.Demoted && !first.Demoted:
		return because + "the work of every other candidate keeps failing."
	case first.Priority > second.Priority:
		return fmt.Sprintf("%sit has the highest priority, %d.", because, first.Priority)
	case first.Indirect < second.Indirect:
		return fmt.Sprintf("%smore members reach it directly: %s lacks a direct link to %d of them.", because, second.Name, second.Indirect)
	case x.Rule == vote.Random:
		return because + "it won the random draw."
	case x.Rule == vote.LowestID:
		return because + x.among() + "its name comes first, by the lowest-id rule."
	case first.Figure == 0 && second.Figure == 0:
		return because + "it won the last election, and there are no round trips to tell the candidates apart."
	case x.Rule.HasBallots() && first.Score != second.Score:
		return fmt.Sprintf("%s%sit wins by the %v rule, with a score of %s against %s for %s. Its %s.",
			because, x.among(), x.Rule, spellScore(first.Score), spellScore(second.Score), second.Name, x.compare(0, 1))
	case x.Rule.HasBallots():
		return fmt.Sprintf("%s%sit ties with %s by the %v rule, and wins the tie: its %s.", because, x.among(), second.Name, x.Rule, x.compare(0, 1))
	}
	return fmt.Sprintf("%s%sit wins by the %v rule: its %s.", because, x.among(), x.Rule, x.compare(0, 1))
}

// among narrows a claim to have won by the rule, if a candidate that would beat the leader by it is
// behind for another reason.
func (x explanation) among() string {
	first := &x.order[0]
	for i := range x.order {
		switch other := &x.order[i]; {
		case !other.Beats(first):
		case other.Demoted != first.Demoted:
			return "among the candidates whose work does not keep failing, "
		case other.Priority != first.Priority:
			return "among the candidates with the highest priority, "
		default:
			return other.Name + " has lost a direct link, and among the rest "
		}
	}
	return ""
}

// demotedFavourite names a candidate that would lead if its work did not keep failing.
func (x explanation) demotedFavourite() string {
	first := &x.order[0]
	for i := range x.order {
		if other := &x.order[i]; other.Demoted && !first.Demoted && (other.Priority > first.Priority || other.Priority == first.Priority && other.Beats(first)) {
			return fmt.Sprintf(" %s %s.", other.Name, x.Candidates[i].Note)
		}
	}
	return ""
}

func (x explanation) whyNotTheBest(at int, head election.Claim) string {
	leader := &x.order[at]
	rival, reason := place.Rival(x.order, at)
	switch reason {
	case place.ForPin:
		return fmt.Sprintf("%s leads until the transfer to %s is done.", leader.Name, rival.Name)
	case place.ForPriority:
		return fmt.Sprintf("%s leads until %s, which has a higher priority, has stayed fit for %s%s.",
			leader.Name, rival.Name, spellWait(place.HoldTime), x.earliest(rival, head, place.HoldTime))
	case place.ForLatency:
		moves := x.recentMoves(x.election)
		hold := place.Hold(reason, moves)
		why := fmt.Sprintf("%s leads until %s has stayed better placed for %s%s. Its %s.",
			leader.Name, rival.Name, spellWait(hold), x.earliest(rival, head, hold), x.compare(at, x.position(rival)))
		if moves > 0 {
			why += fmt.Sprintf(" The wait is longer than %s because the lead has moved for latency %s in the last %s.",
				spellWait(place.HoldTime), spellTimes(moves), spellWait(place.MoveMemory))
		}
		return why
	case place.Stay:
	}
	movable := slices.Clone(x.order[:at+1])
	movable[at].Sticky = false
	if rival, _ := place.Rival(movable, at); rival != nil {
		return fmt.Sprintf("%s leads because its work is not moved for latency alone, though %s is better placed. Its %s.",
			leader.Name, rival.Name, x.compare(at, x.position(rival)))
	}
	switch best := &x.order[0]; {
	case leader.Demoted && !best.Demoted:
		return leader.Name + " leads because no other candidate was ready when its term began. If its work fails again, " + best.Name + " takes over."
	case best.Indirect < leader.Indirect:
		return fmt.Sprintf("%s leads because it won the last election. It lacks a direct link to %d of the members, so %s would win the next, but a move would gain too little.",
			leader.Name, leader.Indirect, best.Name)
	case leader.Figure == 0:
		return fmt.Sprintf("%s leads because it won the last election, and the lead does not move to %s without a gain in latency.", leader.Name, best.Name)
	default:
		return fmt.Sprintf("%s leads because it won the last election, and a move to %s would gain too little. Its %s.", leader.Name, best.Name, x.compare(at, 0))
	}
}

func (x explanation) position(r *place.Result) int {
	return slices.IndexFunc(x.order, func(other place.Result) bool { return other.ID == r.ID })
}

// earliest says when a move can come. The table shows when the rival stood and the term began, but
// not when a gain appeared, so it may be later.
func (x explanation) earliest(rival *place.Result, head election.Claim, hold time.Duration) string {
	since := max(x.election.Candidates[election.SessionID(rival.ID)].GetSince(), head.Began)
	if left := hold - x.age(since); left > 0 {
		return ", which is at least " + spellWait(left) + " from now"
	}
	return ""
}

// compare quotes the figures that the rule goes by, for two of the candidates.
func (x explanation) compare(at, other int) string {
	a, b := x.Candidates[at], x.Candidates[other]
	kind, figure, against := "mean", a.MeanRTT, b.MeanRTT
	if x.Rule == vote.Quorum {
		kind, figure, against = "quorum", a.QuorumRTT, b.QuorumRTT
	}
	if kind += " round trip"; x.Near {
		kind += " to the targets"
	}
	switch {
	case figure == nil && against == nil:
		return fmt.Sprintf("%s is not known, nor is that of %s", kind, b.Name)
	case figure == nil:
		return fmt.Sprintf("%s is not known, and that of %s is %s", kind, b.Name, spellRTT(*against))
	case against == nil:
		return fmt.Sprintf("%s is %s, and that of %s is not known", kind, spellRTT(*figure), b.Name)
	}
	return fmt.Sprintf("%s is %s, against %s for %s", kind, spellRTT(*figure), spellRTT(*against), b.Name)
}

func spellRTT(d time.Duration) string {
	if d < 10*time.Millisecond {
		return fmt.Sprintf("%.2f ms", clock.Milliseconds(d))
	}
	return fmt.Sprintf("%.1f ms", clock.Milliseconds(d))
}

func spellScore(score float64) string {
	return strconv.FormatFloat(math.Round(score*1000)/1000, 'f', -1, 64)
}

func spellWait(d time.Duration) string {
	if d < 3*time.Minute {
		return fmt.Sprintf("%.0f s", math.Ceil(d.Seconds()))
	}
	return fmt.Sprintf("%.0f minutes", d.Minutes())
}

func spellTimes(count int) string {
	if count == 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", count)
}
