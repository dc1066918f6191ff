package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/analysis/report"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/steer"
	"github.com/caucus/caucus/vote"
)

// steerResult is a decision as --json prints it.
type steerResult struct {
	Time    time.Time     `json:"time"`
	Action  steer.Action  `json:"action"`
	Leader  string        `json:"leader"`
	From    string        `json:"from,omitempty"`
	To      string        `json:"to,omitempty"`
	Before  caucus.Millis `json:"before_rtt_ms"`
	After   caucus.Millis `json:"after_rtt_ms"`
	Rule    vote.Rule     `json:"rule"`
	Basis   steer.Basis   `json:"basis,omitempty"`
	Summary string        `json:"summary"`
	Members []steerMember `json:"members"`
}

type steerMember struct {
	Name      string        `json:"name"`
	ID        string        `json:"id"`
	Priority  int32         `json:"priority"`
	Score     *float64      `json:"score"`
	MeanRTT   caucus.Millis `json:"mean_rtt_ms"`
	QuorumRTT caucus.Millis `json:"quorum_rtt_ms"`
	Barred    string        `json:"barred,omitempty"`
}

func newSteerResult(d steer.Decision, rule vote.Rule) steerResult {
	result := steerResult{
		Time: time.Now(), Action: d.Action, Leader: d.Leader.Name, To: d.Target.Name,
		Before: inMillis(d.Leader.Figure), After: inMillis(d.Target.Figure),
		Rule: rule, Basis: d.Basis, Summary: steerVerdict(d, rule),
	}
	if result.To != "" {
		result.From = d.Leader.Name
	}
	if d.Action == steer.Moved {
		result.Leader = result.To
	}
	unranked := slices.Clone(d.Members)
	for _, c := range d.Order {
		at := slices.IndexFunc(unranked, func(m steer.Member) bool { return m.Name == c.Name })
		member := steerMember{
			Name: c.Name, ID: unranked[at].ID.String(), Priority: c.Priority,
			MeanRTT: inMillis(c.MeanRTT), QuorumRTT: inMillis(c.QuorumRTT),
		}
		if rule.HasBallots() {
			member.Score = &c.Score
		}
		result.Members = append(result.Members, member)
		unranked = slices.Delete(unranked, at, at+1)
	}
	for _, m := range unranked {
		result.Members = append(result.Members, steerMember{Name: m.Name, ID: m.ID.String(), Barred: d.Barred[m.Name]})
	}
	return result
}

func inMillis(d time.Duration) caucus.Millis { return caucus.Millis(d.Microseconds()) / 1000 }

func printSteerDecision(w io.Writer, d steer.Decision, rule vote.Rule) error {
	result := newSteerResult(d, rule)
	table := report.Table{
		Header: []string{"member", "state", "priority", "quorum round trip", "mean round trip"}, TextColumns: 2,
		Highlight: func(row int) bool { return result.Members[row].Name == result.Leader },
	}
	if rule.HasBallots() {
		table.Header = append(table.Header, "score")
	}
	for _, m := range result.Members {
		state, priority, score := cmp.Or(m.Barred, "follower"), "-", "-"
		if m.Name == result.Leader {
			state = "leader"
		}
		if m.Barred == "" {
			priority = strconv.Itoa(int(m.Priority))
		}
		if m.Score != nil {
			score = fmt.Sprintf("%.1f", *m.Score)
		}
		row := []string{m.Name, state, priority, roundTripText(m.QuorumRTT), roundTripText(m.MeanRTT), score}
		table.Rows = append(table.Rows, row[:len(table.Header)])
	}
	if err := table.Print(w); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "\n%s\n%s", result.Summary, steerBasis(d))
	return err
}

// steerVerdict says in a line what was decided and why.
func steerVerdict(d steer.Decision, rule vote.Rule) string {
	leader, target := d.Leader.Name, d.Target.Name
	figure := "mean round trip"
	if rule == vote.Quorum {
		figure = "quorum round trip"
	}
	before := roundTripText(inMillis(d.Leader.Figure))
	change := fmt.Sprintf("%s %s before, %s after", figure, before, roundTripText(inMillis(d.Target.Figure)))
	if d.Reason == place.ForPriority {
		change = "higher priority; " + change
	}
	switch d.Action {
	case steer.Measure:
		return "Waiting for etcd's next samples of its round trips, which come every 30 s."
	case steer.Confirm:
		return fmt.Sprintf("Waiting to see if the case for a move from %s to %s lasts: %s.", leader, target, change)
	case steer.Limited:
		return fmt.Sprintf("Not moving the leader from %s to %s yet: the limit is %d moves in %.0f minutes.",
			leader, target, steer.MaxMoves, steer.MoveWindow.Minutes())
	case steer.WouldMove:
		return fmt.Sprintf("Would move the leader from %s to %s: %s. Add --apply to do it.", leader, target, change)
	case steer.Moved:
		return fmt.Sprintf("Moved the leader from %s to %s: %s.", leader, target, change)
	}
	switch best := d.Order[0]; {
	case len(d.Order) == 1:
		return fmt.Sprintf("The leader stays at %s: no other member can lead.", leader)
	case best.Name != leader:
		return fmt.Sprintf("The leader stays at %s: %s would gain too little, with a %s of %s against %s.",
			leader, best.Name, figure, roundTripText(inMillis(best.Figure)), before)
	}
	return fmt.Sprintf("The leader stays at %s: it ranks first, with a %s of %s.", leader, figure, before)
}

func steerBasis(d steer.Decision) string {
	if d.Leader.MeanRTT == 0 {
		return ""
	}
	basis := fmt.Sprintf("Based on the mean of etcd's samples since each member started, up to %d a link.", d.Samples)
	if d.Basis == steer.Fresh {
		basis = "Based on samples that etcd took during this run."
	}
	if !d.Current && d.Reason != place.ForPriority {
		basis += " --apply waits for fresh ones."
	}
	return basis + "\netcd's probes include dialling, so they read higher than a ping.\n"
}
